"""Operators that join, cut, pad and repeat."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest
from tensorlab.ir.program import Program
from tensorlab.ir.symbolic import agreed
from tensorlab.tensor.building import (
    Counts,
    about,
    along,
    axis_in,
    joined,
    loops_over,
    one_nest,
    placed,
    result,
    whole_numbers,
)
from tensorlab.tensor.creation import (
    NOTHING_TO_JOIN,
    ShapeLike,
    TensorLike,
    as_tensor,
    as_tensors,
    holds_tensors,
    stacked,
)
from tensorlab.tensor.ops.catalogue import listed
from tensorlab.tensor.ops.indexing import index, take
from tensorlab.tensor.ops.moving import astype, copy
from tensorlab.tensor.ops.viewing import reshape
from tensorlab.tensor.planned import apply
from tensorlab.tensor.tensor import Tensor

FAMILY = "Joining and repeating"


@listed(FAMILY)
def concatenate(xs: Sequence[TensorLike], axis: int | None = 0) -> Tensor:
    """The tensors end to end along an axis, or flattened. Each piece is one nest."""
    pieces = [as_tensor(x) if axis is not None else reshape(x, -1) for x in xs]
    if not pieces:
        raise TensorlabError(NOTHING_TO_JOIN)
    return apply("concatenate", joined, pieces, axis_in(pieces[0], axis or 0, "concatenate"), False)


@listed(FAMILY)
def stack(xs: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """Tensors of one shape, side by side along a new axis."""
    return stacked(xs, axis)


@listed(FAMILY)
def vstack(xs: Sequence[TensorLike]) -> Tensor:
    """Rows and matrices, one under another."""
    return concatenate([x if x.ndim > 1 else reshape(x, (1, -1)) for x in map(as_tensor, xs)])


@listed(FAMILY)
def array(values: TensorLike, shape: ShapeLike | None = None) -> Tensor:
    """A new tensor from nested lists of numbers or of Tensors, in `shape` if that is given."""
    made = stack(values) if holds_tensors(values) else copy(values)
    return made if shape is None else reshape(made, shape)


@listed(FAMILY)
def split(x: TensorLike, indices_or_sections: Counts, axis: int = 0) -> list[Tensor]:
    """Views of x along an axis: so many equal sections, or cut at these positions."""
    x, cuts = as_tensor(x), whole_numbers(indices_or_sections, "split")
    equal = not np.ndim(indices_or_sections)
    if x.shape is None:
        return [index(x, ...) for _ in range(cuts[0] if equal else len(cuts) + 1)]
    at = axis_in(x, axis, "split")
    size, before = x.sizes[at], (slice(None),) * at
    if not equal:
        return [index(x, (*before, slice(*ends))) for ends in itertools.pairwise((0, *cuts, None))]
    (sections,) = cuts
    if sections < 1 or agreed(size // sections * sections, size) is None:
        raise TensorlabError(
            f"split of {about(x)}: axis {at} does not make {sections} equal parts."
        )
    return unstack(
        reshape(x, (*x.sizes[:at], sections, size // sections, *x.sizes[at + 1 :])), axis=at
    )


@listed(FAMILY)
def unstack(x: TensorLike, *, axis: int = 0) -> list[Tensor]:
    """A view of x at each position of an axis, without that axis."""
    x = as_tensor(x)
    if x.shape is None or not isinstance(x.sizes[at := axis_in(x, axis, "unstack")], int):
        raise TensorlabError(f"unstack of {about(x)}: how many parts is unknown.")
    return [index(x, (*[slice(None)] * at, n)) for n in range(x.sizes[at])]


@listed(FAMILY)
def pad(
    x: TensorLike, pad_width: ArrayLike, mode: str = "constant", *, constant_values: complex = 0
) -> Tensor:
    """x with (before, after) more cells on each axis. It fills the result, then copies x in."""
    x = as_tensor(x)
    if mode != "constant":
        raise TensorlabError(f"pad has no mode {mode!r}, only 'constant'.")
    if isinstance(constant_values, Tensor) or np.ndim(constant_values):
        raise TensorlabError("pad takes one number as constant_values.")
    rank = x.ndim
    try:
        pairs = np.broadcast_to(pad_width, (rank, 2))
    except ValueError:
        raise TensorlabError(f"pad needs (before, after) for each axis of {x.shape}.") from None
    widths = tuple(whole_numbers(pair, "pad_width") for pair in pairs)
    if pairs.size and pairs.min() < 0:
        raise TensorlabError("pad cannot remove cells. Use a slice.")
    fill = [astype(as_tensors(x, constant_values)[1], x.dtype)] if constant_values != 0 else []
    return apply("pad", _padded, [x, *fill], widths)


def _padded(*arguments: Any) -> Program:
    x, *fill, widths = arguments
    whole = result((size + sum(pair) for size, pair in zip(x.shape, widths, strict=True)), x.dtype)
    loops = loops_over(whole.shape, "abcdefgh")
    filling = [Nest(loops, Access(whole, along(loops)), Access(value, ())) for value in fill]
    corner = dict(enumerate(before for before, _ in widths))
    return Program((x, *fill), (*filling, placed(x, corner, whole)))


@listed(FAMILY)
def tile(x: TensorLike, reps: Counts) -> Tensor:
    """Whole copies of x, so many along each of the last axes."""
    x, times = as_tensor(x), whole_numbers(reps, "reps")
    if len(times) > x.ndim:
        x = reshape(x, (1,) * (len(times) - x.ndim) + x.sizes)
    return apply("tile", repeated, [x], (1,) * (x.ndim - len(times)) + times, True)


@listed(FAMILY)
def repeat(x: TensorLike, repeats: Counts, axis: int | None = None) -> Tensor:
    """Each slice along an axis, or each cell, several times. A list of counts makes it a take."""
    x = as_tensor(x) if axis is not None else reshape(x, -1)
    at, times = axis_in(x, axis or 0, "repeat"), whole_numbers(repeats, "repeats")
    if len(times) == 1:
        return apply("repeat", repeated, [x], (1,) * at + times + (1,) * (x.ndim - at - 1), False)
    if agreed(len(times), x.sizes[at]) is None or min(times, default=0) < 0:
        raise TensorlabError(
            f"repeat of {about(x)}: axis {at} needs {x.sizes[at]} counts, 0 or more."
        )
    return take(x, np.repeat(np.arange(len(times)), times), at)


def repeated(x: Buffer, times: tuple[int, ...], whole: bool) -> Program:
    """With `whole`, 1 2 1 2. Without, 1 1 2 2."""
    if min(times, default=0) < 0:
        raise TensorlabError(f"nothing can be repeated {min(times)} times.")
    own, loops, axes = loops_over(x.shape), list[Loop](), []
    for loop, again in zip(own, loops_over(times, "abcdefgh"), strict=True):
        outer, inner = (again, loop) if whole else (loop, again)
        loops += [outer, inner] if again.size != 1 else [loop]
        both = Index.of(outer.label, inner.size) + Index.of(inner.label)
        axes.append(both if again.size != 1 else Index.of(loop.label))
    shape = (size * n for size, n in zip(x.shape, times, strict=True))
    return one_nest(
        [x], tuple(loops), Access(result(shape, x.dtype), tuple(axes)), Access(x, along(own))
    )
