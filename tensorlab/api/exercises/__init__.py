"""Checked exercises: `tl.exercises.check("row-totals", "")` shows a task, and takes an answer."""

from typing import Any

from tensorlab.api.exercises import book, gradebook
from tensorlab.api.exercises.book import add, get, lesson
from tensorlab.api.exercises.exercise import Exercise
from tensorlab.api.exercises.feedback import Feedback, Progress, Revealed
from tensorlab.api.exercises.predicting import Choose, PredictShape, PredictStrides, PredictValue
from tensorlab.api.exercises.writing import FindBug, WriteGradient, WriteSpec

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
    "hint",
    "lesson",
    "progress",
    "reset",
    "solution",
]


def check(name: str, answer: Any = "", /, *more: Any, **options: Any) -> Feedback:
    """The verdict on an answer, or just the task while the answer is blank."""
    return get(name).check(answer, *more, **options)


def hint(name: str) -> Revealed:
    """One more hint at each call."""
    return get(name).hint()


def solution(name: str) -> Revealed:
    return get(name).reveal()


def progress(lesson: int | str | None = None) -> Progress:
    """The exercises of one lesson, or of every lesson, with a tick for each that is solved."""
    titles = book.LESSONS if lesson is None else [book.title_of(lesson)]
    return Progress([book.summary(title) for title in titles], gradebook.load()[1])


def reset(lesson: int | str | None = None) -> Progress:
    """Forget what has been solved in one lesson, or in all."""
    notice = gradebook.erase(None if lesson is None else book.title_of(lesson))
    for exercise in book.everything() if lesson is None else book.lesson(lesson):
        exercise.hints_given = 0
    return Progress(progress(lesson).lessons, notice)
