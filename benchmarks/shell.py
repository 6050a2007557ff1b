"""How long the REPL keeps a person waiting. Run from the root: python -m benchmarks.shell"""

import io
import statistics
import sys
import tempfile
import time

import numpy as np
import pexpect
from rich.console import Console

from tensorlab.display.model.numbers import duration
from tensorlab.explore.gallery import SPECS
from tensorlab.shell.prompt import preview
from tensorlab.shell.session import Session

STARTS = 7
LARGE = (
    "bhqd,bhkd->bhqk 64x32x4096x128 64x32x4096x128",
    "ij,jk->ik big big",
    "abcdefghijklmnopqrstuvwxyz->zxvtrpnljhfdb",
    "ab,bc,cd,de,ef,fg,gh,hi,ij,jk->ak",
)
TYPED = ("bij,bjk->bik", "bi,io->bo 2x3 5x3", "bhqd,bhkd->bhqk 8x12x512x64 8x12x64x512")


def wait_for_prompt(child: pexpect.spawn) -> None:
    child.expect_exact("\x1b[6n")  # a new prompt starts by asking where the cursor is
    child.send("\x1b[1;1R")
    child.expect_exact("tl>")


def start(home: str) -> tuple[pexpect.spawn, float]:
    environment = {"TERM": "xterm-256color", "IPYTHONDIR": home}
    started = time.perf_counter()
    child = pexpect.spawn(sys.executable, ["-m", "tensorlab"], env=environment, encoding="utf-8")
    child.delaybeforesend = None
    wait_for_prompt(child)
    return child, time.perf_counter() - started


def enter(child: pexpect.spawn, line: str) -> float:
    """Seconds from the Enter key until the whole explanation has reached the terminal."""
    child.send(line)
    child.expect(pexpect.TIMEOUT, timeout=0.3)
    started = time.perf_counter()
    child.send("\r")
    child.expect_exact("\x1b[?2004l")  # the prompt lets go of the terminal
    child.expect_exact("\x1b[6n")
    seconds = time.perf_counter() - started
    assert "error:" not in child.before, child.before
    child.send("\x1b[1;1R")
    return seconds


def keystrokes(line: str) -> list[float]:
    session, times = Session({"np": np}, Console(file=io.StringIO())), []
    for stop in range(1, len(line) + 1):
        started = time.perf_counter()
        preview(session, line[:stop])
        times.append(time.perf_counter() - started)
    return times


def report(name: str, times: list[float]) -> None:
    print(f"| {name} | {duration(statistics.median(times))} | {duration(max(times))} |")


def main() -> None:
    print("| | Median | Slowest |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as home:
        start(home)[0].close(force=True)  # the first start writes bytecode and the history file
        starts, firsts = [], []
        for _ in range(STARTS):
            child, seconds = start(home)
            starts.append(seconds)
            firsts.append(enter(child, "bij,bjk->bik"))
            child.close(force=True)
        report("Start to prompt", starts)
        report("The first spec, from Enter to the last line", firsts)
        child, _ = start(home)
        gallery = [enter(child, f"examples {n}") for n in range(1, len(SPECS) + 1)]
        report(f"The {len(SPECS)} gallery specs", gallery)
        enter(child, "big = np.ones((4096, 4096))")
        report("Huge tensors, 26 axes, 10 operands", [enter(child, line) for line in LARGE])
        child.close(force=True)
    report("The bottom line, per key", [t for line in TYPED for t in keystrokes(line)])


if __name__ == "__main__":
    main()
