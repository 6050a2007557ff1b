"""The plan of a fused kernel: each block runs several stages on one tile of the loops they share.

A tensor between the stages stays in registers if each of its cells is only ever touched by one
thread, and otherwise in shared memory. Where a whole row would not fit, the block takes one loop
in chunks, as `transforms/passes.py` arranges.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tensorlab.codegen.cuda.geometry import WARP
from tensorlab.codegen.cuda.schedule import Schedule
from tensorlab.codegen.cuda.steps import MOST_TURNS, THREADS, Holding, Step, digits
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.nest import Loop, Loops, Nest, volume
from tensorlab.ir.regions import Point
from tensorlab.transforms.tiling import ceil_div

SHARED_BYTES = 47 * 1024  # what a block may declare on any GPU, less a little for alignment
REGISTER_BYTES = 384  # of a thread, for tensors and totals
MOST_TERMS = 8192  # for one thread's total, whose rounding error grows with them
LEAST_CHUNK = 16
BUSY_BLOCKS = 500  # fewer leave a large GPU partly idle


@dataclass(frozen=True, eq=False)
class Fused:
    schedule: Schedule
    tile: Mapping[str, int]  # a size for each shared loop, and for a chunk of the streamed one
    spoilt: Buffer | None = None  # if chunks are skipped: whether an operand is not finite
    known: dict[object, Step] = field(default_factory=dict)  # from the tiles tried before

    @property
    def arguments(self) -> tuple[Buffer, ...]:
        group = self.schedule.group
        return (*group.inputs, *filter(None, [self.spoilt]), *group.outputs)

    def is_cut(self, label: str) -> bool:
        """Whether the tile is not just the whole loop. At some sizes it is even longer."""
        schedule = self.schedule
        whole = {own.get(label) for own in (schedule.loop_sizes, schedule.usual)}
        return whole != {self.tile.get(label)} or label in dict(filter(None, [schedule.streamed]))

    @cached_property
    def steps(self) -> list[Step]:
        steps = []
        for stage in self.schedule.stages:
            sizes = {label: self.tile.get(label, size) for label, size in stage.nest.loops}
            if (key := (stage, *sizes.values())) not in self.known:
                self.known[key] = Step(stage, sizes)
            steps.append(self.known[key])
        return steps

    @cached_property
    def grid(self) -> Loops:
        """How many tiles there are along each shared loop, the innermost first."""
        loops = self.schedule.group.loops[::-1]
        return tuple(Loop(label, ceil_div(size, self.tile[label])) for label, size in loops)

    @property
    def blocks(self) -> int:
        return volume(self.grid)

    @property
    def threads(self) -> int:
        return max(WARP, *(step.threads for step in self.steps))

    @property
    def chunks(self) -> int:
        loop = self.schedule.streamed
        return ceil_div(loop.size, self.tile[loop.label]) if loop else 1

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of a block's part of each tensor between the stages."""
        return {
            name: tuple(
                self.tile.get(axis.plain or "", size)
                for axis, size in zip(cell.axes, cell.buffer.shape, strict=True)
            )
            for name, cell in self.schedule.tensors.items()
        }

    @cached_property
    def in_registers(self) -> dict[str, tuple[int, ...]]:
        """The shape of one thread's part."""
        ways: dict[str, set[Holding | None]] = defaultdict(set)
        for name, way in (pair for step in self.steps for pair in step.holding):
            ways[name].add(way)
        return {
            name: tuple(ceil_div(n, threads) for n, (threads, _) in zip(shape, way, strict=True))
            for name, shape in self.shapes.items()
            if len(ways[name]) == 1 and (way := ways[name].pop()) is not None
        }

    def room(self, name: str) -> tuple[int, ...]:
        """In shared memory rows have an odd length, so that a column lies in different banks."""
        shape = self.in_registers.get(name, self.shapes[name])
        plain = name in self.in_registers or math.prod(shape[:-1]) == 1
        return shape if plain else (*shape[:-1], shape[-1] | 1)

    @cached_property
    def cells(self) -> dict[str, int]:
        return {name: math.prod(self.room(name)) for name in self.shapes}

    def dtype(self, name: str) -> np.dtype:
        return self.schedule.tensors[name].buffer.dtype

    @cached_property
    def slots(self) -> list[list[str]]:
        """The tensors in each array of shared memory, the largest first. Large ones take turns."""
        slots, live = list[list[str]](), self.schedule.live
        shared = (name for name in self.shapes if name not in self.in_registers)
        for name in sorted(shared, key=self.cells.__getitem__, reverse=True):
            fitting = (slot for slot in slots if self.dtype(slot[0]) == self.dtype(name))
            free = (x for x in fitting if all({*live[y]}.isdisjoint(live[name]) for y in x))
            if self.cells[name] > THREADS and (slot := next(free, None)):
                slot.append(name)
            else:
                slots.append([name])
        return slots

    @cached_property
    def shares(self) -> dict[tuple[str, np.dtype], int]:
        """The arrays in which lanes meet: their cells, for each part of a reducer's state."""
        sizes: dict[tuple[str, np.dtype], int] = {}
        for step in (step for step in self.steps if step.shares):
            nest = step.stage.nest
            for part, start in nest.reducer.start(nest.dtype).items():
                sizes[part, start.dtype] = max(step.shares, sizes.get((part, start.dtype), 0))
        return sizes

    @property
    def fits(self) -> bool:
        room = max(SHARED_BYTES, THREADS * REGISTER_BYTES)
        if any(4 * math.prod(shape) > room for shape in self.shapes.values()):
            return False  # as most are, and that is seen before any thread is given its work
        size = {name: n * max(self.dtype(name).itemsize, 4) for name, n in self.cells.items()}
        for place, step in enumerate(self.steps):
            held = sum(size[x] for x in self.in_registers if place in self.schedule.live[x])
            totals = step.patch * max(step.stage.nest.dtype.itemsize, 4)
            totals *= 1 if step.stage.nest.reducer.scalar else 3
            terms = math.prod(step.turns.values()) // step.patch
            if step.patch > MOST_TURNS or held + totals > REGISTER_BYTES or terms > MOST_TERMS:
                return False
        shared = sum(cells * dtype.itemsize for (_, dtype), cells in self.shares.items())
        return shared + sum(size[slot[0]] for slot in self.slots) <= SHARED_BYTES

    @cached_property
    def cycles(self) -> float:
        """Of all multiprocessors together."""
        if not self.fits:
            return math.inf
        held, repeated = self.in_registers, {n for x in self.schedule.loops for n in x}
        times = (self.chunks if place in repeated else 1 for place in range(len(self.steps)))
        each = sum(step.cycles(held) * n for step, n in zip(self.steps, times, strict=True))
        return each * max(self.blocks, BUSY_BLOCKS) + self.blocks

    @cached_property
    def last(self) -> Step:
        """That which stores the last output."""
        output = self.schedule.group.outputs[-1]
        return next(step for step in self.steps if step.stage.nest.result.buffer == output)

    @property
    def nest(self) -> Nest:
        """The loops of that step's cells, with the address of each."""
        nest = self.last.stage.nest
        buffer, layout = nest.result.buffer, self.schedule.layouts[nest.result.buffer.name]
        cell = Access(replace(buffer, shape=(layout.span,)), (layout.address(nest.result.axes),))
        return Nest(nest.kept, cell, cell)

    def owner(self, point: Point) -> tuple[int, int]:
        """The block and the thread that store a cell of the last output."""
        step, block = self.last, 0
        for label, tiles in reversed(self.grid):
            block = block * tiles + point.get(label, 0) // self.tile[label]
        own = digits(step.spread if step.lanes == 1 else step.meeting)
        return block, sum(point.get(x, 0) % step.sizes[x] % n * worth for x, n, worth in own)


def best_tile(schedule: Schedule, changing: Container[int] = ()) -> Fused:
    """From the least tile, double whichever side gains most, for as long as one gains. No side is
    as long as a size that changes, since that would be another kernel for each size."""
    whole, tile = dict(schedule.group.loops), {label: 1 for label, _ in schedule.group.loops}
    if loop := schedule.streamed:
        whole[loop.label], tile[loop.label] = loop.size, LEAST_CHUNK
    whole = {x: 1 << (n.bit_length() - 1) if n in changing else n for x, n in whole.items()}
    best = Fused(schedule, tile)
    while best.cycles < math.inf:
        sides = ({x: min(2 * n, whole[x])} for x, n in best.tile.items() if n < whole[x])
        tries = (replace(best, tile={**best.tile, **side}) for side in sides)
        if (better := min(tries, key=lambda plan: plan.cycles, default=best)).cycles >= best.cycles:
            break
        best = better
    return best
