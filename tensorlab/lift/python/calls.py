"""Calls of Python's and NumPy's own functions, where no protocol would bring them to lifting."""

from __future__ import annotations

import builtins
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from functools import reduce as fold
from numbers import Number
from typing import Any

import numpy as np

from tensorlab.lift import formulas, views
from tensorlab.lift.python import ufuncs
from tensorlab.lift.python.memory import current
from tensorlab.lift.python.numpy import making, multiplying, opaque  # noqa: F401, for their rules
from tensorlab.lift.python.operators import arithmetic, compared_by_python
from tensorlab.lift.python.protocols import FUNCTIONS, called, on_values
from tensorlab.lift.python.scopes import Unbeaten, needs_python, plain
from tensorlab.lift.python.traced import (
    PYTHON_TYPES,
    Traced,
    array_of,
    holds_traced,
    is_numeric,
    is_traced,
    is_weak,
    rows_of,
    traced,
)
from tensorlab.lift.source import OTHER_ARRAYS, warn

# These make an array from nothing but numbers, and index notation can say it.
MAKERS = {"zeros", "ones", "empty", "full", "arange", "eye", "identity", "tri", "indices"}
MAKERS |= {"fromfunction", "diag_indices"}
# These change nothing, so that it is the same to call them once as on every turn.
PURE = {abs, len, range, zip, enumerate, list, tuple, reversed, isinstance, pow, slice, type}
PURE |= {getattr, hasattr, str, repr, print}
_ON_TYPES = (isinstance, type, hasattr, np.iterable)
PURE_MODULES = ("numpy", "math", "cmath", "einops", "_operator", "itertools", "tensorlab.lift")
_IN_MATH = {"pow": "power", "exp2": "exp2", "atan2": "arctan2"}
_IN_MATH |= {f"a{x}": f"arc{x}" for x in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}


def native_call(function: Any, args: Sequence[object], named: Mapping[str, object]) -> object:
    """Of a function whose source is not followed."""
    module, own = _module_of(function), getattr(function, "__qualname__", type(function).__name__)
    name = ".".join(part for part in f"{module}.{own}".split(".") if part[:1] != "_")
    lifts = holds_traced([*args, *named.values()])
    if (library := current().library) and name.startswith(("torch.", "tensorlab.api.")):
        return library.call(function, args, named)
    if module == "builtins" and own in BUILT_IN and lifts:
        return plain(BUILT_IN[own](*args, **named))
    if any(function is x for x in _ON_TYPES) and args and is_traced(args[0]):
        return function(_example_of(args[0]), *args[1:], **named)
    if isinstance(function, type) and issubclass(function, np.number | np.bool_) and lifts:
        return Traced(views.cast(array_of(*args), np.dtype(function)))
    if module in ("math", "cmath") and lifts and (rule := _of_math(own, module == "cmath")):
        current().may_raise += 1
        return plain(rule(*args, **named))
    if name in FUNCTIONS and (lifts or (module == "numpy" and own in MAKERS)):
        return called(name, FUNCTIONS[name], args, named)
    if current().nesting and not _is_pure(function, module):
        raise needs_python(f"{own} may do something else each time that it is called.")
    if isinstance(getattr(function, "__self__", function), np.ufunc):
        args = [traced(x) if type(x) is list and holds_traced(x) else x for x in args]
    elif lifts and name.partition(".")[0] in ("numpy", *OTHER_ARRAYS):
        return on_values(name, function)(*args, **named)
    if "random" in module and own.rpartition(".")[2] not in ("seed", "default_rng", "RandomState"):
        warn("drawn-once", "These random numbers were drawn once, and the program keeps them.")
    return function(*args, **named)


def _module_of(function: Any) -> str:
    """A method that is written in C has none of its own, and so has that of its class."""
    owner = getattr(function, "__self__", function)
    return str(getattr(function, "__module__", None) or type(owner).__module__)


def _is_pure(function: Any, module: str) -> bool:
    if isinstance(getattr(function, "__self__", None), Number | str) or function in (fold, partial):
        return True
    if module == "builtins":
        return function in PURE or function.__name__ in BUILT_IN
    changes = "random" in module or "setitem" in getattr(function, "__name__", "")
    return module.startswith(PURE_MODULES) and not changes


def _example_of(value: Traced) -> object:
    """A real object of the type that the code would have there."""
    if value.weak:
        return PYTHON_TYPES[value.dtype.kind]()
    if library := current().library:
        return library.example
    return value.dtype.type() if value.scalar else np.broadcast_to(value.dtype.type(), value.shape)


def _as_python(kind: type, value: Any) -> object:
    if traced(value).size != 1:
        return kind(value)  # which says what is wrong
    return Traced(views.cast(views.reshape(array_of(value), ()), np.dtype(kind)), weak=True)


def _folded(ufunc: np.ufunc, items: Any, *start: object) -> object:
    items = items if is_traced(items) else list(items)
    if not (rows := items.array if is_traced(items) else rows_of(items)) or not len(items):
        return fold(partial(arithmetic, ufunc), items, *start)
    dtype = None if rows.dtype == bool or ufunc in (np.maximum, np.minimum) else rows.dtype
    total = ufunc.reduce(Traced(rows), dtype=dtype)
    total.weak = not is_traced(items) and is_weak(items[0])
    return fold(partial(arithmetic, ufunc), [*start, total])


def _extreme(ufunc: np.ufunc, *items: Any) -> object:
    items = tuple(x if is_numeric(x) else list(x) for x in items)
    compared_by_python(*items)
    best = _folded(ufunc, items[0] if len(items) == 1 else items)
    return best if not traced(best).ndim else bool(best)  # NumPy's error for whole arrays


def _of_math(name: str, complex_too: bool) -> Callable[..., object] | None:
    if name == "fsum":
        return lambda items: _as_python(float, np.sum(traced(items), dtype=float))
    if name == "prod":
        return lambda items, start=1: _folded(np.multiply, items, start)
    name = _IN_MATH.get(name, name)
    if name not in ufuncs.RULES or name == "remainder":
        return None

    def rule(*args: object) -> object:
        if name == "log" and args[1:]:
            return operator.truediv(*map(rule, args))
        values = [traced(_as_python(complex if complex_too else float, x)) for x in args]
        arrays, own = [x.array for x in values], ufuncs.RULES[name]
        made = Traced(fold(own, arrays) if name == "hypot" else own(*arrays), weak=True)
        return _as_python(int, made) if name in ("floor", "ceil", "trunc") else made

    return rule


def _round(value: object, ndigits: int | None = None) -> object:
    made = Traced(formulas.rounded(array_of(value), ndigits or 0), is_weak(value))
    return _as_python(int, made) if ndigits is None else made


BUILT_IN: dict[str, Callable[..., object]] = {
    **{name: partial(_as_python, getattr(builtins, name)) for name in ("float", "int", "bool")},
    "complex": lambda x, y=0: _as_python(complex, x + y * 1j),
    "sum": lambda items, start=0: _folded(np.add, items, start),
    "max": partial(_extreme, np.maximum),
    "min": partial(_extreme, np.minimum),
    "any": lambda items: _as_python(bool, np.any(traced(items), axis=0)),
    "all": lambda items: _as_python(bool, np.all(traced(items), axis=0)),
    "round": _round,
    "divmod": lambda x, y: (x // y, x % y),
}
# Over a comprehension, each of these is an accumulator with this start.
REDUCING: dict[object, tuple[str, object]] = {
    sum: ("add", 0),
    math.fsum: ("add", np.float64(0)),
    math.prod: ("multiply", 1),
    max: ("maximum", Unbeaten("-inf")),
    min: ("minimum", Unbeaten("inf")),
}
