"""`tl.watch()`: record the einsums and the other products that some code runs."""

from __future__ import annotations

import contextlib
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np

from tensorlab.api.explanation import Explanation
from tensorlab.api.foreign import FUNCTIONS, ForeignCall, Heard, foreign_call, remembered
from tensorlab.api.intercept import RELAY, Interception
from tensorlab.call.lifted import Place
from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Snapshot
from tensorlab.common.errors import printable
from tensorlab.display.html.calls_page import calls_fragment
from tensorlab.display.model.recorded_calls import MOST_ROWS, CallRow, CallTable, Failure
from tensorlab.display.shown import Shown
from tensorlab.display.terminal.calls_table import calls_view
from tensorlab.display.terminal.screen import Screen

ABOUT_DATA = ("integer-wrap", "float-overflow", "nan-source")
# The frames between the user's line and its products, which the user did not write.
GENERATED = re.compile(r"^<eval_with_key>|_aot_autograd.*codegen|torchinductor")
NOT_THE_USERS = ("torch.", "tensorlab.api.watch", "tensorlab.api.aten")


class Site(NamedTuple):
    """The calls that make one row: the same line, spec, shapes and dtypes."""

    file: str
    line: int
    call: ForeignCall

    @property
    def place(self) -> str:
        """The cell, as IPython's tracebacks name it, or the file with its folder."""
        in_file = f"{PurePath(*PurePath(self.file).parts[-2:])}:{self.line}"
        return Place(self.file, self.line).cell or printable(in_file)


class Call(Explanation):
    """One row of a watch: the calls from one line with the same spec, shapes and dtypes.

    It is a `tl.Explanation` of the first of them. An operand of up to 4,096 cells in host memory
    keeps its values, and any other gets made-up ones. `flops` is for one call. For `np.einsum`
    without `optimize`, it counts one nest of loops, as NumPy runs it.

    Attributes:
        file: The file that the call is in.
        line: Its line number.
        place: Both, as the table shows them. In a notebook this names the cell.
        library: "numpy", "torch", "jax", "opt_einsum" or "einops".
        shapes: The shapes of the operands.
        count: How many calls there were.
        seconds: The time inside the library, over all of them. Work on a GPU is not waited for.
    """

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
    """What `tl.watch` recorded: a sequence of rows, with the most FLOPs in all first."""

    def __init__(self) -> None:
        self._calls: dict[Site, Call] = {}
        self._failures: dict[Site, Failure] = {}

    @property
    def flops(self) -> int:
        """The FLOPs of all the calls together.

        For PyTorch's models this agrees with its `FlopCounterMode`, except that the counter takes
        fused attention on a CPU as 0. To compare them, run under `sdpa_kernel(SDPBackend.MATH)`.
        """
        return sum(call.count * call.flops for call in self._calls.values())

    @property
    def failures(self) -> list[Failure]:
        """The calls that raised, each with its `place`, `spec`, `shapes` and `message`."""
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
        return CallTable(rows, len(self) - len(rows), self.failures[:MOST_ROWS], self.flops)


_lock = threading.RLock()
_watching: list[Calls] = []
_this_thread = threading.local()


@contextlib.contextmanager
def watch() -> Iterator[Calls]:
    """Record the einsums that any code runs, inside `with tl.watch() as calls:`.

    It sees the `einsum` of NumPy, PyTorch and JAX, opt_einsum's `contract`, and einops' `einsum`,
    `rearrange`, `reduce` and `repeat`. That holds in every thread, for a name that was imported
    earlier, and for a library that is first imported inside the block. When one watched call makes
    another, only the outer one is recorded. Watches can nest, and leave nothing changed.

    In this thread it also sees PyTorch's matrix products, convolutions and attention, forward and
    backward. A linear layer's bias is left out, and a fused kernel shares its time among its rows
    by their FLOPs. It does not see:

    - NumPy's or JAX's `@`, `matmul` and `dot`.
    - Elementwise work, sums, and einops' layers such as `Rearrange`.
    - PyTorch's products on sparse tensors and on subclasses of its Tensor.
    - The inside of compiled code. Under `jax.jit` a call is recorded once, when it is traced,
      unless its sizes are symbols. Under `torch.compile`, only what the graph still hands to
      PyTorch is.
    - Other processes, such as a data loader's workers.
    """
    calls, outermost = Calls(), not hasattr(_this_thread, "modes")
    try:
        with _lock:
            _watching.append(calls)
            if len(_watching) == 1:
                _interception.start()
        if outermost:
            _this_thread.modes = contextlib.ExitStack()
            if "torch" in sys.modules:
                _hear_pytorch("torch")
        yield calls
    finally:
        if outermost:
            vars(_this_thread).pop("modes", contextlib.ExitStack()).close()
        with _lock:
            _watching.remove(calls)
            if not _watching:
                _interception.stop()


def _hear_pytorch(imported: str) -> None:
    if imported == "torch" and hasattr(_this_thread, "modes"):
        from tensorlab.api.aten import Listening

        _this_thread.modes.enter_context(Listening(_observed))


def _listen(
    library: str, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Stands in for the library's function."""
    if _compiling():
        return function(*args, **kwargs)
    return _observed(
        lambda: [foreign_call(library, function.__name__, args, kwargs)],
        lambda: function(*args, **kwargs),
    )


def _observed(products: Callable[[], list[Heard]], run: Callable[[], Any]) -> Any:
    """Run something and record its products, but not those that it runs in turn."""
    if getattr(_this_thread, "inside", False):
        return run()
    _this_thread.inside = True
    try:
        sites: list[tuple[Site, Sequence[Any]]] = []
        with contextlib.suppress(Exception):  # an operand can be anything: the library will judge
            sites = _before(products())
        started = time.perf_counter()
        try:
            result = run()
        except Exception as error:
            for site, _ in sites[:1]:
                _record_failure(site, _diagnosed(site, error))
            raise
        _record(sites, time.perf_counter() - started)
        return result
    finally:
        _this_thread.inside = False


def _compiling() -> bool:
    """Whether torch.compile is reading this code, which must then add nothing to its graph."""
    return "torch.compiler" in sys.modules and sys.modules["torch.compiler"].is_compiling()


def _before(products: Sequence[Heard]) -> list[tuple[Site, Sequence[Any]]]:
    """Where each is, and on its first visit its operands, which `out` may overwrite."""
    caller = sys._getframe()
    while caller.f_back and (
        caller.f_code is RELAY
        or GENERATED.search(caller.f_code.co_filename)
        or caller.f_globals.get("__name__", "").startswith(NOT_THE_USERS)
    ):
        caller = caller.f_back
    sites: list[tuple[Site, Sequence[Any]]] = []
    for call, operands in products:
        site = Site(caller.f_code.co_filename, caller.f_lineno, call)
        known = all(site in calls._calls for calls in _watching)
        sites.append(
            (site, call.examples if known else [*map(remembered, operands, call.examples)])
        )
    return sites


def _record(sites: Sequence[tuple[Site, Sequence[Any]]], seconds: float) -> None:
    """The products of one fused kernel share its time, by their FLOPs."""
    with _lock:
        for calls in _watching:
            rows = [row for site, operands in sites if (row := _row_for(calls, site, operands))]
            shares = [row.flops + 1 for row in rows] if rows[1:] else [1] * len(rows)
            for row, share in zip(rows, shares, strict=True):
                row.count += 1
                row.seconds += seconds * share / sum(shares)


def _row_for(calls: Calls, site: Site, operands: Sequence[Any]) -> Call | None:
    if (row := calls._calls.get(site)) is None:
        try:
            row = calls._calls[site] = Call(site.call.understood(operands), site)
        except Exception as error:  # the watched program goes on regardless
            _record_failure(site, f"It ran, but tensorlab cannot explain it. {error}")
    return row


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


_interception = Interception(FUNCTIONS, _listen, _hear_pytorch)
