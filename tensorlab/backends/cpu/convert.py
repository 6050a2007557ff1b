"""Operands that lie in memory in another dtype than the kernel computes in, and float16 results.

A cell that is used only a few times is converted at each use, which saves a copy of the whole
array. If cells are used often, a kernel of its own converts them once, so the next can be packed.
"""

from dataclasses import replace

import numpy as np

from tensorlab.backends.job import Job, Stored
from tensorlab.core.dtypes import working
from tensorlab.core.expr import Buffer
from tensorlab.core.nest import Nest, copying, fresh
from tensorlab.core.program import Program

OFTEN = 8  # uses of each cell


def with_conversions(job: Job) -> Job:
    wanted = job.program.result.dtype
    program = job.program.map_buffers(lambda buffer: replace(buffer, dtype=working(buffer.dtype)))
    pairs = zip(program.inputs, job.operands, strict=True)
    held = {buffer: stored.dtype for buffer, stored in pairs if _convertible(stored, buffer)}
    held |= {program.result: wanted} if wanted != program.result.dtype else {}
    if not held:
        return replace(job, program=program)
    users: dict[Buffer, list[Nest]] = {buffer: [] for buffer in program.buffers}
    for nest in program.nests:
        for buffer in nest.buffers:
            users[buffer].append(nest)
    taken = {buffer.name for buffer in program.buffers}
    outside = {buffer: replace(buffer, held_as=dtype) for buffer, dtype in held.items()}
    inside, before, after = dict(outside), [], []
    for buffer in held:
        rewritten = buffer == program.result and any(nest.accumulate for nest in users[buffer])
        if rewritten or _used_often(users[buffer]):
            inside[buffer] = replace(buffer, name=fresh(f"{buffer.name}_{buffer.dtype}", taken))
            taken.add(inside[buffer].name)
            if buffer == program.result:
                after.append(copying(inside[buffer], outside[buffer]))
            else:
                before.append(copying(outside[buffer], inside[buffer]))
    nests = program.map_buffers(lambda buffer: inside.get(buffer, buffer)).nests
    inputs = tuple(outside.get(buffer, buffer) for buffer in program.inputs)
    return replace(job, program=Program(inputs, (*before, *nests, *after)))


def _convertible(stored: Stored, buffer: Buffer) -> bool:
    """NumPy makes any other conversion beforehand: of byte order, or one that may lose values."""
    plain = stored.dtype.isnative and stored.dtype != buffer.dtype
    return plain and np.can_cast(stored.dtype, buffer.dtype)


def _used_often(nests: list[Nest]) -> bool:
    """Only a nest that uses the cells of all its tensors often gains from packing."""
    return any(nest.terms >= OFTEN * max(x.size for x in nest.buffers) > 0 for nest in nests)
