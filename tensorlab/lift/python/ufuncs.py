"""NumPy's ufuncs, as rows of the operator table or as short formulas, with NumPy's dtypes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.operators import OPERATORS
from tensorlab.lift import copies, primitives, views
from tensorlab.lift.formulas import FORMULAS, TESTS, fmod
from tensorlab.lift.primitives import elementwise as op
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import BOOL, Array
from tensorlab.lift.views import cast

Rule = Callable[..., Array]


def _logical(name: str) -> Rule:
    return lambda x, y: op(name, cast(x, BOOL), cast(y, BOOL))


def _bitwise(rule: Rule) -> Rule:
    def checked(*arrays: Array) -> Array:
        if arrays[0].dtype != BOOL:
            raise refusal("In index notation, & | ^ and ~ are for truth values only.")
        return rule(*arrays)

    return checked


def _rounding(name: str) -> Rule:
    return lambda x: op(name, x) if x.dtype.kind == "f" else x


def _logaddexp(x: Array, y: Array) -> Array:
    shape = views.common_shape([x.shape, y.shape])
    both = copies.stack([views.broadcast(z, shape) for z in (x, y)], -1)
    return primitives.reduce("logsumexp", both, [-1])


RULES: dict[str, Rule] = {
    **{name: partial(op, name) for name, row in OPERATORS.items() if row.description},
    **{name: _rounding(name) for name in ("floor", "ceil")},
    **FORMULAS,
    **TESTS,
    "absolute": lambda x: x if x.dtype == BOOL else op("abs", x),
    "fmod": fmod,
    "fabs": partial(op, "abs"),
    "conjugate": partial(op, "conj"),
    "float_power": partial(op, "power"),
    "expit": partial(op, "sigmoid"),
    "positive": lambda x: x,
    "logaddexp": _logaddexp,
    "isfinite": lambda x: op("less", op("abs", x), math.inf),
    **dict.fromkeys(("deg2rad", "radians"), lambda x: op("multiply", x, math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: op("multiply", x, 180 / math.pi)),
    "logical_and": _logical("multiply"),
    "logical_or": _logical("add"),
    "logical_xor": _logical("not_equal"),
    "logical_not": primitives.logical_not,
    "bitwise_and": _bitwise(_logical("multiply")),
    "bitwise_or": _bitwise(_logical("add")),
    "bitwise_xor": _bitwise(_logical("not_equal")),
    "invert": _bitwise(primitives.logical_not),
}


def applied(
    ufunc: np.ufunc,
    operands: Sequence[Array | complex],
    types: Sequence[np.dtype | type],
    dtype: DTypeLike | None = None,
) -> Array:
    """`types` are dtypes, or int, float or complex for a Python number."""
    asked = {} if dtype is None else {"signature": (*[None] * len(types), np.dtype(dtype))}
    *inner, result = ufunc.resolve_dtypes((*types, None), **asked)  # type: ignore[arg-type]
    if result == BOOL and all(x.kind in "iu" for x in inner):  # a number may not fit the other side
        inner = [getattr(x, "dtype", POSITION) for x in operands]
    arrays = (
        cast(x, own)
        if isinstance(x, Array)
        else primitives.constant(own.type(x).item() if own.kind in "iu" else x, own)
        for x, own in zip(operands, inner, strict=True)
    )
    return cast(RULES[ufunc.__name__](*arrays), result)
