"""The facts that every display lists: tensors, costs and notes."""

from typing import NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Origin
from tensorlab.common.errors import Note
from tensorlab.display.model.numbers import amount, byte_size
from tensorlab.display.model.schema import CostData
from tensorlab.explain.notes import all_notes
from tensorlab.explain.notes.on_values import NO_ARRAYS, STAND_INS, Arrays
from tensorlab.explain.origins import marks
from tensorlab.ir.cost import Cost


class TensorRow(NamedTuple):
    name: str  # as in A[i,j]
    shape: str
    strides: str  # with a word, if they are not the user's
    dtype: str


def tensor_rows(operation: Operation) -> list[TensorRow]:
    """The operands as they are stored, and then the result."""
    program, origins = operation.program, marks(operation)
    names = {
        x.buffer.name: nest.leaf_text(x) for nest in program.stages[::-1] for x in nest.reads[::-1]
    }
    names[program.result.name] = program.stages[-1].leaf_text(program.stages[-1].result)
    stored = [(x.layout, x.dtype) for x in operation.stored]
    stored.append((operation.job.layouts[program.result.name], operation.plan.result.dtype))
    return [
        TensorRow(
            names.get(buffer.name, buffer.name),
            str(layout.shape),
            f"{layout.strides} {origins.get(buffer.name, Origin()).strides}".rstrip(),
            str(dtype),
        )
        for buffer, (layout, dtype) in zip((*program.inputs, program.result), stored, strict=True)
    ]


def cost_rows(costs: Cost) -> list[CostData]:
    return [
        CostData(formula=x.formula, shape=x.shape, flops=amount(x.flops), bytes=byte_size(x.bytes))
        for x in costs.steps
    ]


def largest_intermediate(costs: Cost, may_fuse: bool) -> list[str]:
    """A sentence, if there is one."""
    size = costs.largest_intermediate
    the = "Unfused, the" if may_fuse else "The"
    return [f"{the} largest intermediate takes {byte_size(size)}."] if size else []


def notes_beside_notice(operation: Operation, known: Arrays = NO_ARRAYS) -> list[Note]:
    """All but the note on stand-ins, whose words a picture already has beside its numbers."""
    return [note for note in all_notes(operation, known) if note.code != STAND_INS]
