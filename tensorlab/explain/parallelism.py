"""Which GPU thread or CPU task computes which cell, and what a warp asks of memory.

No GPU is needed, and nothing is compiled.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.codegen.cpu.fused import Fused
from tensorlab.codegen.cpu.schedules import Schedule
from tensorlab.codegen.cuda import launches
from tensorlab.codegen.cuda.coalescing import bank_turns
from tensorlab.codegen.cuda.geometry import WARP, TensorCores
from tensorlab.codegen.cuda.kernels import Kernel, kernels
from tensorlab.codegen.cuda.trace import Touch, trace
from tensorlab.codegen.flat import flat_access, point_at
from tensorlab.codegen.job import Job
from tensorlab.common.errors import TensorlabError, count
from tensorlab.common.phrases import few
from tensorlab.ir.dtypes import working
from tensorlab.ir.expression import Buffer, Const, Expr
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Nest
from tensorlab.runtime.cpu.backend import planned_source
from tensorlab.runtime.cuda.preparing import prepared
from tensorlab.transforms.tiling import ceil_div

SECTOR = 32  # bytes that global memory moves in one transaction


@dataclass(frozen=True)
class Traffic:
    """One load or store in the source, the first time that the warp makes it."""

    line: int  # counted from 1
    array: str
    shared: bool
    write: bool
    addresses: tuple[int | None, ...]  # in cells, for each thread; None where it sits out
    width: int  # cells at each address
    itemsize: int
    transactions: int  # 32-byte sectors, or in shared memory, turns at the banks
    fewest: int  # what those bytes would take at best: in shared memory, any more are conflicts


@dataclass(frozen=True)
class GpuThreads:
    """One kernel of an operation. Unless another is asked for, the one with the most terms."""

    kernel: Kernel
    step: int  # its place among them, from 0
    kernels: int  # how many the operation launches
    layout: Layout | None  # of the result, if this kernel writes it
    layouts: Mapping[str, Layout]
    in_place_of: np.dtype | None = None  # the true dtype, if float16 stands in for it

    @property
    def source(self) -> str:
        return self.kernel.source

    @property
    def summary(self) -> str:
        names = self._at_stored_positions()
        untraced = f" The addresses in {few(names)} depend on the data, and are not traced."
        return self.notice + self.kernel.summary + untraced * bool(names)

    @property
    def notice(self) -> str:
        if self.in_place_of is None:
            return ""
        return f"This is shown for float16, since the mma rung does not take {self.in_place_of}. "

    @property
    def blocks(self) -> int:
        return self.kernel.plan.blocks

    @property
    def threads(self) -> int:
        return self.kernel.plan.threads

    def owner(self, cell: Sequence[int]) -> tuple[int, int] | None:
        """The block and thread that store a cell of the result. None if it is left at zero."""
        point = point_at(self.kernel.plan.nest, self.layout, cell) if self.layout else None
        return None if point is None else self.kernel.plan.owner(point)

    def traffic(self, block: int = 0, warp: int = 0) -> list[Traffic]:
        """Every load and store of one warp, in the order of the source."""
        lanes = range(warp * WARP, min((warp + 1) * WARP, self.threads))
        sites: dict[tuple[int, int], dict[tuple[int, ...], list[Touch]]] = defaultdict(dict)
        untraced = self._at_stored_positions()
        plan = self.kernel.plan
        turns = plan.stages if isinstance(plan, TensorCores) else 2  # to reach the first multiply
        for touch in trace(self.kernel, block, lanes, turns):
            if touch.memory.line or self.kernel.buffers[touch.memory.place].name not in untraced:
                sites[touch.line, touch.ordinal].setdefault(touch.turns, []).append(touch)
        return [self._traffic(sites[site][min(sites[site])], lanes) for site in sorted(sites)]

    def _at_stored_positions(self) -> list[str]:
        """The buffers whose addresses come from the data, which a trace does not have."""
        moved = (
            access.buffer.name
            for nest in self.kernel.nests
            for access in (*nest.reads, nest.result)
            if any(x.table and x.label in nest.behind(access.labels) for x in nest.lookups)
        )
        return list(dict.fromkeys(moved))

    def _traffic(self, touches: list[Touch], lanes: range) -> Traffic:
        first = touches[0]
        memory, by_thread = first.memory, {touch.thread: int(touch.address) for touch in touches}
        if memory.line:
            name = self.source.splitlines()[memory.line - 1].split()[0]
        else:
            name = self.kernel.buffers[memory.place].name
        addresses = tuple(map(by_thread.get, lanes))
        size = first.width * memory.itemsize
        starts = [None if cell is None else cell * memory.itemsize for cell in addresses]
        counts = bank_turns(starts, size) if memory.line else sectors(starts, size)
        place = first.line, name, bool(memory.line), first.write
        return Traffic(*place, addresses, first.width, memory.itemsize, *counts)


def rungs(operation: Operation) -> tuple[str, ...]:
    """The rungs of the CUDA ladder that apply, from the simplest to the fastest.

    `mma` can be looked at for any real numbers, though it runs only on some.
    """
    return launches.rungs(_for_tensor_cores(operation.job)) if operation.job.compilable else ()


def _for_tensor_cores(job: Job) -> Job:
    """The job as the mma rung takes it: as it is if that can be, or else in float16."""
    ready, program = prepared(replace(job, rung="mma")), job.program
    dtype = program.stages[program.longest].dtype
    exact = launches.suits_tensor_cores(ready, tf32=ready.rung == "tf32")
    if exact or dtype.kind not in "iuf" or program.rounds:
        return ready
    tables = {table for nest in program.stages for table in nest.tables}
    ends, half = {*program.inputs, *program.results}, np.dtype(np.float16)

    def narrowed(old: Buffer) -> Buffer:
        stays = working(old.dtype) != dtype or old in tables
        return old if stays else replace(old, dtype=half if old in ends else working(half))

    def constant(leaf: Expr) -> Expr:
        return (
            replace(leaf, dtype=half) if isinstance(leaf, Const) and leaf.dtype == dtype else leaf
        )

    program = program.map_buffers(narrowed)
    program = replace(program, stages=tuple(nest.map_leaves(constant) for nest in program.stages))
    operands = (
        old._replace(dtype=x.dtype, strides=tuple(n * x.dtype.itemsize for n in old.layout.strides))
        for x, old in zip(program.inputs, job.operands, strict=True)
    )
    halved = prepared(replace(job, program=program, operands=tuple(operands), rung="mma"))
    return halved if launches.suits_tensor_cores(halved) else ready


def gpu_threads(
    operation: Operation, rung: str = "coalesced", step: int | None = None
) -> GpuThreads:
    job = as_given = prepared(replace(operation.job, rung=rung))
    job = _for_tensor_cores(operation.job) if rung == "mma" else job
    given = operation.job.program
    in_place_of = None if job.program == as_given.program else given.stages[given.longest].dtype
    written = kernels(job)
    if not written:
        raise TensorlabError("There are no terms, so no kernel is launched.")
    if step is None:
        ranks = [(isinstance(x.plan, TensorCores), x.terms) for x in written]
        step = max(reversed(range(len(written))), key=ranks.__getitem__)
    if not -len(written) <= step < len(written):
        raise TensorlabError(f"Rung {rung} launches only {count(len(written), 'kernel')} here.")
    kernel, result = written[step], job.program.result.name
    layout = job.layouts[result] if kernel.buffers[-1].name == result else None
    return GpuThreads(kernel, step % len(written), len(written), layout, job.layouts, in_place_of)


def sectors(starts: Sequence[int | None], size: int) -> tuple[int, int]:
    """The sectors that accesses of `size` bytes touch, and the fewest that could hold them."""
    wanted = {start + byte for start in starts if start is not None for byte in range(size)}
    return len({byte // SECTOR for byte in wanted}), ceil_div(len(wanted), SECTOR)


@dataclass(frozen=True)
class Tiling:
    source: str  # of all the kernels
    summary: str
    task_of: Callable[[tuple[int, ...]], int | None]  # None for a cell that is left at zero


def tiling(operation: Operation) -> Tiling:
    """The tiles of the last kernel."""
    source, job, plans = planned_source(operation.job)
    result = job.program.result.name
    stages = [(x, plan) for plan in plans for x in _writers(job, plan, result)]
    if not stages:
        return Tiling(source, "There are no terms, so no kernel runs.", lambda _: None)
    nest, plan = max(reversed(stages), key=lambda x: x[0].terms)  # the interior, if it is padded

    def task_of(cell: tuple[int, ...]) -> int | None:
        point = point_at(nest, job.layouts[result], cell)
        return None if point is None else plan.task_at(point)

    parts = (x.summary for x in plans if isinstance(x, Fused) and result in x.partials)
    return Tiling(source, " Then the parts are added up. ".join((*parts, plan.summary)), task_of)


def _writers(job: Job, plan: Schedule | Fused, name: str) -> list[Nest]:
    """The kernel's flat nests that write this buffer. Tiles that add to its parts do not."""
    if not isinstance(plan, Fused):
        return [plan.nest] * (plan.nest.result.buffer.name == name)
    own = (x for x in plan.group.stages if x.result.buffer.name == name not in plan.partials)
    return [nest.map_accesses(partial(flat_access, job)) for nest in own]
