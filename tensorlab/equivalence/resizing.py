"""Other shapes that both sides accept, found by asking them, since a function states no rule."""

import heapq
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tensorlab.equivalence.differences import Difference, Pair
from tensorlab.equivalence.trials import Shapes, Trials
from tensorlab.equivalence.wirings import Sizes

Axes = tuple[tuple[int, int], ...]  # each an argument and one of its axes
MOST_PROBES = 150  # for the axes of one size
MOST_SMALLER = 40  # shapes that are tried, to be sure that a case is the smallest
FEW_CELLS = 5_000


def resized(shapes: Shapes, axes: Axes, size: int) -> Shapes:
    return tuple(
        tuple(size if (n, axis) in axes else old for axis, old in enumerate(shape))
        for n, shape in enumerate(shapes)
    )


def cells(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes))


def by_size(shapes: Shapes) -> dict[int, Axes]:
    places = [(n, axis) for n, shape in enumerate(shapes) for axis in range(len(shape))]
    sizes = sorted({shapes[n][axis] for n, axis in places})
    return {size: tuple(x for x in places if shapes[x[0]][x[1]] == size) for size in sizes}


def fewest_first(count: int, cells_for: Callable[[Sizes], int]) -> Iterator[Sizes]:
    """Every choice of so many sizes, none of them 0, from the fewest cells up."""
    first = (1,) * count
    queue, seen = [(0, first)], {first}
    while queue:
        yield (sizes := heapq.heappop(queue)[1])
        larger = {(*sizes[:n], size + 1, *sizes[n + 1 :]) for n, size in enumerate(sizes)} - seen
        seen |= larger
        for more in larger:
            heapq.heappush(queue, (cells_for(more), more))


class Resizer:
    def __init__(self, pair: Pair, trials: Trials) -> None:
        self.pair, self.trials = pair, trials

    def runs(self, shapes: Shapes) -> bool:
        return self.pair.accepts(self.trials.ordinary(shapes))

    def differences(self, shapes: Shapes) -> Iterator[Difference]:
        trials = self.trials.on(shapes, thorough=False) if self.runs(shapes) else ()
        return self.pair.differences(trials)

    def smaller(self, shapes: Shapes) -> Shapes:
        """Quick to try, with the same axes equal."""
        for size, axes in reversed(by_size(shapes).items()) if cells(shapes) > FEW_CELLS else ():
            free = [n for n in range(3, min(size, 17)) if n not in by_size(shapes)]
            shapes = next(filter(self.runs, (resized(shapes, axes, n) for n in free)), shapes)
        return shapes

    def other_size(self, shapes: Shapes, size: int) -> int:
        """One that the axes of this size can take together, if there is any."""
        choices = (size + 1, 2 * size) if size < 16 else (size - 1, size // 2)
        axes = by_size(shapes)[size]
        return next((n for n in choices if self.runs(resized(shapes, axes, n))), choices[0])

    def tied(self, shapes: Shapes, size: int) -> list[Axes]:
        """The least sets of the axes of this size that can change without the others."""
        left, found, other = by_size(shapes)[size], list[Axes](), self.other_size(shapes, size)
        subsets = (x for n in range(len(left)) for x in itertools.combinations(left, n + 1))
        unused = (x for x in subsets if not any({*x} & {*y} for y in found))
        for axes in itertools.islice(unused, MOST_PROBES):
            if self.runs(resized(shapes, axes, other)):
                found.append(axes)
        rest = tuple(x for x in left if not any(x in axes for axes in found))
        return found + [rest] * bool(rest and self.runs(resized(shapes, rest, other)))

    def shrunk(self, found: Difference, ties: Sequence[Axes]) -> Difference:
        """On the least sizes at which they still differ in that way, and with plain numbers."""
        shapes = tuple(x.shape for x in found.arrays)
        for axes in ties:
            size = min(shapes[n][axis] for n, axis in axes)
            for less in (n for n in (1, 2, 3, 4, 6, 8, 16, 32, 64) if n < size):
                trial = resized(shapes, axes, less)
                if case := next((x for x in self.differences(trial) if x.kind == found.kind), None):
                    shapes, found = trial, case
                    break
        for trial in self._with_fewer_cells(shapes, ties):
            if case := next((x for x in self.differences(trial) if x.kind == found.kind), None):
                shapes, found = trial, case
                break
        alike = (x for x in self.pair.differences(self.trials.on(shapes)) if x.kind == found.kind)
        few = itertools.islice(alike, 8 if cells(shapes) < FEW_CELLS else 0)
        return self._rounded(next((x for x in few if x.visible), found))

    def _with_fewer_cells(self, shapes: Shapes, ties: Sequence[Axes]) -> Iterator[Shapes]:
        """One axis may have to grow for the others to shrink."""
        least = [x for x in ties if not any({*y} < {*x} for y in ties)]

        def sized(sizes: Sizes) -> Shapes:
            trial = shapes
            for axes, size in zip(least, sizes, strict=True):
                trial = resized(trial, axes, size)
            return trial

        trials = map(sized, fewest_first(len(least), lambda sizes: cells(sized(sizes))))
        fewer = itertools.takewhile(lambda trial: cells(trial) < cells(shapes), trials)
        return itertools.islice(fewer, MOST_SMALLER)

    def _rounded(self, found: Difference) -> Difference:
        for decimals in range(10):
            arrays = tuple(
                x.round(decimals) + 0 if x.dtype.kind in "fc" else x for x in found.arrays
            )
            plainer = self.pair.difference(tuple(map(np.asarray, arrays)))
            if plainer and plainer.kind == found.kind and plainer.visible >= found.visible:
                return plainer
        return found
