"""Which numbers make one cell: the grids with its sources marked, and its sum spelled out."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Origin
from tensorlab.display.numbers import is_rounded
from tensorlab.display.scene.sheet import mark
from tensorlab.display.scene.sums import Term, spelled_sum, term_cells, term_values
from tensorlab.display.terminal.grid import Ruler, around, grid
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.display.terminal.terms import (
    Cell,
    Values,
    cells_read,
    term_count,
    terms_of,
)
from tensorlab.explain.origins import marks, notice
from tensorlab.explain.values import Box
from tensorlab.ir.expression import Access
from tensorlab.ir.nest import leaf_text
from tensorlab.ir.regions import Point, cell_name

MOST_GRIDS = 6
MOST_ROWS, MOST_COLUMNS = 6, 10
TERMS_TO_INTERPRET, TERMS_FOR_NUMPY = 6_000, 200_000  # for the result's grid: a few milliseconds
TERMS_TO_LIST, FEW_TERMS = 12, 6


def cell_view(pen: Pen, operation: Operation, cell: Cell) -> Iterator[Block]:
    """One cell in full, with a line for each term."""
    values, terms = Values(operation), terms_of(operation, cell)
    yield grids(pen, values, cell, terms)
    rows = [
        (point_text(pen, term.point), term_cells(term), term_values(term, values.at))
        for term in terms[:TERMS_TO_LIST]
    ]
    if rows:
        more = [quiet("…")] if len(terms) > len(rows) else []
        yield pen.table(("where", "term", "values"), rows) + more
    yield spelled_out(pen, values, cell, terms)


def grids(pen: Pen, values: Values, cell: Cell, terms: list[Term]) -> Block:
    """The tensors around one cell, over a notice of what is made up."""
    return bare_grids(pen, values, cell, terms, MOST_COLUMNS) + notice_lines(pen, values.operation)


def bare_grids(pen: Pen, values: Values, cell: Cell, terms: list[Term], side: int) -> Block:
    """A grid of at most `side` by `side` for each tensor, through the cells of these terms."""
    program = values.operation.program
    accesses = {read.buffer: read for nest in program.stages for read in nest.reads[::-1]}
    blocks = []
    for buffer in program.inputs[: MOST_GRIDS - 1]:
        if buffer in accesses:
            blocks.append(_slice(pen, values, accesses[buffer], cells_read(terms, buffer), side))
    blocks.append(_slice(pen, values, values.operation.nest.result, [cell], side))
    return pen.flow(blocks)


def spelled_out(pen: Pen, values: Values, cell: Cell, terms: list[Term]) -> Block:
    """`C[1,2] = 4×3 + 5×7 + 6×11 = 113`, with the terms that fit on a line, or two if few."""
    if not terms:
        name = cell_name(values.operation.nest.result.buffer, cell)
        return pen.wrap(Text.assemble(f"{name} = 0", quiet(", as no term lands in this cell")))
    spelled = spelled_sum(terms, term_count(values.operation, terms), values.at)
    few = spelled.count and spelled.count <= FEW_TERMS
    head, first, rest = spelled.around(0, 2 * pen.width - 20 if few else pen.width)
    if len(first) >= pen.width:
        first = f"{first[: pen.width // 2].rstrip('0123456789.')}…"
    line = Text.assemble(head, first, rest, (spelled.total, "bold"), spelled.remark)
    return pen.wrap(line, most=3)


def notice_lines(pen: Pen, operation: Operation) -> Block:
    """What is made up. It stands out if some of the picture is real."""
    text = notice(operation)
    return pen.wrap(Text(text, "warning" if marks(operation) else "quiet"), most=4) if text else []


def point_text(pen: Pen, point: Point) -> Text:
    return Text(" ").join(Text.assemble(pen.label(x), f"={n}") for x, n in point.items())


def cell_grid(
    pen: Pen,
    access: Access,
    cells: list[Cell],
    look: Callable[[Box], np.ndarray | None],
    most: tuple[int, int],
    origin: Origin,
) -> Block:
    """Two axes of one tensor: those along which the marked cells differ, or else the last."""
    shape, heading = access.buffer.shape, pen.formula(leaf_text(access))
    if 0 in shape:
        return [heading, quiet("no cells")]
    focus = cells[0] if cells else (0,) * len(shape)
    interest = [
        (any(cell[axis] != focus[axis] for cell in cells), size > 1, axis)
        for axis, size in enumerate(shape)
    ]
    drawn = sorted(axis for *_, axis in sorted(interest)[-2:])
    box = [range(place, place + 1) for place in focus]
    rulers = [Ruler(), Ruler()]
    for axis, limit in zip(drawn, most[2 - len(drawn) :], strict=True):
        index = access.axes[axis]
        box[axis] = around(focus[axis], shape[axis], limit)
        style = pen.styles.get(index.plain or "", "quiet")
        rulers.append(Ruler(index.text(space=""), box[axis], shape[axis], style))
    fixed = [axis for axis in range(len(shape)) if axis not in drawn]
    if (window := look(tuple(box))) is None:
        return [heading, quiet("not computed")]
    if words := mark(origin, any(map(is_rounded, window.flat))):
        heading.append(f" {words}", "warning" if origin.values else "quiet")
    headings = [heading]
    if labelled := [n for n in fixed if access.axes[n].terms]:
        places = dict.fromkeys(f"{access.axes[n].text(space='')}={focus[n]}" for n in labelled)
        where = Text.assemble(quiet("at "), pen.prose(" ".join(places)))
        short = heading.cell_len + where.cell_len < pen.width // 2
        headings = [Text.assemble(heading, " ", where)] if short else [heading, where]
    in_slice = (cell for cell in cells if all(cell[axis] == focus[axis] for axis in fixed))
    lit = {(row, column) for *_, row, column in ((0, 0, *(c[n] for n in drawn)) for c in in_slice)}
    return headings + grid(window, rulers[-2], rulers[-1], pen.width, lit)


def _slice(pen: Pen, values: Values, access: Access, cells: list[Cell], side: int) -> Block:
    """The values around the cells. Large tensors, and costly results, get a smaller window."""
    buffer, program = access.buffer, values.operation.job.program
    large = len(buffer.shape) > 1 and max(buffer.shape) > 2 * MOST_COLUMNS
    rows, columns = (3, 3) if large else (min(MOST_ROWS, side), side)
    if buffer == program.result:
        nest = program.stages[-1]
        plain = len(program.stages) == 1 and all(index.plain for index in nest.indices)
        by_numpy = plain and nest.covers_result and nest.reduce == "sum" and nest.dtype != object
        budget = TERMS_FOR_NUMPY if by_numpy else TERMS_TO_INTERPRET
        affordable = max(1, budget * buffer.size // max(program.terms, 1))
        side = math.isqrt(affordable) if len(buffer.shape) > 1 else affordable
        rows, columns = min(rows, side), min(columns, side)
    origin = marks(values.operation).get(buffer.name, Origin())
    return cell_grid(pen, access, cells, partial(values.window, buffer), (rows, columns), origin)
