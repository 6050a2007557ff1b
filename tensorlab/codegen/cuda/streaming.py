"""Choose a kernel for a nest that reuses little, where all that counts is how memory is read."""

from itertools import takewhile

from tensorlab.codegen.cuda.coalescing import accesses, fastest, interleave, take_run
from tensorlab.codegen.cuda.geometry import WARP, Cells, Geometry, Reduction, Transpose
from tensorlab.codegen.flat import fastest_first, footprint, largest_read, stride
from tensorlab.ir.expression import dtype_of
from tensorlab.ir.nest import Loops, Nest, volume
from tensorlab.transforms.tiling import ceil_div

THREADS = 256
SECTOR_CELLS = 8  # of float32 in the 32 bytes that memory moves at the least
MANY_CELLS = 1 << 18  # one thread for each fills a large GPU
BOX = 2048  # cells that a block transposes, roughly
BOX_BYTES = 30_000  # at the most: with padding, that fits the 48 KiB that a block may declare


def threads_for(loops: Loops) -> int:
    """In a block: one for each point of the loops, in whole warps, up to the usual number."""
    return min(THREADS, ceil_div(volume(loops), WARP) * WARP)


def plan_streaming(nest: Nest) -> Geometry:
    if nest.scatters:  # a thread takes every term that could land on one of its cells
        return Cells(nest, nest.kept[::-1], threads_for(nest.kept))
    read = largest_read(nest)
    place, cells, terms = accesses(nest).index(read), volume(nest.kept), volume(nest.summed)
    by_stride = [loop for loop in fastest_first(read, nest.loops) if stride(read, loop)]
    if not nest.summed:
        agreed = takewhile(lambda x: x[0] == x[1], zip(by_stride, nest.kept[::-1], strict=False))
        against = volume([loop for loop, _ in agreed]) < min(SECTOR_CELLS, volume(by_stride))
        if against and not nest.lookups and footprint(nest, read) >= cells // 4:
            plans = (_transpose(nest, place, WARP >> n, BOX >> 2 * n) for n in range(4))
            return next(
                x for x in plans if volume(x.reading) * dtype_of(read).itemsize <= BOX_BYTES
            )
    elif nest.reducer.ordered:
        pass  # one thread must take all of a cell's terms, in order
    elif terms >= 12 and fastest(nest, read) in nest.summed:
        return _reduction(nest, place, lanes=min(THREADS, max(4, _power_of_two(terms // 16))))
    elif terms >= 16 and cells < MANY_CELLS:
        in_sequence = volume(list(takewhile(nest.kept.__contains__, by_stride)))
        width = min(WARP, _power_of_two(2 * in_sequence - 1))
        lanes = min(THREADS // width, _power_of_two(terms // 4))
        return _reduction(nest, place, lanes, lanes_adjacent=False)

    pair = (place, -1) if footprint(nest, read) > cells else (-1, -1)
    nest, order = interleave(nest, nest.kept, *pair, run=WARP)
    each = 4 if cells >= 4 * MANY_CELLS and terms <= 16 else 1  # more loads in flight at once
    return Cells(nest, order, threads_for(nest.kept), each)


def _reduction(nest: Nest, place: int, lanes: int, lanes_adjacent: bool = True) -> Reduction:
    read = nest.reads[place] if nest.reads else nest.result
    size = footprint(nest, read)
    rivals = (n for n, other in enumerate(nest.reads) if footprint(nest, other) >= size // 4)
    rival = next((n for n in rivals if n != place), place)
    nest, terms = interleave(nest, nest.summed, place, rival, run=2 * SECTOR_CELLS)
    cells = tuple(fastest_first(accesses(nest)[place], nest.kept[::-1]))
    width = min(THREADS // lanes, _power_of_two(2 * volume(cells) - 1))
    return Reduction(nest, cells, terms, lanes, width, lanes_adjacent)


def _transpose(nest: Nest, place: int, run: int, cells: int) -> Transpose:
    """The box has a run along the result, a run along the operand, and more if it is small."""
    first = fastest(nest, nest.reads[place])
    # Where the result's run reaches the operand's fastest loop, one long piece of it serves both.
    before = volume(list(takewhile(lambda loop: loop != first, nest.kept[::-1])))
    long_run = _power_of_two(cells // before) * before if 1 < before < run else run
    nest, box, outside = take_run(nest, nest.kept[::-1], long_run)
    along = fastest_first(nest.reads[place], nest.kept)
    already = volume(list(takewhile(box.__contains__, along)))
    outside = fastest_first(nest.reads[place], outside)
    nest, more, outside = take_run(nest, outside, ceil_div(run, already))
    box += more
    room = cells // volume(box)
    nest, more, outside = take_run(nest, fastest_first(nest.result, outside), _power_of_two(room))
    box += more
    staged = nest.reads[place]
    reading, writing = (tuple(fastest_first(access, box)) for access in (staged, nest.result))
    return Transpose(nest, staged, reading, writing, tuple(outside), threads_for(reading))


def _power_of_two(limit: int) -> int:
    """The largest power of two up to the limit, and at least 1."""
    return 1 << max(limit.bit_length() - 1, 0)
