"""NumPy's functions that work on one cell at a time, and the methods of its ufuncs."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from tensorlab.lift import formulas, primitives, views
from tensorlab.lift.primitives import elementwise as op
from tensorlab.lift.python.numpy.parameters import Axes, Dtype, Like
from tensorlab.lift.python.numpy.reductions import extreme, running
from tensorlab.lift.python.operators import elementwise
from tensorlab.lift.python.protocols import FUNCTIONS, rule
from tensorlab.lift.python.traced import Traced, array_of, promoted, traced
from tensorlab.lift.python.writes import ACCUMULATING
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import BOOL, Array


@rule(".conj", ".conjugate")
def conj(x: Like) -> Traced:
    return elementwise(np.conjugate, x) if traced(x).dtype.kind == "c" else traced(x)


@rule("where")
def where(condition: Like, *choices: Like) -> object:
    if not choices:
        return np.nonzero(traced(condition))
    dtype = promoted(*choices)
    return op("where", array_of(condition), *(views.cast(array_of(x), dtype) for x in choices))


@rule("clip")
def clip(
    a: Like, a_min: Like = None, a_max: Like = None, *, min: Like = None, max: Like = None
) -> Array:
    made = traced(a)
    for ufunc, bound in zip([np.maximum, np.minimum] * 2, (a_min, a_max, min, max), strict=True):
        made = made if bound is None else elementwise(ufunc, made, bound)
    return made.array


rule("round", "around")(lambda a, decimals=0: formulas.rounded(array_of(a), decimals))


@rule("nan_to_num")
def nan_to_num(x: Like, *, nan: float = 0.0) -> Array:
    if (array := array_of(x)).dtype.kind in "biu":
        return array
    largest = float(np.finfo(array.dtype).max)
    finite = op("minimum", op("maximum", array, -largest), largest)
    return op("where", op("equal", array, array), finite, nan)


@rule("real")
def real(val: Like) -> Traced:
    return val.view_or_copy(partial(op, "real")) if val.dtype.kind == "c" else val


@rule("imag")
def imag(val: Like) -> object:
    if val.dtype.kind != "c":
        return primitives.constant(0, val.dtype, val.shape)
    return val.view_or_copy(formulas.imaginary)


rule("angle")(lambda z: op("arctan2", array_of(traced(z).imag), array_of(traced(z).real)))


# The methods of a ufunc.


@rule(".ufunc.__call__")
def _call(
    ufunc: np.ufunc, *values: Like, dtype: Dtype = None, out: Like = None, where: Like = True
) -> object:
    made = elementwise(ufunc, *values, dtype=dtype)
    if where is True:
        return made
    if out is None:
        raise refusal("With where and no out, NumPy leaves the other cells as it finds them.")
    return op("where", array_of(where), made.array, out.array)


@rule(".ufunc.outer")
def _outer(ufunc: np.ufunc, A: Like, B: Like, dtype: Dtype = None) -> Traced:
    left, right = Traced(array_of(A)), Traced(array_of(B))
    return elementwise(ufunc, left[(..., *[None] * right.ndim)], right, dtype=dtype)


def _reduction(ufunc: np.ufunc) -> str:
    names = ACCUMULATING | {"logical_or": "any", "logical_and": "all", "logaddexp": "logsumexp"}
    if ufunc.__name__ not in names:
        raise refusal(f"Index notation has no reduction with {ufunc.__name__}.")
    return names[ufunc.__name__]


@rule(".ufunc.reduce")
def _reduce(
    ufunc: np.ufunc, array: Like, axis: Axes = 0, dtype: Dtype = None, **named: Any
) -> object:
    function = FUNCTIONS.get(f"numpy.{_reduction(ufunc)}", partial(extreme, "logsumexp"))
    return function(array, axis, **named, **({"dtype": dtype} if dtype else {}))


@rule(".ufunc.accumulate")
def _accumulate(ufunc: np.ufunc, array: Like, axis: int = 0, dtype: Dtype = None) -> Array:
    kind = _reduction(ufunc)
    if kind in ("any", "all"):
        array, kind = Traced(views.cast(array_of(array), BOOL)), "max" if kind == "any" else "min"
    return running(kind, array, axis, dtype)


@rule(".ufunc.at")
def _at(ufunc: np.ufunc, a: Like, indices: object, b: Like) -> None:
    how = ufunc.__name__
    if how not in ("subtract", *ACCUMULATING) or not traced(a).accumulate(
        indices, how, b, repeats=True
    ):
        raise refusal(f"{how}.at cannot be lifted on these dtypes, or at all.")
