"""The same program for a whole batch of operands: one more loop around every nest."""

from collections.abc import Sequence
from dataclasses import replace

from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, fresh
from tensorlab.ir.program import Program


def batched(program: Program, which: Sequence[bool], size: int) -> Program:
    """The inputs marked in `which` gain a first axis of this size, as does all that is written."""
    label = fresh("batch", {label for nest in program.stages for label in nest.sizes})
    shared = {buffer for buffer, marked in zip(program.inputs, which, strict=True) if not marked}

    def grown(buffer: Buffer) -> Buffer:
        return buffer if buffer in shared else replace(buffer, shape=(size, *buffer.shape))

    def access(old: Access) -> Access:
        first = () if old.buffer in shared else (Index.of(label),)
        return Access(grown(old.buffer), (*first, *old.axes))

    nests = (
        replace(nest.map_accesses(access), loops=(Loop(label, size), *nest.loops))
        for nest in program.stages
    )
    return Program(
        tuple(map(grown, program.inputs)), tuple(nests), tuple(map(grown, program.extra_results))
    )
