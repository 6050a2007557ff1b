"""The reach of a cell: all the cells that it depends on, and all that it feeds, in every tensor."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError, count, series
from tensorlab.common.phrases import MOST_LISTED, few
from tensorlab.explain.all_values import AllValues
from tensorlab.explain.masks import Masks, Tests
from tensorlab.explain.values import Values
from tensorlab.ir.expression import Access, Buffer, Expr, labels_of, leaves, operators_in
from tensorlab.ir.grid import Cells, Grid, applied, check_size
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest, replaces_cells
from tensorlab.ir.program import Program
from tensorlab.ir.regions import (
    Box,
    Cell,
    Point,
    box_at,
    checked_cell,
    length,
    loops_within,
    stores,
)
from tensorlab.notation.program.listing import Line

DROPPED = {"sum": 0, "max": -np.inf, "logsumexp": -np.inf, "min": np.inf}  # terms with no effect
Region = dict[Buffer, Cells]  # a buffer with no cell in the region is left out


class Tracer:
    """Follows cells through the stages of a program.

    The branch that `where` leaves is not read, and neither is a term that a mask makes constant.
    Without `masks`, every read counts.
    """

    def __init__(self, program: Program, values: Values | None = None, masks: bool = True) -> None:
        self.program, self.values = program, values
        self.masks = Masks(program) if masks else None
        self.masked: Region = self.masks.masked if self.masks else {}
        self._windows: dict[tuple[Buffer, Box], np.ndarray | None] = {}
        self._writers: dict[Buffer, list[int]] = {}
        for place, nest in enumerate(program.stages):
            self._writers.setdefault(nest.result.buffer, []).append(place)

    def depends_on(self, buffer: Buffer, cells: Cells) -> Region:
        """These cells, and those that they are computed from."""
        region = {buffer: cells}
        for place, nest in reversed(list(enumerate(self.program.stages))):
            wanted = self.kept(place, region.get(nest.result.buffer))
            if wanted and (grid := self._grid(nest, nest.result, wanted)):
                lands = grid.among(wanted, nest.result)
                for read, tests in self.reads(grid):
                    self._add(region, read.buffer, grid.cells(read, (*lands, *tests)))
        return region

    def feeds(self, buffer: Buffer, cells: Cells) -> Region:
        """These cells, and those that are computed from any of them."""
        region = {buffer: cells}
        for place, nest in enumerate(self.program.stages):
            for source in dict.fromkeys(x for x in nest.reads if x.buffer in region):
                if grid := self._grid(nest, source, region[source.buffer]):
                    lit = grid.among(region[source.buffer], source)
                    for tests in (tests for read, tests in self.reads(grid) if read == source):
                        made = self.kept(place, grid.cells(nest.result, (*lit, *tests)))
                        self._add(region, nest.result.buffer, made)
        return region

    def terms(self, nest: Nest, cell: Cell, most: int) -> tuple[list[Point], int]:
        """The first few terms of a cell, and how many it has, without those that a mask drops."""
        wanted = Cells.of(box_at(cell))
        if not (grid := self._grid(nest, nest.result, wanted)):
            return [], 0
        tests = [
            grid.constant(True),
            *grid.among(wanted, nest.result),
            *map(grid.holds, nest.guards),
        ]
        if self.masks and nest.summed and nest.reducer.name in DROPPED:
            tests.append(self.masks.constant(grid, nest.body) != DROPPED[nest.reducer.name])
        check_size(shape := [length(grid.ranges[label]) for label in grid.axes])
        found = np.flatnonzero(np.broadcast_to(applied("multiply", tests), shape))
        labels = {x: np.broadcast_to(grid.index(Index.of(x)), shape) for x in nest.sizes}
        return [{x: int(at.flat[n]) for x, at in labels.items()} for n in found[:most]], len(found)

    def at(self, expr: Expr, point: Point) -> np.ndarray | None:
        """Its value at one point, if that is known."""
        loops = tuple(Loop(label, value + 1) for label, value in point.items())
        ranges = {label: range(value, value + 1) for label, value in point.items()}
        return Grid(Nest(loops, Access(self.program.result, ()), expr), self.window, ranges).value(
            expr
        )

    def reads(self, grid: Grid) -> Iterator[tuple[Access, Tests]]:
        """Each read, with where it counts. A table counts wherever what it looks up does."""
        nest, guards = grid.nest, tuple(map(grid.holds, grid.nest.guards))
        extra = filter(None, (nest.reducer.position, nest.reducer.finish))
        own = [(leaf, tuple[np.ndarray, ...]()) for expr in extra for leaf in leaves(expr)]
        own += (
            self.masks.reads(grid, nest.body)
            if self.masks
            else ((x, ()) for x in leaves(nest.body))
        )
        yield from ((leaf, (*guards, *tests)) for leaf, tests in own if isinstance(leaf, Access))
        own += [(nest.result, ()), *((guard.position, ()) for guard in nest.guards)]
        for label, table, _ in nest.lookups:
            for user, tests in own:
                if isinstance(table, Access) and label in nest.behind(labels_of(user)):
                    yield table, (*grid.guards_before(label), *tests)

    def _grid(self, nest: Nest, access: Access, cells: Cells) -> Grid | None:
        ranges = loops_within(nest, access, cells.box)
        return Grid(nest, self.window, ranges) if nest.terms and all(ranges.values()) else None

    def window(self, buffer: Buffer, box: Box) -> np.ndarray | None:
        if self.values and (buffer, box) not in self._windows:
            self._windows[buffer, box] = self.values.window(buffer, box, len(self.program.stages))
        return self._windows.get((buffer, box))

    def kept(self, place: int, cells: Cells | None) -> Cells | None:
        """Those of a stage's cells that no later stage replaces."""
        nest = self.program.stages[place]
        later = (self.program.stages[n] for n in self._writers[nest.result.buffer] if n > place)
        for other in (stores(x) for x in later if cells and replaces_cells(x, [nest])):
            if cells and (grid := self._grid(other, other.result, cells)):
                stored = grid.cells(other.result, map(grid.holds, other.guards))
                cells = cells.without(stored) if stored else cells
        return cells

    def _add(self, region: Region, buffer: Buffer, cells: Cells | None) -> None:
        if cells and buffer in self.masked:
            cells = cells.without(self.masked[buffer])
        if cells:
            region[buffer] = region[buffer] | cells if buffer in region else cells


def reach(operation: Operation, cell: ArrayLike, name: str | None = None) -> Reach:
    """Of a cell that a user gave, in the named tensor or else in the result."""
    buffer = tensor_named(operation, name)
    at = checked_cell(cell, buffer.shape, name or "The result")
    return Reach(operation, Tracer(operation.program, AllValues(operation)), buffer, at)


def named_tensors(operation: Operation) -> dict[Buffer, str]:
    """The inputs and what the lines write, in order, under the names that the text has for them."""
    program, lines = operation.program, operation.listing.lines if operation.listing else ()
    made = {line.buffer: line.name for line in lines} or {x: x.name for x in program.buffers}
    return {buffer: buffer.name for buffer in program.inputs} | made


def tensor_named(operation: Operation, name: str | None) -> Buffer:
    """The last tensor to have the name. With none, the result."""
    buffers = {own: buffer for buffer, own in named_tensors(operation).items()}
    if name is not None and name not in buffers:
        raise TensorlabError(f"There is no tensor {name!r}. The tensors are {few(buffers)}.")
    return operation.program.result if name is None else buffers[name]


@dataclass(frozen=True, eq=False)
class Reach:
    """What `e.reach` gives. `reach["K"]` is a boolean array with the shape of K.

    It is true at the cells that the chosen cell depends on or feeds.
    """

    operation: Operation
    tracer: Tracer
    buffer: Buffer
    cell: Cell

    @cached_property
    def sources(self) -> Region:
        return self.tracer.depends_on(self.buffer, Cells.of(box_at(self.cell)))

    @cached_property
    def fed(self) -> Region:
        return self.tracer.feeds(self.buffer, Cells.of(box_at(self.cell)))

    @cached_property
    def lit(self) -> Region:
        """Both ways. No buffer but the cell's own can be in both."""
        return self.sources | self.fed

    def __getitem__(self, name: str) -> np.ndarray:
        return self._array(self.lit, name)

    def masked(self, name: str) -> np.ndarray:
        """The cells of a tensor that are constant because of their positions."""
        return self._array(self.tracer.masked, name)

    @property
    def words(self) -> str:
        """Which cells of the inputs it depends on, what masks hide, and which results it feeds."""
        program, names = self.operation.program, named_tensors(self.operation)
        sentences = []
        if self.buffer not in program.inputs:
            read = {x: self.sources[x] for x in program.inputs if x in self.sources}
            masked = self.cell in self.tracer.masked.get(self.buffer, ())
            none = "It is masked, so it depends" if masked else "It depends"
            sentences.append(
                f"It depends on {_said(read, names)}." if read else f"{none} on no input."
            )
            sentences += self._hidden(read, names) if read else ()
        if self.buffer != program.result:
            fed = {x: self.fed[x] for x in names if x in self.fed and x != self.buffer}
            shown = dict(list(fed.items())[-3:])
            more = f", by way of {count(len(fed) - 3, 'more tensor')}" * (len(fed) > 3)
            sentences.append(f"It feeds {_said(shown, names) if fed else 'nothing'}{more}.")
        return " ".join(sentences)

    def __repr__(self) -> str:
        return f"<{cell_text(named_tensors(self.operation)[self.buffer], self.cell)}: {self.words}>"

    def _hidden(self, read: Region, names: dict[Buffer, str]) -> list[str]:
        """What it would also read, if no line had a mask."""
        program = self.operation.program
        plain = Tracer(program, self.tracer.values, masks=False)
        every = plain.depends_on(self.buffer, Cells.of(box_at(self.cell)))
        more = {x: every[x].without(read[x]) if x in read else every[x] for x in every}
        hidden = {x: cells for x in program.inputs if (cells := more.get(x))}
        lines = self.operation.listing.lines if self.operation.listing else ()
        if not hidden:
            return []
        numbers = [
            n
            for n, line in enumerate(lines, 1)
            if line.buffer in every and can_mask(self.tracer, line)
        ]
        who = f"Lines {few(numbers)} mask" if numbers[1:] else f"Line {few(numbers)} masks"
        return [f"{who if numbers else 'A mask hides'} {_said(hidden, names)}."]

    def _array(self, region: Region, name: str) -> np.ndarray:
        buffer = tensor_named(self.operation, name)
        check_size(buffer.shape, 2**28)
        found = np.zeros(buffer.shape, bool)
        if cells := region.get(buffer):
            found[tuple(slice(side.start, side.stop) for side in cells.box)] = cells.chosen
        return found


def can_mask(tracer: Tracer, line: Line) -> bool:
    """Whether the line chooses between branches, or has positions among its numbers."""
    bodies = [tracer.program.stages[place].body for place in line.stages]
    positions = any(isinstance(leaf, Index) for body in bodies for leaf in leaves(body))
    return positions or any("where" in operators_in(body) for body in bodies)


def cell_text(name: str, places: Iterable[object]) -> str:
    inside = ",".join(map(str, places))
    return f"{name}[{inside}]" if inside else name


def _said(region: Region, names: dict[Buffer, str]) -> str:
    """`row 2 of Q, and rows 0 to 2 of K and V`. Tensors with the same cells share a phrase."""
    groups: dict[str, list[str]] = {}
    for buffer, cells in region.items():
        groups.setdefault(_phrase(names[buffer], buffer.shape, cells), []).append(names[buffer])
    phrases = [x + few(own) if x.endswith(" of ") else x for x, own in groups.items()]
    if 1 < len(phrases) <= MOST_LISTED and any(" and " in phrase for phrase in phrases):
        comma = "; " if any(", " in phrase for phrase in phrases) else ", "
        return comma.join([*phrases[:-1], f"and {phrases[-1]}"])
    return few(phrases)


def _phrase(name: str, shape: tuple[int, ...], cells: Cells) -> str:
    """One that ends in "of " still needs the name."""
    used = [_positions(cells, axis) for axis in range(len(shape))]
    parts = [n for n, size in enumerate(shape) if length(used[n]) < size]
    if cells.count == 1:
        return cell_text(name, (side.start for side in cells.box))
    if cells.count < math.prod(map(length, used)) or any(
        not isinstance(x, range) and len(x) > 4 for x in used
    ):
        return f"{count(cells.count, 'cell')} of "
    if not parts:
        return "all of "
    if len(shape) > 2:
        return cell_text(name, (_slice(x) if n in parts else ":" for n, x in enumerate(used)))
    words = ("row", "column") if len(shape) == 2 else ("cell",)
    return " in ".join(_numbered(words[n], used[n]) for n in parts) + " of "


def _positions(cells: Cells, axis: int) -> Sequence[int]:
    side, chosen = cells.box[axis], np.moveaxis(cells.chosen, axis, 0)
    used = chosen.reshape(len(chosen), -1).any(1)
    return side if used.all() else [side[n] for n in np.flatnonzero(used)]


def _numbered(word: str, places: Sequence[int]) -> str:
    if isinstance(places, range) and length(places) > 2:
        return f"{word}s {places[0]} to {places[-1]}"
    return f"{word}{'s' * (len(places) > 1)} {series(places)}"


def _slice(places: Sequence[int]) -> str:
    if length(places) == 1:
        return str(places[0])
    return f"{places.start}:{places.stop}" if isinstance(places, range) else cell_text("", places)
