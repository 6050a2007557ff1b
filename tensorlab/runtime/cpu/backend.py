"""The cpu backend: a job's kernels, compiled by Numba and run on threads."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

import numpy as np

from tensorlab.codegen.cpu import ufuncs
from tensorlab.codegen.cpu.blocked_transpose import write_transpose
from tensorlab.codegen.cpu.blocking import Blocking
from tensorlab.codegen.cpu.fused import Fused
from tensorlab.codegen.cpu.fused_printer import write_fused
from tensorlab.codegen.cpu.kernel import INTRINSICS, ON_BLOCKS, CpuKernel
from tensorlab.codegen.cpu.machine import THREADS_PAY_FROM, thread_count
from tensorlab.codegen.cpu.packed import write_packed
from tensorlab.codegen.cpu.schedules import Schedule, in_groups, schedules
from tensorlab.codegen.cpu.staged import Staged, write_staged
from tensorlab.codegen.cpu.strip_printer import write_strips
from tensorlab.codegen.cpu.strips import Strips
from tensorlab.codegen.flat import flat_nests
from tensorlab.codegen.job import HostRun, Job
from tensorlab.codegen.source import comment, define, with_glossary
from tensorlab.common.errors import TensorlabError, count
from tensorlab.ir.dtypes import working
from tensorlab.ir.expression import Buffer, operators_in
from tensorlab.runtime.host import KernelCall, on_host
from tensorlab.runtime.memory import aligned
from tensorlab.runtime.templates import anonymous
from tensorlab.runtime.threads import (
    scratch,
    share,
    share_long_tasks,
)
from tensorlab.runtime.toolchain import lacking, version
from tensorlab.transforms.fusion import Group

BYTE, KEPT_SCRATCH = np.dtype(np.uint8), 16 << 20  # a thread holds on to no more than this
Buffers = tuple[np.ndarray, ...]
ONLY_IF_FINITE = (
    "To save work on masks and padding, these kernels take 0 times any value to be 0. If they "
    "meet an infinity or a NaN, others run in their place."
)
GLOSSARY = {
    "def ": "Compiled with Numba. Every array is a flat buffer.",
    "at(": "at() is np.uintp: an unsigned index needs no check for being negative.",
    "A block is": "A block is a few rows of vector registers. Arithmetic broadcasts, as in NumPy.",
    "# Line ": "A tensor that you did not name is a part of a line, which is computed once.",
    "fma(": "fma(a, b, c) is a * b + c, in one instruction.",
    "tasks[": "The arguments from `tasks` on are tables of offsets, worked out from the strides.",
    **{f"{name}(": name + meaning for name, meaning in (INTRINSICS | ON_BLOCKS).items()},
}


def status() -> tuple[bool, str]:
    if reason := lacking("numba"):
        return False, reason
    return True, f"Numba {version('numba')}, {count(thread_count(), 'thread')}"


def source(job: Job) -> str:
    return planned_source(job)[0]


def planned_source(job: Job) -> tuple[str, Job, list[Schedule | Fused]]:
    """The source, with the job as it is rewritten for the CPU and the schedule of each kernel."""
    if not (by_ufuncs := ufuncs.applies(job)):
        job.require_compilable("cpu")
    fused, grouped = in_groups(job)
    chosen = schedules(fused, grouped)
    text = ufuncs.source(job) if by_ufuncs else kernels_source(chosen, bool(fused.finite))
    return text, fused, chosen


def kernels_source(chosen: list[Schedule | Fused], finite: bool) -> str:
    parts = ["\n".join(comment(ONLY_IF_FINITE))] * finite
    for schedule in chosen:
        kernel = write_kernel(schedule)
        numbers = ", ".join(f"{name}={value}" for name, value in kernel.numbers.items())
        about = schedule.summary + (f" Here {numbers}." if numbers else "")
        parts.append("\n".join((*comment(about), kernel.source)))
    return with_glossary(parts, GLOSSARY)


def build(job: Job) -> HostRun:
    job.require_host("cpu")
    if reason := lacking("numba"):
        raise TensorlabError(
            f"The cpu backend cannot run: {reason}. backend='python' needs no compiler, but takes "
            f"about a second for each million terms, and this has {job.program.terms:,}."
        )
    if ufuncs.applies(job):
        return on_host(job, [_by_ufuncs(job)])
    job.require_compilable("cpu")
    fused, grouped = in_groups(job)
    run = _built(fused, grouped)
    if not fused.finite:
        return run
    careful = cache(lambda: _built(*in_groups(job, finite=False)))

    def require_finite(buffers: tuple[Buffer, ...], arrays: Buffers) -> None:
        _require_finite(*(y for x, y in zip(buffers, arrays, strict=True) if x in fused.finite))

    def checked(*operands: np.ndarray) -> np.ndarray | Buffers:
        with suppress(_NotFinite):
            require_finite(fused.program.inputs, operands)
            ran = run(*operands)
            require_finite(fused.program.results, ran if isinstance(ran, tuple) else (ran,))
            return ran
        return careful()(*operands)

    return checked


def _built(job: Job, grouped: list[Group]) -> HostRun:
    calls = list[KernelCall]()
    for schedule in schedules(job, grouped):
        # An earlier kernel's NaN that only skipped terms read would never show in the results.
        trusted = schedule.group.taken_as_finite if isinstance(schedule, Fused) else ()
        if between := tuple(x for x in trusted if x not in job.program.inputs):
            calls.append(KernelCall(_require_finite, between, writes=0))
        calls.append(_call(schedule))
    return on_host(job, calls)


class _NotFinite(Exception):
    """Other kernels must run."""


def _require_finite(*arrays: np.ndarray) -> None:
    def look(first: int, last: int) -> None:
        if not all(np.isfinite(array).all() for array in arrays[first:last]):
            raise _NotFinite

    if (cells := sum(array.size for array in arrays)) >= THREADS_PAY_FROM:
        share(look, len(arrays), cells)
    else:
        look(0, len(arrays))


def write_kernel(schedule: Schedule | Fused) -> CpuKernel:
    if isinstance(schedule, Fused):
        return write_fused(schedule)
    if isinstance(schedule, Strips):
        return write_strips(schedule)
    if isinstance(schedule, Staged):
        return write_staged(schedule)
    return write_packed(schedule) if isinstance(schedule, Blocking) else write_transpose(schedule)


def _by_ufuncs(job: Job) -> KernelCall:
    (nest,) = flat_nests(job)
    kernel = np.errstate(all="ignore")(define(ufuncs.source(job), "kernel"))
    accesses, blocks = ufuncs.accesses(nest), ufuncs.blocks(nest.loops)
    viewers = [ufuncs.viewer(access, nest.loops) for access in accesses]
    dtypes = [working(read.buffer.dtype) for read in accesses[:-1]]
    cycles = nest.terms * ufuncs.CELL_CYCLES * len(list(operators_in(nest.body)))

    def launch(*buffers: np.ndarray) -> None:
        *reads, result = (view(buffer) for view, buffer in zip(viewers, buffers, strict=True))

        def run(first: int, last: int) -> None:
            for block in blocks[first:last]:
                kernel(*map(np.ascontiguousarray, [x[block] for x in reads], dtypes), result[block])

        if cycles < THREADS_PAY_FROM:
            run(0, len(blocks))
        else:
            share(run, len(blocks), cycles)

    return KernelCall(launch, tuple(access.buffer for access in accesses))


def _call(schedule: Schedule | Fused) -> KernelCall:
    from tensorlab.runtime.cpu.compiler import compile_kernel

    kernel, tasks, cycles = write_kernel(schedule), schedule.tasks, schedule.cycles
    dtypes, tables = tuple(buffer.in_memory for buffer in kernel.buffers), kernel.tables()
    extras = bool(kernel.scratch), len(kernel.numbers), len(tables) + kernel.interruptible
    source = anonymous(kernel.source)
    compiled = compile_kernel(source, dtypes, extras, kernel.reassociate, kernel.blocks)
    arguments = (*kernel.numbers.values(), *tables)

    def plain(buffers: Buffers, first: int, last: int, *flag: np.ndarray) -> None:
        memory = [scratch(kernel.scratch, dtypes[-1])] if kernel.scratch else []
        compiled(*buffers, first, last, *memory, *arguments, *flag)

    run = _in_tiles(schedule, compiled, arguments) if isinstance(schedule, Fused) else plain

    def launch(*buffers: np.ndarray) -> None:
        if kernel.interruptible:
            share_long_tasks(lambda flag, *span: run(buffers, *span, flag), tasks, cycles)
        elif cycles >= THREADS_PAY_FROM:
            share(partial(run, buffers), tasks, cycles)
        else:
            run(buffers, 0, tasks)

    if isinstance(schedule, Fused):
        written = len(schedule.group.outputs)
        return KernelCall(launch, schedule.buffers, (), written, frozenset(schedule.zeroed))
    if kernel.interruptible or kernel.scratch or cycles >= THREADS_PAY_FROM:
        return KernelCall(launch, kernel.buffers)
    return KernelCall(compiled, kernel.buffers, (0, tasks, *arguments))


def _in_tiles(
    plan: Fused, compiled: Callable[..., None], arguments: tuple[object, ...]
) -> Callable[..., None]:
    starts, slots, size = plan.task_starts.tolist(), plan.slots.values(), plan.scratch

    def run(buffers: Buffers, first: int, last: int, *flag: np.ndarray) -> None:
        memory = scratch(size, BYTE) if size <= KEPT_SCRATCH else aligned(size, BYTE, zeroed=False)
        tiles = (memory[slot.start :] for slot in slots)
        compiled(*buffers, *tiles, starts[first], starts[last], *arguments, *flag)

    return run
