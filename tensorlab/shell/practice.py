"""The commands for exercises. One is open at a time, and specs can still be tried beside it."""

from tensorlab.common.errors import TensorlabError
from tensorlab.course import exercises as course
from tensorlab.course import syllabus
from tensorlab.course.cards.feedback import Feedback, Progress, Revealed
from tensorlab.course.exercises import Exercise, WriteSpec
from tensorlab.shell.session import Session


def exercises(session: Session, text: str) -> Progress:
    word, _, rest = text.partition(" ")
    show, lesson = (course.reset, rest) if word == "reset" else (course.progress, text)
    listed = show(lesson or None)
    session.say(f"To begin or go on: exercise {listed.lessons[0].number if lesson else ''}")
    return listed


def exercise(session: Session, text: str) -> Feedback:
    """With no name: the open one again if it is unsolved, or else the next that is."""
    if text.isdecimal():
        chosen = course.lesson(text)
        session.exercise = syllabus.address(next((x for x in chosen if not x.solved), chosen[0]))
    elif text.lower() == "next" or not (text or is_waiting(session)):
        session.exercise = syllabus.address(_next_unsolved(session))
    elif text:
        session.exercise = syllabus.address(course.get(text))
    session.strayed = False
    return _open(session).check()


def answer(session: Session, text: str) -> Feedback:
    opened = _open(session)
    if not text and not _has_tried(session):
        raise TensorlabError(f"Put your answer after the word. {opened.form.replace('`', '')}")
    session.strayed = False
    return opened.check(text or _last_spec(session))


def hint(session: Session, _: str) -> Revealed:
    return _open(session).hint()


def solution(session: Session, _: str) -> Revealed:
    return _open(session).reveal()


def names(session: Session) -> list[str]:
    return ["next", *map(syllabus.address, syllabus.everything())]


def is_waiting(session: Session) -> bool:
    """Whether an exercise is open and unsolved."""
    return session.exercise is not None and not _open(session).solved


def next_steps(session: Session) -> str:
    """For the bottom line. Empty once the student has turned to something else."""
    if is_waiting(session):
        how = "answer checks that spec" if _has_tried(session) else "answer YOUR ANSWER"
        return f"{session.exercise}: {how}, hint, solution, exercise next, help"
    solved = session.exercise and not session.strayed
    return f"{session.exercise} is solved. Next: exercise, exercises, help" if solved else ""


def _has_tried(session: Session) -> bool:
    return session.strayed and isinstance(_open(session), WriteSpec)


def _open(session: Session) -> Exercise:
    if session.exercise is None:
        raise TensorlabError(
            "No exercise is open. exercise opens the first, and exercises lists them."
        )
    return course.get(session.exercise)


def _next_unsolved(session: Session) -> Exercise:
    ordered = list(syllabus.everything())
    start = ordered.index(_open(session)) + 1 if session.exercise else 0
    if found := [x for x in ordered[start:] + ordered[:start] if not x.solved]:
        return found[0]
    raise TensorlabError(f"You have solved all {len(ordered)}. exercises reset starts again.")


def _last_spec(session: Session) -> str:
    """Without its sizes, which were for those operands alone."""
    operation = session.operation
    spec = operation.spelled.text if operation.spelled else str(operation.nest)
    options = operation.options.changed()
    return " ".join((spec, *(f"{x}={options[x]}" for x in ("reduce", "combine") if x in options)))
