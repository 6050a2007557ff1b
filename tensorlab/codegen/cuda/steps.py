"""One stage of a fused kernel, as a block runs it: which thread takes which points of the tile."""

from __future__ import annotations

import math
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from tensorlab.ir.expression import Access, Op, subexpressions
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Nest
from tensorlab.transforms.inline import weight
from tensorlab.transforms.tiling import ceil_div

THREADS = 128
ACROSS = 16  # threads side by side, so that each has a patch of cells and reuses what it reads
MOST_TURNS = 32  # of loops that are written out, as they must be to index registers
LANE_TERMS = 8  # with fewer terms in a cell, threads do not share them
# Costs are in cycles of one multiprocessor, which does this much in each.
INSTRUCTIONS, LOADS, CACHE_BYTES = 128, 32, 32
BARRIER = 20  # other blocks run while one waits
SECTOR = 32  # bytes that global memory moves at the least
# For each axis of a tensor: the threads along it, and how far apart their numbers are.
Holding = tuple[tuple[int, int], ...]


class Use(NamedTuple):
    """An access of a stage."""

    name: str
    loops: frozenset[str]  # that move it, through look-ups too
    strides: dict[str, int]  # of its loops, the shortest first
    itemsize: int  # if it is in global memory, and otherwise 0
    axes: tuple[str, ...] | None  # the loop along each, if every axis has one of its own size


class Stage:
    """What can be said of a stage before the tile is chosen."""

    def __init__(self, nest: Nest, layouts: Mapping[str, Layout], usual: Mapping[str, int]) -> None:
        self.nest, self.work, sizes = nest, work(nest), {**nest.sizes, **usual}
        self.accesses = tuple(dict.fromkeys((nest.result, *nest.reads)))
        self.uses = [
            _use(nest, access, layouts.get(access.buffer.name)) for access in self.accesses
        ]
        self.kept = [loop.label for loop in nest.kept]
        self.longest = max(dict(nest.summed), key=sizes.__getitem__, default="")
        in_global = [use for use in self.uses if use.itemsize]
        whole = (use for use in in_global if use.loops.issuperset(self.kept))
        self.cell_order = _order(next(whole, self.uses[0]), self.kept)
        largest = max(in_global + self.uses, key=lambda use: math.prod(sizes[x] for x in use.loops))
        self.term_order = _order(largest, [*self.kept, self.longest])


def _use(nest: Nest, access: Access, layout: Layout | None) -> Use:
    buffer, loops = access.buffer, dict(nest.loops)
    address = (layout or Layout.dense(buffer.shape)).address(access.axes)
    strides = sorted((abs(n), label) for label, n in address.terms if label in loops)
    axes = tuple(axis.plain or "" for axis in access.axes)
    return Use(
        buffer.name,
        frozenset(nest.behind(access.labels)).intersection(loops),
        {label: stride for stride, label in strides},
        buffer.in_memory.itemsize if layout else 0,
        axes if tuple(loops.get(label, 1) for label in axes) == buffer.shape else None,
    )


def _order(use: Use, labels: Sequence[str]) -> list[str]:
    """Neighbouring threads differ in the first, and so touch neighbouring cells."""
    return sorted(labels, key=lambda x: (use.strides.get(x, math.inf), -labels.index(x)))


@dataclass(frozen=True, eq=False)
class Step:
    """Each loop is spread over some threads, which take its values in turns."""

    stage: Stage
    sizes: Mapping[str, int]  # of its loops, within the tile

    @cached_property
    def spread(self) -> dict[str, int]:
        """The threads along each loop. With few cells, they share each cell's terms as well."""
        stage = self.stage
        few = math.prod(self.sizes[label] for label in stage.kept) < THREADS
        shares = few and self.sizes.get(stage.longest, 0) >= LANE_TERMS
        return spread_over(stage.term_order if shares else stage.cell_order, self.sizes)

    @cached_property
    def meeting(self) -> dict[str, int]:
        """The same for the cells alone, when the lanes' totals are combined."""
        return spread_over(self.stage.cell_order, self.sizes)

    @cached_property
    def turns(self) -> dict[str, int]:
        return {x: ceil_div(size, self.spread.get(x, 1)) for x, size in self.sizes.items()}

    @property
    def lanes(self) -> int:
        """The threads that share one cell."""
        return self.spread.get(self.stage.longest, 1)

    @property
    def threads(self) -> int:
        return math.prod(self.spread.values())

    @cached_property
    def patch(self) -> int:
        """The cells that one thread works on."""
        return math.prod(self.turns[label] for label in self.stage.kept)

    @cached_property
    def shares(self) -> int:
        """The cells of shared memory in which the lanes meet. An odd stride spreads the banks."""
        cells = math.prod(self.sizes[label] for label in self.stage.kept)
        return cells * (self.lanes + 1) if self.lanes > 1 else 0

    @cached_property
    def loads(self) -> list[int]:
        """For each use, the cells that one thread touches."""
        return [math.prod(self.turns[label] for label in use.loops) for use in self.stage.uses]

    @cached_property
    def holding(self) -> list[tuple[str, Holding | None]]:
        """For each use: its buffer, and how registers would hold that, if they could."""
        apart = {label: (threads, worth) for label, threads, worth in digits(self.spread)}
        return [
            (use.name, tuple(apart.get(label, (1, 0)) for label in use.axes))
            if use.axes is not None and use.loops.issuperset(apart) and loads <= MOST_TURNS
            else (use.name, None)
            for use, loads in zip(self.stage.uses, self.loads, strict=True)
        ]

    @cached_property
    def waiting(self) -> float:
        """The cycles that a barrier and global memory take."""
        cycles, first = BARRIER + 2.0 * self.lanes, next(iter(self.spread), "")
        for use in (use for use in self.stage.uses if use.itemsize):
            run = 1
            for label, stride in use.strides.items():
                run *= self.sizes[label] if stride == run else 1
            strided = use.strides.get(first, 0) * use.itemsize >= SECTOR
            moved = SECTOR if strided else max(use.itemsize, SECTOR / run)
            cycles += math.prod(self.sizes[label] for label in use.loops) * moved / CACHE_BYTES
        return cycles

    def cycles(self, in_registers: Container[str]) -> float:
        pairs = zip(self.stage.uses, self.loads, strict=True)
        loads = sum(cells for use, cells in pairs if use.name not in in_registers)
        instructions = math.prod(self.turns.values()) * self.stage.work + loads
        return self.waiting + THREADS * max(instructions / INSTRUCTIONS, loads / LOADS)


def work(nest: Nest) -> int:
    """The instructions for one term. A product and the sum that it joins are one."""
    parts = {part for part in subexpressions(nest.body) if isinstance(part, Op)}
    return max(1, sum(map(weight, parts)))


def spread_over(labels: Sequence[str], sizes: Mapping[str, int]) -> dict[str, int]:
    """A power of two of threads for each, if that is more than one. The first run side by side."""
    wanted = {x: 1 << (sizes[x] - 1).bit_length() for x in labels if sizes[x] > 1}
    spread, left = dict[str, int](), THREADS
    for label, most in wanted.items():
        spread[label] = min(most, left, left if spread else ACROSS)
        left //= spread[label]
    for label in list(spread)[:1]:
        spread[label] = min(wanted[label], spread[label] * left)
    return {label: threads for label, threads in spread.items() if threads > 1}


def digits(spread: Mapping[str, int]) -> list[tuple[str, int, int]]:
    """A thread's number has a digit for each label: with its count of values, and its worth."""
    counts = list(spread.values())
    return [(label, spread[label], math.prod(counts[:n])) for n, label in enumerate(spread)]
