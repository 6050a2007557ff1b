"""NumPy's square brackets on a lazy array. In a loop, a position can differ from turn to turn."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import EllipsisType
from typing import NamedTuple

from tensorlab.ir.expression import Const
from tensorlab.lift import look_ups, primitives, views
from tensorlab.lift.positions import ZERO, Position
from tensorlab.lift.python.loops import Nesting, Unroll, condition, extremes, loops_of
from tensorlab.lift.python.writes import written
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array, Term, looked_up, tabulate, upstream


class Span(NamedTuple):
    """A slice whose ends are positions."""

    start: Position | None
    stop: Position | None
    step: int


Part = int | slice | Position | Span | Array | EllipsisType | None


@dataclass(frozen=True)
class Key:
    """One part for each axis, and None for each new axis."""

    parts: tuple[Part, ...]
    nesting: Nesting
    together: bool  # the index arrays are neighbours, so their axes stay in place

    @staticmethod
    def of(parts: Sequence[Part], shape: Sequence[int], nesting: Nesting) -> Key:
        ndim = len(shape)
        if (spare := ndim - sum(x is not None and x is not ... for x in parts)) < 0:
            raise refusal(f"There are {ndim - spare} indices here for {ndim} axes.")
        picking = [n for n, x in enumerate(parts) if isinstance(x, int | Position | Array)]
        together = not picking or picking[-1] - picking[0] == len(picking) - 1
        dots = next((n for n, x in enumerate(parts) if x is ...), len(parts))
        own, sizes = [*parts[:dots], *[slice(None)] * spare, *parts[dots + 1 :]], iter(shape)
        for n, part in enumerate(own):
            size = 1 if part is None else next(sizes)
            if isinstance(part, Array) and part.dtype.kind in "iu":
                index = _guarded(part, nesting)
                own[n] = index if index.ndim else looked_up(index.at(), size)
        return Key(tuple(own), nesting, together)

    @property
    def copies(self) -> bool:
        return any(isinstance(x, Array) for x in self.parts)

    @property
    def steps(self) -> bool:
        return any(isinstance(x, slice) and abs(x.step or 1) > 1 for x in self.parts)

    def basic(self, array: Array) -> Array:
        """The view that all but the index arrays give."""
        axis = 0
        for part in self.parts:
            if part is None:
                array = views.expand(array, axis)
            elif isinstance(part, slice):
                array = views.sliced(array, axis, range(array.shape[axis])[part])
            elif isinstance(part, int):
                array = views.select(array, axis, part)
            elif isinstance(part, Position):
                array = self._moving(array, axis, part)
            elif isinstance(part, Span):
                array = self._window(array, axis, part)
            axis += not isinstance(part, int | Position)
        return array

    @property
    def advanced(self) -> tuple[dict[int, Array], int]:
        """The index arrays by the axes of that view, and the place of their own axes."""
        axes = (x for x in self.parts if not isinstance(x, int | Position))
        arrays = {axis: x for axis, x in enumerate(axes) if isinstance(x, Array)}
        return arrays, min(arrays) if self.together else 0

    def picked(self, array: Array) -> Array:
        view = self.basic(array)
        return look_ups.look_up(view, *self.advanced) if self.copies else view

    def _moving(self, array: Array, axis: int, position: Position) -> Array:
        size = array.shape[axis]
        if not position.within(size):
            low, high = extremes(position, self.nesting) or (-1, 0)
            if low < -size or high >= size:
                worst = high if high >= size else low
                raise refusal(f"Position {worst} is outside an axis of size {size}.")
            position = position + size if high < 0 else position % size if low < 0 else position
        return views.select(_along(array, axis, position, 1, 1), axis, 0)

    def _window(self, array: Array, axis: int, span: Span) -> Array:
        start = span.start or ZERO
        length = (span.stop or ZERO + array.shape[axis]) - start
        low, high = extremes(start, self.nesting) or start.bounds
        inside = low >= 0 and 0 <= length.offset <= array.shape[axis] - high
        if length.terms or span.step < 1 or not inside:
            error = refusal(
                "This slice is not equally long on every turn. "
                "Write a loop over its cells, such as sum(x[j] for j in range(i))."
            )
            loops = [x for x in loops_of(self.nesting) if x.atom in start.atoms()]
            raise Unroll(loops[0], error) if loops and not length.terms else error  # a short batch
        return _along(array, axis, start, len(range(0, length.offset, span.step)), span.step)


def _guarded(index: Array, nesting: Nesting) -> Array:
    """`if y[i] != -100` keeps a position from being used, so it may be outside the axis."""
    if not (test := condition(nesting)):
        return index
    tested = any(x.kind == "given" for x in {*upstream(test)}.intersection(upstream(index)))
    return primitives.elementwise("where", test, index, 0) if tested else index


def _along(array: Array, axis: int, start: Position, length: int, step: int) -> Array:
    """Only a turn that a guard leaves out can read outside the array, and that reads 0."""

    def cell(*at: Position) -> Term:
        position = start + at[axis] * step if length > 1 else start
        read = array.at(*at[:axis], position, *at[axis + 1 :])
        inside = position.within(array.shape[axis])
        return read if inside else replace(read, fill=Const(0, array.dtype))

    shape = (*array.shape[:axis], length, *array.shape[axis + 1 :])
    view = tabulate(shape, array.dtype, cell, "slice")
    view.undo = lambda new: written(array, view, new, (), None)
    return view
