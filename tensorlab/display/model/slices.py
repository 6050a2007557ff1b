"""A Slice: two axes of a tensor around some marked cells, where a whole Sheet has no room."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from tensorlab.call.stand_ins import Origin
from tensorlab.display.model.captions import axis_text
from tensorlab.display.model.focus import Focus
from tensorlab.display.model.numbers import is_rounded, number
from tensorlab.display.model.sheet import Fetch, mark
from tensorlab.explain.origins import marks
from tensorlab.explain.values import Values
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.nest import Nest
from tensorlab.ir.regions import Box, Cell

MOST_SLICES = 6
MOST_ROWS, MOST_COLUMNS = 6, 10
TERMS_TO_INTERPRET, TERMS_FOR_NUMPY = 6_000, 200_000  # for a computed slice: a few milliseconds


class Axis(NamedTuple):
    name: str  # as in 2*i+k
    label: str  # whose colour it has
    fixed: bool  # its index is a number


@dataclass(frozen=True)
class Ruler:
    """One side of a grid. The default stands for an axis that the tensor lacks."""

    name: str = ""
    shown: range = range(1)
    size: int = 1
    label: str = ""  # whose colour it has


@dataclass(frozen=True)
class Grid:
    rows: Ruler
    columns: Ruler
    texts: list[list[str]]
    lit: set[tuple[int, int]] = field(default_factory=set)  # by row and column of the tensor
    masked: set[tuple[int, int]] = field(default_factory=set)
    now: set[tuple[int, int]] = field(default_factory=set)  # under a program's cursor

    def state(self, place: tuple[int, int]) -> str:
        states = {"now": self.now, "lit": self.lit, "masked": self.masked}
        return next((state for state, places in states.items() if place in places), "")


@dataclass(frozen=True)
class Slice:
    name: str  # as in A[b,i,j]
    grid: Grid | str  # or why there is none
    at: str = ""  # where it cuts the other axes, as in b=1
    mark: str = ""
    stand_in: bool = False
    box: Box = ()
    drawn: tuple[int, ...] = ()  # the axes of the rows and the columns


def slices(trail: Sequence[Focus], side: int = MOST_COLUMNS) -> list[Slice]:
    """The tensors along a trail, each at most `side` by `side`, with the cells that take part."""
    accesses: dict[Buffer, tuple[Nest, Access]] = {}
    cells: dict[Buffer, list[Cell]] = defaultdict(list)
    for focus in trail:
        for read in focus.nest.reads:
            accesses.setdefault(read.buffer, (focus.nest, read))
            cells[read.buffer] += focus.cells_read(read)
        accesses[focus.nest.result.buffer] = focus.nest, focus.nest.result
        cells[focus.nest.result.buffer].append(focus.cell)
    values = trail[-1].values
    program, origins = values.operation.program, marks(values.operation)
    result = trail[-1].nest.result.buffer
    others = [buffer for buffer in program.buffers if buffer in accesses and buffer != result]
    return [
        slice_through(
            *accesses[buffer],
            cells[buffer],
            partial(values.window, buffer),
            _affordable(values, buffer, side),
            origins.get(buffer.name, Origin()),
        )
        for buffer in (*others[: MOST_SLICES - 1], result)
    ]


def slice_through(
    nest: Nest,
    access: Access,
    cells: list[Cell],
    fetch: Fetch,
    most: tuple[int, int],
    origin: Origin,
) -> Slice:
    axes = [Axis(axis_text(nest, x), x.plain or "", not x.terms) for x in access.axes]
    return cut(nest.leaf_text(access), axes, access.buffer.shape, cells, fetch, most, origin)


def cut(
    name: str,
    axes: Sequence[Axis],
    shape: tuple[int, ...],
    cells: list[Cell],
    fetch: Fetch,
    most: tuple[int, int],
    origin: Origin,
) -> Slice:
    """Along the two axes on which the cells differ, or else the last two."""
    if 0 in shape:
        return Slice(name, "no cells")
    first = cells[0] if cells else (0,) * len(shape)
    interest = [
        (any(cell[axis] != first[axis] for cell in cells), size > 1, axis)
        for axis, size in enumerate(shape)
    ]
    drawn = sorted(axis for *_, axis in sorted(interest)[-2:])
    box, rulers = [range(place, place + 1) for place in first], [Ruler(), Ruler()]
    for axis, limit in zip(drawn, most[2 - len(drawn) :], strict=True):
        box[axis] = around(first[axis], shape[axis], limit)
        rulers.append(Ruler(axes[axis].name, box[axis], shape[axis], axes[axis].label))
    if (values := fetch(tuple(box))) is None:
        return Slice(name, "not computed")
    fixed = [axis for axis in range(len(shape)) if axis not in drawn]
    places = (f"{axes[n].name}={first[n]}" for n in fixed if not axes[n].fixed)
    in_slice = (cell for cell in cells if all(cell[axis] == first[axis] for axis in fixed))
    lit = {(row, column) for *_, row, column in ((0, 0, *(c[n] for n in drawn)) for c in in_slice)}
    grid = Grid(rulers[-2], rulers[-1], texts_of(values, rulers[-2]), lit)
    words = mark(origin, any(map(is_rounded, values.flat)))
    at = " ".join(dict.fromkeys(places))
    return Slice(name, grid, at, words, bool(origin.values), tuple(box), tuple(drawn))


def texts_of(values: np.ndarray, rows: Ruler) -> list[list[str]]:
    return [list(map(number, row)) for row in values.reshape(len(rows.shown), -1)]


def around(focus: int, size: int, most: int) -> range:
    """At most `most` positions that include the focus: the first ones, if it is among them."""
    start = 0 if focus < most else min(focus - most // 2, size - most)
    return range(start, min(start + most, size))


def _affordable(values: Values, buffer: Buffer, side: int) -> tuple[int, int]:
    """Rows and columns. Large tensors, and costly results, get fewer."""
    program = values.operation.job.program
    large = len(buffer.shape) > 1 and max(buffer.shape) > 2 * MOST_COLUMNS
    rows, columns = (3, 3) if large else (min(MOST_ROWS, side), side)
    if buffer in program.inputs:
        return rows, columns
    nest = program.stages[-1]
    plain = len(program.stages) == 1 and all(index.plain for index in nest.indices)
    by_numpy = plain and nest.covers_result and nest.reducer.name == "sum" and nest.dtype != object
    budget = TERMS_FOR_NUMPY if by_numpy else TERMS_TO_INTERPRET
    cells = max(1, budget * buffer.size // max(program.terms, 1))
    side = math.isqrt(cells) if len(buffer.shape) > 1 else cells
    return min(rows, side), min(columns, side)
