"""Other shapes that both sides accept, found by asking them, since a function states no rule."""

import heapq
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from tensorlab.equivalence.differences import Difference, Pair
from tensorlab.equivalence.sides import Arrays
from tensorlab.equivalence.trials import FEW_CELLS, Shapes, Trials, cells, shapes_of
from tensorlab.equivalence.wirings import Sizes

Axes = tuple[tuple[int, int], ...]  # each an argument and one of its axes
MOST_PROBES = 150  # for the axes of one size
MOST_THOROUGH = 500  # cells times stages, for every kind of value to be tried while shrinking
MOST_SMALLER = 40  # shapes that are tried, to be sure that a case is the smallest
MOST_STAGES = 200  # over all those shapes, so that a long program tries fewer


def resized(shapes: Shapes, axes: Axes, size: int) -> Shapes:
    return tuple(
        tuple(size if (n, axis) in axes else old for axis, old in enumerate(shape))
        for n, shape in enumerate(shapes)
    )


def fitted(arrays: Arrays, shapes: Shapes) -> Arrays:
    """Each axis is cut short, or repeated."""
    return tuple(
        np.asarray(x[np.ix_(*(np.arange(n) % old for n, old in zip(shape, x.shape, strict=True)))])
        for x, shape in zip(arrays, shapes, strict=True)
    )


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


@dataclass(frozen=True, eq=False)
class Resizer:
    pair: Pair
    trials: Trials
    stages: int  # of the longer side, if that is known
    _runs: dict[Shapes, bool] = field(default_factory=dict)

    @property
    def hasty(self) -> "Resizer":
        return replace(self, pair=replace(self.pair, hasty=True))

    def runs(self, shapes: Shapes) -> bool:
        if shapes not in self._runs:
            self._runs[shapes] = self.pair.accepts(self.trials.ordinary(shapes))
        return self._runs[shapes]

    def differences(self, shapes: Shapes) -> Iterator[Difference]:
        trials = self.trials.on(shapes, thorough=False) if self.runs(shapes) else ()
        return self.pair.differences(trials)

    def like(self, found: Difference, shapes: Shapes) -> Difference | None:
        """One of the same kind, on these shapes. Where trials are slow, only the likeliest run."""
        if not self.runs(shapes):
            return None
        quick = cells(shapes) * self.stages <= MOST_THOROUGH
        trials = self.trials.on(shapes, thorough=False) if quick else self.trials.generic(shapes)
        cases = self.pair.differences(itertools.chain(trials, [fitted(found.arrays, shapes)]))
        return next((x for x in cases if x.kind == found.kind), None)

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

        def subsets() -> Iterator[Axes]:
            sides, arrays = (self.pair.first, self.pair.second), self.trials.given
            for hint in (x for side in sides for x in side.ties(arrays) if size > 1):
                yield tuple(sorted(hint))
            for many in range(1, len(left) + 1):
                yield from itertools.combinations(left, many)

        unused = (x for x in subsets() if x and {*x} <= {*left})
        for axes in itertools.islice(unused, MOST_PROBES):
            if self.runs(resized(shapes, axes, other)):
                found.append(axes)
                left = tuple(x for x in left if x not in axes)
        return found + [left] * bool(left and self.runs(resized(shapes, left, other)))

    def smallest(self, found: Difference, ties: Sequence[Axes]) -> Difference:
        """On the least sizes at which they still differ in that way, and with plain numbers."""
        for resizer in self.hasty, self:
            least = resizer._plainest(resizer._shrunk(found, ties))
            if least is not found and self.pair.difference(least.arrays):
                return least
        return found

    def _shrunk(self, found: Difference, ties: Sequence[Axes]) -> Difference:
        """Most axes can be short, and those go first, so that the others are searched quickly."""
        if cells(shapes_of(found.arrays)) > FEW_CELLS:
            ties = sorted(ties, key=partial(_size, found), reverse=True)
        for axes in ties:
            cases = (self._cut(found, axes, n) for n in (1, 2, 3, 4) if n < _size(found, axes))
            found = next(filter(None, cases), found)
        for axes in ties:
            too_short = 4
            while too_short + 1 < (size := _size(found, axes)):
                middle = min(2 * too_short, (too_short + size) // 2)
                if case := self._cut(found, axes, middle):
                    found = case
                else:
                    too_short = middle
        shapes = shapes_of(found.arrays)
        cases = (self.like(found, trial) for trial in self._with_fewer_cells(shapes, ties))
        return next(filter(None, cases), found)

    def _cut(self, found: Difference, axes: Axes, size: int) -> Difference | None:
        return self.like(found, resized(shapes_of(found.arrays), axes, size))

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
        return itertools.islice(fewer, min(MOST_SMALLER, MOST_STAGES // self.stages))

    def _plainest(self, found: Difference) -> Difference:
        shapes = shapes_of(found.arrays)
        trials = self.trials.on(shapes) if cells(shapes) < FEW_CELLS else ()
        alike = (x for x in self.pair.differences(trials) if x.kind == found.kind)
        found = next((x for x in itertools.islice(alike, 8) if x.visible), found)
        for decimals in range(10):
            arrays = tuple(
                x.round(decimals) + 0 if x.dtype.kind in "fc" else x for x in found.arrays
            )
            plainer = self.pair.difference(tuple(map(np.asarray, arrays)))
            if plainer and plainer.kind == found.kind and plainer.visible >= found.visible:
                return plainer
        return found


def _size(found: Difference, axes: Axes) -> int:
    return min(found.arrays[n].shape[axis] for n, axis in axes)
