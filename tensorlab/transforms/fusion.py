"""Decide which stages share a kernel: the second half of fusion.

Stages can run a tile at a time if they share a loop that each tensor between them has as an axis.
In attention that is `q`: a few rows of S give the same rows of P and of O. Such a tensor is then
never stored whole. A stage may also sum over the shared loop, if no other in the group reads it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tensorlab.ir.cost import bytes_of
from tensorlab.ir.expression import Buffer, dtype_of, subexpressions
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Loops, Nest, reserve, volume
from tensorlab.ir.program import Program
from tensorlab.transforms.linking import Link, links
from tensorlab.transforms.skipping import OFTEN, has_mask, limits, spoiling, taken_as_finite

PAYS_FROM = 500_000  # terms
MAX_STAGES = 40  # in one kernel
MAX_LOOPS = 10  # of a stage in a tile
TILE_ROWS = 16  # a tile has about this many values of the shared loops, or more
NEAR, FAR = 1 << 20, 32 << 20  # bytes that the second-level and the last cache hold, roughly
# The costs that choose the groups are counted in bytes of memory traffic.
KERNEL = 100_000  # to start a kernel, and a share of compiling it
PARTS = 8  # times its size, for a result that every tile adds to
UNPACKED = 0.03  # for each term of a product whose operands a tile cannot keep near


@dataclass(frozen=True)
class Group:
    """Stages that share a kernel. Each has the same label for a shared loop."""

    stages: tuple[Nest, ...]
    loops: Loops = ()  # those that tiles can cut. There are none if the stage runs on its own.
    unstored: tuple[Buffer, ...] = ()
    tiled: bool = False
    masked: Loop | None = None  # a loop of which a tile needs only a part:
    limits: tuple[Index, ...] = ()  # that where none of these is negative

    @cached_property
    def written(self) -> tuple[Buffer, ...]:
        return tuple(dict.fromkeys(nest.result.buffer for nest in self.stages))

    @cached_property
    def inputs(self) -> tuple[Buffer, ...]:
        read = dict.fromkeys(read.buffer for nest in self.stages for read in nest.reads)
        return tuple(buffer for buffer in read if buffer not in self.written)

    @property
    def outputs(self) -> tuple[Buffer, ...]:
        return tuple(buffer for buffer in self.written if buffer not in self.unstored)

    @property
    def buffers(self) -> tuple[Buffer, ...]:
        """Those that are in memory."""
        return (*self.inputs, *self.outputs)

    @property
    def taken_as_finite(self) -> tuple[Buffer, ...]:
        """The inputs that must be finite for a tile to skip what the mask rules out."""
        if not self.masked:
            return ()
        trusted = taken_as_finite(self.stages, self.masked.label, self.limits, self.unstored)
        return tuple(x for x in self.inputs if x in trusted and x.dtype.kind == "f")

    @property
    def has_small_tiles(self) -> bool:
        """Whether a tile fits in a cache, or else is a tiny part of what it stands for."""
        return self.tile_bytes <= max(FAR, bytes_of(*self.unstored) / 1000)

    @property
    def tile_bytes(self) -> float:
        """What the smallest useful tile holds, if two of its tensors are alive at a time."""
        rows = min(TILE_ROWS, max((loop.size for loop in self.loops), default=1))
        return 2 * max(map(bytes_of, self.unstored), default=0) * rows / volume(self.loops)


def worth_fusing(program: Program) -> bool:
    """A program of lines always is, however small, so that one can read how it is fused."""
    real = all(x.dtype.kind in "biuf" for x in program.buffers) and not program.rounds
    return real and (program.terms >= PAYS_FROM or any(nest.source for nest in program.stages))


def groups(program: Program, skip: bool = False) -> list[Group]:
    """In an order in which they can run.

    With `skip`, tiles leave out what a mask rules out, which is right only for finite values. So
    they do that only where a NaN would show in a result.
    """
    graph = Graph(program)
    graph.fuse()
    unseen = {x for x in graph.writers if x.dtype.kind == "f"} - spoiling(program)
    hiding = {place for buffer in unseen for place in graph.writers[buffer]}
    return [graph.group(members, skip and hiding.isdisjoint(members)) for members in graph.order]


Members = frozenset[int]  # places of stages


class Graph:
    """A program's stages, in groups that are kept in an order in which they can run.

    What may share a kernel, and what that costs, is said here for a CPU. A GPU has its own answers.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.readers: dict[Buffer, list[int]] = defaultdict(list)
        self.writers: dict[Buffer, list[int]] = defaultdict(list)
        self.needs: list[set[int]] = []  # for each stage, those that it must follow
        for place, nest in enumerate(program.stages):
            self.needs.append({n for x in nest.buffers for n in self.writers.get(x, ())[-1:]})
            for buffer in nest.buffers[:-1]:
                self.readers[buffer].append(place)
            self.writers[nest.result.buffer].append(place)
        self.order = [Members([place]) for place in range(len(program.stages))]
        self.owner = list(self.order)
        self.costs: dict[Members, float] = {}

    @property
    def between(self) -> list[Buffer]:
        """The tensors that pass from stage to stage, the largest first."""
        passed = (x for x, places in self.writers.items() if places and self.readers[x])
        return sorted(passed, key=lambda x: (-bytes_of(x), x.name))

    def fuse(self) -> None:
        """The largest tensors are the first to be fused away."""
        shared = [x for x in self.program.inputs if bytes_of(x) > NEAR]  # to read them only once
        for buffer in (*self.between, *self.between, *shared):  # one merge can make another pay
            users = [*self.writers[buffer], *self.readers[buffer]]
            first = max(1, len(self.writers[buffer]))
            if users and not self.merge(users) and first + 1 < len(users) <= MAX_STAGES:
                for reader in users[first:]:
                    self.merge([*users[:first], reader])

    def merge(self, places: Iterable[int]) -> bool:
        """Put these stages in one group with all that lies between them, if that pays."""
        chosen = {self.owner[place] for place in places}
        if len(chosen) == 1 or sum(map(len, chosen)) > MAX_STAGES:
            return len(chosen) == 1
        spots = list(map(self.order.index, chosen))
        window = slice(min(spots), max(spots) + 1)
        before, joined, after = self.around(chosen, self.order[window])
        members = Members().union(*joined)
        if self.cost(members) >= sum(map(self.cost, joined)):
            return False
        self.order[window] = [*before, members, *after]
        for place in members:
            self.owner[place] = members
        return True

    def around(
        self, chosen: Collection[Members], order: Sequence[Members]
    ) -> tuple[list[Members], list[Members], list[Members]]:
        """The groups that can run before the chosen ones, those among them, and those after."""
        following, leading = set[int](), set[int]()
        for members in order:
            if members in chosen or any(self.needs[n] & following for n in members):
                following |= members
        for members in reversed(order):
            if members in chosen or members & leading:
                leading.update(members, *(self.needs[n] for n in members))
        later = [members for members in order if members <= following]
        return (
            [members for members in order if not members <= following],
            [members for members in later if members <= leading],
            [members for members in later if not members <= leading],
        )

    def can_share(self, members: Members) -> bool:
        stages = self.program.stages
        written = {stages[n].result.buffer for n in members}
        read = {x for x in written if members.intersection(self.readers.get(x, ()))}
        return (
            len(members) <= MAX_STAGES
            and all(map(self.fits_tiles, members))
            and all(members.issuperset(self.writers[buffer]) for buffer in read)
            and not any(written.intersection(stages[n].tables) for n in members)
        )

    def fits_tiles(self, place: int) -> bool:
        nest = self.program.stages[place]
        reducer, first = nest.reducer, self.writers[nest.result.buffer][0] == place
        return (
            is_plain(nest, [x.in_memory for x in nest.buffers])
            and (first or nest.accumulate)
            and (nest.one_to_one or reducer.name == "sum")
            and (not reducer.ordered or (nest.scatters and nest.accumulate))
        )

    def has_small_tiles(self, members: Members) -> bool:
        return self.can_share(members) and self.draft(members).has_small_tiles

    def unstored(self, members: Members) -> list[Buffer]:
        written = dict.fromkeys(self.program.stages[n].result.buffer for n in sorted(members))
        own = (x for x in written if members.issuperset((*self.readers[x], *self.writers[x])))
        return [buffer for buffer in own if buffer not in self.program.results]

    def draft(self, members: Members) -> Group:
        """Without what a mask saves."""
        stages = tuple(self.program.stages[n] for n in sorted(members))
        named, loops = with_one_label(stages, _shared(stages))
        return Group(tuple(named), loops, tuple(self.unstored(members)))

    def cost(self, members: Members) -> float:
        if members not in self.costs:
            if len(members) == 1:
                cost = self.cost_alone(self.program.stages[min(members)])
            else:
                cost = self.cost_together(members) if self.can_share(members) else math.inf
            self.costs[members] = cost
        return self.costs[members]

    def cost_alone(self, nest: Nest) -> float:
        return KERNEL + traffic(nest.buffers, nest.terms)

    def cost_together(self, members: Members) -> float:
        return _cost(self.draft(members))

    def group(self, members: Members, skip: bool) -> Group:
        stages = [self.program.stages[n] for n in sorted(members)]
        if len(members) == 1 and not (self.can_share(members) and _gains_alone(stages[0])):
            return Group(tuple(stages))
        shared, unstored = _shared(stages), tuple(self.unstored(members))
        others = links(stages) if skip and any(map(has_mask, stages)) else ()
        for link in (link for link in others if link not in shared):
            named, (*loops, masked) = with_one_label(stages, [*shared, link])
            if found := limits(named, masked.label, dict(loops), unstored):
                return Group(tuple(named), tuple(loops), unstored, True, masked, found)
        return replace(self.draft(members), tiled=True)


def is_plain(nest: Nest, stored: Iterable[np.dtype]) -> bool:
    """Whether it has real numbers and no guards, as any kernel that runs tiles needs."""
    dtypes = {*map(dtype_of, subexpressions(nest.body)), *stored}
    real = all(dtype.kind in "biu" or dtype.char in "fd" for dtype in dtypes)
    return real and nest.terms > 0 and len(nest.loops) <= MAX_LOOPS and not nest.guards


def _gains_alone(nest: Nest) -> bool:
    """A reduction that uses its cells often, as a matrix product does, but is none."""
    often = nest.terms >= OFTEN * max(buffer.size for buffer in nest.buffers)
    floats = nest.dtype.kind == "f" and not nest.lookups
    return often and bool(nest.summed) and floats and not is_product(nest)


def is_product(nest: Nest) -> bool:
    return nest.reducer.name == "sum" and nest.flops_a_term == len(nest.reads) == 2


def _shared(stages: Sequence[Nest]) -> list[Link]:
    """The loops that tiles can cut."""
    whole = (link for link in links(stages) if link.everywhere)
    return [link for link in whole if all(map(_can_cut, stages, link.labels.values()))]


def with_one_label(stages: Sequence[Nest], chosen: Sequence[Link]) -> tuple[list[Nest], Loops]:
    """Each of these loops gets the same label in all the stages, and no other loop has it."""
    taken, relabelled = set[str](), list[Nest]()
    loops = tuple(Loop(reserve(link.loop.label, taken), link.loop.size) for link in chosen)
    for place, nest in enumerate(stages):
        pairs = zip(chosen, loops, strict=True)
        names = {link.labels[place]: loop.label for link, loop in pairs if place in link.labels}
        used = {*taken, *nest.sizes}
        names |= {x: reserve(x, used) for x in nest.sizes if x in taken and x not in names}
        relabelled.append(nest.relabelled(names))
    return relabelled, loops


def _can_cut(nest: Nest, label: str) -> bool:
    """Either each tile has cells of its own, or the tiles add to the result in turn."""
    adds = nest.reducer.name == "sum" and nest.dtype.kind == "f" and not nest.scatters
    return adds or label in nest.determined


def traffic(buffers: Iterable[Buffer], terms: int) -> float:
    """No more cells of a buffer are moved than there are terms."""
    sizes = (min(buffer.size, terms) * buffer.in_memory.itemsize for buffer in buffers)
    return sum(size * (3 if size > FAR else 1) for size in sizes)


def _cost(group: Group) -> float:
    tile, terms = group.tile_bytes, sum(nest.terms for nest in group.stages)
    spilled = 0 if tile <= NEAR else 0.25 if group.has_small_tiles else 1
    cost = traffic(group.buffers, terms) + 2 * spilled * traffic(group.unstored, terms)
    for nest in filter(is_product, group.stages):
        cost += UNPACKED * nest.terms * (min(map(bytes_of, nest.buffers)) > NEAR / 4)
    cost += sum(nest.terms for nest in group.stages if nest.tables and nest.summed)  # no prefetch
    sinks = ([x for x in group.stages if loop not in x.kept] for loop in group.loops)
    cost += PARTS * min((bytes_of(*(x.result.buffer for x in own)) for own in sinks), default=0)
    idle = (cost + terms) / volume(group.loops) ** 1.5  # with few tiles, threads have none
    return KERNEL + cost + idle
