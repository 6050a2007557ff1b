"""NumPy's functions that make an array from numbers, or tell what an array is like."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlab.lift import copies, primitives, views
from tensorlab.lift.python.numpy.copying import stack
from tensorlab.lift.python.numpy.parameters import Dtype, Like, fresh, whole_numbers
from tensorlab.lift.python.numpy.viewing import broadcast_to
from tensorlab.lift.python.protocols import on_values, rule
from tensorlab.lift.python.traced import (
    Traced,
    array_of,
    is_traced,
    traced,
)
from tensorlab.lift.terms import BOOL, tabulate


@rule("full")
def full(shape: Any, fill_value: Like, dtype: Dtype = None, order: str = "C") -> Traced:
    value = array_of(fill_value)
    value = views.cast(value, np.dtype(dtype or value.dtype))
    shape = np.broadcast_shapes(whole_numbers(shape))
    if value.kind != "constant":
        return fresh(views.broadcast(value, shape), order)
    term = value.term(value.loops())
    return fresh(tabulate(shape, value.dtype, lambda *_: term, "constant"), order)


@rule("full_like")
def full_like(a: Like, fill_value: Like, dtype: Dtype = None, shape: Any = None) -> Traced:
    like = traced(a)
    shape = like.shape if shape is None else shape
    return full(shape, fill_value, dtype or like.dtype, "C" if like.ordered else "K")


for _name, _fill in ("zeros", 0.0), ("empty", 0.0), ("ones", 1.0):
    rule(_name)(lambda shape, dtype=None, order="C", *, n=_fill: full(shape, n, dtype, order))
    rule(f"{_name}_like")(
        lambda a, dtype=None, *, shape=None, n=_fill: full_like(a, n, dtype, shape)
    )


@rule("arange")
def arange(*bounds: Like, step: Like = None, dtype: Dtype = None) -> object:
    bounds = bounds if step is None else (0, *bounds, step)[-3:]
    if any(np.result_type(getattr(x, "dtype", x)).kind not in "iu" for x in bounds):
        return on_values("numpy.arange", np.arange)(*bounds, dtype=dtype)
    return views.cast(array_of(range(*bounds)), np.dtype(dtype or int))


@rule("eye")
def eye(N: int, M: int | None = None, k: int = 0, dtype: Dtype = float) -> Traced:
    return fresh(
        views.cast(
            copies.band("equal", N, N if M is None else M, operator.index(k)), np.dtype(dtype)
        )
    )


@rule("tri")
def tri(N: int, M: int | None = None, k: int = 0, dtype: Dtype = float) -> Traced:
    return fresh(
        views.cast(
            copies.band("less_equal", N, N if M is None else M, operator.index(k)), np.dtype(dtype)
        )
    )


rule("identity")(lambda n, dtype=None: eye(n, dtype=dtype))
rule("tril")(lambda m, k=0: copies.triangle(array_of(m), True, operator.index(k)))
rule("triu")(lambda m, k=0: copies.triangle(array_of(m), False, operator.index(k)))
rule("diag_indices")(lambda n, ndim=2: (Traced(primitives.positions(n)),) * ndim)
rule("diag_indices_from")(lambda arr: (Traced(primitives.positions(len(arr))),) * arr.ndim)
rule("shape")(lambda a: traced(a).shape)
rule("ndim")(lambda a: traced(a).ndim)
rule("size")(lambda a, axis=None: traced(a).size if axis is None else traced(a).shape[axis])
rule("iscomplexobj")(lambda x: traced(x).dtype.kind == "c")
rule("isrealobj")(lambda x: traced(x).dtype.kind != "c")
rule("isscalar")(lambda element: (is_traced(element) and element.scalar) or np.isscalar(element))
rule("result_type")(lambda *xs: np.result_type(*(x.dtype if is_traced(x) else x for x in xs)))


@rule("indices")
def indices(dimensions: Any, dtype: Dtype = int, sparse: bool = False) -> object:
    counts = (Traced(arange(n, dtype=dtype)) for n in whole_numbers(dimensions))  # type: ignore[arg-type]
    grids = meshgrid(*counts, sparse=sparse, indexing="ij")
    return grids if sparse else stack(grids)


@rule("fromfunction")
def fromfunction(function: Callable[..., object], shape: Any, dtype: Dtype = float) -> object:
    return function(*(broadcast_to(x, shape) for x in indices(shape, dtype, True)))  # type: ignore[attr-defined]


@rule("ix_")
def ix_(*args: Like) -> tuple[Traced, ...]:
    lists = [np.nonzero(x)[0] if traced(x).dtype == BOOL else x for x in args]
    keys = (((None,) * n, (None,) * (len(lists) - n - 1)) for n in range(len(lists)))
    return tuple(traced(x)[(*a, ..., *b)] for x, (a, b) in zip(lists, keys, strict=True))


@rule("meshgrid")
def meshgrid(*xi: Like, sparse: bool = False, indexing: str = "xy") -> tuple[Traced, ...]:
    axes = [1, 0, *range(2, len(xi))] if indexing == "xy" and xi[1:] else range(len(xi))
    shapes = ([-1 if n == axis else 1 for n in range(len(xi))] for axis in axes)
    grids = [views.reshape(array_of(x), shape) for x, shape in zip(xi, shapes, strict=True)]
    whole = views.common_shape([x.shape for x in grids])
    return tuple(Traced(x if sparse else views.broadcast(x, whole)) for x in grids)
