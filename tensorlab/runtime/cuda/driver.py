"""The few calls into the CUDA driver: load a compiled kernel, launch it, and move bytes."""

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from cuda.bindings import driver
from numba import cuda

from tensorlab.common.errors import TensorlabError
from tensorlab.runtime.arrays import GpuArray
from tensorlab.runtime.cuda.compiler import Binary


def call(function: Callable[..., tuple], *arguments: object) -> Any:
    status, *results = function(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"CUDA reported {status.name} in {function.__name__}.")
    return results[0] if results else None


def current_device(arrays: Sequence[GpuArray] = ()) -> int:
    """The number of this thread's GPU, on which all the arrays must be."""
    if not int(call(driver.cuCtxGetCurrent)):
        cuda.current_context()
    device = int(call(driver.cuCtxGetDevice))
    ordinal = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    for array in arrays:
        home = (
            call(driver.cuPointerGetAttribute, ordinal, array.address) if array.address else device
        )
        if home != device:
            raise TensorlabError(f"An operand is on GPU {home}, but the current GPU is {device}.")
    return device


def capability(device: int) -> tuple[int, int]:
    names = (f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}" for part in ("MAJOR", "MINOR"))
    attributes = (getattr(driver.CUdevice_attribute, name) for name in names)
    major, minor = (call(driver.cuDeviceGetAttribute, name, device) for name in attributes)
    return major, minor


@functools.lru_cache(maxsize=4096)
def load(compiled: Binary, device: int) -> driver.CUfunction:
    module = call(driver.cuModuleLoadData, compiled.cubin)
    return call(driver.cuModuleGetFunction, module, compiled.name.encode())


def launch(
    function: driver.CUfunction, blocks: int, threads: int, stream: int, addresses: Sequence[int]
) -> None:
    arguments = tuple(addresses), (ctypes.c_void_p,) * len(addresses)
    call(driver.cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, 0)


def zero(address: int, size: int, stream: int) -> None:
    if size:
        call(driver.cuMemsetD8Async, address, 0, size, stream)


def upload(address: int, array: np.ndarray, stream: int) -> None:
    if array.size:
        call(driver.cuMemcpyHtoDAsync, address, array.ctypes.data, array.nbytes, stream)
        wait_for(stream)  # from pinned memory the copy would still be reading the array


def download(array: np.ndarray, address: int, stream: int) -> None:
    if array.size:
        call(driver.cuMemcpyDtoHAsync, array.ctypes.data, address, array.nbytes, stream)
    wait_for(stream)


def wait_for(stream: int) -> None:
    call(driver.cuStreamSynchronize, stream)
