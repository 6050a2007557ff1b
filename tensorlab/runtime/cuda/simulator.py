"""The cudasim backend: a kernel's own source, run by Python with a generator for each thread.

A thread runs until it must wait for others. Blocks run one after another, and so do a block's
warps between two barriers. Fresh memory holds NaN, so a cell that is read too early shows.
"""

import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.codegen.cuda.geometry import VECTOR, Cells
from tensorlab.codegen.cuda.kernel_printer import cell_dtype
from tensorlab.codegen.cuda.kernels import Kernel, all_source, interpreted, kernels
from tensorlab.codegen.job import HostRun, Job
from tensorlab.common.errors import TensorlabError
from tensorlab.runtime.cuda.backend import prepared
from tensorlab.runtime.host import KernelCall, on_host

RUNG = "coalesced"
MAX_TERMS = 2_000_000
MAX_THREADS = 2_000_000
BARRIER_COST = 10  # a thread that waits at barriers counts as this many
_WAITS = re.compile(r"^( +)(?=cuda\.syncthreads\()", re.MULTILINE)


def status() -> tuple[bool, str]:
    return True, f"a simulator, up to {MAX_TERMS:,} terms"


def source(job: Job) -> str:
    return all_source(kernels(prepared(job), RUNG))


def build(job: Job) -> HostRun:
    job.require_host("cudasim")
    _refuse_above(job.program.terms, MAX_TERMS, "terms")
    written = kernels(job := prepared(job), RUNG)
    plans = [kernel.plan for kernel in written]
    work = (p.blocks * p.threads * (1 if isinstance(p, Cells) else BARRIER_COST) for p in plans)
    _refuse_above(sum(work), MAX_THREADS, "threads' worth of work")
    return on_host(job, [KernelCall(partial(simulate, x), x.buffers) for x in written])


def _refuse_above(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise TensorlabError(
            f"This is too large to simulate: {amount:,} {what}, and cudasim takes {limit:,}. "
            "Use smaller sizes, or the cpu or cuda backend."
        )


def simulate(kernel: Kernel, *buffers: np.ndarray) -> None:
    """Launch the kernel on these flat buffers."""
    cuda, pausing = _Cuda(), _WAITS.sub(r"\1yield ", kernel.source) + "    yield from ()\n"
    function = interpreted(replace(kernel, source=pausing), cuda, _copy4)
    cells = [array.view(cell_dtype(x)) for array, x in zip(buffers, kernel.buffers, strict=True)]
    with np.errstate(all="ignore"):
        for block in range(kernel.plan.blocks):
            cuda.run_block(block, [function(*cells) for _ in range(kernel.plan.threads)])


def _copy4(target: np.ndarray, to: int, source: np.ndarray, start: int) -> None:
    target[to : to + VECTOR] = source[start : start + VECTOR]


def _unwritten(size: int, dtype: DTypeLike, alignment: int = 0) -> np.ndarray:
    """With every bit set, which is a NaN in any float."""
    return np.full(size * np.dtype(dtype).itemsize, 1 if dtype is np.bool_ else 255, "u1").view(
        dtype
    )


class _Cuda:
    """Stands in for the `cuda` module."""

    def __init__(self) -> None:
        self.blockIdx, self.threadIdx = SimpleNamespace(x=0), SimpleNamespace(x=0)
        self.shared = SimpleNamespace(array=self._shared_array)
        self.local = SimpleNamespace(array=_unwritten)
        self._shared: dict[int, np.ndarray] = {}

    def jit(self, function: Callable[..., None]) -> Callable[..., None]:
        return function

    def syncthreads(self) -> int:
        return sys._getframe(1).f_lineno

    def run_block(self, block: int, threads: list[Iterator[int]]) -> None:
        self.blockIdx.x = block
        self._shared.clear()
        while True:
            stops = set()
            for self.threadIdx.x, thread in enumerate(threads):
                stops.add(next(thread, None))
            if len(stops) > 1:
                raise RuntimeError("The threads of a block do not all reach the same barrier.")
            if stops == {None}:
                return

    def _shared_array(self, size: int, dtype: DTypeLike, alignment: int = 0) -> np.ndarray:
        """Every thread that reaches one line of the kernel gets the same array."""
        if (line := sys._getframe(1).f_lineno) not in self._shared:
            self._shared[line] = _unwritten(size, dtype)
        return self._shared[line]
