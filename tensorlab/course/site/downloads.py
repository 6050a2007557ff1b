"""Pyodide, and NumPy for it. npm and pip fetch them, from wherever the user has told them to."""

import hashlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tensorlab.common.errors import TensorlabError
from tensorlab.common.files import atomic_write
from tensorlab.runtime.kernel_cache import cache_folder


class Download(NamedTuple):
    file: str
    sha256: str
    command: tuple[str, ...]  # that writes the file into the current folder


PYODIDE = Download(
    "pyodide-314.0.8.tgz",
    "9a52704e0ae5b07aaacb8e4fed9f1658e8024694a078695ea45ac79dee4cefcb",
    ("npm", "pack", "pyodide@314.0.8", "--ignore-scripts"),
)
NUMPY = Download(
    "numpy-2.6.0-cp314-cp314-pyemscripten_2026_0_wasm32.whl",
    "25d2d483a1f15de63ea4a840f2ba0995bcf6e752a51394d67d3460632022a7fc",
    (
        *(sys.executable, "-m", "pip", "download", "numpy==2.6.0", "--no-deps"),
        *("--only-binary=:all:", "--python-version=3.14", "--platform=pyemscripten_2026_0_wasm32"),
    ),
)


def fetched(download: Download) -> Path:
    """The file in the cache, so that only the first build needs a network."""
    path = cache_folder() / "downloads" / download.file
    if _is_sound(path, download):
        return path
    print(f"Fetching {download.file}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        run(download.command, Path(folder), f"Cannot fetch {download.file}.")
        if not _is_sound(new := Path(folder, download.file), download):
            raise TensorlabError(f"{download.file} has the wrong checksum, so it is not used.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(new.read_bytes())
    return path


def run(command: Sequence[str], folder: Path, failure: str) -> None:
    """If it fails, the error is `failure` and the last lines that it wrote."""
    if (program := shutil.which(command[0])) is None:
        raise TensorlabError(f"{failure} There is no {command[0]}, which comes with Node.js.")
    done = subprocess.run(
        [program, *command[1:]], cwd=folder, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise TensorlabError("\n".join([failure, *done.stderr.strip().splitlines()[-12:]]))


def _is_sound(path: Path, download: Download) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == download.sha256
