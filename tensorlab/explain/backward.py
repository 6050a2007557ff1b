"""The gradient of an Operation, as another Operation."""

from dataclasses import replace
from typing import cast

import numpy as np

from tensorlab.call.operation import Operand, Operation, Tracked
from tensorlab.call.stand_ins import Example
from tensorlab.common.errors import TensorlabError, series
from tensorlab.ir.dtypes import POSITION, promote
from tensorlab.runtime.arrays import as_operand, is_tensor
from tensorlab.transforms.gradient import gradient


def backward(forward: Operation, operand: int | str, cotangent: object = None) -> Operation:
    """The gradient for the operand with this position or name. The default cotangent is ones."""
    position = [x.name for x in forward.program.inputs].index(operand_name(forward, operand))
    seed = _cotangent(forward, cotangent)
    dtype = promote([forward.program.inputs[position].dtype, seed.dtype])
    real = forward.operands[position].dtype.kind != "c"
    program, _ = gradient(forward.program, {forward.program.inputs[position]: real}, dtype)
    derived = forward.derived(program, {program.inputs[0]: seed})
    tracked = cast(Tracked, cotangent) if is_tensor(cotangent) else None
    return replace(
        derived,
        options=replace(derived.options, dtype="bfloat16" if forward.plan.in_bfloat16 else None),
        shapes=(*derived.shapes[:-1], forward.shapes[position]),
        tensors=(tracked, *derived.tensors[1:]) if derived.tensors else (),
    )


def operand_name(forward: Operation, operand: int | str) -> str:
    names = [buffer.name for buffer in forward.program.inputs]
    listed = forward.spelled and forward.spelled.spelling == "program" and forward.listing
    passed = (
        [buffer.name for buffer in listed.inputs] if listed else names
    )  # as `operands` has them
    if isinstance(operand, str) and operand in names:
        return operand
    if isinstance(operand, int | np.integer) and -len(passed) <= operand < len(passed):
        return passed[operand]
    choices = series((f"{position} ({name})" for position, name in enumerate(passed)), "or")
    raise TensorlabError(f"There is no operand {operand!r}. Choose {choices}.")


def _cotangent(forward: Operation, cotangent: object) -> Operand:
    result = forward.plan.result
    if cotangent is None:
        return Example(result.shape, POSITION if result.dtype == bool else result.dtype, ones=True)
    array = as_operand(cotangent)
    if array.shape != result.shape:
        raise TensorlabError(
            f"The cotangent must have the result's shape, {result.shape}, not {array.shape}."
        )
    return array
