"""Small shapes for a program that came without operands."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.index import Index
from tensorlab.notation.program.extents import affine
from tensorlab.notation.program.listing import Listing, Parsed, bind_program
from tensorlab.notation.program.scopes import unprimed
from tensorlab.notation.program.syntax import Node

Axis = tuple[str, int]  # of a tensor, by its name and place; or a label, with place -1
SMALLEST = 2
MOST_TRIES = 12
GROWTH = (0, 2, 6, 14)  # for labels that slide, when later lines need more cells


def made_up_shapes(
    program: Parsed, given: Mapping[str, int], known: Mapping[str, tuple[int, ...]] = {}
) -> tuple[list[tuple[int, ...]], dict[str, int]]:
    """A shape for each input, and the sizes that a call with those must be told.

    Axes that meet share a size. Others differ, so that a swap shows, while that keeps them small.
    The inputs whose shapes are `known` keep them, and the others are made to suit.
    """
    errors = []
    for by_name, growth in itertools.product((True, False), GROWTH):
        ties, told = _ties(program, by_name), dict(given)
        for _ in range(MOST_TRIES):
            shapes = _shapes(program, ties, told, known, growth, by_name)
            try:
                _attempt(program, shapes, told)
                return shapes, told
            except TensorlabError as error:
                errors.append(error)
                if not error.unsized or error.unsized[-1] in told:
                    break
                label = error.unsized[-1]
                told[label] = 4 if label in program.positions else SMALLEST
    raise (
        errors[0]
        if not errors[0].unsized
        else next((x for x in errors if not x.unsized), errors[0])
    )


def _attempt(program: Parsed, shapes: list[tuple[int, ...]], sizes: Mapping[str, int]) -> Listing:
    dtypes = (program.dtypes.get(name, np.dtype(float)) for name in program.inputs)
    return bind_program(program, list(zip(shapes, dtypes, strict=True)), np.dtype(float), sizes)


def _label(text: str, line: int, by_name: bool) -> Axis:
    return (unprimed(text) if by_name else f"{unprimed(text)} {line}"), -1


def _cells(program: Parsed) -> Iterator[tuple[int, Node]]:
    for number, line in enumerate(program.lines):
        yield from ((number, read) for read in (*line.reads, line.statement.written))


def _ties(program: Parsed, by_name: bool) -> dict[Axis, set[Axis]]:
    """The axes and labels that are equally long. `by_name` ties a label from line to line."""
    ties: dict[Axis, set[Axis]] = {}

    def tie(one: Axis, other: Axis) -> None:
        few, many = sorted((ties.setdefault(x, {x}) for x in (one, other)), key=len)
        if few is not many:
            many |= few
            ties.update(dict.fromkeys(few, many))

    for number, read in _cells(program):
        for place, part in enumerate(read.parts):
            if part.kind == "label" and not read.slices:
                tie((read.text, place), _label(part.text, number, by_name))
    for number, line in enumerate(program.lines):  # a mask such as k <= q is square
        for node in line.statement.value.walk():
            if node.kind in ("<", "<=", ">", ">=", "==", "!=") and {x.kind for x in node.parts} == {
                "label"
            }:
                tie(*(_label(part.text, number, by_name) for part in node.parts))
    return ties


def _shapes(
    program: Parsed,
    ties: dict[Axis, set[Axis]],
    given: Mapping[str, int],
    known: Mapping[str, tuple[int, ...]],
    growth: int,
    by_name: bool,
) -> list[tuple[int, ...]]:
    """Labels get sizes in turn. Axes follow from them, and pass their sizes to their ties."""
    chosen: dict[Axis, int] = {}
    cells = [
        (n, read, place, part)
        for n, read in _cells(program)
        for place, part in enumerate(read.parts)
    ]
    windows = [
        (n, x.labels) for n, _, _, part in cells if (x := affine(part)) and not x.plain and x.terms
    ]
    sliding = {_label(labels[0], n, by_name) for n, labels in windows}
    inside = {_label(label, n, by_name) for n, labels in windows for label in labels[1:]}
    many = len({id(axes) for axes in ties.values()}) > 5
    fresh_sizes = itertools.cycle((2, 3, 4) if many else (4, 3, 2, 5, 6))

    def settle(axis: Axis, size: int) -> int:
        chosen.update(dict.fromkeys(ties.get(axis, {axis}), size))
        return size

    def size_of(label: str, number: int) -> int:
        axis = _label(label, number, by_name)
        if axis in chosen:
            return chosen[axis]
        return settle(
            axis, SMALLEST if axis in inside else next(fresh_sizes) + growth * (axis in sliding)
        )

    def needed(part: Node, number: int) -> int | None:
        """The size of an axis that this index just fills."""
        if part.kind == "group":
            return math.prod(size_of(label.text, number) for label in part.parts)
        if (
            part.kind == "//"
            and (index := needed(part.parts[0], number))
            and (by := affine(part.parts[1]))
        ):
            return -(-index // max(by.offset, 1))
        if (index_ := affine(part)) is None:
            return None
        sizes = {label: size_of(label, number) for label in index_.labels}
        return max(Index.bounds(index_, sizes)[1] + 1, -index_.offset * (not sizes))

    for number, line in enumerate(program.lines):
        for label in line.labels:
            if (size := {**given, **line.statement.sizes}.get(unprimed(label))) is not None:
                settle(_label(label, number, by_name), size)
    for name, shape in known.items():
        for place, size in enumerate(shape):
            settle((name, place), size)
    targets = {line.statement.written for line in program.lines}
    for number, read, place, part in cells:  # a result such as (h d) decides what it is tied to
        source = next((x.text for x in part.walk() if x.kind == "read"), "")
        decides = read in targets and part.kind != "label" and (read.text, place) not in chosen
        told = {**given, **program.lines[number].statement.sizes}
        if decides and (size := told.get(source) or needed(part, number)):
            settle((read.text, place), size)
    room: dict[Axis, int] = {}
    for number, read, place, part in cells:
        size = size_of(part.text, number) if part.kind == "label" else needed(part, number)
        if read.text in program.inputs and read not in targets and size is not None:
            cut = read.slices[place] if place < len(read.slices) else slice(None)
            size = next(
                n for n in itertools.count(size) if len(range(n)[cut]) >= size or n > 64 * size
            )
            room[read.text, place] = max(size, room.get((read.text, place), 0))
    return [
        known[name]
        if name in known
        else tuple(
            room.get((name, n)) or chosen.get((name, n)) or settle((name, n), 5)
            for n in range(len(read.parts))
        )
        for name, read in program.inputs.items()
    ]
