"""A Spec: what was asked for, in any spelling, before any shape is known."""

from __future__ import annotations

import operator
from dataclasses import dataclass
from typing import Any, Literal

from tensorlab.common.errors import Span, TensorlabError
from tensorlab.ir.index import Index

Spelling = Literal["letters", "words", "formula", "rows"]
Kind = Literal[
    "label",  # i
    "group",  # (h d), and 1 or () with no labels
    "fixed",  # 2
    "dots",  # ... or ..name..: any number of axes
    "window",  # 2*o + k, with the largest ranges that fit
    "strided",  # 2*o + 1 in rows: the axis has exactly 2*o cells
    "valid",  # 2*o< + k in rows: the windows fill the axis exactly
    "padded",  # 2*o= + k in rows: centred windows on exactly 2*o cells
]
Rows = tuple[int, ...] | None  # how many axes each row has, in stored order
STORED_ROWS = ("batch", "output", "input")
DOTS = "..."  # among the labels of a group, as in (b ...)
ANONYMOUS = "_"  # in rows, a fresh label each time


@dataclass(frozen=True)
class Axis:
    kind: Kind
    index: Index  # a group lists its labels in order; dots have their name as a label
    span: Span


@dataclass(frozen=True)
class Pattern:
    """The axes of one tensor. Rows specs have three rows, in stored order; the others have one."""

    name: str
    rows: tuple[tuple[Axis, ...], ...]
    span: Span

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(axis for row in self.rows for axis in row)


@dataclass(frozen=True)
class Spec:
    text: str
    spelling: Spelling
    operands: tuple[Pattern, ...]  # in a formula, two of them can name one tensor
    result: Pattern
    implicit: bool = False  # the text has no arrow, and the result follows NumPy's rule
    numbered: tuple[tuple[str, int], ...] = ()  # the label and size of each number, as in (n 2)

    @property
    def patterns(self) -> tuple[Pattern, ...]:
        return (*self.operands, self.result)

    @property
    def axes(self) -> list[Axis]:
        return [axis for pattern in self.patterns for axis in pattern.axes]

    @property
    def names(self) -> tuple[str, ...]:
        """The tensors to pass, in order."""
        return tuple(dict.fromkeys(pattern.name for pattern in self.operands))

    @property
    def labels(self) -> tuple[str, ...]:
        """Every label that is written out, in order of first appearance."""
        labels = (label for axis in self.axes if axis.kind != "dots" for label in axis.index.labels)
        return tuple(label for label in dict.fromkeys(labels) if label != DOTS)

    def error(self, message: str, *culprits: Axis | Pattern) -> TensorlabError:
        return TensorlabError(message, self.text, [culprit.span for culprit in culprits])

    def quote(self, part: Axis | Pattern) -> str:
        return f"'{self.text[slice(*part.span)]}'"


@dataclass(frozen=True)
class Shape:
    """An operand's sizes in stored order, and how many belong to each row if it knows."""

    sizes: tuple[int, ...]
    row_ranks: Rows = None


def checked_shape(sizes: Any) -> tuple[int, ...]:
    try:
        shape = tuple(map(operator.index, sizes))
    except TypeError:
        shape = (-1,)
    if any(size < 0 for size in shape):
        raise TensorlabError(f"A shape holds whole numbers, 0 or more, and {sizes!r} does not.")
    return shape
