"""Operands as backends take them: NumPy arrays, or arrays that are already on a GPU."""

from typing import Any

import numpy as np

from tensorlab.backends.job import Stored
from tensorlab.core.errors import TensorlabError
from tensorlab.core.layout import Layout


class GpuArray:
    """Another library's array in GPU memory, seen through the CUDA array interface."""

    def __init__(self, owner: Any, interface: dict[str, Any]) -> None:
        self.owner = owner
        self.stream: int | None = interface.get("stream")
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        dense = (stride * dtype.itemsize for stride in Layout.dense(shape).strides)
        stored = Stored(shape, tuple(interface.get("strides") or dense), dtype, on_gpu=True)
        if interface.get("mask") is not None or any(n % dtype.itemsize for n in stored.strides):
            raise TensorlabError("A GPU array cannot have a mask, or strides that split its cells.")
        self.address: int = interface["data"][0]  # the lowest one, as Layout counts
        if min(stored.strides, default=0) < 0:
            self.address -= stored.layout.offset * dtype.itemsize
        self.stored = stored._replace(aligned=self.address % 16 == 0)
        self.shape, self.dtype = shape, dtype


def as_array(operand: Any) -> np.ndarray | GpuArray:
    if type(operand) is np.ndarray or isinstance(operand, GpuArray):
        return operand
    if hasattr(operand, "__tensorlab_array__"):
        return operand.__tensorlab_array__()
    if isinstance(operand, np.ndarray) and isinstance(operand, np.ma.MaskedArray):
        raise TensorlabError("A masked array would lose its mask. Pass array.filled(0) instead.")
    if getattr(operand, "requires_grad", False):
        raise TensorlabError("tensorlab does not record PyTorch's gradients. Pass tensor.detach().")
    if any(name in str(getattr(operand, "dtype", "")) for name in ("bfloat", "float8")):
        raise TensorlabError(f"NumPy has no {operand.dtype}. Convert the operand to float32 first.")
    if hasattr(operand, "resolve_conj"):  # PyTorch conjugates and negates by setting a flag
        operand = operand.resolve_conj().resolve_neg()
    if interface := getattr(operand, "__cuda_array_interface__", None):
        return GpuArray(operand, interface)
    try:
        array = np.asarray(operand)
    except (TypeError, ValueError) as error:
        raise TensorlabError(f"A {type(operand).__name__} is not an array here: {error}") from None
    if array.dtype == object and array.ndim == 0 and not hasattr(operand, "__float__"):
        raise TensorlabError(f"An operand is an array or a number, not {type(operand).__name__}.")
    return array


def stored(array: np.ndarray | GpuArray) -> Stored:
    if isinstance(array, GpuArray):
        return array.stored
    return Stored(array.shape, array.strides, array.dtype, array.flags.aligned)
