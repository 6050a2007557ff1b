"""Operators that call the user's function: on cells, on whole arrays, or along an axis."""

import builtins
import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.symbolic import Size
from tensorlab.tensor.autograd import grad
from tensorlab.tensor.building import about, axis_in
from tensorlab.tensor.creation import (
    ShapeLike,
    TensorLike,
    as_tensor,
    as_tensors,
    open_shape,
    tensor,
)
from tensorlab.tensor.ops.catalogue import listed
from tensorlab.tensor.ops.joining import stack, unstack
from tensorlab.tensor.ops.loopless import FAMILY, on_host, passed_on
from tensorlab.tensor.ops.moving import copy, full
from tensorlab.tensor.ops.viewing import expand_dims, identity
from tensorlab.tensor.recording import saved
from tensorlab.tensor.step import Step, recording
from tensorlab.tensor.tensor import Tensor, UnknownShape

Gradients = Callable[..., Sequence[TensorLike]]  # from the cotangent and the operands
NOTE = "It has no loops: its function was called on one slice after another."


@listed(FAMILY)
def map(function: Callable[[Any], Any], x: TensorLike) -> Tensor:
    """The function of each cell. It has a gradient if the function also takes a Tensor."""
    x = as_tensor(x)

    def each(values: np.ndarray) -> np.ndarray:
        cells = [np.asarray(function(value))[()] for value in values.flat]
        return np.array(cells, None if cells else values.dtype).reshape(values.shape)

    def backward(step: Step, _: int, g: Tensor) -> Tensor:
        return g * map(_slope(function), saved(step, 0)).conj()

    return on_host("map", each, [x], x.sizes, x.dtype, backward, [0])


def _slope(function: Callable[[Any], Any]) -> Callable[[Any], Tensor]:
    def slope(value: Any) -> Tensor:
        with recording(True):
            cell = value if isinstance(value, Tensor) else tensor(value, requires_grad=True)
            made = function(cell)
            if not isinstance(made, Tensor):
                raise TensorlabError("map has no gradient: its function leaves the graph.")
            found = grad(made, cell).conj()
            return found if cell is value else found.detach()

    return slope


@listed(FAMILY)
def apply(
    function: Callable[..., ArrayLike],
    x: TensorLike,
    *,
    backward: Callable[[Tensor, Tensor], TensorLike] | None = None,
) -> Tensor:
    """A function from a NumPy array to one of the same shape. `backward(g, x)` is its gradient."""
    x = as_tensor(x)
    each = None if backward is None else lambda g, x: [backward(g, x)]
    return _applied("apply", function, [x], x.sizes, each)


@listed(FAMILY)
def apply_many(
    function: Callable[..., ArrayLike],
    xs: Sequence[TensorLike],
    shape: ShapeLike,
    *,
    backward: Gradients | None = None,
) -> Tensor:
    """`function(*arrays)`, which has this shape. `backward(g, *xs)` gives a gradient for each."""
    return _applied(
        "apply_many", function, [*builtins.map(as_tensor, xs)], open_shape(shape), backward
    )


def _applied(
    name: str,
    function: Callable[..., ArrayLike],
    xs: list[Tensor],
    shape: tuple[Size, ...],
    given: Gradients | None,
) -> Tensor:
    every = range(len(xs) if given else 0)

    def backward(step: Step, position: int, g: Tensor) -> Tensor:
        assert given
        found = as_tensor(given(g, *(saved(step, n) for n in every))[position])
        if found.shape != (wanted := step.operands[position].shape):
            raise TensorlabError(f"{name}'s backward must give {wanted}, not {found.shape}.")
        return identity(found)

    if any(x.shape is None for x in xs):
        raise UnknownShape("An operand's shape is unknown, and so is its dtype.")
    dtype = np.result_type(*(x.dtype for x in xs)) if xs else float
    return on_host(name, function, xs, shape, np.dtype(dtype), backward if given else None, every)


@listed(FAMILY)
def fold(
    function: Callable[[Tensor, Tensor], Tensor],
    x: TensorLike,
    initial: TensorLike | None = None,
    axis: int = 0,
    keepdims: bool = True,
) -> Tensor:
    """`function(total, slice)` for each slice along an axis, from `initial` or the first slice."""
    x = as_tensor(x)
    at = axis_in(x, axis, "fold")
    before, after = x.sizes[:at], x.sizes[at + 1 :]
    if x.array is None:
        return on_host(
            "fold", function, [x], before + (1,) * keepdims + after, x.dtype, _shape_only
        )
    slices = unstack(x, axis=at)
    if initial is not None:
        slices.insert(0, full(before + after, as_tensors(x, initial)[1].to(x.device)))
    if not slices:
        raise TensorlabError(f"fold of {about(x)}: an empty axis needs `initial`.")
    total = copy(functools.reduce(function, slices))
    if total.shape != before + after:
        raise TensorlabError(f"fold's function must keep the shape {before + after}.")
    return passed_on("fold", expand_dims(total, at) if keepdims else total, NOTE, view=False)


@listed(FAMILY)
def scan(function: Callable[[Tensor, Tensor], Tensor], x: TensorLike, axis: int = 0) -> Tensor:
    """Every total of a fold: with `add`, the cumulative sum."""
    x = as_tensor(x)
    at = axis_in(x, axis, "scan")
    if x.array is None:
        return on_host("scan", function, [x], x.sizes, x.dtype, _shape_only)
    totals = list(itertools.accumulate(unstack(x, axis=at), function))
    return passed_on("scan", stack(totals, at) if totals else copy(x), NOTE, view=False)


def _shape_only(step: Step, position: int, cotangent: Tensor) -> Tensor:
    return cotangent
