"""fold and scan: a function that runs along an axis. Its own steps give the gradient."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from tensorlab.core.errors import TensorlabError
from tensorlab.tensor.making import as_tensor, as_tensors
from tensorlab.tensor.ops.building import about, axis_in
from tensorlab.tensor.ops.catalogue import listed
from tensorlab.tensor.ops.joining import stack, unstack
from tensorlab.tensor.ops.loopless import FAMILY, on_host, passed_on
from tensorlab.tensor.ops.moving import copy, full
from tensorlab.tensor.ops.views import expand_dims
from tensorlab.tensor.tensor import Tensor

NOTE = "It has no loops: its function was called on one slice after another."


@listed(FAMILY)
def fold(
    function: Callable[[Tensor, Tensor], Any],
    x: Any,
    initial: Any = None,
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
def scan(function: Callable[[Tensor, Tensor], Any], x: Any, axis: int = 0) -> Tensor:
    """Every total of a fold: with `add`, the cumulative sum."""
    x = as_tensor(x)
    at = axis_in(x, axis, "scan")
    if x.array is None:
        return on_host("scan", function, [x], x.sizes, x.dtype, _shape_only)
    totals = list(itertools.accumulate(unstack(x, axis=at), function))
    return passed_on("scan", stack(totals, at) if totals else copy(x), NOTE, view=False)


def _shape_only(step: Any, position: int, cotangent: Tensor) -> Tensor:
    return cotangent
