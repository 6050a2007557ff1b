"""Picking cells. Numbers and slices give a view; lists and masks go through `take`, a copy."""

import operator
from typing import Any

import numpy as np

from tensorlab.common.errors import TensorlabError, count
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop
from tensorlab.ir.positions import OutOfRange
from tensorlab.ir.program import Program
from tensorlab.ir.symbolic import Size
from tensorlab.tensor.building import (
    Counts,
    about,
    axis_in,
    each_cell,
    loops_over,
    one_nest,
    whole_number,
)
from tensorlab.tensor.creation import TensorLike, as_tensor
from tensorlab.tensor.ops.catalogue import listed
from tensorlab.tensor.ops.loopless import on_host
from tensorlab.tensor.ops.viewing import reshape
from tensorlab.tensor.planned import apply
from tensorlab.tensor.step import Step
from tensorlab.tensor.tensor import Tensor
from tensorlab.transforms.tiling import ceil_div

FAMILY = "Picking cells"
LONG_SLICE = 256  # cells
Slice = tuple[int | None, int | None, int | None]  # a slice cannot be a key of the plan cache


@listed(FAMILY)
def index(x: TensorLike, key: object) -> Tensor:
    """`x[key]`, as in NumPy. Numbers, slices, None and ... give a view; lists and masks a copy."""
    x, parts = as_tensor(x), key if type(key) is tuple else (key,)
    if all(map(_is_basic, parts)):
        return apply("index", _sliced, [x], tuple(map(_hashable, parts)), view=True)
    return _picked("index", x, on_host_key(parts))


def on_host_key(key: object) -> tuple[Any, ...]:
    parts = key if type(key) is tuple else (key,)
    return tuple(part.peek() if isinstance(part, Tensor) else part for part in parts)


def _is_basic(part: object) -> bool:
    number = isinstance(part, int | np.integer) and not isinstance(part, bool)
    return number or part is None or part is ... or isinstance(part, slice)


def _hashable(part: object) -> object:
    if not isinstance(part, slice):
        return part
    ends = part.start, part.stop, part.step
    return tuple(None if end is None else whole_number(end, "Each part of a slice") for end in ends)


def _sliced(x: Buffer, key: tuple[Any, ...]) -> Program:
    spare = len(x.shape) - sum(part is not None and part is not ... for part in key)
    if spare < 0 or key.count(...) > 1:
        has = count(len(x.shape), "axis", "axes")
        raise OutOfRange(f"{x.name} has {has}: too few for these indices, or ... is used twice.")
    at = key.index(...) if ... in key else len(key)
    key = (*key[:at], *[(None, None, None)] * spare, *key[at + 1 :])
    labels = iter(loops_over(key))
    loops: list[Loop] = []
    axes: list[Index] = []
    for part in key:
        if part is None:
            loops.append(Loop(next(labels).label, 1))
        elif isinstance(part, tuple):
            start, step, length = _progression(part, x.shape[len(axes)])
            loops.append(Loop(next(labels).label, length))
            axes.append(Index.of(loops[-1].label, step) + start)
        else:
            size, position = x.shape[len(axes)], operator.index(part)
            if position >= size or position < -size:
                raise OutOfRange(f"axis {len(axes)} of {x.name} has no position {position}.")
            axes.append(Index((), position + size if position < 0 else position))
    return one_nest([x], tuple(loops), each_cell(tuple(loops), x.dtype), Access(x, tuple(axes)))


def _progression(part: Slice, size: Size) -> tuple[Size, int, Size]:
    """The first position, the step and the length. A named size is taken to hold both ends."""
    start, stop, step = part
    if step == 0:
        raise TensorlabError("a slice's step cannot be 0.")
    if isinstance(size, int):
        positions = range(size)[slice(*part)]
        return positions.start if positions else 0, positions.step, len(positions)
    step = step or 1
    first, end = (0, size) if step > 0 else (size - 1, -1)
    first = first if start is None else start + size if start < 0 else start
    end = end if stop is None else stop + size if stop < 0 else stop
    length = ceil_div(end - first, step) if step > 0 else ceil_div(first - end, -step)
    return first, step, max(length, 0)


@listed(FAMILY)
def item(x: TensorLike, position: Counts = ()) -> Tensor:
    """One cell, as a tensor with no axes. A lone number counts the cells in C order."""
    x = as_tensor(x)
    if position == ():
        return reshape(x, ())
    if not isinstance(position, tuple | list):
        return index(reshape(x, -1), whole_number(position, "A position"))
    if len(position) != x.ndim:
        raise TensorlabError(f"item of {about(x)}: {position} is not one cell.")
    return index(x, tuple(whole_number(n, "A position") for n in position))


@listed(FAMILY)
def row(x: TensorLike, i: int) -> Tensor:
    """`x[i:i+1]`: one row, with its axis kept."""
    return index(x, (whole_number(i, "A row"), None))


@listed(FAMILY)
def take(x: TensorLike, indices: TensorLike, axis: int | None = None) -> Tensor:
    """The slices at these positions of an axis, or of the flattened x. It has no loops."""
    x, indices = as_tensor(x), as_tensor(indices)
    if axis is None:
        x, axis = reshape(x, -1), 0
    at = axis_in(x, axis, "take")
    if indices.dtype.kind not in "iu" and indices.size != 0:
        raise TensorlabError(f"take needs whole numbers as positions, not {indices.dtype}.")
    if indices.array is None or x.array is None:
        shape = (*x.sizes[:at], *indices.sizes, *x.sizes[at + 1 :])
        return on_host("take", np.take, [x, indices], shape, x.dtype, lambda *_: x)
    return _picked("take", x, (*[slice(None)] * at, indices.peek().astype(np.intp)))


def _picked(name: str, x: Tensor, key: tuple[Any, ...]) -> Tensor:
    """`x[key]` by NumPy. Its gradient adds the cotangent into place, and that one's picks again."""
    if not all(isinstance(size, int) for size in x.sizes):
        raise TensorlabError(f"Lists and masks need known sizes, not {x.shape}. Use ops.take.")
    key = tuple(part if _is_basic(part) else np.array(part) for part in key)  # they may change
    key = tuple(part.astype(int) if _is_empty_list(part) else part for part in key)
    whole, dtype = x.sizes, x.dtype
    try:
        picked = np.asarray((np.broadcast_to(False, whole) if x.array is None else x.peek())[key])
    except IndexError as error:
        raise OutOfRange(f"{name} of {about(x)}: {error}.") from None

    def placed(values: np.ndarray) -> np.ndarray:
        return _added_at(np.zeros(whole, dtype), key, values)

    def backward(_: Step, __: int, g: Tensor) -> Tensor:
        return on_host(f"gradient of {name}", placed, [g], whole, dtype, picks_again)

    def picks_again(_: Step, __: int, g: Tensor) -> Tensor:
        return _picked(name, g, key)

    return on_host(name, lambda _: picked, [x], picked.shape, dtype, backward)


def _is_empty_list(part: object) -> bool:
    return isinstance(part, np.ndarray) and part.size == 0 and part.dtype != bool


def _added_at(total: np.ndarray, key: tuple[Any, ...], values: np.ndarray) -> np.ndarray:
    """np.add.at goes cell by cell, so long slices are added one whole slice at a time."""
    *before, last = key
    along_axis = isinstance(last, np.ndarray) and last.dtype.kind in "iu"
    along_axis &= all(isinstance(part, slice) and part == slice(None) for part in before)
    if along_axis and values.size >= LONG_SLICE * last.size:
        for place, position in np.ndenumerate(last):
            total[(*before, position)] += values[(*before, *place)]
    else:
        np.add.at(total, key, values)
    return total


@listed(FAMILY)
def sample(
    x: TensorLike, n: int, axis: int = 0, *, seed: int | np.random.Generator | None = None
) -> Tensor:
    """n slices along an axis, drawn with replacement. It has no loops."""
    x, n = as_tensor(x), whole_number(n, "n")
    size = x.sizes[axis_in(x, axis, "sample")]
    if n < 0 or (n and size == 0):
        raise TensorlabError(f"sample of {about(x)}: cannot draw {n} of {size}.")
    return take(
        x, np.random.default_rng(seed).integers(0, 1 if x.array is None else size or 1, n), axis
    )
