"""The primitives that compute nothing, and so vanish into the indices. And writing through them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tensorlab.ir.expression import Const
from tensorlab.lift.algebra import call, converted
from tensorlab.lift.positions import ZERO, Position
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array, Term, tabulate

REARRANGING = ("transpose", "reshape")  # each cell is kept, once
ROUNDING = (
    "This rounds to half precision, which index notation cannot say. Leave the cast out, or pass "
    "arguments that are in that dtype already."
)
VIEWS = (*REARRANGING, "broadcast", "slice", "diagonal", "windows")


def _view(
    kind: str,
    array: Array,
    shape: Sequence[int],
    indices: Callable[[list[Position]], Sequence[Position]],
    undo: Callable[[Array], Array] | None = None,
) -> Array:
    made = tabulate(shape, array.dtype, lambda *at: array.at(*indices(list(at))), kind)
    made.undo = undo
    return made


def transpose(array: Array, order: Sequence[int]) -> Array:
    order = [axis % array.ndim for axis in order]
    if order == list(range(array.ndim)):
        return array
    back = [order.index(axis) for axis in range(array.ndim)]
    shape = [array.shape[axis] for axis in order]
    return _view(
        "transpose", array, shape, lambda at: [at[n] for n in back], lambda x: transpose(x, back)
    )


def reshape(array: Array, shape: Sequence[int]) -> Array:
    """In C order. One size may be -1."""
    known = math.prod(size for size in shape if size != -1)
    new = tuple(math.prod(array.shape) // max(known, 1) if n == -1 else int(n) for n in shape)
    if math.prod(new) != math.prod(array.shape):
        raise refusal(f"An array of shape {array.shape} cannot be given the shape {tuple(shape)}.")
    if new == array.shape:
        return array

    def indices(at: list[Position]) -> list[Position]:
        return [
            digit
            for before, after in regrouped(array.shape, new)
            for digit in Position.counting(at[after], new[after]).digits(array.shape[before])
        ]

    return _view("reshape", array, new, indices, lambda x: reshape(x, array.shape))


def regrouped(old: Sequence[int], new: Sequence[int]) -> Iterator[tuple[slice, slice]]:
    """The shortest runs of old axes and of new axes that hold the same cells."""
    i = j = 0
    while i < len(old) and j < len(new):
        m, n = i + 1, j + 1
        while (before := math.prod(old[i:m])) != (after := math.prod(new[j:n])):
            if (m == len(old)) if before < after else (n == len(new)):
                break
            m, n = (m + 1, n) if before < after else (m, n + 1)
        yield slice(i, m), slice(j, n)
        i, j = m, n
    yield slice(i, len(old)), slice(j, len(new))


def expand(array: Array, axis: int) -> Array:
    """With a new axis of size 1."""
    axis %= array.ndim + 1
    shape = (*array.shape[:axis], 1, *array.shape[axis:])
    return _view(
        "reshape", array, shape, lambda at: at[:axis] + at[axis + 1 :], lambda x: select(x, axis, 0)
    )


def at_least(array: Array, ndim: int) -> Array:
    """With axes of size 1 in front, as many as are missing."""
    return reshape(array, (1,) * (ndim - array.ndim) + array.shape)


def followed(array: Array, axes: int) -> Array:
    """With so many axes of size 1 behind."""
    return reshape(array, array.shape + (1,) * axes)


def stretched(array: Array, shape: Sequence[int], at: Sequence[Position]) -> list[Position]:
    """The cell of the array that broadcasting to this shape puts at these positions."""
    first = len(shape) - array.ndim
    triples = zip(array.shape, shape[first:], at[first:], strict=True)
    return [position if own == size else ZERO for own, size, position in triples]


def broadcast(array: Array, shape: Sequence[int]) -> Array:
    if (shape := tuple(shape)) == array.shape:
        return array
    if common_shape([array.shape, shape]) != shape:
        raise refusal(f"An array of shape {array.shape} cannot be broadcast to {shape}.")
    undo = (
        (lambda x: reshape(x, array.shape)) if math.prod(shape) == math.prod(array.shape) else None
    )
    return _view("broadcast", array, shape, lambda at: stretched(array, shape, at), undo)


def fitted(value: Array, dtype: np.dtype, shape: Sequence[int]) -> Array:
    """As it is when it is written to cells of this dtype and shape."""
    while value.ndim > len(shape) and value.shape[0] == 1:
        value = select(value, 0, 0)
    return broadcast(cast(value, dtype), shape)


def common_shape(shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, shapes))
        raise refusal(f"The shapes {listed} cannot be broadcast together.") from None


def sliced(array: Array, axis: int, cells: range) -> Array:
    """`cells` is as `range(size)[start:stop:step]` gives it."""
    axis %= array.ndim
    if cells == range(array.shape[axis]):
        return array

    def indices(at: list[Position]) -> list[Position]:
        return [*at[:axis], at[axis] * cells.step + cells.start, *at[axis + 1 :]]

    shape = (*array.shape[:axis], len(cells), *array.shape[axis + 1 :])
    return _view("slice", array, shape, indices, lambda x: _overwritten(array, axis, cells, x))


def select(array: Array, axis: int, position: int) -> Array:
    """One position of an axis, which is then gone."""
    axis %= array.ndim
    if not -array.shape[axis] <= position < array.shape[axis]:
        raise refusal(f"Position {position} is outside an axis of size {array.shape[axis]}.")
    position %= array.shape[axis]
    return _view(
        "reshape" if array.shape[axis] == 1 else "slice",
        array,
        (*array.shape[:axis], *array.shape[axis + 1 :]),
        lambda at: [*at[:axis], ZERO + position, *at[axis:]],
        lambda x: _overwritten(array, axis, range(position, position + 1), expand(x, axis)),
    )


def diagonal(array: Array, first: int, second: int, offset: int = 0) -> Array:
    """The two axes are gone, and their diagonal is the last axis."""
    first, second = first % array.ndim, second % array.ndim
    down, right = max(-offset, 0), max(offset, 0)
    length = max(min(array.shape[first] - down, array.shape[second] - right), 0)
    others = [n for n in range(array.ndim) if n not in (first, second)]

    def indices(at: list[Position]) -> list[Position]:
        own = dict(zip(others, at, strict=False)) | {first: at[-1] + down, second: at[-1] + right}
        return [own[n] for n in range(array.ndim)]

    def undo(new: Array) -> Array:
        def cell(*at: Position) -> Term:
            along = (at[second] if offset < 0 else at[first]) % length
            on = call("equal", at[first] + offset, at[second])
            return call("where", on, new.at(*(at[n] for n in others), along), array.at(*at))

        return tabulate(array.shape, array.dtype, cell, "overwrite")

    return _view("diagonal", array, [*(array.shape[n] for n in others), length], indices, undo)


def windows(array: Array, axis: int, size: int, step: int = 1, dilation: int = 1) -> Array:
    """The axis counts the windows, and a new last axis goes through each."""
    axis %= array.ndim
    number = (array.shape[axis] - dilation * (size - 1) - 1) // step + 1
    if number < 1:
        raise refusal(f"A window of {size} does not fit an axis of size {array.shape[axis]}.")

    def indices(at: list[Position]) -> list[Position]:
        return [*at[:axis], at[axis] * step + at[-1] * dilation, *at[axis + 1 : -1]]

    shape = (*array.shape[:axis], number, *array.shape[axis + 1 :], size)
    return _view("windows", array, shape, indices)


def strided(array: Array, shape: Sequence[int], steps: Sequence[int], start: int = 0) -> Array:
    """Each axis takes its own steps through the cells, which are counted in C order."""
    last = start + sum(step * (size - 1) for step, size in zip(steps, shape, strict=True))
    if min(steps, default=0) < 0 or last >= math.prod(array.shape):
        raise refusal("These strides lead backwards, or outside the array.")

    def indices(at: list[Position]) -> list[Position]:
        return (Position.sum(map(operator.mul, at, steps)) + start).digits(array.shape)

    return _view("windows", array, shape, indices)


def _overwritten(old: Array, axis: int, cells: range, new: Array) -> Array:
    """The old array, with the new one in these cells of an axis."""
    if len(cells) == old.shape[axis] == 1:
        return new
    if cells.step < 0:
        return _overwritten(old, axis, cells[::-1], sliced(new, axis, range(len(cells))[::-1]))

    skipped, phase = divmod(cells.start, cells.step)

    def cell(*at: Position) -> Term:
        shifted, (steps, between) = at[axis] - cells.start, divmod(at[axis], cells.step)
        inside = call("less_equal", ZERO + skipped, steps)
        inside = call("multiply", inside, call("less", steps, ZERO + skipped + len(cells)))
        inside = call("multiply", inside, call("equal", between, ZERO + phase))
        value = new.at(*at[:axis], (steps - skipped) % len(cells), *at[axis + 1 :])
        if len(cells) == 1:
            inside = call("equal", shifted, ZERO)
        elif cells.step == 1 and new.kind != "constant":
            value = replace(new.at(*at[:axis], shifted, *at[axis + 1 :]), fill=Const(0, new.dtype))
            if old.kind == "constant" and isinstance(fill := old.term(old.loops()), Const):
                return replace(value, fill=fill)
        return call("where", inside, value, old.at(*at))

    return tabulate(old.shape, old.dtype, cell, "overwrite")


class Variable:
    """Memory that the user's code can write to, or a view of such memory."""

    def __init__(self, array: Array) -> None:
        self._array = array
        self._base: Variable | None = None
        self._seen = array  # what the base held when `_array` was made
        self._view: Callable[[Array], Array] = lambda x: x

    def view(self, view: Callable[[Array], Array]) -> Variable:
        """`view` may use only the functions of this file."""
        made = Variable(view(self.array))
        made._base, made._seen, made._view = self, self.array, view
        return made

    @property
    def array(self) -> Array:
        """What it holds now."""
        chain = [self]
        while base := chain[-1]._base:
            chain.append(base)
        for alias, base in zip(chain[-2::-1], chain[::-1], strict=False):
            if alias._seen is not base._array:
                alias._array, alias._seen = alias._view(base._array), base._array
        return self._array

    @property
    def is_view(self) -> bool:
        return self._base is not None

    def widen(self, dtype: np.dtype) -> None:
        """Of memory that is no view."""
        self._array = cast(self._array, dtype)

    def assign(self, value: Array) -> None:
        """The value is broadcast and cast. Every alias sees it."""
        variable, old = self, self.array
        if 0 in old.shape:
            return
        value = fitted(value, old.dtype, old.shape)
        while variable._base:
            while old is not variable._seen:
                if old.undo is None:
                    raise refusal("This writes to a view whose cells share their memory.")
                value, old = old.undo(value), old.operands[0]
            variable = variable._base
        variable._array = value


def cast(array: Array, dtype: np.dtype) -> Array:
    if array.dtype == (dtype := np.dtype(dtype)):
        return array
    if dtype.kind not in "biufc":
        raise refusal(f"Index notation needs numbers, and {dtype} is not numeric.")
    if array.kind == "constant" and isinstance(number := array.term(array.loops()), Const):
        return tabulate(array.shape, dtype, lambda *_: converted(number, dtype), "constant")
    return tabulate(array.shape, dtype, lambda *at: converted(array.at(*at), dtype), "cast")
