"""Values to show. Only the cells that are asked for are computed, and never by a compiler."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.call.operation import Operand, Operation
from tensorlab.call.stand_ins import Example
from tensorlab.codegen import python
from tensorlab.codegen.job import Job
from tensorlab.ir.dtypes import widest
from tensorlab.ir.expression import Access, Buffer, factors
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout, sliced
from tensorlab.ir.nest import Nest, edges, needed
from tensorlab.ir.program import Program
from tensorlab.runtime.arrays import NotOnHost, stored
from tensorlab.transforms.order import order
from tensorlab.transforms.peel import narrowed

MAX_TERMS = 40_000  # about 20 ms in the interpreter
MAX_NUMPY_TERMS = 4_000_000  # about as long in np.einsum
MAX_CELLS = 1_000_000  # to make up or copy for one picture

Box = tuple[range, ...]  # the cells to look at, along each axis


def operand_window(operand: Operand, box: Box) -> np.ndarray | None:
    """The operand's values in the box; None if they are on a GPU, or not yet computed."""
    if isinstance(operand, NotOnHost):
        return None
    if isinstance(operand, Example):
        return operand.window(box)
    return sliced(operand, (slice(cells.start, cells.stop) for cells in box))


def result_window(operation: Operation, box: Box) -> np.ndarray | None:
    """The result's values in the box; None if computing them would keep a person waiting."""
    program = operation.program
    boxes = [tuple(map(range, buffer.shape)) for buffer in (*program.inputs, program.result)]
    if len(program.stages) == 1 and program.terms and all(box):
        program, boxes = _crop(program, box)
    if program.result.size > MAX_CELLS or any(math.prod(map(len, b)) > MAX_CELLS for b in boxes):
        return None
    steps = order(program)
    by_numpy = MAX_TERMS // 20 < program.terms <= MAX_NUMPY_TERMS and _is_plain_product(program)
    if steps.terms > MAX_TERMS and not by_numpy:
        return None
    arrays = [operand_window(x, cells) for x, cells in zip(operation.operands, boxes, strict=False)]
    on_host = [array for array in arrays if array is not None]
    if len(on_host) < len(arrays):
        return None
    if by_numpy:
        values = _numpy_product(program, on_host)
    else:
        values = python.build(Job(steps, tuple(map(stored, on_host))))(*on_host)
    inside = zip(box, boxes[-1], strict=True)
    return sliced(values, (slice(a.start - b.start, a.stop - b.start) for a, b in inside))


def _is_plain_product(program: Program) -> bool:
    nest, *more = program.stages
    plain = all(axis.plain for axis in nest.result.axes) and nest.covers_result
    read = {label for access in nest.reads for label in access.labels}
    product = nest.reduce == "sum" and factors(nest.body, "multiply") == nest.reads
    small = len(nest.loops) + len(nest.reads) < 32 and nest.dtype.kind != "O"
    simple = not (more or nest.guards or nest.finish or nest.narrow)
    whole = len(nest.result.axes) == len(nest.kept) and read == nest.sizes.keys()
    return plain and product and small and simple and whole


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


def _crop(program: Program, box: Box) -> tuple[Program, list[Box]]:
    """A smaller program that makes the box, and the box of each input and of the result."""
    nest = _within(program.stages[0], box)
    boxes = {nest.result.buffer: box}
    reads_of: dict[Buffer, list[Access]] = {buffer: [] for buffer in program.inputs}
    for read in nest.reads:
        reads_of[read.buffer].append(read)
    any_terms = nest.terms > 0
    for buffer, reads in reads_of.items():
        bounds = [
            [read.axes[n].bounds(nest.sizes) for read in reads] for n in range(len(buffer.shape))
        ]
        boxes[buffer] = tuple(
            range(max(0, min(low for low, _ in ends)), min(size, max(high for _, high in ends) + 1))
            if ends and any_terms
            else range(0)
            for ends, size in zip(bounds, buffer.shape, strict=True)
        )
    smaller = {old: replace(old, shape=tuple(map(len, cells))) for old, cells in boxes.items()}

    def moved(access: Access) -> Access:
        axes = zip(access.axes, boxes[access.buffer], strict=True)
        return Access(smaller[access.buffer], tuple(axis - cells.start for axis, cells in axes))

    nest = nest.map_accesses(moved)
    guards = needed((*nest.guards, *edges(*nest.reads, nest.result)), nest.sizes)
    cropped = Program(
        tuple(map(smaller.__getitem__, program.inputs)), (replace(nest, guards=guards),)
    )
    return cropped, [*map(boxes.__getitem__, program.inputs), box]


def _within(nest: Nest, box: Box) -> Nest:
    """The nest with each loop cut down to the values that can land in the box."""
    for axis, cells in enumerate(box):
        for label, step in nest.result.axes[axis].terms:
            low, high = (nest.result.axes[axis] - Index.of(label, step)).bounds(nest.sizes)
            first = max(0, -((high - cells.start) // step))
            stop = min(nest.sizes[label], (cells[-1] - low) // step + 1)
            nest = narrowed(nest, label, range(first, stop))
    return nest
