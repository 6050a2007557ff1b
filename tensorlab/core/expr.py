"""The scalar body of a nest: an expression tree, and the table of what can appear in one."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from tensorlab.core.dtypes import POSITION, working
from tensorlab.core.index import Index


@dataclass(frozen=True)
class Buffer:
    """A tensor as a nest knows it. No two buffers of a program share a name."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Access:
    """One cell of a buffer, chosen by one index per axis: `A[i, j]`."""

    buffer: Buffer
    axes: tuple[Index, ...]

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(label for axis in self.axes for label in axis.labels))


@dataclass(frozen=True)
class Const:
    value: bool | int | float
    dtype: np.dtype


@dataclass(frozen=True)
class Total:
    """The reduced value of a cell, in a nest's finishing expression."""

    dtype: np.dtype


@dataclass(frozen=True)
class Op:
    name: str  # a key of OPERATORS
    args: tuple[Expr, ...]


Expr = Access | Const | Total | Op | Index  # a bare Index is its own value, as an integer


@dataclass(frozen=True)
class Operator:
    """How to write one scalar operation, and how to differentiate it."""

    code: str  # a format string over the arguments, or the infix between any number of them
    # Given the cotangent of the result, the arguments and a position: that argument's cotangent.
    derivative: Callable[[Expr, tuple[Expr, ...], int], Expr | None]
    dtype: Callable[..., np.dtype] = lambda *dtypes: np.result_type(*set(dtypes))
    logical: str = ""  # the code for booleans, where it differs

    @property
    def infix(self) -> bool:
        return "{" not in self.code


def op(name: str, *args: Expr) -> Expr:
    """An Op, kept flat: a product of products is one product, and of one factor is the factor."""
    if OPERATORS[name].infix:
        args = tuple(part for arg in args for part in factors(arg, name))
        if len(args) == 1:
            return args[0]
    if name in ("conj", "real") and dtype_of(args[0]).kind != "c":
        return args[0]
    return Op(name, args)


def factors(expr: Expr, name: str) -> tuple[Expr, ...]:
    """What the expression joins with the operator `name`: itself, if it is something else."""
    return expr.args if isinstance(expr, Op) and expr.name == name else (expr,)


def _of_product(cotangent: Expr, args: tuple[Expr, ...], position: int) -> Expr:
    # The conjugate is PyTorch's convention, and does nothing to real numbers.
    others = args[:position] + args[position + 1 :]
    return op("multiply", cotangent, *(op("conj", other) for other in others))


def _of_where(cotangent: Expr, args: tuple[Expr, ...], position: int) -> Expr | None:
    if position == 0:
        return None
    zero = Const(0, dtype_of(cotangent))
    return op("where", args[0], *((cotangent, zero) if position == 1 else (zero, cotangent)))


OPERATORS: dict[str, Operator] = {
    "multiply": Operator(" * ", _of_product, logical=" & "),
    "add": Operator(" + ", lambda g, *_: g, logical=" | "),
    "conj": Operator("{0}.conjugate()", lambda g, *_: op("conj", g)),
    "real": Operator("{0}.real", lambda g, *_: op("real", g), lambda z: np.finfo(z).dtype),
    "where": Operator("{1} if {0} else {2}", _of_where, lambda _, a, b: np.result_type(a, b)),
    "equal": Operator("{0} == {1}", lambda *_: None, lambda *_: np.dtype(bool)),
    "differ": Operator("{0} != {1}", lambda *_: None, lambda *_: np.dtype(bool)),
    # Is {0} the term that became the maximum or minimum {1}? A NaN beats every number.
    "wins": Operator("{0} == {1} or {0} != {0}", lambda *_: None, lambda *_: np.dtype(bool)),
}


def dtype_of(expr: Expr) -> np.dtype:
    match expr:
        case Access():
            return working(expr.buffer.dtype)
        case Index():
            return POSITION
        case Op():
            return OPERATORS[expr.name].dtype(*map(dtype_of, expr.args))
    return expr.dtype


def leaves(expr: Expr) -> Iterator[Expr]:
    """Everything in the expression but its operators, from left to right."""
    if isinstance(expr, Op):
        for arg in expr.args:
            yield from leaves(arg)
    else:
        yield expr


def map_leaves(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    if isinstance(expr, Op):
        return Op(expr.name, tuple(map_leaves(arg, change) for arg in expr.args))
    return change(expr)


def labels_of(expr: Expr) -> tuple[str, ...]:
    indexed = (leaf for leaf in leaves(expr) if isinstance(leaf, Access | Index))
    return tuple(dict.fromkeys(label for leaf in indexed for label in leaf.labels))


def expr_text(
    expr: Expr, leaf_text: Callable[[Expr], str], wrap: bool = False, nested: bool = False
) -> str:
    """The expression as Python, with `leaf_text` to write what is not an operator.

    With `wrap`, small integers are cast after arithmetic, for Numba, which would widen them.
    """
    if not isinstance(expr, Op):
        text = leaf_text(expr)
        return f"({text})" if nested and isinstance(expr, Index) and not expr.plain else text
    operator = OPERATORS[expr.name]
    code = operator.logical if operator.logical and dtype_of(expr) == np.bool_ else operator.code
    args = [expr_text(arg, leaf_text, wrap, nested=True) for arg in expr.args]
    text = code.join(args) if operator.infix else code.format(*args)
    if wrap and operator.infix and (dtype := dtype_of(expr)).kind in "iu" and dtype.itemsize < 8:
        return f"np.{dtype}({text})"
    return f"({text})" if nested and " " in code else text
