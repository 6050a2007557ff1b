"""Every exercise by name and by lesson: those of the course, and those that a lecturer adds."""

import difflib
import re
from collections.abc import Iterator

from tensorlab.api.exercises.course import COURSE
from tensorlab.api.exercises.exercise import Exercise
from tensorlab.core.errors import TensorlabError
from tensorlab.explain.checking.verdict import Entry, Lesson

LESSONS: dict[str, list[Exercise]] = {title: list(found) for title, found in COURSE.items()}


def everything() -> Iterator[Exercise]:
    return (exercise for exercises in LESSONS.values() for exercise in exercises)


def get(name: str) -> Exercise:
    """The exercise with this name. Case does not matter, and `_` or a space can stand for `-`."""
    by_name = {_key(exercise.name): exercise for exercise in everything()}
    if _key(name) not in by_name:
        close = difflib.get_close_matches(_key(name), by_name, 1)
        hint = f" Did you mean {by_name[close[0]].name}?" if close else ""
        raise TensorlabError(f"There is no exercise {name!r}.{hint}")
    return by_name[_key(name)]


def lesson(which: int | str) -> list[Exercise]:
    """The exercises of the lesson with this number or title, from easy to hard."""
    return list(LESSONS[title_of(which)])


def add(*exercises: Exercise, lesson: int | str = "Your own") -> None:
    """Make exercises known by name, once each has proved sound. A new title starts a lesson.

    One with the name of an earlier one replaces it, so a cell that adds them can be run again.
    """
    for exercise in exercises:
        _prove_sound(exercise)
    title = lesson if isinstance(lesson, str) else title_of(lesson)
    for exercise in exercises:
        for known in LESSONS.values():
            known[:] = (other for other in known if _key(other.name) != _key(exercise.name))
        LESSONS.setdefault(title, []).append(exercise)


def title_of(which: int | str) -> str:
    for number, title in enumerate(LESSONS, 1):
        if _key(which) in (str(number), _key(title)):
            return title
    raise TensorlabError(f"There is no lesson {which!r}. They are numbered 1 to {len(LESSONS)}.")


def summary(title: str) -> Lesson:
    entries = (Entry(x.name, x.kind, x.level, x.solved) for x in LESSONS[title])
    return Lesson([*LESSONS].index(title) + 1, title, tuple(entries))


def _prove_sound(exercise: Exercise) -> None:
    try:
        if exercise.judge(exercise.card.solution).status != "right":
            raise TensorlabError("Its own solution is not accepted.")
        for mistake, _ in exercise.foreseen():
            if exercise.judge(mistake).status == "right":
                raise TensorlabError(f"{mistake} is given as a mistake, but is right.")
    except TensorlabError as error:
        error.add_note(f"This is in the exercise {exercise.name}.")
        raise


def _key(name: object) -> str:
    return re.sub(r"[\s_-]+", "-", str(name).strip(" '\"").casefold())
