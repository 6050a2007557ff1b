"""Gradients. The gradient of a nest is the same loops, writing to the operand instead."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tensorlab.core.dtypes import POSITION
from tensorlab.core.expr import OPERATORS, Access, Buffer, Const, Expr, Op, Total, op
from tensorlab.core.index import Index
from tensorlab.core.nest import Loop, Nest, Program, fresh


def gradient(program: Program, operand: Buffer, dtype: np.dtype, real: bool = False) -> Program:
    """The gradient for one input, computed in `dtype`. With `real`, only its real part.

    The first input of the new program is the cotangent, which has the shape of the old result.
    The others are the old inputs that it still reads. Any nest of `program` that does not write
    its result must be one that only chooses winners, as those made here do.
    """
    operand = replace(operand, dtype=dtype)
    narrow = set(program.inputs)
    program = program.map_buffers(lambda old: replace(old, dtype=dtype) if old in narrow else old)
    taken = {buffer.name for buffer in program.buffers}

    def new_buffer(name: str, shape: tuple[int, ...], dtype: np.dtype) -> Buffer:
        name = fresh(name, taken)
        taken.add(name)
        return Buffer(name, shape, dtype)

    result = program.result
    cotangent = new_buffer(f"d{result.name}", result.shape, dtype)
    finish = op("real", Total(dtype)) if real and dtype.kind == "c" else None
    target = new_buffer(
        f"d{operand.name}", operand.shape, np.finfo(dtype).dtype if finish else dtype
    )
    helpers = [nest for nest in program.nests if nest.result.buffer != result]
    backward: list[Nest] = []
    for nest in (nest for nest in program.nests if nest.result.buffer == result):
        won = None
        if nest.reduce != "sum":
            best = new_buffer("best", result.shape, nest.dtype)
            finders, won = _find_winner(nest, best, new_buffer("first", result.shape, POSITION))
            helpers += finders
        for read, body in _cotangents(nest.body, Access(cotangent, nest.result.axes), operand):
            if won is not None:
                body = op("where", won, body, Const(0, dtype))
            cell = Access(target, read.axes)
            loops = _kept_first(nest.loops, cell)
            backward.append(Nest(loops, cell, body, "sum", nest.guards, bool(backward), finish))

    nests = [*helpers, *backward] if backward else [_zeros(target)]
    read_buffers = {read.buffer for nest in nests for read in nest.reads}
    inputs = (buffer for buffer in program.inputs if buffer in read_buffers)
    return Program((cotangent, *inputs), tuple(nests))


def _cotangents(expr: Expr, cotangent: Expr, operand: Buffer) -> Iterator[tuple[Access, Expr]]:
    """The chain rule: each read of the operand, with the cotangent that reaches it."""
    if isinstance(expr, Access) and expr.buffer == operand:
        yield expr, cotangent
    elif isinstance(expr, Op):
        for position, arg in enumerate(expr.args):
            if isinstance(arg, Op) or (isinstance(arg, Access) and arg.buffer == operand):
                inner = OPERATORS[expr.name].derivative(cotangent, expr.args, position)
                if inner is not None:
                    yield from _cotangents(arg, inner, operand)


def _find_winner(nest: Nest, best: Buffer, first: Buffer) -> tuple[list[Nest], Expr]:
    """Nests that find the first term to reach each cell's max or min, and a test for that term."""
    reduced = [loop.label for loop in nest.loops if loop.label not in nest.determined]
    position = Index.counting(reduced, nest.sizes)
    best_cell, first_cell = Access(best, nest.result.axes), Access(first, nest.result.axes)
    never = Const(position.bounds(nest.sizes)[1] + 1, POSITION)
    candidate = op("where", op("wins", nest.body, best_cell), position, never)
    finders = [
        replace(nest, result=best_cell, whole=True),
        replace(nest, result=first_cell, body=candidate, reduce="min"),
    ]
    return finders, op("equal", position, first_cell)


def _kept_first(loops: tuple[Loop, ...], cell: Access) -> tuple[Loop, ...]:
    sizes = dict(loops)
    return tuple(Loop(label, sizes[label]) for label in dict.fromkeys((*cell.labels, *sizes)))


def _zeros(target: Buffer) -> Nest:
    loops = tuple(Loop(f"i{axis}", size) for axis, size in enumerate(target.shape))
    cell = Access(target, tuple(Index.of(loop.label) for loop in loops))
    return Nest(loops, cell, Const(0, target.dtype))
