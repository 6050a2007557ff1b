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
from tensorlab.course.handed_in import ZIP_ERRORS, File, handed_in
from tensorlab.course.kinds.exercise import Exercise
from tensorlab.display.model.report import Part, Sentence, Table

FORMULA = ("=", "+", "-", "@", "\t", "\r")  # a spreadsheet would run a cell that begins so


class Student(NamedTuple):
    name: str
    solved: tuple[str, ...] | None  # the exercises' names; None if no file can be read
    note: str


class Marks(Reported):
    """A row for each student. It displays a column for each lesson that anyone has begun."""

    def __init__(self, students: Sequence[Student], strays: Sequence[str] = ()) -> None:
        self.students, self._strays = students, strays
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
        notes = [f"{x.name}: {x.note}" for x in self.students if x.note]
        if self._strays:
            notes.append(f"Not read, since a progress file ends in .json: {few(self._strays)}.")
        table = Table(heads, [*rows, ["out of", *(str(len(x)) for x in columns)]])
        return [table, *(Sentence(note, quiet=True) for note in notes)]


def marks(places: Iterable[str | os.PathLike[str]]) -> Marks:
    exercises = {(title, x.name): x for title, found in syllabus.LESSONS.items() for x in found}
    students, strays = handed_in([Path(place).expanduser() for place in places])
    return Marks([_student(name, files, exercises) for name, files in students.items()], strays)


def _student(
    name: str, files: Sequence[File], exercises: Mapping[tuple[str, str], Exercise]
) -> Student:
    """An exercise is solved if any of the files has a right answer to it."""
    readable, notes = [], []
    for file in files:
        try:
            if (lessons := gradebook.read(file)) is None:
                notes.append(f"{file.name} is not a progress file, or it is damaged.")
            else:
                readable.append(lessons)
        except (OSError, TensorlabError, *ZIP_ERRORS) as error:
            notes.append(str(error))
    if not readable:
        return Student(name, None, " ".join(notes) or "There is no progress file in that folder.")
    if len(readable) > 1:
        notes.append(f"{len(readable)} files are counted together.")
    saved: dict[tuple[str, str], list[str]] = {}
    for title, answers in (x for lessons in readable for x in lessons.items()):
        for exercise, solved in answers.items():
            saved.setdefault((title, exercise), []).append(solved["answer"])
    known = {x: any(map(exercises[x].accepts, saved[x])) for x in saved if x in exercises}
    if wrong := [key[1] for key, right in known.items() if not right]:
        notes.append(f"{count(len(wrong), 'answer is', 'answers are')} not right: {few(wrong)}.")
    if unknown := [key[1] for key in saved if key not in known]:
        notes.append(f"Not counted, since no such exercise has been added: {few(unknown)}.")
    addresses = (syllabus.address(exercises[key]) for key, right in known.items() if right)
    return Student(name, tuple(addresses), " ".join(notes))
