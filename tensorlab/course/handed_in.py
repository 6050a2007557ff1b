"""Whose is each file that a class has handed in, in folders and in zip files."""

import io
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from tensorlab.common.errors import TensorlabError

File = Path | zipfile.Path
ZIP_ERRORS = (zipfile.BadZipFile, RuntimeError)  # the second is for a password
MOST_ZIPS = 2  # one inside another: the class's, and a student's
JSON = re.compile(r"(?i)\.json(\.txt)?$")
UNNAMED = re.compile(r"(?i)progress(-damaged| copy|[ _()\d-])*")  # as in "progress (2)"


class HandedIn(NamedTuple):
    students: dict[str, list[File]]  # a student whose folder has no progress file has none
    strays: list[str]  # other files, which are in nobody's folder


def handed_in(places: Sequence[Path]) -> HandedIn:
    given = {Path(os.path.abspath(place)) for place in places}
    files = {path: file for place in sorted(given) for path, file in _inside(place)}
    progress = {x: file for x, file in files.items() if JSON.search(x.name) or x in given}
    if not progress:
        raise TensorlabError("Give the progress files that were handed in, or their folder.")
    top = Path(os.path.commonpath([path.parent for path in files]))
    owners: dict[Path, list[File]] = {}
    for path, file in sorted(progress.items()):
        stem = JSON.sub("", path.name) if JSON.search(path.name) else path.stem
        has_folder = UNNAMED.fullmatch(stem) and (path.parent != top or len(progress) == 1)
        owners.setdefault(path.parent if has_folder else path.parent / stem, []).append(file)
    others = [path for path in files if path not in progress]
    for folder in {top / x.relative_to(top).parts[0] for x in others if x.parent != top}:
        if not any(path.is_relative_to(folder) for path in progress):
            owners.setdefault(folder, [])
    shared = os.path.commonpath([owner.parent for owner in owners])
    students = {x.relative_to(shared).as_posix(): owners[x] for x in sorted(owners)}
    return HandedIn(students, sorted(x.name for x in others if x.parent == top))


def _inside(place: Path) -> Iterator[tuple[Path, File]]:
    if not place.exists():
        raise TensorlabError(f"There is no file or folder {place}.")
    for path in place.rglob("*") if place.is_dir() else [place]:
        if path.is_file() and not _is_hidden(path.relative_to(place)):
            yield from _unzipped(path, path, MOST_ZIPS)


def _unzipped(path: Path, file: File, depth: int) -> list[tuple[Path, File]]:
    """A zip file is read as a folder of that name, and nothing is written."""
    if depth and path.suffix.lower() == ".zip":
        with suppress(OSError, *ZIP_ERRORS):
            archive = zipfile.ZipFile(io.BytesIO(file.read_bytes()))
            archive.filename, folder = str(path), path.with_suffix("")
            names = [x for x in archive.namelist() if x[-1:] != "/" and not _is_hidden(Path(x))]
            members = ((folder / x.lstrip("/"), zipfile.Path(archive, x)) for x in names)
            return [found for member in members for found in _unzipped(*member, depth - 1)]
    return [(path, file)]


def _is_hidden(path: Path) -> bool:
    """Such as `.ipynb_checkpoints`, `__MACOSX` and the lock beside a progress file."""
    return path.suffix == ".lock" or any(part.startswith((".", "__")) for part in path.parts)
