"""The scalar body of a nest: an expression tree over the rows of ir/operators.py."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import is_
from typing import NamedTuple

import numpy as np

from tensorlab.ir.dtypes import POSITION, working
from tensorlab.ir.index import Index
from tensorlab.ir.operators import CASTS, OPERATORS


@dataclass(frozen=True)
class Buffer:
    """A tensor as a nest knows it. No two buffers of a program share a name."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype
    held_as: np.dtype | None = None  # another dtype in memory, which the kernel converts
    bits: int | None = None  # a signed width that all its integers are known to fit

    @property
    def in_memory(self) -> np.dtype:
        return self.dtype if self.held_as is None else self.held_as

    @property
    def size(self) -> int:
        return math.prod(self.shape)


@dataclass(frozen=True)
class Access:
    """One cell of a buffer, chosen by one index per axis: `A[i, j]`."""

    buffer: Buffer
    axes: tuple[Index, ...]

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple({label: None for axis in self.axes for label, _ in axis.terms})


class Written(NamedTuple):
    """How a constant such as `sqrt(size(d))` was written, and the sizes that it was made from."""

    text: str
    sizes: tuple[tuple[str, int], ...] = ()


@dataclass(frozen=True)
class Const:
    value: complex  # or any narrower number
    dtype: np.dtype
    written: Written | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "dtype", working(self.dtype))  # as for a cell that is read


@dataclass(frozen=True)
class Total:
    """The reduced value of a cell. A reducer's `finish` and its `narrow` each hold one."""

    dtype: np.dtype


@dataclass(frozen=True)
class Variable:
    """A value that is known by its text, such as a local of generated code."""

    text: str
    dtype: np.dtype

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Op:
    name: str  # a key of OPERATORS
    args: tuple[Expr, ...]

    @cached_property
    def dtype(self) -> np.dtype:
        gives = OPERATORS[self.name].gives
        if gives == "named":
            return np.dtype(self.name)
        if gives == "bool":
            return np.dtype(bool)
        common = np.result_type(*set(map(dtype_of, self.args[gives == "choice" :])))
        return np.finfo(common).dtype if gives == "real" and common.kind == "c" else common

    def with_args(self, args: Sequence[Expr]) -> Op:
        return self if unchanged(args, self.args) else Op(self.name, tuple(args))


Expr = Access | Const | Total | Variable | Op | Index  # a bare Index is its value, as an integer


def unchanged(new: Iterable[object], old: Iterable[object]) -> bool:
    """Whether they are the very same parts. A rewrite that changes none gives back what it was
    given, because that remembers what has been worked out about it."""
    return all(map(is_, new, old))


def op(name: str, *args: Expr) -> Expr:
    """An Op, kept flat: a product of products is one product, and of one factor is the factor."""
    if OPERATORS[name].form == "infix":
        args = tuple(part for arg in args for part in factors(arg, name))
        if len(args) == 1:
            return args[0]
    if name in ("conj", "real"):
        real = isinstance(args[0], Const) and not args[0].value.imag
        if real or dtype_of(args[0]).kind != "c":
            return args[0]
    if name == "conj" and isinstance(args[0], Op) and args[0].name == "conj":
        return args[0].args[0]
    return Op(name, args)


def factors(expr: Expr, name: str) -> tuple[Expr, ...]:
    """What the expression joins with the operator `name`: itself, if it is something else."""
    return expr.args if isinstance(expr, Op) and expr.name == name else (expr,)


def dtype_of(expr: Expr) -> np.dtype:
    match expr:
        case Access():
            return working(expr.buffer.dtype)
        case Index():
            return POSITION
    return expr.dtype


def leaves(expr: Expr) -> Iterator[Expr]:
    """Everything in the expression but its operators, from left to right."""
    if isinstance(expr, Op):
        for arg in expr.args:
            yield from leaves(arg)
    else:
        yield expr


def subexpressions(expr: Expr) -> Iterator[Expr]:
    """The expression and everything in it, outermost first."""
    yield expr
    for arg in expr.args if isinstance(expr, Op) else ():
        yield from subexpressions(arg)


def operators_in(expr: Expr | None) -> Iterator[str]:
    """Their names, outermost first."""
    return (x.name for x in (subexpressions(expr) if expr else ()) if isinstance(x, Op))


def operations(expr: Expr) -> int:
    """How many it takes to evaluate. A conjugate, a real part or a cast is no arithmetic."""
    if not isinstance(expr, Op):
        return 0
    form = OPERATORS[expr.name].form
    own = len(expr.args) - 1 if form == "infix" else form != "method" and expr.name not in CASTS
    return own + sum(map(operations, expr.args))


def map_leaves(expr: Expr, change: Callable[[Expr], Expr]) -> Expr:
    if isinstance(expr, Op):
        return expr.with_args([map_leaves(arg, change) for arg in expr.args])
    return change(expr)


def substituted(expr: Expr, new: Mapping[Expr, Expr]) -> Expr:
    """With each of these parts replaced, wherever it stands."""
    if isinstance(expr, Op) and expr not in new:
        return expr.with_args([substituted(arg, new) for arg in expr.args])
    return new.get(expr, expr)


def applied(step: Expr | None, total: Expr) -> Expr:
    """A finishing or narrowing step, if there is one, with this in the place of its Total."""
    if step is None:
        return total
    return map_leaves(step, lambda leaf: total if isinstance(leaf, Total) else leaf)


def labels_of(expr: Expr) -> tuple[str, ...]:
    indexed = (leaf for leaf in leaves(expr) if isinstance(leaf, Access | Index))
    return tuple(dict.fromkeys(label for leaf in indexed for label in leaf.labels))


def with_total(expr: Expr, total: str, leaf_text: Callable[[Expr], str]) -> str:
    """The expression as Python, with this text for its Total, in brackets if it needs them."""

    def text(leaf: Expr, nested: bool) -> str:
        if not isinstance(leaf, Total):
            return leaf_text(leaf)
        return f"({total})" if nested and " " in total else total

    return _text(expr, text, False, False, ())


def expr_text(
    expr: Expr,
    leaf_text: Callable[[Expr], str],
    wrap: bool = False,
    nested: bool = False,
    own: Collection[str] = (),
) -> str:
    """The expression as Python, with `leaf_text` to write what is not an operator.

    With `wrap`, constants and small integers are cast, for Numba, which would widen them.
    On real floats, an operator in `own` is a call of `vector_` and its name.
    """
    return _text(expr, lambda leaf, _: leaf_text(leaf), wrap, nested, own)


def _text(
    expr: Expr,
    leaf_text: Callable[[Expr, bool], str],
    wrap: bool,
    nested: bool,
    own: Collection[str],
) -> str:
    if not isinstance(expr, Op):
        text = leaf_text(expr, nested)
        return f"({text})" if nested and isinstance(expr, Index) and not expr.plain else text
    operator, dtype = OPERATORS[expr.name], dtype_of(expr)
    if expr.name in own and dtype.kind == "f":
        return f"vector_{expr.name}({_text(expr.args[0], leaf_text, wrap, False, own)})"
    code = operator.code_for(dtype.kind, compiled=wrap)
    args = [_text(arg, leaf_text, wrap, operator.form != "call", own) for arg in expr.args]
    if expr.name == "power" and args[0].startswith("-"):  # -2 ** x is -(2 ** x)
        args[0] = f"({args[0]})"
    zero, one = (f"np.{dtype}({n})" if wrap else n for n in "01")
    words = {"zero": zero, "one": one, "dtype": f"np.{dtype}"}
    text = code.join(args) if operator.form == "infix" else code.format(*args, **words)
    if wrap and dtype.kind in "iu" and dtype.itemsize < 8:
        return f"np.{dtype}({text})"
    return f"({text})" if nested and operator.form in ("expression", "infix") else text
