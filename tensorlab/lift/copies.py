"""The primitives that lay cells out anew: joined, padded, repeated, rolled or cut to a triangle."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensorlab.ir.expression import Const
from tensorlab.lift import views
from tensorlab.lift.algebra import call
from tensorlab.lift.positions import ZERO, Label, Position
from tensorlab.lift.primitives import constant, elementwise, positions
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import BOOL, Array, Joined, Term, tabulate
from tensorlab.lift.views import cast as cast

MOST_PIECES = 8  # that one line joins


def concatenate(arrays: Sequence[Array], axis: int) -> Array:
    if not arrays or not arrays[0].ndim:
        raise refusal("There is no axis here to concatenate along.")
    axis, dtype = axis % arrays[0].ndim, np.result_type(*(x.dtype for x in arrays))
    if len({(x.ndim, *x.shape[:axis], *x.shape[axis + 1 :]) for x in arrays}) > 1:
        raise refusal(
            f"The shapes {', '.join(str(x.shape) for x in arrays)} do not fit end to end."
        )
    pieces = [cast(x, dtype) for x in [x for x in arrays if x.shape[axis]] or arrays[:1]]
    while len(pieces) > MOST_PIECES:
        starts = range(0, len(pieces), MOST_PIECES)
        pieces = [concatenate(pieces[n : n + MOST_PIECES], axis) for n in starts]
    if len(pieces) == 1:
        return pieces[0]
    shape = list(pieces[0].shape)
    shape[axis] = sum(x.shape[axis] for x in pieces)

    def chosen(*at: Position) -> Term:
        *cells, term = (x.at(*at[:axis], 0, *at[axis + 1 :]) for x in pieces)
        choice: Term = term
        for n in reversed(range(len(cells))):
            choice = call("where", call("equal", at[axis], ZERO + n), cells[n], choice)
        return choice

    def joined(*at: Position) -> Term:
        own = {Label(x.shape[axis]): x for x in pieces}
        cells = (x.at(*at[:axis], label.position, *at[axis + 1 :]) for label, x in own.items())
        return Joined(at[axis], (*own,), (*cells,))

    if shape[axis] == len(pieces):
        return tabulate(shape, dtype, chosen, "stack")
    made = tabulate(shape, dtype, joined, "concatenate")
    made.role = "joined"
    return made


def stack(arrays: Sequence[Array], axis: int) -> Array:
    return concatenate([views.expand(x, axis) for x in arrays], axis)


def pad(array: Array, widths: Sequence[tuple[int, int]], fill: complex = 0) -> Array:
    """So many cells before and after each axis. A negative number cuts cells off."""
    if not any(before or after for before, after in widths):
        return array
    shape = [n + before + after for n, (before, after) in zip(array.shape, widths, strict=True)]
    filler = constant(fill, array.dtype, shape)
    if 0 in array.shape:
        return filler
    if not isinstance(outside := filler.term(filler.loops()), Const):
        inside = pad(constant(True, BOOL, array.shape), widths)
        return elementwise("where", inside, pad(array, widths), filler)

    def cell(*at: Position) -> Term:
        shifted = (x - before for x, (before, _) in zip(at, widths, strict=True))
        return replace(array.at(*shifted), fill=outside)

    return tabulate(shape, array.dtype, cell, "pad")


def repeated(array: Array, axis: int, times: int, inner: bool = False) -> Array:
    """The whole axis so many times over, or with `inner` each of its cells."""
    if times == 1:
        return array
    before, size, after = array.shape[:axis], array.shape[axis], array.shape[axis + 1 :]
    pair = (size, times) if inner else (times, size)
    wide = views.broadcast(views.expand(array, axis + inner), (*before, *pair, *after))
    return views.reshape(wide, (*before, size * times, *after))


def tiled(array: Array, counts: Sequence[int]) -> Array:
    array = views.at_least(array, len(counts))
    for axis, times in enumerate(counts, array.ndim - len(counts)):
        array = repeated(array, axis, times)
    return array


def rolled(array: Array, axis: int, by: Position | int) -> Array:
    axis %= array.ndim

    def cell(*at: Position) -> Term:
        return array.at(*at[:axis], (at[axis] - by) % array.shape[axis], *at[axis + 1 :])

    return tabulate(array.shape, array.dtype, cell, "slice")


def band(test: str, rows: int, columns: int, offset: int = 0) -> Array:
    """For each cell of a matrix, how its column compares with that of a diagonal."""
    on_diagonal = views.expand(elementwise("add", positions(rows), offset), 1)
    return elementwise(test, positions(columns), on_diagonal)


def triangle(array: Array, lower: bool, offset: int) -> Array:
    """A vector counts as every row of a square."""
    rows, columns = (array.shape * 2)[-2:]
    kept = band("less_equal" if lower else "greater_equal", rows, columns, offset)
    return elementwise("where", kept, array, constant(0, array.dtype))
