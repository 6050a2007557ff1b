"""Runs a function of NumPy arrays on lazy ones, and gives the arrays that it returns."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tensorlab.call.bind_call import values_of
from tensorlab.call.stand_ins import Example
from tensorlab.common.errors import TensorlabError
from tensorlab.lift import primitives
from tensorlab.lift.python.interpreter import call
from tensorlab.lift.python.memory import Library, Trace, current
from tensorlab.lift.python.scopes import is_regular
from tensorlab.lift.python.traced import Traced, array_of, is_traced, listed, standing_for
from tensorlab.lift.source import Recording, argument_names
from tensorlab.lift.terms import Array
from tensorlab.notation.spec import checked_shape


def trace(
    function: Callable[..., object],
    arguments: Sequence[object],
    keywords: Mapping[str, object],
    library: Library | None = None,
) -> list[Array]:
    """If it returns no array, then those arguments that it has written to."""
    named = [
        *zip(argument_names(function, len(arguments)), arguments, strict=True),
        *keywords.items(),
    ]
    shapes = not any(hasattr(x, "shape") or isinstance(x, list) for _, x in named)
    with Recording(_held) as recording, Trace(recording, library).running():
        passed = [_argument(name, x, shapes) for name, x in named]
        before = [(x, x.array) for x in passed if is_traced(x)]
        try:
            returned = call(
                function,
                passed[: len(arguments)],
                dict(zip(keywords, passed[len(arguments) :], strict=True)),
            )
        except Exception as error:
            raise recording.at_its_line(error)  # noqa: B904, since it has its cause
        if library and not current().labels:
            raise TensorlabError("No loop here can be a label.")
        changed = [x.array for x, old in before if x.variable.array is not old]
        if not (arrays := list(_results(returned)) or changed):
            raise TensorlabError(f"The code returns {type(returned).__name__}, and no array.")
        return arrays


def _held(value: object) -> Array | None:
    return value.variable.array if is_traced(value) else None


def _argument(name: str, value: Any, shapes: bool) -> object:
    """With `shapes`, a tuple of numbers stands for an array. Python's numbers stay as they are."""
    if shapes and type(value) is tuple and all(isinstance(x, int | np.integer) for x in value):
        value = Example(checked_shape(value), np.dtype(float))
    if type(value) is dict:
        return {key: _argument(f"{name}.{key}", x, shapes) for key, x in value.items()}
    if type(value) is list and is_regular(value) and np.isscalar(_first(value)):
        return listed(primitives.given(name, np.array(value)), value[0], ())
    arrays = type(value) is list and value[1:] and all(type(x) is np.ndarray for x in value)
    if arrays and len({(x.shape, x.dtype) for x in value}) == 1:
        return listed(primitives.given(name, np.array(value)), value[0], ())
    if type(value) in (list, tuple):
        return type(value)(_argument(f"{name}.{n}", x, shapes) for n, x in enumerate(value))
    if isinstance(value, np.matrix | np.ma.MaskedArray):
        raise TensorlabError(f"{name} is a {type(value).__name__}. Pass np.asarray({name}).")
    if not hasattr(value, "shape") or isinstance(value, np.integer | np.bool_ | type):
        return value
    values = values_of(value)
    array = primitives.given(name, values)
    if isinstance(values, np.ndarray):
        made = standing_for(array, values)
        current().wrapped[id(array)] = values, made
    else:
        made = Traced(array, ordered=True)
    made.memory.name, made.scalar = name, isinstance(value, np.generic)
    return made


def _first(value: object) -> object:
    return _first(value[0]) if isinstance(value, list) else value


def _results(value: object) -> Iterator[Array]:
    """A list of numbers or of like arrays is one array."""
    if not isinstance(value, tuple) and (is_regular(value) or type(value) is np.ndarray):
        yield array_of(value)
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _results(item)
