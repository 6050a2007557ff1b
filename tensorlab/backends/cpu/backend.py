"""Run a job's kernels on threads."""

from collections.abc import Callable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from tensorlab.backends.cpu.kernel import write_kernel
from tensorlab.backends.cpu.schedule import TASK_TERMS, THREADS_PAY_FROM, Schedule, schedules
from tensorlab.backends.host import on_host
from tensorlab.backends.job import Job
from tensorlab.backends.threads import share, thread_count
from tensorlab.core.dtypes import working
from tensorlab.core.errors import count

HEADER = """\
# Compiled by numba.njit. Every array is a flat buffer, and a name such as A_i is a stride.
# at() is np.uintp: an unsigned index needs no check for being negative.
"""


def status() -> tuple[bool, str]:
    return True, f"Numba {version('numba')}, {count(thread_count(), 'thread')}"


def source(job: Job) -> str:
    parts = [HEADER]
    for schedule in schedules(_without_float16(job)):
        kernel = write_kernel(schedule)
        numbers = "".join(f", {name}={value}" for name, value in kernel.numbers.items())
        parts.append(f"{kernel.source}# Runs {count(schedule.tasks, 'task')}{numbers}\n")
    return "\n".join(parts)


def build(job: Job) -> Callable[..., Any]:
    job.require_host("cpu")
    wanted, job = job.program.result, _without_float16(job)
    steps = [(_launcher(schedule), schedule.nest.buffers) for schedule in schedules(job)]
    run = on_host(job, steps)

    if wanted.dtype == job.program.result.dtype:
        return run
    return np.errstate(over="ignore")(lambda *arrays: run(*arrays).astype(wanted.dtype))


def _without_float16(job: Job) -> Job:
    """Numba has no float16 on the CPU, so those arrays are converted on the way in and out."""
    job.require_compilable("cpu")
    program = job.program.map_buffers(lambda buffer: replace(buffer, dtype=working(buffer.dtype)))
    return replace(job, program=program)


def _launcher(schedule: Schedule) -> Callable[..., None]:
    from tensorlab.backends.cpu.compiler import compile_kernel

    kernel, tasks, terms = write_kernel(schedule), schedule.tasks, schedule.nest.terms
    compiled = compile_kernel(kernel.source, kernel.dtypes, len(kernel.numbers), kernel.reassociate)
    numbers = tuple(kernel.numbers.values())
    if terms < THREADS_PAY_FROM or tasks == 1:
        return lambda *buffers: compiled(*buffers, 0, tasks, *numbers)
    per_slice = max(1, min(tasks // (4 * thread_count()), tasks * TASK_TERMS // terms))

    def launch(*buffers: np.ndarray) -> None:
        share(lambda first, last: compiled(*buffers, first, last, *numbers), tasks, per_slice)

    return launch
