"""One rung of the CUDA ladder: which thread stores each cell, and what a warp asks of memory."""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Origin
from tensorlab.codegen.cuda.geometry import WARP
from tensorlab.common.errors import count
from tensorlab.display.model.slices import slice_through
from tensorlab.display.terminal.grids import slice_lines
from tensorlab.display.terminal.screen import Block, Pen, marked, quiet
from tensorlab.display.terminal.tensor_cores import lane_layouts
from tensorlab.explain.lanes import Instruction, instruction
from tensorlab.explain.parallelism import GpuThreads, Traffic, gpu_threads, rungs
from tensorlab.ir.regions import Cell, cell_name

MOST_ACCESSES = 14


def threads_view(
    pen: Pen, operation: Operation, rung: str, cell: Cell, step: int | None = None
) -> Sequence[Block]:
    gpu = gpu_threads(operation, rung, step)
    ladder = (marked(name) if name == rung else quiet(f" {name} ") for name in rungs(operation))
    launch = f"{count(gpu.blocks, 'block')} of {count(gpu.threads, 'thread')}."
    top = [Text.assemble(("rung  ", "bold"), *ladder), *pen.wrap(f"{gpu.summary} {launch}")]
    if gpu.kernels > 1:
        other = f"threads {rung} kernel {(gpu.step + 1) % gpu.kernels + 1}"
        top += pen.wrap(f"This is kernel {gpu.step + 1} of {gpu.kernels}. For another: {other}")
    block, thread = gpu.owner(cell) or (0, 0)
    traffic = gpu.traffic(block, thread // WARP)
    name = cell_name(operation.program.result, cell)
    whose = f", which stores {name}," if gpu.owner(cell) else ""
    question = pen.wrap(f"What warp {thread // WARP} of block {block}{whose} asks of memory:")
    key = "Global memory takes one transaction for each 32-byte sector."
    if any(access.shared for access in traffic):
        key += " Shared memory takes one for each word that is wanted from the same bank."

    def layouts() -> Iterator[list[Block]]:
        asks, quoted = question + _table(pen, traffic, MOST_ACCESSES), _quoted(pen, gpu, traffic)
        owners, source = _thread_map(pen, operation, gpu, cell, 6), f"source: cuda {rung}"
        yield [top, owners, asks, quoted, pen.wrap(quiet(f"{key} For the whole {source}"))]
        pointer = pen.wrap(quiet(f"For those lines, see the {source}"))
        yield [top, owners, asks, quoted + pen.wrap(quiet(f"For the whole {source}"))]
        yield [top, _thread_map(pen, operation, gpu, cell, 3), asks + pointer]
        for most in range(MOST_ACCESSES, 1, -1):
            yield [top, question + _table(pen, traffic, most) + pointer]

    def with_lanes(mma: Instruction) -> Iterator[list[Block]]:
        views = list(lane_layouts(pen, mma))
        asks = question + _table(pen, traffic, MOST_ACCESSES)
        yield [top, *views[0], asks, pen.wrap(quiet(key))]
        yield from ([top, *view] for view in views[:2])
        yield from ([top[:1] + pen.wrap(gpu.notice or launch), *view] for view in views[1:])

    mma = instruction(gpu, cell)
    return pen.first_that_fits(with_lanes(mma) if mma else layouts())


def _table(pen: Pen, traffic: Sequence[Traffic], most: int) -> Block:
    heads = (">line", "access", "addresses", ">transactions", ">at best", "")
    more = len(traffic) - most
    return pen.table(heads, map(_row, traffic[:most])) + [quiet(f"… {more:,} more")] * (more > 0)


def _quoted(pen: Pen, gpu: GpuThreads, traffic: Sequence[Traffic]) -> Block:
    source = gpu.source.splitlines()
    numbers = dict.fromkeys(access.line for access in traffic[:MOST_ACCESSES])
    return pen.clip(Text.assemble(f"{n:4}  ", pen.code(source[n - 1].strip())) for n in numbers)


def _thread_map(pen: Pen, operation: Operation, gpu: GpuThreads, cell: Cell, rows: int) -> Block:
    if not gpu.layout:
        return pen.wrap(f"It writes {gpu.kernel.buffers[-1].name}, which a later kernel reads.")

    def owners(box: tuple[range, ...]) -> np.ndarray:
        found = (gpu.owner(place) for place in product(*box))
        return np.array(["-" if at is None else f"{at[0]}:{at[1]}" for at in found], object)

    nest = operation.program.stages[-1]
    lines = slice_lines(pen, slice_through(nest, nest.result, [cell], owners, (rows, 8), Origin()))
    return pen.clip([Text("The block:thread that stores each cell:"), *lines])


def _row(access: Traffic) -> tuple[Text | str, ...]:
    what = f"{'write' if access.write else 'read'} {access.array}"
    addresses = [f"{address}" for address in access.addresses if address is not None]
    shown = " ".join(addresses)
    shown = shown if len(shown) <= 18 else f"{shown[:17].rpartition(' ')[0]} …"
    wasteful = access.transactions > access.fewest
    if access.shared:
        verdict = Text("bank conflicts", "warning") if wasteful else quiet("no conflict")
    elif access.transactions > access.fewest + 1:  # one more is only a start inside a sector
        verdict = Text("scattered", "warning")
    else:
        verdict = quiet("coalesced")
    return str(access.line), what, shown, str(access.transactions), str(access.fewest), verdict
