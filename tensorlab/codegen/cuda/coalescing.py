"""Put loops in an order that coalesces the accesses to two tensors at once.

A warp's 32 threads are served in 32-byte sectors. Where two tensors are contiguous along
different loops, a short run along one and then the other lets both use whole sectors.
"""

from collections import Counter
from collections.abc import Iterable, Sequence

from tensorlab.codegen.cuda.geometry import BANK_WIDTH, BANKS, VECTOR, WARP
from tensorlab.codegen.flat import fastest_first, stride
from tensorlab.ir.dtypes import working
from tensorlab.ir.expression import Access
from tensorlab.ir.nest import Loop, Loops, Nest, volume
from tensorlab.transforms.tiling import ceil_div, cut


def accesses(nest: Nest) -> tuple[Access, ...]:
    """Cutting a loop changes every access, so they are referred to by their place in here."""
    return (*nest.reads, nest.result)


def fastest(nest: Nest, access: Access) -> Loop | None:
    return next(iter(fastest_first(access, (x for x in nest.loops if stride(access, x)))), None)


def take_run(
    nest: Nest, loops: Iterable[Loop], run: int, whole: Iterable[Loop] = ()
) -> tuple[Nest, list[Loop], list[Loop]]:
    """Leading loops that visit about `run` points, and the rest. A long one is cut for it."""
    taken: list[Loop] = []
    rest = list(loops)
    while rest and (wanted := ceil_div(run, volume(taken))) > 1:
        loop = rest.pop(0)
        wanted = 1 << (wanted - 1).bit_length()  # a power of two divides cheaply, and aligns
        if loop.size >= 1.5 * wanted and loop not in whole:
            even = (n for n in (wanted, wanted // 2) if n >= VECTOR and loop.size % n == 0)
            nest, outer, loop = cut(nest, loop, next(even, wanted))
            return nest, [*taken, loop], [outer, *rest]
        taken.append(loop)
    return nest, taken, rest


def interleave(
    nest: Nest, loops: Iterable[Loop], first: int, second: int, run: int
) -> tuple[Nest, Loops]:
    """A run along the access at place `first`, then the rest along the one at `second`."""
    ours, theirs = (fastest_first(accesses(nest)[place], loops) for place in (first, second))
    agreed = [ours[n] for n in range(len(ours)) if ours[: n + 1] == theirs[: n + 1]]
    nest, taken, rest = take_run(nest, ours, run, whole=agreed)
    return nest, (*taken, *fastest_first(accesses(nest)[second], rest))


def moves_in_fours(nest: Nest, access: Access) -> bool:
    """Whether the fastest loop can go four cells at a time, each four aligned as one."""
    held = working(access.buffer.in_memory)
    return held == nest.dtype and has_vectors(nest) and moves_in_runs(nest, access, VECTOR)


def moves_in_runs(nest: Nest, access: Access, run: int) -> bool:
    """Whether the fastest loop goes through aligned runs of cells, which no guard cuts."""
    loop = fastest(nest, access)
    if loop is None or loop.size % run:
        return False
    guards = [guard for guard in nest.guards if loop.label in guard.position.labels]
    for index in (*access.axes, *(guard.position for guard in guards)):
        others = [times for label, times in index.terms if label != loop.label]
        if index.coefficient(loop.label) != 1 or any(n % run for n in (*others, index.offset)):
            return False
    return all(guard.size % run == 0 for guard in guards)


def has_vectors(nest: Nest) -> bool:
    return nest.dtype.kind in "fiu" and nest.dtype.itemsize >= 4


def bank_turns(starts: Sequence[int | None], size: int) -> tuple[int, int]:
    """The turns that shared memory takes over a warp, and how many it would without conflicts.

    It serves as many threads at a time as 128 bytes allow. Threads that want the same word get
    it together; different words in one bank wait for each other.
    """
    at_once = min(WARP, max(1, BANKS * BANK_WIDTH // size))
    turns = []
    for first in range(0, len(starts), at_once):
        active = [start for start in starts[first : first + at_once] if start is not None]
        words = {(start + byte) // BANK_WIDTH for start in active for byte in range(size)}
        turns += [max(Counter(word % BANKS for word in words).values())] if words else []
    return sum(turns), len(turns)
