"""The few calls into the CUDA driver: load a compiled kernel, launch it, and move bytes."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from cuda.bindings import driver

from tensorlab.common.errors import TensorlabError
from tensorlab.runtime.cuda.compiler import Binary

SUCCESS = driver.CUresult.CUDA_SUCCESS


def call(function: Callable[..., tuple], *arguments: object) -> Any:
    returned = function(*arguments)
    if returned[0] != SUCCESS:
        raise RuntimeError(f"CUDA reported {returned[0].name} in {function.__name__}.")
    return returned[-1]


def home_of(address: int) -> int:
    """The number of the GPU that has this memory."""
    ordinal = driver.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return call(driver.cuPointerGetAttribute, ordinal, address)


def current_device(homes: Sequence[int] = ()) -> int:
    """The number of this thread's GPU, which must be the home of all the operands."""
    status, current = driver.cuCtxGetDevice()
    if status != SUCCESS:  # a new thread, such as the one for PyTorch's backward pass, has none
        current = call(driver.cuDeviceGet, homes[0] if homes else 0)
        call(driver.cuCtxSetCurrent, call(driver.cuDevicePrimaryCtxRetain, current))
    device = int(current)
    for home in homes:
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
    with _beside_any_graph():
        module = call(driver.cuModuleLoadData, compiled.cubin)
        return call(driver.cuModuleGetFunction, module, compiled.name.encode())


def share(array: np.ndarray) -> int:
    """The address at which kernels can write to this host memory, from now on."""
    flags = driver.CU_MEMHOSTREGISTER_PORTABLE | driver.CU_MEMHOSTREGISTER_DEVICEMAP
    with _beside_any_graph():
        call(driver.cuMemHostRegister, array.ctypes.data, array.nbytes, flags)
        return int(call(driver.cuMemHostGetDevicePointer, array.ctypes.data, 0))


def launch(
    function: driver.CUfunction, blocks: int, threads: int, stream: int, arguments: tuple
) -> None:
    """`arguments` is a tuple of values, and one of their C types."""
    call(driver.cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1, 0, stream, arguments, 0)


def zero(address: int, size: int, stream: int) -> None:
    call(driver.cuMemsetD8Async, address, 0, size, stream)


def upload(address: int, array: np.ndarray, stream: int) -> None:
    if array.size:
        refuse_in_graph(stream, "copy an operand from the host")
        call(driver.cuMemcpyHtoDAsync, address, array.ctypes.data, array.nbytes, stream)
        wait_for(stream)  # from pinned memory the copy would still be reading the array


def download(array: np.ndarray, address: int, stream: int) -> None:
    refuse_in_graph(stream, "copy a result to the host")
    if array.size:
        call(driver.cuMemcpyDtoHAsync, array.ctypes.data, address, array.nbytes, stream)
    wait_for(stream)


def wait_for(stream: int) -> None:
    call(driver.cuStreamSynchronize, stream)


def wait_for_all() -> None:
    call(driver.cuCtxSynchronize)


def is_capturing(stream: int) -> bool:
    """Whether a CUDA graph is being captured on the stream, or on one that it would wait for."""
    status, capture = driver.cuStreamIsCapturing(stream)
    if status == SUCCESS:
        return bool(capture != driver.CUstreamCaptureStatus.CU_STREAM_CAPTURE_STATUS_NONE)
    return bool(status == driver.CUresult.CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)


def refuse_in_graph(stream: int, action: str) -> None:
    """Before the driver does, which would spoil the capture and not say why."""
    if is_capturing(stream):
        raise TensorlabError(
            f"A CUDA graph is being captured, and this call would have to {action}, which a graph "
            "cannot do. Pass only PyTorch's or only CuPy's arrays, all on the GPU."
        )


@contextmanager
def _beside_any_graph() -> Iterator[None]:
    """For what is done once and lasts, so that a graph which is being captured need not hold it."""
    relaxed = driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED
    before = call(driver.cuThreadExchangeStreamCaptureMode, relaxed)
    try:
        yield
    finally:
        call(driver.cuThreadExchangeStreamCaptureMode, before)
