"""Where the binary point is at each stage of a contraction, and the nests that follow from it.

A product has as many fraction bits as its factors together. The sum keeps them all, unless an
accumulator is narrower. Finishing drops the bits that the result has no room for.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tensorlab.call.plan import Plan
from tensorlab.codegen.scalars import NOISE_BITS
from tensorlab.common.errors import TensorlabError, listing
from tensorlab.fixed.format import OVERFLOWS, ROUNDINGS, Format
from tensorlab.ir.expression import Const, Expr, Total, op
from tensorlab.ir.nest import Nest, volume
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
        """The plain sum of products, on integers whose widths a kernel may rely on."""
        program = binding.program(INT)
        bits = {x: format.bits for x, format in zip(program.inputs, self.operands, strict=True)}
        return program.map_buffers(lambda buffer: replace(buffer, bits=bits.get(buffer)))

    def largest_total(self, nest: Nest) -> int:
        if self.accumulator:
            return self.accumulator.limit << (self.frac - self.accumulator.frac)
        return self.largest_product * terms_per_cell(nest)

    def check_width(self, nest: Nest) -> None:
        """By the formats and the sizes alone, so that no data can ever make it fail later."""
        largest = self.largest_total(nest) + (self.largest_product if self.accumulator else 0)
        if largest >= 2**63:
            formats = listing(map(str, self.operands))
            raise TensorlabError(
                f"This sum is too wide to be exact: {terms_per_cell(nest):,} products of {formats} "
                f"can need {width(largest)} bits, and integers have 64. Use narrower formats, or "
                "contract two operands at a time."
            )

    def totals(self, nest: Nest) -> Nest:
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


@dataclass(frozen=True, eq=False)
class FixedPlan:
    """The first half, planned for these shapes and formats."""

    binding: Binding
    summing: Summing
    plan: Plan
    terms: int  # in one total, at the most
    largest: int  # that any total can be


@dataclass(frozen=True, eq=False)
class FixedCall:
    """What a contraction was given, kept so that it can be explained."""

    sum: FixedPlan
    operands: tuple[np.ndarray, ...]
    result: Format
    shift: int
    rounding: str
    seed: int
    added_to: Format | None
    old: np.ndarray | None  # its integers, as they were before

    @property
    def drop(self) -> int:
        """How many low bits each total loses."""
        return self.sum.summing.frac + self.shift - self.result.frac


def finished(
    total: Expr, format: Format, rounding: str, drop: Expr, seed: Expr, cell: Expr
) -> Expr:
    """A total without its lowest `drop` bits, and within the format's range."""
    noise = [op("random_bits", seed, cell)] if rounding == "stochastic" else []
    return fitted(op(ROUNDINGS[rounding], total, drop, *noise), format)


def added(old: Expr, target: Format, new: Expr, result: Format) -> Expr:
    return fitted(op("add", old, scaled(new, target.frac - result.frac)), target)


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
