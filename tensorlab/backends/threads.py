"""Worker threads for compiling and for kernels, so that the main thread can hear Ctrl-C."""

import contextlib
import ctypes
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

from tensorlab.backends.memory import aligned

THREADS_PAY_FROM = 500_000  # processor cycles; waking a thread costs about a quarter of that
# At least enough to repay taking the GIL, and at most about 10 ms, for Ctrl-C.
SLICE_CYCLES = 150_000, 30_000_000
if sys.platform == "linux":
    _current_core = ctypes.PyDLL(None).sched_getcpu
Result = TypeVar("Result")
_compiling = threading.Lock()
_thread = threading.local()
# Set this to be told, between slices, what fraction of a long kernel has been handed out.
progress: ContextVar[Callable[[float], None] | None] = ContextVar("progress", default=None)


@functools.cache
def _cores() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


@functools.cache
def thread_count() -> int:
    return max(1, int(os.environ.get("TENSORLAB_THREADS") or len(_cores())))


@functools.cache
def _worker(name: int | str, core: int | None = None) -> ThreadPoolExecutor:
    def settle() -> None:
        if sys.platform == "linux" and core is not None:
            with contextlib.suppress(OSError):  # the process may have lost that core since
                os.sched_setaffinity(0, {core})

    return ThreadPoolExecutor(1, f"tensorlab-{name}", settle)


def _helpers() -> list[ThreadPoolExecutor]:
    """Linux tends to wake a thread on the core of the one that woke it, and takes milliseconds to
    move it. So when all cores are used, each has a thread that stays on it."""
    if sys.platform != "linux" or thread_count() != len(_cores()):
        return [_worker(number) for number in range(thread_count() - 1)]
    here = _current_core()
    return [_worker(core, core) for core in _cores() if core != here][: thread_count() - 1]


def compile_aside(compiler: Callable[[], Result]) -> Result:
    """Compile on another thread: on the main one, LLVM can swallow an interrupt."""

    def locked() -> Result:
        with _compiling:
            return compiler()

    return _worker("compile").submit(locked).result()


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
    slices = list(_slices(tasks, cycles))
    waiting, stop = iter(slices), threading.Event()

    def work(report: Callable[[float], None] | None = None) -> None:
        for first, last in waiting:
            if stop.is_set():
                return
            run(first, last)
            if report:
                report(last / tasks)

    helpers = [helper.submit(work) for helper in _helpers()[: len(slices) - 1]]
    try:
        work(progress.get())
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        stop.set()


def _after_fork() -> None:
    _worker.cache_clear()  # its threads did not come along
    _compiling.release()


if hasattr(os, "register_at_fork"):  # a child must not inherit Numba's compiler lock, held
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_after_fork
    )
