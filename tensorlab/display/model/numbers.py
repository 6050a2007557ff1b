"""Numbers as short text, the same in the terminal, the browser and figures."""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from tensorlab.common.errors import printable

DIGITS = 4
LONGEST_EXACT = 7  # characters; a number that takes more is rounded
LONGEST_OBJECT = 24  # characters


def number(value: Any) -> str:
    """One cell: whole numbers and short ones in full, and others to four significant digits."""
    if isinstance(value, np.ndarray):
        value = value[()]
    if isinstance(value, bool | np.bool_):
        return str(bool(value))
    if isinstance(value, int | np.integer):
        return str(value) if abs(int(value)) < 10**20 else f"{Decimal(int(value)):.{DIGITS - 1}e}"
    if isinstance(value, float | np.floating):
        return _real(value)
    if isinstance(value, complex | np.complexfloating):
        imaginary = _real(value.imag)
        return f"{_real(value.real)}{'' if imaginary.startswith('-') else '+'}{imaginary}j"
    text = printable(" ".join(str(value).split()))
    return text if len(text) <= LONGEST_OBJECT else text[: LONGEST_OBJECT - 1] + "…"


def brief(value: object) -> str:
    """For a picture of many tensors: a fraction to two decimals, or two digits if it is small."""
    if not isinstance(value, float | np.floating) or not math.isfinite(value) or value.is_integer():
        return number(value)
    size = abs(float(value))
    if size < 100 and (value * 4).is_integer():
        return number(value)
    if 0.01 <= size < 1000:
        return f"{float(value):.{2 if size < 10 else 1}f}"
    return number(float(f"{float(value):.2g}") if size < 1 else value)


def is_rounded(value: object) -> bool:
    """Whether `number` leaves digits out, so that its text would read back as another value."""
    if isinstance(value, np.ndarray):
        value = value[()]
    if isinstance(value, complex | np.complexfloating):
        return is_rounded(value.real) or is_rounded(value.imag)
    if isinstance(value, float | np.floating):
        with np.errstate(over="ignore"):
            return bool(np.isfinite(value) and type(value)(_real(value)) != value)
    whole = isinstance(value, int) and not isinstance(value, bool)
    return whole and Decimal(number(value)) != value


def amount(n: int | float) -> str:
    """A count: 12,345 in full, then 1.23 million, and 1.23e+15 beyond the trillions."""
    if n < 1_000_000:
        return f"{round(n):,}"
    return _scaled(Decimal(n) / 10**6, 1000, ("million", "billion", "trillion")) or _power(n)


def byte_size(n: int) -> str:
    """192 B, 1.5 KiB, 16 MiB."""
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
    return _scaled(Decimal(int(n)), 1024, units) or f"{_power(n)} B"


def duration(seconds: float) -> str:
    """850 ns, 12.3 µs, 4.56 ms, 1.2 s."""
    return _scaled(Decimal(seconds) * 10**9, 1000, ("ns", "µs", "ms", "s")) or f"{seconds:,.0f} s"


def _real(value: float | np.floating) -> str:
    size = np.abs(value) if isinstance(value, np.longdouble) else abs(float(value))
    if not size < math.inf:
        return str(float(value))
    if 1e-3 <= size < 1e9 and value % 1:
        shortest = np.format_float_positional(value)
        if len(shortest.lstrip("-")) <= LONGEST_EXACT:
            return shortest
    if size == 0 or 1000 <= size < 1e9:
        return str(round(float(value)))
    if 1e-3 <= size < 1000:
        return f"{float(value):.{DIGITS}g}"
    return np.format_float_scientific(value, DIGITS - 1, trim="-", exp_digits=1).replace(".e", "e")


def _scaled(value: Decimal, base: int, units: tuple[str, ...]) -> str | None:
    """Three significant digits, in the first unit that needs no more."""
    for unit in units:
        if round(value) < base:
            return f"{round(value) if value >= 100 else format(float(value), '.3g')} {unit}"
        value /= base
    return None


def _power(n: int | float) -> str:
    return f"{Decimal(n):.2e}"
