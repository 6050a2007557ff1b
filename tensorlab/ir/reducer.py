"""Reducers: how the terms that land on one cell become its value.

    state = start
    for every term:
        state = combine(state, lift(term))
    cell = value(state)

The state of a sum is one total. That of an argmax is the best term and its position, and that of a
logsumexp is the largest term and a sum scaled by it. `combine` joins any two states, so threads
can each take some of the terms.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Const, Expr, Op, applied, dtype_of, op

State = tuple[Expr, ...]
JOINS = {"sum": "add", "max": "maximum", "min": "minimum", "prod": "multiply"}
REDUCTIONS = tuple(JOINS)  # those whose state is one total
EXTREMES = {"argmax": "max", "argmin": "min"}  # what each finds the position of


@dataclass(frozen=True)
class Reducer:
    name: str = "sum"  # one of REDUCTIONS, "argmax", "argmin" or "logsumexp"
    position: Expr | None = None  # of a term. An argmax gives the lowest that a winner has.
    narrow: Expr | None = None  # applied to the Total after every term of an ordered sum
    finish: Expr | None = None  # the Total's real part, if only that is stored
    ordered: bool = False  # one state takes all of a cell's terms, in the order of the loops
    distributes: bool = True  # a factor may be moved out of the reduction, to make pairwise steps

    def __post_init__(self) -> None:
        assert (self.position is not None) == (self.name in EXTREMES)
        assert self.ordered or self.narrow is None
        assert self.finish is None or (isinstance(self.finish, Op) and self.finish.name == "real")

    @property
    def scalar(self) -> bool:
        """Whether the state is one total, which a cell of the result can hold."""
        return self.name in REDUCTIONS

    @property
    def adds(self) -> bool:
        """Whether the state holds a sum, whose rounding error grows with its length."""
        return self.name in ("sum", "logsumexp")

    @property
    def rounds(self) -> bool:
        """Whether the total is rounded after every term, as in a fixed-point accumulator."""
        return self.narrow is not None

    @property
    def unfinished(self) -> Reducer:
        """For a part of the terms."""
        return replace(self, finish=None)

    def start(self, dtype: np.dtype) -> dict[str, Const]:
        """The state before any term of this dtype, with a name for each part."""
        if self.name in EXTREMES:
            nowhere = Const(np.iinfo(POSITION).max, POSITION)
            return {"winner": nowhere, "best": neutral(EXTREMES[self.name], dtype)}
        if self.name == "logsumexp":
            return {"total": neutral("sum", dtype), "peak": neutral("max", dtype)}
        return {"total": neutral(self.name, dtype)}

    def lift(self, term: Expr) -> State:
        """The state that this term would make on its own."""
        if self.position is not None:
            return self.position, term
        return (term,) if self.scalar else (Const(1, dtype_of(term)), term)

    def combine(self, ours: State, theirs: State) -> State:
        """The state for the terms of both."""
        if self.name in EXTREMES:
            (winner, best), (position, term) = ours, theirs
            beats = "beats_max" if self.name == "argmax" else "beats_min"
            gains = op(beats, term, best, position, winner)
            return op("where", gains, position, winner), op("where", gains, term, best)
        if self.name == "logsumexp":
            (total, peak), (more, term) = ours, theirs
            rescaled = op("add", _scaled(total, peak, term), more)
            # Equal infinities have no difference.
            added = op("where", op("equal", term, peak), more, _scaled(more, term, peak))
            total = op("where", op("greater", term, peak), rescaled, op("add", total, added))
            return total, op("maximum", peak, term)
        return (applied(self.narrow, Op(JOINS[self.name], (*ours, *theirs))),)

    def value(self, state: State) -> Expr:
        """What is stored in the cell."""
        whole = op("add", state[1], op("log", state[0])) if self.name == "logsumexp" else state[0]
        return applied(self.finish, whole)

    def map_expressions(self, change: Callable[[Expr], Expr]) -> Reducer:
        if self.position is None and self.finish is None:
            return self
        position, finish = (x and change(x) for x in (self.position, self.finish))
        return replace(self, position=position, finish=finish)


SUM = Reducer()


def neutral(reduction: str, dtype: np.dtype) -> Const:
    """The value that leaves every other unchanged under one of REDUCTIONS."""
    if dtype.kind == "b":
        return Const(reduction in ("min", "prod"), dtype)
    if reduction in ("sum", "prod"):
        return Const(int(reduction == "prod"), dtype)
    if dtype.kind in "iu":
        return Const(int(np.iinfo(dtype).min if reduction == "max" else np.iinfo(dtype).max), dtype)
    return Const(-math.inf if reduction == "max" else math.inf, dtype)


def _scaled(total: Expr, old_peak: Expr, new_peak: Expr) -> Expr:
    scale = op("exp", op("subtract", old_peak, new_peak))
    return scale if isinstance(total, Const) else op("multiply", total, scale)
