"""Inputs, operators and reductions. Like every primitive, each gives a lazy Array."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.call.operation import Operand
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Const
from tensorlab.ir.operators import OPERATORS
from tensorlab.lift import views
from tensorlab.lift.algebra import call, converted, negated
from tensorlab.lift.positions import Label, Position
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import (
    BOOL,
    Array,
    Reduce,
    Term,
    tabulate,
)
from tensorlab.lift.views import cast, common_shape, stretched


def given(name: str, values: Operand) -> Array:
    """An argument or a weight."""
    if values.dtype.kind not in "biufc":
        raise refusal(f"Index notation needs numbers, and {name} holds {values.dtype}.")
    dtype = values.dtype.newbyteorder("=")
    return Array(tuple(values.shape), dtype, "given", values=values, role=name)


def table(values: np.ndarray, name: str = "") -> Array:
    """An array that the code spells out. It is an operand, unless it is all one number."""
    if values.size == 0 or (values == values.flat[0]).all():
        return constant(values.flat[0].item() if values.size else 0, values.dtype, values.shape)
    made = given(name or "table", values)
    made.kind, made.names = "table", [name] * bool(name)
    return made


def constant(value: complex, dtype: DTypeLike, shape: Sequence[int] = ()) -> Array:
    """The notation has no word for NaN, so that is an operand."""
    kind = np.dtype(dtype).kind
    if value != value and kind in "fc":
        return views.broadcast(table(np.array(value, dtype), "nan"), shape)
    held = np.array(value).astype(dtype).item()
    exact = kind not in "fc" or math.isinf(abs(held)) or isinstance(value, np.generic)
    number = Const(held if exact else value + 0.0, np.dtype(dtype))
    return tabulate(shape, dtype, lambda *_: number, "constant")


def positions(size: int, start: int = 0, step: int = 1) -> Array:
    """0, 1, 2 and so on, by default."""
    return tabulate([size], POSITION, lambda at: at * step + start, "positions")


def elementwise(name: str, *operands: Array | complex) -> Array:
    """A row of the operator table. It broadcasts and promotes as NumPy does."""
    tests = int(name == "where")
    dtype = np.result_type(*(getattr(x, "dtype", x) for x in operands[tests:]))
    if dtype.kind not in (takes := OPERATORS[name].takes):
        if dtype.kind == "c":
            raise refusal(f"{name} is not defined for complex numbers.")
        dtype = np.result_type(dtype, np.int8) if "i" in takes else np.result_type(dtype, 1.0)
    dtypes = [BOOL] * tests + [dtype] * (len(operands) - tests)
    if OPERATORS[name].gives == "bool" and dtype.kind in "iu" and dtype.itemsize < 8:
        dtypes = [POSITION] * 2  # a number may not fit the other side's dtype
    arrays = [
        x if isinstance(x, Array) else constant(x, own)
        for x, own in zip(operands, dtypes, strict=True)
    ]
    shape = common_shape([x.shape for x in arrays])

    def cell(*at: Position) -> Term:
        cells = (x.at(*stretched(x, shape, at)) for x in arrays)
        return call(name, *map(converted, cells, dtypes))

    gives = OPERATORS[name].gives
    real = np.finfo(dtype).dtype if gives == "real" and dtype.kind == "c" else dtype
    return tabulate(shape, BOOL if gives == "bool" else real, cell, "elementwise")


def logical_not(array: Array) -> Array:
    truth = cast(array, BOOL)
    return tabulate(array.shape, BOOL, lambda *at: negated(truth.at(*at)), "elementwise")


def reduce(kind: str, array: Array, axes: Sequence[int], keepdims: bool = False) -> Array:
    """`kind` is a reduction of the notation. Over several axes, argmax counts in C order."""
    axes = sorted({axis % array.ndim for axis in axes} if array.ndim else ())
    if kind in ("mean", "logsumexp"):
        array = cast(array, np.result_type(array.dtype, 1.0))
    elif kind in ("sum", "prod") and array.dtype == BOOL:
        array = cast(array, POSITION)
    if any(array.shape[n] == 0 for n in axes):
        if kind in ("max", "min") and array.dtype == BOOL:  # as for any and all
            return cast(reduce("sum" if kind == "max" else "prod", array, axes, keepdims), BOOL)
        if kind not in ("sum", "prod", "logsumexp"):
            raise refusal(f"There is no {kind} over an axis of size 0.")
    kept = [n for n in range(array.ndim) if keepdims or n not in axes]

    def cell(*at: Position) -> Term:
        own = {n: Label(array.shape[n]) for n in axes}
        where = dict(zip(kept, at, strict=True)) | {n: x.position for n, x in own.items()}
        return Reduce(kind, (*own.values(),), array.at(*(where[n] for n in range(array.ndim))))

    shape = [1 if n in axes else array.shape[n] for n in kept]
    made = tabulate(shape, POSITION if "arg" in kind else array.dtype, cell, "reduce")
    made.role = {"sum": "total", "max": "largest", "min": "smallest"}.get(kind, kind)
    return made


def softmax(array: Array, axes: Sequence[int]) -> Array:
    array = cast(array, np.result_type(array.dtype, 1.0))
    if not array.ndim:
        return views.select(softmax(views.expand(array, 0), [0]), 0, 0)

    def cell(*at: Position) -> Term:
        return Reduce("softmax", tuple(filter(None, (at[n].label for n in axes))), array.at(*at))

    made = tabulate(array.shape, array.dtype, cell, "softmax")
    made.role = "P"
    return made


def running(kind: str, array: Array, axis: int) -> Array:
    """A cumulative "sum", "prod", "max", "min" or "logsumexp"."""
    if not array.ndim:
        return array
    axis, size = axis % array.ndim, array.shape[axis]
    shape = (size, *(1,) * (array.ndim - axis))
    earlier = elementwise("less_equal", positions(size), views.reshape(positions(size), shape))
    terms = views.expand(
        views.transpose(array, [*(n for n in range(array.ndim) if n != axis), axis]), axis
    )
    neutral: Array | int = int(kind == "prod")
    if kind in ("max", "min"):
        neutral = views.expand(views.sliced(array, axis, range(min(size, 1))), -1)
    elif kind == "logsumexp":
        neutral = constant(-math.inf, np.result_type(array.dtype, 1.0))
    return reduce(kind, elementwise("where", earlier, terms, neutral), [-1])


def opaque(
    name: str,
    operands: Sequence[Array],
    shape: Sequence[int],
    dtype: DTypeLike,
    run: Callable[..., np.ndarray],
) -> Array:
    """A step that index notation cannot say. `run` takes the operands' values, when asked to."""
    own = tuple(map(int, shape))
    return Array(own, np.dtype(dtype), "opaque", operands=tuple(operands), role=name, run=run)


def detached(array: Array) -> Array:
    """The same values, through which no gradient passes."""
    made = tabulate(array.shape, array.dtype, lambda *at: call("detach", array.at(*at)), "detach")
    made.undo = with_own_backward
    return made


def with_own_backward(array: Array) -> Array:
    """The same values, whose gradient the library takes by a rule that is not known here."""
    made = tabulate(array.shape, array.dtype, array.at, "cast")
    made.custom = True
    return made
