"""The schedule of a packed contraction.

A task is a box of result cells. It goes through the sum in steps, and at each step multiplies the
operands' boxes one register tile at a time: a few rows of `left`, one number at a time, against a
few vectors of `right`. A tensor is used where it lies if its layout suits that, and otherwise
through a copy of its box in scratch memory.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from tensorlab.backends.cpu.boxes import Traffic, box_number, count_boxes, grow_box
from tensorlab.backends.cpu.machine import vectors
from tensorlab.backends.cpu.moves import Box, Move, Strides, cells_in, plan_move, run_of
from tensorlab.backends.product import Loops, Product
from tensorlab.backends.threads import THREADS_PAY_FROM, thread_count
from tensorlab.core.errors import count, listing
from tensorlab.core.expr import Access
from tensorlab.core.nest import Nest
from tensorlab.core.points import Point
from tensorlab.core.tiling import ceil_div

LEFT, RIGHT, RESULT = range(3)
BOX_BYTES = 500_000  # for the three tensors together: half of a second-level cache
SLACK = 1.25  # how far past that a box may go to hold whole tiles
MAX_DEPTH = 256  # terms in a step; a tile's part of `right` then stays in the first-level cache
REUSE_TO_PACK = 5  # passes over an operand's box, from which a compact copy repays itself
MAX_ROWS = 8  # each needs a pointer in a register; with 12, a tile ran at half the speed
LONG_SUM = 8  # steps; threads can share a sum of this many
Labels = tuple[str, ...]


@dataclass(frozen=True)
class Blocking:
    nest: Nest
    accesses: tuple[Access, Access, Access]  # left, right and result
    batch: Labels  # each group is listed fastest first
    rows: Labels
    columns: Labels
    depth: Labels
    box: Box
    tile: tuple[int, int]  # rows, and vectors of columns
    packed: tuple[bool, bool, bool]
    parts: int = 1  # of the sum, each with a result of its own

    @property
    def lanes(self) -> int:
        return vectors().lanes(self.nest.dtype)

    @property
    def kept(self) -> Labels:
        return self.columns + self.rows + self.batch

    @property
    def steps(self) -> int:
        return count_boxes(self.depth, self.nest.sizes, self.box)

    @property
    def tasks(self) -> int:
        return count_boxes(self.kept, self.nest.sizes, self.box) * self.parts

    @property
    def summary(self) -> str:
        def sides(labels: Labels) -> str:
            return " × ".join(f"{self.box[label]} {label}" for label in labels) or "1"

        left, right, _ = (access.buffer.name for access in self.accesses)
        packed = [
            x.buffer.name for x, copied in zip(self.accesses, self.packed, strict=True) if copied
        ]
        return (
            f"Threads share {count(self.tasks, 'task')}. Each is a box of the result with "
            f"{sides(self.rows)} rows and {sides(self.columns)} columns"
            f"{f', for {sides(self.batch)}' if self.batch else ''}, summed {sides(self.depth)} at "
            f"a step, which keeps the work in the cache. A register tile is {self.tile[0]} numbers "
            f"of {left} (left) times {count(self.tile[1], 'vector')} of {right} (right). The "
            f"vectors run along {listing(self.column_run) or 'nothing'}, the cheapest way to have "
            f"cells in sequence. Through scratch memory: {listing(packed) or 'nothing'}."
        )

    def task_at(self, point: Point) -> int:
        return box_number(self.task_order, self.nest.sizes, self.box, point)

    @property
    def task_order(self) -> list[str]:
        """Neighbouring tasks are neighbours in the largest tensor."""
        largest = max(self.strides, key=lambda strides: cells_in(strides, self.nest.sizes))
        return sorted(self.kept, key=lambda label: abs(largest.get(label, 0)))

    @cached_property
    def strides(self) -> list[Strides]:
        return [dict(access.axes[0].terms) for access in self.accesses]

    @cached_property
    def seen(self) -> list[Strides]:
        """The strides that the register tile works with: in scratch memory, if packed."""
        left = self.strides[LEFT]
        orders = (
            sorted(left, key=lambda label: abs(left[label])),
            self.columns + self.depth + self.batch,
            self.kept,
        )
        both = zip(self.strides, orders, self.packed, strict=True)
        return [self._compact(own, order) if packed else own for own, order, packed in both]

    def _compact(self, own: Strides, order: Sequence[str]) -> Strides:
        strides, step, whole_vectors = {}, 1, own is self.strides[LEFT]
        for label in (label for label in order if label in own):
            if not whole_vectors and label not in self.columns:
                step, whole_vectors = ceil_div(step, self.lanes) * self.lanes, True
            if whole_vectors and step % (8 * self.lanes) == 0:
                step += self.lanes  # lines a power of two apart would evict each other
            strides[label], step = step, step * self.box[label]
        return strides

    @cached_property
    def moves(self) -> dict[int, Move]:
        """Into scratch memory for an operand that is packed, and out of it for the result."""
        moves = {}
        for tensor in (tensor for tensor in (LEFT, RIGHT, RESULT) if self.packed[tensor]):
            own, scratch = self.strides[tensor], self.seen[tensor]
            box = {label: self.box[label] for label in own}
            ends = (own, scratch) if tensor == RESULT else (scratch, own)
            moves[tensor] = plan_move(box, *ends, self.lanes)
        return moves

    @cached_property
    def traffic(self) -> list[Traffic]:
        return [Traffic(x, self.nest.sizes, self.nest.dtype.itemsize) for x in self.strides]

    @property
    def prefetched(self) -> list[int]:
        """The tensors whose next box is asked for while tiles keep the processor busy."""
        far = (tensor for tensor, traffic in enumerate(self.traffic) if traffic.far)
        return [tensor for tensor in far if tensor != RESULT or self.packed[RESULT]]

    @cached_property
    def column_run(self) -> Labels:
        """The columns that vectors run through, in sequence in both `right` and the result."""
        return tuple(run_of(self.columns, self.box, self.seen[RIGHT], self.seen[RESULT]))

    @property
    def overlapping(self) -> bool:
        """Whether a run's last vector steps back. In scratch memory it can stick out instead."""
        ragged = cells_in(self.column_run, self.box) % self.lanes
        return bool(ragged) and not (self.packed[RIGHT] and self.packed[RESULT])

    @property
    def vectors_per_run(self) -> int:
        """Vectors that overlap must be in one tile if totals are added to, or some add twice."""
        needed, wide = ceil_div(cells_in(self.column_run, self.box), self.lanes), self.tile[1]
        aligned = self.overlapping and self.steps > 1 and wide % needed
        return ceil_div(needed, wide) * wide if aligned else needed

    @property
    def tiles(self) -> tuple[int, int]:
        runs = cells_in(self.columns, self.box) // cells_in(self.column_run, self.box)
        down = ceil_div(cells_in(self.rows, self.box), self.tile[0])
        return down, ceil_div(runs * self.vectors_per_run, self.tile[1])

    @property
    def rows_outermost(self) -> bool:
        """Tiles go along the rows, so that `right` stays close, unless all of it does anyway."""
        return cells_in(self.depth + self.columns, self.box) * self.nest.dtype.itemsize <= 24_000

    @property
    def possible(self) -> bool:
        cells = sum(traffic.cells_and_run(self.box)[0] for traffic in self.traffic)
        if cells * self.nest.dtype.itemsize > SLACK * BOX_BYTES:
            return False
        if self.packed[RIGHT] and self.packed[RESULT]:
            return True
        adds_twice = self.overlapping and self.steps > 1 and self.tile[1] == 1
        return cells_in(self.column_run, self.box) >= self.lanes and not adds_twice

    @cached_property
    def cycles(self) -> float:
        (rows, wide), (down, across), dtype = self.tile, self.tiles, self.nest.dtype
        totals = rows * wide * (2 if dtype.kind == "c" else 1)
        per_term = max(totals / 2, (rows + wide) / 2 + 0.5, 4)
        per_tile = cells_in(self.depth, self.box) * per_term + 25 + 1.5 * rows * wide
        per_step = cells_in(self.batch, self.box) * down * across * per_tile + 100
        per_task = 0.0
        for tensor, strides in enumerate(self.strides):
            traffic = self.traffic[tensor].cycles(self.box)
            cycles = traffic + (self.moves[tensor].cycles if self.packed[tensor] else 0)
            if tensor == RESULT:
                per_task += cycles
            elif any(self.box[label] < self.nest.sizes[label] for label in strides):
                per_step += cycles
        return self.tasks / self.parts * (self.steps * per_step + per_task)


def choose_blocking(nest: Nest, product: Product) -> Blocking:
    box = _choose_box(nest, product)
    drafts = (draft for side in (product, product.flipped) for draft in _drafts(nest, side, box))
    best = min(drafts, key=lambda draft: draft.cycles)
    for label in best.kept:  # nudge each side of the box to a whole number of tiles
        size = nest.sizes[label]
        count = ceil_div(size, best.box[label])
        if count > 1:
            counts = range(max(1, count - min(count // 4, 3)), count + min(count // 2, 4) + 1)
            extents = {ceil_div(size, n) for n in counts}
            extents |= {ceil_div(best.box[label], unit) * unit for unit in (6, best.lanes)}
            boxes = ({**best.box, label: extent} for extent in extents if extent <= size)
            trials = (replace(best, box=x, tile=tile) for x in boxes for tile in _tiles(best))
            best = min((best, *filter(lambda x: x.possible, trials)), key=lambda x: x.cycles)
    return best


def _choose_box(nest: Nest, product: Product) -> Box:
    sizes, itemsize, lanes = nest.sizes, nest.dtype.itemsize, vectors().lanes(nest.dtype)
    accesses = (*nest.reads, nest.result)
    *operands, result = (Traffic(dict(x.axes[0].terms), sizes, itemsize) for x in accesses)
    rows, columns, depth = map(_labels, (product.rows, product.columns, product.depth))
    kept = rows + columns + _labels(product.batch)

    def cost(box: Box) -> float:
        short, long = sorted((cells_in(rows, box), cells_in(columns, box)))
        terms = cells_in(kept, box) * cells_in(depth, box)
        unused = (1 + 2 / short) * (1 + lanes / long) * (1 + 5 / cells_in(depth, box))
        step = terms / (2 * lanes) * unused + 100
        step += sum(x.cycles(box) + x.cells_and_run(box)[0] / lanes for x in operands)
        task = count_boxes(depth, sizes, box) * step + result.cycles(box)
        return count_boxes(kept, sizes, box) * task

    def size(box: Box) -> float:
        ragged = sum(sizes[label] % box[label] > 0 for label in depth)
        if ragged > 1 or cells_in(depth, box) > MAX_DEPTH:
            return 2
        cells = sum(x.cells_and_run(box)[0] for x in (*operands, result))
        return cells * itemsize / BOX_BYTES

    box = grow_box(sizes, cost, size)
    if cost(box) > THREADS_PAY_FROM and count_boxes(depth, sizes, box) < LONG_SUM:
        while count_boxes(kept, sizes, box) < 2 * thread_count() and cells_in(kept, box) > 1024:
            box = min((box | {x: ceil_div(box[x], 2)} for x in kept if box[x] > 1), key=cost)
    return box


def _drafts(nest: Nest, product: Product, box: Box) -> Iterator[Blocking]:
    """Every sensible way to run the box with this operand on the left."""
    accesses = nest.reads[product.left], nest.reads[1 - product.left], nest.result
    left, right, result = (dict(access.axes[0].terms) for access in accesses)

    def along(loops: Loops, strides: Strides) -> Labels:
        return tuple(sorted(_labels(loops), key=lambda label: abs(strides.get(label, 0))))

    written_first = run_of(result, box, result)[:2]
    by_right = along(product.columns, right)
    avoiding = tuple(sorted(by_right, key=written_first.__contains__))  # so that a move transposes
    ragged_last = sorted(along(product.depth, left), key=lambda x: nest.sizes[x] % box[x] > 0)
    larger = max((left, result), key=lambda strides: cells_in(strides, nest.sizes))
    for columns in dict.fromkeys((along(product.columns, result), by_right, avoiding)):
        groups = along(product.batch, result), along(product.rows, larger), columns
        base = Blocking(nest, accesses, *groups, tuple(ragged_last), box, (1, 1), (True,) * 3)
        for tile in _tiles(base):
            down, across = replace(base, tile=tile).tiles
            for pack_right in {True, down >= REUSE_TO_PACK}:
                for pack_result in {True, base.steps > 1}:
                    packed = across >= 2 * REUSE_TO_PACK, pack_right, pack_result
                    if (draft := replace(base, tile=tile, packed=packed)).possible:
                        yield draft


def _tiles(blocking: Blocking) -> list[tuple[int, int]]:
    """Tiles that leave a few registers for the operands. Complex totals take two each."""
    totals = vectors().registers * 3 // 4 // (2 if blocking.nest.dtype.kind == "c" else 1)
    rows = cells_in(blocking.rows, blocking.box)
    widths = (1, 2, 3, 4) if totals > 12 else (1, 2, 3)
    tallest = {wide: min(totals // wide, MAX_ROWS) for wide in widths}
    return [(ceil_div(rows, ceil_div(rows, most)), wide) for wide, most in tallest.items()]


def _labels(loops: Loops) -> Labels:
    return tuple(loop.label for loop in loops)
