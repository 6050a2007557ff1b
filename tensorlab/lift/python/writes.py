"""All the turns of a statement that writes to an array, as one operation on the whole array."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from functools import reduce as fold

import numpy as np

from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Const
from tensorlab.lift import look_ups, primitives, views
from tensorlab.lift.algebra import TRUE, call, tidied
from tensorlab.lift.positions import ZERO, Atom, Label, Position
from tensorlab.lift.primitives import elementwise
from tensorlab.lift.python.loops import Nesting, across, cells_of, condition, loops_of
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array, LookedUp, Reduce, Scattered, Term, free_labels, tabulate

# The operators whose turns can come in any order, with their reductions.
ACCUMULATING = {"add": "sum", "multiply": "prod", "maximum": "max", "minimum": "min"}


def gathering(name: str, terms: Array) -> tuple[str, Array]:
    """A ufunc that accumulates as a key of ACCUMULATING, with the terms to suit."""
    if name == "subtract":
        return "add", elementwise("negative", terms)
    if name.startswith("bitwise") and terms.dtype != bool:
        raise refusal("In index notation, & and | are for truth values only.")
    return {"bitwise_or": "add", "bitwise_and": "multiply"}.get(name, name), terms


def written(old: Array, target: Array, value: Array, nesting: Nesting, how: str | None) -> Array:
    """`old` after `target`, a view of it, has been given the value on every turn.

    `how` is a key of ACCUMULATING, or None to overwrite.
    """
    if 0 in target.shape:
        return old
    value = across(views.fitted(value, old.dtype, target.shape), nesting)
    if guard := condition(nesting):
        guard = across(views.broadcast(guard, target.shape), nesting)
    names = [*(loop.name for loop in loops_of(nesting)), *[""] * target.ndim]
    write = _Write(old, across(target, nesting), value, guard, names)
    if how != "add" and write.without_repeats(how).solution is None:
        write = write.compared()
    write = write.without_repeats(how)
    turn = write.solution
    covers = turn is not None and all(map(Position.within, turn, write.target.shape))
    if not covers and (how == "add" or (not how and _holds_only(old, 0))):
        return write.scattered()
    return write.merged(how)


@dataclass
class _Write:
    """`value` goes to the cells of `old` that `target` reads, where `guard` holds."""

    old: Array
    target: Array
    value: Array
    guard: Array | None
    names: list[str]  # for the axes of those three

    def cells(self, at: Sequence[Position]) -> list[Position]:
        """`at` can be outside the target. Only a look-up must not follow it there."""
        labels = self.target.loops()
        moved: dict[Atom, Position] = dict(zip(labels, at, strict=True))
        plain = cells_of(self.target, self.old, [x.position for x in labels])
        inside = cells_of(self.target, self.old, [x % y.size for y, x in moved.items()])
        return [
            other
            if any(map(_looks_up, cell.atoms()))
            else cell.mapped(lambda x: moved.get(x, x.position))
            for cell, other in zip(plain, inside, strict=True)
        ]

    @property
    def solution(self) -> list[Position] | None:
        return self.solved([label.position for label in self.old.loops()])

    def solved(self, at: Sequence[Position]) -> list[Position] | None:
        """The only turn that can write to the cell. None if there can be several."""
        labels = self.target.loops()
        known = {label: label.position for label in labels}
        unknown = set(labels)
        for axis in [*range(self.old.ndim)] * 2:
            cell = self.cells([*known.values()])[axis]
            own = [(x, times) for x, times in cell.terms if isinstance(x, Label) and x in unknown]
            rest = at[axis] - cell + Position(tuple(own))
            if not unknown.isdisjoint(free_labels(rest)) or not _count(own):
                continue
            rest += sum(-times * (x.size - 1) for x, times in own if times < 0)
            for label, times in sorted(own, key=lambda term: -abs(term[1])):
                digit, rest = divmod(rest, abs(times))
                known[label] = digit if times > 0 else digit * -1 + (label.size - 1)
                unknown.remove(label)
        return None if unknown else [*known.values()]

    def merged(self, how: str | None) -> Array:
        """Each cell looks for its own turn."""
        old, sizes = self.old, self.target.shape

        def cell(*at: Position) -> Term:
            turn = self.solved(at)
            assert turn is not None
            tests = [call("equal", x, y) for x, y in zip(at, self.cells(turn), strict=True)]
            for position, size in zip(turn, sizes, strict=True):
                tests += [call("less_equal", ZERO, position), call("less", position, ZERO + size)]
            tests += [_padded(self.guard, turn)] if self.guard else []
            new = _padded(self.value, turn)
            if how and not _holds_only(old, neutral(how, old.dtype)):
                new = call(how, old.at(*at), new)
            return call("where", _all(tests), new, old.at(*at))

        labels = [Label(size, name) for size, name in zip(sizes, self.names, strict=True)]
        plain = (x.label for x in self.cells([label.position for label in labels]))
        return tabulate(old.shape, old.dtype, cell, labels=[x.hint if x else "" for x in plain])

    def scattered(self) -> Array:
        """Each turn adds to its own cell."""
        dtype = POSITION if self.old.dtype == bool else self.old.dtype
        start = views.cast(self.old, dtype)
        added = views.cast(_masked(self.value, self.guard, 0), dtype)

        def cell(*at: Position) -> Term:
            labels = tuple(map(Label, added.shape, self.names, map(bool, self.names)))
            turn = [label.position for label in labels]
            # A turn that the guard leaves out can be outside the array. It adds 0 somewhere.
            cells = map(Position.__mod__, self.cells(turn), start.shape)
            return Scattered(start.at(*at), labels, (*cells,), added.at(*turn))

        return views.cast(tabulate(start.shape, dtype, cell, "scatter"), self.old.dtype)

    def without_repeats(self, how: str | None) -> _Write:
        """The axes along which it writes the same cell again are reduced, or else the last wins."""
        labels, target = self.target.loops(), self.target
        used = {x for cell in self.cells([x.position for x in labels]) for x in free_labels(cell)}
        repeats = [n for n, x in enumerate(labels) if x not in used]
        for axis in reversed(repeats):
            target = views.select(target, axis, 0)
        value, guard = self.value, self.guard
        if how:
            value, guard = _gathered(value, guard, repeats, self.names, how), None
        else:
            value, guard = _last(value, guard, repeats)
        names = [name for n, name in enumerate(self.names) if n not in repeats]
        return _Write(self.old, target, value, guard, names)

    def compared(self) -> _Write:
        """Where several turns may meet, each cell tests every turn for whether it writes there."""
        old, rank = self.old, self.target.ndim
        cells = self.cells([x.position for x in self.target.loops()])
        axes = [n for n, cell in enumerate(cells) if not cell.label]
        shape = (*self.target.shape, *(old.shape[n] for n in axes))

        def target(*at: Position) -> Term:
            where = dict(enumerate(self.cells(at[:rank]))) | dict(zip(axes, at[rank:], strict=True))
            return old.at(*where.values())

        def hit(*at: Position) -> Term:
            own = self.cells(at[:rank])
            tests = [call("equal", own[n], x) for n, x in zip(axes, at[rank:], strict=True)]
            return _all([*tests, self.guard.at(*at[:rank]) if self.guard else TRUE])

        value = tabulate(shape, old.dtype, lambda *at: self.value.at(*at[:rank]), "broadcast")
        names = [*self.names, *[""] * len(axes)]
        return _Write(
            old, tabulate(shape, old.dtype, target), value, tabulate(shape, bool, hit), names
        )


def _all(tests: Sequence[Term]) -> Term:
    return fold(partial(call, "multiply"), [TRUE, *tests])


def _looks_up(atom: Atom) -> bool:
    return isinstance(atom, LookedUp) and bool(free_labels(atom.value))


def _count(terms: Sequence[tuple[Label, int]]) -> bool:
    """Whether the labels are digits, so that their sum tells them all."""
    reach = 0
    for label, times in sorted(terms, key=lambda term: abs(term[1])):
        if abs(times) <= reach:
            return False
        reach += abs(times) * (label.size - 1)
    return True


def _padded(array: Array, at: Sequence[Position]) -> Term:
    """Only arithmetic on labels can be padded. Any other position wraps round."""
    plain = (all(isinstance(atom, Label) for atom in x.atoms()) for x in at)
    at = [x if own else x % size for x, size, own in zip(at, array.shape, plain, strict=True)]
    return tidied(replace(array.at(*at), fill=Const(0, array.dtype)))


def neutral(how: str, dtype: np.dtype) -> complex:
    if how in ("add", "multiply") or dtype.kind == "b":
        return how in ("multiply", "minimum")
    if dtype.kind in "iu":
        return np.iinfo(dtype).min if how == "maximum" else np.iinfo(dtype).max
    return -math.inf if how == "maximum" else math.inf


def _holds_only(array: Array, number: complex) -> bool:
    term = array.term(array.loops())
    return isinstance(term, Const) and term.value == number


def _masked(value: Array, guard: Array | None, otherwise: complex) -> Array:
    fill = primitives.constant(otherwise, value.dtype)
    return elementwise("where", guard, value, fill) if guard else value


def _gathered(
    value: Array, guard: Array | None, axes: Sequence[int], names: Sequence[str], how: str
) -> Array:
    """The turns that reach one cell, reduced."""
    terms, kind = _masked(value, guard, neutral(how, value.dtype)), ACCUMULATING[how]
    if value.dtype == bool:
        kind = {"sum": "max", "prod": "min"}.get(kind, kind)

    def cell(*at: Position) -> Term:
        own, kept = {n: Label(terms.shape[n], names[n], bool(names[n])) for n in axes}, iter(at)
        where = (own[n].position if n in own else next(kept) for n in range(terms.ndim))
        return Reduce(kind, (*own.values(),), terms.at(*where))

    shape = [size for n, size in enumerate(terms.shape) if n not in axes]
    return tabulate(shape, terms.dtype, cell, "reduce") if axes else terms


def _last(value: Array, guard: Array | None, axes: Sequence[int]) -> tuple[Array, Array | None]:
    """Of the turns that overwrite one cell, the last."""
    for axis in reversed(axes):
        if guard and value.shape[axis] > 1:
            shape = (-1, *[1] * (value.ndim - axis - 1))
            turns = views.reshape(primitives.positions(value.shape[axis]), shape)
            number = elementwise("where", guard, turns, -1)
            last = primitives.reduce("max", number, [axis], keepdims=True)
            value, guard = (
                look_ups.take_along(value, last, axis),
                elementwise("greater", last, -1),
            )
        value, guard = views.select(value, axis, -1), guard and views.select(guard, axis, -1)
    return value, guard
