"""A cell of a program worked out as its line has it: `O[2,1] = 0.17×2 + 0.3×4 + 0.53×6 ≈ 4.73`.

A `where` shows the branch that it takes, and the terms that a mask drops are left out.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from tensorlab.display.model.numbers import amount, is_rounded, number
from tensorlab.explain.reach import Reach, cell_text, named_tensors
from tensorlab.explain.values import Values
from tensorlab.ir.expression import Access, Buffer, Const, Expr, Op, dtype_of
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest
from tensorlab.ir.regions import Cell, Point, cell_at
from tensorlab.notation.program.values import SIGNS

SUM, PRODUCT, POWER, ATOM = 1, 2, 3, 4  # how tightly a text holds together; a comparison is 0
DETAIL = ((8, True), (3, True), (8, False), (4, False), (2, False), (1, False))
_LEVELS = {"+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "//": PRODUCT, "%": PRODUCT, "**": POWER}
_SIGNS = {name: sign for sign, name in SIGNS.items() if not sign.isalpha()}


class Arithmetic(NamedTuple):
    working: str  # as far as the last = or ≈
    total: str  # empty if it is not known


class _Text(NamedTuple):
    text: str
    level: int = ATOM

    def at_least(self, level: int) -> str:
        return self.text if self.level >= level else f"({self.text})"


def arithmetic(reach: Reach, values: Values, room: int) -> Arithmetic:
    """With as many terms as fit in this many characters."""
    names, total = named_tensors(reach.operation), values.at(reach.buffer, reach.cell)
    name = cell_text(names[reach.buffer], reach.cell)
    value = "" if total is None else number(total)
    for most, opens in DETAIL:
        writer = _Writer(reach, values, names, most, opens, is_rounded(total))
        working = writer.cell(reach.buffer, reach.cell).text
        if len(name + working + value) + 6 <= room:
            break
    said = name if working in ("", value, "0") else f"{name} = {working}"
    return Arithmetic(said + f" {'≈' if writer.rounded else '='} " * bool(value), value)


@dataclass
class _Writer:
    reach: Reach
    values: Values
    names: dict[Buffer, str]
    most: int  # terms of one reduction
    opens: bool  # whether a reduction inside the line shows its terms, or only its value
    rounded: bool
    budget: int = 64  # terms, over all the reductions

    def cell(self, buffer: Buffer, cell: Cell) -> _Text:
        parts: list[_Text] = []
        for nest in (x for x in self.reach.operation.program.stages if x.result.buffer == buffer):
            if len(parts) == self.most and nest.accumulate:
                return _sum([*parts, _Text("…")])
            if made := self.reduced(nest, nest.body, cell):
                parts = [*parts, made] if nest.accumulate else [made]
        return (
            _sum(parts) if parts else _Text("0" * (buffer not in self.reach.tracer.program.inputs))
        )

    def reduced(self, nest: Nest, body: Expr, cell: Cell) -> _Text | None:
        points, count = self.reach.tracer.terms(nest, cell, self.most)
        if not points:
            return None
        self.budget -= len(points)
        adds, divisors = nest.reducer.name == "sum", list[_Text]()
        match body:
            case Op("divide", (term, Const() as divisor)) if adds:
                body, divisors = term, [self.of(divisor, {})]
        terms = [self.softmax(nest, x) if nest.softmax_of else self.of(body, x) for x in points]
        terms += [_Text(f"… {amount(count)} terms")] * (count > len(points))
        if not adds:
            return _Text(f"{nest.reducer.name}({', '.join(term.text for term in terms)})")
        return _joined("/", [_sum(terms), *divisors]) if divisors else _sum(terms)

    def softmax(self, nest: Nest, point: Point) -> _Text:
        """Without the largest term, which cancels."""
        assert nest.softmax_of
        argument, total = nest.softmax_of
        adding = next(
            x for x in self.reach.tracer.program.stages if x.result.buffer == total.buffer
        )
        power = Op("exp", (argument,))
        below = self.reduced(adding, power, cell_at(total, point)) or _Text("0")
        return _joined("/", [self.of(power, point), below])

    def of(self, expr: Expr, point: Point) -> _Text:
        if isinstance(expr, Access):
            buffer, cell = expr.buffer, cell_at(expr, point)
            opens = self.opens and self.budget > 0 and buffer not in self.names
            if opens or (value := self.values.at(buffer, cell)) is None:
                unnamed = buffer not in self.names and self.budget > 0
                name = self.names.get(buffer, buffer.name)
                return self.cell(buffer, cell) if unnamed else _Text(cell_text(name, cell))
            return self.number(value)
        if isinstance(expr, Index | Const):
            return self.number(expr.at(point) if isinstance(expr, Index) else expr.value)
        assert isinstance(expr, Op)
        if expr.name == "where" and (test := self.reach.tracer.at(expr.args[0], point)) is not None:
            return self.of(expr.args[1 if test else 2], point)
        args = [self.of(arg, point) for arg in expr.args]
        if re.fullmatch(r"(float|complex)\d+", expr.name):
            return args[0]
        if expr.name == "negative":
            return _Text(f"-{args[0].at_least(PRODUCT)}", SUM)
        if expr.name == "square":
            return _Text(f"{args[0].at_least(ATOM)}**2", POWER)
        if dtype_of(expr).kind == "b" and expr.name in ("add", "multiply"):
            return _joined("|" if expr.name == "add" else "&", args)
        if expr.name in _SIGNS:
            return _joined(_SIGNS[expr.name], args)
        return _Text(f"{expr.name}({', '.join(arg.text for arg in args)})")

    def number(self, value: object) -> _Text:
        self.rounded |= is_rounded(value)
        return _Text(text := number(value), SUM if re.search(r"(?<!e)[-+]", text) else ATOM)


def _sum(terms: list[_Text]) -> _Text:
    return _joined("+", terms) if terms[1:] else terms[0]


def _joined(sign: str, parts: list[_Text]) -> _Text:
    level = _LEVELS.get(sign, 0)
    first, *others = parts
    texts = [first.at_least(level + (level in (0, POWER) or (sign == "*" and " " in first.text)))]
    texts += (x.at_least(level + (sign != "+" or x.text.startswith("-"))) for x in others)
    return _Text({"*": "×", "**": "**"}.get(sign, f" {sign} ").join(texts), level)
