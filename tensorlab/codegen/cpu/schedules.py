"""Choose how each nest runs on the CPU: packed, staged, as a transpose, or as its own loops."""

from dataclasses import replace

import numpy as np

from tensorlab.codegen.convert import with_conversions
from tensorlab.codegen.cpu.blocked_transpose import BlockedTranspose, choose_transpose
from tensorlab.codegen.cpu.blocking import Blocking
from tensorlab.codegen.cpu.choose_blocking import LONG_SUM, choose_blocking, plain_blocking
from tensorlab.codegen.cpu.copies import cost, with_copies
from tensorlab.codegen.cpu.fused import Fused, choose_fused
from tensorlab.codegen.cpu.machine import SLICE_CYCLES, THREADS_PAY_FROM, thread_count
from tensorlab.codegen.cpu.staged import Staged, stagings
from tensorlab.codegen.cpu.strips import ACCURATE_TERMS, Strips, choose_strips, widens
from tensorlab.codegen.flat import flat_nests, stride, tidied
from tensorlab.codegen.job import Job
from tensorlab.codegen.product import as_product, unpadded
from tensorlab.ir.dtypes import widest
from tensorlab.ir.expression import Access, Buffer, factors
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest, fresh, volume
from tensorlab.transforms.fusion import Graph, Group, groups, worth_fusing
from tensorlab.transforms.inline import inlined
from tensorlab.transforms.padding import with_stored_padding
from tensorlab.transforms.recompute import recomputed
from tensorlab.transforms.scatter import in_passes
from tensorlab.transforms.skipping import spoiling, with_masked_factor
from tensorlab.transforms.tiling import ceil_div, split_sum

Schedule = Strips | Blocking | BlockedTranspose | Staged  # of one nest
TASK_CYCLES = SLICE_CYCLES[1]
BLOCKING_PAYS_FROM = 8_000  # terms
STAGING_PAYS_FROM = 200_000  # cycles
PASSES_PAY_FROM = 2_000  # terms
PEELING_PAYS_FROM = 500_000  # terms
BORDER = 0.2  # a piece with less than this of the largest one's terms is not worth tuning
ACCURATE_STEPS = 512  # the most steps that are added into one total
PARTIAL_CELLS = 1 << 24  # partial sums may take this many, or as many as the nest's own tensors


def in_groups(job: Job, finite: bool = True) -> tuple[Job, list[Group]]:
    """The job as the cpu backend runs it, and which of its stages share a kernel.

    With `finite`, masks and padding save work on the assumption that values are finite. The job
    that comes back says which must be.
    """
    job = with_conversions(job)
    program = job.program
    if not (job.fuse and job.compilable and worth_fusing(program)):
        return job, [Group((nest,)) for nest in program.stages]
    taken, trusted = {buffer.name for buffer in program.buffers}, set[Buffer]()
    for rewrite in (with_masked_factor, with_stored_padding) if finite else ():
        seen, stages = spoiling(program), list[Nest]()
        for nest in program.stages:
            nests, buffers = rewrite(nest, taken)
            noticed = nest.result.buffer in seen or {*buffers} <= {*program.inputs}
            stages += nests if noticed else [nest]
            trusted.update(buffers if noticed else ())
        program = replace(program, stages=tuple(stages))
    program = recomputed(Graph(inlined(program)))
    grouped = groups(program, skip=finite)
    # The outputs too: a row with no terms is NaN even in the cells that tiles leave as zeros.
    trusted.update(*(group.buffers for group in grouped if group.masked))
    if not trusted.issubset(program.inputs):  # what is wrong inside shows in the results
        trusted.update(program.inputs, program.results)
    checked = (x for x in (*program.inputs, *program.results) if x in trusted)
    return replace(
        job, program=program, finite=tuple(x for x in checked if x.dtype.kind == "f")
    ), grouped


def schedules(job: Job, grouped: list[Group]) -> list[Schedule | Fused]:
    taken = {buffer.name for buffer in job.program.buffers}
    chosen: list[Schedule | Fused] = []
    for group in grouped:
        if group.tiled:
            chosen.append(plan := choose_fused(group, job.layouts, taken))
            taken.update(buffer.name for buffer in plan.buffers)
            chosen += (choose_strips(tidied(nest)) for nest in plan.totals)
        else:
            chosen += _alone(flat_nests(job, group.stages), taken)
    return chosen


def in_memory(job: Job, group: Group) -> tuple[Buffer, ...]:
    """All that its kernel uses, with the threads' scratch memory."""
    if not group.tiled:
        return group.buffers
    plan = choose_fused(group, job.layouts, {buffer.name for buffer in job.program.buffers})
    size = min(thread_count(), plan.tasks) * plan.scratch + plan.table_bytes
    tiles = Buffer(f"the tiles of {group.written[-1].name}", (size,), np.dtype(np.uint8))
    return (*group.buffers, *plan.partials.values(), tiles)


def _alone(nests: list[Nest], taken: set[str]) -> list[Schedule]:
    chosen: list[Schedule] = []
    for whole in [part for nest in nests for part in _vectorisable(nest, taken)]:
        pieces = unpadded(whole, PEELING_PAYS_FROM)
        for nest in pieces:
            partial = fresh("partial", taken)
            minor = nest.terms < BORDER * max(piece.terms for piece in pieces)
            ways = _packed(nest, partial, minor), [] if minor else _staged(nest, partial)
            plans = min(filter(None, ways), key=lambda x: sum(y.cycles for y in x), default=[]) or [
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

    first, second = _in_parts(nest, parts, partial)
    plan = replace(plan, nest=first, accesses=(*plan.accesses[:2], first.result), parts=parts)
    return [plan if plan.possible else replace(plan, packed=(True,) * 3), second]


def _staged(nest: Nest, partial: str) -> list[Schedule]:
    cycles = cost(with_copies(nest, ()))
    if cycles < STAGING_PAYS_FROM or not _suits_blocks(nest, nest.dtype):
        return []
    positions = any(isinstance(leaf, Index) for leaf in nest.leaves)
    if positions or not nest.reducer.scalar or nest.reducer.ordered or _only_moves(nest):
        return []
    plan = min(stagings(nest), key=lambda plan: plan.cycles, default=None)
    if plan is None or plan.cycles > cycles or plan.parts > _most_parts(nest):
        return []
    if plan.parts == 1 and not nest.accumulate and nest.reducer.finish is None:
        return [plan]
    first, second = _in_parts(nest, plan.parts, partial)
    plan = replace(plan, nest=first)
    return [plan, second] if plan.moves else []


def _in_parts(nest: Nest, parts: int, partial: str) -> tuple[Nest, Strips]:
    """Each part of the sum goes to a result of its own, and a second kernel adds those up."""
    buffer = Buffer(partial, (parts * volume(nest.kept),), nest.dtype)
    cell = Index.counting((loop.label for loop in nest.kept), nest.sizes)
    first = replace(
        nest, result=Access(buffer, (cell,)), accumulate=False, reducer=nest.reducer.unfinished
    )
    part = Loop(fresh("part", nest.sizes), parts)
    total = Access(buffer, (cell + Index.of(part.label, volume(nest.kept)),))
    return first, choose_strips(tidied(replace(nest, loops=(*nest.kept, part), body=total)))


def _only_moves(nest: Nest) -> bool:
    copies = isinstance(nest.body, Access) and len(nest.body.labels) == len(nest.loops)
    return copies and not (nest.summed or nest.accumulate or nest.reducer.finish)


def _transposed(nest: Nest) -> list[Schedule]:
    if not _only_moves(nest) or not _suits_blocks(nest, nest.reads[0].buffer.in_memory):
        return []
    in_long_runs = stride(nest.reads[0], nest.kept[-1]) == 1 and nest.kept[-1].size >= 64
    if in_long_runs:
        return []
    plan = choose_transpose(nest)
    return [plan] if plan.move.width > 1 or plan.cycles < 2 * choose_strips(nest).cycles else []


def _in_strips(nest: Nest, partial: str) -> list[Schedule]:
    plan = choose_strips(nest)
    if plan.cycles < THREADS_PAY_FROM or plan.tasks >= 64:
        return [plan]
    if plan.tasks == 1 and _scatters_rows(plan):
        return [replace(plan, along=None, inner=plan.nest.kept, owners=thread_count())]
    parts = max(
        ceil_div(4 * thread_count(), plan.tasks), int(plan.cycles / plan.tasks / TASK_CYCLES)
    )
    read_once = nest.terms <= max(buffer.size for buffer in nest.buffers)
    if plan.by_lines and read_once and widens(nest):  # short parts need no wider dtype
        parts = max(parts, ceil_div(volume(nest.summed), ACCURATE_TERMS * 3 // 4))
    parts = min(parts, _most_parts(nest))
    if parts == 1 or volume(nest.summed) < 16 * parts:
        return [plan]
    dtype = widest(nest.dtype) if nest.reducer.adds else nest.dtype
    return list(map(choose_strips, split_sum(nest, parts, partial, dtype)))


def _scatters_rows(plan: Strips) -> bool:
    """Whether each term of the summed loops adds a row to a place that they alone choose."""
    nest = plan.nest
    looked_up_with = nest.behind(lookup.label for lookup in nest.lookups)
    rows = plan.by_lines and looked_up_with.isdisjoint(dict(nest.kept))
    # As loops, the look-ups must be known from the cell, or else two ranges could share one.
    as_loops = replace(nest, loops=tuple(map(Loop._make, nest.sizes.items())), lookups=())
    return nest.scatters and nest.accumulate and rows and not nest.guards and as_loops.one_to_one


def _most_parts(nest: Nest) -> int:
    cells = max(PARTIAL_CELLS, sum(buffer.size for buffer in nest.buffers))
    return max(1, cells // volume(nest.kept))
