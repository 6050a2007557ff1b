"""Find the wirings that give a result, among millions, without running them one by one.

In a cell such as `C[1,1,1]` every kept label has the same value, so it does not matter yet which
axis of the result it is. That cell depends only on which axes are kept and how the rest are summed.
Each operand has a few hundred such views, and one batched product tries all their combinations.
For the few that survive, cells such as `C[1,0,1]` then tell where each kept axis goes.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, reduce

import numpy as np

from tensorlab.equivalence.example import Budget, Example
from tensorlab.equivalence.wirings import DIAGONAL, SUMMED_ALONE, Labels, Sizes, Wiring, contracted

KEPT = -1
View = Labels  # for each axis KEPT, or a label. Those shared with other operands come first.
Bond = tuple[tuple[int, ...], int]  # a summed label that some operands share, and its size
Survivor = tuple[int, tuple[Bond, ...], tuple[View, ...]]  # how odd it is comes first
CROWD, FORETASTE = 1_000, 20  # survivors
MOST_COMBINATIONS = 20_000_000  # in one product
MOST_SURVIVORS = 300  # of one product
MOST_CELLS = 40_000_000  # in one stack of views


class Sieve:
    def __init__(self, example: Example, budget: Budget) -> None:
        self.example, self.budget = example, budget
        self.shapes, self.result = [x.shape for x in example.operands], example.result
        self.seen, self.norm = cache(self._seen), cache(self._norm)
        values = range(min(self.result.shape, default=1))
        self.probes = sorted(
            values, key=lambda t: -float(abs(self.result[(t,) * self.result.ndim]))
        )[:3]

    def wirings(self) -> Iterator[Wiring]:
        """Those that agree on a few cells, with the plainest first."""
        bondings = itertools.takewhile(lambda _: self.budget.spend(steps=4), self._bondings())
        found = itertools.chain.from_iterable(map(self._survivors, bondings))
        # If very many survive, a few are tried at once. They may show that nearly anything fits.
        first = sorted(itertools.islice(found, CROWD))
        yield from self._each_placed(first[:FORETASTE])
        yield from self._each_placed(sorted([*first[FORETASTE:], *found]))

    def _each_placed(self, survivors: Iterable[Survivor]) -> Iterator[Wiring]:
        for _, bonds, views in survivors:
            if not self.budget.spend(steps=4):
                return
            yield from self._placed(bonds, views)

    def _bondings(self) -> Iterator[tuple[Bond, ...]]:
        """Each choice of shared sums that leaves enough axes for the result, the fewest first."""
        places = range(len(self.shapes))
        groups = (x for many in places[1:] for x in itertools.combinations(places, many + 1))
        kinds = [(x, n) for x in groups for n in set.intersection(*({*self.shapes[y]} for y in x))]
        layer: list[tuple[tuple[Bond, ...], int]] = [((), 0)]
        while layer := [(bonds, first) for bonds, first in layer if self._leaves_room(bonds)]:
            yield from (bonds for bonds, _ in layer)
            layer = [((*x, kinds[n]), n) for x, first in layer for n in range(first, len(kinds))]

    def _leaves_room(self, bonds: Sequence[Bond]) -> bool:
        free = [Counter(shape) for shape in self.shapes]
        for operands, size in bonds:
            for operand in operands:
                free[operand][size] -= 1
        fit = all(n >= 0 for sizes in free for n in sizes.values())
        return fit and Counter(self.result.shape) <= sum(free, Counter[int]())

    def _survivors(self, bonds: tuple[Bond, ...]) -> Iterator[Survivor]:
        own = _own_bonds(bonds, len(self.shapes))
        views = [self._choices(operand, bonds, its) for operand, its in enumerate(own)]
        counts = sorted(map(len, views))
        cells = [math.prod(bonds[n][1] for n in its) for its in own]
        work = math.prod(counts[:2]) * math.prod(size for _, size in bonds)
        huge = math.prod(counts) > MOST_COMBINATIONS or counts[-1] * max(cells) > MOST_CELLS
        flops = math.inf if huge else work + math.prod(counts) * (min(cells) + 100)
        if not counts[0] or not self.budget.spend(flops=flops):
            return
        chosen: list[np.ndarray] = []
        for t in self.probes:
            cell = (t,) * self.result.ndim
            stacks = [[(view, (t,) * view.count(KEPT)) for view in x] for x in views]
            agree = self._agreeing(own, stacks, [cell])[0]
            if chosen:
                chosen = [x[agree[tuple(chosen)]] for x in chosen]
            else:
                chosen = self._with_enough_kept(views, agree)
            if not len(chosen[0]):
                return
            used = [np.unique(x, return_inverse=True) for x in chosen]
            views = [[its[n] for n in x] for its, (x, _) in zip(views, used, strict=True)]
            chosen = [places for _, places in used]
        costs = sum(
            np.array([_oddity(view, len(its)) for view in x])[places]
            for x, its, places in zip(views, own, chosen, strict=True)
        )
        if len(chosen[0]) > MOST_SURVIVORS:
            self.budget.cut_short = True
        for n in np.argsort(costs, kind="stable")[:MOST_SURVIVORS]:
            picked = tuple(x[places[n]] for x, places in zip(views, chosen, strict=True))
            yield int(np.take(costs, n)), bonds, picked

    def _choices(self, operand: int, bonds: Sequence[Bond], own: Sequence[int]) -> list[View]:
        """Bonds that are alike can change places, so their first operand has them in order."""
        shape, sizes = self.shapes[operand], tuple(bonds[n][1] for n in own)
        alike = [
            label
            for label, (one, other) in enumerate(itertools.pairwise(own))
            if bonds[one] == bonds[other] and bonds[one][0][0] == operand
        ]
        views = _views(shape, sizes, frozenset(self.result.shape))
        return [x for x in views if all(x.index(n) < x.index(n + 1) for n in alike)]

    def _with_enough_kept(self, views: list[list[View]], agree: np.ndarray) -> list[np.ndarray]:
        chosen = list(np.unravel_index(np.flatnonzero(agree), agree.shape))
        for size, needed in Counter(self.result.shape).items() if len(chosen[0]) else ():
            kept = sum(
                np.array([[*zip(x, shape, strict=True)].count((KEPT, size)) for x in its])[places]
                for its, shape, places in zip(views, self.shapes, chosen, strict=True)
            )
            chosen = [x[kept >= needed] for x in chosen]
        return chosen

    def _agreeing(
        self,
        own: Sequence[Sequence[int]],
        stacks: Sequence[Sequence[tuple[View, Labels]]],
        cells: Sequence[Labels],
    ) -> list[np.ndarray]:
        """For each cell, which combinations of one view from each stack give its value."""
        many, arrays, norms = len(stacks), [], []
        for operand, (its, stack) in enumerate(zip(own, stacks, strict=True)):
            arrays.append(np.array([self.seen(operand, len(its), *x) for x in stack]))
            norms.append(np.array([self.norm(operand, _kept(x), at) for x, at in stack]))
        labels = [[operand, *(many + n for n in its)] for operand, its in enumerate(own)]
        got = contracted(arrays, labels, range(many))
        # By Cauchy and Schwarz, the norm of a cell's terms is no more than the product of these.
        norms[0] = norms[0] * self.example.precision
        slack = reduce(np.multiply.outer, norms)
        return [self.example.agrees(got, slack, cell) for cell in cells]

    def _seen(self, operand: int, shared: int, view: View, at: Labels) -> np.ndarray:
        return _through(self.example.operands[operand], shared, view, at)

    def _norm(self, operand: int, kept: tuple[bool, ...], at: Labels) -> float:
        return float(np.linalg.norm(_at(self.example.operands[operand], kept, at)))

    def _placed(self, bonds: Sequence[Bond], views: Sequence[View]) -> Iterator[Wiring]:
        """With the kept axes dealt out to the result's. A set of them is the bits of a number."""
        rank, own = self.result.ndim, _own_bonds(bonds, len(views))
        axes = zip(itertools.chain(*views), itertools.chain(*self.shapes), strict=True)
        sizes = [size for label, size in axes if label == KEPT]
        bits = [1 << n for n in reversed(range(len(sizes)))]
        if not self.budget.spend(steps=2 ** len(sizes) / 200):
            return
        sets = np.arange(2 ** len(sizes))
        possible = [
            (sets > 0) & (sets & sum(x for x, n in zip(bits, sizes, strict=True) if n != size) == 0)
            for size in self.result.shape
        ]
        for usual, odd in itertools.permutations(self.probes[:2], 2) if rank > 1 else ():
            stacks = [
                [(view, at) for at in itertools.product((usual, odd), repeat=view.count(KEPT))]
                for view in views
            ]
            cells = [tuple(odd if x == n else usual for x in range(rank)) for n in range(rank)]
            for allowed, agree in zip(possible, self._agreeing(own, stacks, cells), strict=True):
                allowed &= agree.ravel()
        for dealt in self._covers([sets[x] for x in possible], sum(bits)):
            places = iter(next(n for n, x in enumerate(dealt) if x & bit) for bit in bits)
            alone = itertools.count(rank + len(bonds), max(map(len, views)) + 1)
            operands = [
                [next(places) if x == KEPT else rank + its[x] if x < len(its) else n + x for x in y]
                for y, its, n in zip(views, own, alone, strict=False)
            ]
            yield Wiring.renumbered(operands, rank)

    def _covers(self, choices: Sequence[np.ndarray], left: int) -> Iterator[tuple[int, ...]]:
        """One set from each choice, so that each bit that is left is in just one."""
        if not choices:
            yield from [()] * (not left)
            return
        first, *others = choices
        for chosen in first[first & ~left == 0 if others else first == left].tolist():
            if not self.budget.spend(steps=0.05):
                return
            yield from ((chosen, *rest) for rest in self._covers(others, left & ~chosen))


def _own_bonds(bonds: Sequence[Bond], operands: int) -> list[list[int]]:
    return [[n for n, (its, _) in enumerate(bonds) if x in its] for x in range(operands)]


def _through(array: np.ndarray, shared: int, view: View, at: Labels) -> np.ndarray:
    """With the kept axes at these places, and only the shared labels left."""
    part = _at(array, _kept(view), at)
    return np.asarray(np.einsum(part, [x for x in view if x != KEPT], list(range(shared))))


def _at(array: np.ndarray, kept: Sequence[bool], at: Labels) -> np.ndarray:
    places = iter(at)
    return array[(*(next(places) if x else slice(None) for x in kept), ...)]


@cache
def _kept(view: View) -> tuple[bool, ...]:
    return tuple(label == KEPT for label in view)


def _oddity(view: View, shared: int) -> int:
    summed = [label for label in view if label != KEPT]
    return DIAGONAL * (len(summed) - len({*summed})) + SUMMED_ALONE * (len({*summed}) - shared)


@cache
def _views(shape: Sizes, shared: Sizes, kept: frozenset[int]) -> list[View]:
    """All that use each shared label."""
    partial: list[tuple[View, Sizes]] = [((), shared)]
    for axis, size in enumerate(shape, 1):
        longer = (
            ((*view, label), (*sizes, size) if label == len(sizes) else sizes)
            for view, sizes in partial
            for label in (
                *[KEPT] * (size in kept),
                *(x for x, its in enumerate((*sizes, size)) if its == size),
            )
        )
        partial = [x for x in longer if len({*range(len(shared))} - {*x[0]}) <= len(shape) - axis]
    return [view for view, _ in partial]
