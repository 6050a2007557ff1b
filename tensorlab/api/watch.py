"""`tl.watch()`: record the einsums that other code runs."""

from __future__ import annotations

import contextlib
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from tensorlab.api.explanation import Explanation
from tensorlab.api.foreign import FUNCTIONS, ForeignCall, foreign_call, remembered
from tensorlab.api.intercept import Interception
from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Snapshot
from tensorlab.common.errors import printable
from tensorlab.display.html.calls_page import calls_fragment
from tensorlab.display.model.recorded_calls import MOST_ROWS, CallRow, CallTable, Failure
from tensorlab.display.shown import Shown
from tensorlab.display.terminal.calls_table import calls_view
from tensorlab.display.terminal.screen import Screen

ABOUT_DATA = ("integer-wrap", "float-overflow", "nan-source")
# The frames between a compiled function's caller and its einsums, which the user did not write.
FX_GRAPH, GRAPH_RUNNERS = (
    "<eval_with_key>",
    ("torch.fx.", "torch._dynamo.", "torch.nn.modules.module"),
)


class Site(NamedTuple):
    """The calls that make one row: the same line, spec, shapes and dtypes."""

    file: str
    line: int
    call: ForeignCall

    @property
    def place(self) -> str:
        """The cell, as IPython's tracebacks name it, or the file with its folder."""
        shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
        name_of = getattr(shell and shell.compile, "format_code_name", None)  # IPython 7 has none
        if cell := name_of and name_of(self.file):
            return f"{' '.join(cell)}, line {self.line}"
        return printable(f"{PurePath(*PurePath(self.file).parts[-2:])}:{self.line}")


class Call(Explanation):
    """One row of the table: an Explanation that knows where it was called, and how often."""

    def __init__(self, operation: Operation, site: Site) -> None:
        super().__init__(operation)
        self.file, self.line, self.library = site.file, site.line, site.call.library
        self.place = site.place
        self.shapes = [x.shape for x in site.call.examples]
        self.count = 0
        self.seconds = 0.0  # in the library, over all the calls

    @property
    def operands(self) -> tuple[Any, ...]:
        return tuple(np.asarray(x) if isinstance(x, Snapshot) else x for x in super().operands)

    def _row(self) -> CallRow:
        """With the notes that call for a change to the code."""
        codes = (*ABOUT_DATA, *["cheaper-order"] * (not self.operation.options.optimize))
        notes = [note for note in self.notes if note.warns or note.code in codes]
        return CallRow(self.operation, self.place, self.library, self.count, self.seconds, notes)


class Calls(Sequence[Call], Shown):
    """What a watch recorded, with the most FLOPs in all first. It displays as a table."""

    def __init__(self) -> None:
        self._calls: dict[Site, Call] = {}
        self._failures: dict[Site, Failure] = {}

    @property
    def failures(self) -> list[Failure]:
        return list(self._failures.values())

    def __len__(self) -> int:
        return len(self._calls)

    def __iter__(self) -> Iterator[Call]:
        return iter(sorted([*self._calls.values()], key=lambda call: -call.count * call.flops))

    def __getitem__(self, row: Any) -> Any:
        return [*self][row]

    def __rich__(self) -> Screen:
        return Screen(calls_view, self._table())

    def _repr_html_(self) -> str:
        return calls_fragment(self._table())

    def _table(self) -> CallTable:
        rows = [call._row() for call in self[:MOST_ROWS]]
        return CallTable(rows, len(self) - len(rows), self.failures[:MOST_ROWS])


_lock = threading.RLock()
_watching: list[Calls] = []
_this_thread = threading.local()


@contextlib.contextmanager
def watch() -> Iterator[Calls]:
    """Record each einsum of NumPy, PyTorch, JAX, opt_einsum and einops, in any thread.

    No result changes. A call that fails gets tensorlab's diagnosis as a note on its exception.
    """
    calls = Calls()
    try:
        with _lock:
            _watching.append(calls)
            if len(_watching) == 1:
                _interception.start()
        yield calls
    finally:
        with _lock:
            _watching.remove(calls)
            if not _watching:
                _interception.stop()


def _listen(
    library: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Stands in for the library's function. The einsums that it runs in turn are not recorded."""
    if _compiling() or getattr(_this_thread, "inside", False):
        return function(*args, **kwargs)
    _this_thread.inside = True
    try:
        site, operands = None, None
        with contextlib.suppress(Exception):  # an operand can be anything: the library will judge
            site, operands = _before(library, args, kwargs)
        started = time.perf_counter()
        try:
            result = function(*args, **kwargs)
        except Exception as error:
            if site:
                _record_failure(site, _diagnosed(site, error))
            raise
        if site:
            _record(site, operands or site.call.examples, time.perf_counter() - started)
        return result
    finally:
        _this_thread.inside = False


def _compiling() -> bool:
    """Whether torch.compile is reading this code, which must then add nothing to its graph."""
    return "torch.compiler" in sys.modules and sys.modules["torch.compiler"].is_compiling()


def _before(
    library: str, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Site, list[Any] | None]:
    """Where the call is, and on its first visit its operands, which `out` may overwrite."""
    caller = sys._getframe(3)  # above this, the listener and the library's function
    while caller.f_back and (
        caller.f_code.co_filename.startswith(FX_GRAPH)
        or caller.f_globals.get("__name__", "").startswith(GRAPH_RUNNERS)
    ):
        caller = caller.f_back
    call, operands = foreign_call(library, args, kwargs)
    site = Site(caller.f_code.co_filename, caller.f_lineno, call)
    known = all(site in calls._calls for calls in _watching)
    return site, None if known else list(map(remembered, operands, call.examples))


def _record(site: Site, operands: Sequence[Any], seconds: float) -> None:
    with _lock:
        for calls in _watching:
            if site not in calls._calls:
                try:
                    calls._calls[site] = Call(site.call.understood(operands), site)
                except Exception as error:  # the watched program goes on regardless
                    _record_failure(site, f"It ran, but tensorlab cannot explain it. {error}")
                    return
            calls._calls[site].count += 1
            calls._calls[site].seconds += seconds


def _diagnosed(site: Site, error: Exception) -> str:
    """What went wrong. If tensorlab can tell, the exception says so too."""
    with contextlib.suppress(Exception):  # nothing may take the place of the library's exception
        if diagnosis := site.call.diagnosis():
            error.add_note(f"tensorlab: {diagnosis}")
            return diagnosis
    return printable(str(error))


def _record_failure(site: Site, message: str) -> None:
    file, line, call = site
    shapes = [x.shape for x in call.examples]
    failure = Failure(file, line, call.library, call.text, shapes, message, site.place)
    with _lock:
        for calls in _watching:
            calls._failures[site] = failure


_interception = Interception(FUNCTIONS, _listen)
