"""Values to show. Only the cells that are asked for are computed, and never by a compiler."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.call.operation import Computed, Operand, Operation
from tensorlab.call.stand_ins import Example
from tensorlab.codegen import python
from tensorlab.codegen.job import Job
from tensorlab.ir.dtypes import bfloat16, planned_as, widest
from tensorlab.ir.expression import Buffer, factors
from tensorlab.ir.layout import Layout, in_box
from tensorlab.ir.positions import OutOfRange
from tensorlab.ir.program import Program
from tensorlab.ir.regions import Box, Cell, box_at, cropped, whole
from tensorlab.runtime.arrays import RemoteArray, stored
from tensorlab.transforms.order import order

MAX_TERMS = 40_000  # about 20 ms in the interpreter
MAX_NUMPY_TERMS = 4_000_000  # about as long in np.einsum
FEW_TERMS = 2_000  # the interpreter takes these, even where np.einsum could
FEW_STEP_TERMS = 6_000  # with so few, the pairwise steps of the whole are as good as a box's own
FEW_CELLS = 1_000  # are made up as quickly as one
MAX_CELLS = 1_000_000  # to make up or copy for one picture


class Values:
    """The values of an operation's buffers, computed only where they are looked at."""

    def __init__(self, operation: Operation) -> None:
        self.operation = operation
        self._operands = dict(zip(operation.program.inputs, operation.operands, strict=True))
        self._latest: dict[Buffer, tuple[Box, np.ndarray | None]] = {}

    def window(self, buffer: Buffer, box: Box, stages: int | None = None) -> np.ndarray | None:
        """A box of any buffer, at the end or once this many stages have run.

        None if the values are on a GPU, have a look-up out of range, or would keep one waiting.
        """
        if buffer in self._operands:
            return operand_window(self._operands[buffer], box)
        program = self.operation.program
        if stages is not None:
            return self._computed(replace(program, stages=program.stages[:stages]), buffer, box)
        steps = self.operation.plan.steps
        by_steps = steps.terms <= FEW_STEP_TERMS or buffer not in program.buffers
        self._latest[buffer] = box, self._computed(steps if by_steps else program, buffer, box)
        return self._latest[buffer][1]

    def at(self, buffer: Buffer, cell: Cell) -> Any:
        """One value, or None if it is unknown."""
        box, values = self._latest.get(buffer, ((range(0),), None))
        if len(box) != len(cell) or not all(map(range.__contains__, box, cell)):
            few = type(self._operands.get(buffer)) is Example and buffer.size <= FEW_CELLS
            box = whole(buffer.shape) if few else box_at(cell)
            self._latest[buffer] = box, (values := self.window(buffer, box))
        inside = tuple(place - cells.start for place, cells in zip(cell, box, strict=True))
        return None if values is None else values[inside]

    def _computed(self, program: Program, buffer: Buffer, box: Box) -> np.ndarray | None:
        program, boxes = cropped(program.upstream(buffer), box)
        if any(x.size > MAX_CELLS for x in program.buffers):
            return None
        parts = list(_parts(program))
        by_numpy = sum(part.terms for part, in_numpy in parts if in_numpy)
        interpreted = sum(part.terms for part, in_numpy in parts if not in_numpy)
        if interpreted > MAX_TERMS or by_numpy > MAX_NUMPY_TERMS:
            return None
        arrays = {}
        for given in self._operands.keys() & boxes.keys():
            if (values := operand_window(self._operands[given], boxes[given])) is None:
                return None
            arrays[given.name] = values
        for part, in_numpy in parts:
            read = [arrays[x.name] for x in part.inputs]
            try:
                made = _numpy_product(part, read) if in_numpy else _interpreted(part, read)
            except OutOfRange:  # which a run reports
                return None
            arrays[part.result.name] = made
        if self.operation.plan.stored(buffer) != buffer:
            return arrays[buffer.name].astype(bfloat16()).astype(buffer.dtype)
        return arrays[buffer.name]


def operand_window(operand: Operand, box: Box) -> np.ndarray | None:
    """The operand's values in the box; None if they are on a GPU, or too costly to compute."""
    if isinstance(operand, RemoteArray):
        return None
    if isinstance(operand, Computed):
        known = operand.values
        return result_window(operand.operation, box) if known is None else in_box(known, box)
    values = operand.window(box) if isinstance(operand, Example) else in_box(operand, box)
    return values.astype(planned_as(values.dtype), copy=False)


def result_window(operation: Operation, box: Box) -> np.ndarray | None:
    program = operation.program
    return Values(operation).window(program.result, box, len(program.stages))


def _parts(program: Program) -> Iterator[tuple[Program, bool]]:
    """Programs to run in turn, each with whether np.einsum runs it. Each makes one buffer."""
    if program.terms <= FEW_TERMS:
        yield order(program), False
        return
    finished = reversed(dict.fromkeys(nest.result.buffer for nest in reversed(program.stages)))
    for buffer in finished:
        nests = tuple(nest for nest in program.stages if nest.result.buffer == buffer)
        part = Program(tuple(dict.fromkeys(x.buffer for nest in nests for x in nest.reads)), nests)
        in_numpy = FEW_TERMS < part.terms <= MAX_NUMPY_TERMS and _is_plain_product(part)
        yield part if in_numpy else order(part), in_numpy


def _interpreted(program: Program, arrays: list[np.ndarray]) -> np.ndarray:
    return np.asarray(python.build(Job(program, tuple(map(stored, arrays))))(*arrays))


def _is_plain_product(program: Program) -> bool:
    nest, *more = program.stages
    plain = all(axis.plain for axis in nest.result.axes) and nest.covers_result
    read = {label for access in nest.reads for label in access.labels}
    product = nest.reducer.name == "sum" and factors(nest.body, "multiply") == nest.reads
    small = len(nest.loops) + len(nest.reads) < 32 and nest.dtype.kind != "O"
    simple = not (more or nest.lookups or nest.guards or nest.reducer.finish or nest.reducer.narrow)
    dense = len(nest.result.axes) == len(nest.kept) and read == nest.sizes.keys()
    return plain and product and small and simple and dense


def _numpy_product(program: Program, arrays: list[np.ndarray]) -> np.ndarray:
    """Each read becomes a view with one axis per label, which np.einsum understands."""
    (nest,), dtype = program.stages, program.result.dtype
    number = {label: place for place, label in enumerate(nest.sizes)}
    arguments: list[Any] = []
    for read in nest.reads:
        array = arrays[program.inputs.index(read.buffer)].astype(dtype).astype(widest(dtype), "C")
        address = Layout.dense(array.shape).address(read.axes)
        shape = [nest.sizes[label] for label in read.labels]
        strides = [address.coefficient(label) * array.itemsize for label in read.labels]
        view = np.lib.stride_tricks.as_strided(array.ravel()[address.offset :], shape, strides)
        arguments += [view, [number[label] for label in read.labels]]
    with np.errstate(all="ignore"):
        return np.array(np.einsum(*arguments, [number[x] for x in nest.result.labels]), dtype)
