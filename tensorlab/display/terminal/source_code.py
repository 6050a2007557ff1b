"""Source code, and one point in the loops."""

import re
from collections.abc import Iterator
from dataclasses import replace

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.codegen import python
from tensorlab.display.model.stepping import place_of, turn
from tensorlab.display.terminal.grids import grids, notice_lines, point_text
from tensorlab.display.terminal.screen import Block, Pen, marked, quiet
from tensorlab.ir.program import Program
from tensorlab.ir.regions import Point

MOST_LINES, MOST_STEPS = 20, 5


def source_view(pen: Pen, operation: Operation, source: str) -> Iterator[Block]:
    """The whole source, with no line cut or wrapped, so that it can be copied."""
    yield [pen.code(line) for line in source.rstrip().splitlines()]


def short_loops(pen: Pen, operation: Operation) -> Block:
    """The body of the python backend's function. If it is long, early steps keep just a heading."""
    lines = [line[4:] for line in python.source(operation.job).splitlines()[1:-1]]
    steps = [n for n, line in enumerate(lines) if line.startswith("#")]
    if len(lines) > MOST_LINES and len(steps) > 1:
        early = [f"{lines[n]}   …" for n in steps[:-1]]
        if len(early) > MOST_STEPS:
            early[MOST_STEPS - 1 :] = [f"# … {len(early) - MOST_STEPS + 1:,} more steps"]
        lines[: steps[-1]] = early
    if len(lines) > MOST_LINES:
        lines[MOST_LINES // 2 : -4] = [f"# … {len(lines) - MOST_LINES // 2 - 4:,} more lines"]
    if any(len(line) > pen.width and line.startswith(" ") for line in lines):
        lines = [line[(len(line) - len(line.lstrip())) * 3 // 4 :] for line in lines]
    return pen.clip(pen.code(line[: pen.width + 1]) for line in lines)


def step_view(pen: Pen, operation: Operation, step: int) -> Iterator[Block]:
    counter = Text(f"step {step + 1:,} of {operation.program.terms:,}   ", "bold")
    stage, point = place_of(operation.program, step)
    so_far = Program(operation.program.inputs, operation.program.stages[: stage + 1])
    operation = replace(operation, program=so_far)
    yield pen.wrap(Text.assemble(counter, point_text(pen, point)), most=3)
    yield _loops_at(pen, operation, point)
    if isinstance(now := turn(operation, point), str):
        yield pen.wrap(pen.prose(now))
        return
    yield grids(pen, now.trail) + notice_lines(pen, operation)
    line = Text.assemble(now.statement, marked(now.term))
    if now.so_far:
        line.append(f"   so far {'about ' * now.rounded}", "quiet").append(now.so_far, "bold")
    yield pen.wrap(line, most=3)


def _loops_at(pen: Pen, operation: Operation, point: Point) -> Block:
    """The loops in one piece, each with its value, and an arrow at the line that runs."""
    job = replace(operation.job, program=operation.program)
    body = python.source(job).split("\n\n")[-1].splitlines()
    lines = [line[4:] for line in body if line.startswith("    ")][:-1][-MOST_LINES:]
    depths = [len(line) - len(line.lstrip()) for line in lines]
    current = max(range(len(lines)), key=lambda n: (depths[n], n))
    texts = []
    for n, line in enumerate(lines):
        text = Text.assemble(("→ " if n == current else "  ", "bold"), pen.code(line))
        loop = re.match(r" *for (\w+) in", line)
        if loop and loop[1] in point:
            text.append(quiet(f"  # {loop[1]} = {point[loop[1]]}"))
        texts.append(text)
    return pen.clip(texts)
