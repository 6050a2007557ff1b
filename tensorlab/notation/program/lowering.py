"""One line becomes stages: one for each term that sums, and one for each reduction inside it."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby

import numpy as np

from tensorlab.common.errors import TensorlabError, series
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Access, Buffer, Const, Expr, Written, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Loop, Nest, Source, copying, fresh
from tensorlab.ir.reducer import EXTREMES, SUM, Reducer
from tensorlab.ir.symbolic import Size
from tensorlab.notation.program.extents import Extents
from tensorlab.notation.program.reads import Reader
from tensorlab.notation.program.scopes import (
    Scoped,
    Term,
    free_labels,
    multiplied,
    repairable,
    unprimed,
)
from tensorlab.notation.program.syntax import Node
from tensorlab.notation.program.values import (
    BOOL,
    FLOAT,
    SIGNS,
    Value,
    applied,
    common,
    logical,
    number,
)

MOST_CALLS = 6  # inside each other in one stage; generated code repeats some arguments


class Tensors:
    """What the lines so far have made."""

    def __init__(self, names: set[str], dtype: np.dtype, updated: set[str]) -> None:
        self.dtype = dtype  # in which the program computes
        self.updated = updated  # the names that some += adds to
        self.buffers: dict[str, Buffer] = {}  # by the user's name; the latest, if there are several
        self.weak: set[Buffer] = set()
        self.read: set[Buffer] = set()  # so they can no longer change
        self.stages: list[Nest] = []
        self.names, self.made = names, set[str]()

    def new(self, name: str, shape: Sequence[Size], dtype: np.dtype, own: bool = False) -> Buffer:
        """With `own`, the user gave it this name, and it keeps that unless another has it."""
        name = name if own and name not in self.made else fresh(name, self.names)
        self.names.add(name)
        self.made.add(name)
        return Buffer(name, tuple(shape), dtype)


class Lowering:
    def __init__(
        self, text: str, line: Scoped, found: Extents, number: int, tensors: Tensors
    ) -> None:
        self.text, self.line, self.number, self.tensors = text, line, number, tensors
        self.reader = Reader(text, line, found, self.position)
        self.name, self.calls = line.statement.written.text, 0
        self.skipping: dict[Node, list[Guard]] = {}  # the padded factors of the product in hand

    def lower(self, given: dict[str, int]) -> Buffer:
        """Add the line's stages to the program, and return the tensor that it writes."""
        statement, reader, tensors = self.line.statement, self.reader, self.tensors
        for side in statement.written, statement.value:
            for label in free_labels(side).values():
                reader.sizes |= reader.labels(label)
        runs = groupby(self.line.terms, lambda term: term.summed and term.node)
        parts = [self.part(list(terms)) for _, terms in runs]
        values, guards = [value for value, _, _ in parts], tuple[Guard, ...]()
        if statement.adds:
            cell, guards = reader.cell(
                statement.written, tensors.buffers[self.name], statement.target.kind == "call"
            )
            cell = replace(cell, buffer=self.updatable(cell.buffer, values))
        else:
            axes = list(reader.new_axes(statement.written, given | statement.sizes))
            cell = Access(
                Buffer("", tuple(size for _, size in axes), BOOL), tuple(x for x, _ in axes)
            )
            alone = (
                len(parts) == 1 and not parts[0][1] and self.stage(cell, Const(0, BOOL)).one_to_one
            )
            dtype, weak = self.dtype_for(values, counts=not alone)
            cell = replace(cell, buffer=tensors.new(self.name, cell.buffer.shape, dtype, own=True))
            tensors.weak.update([cell.buffer] * weak)
        tensors.buffers[self.name] = cell.buffer
        if statement.adds or parts[1:] or not self.take_over(cell, values[0].expr):
            for n, (value, summed, skips) in enumerate(parts):
                stage = self.stage(cell, value.cast(cell.buffer.dtype), summed, (*guards, *skips))
                tensors.stages.append(replace(stage, accumulate=statement.adds or n > 0))
        return cell.buffer

    def part(self, terms: Sequence[Term]) -> tuple[Value, list[str], list[Guard]]:
        """A term that sums, or a run of terms that do not: its value, its sums and its guards."""
        first, *others = terms
        value, guards = (self.value(first.node), []) if others else self.product(first.node)
        value = applied("negative", [value]) if first.sign < 0 else value
        for term in others:
            with self.at(term.node):
                value = applied(
                    "add" if term.sign > 0 else "subtract", [value, self.value(term.node)]
                )
        uses = free_labels(first.node)
        return value, [name for x in first.summed for name in self.reader.labels(uses[x])], guards

    def dtype_for(self, values: Sequence[Value], counts: bool) -> tuple[np.dtype, bool]:
        """Of a new tensor, and whether it is weak. One that will be added to is like the inputs."""
        dtype, weak, ours = common(values), all(value.weak for value in values), self.tensors.dtype
        updated = self.name in self.tensors.updated
        if weak and (updated or dtype.kind in "fc") and ours != BOOL:
            ours = ours if updated or ours.kind != "c" else np.finfo(ours).dtype
            dtype, weak = common([*values, Value(Const(0, ours), False)]), False
        return POSITION if dtype == BOOL and (counts or updated) else dtype, weak

    def updatable(self, old: Buffer, values: Sequence[Value]) -> Buffer:
        """A tensor that has been read, or that is too narrow, goes on as a copy."""
        dtype = common([Value(Const(0, old.dtype), False), *values])
        if old not in self.tensors.read and dtype == old.dtype:
            return old
        new = self.tensors.new(self.name, old.shape, dtype)
        copy = copying(old, new)
        body = Value(copy.body, False).cast(dtype)
        self.tensors.stages.append(replace(copy, body=body, source=Source(self.number)))
        return new

    def take_over(self, cell: Access, value: Expr) -> bool:
        """A line that is only a reduction needs no tensor besides its own."""
        stages = self.tensors.stages
        if not (isinstance(value, Access) and stages and value.buffer == stages[-1].result.buffer):
            return False
        whole, last = self.stage(cell, value), stages[-1].source
        same = {*value.labels} == {*cell.labels} and value.buffer.dtype == cell.buffer.dtype
        if (
            not (last and last.inner and same and whole.covers_result)
            or whole.summed
            or whole.lookups
        ):
            return False
        for n in reversed(range(len(stages))):
            if (stage := stages[n]).source is None or stage.source.line != self.number:
                break
            if stage.result.buffer == value.buffer:
                places = dict(zip(value.labels, stage.result.axes, strict=True))
                result = Access(cell.buffer, tuple(axis.substitute(places) for axis in cell.axes))
                loops = (*(Loop(x, stage.sizes[x]) for x in cell.labels), *stage.summed)
                stages[n] = replace(
                    stage, loops=loops, result=result, source=stage.source._replace(inner=False)
                )
        return True

    def stage(
        self, cell: Access, body: Expr, summed: Sequence[str] = (), guards: Sequence[Guard] = ()
    ) -> Nest:
        kept, _ = self.reader.uses(cell)
        labels, lookups = self.reader.uses(cell, body, *(guard.position for guard in guards))
        loops = tuple(
            Loop(x, self.reader.sizes[x]) for x in dict.fromkeys((*kept, *summed, *labels))
        )
        return Nest(
            loops,
            cell,
            body,
            guards=tuple(dict.fromkeys(guards)),
            lookups=lookups,
            source=Source(self.number),
        )

    def inner(
        self, kind: str, value: Value, own: Sequence[str] = (), guards: Sequence[Guard] = ()
    ) -> Value:
        """A part of the line as a tensor of its own, reduced over `own` as `kind` says."""
        labels, _ = self.reader.uses(value.expr, *(guard.position for guard in guards))
        kept = [label for label in self.reader.sizes if label in labels and label not in own]
        cell = self.inner_cell(kind, kept, POSITION if kind in EXTREMES else value.dtype)
        position = Index.counting(own, self.reader.sizes) if kind in EXTREMES else None
        reducer = Reducer(kind, position) if own and kind != "mean" else SUM
        stage = self.stage(cell, value.expr if own or position is None else position, own, guards)
        source = Source(self.number, inner=True)
        self.tensors.stages.append(replace(stage, reducer=reducer, source=source))
        return Value(cell, value.weak or kind in EXTREMES)

    def inner_cell(self, kind: str, labels: Sequence[str], dtype: np.dtype) -> Access:
        buffer = self.tensors.new(
            f"{self.name}_{kind}", [self.reader.sizes[x] for x in labels], dtype
        )
        return Access(buffer, tuple(map(Index.of, labels)))

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        """An error that has no place yet gets this one."""
        try:
            yield
        except TensorlabError as error:
            if not error.spans:
                error.spec, error.spans = self.text, (node.span,)
            raise

    @contextmanager
    def over(self, labels: Sequence[Node]) -> Iterator[list[str]]:
        """Inside a reduction, its labels take the place of any others of their names."""
        outer = self.reader.sizes
        own = {name: size for x in labels for name, size in self.reader.labels(x).items()}
        self.reader.sizes = outer | own
        yield list(own)
        self.reader.sizes = outer

    def product(self, term: Node) -> tuple[Value, list[Guard]]:
        """Where a factor is padding, the whole term is 0, and so it can be skipped."""
        guards: list[Guard] = []
        self.skipping |= {
            x: guards for x in multiplied(term) if x.text == "pad" and len(x.parts) == 1
        }
        return self.value(term), guards

    def value(self, node: Node) -> Value:
        spine = []  # a long sum or product leans to the left, deeper than recursion should go
        while node.kind in ("+", "-", "*", "/"):
            spine.append(node)
            node = node.parts[0]
        with self.at(node):
            value = self.factor(node)
        for node in reversed(spine):
            with self.at(node):
                value = applied(
                    SIGNS[node.kind], [value, self.value(node.parts[1])], self.quoted(node)
                )
        return value

    def quoted(self, node: Node) -> str:
        text = " ".join(self.text[slice(*node.span)].split())
        return text if node.kind == "call" else f"({text})"

    def factor(self, node: Node) -> Value:
        match node.kind:
            case "number" if node.text.endswith("j"):
                if not math.isfinite(float(node.text[:-1])):
                    raise TensorlabError(f"{node.text} is too large.")
                return Value(Const(complex(node.text), np.dtype(complex)), True)
            case "number":
                whole = node.text.isdecimal() and len(node.text) < 20
                return number(int(node.text) if whole else float(node.text))
            case "constant":
                return (
                    number(math.inf) if node.text == "inf" else number(math.pi, Written("pi", ()))
                )
            case "label":
                return Value(Index.of(unprimed(node.text)), True)
            case "read":
                return self.read(node)[0]
            case "()":
                return self.value(node.parts[0])
            case "over":
                return self.concatenation(node) if node.text == "concat" else self.reduction(node)
            case "call" if node.text == "size":
                return self.count(self.reader.size(node), self.quoted(node))
            case "call" if node.text == "pad":
                return self.padded(node)
        self.calls += 1
        values = [self.value(part) for part in node.parts]
        self.calls -= 1
        if node.kind in ("&", "|", "~"):
            return logical(node.kind, values)
        value = applied(SIGNS.get(node.kind, node.text), values, self.quoted(node))
        deep = self.calls and self.calls % MOST_CALLS == 0 and node.kind not in ("negative",)
        return self.inner("part", value) if deep and not isinstance(value.expr, Const) else value

    def count(self, sizes: dict[str, Size], text: str) -> Value:
        """A size that is only a name never meets any values, so 1 can stand for it."""
        size = math.prod(sizes.values())
        return number(size if isinstance(size, int) else 1, Written(text, tuple(sizes.items())))

    def read(self, node: Node, padded: bool = False) -> tuple[Value, tuple[Guard, ...]]:
        self.tensors.read.add(buffer := self.tensors.buffers[node.text])
        cell, guards = self.reader.cell(node, buffer, padded)
        return Value(cell, buffer in self.tensors.weak or buffer.dtype == BOOL), guards

    def position(self, node: Node) -> Expr:
        value = self.value(node)
        if value.dtype.kind not in "iu":
            written = self.text[slice(*node.span)]
            message = f"A position is a whole number, and '{written}' is {value.dtype}."
            raise repairable(message, self.text, node.span)
        return (value if isinstance(value.expr, Access) else self.inner("position", value)).expr

    def padded(self, node: Node) -> Value:
        if not 1 <= len(node.parts) <= 2 or node.parts[0].kind != "read":
            raise TensorlabError(
                "pad takes a read, and what to read outside it: pad(x[i-1], -inf)."
            )
        value, guards = self.read(node.parts[0], padded=True)
        if node in self.skipping:
            self.skipping[node] += guards
        elif guards:
            value = self.inner("padded", value, guards=guards)
        if not node.parts[1:] or not guards:
            return value
        tests = (
            test
            for index, size in guards
            for test in (
                op("greater_equal", index, Const(0, POSITION)),
                op("less", index, Const(size, POSITION)),
            )
        )
        return applied(
            "where", [Value(op("multiply", *tests), True), value, self.value(node.parts[1])]
        )

    def reduction(self, node: Node) -> Value:
        kind = node.text.removeprefix("flat_")
        with self.over(node.labels) as own:
            sums = kind in ("sum", "mean")
            value, guards = self.product(node.parts[0]) if sums else (self.value(node.parts[0]), [])
            sizes = {label: self.reader.sizes[label] for label in own}
            if kind not in ("sum", "prod", "logsumexp", "softmax") and 0 in sizes.values():
                raise TensorlabError(f"There is no {kind} over {series(own)}, which has size 0.")
            if value.dtype.kind == "c" and not (sums or kind == "prod"):
                raise TensorlabError(f"Complex numbers have no order, so no {kind}.")
            if kind == "mean":
                names = (f"size({label})" for label in own)
                value = applied(
                    "divide",
                    [
                        value,
                        self.count(
                            sizes, f"({' * '.join(names)})" if own[1:] else "".join(names) or "1"
                        ),
                    ],
                )
            elif value.dtype.kind in "biu" and kind in ("logsumexp", "softmax"):
                value = Value(value.cast(FLOAT), value.weak)
            elif value.dtype == BOOL and kind not in ("max", "min"):
                value = Value(value.cast(POSITION), True)
            return (
                self.softmax(value, own)
                if kind == "softmax"
                else self.inner(kind, value, own, guards)
            )

    def softmax(self, value: Value, own: list[str]) -> Value:
        """Its three lines. The largest term is taken away first, so that no power overflows."""
        powers = op("exp", op("subtract", value.expr, self.inner("max", value, own).expr))
        total = self.inner("sum", Value(powers, value.weak), own)
        made = self.inner("softmax", Value(op("divide", powers, total.expr), value.weak))
        stages = self.tensors.stages
        stages[-1] = replace(stages[-1], source=Source(self.number, inner=True, softmax=True))
        return made

    def concatenation(self, node: Node) -> Value:
        (whole,), pieces = self.reader.labels(node.labels[0]), []
        for label, part in zip(node.labels[1:], node.parts, strict=True):
            with self.over([label]):
                pieces.append((label, self.value(part)))
        values = [value for _, value in pieces]
        used = {whole, *self.reader.uses(*(value.expr for value in values))[0]}
        cell = self.inner_cell(
            "concat", [x for x in self.reader.sizes if x in used], common(values)
        )
        start: Size = 0
        for label, value in pieces:
            with self.over([label]):
                place = Access(
                    cell.buffer, tuple(x + start * (x.plain == whole) for x in cell.axes)
                )
                stage = self.stage(place, value.cast(cell.buffer.dtype))
                self.tensors.stages.append(replace(stage, source=Source(self.number, inner=True)))
                start += self.reader.sizes[whole]
        return Value(cell, all(value.weak for value in values))
