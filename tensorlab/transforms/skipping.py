"""Find the terms that a mask such as `k <= q` rules out, so that a tile need not visit them.

Suppose the mask is false, and follow what that makes of each stage. In attention a score is -inf,
which no maximum needs. Its exponential is 0, which adds nothing to a sum, even times a value. If
every stage comes out like that, the loop over `k` can stop where the mask does.

This takes 0 times a value to be 0, so it holds only while the operands are finite.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import (
    Access,
    Buffer,
    Const,
    Expr,
    Op,
    dtype_of,
    labels_of,
    op,
    subexpressions,
)
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, own_cell, reserve, volume
from tensorlab.ir.operators import OPERATORS
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import EXTREMES, SUM, neutral

Value = float | None  # None for some finite number. NaN stands for anything at all.
BOUNDED = {"sin", "cos", "tanh", "arctan", "arctan2", "arcsinh", "sigmoid"}
FARTHEST = 1 << 60  # beyond this, working out where a loop stops could overflow
OFTEN = 8  # uses of each cell
ORDERS = {"greater_equal": (1, 0), "greater": (1, -1), "less_equal": (-1, 0), "less": (-1, -1)}


def limits(
    stages: Sequence[Nest], label: str, shared: Collection[str], unstored: Collection[Buffer]
) -> tuple[Index, ...]:
    """A term along the label matters only where none of these is negative."""
    own = [nest for nest in stages if label in nest.sizes]
    sides = dict.fromkeys(side for nest in own for side in _sides(nest.body))
    usable = (x for x in sides if label in x.labels and {*x.labels} <= {label, *shared})
    sizes = {x: size for nest in own for x, size in nest.loops}
    near = (x for x in usable if max(map(abs, x.bounds(sizes))) < FARTHEST)
    return tuple(limit for limit in near if _idle_below(limit, own, label, unstored))


def taken_as_finite(
    stages: Sequence[Nest], label: str, limits: Sequence[Index], unstored: Collection[Buffer]
) -> list[Buffer]:
    """The buffers whose NaN would have made a skipped term count. A `where` hides the others."""
    own = [nest for nest in stages if label in nest.sizes]
    read = dict.fromkeys(x.buffer for nest in own for x in nest.reads if x.buffer not in unstored)
    return [x for x in read if not all(_idle_below(y, own, label, unstored, x) for y in limits)]


def has_mask(nest: Nest) -> bool:
    return any(_sides(nest.body))


def with_masked_factor(nest: Nest, taken: set[str]) -> tuple[list[Nest], list[Buffer]]:
    """A sum of `where(mask, a * b, 0)` as one of `where(mask, a, 0) * b`, which is a plain product,
    and the buffers that must be finite for that."""
    match nest.body:
        case Op("where", (mask, Op("multiply", (Access() as a, Access() as b)), Const(0) as zero)):
            plain = nest.reducer == SUM and not (nest.guards or nest.lookups)
            for own, other in ((a, b), (b, a)) if plain and nest.dtype.kind == "f" else ():
                loops = tuple(loop for loop in nest.loops if loop.label in own.labels)
                if {*labels_of(mask)} <= {*own.labels} and OFTEN * volume(loops) <= nest.terms:
                    cell = own_cell(reserve(f"{own.buffer.name}_masked", taken), loops, nest.dtype)
                    source = nest.source and nest.source._replace(inner=True)
                    masked = Nest(loops, cell, op("where", mask, own, zero), source=source)
                    return [masked, replace(nest, body=op("multiply", cell, other))], [other.buffer]
    return [nest], []


def spoiling(program: Program) -> set[Buffer]:
    """The buffers whose NaNs reach a result. A comparison or an argmax would swallow them."""
    found = set(program.results)

    def follow(expr: Expr) -> None:
        if isinstance(expr, Access):
            found.add(expr.buffer)
        elif isinstance(expr, Op) and dtype_of(expr).kind == "f":
            for arg in expr.args[expr.name == "where" :]:
                follow(arg)

    for nest in reversed(program.stages):
        if nest.result.buffer in found and nest.result.buffer.dtype.kind == "f":
            follow(nest.body)
    return found


def _sides(body: Expr) -> Iterator[Index]:
    for test in filter(None, map(_margin, subexpressions(body))):
        yield from (test, test * -1 - 1)


def _margin(test: Expr) -> Index | None:
    """For a comparison of positions: what is at least 0 just where it holds."""
    if not isinstance(test, Op) or test.name not in ORDERS:
        return None
    left, right = map(_position, test.args)
    sign, slack = ORDERS[test.name]
    return None if left is None or right is None else (left - right) * sign + slack


def _position(expr: Expr) -> Index | None:
    match expr if dtype_of(expr) == POSITION else None:
        case Index() as index:
            return index
        case Const(int(value)):
            return Index(offset=value)
        case Op("add", (first, *others)):
            left, right = _position(first), _position(op("add", *others))
            return left and right and left + right
        case Op("subtract", (first, second)):
            left, right = _position(first), _position(second)
            return left and right and left - right
        case Op("multiply", (Const(int(times)), other) | (other, Const(int(times)))):
            return (position := _position(other)) and position * times
    return None


def _idle_below(
    limit: Index, stages: Sequence[Nest], label: str, unstored: Collection[Buffer], *spoilt: Buffer
) -> bool:
    cells: dict[Buffer, Value] = dict.fromkeys(spoilt, math.nan)
    for nest in stages:
        term = _value(nest.body, limit, label, cells)
        buffer, name = nest.result.buffer, nest.reducer.name
        if label not in nest.behind(nest.result.labels):
            if name in EXTREMES and limit.coefficient(label) > 0:  # a first term wins every tie
                return False
            if term != neutral({**EXTREMES, "logsumexp": "max"}.get(name, name), nest.dtype).value:
                return False
            continue
        plain = Index.of(label) in nest.result.axes and not nest.scatters
        if not plain or (buffer not in unstored and (term != 0 or name != "sum")):
            return False
        alone = (term == 0 and name == "sum") or (nest.covers_result and not nest.summed)
        cell = term if alone and nest.reducer.scalar else _unknown(term)
        cells[buffer] = cell if buffer not in cells else _unknown(cells[buffer], cell)
    return True


def _unknown(*values: Value) -> Value:
    return None if all(x is None or math.isfinite(x) for x in values) else math.nan


def _may_leave_range(expr: Op, label: str) -> bool:
    """Whether it can make an infinity or a NaN of finite values, in just the skipped terms."""
    if expr.name in ("divide", "floor_divide", "remainder"):
        return label in labels_of(expr.args[1])
    unbounded = OPERATORS[expr.name].library and expr.name not in BOUNDED
    return bool(unbounded) and label in labels_of(expr)


def _value(expr: Expr, limit: Index, label: str, cells: Mapping[Buffer, Value]) -> Value:
    """Wherever the limit is negative."""
    if isinstance(expr, Const):
        return float(expr.value.real)
    if not isinstance(expr, Op):
        return cells.get(expr.buffer) if isinstance(expr, Access) else None
    if (margin := _margin(expr)) is not None:
        below, above = margin - limit, margin + limit + 1
        if not below.terms and below.offset <= 0:
            return 0.0
        return 1.0 if not above.terms and above.offset >= 0 else None
    values = [_value(arg, limit, label, cells) for arg in expr.args]
    known = [x for x in values if x is not None]
    if expr.name == "where":
        test, yes, no = values
        if test in (0, 1):
            return yes if test else no
        return yes if yes == no else _unknown(yes, no)
    if any(map(math.isnan, known)):
        return math.nan
    if dtype_of(expr).kind == "b" and expr.name in ("add", "multiply"):
        settles = float(expr.name == "add")
        return settles if settles in known else 1 - settles if known == values else None
    if expr.name in ("add", "subtract") and any(map(math.isinf, known)):
        known = [x or 0.0 for x in values]
        values = [*known]
    if known != values and _may_leave_range(expr, label):
        return math.nan
    zero = 0 in known if expr.name == "multiply" else expr.name == "divide" and values == [0, None]
    if zero and _unknown(*values) is None:
        return 0.0
    if known == values and isinstance(function := getattr(np, expr.name, None), np.ufunc):
        with np.errstate(all="ignore"):
            return float(reduce(function, known) if function.nin == 2 else function(*known))
    divides_by_zero = expr.name == "divide" and values[1] == 0
    return math.nan if divides_by_zero else _unknown(*values)
