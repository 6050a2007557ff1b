"""The memory that the user's arrays share, and the loops and tests that are open around it."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from tensorlab.lift.python.dependence import OVERWRITE, READ, Access, carried
from tensorlab.lift.python.loops import Guard, Loop, Nesting, Unroll, loops_of, varying
from tensorlab.lift.python.writes import written
from tensorlab.lift.restoring import Restoring
from tensorlab.lift.source import Recording, current_place, refusal
from tensorlab.lift.terms import Array
from tensorlab.lift.views import Variable

_TRACE: ContextVar[Trace] = ContextVar("trace")


class Library(Protocol):
    """Does the functions and methods of arrays that are not NumPy's."""

    example: object  # an array of that library

    def attribute(self, tensor: Any, name: str) -> object: ...

    def call(self, function: Any, args: Sequence[Any], named: Mapping[str, Any]) -> object: ...


class Trace:
    """One run of the user's code."""

    def __init__(self, recording: Recording, library: Library | None) -> None:
        self.recording, self.library = recording, library
        self.labels = 0  # how many loops have become one
        self.nesting: tuple[Loop | Guard, ...] = ()
        self.accesses: list[tuple[Memory, Access]] = []  # inside the loops that are open
        self.unrolled = 1  # the turns of the loops that are running turn by turn, multiplied
        self.changed = Restoring()  # the user's objects
        self.may_raise = 0  # how many steps there were that raise an error for some values
        self.wrapped: dict[int, tuple[object, object]] = {}  # arrays that the code came across

    @contextmanager
    def running(self) -> Iterator[None]:
        token = _TRACE.set(self)
        try:
            with self.changed:
                yield
        finally:
            _TRACE.reset(token)

    @contextmanager
    def inside(self, scope: Loop | Guard) -> Iterator[None]:
        """If a loop turns out not to be a label, its writes are taken back."""
        outside, first = self.nesting, len(self.accesses)
        self.nesting = (*outside, scope)
        try:
            yield
            if isinstance(scope, Loop):
                _check(scope, [x for x in self.accesses[first:] if scope not in x[0].nesting])
                self.labels += 1
        except Unroll:
            for memory, access in reversed(self.accesses[first:]):
                memory.variable.assign(access.whole)
            del self.accesses[first:]
            raise
        finally:
            self.nesting = outside
        if not outside:
            self.accesses.clear()

    def since(self, nesting: Nesting) -> Nesting:
        """What has been opened after that."""
        return self.nesting[len(nesting) :]


def current() -> Trace:
    if (trace := _TRACE.get(None)) is None:
        raise refusal("This array stood for another while code was lifted, and has no values.")
    return trace


class Memory:
    def __init__(self, array: Array) -> None:
        self.variable = Variable(array)
        self.nesting: Nesting = current().nesting
        self.name = ""
        self.rivals: list[Memory] = []  # that are the same memory, or not, as the strides decide
        self.widens = False  # it stands for a list, whose items can be of any type
        self.doubtful = False  # a rival has been written to

    def rival(self, other: Memory) -> None:
        for memory in [other, *other.rivals]:
            if memory is not self and memory not in self.rivals:
                self.rivals.append(memory)
                memory.rivals.append(self)

    def read(self, view: Array) -> Array:
        if self.doubtful:
            raise self._doubt()
        self._log(view, READ)
        return view

    def write(self, view: Array, value: Array, how: str | None) -> None:
        """On every turn of the loops that were opened after it was made."""
        self._log(view, how or OVERWRITE)
        new = written(self.variable.array, view, value, current().since(self.nesting), how)
        self.change(lambda: self.variable.assign(new))

    def change(self, assign: Callable[[], None]) -> None:
        if self.doubtful:
            raise self._doubt()
        assign()
        array = self.variable.array
        if self.name and array.cell and self.name not in array.names:
            array.names.insert(0, self.name)
        for rival in self.rivals:
            rival.doubtful = True

    def _log(self, view: Array, how: str) -> None:
        if (trace := current()).nesting:
            access = Access(view, self.variable.array, how, trace.nesting, current_place())
            trace.accesses.append((self, access))

    def _doubt(self) -> Exception:
        return refusal(
            f"{self.name or 'This array'} may share its memory with an array that was written to. "
            "Make one of them a .copy()."
        )


def _check(loop: Loop, accesses: list[tuple[Memory, Access]]) -> None:
    for memory in dict.fromkeys(memory for memory, _ in accesses):
        if memory.doubtful:
            raise memory._doubt()
        if pair := carried(loop, [access for own, access in accesses if own is memory]):
            error = refusal(carries(memory.name or "an array", loop), pair[0].place)
            write = next(x for x in pair if x.how != READ)
            atoms = {atom for cell in write.cells for atom in cell.atoms()}
            inner = loops_of(write.nesting[write.nesting.index(loop) + 1 :])
            whole = write.view.ndim or any(x.atom in atoms for x in inner)
            raise Unroll(loop, error) if whole and not varying(write.view, [loop]) else error


def carries(name: str, loop: Loop) -> str:
    over = f" over {loop.name}" * bool(loop.name)
    return (
        f"The loop{over} carries {name} from one turn to the next, and a line of index notation "
        "computes all its cells at once. It can only add up, multiply, or take a max or a min."
    )
