"""`tl.einsum`."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.api.out import fill, memory_of
from tensorlab.api.plan import Plan, warn
from tensorlab.backends.arrays import as_operand, stored
from tensorlab.backends.unwrap import NUMBERS, is_a
from tensorlab.core.dtypes import promote
from tensorlab.core.errors import TensorlabError
from tensorlab.explain.alignment import misaligned
from tensorlab.explain.operation import Options, understand
from tensorlab.notation.sublists import from_sublists
from tensorlab.tensor.making import as_tensor
from tensorlab.tensor.tensor import Tensor

MAX_PLANS = 1024
_plans: dict[object, Plan] = {}
_DEFAULTS = Options()
_DEFAULT_VALUES = tuple(vars(_DEFAULTS).values())
_NAMELESS = {np.ndarray, list, tuple, Tensor, *NUMBERS}  # their cells have only positions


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
    open. `reduce` is "sum", "max", "min", "mean" or "prod", and `combine` is "multiply" or "add".
    A likely mistake is a TensorlabWarning, or an error with `strict`.
    """
    # The fields of Options. To build one takes longer than a small einsum, so only planning does.
    options = dtype, order, casting, optimize, backend, sizes, reduce, combine, strict
    try:
        if not isinstance(spec, str):
            spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
        # All that a plan depends on. Sizes and paths cannot be hashed, but their text can.
        key = [spec, options if sizes is None and type(optimize) is bool else repr(options)]
        given, named = [], False
        for x in operands:
            if type(x) is not np.ndarray:
                if is_a(x, "torch", "Tensor") or _is_torch_list(operands, spec):
                    return _with_torch(spec, operands, out, _checked(options))
                named = named or type(x) not in _NAMELESS
                x = x if isinstance(x, Tensor) else as_operand(x)
            if type(x) is np.ndarray:
                key.append((x.shape, x.strides, x.dtype, x.flags.aligned))
            elif not isinstance(x, Tensor):
                key.append(stored(x))
            elif x.array is not None:
                key.append((stored(x.array), x.row_ranks, x.name))
            else:
                return _without_values(spec, operands, out, _checked(options))
            given.append(x)
        if out is not None:
            if type(out) is not np.ndarray and is_a(out, "torch", "Tensor"):
                return _with_torch(spec, operands, out, _checked(options))
            key.append(memory_of(out).dtype)
        try:
            plan = _plans[tuple(key)]
        except (KeyError, TypeError):
            plan = None
        plan = plan or _new_plan(tuple(key), spec, given, out, _checked(options))
        if plan.warnings:
            warn(plan.warnings)
        if named:
            warn(misaligned(plan.program, operands), strict)
        run = plan.in_graph if plan.tensors else plan
        if out is None:
            return run(given)
        return fill(out, run, given, plan.program.result, casting, type(optimize) is not bool)
    except TensorlabError as error:
        raise error.at_the_call() from None


def _new_plan(key: object, spec: str, operands: Sequence[Any], out: Any, options: Options) -> Plan:
    if not operands:
        raise TensorlabError("einsum needs operands. To look at a spec alone, use tl.explain.")
    if out is not None:  # as in NumPy, it takes part in promotion
        dtypes = [x.dtype for x in (*operands, memory_of(out))]
        options = replace(options, dtype=promote(dtypes, options.dtype, "unsafe"))
    plan = Plan(understand(spec, operands, options), options.backend)
    if len(_plans) >= MAX_PLANS:
        _plans.clear()
    _plans[key] = plan
    return plan


def _checked(options: tuple[Any, ...]) -> Options:
    untouched = all(map(operator.is_, options, _DEFAULT_VALUES))
    return _DEFAULTS if untouched else Options.of(vars(Options(*options)))


def _without_values(spec: str, operands: Sequence[Any], out: Any, options: Options) -> Tensor:
    from tensorlab.tensor.ops.contraction import contract

    if out is not None:
        raise TensorlabError("An operand is a placeholder, which has no values to fill out with.")
    return contract("einsum", spec, list(map(as_tensor, operands)), options.changed())


def _with_torch(spec: str, operands: Sequence[Any], out: Any, options: Options) -> Any:
    import tensorlab.api.pytorch as pytorch

    listed = _is_torch_list(operands, spec)
    return pytorch.einsum(spec, operands[0] if listed else operands, out, options)


def _is_torch_list(operands: Sequence[Any], spec: str) -> bool:
    """PyTorch also takes all the operands in one list."""
    if len(operands) > 1 or not isinstance(items := operands[0], list | tuple):
        return False
    fits = len(items) == spec.count(",") + 1 and "[" not in spec
    return fits and all(is_a(item, "torch", "Tensor") for item in items)
