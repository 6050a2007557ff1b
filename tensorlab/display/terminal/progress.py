"""A progress bar for work on the cpu backend, which appears only if the work takes a while."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rich.console import Console

from tensorlab.runtime.threads import progress

PATIENCE = 0.7  # seconds


@contextmanager
def showing_progress(console: Console) -> Iterator[None]:
    started, bars = time.monotonic(), list[Any]()

    def report(fraction: float) -> None:
        if not bars and time.monotonic() - started > PATIENCE:
            from rich.progress import Progress

            bars.append(stack.enter_context(Progress(console=console, transient=True)))
            bars[0].add_task("Running", total=1)
        for bar in bars:
            bar.update(bar.task_ids[0], completed=fraction)

    with ExitStack() as stack:
        if console.is_terminal or console.is_jupyter:
            stack.callback(progress.reset, progress.set(report))
        yield
