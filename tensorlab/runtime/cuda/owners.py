"""GPU memory, streams and cuBLAS, borrowed from the library that the operands come from.

A result is allocated by that library and filled on its current stream, so the caller can use it
at once, exactly as if the library had computed it.
"""

import functools
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from tensorlab.ir.layout import Layout
from tensorlab.runtime.arrays import GpuArray, OnGpu
from tensorlab.runtime.cuda import driver
from tensorlab.runtime.interop import is_a

DEFAULT_STREAM = 0
Shape = tuple[int, ...]
NARROW_SUMS = (  # the settings under which PyTorch lets cuBLAS add halves as halves
    "allow_bf16_reduced_precision_reduction",
    "allow_fp16_reduced_precision_reduction",
    "allow_fp16_accumulation",
)
_settings = threading.Lock()


class Numba:
    """For Numba's device arrays, host arrays, and any library that is not known by name."""

    def stream(self, array: GpuArray | None, device: int) -> int:
        return (array and array.stream) or DEFAULT_STREAM

    def empty(self, like: Any, shape: Shape, dtype: np.dtype, order: str, stream: int) -> OnGpu:
        """`like` is one of the library's own arrays."""
        from numba import cuda

        driver.refuse_in_graph(stream, "take memory from Numba")
        on = stream and cuda.external_stream(stream)
        return cuda.device_array(shape, dtype, order=order, stream=on)

    def address(self, array: Any) -> int:
        return array.__cuda_array_interface__["data"][0]


class Torch(Numba):
    def stream(self, array: GpuArray | None, device: int) -> int:
        """By the private call that Triton uses too. The public one takes as long as a launch."""
        return sys.modules["torch"]._C._cuda_getCurrentRawStream(device)

    def empty(self, like: Any, shape: Shape, dtype: np.dtype, order: str, stream: int) -> OnGpu:
        if order == "C":
            return like.new_empty(*shape or [()], dtype=_in_torch(dtype))  # quicker than a tuple
        strides = Layout.dense(shape, order).strides
        return like.new_empty_strided(shape, strides, dtype=_in_torch(dtype))

    def address(self, array: Any) -> int:
        return array.data_ptr()


class CuPy(Numba):
    def stream(self, array: GpuArray | None, device: int) -> int:
        return sys.modules["cupy"].cuda.get_current_stream().ptr

    def empty(self, like: Any, shape: Shape, dtype: np.dtype, order: str, stream: int) -> OnGpu:
        return sys.modules["cupy"].empty(shape, dtype, order)

    def address(self, array: Any) -> int:
        return array.data.ptr


NUMBA, TORCH, CUPY = Numba(), Torch(), CuPy()


def library_of(array: GpuArray | None) -> Numba:
    if array and is_a(array.owner, "torch", "Tensor"):
        return TORCH
    return CUPY if array and is_a(array.owner, "cupy", "ndarray") else NUMBA


def freed_in_order(array: GpuArray) -> bool:
    """Whether the array's memory outlasts the kernels that are queued, even if it is dropped.

    PyTorch, CuPy and Numba see to that. Another library, such as JAX, knows nothing of those
    kernels, so a call must not return until they have ended.
    """
    return library_of(array) is not NUMBA or hasattr(array.owner, "__cuda_ndarray__")


def device_and_streams(arrays: Sequence[GpuArray]) -> tuple[int, list[int]]:
    """The arrays' GPU, and the streams that their owners work on, the first array's first."""
    device = driver.current_device([driver.home_of(x.address) for x in arrays if x.address])
    streams = dict.fromkeys(library_of(array).stream(array, device) for array in arrays)
    return device, list(streams) or [DEFAULT_STREAM]


@contextmanager
def float32_sums() -> Iterator[None]:
    """By default, PyTorch lets cuBLAS round the parts of a long sum to half precision."""
    matmul = sys.modules["torch"].backends.cuda.matmul
    with _settings:
        allowed = [name for name in NARROW_SUMS if getattr(matmul, name, False)]
        try:
            for name in allowed:
                setattr(matmul, name, False)
            yield
        finally:
            for name in allowed:
                setattr(matmul, name, True)


@functools.cache
def _in_torch(dtype: np.dtype) -> object:
    return getattr(sys.modules["torch"], dtype.name)
