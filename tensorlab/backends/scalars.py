"""Scalar functions that generated source calls and that NumPy does not have.

Each runs as it stands in the interpreter, and compiled by Numba for the CPU and for a GPU.
"""

import math
from typing import Any


def dawsn(x: Any) -> Any:
    """Dawson's integral: exp(-x²) times the integral of exp(t²) from 0 to x."""
    real = type(x)  # a bare constant would turn float32 arithmetic into float64
    one, two, tiny, square = real(1), real(2), real(1e-17), x * x
    term, total, n = one, one, one
    if square < real(44):  # the power series of the integral, whose terms are all positive
        while term > tiny * total:
            term *= square / n
            total += term / (two * n + one)
            n += one
        return x * total * math.exp(-square)
    while term > tiny:  # the asymptotic series, whose terms get that small before they grow
        term *= n / (two * square)
        total += term
        n += two
    return total / x / two


KNOWN: dict[str, object] = {"dawsn": dawsn}
