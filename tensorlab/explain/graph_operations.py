"""One step of a graph as an Operation, which every view of an einsum can show."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from tensorlab.call.bind_call import bind_call
from tensorlab.call.operation import Operand, Operation
from tensorlab.call.options import Options
from tensorlab.call.stand_ins import Example, Snapshot
from tensorlab.common.errors import TensorlabError
from tensorlab.explain.values import MAX_CELLS
from tensorlab.ir.expression import Buffer
from tensorlab.ir.nest import fresh
from tensorlab.ir.program import Program
from tensorlab.ir.symbolic import MADE_UP_SIZE, with_values
from tensorlab.notation.spec import Shape
from tensorlab.runtime.arrays import GpuArray
from tensorlab.runtime.devices import to_host
from tensorlab.tensor.building import Reshape
from tensorlab.tensor.planned import Planned
from tensorlab.tensor.step import Step
from tensorlab.tensor.storage import Saved


def sized_program(step: Step, sizes: Mapping[str, int]) -> Program:
    """The nests of a step that runs a plan. A size that is only a name is 8, unless in `sizes`."""
    rule, shapes = step.rule, [with_values(x.shape, sizes, MADE_UP_SIZE) for x in step.operands]
    assert isinstance(rule, Planned)
    if rule.recipe is None or shapes == [x.shape for x in step.operands]:
        return rule.plan.program
    build, options = rule.recipe
    pairs = enumerate(zip(shapes, step.operands, strict=True))
    buffers = [Buffer(f"A{n}", shape, x.dtype) for n, (shape, x) in pairs]
    try:
        return build(*buffers, *with_values(options, sizes, MADE_UP_SIZE))
    except TensorlabError as error:
        raise TensorlabError(
            f"{rule.name} does not fit with {MADE_UP_SIZE} for each named size: {error.message} "
            "Give sizes, as in graph.step(3, sizes={'batch': 2})."
        ) from None


def _program_of(step: Step, names: Sequence[str], sizes: Mapping[str, int]) -> Program:
    """The step's nests, with these names for the operands and then the result."""
    rule = step.rule
    if rule is None:
        raise TensorlabError(f"{names[-1]} was given, not computed, so it has no loops.")
    if not isinstance(rule, Planned | Reshape):
        raise TensorlabError(f"{rule.name} cannot be opened. {rule.note}")
    if isinstance(rule, Reshape):
        shape = with_values(step.shape, sizes, MADE_UP_SIZE)
        program = rule.program(Buffer("A", (math.prod(shape),), step.dtype), shape)
        return _renamed(program, [f"{names[0]}_flat", names[1]], [0])
    return _renamed(sized_program(step, sizes), names, first_uses(step))


def first_uses(step: Step) -> list[int]:
    """For each operand, where the same tensor first comes: `x * x` reads one tensor twice."""
    inputs: Sequence[Buffer | Step] = (
        step.rule.plan.program.inputs if isinstance(step.rule, Planned) else step.operands
    )
    first: dict[tuple[Step, np.dtype], int] = {}
    pairs = enumerate(zip(step.operands, inputs, strict=True))
    return [first.setdefault((operand, given.dtype), n) for n, (operand, given) in pairs]


def _renamed(program: Program, names: Sequence[str], firsts: Sequence[int]) -> Program:
    taken: set[str] = set()
    same = {program.inputs[n]: program.inputs[first] for n, first in enumerate(firsts)}
    wanted = dict(zip((*program.inputs, program.result), names, strict=True))
    new = {}
    for buffer in dict.fromkeys(same.get(buffer, buffer) for buffer in (*wanted, *program.buffers)):
        new[buffer] = replace(buffer, name=fresh(wanted.get(buffer, buffer.name), taken))
        taken.add(new[buffer].name)
    renamed = program.map_buffers(lambda buffer: new[same.get(buffer, buffer)])
    return replace(renamed, inputs=tuple(dict.fromkeys(renamed.inputs)))


def operation_of(step: Step, names: Sequence[str], sizes: Mapping[str, int]) -> Operation:
    """With its spec, if it had one or one can say it. Values that are gone are made up."""
    program, rule = _program_of(step, names, sizes), step.rule
    assert rule is not None
    if rule.open:
        return rule.open(names).operation
    firsts = dict.fromkeys(first_uses(step))
    values = [value_seen(step, n, buffer) for n, buffer in zip(firsts, program.inputs, strict=True)]
    names = [buffer.name for buffer in (*program.inputs, program.result)]
    if isinstance(rule, Planned) and rule.plan.binding and len(values) == len(step.operands):
        spec = rule.plan.binding.spec.text
        return bind_call(spec, values, rule.plan.options, names, rule.operand_rows)
    shapes = tuple(Shape(buffer.shape) for buffer in (*program.inputs, program.result))
    operation = Operation(program, tuple(values), Options(), None, shapes)
    return operation if operation.spelled else replace(operation, name=rule.name)


def seen_by(step: Step, position: int) -> Saved:
    """What the step saved of an operand, for its gradient or else for pictures."""
    seen = step.seen[position]
    return step.tape.saved.get(position, seen) if step.tape else seen


def value_seen(step: Step, position: int, buffer: Buffer) -> Operand:
    """What the step read, as far as that is still known."""
    operand, seen = step.operands[position], step.seen[position]
    kept = seen_by(step, position)
    if with_values(operand.shape, {}, 0) != operand.shape:
        return Example(buffer.shape, operand.dtype, why="so are the numbers for named sizes")
    flat = operand.shape != buffer.shape  # as a reshape sees it
    strides = None if flat else seen.strides
    stand_in = partial(Example, buffer.shape, operand.dtype, real_strides=strides)
    data = kept.values
    if data is None:
        return stand_in(why="the real ones are not known")
    on_gpu, costly = isinstance(data, GpuArray), buffer.size > MAX_CELLS
    if costly and flat and (on_gpu or not data.flags.c_contiguous):  # type: ignore[union-attr]
        return stand_in(why="the real ones are too many to copy")
    if costly and on_gpu:
        return data
    values, stale = to_host(data).reshape(buffer.shape), kept.held is None and kept.memory.shared
    if not stale and strides in (None, values.strides):
        return values
    why = "NumPy may have changed them since this step ran" * stale
    strides = strides or values.strides
    return Snapshot(
        buffer.shape, operand.dtype, real_strides=strides, why=why, values=values, current=stale
    )
