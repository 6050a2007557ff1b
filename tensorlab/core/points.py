"""Which points of a nest make a given cell of its result."""

from collections.abc import Iterator, Sequence

from tensorlab.core.expr import Access
from tensorlab.core.nest import Nest

Point = dict[str, int]


def cell_at(access: Access, point: Point) -> tuple[int, ...]:
    return tuple(axis.at(point) for axis in access.axes)


def points_of(nest: Nest, cell: Sequence[int]) -> Iterator[Point]:
    """The points that land on the cell, in the order of the loops. No other point is visited."""
    point: Point = {}
    if nest.terms == 0:
        return
    if not nest.loops:
        yield from [point] if cell_at(nest.result, point) == tuple(cell) else []
        return
    stack = [iter(_candidates(nest, cell, point, 0))]
    while stack:
        label = nest.loops[len(stack) - 1].label
        value = next(stack[-1], None)
        if value is None:
            stack.pop()
            point.pop(label, None)
            continue
        point[label] = value
        if len(stack) < len(nest.loops):
            stack.append(iter(_candidates(nest, cell, point, len(stack))))
        elif cell_at(nest.result, point) == tuple(cell) and all(
            0 <= position.at(point) < size for position, size in nest.guards
        ):
            yield dict(point)


def _candidates(nest: Nest, cell: Sequence[int], point: Point, depth: int) -> range:
    """The values of one loop from which the loops inside it can still reach the cell."""
    label, size = nest.loops[depth]
    first, last = 0, size - 1
    for axis, wanted in zip(nest.result.axes, cell, strict=True):
        step = axis.coefficient(label)
        if step > 0:
            gap = wanted - axis.offset - sum(n * point.get(name, 0) for name, n in axis.terms)
            inner = [term for term in axis.terms if term[0] != label and term[0] not in point]
            reaches = [n * (nest.sizes[name] - 1) for name, n in inner]
            first = max(first, -((sum(max(r, 0) for r in reaches) - gap) // step))
            last = min(last, (gap - sum(min(r, 0) for r in reaches)) // step)
        elif not axis.terms and axis.offset != wanted:
            return range(0)
    return range(first, last + 1)
