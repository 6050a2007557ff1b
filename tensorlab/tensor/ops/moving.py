"""Operators that make a tensor, or move one to a new buffer, dtype or device."""

from dataclasses import replace

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import promote
from tensorlab.ir.expression import Access, Buffer, op
from tensorlab.ir.program import Program
from tensorlab.runtime.devices import to_gpu, to_host
from tensorlab.tensor.building import (
    along,
    check_broadcasts,
    each_cell,
    loops_over,
    one_nest,
    stretched,
)
from tensorlab.tensor.creation import ShapeLike, TensorLike, as_tensor, open_shape, placeholder
from tensorlab.tensor.ops.catalogue import listed
from tensorlab.tensor.ops.elementwise import with_rows
from tensorlab.tensor.planned import apply
from tensorlab.tensor.recording import record
from tensorlab.tensor.step import Rule
from tensorlab.tensor.tensor import Tensor

FAMILY = "Making and moving"


@listed(FAMILY)
def copy(x: TensorLike) -> Tensor:
    """The same values in a dense buffer of their own."""
    x = as_tensor(x)
    return with_rows(apply("copy", converted, [x], x.dtype), [x])


@listed(FAMILY)
def astype(x: TensorLike, dtype: DTypeLike) -> Tensor:
    """A copy in another dtype. A real dtype takes the real part."""
    x = as_tensor(x)
    dtype = promote([x.dtype], float if dtype is None else dtype, "unsafe")
    return with_rows(apply("astype", converted, [x], dtype), [x])


def converted(x: Buffer, dtype: np.dtype) -> Program:
    dtype, loops = dtype.newbyteorder("="), loops_over(x.shape)
    x = x if x.dtype.kind == "c" and dtype.kind in "iuf" else replace(x, dtype=dtype)
    read = Access(x, along(loops))
    return one_nest(
        [x], loops, each_cell(loops, dtype), read if x.dtype == dtype else op("real", read)
    )


@listed(FAMILY)
def to(x: TensorLike, device: str) -> Tensor:
    """x on "cuda" or on "cpu": itself, if it is there already. Its gradient travels back."""
    x = as_tensor(x)
    if device not in ("cpu", "cuda"):
        raise TensorlabError(f"A device is 'cpu' or 'cuda', not {device!r}.")
    if x.device == device or x.array is None:
        return x
    data = to_gpu(x.array) if device == "cuda" else to_host(x.array)
    home = x.device
    rule = Rule(f"to {device}", lambda _, __, g: to(g, home), "It has no loops: bytes are sent.")
    rule.unchanged = True
    moved = with_rows(record(rule, [x], data, x.shape, data.dtype), [x])
    moved.name = x.name
    return moved


@listed(FAMILY)
def full(shape: ShapeLike, fill_value: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor of this shape with fill_value in every cell, on the device of fill_value."""
    value = as_tensor(fill_value)
    value = value if dtype is None or value.dtype == dtype else astype(value, dtype)
    sizes = open_shape(shape)
    if not all(isinstance(size, int) for size in sizes):
        value = placeholder(value.shape, value.name, dtype=value.dtype)
    return apply("full", broadcast_cells, [value], sizes)


def broadcast_cells(x: Buffer, shape: tuple[int, ...]) -> Program:
    check_broadcasts(x, shape)
    loops = loops_over(shape)
    return one_nest([x], loops, each_cell(loops, x.dtype), stretched(x, loops))
