"""A group of stages, rewritten for one tile.

A tile is one value of each `outer` loop, and a strip of values of one more. The tensors between the
stages shrink to that, and live in a thread's scratch memory. So does a copy of any other tensor's
part that lies the wrong way round for the lanes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

from tensorlab.codegen import source
from tensorlab.codegen.cpu.sweeps import (
    WIDTHS,
    Sweep,
    apart,
    best_sweep,
    copy_sweep,
    nearly_least,
    step,
)
from tensorlab.codegen.flat import merged, without_ones
from tensorlab.ir.expression import Access, Buffer, Const, Expr
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loop, Loops, Nest, fresh, own_cell, reserve, volume
from tensorlab.transforms.fusion import Group
from tensorlab.transforms.scatter import in_passes
from tensorlab.transforms.tiling import ceil_div


def plain_stages(group: Group, taken: set[str]) -> list[Nest]:
    """With scalar reducers, and so that no tensor in memory is both written and read."""
    stages = [
        part
        for nest in map(without_ones, group.stages)
        for part in ([nest] if nest.reducer.scalar else in_passes(nest, taken))
    ]
    read = {read.buffer for nest in stages for read in nest.reads}
    first = {nest.result.buffer: nest for nest in reversed(stages)}
    last = {nest.result.buffer: nest for nest in stages}
    both = (x for x in group.outputs if x in read)
    inside = {x: replace(x, name=reserve(f"{x.name}_tile", taken), held_as=None) for x in both}
    plain = []
    for nest in stages:
        buffer, every = nest.result.buffer, _every_cell(nest, group)
        steps = [nest]
        if buffer in read and first[buffer] is nest and (nest.accumulate or not nest.covers_result):
            steps.insert(0, replace(every, body=Const(0, buffer.dtype)))
        plain += [
            x.map_accesses(lambda y: replace(y, buffer=inside.get(y.buffer, y.buffer)))
            for x in steps
        ]
        if buffer in inside and last[buffer] is nest:
            plain.append(replace(every, body=Access(inside[buffer], every.result.axes)))
    return plain


def _every_cell(nest: Nest, group: Group) -> Nest:
    """A nest with a point for each cell of this one's result, under its labels where it can."""
    named = [*group.loops, *filter(None, [group.masked])]
    buffer, taken, loops = nest.result.buffer, {loop.label for loop in named}, list[Loop]()
    for axis, size in zip(nest.result.axes, buffer.shape, strict=True):
        loop = Loop(axis.plain or fresh("n", nest.sizes), size)
        shared = axis.plain and loop in named and loop not in loops
        loops.append(loop if shared else Loop(reserve(loop.label, taken), size))
    cell = replace(own_cell("", tuple(loops), buffer.dtype), buffer=buffer)
    return without_ones(Nest(tuple(loops), cell, cell))


class Option(NamedTuple):
    """A stage with its lanes along one loop."""

    cycles: float  # with those of the copies
    sweep: Sweep
    askew: list[Access]  # which must be copied, to run along the lanes


@dataclass
class Known:
    """What is the same in tiles that cut the same loops, wherever their lanes run."""

    within: list[Nest] = field(default_factory=list)  # each stage
    options: dict[tuple[Nest, Nest], list[Option]] = field(default_factory=dict)


class Tile:
    """`along` is the label that the lanes run across, in every tensor of the tile that has it."""

    def __init__(
        self,
        stages: Sequence[Nest],
        layouts: Mapping[str, Layout],
        outer: Loops,
        strip: Loop | None,
        along: str,
        register: int,
        masked: Loop | None,
        known: Known,
    ) -> None:
        self.outer, self.strip, self.register, self.known = outer, strip, register, known
        self.along, self.layouts = along, dict(layouts)
        self.sizes = {loop.label: 1 for loop in outer} | dict([strip] if strip else [])
        labels = {label for nest in stages for label in nest.sizes}
        self.start = fresh(f"{strip.label}_start", labels) if strip else ""
        self.given = {*(loop.label for loop in outer), self.start}  # what the tile gives a value
        self.named = {*self.given, *self.sizes, *([masked.label] if masked else [])}
        self.scratch: dict[str, Buffer] = {}
        self.cut: dict[str, list[bool]] = {}  # for each axis, whether the tile has only a part
        self.copies: dict[object, Buffer] = {}
        self.held: dict[str, Index] = {}  # copies that tiles can share, with what moves them
        self.sweeps: list[Sweep] = []
        read = {read.buffer.name for nest in stages for read in nest.reads}
        for place, nest in enumerate(stages):
            name = nest.result.buffer.name
            if name in read and name not in self.scratch:
                self.shrink(nest.result)
            if place == len(known.within):
                known.within.append(self.within(nest))
            self.add(known.within[place], source.about(nest))

    def shrink(self, cell: Access) -> None:
        sizes = self.sizes
        self.cut[cell.buffer.name] = [axis.plain in sizes for axis in cell.axes]
        pairs = zip(cell.axes, cell.buffer.shape, strict=True)
        shape = tuple(sizes.get(axis.plain or "", size) for axis, size in pairs)

        def suits(axis: int) -> tuple[bool, int, int]:
            return (
                cell.axes[axis].coefficient(self.along) == 1,
                min(shape[axis], self.register),
                axis,
            )

        axes = list(range(len(shape)))
        self.lay_out(replace(cell.buffer, shape=shape), axes, max(axes, key=suits, default=0))

    def lay_out(self, buffer: Buffer, order: list[int], lanes: int) -> None:
        """In scratch memory, with one axis innermost and filled up to whole blocks."""
        strides, length = [0] * len(order), 1
        for axis in sorted(order, key=lambda axis: axis == lanes)[::-1]:
            strides[axis], length = length, length * buffer.shape[axis]
            if axis == lanes:
                block = next((n for n in WIDTHS if n * self.register >= length), WIDTHS[-1])
                length = ceil_div(length, block * self.register) * block * self.register
                length += 2 * self.register * (length % 256 == 0)  # or rows would evict each other
        self.layouts[buffer.name] = Layout(buffer.shape, tuple(strides))
        self.scratch[buffer.name] = replace(buffer, shape=(length,))

    def within(self, nest: Nest) -> Nest:
        """The strip's label now counts from the tile's first value."""
        label = self.strip.label if self.strip else ""
        moved = nest.substitute({label: Index.of(label) + Index.of(self.start)})

        def access(old: Access) -> Access:
            if (name := old.buffer.name) not in self.cut:
                return old
            axes = zip(old.axes, self.cut[name], strict=True)
            return Access(old.buffer, tuple(self.split(x)[1] if cut else x for x, cut in axes))

        sizes = self.sizes
        loops = (*(Loop(x, sizes.get(x, size)) for x, size in nest.loops), Loop(self.start, 1))
        adds = nest.accumulate or not nest.one_to_one or not nest.determined >= sizes.keys()
        return replace(moved.map_accesses(access), loops=loops, accumulate=adds)

    def split(self, index: Index) -> tuple[Index, Index]:
        """The part that the tile fixes, and the rest."""
        fixed = tuple([term for term in index.terms if term[0] in self.given])
        rest = tuple([term for term in index.terms if term[0] not in self.given and term[1]])
        return Index(fixed, index.offset), Index(rest)

    def flat(self, access: Access) -> Access:
        buffer = access.buffer
        return Access(
            self.scratch.get(buffer.name, buffer), (self.layouts[buffer.name].address(access.axes),)
        )

    def add(self, nest: Nest, about: str) -> None:
        """With its lanes along whichever loop costs least, counting the copies that it needs."""
        flats = {x: self.flat(x) for x in (*nest.reads, nest.result)}
        flat = nest.map_accesses(flats.__getitem__)
        moves = isinstance(nest.body, Access) and not (nest.lookups or Sweep(flat).summed)
        if moves and nest.one_to_one:
            self.sweeps.append(replace(self.copying(flat), about=about))
            return

        if not (options := self.known.options.setdefault((nest, flat), [])):
            options += self.options(nest, flat, flats)
        options = sorted(options, key=lambda x: x.sweep.lanes.label not in ("", self.along))
        _, sweep, askew = nearly_least(options, lambda option: option.cycles)
        flat = sweep.nest
        after: list[Sweep] = []
        if askew and (lanes := sweep.lanes.loop):
            turned: dict[Expr, Expr] = {
                x: self.read_turned(nest, x, lanes) for x in askew if x != nest.result
            }
            nest = nest.map_leaves(lambda leaf: turned.get(leaf, leaf))
            if nest.result in askew:
                nest, back = self.write_turned(nest, lanes)
                after.append(back)
            flat = nest.map_accesses(self.flat)
        self.sweeps += [replace(sweep, nest=flat, about=about), *after]

    def options(self, nest: Nest, flat: Nest, flats: Mapping[Access, Access]) -> list[Option]:
        """Along each loop that fills a register. If none does: along no loop, and along each."""
        joined, turning = self.merged(flat), cache(partial(self.turning, nest))

        def along(flat: Nest, loop: Loop | None) -> Option:
            jumping = (x for x, y in flats.items() if loop and step(y, loop.label) not in (0, 1))
            askew = [x for x in jumping if loop and self.turnable(nest, x, loop)]
            turned = [flats[x] for x in askew]
            roomy = flat.result.buffer.name in self.scratch or nest.result in askew
            flat = joined if not askew and loop in joined.loops else flat
            sweep = best_sweep(flat, loop, self.register, roomy, turned)
            return Option(sweep.cycles + sum(map(turning, askew)), sweep, askew)

        loops = [(joined, loop) for loop in joined.loops if loop not in flat.loops]
        loops += [(flat, loop) for loop in flat.loops if loop.size > 1]
        loops = [x for x in loops if apart(*x)]
        if long := [x for x in loops if x[1].size >= self.register]:
            return [along(*x) for x in long]
        return [along(flat, None), *(along(*x) for x in loops)]

    def merged(self, flat: Nest) -> Nest:
        """Loops that act as one are merged, apart from those that the tile cuts."""
        ones = (loop.label for loop in flat.loops if loop.size == 1)
        return merged(flat, {*self.named, *ones})

    def copying(self, flat: Nest) -> Sweep:
        return copy_sweep(self.merged(flat), self.register, flat.result.buffer.name in self.scratch)

    def turnable(self, nest: Nest, access: Access, lanes: Loop) -> bool:
        """Whether a copy of the box around the tile's part could run along the lanes."""
        steps = sorted(axis.coefficient(lanes.label) for axis in access.axes)
        strip = self.strip.label if self.strip else ""
        on_strip = [self.split(axis)[1].plain for axis in access.axes if strip in axis.labels]
        looked_up = access.buffer in nest.tables or {*access.labels} - dict(nest.loops).keys()
        if looked_up or steps != [0] * (len(steps) - 1) + [1] or on_strip not in ([], [strip]):
            return False
        if access != nest.result or self.fills_box(nest):
            return True
        # The whole box is added to the result, so those of two tiles must not interleave.
        outer = {loop.label for loop in self.outer}
        apart = all(axis.plain or outer.isdisjoint(axis.labels) for axis in access.axes)
        return apart and nest.accumulate and nest.reducer.name == "sum"

    def fills_box(self, nest: Nest) -> bool:
        return nest.one_to_one and volume(nest.kept) == volume(self.box(nest, nest.result)[1])

    def box(self, nest: Nest, access: Access) -> tuple[tuple[Index, ...], Loops]:
        """For each axis, where the tile's part starts, and a loop through it."""
        taken, corner, loops = {*nest.sizes, *self.named}, list[Index](), list[Loop]()
        for fixed, rest in map(self.split, access.axes):
            low, high = rest.bounds(nest.sizes)
            label = rest.plain if sum(rest.plain in x.labels for x in access.axes) == 1 else None
            corner.append(fixed + low)
            loops.append(Loop(label or reserve("n", taken), high - low + 1))
        return tuple(corner), tuple(loops)

    def can_hold(self, access: Access) -> bool:
        """Whether the next tile may find a copy of this as it needs it."""
        return access.buffer.name not in self.scratch and self.start not in access.labels

    def turning(self, nest: Nest, access: Access) -> float:
        """Roughly what a copy costs each tile, in cycles."""
        shared = access != nest.result and self.can_hold(access)
        tiles = 1 if not shared else 32 if self.given.isdisjoint(access.labels) else 8
        return 0.5 * volume(self.box(nest, access)[1]) / tiles

    def new_copy(self, nest: Nest, access: Access, lanes: Loop) -> Nest:
        """The nest that copies the access's box to scratch memory, with the lanes innermost."""
        corner, loops = self.box(nest, access)
        name = fresh(f"{access.buffer.name}_by_{lanes.label}", self.layouts)
        cell = own_cell(name, loops, access.buffer.dtype)
        strides = self.layouts[access.buffer.name].strides
        order = sorted(range(len(loops)), key=lambda axis: -abs(strides[axis]))
        self.lay_out(cell.buffer, order, _axis_of(access, lanes))
        source = Access(access.buffer, tuple(map(Index.__add__, corner, cell.axes)))
        given = (Loop(label, 1) for label in source.labels if label in self.given)
        return Nest((*given, *loops), cell, source)

    def in_copy(self, nest: Nest, access: Access, copy: Buffer) -> Access:
        return Access(copy, tuple(map(Index.__sub__, access.axes, self.box(nest, access)[0])))

    def read_turned(self, nest: Nest, read: Access, lanes: Loop) -> Access:
        corner, loops = self.box(nest, read)
        key = read.buffer.name, corner, tuple(size for _, size in loops), _axis_of(read, lanes)
        masked = tuple(x.label in self.named for x in loops)  # then only a part may be copied
        if (key, masked) not in self.copies:
            copy = self.new_copy(nest, read, lanes)
            self.copies[key, masked], flat = copy.result.buffer, copy.map_accesses(self.flat)
            about = f"Copy the tile's part of {read.buffer.name}, with {lanes.label} innermost"
            self.sweeps.append(replace(self.copying(flat), about=about))
            if self.can_hold(read):
                self.held[copy.result.buffer.name] = flat.reads[0].axes[0]
        return self.in_copy(nest, read, self.copies[key, masked])

    def write_turned(self, nest: Nest, lanes: Loop) -> tuple[Nest, Sweep]:
        """The nest writing to a copy of its box, and the sweep that takes that to the result."""
        copy, fills = self.new_copy(nest, nest.result, lanes), self.fills_box(nest)
        if not fills:
            zeros = replace(copy, body=Const(0, copy.dtype)).map_accesses(self.flat)
            along = next(loop for loop in zeros.loops if step(zeros.result, loop.label) == 1)
            sweep = best_sweep(zeros, along, self.register, roomy=True)
            self.sweeps.append(replace(sweep, about="Start from zeros"))
        back = Nest(copy.loops, copy.reads[0], copy.result, nest.reducer, (), nest.accumulate)
        about = f"{'Add' if nest.accumulate else 'Copy'} that to {nest.result.buffer.name}"
        inside = self.in_copy(nest, nest.result, copy.result.buffer)
        sweep = self.copying(back.map_accesses(self.flat))
        return replace(nest, result=inside, accumulate=not fills), replace(sweep, about=about)


def _axis_of(access: Access, loop: Loop) -> int:
    return next(axis for axis, index in enumerate(access.axes) if loop.label in index.labels)
