"""A Scene: one stage, a window on its loops, and a sheet for each of its tensors."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Origin
from tensorlab.common.errors import TensorlabError
from tensorlab.display.model.focus import trail
from tensorlab.display.model.sheet import Fetch, Sheet, fetched
from tensorlab.display.model.sums import Sum, Term, spelled_sum
from tensorlab.display.model.window import (
    WHOLE,
    Window,
    choose_window,
    opening_point,
    points_in,
    reached,
)
from tensorlab.explain.origins import marks
from tensorlab.explain.values import MAX_TERMS, Values
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.nest import Nest, volume
from tensorlab.ir.regions import Cell, Point, cell_at, checked_cell


@dataclass(frozen=True)
class Scene:
    nest: Nest
    window: Window
    sheets: dict[str, Sheet]  # the result's holds what it has once this stage has run

    @property
    def complete(self) -> bool:
        """Whether the window holds every term of each result cell that it holds."""
        nest = self.nest
        return all(len(self.window[x]) == n or x in nest.determined for x, n in nest.loops)

    def sheet(self, access: Access) -> Sheet:
        return self.sheets[access.buffer.name]

    def terms_of(self, cell: Cell) -> list[Point]:
        """The points of the window that land on a result cell."""
        points = points_in(self.nest, self.window)
        return [point for point in points if cell_at(self.nest.result, point) == cell]

    def sum_at(self, point: Point) -> tuple[Sum, int]:
        """The sum that a point is a term of, and the place of that term in it."""
        nest = self.nest
        points = self.terms_of(cell_at(nest.result, point))
        regular = nest.one_to_one and not nest.guards
        count = len(points) if self.complete else volume(nest.summed) if regular else None
        terms = [Term(nest, each) for each in points]
        return spelled_sum(terms, count, self._value), points.index(point)

    def _value(self, buffer: Buffer, cell: Cell) -> object:
        return (self.sheets[buffer.name].values or {}).get(cell)


class Spotlight(NamedTuple):
    """A still picture of a stage."""

    scene: Scene
    point: Point | None  # the term that is marked; None if there are none

    def states(self, access: Access) -> dict[Cell, str]:
        """The cells of an access that are "lit" as part of the sum, and the one read "now"."""
        if self.point is None:
            return {}
        terms = self.scene.terms_of(cell_at(self.scene.nest.result, self.point))
        return {cell_at(access, x): "lit" for x in terms} | {cell_at(access, self.point): "now"}


def scenes(
    operation: Operation, starts: Mapping[str, int] | None = None, beside: Sequence[Scene] = ()
) -> list[Scene]:
    """One for each stage. A start applies to every stage that has the label.

    A stage whose loops all run in a scene `beside` it, as a gradient's do, keeps that window.
    """
    windows = []
    for nest in operation.program.stages:
        twin = next((x for x in beside if set(x.nest.loops).issuperset(nest.loops)), None)
        windows.append(twin.window if twin else choose_window(nest, starts))
    return list(_in_windows(operation, windows))


def spotlights(operation: Operation, cell: Sequence[int] | int | None = None) -> list[Spotlight]:
    """One for each stage, along the trail to a cell of the result, or to the opening point's."""
    stages, result = operation.program.stages, operation.program.result
    windows = [choose_window(nest) for nest in stages]
    points, followed = list(map(opening_point, stages, windows)), []
    if cell is not None:
        followed = trail(operation, checked_cell(cell, result.shape))
        if not followed[-1].points:
            raise TensorlabError(f"No term lands on cell {cell!r} of {result.name}.")
    elif points[-1] is not None:
        followed = trail(operation, cell_at(stages[-1].result, points[-1]), points[-1])
    for focus in followed:
        points[focus.stage] = point = focus.points[0]
        if any(point[x] not in values for x, values in windows[focus.stage].items()):
            windows[focus.stage] = choose_window(focus.nest, point)
    return list(map(Spotlight, _in_windows(operation, windows), points))


def _in_windows(operation: Operation, windows: Sequence[Window]) -> Iterator[Scene]:
    values, origins = Values(operation), marks(operation)
    layouts = operation.with_options(optimize=False).job.layouts
    for stage, (nest, window) in enumerate(zip(operation.program.stages, windows, strict=True)):
        accesses, sheets = defaultdict(list), {}
        for access in (*nest.reads, nest.result):
            accesses[access.buffer].append(access)
        for buffer, uses in accesses.items():
            positions = _positions(buffer, uses, nest.sizes, window)
            found = fetched(_fetcher(values, stage, buffer, window), positions, buffer.shape)
            origin = origins.get(buffer.name, Origin())
            sheets[buffer.name] = Sheet(buffer, layouts[buffer.name], positions, found, origin)
        yield Scene(nest, {label: window[label] for label in nest.sizes}, sheets)


def _fetcher(values: Values, stage: int, buffer: Buffer, window: Window) -> Fetch:
    """Each box keeps within the limit on work by itself, and this keeps many boxes within it."""
    program, boxes = values.operation.program, itertools.count()
    *earlier, nest = program.stages[: stage + 1]
    terms = math.prod(len(window[x]) if x in nest.result.labels else n for x, n in nest.loops)
    costly = buffer not in program.inputs and terms + sum(x.terms for x in earlier) > MAX_TERMS
    return lambda box: None if next(boxes) and costly else values.window(buffer, box, stage + 1)


def _positions(
    buffer: Buffer, accesses: list[Access], sizes: dict[str, int], window: Window
) -> tuple[tuple[int, ...], ...]:
    """Those that the window reaches. A short axis is shown whole, with its unread cells."""
    used, filled = [], []
    for axis, size in enumerate(buffer.shape):
        indices = [access.axes[axis] for access in accesses]
        used.append(set().union(*(reached(index, window) for index in indices)))
        whole = all(len(window[x]) == sizes[x] for index in indices for x in index.labels)
        filled.append(used[-1] | set(range(size if whole and size <= WHOLE.along else 0)))
    chosen = filled if math.prod(map(len, filled)) <= WHOLE.tensor else used
    return tuple(tuple(sorted(positions)) for positions in chosen)
