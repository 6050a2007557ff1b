"""The halves that Numba lacks. A kernel holds their bits as uint16, and computes in float32.

A float32 has a sign, 8 bits of exponent and 23 of fraction. A float16 has a sign, 5 and 10, and a
bfloat16 has a sign, 8 and 7, so it is the upper half of a float32. A GPU converts float16 itself.
"""

import numpy as np

MORE_FRACTION = 23 - 10
MORE_BIAS = (127 - 15) << 23
SMALLEST = np.float32(2.0**-24)  # below 2**-14, every float16 is a multiple of this
INFINITY, NAN, SIGN = 0x7C00, 0x7E00, 0x8000


def from_half(bits: np.uint16) -> np.float32:
    size = np.int32(bits & ~SIGN)
    # Infinity and NaN have the highest exponent, in float32 too.
    moved = (size << MORE_FRACTION) + (MORE_BIAS if size < INFINITY else 2 * MORE_BIAS)
    value = np.int32(moved).view(np.float32) if size >= 1 << 10 else np.float32(size) * SMALLEST
    return -value if bits & SIGN else value


def to_half(number: float) -> np.uint16:
    """Rounds to the nearest, with ties to even."""
    value = np.float32(number)
    bits = value.view(np.int32)
    if abs(value) > abs(number) or abs(value) < abs(number):
        # Rounding a float64 twice could make a false tie. Rounding to odd first cannot.
        bits = np.int32((bits - (abs(value) > abs(number))) | 1)
        value = bits.view(np.float32)
    size = np.int32(bits & 0x7FFF_FFFF)
    kept = (size - MORE_BIAS + 0xFFF + (size >> MORE_FRACTION & 1)) >> MORE_FRACTION
    if abs(value) < np.float32(2.0**-14):
        kept = np.int32(np.rint(abs(value) / SMALLEST))
    if kept >= INFINITY:
        kept = np.int32(INFINITY if value == value else NAN)
    return np.uint16(kept | (bits >> 16 & SIGN))


def from_bfloat16(bits: np.uint16) -> np.float32:
    return np.uint32(np.uint32(bits) << 16).view(np.float32)


def to_bfloat16(number: float) -> np.uint16:
    """Rounds to the nearest, with ties to even. A NaN must not be rounded to an infinity."""
    value = np.float32(number)
    bits = value.view(np.uint32)
    rounded = np.uint32(bits + 0x7FFF + (bits >> 16 & 1))
    return np.uint16((rounded if value == value else np.uint32(bits | 1 << 22)) >> 16)
