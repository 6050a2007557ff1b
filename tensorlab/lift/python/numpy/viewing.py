"""NumPy's functions that give a view, which shares its memory, or else may give one."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.lift import copies, primitives, views
from tensorlab.lift.primitives import elementwise as op
from tensorlab.lift.python.numpy.parameters import (
    Axes,
    Dtype,
    Like,
    axes_of,
    flat,
    fresh,
    whole_numbers,
)
from tensorlab.lift.python.protocols import rule
from tensorlab.lift.python.traced import (
    Traced,
    array_of,
    holds_traced,
    traced,
)
from tensorlab.lift.source import refusal


@rule("array")
def as_array(
    object: Like, dtype: Dtype = None, *, copy: bool | None = True, order: str = "K", ndmin: int = 0
) -> Any:
    if not holds_traced(object):
        return np.array(object, dtype, order=order, ndmin=ndmin)  # type: ignore[call-overload]
    old = traced(object)
    dtype, order = np.dtype(dtype or old.dtype), "C" if order in "KA" and old.ordered else order
    if copy or dtype != old.dtype or old is not object or old.scalar:
        return fresh(views.at_least(views.cast(old.array, dtype), ndmin), order)
    if order in "KA" or (order == "C" and old.ordered):
        return old if ndmin <= old.ndim else old.alias(lambda x: views.at_least(x, ndmin))
    return old.view_or_copy(lambda x: views.at_least(x, ndmin))


rule("asarray", "asanyarray")(
    lambda a, dtype=None, order="K": as_array(a, dtype, copy=None, order=order)
)
rule("ascontiguousarray")(lambda a, dtype=None: as_array(a, dtype, copy=None, order="C", ndmin=1))
rule("asfortranarray")(lambda a, dtype=None: as_array(a, dtype, copy=None, order="F", ndmin=1))
rule("copy")(lambda a, order="K": as_array(a, order=order))
rule(".copy")(lambda a, order="C": a if a.scalar else as_array(a, order=order))
rule(".item")(lambda a: Traced(views.reshape(a.array, ()), weak=True))


@rule("astype")
def astype(x: Traced, dtype: DTypeLike, *, copy: bool = True) -> object:
    return views.cast(x.array, np.dtype(dtype)) if x.scalar else as_array(x, dtype, copy=copy)


@rule("reshape")
def reshape(a: Like, shape: Any, order: str = "C") -> Traced:
    old, shape = traced(a), whole_numbers(shape)
    if order not in ("C", "F"):
        raise refusal(f"The order {order!r} depends on strides, which lifting does not follow.")
    if order == "F":
        return transpose(reshape(transpose(old), shape[::-1]))
    new = views.reshape(old.variable.array, shape).shape
    merges = (
        sum(n > 1 for n in old.shape[axes]) > 1 for axes, _ in views.regrouped(old.shape, new)
    )
    if old.ordered or not any(merges):
        return old.alias(lambda x: views.reshape(x, new), ordered=True)
    return old.view_or_copy(lambda x: views.reshape(x, new))


@rule("ravel")
def ravel(a: Like, order: str = "C") -> Traced:
    made = reshape(a, -1, order)
    return made if traced(a).ordered and order == "C" else made.view_or_copy(flat)


@rule("transpose", "permute_dims")
def transpose(a: Like, axes: Axes = None) -> Traced:
    ndim = traced(a).ndim
    order = range(ndim)[::-1] if axes is None else axes_of(axes, ndim)
    if len(order) != ndim:
        raise refusal(f"{tuple(order)} is not an order of {ndim} axes.")
    return traced(a).alias(lambda x: views.transpose(x, order))


@rule("moveaxis")
def moveaxis(a: Like, source: Axes, destination: Axes) -> Traced:
    ndim = traced(a).ndim
    moved = dict(zip(axes_of(destination, ndim), axes_of(source, ndim), strict=True))
    others = (n for n in range(ndim) if n not in moved.values())
    return transpose(a, [moved[n] if n in moved else next(others) for n in range(ndim)])


@rule("swapaxes")
def swapaxes(a: Like, axis1: int, axis2: int) -> Traced:
    order = list(range(traced(a).ndim))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return transpose(a, order)


@rule("rollaxis")
def rollaxis(a: Like, axis: int, start: int = 0) -> Traced:
    axis, start = axis % a.ndim, start + a.ndim * (start < 0)
    return moveaxis(a, axis, start - (axis < start))


@rule("expand_dims")
def expand_dims(a: Like, axis: Axes) -> Traced:
    ndim = traced(a).ndim + len(whole_numbers(axis))
    return traced(a)[(*(None if n in axes_of(axis, ndim) else slice(None) for n in range(ndim)),)]


@rule("squeeze")
def squeeze(a: Like, axis: Axes = None) -> Traced:
    shape = traced(a).shape
    gone = [n for n in axes_of(axis, len(shape)) if shape[n] == 1 or axis is not None]
    return reshape(a, [size for n, size in enumerate(shape) if n not in gone])


@rule("flip")
def flip(m: Like, axis: Axes = None) -> Traced:
    axes = axes_of(axis, ndim := traced(m).ndim)
    return traced(m)[(*(slice(None, None, -1 if n in axes else 1) for n in range(ndim)),)]


@rule("rot90")
def rot90(m: Like, k: int = 1, axes: Sequence[int] = (0, 1)) -> Traced:
    for _ in range(k % 4):
        m = swapaxes(flip(m, axes[1]), *axes)
    return traced(m)


@rule("diagonal")
def diagonal(a: Like, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Traced:
    first, second = axes_of((axis1, axis2), traced(a).ndim)
    return traced(a).alias(lambda x: views.diagonal(x, first, second, operator.index(offset)))


@rule("diag")
def diag(v: Like, k: int = 0) -> object:
    if traced(v).ndim != 1:
        return diagonal(v, k)
    size, padded = traced(v).size + abs(k), copies.pad(array_of(v), [(0, abs(k))])
    along = views.expand(padded, int(k >= 0))
    return op(
        "where", copies.band("equal", size, size, k), along, primitives.constant(0, along.dtype)
    )


@rule("broadcast_to")
def broadcast_to(array: Like, shape: Any) -> Traced:
    return traced(array).alias(lambda x: views.broadcast(x, whole_numbers(shape)))


@rule("broadcast_arrays")
def broadcast_arrays(*args: Like) -> tuple[Traced, ...]:
    shape = views.common_shape([traced(x).shape for x in args])
    return tuple(broadcast_to(x, shape) for x in args)


@rule("lib.stride_tricks.sliding_window_view")
def sliding_window_view(x: Like, window_shape: Any, axis: Axes = None) -> Traced:
    made, ndim = traced(x), traced(x).ndim
    axes = range(ndim) if axis is None else [n % ndim for n in whole_numbers(axis)]
    for n, size in zip(axes, whole_numbers(window_shape), strict=True):
        made = made.alias(lambda array, n=n, size=size: views.windows(array, n, size))  # type: ignore[misc]
    return made


@rule(".strides")
def strides_of(a: Traced) -> tuple[int, ...]:
    if not a.ordered:
        raise refusal("The strides of this array are not known. Take those of its .copy().")
    return tuple(a.dtype.itemsize * math.prod(a.shape[n + 1 :]) for n in range(a.ndim))


@rule("lib.stride_tricks.as_strided")
def as_strided(x: Traced, shape: Any, strides: Any, writeable: bool = True) -> Traced:
    strides_of(x)
    if any(n % x.dtype.itemsize for n in whole_numbers(strides)):
        raise refusal("These strides lead between the array's cells.")
    sizes, steps = whole_numbers(shape), [n // x.dtype.itemsize for n in whole_numbers(strides)]
    return x.alias(lambda array: views.strided(array, sizes, steps))


@rule("array_split")
def array_split(ary: Like, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    cuts, size = whole_numbers(indices_or_sections), traced(ary).shape[axis]
    if not np.ndim(indices_or_sections):
        each, more = divmod(size, cuts[0])
        cuts = tuple(n * each + min(n, more) for n in range(1, cuts[0]))
    before = (slice(None),) * (axis % traced(ary).ndim)
    return [traced(ary)[(*before, slice(*ends))] for ends in pairwise((0, *cuts, size))]


@rule("split")
def split(ary: Like, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    if not np.ndim(indices_or_sections) and traced(ary).shape[axis] % indices_or_sections:
        raise refusal(f"An axis of size {traced(ary).shape[axis]} has no such equal parts.")
    return array_split(ary, indices_or_sections, axis)


@rule(".flat")
def _flat(a: Traced) -> Traced:
    made = ravel(a).alias(lambda x: x)
    made.gives_copies = True
    return made


def _one_or_all(arguments: Sequence[Any]) -> Any:
    return arguments[0] if len(arguments) == 1 else arguments or None


def three_axes(a: Like) -> Traced:
    return traced(a)[((None,) * 3, (None, ..., None), (..., None), ...)[min(traced(a).ndim, 3)]]


rule(".reshape")(lambda a, *shape, order="C": reshape(a, _one_or_all(shape), order))
rule(".transpose")(lambda a, *axes: transpose(a, _one_or_all(axes)))
rule(".flatten")(lambda a, order="C": Traced(ravel(a, order).array))
rule(".T")(transpose)
rule(".itemsize")(lambda a: a.dtype.itemsize)
rule("matrix_transpose", "linalg.matrix_transpose", ".mT")(lambda x: swapaxes(x, -1, -2))
rule("fliplr")(lambda m: flip(m, 1))
rule("flipud")(lambda m: flip(m, 0))
rule("diagflat")(lambda v, k=0: diag(ravel(v), k))
rule("linalg.diagonal")(lambda x, offset=0: diagonal(x, offset, -2, -1))
rule("atleast_1d")(lambda a: as_array(a, copy=None, ndmin=1))
rule("atleast_2d")(lambda a: as_array(a, copy=None, ndmin=2))
rule("atleast_3d")(three_axes)
rule("hsplit")(lambda ary, indices_or_sections: split(ary, indices_or_sections, int(ary.ndim > 1)))
rule("vsplit")(lambda ary, indices_or_sections: split(ary, indices_or_sections, 0))
rule("unstack")(lambda x, axis=0: tuple(moveaxis(x, axis, 0)))
