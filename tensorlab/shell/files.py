"""Arrays from .npy and .npz files, never through pickle, and output that is whole or absent."""

import os
import re
import shutil
import tokenize
import uuid
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tensorlab.core.errors import TensorlabError, listing

_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, tokenize.TokenError, RuntimeError)


def read_arrays(argument: str) -> list[tuple[str, np.ndarray]]:
    """A file's arrays with their names. `data.npz` gives all in order, and `data.npz:w` gives w."""
    found = None if os.path.exists(argument) else re.fullmatch(r"(?i)(.+\.npz):(.+)", argument)
    path, key = (Path(found[1]), found[2]) if found else (Path(argument), None)
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return [(path.stem, loaded)]
            names = loaded.files
            arrays = [(name, loaded[name]) for name in names if key in (None, name)]
    except OSError as error:
        raise TensorlabError(f"Cannot read {path}: {error.strerror or error}.") from None
    except _DAMAGE as error:
        if "Object arrays" in str(error):
            why = "it holds Python objects, and loading those could run code. Save numbers instead"
        else:
            why = "it is not a whole .npy or .npz file, such as np.save and np.savez write"
        raise TensorlabError(f"Cannot read {path}: {why}.") from None
    if key and not arrays:
        raise TensorlabError(f"{path} has no array {key!r}. It has {listing(names) or 'none'}.")
    if not arrays or not all(isinstance(array, np.ndarray) for _, array in arrays):
        raise TensorlabError(f"Cannot read {path}: it is a zip file, but not one of arrays.")
    return arrays


def write_array(path: Path, name: str, array: np.ndarray) -> None:
    if array.dtype.hasobject:
        raise TensorlabError("A result of Python objects cannot be saved without pickle.")
    if path.suffix.lower() == ".npz":
        write_whole(path, lambda file: _write_archive(file, name, array))
    else:
        write_whole(path, lambda file: np.save(file, array, allow_pickle=False))


def write_whole(path: Path, write: Callable[[BinaryIO], object]) -> None:
    """Write beside the file and then rename, so that a failure leaves the old one as it was."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".tensorlab-{uuid.uuid4().hex}.part"
    try:
        if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
            with path.open("wb") as file:
                write(file)
            return
        if target.exists():
            target.open("ab").close()  # a read-only file is refused, as a plain write would be
        try:
            with draft.open("xb") as file:
                write(file)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                shutil.copymode(target, draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TensorlabError(f"Cannot write {path}: {error.strerror or error}.") from None


def _write_archive(file: BinaryIO, name: str, array: np.ndarray) -> None:
    """Not np.savez, whose own keywords an array could be named after."""
    with (
        zipfile.ZipFile(file, "w") as archive,
        archive.open(f"{name}.npy", "w", force_zip64=True) as member,
    ):
        np.save(member, array, allow_pickle=False)
