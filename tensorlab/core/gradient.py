"""Gradients. The gradient of a nest is the same loops, writing to the operand instead."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tensorlab.core.derivatives import derivative
from tensorlab.core.dtypes import POSITION
from tensorlab.core.errors import TensorlabError
from tensorlab.core.expr import Access, Buffer, Const, Expr, Op, Total, op
from tensorlab.core.index import Index
from tensorlab.core.nest import Loop, Nest, copying, fresh
from tensorlab.core.program import Program


def gradient(
    program: Program, operand: Buffer, dtype: np.dtype, real: bool = False, reuse: bool = False
) -> Program:
    """The gradient for one input, computed in `dtype`. With `real`, only its real part.

    The first input of the new program is the cotangent, which has the shape of the old result.
    The others are the old inputs that it still reads. Any nest of `program` that does not write
    its result must have no gradient of its own, like those made here, which only choose winners.
    With `reuse`, the old result can be the last input, so that it need not be computed again.
    """
    if any(nest.reduce == "prod" for nest in program.nests):
        raise TensorlabError(
            'reduce="prod" has no gradient here: only a sum, a mean, a max or a min.'
        )
    if any(nest.rounds for nest in program.nests):
        raise TensorlabError(
            "Rounding is flat between its steps, so this has no gradient. Training takes the "
            "gradient of the exact sum instead, as tl.tt.Linear does."
        )
    reuse = reuse and len(program.nests) == 1
    program = _involving(program, operand)
    narrow = {buffer for buffer in program.inputs if buffer.dtype == operand.dtype}
    operand = replace(operand, dtype=dtype)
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
    reuse = reuse and result.dtype == dtype
    helpers = [nest for nest in program.nests if nest.result.buffer != result]
    backward: list[Nest] = []
    for nest in (nest for nest in program.nests if nest.result.buffer == result):
        won = None
        if nest.reduce != "sum":
            # Only a term that is copied, not computed, is sure to equal the result to the last bit.
            known = reuse and isinstance(nest.body, Access)
            best = result if known else new_buffer("best", result.shape, nest.dtype)
            finders, won = _find_winner(nest, best, new_buffer("first", result.shape, POSITION))
            helpers += finders[known:]
        for read, body in _cotangents(nest.body, Access(cotangent, nest.result.axes), operand):
            if reuse and isinstance(nest.body, Op) and nest.covers_result and not nest.summed:
                body = _replaced(body, nest.body, nest.result)
            if won is not None:
                body = op("where", won, body, Const(0, dtype))
            cell = Access(target, read.axes)
            loops = _kept_first(nest.loops, cell)
            backward.append(Nest(loops, cell, body, "sum", nest.guards, bool(backward), finish))

    nests = [*helpers, *backward] if backward else [_zeros(target)]
    read_buffers = {read.buffer for nest in nests for read in nest.reads}
    inputs = (buffer for buffer in (*program.inputs, result) if buffer in read_buffers)
    return Program((cotangent, *inputs), tuple(nests))


def _involving(program: Program, operand: Buffer) -> Program:
    """Without the other pieces of the result, of which a concatenation can have thousands."""
    result, name = program.result, operand.name
    nests = [
        nest
        for nest in program.nests
        if nest.result.buffer.name != result.name or any(x.name == name for x in nest.buffers)
    ]
    if len(nests) == len(program.nests) or not nests or nests[-1].result.buffer != result:
        return program
    read = {buffer.name for nest in nests for buffer in nest.buffers}
    return Program(tuple(x for x in program.inputs if x.name in read), tuple(nests))


def _cotangents(expr: Expr, cotangent: Expr, operand: Buffer) -> Iterator[tuple[Access, Expr]]:
    """The chain rule: each read of the operand, with the cotangent that reaches it."""
    if isinstance(expr, Access) and expr.buffer == operand:
        yield expr, cotangent
    elif isinstance(expr, Op):
        for position, arg in enumerate(expr.args):
            if isinstance(arg, Op) or (isinstance(arg, Access) and arg.buffer == operand):
                inner = derivative(expr, position, cotangent)
                if inner is not None:
                    yield from _cotangents(arg, inner, operand)


def _replaced(expr: Expr, old: Expr, new: Expr) -> Expr:
    if isinstance(expr, Op) and expr != old:
        return Op(expr.name, tuple(_replaced(arg, old, new) for arg in expr.args))
    return new if expr == old else expr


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
    return replace(copying(target, target), body=Const(0, target.dtype))
