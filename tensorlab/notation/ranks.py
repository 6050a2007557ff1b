"""The first half of shape inference: decide which axis of the spec is which axis of an operand."""

from __future__ import annotations

import string
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tensorlab.common.errors import Note, count, series
from tensorlab.ir.index import Index
from tensorlab.notation.spec import ANONYMOUS, DOTS, STORED_ROWS, Axis, Pattern, Shape, Spec


@dataclass(frozen=True)
class Slot:
    """One axis of the spec, and the size that the operand has there."""

    axis: Axis
    size: int
    pattern: Pattern
    present: bool = True  # a rows operand may lack the axis, which then counts as size 1
    dotted: bool = False  # it is one of the axes that dots stand for


@dataclass(frozen=True)
class Matched:
    """A spec with its dots replaced by labels."""

    operands: tuple[tuple[Slot, ...], ...]
    result_rows: tuple[tuple[Axis, ...], ...]
    dots: dict[str, tuple[str, ...]]  # the labels that each kind of dots stands for
    notes: tuple[Note, ...]

    @property
    def slots(self) -> list[Slot]:
        return [slot for slots in self.operands for slot in slots]

    @property
    def result_axes(self) -> list[Axis]:
        return [axis for row in self.result_rows for axis in row]

    @property
    def axes(self) -> list[Axis]:
        """The operands', and then the result's."""
        return [slot.axis for slot in self.slots] + self.result_axes

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(label for axis in self.axes for label in axis.index.labels))


def match_ranks(spec: Spec, shapes: Sequence[Shape]) -> Matched:
    if len(shapes) != len(spec.names):
        raise spec.error(
            f"The spec has {count(len(spec.names), 'operand')}, "
            f"but {count(len(shapes), 'was', 'were')} given.",
            *(spec.operands[len(shapes) :] or spec.operands),
        )
    shape_of = dict(zip(spec.names, shapes, strict=True))
    dealt = _deal_rows(spec, [shape_of[pattern.name] for pattern in spec.operands])
    labels = _Labels(spec)
    for pattern, rows in zip(spec.operands, dealt, strict=True):
        for row, sizes in zip(pattern.rows, rows, strict=True):
            if name := _dots(row):
                labels.ranks[name] = max(labels.ranks.get(name, 0), len(sizes) - len(row) + 1)

    operands, notes = [], []
    for pattern, rows in zip(spec.operands, dealt, strict=True):
        slots: list[Slot] = []
        for row, sizes in zip(pattern.rows, rows, strict=True):
            axes = labels.expand(row, max(0, len(sizes) - len(row) + 1))
            missing = len(axes) - len(sizes)
            for position, (axis, size) in enumerate(zip(axes, (1,) * missing + sizes, strict=True)):
                dotted = bool(_dots(row)) and axis.index.plain in labels.of_dots(_dots(row))
                slots.append(Slot(axis, size, pattern, position >= missing, dotted))
        operands.append(tuple(slots))
        if absent := [slot.axis for slot in slots if not slot.present]:
            message = (
                f"{pattern.name} has no axis for {series(map(spec.quote, absent))}, "
                "so its values are repeated there."
            )
            notes.append(Note("missing-axes", message, spans=tuple(axis.span for axis in absent)))
    result_rows = tuple(labels.expand(row) for row in spec.result.rows)
    return Matched(tuple(operands), result_rows, labels.dots, tuple(notes))


def _dots(row: tuple[Axis, ...]) -> str:
    return next((axis.index.labels[0] for axis in row if axis.kind == "dots"), "")


def _named(row: tuple[Axis, ...]) -> int:
    return sum(axis.kind != "dots" for axis in row)


def _deal_rows(spec: Spec, shapes: list[Shape]) -> list[list[tuple[int, ...]]]:
    """Each operand's sizes, cut into rows. One operand can settle the dots of another."""
    dealt: dict[int, list[tuple[int, ...]]] = {}
    dots_ranks: dict[str, int] = {}
    while len(dealt) < len(shapes):
        waiting = [position for position in range(len(shapes)) if position not in dealt]
        for position in waiting:
            pattern, shape = spec.operands[position], shapes[position]
            if ranks := _row_ranks(spec, pattern, shape, dots_ranks):
                sizes = iter(shape.sizes)
                dealt[position] = [tuple(next(sizes) for _ in range(rank)) for rank in ranks]
                for row, rank in zip(pattern.rows, ranks, strict=True):
                    dots_ranks.setdefault(_dots(row), max(0, rank - _named(row)))
        if not any(position in dealt for position in waiting):
            pattern, shape = spec.operands[waiting[0]], shapes[waiting[0]]
            raise spec.error(
                f"It is ambiguous which rows the axes of {pattern.name}, with shape {shape.sizes}, "
                "belong to. Name the axes of all rows but one, or pass a Tensor that has rows.",
                *(axis for axis in pattern.axes if axis.kind == "dots"),
            )
    return [dealt[position] for position in range(len(shapes))]


def _row_ranks(
    spec: Spec, pattern: Pattern, shape: Shape, dots_ranks: dict[str, int]
) -> Sequence[int] | None:
    """How many of the operand's axes fall in each row, or None if that is still open."""
    if spec.spelling == "rows" and shape.row_ranks is not None:
        for kind, row, rank in zip(STORED_ROWS, pattern.rows, shape.row_ranks, strict=True):
            if rank > len(row) and not _dots(row):
                has = count(rank, f"{kind} axis", f"{kind} axes")
                names = f"names {len(row)}" if row else f"has no {kind} row"
                message = f"{pattern.name} has {has}, but {spec.quote(pattern)} {names}."
                raise spec.error(message, pattern)
        return shape.row_ranks

    ranks = [_named(row) for row in pattern.rows]
    spare = len(shape.sizes) - sum(ranks)
    dotted = [(position, _dots(row)) for position, row in enumerate(pattern.rows) if _dots(row)]
    if (spare > 0 and not dotted) or (spare < 0 and spec.spelling != "rows"):
        raise spec.error(
            f"{spec.quote(pattern)} needs {'at least ' * bool(dotted)}"
            f"{count(sum(ranks), 'axis', 'axes')}, but {pattern.name} has "
            f"{len(shape.sizes)}: its shape is {shape.sizes}.",
            pattern,
        )
    if spare <= 0:  # align to the right: the leftmost axes are the missing ones
        for position, rank in enumerate(ranks):
            ranks[position] = max(0, rank + spare)
            spare = min(0, spare + rank)
        return ranks
    unsettled = [position for position, name in dotted if name not in dots_ranks]
    if len(unsettled) > 1:
        return None
    last = unsettled[0] if unsettled else dotted[0][0]
    for position, name in dotted:
        if position != last:
            ranks[position] += dots_ranks[name]
            spare -= dots_ranks[name]
    ranks[last] += spare
    return ranks if spare >= 0 else None


class _Labels:
    """Invents labels for the axes that the spec leaves unnamed."""

    def __init__(self, spec: Spec) -> None:
        self.taken = {*spec.labels, *spec.names, spec.result.name}
        self.anonymous = spec.spelling == "rows"
        self.numbers: dict[str, int] = {}  # the last that was put after each stem
        self.ranks: dict[str, int] = {}
        self.dots: dict[str, tuple[str, ...]] = {}

    def new(self, name: str = "") -> str:
        unused = (letter for letter in string.ascii_lowercase if letter not in self.taken)
        label = stem = name or next(unused, "x")
        while label in self.taken:
            self.numbers[stem] = self.numbers.get(stem, 1) + 1
            label = f"{stem}{self.numbers[stem]}"
        self.taken.add(label)
        return label

    def of_dots(self, name: str) -> tuple[str, ...]:
        if name not in self.dots:
            stem = "" if name.startswith("...") else name
            self.dots[name] = tuple(self.new(stem) for _ in range(self.ranks.get(name, 0)))
        return self.dots[name]

    def expand(self, row: tuple[Axis, ...], rank: int | None = None) -> tuple[Axis, ...]:
        """The row with its dots replaced by the last `rank` of their labels, or by all."""
        axes: list[Axis] = []
        for axis in row:
            if axis.kind == "dots":
                labels = self.of_dots(axis.index.labels[0])
                labels = labels if rank is None else labels[len(labels) - rank :]
                axes += [Axis("label", Index.of(label), axis.span) for label in labels]
            elif DOTS in axis.index.labels:
                parts = (self.of_dots(x) if x == DOTS else (x,) for x in axis.index.labels)
                inside = Index.sum(Index.of(label) for part in parts for label in part)
                axes.append(replace(axis, index=inside))
            elif self.anonymous and ANONYMOUS in axis.index.labels:
                named = axis.index.substitute({ANONYMOUS: Index.of(self.new())})
                axes.append(replace(axis, index=named))
            else:
                axes.append(axis)
        return tuple(axes)
