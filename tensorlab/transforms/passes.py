"""Take a long loop a chunk at a time, so that only a chunk of each tensor along it ever exists.

A stage that needs a finished sum over the loop must wait for another pass, which computes its
chunks again. A softmax would take three: for the largest score, for the total, and for the result.

The running softmax makes them one. It subtracts the largest score so far. When a larger one turns
up, every sum so far is too large by the same factor, exp(new - old), and is divided by it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from tensorlab.ir.dtypes import POSITION, widest
from tensorlab.ir.expression import (
    Access,
    Buffer,
    Const,
    Expr,
    Op,
    dtype_of,
    labels_of,
    leaves,
    op,
    subexpressions,
)
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest, own_cell, reserve
from tensorlab.ir.reducer import EXTREMES, SUM, Reducer, neutral
from tensorlab.transforms.scatter import finite_or_zero

LONG = 1 << 17  # terms; a longer sum is carried from chunk to chunk in a wider dtype


class Pass(NamedTuple):
    stages: tuple[Nest, ...]
    by_chunks: bool  # whether they run once for each chunk, or only once
    running: bool = False  # whether they hold a running softmax


def passes(
    stages: Sequence[Nest], outputs: Sequence[Buffer], loop: Loop, taken: set[str]
) -> list[Pass]:
    """Each stage must be its buffer's only writer, and have the same label for the loop."""
    plan = _Passes(stages, loop, taken)
    running = {plan.ready[peak] - 1 for peak in plan.running}
    every = [x for own in (plan.before, plan.during) for nests in own.values() for x in nests]
    needed = {*outputs, *(read.buffer for nest in every for read in nest.reads)}
    found = []
    for number, own in product(range(len(stages) + 1), (plan.before, plan.during)):
        if nests := tuple(nest for nest in own[number] if nest.result.buffer in needed):
            found.append(Pass(nests, own is plan.during, number in running))
    return found


class _Running(NamedTuple):
    """What a pass knows of a maximum that it is still looking for."""

    weight: Buffer  # exp(term - the largest so far)
    scale: Buffer  # what the last chunk's weights must be multiplied by, to match this one's
    spoiled: Buffer  # 1, or the NaN that comes of subtracting a peak that ends up infinite


class _Passes:
    def __init__(self, stages: Sequence[Nest], loop: Loop, taken: set[str]) -> None:
        self.loop, self.taken = loop, taken
        self.before: dict[int, list[Nest]] = defaultdict(list)  # by the number of the pass
        self.during: dict[int, list[Nest]] = defaultdict(list)
        self.ready: dict[Buffer, int] = {}  # the first pass that can read it
        self.chunked: dict[Buffer, Nest] = {}
        self.peaks: dict[Buffer, tuple[Nest, Access]] = {}  # with the largest term so far
        self.running: dict[Buffer, _Running] = {}
        read = {read.buffer for nest in stages for read in nest.reads}
        for nest in stages:
            self.add(nest, nest.result.buffer in read)

    def add(self, nest: Nest, read_later: bool) -> None:
        number, buffer = self.first_pass(*nest.reads), nest.result.buffer
        if self.loop not in nest.loops:
            self.before[number].append(nest)
            self.ready[buffer] = number
        elif read_later and Index.of(self.loop.label) in nest.result.axes:
            self.chunked[buffer], self.ready[buffer] = nest, number
        elif self.loop in nest.kept:
            self.run(number, nest)
            self.ready[buffer] = number + 1
        elif not self.add_running(nest):
            so_far = self.carry(number, nest)
            self.add(_over_cells(nest, nest.result, so_far), read_later)
            plain = all(axis.plain or not axis.terms for axis in nest.result.axes)
            if nest.reducer == Reducer("max") and nest.summed == (self.loop,) and plain:
                self.peaks[buffer] = nest, so_far

    def first_pass(self, *parts: Expr) -> int:
        reads = (x for part in parts for x in leaves(part) if isinstance(x, Access))
        return max((self.ready.get(read.buffer, 0) for read in reads), default=0)

    def run(self, number: int, nest: Nest) -> None:
        """In this pass, after the stages that make the chunks that it reads."""
        for earlier in filter(None, (self.chunked.get(read.buffer) for read in nest.reads)):
            if earlier not in self.during[number]:
                self.run(number, earlier)
        self.during[number].append(nest)

    def beside(self, nest: Nest, name: str, dtype: np.dtype) -> Access:
        return own_cell(reserve(f"{nest.result.buffer.name}_{name}", self.taken), nest.kept, dtype)

    def carry(self, number: int, nest: Nest, scale: Access | None = None) -> Access:
        """Reduce each chunk into a value so far, which is whole once the pass is over."""
        if nest.reducer.name in EXTREMES:
            return self.carry_winner(number, nest)
        wide = nest.reducer.adds and nest.dtype.kind == "f" and self.loop.size > LONG
        dtype = widest(nest.dtype) if wide else nest.dtype
        so_far = self.beside(nest, "so_far", dtype)
        self.before[number].append(_over_cells(nest, so_far, neutral(nest.reducer.name, dtype)))
        if scale:
            self.during[number].append(_over_cells(nest, so_far, op("multiply", so_far, scale)))
        self.run(number, replace(nest, result=so_far, accumulate=True))
        self.ready[so_far.buffer] = number + 1
        return so_far

    def carry_winner(self, number: int, nest: Nest) -> Access:
        """An argmax needs the best term so far too, to judge the next chunk's winner."""
        extreme, start = Reducer(EXTREMES[nest.reducer.name]), nest.reducer.start(nest.dtype)
        ours = self.beside(nest, "so_far", POSITION), self.beside(nest, "best_so_far", nest.dtype)
        theirs = self.beside(nest, "here", POSITION), self.beside(nest, "best_here", nest.dtype)
        self.before[number] += map(_over_cells, [nest] * 2, ours, start.values())
        self.run(number, replace(nest, result=theirs[0]))
        self.run(number, replace(nest, result=theirs[1], reducer=extreme))
        winner, _ = nest.reducer.combine(ours, theirs)
        (best,) = extreme.combine(ours[1:], theirs[1:])
        self.during[number] += map(_over_cells, [nest] * 2, ours, (winner, best))
        self.ready[ours[0].buffer] = number + 1
        return ours[0]

    def add_running(self, nest: Nest) -> bool:
        """Put a sum of exp(term - largest) * others in the pass that finds the largest."""
        if nest.reducer != SUM or nest.lookups or nest.dtype.kind != "f":
            return False
        parts, kept = list(self.factors(nest.body)), dict(nest.kept).keys()
        outside = [part for part in parts if kept >= {*labels_of(part)}]
        inside = [part for part in parts if part not in outside]
        for place, part in enumerate(inside):
            others = inside[:place] + inside[place + 1 :]
            if not (peak := self.peak_in(part)) or not kept >= {*peak.labels}:
                continue
            if self.first_pass(*others) > (number := self.ready[peak.buffer] - 1):
                continue
            weight, scale, spoiled = self.running_for(peak.buffer, number)
            first = self.peaks[peak.buffer][0]
            axes = dict(zip((axis.plain for axis in first.result.axes), peak.axes, strict=True))
            at = tuple(axes[loop.label] for loop in first.kept)
            body = op("multiply", Access(weight, (*at, Index.of(self.loop.label))), *others)
            so_far = self.carry(number, replace(nest, body=body), Access(scale, at))
            if finite_or_zero(peak) not in subexpressions(part):
                outside.append(Access(spoiled, at))
            self.add(_over_cells(nest, nest.result, op("multiply", so_far, *outside)), False)
            return True
        return False

    def factors(self, expr: Expr) -> Iterator[Expr]:
        """What it is the product of, looking into the stages that make an exponential of a peak."""
        match expr:
            case Op("multiply", args):
                yield from (part for arg in args for part in self.factors(arg))
            case Op("divide", (above, below)) if self.loop.label not in labels_of(below):
                yield from self.factors(above)
                yield op("divide", Const(1, dtype_of(expr)), below)
            case Access(buffer) if buffer in self.chunked:
                nest = self.chunked[buffer]
                body = None if nest.summed else _body_at(nest, expr)
                parts = list(self.factors(body)) if body else []
                yield from parts if any(map(self.peak_in, parts)) else [expr]
            case _:
                yield expr

    def peak_in(self, expr: Expr) -> Access | None:
        """The cell that holds the largest term, if this is exp(term - largest)."""
        match expr:
            case Op("exp", (Op("subtract", (term, shift)),)):
                for cell in (x for x in leaves(shift) if isinstance(x, Access)):
                    if cell.buffer in self.peaks and shift in (cell, finite_or_zero(cell)):
                        return cell if _body_at(self.peaks[cell.buffer][0], cell) == term else None
        return None

    def running_for(self, peak: Buffer, number: int) -> _Running:
        if peak not in self.running:
            (nest, so_far), loops = self.peaks[peak], (*self.peaks[peak][0].kept, self.loop)
            names = "before", "shift", "scale", "spoiled"
            old, shift, scale, spoiled = (self.beside(nest, name, nest.dtype) for name in names)
            weight = own_cell(reserve(f"{peak.name}_weight", self.taken), loops, nest.dtype)
            same, one = op("equal", old, so_far), Const(1, nest.dtype)
            self.during[number].insert(0, _over_cells(nest, old, so_far))
            self.during[number] += [
                _over_cells(nest, shift, finite_or_zero(so_far)),
                _over_cells(nest, scale, op("where", same, one, _exp_less(old, shift))),
                Nest(loops, weight, _exp_less(nest.body, shift), source=nest.source),
            ]
            self.add(_over_cells(nest, spoiled, _exp_less(so_far, so_far)), True)
            self.running[peak] = _Running(weight.buffer, scale.buffer, spoiled.buffer)
        return self.running[peak]


def _exp_less(term: Expr, shift: Expr) -> Expr:
    return op("exp", op("subtract", term, shift))


def _over_cells(nest: Nest, result: Access, body: Expr) -> Nest:
    return Nest(nest.kept, result, body, source=nest.source)


def _body_at(nest: Nest, cell: Access) -> Expr | None:
    """What the stage computes for this cell of its result, if the cell's labels are plain."""
    pairs = [(x.plain, y) for x, y in zip(nest.result.axes, cell.axes, strict=True) if x.terms]
    values = {label: index for label, index in pairs if label and index.plain}
    plain = len(values) == len(pairs) and not nest.lookups and nest.dtype == dtype_of(cell)
    return nest.substitute(values).body if plain else None
