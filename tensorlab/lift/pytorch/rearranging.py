"""PyTorch's operators that make tensors, or only move their cells."""

from __future__ import annotations

import itertools

from tensorlab.lift import copies, look_ups, views
from tensorlab.lift import primitives as p
from tensorlab.lift.pytorch.rules import (
    RULES,
    Arguments,
    add,
    as_dtype,
    multiply,
    rule,
    where,
)
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import BOOL, Array

# New tensors, and copies.


@rule("zeros zeros_like new_zeros zero empty empty_like new_empty empty_strided new_empty_strided")
@rule("empty_permuted ones ones_like new_ones full full_like new_full scalar_tensor fill")
def _filled(a: Arguments) -> Array:
    given = (x for x in (a.fill_value, a.s, a.value) if x is not None)
    value = next(given, int("ones" in a.name))
    if isinstance(value, Array):
        return views.broadcast(value, a.shape)
    return p.constant(value, a.result, a.shape)


@rule("arange")
def _arange(a: Arguments) -> Array:
    return add(multiply(p.positions(a.shape[0]), a.step or 1), a.start or 0)


rule("clone _to_copy to contiguous alias lift_fresh lift_fresh_copy resolve_conj resolve_neg")(
    lambda a: a.self
)
rule("copy")(lambda a: views.broadcast(as_dtype(a.src, a.result), a.shape))
rule("detach")(lambda a: p.detached(a.self) if a.learns else a.self)


rule("tril triu")(lambda a: copies.triangle(a.self, a.name == "tril", a.diagonal))


# Views.


@rule("view _unsafe_view reshape _reshape_alias flatten unflatten squeeze")
def _reshape(a: Arguments) -> Array:
    if a.name == "view" and a.dtype is not None:
        raise refusal("Index notation cannot read the bits of one dtype as another.")
    return views.reshape(a.self, a.shape)


@rule("transpose t")
def _transpose(a: Arguments) -> Array:
    order = list(range(a.self.ndim))
    if len(order) > 1:
        one, other = (0, 1) if a.name == "t" else (a.dim0, a.dim1)
        order[one], order[other] = order[other], order[one]
    return views.transpose(a.self, order)


@rule("slice")
def _slice(a: Arguments) -> Array:
    return views.sliced(a.self, a.dim, range(a.self.shape[a.dim])[a.start : a.end : a.step])


@rule("split split_with_sizes")
def _split(a: Arguments) -> list[Array]:
    whole, sizes = range(a.self.shape[a.dim]), a.split_sizes or a.split_size
    sizes = [sizes] * max(-(-len(whole) // max(sizes, 1)), 1) if isinstance(sizes, int) else sizes
    ends = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [views.sliced(a.self, a.dim, whole[start:stop]) for start, stop in ends]


@rule("flip")
def _flip(a: Arguments) -> Array:
    array: Array = a.self
    for axis in a.dims if array.ndim else ():
        array = views.sliced(array, axis, range(array.shape[axis])[::-1])
    return array


@rule("roll")
def _roll(a: Arguments) -> Array:
    array: Array = a.self if a.dims else views.reshape(a.self, [-1])
    for shift, axis in zip(a.shifts, a.dims or [0], strict=True):
        array = copies.rolled(array, axis, shift)
    return views.reshape(array, a.shape)


@rule("as_strided")
def _as_strided(a: Arguments) -> Array:
    if not a.dense:
        raise refusal("as_strided lifts only within a tensor that is contiguous and no view.")
    return views.strided(a.self, a.shape, a.stride, a.storage_offset or 0)


@rule("fill_diagonal_")
def _fill_diagonal(a: Arguments) -> Array | None:
    if a.self.ndim != 2 or a.wrap:
        return None
    on = copies.band("equal", *a.shape)
    a.write("self", where(on, as_dtype(a.fill_value, a.result), a.self))
    return a.self


RULES |= {
    "repeat": lambda a: copies.tiled(a.self, a.repeats),
    "unsqueeze": lambda a: views.expand(a.self, a.dim),
    "permute": lambda a: views.transpose(a.self, a.dims),
    "expand": lambda a: views.broadcast(a.self, a.shape),
    "select": lambda a: views.select(a.self, a.dim, a.index),
    "unbind": lambda a: [views.select(a.self, a.dim, n) for n in range(a.self.shape[a.dim])],
    "diagonal": lambda a: views.diagonal(a.self, a.dim1, a.dim2, a.offset),
    "unfold": lambda a: views.windows(a.self, a.dimension, a.size, a.step) if a.self.ndim else None,
    "stack": lambda a: copies.stack([views.cast(x, a.result) for x in a.tensors], a.dim),
}


@rule("cat")
def _cat(a: Arguments) -> Array:
    pieces = [views.cast(x, a.result) for x in a.tensors if x.ndim == len(a.shape)]
    return copies.concatenate(pieces, a.dim)


@rule("constant_pad_nd")
def _pad(a: Arguments) -> Array:
    pairs = list(zip(a.pad[::2], a.pad[1::2], strict=True))[::-1]
    return copies.pad(a.self, [(0, 0)] * (a.self.ndim - len(pairs)) + pairs, a.value)


@rule("slice_scatter select_scatter diagonal_scatter")
def _view_scatter(a: Arguments) -> Array:
    whole, view = views.Variable(a.self), RULES[a.name.removesuffix("_scatter")]
    whole.view(lambda x: view(Arguments(**vars(a) | {"self": x}))).assign(a.src)  # type: ignore[arg-type,return-value]
    return whole.array


@rule("diag_embed")
def _diag_embed(a: Arguments) -> Array:
    whole = views.Variable(p.constant(0, a.result, a.shape))
    whole.view(lambda x: views.diagonal(x, a.dim1, a.dim2, a.offset)).assign(a.self)
    return whole.array


# Look-ups and scatters.


@rule("index _unsafe_index")
def _index(a: Arguments) -> Array:
    return look_ups.indexed(a.self, a.indices)


@rule("index_select")
def _index_select(a: Arguments) -> Array:
    if not a.self.ndim:
        return a.self
    axis = a.dim % a.self.ndim
    return look_ups.look_up(a.self, {axis: views.reshape(a.index, [-1])}, axis)


rule("gather")(
    lambda a: (
        look_ups.look_up(a.self, look_ups.along(a.index, a.dim, a.index.shape), 0)
        if a.self.ndim
        else a.self
    )
)


@rule("index_put _unsafe_index_put")
def _index_put(a: Arguments) -> Array:
    masks = [x for x in a.indices if x and x.dtype == BOOL]
    if not masks:
        indices, at = look_ups.advanced(a.indices)
        return look_ups.scatter(a.self, indices, a.values, at, add=a.accumulate)
    if sum(x is not None for x in a.indices) > 1:
        raise refusal(look_ups.MASKED)
    start = p.constant(0, a.result, a.shape) if a.accumulate else a.self
    new = look_ups.masked_write(start, masks[0], a.indices.index(masks[0]), a.values)
    return add(a.self, new) if a.accumulate else new


@rule("index_add")
def _index_add(a: Arguments) -> Array:
    axis, values = a.dim % a.self.ndim, a.source if a.alpha == 1 else multiply(a.alpha, a.source)
    return look_ups.scatter(a.self, {axis: views.reshape(a.index, [-1])}, values, axis)


@rule("scatter scatter_add scatter_reduce")
def _scatter(a: Arguments) -> Array | None:
    if a.reduce not in (None, "add", "sum") or a.include_self is False or not a.self.ndim:
        return None
    values = a.src or p.constant(a.value, a.result)
    for axis in range(values.ndim):
        values = views.sliced(values, axis, range(a.index.shape[axis]))
    adds = a.name == "scatter_add" or a.reduce is not None
    return look_ups.scatter(
        a.self, look_ups.along(a.index, a.dim, a.index.shape), values, 0, add=adds
    )


@rule("one_hot")
def _one_hot(a: Arguments) -> Array:
    return p.elementwise("equal", views.expand(a.self, -1), p.positions(a.shape[-1]))
