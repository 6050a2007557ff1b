"""The stages that a fused kernel runs: the group's own, and the copies that feed them."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from tensorlab.codegen.cuda.steps import Stage
from tensorlab.ir.cost import live_ranges
from tensorlab.ir.expression import Access, Expr, dtype_of, substituted
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loop, Loops, Nest, own_cell, reserve, volume
from tensorlab.transforms.fusion import Group
from tensorlab.transforms.passes import Pass, passes
from tensorlab.transforms.skipping import limits

REUSE = 8  # an operand that is read this often for each cell is copied to shared memory first
Read = tuple[Access, Loops]  # with the loops that move it


class Schedule:
    """The stages of a group in the order in which a block runs them, whatever its tile."""

    def __init__(
        self,
        group: Group,
        streamed: Loop | None,
        layouts: Mapping[str, Layout],
        taken: set[str],
        usual: Mapping[str, int] | None = None,
    ) -> None:
        """It is arranged for the `usual` sizes of the loops that tiles cut, or else their own."""
        self.group, self.streamed, self.taken = group, streamed, taken
        self.loop_sizes = dict((*group.loops, *filter(None, [streamed])))
        self.usual = usual or self.loop_sizes
        self.layouts = {buffer.name: layouts[buffer.name] for buffer in group.buffers}
        stages = tuple(_fetched(list(_with_own_outputs(group, taken)), self._is_reused, taken))
        self.passes = (
            passes(stages, group.outputs, streamed, taken) if streamed else [Pass(stages, False)]
        )
        self.nests = nests = [nest for own in self.passes for nest in own.stages]
        cells = {nest.result.buffer.name: nest.result for nest in nests}
        self.tensors = {name: cell for name, cell in cells.items() if name not in self.layouts}
        self.loops: list[range] = []  # the stages that run for each chunk
        start = 0
        for own in self.passes:
            self.loops += [range(start, start + len(own.stages))] * own.by_chunks
            start += len(own.stages)
        live = live_ranges(nest.buffers for nest in nests)
        self.live = {name: self.through_loops(live[name]) for name in self.tensors}

    @cached_property
    def stages(self) -> list[Stage]:
        return [Stage(nest, self.layouts, self.usual) for nest in self.nests]

    def _is_reused(self, nest: Nest, read: Read) -> bool:
        loops, sizes = read[1], {x: self.usual.get(x, size) for x, size in nest.loops}
        depth = math.prod(sizes[loop.label] for loop in nest.summed if loop in loops)
        times = math.prod(sizes[loop.label] for loop in nest.loops if loop not in loops)
        return len(loops) > 1 and min(depth, times) >= REUSE

    @cached_property
    def rows(self) -> set[int]:
        """The lengths of the axes that a block holds whole, whatever its tile."""
        axes = (zip(x.axes, x.buffer.shape, strict=True) for x in self.tensors.values())
        return {size for pairs in axes for axis, size in pairs if axis.plain not in self.loop_sizes}

    def is_like(self, other: "Schedule") -> bool:
        """Whether the other's tiles are tiles of this one too."""
        ours, theirs = ([*x.loop_sizes, x.streamed is None] for x in (self, other))
        return ours == theirs

    def through_loops(self, live: range) -> range:
        """What is used both inside a loop and outside it must last through all of the loop."""
        for loop in self.loops:
            if (live.start in loop) != (live[-1] in loop):
                live = range(min(live.start, loop.start), max(live.stop, loop.stop))
        return live

    @cached_property
    def limits(self) -> tuple[Index, ...]:
        """A mask rules out every chunk in which one of these is negative throughout."""
        group, loop = self.group, self.streamed
        stored = (nest for nest in group.stages if nest.result.buffer in group.outputs)
        if loop is None or any(loop in nest.kept for nest in stored):
            return ()
        return limits(group.stages, loop.label, dict(group.loops), group.unstored)

    @property
    def visited(self) -> float:
        """About what share of the chunks they leave."""
        loops = self.loop_sizes.items()
        spots = np.random.default_rng(0).random((len(loops), 256))
        at = {label: spot * size for (label, size), spot in zip(loops, spots, strict=True)}
        margins = [sum(n * at[x] for x, n in limit.terms) + limit.offset for limit in self.limits]
        return float(np.mean(np.all(np.array(margins) >= 0, axis=0)))


def with_one_read(stages: Sequence[Nest], taken: set[str]) -> list[Nest]:
    """An operand that several stages go through is fetched once, which also links their loops."""
    uses = Counter(read for nest in stages for read in _reads(nest))
    return list(
        _fetched(stages, lambda x, read: uses[read] > 1 < x.terms == volume(read[1]), taken)
    )


def _reads(nest: Nest) -> list[Read]:
    """Those that only loops move, and that are no tables of positions."""
    sizes, reads = dict(nest.loops), dict.fromkeys(nest.reads)
    plain = (x for x in reads if sizes.keys() >= {*x.labels} and x.buffer not in nest.tables)
    return [(read, tuple(Loop(label, sizes[label]) for label in read.labels)) for read in plain]


def _fetched(
    stages: Sequence[Nest], pays: Callable[[Nest, Read], bool], taken: set[str]
) -> Iterator[Nest]:
    """With a stage that copies an operand into the tile, before the first for which that pays."""
    written, copies = {nest.result.buffer for nest in stages}, dict[Read, Access]()
    for nest in stages:
        for read in (x for x in _reads(nest) if x[0].buffer not in written and x not in copies):
            if pays(nest, read):
                cell, loops = read
                name = reserve(f"{cell.buffer.name}_tile", taken)
                copies[read] = own_cell(name, loops, dtype_of(cell))
                yield Nest(loops, copies[read], cell)
        own: dict[Expr, Expr] = {read[0]: copies[read] for read in _reads(nest) if read in copies}
        yield replace(nest, body=substituted(nest.body, own)) if own else nest


def _with_own_outputs(group: Group, taken: set[str]) -> Iterator[Nest]:
    """An output that later stages read is made in the tile, and copied out from there."""
    read = {read.buffer for nest in group.stages for read in nest.reads}
    both = (x for x in group.outputs if x in read)
    inside = {x: replace(x, name=reserve(f"{x.name}_tile", taken), held_as=None) for x in both}
    for nest in group.stages:
        own = nest.map_accesses(
            lambda x: Access(inside[x.buffer], x.axes) if x.buffer in inside else x
        )
        yield own
        if nest.result.buffer in inside:
            yield Nest(nest.kept, nest.result, own.result, source=nest.source)
