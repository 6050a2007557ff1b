"""Operands and results that lie in memory in another dtype than the kernel computes in.

A cell that is used only a few times is converted at each use, which saves a copy of the whole
array. If cells are used often, a kernel of its own converts them once, so the next can be packed.
A GPU's kernels convert a half as they load their tiles, so it is never copied there.
"""

from dataclasses import replace

import numpy as np

from tensorlab.codegen.job import Job, Stored
from tensorlab.ir.dtypes import is_half, widest, working
from tensorlab.ir.expression import Buffer
from tensorlab.ir.nest import Nest, copying, reserve
from tensorlab.ir.program import Program
from tensorlab.transforms.gather import gather

OFTEN = 8  # uses of each cell


def with_conversions(job: Job, on_gpu: bool = False) -> Job:
    """Each buffer has the dtype of its arithmetic, and is `held_as` any other that it lies in."""
    computed_as = widest if job.wide else working
    program = job.program.map_buffers(lambda old: replace(old, dtype=computed_as(old.dtype)))
    given = [
        *map(_as_read, job.operands, job.program.inputs),
        *(x.dtype for x in job.program.results),
    ]
    pairs = zip((*program.inputs, *program.results), given, strict=True)
    held = {buffer: dtype for buffer, dtype in pairs if dtype != buffer.dtype}
    if not held:
        return replace(job, program=program)
    users: dict[Buffer, list[Nest]] = {buffer: [] for buffer in program.buffers}
    for nest in program.stages:
        for buffer in nest.buffers:
            users[buffer].append(nest)
    taken = {buffer.name for buffer in program.buffers}
    outside = {buffer: replace(buffer, held_as=dtype) for buffer, dtype in held.items()}
    inside, before, extra, after = dict(outside), [], [], []
    tables = {table for nest in program.stages for table in nest.tables}
    for buffer in held:
        if buffer in tables and buffer in program.inputs:  # an error must keep its name
            continue
        rewritten = buffer in program.results and any(
            nest.accumulate or nest.scatters or nest.result.buffer != buffer
            for nest in users[buffer]
        )
        if on_gpu and is_half(held[buffer]):  # a padded product's borders are added to its result
            copied = buffer in program.results and _used_often(
                [x for x in users[buffer] if gather(x).guards]
            )
        else:
            copied = (
                _used_often(users[buffer]) and not job.wide
            ) or buffer in program.extra_results
        if rewritten or copied:
            inside[buffer] = replace(buffer, name=reserve(f"{buffer.name}_{buffer.dtype}", taken))
            if buffer == program.result:
                after.append(copying(inside[buffer], outside[buffer]))
            elif buffer in program.extra_results:
                extra.append(copying(inside[buffer], outside[buffer]))
            else:
                before.append(copying(outside[buffer], inside[buffer]))
    *nests, last = (*program.map_buffers(lambda x: inside.get(x, x)).stages, *after)
    inputs, results = (
        [outside.get(x, x) for x in xs] for xs in (program.inputs, program.extra_results)
    )
    stages = (*before, *nests, *extra, last)
    return replace(job, program=Program(tuple(inputs), stages, tuple(results)))


def _as_read(stored: Stored, buffer: Buffer) -> np.dtype:
    """NumPy converts an operand beforehand if that changes its byte order or may lose values."""
    plain = stored.dtype.isnative and np.can_cast(stored.dtype, buffer.dtype)
    return stored.dtype if plain else buffer.dtype


def _used_often(nests: list[Nest]) -> bool:
    """Only a nest that uses the cells of all its tensors often gains from packing."""
    return any(nest.terms >= OFTEN * max(x.size for x in nest.buffers) > 0 for nest in nests)
