"""Run a sequence of kernels over flat buffers in host memory."""

from collections.abc import Callable, Sequence

import numpy as np

from tensorlab.backends.flat import allocations
from tensorlab.backends.job import Job
from tensorlab.core.expr import Buffer

Step = tuple[Callable[..., None], tuple[Buffer, ...]]  # a kernel, and the buffers to pass to it


def on_host(job: Job, steps: Sequence[Step]) -> Callable[..., np.ndarray]:
    flatteners = [job.flattener(position) for position in range(len(job.operands))]
    needed = allocations(job, (buffers[-1] for _, buffers in steps))
    makers = [(np.zeros if new.zeroed else np.empty, new.size, new.dtype) for new in needed]
    names = [buffer.name for buffer in job.program.inputs] + [new.name for new in needed]
    calls = [(kernel, [names.index(b.name) for b in buffers]) for kernel, buffers in steps]
    result, shape = len(flatteners), job.program.result.shape
    fortran = job.order == "F"

    def run(*arrays: np.ndarray) -> np.ndarray:
        flat = [flatten(array) for flatten, array in zip(flatteners, arrays, strict=True)]
        flat += [make(size, dtype) for make, size, dtype in makers]
        for kernel, places in calls:
            kernel(*[flat[place] for place in places])
        return flat[result].reshape(shape, order="F" if fortran else "C")

    return run
