"""`tl.einsum` in code that is lifted: the stages of its Program become lazy arrays."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from functools import reduce as fold

from tensorlab.call.options import Options
from tensorlab.call.signature import Signature, plan_einsum
from tensorlab.ir.expression import Access, Const, Expr, Op, dtype_of, factors
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, edges, is_group
from tensorlab.ir.reducer import neutral
from tensorlab.lift import look_ups, primitives, views
from tensorlab.lift.algebra import TRUE, call, tidied
from tensorlab.lift.positions import ZERO, Position
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import Array, Term, looked_up, tabulate

Point = Mapping[str, Position]


def einsum(spec: str, operands: Sequence[Array], options: Options) -> Array:
    plan = plan_einsum(spec, options, [Signature(x.shape, x.dtype) for x in operands])
    pairs = zip(plan.program.inputs, operands, strict=True)
    arrays = {buffer.name: views.cast(x, buffer.dtype) for buffer, x in pairs}
    for nest in plan.program.stages:
        buffer = nest.result.buffer
        made = arrays[buffer.name] = views.cast(_Stage(nest, arrays).result(), buffer.dtype)
        if nest.source and not nest.source.inner and made.cell:
            made.names.append(buffer.name)
    return made


class _Stage:
    def __init__(self, nest: Nest, arrays: Mapping[str, Array]) -> None:
        self.nest, self.arrays = nest, dict(arrays)
        self.labels = [label for label, _ in nest.loops]

    def result(self) -> Array:
        """The terms are an array with an axis for each loop, and some of those are reduced."""
        nest, buffer = self.nest, self.nest.result.buffer
        if not nest.terms and nest.reducer.name == "sum":
            return self.arrays.get(buffer.name) or primitives.constant(
                0, buffer.dtype, buffer.shape
            )
        if nest.softmax_of:
            scores, total = nest.softmax_of
            over = [n for n, x in enumerate(self.labels) if x not in total.labels]
            return self.placed(primitives.softmax(self.on_loops(scores, self.labels), over))
        kept = [x for x in self.labels if x in nest.behind(nest.result.labels)]
        position = nest.reducer.position  # an argmax counts in the order of this index
        summed = list(position.labels) if isinstance(position, Index) else []
        summed += [x for x in self.labels if x not in kept + summed]
        terms = self.on_loops(nest.body, kept + summed, guarded=True)
        kind = nest.reducer.name
        kind = "max" if kind == "sum" and terms.dtype == bool else kind
        cells = primitives.reduce(kind, terms, range(len(kept), terms.ndim))
        self.labels = kept
        pairs = zip(nest.result.axes, buffer.shape, strict=True)
        fills = all(is_group(nest, x, n) or nest.sizes.get(x.plain or "") == n for x, n in pairs)
        earlier = self.arrays.get(buffer.name)
        adds = nest.accumulate or not nest.one_to_one
        skips = nest.cell_guards and (kind != "sum" or (earlier and not adds))
        if skips or (adds and kind != "sum") or set(edges(nest.result)) & set(nest.guards):
            raise refusal("This einsum pads or overlaps its result in a way that is not lifted.")
        if fills and not adds and sum(len(x.terms) for x in nest.result.axes) == len(kept):
            return self.placed(cells)
        start = earlier or primitives.constant(0, buffer.dtype, buffer.shape)
        places = {n: self.on_loops(x, kept) for n, x in enumerate(nest.result.axes)}
        return (
            look_ups.scatter(start, places, cells, 0, adds)
            if places
            else primitives.elementwise("add", start, cells)
        )

    def placed(self, cells: Array) -> Array:
        """If the result's axes are its loops, alone or in groups."""
        order = [self.labels.index(x) for x in self.nest.result.labels]
        return views.reshape(views.transpose(cells, order), self.nest.result.buffer.shape)

    def on_loops(self, expr: Expr, labels: Sequence[str], guarded: bool = False) -> Array:
        nest = self.nest
        cells = (x for x in factors(expr, "multiply") if isinstance(x, Access))
        padding = [*edges(*cells)] if nest.reducer.name == "sum" else ()  # `pad` says these guards

        def cell(*at: Position) -> Term:
            point = dict.fromkeys(nest.sizes, ZERO) | dict(zip(labels, at, strict=True))
            for label, value, size in nest.lookups:
                point[label] = looked_up(self.term(value, point), size)
            term = self.term(expr, point)
            test: Term = TRUE
            for index, size in (x for x in nest.guards if guarded and x not in padding):
                place = _position(index, point)
                for edge in call("less_equal", ZERO, place), call("less", place, ZERO + size):
                    test = call("multiply", test, edge)
            kind = nest.reducer.name.removeprefix("arg").replace("logsumexp", "max")
            return term if test == TRUE else call("where", test, term, neutral(kind, term.dtype))

        shape = [nest.sizes[x] for x in labels]
        return tabulate(shape, dtype_of(expr), cell, labels=[x * x.isidentifier() for x in labels])

    def term(self, expr: Expr, point: Point) -> Term:
        match expr:
            case Access(buffer, axes):
                read = self.arrays[buffer.name].at(*(_position(x, point) for x in axes))
                return tidied(replace(read, fill=Const(0, read.dtype)))
            case Index():
                return tidied(_position(expr, point))
            case Op(name, args):
                terms = [self.term(x, point) for x in args]
                joins = name in ("add", "multiply")
                return fold(partial(call, name), terms) if joins else call(name, *terms)
        assert isinstance(expr, Const)
        return Const(expr.value, expr.dtype)


def _position(index: Index, point: Point) -> Position:
    return Position.sum(point[label] * times for label, times in index.terms) + index.offset
