"""`tl.einsum`."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlab.api.plan import Plan
from tensorlab.backends.arrays import GpuArray, as_array, stored
from tensorlab.core.dtypes import CASTINGS, promote
from tensorlab.core.errors import TensorlabError, TensorlabWarning
from tensorlab.explain.operation import Options, understand
from tensorlab.notation.sublists import from_sublists
from tensorlab.tensor.making import as_tensor
from tensorlab.tensor.tensor import Tensor

MAX_PLANS = 1024
_plans: dict[object, Plan] = {}


def einsum(
    spec: Any,
    *operands: Any,
    out: Any = None,
    dtype: Any = None,
    order: str = "K",
    casting: str = "safe",
    optimize: Any = True,
    backend: str = "auto",
    sizes: dict[str, int] | None = None,
    reduce: str = "sum",
    combine: str = "multiply",
    strict: bool = False,
) -> Any:
    """Compute a spec in any of the four spellings. Arrays give an array, and Tensors a Tensor.

    `out`, `dtype`, `order`, `casting` and `optimize` mean what they do in NumPy. `backend` is
    "auto", "python", "cpu", "cuda" or "cudasim". `sizes` gives labels that the operands leave
    open. `reduce` is "sum", "max" or "min", and `combine` is "multiply" or "add". A likely
    mistake is a TensorlabWarning, or an error with `strict`.
    """
    if not isinstance(spec, str):
        spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
    arrays, looks = arrays_and_looks(operands)
    if out is not None:
        dtype = _dtype_for_out(operands, out, dtype, casting)
    options = dtype, order, casting, optimize, backend, sizes, reduce, combine, strict
    if arrays is not operands and any(array is None for array in arrays):
        return _without_values(spec, operands, Options.of(vars(Options(*options))))
    key = spec, looks, options if sizes is None and type(optimize) is bool else repr(options)
    try:
        plan = _plans[key]
    except (KeyError, TypeError):
        plan = _plan(spec, operands, arrays, Options.of(vars(Options(*options))))
        if len(_plans) >= MAX_PLANS:
            _plans.clear()
        _plans[key] = plan
    for warning in plan.warnings:
        warnings.warn(warning, TensorlabWarning, stacklevel=2)
    if out is None:
        return plan.in_graph(operands, arrays) if plan.tensors else plan(arrays)
    if isinstance(out, Tensor):
        return _into_tensor(out, plan.in_graph(operands, arrays) if plan.tensors else plan(arrays))
    return plan.into(out, arrays)


def arrays_and_looks(operands: Sequence[Any]) -> tuple[Sequence[Any], tuple[object, ...]]:
    """The operands as arrays, and everything about them that a plan depends on.

    The array of a placeholder is None.
    """
    looks = []
    for operand in operands:
        if type(operand) is not np.ndarray:
            break
        looks.append((operand.shape, operand.strides, operand.dtype, operand.flags.aligned, False))
    else:
        return operands, tuple(looks)
    arrays = [x.data if isinstance(x, Tensor) else as_array(x) for x in operands]
    tensors = [(n, x.row_ranks, x.name) for n, x in enumerate(operands) if isinstance(x, Tensor)]
    return arrays, (*[None if x is None else stored(x) for x in arrays], *tensors)


def _plan(spec: str, operands: Sequence[Any], arrays: Sequence[Any], options: Options) -> Plan:
    if not operands:
        raise TensorlabError("einsum needs operands. To look at a spec alone, use tl.explain.")
    given = [x if isinstance(x, Tensor) else a for x, a in zip(operands, arrays, strict=True)]
    return Plan(understand(spec, given, options), options.backend)


def _without_values(spec: str, operands: Sequence[Any], options: Options) -> Tensor:
    from tensorlab.tensor.ops.contraction import contract

    return contract("einsum", spec, list(map(as_tensor, operands)), options.changed())


def _into_tensor(out: Tensor, result: Any) -> Tensor:
    from tensorlab.tensor.ops.inplace import assign

    if out.shape != tuple(result.shape):
        raise TensorlabError(f"out has shape {out.shape}, but the result has {result.shape}.")
    return assign(out, as_tensor(result))


def _dtype_for_out(operands: Sequence[Any], out: Any, dtype: Any, casting: Any) -> np.dtype:
    """As in NumPy, `out` takes part in promotion, and must be able to hold the result."""
    *arrays, target = map(as_array, (*operands, out))
    if not isinstance(target, GpuArray) and not isinstance(out, np.ndarray | Tensor):
        raise TensorlabError(f"out must be an array, not {type(out).__name__}.")
    common = promote([*(array.dtype for array in arrays), target.dtype], dtype, "unsafe")
    if not np.can_cast(common, target.dtype, casting if casting in CASTINGS else "unsafe"):
        raise TensorlabError(
            f"out is {target.dtype}, which cannot hold the {common} result under "
            f"casting={casting!r}. Pass casting='unsafe' if the loss is intended."
        )
    return common
