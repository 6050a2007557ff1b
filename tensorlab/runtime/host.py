"""Run a sequence of kernels over flat buffers in host memory."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from tensorlab.codegen.flat import Allocation, allocations, lifetimes, position_checks
from tensorlab.codegen.job import HostRun, Job
from tensorlab.codegen.source import Lines, define
from tensorlab.ir.expression import Buffer
from tensorlab.runtime.memory import aligned

WORTH_ALIGNING = 1 << 16  # bytes


class KernelCall(NamedTuple):
    """The call `kernel(*buffers, *more)`."""

    kernel: Callable[..., None]
    buffers: tuple[Buffer, ...]
    more: tuple[object, ...] = ()
    writes: int = 1  # how many of the buffers, which are the last
    added_to: frozenset[str] = frozenset()  # those that must start as zeros


def on_host(job: Job, calls: Sequence[KernelCall]) -> HostRun:
    """The calls as one straight run of calls, since a loop over them would outlast a small job.

    An intermediate exists only from the kernel that writes it to the last one that reads it.
    """
    written = [call.buffers[len(call.buffers) - call.writes :] for call in calls]
    wanted = job.program.results
    needed = allocations(job, chain(*written), chain(*(call.added_to for call in calls)))
    checks = position_checks(job, written)
    calls = [
        each
        for number, call in enumerate(calls)
        for each in (*(KernelCall(check, check.nest.tables) for check in checks[number]), call)
    ]
    results, others = needed[: len(wanted)], needed[len(wanted) :]
    inputs = [buffer.name for buffer in job.program.inputs]
    local = {name: f"b{n}" for n, name in enumerate(inputs + [x.name for x in needed])}
    code = Lines()
    known: dict[str, object] = {}

    def refer(value: object) -> str:
        known[name := f"known{len(known)}"] = value
        return name

    code.open(f"def run({', '.join(local[name] for name in inputs)})")
    for position, name in enumerate(inputs):
        code.add(f"{local[name]} = {refer(job.flattener(position))}({local[name]})")
    code.add(*(f"{local[result.name]} = {refer(_maker(result))}()" for result in results))
    spans = lifetimes(others, [call.buffers for call in calls])
    for (kernel, buffers, more, *_), (born, dead) in zip(calls, spans, strict=True):
        code.add(*(f"{local[new.name]} = {refer(_maker(new))}()" for new in born))
        arguments = [*(local[buffer.name] for buffer in buffers), *map(refer, more)]
        code.add(f"{refer(kernel)}({', '.join(arguments)})")
        code.add(*(f"del {local[old.name]}" for old in dead))
    order = {wanted[-1]: ', order="F"'} if job.order == "F" else {}
    shaped = (f"{local[x.name]}.reshape({x.shape}{order.get(x, '')})" for x in wanted)
    code.add(f"return {', '.join(shaped)}")
    return define(str(code), "run", **known)


def _maker(new: Allocation) -> Callable[[], np.ndarray]:
    if new.size * new.dtype.itemsize >= WORTH_ALIGNING:
        return partial(aligned, new.size, new.dtype, new.zeroed)
    return partial(np.zeros if new.zeroed else np.empty, new.size, new.dtype)
