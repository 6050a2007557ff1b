"""The job as its kernels are planned for it."""

from dataclasses import replace

from tensorlab.codegen.convert import with_conversions
from tensorlab.codegen.cuda.grouping import rewritten
from tensorlab.codegen.job import Job
from tensorlab.ir.expression import Buffer, Const, op
from tensorlab.ir.nest import Nest, copying, reserve
from tensorlab.runtime.interop import allows_tf32


def prepared(job: Job) -> Job:
    """The job with a kernel to convert each GPU operand that cannot be read as it lies. A host
    operand whose cells lie far apart is packed, so that the gaps need not travel. Its stages
    are those that suit fusion."""
    job = with_conversions(job, on_gpu=True)
    job = replace(job, rung="tf32") if job.rung == "mma" and allows_tf32() else job
    taken = {buffer.name for buffer in job.program.buffers}
    inputs, operands, conversions = [], [], []
    for buffer, stored in zip(job.program.inputs, job.operands, strict=True):
        given = buffer
        if stored.on_gpu and stored.dtype != buffer.in_memory:
            given = Buffer(reserve(f"{buffer.name}_given", taken), buffer.shape, stored.dtype)
            conversions.append(converting(given, buffer))
        sparse = not stored.on_gpu and stored.layout.span > 2 * buffer.size
        operands.append(stored._replace(aligned=False) if sparse else stored)
        inputs.append(given)
    program = replace(job.program, inputs=tuple(inputs), stages=(*conversions, *job.program.stages))
    return rewritten(replace(job, program=program, operands=tuple(operands)))


def converting(given: Buffer, wanted: Buffer) -> Nest:
    nest = copying(given, wanted)
    if wanted.dtype.kind == "b":
        return replace(nest, body=op("not_equal", nest.body, Const(0, given.dtype)))
    return nest if wanted.dtype.kind == "c" else replace(nest, body=op("real", nest.body))
