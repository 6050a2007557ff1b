"""The index analysis behind both compiled backends: nests over flat buffers.

In a flat nest every buffer has one axis, so a label's coefficient in an access is its stride.
Each result cell has one writer, needless loops of size 1 go, and loops that act as one are merged.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np

from tensorlab.codegen.job import Job
from tensorlab.ir.cost import live_ranges
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loop, Nest, fresh
from tensorlab.ir.positions import check_positions
from tensorlab.ir.reducer import Reducer
from tensorlab.ir.regions import Point, points_of
from tensorlab.transforms.gather import gather


def flat_nests(job: Job, stages: Sequence[Nest] = ()) -> list[Nest]:
    """The job's nests that have any terms, each with its loops from long strides to short."""
    nests = (gather(nest) for nest in stages or job.program.stages if nest.terms)
    return [tidied(nest.map_accesses(partial(flat_access, job))) for nest in nests]


def flat_access(job: Job, access: Access) -> Access:
    return Access(
        flat_buffer(job, access.buffer), (_layout(job, access.buffer).address(access.axes),)
    )


def flat_buffer(job: Job, buffer: Buffer) -> Buffer:
    return replace(buffer, shape=(_layout(job, buffer).span,))


def _layout(job: Job, buffer: Buffer) -> Layout:
    """A buffer that only the kernels know of is dense."""
    return job.layouts.get(buffer.name) or Layout.dense(buffer.shape)


def tidied(nest: Nest) -> Nest:
    return _by_stride(merged(_without_lone_state(without_ones(nest))))


class Allocation(NamedTuple):
    name: str
    size: int
    dtype: np.dtype
    zeroed: bool  # because the first nest to write it leaves some cells alone


def allocations(
    job: Job, written: Iterable[Buffer], added_to: Iterable[str] = ()
) -> list[Allocation]:
    """The flat buffers that a run needs: the results, then the others that its kernels write."""
    first = {nest.result.buffer.name: nest for nest in reversed(job.program.stages)}
    zeroed = {name for name, nest in first.items() if not gather(nest).covers_result}
    zeroed.update(added_to)
    buffers = (*job.program.results, *job.program.buffers[len(job.operands) :], *written)
    by_name = {buffer.name: buffer for buffer in buffers}
    return [Allocation(name, b.size, b.in_memory, name in zeroed) for name, b in by_name.items()]


def lifetimes(
    needed: Sequence[Allocation], arguments: Sequence[Sequence[Buffer]]
) -> list[tuple[list[Allocation], list[Allocation]]]:
    """For each kernel, the buffers that it is the first to use, and those it is the last to."""
    live = live_ranges(arguments)
    spans: list[tuple[list[Allocation], list[Allocation]]] = [([], []) for _ in arguments]
    for allocation in (x for x in needed if x.name in live):
        spans[live[allocation.name][0]][0].append(allocation)
        spans[live[allocation.name][-1]][1].append(allocation)
    return spans


@dataclass(frozen=True)
class PositionCheck:
    """Called with the flat buffers of a nest's tables, it raises if a position is out of range."""

    nest: Nest
    layouts: tuple[Layout, ...]

    def __call__(self, *flat: np.ndarray) -> None:
        tables = zip(self.nest.tables, self.layouts, flat, strict=True)
        check_positions(self.nest, {table.name: x.view(cells) for table, x, cells in tables})


def position_checks(
    job: Job, written: Sequence[Sequence[Buffer]]
) -> dict[int, list[PositionCheck]]:
    """The checks to make before each kernel, given what each writes: as soon as they can be."""
    ready = {buffer.name: step + 1 for step, own in enumerate(written) for buffer in own}
    checks: dict[int, list[PositionCheck]] = defaultdict(list)
    for nest in (nest for nest in job.program.stages if nest.lookups and nest.terms):
        step = max((ready.get(table.name, 0) for table in nest.tables), default=0)
        checks[step].append(PositionCheck(nest, tuple(job.layouts[x.name] for x in nest.tables)))
    return checks


def point_at(nest: Nest, layout: Layout, cell: Sequence[int]) -> Point | None:
    """The point of a flat nest's kept loops that writes a cell of its result, if any does."""
    address = sum(position * step for position, step in zip(cell, layout.strides, strict=True))
    free = {label: nest.sizes[label] for label in nest.result.labels}  # a look-up could be anything
    loops = tuple(reversed(fastest_first(nest.result, tuple(map(Loop, free, free.values())))))
    guards = tuple(x for x in nest.cell_guards if free.keys() >= set(x.position.labels))
    return next(points_of(replace(nest, loops=loops, guards=guards, lookups=()), [address]), None)


def stride(access: Access, loop: Loop) -> int:
    """How many cells the access moves, either way, when the loop takes one step."""
    return abs(access.axes[0].coefficient(loop.label))


def fastest_first(access: Access, loops: Iterable[Loop]) -> list[Loop]:
    """The loops by their stride in the access. Those that do not move it come last."""
    return sorted(loops, key=lambda loop: (stride(access, loop) == 0, stride(access, loop)))


def largest_read(nest: Nest) -> Access:
    """The read that touches the most cells; the result, if the nest reads nothing."""
    return max(nest.reads, key=lambda read: footprint(nest, read), default=nest.result)


def footprint(nest: Nest, access: Access) -> int:
    """About how many different cells the access touches."""
    return min(math.prod(nest.sizes[label] for label in access.labels), access.buffer.size)


def without_ones(nest: Nest) -> Nest:
    """A summed loop stays if without it a guard would skip whole cells, and not their terms."""

    def without(loops: Collection[Loop]) -> Nest:
        ones = {label: Index() for label, size in loops if size == 1}
        rest = tuple(loop for loop in nest.loops if loop.label not in ones)
        return replace(nest.substitute(ones), loops=rest) if ones else nest.substitute(ones)

    bare = without(nest.loops)
    return bare if len(bare.cell_guards) == len(nest.cell_guards) else without(nest.kept)


def _without_lone_state(nest: Nest) -> Nest:
    """A cell with one term needs no state, so the kernels that only move cells can take it."""
    reducer = nest.reducer
    if nest.summed or reducer.scalar:
        return nest
    plain = Reducer(finish=reducer.finish, ordered=reducer.ordered)
    return replace(nest, body=reducer.position or nest.body, reducer=plain)


def merged(nest: Nest, apart: Collection[str] = ()) -> Nest:
    """Join two loops wherever every index has `outer` stepping exactly over all of `inner`."""
    indices = [dict(index.terms) for index in nest.indices]
    pairs: Iterable[tuple[Loop, ...]] = permutations(
        [loop for loop in nest.loops if loop.label not in apart], 2
    )
    if nest.reducer.ordered:  # the terms keep their order
        pairs = (*permutations(nest.kept, 2), *pairwise(nest.summed))
    for outer, inner in (pair for pair in pairs if not any(x.label in apart for x in pair)):
        if all(n.get(outer.label, 0) == n.get(inner.label, 0) * inner.size for n in indices):
            both = Loop(
                fresh(outer.label + inner.label, {*nest.sizes, *apart}), outer.size * inner.size
            )
            values = {outer.label: Index(), inner.label: Index.of(both.label)}
            loops = tuple(both if loop == inner else loop for loop in nest.loops if loop != outer)
            return merged(replace(nest.substitute(values), loops=loops), apart)
    return nest


def _by_stride(nest: Nest) -> Nest:
    kept = fastest_first(nest.result, nest.kept)
    summed = (
        nest.summed[::-1]
        if nest.reducer.ordered
        else fastest_first(largest_read(nest), nest.summed)
    )
    return replace(nest, loops=(*reversed(kept), *reversed(summed)))
