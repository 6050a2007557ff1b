"""Exercises in Pyodide. The page brings the text of the progress file, and takes it back."""

import base64
import functools
import pickle
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypedDict

from tensorlab.common.errors import TensorlabError, count
from tensorlab.course import gradebook, syllabus
from tensorlab.course.cards.feedback import Progress
from tensorlab.course.kinds.exercise import Exercise

ONLY_IN_A_NOTEBOOK = "This exercise cannot be checked in a browser. Check it in its notebook."


class Which(TypedDict):
    lesson: str
    name: str
    solution: str  # on the computer that made the page


def grade(action: str, args: Sequence[object], added: str, progress: str) -> tuple[object, str]:
    """`added` is the lecturer's exercises, from `carrying.print_added_exercises`."""
    _add(added)
    file = gradebook.location()
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    if progress:
        file.write_text(progress, encoding="utf-8")
    value = _ACTIONS[action](*args)
    saves = action in ("check", "merge") and file.exists()
    return value, file.read_text(encoding="utf-8") if saves else progress


@functools.cache
def _add(added: str) -> None:
    """The pickles are part of the page, and as trusted as its scripts."""
    for text in added.split():
        try:
            lesson, kind, fields = pickle.loads(base64.b64decode(text))
        except (ImportError, AttributeError):  # it has a class or a function of the lecturer's own
            continue
        exercise = kind(**fields)
        exercise.lesson = lesson
        others = (x for x in syllabus.LESSONS.get(lesson, ()) if x.name != exercise.name)
        syllabus.LESSONS[lesson] = [*others, exercise]


def _find(which: Which) -> Exercise:
    """Its code may need a library that is not here, or give another result with 32-bit integers."""
    for exercise in syllabus.LESSONS.get(which["lesson"], ()):
        try:
            if exercise.name == which["name"] and _agrees(exercise, which["solution"]):
                return exercise
        except (ImportError, OSError, TensorlabError) as error:
            raise TensorlabError(f"{ONLY_IN_A_NOTEBOOK} {error}") from None
    raise TensorlabError(ONLY_IN_A_NOTEBOOK)


def _agrees(exercise: Exercise, solution: str) -> bool:
    return exercise.solution == solution or exercise.judge(solution).status == "right"


def _check(which: Which, answer: str) -> str:
    return _find(which).check(answer)._repr_html_()


def _saved(which: Which) -> dict[str, str] | None:
    """The saved answer and its card, if it is still right."""
    saved = gradebook.load()[0].get(which["lesson"], {}).get(which["name"])
    if saved is None or not (exercise := _find(which)).solved:
        return None
    return {"answer": saved["answer"], "html": exercise.check(saved["answer"])._repr_html_()}


def _ticks(titles: Sequence[str]) -> str:
    lessons = [syllabus.summary(title) for title in titles if title in syllabus.LESSONS]
    return Progress(lessons, gradebook.load()[1])._repr_html_()


def _score(exercises: Sequence[tuple[str, str]]) -> int:
    wanted = set(map(tuple, exercises))
    return sum(x.solved for x in syllabus.everything() if (x.lesson, x.name) in wanted)


def _merge(text: str) -> str:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "progress.json")).write_text(text, "utf-8", errors="replace")
        try:
            answers, notice = gradebook.merge(path)
        except TensorlabError as error:
            raise TensorlabError(error.message.replace(str(path), "That file")) from None
    return notice or f"Loaded {count(answers, 'answer')}."


_ACTIONS: dict[str, Callable[..., object]] = {
    "check": _check,
    "saved": _saved,
    "ticks": _ticks,
    "score": _score,
    "merge": _merge,
}
