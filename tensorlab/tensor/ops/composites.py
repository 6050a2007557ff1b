"""Operators that are made of several steps, none of which may spoil the result.

Two things keep them accurate, forward and back. `in_floats` gives the steps a wide enough dtype.
`_scaled_total` takes a sum again, of scaled cells, if it left that dtype's range.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import working
from tensorlab.ir.expression import Buffer, op
from tensorlab.ir.program import Program
from tensorlab.runtime.interop import NUMBERS
from tensorlab.tensor.building import Axes, axes_in, promoted, whole_number
from tensorlab.tensor.creation import TensorLike, as_tensor, as_tensors, placeholder
from tensorlab.tensor.ops.catalogue import listed
from tensorlab.tensor.ops.elementwise import cell_by_cell, clip, elementwise, with_rows
from tensorlab.tensor.ops.loopless import without_gradient
from tensorlab.tensor.ops.moving import astype
from tensorlab.tensor.ops.reductions import FAMILY, l2norm_sqr, max, sum
from tensorlab.tensor.ops.viewing import reshape
from tensorlab.tensor.planned import apply
from tensorlab.tensor.step import Composite
from tensorlab.tensor.tensor import Tensor


def in_floats(steps: Callable[..., Tensor], *values: TensorLike) -> Tensor:
    """`steps(*values)`, with integers as float64, and float16 as float32 until the very end."""
    given: list[Any] = [x if type(x) in NUMBERS else as_tensor(x) for x in values]
    dtype = np.result_type(*(x.dtype if isinstance(x, Tensor) else x for x in given), 0.0)
    wide = working(dtype)
    made = steps(*as_tensors(*(_as(x, wide) if isinstance(x, Tensor) else x for x in given)))
    return made if wide == dtype else astype(made, dtype)


def _as(x: Tensor, dtype: np.dtype) -> Tensor:
    return x if x.dtype == dtype else astype(x, dtype)


def _last_of(made: Tensor, text: str, x: Tensor, axis: Axes | None, depth: int) -> Tensor:
    """So that the graph of `made` can say its steps in one line."""
    if axes := axes_in(x, axis, "A reduction"):
        made.step.composite = Composite(text, axes, depth)
    return made


def _scaled_total(
    total: Callable[..., Tensor],
    x: Tensor,
    axis: Axes | None,
    keepdims: bool,
    squares: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """The total of x / scale, and that scale. It is None if x needs none, as it seldom does."""
    made, limits = total(x, axis, keepdims=keepdims), np.finfo(x.dtype)
    if made.array is None or x.size == 0:
        return made, None
    values = made.peek()
    if np.isfinite(values).all() and not (squares and values.min() < limits.tiny / limits.eps):
        return made, None
    # The largest cell becomes 1, unless that leaves the gradient no room to be scaled too.
    peak = max(elementwise("abs", without_gradient(x)), axis, keepdims=True)
    scale = clip(peak, limits.tiny**0.75, limits.tiny**-0.75)
    return total(x / scale, axis, keepdims=keepdims), reshape(scale, made.shape)


@listed(FAMILY)
def mean(x: TensorLike, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """The sum, divided by the number of cells."""

    def steps(x: Tensor) -> Tensor:
        cells = math.prod(x.sizes[n] for n in axes_in(x, axis, "mean"))
        total, scale = _scaled_total(sum, x, axis, keepdims)
        named = not isinstance(cells, int)
        made = total / (placeholder((), str(cells), dtype=total.dtype) if named else cells)
        return _last_of(made, "mean[{over}]({x})", x, axis, 2) if scale is None else made * scale

    return in_floats(steps, x)


@listed(FAMILY)
def l2norm(x: TensorLike, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """The square root of l2norm_sqr. Where that is 0, so is the gradient."""

    def steps(x: Tensor) -> Tensor:
        norm, scale = _scaled_norm(x, axis, keepdims)
        return norm if scale is None else norm * scale

    return in_floats(steps, x)


def _scaled_norm(x: Tensor, axis: Axes | None, keepdims: bool) -> tuple[Tensor, Tensor | None]:
    squares, scale = _scaled_total(l2norm_sqr, x, axis, keepdims, squares=True)
    if scale is None:
        return elementwise("sqrt", squares), None
    zero = squares == 0  # then no root is taken, because its slope there is infinite
    return _where(zero, 0, elementwise("sqrt", _where(zero, 1, squares))), scale


_where = partial(elementwise, "where")


@listed(FAMILY)
def clip_by_norm(x: TensorLike, limit: TensorLike) -> Tensor:
    """x * min(1, limit / l2norm(x))."""
    limit = as_tensor(limit)
    if limit.array is not None and limit.size == 1 and limit.device == "cpu" and limit.item() < 0:
        raise TensorlabError(f"clip_by_norm needs a limit of 0 or more, not {limit.item()}.")

    def steps(x: Tensor) -> Tensor:
        """Neither the norm itself nor limit / norm need fit the dtype, so neither is formed."""
        norm, scale = _scaled_norm(x, None, False)
        within = norm <= (limit if scale is None else limit / scale)
        x = x if scale is None else x / _where(within, 1, scale)
        return x / _where(within, 1, norm) * _as(_where(within, 1, limit), norm.dtype)

    return in_floats(steps, x)


def _shifted(x: Tensor, axis: Axes | None) -> Tensor:
    """A shift changes no softmax, and keeps exp from overflowing."""
    return x - without_gradient(max(x, axis, keepdims=True))


@listed(FAMILY)
def softmax(x: TensorLike, axis: Axes | None = -1) -> Tensor:
    """exp(x), scaled to sum to 1 along the axis."""

    def steps(x: Tensor) -> Tensor:
        powers = elementwise("exp", _shifted(x, axis))
        made = powers / sum(powers, axis, keepdims=True)
        return _last_of(made, "softmax[{over}]({x})", x, axis, 3)

    return in_floats(steps, x)


@listed(FAMILY)
def log_softmax(x: TensorLike, axis: Axes | None = -1) -> Tensor:
    """The logarithm of softmax, which stays finite."""

    def steps(x: Tensor) -> Tensor:
        shifted = _shifted(x, axis)
        made = shifted - elementwise("log", sum(elementwise("exp", shifted), axis, keepdims=True))
        return _last_of(made, "{x} - logsumexp[{over}]({x})", x, axis, 2)

    return in_floats(steps, x)


@listed("Elementwise")
def round(x: TensorLike, decimals: int = 0) -> Tensor:
    """To this many decimal places, with ties to even."""
    x, places = as_tensor(x), whole_number(decimals, "decimals")
    if places == 0 or (places > 0 and x.dtype.kind in "biu"):
        return elementwise("rint", x)

    def steps(x: Tensor) -> Tensor:
        scale = float(min(10 ** min(abs(places), 400), float(np.finfo(x.dtype).max)))
        if places < 0:
            return elementwise("rint", x / scale) * scale
        rounded = elementwise("rint", x * scale) / scale
        # A number so large that scaling overflows has no digits there to round.
        return _where(abs(rounded) < math.inf, rounded, without_gradient(x))

    return _as(in_floats(steps, x), x.dtype)


@listed("Elementwise")
def adagrad_scale(x: TensorLike, rate: TensorLike, eps: TensorLike) -> Tensor:
    """rate / sqrt(x + eps), in one pass."""

    def steps(*operands: Tensor) -> Tensor:
        return with_rows(apply("adagrad_scale", _adagrad, operands), list(operands))

    return in_floats(steps, x, rate, eps)


def _adagrad(*buffers: Buffer) -> Program:
    return cell_by_cell(
        promoted(*buffers), lambda x, rate, eps: op("divide", rate, op("sqrt", op("add", x, eps)))
    )
