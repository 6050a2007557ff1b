"""Choose the tile for a contraction on tensor cores, and how each factor lies in shared memory."""

from collections.abc import Collection

from tensorlab.codegen.cuda.coalescing import fastest, moves_in_runs
from tensorlab.codegen.cuda.fragments import PER_REGISTER
from tensorlab.codegen.cuda.geometry import PIECE, VECTOR, SharedTile, TensorCores, WarpTile
from tensorlab.codegen.cuda.tiles import MULTIPROCESSORS, RESULT, SHARED_BYTES, ordered, tileable
from tensorlab.codegen.flat import fastest_first
from tensorlab.codegen.product import Product
from tensorlab.ir.dtypes import is_half, multiplied_in
from tensorlab.ir.expression import Access, dtype_of, factors
from tensorlab.ir.nest import Nest, volume
from tensorlab.transforms.tiling import ceil_div

LEAST_PART = 512  # terms, where a sum is split to fill the GPU
STAGES = 3  # one tile to multiply, and two on their way


def instruction(nest: Nest, tf32: bool) -> str | None:
    """The dtype in which tensor cores can multiply the nest's factors, if there is one."""
    if not tileable(nest):
        return None
    parts = factors(nest.body, "multiply")
    held = [x.buffer.in_memory if isinstance(x, Access) else dtype_of(x) for x in parts]
    return multiplied_in(held, nest.dtype, tf32)


def choose_tile(shape: Product, kind: str) -> WarpTile:
    """Up to 128 × 128, where a warp keeps 64 × 64 totals and so has few loads for each mma."""
    batch, *sides, depth = map(volume, (shape.batch, shape.rows, shape.columns, shape.depth))
    for most in 128, 64:
        height, width = (_covering(size, 16, most) for size in sides)
        blocks = batch * ceil_div(sides[0], height) * ceil_div(sides[1], width)
        if blocks >= MULTIPROCESSORS:
            break
    down, across = (2 if size >= 64 else 1 for size in (height, width))
    line = 128 if STAGES * (height + width) * 128 <= SHARED_BYTES else 64  # bytes along the depth
    packed = PER_REGISTER[kind]
    parts = max(1, min(2 * MULTIPROCESSORS // blocks, depth // LEAST_PART))
    step = _covering(depth, 8 * packed, line // 4 * packed)
    return WarpTile((down, across), (height // down, width // across), step, parts)


def _covering(size: int, least: int, most: int) -> int:
    """The power of two that holds the size, within these limits."""
    return min(max(1 << (size - 1).bit_length(), least), most)


def plan_tensor_cores(
    nest: Nest, kind: str, tile: WarpTile | None, unaligned: Collection[str] = ()
) -> TensorCores:
    """The factors lead in the order of the loops, since they are read more often than the result
    is written."""
    shape = tileable(nest)
    assert shape is not None
    tile, itemsize = tile or choose_tile(shape, kind), 4 // PER_REGISTER[kind]
    left, right = shape.left, 1 - shape.left
    height, width = (warps * each for warps, each in zip(tile.warps, tile.each, strict=True))
    nest, rows = ordered(nest, shape.rows, (left, RESULT), height, None)
    nest, columns = ordered(nest, shape.columns, (right, RESULT), width, None)
    nest, depth = ordered(nest, shape.depth, (left, right), tile.depth, PIECE // itemsize)

    sides = []
    for side, (place, loops) in enumerate([(left, rows), (right, columns)]):
        factor, read = factors(nest.body, "multiply")[place], nest.reads[place]
        first = fastest(nest, read)
        across = itemsize == 2 and first in loops  # ldmatrix can transpose only 16-bit cells
        longest = PIECE if first in (loops if across else depth)[:1] else itemsize
        longest = itemsize if read.buffer.name in unaligned else longest
        as_it_lies = factor == read and read.buffer.in_memory.itemsize == itemsize
        as_it_lies &= read.buffer.in_memory.kind not in "iu"
        sizes = (n for n in (16, 8, 4) if n <= longest and as_it_lies)
        copied = (n for n in sizes if n == itemsize or moves_in_runs(nest, read, n // itemsize))
        own = tile.warps[side], tile.each[side], tile.depth
        sides.append(SharedTile(factor, read, loops, *own, itemsize, across, next(copied, 0)))

    result = nest.result
    plain = not (nest.accumulate or nest.reducer.finish or result.buffer.name in unaligned)
    wanted = (VECTOR, 2) if is_half(result.buffer.in_memory) else (2,)  # four lanes fill a sector
    along = plain and fastest(nest, result) in columns[:1]
    stored = next((n for n in wanted if along and moves_in_runs(nest, result, n)), 1)
    batch = tuple(fastest_first(result, shape.batch))
    stages = STAGES if volume(depth) > tile.depth else 2
    slots = min(stages, ceil_div(volume(depth), tile.depth))
    return TensorCores(nest, sides[0], sides[1], depth, batch, tile, kind, stages, slots, stored)
