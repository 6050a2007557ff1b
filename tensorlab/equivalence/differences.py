"""Whether two sides differ on some arrays by more than rounding.

No fixed tolerance can tell: rounding can flip an argmax, and a real slip can be in the ninth digit.
So the arguments are scaled a little, which keeps their signs, ties and zeros. Rounding errors then
change at random, and a real difference stays.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from tensorlab.equivalence.sides import DOUBLE, Arrays, Side, Text
from tensorlab.ir.regions import Cell

Results = tuple[np.ndarray, np.ndarray]
SINGLE_RANGE, TINY = float(np.finfo(np.float32).max), float(np.finfo(float).tiny)
FINEST = 1e-11  # the least relative difference that counts
NUDGES = (1, -2, 3.3, -4.7, 5.9, -0.6, 2.4, -3.1, 7.3, -6.1, 4.1, -1.3)
STEP = 1e-4  # of a nudge, which must stir the errors of a sum that has lost most of its digits
FINE_STEP = 1e-7  # for a difference that is likely to be real, so that a steep function keeps it
LARGE = 16  # beyond this, sums cancel and powers overflow in one formula and not in its equal
COARSE = 0.03  # a share of the results that no loss of digits explains


class Difference(NamedTuple):
    arrays: Arrays
    results: Results
    kind: Literal["shape", "value", "not finite"]
    cell: Cell | None = None

    @property
    def visible(self) -> bool:
        """Whether it shows in the first few digits."""
        if self.kind != "value":
            return True
        ours, theirs = (complex(x[self.cell]) for x in self.results)
        return abs(ours - theirs) > 0.01 * max(abs(ours), abs(theirs), 1)


@dataclass(frozen=True, eq=False)
class Pair:
    first: Side
    second: Side
    epsilon: float  # of the narrowest floats among the arguments as they were given
    almost_everywhere: bool = False  # at a kink, as of relu at 0, a gradient has no one value
    hasty: bool = False  # they are known to differ, so one more difference needs less evidence

    def texts(self, arrays: Arrays) -> tuple[Text | None, Text | None]:
        return self.first.as_text(arrays), self.second.as_text(arrays)

    def results(self, arrays: Arrays) -> Results | None:
        """None if either side refuses them."""
        if (ours := self.first.outcome(arrays)) is None:
            return None
        return None if (theirs := self.second.outcome(arrays)) is None else (ours, theirs)

    def accepts(self, arrays: Arrays) -> bool:
        return self.first.accepts(arrays) and self.second.accepts(arrays)

    def differences(self, trials: Iterable[Arrays]) -> Iterator[Difference]:
        return filter(None, map(self.difference, trials))

    def difference(self, arrays: Arrays, results: Results | None = None) -> Difference | None:
        found = self._difference(arrays, results)
        nearby = (_shaken(arrays, sign) for sign in (1, -1) if self.almost_everywhere)
        return found if found and all(map(self._difference, nearby)) else None

    @np.errstate(all="ignore")
    def _difference(self, arrays: Arrays, results: Results | None = None) -> Difference | None:
        if (results := results or self.results(arrays)) is None:
            return None
        if results[0].shape != results[1].shape:
            return Difference(arrays, results, "shape")
        gap, size = _gap(results), np.maximum(*(abs(_wide(x)) for x in results))
        if (abs(gap) < np.minimum(FINEST * size, 1) + TINY).all():
            return None
        if (cells := self._real(arrays, results, gap, size)).any():
            return Difference(arrays, results, "value", _largest(np.where(cells, abs(gap), -1)))
        if (cells := self._undefined(arrays, results)).any():
            return Difference(arrays, results, "not finite", _largest(cells))
        return None

    def _real(
        self, arrays: Arrays, results: tuple[np.ndarray, ...], gap: np.ndarray, size: np.ndarray
    ) -> np.ndarray:
        """The cells at which both are finite, and differ for another reason than rounding."""
        floats = tuple(x for x in arrays if x.dtype.kind in "fc")
        computed, largest = max(self.first.epsilon, self.second.epsilon), _magnitude(floats)
        unequal = np.isfinite(gap) & (gap != 0)
        scale = max(1, largest, size.max(initial=0, where=unequal))
        floor = max(100 * computed, 4 * self.epsilon) * scale
        relative = max(min(FINEST * max(1, largest), COARSE), 8 * self.epsilon)
        whole = all(x.dtype.kind in "biu" for x in results)
        suspects = unequal & (abs(gap) > (0 if whole else floor + relative * size))
        if not floats:
            return np.asarray(suspects)
        twice = computed <= DOUBLE and not self.hasty  # it can be run in single precision too
        if faint := twice and largest < LARGE and not suspects.any():
            # Results can be tiny by design. Then many of them differ in their leading digits.
            suspects = unequal & (abs(gap) > COARSE * size) & (results[0] != 0) & (results[1] != 0)
            suspects &= 4 * suspects.sum() > unequal.sum() and _distinct(arrays)
        if not suspects.any():
            return np.asarray(suspects)
        coarse, narrow = abs(gap) > COARSE * np.maximum(size, 1), tuple(map(_single, arrays))
        single, likely = self.results(narrow) if twice else None, self.hasty
        if single and all(x.shape == gap.shape for x in single):
            # In single precision an error is half a billion times as large, and a test that it
            # tipped may go the other way.
            share, exact = abs(_gap(single) / gap), all(map(np.array_equal, arrays, narrow))
            again = abs(share - 1) < 0.01
            kept = (share < 1e5) & ~(coarse & exact & (share < 1e-3))
            suspects &= again if faint else kept | (coarse & (size > SINGLE_RANGE))
            likely = bool(again[suspects].all())
        # It stays, or else it is only there at the very point, as for x >= 1 and x > 1.
        stays, vanishes = suspects, suspects & (coarse | whole)
        step = FINE_STEP if likely and computed <= DOUBLE else max(STEP, 8 * computed)
        for nudge in NUDGES[: 1 if self.hasty else None]:
            if (stays | vanishes).any():
                share = self._scaled_gap(arrays, 1 + nudge * step, gap) / gap
                stays, vanishes = stays & (abs(share - 1) < 0.25), vanishes & (abs(share) < 1e-3)
        for factor in (0.7, 0.8, 0.9, 1.1, 1.25, 1.4) if largest > LARGE else ():
            if (stays & ~coarse).any():
                share = self._scaled_gap(arrays, factor, gap) / gap
                stays &= coarse | (abs(np.log(share + 0j)) < 1)
        return np.asarray(stays | vanishes)

    def _undefined(self, arrays: Arrays, results: tuple[np.ndarray, ...]) -> np.ndarray:
        """The cells where one lacks a number that the other has, and not through overflow."""

        def apart(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
            finite = np.isfinite(ours), np.isfinite(theirs)
            unlike = ~(
                finite[0] | finite[1] | (ours == theirs) | ((ours != ours) & (theirs != theirs))
            )
            # At a pole, equal formulas can give inf, -inf or NaN. Only ties and zeros land on one.
            return np.asarray(
                (finite[0] != finite[1]) | (unlike.any() and _distinct(arrays)) & unlike
            )

        cells = apart(*results)
        mild = _magnitude(arrays) <= 2 and all(x.size <= 32 for x in arrays)
        for factor in () if mild else (2.0**-4, 2.0**-24):
            if cells.any():
                smaller = self.results(_scaled(arrays, factor, ints=True))
                cells = cells & (smaller is not None and apart(*smaller))
        return cells

    def _scaled_gap(self, arrays: Arrays, factor: float, gap: np.ndarray) -> np.ndarray:
        results = self.results(_scaled(arrays, factor))
        fits = results is not None and all(x.shape == gap.shape for x in results)
        return _gap(results) if results and fits else np.full(gap.shape, np.nan)


def _wide(array: np.ndarray) -> np.ndarray:
    return array.astype(np.promote_types(array.dtype, float), copy=False)


def _single(array: np.ndarray) -> np.ndarray:
    return array.astype({"f": np.float32, "c": np.complex64}.get(array.dtype.kind, array.dtype))


def _gap(results: tuple[np.ndarray, ...]) -> np.ndarray:
    return np.asarray(_wide(results[0]) - _wide(results[1]))


def _largest(array: np.ndarray) -> Cell:
    return tuple(map(int, np.unravel_index(array.argmax(), array.shape)))


def _magnitude(arrays: Arrays) -> float:
    sizes = (abs(_wide(x)) for x in arrays)
    return max((float(x.max(initial=0, where=x < np.inf)) for x in sizes), default=0)


def _scaled(arrays: Arrays, factor: float, ints: bool = False) -> Arrays:
    """Whole numbers stay as they are, or with `ints` become their signs."""
    return tuple(
        np.asarray(
            x * factor if x.dtype.kind in "fc" else np.sign(x) if ints and x.dtype != bool else x
        )
        for x in arrays
    )


def _shaken(arrays: Arrays, sign: int) -> Arrays:
    """With no ties and no zeros left."""
    rng = np.random.default_rng(0)
    shakes = (sign * rng.uniform(1e-5, 1e-4, x.shape) for x in arrays)
    return tuple(
        np.asarray(x + shake * (abs(x).max(initial=0) or 1)) if x.dtype.kind in "fc" else x
        for x, shake in zip(arrays, shakes, strict=True)
    )


def _distinct(arrays: Arrays) -> bool:
    floats = [x.ravel() for x in arrays if x.dtype.kind in "fc"]
    return bool(floats) and all(
        (x.real * 1024 % 1 != 0).all() and np.unique(abs(x)).size == x.size for x in floats
    )
