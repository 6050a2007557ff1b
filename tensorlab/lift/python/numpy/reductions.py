"""NumPy's functions that work along an axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tensorlab.lift import formulas, look_ups, primitives, views
from tensorlab.lift.primitives import elementwise as op
from tensorlab.lift.python.loops import Loop
from tensorlab.lift.python.memory import current
from tensorlab.lift.python.numpy.parameters import Axes, Dtype, Like, axes_of, with_axis
from tensorlab.lift.python.numpy.viewing import diagonal, moveaxis
from tensorlab.lift.python.operators import elementwise
from tensorlab.lift.python.protocols import FUNCTIONS, rule
from tensorlab.lift.python.traced import Traced, array_of, number, promoted, traced
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import BOOL, Array


def _widened(kind: str, array: Array, dtype: Dtype) -> Array:
    own = getattr(np, kind)(np.ones(1, array.dtype), dtype=dtype).dtype
    return views.cast(array, own)


def reduced(
    kind: str,
    a: Like,
    axis: Axes = None,
    dtype: Dtype = None,
    *,
    keepdims: bool = False,
    where: Like = True,
) -> Array:
    """A sum, a product or a mean."""
    array = _widened(kind, array_of(a), dtype)
    axes = axes_of(axis, array.ndim)
    if where is not True:
        mask = views.broadcast(array_of(where), array.shape)
        array = op("where", mask, array, primitives.constant(kind == "prod", array.dtype))
        if kind == "mean":
            total, terms = (primitives.reduce("sum", x, axes, keepdims) for x in (array, mask))
            return op("divide", total, views.cast(terms, array.dtype))
    return views.cast(primitives.reduce(kind, array, axes, keepdims), array.dtype)


def extreme(kind: str, a: Like, axis: Axes = None, *, keepdims: bool = False) -> Array:
    array = array_of(a)
    return primitives.reduce(kind, array, axes_of(axis, array.ndim), keepdims)


def _of_truth(kind: str, a: Like, axis: Axes = None, *, keepdims: bool = False) -> Array:
    return extreme(kind, Traced(views.cast(array_of(a), BOOL)), axis, keepdims=keepdims)


def running(kind: str, a: Like, axis: int | None = None, dtype: Dtype = None) -> Array:
    array, axis = with_axis(a, axis)
    array = _widened(kind, array, dtype) if kind in ("sum", "prod") else array
    return views.cast(primitives.running(kind, array, axis), array.dtype)


@rule("var")
def var(
    a: Like, axis: Axes = None, dtype: Dtype = None, *, ddof: int = 0, keepdims: bool = False
) -> Array:
    array = _widened("mean", array_of(a), dtype)
    axes = axes_of(axis, array.ndim)
    *_, spread = formulas.variance(array, axes, ddof)
    kept = [size for n, size in enumerate(spread.shape) if keepdims or n not in axes]
    return views.reshape(spread, kept)


@rule("average")
def average(a: Like, axis: Axes = None, weights: Like = None, *, keepdims: bool = False) -> object:
    if weights is None:
        return reduced("mean", a, axis, keepdims=keepdims)
    values = traced(a)
    shares = Traced(views.cast(array_of(weights), np.result_type(promoted(a, weights), 1.0)))
    if shares.shape != values.shape:
        axes, spare = axes_of(axis, values.ndim), values.ndim - shares.ndim
        shares = moveaxis(shares[(..., *[None] * spare)], range(len(axes)), axes)
    weighted = elementwise(np.multiply, values, shares)
    return op("divide", *(reduced("sum", x, axis, keepdims=keepdims) for x in (weighted, shares)))


@rule("linalg.norm")
def norm(x: Like, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Array:
    array = views.cast(array_of(x), np.result_type(traced(x).dtype, 1.0))
    axes = axes_of(axis, array.ndim)
    if ord in (None, "fro") or len(axes) == 1:
        return vector_norm(
            Traced(array), axis=axes, keepdims=keepdims, ord=2 if ord in (None, "fro") else ord
        )
    if ord not in (1, -1, math.inf, -math.inf):
        raise refusal("That norm needs singular values, which index notation cannot say.")
    sums = primitives.reduce("sum", op("abs", array), [axes[math.isinf(ord)]], keepdims=True)
    return primitives.reduce("max" if ord > 0 else "min", sums, axes, keepdims)


@rule("linalg.vector_norm")
def vector_norm(x: Like, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    array = views.cast(array_of(x), np.result_type(traced(x).dtype, 1.0))
    return formulas.norm(array, ord, axes_of(axis, array.ndim), keepdims)


@rule("diff")
def diff(a: Like, n: int = 1, axis: int = -1) -> object:
    if not n:
        return a
    array, axis = with_axis(a, axis)
    for _ in range(n):
        cells = range(array.shape[axis])
        later, earlier = (views.sliced(array, axis, x) for x in (cells[1:], cells[:-1]))
        array = op("not_equal" if array.dtype == BOOL else "subtract", later, earlier)
    return array


@rule("bincount")
def bincount(x: Traced, weights: Like = None, minlength: int = 0) -> Array:
    if not minlength:
        raise refusal("The length of this result depends on the values. Give it as minlength.")
    terms = (
        primitives.constant(1, int)
        if weights is None
        else views.cast(array_of(weights), np.dtype(float))
    )
    return look_ups.scatter(
        primitives.constant(0, terms.dtype, [minlength]), {0: x.array}, terms, 0
    )


for _kind in "sum", "prod", "mean":
    rule(_kind)(partial(reduced, _kind))
for _kind in "max", "min":
    rule(_kind, f"a{_kind}")(partial(extreme, _kind))
    rule(f"arg{_kind}")(partial(extreme, f"arg{_kind}"))
rule("any")(partial(_of_truth, "max"))
rule("all")(partial(_of_truth, "min"))
rule("cumsum")(partial(running, "sum"))
rule("cumprod")(partial(running, "prod"))
rule("std")(lambda *args, **named: op("sqrt", var(*args, **named)))
rule("ptp")(lambda a, axis=None: op("subtract", extreme("max", a, axis), extreme("min", a, axis)))
rule("count_nonzero")(
    lambda a, axis=None, **named: reduced("sum", elementwise(np.not_equal, a, 0), axis, **named)
)
rule("nansum")(lambda a, *args, **named: reduced("sum", a, *args, where=a == a, **named))
rule("nanmean")(lambda a, *args, **named: reduced("mean", a, *args, where=a == a, **named))
FUNCTIONS["scipy.spatial.distance.cdist"] = lambda XA, XB: formulas.distances(
    views.cast(array_of(XA), np.dtype(float)), array_of(XB), 2
)
FUNCTIONS["scipy.special.logsumexp"] = partial(extreme, "logsumexp")
FUNCTIONS["scipy.special.softmax"] = lambda x, axis=None: primitives.softmax(
    array_of(x), axes_of(axis, x.ndim)
)


@rule("trace")
def trace(a: Like, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Dtype = None) -> Array:
    return reduced("sum", diagonal(a, offset, axis1, axis2), -1, dtype)


rule("linalg.trace")(lambda x, offset=0: trace(x, offset, -2, -1))


@rule("apply_along_axis")
def apply_along_axis(
    func1d: Callable[..., object], axis: int, arr: Like, *args: object, **named: object
) -> Array:
    def each(rows: Traced) -> Array:
        return array_of(func1d(rows, *args, **named)) if rows.ndim == 1 else mapped(each, rows)

    results, axis = Traced(each(moveaxis(arr, axis, -1))), axis % arr.ndim
    own = range(arr.ndim - 1, results.ndim)
    return moveaxis(results, own, range(axis, axis + len(own))).array


def mapped(function: Callable[[Traced], Array], rows: Traced) -> Array:
    loop = Loop("", len(rows))
    with current().inside(loop):
        return loop.across(function(rows[number(loop.atom.position)]))
