"""A tensor's memory. It is the same few moves on the host and on a GPU."""

from collections.abc import Callable
from operator import mul
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tensorlab.codegen.job import Job, Stored
from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Buffer
from tensorlab.ir.layout import sliced
from tensorlab.ir.nest import copying
from tensorlab.ir.program import Program
from tensorlab.runtime.arrays import Array, GpuArray, as_array, stored
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.registry import backend

Shape = tuple[int, ...]


def first_address(data: Array) -> int:
    """Of the cell whose indices are all 0."""
    if isinstance(data, GpuArray):
        return data.address + data.stored.layout.offset * data.dtype.itemsize
    return data.__array_interface__["data"][0]


def cuda_interface(data: GpuArray) -> dict[str, Any]:
    return {
        "version": 3,
        "shape": data.shape,
        "strides": data.stored.strides,
        "typestr": data.dtype.str,
        "data": (first_address(data) if all(data.shape) else 0, data.read_only),
        "stream": data.stream,
    }


def viewer(like: Stored, shape: Shape, strides: Shape, corner: Shape = ()) -> Callable[..., Array]:
    """A function from an array that lies like this to a view that starts at the cell `corner`.

    The strides are in bytes. All is worked out beforehand, because views are taken often.
    """
    shift, dtype = sum(map(mul, corner, like.strides)) * all(shape), like.dtype

    def on_gpu(data: GpuArray) -> GpuArray:
        start = first_address(data) + shift, data.read_only
        changes = {"shape": shape, "strides": strides, "data": start}
        return GpuArray(data.owner, cuda_interface(data) | changes)

    if like.on_gpu:
        return on_gpu
    if (like.in_order("C") or like.in_order("F")) and all(shape + strides) and not dtype.hasobject:
        return lambda data: np.ndarray(shape, dtype, data, shift, strides)  # the quicker way
    ends, writable = [slice(n, None) for n in corner], not repeats(shape, strides)
    return lambda data: as_strided(sliced(data, ends), shape, strides, writeable=writable)


def repeats(shape: Shape, strides: Shape) -> bool:
    """Whether many cells are one place in memory, as after a broadcast."""
    stuck = (size > 1 and stride == 0 for size, stride in zip(shape, strides, strict=True))
    return 0 in strides and all(shape) and any(stuck)


def copied(data: Array) -> Array:
    """In fresh memory. Cells that share a place, as in a broadcast or a window, still do."""
    if isinstance(data, GpuArray):
        return as_array(cached(_gpu_copier, data.stored)(data))
    layout = stored(data).layout
    whole_cells = not any(stride % data.itemsize for stride in data.strides)
    if data.flags.forc or not whole_cells or layout.span >= data.size:
        return data.copy("K")
    forward = sliced(data, [slice(None, None, -1 if n < 0 else 1) for n in data.strides])
    flat = as_strided(forward, (layout.span,), (data.itemsize,)).copy()
    return as_strided(flat[layout.offset :], data.shape, data.strides)


def _gpu_copier(given: Stored) -> Callable[[GpuArray], object]:
    source, target = (Buffer(name, given.shape, given.dtype) for name in "AB")
    return backend("cuda").build(Job(Program((source,), (copying(source, target),)), (given,)))


def to_gpu(array: np.ndarray) -> GpuArray:
    usable, reason = backend("cuda").status()
    if not usable:
        raise TensorlabError(f"A tensor cannot move to the GPU: {reason}.")
    if array.dtype.char in "OgG":
        raise TensorlabError(f"A GPU cannot compute in {array.dtype}.")
    from tensorlab.runtime.cuda import driver
    from tensorlab.runtime.cuda.owners import DEFAULT_STREAM, NUMBA

    dense = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    driver.current_device()
    made = NUMBA.empty(None, (dense.size,), dense.dtype, "C", DEFAULT_STREAM)
    data = GpuArray(made, made.__cuda_array_interface__ | {"shape": dense.shape, "strides": None})
    driver.upload(data.address, dense, DEFAULT_STREAM)
    return data


def to_host(data: Array) -> np.ndarray:
    """A host array as it is, or a dense copy of one on a GPU."""
    if not isinstance(data, GpuArray):
        return data
    from tensorlab.runtime.cuda import driver
    from tensorlab.runtime.cuda.owners import device_and_streams
    from tensorlab.runtime.cuda.reports import REPORTS

    layout = data.stored.layout
    flat = np.empty(layout.span, data.dtype)
    _, (stream,) = device_and_streams([data])
    driver.download(flat, data.address, stream)
    REPORTS.raise_any(stream)
    return np.asarray(as_strided(flat[layout.offset :], data.shape, data.stored.strides), order="C")


def write(target: Array, values: Array) -> None:
    """Both have one shape, dtype and device. On a GPU they must not overlap."""
    read_only = isinstance(target, np.ndarray) and not target.flags.writeable
    if read_only or repeats(target.shape, stored(target).strides):
        raise TensorlabError("This tensor is read-only, as a broadcast is. Change a copy() of it.")
    if isinstance(target, GpuArray):
        from tensorlab.runtime.cuda.backend import copy_into

        if all(target.shape):
            copy_into(target, values)
    else:
        np.copyto(target, values)  # type: ignore[arg-type]
