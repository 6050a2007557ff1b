"""Checked exercises: `tl.exercises.check("row-totals", "")` shows a task, and takes an answer."""

import os
from pathlib import Path

from tensorlab.course import syllabus
from tensorlab.course.cards.feedback import Feedback, Progress, Revealed
from tensorlab.course.gradebook import erase, load
from tensorlab.course.gradebook import merge as merge_file
from tensorlab.course.kinds.exercise import Exercise
from tensorlab.course.kinds.predict_layout import PredictShape, PredictStrides
from tensorlab.course.kinds.predict_value import Choose, PredictValue
from tensorlab.course.kinds.write_spec import FindBug, WriteGradient, WriteSpec
from tensorlab.course.marks import Marks, marks
from tensorlab.course.syllabus import add, get, lesson

__all__ = [
    "Choose",
    "Exercise",
    "FindBug",
    "PredictShape",
    "PredictStrides",
    "PredictValue",
    "WriteGradient",
    "WriteSpec",
    "add",
    "check",
    "get",
    "gradebook",
    "hint",
    "lesson",
    "merge",
    "progress",
    "reset",
    "solution",
]


def check(name: str, answer: object = "", /, *more: object, **options: object) -> Feedback:
    """The verdict on an answer, or just the task while the answer is blank.

    >>> tl.exercises.check("matrix-vector", "ij,k->i").right
    False

    A wrong or unreadable answer raises no error. The verdict has `right`, and a `misconception`
    with a `code` and a `message`. Tuples, numbers and arrays can be passed as they are, or as text:

    - A spec can have any spelling, with settings after it, as in `(i p) -> i reduce=max`. A bare
      spec takes the operands in the card's order, and a formula or a pasted call takes them by
      name.
    - A shape or strides can be `(4, 5)`, `4x5` or `(10, 7*7*16)`. A shape can also be `error`.
    - A number can be `60,000 FLOPs`, `2^10`, `1/16` or `2 million`, but not in another unit.
    - Several numbers can be `[13, 24]`, `[13 24]` or `i=7, k=44`.
    - A choice is its text, or the letter before it.
    """
    return get(name).check(answer, *more, **options)


def hint(name: str) -> Revealed:
    """One more hint at each call."""
    return get(name).hint()


def solution(name: str) -> Revealed:
    """A right answer, and why it is right."""
    return get(name).reveal()


def progress(lesson: int | str | None = None) -> Progress:
    """The exercises of one lesson, or of every lesson, with a tick for each that is solved."""
    titles = syllabus.LESSONS if lesson is None else [syllabus.title_of(lesson)]
    return Progress([syllabus.summary(title) for title in titles], load()[1])


def gradebook(*files: str | os.PathLike[str]) -> Marks:
    """One table of what a class has solved, from the progress files that were handed in.

    Give the files, or a folder or a zip file that holds them at any depth. A student is named after
    their file, or after its folder if it is still called something like `progress (2).json`.
    Several such files in one student's folder count together. Every answer is marked again, so
    `add` your own exercises first. What cannot be read gets a note, and no file is changed.

    The table's `students` each have `name`, `solved` and `note`, and `to_csv()` gives its text with
    a column for each exercise.
    """
    return marks(files)


def merge(file: str | os.PathLike[str]) -> Progress:
    """Add the answers in another progress file, such as one from the course's site, to your own.

    Where both have an answer to an exercise, the later one is kept. The other file is not changed.
    """
    _, notice = merge_file(Path(file).expanduser())
    return Progress(progress().lessons, notice)


def reset(lesson: int | str | None = None) -> Progress:
    """Forget what has been solved in one lesson, or in all."""
    notice = erase(None if lesson is None else syllabus.title_of(lesson))
    for exercise in syllabus.everything() if lesson is None else syllabus.lesson(lesson):
        exercise.hints_given = 0
    return Progress(progress(lesson).lessons, notice)
