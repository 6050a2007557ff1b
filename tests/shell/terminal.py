"""The REPL in a real pseudo-terminal, whose screen is kept by a terminal emulator."""

import os
import signal
import sys
import time

import pexpect
import pyte
import pytest

PATIENCE = 30  # seconds; only a failure waits this long
SETTINGS = ("NO_COLOR", "FORCE_COLOR", "COLORTERM", "COLUMNS", "LINES", "TTY_COMPATIBLE")


class Screen(pyte.Screen):
    """It answers when it is asked where the cursor is, as a terminal does."""

    def write_process_input(self, data):
        self.child.send(data)


class Terminal:
    def __init__(self, home, rows=60, columns=80, screen=Screen, **settings):
        if sys.platform == "win32":
            pytest.skip("Windows has no pseudo-terminal that pexpect can drive")
        environment = {name: value for name, value in os.environ.items() if name not in SETTINGS}
        environment |= {"TERM": "xterm-256color", "COLORTERM": "truecolor", "IPYTHONDIR": str(home)}
        self.screen = screen(columns, rows)
        self.drawn = {}
        self.stream = pyte.Stream(self.screen)
        self.child = self.screen.child = pexpect.spawn(
            sys.executable,
            ["-m", "tensorlab"],
            env=environment | settings,
            dimensions=(rows, columns),
            encoding="utf-8",
            # Tests that were started in the background would pass on their deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.child.delaybeforesend = None
        self.wait(self.at_prompt)

    @property
    def lines(self):
        """pyte's own `display` measures every character, which takes longer than the REPL does."""
        rows, columns = self.screen.buffer, range(self.screen.columns)
        for y in self.screen.dirty:
            self.drawn[y] = "".join(rows[y][x].data for x in columns).rstrip()
        self.screen.dirty.clear()
        return [self.drawn[y] for y in range(self.screen.lines)]

    @property
    def text(self):
        return "\n".join(self.lines)

    @property
    def bottom(self):
        """What is shown below the line that is being typed."""
        return " ".join(" ".join(self.lines[self.screen.cursor.y + 1 :]).split())

    def at_prompt(self):
        return self.lines[self.screen.cursor.y] == "tl>" and "help" in self.bottom

    def wait(self, until):
        """Read until the text is on the screen, or until a function says so."""
        done = until if callable(until) else lambda: until in self.text
        deadline = time.monotonic() + PATIENCE
        while not done():
            assert time.monotonic() < deadline, f"{until} never came:\n{self.text}"
            try:
                self.stream.feed(self.child.read_nonblocking(1 << 16, timeout=0.1))
            except pexpect.TIMEOUT:
                continue

    def type(self, keys):
        self.child.send(keys)

    def enter(self, line):
        """Clear the screen, enter the line, and return the screen once the next prompt is there."""
        self.type("\x0c")
        self.wait(lambda: self.screen.cursor.y == 0 and self.at_prompt())
        self.type(line + "\r")
        self.wait(lambda: self.screen.cursor.y > 0 and self.at_prompt())
        return self.text

    def colours(self, text):
        """The colour of each character, where the text first is on the screen."""
        row = next(n for n, line in enumerate(self.lines) if text in line)
        start = self.lines[row].index(text)
        return [self.screen.buffer[row][start + n].fg for n in range(len(text))]

    def close(self):
        self.child.close(force=True)
