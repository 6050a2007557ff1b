"""What fusion does to an operation: which lines share a kernel, what is never stored, and the tile.

Nothing is compiled. Choosing a kernel's tile is slow, so it waits until `tile` is asked for.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.codegen.cpu.fused import Fused, choose_fused
from tensorlab.codegen.cpu.machine import thread_count
from tensorlab.codegen.cpu.schedules import in_groups
from tensorlab.codegen.job import Job
from tensorlab.ir.cost import Cost, bytes_of, held_at_peak, steps_by_stage
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest
from tensorlab.ir.regions import Box, Cell, length
from tensorlab.runtime.runner import automatic
from tensorlab.transforms.fusion import Group


class Span(NamedTuple):
    """What a tile uses of one axis: `moving` at its values, plus any number in `rest`."""

    moving: Index  # in the shared labels
    rest: range

    def within(self, tile: Mapping[str, range], size: int) -> range:
        """The shortest run of equal steps that has all those positions."""
        first = self.moving.at({label: values[0] for label, values in tile.items()})
        low, high = self.moving.bounds({label: length(values) for label, values in tile.items()})
        steps = [by for label, by in self.moving.terms if length(tile[label]) > 1]
        step = math.gcd(*steps, self.rest.step * (length(self.rest) > 1)) or 1
        start, last = first + low + self.rest[0], first + high + self.rest[-1]
        return range(max(start, start % step), min(last + 1, size), step)


Use = tuple[Span, ...]
STORED, IN_TILES, INLINED = "stored", "never stored", "inlined"


@dataclass(frozen=True)
class Kernel:
    """One fused kernel.

    Attributes:
        lines: Its lines, counted from 1. For a spec, these are the pairwise steps.
        shared: The loops that its tiles can cut, with their sizes.
        stored: The tensors that it writes to memory.
        in_tiles: The tensors of which only a tile's part ever exists.
        inlined: The tensors that never exist, because each cell is computed where it is used.
        bytes: What it reads and writes in memory, with each tensor counted once.
    """

    lines: tuple[int, ...]
    shared: dict[str, int]
    stored: tuple[str, ...]
    in_tiles: tuple[str, ...]
    inlined: tuple[str, ...]
    bytes: int
    uses: dict[str, list[Use]] = field(repr=False, compare=False)  # by the name of a buffer
    fates: dict[str, str] = field(repr=False, compare=False)  # of the buffers that it computes
    group: Group = field(repr=False, compare=False)
    job: Job = field(repr=False, compare=False)

    @cached_property
    def schedule(self) -> Fused | None:
        taken = {buffer.name for buffer in self.job.program.buffers}
        return choose_fused(self.group, self.job.layouts, taken) if self.group.tiled else None

    @property
    def tile(self) -> dict[str, int]:
        """How many values of each shared loop a tile has, on this computer."""
        return self.shared | (self.schedule.tile.sizes if self.schedule else {})

    @property
    def tile_memory(self) -> int:
        """In bytes: the tiles that all the threads hold, and the partial sums that they add to."""
        if (plan := self.schedule) is None:
            return 0
        return min(thread_count(), plan.tasks) * plan.scratch + bytes_of(*plan.partials.values())

    def tile_at(self, buffer: Buffer, cell: Cell, sizes: Mapping[str, int]) -> dict[str, range]:
        """Of the tiles that have these sizes, the first that uses the cell."""
        point: dict[str, int] = {}
        for (moving, rest), at in zip(self.uses[buffer.name][0], cell, strict=True):
            for label, by in sorted(moving.terms, key=lambda term: -abs(term[1])):
                value = min(max((at - rest.start) // by, 0), self.shared[label] - 1)
                at -= by * point.setdefault(label, value)
        starts = {label: point.get(label, 0) // size * size for label, size in sizes.items()}
        return {x: range(n, min(n + sizes[x], self.shared[x])) for x, n in starts.items()}

    def parts(self, buffer: Buffer, tile: Mapping[str, range]) -> list[Box]:
        """The cells of a tensor that one tile uses."""
        boxes = (
            tuple(span.within(tile, size) for span, size in zip(use, buffer.shape, strict=True))
            for use in self.uses.get(buffer.name, ())
        )
        return [box for box in boxes if all(box)]


@dataclass(frozen=True)
class Fusion:
    """What `e.cost.fused` gives: the operation as it runs with fusion.

    Attributes:
        kernels: The kernels, in the order that they run.
        unstored: The names of the tensors that are never stored whole.
        bytes: What the kernels read and write in memory.
        peak_memory: The most bytes of whole tensors at once. The tiles come on top of this.
        runs: Whether your call takes this route. It does not where small work is interpreted.
    """

    kernels: tuple[Kernel, ...]
    unstored: tuple[str, ...]
    bytes: int
    peak_memory: int
    unit: str  # what the kernels' `lines` count: "line", or for a spec, "step"
    backend: str  # that `run` uses
    runs: bool

    @property
    def changes_anything(self) -> bool:
        return any(x.group.stages[1:] or x.inlined for x in self.kernels)

    def kernel_of(self, buffer: Buffer) -> Kernel | None:
        """The one that computes a tensor, or else the first that reads it."""
        users = [kernel for kernel in self.kernels if buffer.name in kernel.uses]
        return min(users, key=lambda kernel: buffer.name not in kernel.fates, default=None)

    @cached_property
    def fates(self) -> dict[str, str]:
        """For each buffer that no kernel stores, by name: IN_TILES or INLINED."""
        pairs = [pair for kernel in self.kernels for pair in kernel.fates.items()]
        stored = {name for name, fate in pairs if fate == STORED}
        return {name: fate for name, fate in pairs if name not in stored}


@dataclass(frozen=True)
class CostWithFusion(Cost):
    """What `e.cost` gives. Its bytes and memory are for one step at a time, as with `fuse=False`.

    Attributes:
        flops: The arithmetic operations, in the contraction order that runs.
        naive_flops: The same, for one nest of loops.
        bytes: What is read and written, with each tensor counted once in each step.
        largest_intermediate: In bytes.
        peak_memory: The most bytes that intermediates and the result hold at once.
        steps: The pairwise steps, each with its `formula`, `shape`, `flops` and `bytes`.
        lines: A program's lines, each with its `name`, `flops` and `flops_in_symbols`.
        flops_in_symbols: A formula in which each label stands for its size. A label that comes
            again with another size is `i₂` there.
        peak_in_symbols: The same for the memory. Other sizes can move the peak to another line.
        symbols: The size of each symbol, so that `peak_in_symbols.at(symbols)` is a number.
        fused: The cost with fusion.
    """

    operation: Operation = field(repr=False, compare=False)

    @cached_property
    def fused(self) -> Fusion:
        return fusion(self.operation)


def with_fusion(costs: Cost, operation: Operation) -> CostWithFusion:
    return CostWithFusion(**vars(costs), operation=operation)


def fusion(operation: Operation, rows: Sequence[int] = ()) -> Fusion:
    """`rows` has a number for each line of the listing, if they do not count from 1."""
    job, groups = in_groups(replace(operation.job, fuse=True))
    steps = _Steps(operation, job)
    numbers, names = _lines(operation, rows)
    kernels = []
    for group in map(_with_loops, reversed(groups)):
        made, uses = steps.within(group)
        own = sorted(
            {x.result.buffer.name for x in made} & names.keys(), key=steps.places.__getitem__
        )
        fates = {x.result.buffer.name: INLINED for x in made if x.result.buffer.name in steps.gone}
        for buffer in group.written:
            fates[steps.name(buffer)] = IN_TILES if buffer in group.unstored else STORED
        kernels.append(
            Kernel(
                lines=tuple(sorted({numbers[id(x)] for x in made if id(x) in numbers})),
                shared=dict(group.loops),
                stored=tuple(names.get(x.name, x.name) for x in group.outputs),
                in_tiles=tuple(names[name] for name in own if fates.get(name) == IN_TILES),
                inlined=tuple(names[name] for name in own if fates.get(name) == INLINED),
                bytes=bytes_of(*group.buffers),
                uses=uses,
                fates=fates,
                group=group,
                job=job,
            )
        )
    stored = {steps.name(buffer) for group in groups for buffer in group.buffers}
    backend = operation.options.backend
    backend = automatic(operation.job) if backend == "auto" else backend
    return Fusion(
        kernels=tuple(reversed(kernels)),
        unstored=tuple(names[x] for x in steps.places if x in names and x not in stored),
        bytes=sum(kernel.bytes for kernel in kernels),
        peak_memory=bytes_of(*held_at_peak(job.program, [group.buffers for group in groups])),
        unit="line" if _in_lines(operation) else "step",
        backend=backend,
        runs=backend == "cpu" and operation.options.fuse,
    )


def _with_loops(group: Group) -> Group:
    """A lone stage shares the loops that choose its cell with whatever is inlined into it."""
    if group.tiled:
        return group
    (nest,) = group.stages
    return replace(group, loops=tuple(loop for loop in nest.kept if loop.size > 1 and nest.terms))


def _in_lines(operation: Operation) -> bool:
    return any(nest.source for nest in operation.program.stages) and bool(operation.listing)


def _lines(operation: Operation, rows: Sequence[int]) -> tuple[dict[int, int], dict[str, str]]:
    """The line of each step, by its id, and the name that a reader knows each buffer by."""
    steps = operation.plan.steps
    if not _in_lines(operation):
        names = {nest.result.buffer.name: nest.result.buffer.name for nest in steps.stages}
        return {id(nest): number for number, nest in enumerate(steps.stages, 1)}, names
    assert operation.listing is not None
    lines, split = operation.listing.lines, dict(steps_by_stage(steps, operation.program))
    numbered = zip(rows or range(1, len(lines) + 1), lines, strict=True)
    numbers = {id(x): n for n, line in numbered for at in line.stages for x in split.get(at, ())}
    return numbers, {line.buffer.name: line.name for line in lines}


class _Steps:
    """Finds the steps, as they were before inlining, in the stages that run.

    The groups must come last to first, because a stage that inlining made goes with its reader.
    """

    def __init__(self, operation: Operation, job: Job) -> None:
        self.writers = _by_result(operation.plan.steps.stages)
        self.places = {name: place for place, name in enumerate(self.writers)}
        self.stages = _by_result(job.program.stages)
        self.waiting = {name: reversed(nests) for name, nests in self.stages.items()}
        self.gone = self.writers.keys() - self.stages.keys()
        self.parts = self.stages.keys() - self.writers.keys()
        self.by_line = defaultdict[tuple[str, int | None], list[Nest]](list)
        for nest in operation.plan.steps.stages:
            self.by_line[nest.result.buffer.name, _line(nest)].append(nest)
        self.owners = {name: name for name in self.writers}

    def name(self, buffer: Buffer) -> str:
        """A huge tensor that is computed again goes by its first name."""
        first = re.sub(r"_again\d*$", "", buffer.name)
        return first if buffer.name in self.parts else buffer.name

    def within(self, group: Group) -> tuple[list[Nest], dict[str, list[Use]]]:
        """The steps that it computes, and how a tile uses each buffer."""
        shared, made = dict(group.loops), list[Nest]()
        uses: dict[str, dict[Use, None]] = defaultdict(dict)

        def note(access: Access, sizes: Mapping[str, int], labels: Mapping[str, str]) -> None:
            use = tuple(_span(axis, sizes, labels) for axis in access.axes)
            uses[self.name(access.buffer)][use] = None

        for nest in group.stages:
            for access in (nest.result, *nest.reads) if nest.terms else ():
                note(access, nest.sizes, {label: label for label in shared})
        for nest in reversed(group.stages):
            name, read = self.name(nest.result.buffer), {self.name(x.buffer) for x in nest.reads}
            owner = self.owners.get(name, name)
            self.owners |= {x: owner for x in read if x not in self.owners}
            before = next(self.waiting[nest.result.buffer.name])  # with the step's labels
            pairs = zip(before.loops, nest.loops, strict=False)
            renamed = {old: new.label for old, new in pairs if new.label in shared}
            first = before is self.stages[nest.result.buffer.name][0]
            for step in self.steps_of(nest, owner, first):
                made += [step] * (owner == name or _line(step) == _line(nest))
                labels = {loop.label: renamed[loop] for loop in step.loops if loop in renamed}
                for cell in self.inlined(step, nest):
                    made += self.writers[cell.buffer.name]
                    if step.terms:
                        note(cell, step.sizes, labels)
        return made, {name: list(own) for name, own in uses.items()}

    def steps_of(self, stage: Nest, owner: str, first: bool) -> list[Nest]:
        """Of several lines that add to a tensor, its `first` stage has all that have no stage."""
        steps = self.writers.get(owner, [])
        own = self.by_line.get((owner, _line(stage)), steps[-1:])
        if not first or owner != self.name(stage.result.buffer):
            return own
        others = {_line(x) for x in self.stages.get(owner, [])[1:]} - {_line(stage)}
        return [step for step in steps if _line(step) not in others]

    def inlined(self, step: Nest, stage: Nest) -> list[Access]:
        """The cells that a step read, and that this one of its stages computes in their place.

        Those are the ones whose sources it reads. Any whose sources no stage reads go to the last.
        """
        cells = list(found := dict.fromkeys(x for x in step.reads if x.buffer.name in self.gone))
        if not cells:
            return []
        for cell in cells:
            new = [x for x in self.sources(cell) if x.buffer.name in self.gone and x not in found]
            found |= dict.fromkeys(new)
            cells += new
        here, elsewhere = {self.name(x.buffer) for x in stage.reads}, set[str]()
        for name in self.made_for(stage):
            elsewhere.update(self.name(x.buffer) for x in self.stages[name][0].reads)
        last = self.name(stage.result.buffer) == step.result.buffer.name
        for name in sorted({cell.buffer.name for cell in cells}, key=self.places.__getitem__):
            nest = self.writers[name][0]
            reads = {x.buffer.name for x in nest.reads}
            ours = reads & here or (not reads & elsewhere if last else _line(nest) == _line(stage))
            (here if ours else elsewhere).add(name)
        return [cell for cell in cells if cell.buffer.name in here]

    def made_for(self, stage: Nest) -> Iterator[str]:
        """The buffers that inlining made for parts of this stage."""
        made = {x.buffer.name for x in stage.reads} & self.parts
        while made:
            yield from made
            made = {x.buffer.name for name in made for x in self.stages[name][0].reads} & self.parts

    def sources(self, cell: Access) -> Iterator[Access]:
        """What an inlined cell is computed from, under its reader's labels."""
        nest = self.writers[cell.buffer.name][0]
        values = {x.plain: y for x, y in zip(nest.result.axes, cell.axes, strict=True) if x.plain}
        for read in (x for x in nest.reads if values.keys() >= set(x.labels)):
            yield Access(read.buffer, tuple(axis.substitute(values) for axis in read.axes))


def _by_result(stages: Sequence[Nest]) -> dict[str, list[Nest]]:
    writers = defaultdict[str, list[Nest]](list)
    for nest in stages:
        writers[nest.result.buffer.name].append(nest)
    return dict(writers)


def _line(nest: Nest) -> int | None:
    return nest.source.line if nest.source else None


def _span(axis: Index, sizes: Mapping[str, int], shared: Mapping[str, str]) -> Span:
    """`shared` has the group's name for each label that is a shared loop."""
    rest = Index(tuple(term for term in axis.terms if term[0] not in shared), axis.offset)
    moving = Index(tuple((shared[label], by) for label, by in axis.terms if label in shared))
    low, high = rest.bounds(sizes)
    step = math.gcd(*(by for label, by in rest.terms if sizes[label] > 1)) or 1
    return Span(moving, range(low, high + 1, step))
