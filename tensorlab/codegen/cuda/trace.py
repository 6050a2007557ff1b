"""Follow a kernel's threads through its real source, and record every address that they touch.

No index depends on a value or on another thread, so the threads can run one after another, on
arrays that hold nothing.
"""

import builtins
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.codegen.cuda.fragments import PER_REGISTER
from tensorlab.codegen.cuda.geometry import PIECE, VECTOR
from tensorlab.codegen.cuda.kernel_printer import cell_dtype
from tensorlab.codegen.cuda.kernels import Kernel, interpreted

NEVER = sys.maxsize


class Memory(NamedTuple):
    """An array in global or shared memory."""

    line: int  # where a shared array is declared; 0 for global memory
    place: int  # which argument of the kernel a global array is
    size: int
    itemsize: int


class Touch(NamedTuple):
    thread: int
    memory: Memory
    address: int  # in cells
    width: int  # in cells
    write: bool
    line: int
    ordinal: int  # tells apart the accesses on one line
    turns: tuple[int, ...]  # of the loops around it: a warp makes equal touches together
    barriers: int  # how many the thread has passed
    flying: int = 0  # how many more it passes before it has waited for this cp.async


def trace(
    kernel: Kernel, block: int, threads: Iterable[int], turns: int | None = None
) -> list[Touch]:
    """With `turns`, every loop stops after so many, which makes the time independent of sizes."""
    tracer = _Tracer(block, turns)
    function = interpreted(kernel, tracer, tracer.copy4, range=tracer.range, **tracer.warp)
    arrays = [
        _Array(tracer, cell_dtype(x), Memory(0, place, x.size, x.in_memory.itemsize))
        for place, x in enumerate(kernel.buffers)
    ]
    with np.errstate(all="ignore"):
        for thread in threads:
            tracer.threadIdx.x, tracer.barriers = thread, 0
            tracer.groups = [[]]
            function(*arrays)
    return tracer.touches


class _Array:
    def __init__(self, tracer: "_Tracer", dtype: DTypeLike, memory: Memory | None) -> None:
        self.tracer, self.zero, self.memory = tracer, np.dtype(dtype).type(0), memory

    def __getitem__(self, address: int) -> np.generic:
        self.tracer.record(self, address, 1, write=False)
        return self.zero

    def __setitem__(self, address: int, value: object) -> None:
        self.tracer.record(self, address, 1, write=True)


class _Tracer:
    """Stands in for the `cuda` module."""

    def __init__(self, block: int, turns: int | None) -> None:
        self.blockIdx, self.threadIdx = SimpleNamespace(x=block), SimpleNamespace(x=0)
        self.shared = SimpleNamespace(array=self._shared_array)
        self.local = SimpleNamespace(array=lambda _, dtype, **__: _Array(self, dtype, None))
        self.most_turns = turns
        self.turns: list[int] = []
        self.barriers = 0
        self.seen: Counter[object] = Counter()
        self.touches: list[Touch] = []
        self.groups: list[list[int]] = [[]]  # of copies on their way, as places among the touches
        self.copy4 = partial(self.copy, VECTOR)
        self.warp = {
            **{f"cp_async{size}": partial(self.cp_async, size) for size in (4, 8, 16)},
            **dict.fromkeys(["ldmatrix", "ldmatrix_trans"], self.ldmatrix),
            **dict.fromkeys([*(f"mma_{x}" for x in PER_REGISTER), "round_tf32"], lambda *_: None),
            "swap_lanes": lambda *_: None,
            "copy2": partial(self.copy, 2),
            "commit_group": lambda: self.groups.append([]),
            "wait_group": self.wait_group,
        }

    def jit(self, function: Callable[..., None]) -> Callable[..., None]:
        return function

    def syncthreads(self) -> None:
        self.barriers += 1

    def range(self, count: int) -> Iterator[int]:
        self.turns.append(0)
        for turn in builtins.range(count)[: self.most_turns]:
            self.turns[-1] = turn
            yield turn
        self.turns.pop()

    def copy(self, cells: int, target: _Array, to: int, source: _Array, start: int) -> None:
        self.record(source, start, cells, write=False)
        self.record(target, to, cells, write=True)

    def cp_async(
        self, size: int, tile: _Array, to: int, source: _Array, start: int, inside: bool
    ) -> None:
        self.record(tile, to, size // tile.zero.itemsize, write=True)
        self.touches[-1] = self.touches[-1]._replace(flying=NEVER)
        self.groups[-1].append(len(self.touches) - 1)
        if inside:
            self.record(source, start, size // tile.zero.itemsize, write=False)

    def wait_group(self, pending: int) -> None:
        while len(self.groups) > pending + 1:
            for place in self.groups.pop(0):
                touch = self.touches[place]
                self.touches[place] = touch._replace(flying=self.barriers - touch.barriers)

    def ldmatrix(self, fragment: _Array, to: int, tile: _Array, start: int) -> None:
        self.record(tile, start, PIECE // tile.zero.itemsize, write=False)

    def record(self, array: _Array, address: int, width: int, write: bool) -> None:
        if array.memory is not None:
            line, turns = sys._getframe(2).f_lineno, tuple(self.turns)  # the kernel's line
            self.seen[self.threadIdx.x, line, turns] += 1
            where = line, self.seen[self.threadIdx.x, line, turns], turns, self.barriers
            self.touches.append(
                Touch(self.threadIdx.x, array.memory, address, width, write, *where)
            )

    def _shared_array(self, size: int, dtype: DTypeLike, alignment: int = 0) -> _Array:
        memory = Memory(sys._getframe(1).f_lineno, 0, size, np.dtype(dtype).itemsize)
        return _Array(self, dtype, memory)
