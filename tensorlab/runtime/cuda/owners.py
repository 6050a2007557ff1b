"""GPU memory and streams, borrowed from the library that the operands come from.

A result is allocated by that library and filled on its current stream, so the caller can use it
at once, exactly as if the library had computed it.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlab.runtime.arrays import GpuArray, OnGpu
from tensorlab.runtime.interop import is_a

DEFAULT_STREAM = 0


class Numba:
    """For Numba's device arrays, host arrays, and any library that is not known by name."""

    def stream(self, array: GpuArray | None) -> int:
        return (array and array.stream) or DEFAULT_STREAM

    def empty(self, shape: tuple[int, ...], dtype: np.dtype, order: str, stream: int) -> OnGpu:
        from numba import cuda

        on = stream and cuda.external_stream(stream)
        return cuda.device_array(shape, dtype, order=order, stream=on)

    def address(self, array: Any) -> int:
        return array.__cuda_array_interface__["data"][0]


class Torch(Numba):
    def stream(self, array: GpuArray | None) -> int:
        return sys.modules["torch"].cuda.current_stream().cuda_stream

    def empty(self, shape: tuple[int, ...], dtype: np.dtype, order: str, stream: int) -> OnGpu:
        torch = sys.modules["torch"]
        kind = getattr(torch, dtype.name)
        if order == "C":
            return torch.empty(shape, dtype=kind, device="cuda")
        backward = tuple(range(len(shape)))[::-1]
        return torch.empty(shape[::-1], dtype=kind, device="cuda").permute(backward)

    def address(self, array: Any) -> int:
        return array.data_ptr()


class CuPy(Numba):
    def stream(self, array: GpuArray | None) -> int:
        return sys.modules["cupy"].cuda.get_current_stream().ptr

    def empty(self, shape: tuple[int, ...], dtype: np.dtype, order: str, stream: int) -> OnGpu:
        return sys.modules["cupy"].empty(shape, dtype, order)

    def address(self, array: Any) -> int:
        return array.data.ptr


def library_of(array: GpuArray | None) -> Numba:
    for module, kind, library in ("torch", "Tensor", Torch), ("cupy", "ndarray", CuPy):
        if array and is_a(array.owner, module, kind):
            return library()
    return Numba()


def freed_in_order(array: GpuArray) -> bool:
    """Whether the array's memory outlasts the kernels that are queued, even if it is dropped.

    PyTorch, CuPy and Numba see to that. Another library, such as JAX, knows nothing of those
    kernels, so a call must not return until they have ended.
    """
    return type(library_of(array)) is not Numba or hasattr(array.owner, "__cuda_ndarray__")


def streams_of(arrays: Sequence[GpuArray]) -> list[int]:
    """The streams that the arrays' owners work on, the first array's first."""
    return list(dict.fromkeys(library_of(array).stream(array) for array in arrays))
