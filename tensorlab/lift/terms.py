"""A lazy array is a shape and a rule that gives the term for any cell, in cells of other arrays."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.call.lifted import Place
from tensorlab.call.operation import Operand
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Const
from tensorlab.lift.positions import Atom, Label, Position
from tensorlab.lift.source import current_place, is_own, warn

BOOL = np.dtype(bool)
_NUMBERS = count()


@dataclass(eq=False, repr=False)
class Array:
    """Its values never change. Without a `cell`, it is an input of the program."""

    shape: tuple[int, ...]
    dtype: np.dtype
    kind: str  # the primitive that made it
    cell: Callable[..., Term] | None = None  # of one Position for each axis
    operands: tuple[Array, ...] = ()  # one for each read in its term
    values: Operand | None = None  # of an input
    labels: tuple[str, ...] = ()  # letters that would suit its axes
    typed: bool = False  # the user wrote those letters
    names: list[str] = field(default_factory=list)  # of variables that held it, outermost first
    passed_as: list[str] = field(default_factory=list)  # parameters that it was passed for
    role: str = ""  # a name for it, if it needs one and has no better
    undo: Callable[[Array], Array] | None = None  # of a view: its operand, had it these values
    custom: bool = False  # it has a backward of its own, as from an autograd.Function
    run: Callable[..., np.ndarray] | None = None  # of an opaque step
    result: Operand | None = None  # of that step, which is computed once if it is asked for
    place: Place | None = field(default_factory=current_place)
    own: bool = field(default_factory=is_own)  # the user asked for it, and not a library's layer
    number: int = field(default_factory=lambda: next(_NUMBERS))  # later than its operands'

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def at(self, *indices: Position | int) -> Read:
        return Read(self, tuple(Position() + index for index in indices))

    def loops(self) -> list[Label]:
        return [Label(size) for size in self.shape]

    def term(self, loops: Sequence[Label]) -> Term:
        positions = [label.position for label in loops]
        return self.cell(*positions) if self.cell else self.at(*positions)

    def __repr__(self) -> str:
        return f"<{self.kind} {self.shape} {self.dtype}>"


@dataclass(frozen=True)
class Read:
    array: Array
    indices: tuple[Position, ...]
    fill: Const | None = None  # what it gives outside the array, if it can get there

    @property
    def dtype(self) -> np.dtype:
        return self.array.dtype


@dataclass(frozen=True)
class Call:
    name: str  # a row of the operator table
    args: tuple[Term, ...]
    dtype: np.dtype


@dataclass(frozen=True)
class Reduce:
    """Its labels are its own, but for a softmax, which keeps them."""

    kind: str
    labels: tuple[Label, ...]
    body: Term

    @property
    def dtype(self) -> np.dtype:
        return POSITION if self.kind.startswith("arg") else self.body.dtype


@dataclass(frozen=True)
class Joined:
    """Pieces end to end, each along a label of its own. It is always a whole line."""

    along: Position
    labels: tuple[Label, ...]
    pieces: tuple[Term, ...]

    @property
    def dtype(self) -> np.dtype:
        return self.pieces[0].dtype


@dataclass(frozen=True)
class Scattered:
    """`start`, with `added` added at `indices` for all values of `labels`. It is a whole line."""

    start: Term
    labels: tuple[Label, ...]
    indices: tuple[Position, ...]
    added: Term

    @property
    def dtype(self) -> np.dtype:
        return self.start.dtype


Term = Read | Call | Reduce | Joined | Scattered | Const | Position


@dataclass(frozen=True)
class LookedUp(Atom):
    """A position that comes from data. A negative one counts from the end."""

    value: Term
    size: int


def looked_up(value: Term, size: int) -> Position:
    """Arithmetic on labels needs no look-up."""
    if (known := as_position(value)) and size and (known + size).within(2 * size):
        return next((x for x in (known, known + size) if x.within(size)), known % size)
    return LookedUp(value, size).position


def as_position(term: Term) -> Position | None:
    if isinstance(term, Const) and term.dtype.kind in "iu":
        return Position(offset=int(term.value.real))
    return term if isinstance(term, Position) else None


def tabulate(
    shape: Sequence[int],
    dtype: DTypeLike,
    cell: Callable[..., Term],
    kind: str = "table of terms",
    labels: Sequence[str] = (),
) -> Array:
    """The array whose cell at some positions is `cell(*positions)`. Every primitive is one."""
    made = Array(tuple(map(int, shape)), np.dtype(dtype), kind, cell, labels=tuple(labels))
    if 0 in made.shape:
        made.cell, made.kind = lambda *_: Const(0, made.dtype), "constant"
    made.operands = tuple(read.array for read in reads(made.term(made.loops())))
    made.typed = bool(labels) and kind == "table of terms"
    return made


def positions_of(term: Term) -> tuple[Position, ...]:
    if isinstance(term, Read | Scattered):
        return term.indices
    if isinstance(term, Reduce) and term.kind == "softmax":
        return tuple(label.position for label in term.labels)
    return (term.along,) if isinstance(term, Joined) else (term,) * isinstance(term, Position)  # type: ignore[return-value]


def parts(term: Term) -> tuple[Term, ...]:
    """The terms just inside it, with those that its positions look up."""
    atoms = (atom for position in positions_of(term) for atom in position.atoms())
    tables = tuple(atom.value for atom in atoms if isinstance(atom, LookedUp))
    match term:
        case Call():
            return term.args
        case Reduce():
            return (term.body,)
        case Joined():
            return term.pieces
        case Scattered():
            return (term.start, *tables, term.added)
    return tables


def walk(term: Term) -> Iterator[Term]:
    yield term
    for part in parts(term):
        yield from walk(part)


def reads(term: Term) -> list[Read]:
    return [part for part in walk(term) if isinstance(part, Read)]


def own_labels(term: Term) -> tuple[Label, ...]:
    keeps = isinstance(term, Reduce) and term.kind == "softmax"
    return term.labels if isinstance(term, Reduce | Joined | Scattered) and not keeps else ()


def free_labels(term: Term) -> dict[Label, None]:
    """Those that its value depends on, from left to right."""
    atoms = (atom for position in positions_of(term) for atom in position.atoms())
    inside = (label for part in parts(term) for label in free_labels(part))
    own = own_labels(term)
    return {x: None for x in (*atoms, *inside) if isinstance(x, Label) and x not in own}


def rebuilt(
    term: Term, new: Callable[[Term], Term], labels: Mapping[Label, Sequence[Label]] = {}
) -> Term:
    """With `new` applied to each of its parts, and each of `labels` split into several."""

    def atom(old: Atom) -> Position:
        if isinstance(old, LookedUp):
            return looked_up(new(old.value), old.size)
        if isinstance(old, Label) and old in labels:
            digits = labels[old]
            return Position.counting([x.position for x in digits], [x.size for x in digits])
        return old.position

    def split(own: Sequence[Label]) -> tuple[Label, ...]:
        return tuple(digit for label in own for digit in labels.get(label, [label]))

    match term:
        case Read():
            return replace(term, indices=tuple(x.mapped(atom) for x in term.indices))
        case Call():
            return replace(term, args=tuple(map(new, term.args)))
        case Reduce():
            return Reduce(term.kind, split(term.labels), new(term.body))
        case Joined():
            return replace(term, pieces=tuple(map(new, term.pieces)))
        case Scattered():
            indices = tuple(x.mapped(atom) for x in term.indices)
            return Scattered(new(term.start), split(term.labels), indices, new(term.added))
        case Position():
            return term.mapped(atom)
    return term


def upstream(result: Array) -> list[Array]:
    """The array and all that it is made from, oldest first."""
    found, waiting = {result}, [result]
    while waiting:
        new = set(waiting.pop().operands) - found
        found |= new
        waiting += new
    return sorted(found, key=lambda array: array.number)


def warn_of_nan(array: Array, rule: str) -> None:
    """For code whose `rule` for NaN is not the notation's, if an input brings one."""
    for source in upstream(array):
        if isinstance(values := source.values, np.ndarray) and np.isnan(values).any():
            warn("nan-differs", f"{rule}, but these lines give NaN, and {source.role} holds one.")
