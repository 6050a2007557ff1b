"""PyTorch's reductions and products."""

from __future__ import annotations

import numpy as np

from tensorlab.lift import primitives as p
from tensorlab.lift import products, views
from tensorlab.lift.formulas import distances, norm, variance
from tensorlab.lift.pytorch.arithmetic import cellwise
from tensorlab.lift.pytorch.rules import (
    RULES,
    Arguments,
    add,
    multiply,
    rule,
    subtract,
)
from tensorlab.lift.terms import BOOL, Array


def axes_of(a: Arguments) -> list[int]:
    return [a.dim] if isinstance(a.dim, int) else list(a.dim or range(a.self.ndim))


@rule("sum mean prod amax amin logsumexp any all argmax argmin")
def _reduce(a: Arguments) -> Array:
    kind = {"amax": "max", "amin": "min", "any": "max", "all": "min"}.get(a.name, a.name)
    dtype = BOOL if a.name in ("any", "all") else a.self.dtype if "arg" in kind else a.result
    axes = [] if a.dim == [] and dtype == BOOL and a.name in ("any", "all") else axes_of(a)
    return p.reduce(kind, views.cast(a.self, dtype), axes, bool(a.keepdim))


@rule("max min")
def _extreme(a: Arguments) -> Array | list[Array]:
    if a.other is not None:
        return cellwise(f"{a.name}imum", a)
    both = [p.reduce(x, a.self, axes_of(a), bool(a.keepdim)) for x in (a.name, f"arg{a.name}")]
    return both[0] if a.dim is None else both


@rule("var std var_mean std_mean")
def _variance(a: Arguments) -> Array | list[Array]:
    lost = next((x for x in (a.correction, a.unbiased) if x is not None), 1)
    mean, _, spread = variance(a.self, axes_of(a), lost)
    spread = views.reshape(p.elementwise("sqrt", spread) if "std" in a.name else spread, a.shape)
    return [spread, views.reshape(mean, a.shape)] if "mean" in a.name else spread


@rule("einsum")
def _einsum(a: Arguments) -> Array | None:
    """One that sums nothing of one operand is a view, as its decomposition shows."""
    left, arrow, right = a.equation.replace(" ", "").partition("->")
    sums = set(left) - set(right) if arrow else any(left.count(x) > 1 for x in left if x != ".")
    return products.einsum(a.equation, *a.tensors) if a.tensors[1:] or sums else None


def _scaled_sum(a: Arguments, left: Array, right: Array) -> Array:
    product = products.matmul(left, right)
    product = product if a.alpha == 1 else multiply(a.alpha, product)
    return add(product, a.self if a.beta == 1 else multiply(a.beta, a.self)) if a.beta else product


RULES |= {
    "linalg_vector_norm": lambda a: norm(
        views.cast(a.self, np.result_type(a.self.dtype, a.result)), a.ord, axes_of(a), a.keepdim
    ),
    "dist": lambda a: norm(difference := subtract(a.self, a.other), a.p, range(difference.ndim)),
    "cdist": lambda a: distances(a.x1, a.x2, a.p),
    "cumsum": lambda a: p.running("sum", views.cast(a.self, a.result), a.dim),
    "cumprod": lambda a: p.running("prod", views.cast(a.self, a.result), a.dim),
    "logcumsumexp": lambda a: p.running("logsumexp", a.self, a.dim),
    "tensordot": lambda a: products.tensordot(a.self, a.other, a.dims_self, a.dims_other),
    "matmul": lambda a: products.matmul(a.self, a.other),
    "mm": lambda a: products.matmul(a.self, a.mat2),
    "bmm": lambda a: products.matmul(a.self, a.mat2),
    "mv": lambda a: products.matmul(a.self, a.vec),
    "dot": lambda a: products.matmul(a.self, a.tensor),
    "addmm": lambda a: _scaled_sum(a, a.mat1, a.mat2),
    "addmv": lambda a: _scaled_sum(a, a.mat, a.vec),
    "baddbmm": lambda a: _scaled_sum(a, a.batch1, a.batch2),
}
