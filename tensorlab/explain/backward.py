"""The gradient of an Operation, as another Operation."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.call.operation import Operand, Operation, Tracked, bind_call
from tensorlab.call.options import Options
from tensorlab.call.stand_ins import MADE_UP, Example
from tensorlab.common.errors import TensorlabError, listing
from tensorlab.explain.origins import origin
from tensorlab.ir.dtypes import POSITION, promote
from tensorlab.ir.expression import Access, leaves
from tensorlab.notation.spec import Shape
from tensorlab.notation.spell import spell_somehow
from tensorlab.runtime.arrays import RemoteArray, as_operand, is_tensor
from tensorlab.transforms.gradient import gradient


def backward(forward: Operation, operand: int | str, cotangent: Any = None) -> Operation:
    """The gradient for the operand with this position or name. The default cotangent is ones."""
    position = _position(forward, operand)
    seed = _cotangent(forward, cotangent)
    dtype = promote([forward.program.inputs[0].dtype, seed.dtype])
    real = forward.operands[position].dtype.kind != "c"
    program = gradient(forward.program, forward.program.inputs[position], dtype, real)

    values = dict(zip((b.name for b in forward.program.inputs), forward.operands, strict=True))
    values[program.inputs[0].name] = seed
    operands = tuple(values[buffer.name] for buffer in program.inputs)
    options = forward.options.for_gradient().changed()
    tensor_of = dict(zip((b.name for b in forward.program.inputs), forward.tensors, strict=False))
    tensor_of[program.inputs[0].name] = cotangent if is_tensor(cotangent) else None

    def tensors(names: Iterable[str]) -> tuple[Tracked | None, ...]:
        return tuple(map(tensor_of.get, names)) if forward.tensors else ()

    shapes = (*(Shape(x.shape) for x in operands), forward.shapes[position])
    unspelled = Operation(
        program, operands, Options(**options), None, shapes, tensors(x.name for x in program.inputs)
    )

    first = forward.binding.spec.spelling if forward.binding else "letters"
    spelled = spell_somehow(program.stages[0], first) if len(program.stages) == 1 else None
    if spelled is None:
        return unspelled
    given, names = [], []
    for factor in spelled.operands:
        name = next(leaf for leaf in leaves(factor) if isinstance(leaf, Access)).buffer.name
        value = values[name]
        if not isinstance(factor, Access) and value.dtype.kind == "c":
            if isinstance(value, RemoteArray) or getattr(
                tensor_of.get(name), "requires_grad", False
            ):
                return unspelled
            value = _conjugate(value)
            name = f"conj_{name}"
        given.append(value)
        names.append(name)
    if promote([x.dtype for x in given]) != dtype:
        options |= {"dtype": dtype, "casting": forward.options.casting}
    options |= spelled.options
    named = bind_call(spelled.spec, given, Options(**options), [*names, program.result.name])
    shapes = (*named.shapes[:-1], shapes[-1])
    return replace(named, shapes=shapes, tensors=tensors(names), made_up=forward.made_up)


def _conjugate(operand: np.ndarray | Example) -> np.ndarray | Example:
    """Made-up values are real numbers, and stay marked as made up."""
    return operand if origin(operand).values == MADE_UP else np.asarray(np.conj(operand))


def _position(forward: Operation, operand: int | str) -> int:
    names = [buffer.name for buffer in forward.program.inputs]
    if isinstance(operand, str) and operand in names:
        return names.index(operand)
    if isinstance(operand, int | np.integer) and -len(names) <= operand < len(names):
        return int(operand) % len(names)
    choices = listing((f"{position} ({name})" for position, name in enumerate(names)), "or")
    raise TensorlabError(f"There is no operand {operand!r}. Choose {choices}.")


def _cotangent(forward: Operation, cotangent: Any) -> Operand:
    result = forward.program.result
    if cotangent is None:
        return Example(result.shape, POSITION if result.dtype == bool else result.dtype, ones=True)
    array = as_operand(cotangent)
    if array.shape != result.shape:
        raise TensorlabError(
            f"The cotangent must have the result's shape, {result.shape}, not {array.shape}."
        )
    return array
