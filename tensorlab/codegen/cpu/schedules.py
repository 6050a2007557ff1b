"""Choose how each nest of a job runs on the CPU: packed, as a transpose, or as its own loops."""

from dataclasses import replace

import numpy as np

from tensorlab.codegen.cpu.blocked_transpose import BlockedTranspose, choose_transpose
from tensorlab.codegen.cpu.blocking import Blocking
from tensorlab.codegen.cpu.choose_blocking import LONG_SUM, choose_blocking, plain_blocking
from tensorlab.codegen.cpu.copies import cost, with_copies
from tensorlab.codegen.cpu.machine import SLICE_CYCLES, THREADS_PAY_FROM, thread_count
from tensorlab.codegen.cpu.strips import Strips, choose_strips
from tensorlab.codegen.flat import flat_nests, stride, tidied
from tensorlab.codegen.job import Job
from tensorlab.codegen.product import as_product, unpadded
from tensorlab.ir.dtypes import widest
from tensorlab.ir.expression import Access, Buffer, factors
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest, fresh, volume
from tensorlab.transforms.scatter import in_passes
from tensorlab.transforms.tiling import ceil_div, split_sum

Schedule = Strips | Blocking | BlockedTranspose
TASK_CYCLES = SLICE_CYCLES[1]
BLOCKING_PAYS_FROM = 8_000  # terms
PASSES_PAY_FROM = 2_000  # terms
PEELING_PAYS_FROM = 500_000  # terms
BORDER = 0.2  # a piece with less than this of the largest one's terms is not worth tuning
ACCURATE_STEPS = 512  # the most steps that are added into one total
PARTIAL_CELLS = 1 << 24  # partial sums may take this many, or as many as the nest's own tensors


def schedules(job: Job) -> list[Schedule]:
    taken = {buffer.name for buffer in job.program.buffers}
    chosen: list[Schedule] = []
    for whole in [part for nest in flat_nests(job) for part in _vectorisable(nest, taken)]:
        pieces = unpadded(whole, PEELING_PAYS_FROM)
        for nest in pieces:
            partial = fresh("partial", taken)
            minor = nest.terms < BORDER * max(piece.terms for piece in pieces)
            plans = _packed(nest, partial, minor) or [
                plan
                for part in with_copies(nest, taken)
                for plan in _transposed(part) or _in_strips(part, partial)
            ]
            taken.update(buffer.name for plan in plans for buffer in plan.nest.buffers)
            chosen += plans
    return chosen


def _vectorisable(nest: Nest, taken: set[str]) -> list[Nest]:
    """An argmax branches at every term. Two passes in vectors take a third of the time."""
    pays = nest.reducer.position is not None and nest.terms >= PASSES_PAY_FROM
    return in_passes(nest, taken) if pays else [nest]


def _suits_blocks(nest: Nest, dtype: np.dtype, minor: bool = False) -> bool:
    same_dtype = all(buffer.in_memory == dtype for buffer in nest.buffers)
    return (
        same_dtype
        and not (nest.guards or nest.lookups)
        and (minor or nest.terms >= BLOCKING_PAYS_FROM)
    )


def _packed(nest: Nest, partial: str, minor: bool) -> list[Schedule]:
    product = as_product(nest)
    if not product or not _suits_blocks(nest, nest.dtype, minor) or nest.dtype.itemsize < 4:
        return []
    if factors(nest.body, "multiply") != nest.reads or not product.rows + product.columns:
        return []
    plan = (plain_blocking if minor else choose_blocking)(nest, product)
    if not minor and plan.cycles > cost(with_copies(nest, ())):
        return []
    parts = ceil_div(plan.steps, ACCURATE_STEPS)
    if (
        plan.cycles > THREADS_PAY_FROM
        and plan.steps >= LONG_SUM
        and plan.tasks < 4 * thread_count()
    ):
        parts = ceil_div(parts, thread_count()) * thread_count()
    parts = min(plan.steps, max(parts, int(plan.cycles / plan.tasks / (4 * TASK_CYCLES))))
    if parts == 1 and not nest.accumulate and nest.reducer.finish is None:
        return [plan]
    if parts > _most_parts(nest):  # as a window can ask, which reads few cells very often
        return []

    # Each part of the sum goes to a result of its own, and a second kernel adds those up.
    buffer = Buffer(partial, (parts * volume(nest.kept),), nest.dtype)
    cell = Index.counting((loop.label for loop in nest.kept), nest.sizes)
    first = replace(
        nest, result=Access(buffer, (cell,)), accumulate=False, reducer=nest.reducer.unfinished
    )
    part = Loop(fresh("part", nest.sizes), parts)
    total = Access(buffer, (cell + Index.of(part.label, volume(nest.kept)),))
    second = tidied(replace(nest, loops=(*nest.kept, part), body=total))
    accesses = (*plan.accesses[:2], first.result)
    plan = replace(plan, nest=first, accesses=accesses, parts=parts)
    return [plan if plan.possible else replace(plan, packed=(True,) * 3), choose_strips(second)]


def _transposed(nest: Nest) -> list[Schedule]:
    read = nest.body
    if nest.summed or nest.accumulate or nest.reducer.finish or not isinstance(read, Access):
        return []
    if not _suits_blocks(nest, read.buffer.in_memory) or len(read.labels) < len(nest.loops):
        return []
    in_long_runs = stride(read, nest.kept[-1]) == 1 and nest.kept[-1].size >= 64
    return [] if in_long_runs else [choose_transpose(nest)]


def _in_strips(nest: Nest, partial: str) -> list[Schedule]:
    plan = choose_strips(nest)
    if plan.cycles < THREADS_PAY_FROM or plan.tasks >= 64:
        return [plan]
    parts = max(
        ceil_div(4 * thread_count(), plan.tasks), int(plan.cycles / plan.tasks / TASK_CYCLES)
    )
    parts = min(parts, _most_parts(nest))
    if parts == 1 or volume(nest.summed) < 16 * parts:
        return [plan]
    dtype = widest(nest.dtype) if nest.reducer.adds else nest.dtype
    return list(map(choose_strips, split_sum(nest, parts, partial, dtype)))


def _most_parts(nest: Nest) -> int:
    cells = max(PARTIAL_CELLS, sum(buffer.size for buffer in nest.buffers))
    return max(1, cells // volume(nest.kept))
