"""Run a job again and again, on a named backend or on whichever suits it."""

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from tensorlab.backends.job import Job
from tensorlab.backends.registry import backend
from tensorlab.core.capacity import shortage
from tensorlab.core.errors import TensorlabError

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
        pairs = zip(job.program.inputs, job.operands, strict=True)
        converted = [buffer for buffer, stored in pairs if stored.dtype != buffer.dtype]
        if self.backend != "cuda" and (message := shortage(job.program, converted)):
            # Only when called: a plan that gives a view of a huge mapped file never is.
            self.run: Callable[..., Any] = partial(_refuse, message)
            return
        self.run = backend(self.backend).build(job)
        if name == "auto" and self.backend == "python" and job.compilable:
            self._budget = TERMS_PER_COMPILE
            self._interpret, self.run = self.run, self._interpret_for_now

    def _interpret_for_now(self, *arrays: Any) -> Any:
        self._budget -= self.job.program.terms + TERMS_PER_CALL
        if self._budget > 0:
            return self._interpret(*arrays)
        self.run, self.backend = backend("cpu").build(self.job), "cpu"
        return self.run(*arrays)


def _refuse(message: str, *arrays: Any) -> NoReturn:
    raise TensorlabError(message)
