"""The backends by name. Each is imported when it is first asked for, and Numba later still."""

import importlib
from collections.abc import Callable
from typing import Any, Protocol

from tensorlab.codegen.job import Job
from tensorlab.common.errors import TensorlabError, series

BACKENDS = {
    "python": "tensorlab.codegen.python",
    "cpu": "tensorlab.runtime.cpu.backend",
    "cuda": "tensorlab.runtime.cuda.backend",
    "cudasim": "tensorlab.runtime.cuda.simulator",
}


class Backend(Protocol):
    def source(self, job: Job) -> str:
        """The code that `build` runs. Writing it needs no compiler."""

    def build(self, job: Job) -> Callable[..., Any]:
        """A function from the job's operands to a fresh result."""

    def status(self) -> tuple[bool, str]:
        """Whether the backend can run here, and on what, or else how to get it."""


def backend(name: str) -> Backend:
    if name not in BACKENDS:
        choices = series(["auto", *BACKENDS], "or")
        raise TensorlabError(f"There is no backend {name!r}. Choose {choices}.")
    return importlib.import_module(BACKENDS[name])
