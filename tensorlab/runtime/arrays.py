"""Operands as backends take them: NumPy's arrays, arrays on a GPU, and Dask's lazy ones."""

from typing import Any, Protocol

import numpy as np

from tensorlab.codegen.job import Stored
from tensorlab.common.errors import TensorlabError, TensorlabTypeError
from tensorlab.ir.dtypes import bfloat16, is_bfloat16
from tensorlab.runtime.interop import (
    NUMBERS,
    allows_tf32,
    gpu_interface,
    is_a,
    is_narrow_float,
    plain_values,
)


class OnGpu(Protocol):
    """An array of CuPy's, Numba's, PyTorch's or any other library's, in GPU memory."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


class GpuArray:
    """Another library's array in GPU memory, seen through the CUDA array interface."""

    def __init__(self, owner: Any, interface: dict[str, Any], whole: bool = False) -> None:
        """`whole` says that the interface is the owner's own, and not that of a view of it."""
        self.owner = owner
        self.stream: int | None = interface.get("stream")
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        if dtype.kind == "V" and is_bfloat16(getattr(owner, "dtype", None)):
            dtype = bfloat16()  # of which the interface says only that it takes two bytes
        strides = interface.get("strides") or Stored.dense(shape, dtype).strides
        stored = Stored(shape, tuple(strides), dtype, on_gpu=True)
        if interface.get("mask") is not None or any(n % dtype.itemsize for n in stored.strides):
            raise TensorlabError("A GPU array cannot have a mask, or strides that split its cells.")
        self.address: int = interface["data"][0]  # the lowest one, as Layout counts
        self.read_only: bool = interface["data"][1]
        if min(stored.strides, default=0) < 0:
            self.address -= stored.layout.offset * dtype.itemsize
        elif whole and is_a(owner, "torch", "Tensor"):
            stored = stored._replace(library="torch", tf32=allows_tf32())
        elif whole and is_a(owner, "cupy", "ndarray"):
            stored = stored._replace(library="cupy")
        self.stored = stored._replace(aligned=self.address % 16 == 0)
        self.shape, self.dtype = shape, dtype


class LazyArray:
    """A Dask array. Nothing here ever computes it."""

    def __init__(self, owner: Any) -> None:
        if np.isnan(owner.shape).any():
            raise TensorlabError(
                f"This Dask array has the shape {owner.shape}. Call .compute_chunk_sizes() first."
            )
        plain_values(owner._meta)  # an empty array like its chunks, which may be masked or sparse
        self.owner, self.shape, self.dtype = owner, tuple(map(int, owner.shape)), owner.dtype
        self.stored = Stored.dense(self.shape, self.dtype)._replace(lazy=True)


Array = np.ndarray | GpuArray
RemoteArray = GpuArray | LazyArray  # their values are not in this process's memory
LayoutKey = Stored | tuple[tuple[int, ...], tuple[int, ...], np.dtype, bool]


def is_tensor(operand: object) -> bool:
    return hasattr(type(operand), "__tensorlab_array__")


def as_operand(operand: Any) -> np.ndarray | RemoteArray:
    if type(operand) is np.ndarray or isinstance(operand, RemoteArray):
        return operand
    if type(operand) in NUMBERS or isinstance(operand, np.number):
        return np.asarray(operand)
    if is_tensor(operand):
        return operand.__tensorlab_array__()
    try:
        operand = plain_values(operand)
        return np.asarray(operand) if isinstance(operand, (list, tuple)) else _foreign(operand)
    except TensorlabError:
        raise
    except (TypeError, ValueError, RecursionError) as error:
        raise TensorlabError(f"A {type(operand).__name__} is not an array here: {error}") from None


def _foreign(operand: Any) -> np.ndarray | RemoteArray:
    if is_a(operand, "dask.array", "Array"):
        return LazyArray(operand)
    if is_narrow_float(dtype := getattr(operand, "dtype", "")) and not is_bfloat16(dtype):
        raise TensorlabError(f"NumPy has no {dtype}. Convert it to float32 first.")
    if interface := gpu_interface(operand):
        return GpuArray(operand, interface, whole=True)
    array = np.asarray(operand)
    if array.dtype == object and array.ndim == 0 and not hasattr(operand, "__float__"):
        kind = type(operand).__name__
        raise TensorlabTypeError(f"An operand is an array or a number, not {kind}.")
    return array


def in_memory(operand: object) -> Array:
    if isinstance(array := as_operand(operand), LazyArray):
        raise TensorlabError("This needs a Dask array's values. If they fit, pass x.compute().")
    return array


def as_array(operand: object) -> Array:
    """In memory, and in a dtype that NumPy's own functions know, as a Tensor's values must be."""
    if (array := in_memory(operand)).dtype.kind == "V" and is_bfloat16(array.dtype):
        raise TensorlabError(
            "Only an einsum of arrays takes bfloat16. Convert it to float32 first."
        )
    return array


def layout_key(array: np.ndarray | RemoteArray) -> LayoutKey:
    """The fields of `stored(array)`. A bare tuple is quicker to make, at every small call."""
    if isinstance(array, np.ndarray):
        return array.shape, array.strides, array.dtype, array.flags.aligned
    return array.stored


def stored(array: np.ndarray | RemoteArray) -> Stored:
    return Stored(*layout_key(array))
