"""Run a job's kernels on threads."""

import textwrap
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from tensorlab.codegen import ufuncs
from tensorlab.codegen.cpu.blocking import Blocking
from tensorlab.codegen.cpu.convert import with_conversions
from tensorlab.codegen.cpu.kernel import INTRINSICS, Kernel
from tensorlab.codegen.cpu.loops import write_loops
from tensorlab.codegen.cpu.packed import write_packed
from tensorlab.codegen.cpu.schedule import Schedule, schedules
from tensorlab.codegen.cpu.strips import Strips
from tensorlab.codegen.cpu.transpose import write_transpose
from tensorlab.codegen.job import Job
from tensorlab.codegen.source import listing_of
from tensorlab.common.errors import count
from tensorlab.runtime.host import Step, on_host
from tensorlab.runtime.threads import (
    THREADS_PAY_FROM,
    scratch,
    share,
    share_long_tasks,
    thread_count,
)

GLOSSARY = {
    "def ": "Compiled by numba.njit. Every array is a flat buffer.",
    "at(": "at() is np.uintp: an unsigned index needs no check for being negative.",
    "tasks[": "The arguments from `tasks` on are tables of offsets, worked out from the strides.",
    **{f"{name}(": name + meaning for name, meaning in INTRINSICS.items()},
}


def status() -> tuple[bool, str]:
    return True, f"Numba {version('numba')}, {count(thread_count(), 'thread')}"


def source(job: Job) -> str:
    if ufuncs.applies(job):
        return ufuncs.source(job)
    parts = []
    for schedule in schedules(prepared(job)):
        kernel = write_kernel(schedule)
        numbers = ", ".join(f"{name}={value}" for name, value in kernel.numbers.items())
        about = schedule.summary + (f" Here {numbers}." if numbers else "")
        parts.append(textwrap.fill(about, 88, initial_indent="# ", subsequent_indent="# "))
        parts[-1] += f"\n{kernel.source}"
    return listing_of(parts, GLOSSARY)


def build(job: Job) -> Callable[..., Any]:
    job.require_host("cpu")
    if ufuncs.applies(job):
        return ufuncs.build(job)
    job = prepared(job)
    return on_host(job, [_step(schedule) for schedule in schedules(job)])


def prepared(job: Job) -> Job:
    job.require_compilable("cpu")
    return with_conversions(job)


def write_kernel(schedule: Schedule) -> Kernel:
    if isinstance(schedule, Strips):
        return write_loops(schedule)
    return write_packed(schedule) if isinstance(schedule, Blocking) else write_transpose(schedule)


def _step(schedule: Schedule) -> Step:
    from tensorlab.runtime.cpu.compiler import anonymous, compile_kernel

    kernel, tasks = write_kernel(schedule), schedule.tasks
    dtypes, tables = tuple(buffer.in_memory for buffer in kernel.buffers), kernel.tables()
    extras = bool(kernel.scratch), len(kernel.numbers), len(tables) + kernel.listens
    compiled = compile_kernel(anonymous(kernel.source), dtypes, extras, kernel.reassociate)
    arguments = (*kernel.numbers.values(), *tables)

    def run(buffers: tuple[np.ndarray, ...], first: int, last: int) -> None:
        if kernel.scratch:
            compiled(*buffers, first, last, scratch(kernel.scratch, dtypes[-1]), *arguments)
        else:
            compiled(*buffers, first, last, *arguments)

    def listen(buffers: tuple[np.ndarray, ...], flag: np.ndarray, first: int, last: int) -> None:
        compiled(*buffers, first, last, *arguments, flag)

    cycles = schedule.cycles
    if kernel.listens:
        return Step(lambda *x: share_long_tasks(partial(listen, x), tasks, cycles), kernel.buffers)
    if cycles >= THREADS_PAY_FROM:
        return Step(lambda *buffers: share(partial(run, buffers), tasks, cycles), kernel.buffers)
    if kernel.scratch:
        return Step(lambda *buffers: run(buffers, 0, tasks), kernel.buffers)
    return Step(compiled, kernel.buffers, (0, tasks, *arguments))
