import os
import subprocess
import sys

import pytest

from tests.exercises.conftest import nothing_solved_or_added
from tests.workbench.browsing import keep_offline

__all__ = ["nothing_solved_or_added"]

# A background job inherits a deafness to Ctrl-C.
TENSORLAB = """
import signal
from tensorlab.shell.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""
# Jupyter's own messages go through ZeroMQ, and not through Python's sockets.
NO_NETWORK = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        raise RuntimeError("This kernel has no network.")

sys.addaudithook(refuse)
"""


@pytest.fixture
def export(tmp_path, peer):
    """Runs `tensorlab export`, with kernels that have no network. Gives the status and the text."""
    peer("nbconvert")
    startup = tmp_path / "ipython" / "profile_default" / "startup"
    startup.mkdir(parents=True)
    (startup / "offline.py").write_text(NO_NETWORK)

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, "-c", TENSORLAB, "export", *arguments],
            env=os.environ | {"IPYTHONDIR": str(tmp_path / "ipython")},
            capture_output=True,
            encoding="utf-8",
        )
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    return run


@pytest.fixture
def visit(browser):
    """Opens a file. A script error, or a request for anything else, fails the test."""
    faults, pages = [], []

    def visit(path):
        page = browser.new_page()
        keep_offline(page)
        pages.append(page)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("request", lambda x: x.is_navigation_request() or faults.append(x.url))
        page.goto(path.as_uri())
        return page

    yield visit
    for page in pages:
        page.close()
    assert not faults
