"""How a call of a NumPy function, or of a traced array's method, comes to its rule."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from tensorlab.lift.python import ufuncs
from tensorlab.lift.python.memory import current
from tensorlab.lift.python.traced import Traced, array_of, is_traced, traced, wrapped
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array

# NumPy's functions and its arrays' methods, by name. The folder numpy/ fills them in.
FUNCTIONS: dict[str, Callable[..., object]] = {}
METHODS: dict[str, Callable[..., object]] = {}

Rule = TypeVar("Rule", bound=Callable[..., object])


def rule(*names: str) -> Callable[[Rule], Rule]:
    """For NumPy's function of each name. With a leading dot, for the method."""

    def register(function: Rule) -> Rule:
        for name in names:
            if name[0] == ".":
                METHODS[name[1:]] = function
            else:
                FUNCTIONS[f"numpy.{name}"] = function
        return function

    return register


def on_values(name: str, function: Callable[..., object]) -> Callable[..., object]:
    """A function that has no rule here can still be run on arrays that no argument leads to."""

    def plain(value: Any) -> Any:
        if is_traced(value):
            values = value.values(f"There is no rule for {name}, so it needs an array's values")
            return values[()] if value.scalar else values
        return type(value)(map(plain, value)) if type(value) in (list, tuple) else value

    def run(*args: object, **named: object) -> object:
        if named.get("out") is not None:
            raise refusal(f"There is no rule for {name}.")
        return wrapped(function(*map(plain, args), **{x: plain(y) for x, y in named.items()}))

    return run


def called(
    name: str, function: Callable[..., object], args: Sequence[object], named: Mapping[str, object]
) -> object:
    """A rule gives a lazy array, which is fresh memory, or else the very thing to return."""
    current().recording.look()
    named = {key: x for key, x in named.items() if x is not np._NoValue}
    out, signature = named.pop("out", None), inspect.signature(function)
    target = None if out is None else traced(out[0] if type(out) is tuple else out)
    if "out" in signature.parameters:
        named["out"] = target
    try:
        signature.bind(*args, **named)
    except TypeError as error:
        raise refusal(f"{name} cannot be lifted with these arguments: {error}.") from None
    result = function(*args, **named)
    if type(result) is Array:
        result = Traced(result)
    if target is None:
        return result
    if not np.can_cast(traced(result).dtype, target.dtype, "same_kind"):
        raise refusal(f"NumPy does not put {traced(result).dtype} into an array of {target.dtype}.")
    target.write(array_of(result))
    return target


def _attribute(self: Traced, name: str) -> Any:
    if name.startswith("_") or not hasattr(np.ndarray, name):
        raise AttributeError(f"An array has no attribute {name!r}.")
    function = METHODS.get(name) or FUNCTIONS.get(f"numpy.{name}")
    function = function or (lambda x, *args, **named: getattr(x.values(), name)(*args, **named))
    if callable(getattr(np.ndarray, name)):
        return lambda *args, **named: called(name, function, (self, *args), named)
    if name not in METHODS and name not in ("real", "imag"):
        return getattr(self.values(f"Its .{name} is needed"), name)
    return called(name, function, (self,), {})


def _function(
    self: Traced,
    function: Callable[..., object],
    _: object,
    args: Sequence[object],
    named: Mapping[str, object],
) -> object:
    name = f"{function.__module__}.{function.__name__}"
    return called(name, FUNCTIONS.get(name) or on_values(name, function), args, named)


def _ufunc(self: Traced, ufunc: np.ufunc, method: str, *args: object, **named: object) -> object:
    name = f"numpy.{ufunc.__name__}" + f".{method}" * (method != "__call__")
    if ufunc.signature and name in FUNCTIONS:
        return called(name, FUNCTIONS[name], args, named)
    if ufunc.__name__ not in ufuncs.RULES:
        return on_values(name, getattr(ufunc, method))(*args, **named)
    function = METHODS.get(f"ufunc.{method}") or on_values(name, getattr(np.ufunc, method))
    return called(name, function, (ufunc, *args), named)


for _name, _method in (
    ("getattr", _attribute),
    ("array_function", _function),
    ("array_ufunc", _ufunc),
):
    setattr(Traced, f"__{_name}__", _method)
