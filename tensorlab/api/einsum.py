"""`tl.einsum`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.api.out import fill, memory_of
from tensorlab.call.alignment import misaligned
from tensorlab.call.bind_call import by_name, is_mapping
from tensorlab.call.options import Options
from tensorlab.call.plan import Plan, Runs
from tensorlab.call.signature import Signature, plan_einsum, warn
from tensorlab.codegen.job import Stored
from tensorlab.common.errors import TensorlabError
from tensorlab.notation.sublists import from_sublists
from tensorlab.runtime.arrays import OnGpu, as_array, as_operand, layout_key
from tensorlab.runtime.interop import NUMBERS, is_a
from tensorlab.runtime.plan_cache import cached
from tensorlab.tensor.creation import TensorLike
from tensorlab.tensor.planned import contract, einsum_rule
from tensorlab.tensor.tensor import Tensor

_OURS = {np.ndarray, Tensor, *NUMBERS}
_NAMELESS = {*_OURS, list, tuple}  # their cells have only positions
Given = tuple[object, ...]  # the values of the options


def einsum(
    spec: str | TensorLike = "",
    *operands: Any,
    out: Tensor | np.ndarray | OnGpu | None = None,
    dtype: DTypeLike | None = None,
    order: str = "K",
    casting: str = "safe",
    optimize: bool | str | Sequence[object] = True,
    backend: str = "auto",
    sizes: dict[str, int] | None = None,
    reduce: str = "sum",
    combine: str = "multiply",
    strict: bool = False,
    fuse: bool = True,
) -> Any:
    """Compute a spec or a program. This stands in for `np.einsum`.

    >>> tl.einsum("ij,j->i", [[1, 2], [3, 4]], [10, 1])
    array([12, 34])

    Args:
        spec: The text, in any spelling. NumPy's sublist form works too.
        operands: Arrays, lists or numbers, which give an array. Tensors, PyTorch's tensors, Dask's
            arrays and GPU arrays give their own kind. A program also takes one mapping of names to
            arrays, which may hold more than it needs.
        out: An array to fill. It may overlap an operand, because it is changed only once the
            result is whole.
        dtype: The dtype to compute in. By default the operands are promoted by their library's
            rules. float16 and bfloat16 are summed in a wider type.
        order: The result's layout, "C", "F" or "A", as in NumPy. "K" means "C".
        casting: Which conversions of dtype are allowed, as in NumPy.
        optimize: True searches for a cheap contraction order, and False runs one nest of loops.
            You can also give a path, the name of an opt_einsum strategy, or `("greedy", n)` to
            keep intermediates within `n` cells. With hundreds of operands the search may keep the
            greedy order, and "optimal" suits only a dozen or so.
        backend: "auto", "python", "cpu", "cuda" or "cudasim".
        sizes: Sizes for labels that the operands leave open, as in `{"h": 8}`.
        reduce: What replaces the sum of a single product: "max", "min", "mean" or "prod".
        combine: With "add", the operands of a single product are added instead of multiplied.
        strict: Makes a likely mistake an error, where it would be a `tl.TensorlabWarning`.
        fuse: With False, the lines of a program run one at a time.

    One operand that is only rearranged gives a writable view of itself, as long as `backend`,
    `order`, `dtype` and `out` are left alone and strides can express it. Any other result is fresh.

    The other reductions have these edges:

    - A NaN wins every max and min. A max or min of complex numbers, or over a label of size 0, is
      an error.
    - Cells that the result's pattern leaves out, such as those off a diagonal, are always zero. A
      cell that windows miss, or whose terms are all padding, holds the max of nothing, which is
      minus infinity or the lowest integer.
    - A mean of integers is float64. A mean needs the same number of terms in every cell, so it
      takes no padding and no overlap in the result.
    - A product keeps the operands' dtype, and has no gradient.

    As in `torch.einsum`, PyTorch's operands may come in one list, and a subclass of its Tensor
    decides the result's class. The result's memory cannot be resized.
    """
    # The fields of Options. To build one takes longer than a small einsum, so only planning does.
    options: Given = (
        dtype,
        order,
        casting,
        optimize,
        backend,
        sizes,
        reduce,
        combine,
        strict,
        fuse,
    )
    if sizes is not None or type(optimize) is not bool or type(dtype) is list:
        options = (_Keyed(options),)
    try:
        if not isinstance(spec, str):
            spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
        arrays, layouts, named = [], [], False
        for x in operands:
            if type(x) is not np.ndarray:
                if _is_torch(x):
                    return _with_torch(spec, operands, out, options)
                if isinstance(x, Tensor) or _is_torch_list(operands, spec):
                    return _in_graph(spec, operands, out, options)
                if is_mapping(operands):
                    return einsum(
                        spec, *by_name(spec, x), out=out, **cached(_options, *options).changed()
                    )
                named, x = named or type(x) not in _NAMELESS, as_operand(x)
            arrays.append(x)
            layouts.append(layout_key(x))
        if out is not None and _is_torch(out):
            return _in_graph(spec, operands, out, options)
        wanted = None if out is None else memory_of(out).dtype
        plan, runner = cached(_ready, spec, options, wanted, *layouts)
        if plan.warnings:
            warn(plan.warnings)
        if named:
            warn(misaligned(plan.program, operands), strict)
        if out is not None:
            return fill(out, plan, runner.run, arrays)
        result = runner.run(*arrays)
        return result if type(result) is not np.ndarray or result.shape else result[()]
    except TensorlabError as error:
        raise error.at_the_call() from None


def _ready(
    spec: str, options: Given, out: np.dtype | None, *layouts: tuple[Any, ...]
) -> tuple[Plan, Runs]:
    """Both at one look into the cache. A GPU library's result is always its own, fresh array."""
    operands = [Stored(*layout) for layout in layouts]
    plan = plan_einsum(
        spec, cached(_options, *options), [Signature(x.shape, x.dtype) for x in operands], out
    )
    return plan, (
        replace(plan, may_view=False) if plan.may_view and operands[0].on_gpu else plan
    ).runner(*operands)


class _Keyed(str):
    """Sizes and paths cannot be hashed, but their text can."""

    values: Given

    def __new__(cls, values: Given) -> Self:
        text = super().__new__(cls, repr(values))
        text.values = values
        return text


def _options(*values: Any) -> Options:
    return Options(*(values[0].values if len(values) == 1 else values)).checked()


def _in_graph(spec: str, operands: Sequence[Any], out: object, given: Given) -> object:
    """As a step of PyTorch's graph if there is a tensor of PyTorch's, and otherwise of ours."""
    ours = out is None and _OURS.issuperset(map(type, operands))
    if not ours:
        listed = bool(operands) and _is_torch_list(operands, spec)
        if listed or any(map(_is_torch, (*operands, out))):
            return _with_torch(spec, operands[0] if listed else operands, out, given)
    options = cached(_options, *given)
    tensors = [x if isinstance(x, Tensor) else Tensor(as_array(x)) for x in operands]
    if out is not None and any(x.array is None for x in tensors):
        raise TensorlabError("An operand is a placeholder, which has no values to fill out with.")
    if None in [x.shape for x in tensors]:
        return contract("einsum", spec, tensors, options)
    wanted = None if out is None else memory_of(out).dtype
    rule = einsum_rule("einsum", spec, tensors, options, out=wanted)
    if rule.plan.warnings:
        warn(rule.plan.warnings)
    if not ours and not _NAMELESS.issuperset(map(type, operands)):
        warn(misaligned(rule.plan.program, operands), options.strict)
    if out is None:
        return rule(tensors)
    for x in () if isinstance(out, Tensor) else tensors:
        x.check_leaving("An out that is not a Tensor")
    return fill(out, rule.plan, lambda: rule(tensors))


def _with_torch(spec: str, operands: Sequence[object], out: object, given: Given) -> object:
    import tensorlab.api.pytorch as pytorch

    if untraced := pytorch.untraced(_with_torch):
        return untraced(spec, operands, out, given)
    return pytorch.einsum(spec, operands, out, cached(_options, *given))


def _is_torch(operand: object) -> bool:
    return type(operand) is not Tensor and is_a(operand, "torch", "Tensor")


def _is_torch_list(operands: Sequence[object], spec: str) -> bool:
    """PyTorch also takes all the operands in one list."""
    if len(operands) > 1 or not isinstance(items := operands[0], list | tuple):
        return False
    fits = len(items) == spec.count(",") + 1 and "[" not in spec
    return fits and all(map(_is_torch, items))
