"""Which points of a nest make a given cell of its result."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.nest import Loops, Nest

Point = dict[str, int]


def cell_at(access: Access, point: Point) -> tuple[int, ...]:
    return tuple(axis.at(point) for axis in access.axes)


def cell_name(buffer: Buffer, cell: Sequence[int]) -> str:
    return f"{buffer.name}[{','.join(map(str, cell))}]"


def number_of(point: Point, loops: Loops) -> int:
    """Where the point comes when the loops are counted as one, the first of them fastest."""
    number = 0
    for label, size in reversed(loops):
        number = number * size + point[label]
    return number


def checked_cell(cell: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    """A user's position in a result of this shape. A negative number counts from the end."""
    try:
        pairs = list(zip(map(operator.index, np.atleast_1d(cell)), shape, strict=True))
    except (TypeError, ValueError):
        pairs = [(0, 0)]
    if any(not -size <= position < size for position, size in pairs):
        raise TensorlabError(f"The result has shape {shape}, so it has no cell {cell!r}.")
    return tuple(position % size for position, size in pairs)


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
        elif cell_at(nest.result, point) == tuple(cell) and nest.visits(point):
            yield dict(point)


def _candidates(nest: Nest, cell: Sequence[int], point: Point, depth: int) -> range:
    """The values of one loop from which those inside it can still reach the cell, unpadded."""
    label, size = nest.loops[depth]
    first, last = 0, size - 1
    limits = [(axis, n, n) for axis, n in zip(nest.result.axes, cell, strict=True)]
    limits += [(position, 0, end - 1) for position, end in nest.guards]
    for axis, low, high in limits:
        settled = axis.offset + sum(n * point.get(name, 0) for name, n in axis.terms)
        inner = [term for term in axis.terms if term[0] != label and term[0] not in point]
        reaches = [n * (nest.sizes[name] - 1) for name, n in inner]
        low -= settled + sum(max(reach, 0) for reach in reaches)
        high -= settled + sum(min(reach, 0) for reach in reaches)
        step = axis.coefficient(label)  # now low <= step * value <= high
        if step < 0:
            step, low, high = -step, -high, -low
        if step:
            first, last = max(first, -(-low // step)), min(last, high // step)
        elif not low <= 0 <= high:
            return range(0)
    return range(first, last + 1)
