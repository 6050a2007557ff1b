"""The variables of a running function, and what becomes of them in a loop or a branch."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from tensorlab.ir.dtypes import POSITION
from tensorlab.lift import look_ups, primitives, views
from tensorlab.lift.python.loops import (
    Guard,
    Loop,
    Nesting,
    Unroll,
    across,
    condition,
    loops_of,
    varying,
)
from tensorlab.lift.python.memory import carries, current
from tensorlab.lift.python.operators import bits_of
from tensorlab.lift.python.traced import (
    Traced,
    array_of,
    arrays_in,
    is_numeric,
    is_traced,
    is_weak,
    listed,
    position_of,
    promoted,
    traced,
)
from tensorlab.lift.python.writes import gathering, neutral, written
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array


class Unbeaten(float):
    """The infinity from which `max` or `min` starts, and which leaves the dtype to the terms."""


@dataclass(eq=False)
class Binding:
    value: object
    nesting: Nesting  # of the statement that assigned it
    own_list: bool = False  # no other variable can hold this list

    @property
    def ended(self) -> Nesting:
        """The loops and branches round that statement which are over now."""
        return [x for x in self.nesting if x not in current().nesting]


@dataclass
class Turns:
    """What an open loop does to the function's variables."""

    loop: Loop
    assigned: set[str]
    operators: dict[str, str] = field(default_factory=dict)  # that accumulate each
    appended: dict[str, list[object]] = field(default_factory=dict)


class Scope:
    def __init__(self, outer: Scope | Mapping[str, object]) -> None:
        self.outer = outer
        self.bindings: dict[str, Binding] = {}
        self.open: list[Turns] = []

    def __getitem__(self, name: str) -> object:
        binding = self.bindings.get(name)
        if turns := self.carrying(name):
            error = refusal(carries(name, turns.loop))
            whole = binding and (not is_numeric(binding.value) or traced(binding.value).ndim)
            raise Unroll(turns.loop, error) if whole else error
        if binding is None:
            return self.outer[name]
        if not binding.ended:
            return binding.value
        if not is_numeric(binding.value) or condition(binding.ended):
            raise refusal(f"Which turn or branch gave {name} its value cannot be said here.")
        return _on_last_turn(binding.value, loops_of(binding.ended))

    def carrying(self, name: str) -> Turns | None:
        """The outermost loop that assigns the variable, and has not yet done so on this turn."""
        nesting = self.bindings[name].nesting if name in self.bindings else ()
        return next((x for x in self.open if name in x.assigned and x.loop not in nesting), None)

    def assign(self, name: str, value: object, own_list: bool = False) -> None:
        self.bindings[name] = Binding(value, current().nesting, own_list)

    @contextmanager
    def looping(self, loop: Loop, stored: set[str], updated: set[str]) -> Iterator[None]:
        """`+=` changes an array, and not the variable that holds it."""
        before = {name: (x, x.value) for name, x in self.bindings.items()}
        in_place = {name for name, (_, x) in before.items() if is_traced(x) and not x.scalar}
        self.open.append(turns := Turns(loop, stored | (updated - in_place)))
        try:
            with current().inside(loop):
                yield
        except Unroll:
            self.bindings = {name: binding for name, (binding, _) in before.items()}
            for binding, value in before.values():
                binding.value = value
            raise
        finally:
            self.open.pop()
        for name, items in turns.appended.items():
            before[name][1][:] = items  # type: ignore[index]
        for name in turns.operators:
            before[name][0].value = plain(before[name][0].value)

    def _carried(self, name: str, how: str) -> tuple[Turns, Binding]:
        turns, binding = self.carrying(name), self.bindings.get(name)
        assert turns is not None
        if not binding or binding.ended or turns.operators.setdefault(name, how) != how:
            raise refusal(carries(name, turns.loop))
        return turns, binding

    def check_not_shared(self, name: str) -> None:
        """Before `name += term`, which changes an array that other variables may hold too."""
        turns, binding = self.carrying(name), self.bindings.get(name)
        if turns and binding and name not in turns.operators and arrays_in(binding.value):
            raise Unroll(turns.loop, refusal(carries(name, turns.loop)))

    def accumulate(self, name: str, how: str, term: object) -> None:
        """`name += term`, or its like, on every turn since the variable was assigned."""
        if name in self.bindings and not is_numeric(self.bindings[name].value):
            raise needs_python(f"{name} is not a number or an array.")
        old = self.bindings[name].value if name in self.bindings else 0
        if type(old) is Unbeaten:
            old = primitives.constant(neutral(how, promoted(term)), promoted(term))
            old = Traced(old, is_weak(term))
        dtype = promoted(old, term)
        if dtype.kind == "b" and is_weak(old) and is_weak(term) and how in ("add", "multiply"):
            dtype = POSITION
        how, terms = gathering(how, views.cast(array_of(term), dtype))
        again = any(name in x.operators for x in self.open)
        turns, binding = self._carried(name, how)
        wraps = promoted(old).kind in "biu" and promoted(old).itemsize < 8
        if again and wraps and dtype != promoted(old):
            raise Unroll(turns.loop, refusal(f"{name} has another dtype after the first turn."))
        if how == "multiply" and is_weak(old) and is_weak(term) and dtype.kind == "i":
            times = math.prod(x.size for x in loops_of(current().since(binding.nesting)))
            if bits_of(old) + bits_of(term) * times >= 63:
                raise Unroll(turns.loop, refusal(f"{name} outgrows 64 bits. Start it as a float."))
        start = views.cast(array_of(old), dtype)
        start = views.broadcast(start, views.common_shape([start.shape, terms.shape]))
        total = written(start, start, terms, current().since(binding.nesting), how)
        binding.value = _outside(total, name, binding.nesting, is_weak(old) and is_weak(term))

    def choose(self, best: str, how: str, score: object, others: Mapping[str, object]) -> None:
        """The other variables take their values from the first turn that has the best score."""
        _, binding = self._carried(best, how)
        since, array = current().since(binding.nesting), array_of(score)
        if array.ndim or any(
            x not in self.bindings or self.bindings[x].nesting != binding.nesting for x in others
        ):
            raise refusal(carries(best, loops_of(since)[0]))
        old = array_of(binding.value)
        if guard := condition(since):
            array = primitives.elementwise("where", guard, array, old)
        scores, kind = across(array, since), how[:3]
        first = primitives.reduce(f"arg{kind}", scores, range(scores.ndim))
        top = primitives.reduce(kind, scores, range(scores.ndim))
        wins = primitives.elementwise("greater" if kind == "max" else "less", top, old)
        for name, value in others.items():
            _, other = self._carried(name, f"arg{kind} {current().recording.place}")
            each = across(array_of(value), since)
            each = views.reshape(each, (-1, *each.shape[scores.ndim :]))
            new = look_ups.look_up(each, {0: first}, 0)
            if is_numeric(other.value):
                new = primitives.elementwise("where", wins, new, array_of(other.value))
            other.value = _outside(new, name, other.nesting, is_weak(value))

    def holds_blanks(self, name: str) -> bool:
        """Whether it is a list such as `[None] * n`."""
        items = name in self.bindings and self.bindings[name].value
        return type(items) is list and all(x is None for x in items)

    def append(self, name: str, item: object, place: object = None) -> None:
        """With a place, it fills a list of blanks from start to end."""
        turns, binding = self._carried(name, "append")
        since = current().since(binding.nesting)
        own = type(binding.value) is list and (binding.own_list or not binding.nesting)
        if own and place is not None:
            fills = len(binding.value) == turns.loop.size and is_traced(place)  # type: ignore[arg-type]
            own = fills and not since[1:] and position_of(place) == turns.loop.atom.position
        if name in turns.appended or condition(since) or not own or not is_regular(item):
            raise Unroll(turns.loop, refusal(f"{name} must get one array or number on each turn."))
        cells = item if isinstance(item, list | tuple) else ()
        if any(
            is_traced(x) and x.dtype.kind in "biu" and x.dtype != traced(item).dtype for x in cells
        ):
            raise Unroll(turns.loop, refusal(f"{name} must get numbers of one dtype."))
        if is_traced(item):
            item.give_way()
        if is_traced(item) and not item.scalar and not varying(item.variable.array, since):
            raise Unroll(turns.loop, refusal(f"{name} gets one and the same array on each turn."))
        rows = across(array_of(item), since)
        rows = views.reshape(rows, (-1, *rows.shape[len(since) :]))
        rows.names = [name] * name.isidentifier() + rows.names
        earlier = binding.value if place is None else []
        turns.appended[name] = [*earlier, *listed(rows, item, binding.nesting)]  # type: ignore[misc]

    def branched(self, test: Array, before: dict[str, Binding], yes: dict[str, Binding]) -> None:
        """After an `if`, whose `else` has just run. A variable that cannot be merged has ended."""
        no = self.bindings
        for name in {**yes, **no}:
            one, other = yes.get(name), no.get(name)
            if one is other:
                continue
            kept = one is before.get(name) or other is before.get(name)
            if (
                one
                and other
                and all(len(x.ended) == (x is not before.get(name)) for x in (one, other))
            ):
                inside = not kept or not any(
                    name in x.assigned and x.loop not in before[name].nesting for x in self.open
                )
                if inside and (value := merged(test, one.value, other.value)) is not None:
                    self.assign(name, value)
                    if is_traced(value):
                        value.call(name)
                    continue
            no[name] = other if one is before.get(name) else one  # type: ignore[assignment]


def merged(test: Array, yes: object, no: object) -> object:
    """The one or the other. None unless they are arrays of one shape, or tuples of those."""
    if type(yes) is type(no) is tuple and len(yes) == len(no):
        parts = tuple(merged(test, *pair) for pair in zip(yes, no, strict=True))
        return None if any(x is None for x in parts) else parts
    if not (is_numeric(yes) and is_numeric(no)) or traced(yes).shape != traced(no).shape:
        return None
    dtype = promoted(yes, no)
    for number in (x for x in (yes, no) if type(x) is int and dtype.kind in "iu"):
        dtype = dtype if np.iinfo(dtype).min <= number <= np.iinfo(dtype).max else POSITION
    arrays = (views.cast(array_of(x), dtype) for x in (yes, no))
    made = Traced(primitives.elementwise("where", test, *arrays), is_weak(yes) and is_weak(no))
    for other in (x for x in (yes, no) if is_traced(x)):
        made.memory.rival(other.memory)
    return made


def _outside(array: Array, name: str, nesting: Nesting, weak: bool) -> Traced:
    made = Traced(array, weak)
    made.memory.nesting = nesting
    made.call(name)
    return made


def _on_last_turn(value: object, loops: list[Loop]) -> object:
    if not is_traced(value):
        return value
    array = across(value.array, loops)
    for _ in loops:
        array = views.select(array, 0, -1)
    made = value.view_or_copy(lambda _: array)
    made.weak = value.weak
    return plain(made)


def plain(value: object) -> object:
    """A Python number that no argument leads to is worked out."""
    return value.values().item() if is_traced(value) and value.weak and value.known else value


def is_regular(value: object) -> bool:
    """Whether it is an array or a number, or nested lists that would make an array."""
    if not isinstance(value, list | tuple):
        return is_numeric(value)
    return all(map(is_regular, value)) and len(set(map(_shape, value))) == 1


def _shape(value: object) -> tuple[int, ...]:
    if isinstance(value, list | tuple):
        return (len(value), *_shape(value[0]))
    return getattr(value, "shape", ())


def needs_python(why: str) -> Exception:
    """For what can only be done turn by turn, and with every test decided."""
    loops = loops_of(current().nesting)
    return Unroll(loops[-1], refusal(why)) if loops else refusal(why)


@contextmanager
def guarded(test: Array) -> Iterator[None]:
    with current().inside(Guard(test)):
        yield
