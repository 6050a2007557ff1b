"""The progress files that a class hands in, as one table."""

import csv
import io
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from tensorlab.api.report import Reported
from tensorlab.common.errors import TensorlabError, count
from tensorlab.common.phrases import few
from tensorlab.course import gradebook, syllabus
from tensorlab.course.kinds.exercise import Exercise
from tensorlab.display.model.report import Part, Sentence, Table

FORMULA = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would run a cell that begins so


class Student(NamedTuple):
    name: str
    solved: tuple[str, ...] | None  # the exercises' names; None if the file cannot be read
    note: str


class Marks(Reported):
    """A row for each student. It displays a column for each lesson that anyone has begun."""

    def __init__(self, students: Sequence[Student]) -> None:
        self.students = students
        self._lessons = {
            number: [*map(syllabus.address, exercises)]
            for number, exercises in enumerate(syllabus.LESSONS.values(), 1)
        }

    def to_csv(self) -> str:
        """With a column for each exercise: 1 or 0, or nothing if the file cannot be read."""
        names = [name for lesson in self._lessons.values() for name in lesson]
        rows: list[Sequence[str | int]] = [("student", "solved", *names, "note")]
        for name, solved, note in self.students:
            marks = [len(solved or ()), *(int(x in (solved or ())) for x in names)]
            rows.append((name, *("" if solved is None else x for x in marks), note))
        text = io.StringIO()
        csv.writer(text).writerows(
            [f"'{x}" if str(x).startswith(FORMULA) else x for x in row] for row in rows
        )
        return text.getvalue()

    def _report(self) -> list[Part]:
        anyone = {name for x in self.students for name in x.solved or ()}
        begun = {n: names for n, names in self._lessons.items() if anyone.intersection(names)}
        columns = [*begun.values(), [name for names in begun.values() for name in names]]
        rows = [
            [name, *("?" if solved is None else str(len({*x} & {*solved})) for x in columns)]
            for name, solved, _ in self.students
        ]
        heads = ["lesson", *(f">{n}" for n in begun), ">all"]
        notes = (Sentence(f"{x.name}: {x.note}", quiet=True) for x in self.students if x.note)
        return [Table(heads, [*rows, ["out of", *(str(len(x)) for x in columns)]]), *notes]


def marks(places: Iterable[str | os.PathLike[str]]) -> Marks:
    files = {file.resolve(): file for place in places for file in _files(Path(place).expanduser())}
    if not files:
        raise TensorlabError("Give the progress files that were handed in, or their folder.")
    exercises = {(title, x.name): x for title, found in syllabus.LESSONS.items() for x in found}
    pairs = zip(_names(list(files.values())), files.values(), strict=True)
    return Marks([_student(name, file, exercises) for name, file in sorted(pairs)])


def _files(place: Path) -> list[Path]:
    if not place.exists():
        raise TensorlabError(f"There is no file or folder {place}.")
    if not place.is_dir():
        return [place]
    found = (x for x in place.rglob("*.json") if x.is_file())
    return [x for x in found if not any(y[0] == "." for y in x.relative_to(place).parts)]


def _names(files: Sequence[Path]) -> list[str]:
    """Each file's path, without the parts that say nothing of whose it is."""
    paths = [file.absolute() for file in files]
    named = [x.parent if x.name == "progress.json" else x.with_suffix("") for x in paths]
    named = [x if named.count(x) == 1 else path for x, path in zip(named, paths, strict=True)]
    shared = os.path.commonpath([x.parent for x in named])
    return [x.relative_to(shared).as_posix() for x in named]


def _student(name: str, file: Path, exercises: Mapping[tuple[str, str], Exercise]) -> Student:
    try:
        lessons = gradebook.read(file)
    except (OSError, TensorlabError) as error:
        return Student(name, None, str(error))
    if lessons is None:
        return Student(name, None, "That is not a progress file, or it is damaged.")
    saved = {(title, x): y["answer"] for title, found in lessons.items() for x, y in found.items()}
    known = {key: exercises[key].accepts(text) for key, text in saved.items() if key in exercises}
    notes = []
    if wrong := [key[1] for key, right in known.items() if not right]:
        notes.append(f"{count(len(wrong), 'answer is', 'answers are')} not right: {few(wrong)}.")
    if unknown := [key[1] for key in saved if key not in known]:
        notes.append(f"Not counted, since no such exercise has been added: {few(unknown)}.")
    solved = (syllabus.address(exercises[key]) for key, right in known.items() if right)
    return Student(name, tuple(solved), " ".join(notes))
