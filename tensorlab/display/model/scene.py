"""A Scene: one nest, a window on its loops, and a sheet for each of its tensors."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Origin
from tensorlab.display.model.sheet import Fetch, Sheet, fetched
from tensorlab.display.model.sums import Sum, Term, spelled_sum
from tensorlab.display.model.window import WHOLE, Window, reached
from tensorlab.explain.origins import marks
from tensorlab.explain.values import MAX_TERMS, Values
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.nest import Nest, volume
from tensorlab.ir.regions import Cell, Point, cell_at


@dataclass(frozen=True)
class Scene:
    nest: Nest
    window: Window
    sheets: dict[str, Sheet]  # the result's holds what it has once this nest has run

    @property
    def complete(self) -> bool:
        """Whether the window holds every term of each result cell that it holds."""
        nest = self.nest
        return all(len(self.window[x]) == n or x in nest.determined for x, n in nest.loops)

    def sheet(self, access: Access) -> Sheet:
        return self.sheets[access.buffer.name]

    def points(self) -> Iterator[Point]:
        labels = list(self.nest.sizes)
        for values in itertools.product(*(self.window[label] for label in labels)):
            yield dict(zip(labels, values, strict=True))

    def skips(self, point: Point) -> bool:
        return not self.nest.visits(point)

    def terms_of(self, cell: Cell) -> list[Point]:
        """The points of the window that land on a result cell."""
        points = itertools.filterfalse(self.skips, self.points())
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

    def opening_point(self) -> Point | None:
        """Where a picture starts: mid-way, which shows more than a corner does."""
        middle = {x: values[len(values) // 2] for x, values in self.window.items() if values}
        if self.nest.terms and not self.skips(middle):
            return {label: middle[label] for label in self.nest.sizes}
        return next(itertools.filterfalse(self.skips, self.points()), None)


def scenes(operation: Operation, window: Window) -> list[Scene]:
    """One for each nest. A label that the window lacks is shown at its first value."""
    program, made = operation.program, []
    sizes = {label: size for nest in program.stages for label, size in nest.loops}
    window = {label: range(min(size, 1)) for label, size in sizes.items()} | window
    layouts = operation.with_options(optimize=False).job.layouts
    accesses, origins = defaultdict(list), marks(operation)
    for access in (a for nest in program.stages for a in (*nest.reads, nest.result)):
        accesses[access.buffer].append(access)

    def sheet(buffer: Buffer, fetch: Fetch) -> Sheet:
        positions = _positions(buffer, accesses[buffer], sizes, window)
        values = fetched(fetch, positions, buffer.shape)
        origin = origins.get(buffer.name, Origin())
        return Sheet(buffer, layouts[buffer.name], positions, values, origin)

    values = Values(operation)
    sheets = {x.name: sheet(x, partial(values.window, x)) for x in program.inputs}
    for count, nest in enumerate(program.stages, 1):
        result = nest.result.buffer
        sheets[result.name] = sheet(result, _result_fetcher(values, count, window))
        made.append(Scene(nest, window, {b.name: sheets[b.name] for b in nest.buffers}))
    return made


def _result_fetcher(values: Values, stages: int, window: Window) -> Fetch:
    """Each box keeps within the limit on work by itself, and this keeps many boxes within it."""
    nest, boxes = values.operation.program.stages[stages - 1], itertools.count()
    terms = math.prod(len(window[x]) if x in nest.result.labels else n for x, n in nest.loops)
    costly = terms > MAX_TERMS or stages > 1
    made = nest.result.buffer
    return lambda box: None if next(boxes) and costly else values.window(made, box, stages)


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
