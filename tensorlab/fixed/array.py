"""An array of fixed-point numbers, and how floats become one."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tensorlab.codegen import scalars
from tensorlab.codegen.scalars import NOISE_BITS, random_bits, wrap_around
from tensorlab.common.errors import TensorlabError
from tensorlab.fixed.arithmetic import FixedCall
from tensorlab.fixed.format import MOST_BITS, ROUNDINGS, Format, check_format, seed_for
from tensorlab.runtime.arrays import as_array
from tensorlab.tensor.creation import TensorLike, as_tensor


@dataclass(frozen=True, eq=False)
class Unrounded:
    """The values before they met a format. Each is its cell of `numbers`, over `2**frac`."""

    numbers: np.ndarray
    frac: int
    format: Format
    rounding: str
    seed: int = 0

    @property
    def peak(self) -> float:
        ends = self.numbers.min(initial=0), self.numbers.max(initial=0)
        return math.ldexp(max(abs(float(end)) for end in ends), -self.frac)

    def rounded(self, stride: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """The integers to store, and which overflowed, for every `stride`th cell in C order."""
        numbers, format = self.numbers.reshape(-1)[::stride], self.format
        noise = []
        if self.rounding == "stochastic":
            noise = [random_bits(self.seed, np.arange(0, self.numbers.size, stride))]
        if numbers.dtype.kind == "f":
            whole = _whole_steps(numbers, format, self.rounding, *noise)
        else:
            round_off = getattr(scalars, ROUNDINGS[self.rounding])
            whole = round_off(numbers, self.frac - format.frac, *noise)
        if format.overflow == "wrap":
            raw = wrap_around(whole, format.bits)
        else:
            raw = whole.clip(-format.limit, format.limit - 1)
        return raw, raw != whole


class Fixed:
    """An array of integers, with the format that says what they mean.

    `Fixed(raw, format)` takes the integers as they are, and `tl.fixed.quantize` rounds floats.
    Indexing, `reshape`, `transpose` and `T` round nothing again. `np.asarray` and `tl.einsum` see
    its `values`.
    """

    unrounded: Unrounded | None = None
    call: FixedCall | None = None  # the contraction that made it

    def __init__(self, raw: TensorLike, format: Format) -> None:
        check_format("format", format)
        raw = _numbers(raw)
        if raw.size and raw.dtype.kind not in "iu":
            raise TensorlabError(f"raw holds integers, not {raw.dtype}. quantize takes floats.")
        if not -format.limit <= int(raw.min(initial=0)) <= int(raw.max(initial=0)) < format.limit:
            raise TensorlabError(
                f"{format.bits} bits hold {-format.limit} to {format.limit - 1}, and raw runs "
                f"from {raw.min()} to {raw.max()}."
            )
        self.hold(raw.astype(np.int64), format)

    @staticmethod
    def of(raw: ArrayLike, format: Format, unrounded: Unrounded | None = None) -> Fixed:
        """Without a check or a copy, for int64 that is known to fit."""
        return object.__new__(Fixed).hold(raw, format, unrounded)

    def hold(self, raw: ArrayLike, format: Format, unrounded: Unrounded | None = None) -> Fixed:
        self._raw, self._format, self.unrounded = np.asarray(raw), format, unrounded
        return self

    @property
    def raw(self) -> np.ndarray:
        """The integers, as int64. They are read-only, so they always fit the format."""
        raw = self._raw.view()
        raw.flags.writeable = False
        return raw

    @property
    def format(self) -> Format:
        """The `tl.fixed.Format` of every cell."""
        return self._format

    @property
    def values(self) -> np.ndarray:
        """What the integers mean, exactly, as float64."""
        return np.asarray(self._raw * self._format.step)

    @property
    def peak(self) -> float:
        """The largest magnitude before rounding and overflow."""
        return self.before.peak

    @property
    def before(self) -> Unrounded:
        """Integers that were given, or picked from another array, have lost nothing."""
        return self.unrounded or Unrounded(self._raw, self._format.frac, self._format, "nearest")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._raw.shape

    @property
    def T(self) -> Fixed:
        return self.transpose()

    def reshape(self, *shape: Any) -> Fixed:
        return Fixed.of(self._raw.reshape(*shape), self._format)

    def transpose(self, *axes: Any) -> Fixed:
        return Fixed.of(self._raw.transpose(*axes), self._format)

    def __getitem__(self, key: Any) -> Fixed:
        return Fixed.of(self._raw[key], self._format)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise TensorlabError("The values of a Fixed are computed, so they are always a copy.")
        return np.asarray(self.values, dtype)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle or a copy keeps the peak, but not the contraction that made it."""
        return Fixed.of, (self._raw, self._format, self.unrounded)

    def __repr__(self) -> str:
        values = np.array2string(self.values, separator=", ", prefix="Fixed(", floatmode="unique")
        return f"Fixed({values}, format={self._format})"


def quantize(
    x: TensorLike, format: Format, rounding: str = "nearest", seed: int | None = None
) -> Fixed:
    """Round numbers into a format.

    `rounding` is "nearest" (ties to even), "truncate" (toward zero), "floor" (down, as a right
    shift does) or "stochastic", which goes up with a chance equal to the fraction. Its noise is a
    SplitMix64 hash of `seed` and the cell's position in C order. Without a seed, each call draws
    one.

    NaN is refused, and so is an integer of `2**53` or more, which a float64 would change. Infinity
    saturates, and is refused by a format that wraps.
    """
    check_format("format", format)
    seed, values = seed_for(rounding, seed), _real_numbers(x, format)
    before = Unrounded(values, 0, format, rounding, seed)
    raw, _ = before.rounded()
    return Fixed.of(raw.reshape(values.shape), format, before)


def _whole_steps(
    values: np.ndarray, format: Format, rounding: str, noise: np.ndarray | int = 0
) -> np.ndarray:
    """Rounded, as int64. A value far beyond the range comes nearer, and overflows just the same."""
    span = -2 * format.min
    if format.overflow == "wrap":  # whole spans go, exactly, except for one that keeps it outside
        near, spans = np.fmod(values, span), np.sign(values) * (abs(values) >= span)
    else:
        near, spans = values.clip(-span, span), np.zeros_like(values)
    steps = np.ldexp(near, format.frac)
    if rounding == "nearest":
        whole = np.rint(steps)
    elif rounding == "truncate":
        whole = np.trunc(steps)
    elif rounding == "floor":
        whole = np.floor(steps) - ((steps == 0) & (near < 0))  # too small for a float, yet below 0
    else:
        below = np.floor(steps)
        whole = below + (np.ldexp(noise, -NOISE_BITS) >= 1 - (steps - below))
    return whole.astype(np.int64) + (spans.astype(np.int64) << format.bits)


def _numbers(x: TensorLike) -> np.ndarray:
    """In host memory. A mask or a unit is refused, as everywhere."""
    return array if isinstance(array := as_array(x), np.ndarray) else as_tensor(x).numpy()


def _real_numbers(x: TensorLike, format: Format) -> np.ndarray:
    """A copy, in floats that hold every number exactly."""
    array = _numbers(x)
    if _has_wide_integer(x, array):
        raise TensorlabError(f"An integer of 2**{MOST_BITS} or more is too wide to be exact.")
    if array.dtype.kind not in "biuf":
        raise TensorlabError(f"Fixed point holds real numbers, not {array.dtype}.")
    values = array.astype(np.promote_types(array.dtype, np.float64))
    unfit = ~np.isfinite(values) if format.overflow == "wrap" else np.isnan(values)
    if unfit.any():
        cell = tuple(map(int, np.argwhere(unfit)[0]))
        where = f" at {cell}" if cell else ""
        raise TensorlabError(f"The value{where} is {values[cell]}, which fixed point cannot hold.")
    return values


def _has_wide_integer(given: TensorLike, array: np.ndarray) -> bool:
    """NumPy makes floats of a list that no one integer type holds, so look at what was given."""
    wide = 2**MOST_BITS
    if array.dtype.kind in "iu":
        return max(-int(array.min(initial=0)), int(array.max(initial=0))) >= wide
    if array.dtype.kind == "f" and not hasattr(given, "dtype"):
        array = np.array(given, object) if (abs(array) >= np.float64(wide)).any() else array
    return array.dtype == object and any(
        (isinstance(cell, int) or np.asarray(cell).dtype.kind in "iu") and abs(int(cell)) >= wide
        for cell in array.flat
    )
