"""What stands around a fused kernel's stages: its names, its arguments and the loop over tiles.

Sizes and strides are arguments, so one compiled kernel serves many shapes.
"""

import textwrap

from tensorlab.codegen.cpu.fused import ENDS, Fused
from tensorlab.codegen.cpu.kernel import BLOCK_FUNCTIONS
from tensorlab.codegen.cpu.machine import SLICE_CYCLES
from tensorlab.codegen.source import Lines, identifiers
from tensorlab.ir.expression import Access
from tensorlab.ir.index import Index
from tensorlab.ir.nest import reserve, volume

RESERVED = {
    *["kernel", "first", "last", "tile", "tiles", "flag", "turned", "whole", "interrupted"],
    *BLOCK_FUNCTIONS,
}


class Frame(Lines):
    def __init__(self, plan: Fused) -> None:
        super().__init__()
        self.depth = 2  # that of a stage
        self.plan, self.tile = plan, plan.tile
        self.arrays = [*(buffer.name for buffer in plan.buffers), *plan.slots]
        self.taken = set(RESERVED)
        labels = (label for sweep in plan.sweeps for label in sweep.nest.sizes)
        self.label = identifiers((*labels, plan.part), self.taken)
        if plan.masked:
            stem = self.label[plan.masked.label]
            self.label |= {end: reserve(f"{stem}_{end.strip()}", self.taken) for end in ENDS}
        self.array = identifiers(self.arrays, self.taken)
        self.numbers: dict[str, int] = {}
        self.names: dict[object, str] = {}
        self.corners: dict[str, str] = {}  # where a tile's part of a tensor starts
        self.given = {*self.tile.given, plan.part}
        self.strip = self.tile.strip.label if self.tile.strip else None
        self.columns = [x.label for x in self.tile.outer]
        self.columns += [self.tile.start, self.strip] if self.strip else []
        self.columns += ENDS if plan.masked else ()
        self.columns += [plan.part] if plan.partials or not self.columns else []
        self.interruptible = plan.cycles > 2 * SLICE_CYCLES[1] * plan.tasks
        self.long_tiles = plan.cycles > 2 * SLICE_CYCLES[1] * volume(plan.cut)

    def source(self) -> str:
        """The lines that have been added so far, inside the loop over tiles."""
        stages, self.lines, self.depth = self.lines, [], 0
        arrays, stored = list(self.array.values()), len(self.plan.buffers)
        self.add("def kernel(")
        for about, names in (
            ("Tensors in memory", arrays[:stored]),
            ("One tile's part of a tensor, in this thread's scratch memory", arrays[stored:]),
            ("Which tiles to compute", ["first", "last"]),
            ("Sizes and strides: A_i is how far A moves when i takes a step", list(self.numbers)),
            ("Where each tile lies", ["tiles", *["flag"] * self.interruptible]),
        ):
            wrapped = textwrap.wrap(", ".join(names) + ",", 84, break_long_words=False)
            self.add(*(f"    {line}" for line in (f"# {about}.", *wrapped) if names))
        self.open(")")
        if held := [self.name((x, "held"), f"{self.array[x]}_held") for x in self.tile.held]:
            self.add(f"{' = '.join(held)} = -1  # which part of its tensor a copy holds")
        self.open("for tile in range(first, last)")
        self.listen(self.interruptible)
        for place, label in enumerate(self.columns):
            name = self.count() if label == self.strip else self.label[label]
            self.add(f"{name} = tiles[tile, {place}]")
        self.add(*(f"{name} = {corner}" for corner, name in self.corners.items()))
        self.lines += stages
        return str(self)

    def listen(self, needed: bool) -> None:
        self.add(*("if interrupted(flag):", "    return") * needed)

    def name(self, meaning: object, wish: str) -> str:
        if meaning not in self.names:
            self.names[meaning] = reserve(wish, self.taken)
        return self.names[meaning]

    def number(self, meaning: object, wish: str, value: int) -> str:
        """The name of the argument that brings this number."""
        self.numbers[name := self.name((meaning, value), wish)] = value
        return name

    def count(self) -> str:
        return self.name("count", f"{self.label[self.strip or '']}_count")

    def terms(self, array: str, index: Index, names: dict[str, str]) -> list[str]:
        name, parts = self.array[array], []
        for label, times in index.terms:
            own, loop = self.label[label], self.strip if label == self.tile.start else label
            stride = times == 1 or self.number(
                (array, loop), f"{name}_{self.label[loop or label]}", times
            )
            parts.append(
                names.get(label, own) if times == 1 else f"{stride}*{names.get(label, own)}"
            )
        if index.offset:
            parts.append(self.number((array, ""), f"{name}_offset", index.offset))
        return parts

    def corner(self, access: Access) -> list[str]:
        name, (address,) = access.buffer.name, access.axes
        fixed = Index(tuple(x for x in address.terms if x[0] in self.given), address.offset)
        if not fixed.terms:
            return self.terms(name, fixed, {})
        text = " + ".join(self.terms(name, fixed, {}))
        return [self.corners.setdefault(text, self.name(text, f"{self.array[name]}_at"))]
