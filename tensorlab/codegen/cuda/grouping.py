"""Decide which stages share a kernel on the GPU, by the CPU's transforms and the GPU's costs.

Blocks cannot wait for each other, and atomic additions would round differently in each run. So a
block must own every cell that it stores. Where a backward pass sums one tensor along two loops, as
attention's does for dK and dQ, each sum gets a kernel that computes the tensor again.
"""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tensorlab.codegen.choices import chosen
from tensorlab.codegen.cuda import fused
from tensorlab.codegen.cuda.fused import Fused, best_tile
from tensorlab.codegen.cuda.kernel_printer import RESERVED
from tensorlab.codegen.cuda.schedule import Schedule, with_one_read
from tensorlab.codegen.cuda.steps import INSTRUCTIONS, LOADS, work
from tensorlab.codegen.flat import without_ones
from tensorlab.codegen.job import Job
from tensorlab.codegen.source import ALWAYS_RESERVED, with_safe_names
from tensorlab.ir.cost import bytes_of
from tensorlab.ir.expression import Access, Buffer, Const, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest, copying, fresh, reserve, volume
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import Reducer
from tensorlab.transforms.fusion import (
    NEAR,
    Graph,
    Group,
    Members,
    is_plain,
    is_product,
    traffic,
    with_one_label,
    worth_fusing,
)
from tensorlab.transforms.inline import compared, inlined, put_back
from tensorlab.transforms.linking import Link, links
from tensorlab.transforms.picking import with_masks_for_picks
from tensorlab.transforms.recompute import Repeat, repeated, repeats

# Costs are in cycles of one multiprocessor. They are an H100's, from its data sheet.
LAUNCH = 500_000  # a few microseconds of all of them
MEMORY_BYTES = 13  # that one gets from global memory in a cycle
PRODUCT_TERMS = {2: 1000, 4: 90, 8: 45}  # in a cycle of a tuned product, by the size of a cell
UNAFFORDABLE = 1 << 30  # bytes of one tensor, which it is worth much time not to store
SPLIT_FROM = 8192  # terms of one block, roughly
MOST_STREAMED = 2  # of the longest loops are tried for taking in chunks


class Together(NamedTuple):
    """Stages that share a kernel."""

    plan: Fused
    buffers: tuple[Buffer, ...]  # its arguments, under the job's names
    checks: list[Nest]  # to run first: they say whether it may skip what a mask rules out
    cycles: float  # with the checks, and without waiting for memory
    terms: int
    streamed: Link | None


@dataclass(frozen=True)
class Known:
    """The groups that have been planned, of which a job's rewritings have most in common.

    It only saves time, so any two are equal, and a cache takes no notice of it.
    """

    groups: dict[object, Together | None] = field(default_factory=dict, compare=False)


class Rewriting(NamedTuple):
    """More work that pays only if a large tensor then need not be stored."""

    masks: bool  # pick by masks, and not by look-ups
    repeats: list[Repeat] | None = None  # of the stages behind a huge tensor
    costly: frozenset[str] = frozenset()  # computed by each reader, such as a softmax's terms


def rewritten(job: Job) -> Job:
    """With the stages that suit fusion."""
    if not _fuses(job):
        return job
    stages, known = functools.cache(inlined), Known()

    def program(way: Rewriting) -> Program:
        own = stages(with_masks_for_picks(job.program) if way.masks else job.program)
        own = repeated(own, way.repeats) if way.repeats else own
        return put_back(own, way.costly) if way.costly else own

    def graph(way: Rewriting) -> BlockGraph:
        return _fused(replace(job, program=program(way), rung=None), known)

    def best() -> Rewriting:
        ways = [Rewriting(False), Rewriting(True)]
        unfused = [BlockGraph(replace(job, program=program(way)), known) for way in ways]
        ways += [way._replace(repeats=repeats(x)) for way, x in zip(ways, unfused, strict=True)]
        way = min(ways, key=lambda way: graph(way).total_cost)
        return min(way, way._replace(costly=graph(way).alone), key=lambda x: graph(x).total_cost)

    way = chosen(job.choices, "rewriting", stages(job.program).stages, best)
    return replace(job, program=program(way))


def grouped(job: Job) -> list[Nest | Together]:
    """In an order in which they can run: the stages that stay on their own, and the others."""
    if not _fuses(job):
        return list(job.program.stages)
    job, stages = replace(job, rung=None), job.program.stages
    graph = chosen(job.choices, "groups", stages, lambda: _fused(job, Known()))
    if graph.job != job:
        graph = BlockGraph(job, Known()).grouped_like(graph) or _fused(job, Known())
    return [graph.together.get(x) or stages[min(x)] for x in graph.order]


def unaffordable(job: Job, buffers: Iterable[Buffer]) -> int:
    """The bytes of traffic that it would be worth not to store these."""
    given = {x.name for x in (*job.program.inputs, *job.program.results)}
    sizes = (bytes_of(x) for x in buffers if x.name not in given)
    return 30 * sum(size for size in sizes if size > UNAFFORDABLE)


def _fuses(job: Job) -> bool:
    worth = chosen(job.choices, "fuse", (), lambda: worth_fusing(job.program))
    return job.fuse and job.rung in (None, "tuned") and worth


@functools.lru_cache(maxsize=8)  # the job that was chosen is asked for again
def _fused(job: Job, known: Known) -> "BlockGraph":
    graph = BlockGraph(job, known)
    graph.fuse()
    return graph


class BlockGraph(Graph):
    def __init__(self, job: Job, known: Known) -> None:
        super().__init__(job.program)
        self.known = known.groups
        self.layouts, self.exact = job.layouts, compared(job.program)
        self.job, self.changing = job, job.choices.changing if job.choices else ()
        self.together: dict[Members, Together] = {}
        self.flag = Buffer(fresh("spoilt", self.layouts), (1,), np.dtype(bool))

    def fuse(self) -> None:
        """First all the stages that large tensors join. A part of those might not pay on its own,
        as when attention's scores would be computed twice only to store its weights."""
        for buffer in self.between:
            places, pending = set[int](), [buffer]
            while pending and len(places) < len(self.program.stages):
                users = {*self.writers[pending[-1]], *self.readers[pending.pop()]} - places
                places |= users
                touched = (x for n in users for x in self.program.stages[n].buffers)
                pending += (x for x in touched if self.writers[x] and x.size >= buffer.size)
            self.merge(places)
        super().fuse()
        for buffer in (x for x in self.between if bytes_of(x) > NEAR):  # to read it only once
            self.merge(self.readers[buffer])

    @property
    def total_cost(self) -> float:
        return sum(map(self.cost, self.order))

    @property
    def alone(self) -> frozenset[str]:
        """The tensors that get a kernel of their own."""
        stages = (self.program.stages[min(x)] for x in self.order if len(x) == 1)
        return frozenset(nest.result.buffer.name for nest in stages)

    def fits_tiles(self, place: int) -> bool:
        nest = self.program.stages[place]
        reducer, alone = nest.reducer, self.writers[nest.result.buffer] == [place]
        return (
            is_plain(nest, [buffer.dtype for buffer in nest.buffers])
            and (alone and nest.covers_result and not nest.accumulate and not reducer.ordered)
            and (reducer.scalar or (reducer.position is not None and volume(nest.summed) > 1))
        )

    def has_small_tiles(self, members: Members) -> bool:
        return self.cost(members) < sum(self.cost(Members([place])) for place in members)

    def cost_alone(self, nest: Nest) -> float:
        """A few long sums leave most of the GPU idle, until they are split with one more launch."""
        summed = volume(nest.summed)
        terms = max(nest.terms, fused.BUSY_BLOCKS * min(summed, SPLIT_FROM))
        cycles = terms * (work(nest) / INSTRUCTIONS + len(nest.reads) / LOADS)
        cycles += LAUNCH * (summed > SPLIT_FROM and volume(nest.kept) < fused.BUSY_BLOCKS)
        if is_product(nest):
            narrowest = min(buffer.in_memory.itemsize for buffer in nest.buffers)
            cycles = nest.terms / PRODUCT_TERMS.get(narrowest, PRODUCT_TERMS[4])
        return LAUNCH + cycles + self.waiting(nest.buffers, nest.terms)

    def cost_together(self, members: Members) -> float:
        stages = tuple(self.program.stages[n] for n in sorted(members))
        exact = tuple(nest.result.buffer.name in self.exact for nest in stages)
        if (key := (stages, *self.unstored(members), exact, self.flag)) not in self.known:
            self.known[key] = self.planned(members)
        if (together := self.known[key]) is None:
            return math.inf
        self.together[members] = together
        waiting = self.waiting(tuple(x for x in together.buffers if x != self.flag), together.terms)
        return LAUNCH + together.cycles + waiting

    def planned(self, members: Members) -> Together | None:
        plans = [
            (group, link, best_tile(schedule, self.changing))
            for group, link in self.drafts(members)
            if (schedule := self.safely_named(group, link))
            if schedule.rows.isdisjoint(self.changing)
        ]
        return self.with_checks(*min(plans, key=lambda x: x[2].cycles)) if plans else None

    def grouped_like(self, other: "BlockGraph") -> "BlockGraph | None":
        """With the groups and tiles of the program at other sizes, if they are right at these."""
        self.order = other.order
        for members in (x for x in self.order if x in other.together):
            like = other.together[members]
            group, link = next(self.drafts(members, like))
            schedule = self.safely_named(group, link, like.plan.schedule.usual)
            if not (schedule and self.can_share(members) and schedule.is_like(like.plan.schedule)):
                return None
            if not (plan := Fused(schedule, like.plan.tile)).fits:
                return None
            self.together[members] = self.with_checks(group, link, plan, bool(like.checks))
        return self

    def with_checks(
        self, group: Group, link: Link | None, plan: Fused, skips: bool | None = None
    ) -> Together:
        """Unless it is told, it skips what a mask rules out if that pays for the checks."""
        cycles, checks = plan.cycles, _finite_checks(group.inputs, self.flag)
        checking = sum(LAUNCH + self.cost_alone(nest) for nest in checks)
        can_skip = checks and plan.schedule.limits
        if can_skip and (_pays_to_skip(plan, checking) if skips is None else skips):
            cycles = min(cycles, cycles * plan.schedule.visited + checking)
            plan = replace(
                plan, spoilt=replace(self.flag, name=reserve("spoilt", plan.schedule.taken))
            )
        arguments = (*group.inputs, *[self.flag] * bool(plan.spoilt), *group.outputs)
        terms = sum(nest.terms for nest in group.stages)
        return Together(plan, arguments, checks if plan.spoilt else [], cycles, terms, link)

    def waiting(self, buffers: tuple[Buffer, ...], terms: int) -> float:
        return (traffic(buffers, terms) + unaffordable(self.job, buffers)) / MEMORY_BYTES

    def drafts(
        self, members: Members, like: Together | None = None
    ) -> Iterator[tuple[Group, Link | None]]:
        """With whole rows, and then with one of the longest loops in chunks. If there is a kernel
        to be like, the loop that it takes in chunks comes first."""
        stages = with_one_read(
            [without_ones(self.program.stages[n]) for n in sorted(members)], {*self.layouts}
        )
        copies = (x.result.buffer for x in stages if x.result.buffer.name not in self.layouts)
        unstored = (*copies, *self.unstored(members))
        found = links(stages)
        owned = [
            link
            for link in found
            if link.everywhere and all(x in stages[n].determined for n, x in link.labels.items())
        ]
        others = [x for x in found if x not in owned]
        same = (x for x in others if like and like.streamed and x.labels == like.streamed.labels)
        long = (x for x in others if x.loop.size > fused.LEAST_CHUNK)
        ranked = sorted(long, key=lambda x: (x.loop.size not in self.changing, -x.loop.size))
        for link in (*same, None, *ranked[:MOST_STREAMED]):
            named, loops = with_one_label(stages, [*owned, *filter(None, [link])])
            yield Group(tuple(named), loops, unstored), link

    def safely_named(
        self, group: Group, link: Link | None, usual: Mapping[str, int] | None = None
    ) -> Schedule | None:
        """The last of the group's loops is the one that it streams, if it streams any. None if it
        would compute twice a value that must equal itself."""
        given = Program(group.inputs, group.stages)
        safe = with_safe_names(given, RESERVED)
        names = dict(zip(given.buffers, safe.buffers, strict=True))
        pairs = zip(given.stages, safe.stages, strict=True)
        labels = {x: y for old, new in pairs for x, y in zip(old.sizes, new.sizes, strict=True)}
        loops = [Loop(labels[label], size) for label, size in group.loops]
        streamed = loops.pop() if link else None
        schedule = Schedule(
            Group(safe.stages, tuple(loops), tuple(names[x] for x in group.unstored)),
            streamed,
            {names[x].name: self.layouts[x.name] for x in group.buffers},
            {*RESERVED, *ALWAYS_RESERVED, *labels.values(), *(x.name for x in safe.buffers)},
            usual,
        )
        times = Counter(nest.result.buffer for nest in schedule.nests)
        twice = any(times[names[x]] > 1 for x in group.written if x.name in self.exact)
        return None if twice else schedule


def _pays_to_skip(plan: Fused, checking: float) -> bool:
    return plan.cycles * (1 - plan.schedule.visited) > checking


def _finite_checks(inputs: tuple[Buffer, ...], flag: Buffer) -> list[Nest]:
    """Together they set the flag if any value is infinite or NaN: then 0 times it is not 0."""
    checks: list[Nest] = []
    for every in (copying(x, x) for x in inputs if x.dtype.kind == "f"):
        zero = Const(0, every.dtype)
        spoilt = op("not_equal", op("multiply", zero, every.body), zero)
        cell = Access(flag, (Index(),))
        checks.append(Nest(every.loops, cell, spoilt, Reducer("max"), accumulate=bool(checks)))
    return checks
