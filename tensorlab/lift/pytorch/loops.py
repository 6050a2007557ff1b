"""Loops over PyTorch's tensors. Square brackets and operators are lifted as NumPy's are, and each
function or method goes to the PyTorch front end.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from operator import attrgetter
from types import FunctionType
from typing import Any

import numpy as np
import torch
from torch.utils import _pytree as pytree

from tensorlab.common.errors import TensorlabError
from tensorlab.lift.python import front, syntax
from tensorlab.lift.python.memory import current
from tensorlab.lift.python.numpy import copying
from tensorlab.lift.python.traced import Traced, is_traced, rows_of
from tensorlab.lift.pytorch.front import tracing
from tensorlab.lift.pytorch.functions import Functions
from tensorlab.lift.pytorch.modules import variables_of
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array, upstream

_ON_STRIDES = ("is_contiguous", "stride", "storage_offset", "as_strided")
_JOINS = {torch.stack: copying.stack, torch.cat: copying.concatenate}


def trace(
    function: Callable[..., object], arguments: Sequence[object], keywords: Mapping[str, object]
) -> list[Array] | None:
    """None if it has no loop that can be a label, or anything that the two libraries do apart."""
    tree = syntax.definition_of(function) if type(function) is FunctionType else None
    nodes = list(ast.walk(tree)) if tree else []
    leaves = pytree.tree_leaves([arguments, keywords])
    tensors = [x for x in leaves if isinstance(x, torch.Tensor)]
    seen = [
        *(x for x in leaves if not isinstance(x, torch.Tensor)),
        *variables_of(function).values(),
    ]
    floats = {x.dtype for x in tensors if x.is_floating_point() or x.is_complex()}
    if (
        not any(isinstance(x, ast.For | ast.comprehension) for x in nodes)
        or any(isinstance(x, torch.Tensor | torch.nn.Module) for x in seen)
        or any(x.is_meta for x in tensors)
        or floats not in ({torch.float32}, {torch.float64})
    ):
        return None
    try:
        arrays = front.trace(function, arguments, keywords, _Library())
    except TensorlabError:
        return None
    dtype = np.dtype(str(floats.pop()).removeprefix("torch."))
    dtypes = {x.dtype for array in arrays for x in upstream(array)}
    narrow = any(x.kind in "iu" and x.itemsize < 8 for x in dtypes)  # each promotes them its way
    return arrays if all(x.dtype == dtype for x in arrays) and not narrow else None


class _Library:
    example = torch.empty(0, device="meta")

    def attribute(self, tensor: Traced, name: str) -> object:
        own = getattr(torch.Tensor, name)
        if name in _ON_STRIDES:
            raise refusal("Strides are not followed here.")
        if name == "item":
            return lambda: tensor.item()
        if callable(own):
            return lambda *args, **named: self.call(own, (tensor, *args), named)
        return (
            torch.Size(tensor.shape)
            if name == "shape"
            else self.call(attrgetter(name), [tensor], {})
        )

    def call(self, function: Any, args: Sequence[Any], named: Mapping[str, Any]) -> object:
        if function in _JOINS and rows_of(args[0]) and named.keys() <= {"dim"}:
            return Traced(_JOINS[function](*args, *named.values()))
        fakes: dict[int, tuple[Traced, torch.Tensor]] = {}
        with tracing({}) as tracer:
            tracer.recording = current().recording

            def fake(value: object) -> object:
                if not is_traced(value):
                    return value
                if value.weak:
                    return value.values().item()
                if id(value) not in fakes:
                    fakes[id(value)] = value, tracer.standing_for(value.variable.array)
                return fakes[id(value)][1]

            args, named = pytree.tree_map(fake, (args, named))
            before = [tracer.variable(own) for _, own in fakes.values()]
            with tracer, Functions(tracer):
                result = function(*args, **named)
            operands = [(x, own, tracer.variable(own)) for x, own in fakes.values()]
            if before != [x for *_, x in operands]:
                raise refusal("This changes a tensor's shape in place.")
            return pytree.tree_map_only(torch.Tensor, partial(_result, tracer, operands), result)


def _result(
    tracer: Any, operands: Sequence[tuple[Traced, torch.Tensor, Any]], tensor: Any
) -> Traced:
    variable = tracer.variable(tracer.faked(tensor))
    sources = set(upstream(variable.array))
    for operand, _, _ in operands:
        if operand.variable.array in sources:
            operand.memory.read(operand.variable.array)
    for operand, fake, own in operands:
        if own.array is not operand.variable.array:
            operand.write(own.array)
        elif fake is tensor and not operand.ordered:  # as from .contiguous()
            return operand.view_or_copy(lambda x: x)
        if fake is tensor:
            return operand
    made = Traced(variable.array)
    for operand, _, _ in operands if variable.is_view else ():
        made.memory.rival(operand.memory)
    return made
