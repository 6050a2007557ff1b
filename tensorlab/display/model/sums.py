"""One result cell spelled out, as every display prints it: `C[1,2] = 4×3 + 5×7 + 6×11 = 113`.

A saved page spells out other cells with widgets/model/sums.js, which a test holds to this.
"""

import functools
import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from typing import NamedTuple

import numpy as np

from tensorlab.display.model.numbers import amount, is_rounded, number
from tensorlab.ir.expression import Access, Buffer, Const, Expr, Op, expr_text, leaves
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest
from tensorlab.ir.regions import Cell, Point, cell_at, cell_name

ValueAt = Callable[[Buffer, Cell], object]  # None if the value is not known

_DECIMAL = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_NEEDS_BRACKETS = re.compile(r"^-|[^e][-+]|[ /]")
_EXACT: dict[str, Callable[[list[Fraction]], Fraction]] = {
    "add": lambda args: sum(args, Fraction()),
    "subtract": lambda args: args[0] - args[1],
    "negative": lambda args: -args[0],
    "multiply": lambda args: math.prod(args, start=Fraction(1)),
}


class Term(NamedTuple):
    nest: Nest
    point: Point


@dataclass(frozen=True)
class Sum:
    """It reads `head`, the terms with `between` between them, `tail`, `total` and `remark`."""

    head: str
    written: Callable[[int], str]  # one of the terms at hand; of thousands, only a few are shown
    at_hand: int
    between: str
    count: int | None  # of all the cell's terms, which may be more than these; None if unknown
    tail: str
    total: str  # empty if it is not known
    remark: str  # why the numbers, as they are written, do not make the total

    def around(self, place: int, room: int) -> tuple[str, str, str]:
        """The text before one term, the term, and the text after it as far as the total.

        Its neighbours are written while the whole line has room, and the rest become dots.
        """
        first, stop = place, place + 1
        while stop - first < self.at_hand:
            leftward = stop == self.at_hand or (first > 0 and place - first < stop - place)
            wider = (first - 1, stop) if leftward else (first, stop + 1)
            if len("".join((*self._parts(place, *wider), self.total, self.remark))) > room:
                break
            first, stop = wider
        return self._parts(place, first, stop)

    def _parts(self, place: int, first: int, stop: int) -> tuple[str, str, str]:
        before = [*["…"] * (first > 0), *map(self.written, range(first, place)), ""]
        after = ["", *map(self.written, range(place + 1, stop))]
        if stop != self.count:
            after.append(f"… {amount(self.count)} terms" if self.count else "…")
        return (
            self.head + self.between.join(before),
            self.written(place),
            self.between.join(after) + self.tail,
        )


def spelled_sum(terms: Sequence[Term], count: int | None, value_at: ValueAt) -> Sum:
    """For one or more terms that land on one cell, which has `count` in all."""
    nest, point = terms[0]
    cell = cell_at(nest.result, point)
    total = value_at(nest.result.buffer, cell)
    between, opening, closing = punctuation(terms[-1].nest)
    bare = count == 1 and not (opening or nest.accumulate)
    copies = bare and isinstance(nest.body, Access)  # a copy says where it came from

    @functools.cache
    def written(place: int) -> str:
        return term_cells(terms[0]) if copies else term_values(terms[place], value_at, count == 1)

    head = f"{cell_name(nest.result.buffer, cell)} {'+=' if nest.accumulate else '='} {opening}"
    if total is None:
        return Sum(head, written, len(terms), between, count, closing, "", "")
    remark = _remark(terms, count == len(terms), value_at, total)
    sign = ", which makes " if nest.accumulate else " ≈ " if remark == "rounded" else " = "
    tail = closing + sign
    return Sum(
        head, written, len(terms), between, count, tail, number(total), remark and f" ({remark})"
    )


def punctuation(nest: Nest) -> tuple[str, str, str]:
    """What goes between a cell's terms, before them and after them."""
    if (name := nest.reducer.name) != "sum":
        before, after = nest.stored_text(f"{name}(…)").split("…")
        return ", ", before, after
    before, after = nest.stored_text("… + …").split("… + …")
    return " or " if nest.dtype.kind == "b" else " + ", before, after


@functools.lru_cache(8)
def term_template(nest: Nest) -> tuple[str, list[Expr]]:
    """How to write one term, such as `{0}×{1}`, and the leaves that fill its places."""
    filled: list[Expr] = [leaf for leaf in leaves(nest.body) if not isinstance(leaf, Const)]
    places = iter(range(len(filled)))

    def write(leaf: Expr) -> str:
        return number(leaf.value) if isinstance(leaf, Const) else f"{{{next(places)}}}"

    text = expr_text(nest.body, write).replace(" * ", "×").replace("np.", "")
    text = re.sub(r"(?<!\w)\((\{\d+\})\)", r"\1", text)
    text = re.sub(r"(\{\d+\})\.conjugate\(\)", r"conj(\1)", text)
    adds = nest.reducer.name == "sum" and (nest.summed or not nest.one_to_one)
    return f"({text})" if " " in text and adds else text, filled


def term_cells(term: Term) -> str:
    """The body with positions in it: `A[1,0]×B[0,2]`."""
    return term_values(term, lambda buffer, cell: None)


def term_values(term: Term, value_at: ValueAt, alone: bool = True) -> str:
    """The body with numbers in it: `4×(-3)`. A value that is not known keeps its name."""
    template, filled = term_template(term.nest)

    def write(place: re.Match[str]) -> str:
        leaf = filled[int(place[1])]
        if (value := _value(leaf, term.point, value_at)) is None:
            assert isinstance(leaf, Access)
            return cell_name(leaf.buffer, cell_at(leaf, term.point))
        free = (alone or term.nest.reducer.name != "sum") and template == place[0]
        text, enclosed = number(value), f"({place[0]})" in template
        return f"({text})" if _NEEDS_BRACKETS.search(text) and not (free or enclosed) else text

    return re.sub(r"\{(\d+)\}", write, template)


def joiner(nest: Nest) -> str:
    """The sign between the operands' grids."""
    signs = {"multiply": "×", "add": "+", "subtract": "−", "divide": "÷"}
    if not isinstance(nest.body, Op):
        return ","
    flat = len(nest.body.args) == len(nest.reads)
    return signs.get(nest.body.name, ",") if flat else ","


def limits(dtype: np.dtype) -> tuple[str, str] | None:
    """The least and the greatest value of a real dtype."""
    if dtype.kind not in "iuf":
        return None
    info = np.finfo(dtype) if dtype.kind == "f" else np.iinfo(dtype)
    return str(info.min), str(info.max)


def _value(leaf: Expr, point: Point, value_at: ValueAt) -> object:
    if isinstance(leaf, Access):
        return value_at(leaf.buffer, cell_at(leaf, point))
    if isinstance(leaf, Index):
        return leaf.at(point)
    return leaf.value if isinstance(leaf, Const) else None


def _remark(terms: Sequence[Term], complete: bool, value_at: ValueAt, total: object) -> str:
    """Redo the sum as a reader would, with the numbers as they are written, where that is exact."""
    nest = terms[0].nest
    plain = punctuation(nest) == (" + ", "", "") and not nest.accumulate
    parts = [_exact(term.nest.body, term.point, value_at) for term in terms if complete and plain]
    if not parts or None in parts:
        return "rounded" if any(map(is_rounded, chain([total], _values(terms, value_at)))) else ""
    exact, dtype = sum(filter(None, parts)), nest.result.buffer.dtype
    if exact == _as_written(total):
        return ""
    ends = limits(dtype)
    if _as_written(total) is None or (ends and not Fraction(ends[0]) <= exact <= Fraction(ends[1])):
        return f"overflows {dtype}" if ends else ""
    return "rounded"


def _values(terms: Sequence[Term], value_at: ValueAt) -> Iterator[object]:
    return (_value(leaf, point, value_at) for nest, point in terms for leaf in leaves(nest.body))


def _exact(expr: Expr, point: Point, value_at: ValueAt) -> Fraction | None:
    if not isinstance(expr, Op):
        return _as_written(_value(expr, point, value_at))
    args = [_exact(arg, point, value_at) for arg in expr.args]
    known = [arg for arg in args if arg is not None]
    return _EXACT[expr.name](known) if expr.name in _EXACT and len(known) == len(args) else None


def _as_written(value: object) -> Fraction | None:
    return Fraction(text) if _DECIMAL.fullmatch(text := number(value)) else None
