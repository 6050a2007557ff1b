"""The layers of neural networks, each kept whole so that it reads as a textbook writes it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tensorlab.lift import copies, look_ups, products, views
from tensorlab.lift import primitives as p
from tensorlab.lift.formulas import FORMULAS, norm, variance
from tensorlab.lift.pytorch.rules import (
    Arguments,
    add,
    divide,
    multiply,
    power,
    rule,
    subtract,
    where,
)
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import BOOL, Array

SPACE, WINDOW = "ijk", "pqr"
DROPOUT = "Dropout is random while a module trains. Call .eval() on it first."


def _called(array: Array, role: str, labels: Sequence[str] = ()) -> Array:
    array.role, array.labels = role, tuple(labels) or array.labels
    return array


@rule("linear")
def _linear(a: Arguments) -> Array:
    product = products.matmul(a.input, views.transpose(a.weight, range(a.weight.ndim)[::-1]))
    return add(product, a.bias) if a.bias else product


@rule("bilinear")
def _bilinear(a: Arguments) -> Array:
    product = products.einsum("...i,oij,...j->...o", a.input1, a.weight, a.input2)
    return add(product, a.bias) if a.bias else product


@rule("embedding")
def _embedding(a: Arguments) -> Array:
    rows = look_ups.look_up(a.weight, {0: a.indices}, 0)
    if a.padding_idx >= 0:  # that row learns nothing
        learns = views.expand(p.elementwise("not_equal", a.indices, a.padding_idx), -1)
        rows = where(learns, rows, p.detached(rows))
    return _called(rows, "embedded", "btm"[-rows.ndim :] if rows.ndim <= 3 else ())


@rule("dropout dropout_ feature_dropout alpha_dropout feature_alpha_dropout")
def _dropout(a: Arguments) -> Array:
    if a.train and a.p:
        raise refusal(DROPOUT)
    return a.input or a.self


@rule("softmax _softmax _safe_softmax log_softmax _log_softmax")
def _softmax(a: Arguments) -> Array | None:
    scores = views.cast(a.self, a.result)
    if "log" in a.name:
        return _called(subtract(scores, p.reduce("logsumexp", scores, [a.dim], True)), "log_P")
    attends = scores.ndim == 4 and a.dim in (3, -1)
    return None if "safe" in a.name else _called(p.softmax(scores, [a.dim]), "P", "bhqk" * attends)


@rule("gelu")
def _gelu(a: Arguments) -> Array:
    x = a.self
    step = p.elementwise("erf", divide(x, math.sqrt(2)))
    if a.approximate == "tanh":
        cubic = add(x, multiply(0.044715, power(x, 3)))
        step = p.elementwise("tanh", multiply(math.sqrt(2 / math.pi), cubic))
    return multiply(multiply(0.5, x), add(1, step))


@rule("elu")
def _elu(a: Arguments) -> Array:
    below = multiply(a.alpha, subtract(p.elementwise("exp", multiply(a.self, a.input_scale)), 1))
    return multiply(a.scale, where(p.elementwise("greater", a.self, 0), a.self, below))


@rule("leaky_relu")
def _leaky_relu(a: Arguments) -> Array:
    return where(p.elementwise("greater", a.self, 0), a.self, multiply(a.negative_slope, a.self))


@rule("log_sigmoid")
def _log_sigmoid(a: Arguments) -> Array:
    """With no abs, whose gradient at 0 would not be this function's."""
    below = p.elementwise("less", a.self, 0)
    small = p.elementwise("exp", where(below, a.self, p.elementwise("negative", a.self)))
    below.role, small.role = "negative", "small"
    return _called(subtract(where(below, a.self, 0), FORMULAS["log1p"](small)), "log_sigmoid")


@rule("cosine_similarity")
def _cosine(a: Arguments) -> Array:
    shape = views.common_shape([a.x1.shape, a.x2.shape])
    axis = a.dim % len(shape)
    units = []
    for array in (views.at_least(views.cast(x, a.result), len(shape)) for x in (a.x1, a.x2)):
        array = views.broadcast(array, (*array.shape[:axis], shape[axis], *array.shape[axis + 1 :]))
        length = p.elementwise("maximum", norm(array, 2, [axis], keepdims=True), a.eps)
        units.append(_called(divide(array, length), "unit"))
    return p.reduce("sum", multiply(*units), [axis])


rule("silu")(lambda a: multiply(a.self, p.elementwise("sigmoid", a.self)))


def _normalised(centred: Array, spread: Array, eps: float) -> Array:
    return divide(centred, p.elementwise("sqrt", add(spread, eps)))


def _affine(array: Array, weight: Array | None, bias: Array | None, after: int = 0) -> Array:
    """The weights have `after` axes of the array to their right."""
    for step, values in (multiply, weight), (add, bias):
        array = step(array, views.followed(values, after)) if values else array
    return _called(array, "normed")


@rule("layer_norm")
def _layer_norm(a: Arguments) -> Array:
    _, centred, spread = variance(a.input, range(-len(a.normalized_shape), 0))
    return _affine(_normalised(centred, spread, a.eps), a.weight, a.bias)


@rule("rms_norm")
def _rms_norm(a: Arguments) -> Array:
    spread = p.reduce("mean", power(a.input, 2), range(-len(a.normalized_shape), 0), True)
    eps = 2.0 ** (-52 if a.result.itemsize == 8 else -23) if a.eps is None else a.eps
    return _affine(_normalised(a.input, spread, eps), a.weight, None)


@rule("group_norm")
def _group_norm(a: Arguments) -> Array:
    batch, _, *space = a.shape
    groups = views.reshape(a.input, (batch, a.num_groups, -1, *space))
    _, centred, spread = variance(groups, range(2, groups.ndim))
    normalised = views.reshape(_normalised(centred, spread, a.eps), a.shape)
    return _affine(normalised, a.weight, a.bias, len(space))


@rule("batch_norm instance_norm")
def _batch_norm(a: Arguments) -> Array:
    after = a.input.ndim - 2
    if not (a.training or a.use_input_stats):
        mean, spread = (views.followed(x, after) for x in (a.running_mean, a.running_var))
        return _affine(_normalised(subtract(a.input, mean), spread, a.eps), a.weight, a.bias, after)
    axes = [0] * (a.name == "batch_norm") + list(range(2, a.input.ndim))
    mean, centred, spread = variance(a.input, axes)
    number = math.prod(a.shape[n] for n in axes)
    seen = {"running_mean": mean, "running_var": multiply(spread, number / max(number - 1, 1))}
    for name, now in seen.items():
        if old := getattr(a, name):
            now = p.reduce("mean", now, [0, *axes])
            a.write(name, add(multiply(old, 1 - a.momentum), multiply(now, a.momentum)))
    return _affine(_normalised(centred, spread, a.eps), a.weight, a.bias, after)


@rule("scaled_dot_product_attention")
def _attention(a: Arguments) -> Array:
    if a.dropout_p:
        raise refusal(DROPOUT)
    keys, values = (_shared_heads(x, a.query) if a.enable_gqa else x for x in (a.key, a.value))
    rank = len(a.shape)
    front = list("bh"[: rank - 2]) if rank <= 4 else [f".{n}" for n in range(rank - 2)]

    def product(left: Array, right: Array, spec: str) -> Array:
        one, other, result = spec.split()
        labels = [[*front[rank - x.ndim :], *own] for x, own in ((left, one), (right, other))]
        return products.contract(
            [left, right], labels, [*front[rank - max(left.ndim, right.ndim) :], *result]
        )

    scores = product(a.query, keys, "qd kd qk")
    root = math.sqrt(keys.shape[-1])
    scores = divide(scores, root) if a.scale is None else multiply(scores, a.scale)
    scores.names.append("S")
    if a.is_causal:
        scores = where(copies.band("less_equal", *scores.shape[-2:]), scores, -math.inf)
    seen = mask = a.attn_mask
    if mask:
        scores = where(mask, scores, -math.inf) if mask.dtype == BOOL else add(scores, mask)
        seen = mask if mask.dtype == BOOL else p.elementwise("not_equal", mask, -math.inf)
        seen = _called(p.reduce("max", seen, [-1], keepdims=True), "sees_any")
    shares = p.softmax(scores, [-1])
    shares = where(seen, shares, 0.0) if mask else shares  # a row that is all masked gives zeros
    shares.names.append("P")
    return _called(product(shares, values, "qk kd qd"), "attended")


def _shared_heads(array: Array, query: Array) -> Array:
    heads, group = query.shape[-3], query.shape[-3] // array.shape[-3]
    shared = p.elementwise("floor_divide", p.positions(heads), group)
    return look_ups.look_up(array, {-3: shared}, array.ndim - 3)


def _each(values: int | Sequence[int] | None, rank: int, default: Sequence[int]) -> list[int]:
    """One number for each axis of space."""
    own = [values] if isinstance(values, int) else list(values or default)
    return own * rank if len(own) == 1 else own


def _windows(
    a: Arguments, array: Array, kernel: Sequence[int], stride: Sequence[int], fill: float
) -> Array:
    """With the axes of the result's space, and then those of the window."""
    rank = len(kernel)
    dilation = _each(a.dilation, rank, [1])
    spans = [step * (size - 1) for step, size in zip(dilation, kernel, strict=True)]
    named = {"same": [span // 2 for span in spans], "valid": [0]}
    before = _each(named[a.padding] if isinstance(a.padding, str) else a.padding, rank, [0])
    ends = (
        (a.shape[n] - 1) * stride[n] + spans[n] + 1 - before[n] - array.shape[n]
        for n in range(-rank, 0)
    )
    widths = [(first, max(last, 0)) for first, last in zip(before, ends, strict=True)]
    array, first = (
        copies.pad(array, [(0, 0)] * (array.ndim - rank) + widths, fill),
        array.ndim - rank,
    )
    for n in range(rank):
        array = views.windows(array, first + n, kernel[n], stride[n], dilation[n])
    return array


@rule("conv1d conv2d conv3d convolution conv_transpose1d conv_transpose2d conv_transpose3d")
def _convolution(a: Arguments) -> Array:
    rank, weight, array = a.weight.ndim - 2, a.weight, a.input
    batch, space, window = "b" * (array.ndim > rank + 1), SPACE[:rank], WINDOW[:rank]
    stride, groups = _each(a.stride, rank, [1]), "g" * (a.groups > 1)
    if groups:
        array = views.reshape(
            array, (*array.shape[: len(batch)], a.groups, -1, *array.shape[-rank:])
        )
        weight = views.reshape(weight, (a.groups, -1, *weight.shape[1:]))
    made = f"{batch}{groups}o{space}"
    if a.transposed or "transpose" in a.name:
        terms = products.einsum(
            f"{batch}{groups}c{space},{groups}co{window}->{made}{window}", array, weight
        )
        result = _spread(a, terms, rank, stride)
    else:
        array = _windows(a, array, weight.shape[-rank:], stride, 0)
        result = products.einsum(
            f"{batch}{groups}c{space}{window},{groups}oc{window}->{made}", array, weight
        )
    result = views.reshape(result, a.shape)
    return _called(add(result, views.followed(a.bias, rank)) if a.bias else result, "convolved")


def _spread(a: Arguments, terms: Array, rank: int, stride: Sequence[int]) -> Array:
    """A transposed convolution adds each term where a convolution would have read it."""
    dilation, padding = _each(a.dilation, rank, [1]), _each(a.padding, rank, [0])
    front, places = terms.shape[: -2 * rank], {}
    for n in range(rank):
        cells = views.followed(p.positions(terms.shape[n - 2 * rank]), 2 * rank - n - 1)
        taps = views.followed(p.positions(terms.shape[n - rank]), rank - n - 1)
        places[len(front) + n] = add(multiply(cells, stride[n]), multiply(taps, dilation[n]))
    space = [size + 2 * edge for size, edge in zip(a.shape[-rank:], padding, strict=True)]
    whole = look_ups.scatter(p.constant(0, a.result, (*front, *space)), places, terms, len(front))
    for n in range(-rank, 0):
        whole = views.sliced(whole, n, range(padding[n], padding[n] + a.shape[n]))
    return whole


@rule("max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d")
def _pool(a: Arguments) -> Array | None:
    rank = int(a.name[-2])
    kernel = _each(a.kernel_size, rank, [])
    stride, inside = _each(a.stride, rank, kernel), range(-rank, 0)
    if a.result.kind != "f" or (a.ceil_mode and a.count_include_pad and any(a.padding)):
        return None
    windows = _windows(a, a.self, kernel, stride, -math.inf if "max" in a.name else 0)
    windows.labels = ("",) * (a.self.ndim - rank) + (*SPACE[:rank], *WINDOW[:rank])
    windows.typed = True
    if "max" in a.name:
        return _called(p.reduce("max", windows, inside), "pooled")
    if not (a.divisor_override or a.ceil_mode or (any(a.padding) and not a.count_include_pad)):
        return _called(p.reduce("mean", windows, inside), "pooled")
    cells = _windows(a, p.constant(1, a.result, a.self.shape[-rank:]), kernel, stride, 0)
    number = a.divisor_override or p.reduce("sum", cells, inside)
    return _called(divide(p.reduce("sum", windows, inside), number), "pooled")


@rule("adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d")
def _adaptive_pool(a: Arguments) -> Array | None:
    rank, array = int(a.name[-2]), a.self
    if all(size == 1 for size in a.shape[-rank:]):
        return _called(p.reduce("mean", array, range(-rank, 0), keepdims=True), "pooled")
    for axis in range(array.ndim - rank, array.ndim):
        old, new = array.shape[axis], a.shape[axis]
        if old % new == 0:
            array = p.reduce("mean", views.windows(array, axis, old // new, old // new), [-1])
            continue
        cells, rows = (
            multiply(p.positions(old), new),
            multiply(views.followed(p.positions(new), 1), old),
        )
        after = p.elementwise("greater", add(cells, new), rows)
        covers = multiply(after, p.elementwise("less", cells, add(rows, old)))
        covers = views.followed(covers, array.ndim - axis - 1)
        total = p.reduce("sum", where(covers, views.expand(array, axis), 0), [axis + 1])
        array = divide(total, views.cast(p.reduce("sum", covers, [1]), a.result))
    return _called(array, "pooled")
