"""The cuda backend. Host arrays are copied to the GPU and back; GPU arrays stay where they are."""

import functools
from collections.abc import Callable
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import numpy as np

from tensorlab.backends.arrays import GpuArray
from tensorlab.backends.cuda.compiler import compile_kernel
from tensorlab.backends.cuda.kernels import kernels, source_of
from tensorlab.backends.cuda.libraries import DEFAULT_STREAM, library_of, streams_of
from tensorlab.backends.flat import allocations
from tensorlab.backends.job import Job, Stored
from tensorlab.core.dtypes import working
from tensorlab.core.errors import TensorlabError
from tensorlab.core.expr import Access, Buffer, Const, Expr, op
from tensorlab.core.index import Index
from tensorlab.core.nest import Loop, Nest, Program, fresh


@functools.cache
def status() -> tuple[bool, str]:
    if find_spec("numba_cuda") is None:
        return False, "numba-cuda is not installed. In a clone, run: pip install '.[cuda]'"
    from numba import cuda

    if not cuda.is_available():
        return False, "no NVIDIA GPU with a working driver was found"
    name = cuda.get_current_device().name
    return True, f"{name}, sm_{''.join(map(str, cuda.get_current_device().compute_capability))}"


def source(job: Job) -> str:
    return source_of(kernels(prepared(job)))


def build(job: Job) -> Callable[..., Any]:
    job.require_compilable("cuda")
    usable, reason = status()
    if not usable:
        message = f"The cuda backend cannot run: {reason}. backend='cudasim' needs no GPU."
        raise TensorlabError(message)
    return _Run(prepared(job))


def copy_into(target: GpuArray, array: Any) -> None:
    _copier(array.stored, target.stored)(array, into=target)


@functools.lru_cache(maxsize=64)
def _copier(array: Stored, target: Stored) -> Callable[..., Any]:
    buffer = Buffer("result", array.shape, array.dtype)
    nest = _copy(buffer, Buffer("out", target.shape, target.dtype))
    return _Run(Job(Program((buffer,), (nest,)), (array,), into=target))


def prepared(job: Job) -> Job:
    """The job with a kernel to convert each GPU operand of another dtype. A host operand whose
    cells lie far apart is packed, so that the gaps need not travel."""
    taken = {buffer.name for buffer in job.program.buffers}
    inputs, operands, conversions = [], [], []
    for buffer, stored in zip(job.program.inputs, job.operands, strict=True):
        given = buffer
        if stored.on_gpu and stored.dtype != buffer.dtype:
            given = Buffer(fresh(f"{buffer.name}_given", taken), buffer.shape, stored.dtype)
            taken.add(given.name)
            conversions.append(_copy(given, buffer))
        sparse = not stored.on_gpu and stored.layout.span > 2 * buffer.size
        operands.append(stored._replace(aligned=False) if sparse else stored)
        inputs.append(given)
    program = Program(tuple(inputs), (*conversions, *job.program.nests))
    return replace(job, program=program, operands=tuple(operands))


def _copy(given: Buffer, wanted: Buffer) -> Nest:
    loops = tuple(Loop(f"i{axis}", size) for axis, size in enumerate(given.shape))
    axes = tuple(Index.of(loop.label) for loop in loops)
    value: Expr = Access(given, axes)
    if wanted.dtype.kind == "b":
        value = op("not_equal", value, Const(0, working(given.dtype)))
    elif wanted.dtype.kind != "c":
        value = op("real", value)
    return Nest(loops, Access(wanted, axes), value)


class _Run:
    def __init__(self, job: Job) -> None:
        from tensorlab.backends.cuda import driver

        self.job, self.driver, self.kernels = job, driver, kernels(job)
        self.needed = allocations(job, (kernel.buffers[-1] for kernel in self.kernels))
        self.flatteners = [job.flattener(position) for position in range(len(job.operands))]
        self.loaded: dict[int, list[tuple[Any, int, int, list[str]]]] = {}

    def __call__(self, *arrays: np.ndarray | GpuArray, into: GpuArray | None = None) -> Any:
        on_gpu = [array for array in (*arrays, into) if isinstance(array, GpuArray)]
        driver, result = self.driver, self.job.program.result
        launches = self.launches(driver.current_device(on_gpu))
        library = library_of(on_gpu[0] if on_gpu else None)
        stream, *other_streams = streams_of(on_gpu) or [DEFAULT_STREAM]
        for other in other_streams:
            driver.wait_for(other)

        addresses: dict[str, int] = {}
        held = []  # the library frees these after the work that is on its stream

        def allocate(name: str, shape: tuple[int, ...], dtype: np.dtype, order: str = "C") -> Any:
            held.append(library.empty(shape, dtype, order, stream))
            addresses[name] = library.address(held[-1])
            return held[-1]

        inputs = zip(self.job.program.inputs, self.flatteners, arrays, strict=True)
        for buffer, flatten, array in inputs:
            if isinstance(array, GpuArray):
                addresses[buffer.name] = array.address
            else:
                allocate(buffer.name, (flat := flatten(array)).shape, buffer.dtype)
                driver.upload(addresses[buffer.name], flat, stream)
        if into is None:
            made = allocate(result.name, result.shape, result.dtype, self.job.order)
        else:
            made, addresses[result.name] = into.owner, into.address
        for name, size, dtype, zeroed in self.needed:
            if name not in addresses:
                allocate(name, (size,), dtype)
            if zeroed:
                driver.zero(addresses[name], size * dtype.itemsize, stream)

        for function, blocks, threads, names in launches:
            driver.launch(function, blocks, threads, stream, [addresses[name] for name in names])
        if other_streams:
            driver.wait_for(stream)
        if not on_gpu:
            made = np.empty(result.shape, result.dtype, "F" if self.job.order == "F" else "C")
            driver.download(made, addresses[result.name], stream)
        return made

    def launches(self, device: int) -> list[tuple[Any, int, int, list[str]]]:
        if device not in self.loaded:
            from numba import cuda

            capability = tuple(cuda.get_current_device().compute_capability)
            self.loaded[device] = [
                (
                    self.driver.load(compile_kernel(kernel, capability), device),
                    kernel.plan.blocks,
                    kernel.plan.threads,
                    [buffer.name for buffer in kernel.buffers],
                )
                for kernel in self.kernels
            ]
        return self.loaded[device]
