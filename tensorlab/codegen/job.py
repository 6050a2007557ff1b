"""A Job: a program, and how its operands lie in memory. Every backend starts from one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tensorlab.codegen.choices import Choices
from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Buffer
from tensorlab.ir.layout import Layout, sliced
from tensorlab.ir.program import Program
from tensorlab.transforms.scatter import with_plain_scatters

HostRun = Callable[..., np.ndarray | tuple[np.ndarray, ...]]  # from operands to results


class Stored(NamedTuple):
    """All that a kernel may assume about an operand."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: np.dtype
    aligned: bool = True  # on the host, to its dtype; on a GPU, to 16 bytes
    on_gpu: bool = False
    lazy: bool = False  # a Dask array, whose strides are made up
    library: str | None = None  # "torch" or "cupy", if that can hand this very memory to cuBLAS
    tf32: bool = False  # whether the library is set to multiply float32 as TF32

    @staticmethod
    def dense(shape: tuple[int, ...], dtype: np.dtype) -> Stored:
        strides = (stride * dtype.itemsize for stride in Layout.dense(shape).strides)
        return Stored(shape, tuple(strides), dtype)

    @property
    def layout(self) -> Layout:
        return Layout.in_bytes(self.shape, self.strides, self.dtype.itemsize)

    def in_order(self, order: str) -> bool:
        """Whether the cells lie side by side, in "C" or in "F" order."""
        dense = (n * self.dtype.itemsize for n in Layout.dense(self.shape, order).strides)
        axes = zip(self.shape, self.strides, dense, strict=True)
        return 0 in self.shape or all(size == 1 or ours == theirs for size, ours, theirs in axes)


@dataclass(frozen=True)
class Job:
    program: Program
    operands: tuple[Stored, ...]
    order: str = "C"  # of the result
    rung: object = None  # which CUDA kernels to use; None for the backend's own choice
    into: Stored | None = None  # a GPU array to write, instead of a fresh result
    wide: bool = False  # whether to compute in float64, as the python backend does for any sum
    fuse: bool = True  # whether stages may share a kernel
    finite: tuple[Buffer, ...] = ()  # the operands and results that its kernels take to be finite
    choices: Choices | None = None  # of GPU kernels, which were made at other sizes

    def __post_init__(self) -> None:
        self.program.check()
        object.__setattr__(self, "program", with_plain_scatters(self.program))
        for buffer, stored in zip(self.program.inputs, self.operands, strict=True):
            if stored.shape != buffer.shape:
                raise TensorlabError(
                    f"These loops are for {buffer.name} of shape {buffer.shape}, and the array now "
                    f"has shape {stored.shape}."
                )

    @cached_property
    def layouts(self) -> dict[str, Layout]:
        """Every buffer's layout. An operand that must be converted first becomes dense."""
        layouts = {buffer.name: Layout.dense(buffer.shape) for buffer in self.program.buffers}
        fresh = Layout.dense(self.program.result.shape, self.order)
        layouts[self.program.result.name] = self.into.layout if self.into else fresh
        for buffer, stored in zip(self.program.inputs, self.operands, strict=True):
            if _usable_in_place(buffer, stored):
                layouts[buffer.name] = stored.layout
        return layouts

    @property
    def accumulates(self) -> bool:
        """Whether any cell adds or multiplies several terms."""
        nests = (
            nest for nest in self.program.stages if nest.reducer.adds or nest.reducer.name == "prod"
        )
        return any(nest.summed or nest.accumulate or not nest.one_to_one for nest in nests)

    @property
    def compilable(self) -> bool:
        """Whether Numba has all the dtypes: it lacks objects and long doubles."""
        return all(buffer.dtype.char not in "OgG" for buffer in self.program.buffers)

    def require_compilable(self, backend: str) -> None:
        if not self.compilable:
            raise TensorlabError(
                f"The {backend} backend cannot compute in {self.program.result.dtype}. "
                "Use backend='python', or convert the operands."
            )

    def require_host(self, backend: str) -> None:
        if any(stored.on_gpu for stored in self.operands):
            raise TensorlabError(
                f"The {backend} backend needs arrays in host memory, and an operand is on a GPU. "
                "Use backend='cuda', or copy it to the host."
            )

    def flattener(self, position: int) -> Callable[[np.ndarray], np.ndarray]:
        """A function from that host operand to the flat buffer that its layout describes."""
        buffer, stored = self.program.inputs[position], self.operands[position]
        layout = self.layouts[buffer.name]
        if not _usable_in_place(buffer, stored):
            return lambda array: np.array(array, buffer.in_memory, order="C").ravel()
        if layout == Layout.dense(buffer.shape) or layout.span == 0:
            return np.ndarray.ravel
        forward = [slice(None, None, -1 if stride < 0 else 1) for stride in layout.strides]
        shape, strides = (layout.span,), (stored.dtype.itemsize,)
        return lambda array: np.lib.stride_tricks.as_strided(sliced(array, forward), shape, strides)


def _usable_in_place(buffer: Buffer, stored: Stored) -> bool:
    whole_cells = all(stride % stored.dtype.itemsize == 0 for stride in stored.strides)
    return stored.on_gpu or (stored.dtype == buffer.in_memory and stored.aligned and whole_cells)
