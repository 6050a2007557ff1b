"""Picking cells. Numbers and slices give a view; lists and masks are looked up, in a copy."""

import operator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.common.errors import TensorlabError, count
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Access, Buffer, Const, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Lookup, Loop, Nest, copying, fresh
from tensorlab.ir.positions import OutOfRange
from tensorlab.ir.program import Program
from tensorlab.ir.symbolic import Size
from tensorlab.tensor.building import (
    Counts,
    about,
    along,
    axis_in,
    broadcast_shape,
    each_cell,
    loops_over,
    one_nest,
    result,
    stretched,
    whole_number,
)
from tensorlab.tensor.creation import TensorLike, as_tensor, open_shape
from tensorlab.tensor.ops.catalogue import listed
from tensorlab.tensor.ops.loopless import without_gradient
from tensorlab.tensor.ops.viewing import reshape
from tensorlab.tensor.planned import apply
from tensorlab.tensor.tensor import Tensor
from tensorlab.transforms.tiling import ceil_div

FAMILY = "Picking cells"
LISTED = "listed"  # in a key, an axis whose positions the next table holds
FLAG = "flag"  # a lone True or False, which is a table of one position or none, and takes no axis
Slice = tuple[int | None, int | None, int | None]  # a slice cannot be a key of the plan cache


@listed(FAMILY)
def index(x: TensorLike, key: object) -> Tensor:
    """`x[key]`, as in NumPy. Numbers, slices, None and ... give a view; lists and masks a copy."""
    x, parts = as_tensor(x), key if type(key) is tuple else (key,)
    if all(map(_is_basic, parts)):
        return apply("index", _indexed, [x], tuple(map(_hashable, parts)), (), view=True)
    return _picked("index", x, parts)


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


def _indexed(x: Buffer, *others: Any) -> Program:
    """`others` are a table for each LISTED and FLAG in the key, the key, and the tables' names."""
    *given, key, names = others
    tables = [replace(table, name=name) for table, name in zip(given, names, strict=True)]
    spare = len(x.shape) - sum(part not in (None, ..., FLAG) for part in key)
    if spare < 0 or key.count(...) > 1:
        has = count(len(x.shape), "axis", "axes")
        raise OutOfRange(f"{x.name} has {has}: too few for these indices, or ... is used twice.")
    # As in NumPy, the tables' axes take the place of their parts if those stand together.
    picks = [n for n, part in enumerate(key) if not (part in (None, ...) or type(part) is tuple)]
    together = bool(picks) and picks[-1] - picks[0] < len(picks)
    at = key.index(...) if ... in key else len(key)
    key = (*key[:at], *[(None, None, None)] * spare, *key[at + 1 :])
    try:
        shared = broadcast_shape(tables) if tables else ()
    except TensorlabError as error:
        raise OutOfRange(error.message) from None
    labels = (loop.label for loop in loops_over((*key, *shared, *tables)))
    over_tables = tuple(Loop(next(labels), size) for size in shared)
    cells = (stretched(table, over_tables) for table in tables)
    loops, axes, lookups, place = list[Loop](), list[Index](), list[Lookup](), 0
    for part in key:
        if part is None:
            loops.append(Loop(next(labels), 1))
        elif isinstance(part, tuple):
            start, step, length = _progression(part, x.shape[len(axes)])
            loops.append(Loop(next(labels), length))
            axes.append(Index.of(loops[-1].label, step) + start)
        elif part == FLAG:
            next(cells)
        elif part == LISTED:
            lookups.append(Lookup(next(labels), next(cells), x.shape[len(axes)]))
            axes.append(Index.of(lookups[-1].label))
        else:
            size, position = x.shape[len(axes)], operator.index(part)
            if position >= size or position < -size:
                raise OutOfRange(f"axis {len(axes)} of {x.name} has no position {position}.")
            axes.append(Index((), position + size if position < 0 else position))
        place = len(loops) if together and isinstance(part, str) else place
    every = (*loops[:place], *over_tables, *loops[place:])
    read = Access(x, tuple(axes))
    return one_nest([x, *tables], every, each_cell(every, x.dtype), read, lookups=tuple(lookups))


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
    """The slices at these positions of an axis, or of the flattened x."""
    x, indices = as_tensor(x), _own(indices)
    if axis is None:
        x, axis = reshape(x, -1), 0
    at = axis_in(x, axis, "take")
    if indices.dtype.kind not in "iu":
        raise TensorlabError(f"take needs whole numbers as positions, not {indices.dtype}.")
    return _picked("take", x, (*[slice(None)] * at, indices))


def _picked(name: str, x: Tensor, parts: tuple[object, ...]) -> Tensor:
    """`x[parts]`, where some parts are lists or masks. A mask is the lists of its true cells."""
    given = [part if _is_basic(part) else _own(part) for part in parts]
    key, tables, axis = list[object](), list[Tensor](), 0
    for part in given:
        if not isinstance(part, Tensor):
            key.append(_hashable(part))
        elif part.dtype.kind in "iu":
            key.append(LISTED)
            tables.append(part)
        elif part.dtype.kind == "b":
            if part.sizes != x.sizes[axis : axis + part.ndim]:
                raise OutOfRange(f"{name} of {about(x)}: a mask {part.shape} does not fit there.")
            key += [LISTED] * part.ndim or [FLAG]
            tables += map(as_tensor, np.nonzero(np.atleast_1d(part.peek())))
        else:
            raise OutOfRange(f"{name} of {about(x)}: a position cannot be of {part.dtype}.")
        axis += x.ndim - sum(map(_axes_taken, given)) if part is ... else _axes_taken(part)
    tables = [table if table.device == x.device else table.to(x.device) for table in tables]
    names = ["A", "R"]  # of x and the result
    for table in tables:
        names.append(fresh(table.name or "the index", names))
    return apply(name, _indexed, [x, *tables], tuple(key), tuple(names[2:]))


def _own(part: Any) -> Tensor:
    """A copy, unless it is a tensor already: the gradient needs it as it is now."""
    if isinstance(part, Tensor) and part.size != 0:
        return part
    array = np.array(part.peek() if isinstance(part, Tensor) else part)
    if array.dtype.kind not in "biufc":
        raise OutOfRange(f"An index is a number, a slice, a list or a mask, not {part!r}.")
    return as_tensor(array.astype(int) if array.size == 0 and array.dtype != bool else array)


def _axes_taken(part: object) -> int:
    if isinstance(part, Tensor):
        return part.ndim if part.dtype.kind == "b" else 1
    return int(part is not None and part is not ...)


@listed(FAMILY)
def sample(
    x: TensorLike, n: int, axis: int = 0, *, seed: int | np.random.Generator | None = None
) -> Tensor:
    """n slices along an axis, drawn with replacement."""
    x, n = as_tensor(x), whole_number(n, "n")
    size = x.sizes[axis_in(x, axis, "sample")]
    if n < 0 or (n and size == 0):
        raise TensorlabError(f"sample of {about(x)}: cannot draw {n} of {size}.")
    return take(
        x, np.random.default_rng(seed).integers(0, 1 if x.array is None else size or 1, n), axis
    )


@listed(FAMILY)
def one_hot(x: TensorLike, depth: int, dtype: DTypeLike = float) -> Tensor:
    """A new last axis of size depth, with 1 at the position that x names and 0 elsewhere."""
    x, depth = without_gradient(as_tensor(x)), whole_number(depth, "depth")
    if x.array is not None:  # a look-up would count a negative class from the end
        classes = x.peek()
        for wrong in classes[(classes < 0) | (classes >= depth) | (classes != classes.real // 1)][
            :1
        ]:
            raise TensorlabError(f"one_hot takes whole numbers from 0 to {depth - 1}, not {wrong}.")
    return apply("one_hot", _one_hot, [x], *open_shape(depth), np.dtype(dtype))


def _one_hot(x: Buffer, depth: int, dtype: np.dtype) -> Program:
    table, casts = x, []
    if x.dtype.kind not in "iu":
        cast = copying(x, table := Buffer("classes", x.shape, POSITION))
        casts.append(replace(cast, body=op("real", cast.body)))
    loops, hot = loops_over(x.shape), Index.of("hot")
    cell = Access(result((*x.shape, depth), dtype), (*along(loops), hot))
    lookup = Lookup("hot", Access(table, along(loops)), depth)
    return Program((x,), (*casts, Nest(loops, cell, Const(1, dtype), lookups=(lookup,))))
