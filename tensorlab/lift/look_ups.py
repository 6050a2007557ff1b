"""The primitives whose positions come from other arrays: reading at them, and writing at them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import reduce as fold

from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Const
from tensorlab.lift import views
from tensorlab.lift.algebra import call
from tensorlab.lift.positions import ZERO, Label, Position
from tensorlab.lift.primitives import constant, elementwise, positions
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import BOOL, Array, Reduce, Scattered, Term, looked_up, tabulate
from tensorlab.lift.views import cast as cast
from tensorlab.lift.views import common_shape, stretched

MASKED = (
    "How many cells a mask picks depends on its values, and a program has fixed shapes. "
    "Keep every cell, and choose with `where` or multiply by the mask."
)


def _picking(
    shape: Sequence[int], indices: Mapping[int, Array], first: int
) -> tuple[list[int], Callable[[Sequence[Position]], list[Position]]]:
    """The shape of what some index arrays pick, and where each cell of that comes from."""
    if wrong := [x.dtype for x in indices.values() if x.dtype.kind not in "iu"]:
        raise refusal(f"A position is a whole number, and these are {wrong[0]}.")
    indices = {axis % len(shape): x for axis, x in indices.items()}
    common = common_shape([x.shape for x in indices.values()])
    others = [n for n in range(len(shape)) if n not in indices]

    def source(at: Sequence[Position]) -> list[Position]:
        inside, outside = at[first : first + len(common)], [*at[:first], *at[first + len(common) :]]
        where = dict(zip(others, outside, strict=True))
        for axis, x in indices.items():
            where[axis] = looked_up(x.at(*stretched(x, common, inside)), shape[axis])
        return [where[n] for n in range(len(shape))]

    rest = [shape[n] for n in others]
    return [*rest[:first], *common, *rest[first:]], source


def look_up(array: Array, indices: Mapping[int, Array], at: int) -> Array:
    """The index arrays broadcast together, and their axes come after `at` of the other axes."""
    shape, source = _picking(array.shape, indices, at)
    return tabulate(shape, array.dtype, lambda *cell: array.at(*source(cell)), "look-up")


def advanced(indices: Sequence[Array | None]) -> tuple[dict[int, Array], int]:
    """NumPy's rule: the new axes stay in place if the index arrays are neighbours."""
    own = {axis: x for axis, x in enumerate(indices) if x is not None}
    return own, min(own) if max(own) - min(own) == len(own) - 1 else 0


def indexed(array: Array, indices: Sequence[Array | None]) -> Array:
    return look_up(array, *advanced(indices))


def along(index: Array, axis: int, shape: Sequence[int]) -> dict[int, Array]:
    """Index arrays for every axis: this one for `axis`, and all positions for the others."""
    counting = {n: views.followed(positions(x), len(shape) - n - 1) for n, x in enumerate(shape)}
    return counting | {axis % index.ndim: index}


def take_along(array: Array, index: Array, axis: int) -> Array:
    """As `np.take_along_axis`, which broadcasts the other axes."""
    return look_up(array, along(index, axis, array.shape), 0)


def masked_write(array: Array, mask: Array, axis: int, value: Array) -> Array:
    """The array after `array[mask] = value`, with so many axes before the mask's."""
    if mask.shape != array.shape[axis : axis + mask.ndim]:
        raise refusal(f"A mask of shape {mask.shape} does not fit the shape {array.shape}.")
    after = array.ndim - axis - mask.ndim
    if math.prod(value.shape[: max(value.ndim - after, 0)]) != 1:
        raise refusal(MASKED)
    value = views.reshape(cast(value, array.dtype), value.shape[max(value.ndim - after, 0) :])
    return elementwise("where", views.followed(mask, after), value, array)


def scatter(
    start: Array, indices: Mapping[int, Array], values: Array, at: int, add: bool = True
) -> Array:
    """The reverse of `look_up`. It adds to `start`, or else overwrites, and the last write wins."""
    shape, target = _picking(start.shape, indices, at)
    if 0 in shape:
        return start
    added = views.fitted(values, start.dtype, shape)
    if not add and math.prod(values.shape) == 1:
        hits = scatter(constant(0, POSITION, start.shape), indices, constant(1, POSITION), at)
        hits.role = "hits"
        return elementwise("where", hits, views.fitted(values, start.dtype, ()), start)
    if not add:
        return _overwritten(start, indices, added, at)
    if start.dtype == BOOL:
        return cast(scatter(cast(start, POSITION), indices, added, at), BOOL)

    def cell(*where: Position) -> Term:
        labels = added.loops()
        each = [label.position for label in labels]
        return Scattered(start.at(*where), (*labels,), (*target(each),), added.at(*each))

    return tabulate(start.shape, start.dtype, cell, "scatter")


def _overwritten(start: Array, indices: Mapping[int, Array], values: Array, at: int) -> Array:
    """Each cell finds the last of the writes that reach it, or -1."""
    shape, target = _picking(start.shape, indices, at)
    axes = sorted(axis % start.ndim for axis in indices)
    rank = len(shape) - start.ndim + len(indices)
    sizes = shape[at : at + rank]

    def last_write(*cell: Position) -> Term:
        labels = [Label(size) for size in sizes]
        each = [label.position for label in labels]
        reached = target([*[ZERO] * at, *each, *[ZERO] * (len(shape) - at - rank)])
        tests = (call("equal", reached[n], x) for n, x in zip(axes, cell, strict=True))
        hit = fold(lambda x, y: call("multiply", x, y), tests)
        number = call("where", hit, Position.counting(each, sizes), Const(-1, POSITION))
        return Reduce("max", (*labels,), number)

    last = tabulate([start.shape[n] for n in axes], POSITION, last_write, "reduce")
    last.role = "last"

    def cell(*where: Position) -> Term:
        number = last.at(*(where[n] for n in axes))
        others = [x for n, x in enumerate(where) if n not in axes]
        digits = looked_up(number, math.prod(sizes)).digits(sizes)
        written = call("greater_equal", number, Const(0, POSITION))
        return call(
            "where", written, values.at(*others[:at], *digits, *others[at:]), start.at(*where)
        )

    return tabulate(start.shape, start.dtype, cell, "overwrite")
