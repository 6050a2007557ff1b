"""The cudasim backend: a kernel's own source, run by Python with a generator for each thread.

A thread runs until it must wait for others. Blocks run one after another, and so do a block's
warps between two barriers. Fresh memory holds NaN, and so does the target of a `cp.async` until
it has been waited for, so a cell that is read too early shows in the result.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.codegen.cuda import fragments
from tensorlab.codegen.cuda.geometry import PIECE, VECTOR, WARP, Cells
from tensorlab.codegen.cuda.kernel_printer import cell_dtype
from tensorlab.codegen.cuda.kernels import Kernel, all_source, interpreted, kernels
from tensorlab.codegen.job import HostRun, Job
from tensorlab.common.errors import TensorlabError
from tensorlab.runtime.cuda.preparing import prepared
from tensorlab.runtime.host import KernelCall, on_host

RUNG = "coalesced"
MAX_TERMS = 2_000_000
MAX_THREADS = 2_000_000
BARRIER_COST = 10  # a thread that waits at barriers counts as this many
_WAITS = re.compile(r"^( +)(?=(cuda\.syncthreads|ldmatrix\w*|mma_\w+|swap_lanes)\()", re.MULTILINE)


def status() -> tuple[bool, str]:
    return True, f"a simulator, up to {MAX_TERMS:,} terms"


def source(job: Job) -> str:
    return all_source(kernels(_prepared(job)))


def build(job: Job) -> HostRun:
    job.require_host("cudasim")
    _refuse_above(job.program.terms, MAX_TERMS, "terms")
    written = kernels(job := _prepared(job))
    plans = [kernel.plan for kernel in written]
    work = (p.blocks * p.threads * (1 if isinstance(p, Cells) else BARRIER_COST) for p in plans)
    _refuse_above(sum(work), MAX_THREADS, "threads' worth of work")
    return on_host(
        job, [KernelCall(partial(simulate, x), x.buffers, writes=x.writes) for x in written]
    )


def _prepared(job: Job) -> Job:
    return prepared(replace(job, rung=job.rung or RUNG))


def _refuse_above(amount: int, limit: int, what: str) -> None:
    if amount > limit:
        raise TensorlabError(
            f"This is too large to simulate: {amount:,} {what}, and cudasim takes {limit:,}. "
            "Use smaller sizes, or the cpu or cuda backend."
        )


def simulate(kernel: Kernel, *buffers: np.ndarray) -> None:
    """Launch the kernel on these flat buffers."""
    cuda, pausing = _Cuda(), _WAITS.sub(r"\1yield ", kernel.source) + "    yield from ()\n"
    function = interpreted(replace(kernel, source=pausing), cuda, **cuda.intrinsics())
    cells = [array.view(cell_dtype(x)) for array, x in zip(buffers, kernel.buffers, strict=True)]
    with np.errstate(all="ignore"):
        for block in range(kernel.plan.blocks):
            cuda.run_block(block, [function(*cells) for _ in range(kernel.plan.threads)])


class _Wait(NamedTuple):
    """What a thread yields: a barrier, or an instruction that its warp runs together."""

    line: int
    instruction: Callable[..., np.ndarray] | None = None
    reads: tuple[np.ndarray, ...] = ()  # this lane's part of each operand
    writes: np.ndarray | None = None


def _vector(array: np.ndarray, start: int, cells: int) -> np.ndarray:
    if start % cells or not 0 <= start <= len(array) - cells:
        raise IndexError(f"{cells} cells at {start} of {len(array)} are misaligned or outside.")
    return array[start : start + cells]


def _copy(cells: int, target: np.ndarray, to: int, source: np.ndarray, start: int) -> None:
    _vector(target, to, cells)[:] = _vector(source, start, cells)


def _ldmatrix(transposed: bool, held: np.ndarray, to: int, tile: np.ndarray, start: int) -> _Wait:
    piece = _vector(tile, start, PIECE // tile.itemsize)
    instruction = partial(fragments.ldmatrix, transposed=transposed)
    return _Wait(sys._getframe(1).f_lineno, instruction, (piece,), _vector(held, to, 4))


def _mma(
    kind: str, totals: np.ndarray, c: int, left: np.ndarray, a: int, right: np.ndarray, b: int
) -> _Wait:
    reads = left[a : a + 4], right[b : b + 2], totals[c : c + 4]
    return _Wait(sys._getframe(1).f_lineno, partial(fragments.mma, kind), reads, reads[-1])


def _swap_lanes(values: np.ndarray, place: int) -> _Wait:
    cell = _vector(values, place, 1)
    return _Wait(sys._getframe(1).f_lineno, fragments.swap_lanes, (cell,), cell)


def _unwritten(size: int, dtype: DTypeLike, alignment: int = 0) -> np.ndarray:
    """With every bit set, which is a NaN in any float."""
    byte = 1 if dtype is np.bool_ else 255
    return np.full(size * np.dtype(dtype).itemsize, byte, np.uint8).view(dtype)


def _together(waits: Sequence[_Wait | None]) -> _Wait | None:
    """Where all of these threads wait. None if they have ended."""
    if len({wait and wait.line for wait in waits}) > 1:
        raise RuntimeError("Threads that must meet have stopped at different lines of the kernel.")
    return waits[0]


class _Cuda:
    """Stands in for the `cuda` module."""

    def __init__(self) -> None:
        self.blockIdx, self.threadIdx = SimpleNamespace(x=0), SimpleNamespace(x=0)
        self.shared = SimpleNamespace(array=self._shared_array)
        self.local = SimpleNamespace(array=_unwritten)
        self._shared: dict[int, np.ndarray] = {}
        # For each thread, its groups of copies that are on their way. The last is still open.
        self._groups: dict[int, list[list[tuple[np.ndarray, np.ndarray]]]] = defaultdict(
            lambda: [[]]
        )

    def jit(self, function: Callable[..., None]) -> Callable[..., None]:
        return function

    def syncthreads(self) -> _Wait:
        return _Wait(sys._getframe(1).f_lineno)

    def intrinsics(self) -> dict[str, Callable[..., Any]]:
        return {
            **{f"copy{cells}": partial(_copy, cells) for cells in (2, VECTOR)},
            **{f"cp_async{size}": partial(self._cp_async, size) for size in (4, 8, 16)},
            **{f"mma_{kind}": partial(_mma, kind) for kind in fragments.PER_REGISTER},
            "ldmatrix": partial(_ldmatrix, False),
            "ldmatrix_trans": partial(_ldmatrix, True),
            "swap_lanes": _swap_lanes,
            "commit_group": lambda: self._groups[self.threadIdx.x].append([]),
            "wait_group": self._wait_group,
            "round_tf32": fragments.round_tf32,
        }

    def run_block(self, block: int, threads: list[Iterator[_Wait]]) -> None:
        self.blockIdx.x = block
        self._shared.clear()
        self._groups.clear()
        firsts = range(0, len(threads), WARP)
        while _together([self._run_warp(first, threads[first : first + WARP]) for first in firsts]):
            pass

    def _run_warp(self, first: int, lanes: list[Iterator[_Wait]]) -> _Wait | None:
        """Up to its next barrier, or to its end."""
        while True:
            waits = [next(lane, None) for self.threadIdx.x, lane in enumerate(lanes, first)]
            if not (common := _together(waits)) or not common.instruction:
                return common
            operands = zip(*(wait.reads for wait in waits if wait), strict=True)
            for wait, values in zip(
                waits, common.instruction(*map(np.array, operands)), strict=True
            ):
                assert wait and wait.writes is not None
                wait.writes[:] = values

    def _cp_async(
        self, size: int, tile: np.ndarray, to: int, source: np.ndarray, start: int, inside: bool
    ) -> None:
        """The old cells may go at any moment, and the new ones are certain only after the wait."""
        target = _vector(tile, to, cells := size // tile.itemsize)
        target[:] = _unwritten(cells, tile.dtype)
        values = _vector(source, start, cells) if inside else np.zeros_like(target)
        self._groups[self.threadIdx.x][-1].append((target, values))

    def _wait_group(self, pending: int) -> None:
        groups = self._groups[self.threadIdx.x]
        while len(groups) > pending + 1:
            for target, values in groups.pop(0):
                target[:] = values

    def _shared_array(self, size: int, dtype: DTypeLike, alignment: int = 0) -> np.ndarray:
        """Every thread that reaches one line of the kernel gets the same array."""
        if (line := sys._getframe(1).f_lineno) not in self._shared:
            self._shared[line] = _unwritten(size, dtype)
        return self._shared[line]
