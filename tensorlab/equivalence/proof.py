"""Prove that two programs are equal, by giving their results one normal form.

The proof is in exact arithmetic, so it says nothing of rounding. With labels as symbols it costs
the same at any size. Small programs can also be written out cell by cell, which settles whatever
only position decides: masks, padding, flips and concatenation.
"""

import itertools
import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from tensorlab.equivalence.algebra import (
    MOST_TERMS,
    Algebra,
    Sum,
    Term,
    Unproved,
    added,
    as_constant,
    constant,
    rounded,
    scaled,
)
from tensorlab.ir import grid
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Access, Buffer, Const, Expr, Op, dtype_of
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loop, Nest, replaces_cells
from tensorlab.ir.operators import CASTS
from tensorlab.ir.program import Program

MOST_STEPS = 200_000  # for each program
MOST_WRITTEN_OUT = 4_000  # terms
HIGHEST_POWER = 8  # that is multiplied out
COMMUTING = ("maximum", "minimum", "hypot", "equal", "not_equal")
Names = Mapping[str, Hashable]  # what each input stands for, if that is not its own name
Point = dict[str, Index]


class NormalForm:
    """That of one program's result, to hold others against."""

    def __init__(
        self, program: Program, names: Mapping[str, Hashable] = {}, kind: "Kind | None" = None
    ) -> None:
        self.program, self.names = program, names
        self.kind = kind or _InSymbols
        self.algebra = Algebra(MOST_STEPS)

    def equals(self, other: Program, names: Mapping[str, Hashable] = {}) -> bool:
        """True is a proof that they give one result for all values. False proves nothing."""
        if other.result.shape != self.program.result.shape or self._own is None:
            return False
        return self._of(other, names, Algebra(MOST_STEPS, self.algebra.numbers)) == self._own

    @cached_property
    def _own(self) -> list[dict[Term, str]] | None:
        return self._of(self.program, self.names, self.algebra)

    def _of(self, program: Program, names: Names, algebra: Algebra) -> list[dict[Term, str]] | None:
        if self.kind is _CellByCell and program.terms + program.result.size > MOST_WRITTEN_OUT:
            return None
        try:
            return [*map(rounded, self.kind(algebra, names).result(program.without_idle_stages()))]
        except Unproved:
            return None


def proved_equal(one: Program, other: Program, names: Sequence[Names] = ({}, {})) -> bool:
    kinds = _StageByStage, _InSymbols, _CellByCell
    return any(NormalForm(one, names[0], x).equals(other, names[1]) for x in kinds)


class _Forms:
    """The meaning of a stage at one point. A subclass says how stages are joined."""

    def __init__(self, algebra: Algebra, names: Names) -> None:
        self.algebra, self.names = algebra, names

    def write(self, nest: Nest) -> None:
        raise NotImplementedError

    def read(self, buffer: Buffer, cell: Sequence[Index]) -> Sum:
        raise NotImplementedError

    def cells(self, buffer: Buffer) -> list[Sum]:
        raise NotImplementedError

    def result(self, program: Program) -> list[Sum]:
        self.inputs = {buffer.name for buffer in program.inputs}
        for nest, earlier in program.with_earlier_writers():
            joins = nest.reducer.name == "sum" or not (nest.accumulate or earlier)
            exact = all(x.dtype.kind in "biufc" and x.size for x in nest.buffers) and nest.terms
            if not (joins and exact) or nest.reducer.rounds or replaces_cells(nest, earlier):
                raise Unproved
            self.write(nest)
        return self.cells(program.result)

    def term(self, nest: Nest, point: Point) -> Sum:
        """What the stage adds up at this point. For another reducer, a token to collect."""
        algebra, reducer = self.algebra, nest.reducer
        tests = [algebra.within(x.position.substitute(point), x.size) for x in nest.guards]
        for label, value, size in nest.lookups:
            tests.append(self._is_at(self.value(value, point), point[label], size))
        if not all(tests):
            return {}
        body = self.value(nest.body, point)
        if not _adds(nest):
            position = [self.value(reducer.position, point)] if reducer.position else []
            body = algebra.applied("term", body, *position)
        return algebra.product(body, *tests) if tests else body

    def finished(self, nest: Nest, terms: Sum) -> Sum:
        """A cell's value, from all its terms."""
        if not _adds(nest):
            # What a cell with no terms holds depends on these too.
            kind = nest.reducer.name, nest.one_to_one, bool(nest.cell_guards)
            terms = self.algebra.applied(kind, terms)
        elif nest.summed or not nest.one_to_one:
            terms = self._held(terms, nest.dtype)
        terms = self.algebra.applied("real", terms) if nest.reducer.finish else terms
        source = POSITION if nest.reducer.position else nest.dtype
        return self._cast(terms, source, nest.result.buffer.dtype)

    def value(self, expr: Expr, point: Point) -> Sum:
        algebra = self.algebra
        match expr:
            case Access(buffer, axes):
                cell = [axis.substitute(point) for axis in axes]
                if buffer.name not in self.inputs:
                    return self.read(buffer, cell)
                name = "input", self.names.get(buffer.name, buffer.name)
                return algebra.atom(name, Layout.dense(buffer.shape).address(cell))
            case Const(value):
                return self._number(value)
            case Index():
                at = expr.substitute(point)
                return algebra.atom("position", at) if at.terms else constant(at.offset)
            case Op(name, args) if (gap := _gap(name, args)) is not None:
                at = gap.substitute(point)
                return algebra.atom("not negative", at) if at.terms else constant(at.offset >= 0)
            case Op("where", (test, yes, no)):
                if (known := as_constant(chosen := self.value(test, point))) is not None:
                    return self.value(yes if known else no, point)
                return algebra.applied("where", chosen, *(self.value(x, point) for x in (yes, no)))
            case Op(name, args):
                values = [self.value(arg, point) for arg in args]
                if name in CASTS:
                    return self._cast(values[0], dtype_of(args[0]), np.dtype(name))
                made, dtype = self._operator(name, values), dtype_of(expr)
                return self._held(made, dtype) if dtype.kind != "b" or name == "add" else made
        raise Unproved

    def _operator(self, name: str, args: list[Sum]) -> Sum:
        algebra, (x, *others) = self.algebra, args
        power = as_constant(others[0]) if name == "power" else None
        match name:
            case "add":
                return added(args)
            case "subtract":
                return added([x, scaled(others[0], -1)])
            case "negative":
                return scaled(x, -1)
            case "multiply" | "square":
                return algebra.product(x, *others or [x])
            case "fma":
                return added([algebra.product(x, others[0]), others[1]])
            case "divide":
                return algebra.product(x, self._reciprocal(others[0]))
            case "power" if power and abs(power) == 0.5:
                root = self._operator("sqrt", [x])
                return root if power > 0 else self._reciprocal(root)
            case "power" if power and power % 1 == 0 and abs(power) <= HIGHEST_POWER:
                whole = algebra.product(*[x] * abs(int(power)))
                return whole if power > 0 else self._reciprocal(whole)
            case "relu":
                return self._operator("maximum", [x, {}])
            case "sigmoid":
                below = added([constant(1), self._operator("exp", [scaled(x, -1)])])
                return self._reciprocal(below)
            case "greater" | "greater_equal":
                return self._operator(name.replace("greater", "less"), args[::-1])
        known = [n for n in map(as_constant, args) if n is not None and abs(n) < 2**53]
        folds = len(known) == len(args) and grid.takes_arrays(name)
        if folds and np.isfinite(folded := grid.applied(name, [np.array(float(n)) for n in known])):
            return constant(float(folded))
        return algebra.applied(name, *args, commutes=name in COMMUTING)

    def _number(self, value: complex) -> Sum:
        if value.imag or not math.isfinite(value.real):
            return self.algebra.atom(("number", str(value)))
        return constant(np.asarray(value.real).item())

    def _reciprocal(self, total: Sum) -> Sum:
        if known := as_constant(total):
            return constant(1 / known)
        # x / (2 y) is (x / 2) / y. No sign is taken out, since 1 / -0 is not 1 / 0.
        scale = max(map(abs, total.values()), default=Fraction(1))
        return scaled(self.algebra.applied("reciprocal", scaled(total, 1 / scale)), 1 / scale)

    def _held(self, total: Sum, dtype: np.dtype) -> Sum:
        """Arithmetic in truth values or in narrow integers is not that of numbers."""
        plain = dtype.kind in "fc" or dtype == np.int64
        return total if plain else self.algebra.applied(("in", dtype.name), total)

    def _cast(self, total: Sum, source: np.dtype, target: np.dtype) -> Sum:
        same = np.can_cast(source, target) or (source.kind != "c" and target.kind in "fc")
        return total if same else self.algebra.applied(("as", target.name), total)

    def _is_at(self, value: Sum, position: Index, size: int) -> Sum:
        """1 where a value that was looked up is this position, and otherwise 0."""
        if (known := as_constant(value)) is not None:
            return self.algebra.within(position - int(known) % size, 1)
        return self.algebra.applied(("is at", size), value, self.value(position, {}))


Kind = type[_Forms]


class _InSymbols(_Forms):
    """A buffer is one Sum, in the labels @0, @1 and so on for its axes."""

    longest = MOST_TERMS  # factors of a buffer that is written into its readers

    def __init__(self, algebra: Algebra, names: Names) -> None:
        super().__init__(algebra, names)
        self.buffers: dict[str, Sum] = {}

    def write(self, nest: Nest) -> None:
        algebra, buffer = self.algebra, nest.result.buffer
        axes, point = _axes(buffer), {x: Index() for x, size in nest.sizes.items() if size == 1}
        for axis, place, size in zip(nest.result.axes, axes, buffer.shape, strict=True):
            if axis.plain and nest.sizes[axis.plain] == size:
                point.setdefault(axis.plain, place)
        loops = [Loop(f"${x}", size) for x, size in nest.sizes.items() if x not in point]
        point |= {loop.label[1:]: Index.of(loop.label) for loop in loops}
        algebra.free = {f"@{n}": size for n, size in enumerate(buffer.shape)} | dict(loops)
        pairs = zip(nest.result.axes, axes, strict=True)
        lands = [algebra.within(axis.substitute(point) - place, 1) for axis, place in pairs]
        terms = algebra.summed(algebra.product(self.term(nest, point), *lands), loops)
        total = self.finished(nest, terms)
        if buffer.name in self.buffers:
            total = self._held(added([self.buffers[buffer.name], total]), buffer.dtype)
        long = sum(1 + len(term.factors) for term in total) > self.longest
        self.buffers[buffer.name] = algebra.applied("itself", total) if long else total

    def read(self, buffer: Buffer, cell: Sequence[Index]) -> Sum:
        values = {f"@{n}": position for n, position in enumerate(cell)}
        return self.algebra.at(self.buffers[buffer.name], values)

    def cells(self, buffer: Buffer) -> list[Sum]:
        return [self.buffers[buffer.name]]


class _StageByStage(_InSymbols):
    """No stage is written into another. That is quick, and enough if the stages pair up."""

    longest = 0


class _CellByCell(_Forms):
    """A buffer has a Sum for each cell, with no labels in it."""

    def __init__(self, algebra: Algebra, names: Names) -> None:
        super().__init__(algebra, names)
        self.buffers: dict[str, dict[tuple[int, ...], Sum]] = {}

    def write(self, nest: Nest) -> None:
        if math.prod(x.size for x in nest.lookups if x.table) * nest.terms > MOST_WRITTEN_OUT:
            raise Unproved
        terms: dict[tuple[int, ...], list[Sum]] = {}
        for point in self._points(nest):
            if term := self.term(nest, point):
                cell = tuple(axis.substitute(point).offset for axis in nest.result.axes)
                terms.setdefault(cell, []).append(term)
        buffer = nest.result.buffer
        cells = self.buffers.setdefault(buffer.name, {})
        for cell in terms if _adds(nest) else np.ndindex(buffer.shape):
            total = self.finished(nest, added(terms.get(cell, ())))
            cells[cell] = (
                self._held(added([cells[cell], total]), buffer.dtype) if cell in cells else total
            )

    def _points(self, nest: Nest) -> Iterator[Point]:
        """With every value that a look-up could have."""
        points: Iterator[Point] = (
            {loop.label: Index((), n) for loop, n in zip(nest.loops, at, strict=True)}
            for at in itertools.product(*(range(loop.size) for loop in nest.loops))
        )
        for lookup in nest.lookups:
            points = self._looked_up(points, *lookup)
        return points

    def _looked_up(
        self, points: Iterator[Point], label: str, value: Expr, size: int
    ) -> Iterator[Point]:
        for point in points:
            known = as_constant(self.value(value, point))
            for n in range(size) if known is None else [int(known) % size]:
                yield point | {label: Index((), n)}

    def read(self, buffer: Buffer, cell: Sequence[Index]) -> Sum:
        return self.buffers[buffer.name].get(tuple(x.offset for x in cell), {})

    def cells(self, buffer: Buffer) -> list[Sum]:
        return [self.buffers[buffer.name].get(cell, {}) for cell in np.ndindex(buffer.shape)]


def _axes(buffer: Buffer) -> list[Index]:
    return [Index.of(f"@{n}") if size > 1 else Index() for n, size in enumerate(buffer.shape)]


def _adds(nest: Nest) -> bool:
    """Whether it is a sum, or has one term for each cell, so that its reducer makes no odds."""
    if nest.reducer.name == "sum":
        return True
    lone = all(loop.size == 1 for loop in nest.summed) and nest.one_to_one
    return lone and not nest.reducer.position and len(nest.cell_guards) == len(nest.guards)


def _gap(name: str, args: Sequence[Expr]) -> Index | None:
    """If this compares two positions: what is 0 or more just where it holds."""
    sides = [
        Index((), x.value) if isinstance(x, Const) and type(x.value) is int else x for x in args
    ]
    match name.removesuffix("_equal"), sides:
        case ("less", [Index() as low, Index() as high]) | (
            "greater",
            [Index() as high, Index() as low],
        ):
            return high - low - (not name.endswith("_equal"))
    return None
