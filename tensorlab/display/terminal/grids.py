"""Which numbers make one cell: the grids with its sources marked, and its sum spelled out."""

import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Origin
from tensorlab.display.model.focus import cells_read, term_count, terms_of
from tensorlab.display.model.numbers import is_rounded, number
from tensorlab.display.model.sheet import mark
from tensorlab.display.model.sums import Term, spelled_sum, term_cells, term_values
from tensorlab.display.terminal.screen import Block, Pen, marked, quiet
from tensorlab.explain.origins import marks, notice
from tensorlab.explain.values import Values
from tensorlab.ir.expression import Access
from tensorlab.ir.nest import leaf_text
from tensorlab.ir.regions import Box, Cell, Point, cell_name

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
        by_numpy = (
            plain and nest.covers_result and nest.reducer.name == "sum" and nest.dtype != object
        )
        budget = TERMS_FOR_NUMPY if by_numpy else TERMS_TO_INTERPRET
        affordable = max(1, budget * buffer.size // max(program.terms, 1))
        side = math.isqrt(affordable) if len(buffer.shape) > 1 else affordable
        rows, columns = min(rows, side), min(columns, side)
    origin = marks(values.operation).get(buffer.name, Origin())
    return cell_grid(pen, access, cells, partial(values.window, buffer), (rows, columns), origin)


@dataclass(frozen=True)
class Ruler:
    """One side of a grid. The default stands for an axis that the tensor lacks."""

    name: str = ""
    shown: range = range(1)
    size: int = 1
    style: str = "quiet"


def around(focus: int, size: int, most: int) -> range:
    """At most `most` positions that include the focus: the first ones, if it is among them."""
    start = 0 if focus < most else min(focus - most // 2, size - most)
    return range(start, min(start + most, size))


def grid(
    values: np.ndarray,
    rows: Ruler,
    columns: Ruler,
    width: int,
    marks: Collection[tuple[int, int]] = (),
) -> Block:
    """The values, with their positions. Columns that do not fit are left out."""
    shape = len(rows.shown), len(columns.shown)
    cells = [[number(value) for value in row] for row in values.reshape(shape)]
    cell_width = max(2, len(str(columns.shown[-1])), *(cell_len(c) for row in cells for c in row))
    corner = Text.assemble(
        (rows.name, rows.style), quiet("\\" if rows.name else ""), (columns.name, columns.style)
    )
    margin = max(corner.cell_len, len(str(rows.shown[-1])) if rows.name else 0)
    corner.pad_left(margin - corner.cell_len)
    focus = min((column for _, column in marks if column in columns.shown), default=0)
    room = max(1, (width - margin - 4) // (cell_width + 1))
    kept = around(max(focus - columns.shown.start, 0), len(columns.shown), room)
    more = quiet("…" if columns.shown[kept[-1]] + 1 < columns.size else "")

    numbers = "".join(f" {columns.shown[n]:>{cell_width}}" for n in kept)
    lines = [corner.append(" ").append(numbers, columns.style)] if columns.name else []
    for row, texts in zip(rows.shown, cells, strict=True):
        padded = [" " * (cell_width - cell_len(texts[n])) + texts[n] for n in kept]
        lit = [(row, columns.shown[n]) in marks for n in kept]
        place = Text(f"{row if rows.name else '':>{margin}} ", rows.style)
        lines.append(Text.assemble(place, _row(padded, lit), more))
    if rows.shown.stop < rows.size:
        lines.append(quiet("…".rjust(margin)))
    return lines


def _row(texts: list[str], lit: list[bool]) -> Text:
    """The cells with a space on either side. Brackets take those spaces around a marked run."""
    line, after_mark = Text(), False
    for is_lit, run in groupby(zip(texts, lit, strict=True), key=lambda cell: cell[1]):
        joined = " ".join(text for text, _ in run)
        line.append(marked(joined) if is_lit else f"{'' if after_mark else ' '}{joined}")
        after_mark = is_lit
    return line.append("" if after_mark else " ")
