"""Run a job again and again, on a named backend or on whichever suits it."""

from collections.abc import Callable
from typing import Any

from tensorlab.backends.job import Job
from tensorlab.backends.registry import backend

# A compile takes about as long as the interpreter needs for this many terms.
TERMS_PER_COMPILE = 500_000
TERMS_PER_CALL = 20  # what the Python backend spends on a call, before any term


def automatic(job: Job, repeated: bool = False) -> str:
    """The backend that "auto" starts with."""
    if any(stored.on_gpu for stored in job.operands):
        return "cuda"
    small = job.program.terms < TERMS_PER_COMPILE // 10 and not repeated
    return "python" if small or not job.compilable else "cpu"


class Runner:
    """Under "auto", small work is interpreted until it has cost as much as a compile would."""

    def __init__(self, job: Job, name: str = "auto") -> None:
        self.job = job
        self.backend = automatic(job) if name == "auto" else name
        self.run: Callable[..., Any] = backend(self.backend).build(job)
        if name == "auto" and self.backend == "python" and job.compilable:
            self._budget = TERMS_PER_COMPILE
            self._interpret, self.run = self.run, self._interpret_for_now

    def _interpret_for_now(self, *arrays: Any) -> Any:
        self._budget -= self.job.program.terms + TERMS_PER_CALL
        if self._budget > 0:
            return self._interpret(*arrays)
        self.run, self.backend = backend("cpu").build(self.job), "cpu"
        return self.run(*arrays)
