"""Source code, and one point in the loops."""

import functools
import operator
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.codegen import python
from tensorlab.display.model.focus import nearest_cell, terms_of
from tensorlab.display.model.numbers import is_rounded, number
from tensorlab.display.model.sums import Term, term_cells, term_values
from tensorlab.display.terminal.grids import grids, point_text, spelled_out
from tensorlab.display.terminal.screen import Block, Pen, marked, quiet
from tensorlab.explain.values import Values
from tensorlab.ir.dtypes import widest
from tensorlab.ir.expression import Access, factors
from tensorlab.ir.nest import Nest
from tensorlab.ir.regions import Point, cell_at, cell_name, points_of

MOST_LINES, MOST_STEPS = 20, 5
MOST_TERMS_SO_FAR = 500
_JOIN: dict[str, Any] = {
    "sum": operator.add,
    "max": np.maximum,
    "min": np.minimum,
    "prod": operator.mul,
}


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


def point_at(nest: Nest, step: int) -> Point:
    """The values of the loops when they have gone round `step` times."""
    point = {}
    for label, size in reversed(nest.loops):
        step, point[label] = divmod(step, size)
    return dict(reversed(point.items()))


def cell_of_step(operation: Operation, step: int) -> tuple[int, ...]:
    """The cell that a step writes, or the nearest if the step falls in the padding."""
    return nearest_cell(operation.nest, point_at(operation.nest, step))


def step_view(pen: Pen, operation: Operation, step: int) -> Iterator[Block]:
    nest, values = operation.nest, Values(operation)
    term = Term(nest, point_at(nest, step))
    counter = Text(f"step {step + 1:,} of {nest.terms:,}   ", "bold")
    yield pen.wrap(Text.assemble(counter, point_text(pen, term.point)), most=3)
    yield _loops_at(pen, operation, term.point)
    outside = [guard for guard in nest.guards if not guard.holds(term.point)]
    if outside:
        (position, size), *_ = outside
        where = f"{position} is {position.at(term.point)}, outside an axis of size {size}"
        yield pen.wrap(pen.prose(f"This term is skipped: {where}."))
        return
    cell = cell_at(nest.result, term.point)
    yield grids(pen, values, cell, [term])
    name = cell_name(nest.result.buffer, cell)
    gets = "+=" if nest.reducer.name == "sum" else f"takes the {nest.reducer.name} with"
    gets = "=" if nest.one_to_one and not nest.summed else gets
    name = "total" if nest.reducer.rounds else name
    read = (values.at(access.buffer, cell_at(access, term.point)) for access in nest.reads)
    line = Text(f"{name} {gets} {term_cells(term)} {'≈' if any(map(is_rounded, read)) else '='} ")
    line.append(marked(term_values(term, values.at)))
    if gets != "=" and (total := _so_far(values, term)) is not None:
        line.append(f"   so far {'about ' * is_rounded(total)}", "quiet").append(
            number(total), "bold"
        )
    yield pen.wrap(line, most=3)
    if nest.reducer.rounds:
        yield spelled_out(pen, values, cell, terms_of(operation, cell))


def _loops_at(pen: Pen, operation: Operation, point: Point) -> Block:
    """The loops in one piece, each with its value, and an arrow at the line that runs."""
    nest = operation.nest
    job = replace(operation.job, program=operation.program)
    body = python.source(job).split("\n\n")[-1].splitlines()
    lines = [line[4:] for line in body if line.startswith("    ")][:-1][-MOST_LINES:]
    depths = [len(line) - len(line.lstrip()) for line in lines]
    current = max(range(len(lines)), key=lambda n: (depths[n], n))
    texts = []
    for n, line in enumerate(lines):
        text = Text.assemble(("→ " if n == current else "  ", "bold"), pen.code(line))
        loop = re.match(r" *for (\w+) in", line)
        if loop and loop[1] in nest.sizes:
            text.append(quiet(f"  # {loop[1]} = {point[loop[1]]}"))
        texts.append(text)
    return pen.clip(texts)


def _so_far(values: Values, current: Term) -> Any:
    """What the cell holds once this term is in, or None if that is too far to add up."""
    nest, total = current.nest, None
    combine = "add" if len(factors(nest.body, "add")) > 1 else "multiply"
    plain = all(isinstance(part, Access) for part in factors(nest.body, combine))
    if (
        not plain
        or not nest.reducer.scalar
        or nest.accumulate
        or nest.reducer.narrow
        or (nest.reducer.finish and not nest.reducer.rounds)
    ):
        return None
    points = points_of(nest, cell_at(nest.result, current.point))
    for _, point in zip(range(MOST_TERMS_SO_FAR), points, strict=False):
        read = [values.at(access.buffer, cell_at(access, point)) for access in nest.reads]
        if any(value is None for value in read):
            return None
        with np.errstate(all="ignore"):
            parts = np.array(read, nest.result.buffer.dtype).astype(widest(nest.dtype))
            term = functools.reduce(operator.add if combine == "add" else operator.mul, parts)
            total = term if total is None else _JOIN[nest.reducer.name](total, term)
        if point == current.point:
            return total
    return None
