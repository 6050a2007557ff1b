"""What the user's source says while it runs: which line is at work, and what things are called."""

from __future__ import annotations

import inspect
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import takewhile
from types import CodeType, FrameType
from typing import Protocol, Self

from tensorlab.call.lifted import Place
from tensorlab.common.errors import Note, TensorlabError
from tensorlab.ir.nest import fresh

OTHER_ARRAYS = ("scipy", "jax", "tensorflow", "cupy", "pandas", "sklearn")  # they need values
LIBRARIES = (
    "tensorlab",
    "numpy",
    "torch",
    "einops",
    "opt_einsum",
    *OTHER_ARRAYS,
    *sys.stdlib_module_names,
)
_RECORDING: ContextVar[Recording | None] = ContextVar("recording", default=None)
_WARNINGS: ContextVar[dict[Note, None]] = ContextVar("warnings")


class Named(Protocol):
    names: list[str]
    passed_as: list[str]


class Recording:
    """Is open while the user's function runs. `held` gives the array that an object stands for."""

    def __init__(self, held: Callable[[object], Named | None] = lambda _: None) -> None:
        self.held = held
        self.place: Place | None = None
        self.own = True  # the step in hand is not the inside of a library's function
        self.inside: list[FrameType] = []  # the libraries' frames under the user's, innermost first
        self.outside: FrameType | None = None
        self.frames: dict[FrameType, set[tuple[str, Named]]] = {}  # with the names seen in each

    def __enter__(self) -> Self:
        self.outside, self.token = sys._getframe(1), _RECORDING.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        self._read_names([])
        self.inside = []
        _RECORDING.reset(self.token)

    def look(self) -> None:
        """Before each operation. If only a library's code is running, its line has to do."""
        stack = list(self._stack())
        self._blame((frame, frame.f_lineno) for frame in reversed(stack))
        self.inside = list(takewhile(lambda frame: not _is_users(frame), stack))
        self._read_names([frame for frame in stack if _is_users(frame)])

    def at_its_line(self, error: Exception) -> TensorlabError:
        """For an error that has stopped the user's code."""
        if isinstance(error, TensorlabError) and vars(error).get("place"):
            return error
        self._blame(traceback.walk_tb(error.__traceback__))
        kind = f"{type(error).__name__}: " * (not isinstance(error, TensorlabError))
        made = refusal(f"{kind}{str(error).strip()}", self.place)
        made.__cause__ = error
        return made

    def _blame(self, lines: Iterable[tuple[FrameType, int]]) -> None:
        """Take the place from a stack or a traceback, whose innermost frame is the last."""
        ranked = [(_is_users(x), x.f_code.co_name == "forward", x, line) for x, line in lines]
        for *_, frame, line in ([x for x in ranked if x[0]] or [x for x in ranked if x[1]])[-1:]:
            self.place = Place(frame.f_code.co_filename, line)

    def within(self, module: str) -> bool:
        """Whether a function of this module is running."""
        return any(frame.f_globals.get("__name__") == module for frame in self._stack())

    def name_of(self, value: object) -> str | None:
        """A variable of the running code that holds this object."""
        scopes = (x for y in self._stack() if _is_users(y) for x in (y.f_locals, y.f_globals))
        return next((name for scope in scopes for name, x in scope.items() if x is value), None)

    def _stack(self) -> Iterator[FrameType]:
        frame: FrameType | None = sys._getframe()
        while frame and frame is not self.outside:
            yield frame
            frame = frame.f_back

    def _read_names(self, running: list[FrameType]) -> None:
        """A frame that has returned still has its variables, and is read for the last time."""
        for frame in [*(x for x in self.frames if x not in running), *reversed(running)]:
            arrays = ((name, self.held(x)) for name, x in list(frame.f_locals.items()))
            now = [(name, x) for name, x in arrays if x and name.isidentifier() and name != "_"]
            if frame not in self.frames:  # what a function is passed is not named by that
                code = frame.f_code
                passed = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
                self.frames[frame] = {
                    pair for pair in now if pair[0] in (*passed, *code.co_freevars)
                }
                for name, array in self.frames[frame]:
                    array.passed_as.append(name)
            known = {array for _, array in self.frames[frame]}
            for name, array in now:
                if array not in known and name not in array.names:
                    array.names.insert(0, name)
                known.add(array)
            self.frames[frame].update(now)
        self.frames = {frame: self.frames[frame] for frame in running}


def _is_users(frame: FrameType) -> bool:
    return is_users(frame.f_globals, frame.f_code)


def is_users(variables: Mapping[str, object], code: CodeType) -> bool:
    """A user's own file may be called code.py or test.py, as a library is."""
    if (package := str(variables.get("__name__", "")).partition(".")[0]) not in LIBRARIES:
        return True
    installed = (os.path.dirname(os.__file__), "<frozen")
    return package in sys.stdlib_module_names and not code.co_filename.startswith(installed)


def current_place() -> Place | None:
    recording = _RECORDING.get()
    return recording.place if recording else None


def is_own() -> bool:
    recording = _RECORDING.get()
    return recording.own if recording else True


def refusal(message: str, place: Place | None = None) -> TensorlabError:
    """An error that names the user's line."""
    place = place or current_place()
    error = TensorlabError(f"{message}\n{place.quoted}" if place else message)
    vars(error)["place"] = place
    return error


@contextmanager
def warnings_kept() -> Iterator[Iterable[Note]]:
    """Those that `warn` is given meanwhile, each once."""
    token = _WARNINGS.set(notes := dict[Note, None]())
    try:
        yield notes
    finally:
        _WARNINGS.reset(token)


def warn(code: str, message: str) -> None:
    """Of something that the program does otherwise than the line in hand."""
    place = current_place()
    _WARNINGS.get({})[Note(code, f"{place}: " * bool(place) + message, warns=True)] = None


def argument_names(function: Callable[..., object], count: int) -> list[str]:
    """For so many positional arguments. Those with no name of their own are A, B, C and so on."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # a built-in function
        parameters = []
    own = [x.name for x in parameters if x.kind in (x.POSITIONAL_ONLY, x.POSITIONAL_OR_KEYWORD)]
    for n in range(len(own), count):
        own.append(fresh(chr(ord("A") + n % 26), own))
    return own[:count]
