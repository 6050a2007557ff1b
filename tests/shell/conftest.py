import io

import pytest
from rich.console import Console

from tensorlab.display.terminal.screen import plain_text
from tensorlab.shell.commands import execute
from tensorlab.shell.lines import command_line
from tensorlab.shell.session import Session


class User:
    """Enters lines as at the REPL, and gets what each shows at 80 columns without colour."""

    def __init__(self, **variables):
        self.session = Session(variables, Console(width=80, color_system=None))

    def __call__(self, line):
        self.session.console.file = shown = io.StringIO()
        session = self.session
        self.value = execute(session, command_line(line, session.variables, session.chain.written))
        return shown.getvalue() + (
            plain_text(self.value) if hasattr(self.value, "__rich__") else ""
        )


@pytest.fixture(scope="session")
def user():
    return User
