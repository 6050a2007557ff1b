"""Which lane of a warp holds which cells in one `mma.sync`, and what the swizzle does for it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tensorlab.codegen.cuda import fragments
from tensorlab.codegen.cuda.geometry import BANK_WIDTH, BANKS, WARP, SharedTile, TensorCores
from tensorlab.codegen.cuda.kernel_printer import names
from tensorlab.codegen.flat import point_at
from tensorlab.explain.parallelism import GpuThreads
from tensorlab.ir.expression import Access
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loops, volume
from tensorlab.ir.regions import Point, number_of

LINES = 8  # that shared memory serves at a time, one for each of 8 lanes


class Axis(NamedTuple):
    """Some rows, columns or terms of a product, as the kernel counts them."""

    loops: Loops
    numbers: range


class Held(NamedTuple):
    """A value in a lane's registers."""

    row: int  # in the instruction's matrix
    column: int
    cell: str | None  # such as "A[1,2]"; None past an edge of the tensor


@dataclass(frozen=True)
class Matrix:
    name: str
    down: Axis
    across: Axis
    lanes: list[list[Held]]

    @property
    def labels(self) -> tuple[str, str]:
        return names(self.down.loops), names(self.across.loops)


@dataclass(frozen=True)
class Swizzle:
    """For the first lines of a factor's tile, the first bank of each of their first pieces."""

    name: str
    label: str  # what differs from one line to the next
    line_bytes: int
    plain: list[list[int]]  # as it would be with no swizzle
    swizzled: list[list[int]]


@dataclass(frozen=True)
class Instruction:
    """The first `mma.sync` that adds to one cell of the result."""

    block: int
    warp: int
    lane: int  # which holds that cell
    packed: int  # cells of a factor in one register
    left: Matrix
    right: Matrix
    totals: Matrix
    swizzles: tuple[Swizzle, Swizzle]


def instruction(gpu: GpuThreads, cell: Sequence[int] | None = None) -> Instruction | None:
    """For the first cell, unless this kernel stores the given one. None without tensor cores."""
    plan = gpu.kernel.plan
    if not isinstance(plan, TensorCores):
        return None
    nest, packed = plan.nest, fragments.PER_REGISTER[plan.multiplied_in]
    found = None if cell is None or not gpu.layout else point_at(nest, gpu.layout, cell)
    point = dict.fromkeys(nest.sizes, 0) | dict(found or {})
    given = dict(zip(nest.buffers, gpu.kernel.buffers, strict=True))

    def axis(loops: Loops, count: int) -> Axis:
        first = number_of(point, loops) // count * count
        return Axis(loops, range(first, first + count))

    def matrix(access: Access, down: Axis, across: Axis, cells: fragments.Cells) -> Matrix:
        name, loops = given[access.buffer].name, {*dict(plan.batch + down.loops + across.loops)}
        guards = [x for x in nest.guards if loops.issuperset(x.position.labels)]

        def held(row: int, column: int) -> Held:
            at = _moved(_moved(point, down, row), across, column)
            if at is None or not all(guard.holds(at) for guard in guards):
                return Held(row, column, None)
            return Held(row, column, _cell_name(name, access.axes[0].at(at), gpu.layouts))

        rows, columns = (np.asarray(x).tolist() for x in cells)
        return Matrix(
            name, down, across, [list(map(held, *x)) for x in zip(rows, columns, strict=True)]
        )

    def swizzle(side: SharedTile) -> Swizzle:
        starts = range(0, min(side.line, BANKS * BANK_WIDTH // side.itemsize), side.piece)
        banks = (
            [
                [place(line, x) * side.itemsize // BANK_WIDTH % BANKS for x in starts]
                for line in range(LINES)
            ]
            for place in (lambda line, cell: line * side.line + cell, side.place)
        )
        label = names(plan.depth if side.transposed else side.loops)
        return Swizzle(given[side.read.buffer].name, label, side.line * side.itemsize, *banks)

    rows = axis(plan.rows.loops, fragments.ROWS)
    columns, depth = axis(plan.columns.loops, fragments.COLUMNS), axis(plan.depth, 8 * packed)
    block, thread = plan.holder(point)
    return Instruction(
        block,
        *divmod(thread, WARP),
        packed,
        matrix(plan.rows.read, rows, depth, fragments.left_cells(packed)),
        matrix(plan.columns.read, depth, columns, fragments.right_cells(packed)),
        matrix(nest.result, rows, columns, fragments.total_cells()),
        (swizzle(plan.rows), swizzle(plan.columns)),
    )


def turns(banks: Sequence[Sequence[int]], piece: int = 0) -> int:
    """How many shared memory takes to give each of 8 lanes this piece of its line."""
    return max(Counter(line[piece] for line in banks).values())


def _moved(point: Point | None, axis: Axis, place: int) -> Point | None:
    number = axis.numbers[place]
    if point is None or number >= volume(axis.loops):
        return None
    point = dict(point)
    for label, size in axis.loops:
        number, point[label] = divmod(number, size)
    return point


def _cell_name(name: str, address: int, layouts: Mapping[str, Layout]) -> str:
    """By its address, if it is among a kernel's partial sums."""
    cell = layouts[name].cell_at(address) if name in layouts else None
    return f"{name}[{','.join(map(str, (address,) if cell is None else cell))}]"
