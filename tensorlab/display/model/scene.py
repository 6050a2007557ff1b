"""A Scene: one stage, a window on its loops, and a sheet for each of its tensors."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Origin
from tensorlab.common.errors import TensorlabError
from tensorlab.display.model.focus import table_reader, trail
from tensorlab.display.model.sheet import Fetch, Sheet, fetched
from tensorlab.display.model.sums import Sum, Term, spelled_sum
from tensorlab.display.model.window import (
    WHOLE,
    Window,
    choose_window,
    points_in,
    reached,
)
from tensorlab.explain.locality import written_layouts
from tensorlab.explain.origins import marks
from tensorlab.explain.values import MAX_TERMS, Values
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.nest import Nest, volume
from tensorlab.ir.regions import Cell, Point, cell_at, checked_cell, visited


@dataclass(frozen=True)
class Scene:
    nest: Nest
    window: Window
    sheets: dict[str, Sheet]  # the result's holds what it has once this stage has run
    # With look-ups: each point of the window with those labels, or None where it is skipped.
    looked_up: list[Point | None]
    excuse: str  # why the look-ups cannot be made, and so no point is shown

    @property
    def complete(self) -> bool:
        """Whether the window holds every term of each result cell that it holds."""
        nest = self.nest
        return all(len(self.window[x]) == n or x in nest.determined for x, n in nest.loops)

    def sheet(self, access: Access) -> Sheet:
        return self.sheets[access.buffer.name]

    def points(self) -> Iterator[Point]:
        """Those of the window that no guard skips, in the order of the loops."""
        if self.nest.lookups:
            return (point for point in self.looked_up if point is not None)
        return filter(self.nest.visits, points_in(self.window))

    @property
    def opening(self) -> Point | None:
        """Where a picture starts: mid-way, which shows more than a corner does."""
        middle = {x: values[len(values) // 2] for x, values in self.window.items() if values}
        if self.nest.lookups:
            near = (point for point in self.points() if point.items() >= middle.items())
        else:
            near = (point for point in [middle] if self.nest.terms and self.nest.visits(point))
        return next(itertools.chain(near, self.points()), None)

    def terms_of(self, cell: Cell) -> list[Point]:
        """The points of the window that land on a result cell."""
        return [point for point in self.points() if cell_at(self.nest.result, point) == cell]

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
    made = []
    for stage, nest in enumerate(operation.program.stages):
        twin = next((x for x in beside if set(x.nest.loops).issuperset(nest.loops)), None)
        made.append(_scene(operation, stage, twin.window if twin else choose_window(nest, starts)))
    return made


def spotlights(operation: Operation, cell: Sequence[int] | int | None = None) -> list[Spotlight]:
    """One for each stage, along the trail to a cell of the result, or to the opening point's."""
    drawn, result, followed = scenes(operation), operation.program.result, []
    if cell is not None:
        followed = trail(operation, checked_cell(cell, result.shape))
        if not followed[-1].points:
            nothing = f"No term lands on cell {cell!r} of {result.name}."
            raise TensorlabError(followed[-1].excuse or nothing)
    elif (term := drawn[-1].opening) is not None:
        followed = trail(operation, cell_at(drawn[-1].nest.result, term), term)
    made = [Spotlight(scene, scene.opening) for scene in drawn]
    for focus in (focus for focus in followed if focus.points):
        scene, point = drawn[focus.stage], focus.points[0]
        if any(point[label] not in values for label, values in scene.window.items()):
            scene = _scene(operation, focus.stage, choose_window(focus.nest, point))
        made[focus.stage] = Spotlight(scene, point)
    return made


def _scene(operation: Operation, stage: int, window: Window) -> Scene:
    nest, values, origins = operation.program.stages[stage], Values(operation), marks(operation)
    layouts = written_layouts(operation)
    window = {label: window[label] for label, _ in nest.loops}
    looked_up, excuse, read = [], "", table_reader(values)
    try:
        looked_up = [visited(nest, x, read) for x in points_in(window)] if nest.lookups else []
    except TensorlabError as error:
        excuse = error.message
    taken: dict[str, Iterable[int]] = dict(window)
    for label, _, size in nest.lookups:
        taken[label] = {point[label] for point in looked_up if point} or range(min(size, 1))
    accesses, sheets = defaultdict(list), {}
    for access in (*nest.reads, nest.result):
        accesses[access.buffer].append(access)
    whole = {x for x, size in nest.loops if len(window[x]) == size} | (taken.keys() - window.keys())
    for buffer, uses in accesses.items():
        positions = _positions(buffer, uses, taken, whole)
        found = fetched(_fetcher(values, stage, buffer, window), positions, buffer.shape)
        origin = origins.get(buffer.name, Origin())
        sheets[buffer.name] = Sheet(buffer, layouts[buffer.name], positions, found, origin)
    return Scene(nest, window, sheets, looked_up, excuse)


def _fetcher(values: Values, stage: int, buffer: Buffer, window: Window) -> Fetch:
    """Each box keeps within the limit on work by itself, and this keeps many boxes within it."""
    program, boxes = values.operation.program, itertools.count()
    *earlier, nest = program.stages[: stage + 1]
    terms = math.prod(len(window[x]) if x in nest.result.labels else n for x, n in nest.loops)
    costly = buffer not in program.inputs and terms + sum(x.terms for x in earlier) > MAX_TERMS
    return lambda box: None if next(boxes) and costly else values.window(buffer, box, stage + 1)


def _positions(
    buffer: Buffer, accesses: list[Access], taken: Mapping[str, Iterable[int]], whole: set[str]
) -> tuple[tuple[int, ...], ...]:
    """Those that the window reaches. A short axis is shown whole, with its unread cells."""
    used, filled = [], []
    for axis, size in enumerate(buffer.shape):
        indices = [access.axes[axis] for access in accesses]
        used.append(set().union(*(reached(index, taken) for index in indices)))
        short = size <= WHOLE.along and all(whole.issuperset(x.labels) for x in indices)
        filled.append(used[-1] | set(range(size if short else 0)))
    chosen = filled if math.prod(map(len, filled)) <= WHOLE.tensor else used
    return tuple(tuple(sorted(positions)) for positions in chosen)
