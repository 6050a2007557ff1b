"""A progress bar for work on the cpu backend, which appears only if the work takes a while."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from rich.console import Console
from rich.progress import Progress

from tensorlab.runtime.threads import progress

PATIENCE = 0.7  # seconds


@contextmanager
def showing_progress(console: Console) -> Iterator[None]:
    started, bar = time.monotonic(), Progress(console=console, transient=True)

    def report(fraction: float) -> None:
        if not bar.tasks and time.monotonic() - started > PATIENCE:
            stack.enter_context(bar).add_task("Running", total=1)
        for task in bar.task_ids:
            bar.update(task, completed=fraction)

    with ExitStack() as stack:
        if console.is_terminal or console.is_jupyter:
            stack.callback(progress.reset, progress.set(report))
        yield
