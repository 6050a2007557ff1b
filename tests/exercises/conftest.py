import pytest

from tensorlab.course import syllabus
from tests.shell.conftest import user

__all__ = ["user"]


@pytest.fixture(autouse=True)
def nothing_solved_or_added():
    lessons = {title: list(exercises) for title, exercises in syllabus.LESSONS.items()}
    for exercise in syllabus.everything():
        exercise.hints_given = 0
    yield
    syllabus.LESSONS.clear()
    syllabus.LESSONS.update(lessons)
