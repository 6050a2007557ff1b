"""Scripts in processes of their own, for what would spoil the process that runs the tests."""

import os
import subprocess
import sys
import textwrap

PATIENCE = 180  # seconds; only a failure waits this long
PRELUDE = "import os, sys, numpy as np, tensorlab as tl\n"


def start(script, *arguments, before=(), **settings):
    """`before` is a command to run Python under, and `settings` go into the environment."""
    return subprocess.Popen(
        [*before, sys.executable, "-c", PRELUDE + textwrap.dedent(script), *map(str, arguments)],
        env=os.environ | {name: str(value) for name, value in settings.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(child):
    """What it printed. It must end well, and without complaint."""
    try:
        printed, complaints = child.communicate(timeout=PATIENCE)
    finally:
        child.kill()
    assert child.returncode == 0 and not complaints, (child.returncode, complaints)
    return printed.strip()


def run(*script, **settings):
    return finish(start(*script, **settings))
