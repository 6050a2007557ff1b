import pytest

from tensorlab.api.exercises import book
from tests.shell.conftest import user
from tests.workbench.conftest import browser, offline, server, show

__all__ = ["browser", "offline", "server", "show", "user"]


@pytest.fixture(autouse=True)
def nothing_solved_or_added():
    lessons = {title: list(exercises) for title, exercises in book.LESSONS.items()}
    for exercise in book.everything():
        exercise.hints_given = 0
    yield
    book.LESSONS.clear()
    book.LESSONS.update(lessons)
