"""Worker threads for compiling and for kernels, so that the main thread can hear Ctrl-C."""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")
_compiling = threading.Lock()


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


def share(run: Callable[[int, int], None], tasks: int, per_slice: int) -> None:
    """Call `run(first, last)` on slices of the tasks. An interrupt waits for one slice at most."""
    starts, stop = iter(range(0, tasks, per_slice)), threading.Event()

    def work() -> None:
        for first in starts:
            if stop.is_set():
                return
            run(first, min(first + per_slice, tasks))

    helpers = [_pool("run").submit(work) for _ in range(thread_count() - 1)]
    try:
        work()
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
