"""Launch a job's kernels in order on one stream, with their buffers on the GPU throughout.

All that can be is worked out beforehand, since a small kernel takes less time than its launch.
"""

from __future__ import annotations

import ctypes
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tensorlab.codegen.cuda.cublas import MatrixProduct
from tensorlab.codegen.cuda.kernels import Kernel, kernels
from tensorlab.codegen.flat import Allocation, allocations, lifetimes
from tensorlab.codegen.job import Job, Stored
from tensorlab.codegen.source import define
from tensorlab.ir.positions import check_positions
from tensorlab.runtime.arrays import GpuArray
from tensorlab.runtime.cuda import driver, owners
from tensorlab.runtime.cuda.compiler import compile_kernel
from tensorlab.runtime.cuda.history import history_of
from tensorlab.runtime.cuda.parameters import parameters
from tensorlab.runtime.cuda.reports import REPORTS
from tensorlab.runtime.plan_cache import cached

Step = Callable[[int, list[Any], list[int]], None]  # of the stream, the arrays and their addresses


class Fresh(NamedTuple):
    """A buffer that a call allocates."""

    slot: int
    shape: tuple[int, ...]
    dtype: np.dtype
    order: str
    zeroed: int  # bytes


class Launcher:
    """Each buffer has a slot: first the operands, then the main result, then all others."""

    def __init__(self, job: Job) -> None:
        for nest in (nest for nest in job.program.stages if not nest.tables):
            check_positions(nest, {})  # those that are formulas, which need not wait for a kernel
        self.job, self.history, program = job, history_of(job), job.program
        self.kernels = kernels(job)
        named = {buffer.name for buffer in program.buffers}
        own = (x for kernel in self.kernels for x in kernel.buffers if x.name not in named)
        needed, wanted = allocations(job, own), len(program.results)
        names = [x.name for x in (*program.inputs, program.result)] + [x.name for x in needed]
        self.slots = {name: slot for slot, name in enumerate(dict.fromkeys(names))}
        self.results = [
            self._fresh(new, x.shape, job.order if x == program.result else "C")
            for x, new in zip(program.results, needed, strict=False)
        ]
        self.lifetimes = [
            ([self._fresh(x, (x.size,)) for x in born], [self.slots[x.name] for x in dead])
            for born, dead in lifetimes(needed[wanted:], [x.buffers for x in self.kernels])
        ]
        self.multiplies = any(isinstance(x.plan, MatrixProduct) for x in self.kernels)
        self.looks_up = any(nest.tables for nest in program.stages)
        self.loaded: dict[int, list[tuple[Step, list[Fresh], list[int]]]] = {}

    def _fresh(self, new: Allocation, shape: tuple[int, ...], order: str = "C") -> Fresh:
        zeroed = new.zeroed * new.size * new.dtype.itemsize
        return Fresh(self.slots[new.name], shape, new.dtype, order, zeroed)

    def __call__(self, *arrays: np.ndarray | GpuArray, into: GpuArray | None = None) -> Any:
        on_gpu = [array for array in (*arrays, into) if isinstance(array, GpuArray)]
        device, (stream, *other_streams) = owners.device_and_streams(on_gpu)
        first = on_gpu[0] if on_gpu else None
        library, like = owners.library_of(first), first and first.owner
        waits = other_streams or not all(map(owners.freed_in_order, on_gpu))
        for other in (stream, *other_streams) if waits else ():
            driver.refuse_in_graph(other, "wait for another library's work")
        for other in other_streams:
            driver.wait_for(other)

        held, addresses = [], []
        for position, array in enumerate((*arrays, into) if into else arrays):
            if isinstance(array, GpuArray):
                held.append(array.owner)
                addresses.append(array.address)
            else:
                flat = self._flatteners[position](array)
                held.append(library.empty(like, flat.shape, flat.dtype, "C", stream))
                addresses.append(library.address(held[-1]))
                driver.upload(addresses[-1], flat, stream)
        try:
            results = self.queue(library, like, device, stream, held, addresses)
        finally:
            if waits:
                driver.wait_for(stream)
        if not on_gpu:
            results = [
                np.empty(x.shape, x.dtype, "F" if x.order == "F" else "C") for x in self.results
            ]
            for result, fresh in zip(results, self.results, strict=True):
                driver.download(result, addresses[fresh.slot], stream)
        if waits or not on_gpu:
            REPORTS.raise_any(stream)
        return tuple(results) if len(results) > 1 else results[0]

    def for_pytorch(self, homes: list[int], held: list[Any], addresses: list[int]) -> list[Any]:
        """As `queue`, for tensors, which say which GPU they are on."""
        device = driver.current_device(homes)
        stream = owners.TORCH.stream(None, device)
        return self.queue(owners.TORCH, held[0], device, stream, held, addresses)

    def fill(self, target: GpuArray, arrays: Sequence[np.ndarray | GpuArray]) -> bool:
        """Have the kernels store the result straight into the target, if they can."""
        on_gpu = [array.address if isinstance(array, GpuArray) else None for array in arrays]
        direct = any(on_gpu) and not target.read_only and self.writing(target.stored)
        if not direct or direct.overlaps(on_gpu, target.address):
            return False
        direct(*arrays, into=target)
        return True

    def queue(
        self,
        library: owners.Numba,
        like: object,
        device: int,
        stream: int,
        held: list[Any],
        addresses: list[int],
    ) -> list[Any]:
        """The results, from the library's arrays for the first slots. Both lists are filled in.

        A buffer can be dropped while its kernels are queued, since the library reuses its memory
        only for later work on the same stream.
        """
        if self.multiplies and library is owners.CUPY and driver.is_capturing(stream):
            return self._without_cublas.queue(library, like, device, stream, held, addresses)
        if device not in self.loaded:
            pairs = zip(self.kernels, self.lifetimes, strict=True)
            self.loaded[device] = [(self._step(x, device), *lives) for x, lives in pairs]
        missing = len(self.slots) - len(held)
        held += [None] * missing
        addresses += [0] * missing

        def allocate(buffers: list[Fresh]) -> None:
            for slot, shape, dtype, order, zeroed in buffers:
                if held[slot] is None:
                    held[slot] = library.empty(like, shape, dtype, order, stream)
                    addresses[slot] = library.address(held[slot])
                if zeroed:
                    driver.zero(addresses[slot], zeroed, stream)

        allocate(self.results)
        for step, born, dead in self.loaded[device]:
            if born:
                allocate(born)
            step(stream, held, addresses)
            for slot in dead:
                held[slot] = None
        if self.looks_up and not driver.is_capturing(stream):
            driver.wait_for(stream)  # so that a bad position gives an error, and never a result
        REPORTS.raise_any(stream)
        return [held[result.slot] for result in self.results]

    def _step(self, kernel: Kernel, device: int) -> Step:
        slots = [self.slots[buffer.name] for buffer in kernel.buffers]
        if isinstance(kernel.plan, MatrixProduct):
            known = {kernel.plan.library: sys.modules[kernel.plan.library]}
            product = define(kernel.source, "product", float32_sums=owners.float32_sums, **known)
            return lambda stream, held, addresses: product(*[held[slot] for slot in slots])

        variant, numbers = self.history.variant_for(self.job, kernel)
        compiled = compile_kernel(variant.kernel, driver.capability(device), variant.opened)
        function = driver.load(compiled, device)
        taken = parameters(variant.kernel.source, variant.opened)
        reports = [
            REPORTS.address_for(
                kernel.buffers[table].name if isinstance(table, int) else table, signed
            )
            for table, signed in taken.checks
        ]
        more = *taken.values(numbers), *reports
        blocks, threads = kernel.plan.blocks, kernel.plan.threads
        scalars = (np.ctypeslib.as_ctypes_type(np.dtype(dtype)) for dtype in taken.dtypes)
        types = (*[ctypes.c_void_p] * len(slots), *scalars, *[ctypes.c_void_p] * len(reports))

        def launch(stream: int, held: list[Any], addresses: list[int]) -> None:
            values = (*[addresses[slot] for slot in slots], *more)
            driver.launch(function, blocks, threads, stream, (values, types))

        return launch

    def writing(self, target: Stored) -> Launcher | None:
        """The launcher whose kernels store the result straight into such an array, if they can."""
        return cached(Launcher._writing, self, target)

    def _writing(self, target: Stored) -> Launcher | None:
        result, layout = self.job.program.result, target.layout
        same = (target.shape, target.dtype) == (result.shape, result.in_memory)
        has_gaps = layout.span != result.size  # which must not be zeroed with the cells
        if not same or not layout.distinct or (has_gaps and self.results[-1].zeroed):
            return None
        return Launcher(replace(self.job, into=target))

    def overlaps(self, operands: Sequence[int | None], target: int) -> bool:
        """Whether an operand at its address may share memory with the array that is written."""
        *spans, room = self._spans
        pairs = zip(operands, spans, strict=True)
        return any(start and start < target + room and target < start + n for start, n in pairs)

    @cached_property
    def _spans(self) -> list[int]:
        return [x.layout.span * x.dtype.itemsize for x in (*self.job.operands, self.job.into) if x]

    @cached_property
    def _flatteners(self) -> list[Callable[[np.ndarray], np.ndarray]]:
        return [self.job.flattener(position) for position in range(len(self.job.operands))]

    @cached_property
    def _without_cublas(self) -> Launcher:
        """CuPy refuses to call cuBLAS while a graph is being captured."""
        return Launcher(replace(self.job, rung="tuned"))
