"""PyTorch's operators that work on one cell at a time."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from tensorlab.lift import copies, views
from tensorlab.lift import primitives as p
from tensorlab.lift.formulas import FORMULAS, TESTS, fmod, imaginary, rounded, truncated
from tensorlab.lift.pytorch.rules import (
    RULES,
    Arguments,
    Rule,
    add,
    as_dtype,
    divide,
    multiply,
    rule,
    subtract,
    where,
)
from tensorlab.lift.terms import BOOL, Array, warn_of_nan


def cellwise(name: str, a: Arguments) -> Array:
    if name in ("floor", "ceil") and a.result.kind != "f":
        return a.self
    if name == "sign":
        warn_of_nan(a.self, "PyTorch's sign of NaN is 0")
    others = [x for x in (a.other, a.exponent) if x is not None]
    dtype = (
        a.self.dtype
        if name in ("abs", "real")
        else a.common
        if others and a.result == BOOL
        else a.result
    )
    return p.elementwise(name, *(as_dtype(x, dtype) for x in (a.self, *others)))


_SAME = "exp log log2 log10 sqrt sin cos tan sinh cosh tanh relu sigmoid erf abs sign floor ceil "
_SAME += "hypot maximum minimum remainder floor_divide square real"
_ROWS = {name: name for name in _SAME.split()}
_ROWS |= {
    f"a{name}": f"arc{name}" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"]
}
_ROWS |= {"mul": "multiply", "neg": "negative", "pow": "power", "_conj": "conj"}
_ROWS |= {"eq": "equal", "ne": "not_equal", "lt": "less", "le": "less_equal", "gt": "greater"}
_ROWS |= {"ge": "greater_equal", "_conj_physical": "conj"}
RULES |= {name: partial(cellwise, row) for name, row in _ROWS.items()}


def _of_self(formula: Callable[[Array], Array]) -> Rule:
    return lambda a: formula(views.cast(a.self, a.result))


def _test_of_self(test: Callable[[Array], Array]) -> Rule:
    return lambda a: test(a.self)


RULES |= {name: _of_self(formula) for name, formula in FORMULAS.items()}
RULES |= {name: _test_of_self(test) for name, test in TESTS.items()}
RULES |= {
    "rsqrt": _of_self(lambda x: divide(1, p.elementwise("sqrt", x))),
    "erfc": _of_self(lambda x: subtract(1, p.elementwise("erf", x))),
    "logical_not": lambda a: p.logical_not(a.self),
    "round": lambda a: rounded(a.self, a.decimals or 0),
    "fmod": lambda a: fmod(as_dtype(a.self, a.result), as_dtype(a.other, a.result)),
    "masked_fill": lambda a: where(a.mask, as_dtype(a.value, a.result), a.self),
}


@rule("add sub rsub")
def _add(a: Arguments) -> Array:
    one, other = (as_dtype(x, a.result) for x in (a.self, a.other))
    one, other = (other, one) if a.name == "rsub" else (one, other)
    other = other if a.alpha == 1 else multiply(a.alpha, other)
    return (add if a.name == "add" else subtract)(one, other)


@rule("div")
def _divide(a: Arguments) -> Array:
    one, other = (as_dtype(x, a.result) for x in (a.self, a.other))
    if a.rounding_mode != "trunc":
        return p.elementwise("floor_divide" if a.rounding_mode else "divide", one, other)
    if a.result.kind == "f":
        return truncated(divide(one, other))
    return p.elementwise("floor_divide", subtract(one, fmod(one, other)), other)


@rule("where")
def _where(a: Arguments) -> Array | None:
    if a.self is None:
        return None
    return where(a.condition, as_dtype(a.self, a.result), as_dtype(a.other, a.result))


@rule("bitwise_not")
def _invert(a: Arguments) -> Array:
    if a.result == BOOL:
        return p.logical_not(a.self)
    return subtract(-1 if a.result.kind == "i" else np.iinfo(a.result).max, a.self)


@rule("logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor")
def _logical(a: Arguments) -> Array | None:
    row = {"and": "multiply", "or": "add", "xor": "not_equal"}[a.name.partition("_")[2]]
    return (
        p.elementwise(row, as_dtype(a.self, BOOL), as_dtype(a.other, BOOL))
        if a.result == BOOL
        else None
    )


@rule("clamp clamp_min clamp_max hardtanh")
def _clamp(a: Arguments) -> Array:
    value = views.cast(a.self, a.result)
    limits = (a.min_val, a.max_val) if a.name == "hardtanh" else (a.min, a.max)
    for name, limit in zip(("maximum", "minimum"), limits, strict=True):
        value = value if limit is None else p.elementwise(name, value, as_dtype(limit, a.result))
    return value


def _complex(real: Array, imag: Array) -> Array:
    return add(real, multiply(imag, 1j))


RULES |= {
    "complex": lambda a: _complex(a.real, a.imag),
    "polar": lambda a: multiply(a.abs, p.elementwise("exp", multiply(a.angle, 1j))),
    "imag": lambda a: imaginary(a.self),
    "view_as_complex": lambda a: _complex(*(views.select(a.self, -1, n) for n in (0, 1))),
    "view_as_real": lambda a: copies.stack([p.elementwise("real", a.self), imaginary(a.self)], -1),
}
