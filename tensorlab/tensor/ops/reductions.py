"""Operators that reduce along axes, and those that are made of them."""

import math
from typing import Any

import numpy as np

from tensorlab.core.errors import TensorlabError
from tensorlab.core.expr import Access, Buffer, Expr, op
from tensorlab.core.index import Index
from tensorlab.core.program import Program
from tensorlab.tensor.making import as_tensor, placeholder
from tensorlab.tensor.nests import apply
from tensorlab.tensor.ops.building import along, axes_in, loops_over, one_nest, promoted, result
from tensorlab.tensor.ops.catalogue import listed
from tensorlab.tensor.ops.elementwise import elementwise
from tensorlab.tensor.ops.loopless import without_gradient
from tensorlab.tensor.ops.moving import astype
from tensorlab.tensor.tensor import Tensor

FAMILY = "Reductions"


def _reduce(name: str, x: Any, axis: Any, keepdims: bool, reduce: str, *terms: str) -> Tensor:
    """`terms` are the operators to apply to each cell first."""
    x = as_tensor(x)
    return apply(name, _reduced, [x], axes_in(x, axis, name), bool(keepdims), reduce, terms)


def _reduced(
    x: Buffer, axes: tuple[int, ...], keepdims: bool, reduce: str, terms: tuple[str, ...]
) -> Program:
    (x,) = promoted(x, at_least=summing(x.dtype) if reduce == "sum" else bool)
    if reduce != "sum" and x.dtype.kind == "c":
        raise TensorlabError("complex numbers have no order.")
    if reduce != "sum" and (empty := [axis for axis in axes if x.shape[axis] == 0]):
        raise TensorlabError(f"axis {empty[0]} of {x.name} has no cells to choose from.")
    loops = loops_over(x.shape)
    body: Expr = Access(x, along(loops))
    for term in terms:
        body = op(term, body) if term != "abs" or x.dtype.kind == "c" or len(terms) == 1 else body
    dtype = np.finfo(x.dtype).dtype if terms and x.dtype.kind == "c" else x.dtype
    shown = [(n in axes, loop) for n, loop in enumerate(loops) if keepdims or n not in axes]
    cell = Access(
        result((1 if gone else loop.size for gone, loop in shown), dtype),
        tuple(Index() if gone else Index.of(loop.label) for gone, loop in shown),
    )
    ordered = sorted(loops, key=lambda loop: loops.index(loop) in axes)
    return one_nest([x], tuple(ordered), cell, body, reduce=reduce)


def summing(dtype: np.dtype) -> Any:
    """As in NumPy, narrow integers are summed in 64 bits."""
    return {"b": np.int64, "i": np.int64, "u": np.uint64}.get(dtype.kind, dtype)


@listed(FAMILY)
def sum(x: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    """The sum along these axes, or along all."""
    return _reduce("sum", x, axis, keepdims, "sum")


@listed(FAMILY)
def max(x: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    """The largest cell. The first one in C order takes the gradient."""
    return _reduce("max", x, axis, keepdims, "max")


@listed(FAMILY)
def min(x: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    """The smallest cell. The first one in C order takes the gradient."""
    return _reduce("min", x, axis, keepdims, "min")


@listed(FAMILY)
def l1norm(x: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    """The sum of the magnitudes."""
    return _reduce("l1norm", x, axis, keepdims, "sum", "abs")


@listed(FAMILY)
def l2norm_sqr(x: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    """The sum of the squared magnitudes."""
    return _reduce("l2norm_sqr", x, axis, keepdims, "sum", "abs", "square")


@listed(FAMILY)
def l2norm(x: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    """The square root of l2norm_sqr."""
    x = as_tensor(x)
    norm = elementwise("sqrt", l2norm_sqr(_widened(x), axis, keepdims=keepdims))
    return _narrowed(norm, x)


@listed(FAMILY)
def mean(x: Any, axis: Any = None, *, keepdims: bool = False) -> Tensor:
    """The sum, divided by the number of cells."""
    x = as_tensor(x)
    cells = math.prod(x.sizes[n] for n in axes_in(x, axis, "mean"))
    total = sum(_widened(x), axis, keepdims=keepdims)
    named = not isinstance(cells, int)
    return _narrowed(
        total / (placeholder((), str(cells), dtype=total.dtype) if named else cells), x
    )


def _widened(x: Tensor) -> Tensor:
    """A sum on the way to a small result must not overflow."""
    if x.dtype.kind in "biu" or x.dtype == np.float16:
        return astype(x, np.float32 if x.dtype == np.float16 else float)
    return x


def _narrowed(made: Tensor, x: Tensor) -> Tensor:
    return astype(made, x.dtype) if x.dtype == np.float16 else made


@listed(FAMILY)
def clip_by_norm(x: Any, limit: Any) -> Tensor:
    """x * min(1, limit / l2norm(x))."""
    x, limit = as_tensor(x), as_tensor(limit)
    if limit.array is not None and limit.size == 1 and limit.device == "cpu" and limit.item() < 0:
        raise TensorlabError(f"clip_by_norm needs a limit of 0 or more, not {limit.item()}.")
    # The huge gradients that this is for have squares that float32 cannot hold.
    squares = l2norm_sqr(astype(x, np.promote_types(x.dtype, float)))
    within = squares <= limit * limit  # then no root is taken, because it has no slope at 0
    norm = elementwise("sqrt", elementwise("where", within, 1, squares))
    scale = elementwise("where", within, 1, limit / norm)
    return x * (astype(scale, np.finfo(x.dtype).dtype) if x.dtype.kind in "fc" else scale)


def _shifted(x: Tensor, axis: Any) -> Tensor:
    """A shift changes no softmax, and keeps exp from overflowing."""
    return x - without_gradient(max(x, axis, keepdims=True))


@listed(FAMILY)
def softmax(x: Any, axis: Any = -1) -> Tensor:
    """exp(x), scaled to sum to 1 along the axis."""
    powers = elementwise("exp", _shifted(as_tensor(x), axis))
    return powers / sum(powers, axis, keepdims=True)


@listed(FAMILY)
def log_softmax(x: Any, axis: Any = -1) -> Tensor:
    """The logarithm of softmax, which stays finite."""
    shifted = _shifted(as_tensor(x), axis)
    return shifted - elementwise("log", sum(elementwise("exp", shifted), axis, keepdims=True))
