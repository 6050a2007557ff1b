"""Bring each nest whose result is indexed by a look-up into the one form that backends run.

Such a nest cannot visit one cell's terms at a time, so a cell's state lives in the cell itself.
That state must then be a single total, in the dtype of the terms, with nothing left to finish.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Access, Buffer, Const, Expr, dtype_of, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, copying, reserve
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import EXTREMES, Reducer


def with_plain_scatters(program: Program) -> Program:
    if not any(nest.scatters for nest in program.stages):
        return program
    taken, written = {buffer.name for buffer in program.buffers}, set[Buffer]()
    stages: list[Nest] = []
    for nest in program.stages:
        first = nest.result.buffer not in written
        stages += _plain(nest, first, taken) if nest.scatters else [nest]
        written.add(nest.result.buffer)
    return replace(program, stages=tuple(stages))


def _plain(nest: Nest, first: bool, taken: set[str]) -> list[Nest]:
    """With `first`, no earlier nest has written the result, so it holds zeros."""
    reducer, result = nest.reducer, nest.result.buffer

    if not reducer.scalar:
        *passes, last = in_passes(nest, taken)
        return [y for x in passes for y in _plain(x, True, taken)] + _plain(last, first, taken)
    if (reducer.finish or result.dtype != nest.dtype) and (first or nest.accumulate):
        totals = _beside(nest, "totals", taken)
        whole = replace(nest, result=totals, reducer=reducer.unfinished, accumulate=False)
        storing = Reducer(reducer.name, finish=reducer.finish)
        stored = replace(copying(totals.buffer, result), reducer=storing, accumulate=not first)
        if first or reducer.name == "sum":  # cells that no term reaches take part, as zeros
            return [*_plain(whole, True, taken), stored]
    if reducer.finish:
        raise TensorlabError(f"{nest} cannot finish cells that another stage has written.")
    adds_to_zeros = first and reducer.name == "sum"
    ordered = replace(reducer, ordered=True)
    return [replace(nest, reducer=ordered, accumulate=nest.accumulate or adds_to_zeros)]


def in_passes(nest: Nest, taken: set[str]) -> list[Nest]:
    """An argmax or a logsumexp as scalar reductions, of which the first finds the best term."""
    reducer, best = nest.reducer, _beside(nest, "best", taken)
    plain = partial(Reducer, ordered=reducer.ordered)
    passes = [replace(nest, result=best, reducer=plain(EXTREMES.get(reducer.name, "max")))]
    if reducer.position is not None:
        wins = op("add", op("equal", nest.body, best), op("not_equal", nest.body, nest.body))
        position = reducer.position
        if isinstance(position, Index) and max(map(abs, position.bounds(nest.sizes))) < 1 << 30:
            position = op("int32", position)  # twice as many fit in a vector
        # LLVM would turn the very largest number into a branch, and then use no vectors.
        nowhere = Const(np.iinfo(dtype_of(position)).max - 1, dtype_of(position))
        value = op("where", wins, position, nowhere)
    else:
        shift = finite_or_zero(best)
        total, term = _beside(nest, "total", taken), op("exp", op("subtract", nest.body, shift))
        passes.append(replace(nest, result=total, body=term, reducer=plain()))
        value = op("add", shift, op("log", total))
        if nest.covers_result and not nest.guards:
            return [*passes, Nest(nest.kept, nest.result, value, source=nest.source)]
    return [*passes, replace(nest, body=value, reducer=plain("min", finish=reducer.finish))]


def finite_or_zero(best: Expr) -> Expr:
    """What to subtract from terms before their exponentials. An infinity is no use for that."""
    infinite = op("equal", op("abs", best), Const(np.inf, dtype_of(best)))
    return op("where", infinite, Const(0, dtype_of(best)), best)


def _beside(nest: Nest, name: str, taken: set[str]) -> Access:
    """The nest's cell in a new buffer like its result, which holds the dtype of its terms."""
    old = nest.result.buffer
    buffer = Buffer(reserve(f"{old.name}_{name}", taken), old.shape, nest.dtype)
    return Access(buffer, nest.result.axes)
