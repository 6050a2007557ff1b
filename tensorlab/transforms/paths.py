"""The search for a contraction path: which two tensors to contract next.

An order is a binary tree with the operands as its leaves. opt_einsum gives a first tree, and
simulated annealing improves it by rotations, `(a b) c` to `(a c) b`. The search counts its moves
and seeds its noise, so the same network always gets the same path.
"""

import bisect
import functools
import math
import random
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

Path = Sequence[Sequence[int]]  # as in NumPy: positions in a list, to whose end each result goes
Labels = int  # a set, with one bit for each label
Cost = Callable[[Labels, Labels], int]  # of a step, from its loops and its result's labels

FEW_OPERANDS = 4  # opt_einsum can try every order of so few
FLOPS_PER_MOVE = 1_000  # the work at stake that pays for one move of the search
FREE_MOVES = 2_000
MOST_MOVES = 30_000
FEWEST_SWEEPS, MOST_SWEEPS = 8, 256  # of the tree, in one cooling
COLD = 0.1  # the temperature at which each cooling ends
HUGE = 1 << 22  # cells; an intermediate no larger than this, or than an operand, is harmless
MEMORY_WORTH = 30  # percent more FLOPs, at the most, to be rid of the huge intermediates


def find_path(
    operands: Sequence[Collection[str]], result: Collection[str], sizes: Mapping[str, int]
) -> Path:
    """A path of few FLOPs, and of small intermediates where those cost little more.

    A label that only one operand has is taken to be summed beforehand.
    """
    users = Counter(label for labels in (*operands, result) for label in set(labels))
    shared = [label for label in sizes if users[label] > 1]
    number = {label: n for n, label in enumerate(shared)}
    *inputs, output = (
        frozenset(number[x] for x in labels if x in number) for labels in (*operands, result)
    )
    return _search(tuple(inputs), output, tuple(sizes[label] for label in shared))


@dataclass(frozen=True)
class Tree:
    """Tensors are numbered: the operands first, and the result last."""

    labels: list[Labels]
    pairs: dict[int, tuple[int, int]]  # the two that each of the others is made from

    def total(self, cost: Cost) -> int:
        labels = self.labels
        return sum(cost(labels[a] | labels[b], labels[n]) for n, (a, b) in self.pairs.items())

    def copy(self) -> "Tree":
        return Tree(self.labels.copy(), self.pairs.copy())


@functools.lru_cache(maxsize=256)
def _search(
    inputs: tuple[frozenset[int], ...], output: frozenset[int], sizes: tuple[int, ...]
) -> Path:
    from opt_einsum import paths

    @functools.cache
    def cells(labels: Labels) -> int:
        product = 1
        while labels:
            last = labels.bit_length() - 1
            product, labels = product * sizes[last], labels ^ (1 << last)
        return product

    def flops(loops: Labels, kept: Labels) -> int:
        return cells(loops) if loops == kept else 2 * cells(loops)

    start = paths.optimal if len(inputs) <= FEW_OPERANDS else paths.greedy
    first = _tree(inputs, output, start(list(inputs), output, dict(enumerate(sizes))))
    # Hot enough to get past a step that costs a whole loop more.
    hot = max(1.0, math.log(max(sizes, default=1)) / 2)
    tree = _improved(first, flops, hot)
    harmless = max(HUGE, *map(cells, tree.labels[: len(inputs)]), cells(tree.labels[-1]))

    def excess(loops: Labels, kept: Labels) -> int:
        return max(cells(kept) - harmless, 0)

    if too_much := tree.total(excess):
        # Priced so that removing all of the excess is worth a fixed share of the FLOPs.
        worth = tree.total(flops) * MEMORY_WORTH // 100
        tree = _improved(tree, lambda *step: flops(*step) + worth * excess(*step) // too_much, hot)
    return _path(tree)


def _improved(best: Tree, cost: Cost, hot: float) -> Tree:
    """Anneal again and again, ever more slowly, while the cheapest tree so far repays it."""
    noise, steps = random.Random(0), len(best.pairs)
    enough = min(steps**4, MOST_MOVES)  # a small tree has few shapes
    moves, sweeps = 0, FEWEST_SWEEPS
    while True:
        budget = min(FREE_MOVES + best.total(cost) // FLOPS_PER_MOVE, enough)
        sweeps = min(2 * sweeps, (budget - moves) // steps, MOST_SWEEPS)
        if sweeps < FEWEST_SWEEPS:
            return best
        cooling = [hot * (COLD / hot) ** (n / (sweeps - 1)) for n in range(sweeps)]
        best = _annealed(best, cost, cooling, noise)
        moves += sweeps * steps


def _annealed(start: Tree, cost: Cost, cooling: Sequence[float], noise: random.Random) -> Tree:
    """The cheapest tree met while cooling. Each temperature is a sweep: a move at every step."""
    tree, best = start.copy(), start
    labels, pairs = tree.labels, tree.pairs
    total = lowest = tree.total(cost)
    for temperature in cooling:
        for top, (inner, c) in pairs.items():
            if c in pairs and (inner not in pairs or noise.random() < 0.5):
                inner, c = c, inner
            if inner not in pairs:
                continue
            a, b = pairs[inner] if noise.random() < 0.5 else pairs[inner][::-1]
            ab, ac = labels[a] | labels[b], labels[a] | labels[c]
            kept = ac & (labels[b] | labels[top])
            old = cost(ab, labels[inner]) + cost(labels[inner] | labels[c], labels[top])
            new = cost(ac, kept) + cost(kept | labels[b], labels[top])
            # A move that makes these two steps dearer is taken less often as the tree cools.
            if new <= old or noise.random() < (old / new) ** (1 / temperature):
                pairs[top], pairs[inner], labels[inner] = (inner, b), (a, c), kept
                total += new - old
        if total < lowest:
            best, lowest = tree.copy(), total
    return best


def _tree(inputs: Sequence[frozenset[int]], output: frozenset[int], path: Path) -> Tree:
    tensors, waiting, pairs = list(inputs), list(range(len(inputs))), {}
    users = Counter(label for labels in (*inputs, output) for label in labels)
    for step in path:
        a, b = (waiting.pop(place) for place in sorted(step, reverse=True))
        users.subtract((*tensors[a], *tensors[b]))
        kept = frozenset(label for label in tensors[a] | tensors[b] if users[label])
        users.update(kept)
        pairs[len(tensors)] = a, b
        waiting.append(len(tensors))
        tensors.append(kept)
    return Tree([sum(1 << label for label in labels) for labels in tensors], pairs)


def _path(tree: Tree) -> Path:
    """Depth first, so that few intermediates are alive at once."""
    backwards, unvisited = [], [len(tree.labels) - 1]
    while unvisited:
        if (tensor := unvisited.pop()) in tree.pairs:
            backwards.append(tensor)
            unvisited += sorted(tree.pairs[tensor])
    operands = len(tree.labels) - len(tree.pairs)
    age = {tensor: n for n, tensor in enumerate([*range(operands), *reversed(backwards)])}
    waiting, path = list(range(operands)), []
    for tensor in reversed(backwards):
        first, second = sorted(bisect.bisect_left(waiting, age[x]) for x in tree.pairs[tensor])
        del waiting[second], waiting[first]
        waiting.append(age[tensor])
        path.append((first, second))
    return tuple(path)
