"""The terms of one cell, and the boxes of cells that a box of the result needs."""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import SupportsInt

import numpy as np
from numpy.typing import ArrayLike

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Access, Buffer, Const, Op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Lookup, Loop, Loops, Nest, edges, zeroing
from tensorlab.ir.positions import position, source_of
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import SUM

Point = dict[str, int]  # a value for each label of a nest
Cell = tuple[int, ...]
Box = tuple[range, ...]  # the positions along each axis
Reader = Callable[[Buffer, Cell], SupportsInt | None]  # of the tables that look-ups read


def _unknown(buffer: Buffer, cell: Cell) -> None:
    return None


def cell_at(access: Access, point: Point) -> Cell:
    return tuple(axis.at(point) for axis in access.axes)


def cell_name(buffer: Buffer, cell: Sequence[int]) -> str:
    return f"{buffer.name}[{','.join(map(str, cell))}]"


def number_of(point: Point, loops: Loops) -> int:
    """Where the point comes when the loops are counted as one, the first of them fastest."""
    number = 0
    for label, size in reversed(loops):
        number = number * size + point[label]
    return number


def checked_cell(cell: ArrayLike, shape: tuple[int, ...], name: str = "The result") -> Cell:
    """A user's position in a tensor of this shape. A negative number counts from the end."""
    try:
        pairs = list(zip(map(operator.index, np.atleast_1d(cell)), shape, strict=True))
    except (TypeError, ValueError):
        pairs = [(0, 0)]
    if any(not -size <= position < size for position, size in pairs):
        raise TensorlabError(f"{name} has shape {shape}, so it has no cell {cell!r}.")
    return tuple(position % size for position, size in pairs)


def visited(nest: Nest, point: Point, read: Reader = _unknown) -> Point | None:
    """A point of the loops, with the labels that it looks up. None if a guard skips it."""
    point = dict(point)
    for lookup in nest.lookups:
        ready = (guard for guard in nest.guards if point.keys() >= set(guard.position.labels))
        if not all(guard.holds(point) for guard in ready):
            return None
        point[lookup.label] = _looked_up(lookup, point, read)
    return point if nest.visits(point) else None


def _looked_up(lookup: Lookup, point: Point, read: Reader) -> int:
    match lookup.value:
        case Access() as table:
            value = read(table.buffer, cell_at(table, point))
        case Op(name, (Index() as index, Const(int(divisor)))):
            value = divmod(index.at(point), divisor)[name == "remainder"]
    if value is None:
        raise TensorlabError(
            f"That depends on the values of {source_of(lookup)}, which are unknown."
        )
    return position(int(value), lookup.size, source_of(lookup))


def points_of(nest: Nest, cell: Sequence[int], read: Reader = _unknown) -> Iterator[Point]:
    """The points that land on the cell, in the order of the loops.

    No other point is visited, unless a look-up chooses the cell.
    """
    point: Point = {}
    if nest.terms == 0:
        return

    def landing() -> list[Point]:
        full = visited(nest, point, read)
        return [full] if full is not None and cell_at(nest.result, full) == tuple(cell) else []

    if not nest.loops:
        yield from landing()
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
        else:
            yield from landing()


def _candidates(nest: Nest, cell: Sequence[int], point: Point, depth: int) -> range:
    """The values of one loop from which those inside it can still reach the cell, unpadded."""
    label, size = nest.loops[depth]
    first, stop = 0, size
    limits = [(axis, n, n) for axis, n in zip(nest.result.axes, cell, strict=True)]
    limits += [(position, 0, end - 1) for position, end in nest.guards]
    for axis, low, high in limits:
        settled = axis.offset + sum(n * point.get(name, 0) for name, n in axis.terms)
        inner = [term for term in axis.terms if term[0] != label and term[0] not in point]
        reaches = [n * (nest.sizes[name] - 1) for name, n in inner]
        low -= settled + sum(max(reach, 0) for reach in reaches)
        high -= settled + sum(min(reach, 0) for reach in reaches)
        values = multiples(axis.coefficient(label), low, high, size)
        first, stop = max(first, values.start), min(stop, values.stop)
    return range(first, stop)


def points_at(nest: Nest, access: Access, cell: Cell, read: Reader = _unknown) -> Iterator[Point]:
    """The points at which one of the nest's reads, or its result, is this cell."""
    choosing = nest.behind(access.labels)
    loops = sorted(nest.loops, key=lambda loop: loop.label not in choosing)
    return points_of(replace(nest, result=access, loops=tuple(loops)), cell, read)


def terms_at(
    program: Program, buffer: Buffer, cell: Cell, read: Reader = _unknown
) -> Iterator[tuple[Nest, Point]]:
    """The terms that make a cell, in the order of the stages. Any that are overwritten do not."""
    writers: list[Nest] = []
    for nest in (nest for nest in program.stages if nest.result.buffer == buffer):
        replaces = writers and not nest.accumulate
        stored = replaces and next(points_of(stores(nest), cell, read), None) is not None
        writers = [nest] if stored else [*writers, nest]
    return ((nest, point) for nest in writers for point in points_at(nest, nest.result, cell, read))


def stores(nest: Nest) -> Nest:
    """A nest with a point for each cell that this one stores, even if guards leave it no terms."""
    if nest.scatters:
        return nest
    bare = Nest(nest.kept, nest.result, Index(), SUM, nest.cell_guards, lookups=nest.lookups)
    return bare.without_idle_lookups()


def whole(shape: Sequence[int]) -> Box:
    return tuple(map(range, shape))


def length(positions: Sequence[int]) -> int:
    """Of different positions. `len` fails on a range of 2**31 where pointers have 32 bits."""
    return positions.index(positions[-1]) + 1 if positions else 0


def box_at(cell: Cell) -> Box:
    return tuple(range(position, position + 1) for position in cell)


def narrowed(nest: Nest, label: str, values: range) -> Nest:
    """The nest with one loop running over only these values."""
    loops = tuple(
        Loop(label, length(values)) if loop.label == label else loop for loop in nest.loops
    )
    return replace(nest.substitute({label: Index.of(label) + values.start}), loops=loops)


def cropped(program: Program, box: Box) -> tuple[Program, dict[Buffer, Box]]:
    """A smaller program whose result is this box of the old one, and what it needs of each buffer.

    Its buffers are those boxes, and it has only the inputs that it still reads.
    """
    boxes, stages = {program.result: box}, list[Nest]()
    for nest in reversed(program.stages):
        made = nest.result.buffer
        if made in boxes and (nest_inside := _within(nest, boxes[made])):
            stages.append(nest_inside)
            for read in nest_inside.reads:
                reach = _reach(nest_inside, read)
                boxes[read.buffer] = around(reach, boxes.get(read.buffer, reach))
    smaller = {old: replace(old, shape=tuple(map(length, cells))) for old, cells in boxes.items()}

    def moved(access: Access) -> Access:
        axes = zip(access.axes, boxes[access.buffer], strict=True)
        return Access(smaller[access.buffer], tuple(axis - cells.start for axis, cells in axes))

    known = {*program.inputs, *(nest.result.buffer for nest in stages)}
    zeros = (zeroing(new) for old, new in smaller.items() if old not in known)
    nests = (nest.map_accesses(moved).guarded() for nest in reversed(stages))
    inputs = tuple(smaller[buffer] for buffer in program.inputs if buffer in boxes)
    return Program(inputs, (*zeros, *nests)), boxes


def loops_within(nest: Nest, access: Access, box: Box) -> dict[str, range]:
    """For each loop, the values at which the access can be in the box."""
    ranges, sizes = {label: range(size) for label, size in nest.loops}, dict(nest.sizes)
    for axis, cells in zip(access.axes, box, strict=True):
        for label, step in (term for term in axis.terms if term[0] in ranges):
            start = axis.at(dict.fromkeys(sizes, 0) | {x: own.start for x, own in ranges.items()})
            low, high = (Index(axis.terms, start) - Index.of(label, step)).bounds(sizes)
            values = multiples(step, cells.start - high, cells.stop - 1 - low, sizes[label])
            ranges[label] = ranges[label][values.start : max(values.stop, 0)]
            sizes[label] = length(ranges[label])
    return ranges


def _within(nest: Nest, box: Box) -> Nest | None:
    """The nest with each loop cut down to the values that can land in the box, if any can."""
    for label, values in loops_within(nest, nest.result, box).items():
        nest = nest if length(values) == nest.sizes[label] else narrowed(nest, label, values)
    for axis, cells in enumerate(box):
        low, high = nest.result.axes[axis].bounds(nest.sizes)
        if not cells or high < cells.start or low >= cells.stop:
            return None
    return nest if all(nest.sizes[label] for label in nest.result.labels) else None


def _reach(nest: Nest, read: Access) -> Box:
    """The box round the cells that are read, without the padding."""
    sizes, shifts = dict(nest.sizes), {}
    for lookup in nest.lookups:  # a table can hold any position, but `i // 2` has few
        low, high = lookup.bounds(nest.sizes)
        if lookup.table is None and 0 <= low <= high < lookup.size:
            sizes[lookup.label], shifts[lookup.label] = high - low + 1, Index.of(lookup.label) + low
    ends = ((*axis.substitute(shifts).bounds(sizes), size) for axis, size in edges(read))
    box = tuple(range(max(0, low), min(size, high + 1)) for low, high, size in ends)
    return box if nest.terms and all(box) else whole([0] * len(box))


def around(one: Box, other: Box) -> Box:
    if not all(one) or not all(other):
        return one if all(one) else other
    pairs = zip(one, other, strict=True)
    return tuple(range(min(x.start, y.start), max(x.stop, y.stop)) for x, y in pairs)


def multiples(step: int, low: int, high: int, size: int) -> range:
    """The values below `size` for which `low <= step * value <= high`."""
    if step < 0:
        step, low, high = -step, -high, -low
    if step == 0:
        return range(size if low <= 0 <= high else 0)
    return range(max(0, -(-low // step)), min(size, high // step + 1))
