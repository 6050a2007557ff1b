"""Every exercise by name and by lesson: those of the course, and those that a lecturer adds."""

import difflib
import re
from collections.abc import Iterator

from tensorlab.common.errors import TensorlabError
from tensorlab.course.cards.card import Lesson, Tick
from tensorlab.course.kinds.exercise import Exercise
from tensorlab.course.lessons import COURSE

LESSONS: dict[str, list[Exercise]] = {title: list(found) for title, found in COURSE.items()}
for _title, _exercises in COURSE.items():
    for _exercise in _exercises:
        _exercise.lesson = _title


def everything() -> Iterator[Exercise]:
    return (exercise for exercises in LESSONS.values() for exercise in exercises)


def get(name: str) -> Exercise:
    """The exercise with this name. Case does not matter, and `_` or a space can stand for `-`.

    Where lessons share a name, it means the one in the last, and `1/diagonal` that of lesson 1.
    """
    by_name = {_key(exercise.name): exercise for exercise in everything()}
    by_lesson = {
        _key(f"{number}/{exercise.name}"): exercise
        for number, exercises in enumerate(LESSONS.values(), 1)
        for exercise in exercises
    }
    if found := (by_lesson | by_name).get(_key(name)):
        return found
    close = difflib.get_close_matches(_key(name), by_name, 1)
    hint = f" Did you mean {by_name[close[0]].name}?" if close else ""
    raise TensorlabError(f"There is no exercise {name!r}.{hint}")


def address(exercise: Exercise) -> str:
    """What to ask `get` for."""
    if get(exercise.name) is exercise:
        return exercise.name
    number = next(n for n, known in enumerate(LESSONS.values(), 1) if exercise in known)
    return f"{number}/{exercise.name}"


def lesson(which: int | str) -> list[Exercise]:
    """The exercises of the lesson with this number or title, from easy to hard."""
    return list(LESSONS[title_of(which)])


def add(*exercises: Exercise, lesson: int | str = "Your own") -> None:
    """Make exercises known by name, once each has proved sound. A new title starts a lesson.

    One replaces its namesake in that lesson, so a cell that adds them can be run again.
    """
    titles = {_key(title): title for title in LESSONS}
    title = titles.get(_key(lesson), lesson) if isinstance(lesson, str) else title_of(lesson)
    for exercise in exercises:
        if _key(exercise.name) in (_key(own.name) for own in COURSE.get(title, ())):
            message = f"The course has its own {exercise.name} in that lesson. Choose another name."
            raise TensorlabError(message)
        _prove_sound(exercise)
    for exercise in exercises:
        exercise.lesson = exercise.lesson or title
    if exercises:
        by_name = {_key(x.name): x for x in (*LESSONS.get(title, ()), *exercises)}
        LESSONS[title] = list(by_name.values())


def title_of(which: int | str) -> str:
    for number, title in enumerate(LESSONS, 1):
        if _key(which) in (str(number), _key(title)):
            return title
    raise TensorlabError(f"There is no lesson {which!r}. They are numbered 1 to {len(LESSONS)}.")


def summary(title: str) -> Lesson:
    entries = (Tick(address(x), x.kind, x.level, x.solved) for x in LESSONS[title])
    return Lesson([*LESSONS].index(title) + 1, title, tuple(entries))


def _prove_sound(exercise: Exercise) -> None:
    try:
        exercise.example()
        if exercise.judge(exercise.solution).status != "right":
            raise TensorlabError("Its own solution is not accepted.")
        for mistake, _ in exercise.foreseen():
            if exercise.judge(mistake).status == "right":
                raise TensorlabError(f"{mistake} is given as a mistake, but is right.")
    except TensorlabError as error:
        error.add_note(f"This is in the exercise {exercise.name}.")
        raise


def _key(name: object) -> str:
    return re.sub(r"[\s_-]+", "-", str(name).strip(" '\"").casefold())
