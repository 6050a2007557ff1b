"""`tl.einsum`."""

import operator
import sys
import warnings
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from tensorlab.api.out import dtype_for, fill
from tensorlab.api.plan import Plan
from tensorlab.backends.arrays import as_operand, stored
from tensorlab.backends.unwrap import is_a, is_pandas
from tensorlab.core.errors import TensorlabError, TensorlabWarning
from tensorlab.explain.alignment import misaligned
from tensorlab.explain.operation import Options, understand
from tensorlab.notation.sublists import from_sublists
from tensorlab.tensor.making import as_tensor
from tensorlab.tensor.tensor import Tensor

MAX_PLANS = 1024
_plans: dict[object, Plan] = {}
_DEFAULTS = Options()
_DEFAULT_VALUES = tuple(vars(_DEFAULTS).values())


def einsum(
    spec: Any = "",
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
    """Compute a spec in any of the four spellings, as a drop-in for `np.einsum`.

    Arrays give an array. Tensors, PyTorch's tensors, Dask's arrays and GPU arrays give their like.

    `out`, `dtype`, `order`, `casting` and `optimize` mean what they do in NumPy. `backend` is
    "auto", "python", "cpu", "cuda" or "cudasim". `sizes` gives labels that the operands leave
    open. `reduce` is "sum", "max" or "min", and `combine` is "multiply" or "add". A likely
    mistake is a TensorlabWarning, or an error with `strict`.
    """
    options = dtype, order, casting, optimize, backend, sizes, reduce, combine, strict
    try:
        if not isinstance(spec, str):
            spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
        looks = []
        for x in operands:
            if type(x) is not np.ndarray or out is not None:
                return _in_general(spec, operands, out, options)
            looks.append((x.shape, x.strides, x.dtype, x.flags.aligned, False, False))
        plan = _plan(spec, operands, tuple(looks), options)
        for warning in plan.warnings:
            warnings.warn(warning, TensorlabWarning, stacklevel=2)
        return plan(operands)
    except TensorlabError as error:
        raise error.at_the_call() from None


def _plan(spec: str, operands: Sequence[Any], looks: object, options: tuple[Any, ...]) -> Plan:
    """`looks` is everything about the operands that a plan depends on."""
    simple = options[5] is None and type(options[3]) is bool  # no sizes, and no path
    key = spec, looks, options if simple else repr(options)
    try:
        return _plans[key]
    except (KeyError, TypeError):
        pass
    if not operands:
        raise TensorlabError("einsum needs operands. To look at a spec alone, use tl.explain.")
    plan = Plan(understand(spec, operands, _checked(options)), options[4])
    if len(_plans) >= MAX_PLANS:
        _plans.clear()
    _plans[key] = plan
    return plan


def _in_general(spec: str, operands: Sequence[Any], out: Any, options: tuple[Any, ...]) -> Any:
    """For operands that are not all NumPy's arrays, and for `out`."""
    if len(operands) == 1 and _is_torch_list(operands[0], spec):
        operands = operands[0]
    if "torch" in sys.modules and any(is_a(x, "torch", "Tensor") for x in (*operands, out)):
        import tensorlab.api.pytorch as pytorch

        result, complaints = pytorch.einsum(spec, operands, out, _checked(options))
        _warn(complaints)
        return result
    given = [x if isinstance(x, Tensor) else as_operand(x) for x in operands]
    if out is not None:
        options = (dtype_for(out, [as_operand(x).dtype for x in given], options[0]), *options[1:])
    arrays = [x.data if isinstance(x, Tensor) else x for x in given]
    if any(array is None for array in arrays):
        from tensorlab.tensor.ops.contraction import contract

        return contract("einsum", spec, list(map(as_tensor, given)), _checked(options).changed())
    tensors = [(n, x.row_ranks, x.name) for n, x in enumerate(given) if isinstance(x, Tensor)]
    plan = _plan(spec, given, (*map(stored, arrays), *tensors), options)
    _warn(plan.warnings)
    if "pandas" in sys.modules and any(map(is_pandas, operands)):
        _warn(misaligned(plan.program, operands), strict=options[-1])
    run = partial(plan.in_graph, given, arrays) if tensors else partial(plan, arrays)
    return run() if out is None else fill(out, run, plan.program.result, *options[2:4])


def _checked(options: tuple[Any, ...]) -> Options:
    untouched = all(map(operator.is_, options, _DEFAULT_VALUES))
    return _DEFAULTS if untouched else Options.of(vars(Options(*options)))


def _is_torch_list(operand: Any, spec: str) -> bool:
    """PyTorch also takes all the operands in one list."""
    if not isinstance(operand, list | tuple) or len(operand) != spec.count(",") + 1:
        return False
    return "[" not in spec and all(is_a(item, "torch", "Tensor") for item in operand)


def _warn(complaints: Iterable[str], strict: bool = False) -> None:
    for complaint in complaints:
        if strict:
            raise TensorlabError(complaint)
        warnings.warn(complaint, TensorlabWarning, stacklevel=4)
