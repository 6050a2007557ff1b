"""The cudasim backend: the CUDA kernels on Numba's simulator, with a Python thread for each one."""

import sys
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.codegen.cuda.geometry import VECTOR, Cells
from tensorlab.codegen.cuda.kernels import Kernel, all_source, interpreted, kernels
from tensorlab.codegen.job import HostRun, Job
from tensorlab.common.errors import TensorlabError
from tensorlab.runtime.host import KernelCall, on_host
from tensorlab.runtime.threads import import_aside, lock_that_forks_wait_for

RUNG = "coalesced"
MAX_TERMS = 2_000_000
MAX_THREADS = 250_000  # the simulator starts several thousand a second
BARRIER_COST = 10  # a thread that waits at barriers counts as this many
_one_at_a_time = lock_that_forks_wait_for()  # the simulator keeps the running kernel in a global


def status() -> tuple[bool, str]:
    return True, f"Numba's simulator, up to {MAX_TERMS:,} terms"


def source(job: Job) -> str:
    return all_source(kernels(job, RUNG))


def build(job: Job) -> HostRun:
    job.require_host("cudasim")
    _refuse_above(job.program.terms, MAX_TERMS, "terms")
    written = kernels(job, RUNG)
    plans = [kernel.plan for kernel in written]
    work = (p.blocks * p.threads * (1 if isinstance(p, Cells) else BARRIER_COST) for p in plans)
    _refuse_above(sum(work), MAX_THREADS, "threads' worth of work")
    simulate = partial(_simulate, import_aside("numba.cuda.simulator.kernel"))
    return on_host(
        job, [KernelCall(partial(simulate, kernel), kernel.buffers) for kernel in written]
    )


def _refuse_above(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise TensorlabError(
            f"This is too large to simulate: {amount:,} {what}, and cudasim takes {limit:,}. "
            "Use smaller sizes, or the cpu or cuda backend."
        )


def _simulate(simulator: Any, kernel: Kernel, *buffers: np.ndarray) -> None:
    cuda = _SimulatedCuda(simulator._get_kernel_context)
    function = interpreted(kernel, cuda, _copy4)

    def thread() -> None:
        with np.errstate(all="ignore"):
            function(*buffers)

    with _one_at_a_time:
        simulator.FakeCUDAKernel(thread, device=False)[kernel.plan.blocks, kernel.plan.threads]()


def _copy4(target: np.ndarray, to: int, source: np.ndarray, start: int) -> None:
    target[to : to + VECTOR] = source[start : start + VECTOR]


class _SimulatedCuda:
    """The simulator's `cuda` module, but with arrays that accept an alignment, as real ones do."""

    def __init__(self, simulated: Callable[[], Any]) -> None:
        self._simulated = simulated
        self._shared: dict[int, np.ndarray] = {}
        self.shared = SimpleNamespace(array=self._shared_array)
        self.local = SimpleNamespace(array=lambda size, dtype, alignment=0: np.empty(size, dtype))

    def _shared_array(self, size: int, dtype: DTypeLike, alignment: int = 0) -> np.ndarray:
        """Every thread that reaches one line of the kernel gets the same array."""
        return self._shared.setdefault(sys._getframe(1).f_lineno, np.empty(size, dtype))

    def jit(self, function: Callable[..., None]) -> Callable[..., None]:
        return function

    def __getattr__(self, name: str) -> Any:
        return getattr(self._simulated(), name)
