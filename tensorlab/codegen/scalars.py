"""Scalar functions that generated source calls and that NumPy does not have.

Each runs as it stands in the interpreter, and compiled by Numba for the CPU and for a GPU.
"""

import math
from typing import Any

import numpy as np

NOISE_BITS = 62


def dawsn(x: float) -> float:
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


def erf(x: float) -> float:
    return math.erf(x)


def complex_divide(x: complex, y: complex) -> complex:
    """x / y by Smith's method, as in NumPy. Numba's own raises an error if y is 0."""
    if y.real == 0 and y.imag == 0:
        return complex(x.real / abs(y.real), x.imag / abs(y.real))
    one = type(y.real)(1)
    if abs(y.real) >= abs(y.imag):
        ratio = y.imag / y.real
        scale = one / (y.real + y.imag * ratio)
        return complex((x.real + x.imag * ratio) * scale, (x.imag - x.real * ratio) * scale)
    ratio = y.real / y.imag
    scale = one / (y.imag + y.real * ratio)
    return complex((x.real * ratio + x.imag) * scale, (x.imag * ratio - x.real) * scale)


def complex_power(x: complex, y: complex) -> complex:
    """On a GPU, Numba's own gives 0 for 1j ** 1j, and a NaN for 0 ** (1 + 1j)."""
    if x.real != 0 or y.imag == 0:
        return x**y
    if x == 0:
        return type(x)(0 if y.real > 0 else complex(math.nan, math.nan))
    return type(x)(math.e) ** (y * np.log(x))  # numba-cuda has no np.exp


def complex_tanh(x: complex) -> complex:
    """Numba's own divides infinity by infinity far from 0, where the answer rounds to ±1."""
    if abs(x.real) > 20 and abs(x.imag) < math.inf:
        return type(x)(1 if x.real > 0 else -1)
    return np.tanh(x)


def whole_power(x: int, y: int) -> np.int64:
    """x ** y modulo 2**64, by squaring. Numba's own goes through a float if y is large."""
    one = np.uint64(1)
    total, square, rest = one, np.uint64(x), np.uint64(y)
    while rest:
        total *= square if rest & one else one
        square, rest = square * square, rest >> one
    return np.int64(total)


def round_nearest(x: Any, drop: Any) -> Any:
    """x / 2**drop to the nearest integer, with ties to even. A negative `drop` loses nothing."""
    if drop <= 0:
        return x << -drop
    below, rest = x >> drop, x & ((1 << drop) - 1)
    return below + (rest + (below & 1) > 1 << (drop - 1))  # being odd is what tips a tie upward


def round_to_zero(x: Any, drop: Any) -> Any:
    """x / 2**drop without its fraction."""
    if drop <= 0:
        return x << -drop
    return (x + (x < 0) * ((1 << drop) - 1)) >> drop  # a shift goes down, so lift the negatives


def round_down(x: Any, drop: Any) -> Any:
    """floor(x / 2**drop), which is a plain shift."""
    return x << -drop if drop <= 0 else x >> drop


def round_at_random(x: Any, drop: Any, noise: Any) -> Any:
    """floor(x / 2**drop + noise / 2**62), so the chance of going up is the fraction."""
    if drop <= 0:
        return x << -drop
    rest = x & ((1 << drop) - 1)
    return (x >> drop) + ((rest + (noise >> (NOISE_BITS - drop))) >> drop)


def random_bits(seed: Any, cell: Any) -> Any:
    """A hash in range(2**62): output number `cell` of SplitMix64, started from the mixed seed."""
    word = np.uint64
    z = word(seed)
    for turn in range(2):
        z = z + word(0x9E3779B97F4A7C15) * word(1 + turn * cell)
        z = (z ^ (z >> word(30))) * word(0xBF58476D1CE4E5B9)
        z = (z ^ (z >> word(27))) * word(0x94D049BB133111EB)
        z = z ^ (z >> word(31))
    return np.int64(z >> word(64 - NOISE_BITS))


def saturate(x: int, bits: int) -> int:
    """The nearest integer to x that this many bits hold, with the sign."""
    limit = 1 << (bits - 1)
    return min(max(x, -limit), limit - 1)


def wrap_around(x: Any, bits: Any) -> Any:
    """The low bits of x, of which the top one is the sign."""
    sign = 1 << (bits - 1)
    return (x & (sign - 1)) - (x & sign)


ROUNDERS = round_nearest, round_to_zero, round_down, round_at_random
ON_INTEGERS = whole_power, *ROUNDERS, random_bits, saturate, wrap_around
ON_FLOATS = dawsn, erf, complex_divide, complex_power, complex_tanh
KNOWN: dict[str, object] = {function.__name__: function for function in (*ON_FLOATS, *ON_INTEGERS)}
