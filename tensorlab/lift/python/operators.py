"""Python's operators on a traced array, with the dtypes that NumPy or Python would give."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.ir.dtypes import POSITION
from tensorlab.lift import views
from tensorlab.lift.python import ufuncs
from tensorlab.lift.python.loops import extremes
from tensorlab.lift.python.memory import current
from tensorlab.lift.python.syntax import GATHERING
from tensorlab.lift.python.traced import (
    Traced,
    array_of,
    holds_traced,
    is_numeric,
    is_traced,
    is_weak,
    kind_of,
    position_of,
    promoted,
    traced,
)
from tensorlab.lift.terms import warn_of_nan


def elementwise(ufunc: np.ufunc, *values: object, dtype: DTypeLike | None = None) -> Traced:
    operands = [x if is_numeric(x) else traced(x) for x in values]
    kinds = (kind_of(x) for x in operands)
    types = [type(x) if type(x) in (int, float, complex) else np.result_type(x) for x in kinds]
    arrays = [x if type(x) in (int, float, complex) else array_of(x) for x in operands]
    ordered = all(x.ordered for x in operands if is_traced(x))
    return Traced(ufuncs.applied(ufunc, arrays, types, dtype), ordered=ordered)  # type: ignore[arg-type]


def arithmetic(ufunc: np.ufunc, *values: object) -> object:
    """An operator. Python's own numbers stay weak, and its truth values count as 0 and 1."""
    if not all(is_numeric(x) or isinstance(x, np.ndarray | list | tuple) for x in values):
        return NotImplemented
    if ufunc is np.multiply:
        for items, times in values, values[::-1]:
            if isinstance(items, list | tuple) and is_traced(times) and times.scalar:
                return items * operator.index(times)
    if ufunc is np.power and type(values[1]) is int and values[1] == 2 and traced(values[0]).ndim:
        return np.square(traced(values[0]))  # as NumPy does, which keeps truth values narrow
    if not all(map(is_weak, values)):
        return ufunc(*values)
    current().recording.look()
    dtype = promoted(*values)
    if dtype.kind == "b" and ufunc not in (np.bitwise_and, np.bitwise_or, np.bitwise_xor):
        dtype = POSITION
    if ufunc in _ON_BITS and dtype.kind != "b":
        need = "Index notation has no operators on bits, so Python needs the numbers"
        return _ON_BITS[ufunc](*(x.values(need).item() if is_traced(x) else x for x in values))
    if ufunc is np.power and dtype.kind == "i":
        exponent = position_of(values[1])
        negative = exponent and exponent.bounds[0] < 0
        huge = bits_of(values[0]) * 2 ** min(bits_of(values[1]), 6) >= 63
        dtype = np.dtype(float) if negative or huge else dtype
    current().may_raise += ufunc in (np.divide, np.floor_divide, np.remainder, np.power)
    made = elementwise(ufunc, *(Traced(views.cast(array_of(x), dtype)) for x in values))
    made.weak = True
    return made


def bits_of(number: object) -> float:
    """How many a whole number needs at most, if positions alone decide it, and else 0."""
    ends = extremes(number.formula, current().nesting) if is_traced(number) else [number]
    return math.log2(max(1, *map(abs, ends or [0])))  # type: ignore[arg-type]


def compared_by_python(*values: object) -> None:
    for value in filter(holds_traced, values):
        warn_of_nan(traced(value).variable.array, "Python's max, min and `if` can pass over a NaN")


def _in_place(ufunc: np.ufunc) -> Callable[[Traced, object], object]:
    def method(self: Traced, other: object) -> object:
        if self.scalar:
            return arithmetic(ufunc, self, other)
        how = ufunc.__name__
        gathers = current().nesting and how in GATHERING.values()
        return (
            self if gathers and self.accumulate(..., how, other) else ufunc(self, other, out=self)
        )

    return method


_BINARY: dict[str, np.ufunc] = {"add": np.add, "sub": np.subtract, "mul": np.multiply}
_BINARY |= {"truediv": np.divide, "floordiv": np.floor_divide, "mod": np.remainder}
_BINARY |= {"pow": np.power, "matmul": np.matmul, "lshift": np.left_shift, "rshift": np.right_shift}
_BINARY |= {"and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor}
_OTHERS: dict[str, np.ufunc] = {"lt": np.less, "le": np.less_equal, "gt": np.greater}
_OTHERS |= {"ge": np.greater_equal, "eq": np.equal, "ne": np.not_equal, "neg": np.negative}
_OTHERS |= {"pos": np.positive, "abs": np.absolute, "invert": np.invert}
_ON_BITS = {
    (_BINARY | _OTHERS)[name]: getattr(operator, f"__{name}__")
    for name in ("and", "or", "xor", "lshift", "rshift", "invert")
}
for _name, _ufunc in (_BINARY | _OTHERS).items():
    setattr(Traced, f"__{_name}__", lambda *values, ufunc=_ufunc: arithmetic(ufunc, *values))
for _name, _ufunc in _BINARY.items():
    setattr(Traced, f"__r{_name}__", lambda x, y, ufunc=_ufunc: arithmetic(ufunc, y, x))
    setattr(Traced, f"__i{_name}__", _in_place(_ufunc))
