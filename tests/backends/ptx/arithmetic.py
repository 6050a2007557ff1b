"""The PTX instructions that compute a value, as NVIDIA's manual defines them, on NumPy arrays.

An `approx` instruction is exact here. A product and a sum stay apart, though the assembler may
fuse two that name no rounding.
"""

import ctypes
import ctypes.util
import functools
import operator
import re
from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np


class Fault(AssertionError):
    """What a GPU would refuse or leave undefined, or an instruction that is not known here."""


TYPES = {f"{kind}{8 * n}": np.dtype(f"u{n}") for kind in "bu" for n in (1, 2, 4, 8)}
TYPES |= {f"s{8 * n}": np.dtype(f"i{n}") for n in (1, 2, 4, 8)}
TYPES |= {f"f{8 * n}": np.dtype(f"f{n}") for n in (2, 4, 8)} | {"pred": np.dtype(bool)}
WORD, FLOAT, PREDICATE = TYPES["u32"], TYPES["f32"], TYPES["pred"]
TO_WHOLE = {"rni": np.rint, "rzi": np.trunc, "rmi": np.floor, "rpi": np.ceil}
DIRECTED = {"rz", "rm", "rp"}
FLAGS = {"rn", "ftz", "sat", "approx", "full", *DIRECTED}


class Meaning(NamedTuple):
    function: Callable
    takes: list  # a dtype for each operand, of which there may be fewer


def width(x):
    return 8 * x.dtype.itemsize


def exactly(function):
    """On Python's integers, which never wrap. It is given the width first."""

    def computed(*operands):
        whole = function(width(operands[0]), *(x.astype(object) for x in operands))
        return (whole % 2**64).astype("u8").astype(operands[0].dtype)

    return computed


def wide(x):
    return x.astype(f"{x.dtype.kind}{2 * x.itemsize}")


def remainder(a, b):
    if not b.all():
        raise Fault("an integer is divided by zero")
    return np.fmod(a, b)


def shift(function):
    """NumPy, like PTX, shifts every bit out if the count is the width or more."""
    return lambda a, count: function(a, np.minimum(count, width(a)).astype(a.dtype))


def extract_field(a, start, length):
    if (start + length > width(a)).any() or not length.all():
        raise Fault("a field that is empty or reaches past its word is not known")
    spare = (width(a) - length).astype(a.dtype)
    return a << (spare - start.astype(a.dtype)) >> spare


@exactly
def insert_field(_, a, b, start, length):
    mask = ((1 << length % 256) - 1) << start % 256
    return b & ~mask | a << start % 256 & mask


@exactly
def permute_bytes(_, a, b, selectors):
    total = 0
    for place in range(4):
        byte = (b << 32 | a) >> 8 * (selectors >> 4 * place & 7) & 255
        total += np.where(selectors >> 4 * place & 8, 255 * (byte >> 7), byte) << 8 * place
    return total


def leading_zeros(a):
    return np.array([width(a) - int(x).bit_length() for x in a], WORD)


@functools.cache
def _fused(dtype):
    fma = ctypes.CDLL(ctypes.util.find_library("m"))["fmaf" if dtype == FLOAT else "fma"]
    fma.restype = np.ctypeslib.as_ctypes_type(dtype)
    fma.argtypes = [fma.restype] * 3
    return numba.vectorize(lambda a, b, c: fma(a, b, c))


def fma(a, b, c):
    return a * b + c if a.dtype == np.longdouble else _fused(a.dtype)(a, b, c)


def ordered(a, b):
    return (a == a) & (b == b)


def unless(test):
    return lambda a, b: ~test(a, b)


ORDER = {f"setp.{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
ANY = ORDER | {"add": np.add, "sub": np.subtract, "neg": np.negative, "abs": np.abs}
ANY |= {"min": np.fmin, "max": np.fmax, "selp": lambda a, b, test: np.where(test, a, b)}
ON_INTEGERS = ANY | {
    "mul.lo": np.multiply,
    "mul.hi": exactly(lambda bits, a, b: a * b >> bits),
    "mul.wide": lambda a, b: wide(a) * wide(b),
    "mad.lo": lambda a, b, c: a * b + c,
    "mad.wide": lambda a, b, c: wide(a) * wide(b) + c,
    "dp2a.lo.u32": lambda a, b, c: c + sum((a >> 2 * n & 0xFFFF) * (b >> n & 255) for n in (0, 8)),
    "dp4a.u32": lambda a, b, c: c + sum((a >> n & 255) * (b >> n & 255) for n in (0, 8, 16, 24)),
    "div": lambda a, b: (a - remainder(a, b)) // b,
    "rem": remainder,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "not": np.invert,
    "shl": shift(np.left_shift),
    "shr": shift(np.right_shift),
    "shf.l.wrap": exactly(lambda _, low, high, n: (high << 32 | low) << n % 32 >> 32),
    "shf.r.wrap": exactly(lambda _, low, high, n: (high << 32 | low) >> n % 32),
    "bfe": extract_field,
    "bfi": insert_field,
    "prmt": permute_bytes,
    "clz": leading_zeros,
}
ON_FLOATS = ANY | {
    "mul": np.multiply,
    "div": np.divide,
    "fma": fma,
    "rcp": np.reciprocal,
    "sqrt": np.sqrt,
    "rsqrt": lambda a: 1 / np.sqrt(a),
    "ex2": np.exp2,
    "lg2": np.log2,
    "min.NaN": np.minimum,
    "max.NaN": np.maximum,
    "copysign": lambda sign, size: np.copysign(size, sign),
    "setp.ne": lambda a, b: (a < b) | (a > b),
    "setp.equ": lambda a, b: ~((a < b) | (a > b)),
    "setp.neu": operator.ne,
    "setp.ltu": unless(operator.ge),
    "setp.leu": unless(operator.gt),
    "setp.gtu": unless(operator.le),
    "setp.geu": unless(operator.lt),
    "setp.num": ordered,
    "setp.nan": unless(ordered),
}


def rounded(exact, dtype, flags):
    nearest = exact.astype(dtype)
    for direction in flags & DIRECTED:
        limit = dtype.type({"rz": 0, "rm": -np.inf, "rp": np.inf}[direction])
        past = {"rz": abs(nearest) > abs(exact), "rm": nearest > exact, "rp": nearest < exact}
        return np.where(past[direction], np.nextafter(nearest, limit), nearest)
    return nearest


def flagged(function, flags):
    """`ftz` takes subnormal numbers for 0, and `sat` keeps a result from 0 to 1."""

    def flushed(x):
        tiny = "ftz" in flags and x.dtype == FLOAT
        return np.where(abs(x) < np.finfo(FLOAT).tiny, x * 0, x) if tiny else x

    def computed(*operands):
        result = flushed(function(*map(flushed, operands)))
        return np.fmin(np.fmax(result, 0), 1) if "sat" in flags else result

    return computed if flags & {"ftz", "sat"} else function


def convert(to, flags, x):
    for name in flags & TO_WHOLE.keys():
        x = TO_WHOLE[name](x)
    if to.kind == "f":
        return rounded(x.astype(np.longdouble) if flags & DIRECTED else x, to, flags)
    if x.dtype.kind != "f":
        return x.astype(to)
    limits = np.iinfo(to)  # a float saturates, and a NaN gives 0 or else only the top bit
    of_nan = 1 << limits.bits - 1 if 64 in (width(x), limits.bits) else 0
    whole = np.clip(x.astype(np.longdouble), limits.min, limits.max).astype(to)
    return np.where(np.isnan(x), np.uint64(of_nan).astype(to), whole)


def to_tf32(x):
    """To the nearest number with 10 bits of fraction, and away from zero in a tie."""
    return np.where(np.isnan(x), 0x7FFFE000, (x.view(WORD) + 0x1000) & 0xFFFFE000)


@functools.cache
def meaning(opcode):
    if opcode == "cvt.rna.tf32.f32":
        return Meaning(to_tf32, [FLOAT])
    *words, last = opcode.split(".")
    dtype, flags = TYPES.get(last), set(words) & (FLAGS | TO_WHOLE.keys())
    name = ".".join(word for word in words if word not in flags)
    if dtype is not None and (found := re.fullmatch(r"cvt\.([usf]\d+)", name)):
        to = TYPES[found[1]]
        if "sat" not in flags or to.kind == "f":
            return Meaning(flagged(functools.partial(convert, to, flags), flags), [dtype])
    table, allowed = (ON_FLOATS, FLAGS) if last.startswith("f") else (ON_INTEGERS, set())
    if dtype is None or name not in table or flags - allowed:
        raise Fault(f"{opcode} is not a known instruction")
    function = table[name]

    def directed(*operands):
        return rounded(function(*(x.astype(np.longdouble) for x in operands)), dtype, flags)

    takes = {
        "selp": [dtype, dtype, PREDICATE],
        "mad.wide": [dtype, dtype, TYPES.get(f"{last[0]}{16 * dtype.itemsize}")],
        "bfi": [dtype, dtype, WORD, WORD],
        **dict.fromkeys(("shl", "shr", "bfe"), (dtype, WORD, WORD)),
    }.get(name, [dtype] * 3)
    return Meaning(flagged(directed if flags & DIRECTED else function, flags), takes)
