"""Where the binary point is at each stage of a contraction, and the program that follows from it.

A product has as many fraction bits as its factors together. The sum keeps them all, unless an
accumulator is narrower. Finishing drops the bits that the result has no room for.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tensorlab.call.plan import Plan
from tensorlab.codegen.scalars import NOISE_BITS
from tensorlab.common.errors import TensorlabError, series
from tensorlab.fixed.format import OVERFLOWS, ROUNDINGS, Format
from tensorlab.ir.expression import Access, Buffer, Const, Expr, Total, op
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loop, Nest, fresh, volume
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import Reducer
from tensorlab.notation.bind import Binding

INT = np.dtype(np.int64)


@dataclass(frozen=True)
class Summing:
    """All that decides the totals."""

    operands: tuple[Format, ...]
    accumulator: Format | None
    rounding: str  # of the accumulator, which has no noise

    @cached_property
    def product_frac(self) -> int:
        return sum(format.frac for format in self.operands)

    @cached_property
    def frac(self) -> int:
        """Of a total. A finer accumulator adds zeros to each product."""
        finest = self.accumulator.frac if self.accumulator else self.product_frac
        return max(self.product_frac, finest)

    @property
    def largest_product(self) -> int:
        """The most negative numbers, multiplied. Every bound here counts steps of a total."""
        return math.prod(x.limit for x in self.operands) << (self.frac - self.product_frac)

    def program(self, binding: Binding) -> Program:
        """The sum of products, on integers whose widths a kernel may rely on."""
        plain = binding.program(INT)
        bits = {x: format.bits for x, format in zip(plain.inputs, self.operands, strict=True)}
        program = plain.map_buffers(lambda buffer: replace(buffer, bits=bits.get(buffer)))
        (nest,) = program.stages
        self.check_width(nest)
        return Program(program.inputs, (self.accumulated(nest),))

    def largest_total(self, nest: Nest) -> int:
        if self.accumulator:
            return self.accumulator.limit << (self.frac - self.accumulator.frac)
        return self.largest_product * terms_per_cell(nest)

    def check_width(self, nest: Nest) -> None:
        """By the formats and the sizes alone, so that no data can ever make it fail later."""
        largest = self.largest_total(nest) + (self.largest_product if self.accumulator else 0)
        if largest >= 2**63:
            formats = series(map(str, self.operands))
            raise TensorlabError(
                f"This sum is too wide to be exact: {terms_per_cell(nest):,} products of {formats} "
                f"can need {width(largest)} bits, and integers have 64. Use narrower formats, or "
                "contract two operands at a time."
            )

    def accumulated(self, nest: Nest) -> Nest:
        """The sum of products in `nest`, as the accumulator would take it."""
        if self.accumulator is None:
            return nest
        body, drop = (
            scaled(nest.body, self.frac - self.product_frac),
            self.frac - self.accumulator.frac,
        )

        def narrowed(total: Expr) -> Expr:
            assert self.accumulator is not None
            rounded = op(ROUNDINGS[self.rounding], total, constant(drop)) if drop else total
            return scaled(fitted(rounded, self.accumulator), drop)

        if terms_per_cell(nest) <= 1:
            return replace(nest, body=narrowed(body), reducer=Reducer(distributes=False))
        reducer = Reducer(narrow=narrowed(Total(INT)), ordered=True, distributes=False)
        return replace(nest, body=body, reducer=reducer)


class Finishing(NamedTuple):
    """All that decides how a total becomes a cell, apart from the shift and the seed."""

    result: Format
    rounding: str
    target: Format | None  # of an array to add into

    def after(self, summing: Program) -> Program:
        """The sum, and a stage that finishes each total. The totals are a result too.

        After the operands, it takes how many bits to drop, any seed, and any array to add into.
        """
        (nest,), inputs = summing.stages, list(summing.inputs)
        taken = {*nest.sizes, *(buffer.name for buffer in summing.buffers)}
        loops, cell = _each_cell(nest, taken)

        def read(name: str, axes: tuple[Index, ...] = ()) -> Access:
            inputs.append(Buffer(fresh(name, taken), cell.buffer.shape if axes else (), INT))
            return Access(inputs[-1], axes)

        totals = replace(cell.buffer, name=fresh("totals", taken))
        arguments: list[Expr] = [Access(totals, cell.axes), read("drop")]
        if self.rounding == "stochastic":
            position = Layout.dense(totals.shape).address(cell.axes)
            arguments.append(op("random_bits", read("seed"), position))
        value = fitted(op(ROUNDINGS[self.rounding], *arguments), self.result)
        if self.target:
            lined_up = scaled(value, self.target.frac - self.result.frac)
            value = fitted(op("add", read("old", cell.axes), lined_up), self.target)
        stages = replace(nest, result=Access(totals, nest.result.axes)), Nest(loops, cell, value)
        return Program(tuple(inputs), stages, (totals,))


def _each_cell(nest: Nest, taken: set[str]) -> tuple[tuple[Loop, ...], Access]:
    """Loops over the whole result, under the nest's own labels if they can do that."""
    if nest.covers_result:
        return nest.kept, nest.result
    result = nest.result.buffer
    loops = tuple(Loop(fresh(f"n{axis}", taken), n) for axis, n in enumerate(result.shape))
    return loops, Access(result, tuple(Index.of(loop.label) for loop in loops))


@dataclass(frozen=True, eq=False)
class FixedPlan:
    """A contraction, planned for these shapes and formats."""

    exact: Plan  # of the plain einsum
    summing: Summing
    finishing: Finishing

    @cached_property
    def plan(self) -> Plan:
        """What runs."""
        assert self.exact.binding
        program = self.finishing.after(self.summing.program(self.exact.binding))
        return Plan(program, self.exact.options)

    @cached_property
    def terms(self) -> int:
        """In one total, at the most."""
        return terms_per_cell(self.plan.program.stages[0])

    @cached_property
    def largest(self) -> int:
        """That any total can be."""
        return self.summing.largest_total(self.plan.program.stages[0])


class FixedCall(NamedTuple):
    """What a contraction is given. Its result keeps this, so that it can be explained."""

    planned: FixedPlan
    operands: tuple[np.ndarray, ...]
    shift: int
    seed: int
    old: np.ndarray | None  # the integers to add into

    @property
    def drop(self) -> int:
        """How many low bits each total loses."""
        return self.planned.summing.frac + self.shift - self.planned.finishing.result.frac

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        """One for each input of the program."""
        seed = [np.array(self.seed, INT)] * (self.planned.finishing.rounding == "stochastic")
        old = [] if self.old is None else [self.old]
        return *self.operands, np.array(self.drop, INT), *seed, *old


def check_drop(drop: int, largest: int) -> None:
    if drop > NOISE_BITS:
        raise TensorlabError(
            f"The result's format and the shift would drop {drop} bits of each total, and at most "
            f"{NOISE_BITS} can go. Use a smaller shift, or more fraction bits in the result."
        )
    if (widest := max(largest, 1) << max(-drop, 0)) >= 2**63:
        raise TensorlabError(
            f"This result is too wide to be exact: moved {-drop} places to the left, a total can "
            f"need {width(widest)} bits, and integers have 64. Use a larger shift, or fewer "
            "fraction bits in the result."
        )


def terms_per_cell(nest: Nest) -> int:
    """At the most. Of the labels that overlap, as in `i + k`, the others decide the longest."""
    overlapping = sorted(size for label, size in nest.kept if label not in nest.determined)
    return volume(nest.summed) * math.prod(overlapping[:-1])


def width(largest: int) -> int:
    """The bits, with the sign, that hold numbers up to this one."""
    return largest.bit_length() + 1


def fitted(value: Expr, format: Format) -> Expr:
    return op(OVERFLOWS[format.overflow], value, constant(format.bits))


def scaled(value: Expr, places: int) -> Expr:
    return op("multiply", value, constant(1 << places)) if places else value


def constant(value: int) -> Const:
    return Const(value, INT)
