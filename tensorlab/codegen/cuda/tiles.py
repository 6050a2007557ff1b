"""Choose the tile for a contraction, and lay its loops out in it."""

import functools
import math
from collections.abc import Collection
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from tensorlab.codegen.cuda.coalescing import (
    accesses,
    fastest,
    has_vectors,
    interleave,
    moves_in_fours,
)
from tensorlab.codegen.cuda.geometry import VECTOR, WARP, Contraction, Side, Tile
from tensorlab.codegen.flat import fastest_first, footprint
from tensorlab.codegen.product import Product, as_product
from tensorlab.ir.expression import Access, factors
from tensorlab.ir.nest import Loops, Nest, volume
from tensorlab.transforms.tiling import ceil_div

RESULT = 2  # the result's place among the accesses, after the two reads
SHARED_BYTES = 48 * 1024  # what a block may declare on any GPU
MULTIPROCESSORS = 132  # of a large GPU
BUSY_THREADS = MULTIPROCESSORS * 512  # with register tiles, this many threads fill it
LONG_SUM = 256  # terms; beyond this, the stores are a small part of the work
THREAD_COUNTS, EACH, DEPTHS = (1, 2, 4, 8, 16, 32, 64, 128), (1, 2, 4, 8, 12), (4, 8, 16)


class _Sizes(NamedTuple):
    batch: int
    rows: int
    columns: int
    depth: int


def tileable(nest: Nest) -> Product | None:
    """The nest as a product, if a term that a guard skips can be made two zeros instead."""
    shape = as_product(nest)
    if shape is None or not shape.depth:
        return None
    groups = [
        dict(shape.batch + group).keys() for group in (shape.rows, shape.columns, shape.depth)
    ]
    within = (any(set(guard.position.labels) <= group for group in groups) for guard in nest.guards)
    return shape if all(within) else None


def worth_tiling(shape: Product) -> bool:
    """Whether a tile would use each cell that it loads often enough."""
    short, long = sorted((volume(shape.rows), volume(shape.columns)))
    return volume(shape.depth) >= 4 and (short >= 12 or (short >= 2 and long >= 64))


def ranked_tiles(nest: Nest, shape: Product) -> tuple[Tile, ...]:
    """Every tile that would work, the most promising first."""
    return _ranked(_sizes(shape), *_limits(nest))


def choose_tile(nest: Nest, shape: Product) -> Tile:
    return ranked_tiles(nest, shape)[0]


def cycles(plan: Contraction) -> float:
    """Of the busiest multiprocessor, which does 128 multiply-adds in each."""
    loops = plan.batch, plan.rows.loops, plan.columns.loops, plan.depth
    return _cost(_Sizes(*map(volume, loops)), replace(plan.tile, parts=1)) / 128


def _sizes(shape: Product) -> _Sizes:
    return _Sizes(*map(volume, (shape.batch, shape.rows, shape.columns, shape.depth)))


def _limits(nest: Nest) -> tuple[int, int]:
    """The bytes of a total, and how many a thread can keep."""
    itemsize = max(nest.dtype.itemsize, 4)
    return itemsize, 256 // itemsize if has_vectors(nest) else 16


def _splits(sizes: _Sizes, tile: Tile) -> list[Tile]:
    return [Tile(tile.threads, tile.each, tile.depth, n) for n in sorted(_parts(sizes, tile))]


@functools.lru_cache(maxsize=64)  # a page asks again for each kernel that it shows
def _ranked(sizes: _Sizes, itemsize: int, most_totals: int) -> tuple[Tile, ...]:
    tiles = (x for whole in _candidates(itemsize, most_totals) for x in _splits(sizes, whole))
    return tuple(sorted(tiles, key=lambda tile: _cost(sizes, tile)))


@functools.cache
def _candidates(itemsize: int, most_totals: int) -> list[Tile]:
    """Tiles that fit in registers and in shared memory."""
    tiles = []
    for threads in product(THREAD_COUNTS, THREAD_COUNTS):
        count = threads[0] * threads[1]
        if not WARP <= count <= 256:
            continue
        for each, depth in product(product(EACH, EACH), DEPTHS):
            fetched = depth * (threads[0] * each[0] + threads[1] * each[1])
            shared = 2 * (fetched + 2 * depth * VECTOR) * itemsize
            if (
                each[0] * each[1] <= most_totals
                and shared <= SHARED_BYTES
                and fetched * itemsize <= 96 * count
            ):
                tiles.append(Tile(threads, each, depth))
    return tiles


def _blocks(sizes: _Sizes, tile: Tile) -> int:
    (down, across), (each_row, each_column) = tile.threads, tile.each
    tiles = ceil_div(sizes.rows, down * each_row) * ceil_div(sizes.columns, across * each_column)
    return sizes.batch * tiles * tile.parts


def _parts(sizes: _Sizes, tile: Tile) -> set[int]:
    threads, most = _blocks(sizes, tile) * math.prod(tile.threads), sizes.depth // 64
    return {max(1, min(waves * BUSY_THREADS // threads, most)) for waves in (0, 1, 2, 4)}


def _cost(sizes: _Sizes, tile: Tile) -> float:
    """About how long the kernel takes, in units of one multiply-add."""
    (down, across), (each_row, each_column) = tile.threads, tile.each
    height, width = down * each_row, across * each_column
    steps = ceil_div(sizes.depth, tile.depth * tile.parts)
    from_shared = sum(n * (1 if n % VECTOR == 0 else 3) for n in tile.each)
    from_global = 12 * (height + width) / (down * across)
    per_step = tile.depth * (each_row * each_column + from_shared + from_global) + 40
    per_thread = steps * per_step + (6 if tile.parts == 1 else 70) * each_row * each_column + 200
    waves = ceil_div(_blocks(sizes, tile), MULTIPROCESSORS)
    return per_thread * max(waves * down * across, 384)


def plan_contraction(nest: Nest, tile: Tile, unaligned: Collection[str] = ()) -> Contraction:
    shape = as_product(nest)
    assert shape is not None
    left, right = shape.left, 1 - shape.left
    height, width = (threads * each for threads, each in zip(tile.threads, tile.each, strict=True))
    nest, rows = ordered(nest, shape.rows, (RESULT, left), height, tile.run)
    nest, columns = ordered(nest, shape.columns, (RESULT, right), width, tile.run)
    nest, depth = ordered(nest, shape.depth, (left, right), tile.depth, VECTOR)
    batch = tuple(fastest_first(nest.result, shape.batch))

    parts, result = factors(nest.body, "multiply"), nest.result
    vectored = {part for part in parts if isinstance(part, Access)}
    if (
        columns
        and columns[0] == fastest(nest, result)
        and not (nest.accumulate or nest.reducer.finish)
    ):
        vectored.add(result)
    vectored = {
        access
        for access in vectored
        if tile.tuned and access.buffer.name not in unaligned and moves_in_fours(nest, access)
    }
    # Four columns side by side would scatter a short sum's stores, unless they go as one.
    wide = [True, result in vectored or volume(depth) >= LONG_SUM]
    sides = []
    for place, loops, threads, each, allowed in zip(
        (left, right), (rows, columns), tile.threads, tile.each, wide, strict=True
    ):
        in_fours = allowed and tile.tuned and has_vectors(nest) and each % VECTOR == 0
        vector = VECTOR if in_fours else 1
        sides.append(Side(parts[place], nest.reads[place], loops, threads, each, vector))
    if sides[1].vector == 1:
        vectored.discard(result)
    ahead = tile.tuned and volume(depth) > tile.depth
    return Contraction(nest, sides[0], sides[1], depth, batch, tile, frozenset(vectored), ahead)


def ordered(
    nest: Nest, loops: Loops, pair: tuple[int, int], side: int, run: int | None
) -> tuple[Nest, Loops]:
    """Order a group for the two tensors that have it. One that is contiguous along it leads."""
    contiguous = [place for place in pair if fastest(nest, accesses(nest)[place]) in loops]
    larger = max(pair, key=lambda place: footprint(nest, accesses(nest)[place]))
    first, second, *_ = (*contiguous, larger, larger)
    if run is None and loops:
        leading, other = accesses(nest)[first], accesses(nest)[second]
        small = 8 * footprint(nest, other) < footprint(nest, leading)  # it stays in the cache
        run = _run(fastest_first(leading, loops)[0].size, side // (4 if small else 8))
    return interleave(nest, loops, first, second, run or 1)


def _run(size: int, room: int) -> int:
    """The longest run that fits and divides the loop. Against 8 cells, 32 gained up to 29%."""
    fitting = [run for run in (32, 16) if run <= room]
    return next((run for run in (*fitting, 8) if size % run == 0), 16 if fitting else 8)
