"""Values that bring out what ordinary ones hide: signs, ties, zeros, scale and thresholds."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tensorlab.equivalence.sides import Arrays
from tensorlab.equivalence.wirings import Sizes

Shapes = tuple[Sizes, ...]
Draw = Callable[[np.random.Generator, Sizes], np.ndarray]
FEW_CELLS = 5_000  # with more, each kind is tried only once
MANY_CELLS = 500_000  # with more, only the first few kinds are tried
FEW_KINDS = 6


def _among(choices: Sequence[float]) -> Draw:
    return lambda rng, shape: rng.choice(choices, shape)


def _normal(scale: float) -> Draw:
    return lambda rng, shape: scale * rng.normal(size=shape)


def _between(low: float, high: float) -> Draw:
    return lambda rng, shape: rng.uniform(low, high, shape)


# Those that read best in a counter-example come first.
KINDS: tuple[Draw, ...] = (
    _among((-2, -1, 0, 1, 2)),
    _normal(1),
    _between(0.05, 1),
    _normal(1e-3),
    _normal(1e3),
    _among((0, 1)),
    _among((1, 2)),
    _among([n / 2 for n in range(-6, 7)]),
    _among((0,)),
    _between(-1, -0.05),
    _normal(4),
    _normal(30),
    _normal(1e-6),
    _normal(1e6),
)


def shapes_of(arrays: Arrays) -> Shapes:
    return tuple(x.shape for x in arrays)


def cells(shapes: Shapes) -> int:
    return sum(map(math.prod, shapes))


def counting(shapes: Iterable[Sizes], numbers: Iterable[int]) -> list[np.ndarray]:
    """Arrays that take these numbers in turn."""
    supply = iter(numbers)
    return [np.fromiter(supply, np.int64, math.prod(shape)).reshape(shape) for shape in shapes]


@dataclass(frozen=True, eq=False)
class Trials:
    given: Arrays
    bounds: Sequence[int | None]  # for an argument that holds positions, how many there are
    numbers: Sequence[float]  # in the code of either side, which could be thresholds
    counts_from: int = 1
    positive: Collection[int] = ()  # the arguments that can be nothing else

    def on(self, shapes: Shapes, thorough: bool = True) -> Iterator[Arrays]:
        """The same ones every time."""
        rng, many = np.random.default_rng(0), cells(shapes)
        kinds = [*KINDS[:2], *[_among(self._near_numbers())] * bool(self.numbers), *KINDS[2:]]
        if many > MANY_CELLS:
            kinds = kinds[:FEW_KINDS]
        else:
            yield self._typed(counting(shapes, itertools.count(self.counts_from)), rng)
        kinds += self._for_long_rows()
        rounds = 1 if many > FEW_CELLS or not thorough else 2 + 32 // (1 + many) + 2 * (many < 100)
        for _ in range(rounds):
            draws = [[kind] * len(shapes) for kind in kinds]
            if len(shapes) > 1:  # one argument may have to be positive for another's sign to show
                mixes = rng.integers(len(kinds), size=(len(kinds) // 3, len(shapes)))
                draws += ([kinds[n] for n in mix] for mix in mixes)
            if len(shapes) > 2 and many <= FEW_CELLS:  # or tiny, for a later line's epsilon to show
                mixes = rng.integers(2, size=(min(len(shapes), 12), len(shapes)))
                draws += ([_normal(1e-3**n) for n in mix] for mix in mixes)
            for draw in draws:
                yield self._typed([x(rng, y) for x, y in zip(draw, shapes, strict=True)], rng)
            if shapes == shapes_of(self.given):
                yield self._typed([x * rng.uniform(0.5, 1.5, x.shape) for x in self.given], rng)

    def ordinary(self, shapes: Shapes) -> Arrays:
        """With no two floats alike, and inside the domain of most functions."""
        rng = np.random.default_rng(0)
        return self._typed([rng.uniform(0.1, 0.9, shape) for shape in shapes], rng)

    def generic(self, shapes: Shapes) -> Iterator[Arrays]:
        """Of modest size, and with no zeros or ties to land on a pole or an edge."""
        yield self.ordinary(shapes)
        rng = np.random.default_rng(0)
        yield self._typed([rng.uniform(0.1, 2, x) * rng.choice((-1, 1), x) for x in shapes], rng)
        yield self._typed([rng.uniform(-0.9, -0.1, shape) for shape in shapes], rng)

    @property
    def _largest(self) -> float:
        return max(map(abs, self.numbers), default=0)

    def _for_long_rows(self) -> list[Draw]:
        """Of many values with both signs, the max is positive, and the product 0 or infinite."""
        huge = min(max(1e6, 10 * self._largest**2), 1e10)
        return [_among((-1, 1)), _between(-2 * huge, -huge), _between(huge, 2 * huge)]

    def _near_numbers(self) -> list[float]:
        ends = sorted({0, *self.numbers, *(-x for x in self.numbers)})
        return [
            *ends,
            *ends,
            *(factor * x for x in (ends[0], ends[-1]) for factor in (1.0625, 2)),
            *(sum(x) / 2 for x in itertools.pairwise(ends)),
        ]

    def _typed(self, drawn: Sequence[np.ndarray], rng: np.random.Generator) -> Arrays:
        arrays: list[np.ndarray] = []
        for values, like, bound in zip(
            map(np.asarray, drawn), self.given, self.bounds, strict=True
        ):
            if like.dtype.kind == "c":
                values = values.real + 1j * rng.permutation(values.real.ravel()).reshape(
                    values.shape
                )
            elif like.dtype.kind != "f":
                # Fractions would all become 0, so their first digits stand in for them.
                whole = np.where(values % 1 == 0, values, np.rint(values * 10))
                values = whole % 2 if like.dtype == bool else whole
                if bound:  # an axis that has shrunk may be the one that it looks up
                    sizes = ((x.shape, y.shape) for x, y in zip(self.given, drawn, strict=True))
                    pairs = (pair for both in sizes for pair in zip(*both, strict=True))
                    values = values % min([bound, *(new for old, new in pairs if old == bound)])
                elif like.dtype != bool:
                    limits, most = np.iinfo(like.dtype), max(1000, int(2 * self._largest))
                    values = values.clip(max(limits.min, -most), min(limits.max, most))
            if len(arrays) in self.positive:
                values = abs(values) + (values == 0)
            arrays.append(np.asarray(values).astype(like.dtype))
        return tuple(arrays)
