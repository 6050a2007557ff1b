"""NumPy's functions that copy cells into a new array, or into an old one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tensorlab.lift import copies, look_ups, primitives, views
from tensorlab.lift.primitives import elementwise as op
from tensorlab.lift.python.numpy.parameters import Axes, Like, flat, whole_numbers, with_axis
from tensorlab.lift.python.numpy.viewing import diagonal, moveaxis, reshape, three_axes
from tensorlab.lift.python.protocols import on_values, rule
from tensorlab.lift.python.traced import (
    Traced,
    array_of,
    is_traced,
    place_of,
    rows_of,
    traced,
)
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array


@rule("stack")
def stack(arrays: Like, axis: int = 0) -> Array:
    return moveaxis(Traced(array_of(arrays)), 0, axis).array


@rule("concatenate", "concat")
def concatenate(arrays: Like, axis: int | None = 0) -> Array:
    pieces = [with_axis(x, axis) for x in arrays]
    if (whole := _as_one(arrays)) and axis is not None:
        axis = pieces[0][1]
        shape = (*whole.shape[1 : axis + 1], -1, *whole.shape[axis + 2 :])
        return views.reshape(moveaxis(Traced(whole), 0, axis).array, shape)
    return copies.concatenate([x for x, _ in pieces], pieces[0][1])


def _as_one(arrays: Like) -> Array | None:
    """The pieces are one array already if a loop made them."""
    return arrays.array if is_traced(arrays) else rows_of(arrays)


def _joined(arrays: Like, ndim: int, axis: int, widen: Callable[..., Like]) -> Array:
    if _as_one(arrays) and traced(arrays[0]).ndim >= ndim:
        return concatenate(arrays, axis)
    if traced(arrays[0]).ndim == ndim - 1 and _as_one(arrays):
        return stack(arrays, axis)
    return concatenate([x if traced(x).ndim >= ndim else widen(traced(x)) for x in arrays], axis)


def side_by_side(parts: Like) -> Array:
    return _joined(parts, 2, -1, lambda x: reshape(x, (-1, 1)))


def end_to_end(parts: Like) -> Array:
    return _joined(parts, 1, 0, np.atleast_1d)


rule("vstack")(lambda tup: _joined(tup, 2, 0, np.atleast_2d))
rule("hstack")(lambda tup: _joined(tup, 1, int(traced(tup[0]).ndim > 1), np.atleast_1d))
rule("dstack")(lambda tup: _joined(tup, 3, 2, three_axes))
rule("column_stack")(lambda tup: _joined(tup, 2, 1, lambda x: reshape(x, (-1, 1))))
rule("append")(lambda arr, values, axis=None: concatenate([arr, values], axis))


@rule("block")
def block(arrays: Like) -> Array:
    def depth(x: Like) -> int:
        return 1 + depth(x[0]) if type(x) is list else 0

    def joined(x: Like) -> Array:
        if not depth(x):
            return views.at_least(array_of(x), depth(arrays))
        pieces = [joined(piece) for piece in x]
        ndim = max(piece.ndim for piece in pieces)
        return copies.concatenate([views.at_least(piece, ndim) for piece in pieces], -depth(x))

    return joined(arrays)


@rule("take")
def take(a: Like, indices: Like, axis: int | None = None) -> Array:
    array, axis = with_axis(a, axis)
    return look_ups.look_up(array, {axis: array_of(indices)}, axis)


@rule("take_along_axis")
def take_along_axis(arr: Like, indices: Like, axis: int | None = -1) -> Array:
    array, axis = with_axis(arr, axis)
    return look_ups.take_along(array, array_of(indices), axis)


@rule("repeat")
def repeat(a: Like, repeats: Any, axis: int | None = None) -> Array:
    (array, axis), counts = with_axis(a, axis), whole_numbers(repeats)
    if len(counts) == 1:
        return copies.repeated(array, axis, counts[0], inner=True)
    return take(Traced(array), np.repeat(np.arange(array.shape[axis]), counts), axis)


rule("tile")(lambda A, reps: copies.tiled(array_of(A), whole_numbers(reps)))


@rule("roll")
def roll(a: Like, shift: Any, axis: Axes = None) -> Array:
    array = flat(array_of(a)) if axis is None else array_of(a)
    axes = whole_numbers(0 if axis is None else axis)
    shifts = list(shift) if isinstance(shift, list | tuple) or np.ndim(shift) else [shift]
    for n in range(max(len(axes), len(shifts))):
        own = normalize_axis_index(axes[n % len(axes)], array.ndim)
        array = copies.rolled(array, own, place_of(shifts[n % len(shifts)]))
    return views.reshape(array, traced(a).shape)


@rule("pad")
def pad(array: Like, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Array:
    padded = array_of(array)
    widths = np.broadcast_to(np.asarray(pad_width), (padded.ndim, 2)).tolist()
    fills = np.unique(np.asarray(constant_values))
    if mode == "constant" and len(fills) == 1:
        return copies.pad(padded, widths, fills[0].astype(padded.dtype).item())
    if mode not in ("wrap", "edge", "reflect", "symmetric"):
        raise refusal(
            "Padding is lifted with one and the same constant, or with the array's own cells."
        )
    for axis, (before, after) in enumerate(widths):
        size = padded.shape[axis]
        at = primitives.positions(before + size + after, -before)
        if mode == "wrap":
            at = op("remainder", at, size)
        elif mode == "edge":
            at = op("minimum", op("maximum", at, 0), size - 1)
        else:
            at = primitives.table(np.pad(np.arange(size), (before, after), mode))  # type: ignore[call-overload]
        padded = look_ups.look_up(padded, {axis: at}, axis) if before or after else padded
    return padded


@rule("delete")
def delete(arr: Like, obj: Any, axis: int | None = None) -> Array:
    array, axis = with_axis(arr, axis)
    kept = on_values("numpy.delete", np.delete)(np.arange(array.shape[axis]), obj)
    return take(Traced(array), kept, axis)


# Writing.


@rule("fill_diagonal")
def fill_diagonal(a: Traced, val: Like) -> None:
    if a.ndim != 2:
        raise refusal("fill_diagonal is lifted for matrices only.")
    diagonal(a)[...] = val


@rule("copyto", ".fill")
def copyto(dst: Like, src: Like) -> None:
    traced(dst)[...] = src


@rule("put_along_axis")
def put_along_axis(arr: Traced, indices: Like, values: Like, axis: int) -> None:
    arr[(*map(Traced, look_ups.along(array_of(indices), axis, arr.shape).values()),)] = values
