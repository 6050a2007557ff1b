"""NumPy's products."""

from __future__ import annotations

from functools import reduce as fold
from string import ascii_letters
from typing import Any

import numpy as np

from tensorlab.call.bind_call import by_name, is_mapping
from tensorlab.call.options import Options
from tensorlab.lift import copies, nests, primitives, products, views
from tensorlab.lift.primitives import elementwise as op
from tensorlab.lift.python.numpy.cellwise import conj
from tensorlab.lift.python.numpy.copying import roll
from tensorlab.lift.python.numpy.parameters import Dtype, Like, axes_of, fresh
from tensorlab.lift.python.numpy.viewing import diagonal, moveaxis, ravel, sliding_window_view
from tensorlab.lift.python.protocols import FUNCTIONS, rule
from tensorlab.lift.python.traced import Traced, array_of, traced
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.sublists import from_sublists


@rule("einsum")
def einsum(
    *operands: Any,
    dtype: Dtype = None,
    optimize: object = False,
    order: str = "K",
    casting: str = "safe",
    out: Traced | None = None,
) -> object:
    if not isinstance(operands[0], str):
        lists = [*operands[1::2], *operands[-1:] * (len(operands) % 2)]
        few = all(n is ... or n < 18 for x in lists for n in x)
        letters = ascii_letters[8:] if few else sorted(ascii_letters)
        terms = ["".join("..." if n is ... else letters[n] for n in x) for x in lists]
        arrays = operands[: len(operands) // 2 * 2 : 2]
        spec = "->".join([",".join(terms[: len(arrays)]), *terms[len(arrays) :]])
        operands = (spec, *arrays)
    spec, *values = operands
    if out is not None:  # it has a say in the dtype of the sums
        dtype = dtype or np.result_type(out.dtype, *(traced(x).dtype for x in values))
    np.einsum(
        spec, *(np.broadcast_to(0, np.minimum(traced(x).shape, 1).astype(int)) for x in values)
    )
    made = products.einsum(
        spec, *(views.cast(x, np.dtype(dtype or x.dtype)) for x in map(array_of, values))
    )
    left, _, right = spec.replace(" ", "").partition("->")
    if (
        values[1:]
        or dtype
        or not made.ndim
        or (set(left) - set(right) if right else len(set(left)) < len(left))
    ):
        return made
    if "." in left or not right:
        return traced(values[0]).view_or_copy(lambda _: made)
    view, labels = traced(values[0]), list(left)
    for label in right:  # each goes to the end in turn
        while labels.count(label) > 1:
            first = labels.index(label)
            view = diagonal(view, 0, first, labels.index(label, first + 1))
            labels.remove(label)
            labels.append(labels.pop(labels.index(label)))
        view = moveaxis(view, labels.index(label), -1)
        labels.append(labels.pop(labels.index(label)))
    return view


@rule("matmul", "linalg.matmul")
def matmul(x1: Like, x2: Like) -> Traced:
    product = products.matmul(array_of(x1), array_of(x2))
    return Traced(product, ordered=product.ndim < 3 or (traced(x1).ordered and traced(x2).ordered))


def tensordot(a: Like, b: Like, axes: Any = 2) -> Array:
    left, right = array_of(a), array_of(b)
    ours, theirs = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    ours, theirs = axes_of(ours, left.ndim), axes_of(theirs, right.ndim)
    if [left.shape[n] for n in ours] != [right.shape[n] for n in theirs]:
        raise refusal(f"This product pairs axes of other sizes: {left.shape} and {right.shape}.")
    return products.tensordot(left, right, ours, theirs)


@rule("tensordot", "linalg.tensordot")
def _tensordot(a: Like, b: Like, axes: Any = 2) -> Traced:
    return fresh(tensordot(a, b, axes), "K")  # an array, even if it has no axes


@rule("dot")
def dot(a: Like, b: Like) -> Array:
    ndim = min(traced(a).ndim, 1) * traced(b).ndim
    return tensordot(a, b, (-1, -min(ndim, 2)) if ndim else 0)


@rule("vecdot", "linalg.vecdot")
def vecdot(x1: Like, x2: Like, axis: int = -1) -> Array:
    left, right = (moveaxis(x, axis, -1) for x in (conj(x1), x2))
    return matmul(left[..., None, :], right[..., None])[..., 0, 0].array


@rule("kron")
def kron(a: Like, b: Like) -> Array:
    ndim = max(traced(a).ndim, traced(b).ndim)
    left, right = (views.at_least(array_of(x), ndim) for x in (a, b))
    labels = [[f".{side}{n}" for n in range(ndim)] for side in "ab"]
    blocks = products.contract(
        [left, right], labels, [x for pair in zip(*labels, strict=True) for x in pair]
    )
    return views.reshape(blocks, [m * n for m, n in zip(left.shape, right.shape, strict=True)])


@rule("cross", "linalg.cross")
def cross(
    a: Like, b: Like, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: int | None = None
) -> Array:
    axisa, axisb, axisc = (axisa, axisb, axisc) if axis is None else (axis,) * 3
    x, y = moveaxis(a, axisa, -1), moveaxis(b, axisb, -1)
    if x.shape[-1] != 3 or y.shape[-1] != 3:
        raise refusal("A cross product is lifted for vectors of three cells.")
    one, other = (op("multiply", roll(x, n, -1), roll(y, -3 - n, -1)) for n in (-1, -2))
    return moveaxis(Traced(op("subtract", one, other)), -1, axisc).array


@rule("linalg.matrix_power")
def matrix_power(a: Traced, n: int) -> object:
    if n < 1:
        raise refusal("A matrix power is lifted for an exponent of 1 or more.")
    return fold(matmul, [a] * n)


@rule("correlate")
def correlate(a: Like, v: Like, mode: str = "valid") -> Array:
    signal, kernel = array_of(a), conj(v)
    shorter, width = min(signal.shape[0], kernel.size), kernel.size
    padded = Traced(copies.pad(signal, [(width - 1, width - 1)]))
    cut = {"full": 0, "valid": shorter - 1, "same": (shorter - (width <= signal.shape[0])) // 2}[
        mode
    ]
    length = {"same": max(signal.shape[0], width)}.get(mode, signal.shape[0] + width - 1 - 2 * cut)
    return dot(sliding_window_view(padded, width)[cut : cut + length], kernel)


@rule("convolve")
def convolve(a: Like, v: Like, mode: str = "full") -> Array:
    longer, shorter = sorted((traced(a), traced(v)), key=len, reverse=True)
    return correlate(longer, conj(shorter[::-1]), mode)


rule("inner")(lambda a, b: tensordot(a, b, (-1, -1) if traced(a).ndim and traced(b).ndim else 0))
rule("outer", "linalg.outer")(lambda a, b: tensordot(ravel(a), ravel(b), 0))
rule("vdot")(lambda a, b: dot(ravel(conj(a)), ravel(b)))
rule("matvec")(lambda x1, x2: matmul(x1, traced(x2)[..., None])[..., 0].array)
rule("vecmat")(lambda x1, x2: matmul(conj(x1)[..., None, :], x2)[..., 0, :].array)
rule("linalg.multi_dot")(lambda arrays: fold(matmul, arrays))


@rule("cov")
def cov(m: Like, *, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> Array:
    rows = traced(m)[None] if traced(m).ndim == 1 else traced(m) if rowvar else traced(m).T
    data = views.cast(rows.array, np.result_type(rows.dtype, float))
    apart = Traced(op("subtract", data, primitives.reduce("mean", data, [1], keepdims=True)))
    terms = data.shape[1] - (int(not bias) if ddof is None else ddof)
    return np.squeeze(Traced(op("divide", tensordot(apart, conj(apart), (1, 1)), terms))).array  # type: ignore[attr-defined]


@rule("corrcoef")
def corrcoef(x: Like, *, rowvar: bool = True) -> Array:
    covariance = views.at_least(cov(x, rowvar=rowvar), 2)
    covariance.role = "covariance"
    spread = op("sqrt", op("real", views.diagonal(covariance, 0, 1)))
    made = op("divide", covariance, op("multiply", views.expand(spread, 1), spread))
    return made if spread.shape[0] > 1 else views.reshape(made, ())


def _our_einsum(spec: str, *operands: Any, **options: Any) -> object:
    if not isinstance(spec, str):
        spec, operands = from_sublists((spec, *operands))
    values = by_name(spec, operands[0]) if is_mapping(operands) else operands
    made = nests.einsum(spec, [array_of(x) for x in values], Options.of(options))
    moves = len(values) == 1 and made.ndim and not is_program(spec)  # it may be a view
    return traced(values[0]).view_or_copy(lambda _: made) if moves else made


FUNCTIONS["tensorlab.api.einsum.einsum"] = _our_einsum
