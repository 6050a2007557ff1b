"""The file that keeps a student's right answers. docs/teaching.md describes its format.

Every change is made under a lock to what the file holds at that moment, so kernels that save at
once lose nothing. No trouble with the file is an error: each function returns a notice, or "".
"""

import json
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict

import platformdirs

from tensorlab.common.errors import TensorlabError
from tensorlab.common.files import atomic_write, patiently

if TYPE_CHECKING:
    import zipfile

FORMAT, VERSION = "tensorlab progress", 1
VARIABLE = "TENSORLAB_PROGRESS"
LOCK_SECONDS = 10


class Solved(TypedDict):
    answer: str
    time: str


Lessons = dict[str, dict[str, Solved]]  # by the lesson's title, and then the exercise's name

_unsaved: dict[Path, Lessons] = {}  # kept for as long as Python runs, or until a save succeeds


def location() -> Path:
    default = platformdirs.user_data_path("tensorlab", appauthor=False) / "progress.json"
    return Path(os.path.realpath(os.path.expanduser(os.environ.get(VARIABLE) or default)))


def load() -> tuple[Lessons, str]:
    path = location()
    try:
        saved = read(path)
    except (OSError, TensorlabError) as error:
        return _unsaved.get(path, {}), _not_saved(error)
    lessons = _merged(saved or {}, _unsaved.get(path, {}))
    if saved is None:
        return lessons, f"{path} is damaged. It will be set aside when an answer is next saved."
    return lessons, f"Some answers are not saved in {path}." if _unsaved.get(path) else ""


def record(lesson: str, name: str, answer: str) -> str:
    solved = Solved(answer=answer, time=datetime.now(UTC).isoformat(timespec="seconds"))
    _unsaved.setdefault(location(), {}).setdefault(lesson, {})[name] = solved
    return _save(lambda title: True)


def merge(other: Path) -> tuple[int, str]:
    """Add the answers of another file, and count them. Of two to one exercise, the later stays."""
    try:
        theirs = read(other.resolve(strict=True))
    except OSError as error:
        raise TensorlabError(f"Cannot read {other}: {error.strerror}.") from None
    if theirs is None:
        raise TensorlabError(f"{other} is not a progress file, or is damaged.")
    own, unsaved = load()[0], _unsaved.setdefault(location(), {})
    for title, answers in theirs.items():
        for name, solved in answers.items():
            old = own.get(title, {}).get(name, solved)
            later = max(solved, old, key=lambda x: str(x.get("time", "")))
            unsaved.setdefault(title, {})[name] = later
    return sum(map(len, theirs.values())), _save(lambda title: True)


def erase(lesson: str | None) -> str:
    """The answers of one lesson, or all of them."""

    def stays(title: str) -> bool:
        return lesson not in (None, title)

    unsaved = _unsaved.get(location(), {})
    _unsaved[location()] = {title: solved for title, solved in unsaved.items() if stays(title)}
    return _save(stays)


def _save(keeps: Callable[[str], bool]) -> str:
    """Add the unsaved answers to the file, and drop each lesson that `keeps` refuses."""
    path, notice = location(), ""
    try:
        read(path)  # so that no lock is put beside something that is not ours to write
        path.parent.mkdir(parents=True, exist_ok=True)
        with _lock(path):
            if (saved := read(path)) is None:
                names = (path.with_stem(f"{path.stem}-damaged-{n}") for n in count(1))
                aside = path.rename(next(name for name in names if not name.exists()))
                notice = f"Your progress file was damaged, and is set aside as {aside}."
            merged = _merged(saved or {}, _unsaved.get(path, {}))
            lessons = {title: solved for title, solved in merged.items() if keeps(title)}
            text = json.dumps({"format": FORMAT, "version": VERSION, "lessons": lessons}, indent=2)
            with atomic_write(path) as file:
                file.write(f"{text}\n".encode())
    except (OSError, TensorlabError) as error:
        return f"{notice} {_not_saved(error)}".strip()
    _unsaved.pop(path, None)
    return notice


def _lock(path: Path) -> AbstractContextManager[object]:
    if sys.platform == "emscripten":  # in a browser, no other process shares the files
        return nullcontext()
    from filelock import FileLock

    return FileLock(f"{path}.lock", timeout=LOCK_SECONDS)


def read(path: "Path | zipfile.Path") -> Lessons | None:
    """None if the file is damaged. It is replaced in one step, so reading needs no lock."""
    if not path.exists():
        return {}
    if not path.is_file():
        raise TensorlabError(f"{path} is not a file.")
    try:
        content = json.loads(patiently(path.read_bytes))
    except (ValueError, RecursionError):
        return None
    match content:
        case {"version": int(version)} if version > VERSION:
            raise TensorlabError(f"{path} is from a newer tensorlab. Upgrade to use it.")
        case {"format": name, "version": 1, "lessons": dict(lessons)} if name == FORMAT:
            return lessons if all(map(_is_lesson, lessons.values())) else None
    return None


def _is_lesson(lesson: object) -> bool:
    return isinstance(lesson, dict) and all(
        isinstance(x, dict) and isinstance(x.get("answer"), str) for x in lesson.values()
    )


def _merged(old: Lessons, new: Lessons) -> Lessons:
    return {title: old.get(title, {}) | new.get(title, {}) for title in old | new}


def _not_saved(error: Exception) -> str:
    return f"Progress is not being saved. {error}"
