"""What a rule for one of PyTorch's operators is given, and the table of those rules."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

from tensorlab.lift import primitives as p
from tensorlab.lift import views
from tensorlab.lift.terms import Array

Value = Array | float


class Arguments(SimpleNamespace):
    """Of one call, under the names of the operator's schema. One that it lacks is None.

    `shape` and `result` are the shape and dtype that PyTorch gives the first result, `common` is
    the dtype in which it compares, and `write(name, array)` changes an argument in place.
    """

    def __getattr__(self, name: str) -> Any:
        return None


Rule = Callable[[Arguments], Array | Sequence[Array] | None]  # None leaves it to a decomposition
RULES: dict[str, Rule] = {}


def rule(names: str) -> Callable[[Rule], Rule]:
    def listed(function: Rule) -> Rule:
        RULES.update(dict.fromkeys(names.split(), function))
        return function

    return listed


add, subtract, multiply, divide, where, power = (
    partial(p.elementwise, name)
    for name in ("add", "subtract", "multiply", "divide", "where", "power")
)


def as_dtype(value: Value, dtype: np.dtype) -> Array:
    """PyTorch promotes by other rules than NumPy, so each operand is converted first."""
    return views.cast(value, dtype) if isinstance(value, Array) else p.constant(value, dtype)
