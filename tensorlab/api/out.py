"""The `out` argument of `tl.einsum`. It changes only once the call is known to fit it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlab.call.plan import Plan
from tensorlab.common.errors import TensorlabError, TensorlabTypeError
from tensorlab.ir.expression import Buffer
from tensorlab.runtime.arrays import Array, GpuArray, in_memory
from tensorlab.runtime.interop import is_a
from tensorlab.tensor.creation import TensorLike, as_tensor
from tensorlab.tensor.tensor import Tensor


def memory_of(out: object) -> Array:
    if isinstance(out, (np.ndarray, Tensor)) or hasattr(out, "__cuda_array_interface__"):
        return out.values if isinstance(out, Tensor) else in_memory(out)
    raise TensorlabTypeError(f"out must be an array in memory, not {type(out).__name__}.")


def check_shape(result: Buffer, shape: Sequence[int], stretch: bool = False) -> None:
    """With `stretch`, an axis of size 1 fills any size, as in NumPy."""
    if shape == result.shape:
        return
    stretch = stretch and len(shape) == len(result.shape)
    if not stretch or any(n not in (1, room) for n, room in zip(result.shape, shape, strict=True)):
        raise TensorlabError(f"out has shape {tuple(shape)}, but the result has {result.shape}.")


def check_cast(result: Buffer, dtype: np.dtype, casting: Any) -> None:
    if result.dtype != dtype and not np.can_cast(result.dtype, dtype, casting):
        raise TensorlabTypeError(
            f"out is {dtype}, which cannot hold the {result.dtype} result under "
            f"casting={casting!r}. Pass casting='unsafe' if the loss is intended."
        )


def fill(
    out: object, plan: Plan, run: Callable[..., TensorLike], arrays: Sequence[Any] = ()
) -> object:
    """NumPy checks no cast once `optimize` names a strategy or a path. Such a call is lenient:
    its cast is let through if it changes no value."""
    target, planned, casting = memory_of(out), plan.result, plan.options.casting
    lenient = type(plan.options.optimize) is not bool
    check_shape(planned, target.shape, stretch=isinstance(out, np.ndarray))
    check_cast(planned, target.dtype, "unsafe" if lenient else casting)
    on_gpu = any(isinstance(x, GpuArray) for x in arrays)
    if on_gpu and isinstance(target, GpuArray) and not isinstance(out, Tensor):
        from tensorlab.runtime.cuda.launcher import Launcher

        if isinstance(run, Launcher) and run.fill(target, arrays):
            return out
    if type(result := run(*arrays)) is not np.ndarray and is_a(result, "dask.array", "Array"):
        raise TensorlabError("A Dask result is lazy, and cannot fill out. Use result.store(out).")
    values = result.values if isinstance(result, Tensor) else in_memory(result)
    if lenient and not (isinstance(values, np.ndarray) and _survive(values, target.dtype)):
        check_cast(planned, target.dtype, casting)
    if isinstance(out, Tensor):
        from tensorlab.tensor.ops.inplace import assign

        return assign(out, as_tensor(result))
    if isinstance(values, GpuArray) != isinstance(target, GpuArray):
        raise TensorlabError("out must be where the operands are: on the host or on the GPU.")
    if isinstance(target, GpuArray):
        from tensorlab.runtime.cuda.backend import copy_into

        copy_into(target, values)
    elif target.flags.writeable:
        target[...] = values
    else:
        raise TensorlabError("out is read-only.")
    return out


def _survive(values: np.ndarray, dtype: np.dtype) -> bool:
    with np.errstate(all="ignore"):
        return values.dtype.kind in "iuf" and bool((values.astype(dtype) == values).all())
