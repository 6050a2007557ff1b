"""Worker threads for compiling and for kernels, so that the main thread stays interruptible.

They talk through bare locks and queues, which an interrupt cannot leave half changed, and which
still work after the main thread has ended. An executor has neither property.
"""

import contextlib
import ctypes
import functools
import importlib
import logging  # noqa: F401  Numba logs, so a fork must take logging's lock after ours, not before
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar, copy_context
from itertools import islice, repeat
from queue import Empty, SimpleQueue
from types import ModuleType
from typing import Any, TypeVar

import numpy as np

from tensorlab.codegen.cpu.machine import SLICE_CYCLES, cores, thread_count
from tensorlab.runtime.memory import aligned
from tensorlab.runtime.openmp import Team

if sys.platform == "linux":
    _current_core = ctypes.PyDLL(None).sched_getcpu
Result = TypeVar("Result")
Slice = tuple[Callable[[int, int], None], tuple[int, int]]  # what to call, and on which tasks
Inbox = SimpleQueue[Callable[[], None]]
_thread = threading.local()
# Set this to be told, between slices, what fraction of a long kernel has been handed out.
progress: ContextVar[Callable[[float], None] | None] = ContextVar("progress", default=None)
# Set this where each core already has a caller of its own, so that kernels use no helpers.
alone: ContextVar[bool] = ContextVar("alone", default=False)
# Set this where the caller's library has threads that are waiting for work.
team: ContextVar[Team | None] = ContextVar("team", default=None)
_lent_scratch: list[dict[str, np.ndarray]] = []


def lock_that_forks_wait_for() -> contextlib.AbstractContextManager[object]:
    """A forked child has only one thread, so it would inherit the others' work half done."""
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


_compiling = lock_that_forks_wait_for()


@functools.cache
def _helper(number: int, pinned: bool) -> Inbox:
    """Starts a thread that calls whatever is put in its inbox."""
    inbox: Inbox = SimpleQueue()

    def serve() -> None:
        if sys.platform == "linux" and pinned:
            with contextlib.suppress(OSError):  # the process may have lost that core since
                os.sched_setaffinity(0, {number})
        while True:
            inbox.get()()

    threading.Thread(target=serve, name=f"tensorlab-{number}", daemon=True).start()
    return inbox


def _helpers() -> list[Inbox]:
    """Linux tends to wake a thread on the core of the one that woke it, and takes milliseconds to
    move it. So when all cores are used, each has a thread that stays on it."""
    if alone.get():
        return []
    if sys.platform != "linux" or thread_count() != len(cores()):
        return [_helper(number, False) for number in range(thread_count() - 1)]
    here = _current_core()
    return [_helper(core, True) for core in cores() if core != here][: thread_count() - 1]


def _aside(work: Callable[[], Result]) -> Result:
    """Wait for the work to be done on a new thread. An interrupt ends only the waiting."""
    outcome: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()

    def attempt() -> None:
        try:
            outcome.put((work(), None))
        except BaseException as error:
            outcome.put((None, error))

    # Not a daemon, since a process that exits while LLVM is at work can crash.
    threading.Thread(target=attempt, name="tensorlab-aside", daemon=False).start()
    result, error = _awaited(outcome)
    if error:
        raise error
    return result


def _awaited(queue: SimpleQueue[Result]) -> Result:
    """On Windows nothing wakes a thread that waits, so it has to look up to notice Ctrl-C."""
    while True:
        with contextlib.suppress(Empty):
            return queue.get(timeout=0.02)


def compile_aside(compiler: Callable[[], Result]) -> Result:
    """Compile on another thread: on the main one, LLVM can swallow an interrupt."""

    def if_still_wanted() -> Any:
        with _compiling:
            return compiler() if waiting else None

    waiting = True
    try:
        return _aside(if_still_wanted)
    finally:
        waiting = False


def import_aside(module: str) -> ModuleType:
    """For Numba, which takes long to import, and cannot be imported again after an interrupt."""
    return compile_aside(lambda: importlib.import_module(module))


def scratch(cells: int, dtype: np.dtype) -> np.ndarray:
    """This thread's working memory, which starts on a cache line."""
    memory = vars(_thread).get(dtype.char)
    if memory is None or len(memory) < cells:
        memory = vars(_thread)[dtype.char] = aligned(cells, dtype, zeroed=True)
    return memory


def _slices(tasks: int, cycles: float) -> Iterator[tuple[int, int]]:
    """They shrink toward the end, so that threads finish together however late one starts."""
    smallest, largest = (max(1, int(tasks * limit / cycles)) for limit in SLICE_CYCLES)
    first = 0
    while first < tasks:
        size = max(smallest, min(largest, (tasks - first) // (2 * thread_count())))
        yield first, (first := min(first + size, tasks))


def share(run: Callable[[int, int], None], tasks: int, cycles: float) -> None:
    """Call `run(first, last)` on slices of the tasks. An interrupt waits for one slice at most."""
    # Only the slices refer to the arrays, so a helper that is busy elsewhere keeps none alive.
    waiting: Iterator[Slice] = zip(repeat(run), _slices(tasks, cycles))
    taking = threading.Lock()
    errors: list[BaseException] = []

    def take() -> Slice | None:
        with taking:
            return next(waiting, None)

    def work(report: Callable[[float], None] | None = None) -> None:
        for kernel, (first, last) in iter(take, None):
            kernel(first, last)
            if report:
                report(last / tasks)

    def assist(busy: contextlib.AbstractContextManager[object]) -> None:
        with busy:
            try:
                work()
            except BaseException as error:
                errors.append(error)

    def lead() -> None:
        nonlocal waiting
        try:
            work(progress.get())
        finally:
            waiting = iter(())

    def assist_in_team() -> None:
        """Python forgets a foreign thread between calls, so its scratch memory is kept for it."""
        with contextlib.suppress(IndexError):
            vars(_thread).update(_lent_scratch.pop())
        assist(contextlib.nullcontext())
        _lent_scratch.append(dict(vars(_thread)))
        vars(_thread).clear()

    if (lent := team.get()) and 1 < lent.size <= thread_count() and not alone.get():
        lent.run(lead, assist_in_team)
    else:
        spare = islice(_slices(tasks, cycles), 1, None)
        locks = {helper: threading.Lock() for helper, _ in zip(_helpers(), spare, strict=False)}
        try:
            for helper, busy in locks.items():
                helper.put(functools.partial(assist, busy))
            lead()
        finally:
            waiting = iter(())
        for busy in locks.values():
            with busy:  # free at once, unless that helper is in its last slice
                pass
    if errors:
        raise errors[0]


def share_long_tasks(
    run: Callable[[np.ndarray, int, int], None], tasks: int, cycles: float
) -> None:
    """As `share`, where one task is too long to wait for. This thread only waits for Ctrl-C, and
    `run(flag, first, last)` gives up soon after `flag[0, 0]` is set."""
    flag = np.zeros((1, 1), np.int64)

    def unless_interrupted(first: int, last: int) -> None:
        run(flag, first, last)
        if flag[0, 0]:
            raise InterruptedError

    context = copy_context()
    context.run(team.set, None)  # it belongs to this thread
    try:
        _aside(functools.partial(context.run, share, unless_interrupted, tasks, cycles))
    finally:
        flag[0, 0] = 1


def _start_afresh() -> None:
    for known in _helper, cores, thread_count:  # no thread came along, and the child may differ
        known.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)
