"""Worker threads for compiling and for kernels, so that the main thread can hear Ctrl-C."""

import functools
import os
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from typing import TypeVar

import numpy as np

from tensorlab.backends.host import aligned

THREADS_PAY_FROM = 400_000  # processor cycles; waking a thread costs about a quarter of that
Result = TypeVar("Result")
_compiling = threading.Lock()
_thread = threading.local()
# Set this to be told, between slices, what fraction of a long kernel has been handed out.
progress: ContextVar[Callable[[float], None] | None] = ContextVar("progress", default=None)


@functools.cache
def thread_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, int(os.environ.get("TENSORLAB_THREADS") or cores or 1))


@functools.cache
def _pool(purpose: str) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count() if purpose == "run" else 1, f"tensorlab-{purpose}")


def compile_aside(compiler: Callable[[], Result]) -> Result:
    """Compile on another thread: on the main one, LLVM can swallow an interrupt."""

    def locked() -> Result:
        with _compiling:
            return compiler()

    return _pool("compile").submit(locked).result()


def scratch(cells: int, dtype: np.dtype) -> np.ndarray:
    """This thread's working memory, which starts on a cache line."""
    memory = vars(_thread).get(dtype.char)
    if memory is None or len(memory) < cells:
        memory = vars(_thread)[dtype.char] = aligned(cells, dtype, zeroed=True)
    return memory


def _slices(tasks: int, largest: int) -> Iterator[tuple[int, int]]:
    """They shrink toward the end, so that threads finish together however late one starts."""
    first, smallest = 0, max(1, min(largest, tasks // (8 * thread_count())))
    while first < tasks:
        size = max(smallest, min(largest, (tasks - first) // (2 * thread_count())))
        yield first, (first := min(first + size, tasks))


def share(run: Callable[[int, int], None], tasks: int, per_slice: int) -> None:
    """Call `run(first, last)` on slices of the tasks. An interrupt waits for one slice at most."""
    slices = list(_slices(tasks, per_slice))
    waiting, stop = iter(slices), threading.Event()

    def work(report: Callable[[float], None] | None = None) -> None:
        for first, last in waiting:
            if stop.is_set():
                return
            run(first, last)
            if report:
                report(last / tasks)

    helpers = [_pool("run").submit(work) for _ in range(min(thread_count(), len(slices)) - 1)]
    try:
        work(progress.get())
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        stop.set()


def _after_fork() -> None:
    _pool.cache_clear()  # its threads did not come along
    _compiling.release()


if hasattr(os, "register_at_fork"):  # a child must not inherit Numba's compiler lock, held
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_after_fork
    )
