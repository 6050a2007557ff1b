"""The cell that `X[2*i+1, ids[t]]` stands for, once each label has a size."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Access, Buffer, Const, Expr, labels_of, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Lookup, edges, fresh
from tensorlab.ir.symbolic import Size
from tensorlab.notation.program.extents import Extents, affine, sliced
from tensorlab.notation.program.scopes import DOTS, Scoped, repairable, unprimed
from tensorlab.notation.program.syntax import Node
from tensorlab.notation.text import edited


class Reader:
    """`stored` gives the value of an index that is looked up, as one cell of integers."""

    def __init__(
        self, text: str, line: Scoped, found: Extents, stored: Callable[[Node], Expr]
    ) -> None:
        self.text, self.line, self.found, self.stored = text, line, found, stored
        self.lookups: dict[str, Lookup] = {}
        # Of the labels in scope, under the user's names. Those of the left side come first.
        self.sizes: dict[str, Size] = {}

    def labels(self, label: Node) -> dict[str, Size]:
        """The loops that a label stands for: itself, or all those of the dots."""
        if unprimed(label.text) != DOTS:
            return {unprimed(label.text): self.found.sizes[label.text]}
        if label.text not in self.found.dots:
            raise repairable("No tensor that is read has '...'.", self.text, label.span)
        return {name: self.found.sizes[name] for name in self.found.dots[label.text]}

    def size(self, call: Node) -> dict[str, Size]:
        """`size(d)` sees any d on its line. One in a reduction elsewhere will do, if all agree."""
        (label,) = call.parts
        if label.text in self.found.sizes or unprimed(label.text) == DOTS:
            return self.labels(label)
        sizes = {size for name, size in self.found.sizes.items() if unprimed(name) == label.text}
        if label.text in self.line.statement.sizes:
            sizes = {self.line.statement.sizes[label.text]}
        if len(sizes) != 1:
            message = f"{label.text} has several sizes on this line. Give each a label of its own."
            raise repairable(message, self.text, call.span)
        return {label.text: sizes.pop()}

    def cell(
        self, read: Node, buffer: Buffer, padded: bool = False
    ) -> tuple[Access, tuple[Guard, ...]]:
        """The cell, and the guards that keep a padded one inside its tensor."""
        parts, axes, guards = {part.span: part for part in read.parts}, [], list[Guard]()
        for slot, cut in zip(
            self.found.slots[read], sliced(self.text, read, buffer.shape), strict=True
        ):
            part = parts[slot.axis.span]
            if part.kind == "label":
                label = slot.axis.index.labels[0] if slot.dotted else part.text
                stretched = slot.axis.index.plain == label and slot.axis.kind == "label"
                stretched = stretched and slot.size == 1 != self.found.sizes[label]
                index = Index() if stretched else Index.of(unprimed(label))
            else:
                index = self.index(part, slot.size)
            if outside := self.failing(Guard(index, slot.size)):
                if not padded:
                    raise self.out_of_range(read, part, index, slot.size)
                guards += outside
            axes.append(index if cut is None else index * cut.step + cut.start)
        cell = Access(buffer, tuple(axes))
        return cell, self.failing(*guards, *edges(cell)) if guards else ()

    def new_axes(self, target: Node, given: dict[str, int]) -> Iterator[tuple[Index, Size]]:
        """The index and the size of each axis of a tensor that the line makes."""
        for part in target.parts:
            source = next((x.text for x in part.walk() if x.kind == "read"), None)
            if part.kind == "label":
                yield from ((Index.of(label), size) for label, size in self.labels(part).items())
            elif source and source not in given:
                message = (
                    f"{target.text} is as long there as {source} can reach, which its values do "
                    f"not say. End the line with 'for {source} < 5', or pass "
                    f"sizes={{{source!r}: 5}}."
                )
                error = repairable(message, self.text, part.span)
                error.unsized = (source,)
                raise error
            elif source:
                yield self.index(part, given[source]), given[source]
            else:
                index = self.index(part, 0)
                low, high = index.bounds(self.extents)
                if any(self.extents[label] == 0 for label in index.labels):
                    low, high = 0, -1
                if low < 0:
                    raise repairable(
                        f"This goes down to {low}, and positions start at 0.", self.text, part.span
                    )
                yield index, high + 1

    @property
    def extents(self) -> dict[str, Size]:
        return self.sizes | {label: lookup.size for label, lookup in self.lookups.items()}

    def failing(self, *guards: Guard) -> tuple[Guard, ...]:
        """A loop that never runs reads nothing, and a name is taken to be long enough."""
        sizes = self.extents
        running = (
            x for x in dict.fromkeys(guards) if all(sizes[n] != 0 for n in x.position.labels)
        )
        ends = ((guard, *guard.position.bounds(sizes)) for guard in running)
        return tuple(guard for guard, low, high in ends if low < 0 or high >= guard.size)

    def index(self, node: Node, room: Size) -> Index:
        if node.kind == "group":
            return Index.counting((unprimed(part.text) for part in node.parts), self.sizes)
        if (index := self.affine(node)) is None:
            name = next((x.text for x in node.walk() if x.kind == "read"), "position")
            return self.looked_up(name, self.stored(node), room)
        return index + room if not index.terms and index.offset < 0 else index

    def affine(self, node: Node) -> Index | None:
        index = affine(node, self.computed)
        return index and index.substitute({x: Index.of(unprimed(x)) for x in index.labels})

    def computed(self, node: Node) -> Index | None:
        """A size, or a quotient or remainder by a number. Its range is known beforehand."""
        if (node.kind, node.text) == ("call", "size"):
            return Index(offset=math.prod(self.size(node).values()))
        index, divisor = map(self.affine, node.parts) if node.kind in ("//", "%") else (None, None)
        if index is None or divisor is None or divisor.terms:
            return None
        by, (low, high) = divisor.offset, index.bounds(self.extents)
        if by <= 0 or (low < 0 and node.kind == "//"):
            raise repairable(
                "In an index, // and % take positions and a positive number.", self.text, node.span
            )
        if not index.terms:
            return Index(offset=high // by if node.kind == "//" else high - high // by * by)
        name, size = ("floor_divide", high // by + 1) if node.kind == "//" else ("remainder", by)
        short = "quotient" if node.kind == "//" else name
        return self.looked_up(short, op(name, index, Const(by, POSITION)), size)

    def looked_up(self, name: str, value: Expr, size: Size) -> Index:
        known = (x for x in self.lookups.values() if (x.value, x.size) == (value, size))
        taken = {*map(unprimed, self.found.sizes), *self.lookups}
        lookup = next(known, None) or Lookup(fresh(f"{name}_at", taken), value, size)
        self.lookups[lookup.label] = lookup
        return Index.of(lookup.label)

    def uses(self, *exprs: Expr) -> tuple[list[str], tuple[Lookup, ...]]:
        """The loops and the look-ups that these expressions need."""
        labels = dict.fromkeys(label for expr in exprs for label in labels_of(expr))
        lookups = []
        for lookup in reversed(self.lookups.values()):
            if lookup.label in labels:
                lookups.append(lookup)
                labels.update(dict.fromkeys(labels_of(lookup.value)))
        return [label for label in labels if label not in self.lookups], tuple(reversed(lookups))

    def out_of_range(self, read: Node, part: Node, index: Index, size: Size) -> TensorlabError:
        """Offers the line with its label shifted, and the read padded."""
        text, (low, high) = self.text, index.bounds(self.extents)
        repairs = [edited(text, (read.span, f"pad({text[slice(*read.span)]})"))]
        moving = [
            x.text
            for x in part.walk()
            if x.kind == "label" and index.coefficient(unprimed(x.text)) == 1
        ]
        if low < 0 and moving:
            shifted = text
            axes = (
                axis
                for x in self.line.reads
                for axis in x.parts
                if x is not self.line.statement.written
            )
            for axis in sorted(axes, key=lambda axis: axis.span, reverse=True):
                if (old := affine(axis)) and moving[0] in old.labels:
                    new = old.substitute({moving[0]: Index.of(moving[0]) - low})
                    shifted = edited(shifted, (axis.span, new.text(unprimed, "")))
            repairs.insert(0, shifted)
        reach = f"goes down to {low}" if low < 0 else f"reaches position {high}"
        message = (
            f"'{text[slice(*part.span)]}' {reach}, but that axis of {read.text} "
            f"has size {size} and starts at 0. "
            "pad(...) reads 0 outside a tensor; where(...) does not excuse the read."
        )
        return repairable(message, text, part.span, repairs)
