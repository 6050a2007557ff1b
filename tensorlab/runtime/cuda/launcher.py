"""Launch a job's kernels in order on one stream, with their buffers on the GPU throughout."""

from typing import Any

import numpy as np

from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.codegen.flat import allocations, lifetimes, position_checks
from tensorlab.codegen.job import Job
from tensorlab.ir.expression import Buffer
from tensorlab.runtime.arrays import GpuArray
from tensorlab.runtime.cuda import driver
from tensorlab.runtime.cuda.compiler import compile_kernel
from tensorlab.runtime.cuda.owners import DEFAULT_STREAM, freed_in_order, library_of, streams_of


class Launcher:
    def __init__(self, job: Job) -> None:
        self.job, self.kernels = job, kernels(job)
        needed = allocations(job, (kernel.buffers[-1] for kernel in self.kernels))
        wanted = len(job.program.results)
        self.results, others = needed[:wanted], needed[wanted:]
        checks = position_checks(job, [kernel.buffers[-1:] for kernel in self.kernels])
        self.checks = [checks[number] for number in range(len(self.kernels))]
        uses = [
            (*kernel.buffers, *(table for check in before for table in check.nest.tables))
            for kernel, before in zip(self.kernels, self.checks, strict=True)
        ]
        self.lifetimes = lifetimes(others, uses)
        self.flatteners = [job.flattener(position) for position in range(len(job.operands))]
        self.loaded: dict[int, list[tuple[Any, int, int]]] = {}

    def __call__(self, *arrays: np.ndarray | GpuArray, into: GpuArray | None = None) -> Any:
        on_gpu = [array for array in (*arrays, into) if isinstance(array, GpuArray)]
        launches, result = self.launches(driver.current_device(on_gpu)), self.job.program.result
        library = library_of(on_gpu[0] if on_gpu else None)
        stream, *other_streams = streams_of(on_gpu) or [DEFAULT_STREAM]
        for other in other_streams:
            driver.wait_for(other)

        addresses: dict[str, int] = {}
        held: dict[str, Any] = {}  # the library reuses one only after the work on its stream

        def allocate(name: str, shape: tuple[int, ...], dtype: np.dtype, order: str = "C") -> int:
            held[name] = library.empty(shape, dtype, order, stream)
            return addresses.setdefault(name, library.address(held[name]))

        inputs = zip(self.job.program.inputs, self.flatteners, arrays, strict=True)
        for buffer, flatten, array in inputs:
            if isinstance(array, GpuArray):
                addresses[buffer.name] = array.address
            else:
                flat = flatten(array)
                driver.upload(allocate(buffer.name, flat.shape, buffer.in_memory), flat, stream)
        orders = {x: self.job.order if x == result else "C" for x in self.job.program.results}
        for (buffer, order), flat_buffer in zip(orders.items(), self.results, strict=True):
            if into is not None and buffer == result:
                held[result.name], addresses[result.name] = into.owner, into.address
            else:
                allocate(buffer.name, buffer.shape, buffer.in_memory, order)
            if flat_buffer.zeroed:
                driver.zero(addresses[buffer.name], buffer.size * buffer.in_memory.itemsize, stream)

        def flat_on_host(table: Buffer) -> np.ndarray:
            flat = np.empty(self.job.layouts[table.name].span, table.in_memory)
            driver.download(flat, addresses[table.name], stream)
            return flat

        steps = zip(self.kernels, launches, self.lifetimes, self.checks, strict=True)
        for kernel, launch, (born, dead), checks in steps:
            for name, size, dtype, zeroed in born:
                driver.zero(allocate(name, (size,), dtype), zeroed * size * dtype.itemsize, stream)
            for check in checks:
                check(*map(flat_on_host, check.nest.tables))
            driver.launch(*launch, stream, [addresses[buffer.name] for buffer in kernel.buffers])
            for allocation in dead:
                del held[allocation.name]
        if other_streams or not all(map(freed_in_order, on_gpu)):
            driver.wait_for(stream)

        def downloaded(buffer: Buffer) -> np.ndarray:
            on_host = np.empty(
                buffer.shape, buffer.in_memory, "F" if orders[buffer] == "F" else "C"
            )
            driver.download(on_host, addresses[buffer.name], stream)
            return on_host

        results = tuple(held[x.name] if on_gpu else downloaded(x) for x in orders)
        return results if len(results) > 1 else results[0]

    def launches(self, device: int) -> list[tuple[Any, int, int]]:
        """Each kernel as loaded on this GPU, with its blocks and threads."""
        if device not in self.loaded:
            compiled = (
                compile_kernel(kernel, driver.capability(device)) for kernel in self.kernels
            )
            self.loaded[device] = [
                (driver.load(code, device), kernel.plan.blocks, kernel.plan.threads)
                for code, kernel in zip(compiled, self.kernels, strict=True)
            ]
        return self.loaded[device]
