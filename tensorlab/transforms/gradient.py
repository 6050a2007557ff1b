"""Gradients. The gradient of a nest is the same loops, writing to the operand instead."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import POSITION, working
from tensorlab.ir.expression import Access, Buffer, Const, Expr, Op, Total, leaves, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest, copying, fresh, replaces_cells
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import SUM, Reducer
from tensorlab.transforms.derivatives import derivative


def gradient(
    program: Program, operand: Buffer, dtype: np.dtype, real: bool = False, reuse: bool = False
) -> Program:
    """The gradient for one input, computed in `dtype`. With `real`, only its real part.

    The first input of the new program is the cotangent, which has the shape of the old result.
    The others are the old inputs that it still reads, and it computes again whatever else it needs.
    It is the gradient of the main result.
    With `reuse`, the old result can be the last input, so that it need not be computed again.
    """
    if any(nest.reducer.name == "prod" for nest in program.stages):
        raise TensorlabError(
            'reduce="prod" has no gradient here: only a sum, a mean, a max or a min.'
        )
    if program.rounds:
        raise TensorlabError(
            "Rounding is flat between its steps, so this has no gradient. Training takes the "
            "gradient of the exact sum instead, as tl.tt.Linear does."
        )
    writers = Counter(nest.result.buffer.name for nest in program.stages)
    active = _varying(program, operand)
    program = _widened(_without_idle_pieces(program, active), operand.dtype, dtype)
    result, taken = program.result, {buffer.name for buffer in program.buffers}

    def new_buffer(name: str, shape: tuple[int, ...], dtype: np.dtype) -> Buffer:
        name = fresh(name, taken)
        taken.add(name)
        return Buffer(name, shape, dtype)

    def cotangent_for(buffer: Buffer, real: bool, dtype: np.dtype) -> Buffer:
        held = np.finfo(dtype).dtype if real and dtype.kind == "c" else dtype
        return new_buffer(f"d{buffer.name}", buffer.shape, held)

    seed, target = cotangent_for(result, False, dtype), cotangent_for(operand, real, dtype)
    cotangents, started = {result.name: seed, operand.name: target}, set[Buffer]()
    backward: list[Nest] = []
    for position, nest in reversed(list(enumerate(program.stages))):
        made = nest.result.buffer
        if (arriving := cotangents.get(made.name)) is None or nest.reducer.position is not None:
            continue
        # Whether the buffer is at hand, and holds just what this nest computed.
        known = (reuse or made != result) and writers[made.name] == 1 and made.dtype == dtype
        known = known and nest.reducer.finish is None
        reaching: Expr = Access(arriving, nest.result.axes)  # the cotangent of one term
        won, varies = None, any(read.buffer.name in active for read in nest.reads)
        if varies and nest.reducer.name == "logsumexp":
            whole = made if known else new_buffer("whole", made.shape, nest.dtype)
            total = Access(whole, nest.result.axes)
            backward += [] if known else [replace(nest, result=total)]
            reaching = op("multiply", reaching, op("exp", op("subtract", nest.body, total)))
        elif varies and nest.reducer.name != "sum":
            finder, won = _find_winner(nest, new_buffer("first", made.shape, POSITION))
            backward.append(finder)
        for read, body in _cotangents(nest.body, reaching, active):
            if known and isinstance(nest.body, Op) and nest.covers_result and not nest.summed:
                body = _replaced(body, nest.body, nest.result)
            if won is not None:
                body = op("where", won, body, Const(0, dtype))
            if (name := read.buffer.name) not in cotangents:
                cotangents[name] = cotangent_for(
                    read.buffer, read.buffer.dtype.kind != "c", working(dtype)
                )
            cell = Access(cotangents[name], read.axes)
            loses_imaginary = dtype.kind == "c" != cell.buffer.dtype.kind
            reducer = Reducer(finish=op("real", Total(dtype))) if loses_imaginary else SUM
            loops, adds = _kept_first(nest.loops, cell), cell.buffer in started
            backward.append(Nest(loops, cell, body, reducer, nest.guards, adds, nest.lookups))
            started.add(cell.buffer)
        if replaces_cells(nest, program.stages[:position]):  # their old values get no gradient
            rest = cotangents[made.name] = new_buffer(arriving.name, made.shape, arriving.dtype)
            backward += [copying(arriving, rest), _clearing(nest, rest)]

    again = (nest for nest in program.stages if nest.result.buffer != result)
    nests = (*again, *backward) if target in started else (_zeros(target),)
    nests = Program((), nests).upstream(target).stages
    read_buffers = {read.buffer for nest in nests for read in nest.reads}
    inputs = (buffer for buffer in (*program.inputs, result) if buffer in read_buffers)
    return Program((seed, *inputs), nests)


def _varying(program: Program, operand: Buffer) -> set[str]:
    """The buffers that move when the operand moves a little, which a position does not."""
    smooth = (nest for nest in program.stages if nest.reducer.position is None)
    return Program(program.inputs, tuple(smooth)).downstream(operand)


def _without_idle_pieces(program: Program, active: set[str]) -> Program:
    """Without the other pieces of the result, of which a concatenation can have thousands."""
    result, pieces, nests = program.result.name, list[Nest](), []
    for nest in program.stages:
        if nest.result.buffer.name != result:
            nests.append(nest)
        elif any(read.buffer.name in active for read in nest.reads) or replaces_cells(nest, pieces):
            pieces.append(nest)
    nests += pieces or program.stages[-1:]
    read = {buffer.name for nest in nests for buffer in nest.buffers}
    return Program(tuple(x for x in program.inputs if x.name in read), tuple(nests))


def _widened(program: Program, old: np.dtype, new: np.dtype) -> Program:
    """A cotangent can be wider than the operands, which then become as wide."""
    narrow = {buffer for buffer in program.inputs if buffer.dtype == old}
    narrow -= {table for nest in program.stages for table in nest.tables}
    return program.map_buffers(lambda x: replace(x, dtype=new) if x in narrow else x)


def _cotangents(expr: Expr, cotangent: Expr, active: set[str]) -> Iterator[tuple[Access, Expr]]:
    """The chain rule: each read of an active buffer, with the cotangent that reaches it."""
    if isinstance(expr, Access) and expr.buffer.name in active:
        yield expr, cotangent
    elif isinstance(expr, Op):
        for position, arg in enumerate(expr.args):
            if any(isinstance(x, Access) and x.buffer.name in active for x in leaves(arg)):
                inner = derivative(expr, position, cotangent)
                if inner is not None:
                    yield from _cotangents(arg, inner, active)


def _replaced(expr: Expr, old: Expr, new: Expr) -> Expr:
    if isinstance(expr, Op) and expr != old:
        return Op(expr.name, tuple(_replaced(arg, old, new) for arg in expr.args))
    return new if expr == old else expr


def _find_winner(nest: Nest, first: Buffer) -> tuple[Nest, Expr]:
    """A nest that finds the first term to reach each cell's max or min, and a test for it."""
    name = nest.reducer.name
    if nest.accumulate:
        raise TensorlabError(f"A {name} that is taken in several steps has no gradient.")
    reduced = [loop.label for loop in nest.loops if loop.label not in nest.determined]
    position, cell = Index.counting(reduced, nest.sizes), Access(first, nest.result.axes)
    finder = replace(nest, result=cell, reducer=Reducer(f"arg{name}", position))
    return finder, op("equal", position, cell)


def _kept_first(loops: tuple[Loop, ...], cell: Access) -> tuple[Loop, ...]:
    sizes = dict(loops)
    return tuple(
        Loop(label, sizes[label])
        for label in dict.fromkeys((*cell.labels, *sizes))
        if label in sizes
    )


def _clearing(nest: Nest, buffer: Buffer) -> Nest:
    """Zeros for the cells of this buffer that the nest writes in its own."""
    loops, guards = (nest.loops, nest.guards) if nest.scatters else (nest.kept, nest.cell_guards)
    cell, zero = Access(buffer, nest.result.axes), Const(0, buffer.dtype)
    return Nest(loops, cell, zero, guards=guards, lookups=nest.lookups).without_idle_lookups()


def _zeros(target: Buffer) -> Nest:
    return replace(copying(target, target), body=Const(0, target.dtype))
