"""The kinds of parameter that NumPy's functions share."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import DTypeLike

from tensorlab.lift import views
from tensorlab.lift.python.traced import (
    Traced,
    array_of,
    is_traced,
)
from tensorlab.lift.terms import Array

Axes = int | Sequence[int] | None
Dtype = DTypeLike | None
Like = Any  # an array, a list or a number


def whole_numbers(numbers: Any) -> tuple[int, ...]:
    """Of one number, a list or a small array."""
    numbers = numbers.values().tolist() if is_traced(numbers) else numbers
    return tuple(map(operator.index, numbers if np.iterable(numbers) else [numbers]))


def axes_of(axes: Axes, ndim: int) -> tuple[int, ...]:
    if axes is None or not ndim:
        return tuple(range(ndim))
    return normalize_axis_tuple(whole_numbers(axes), ndim)


def flat(array: Array) -> Array:
    return views.reshape(array, [-1])


def with_axis(a: Like, axis: int | None) -> tuple[Array, int]:
    """With no axis, NumPy takes the array as flat."""
    array = array_of(a)
    if axis is None or not array.ndim:
        return flat(array), 0
    return (array, normalize_axis_index(axis, array.ndim))


def fresh(array: Array, order: str = "C") -> Traced:
    made = Traced(array, ordered=order == "C")
    made.scalar = False
    return made
