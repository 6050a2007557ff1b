"""A program's tensors around one cell, with all that the cell depends on and feeds lit."""

import math
import operator
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Origin
from tensorlab.common.errors import TensorlabError
from tensorlab.display.model.arithmetic import Arithmetic, arithmetic
from tensorlab.display.model.captions import axis_heading
from tensorlab.display.model.folds import folded
from tensorlab.display.model.fusion_facts import drawn_tile, tile_text, what_runs
from tensorlab.display.model.listing_rows import shape_text
from tensorlab.display.model.sheet import Fetch
from tensorlab.display.model.slices import Axis, Grid, Slice, cut
from tensorlab.explain.all_values import AllValues
from tensorlab.explain.origins import marks
from tensorlab.explain.reach import Reach, Region, Tracer, cell_text, named_tensors, tensor_named
from tensorlab.explain.shared_kernels import fusion
from tensorlab.explain.values import MAX_CELLS
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.grid import Cells, check_size
from tensorlab.ir.nest import Nest
from tensorlab.ir.regions import Box, Cell, box_at, checked_cell, whole

MOST_TENSORS = 24
NUMBERS, LONGEST_ROW = (12, 16), 72  # the most rows and columns of numbers, and letters in a row
Sides = tuple[int, int]  # rows and columns


class HeatMap(NamedTuple):
    """A whole slice in blocks of cells. A block is lit if any of its cells is."""

    shades: np.ndarray  # from -1 to 1: the block's mean, beside the largest; NaN if it is unknown
    lit: np.ndarray
    masked: np.ndarray
    now: np.ndarray
    block: Sides
    largest: float | None  # the size of the mean that is darkest


class Tile(NamedTuple):
    """One tensor of a program. With a heat map, its grid is not drawn."""

    buffer: Buffer
    line: int  # the last that writes it, from 1; 0 for an input
    shown: Slice
    heat: HeatMap | None


class Cursor:
    """With no cell, it stands on one that shows much. `excuse` says why nothing can be lit."""

    masked_are = "Masked cells"

    def __init__(
        self, operation: Operation, cell: ArrayLike | None = None, tensor: str | None = None
    ) -> None:
        self.operation, self.values = operation, AllValues(operation)
        self.names, self.buffer = named_tensors(operation), tensor_named(operation, tensor)
        self.cell = self._example()
        if cell is not None:
            self.cell = checked_cell(cell, self.buffer.shape, tensor or "The result")
        self.reach: Reach | None = None
        self.words, self.excuse = "", ""
        self.lit: Region = {}
        self.masked: Region = {}
        self.fates: dict[str, str] = {}  # words to put beside a tensor, by the name of its buffer
        try:
            if self.cell is not None:
                self._light(self.cell, chosen=cell is not None)
        except TensorlabError as error:
            self.excuse = f"Nothing is lit. {error.message}"

    def _light(self, cell: Cell, chosen: bool) -> None:
        tracer = Tracer(self.operation.program, self.values)
        masked = tracer.masked.get(self.buffer)
        if not chosen and masked and cell in masked:
            self.cell = cell = _first(Cells.of(whole(self.buffer.shape)).without(masked) or masked)
        reach = Reach(self.operation, tracer, self.buffer, cell)
        self.reach, self.words = reach, reach.words
        self.lit, self.masked = reach.lit, tracer.masked

    @cached_property
    def lines(self) -> dict[Buffer, int]:
        lines = self.operation.listing.lines if self.operation.listing else ()
        return {line.buffer: number for number, line in enumerate(lines, 1)}

    def arithmetic(self, room: int) -> Arithmetic | None:
        with suppress(TensorlabError):
            return arithmetic(self.reach, self.values, room) if self.reach else None
        return None

    def tiles(
        self, blocks: Sides, most: int = MOST_TENSORS, heat: bool | None = None
    ) -> list[Tile]:
        """Each input comes just before the first line that reads it. Of many, the nearest.

        A slice with too many numbers becomes a heat map of at most `blocks`, unless `heat` says.
        """
        order_of = {buffer: n for n, buffer in enumerate(self._accesses)}
        if (folds := folded(self.operation)) and self.lines.get(self.buffer, 0) - 1 not in folds:
            stages, lines = self.operation.program.stages, self.operation.listing.lines  # type: ignore[union-attr]
            places = (place for n, x in enumerate(lines) if n not in folds for place in x.stages)
            shown = {buffer for place in places for buffer in stages[place].buffers}
            order_of = {x: n for n, x in enumerate(x for x in order_of if x in shown)}
        here = order_of.get(self.buffer, 0)
        nearest = sorted(order_of, key=lambda x: (x not in self.lit, abs(order_of[x] - here)))
        origins = marks(self.operation)
        return [
            self._marked(self._tile(buffer, blocks, heat, origins.get(buffer.name, Origin())))
            for buffer in sorted(nearest[:most], key=order_of.__getitem__)
        ]

    def _marked(self, tile: Tile) -> Tile:
        words = filter(None, (self.fates.get(tile.buffer.name), tile.shown.mark))
        return tile._replace(shown=replace(tile.shown, mark=", ".join(words)))

    def _tile(self, buffer: Buffer, blocks: Sides, heat: bool | None, origin: Origin) -> Tile:
        axes, lit = list(_axes(*self._accesses[buffer])), self.lit.get(buffer)
        now = (
            Cells.of(box_at(self.cell)) if buffer == self.buffer and self.cell is not None else None
        )
        seen = now or lit
        corners = [_first(seen) if seen else self._beside(axes, buffer.shape)]
        name = cell_text(self.names[buffer], (axis.name for axis in axes))

        def slicing(fetch: Fetch) -> Slice:
            made = cut(name, axes, buffer.shape, corners, fetch, NUMBERS, origin)
            others = _lit_slices(lit, made.drawn) - 1 if lit and made.at else 0
            return replace(made, at=made.at + f" (+{others:,} lit)" * (others > 0))

        shown = slicing(lambda box: np.full(tuple(map(len, box)), "·"))
        if isinstance(grid := shown.grid, str):
            return Tile(buffer, self.lines.get(buffer, 0), shown, None)
        marked = (lit, self.masked.get(buffer), now)
        fits = all(len(ruler.shown) == ruler.size for ruler in (grid.rows, grid.columns))
        tables = (table for nest in self.operation.program.stages for table in nest.tables)
        heat = False if heat is None and buffer in tables else heat  # positions have no shades
        if (fits and not heat) or heat is False or not buffer.shape:
            valued = slicing(partial(self.values.window, buffer))
            shown = replace(shown, mark="not computed") if isinstance(valued.grid, str) else valued
        assert isinstance(shown.grid, Grid)
        letters = max(len(text) + 1 for row in shown.grid.texts for text in row)
        crowded = not fits or letters * grid.columns.size > LONGEST_ROW
        if buffer.shape and (crowded if heat is None else heat):
            shades = self._heat(buffer, shown, marked, blocks)
            return Tile(
                buffer, self.lines.get(buffer, 0), replace(shown, mark=origin.values), shades
            )
        places = [_places(cells, shown.box, shown.grid) for cells in marked]
        grid = replace(shown.grid, lit=places[0] | places[2], masked=places[1], now=places[2])
        return Tile(buffer, self.lines.get(buffer, 0), replace(shown, grid=grid), None)

    def _heat(
        self, buffer: Buffer, shown: Slice, marked: tuple[Cells | None, ...], most: Sides
    ) -> HeatMap:
        sides = enumerate(shown.box)
        box = tuple(range(buffer.shape[n]) if n in shown.drawn else side for n, side in sides)
        rows, columns = [1, 1, *(buffer.shape[n] for n in shown.drawn)][-2:]
        block = (math.ceil(rows / most[0]), math.ceil(columns / most[1]))
        starts = (np.arange(0, rows, block[0]), np.arange(0, columns, block[1]))
        shape = (len(starts[0]), len(starts[1]))

        def pooled(array: np.ndarray, how: np.ufunc) -> np.ndarray:
            array = array.reshape([1, 1, *(array.shape[n] for n in shown.drawn)][-2:])
            for axis in (n for n in (0, 1) if array.shape[n] > 1):
                array = how.reduceat(array, starts[axis], axis)
            return np.broadcast_to(array, shape)

        flags = [np.zeros(shape, bool)] * 3
        with suppress(TensorlabError):  # a slice can be larger than all that was followed
            for n, how in enumerate((np.logical_or, np.logical_and, np.logical_or)):
                flags[n] = pooled(cells.over(box), how) if (cells := marked[n]) else flags[n]
        real = buffer.dtype.kind in "biufc" and rows * columns <= MAX_CELLS
        if not real or (values := self.values.window(buffer, box)) is None:
            return HeatMap(np.full(shape, np.nan), flags[0], flags[1], flags[2], block, None)
        values = (abs(values) if values.dtype.kind == "c" else values).astype(float)
        with np.errstate(all="ignore"):
            means = pooled(values, np.add) / pooled(np.ones_like(values), np.add)
        largest = float(abs(means[np.isfinite(means)]).max(initial=0))
        shades = np.clip(means / (largest or 1), -1, 1)
        return HeatMap(shades, flags[0], flags[1], flags[2], block, largest)

    @cached_property
    def _accesses(self) -> dict[Buffer, tuple[Nest, Access]]:
        """For each tensor, in the order of the lines, the first use with the plainest indices."""
        uses: dict[Buffer, list[tuple[Nest, Access]]] = {}
        for nest in self.operation.program.stages:
            for access in (x for x in (*nest.reads, nest.result) if x.buffer in self.names):
                uses.setdefault(access.buffer, []).append((nest, access))
            if nest.result.buffer in uses:
                uses[nest.result.buffer] = uses.pop(nest.result.buffer)

        def oddness(use: tuple[Nest, Access]) -> int:
            return sum(axis.label == "" for axis in _axes(*use))

        return {buffer: min(own, key=oddness) for buffer, own in uses.items()}

    def _beside(self, axes: list[Axis], shape: tuple[int, ...]) -> Cell:
        """Where to cut a tensor with nothing lit: in the cursor's own batch, say."""
        use = self._accesses.get(self.buffer)
        at = dict(zip(_axes(*use), self.cell, strict=True)) if use and self.cell else {}
        outer = [min(at.get(axis, 0), size - 1) for axis, size in zip(axes, shape, strict=True)][
            :-2
        ]
        return (*outer, 0, 0)[: len(shape)]

    def _example(self) -> Cell | None:
        """Past the middle of the rows, so that a causal mask both lets through and hides."""
        shape = self.buffer.shape
        if 0 in shape:
            return None
        cell = [min(1, size - 1) if size <= 8 else size // 3 for size in shape]
        if shape:
            cell[max(len(shape) - 2, 0)] = shape[max(len(shape) - 2, 0)] // 2
        return tuple(cell)


class TileCursor(Cursor):
    """It lights the tile of a fused kernel, and masks the cells that do not exist just then."""

    masked_are = "Cells that do not exist just now"

    def __init__(
        self, operation: Operation, cell: ArrayLike | None = None, tensor: str | None = None
    ) -> None:
        self.fused = fusion(operation)
        if not self.fused.changes_anything:
            raise TensorlabError("Nothing here shares a kernel, so there is no tile to show.")
        super().__init__(operation, cell, tensor)

    def _light(self, cell: Cell, chosen: bool) -> None:
        fused = self.fused
        if (kernel := fused.kernel_of(self.buffer)) is None:
            raise TensorlabError(f"No kernel uses {self.names[self.buffer]}.")
        drawn = drawn_tile(fused, kernel, chosen=True)
        tile = kernel.tile_at(self.buffer, cell, drawn.sizes)
        lit, masked = dict[Buffer, Cells](), dict[Buffer, Cells]()
        for buffer in self.names:
            if parts := list(map(_stepping, kernel.parts(buffer, tile))):
                lit[buffer] = reduce(operator.or_, parts)
            if buffer.name in fused.fates and buffer.size:
                every = Cells.of(whole(buffer.shape))
                if absent := every.without(lit[buffer]) if parts else every:
                    masked[buffer] = absent
        self.lit, self.masked, self.fates = lit, masked, fused.fates
        unfused = "" if fused.runs else f" {what_runs(self.operation, fused)}"
        self.words = f"{drawn.name}{tile_text(tile)}. {drawn.words}".strip() + unfused


def _stepping(box: Box) -> Cells:
    """The cells of a box whose sides may skip positions."""
    around = tuple(range(side[0], side[-1] + 1) for side in box)
    steps = [
        np.arange(len(x) if y.step > 1 else 1) % y.step == 0
        for x, y in zip(around, box, strict=True)
    ]
    check_size(list(map(len, steps)))
    return Cells(around, reduce(np.logical_and.outer, steps, np.array(True)))


def heat_words(tile: Tile) -> list[str]:
    """What a heat map stands for."""
    assert tile.heat
    block, largest = tile.heat.block, tile.heat.largest
    blocks = [f"blocks of {shape_text(block[-len(tile.shown.drawn) :])}"] * (block != (1, 1))
    if largest is None:
        return [*blocks, "not computed"]
    return [*blocks, f"{'means' if blocks else 'sizes'} up to {largest:.3g}"]


def _axes(nest: Nest, access: Access) -> Iterator[Axis]:
    for index, size in zip(access.axes, access.buffer.shape, strict=True):
        name = axis_heading(nest, index, size)
        yield Axis(name, name if name in dict(nest.loops) else "", False)


def _lit_slices(cells: Cells, drawn: tuple[int, ...]) -> int:
    box = tuple(range(1) if n in drawn else side for n, side in enumerate(cells.box))
    return Cells(box, np.asarray(cells.chosen.any(drawn, keepdims=True))).count


def _first(cells: Cells) -> Cell:
    inside = np.unravel_index(cells.chosen.argmax(), cells.chosen.shape)
    return tuple(side[int(n)] for side, n in zip(cells.box, inside, strict=True))


def _places(cells: Cells | None, box: Box, grid: Grid) -> set[tuple[int, int]]:
    rows, columns = grid.rows.shown, grid.columns.shown
    if cells is None:
        return set()
    found = np.argwhere(cells.within(box).reshape(len(rows), len(columns)))
    return {(rows[row], columns[column]) for row, column in found}
