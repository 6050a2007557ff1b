"""What the user's code gets in place of a NumPy array."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from numbers import Number
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.ir.dtypes import POSITION
from tensorlab.lift import copies, look_ups, primitives, views
from tensorlab.lift.positions import ZERO, Position
from tensorlab.lift.program import computed
from tensorlab.lift.python.indexing import Key, Part, Span
from tensorlab.lift.python.loops import Nesting, Unroll, formula, varying
from tensorlab.lift.python.memory import Memory, current
from tensorlab.lift.python.writes import gathering
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array, Term, as_position, tabulate, upstream
from tensorlab.lift.views import Variable

PYTHON_TYPES = {"b": bool, "i": int, "u": int, "f": float, "c": complex}


class Traced:
    """An array, a view of one, or a scalar, which is an array with no axes that never changes."""

    __array_priority__ = 100
    gives_copies = False  # to square brackets, as `.flat` does
    row_of: tuple[Traced, int] | None = None

    def __init__(self, array: Array, weak: bool = False, ordered: bool = False) -> None:
        self.memory = Memory(array)
        self.variable = self.memory.variable
        self.shape = array.shape
        self._scalar = not array.ndim
        self.weak = weak  # a Python number, which takes the dtype of the array beside it
        self.ordered = ordered or array.ndim < 2  # it is known to lie in C order with no gaps

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance(x, np.ndarray)` holds, which is how einops chooses its functions."""
        return np.ndarray

    def rows(self, weak: bool) -> Iterator[Traced]:
        """There can be millions, so each gets its memory only if it is used alone."""
        whole = self if self.ndim > 1 else Traced(self.array)
        same = {
            "shape": self.shape[1:],
            "_scalar": self.ndim == 1,
            "weak": weak,
            "ordered": self.ndim < 3,
        }
        for n in range(len(self)):
            row = object.__new__(Traced)
            vars(row).update(same, row_of=(whole, n))
            yield row

    @cached_property
    def _row(self) -> Traced:
        assert self.row_of is not None
        return self.row_of[0][self.row_of[1]]

    @cached_property
    def memory(self) -> Memory:
        return self._row.memory

    @cached_property
    def variable(self) -> Variable:
        return self._row.variable

    @property
    def scalar(self) -> bool:
        """In PyTorch only Python's numbers are, and one cell of a tensor is a view."""
        return self._scalar and (self.weak or not current().library)

    @scalar.setter
    def scalar(self, scalar: bool) -> None:
        self._scalar = scalar

    @property
    def array(self) -> Array:
        """What it holds now."""
        return self.variable.array if self.scalar else self.memory.read(self.variable.array)

    def alias(self, view: Callable[[Array], Array], ordered: bool = False) -> Traced:
        variable = self.variable.view(view)
        made = Traced(variable.array)
        if not self.scalar:
            made.memory, made.variable, made.scalar = self.memory, variable, False
        made.ordered = self.ordered and ordered
        return made

    def view_or_copy(self, view: Callable[[Array], Array]) -> Traced:
        """For where NumPy decides by strides that are not known here."""
        made = Traced(view(self.array))
        made.memory.rival(self.memory)
        return made

    def call(self, name: str) -> None:
        """A variable of this name holds it."""
        array = self.variable.array
        if name == "_" or name[0] == "<":
            return
        if self.variable is self.memory.variable:
            self.memory.name = self.memory.name or name
        if name not in array.names:
            array.names.insert(0, name)

    def give_way(self) -> None:
        """In `y[i] = total`, the line is that of y. The name is kept in case it is read again."""
        if (array := self.variable.array).names and varying(array, current().nesting):
            array.role = array.names[0]
            array.names.clear()

    def __repr__(self) -> str:
        return f"<an array of shape {self.shape} and {self.dtype}, which is being lifted>"

    def __format__(self, _: str) -> str:
        return repr(self)

    # Shape.

    @property
    def dtype(self) -> np.dtype:
        return self.memory.variable.array.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        if not self.shape:
            raise refusal("An array with no axes has no len().")
        return self.shape[0]

    def __iter__(self) -> Iterator[Traced]:
        return (self[n] for n in range(len(self)))

    if TYPE_CHECKING:  # protocols.py gives it an array's methods, and operators.py the operators

        def __getattr__(self, name: str) -> Any: ...

    # Values, which only an array that no argument leads to has.

    @property
    def known(self) -> bool:
        return all(x.kind not in ("given", "turn") for x in upstream(self.variable.array))

    def values(self, need: str = "Python needs the values of an array") -> np.ndarray:
        current().recording.look()
        if self.known:
            values = computed(self.array).copy()
            values.flags.writeable = False  # since nothing here would see a change
            return values
        if any(x.kind == "given" for x in upstream(self.array)):
            raise refusal(f"{need} here, and those depend on the arguments.")
        error = refusal("Python needs a number here, and it differs from turn to turn.")
        raise Unroll(varying(self.array, current().nesting)[0], error)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.values(), dtype, copy=copy or None)

    def __bool__(self) -> bool:
        return bool(self.values("The code branches on an array's values"))

    def __index__(self) -> int:
        return operator.index(self.values()[()])

    def __int__(self) -> int:
        return int(self.values())

    def __float__(self) -> float:
        return float(self.values())

    def __complex__(self) -> complex:
        return complex(self.values())

    def __hash__(self) -> int:
        return hash(self.values()[()])

    @property
    def formula(self) -> Term:
        return formula(self.array.at())

    # Square brackets.

    def _key(self, key: object) -> Key:
        current().recording.look()
        parts = [part for x in (key if type(key) is tuple else (key,)) for part in _parts(x)]
        chosen = Key.of(parts, self.shape, current().nesting)
        nested = type(key) is list and any(isinstance(x, list) for x in key)
        if current().library and (nested or (chosen.copies and not chosen.together)):
            raise refusal("Each library has its own rule for these indices.")
        return chosen

    def __getitem__(self, key: object) -> Traced:
        chosen = self._key(key)
        parts = key if type(key) is tuple else (key,)
        cell = all(isinstance(x, int | Position) for x in chosen.parts)
        cell &= not any(x is ... for x in parts)
        by_array = any(is_traced(x) and not x.scalar for x in parts)  # be it one with no axes
        if chosen.copies or ((cell or by_array or self.gives_copies) and not current().library):
            return Traced(self.memory.read(chosen.picked(self.variable.array)))
        rest = [x for x in chosen.parts if x is not None]
        while rest and isinstance(rest[0], int | Position):
            del rest[0]
        return self.alias(chosen.basic, all(x == slice(None) for x in rest))

    def __setitem__(self, key: object, value: object) -> None:
        if self.scalar:
            raise refusal("A scalar cannot be written to.")
        self._make_room(value)
        *before, last = key if type(key) is tuple and key else (key,)
        whole = all(type(x) is slice and x == slice(None) for x in before)
        masks = whole and is_traced(last) and last.dtype == bool
        if masks and (traced(value).size == 1 or not last.known):
            return self.write(
                look_ups.masked_write(self.array, last.array, len(before), array_of(value))
            )
        return self.write(array_of(value), self._key(key))

    def _make_room(self, value: object) -> None:
        if self.memory.widens:
            self.memory.variable.widen(promoted(self, value))

    def write(self, value: Array, key: Key | None = None, how: str | None = None) -> None:
        """`how` is an operator that accumulates, and counts every time that a cell is picked."""
        old = self.variable.array
        plain = self.variable is self.memory.variable and not (key and key.steps)
        if current().nesting or how or plain:
            return self.memory.write(key.picked(old) if key else old, value, how)
        variable = self.variable.view(key.basic) if key else self.variable
        if key and key.copies:
            indices, at = key.advanced
            value = look_ups.scatter(variable.array, indices, value, at, add=False)
        return self.memory.change(lambda: variable.assign(value))

    def accumulate(self, key: object, how: str, value: object, repeats: bool = False) -> bool:
        """`self[key] += value` with no read of the old cells. False if that would be different."""
        self._make_room(value)
        chosen, dtype = self._key(key), promoted(self, value)
        if (chosen.copies and not repeats) or not np.can_cast(dtype, self.dtype, "same_kind"):
            return False
        how, terms = gathering(how, views.cast(array_of(value), self.dtype))
        self.write(terms, chosen, how)
        return True


def is_traced(value: object) -> TypeGuard[Traced]:
    return type(value) is Traced


def is_numeric(value: object) -> bool:
    return is_traced(value) or isinstance(value, Number | np.bool_)


def is_weak(value: object) -> bool:
    return value.weak if is_traced(value) else type(value) in PYTHON_TYPES.values()


def holds_traced(value: object) -> bool:
    value = [*value.values()] if type(value) is dict else value
    return is_traced(value) or (isinstance(value, list | tuple) and any(map(holds_traced, value)))


def wrapped(value: Any) -> Any:
    """A real array that the code comes across is an operand. It is never written to."""
    if type(value) is not np.ndarray or value.dtype.kind not in "biufc":
        return value
    known = current().wrapped
    if id(value) not in known:
        known[id(value)] = value, standing_for(primitives.table(value), value)
    return known[id(value)][1]


def standing_for(array: Array, value: np.ndarray) -> Traced:
    made = Traced(array, ordered=value.flags.c_contiguous)
    made.scalar, made.memory.nesting = False, ()
    for other, traced in current().wrapped.values():
        if is_traced(traced) and np.may_share_memory(value, other):
            made.memory.rival(traced.memory)
    return made


def traced(value: object) -> Traced:
    value = wrapped(value)
    return value if is_traced(value) else Traced(array_of(value), is_weak(value))


def array_of(value: object) -> Array:
    if is_traced(value := wrapped(value)):
        return value.array
    if isinstance(value, range):
        return primitives.positions(len(value), value.start, value.step)
    if isinstance(value, list | tuple) and holds_traced(value):
        return rows_of(value) or copies.stack([array_of(x) for x in value], 0)
    if isinstance(value, np.ndarray) or (values := np.asarray(value)).dtype.kind not in "biufc":
        if type(value) is int:  # beyond 64 bits
            return primitives.constant(float(value), float)
        raise refusal(f"A {type(value).__name__} cannot be lifted as an array of numbers.")
    return primitives.table(values)


def promoted(*values: object) -> np.dtype:
    """The dtype in which NumPy would combine them."""
    kinds = [kind_of(x if is_numeric(x) else traced(x)) for x in values]
    # Python's own whole numbers do not narrow where NumPy's default does, as in a browser.
    only_ints = {int} <= set(map(type, kinds)) <= {int, bool}
    return POSITION if only_ints else np.result_type(*kinds)


def kind_of(value: Any) -> Any:
    if not is_traced(value):
        return value
    return PYTHON_TYPES[value.dtype.kind]() if value.weak else value.dtype


def number(position: Position) -> int | Traced:
    if not position.terms:
        return position.offset
    return Traced(tabulate((), position.dtype, lambda: position, "positions"), weak=True)


def position_of(value: object) -> Position | None:
    """If it is a whole number, or arithmetic on the turns of loops."""
    return as_position(value.formula) if is_traced(value) else ZERO + operator.index(value)  # type: ignore[arg-type]


def listed(rows: Array, like: object, nesting: Nesting) -> list[object]:
    """A list of the rows, each of the same type as `like`. `rows_of` finds the array again."""
    whole = Traced(rows)
    whole.memory.nesting = nesting
    for source in arrays_in(like):
        whole.memory.rival(source.memory)

    def parts(rows: Traced, like: object) -> list[object]:
        if isinstance(like, list | tuple):
            return [type(like)(parts(row, like[0])) for row in rows]
        return [*rows.rows(is_weak(like))]

    return parts(whole, like)


def arrays_in(value: object) -> list[Traced]:
    if isinstance(value, list | tuple):
        own = value[:1] if value and rows_of(value) else value
        return [array for item in own for array in arrays_in(item)]
    return [value] if is_traced(value) and not value.scalar else []


def rows_of(items: Sequence[object]) -> Array | None:
    """The array whose rows these are, in order."""
    if items and is_traced(first := items[0]) and first.row_of:
        of = first.row_of[0]
        places = (x.row_of if is_traced(x) else None for x in items)
        if len(of) == len(items) and all(
            x and x[0] is of and x[1] == n for n, x in enumerate(places)
        ):
            return of.array
    whole = None
    for n, item in enumerate(items):
        nested = rows_of(item) if isinstance(item, list | tuple) else None
        row = item.array if is_traced(item) else nested
        if row is None or len(row.operands) != 1 or row.kind not in views.VIEWS:
            return None
        whole, labels = whole or row.operands[0], row.loops()
        if whole.shape != (len(items), *row.shape):
            return None
        if row.term(labels) != whole.at(n, *(label.position for label in labels)):
            return None
    return whole


def _parts(part: Any) -> list[Part]:
    if part is None or part is ...:
        return [part]
    if isinstance(part, slice):
        ends = [None if x is None else place_of(x) for x in (part.start, part.stop)]
        step = 1 if part.step is None else operator.index(part.step)
        if any(x and x.terms for x in ends):
            return [Span(ends[0], ends[1], step)]
        start, stop = (x.offset if x else None for x in ends)
        return [slice(start, stop, step)]
    if isinstance(part, int | np.integer) and not isinstance(part, bool):
        return [int(part)]
    index = traced(np.zeros(0, int) if type(part) is list and not part else part)
    if index.dtype == bool:
        if not index.ndim:
            raise refusal("A truth value is not a position.")
        if any(x.kind == "given" for x in upstream(index.array)):
            raise refusal(look_ups.MASKED)
        return [primitives.table(x) for x in np.nonzero(index.values())]
    if index.ndim or index.dtype.kind not in "iu" or not (position := position_of(index)):
        return [index.array]
    return [position if position.terms else position.offset]


def place_of(value: Any) -> Position:
    return position_of(value) or ZERO + operator.index(value)
