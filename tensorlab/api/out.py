"""The `out` argument of `tl.einsum`. It changes only once the result is whole."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.backends.arrays import GpuArray, as_array
from tensorlab.backends.unwrap import is_a
from tensorlab.core.dtypes import promote
from tensorlab.core.errors import TensorlabError, TensorlabTypeError
from tensorlab.core.expr import Buffer
from tensorlab.tensor.making import as_tensor
from tensorlab.tensor.tensor import Tensor


def dtype_for(out: Any, dtypes: Sequence[np.dtype], dtype: Any) -> np.dtype:
    """As in NumPy, `out` takes part in promotion."""
    if not isinstance(out, np.ndarray | Tensor) and not hasattr(out, "__cuda_array_interface__"):
        raise TensorlabTypeError(f"out must be an array in memory, not {type(out).__name__}.")
    return promote([*dtypes, as_array(out).dtype], dtype, "unsafe")


def check(result: Buffer, shape: Sequence[int], dtype: np.dtype, casting: Any) -> None:
    """That an `out` of this shape and dtype can hold the result."""
    if tuple(shape) != result.shape:
        raise TensorlabError(f"out has shape {tuple(shape)}, but the result has {result.shape}.")
    if not np.can_cast(result.dtype, dtype, casting):
        raise TensorlabTypeError(
            f"out is {dtype}, which cannot hold the {result.dtype} result under "
            f"casting={casting!r}. Pass casting='unsafe' if the loss is intended."
        )


def fill(out: Any, run: Callable[[], Any], planned: Buffer, casting: str, optimize: Any) -> Any:
    """NumPy checks no cast once `optimize` names a strategy or a path. Here the cast is then let
    through if it changes no value."""
    target, lenient = as_array(out), type(optimize) is not bool
    if isinstance(out, np.ndarray) and out.ndim == len(planned.shape):  # NumPy stretches size 1
        sizes = zip(planned.shape, out.shape, strict=True)
        planned = replace(planned, shape=tuple(room if n == 1 else n for n, room in sizes))
    check(planned, target.shape, target.dtype, "unsafe" if lenient else casting)
    if is_a(result := run(), "dask.array", "Array"):
        raise TensorlabError("A Dask result is lazy, and cannot fill out. Use result.store(out).")
    values = as_array(np.array(result, object) if planned.dtype == object else result)
    if lenient and not (isinstance(values, np.ndarray) and _survive(values, target.dtype)):
        check(planned, target.shape, target.dtype, casting)
    if isinstance(out, Tensor):
        from tensorlab.tensor.ops.inplace import assign

        return assign(out, as_tensor(result))
    if isinstance(values, GpuArray) != isinstance(target, GpuArray):
        raise TensorlabError("out must be where the operands are: on the host or on the GPU.")
    if isinstance(target, GpuArray):
        from tensorlab.backends.cuda.backend import copy_into

        copy_into(target, values)
    elif target.flags.writeable:
        np.copyto(target, np.asarray(values), casting="unsafe")
    else:
        raise TensorlabError("out is read-only.")
    return out


def _survive(values: np.ndarray, dtype: np.dtype) -> bool:
    with np.errstate(all="ignore"):
        return values.dtype.kind in "iuf" and bool((values.astype(dtype) == values).all())
