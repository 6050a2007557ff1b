"""Arrays and programs from files, never through pickle, and which files output may replace."""

import os
import re
import tokenize
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

import numpy as np

from tensorlab.common.errors import TensorlabError, series
from tensorlab.common.files import atomic_write
from tensorlab.notation.program.listing import parsed
from tensorlab.notation.request import QUOTES
from tensorlab.notation.text import MAX_LENGTH

_DAMAGE = (ValueError, EOFError, zipfile.BadZipFile, zlib.error, tokenize.TokenError, RuntimeError)
_NO_FORMAT = re.compile(r"|\.(\d.*|bin|dat|data|out|tmp)")  # suffixes that promise nothing


@dataclass(frozen=True)
class Kind:
    """A format that a command writes."""

    name: str
    suffixes: tuple[str, ...]
    start: bytes  # a pattern for the first bytes of such a file
    advice: str

    def suits(self, path: Path) -> bool:
        suffix = path.suffix.lower()
        return suffix in self.suffixes or bool(_NO_FORMAT.fullmatch(suffix))

    def is_in(self, path: Path, start: bytes) -> bool:
        return bool(re.match(self.start, start))


class _ProgramKind(Kind):
    def is_in(self, path: Path, start: bytes) -> bool:
        """Any text can begin as a program does, so all of it is read. `n = 3` is not enough."""
        try:
            return any(line.labels for line in parsed(read_program(path)).lines)
        except TensorlabError:
            return False


_SAVE_OR_PRINT = "End the name in .npy or .npz, or leave out -o to print the values as text."
ARRAY = Kind("a NumPy array", (".npy",), rb"\x93NUMPY", _SAVE_OR_PRINT)
ARCHIVE = Kind("a NumPy archive", (".npz",), rb"PK", _SAVE_OR_PRINT)
PAGE = Kind("a web page", (".html", ".htm"), rb"(?i)\s*<(!doctype )?html", "End the name in .html.")
MARKS = Kind("a gradebook", (".csv",), rb"(\xef\xbb\xbf)?student,solved,", "End the name in .csv.")
PROGRAM = _ProgramKind("a program", (".tl", ".einsum", ".txt"), b"", "End the name in .tl.")


def named_file(text: str, example: str) -> Path:
    if not (name := text.strip(QUOTES)):
        raise TensorlabError(f"Name the file, as in: {example}")
    return Path(os.path.expanduser(name))


def read_program(path: Path) -> str:
    """The text of a file in UTF-8, with or without a BOM, and with any line ends."""
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(MAX_LENGTH + 1)
    except OSError as error:
        raise TensorlabError(f"Cannot read {path}: {error.strerror or error}.") from None
    if odd := re.search("[\0\udc80-\udcff]", text):
        line = text.count("\n", 0, odd.start()) + 1
        raise TensorlabError(f"Line {line} of {path} is not UTF-8 text. Save it as UTF-8.")
    if len(text) > MAX_LENGTH:
        raise TensorlabError(f"{path} is too long. A program has up to {MAX_LENGTH:,} characters.")
    if not re.sub("#.*", "", text).strip():
        raise TensorlabError(f"{path} has no line of a program in it.")
    return text


def input_files(arguments: Iterable[str]) -> list[Path]:
    """The files among a command's arguments."""
    files = (_name_and_file(argument)[1] for argument in arguments)
    return [path for path, _ in map(_file_and_key, files) if os.path.isfile(path)]


def _name_and_file(argument: str) -> tuple[str | None, str]:
    """`Q=queries.npy` is that file's array, under the name Q."""
    found = None if os.path.exists(argument) else re.fullmatch(r"(\w+)=(.+\.np.+)", argument)
    return (found[1], found[2]) if found else (None, argument)


def _file_and_key(argument: str) -> tuple[Path, str | None]:
    """`data.npz:w` is the array w in the file data.npz."""
    found = None if os.path.exists(argument) else re.fullmatch(r"(?i)(.+\.npz):(.+)", argument)
    return (Path(found[1]), found[2]) if found else (Path(argument), None)


def read_arrays(argument: str) -> list[tuple[str, np.ndarray]]:
    """A file's arrays with their names. `data.npz` gives all in order, and `data.npz:w` gives w."""
    own, argument = _name_and_file(argument)
    path, key = _file_and_key(argument)
    try:
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            if isinstance(loaded, np.ndarray):
                return [(own or path.stem, loaded)]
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
        raise TensorlabError(f"{path} has no array {key!r}. It has {series(names) or 'none'}.")
    if not arrays or not all(isinstance(array, np.ndarray) for _, array in arrays):
        raise TensorlabError(f"Cannot read {path}: it is a zip file, but not one of arrays.")
    if own and arrays[1:]:
        raise TensorlabError(f"{path} has several arrays. Choose one: {own}={path}:{names[0]}")
    return [(own or name, array) for name, array in arrays]


def check_output(path: Path, kind: Kind, inputs: Iterable[Path] = ()) -> None:
    """Refuse a name that promises another kind of file, and a file that must not be replaced."""
    if not kind.suits(path):
        raise TensorlabError(
            f"Cannot write {path}: {kind.name} is not a {path.suffix} file. {kind.advice}"
        )
    if not os.path.isfile(path):
        return
    try:
        same = next((source for source in inputs if path.samefile(source)), None)
        with path.open("rb") as file:
            start = file.read(256)
    except OSError as error:
        raise TensorlabError(f"Cannot write {path}: {error.strerror or error}.") from None
    if same:
        what = "an input" if same == path else f"the same file as the input {same}"
        raise TensorlabError(f"{path} is {what}, so it is not replaced. Choose another name.")
    if start and not (kind.is_in(path, start) and kind.suits(path.resolve())):
        raise TensorlabError(
            f"{path} holds something other than {kind.name}, so it is not replaced. "
            "Choose another name, or delete it first."
        )


def array_kind(path: Path) -> Kind:
    return ARCHIVE if path.suffix.lower() in ARCHIVE.suffixes else ARRAY


def write_array(path: Path, name: str, array: np.ndarray) -> None:
    if array.dtype.hasobject:
        raise TensorlabError("A result of Python objects cannot be saved without pickle.")
    with atomic_write(path) as file:
        if array_kind(path) is ARCHIVE:
            _write_archive(file, name, array)
        else:  # given a real file, NumPy writes through C, which can lose a "disk full" error
            np.save(SimpleNamespace(write=file.write), array, allow_pickle=False)


def _write_archive(file: BinaryIO, name: str, array: np.ndarray) -> None:
    """Not np.savez, whose own keywords an array could be named after."""
    with (
        zipfile.ZipFile(file, "w") as archive,
        archive.open(f"{name}.npy", "w", force_zip64=True) as member,
    ):
        np.save(member, array, allow_pickle=False)
