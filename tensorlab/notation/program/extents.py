"""The size of each label on a line. The solver is the one that every spec uses.

A line becomes a Spec whose operands are its reads. An axis that says nothing about any label, such
as a look-up, gets a label of its own, so that the solver has nothing to object to.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.index import Index
from tensorlab.ir.symbolic import Size, agreed
from tensorlab.notation.program.scopes import (
    DOTS,
    PRIME,
    Scoped,
    free_labels,
    repairable,
    unprimed,
)
from tensorlab.notation.program.syntax import Node
from tensorlab.notation.ranks import Slot, match_ranks
from tensorlab.notation.sizes import solve_sizes
from tensorlab.notation.spec import Axis, Pattern, Shape, Spec
from tensorlab.notation.text import edited

Shapes = Callable[[str], tuple[Size, ...]]  # of a tensor, by its name


@dataclass(frozen=True)
class Extents:
    sizes: dict[str, Size]
    dots: dict[str, tuple[str, ...]]  # the labels that '...' stands for
    slots: dict[Node, tuple[Slot, ...]]  # each read's axes, with its dots spelled out


def affine(node: Node, other: Callable[[Node], Index | None] = lambda _: None) -> Index | None:
    """The index, if it is a sum of labels times whole numbers. `other` may know any other part."""
    if node.kind == "label":
        return Index.of(node.text)
    if node.kind == "number" and node.text.isdecimal() and len(node.text) <= 18:
        return Index(offset=int(node.text))
    if node.kind not in ("+", "-", "*", "negative", "()"):
        return other(node)
    parts = [index for part in node.parts if (index := affine(part, other)) is not None]
    if len(parts) < len(node.parts):
        return None
    if node.kind == "*":
        number, index = sorted(parts, key=lambda part: len(part.terms))
        return None if number.terms else index * number.offset
    return Index.sum([*parts[:-1], parts[-1] * (-1 if node.kind in ("-", "negative") else 1)])


def sliced(text: str, read: Node, shape: tuple[Size, ...]) -> list[range | None]:
    """For each axis, the positions that the read's slices leave, or None if it is whole."""
    if len(read.slices) > len(shape):
        message = f"{read.text} has shape {shape}, which is too few axes for these slices."
        raise TensorlabError(message, text, [read.span])
    cuts = [None if cut == slice(None) else cut for cut in read.slices]
    if any(cut and not isinstance(size, int) for cut, size in zip(cuts, shape, strict=False)):
        raise TensorlabError(f"A slice needs numbers as sizes, not {shape}.", text, [read.span])
    cuts += [None] * (len(shape) - len(cuts))
    return [cut and range(size)[cut] for cut, size in zip(cuts, shape, strict=True)]


def extents(text: str, line: Scoped, shapes: Shapes, given: Mapping[str, int]) -> Extents:
    """`given` is the call's `sizes`. Those after the line's own `for` come before them."""
    statement, labels = line.statement, line.labels
    given = {
        x: n for x in labels if (n := {**given, **statement.sizes}.get(unprimed(x))) is not None
    }
    reads = [*line.reads, *[statement.written] * statement.adds]
    patterns, sizes_of = _patterns(text, line, reads, shapes, given)
    # Dots get labels that are not in use, so the solver is shown all that are.
    everything = tuple(Axis("label", Index.of(unprimed(x)), statement.span) for x in labels)
    spec = Spec(text, "formula", tuple(patterns), Pattern("", (everything,), statement.span))
    try:
        matched = match_ranks(spec, [Shape(sizes_of[name]) for name in spec.names])
        sizes = solve_sizes(spec, replace(matched, result_rows=()), given)
    except TensorlabError as error:
        error.message = unprimed(error.message)
        error.args, error.unsized = (error.message,), tuple(map(unprimed, error.unsized))
        raise
    _join_pieces(text, line, sizes)
    for label, node in labels.items():
        if label not in sizes:
            name = unprimed(label)
            asking = TensorlabError(
                f"No tensor on this line gives {name} a size. If it is not a typo, end the line "
                f"with 'for {name} < 2', or pass sizes={{{name!r}: 2}}.",
                text,
                [node.span],
            )
            asking.unsized = (name,)
            raise asking
    return Extents(sizes, matched.dots, dict(zip(reads, matched.operands, strict=False)))


def _patterns(
    text: str, line: Scoped, reads: list[Node], shapes: Shapes, given: Mapping[str, int]
) -> tuple[list[Pattern], dict[str, tuple[Size, ...]]]:
    """One pattern for each read, and then one for each axis that only says how far a label goes."""
    statement = line.statement
    calls = (x for side in (statement.target, statement.value) for x in side.walk())
    padded = {x.parts[0] for x in calls if x.kind == "call" and x.text == "pad" and x.parts}
    shifted = {(read.text, n, axis.index.labels) for read in reads for n, axis in _shifts(read)}
    patterns, sizes_of, rooms = [], {}, list[tuple[Node, int, Index, int]]()
    for read in reads:
        cuts = sliced(text, read, shapes(read.text))
        name = text[read.span[0] : text.index("]", read.span[0]) + 1] if read.slices else read.text
        pairs = zip(cuts, shapes(read.text), strict=True)
        sizes_of[name] = tuple(size if cut is None else len(cut) for cut, size in pairs)
        axes = []
        for n, node in enumerate(read.parts):
            axis = _axis(node)
            if axis and axis.kind in ("label", "window") and read in padded:
                rooms += [(read, n, Index((term,)), 1) for term in axis.index.terms if term[1] > 0]
                axis = None
            elif axis and axis.kind == "label":
                bounds_only = (
                    read.text,
                    n,
                    axis.index.labels,
                ) in shifted or read is statement.written
                if bounds_only or unprimed(node.text) in statement.sizes:
                    axis = replace(axis, kind="window")
            elif node.kind == "//" and (room := _quotient(node)):
                rooms.append((read, n, *room))
            elif not axis and read not in padded:
                rooms += [(read, n, Index.of(label), 1) for label in _measured(node)]
            elif axis and axis.index.offset < 0 and all(x < 0 for _, x in axis.index.terms):
                raise _from_the_end(text, node, axis.index)
            axes.append(axis or Axis("label", Index.of(f"#{node.span[0]}"), node.span))
        patterns.append(Pattern(name, (tuple(axes),), read.span))

    bounded = {x for pattern in patterns for axis in pattern.axes for x in axis.index.labels}
    bounded.update(given)
    used: set[tuple[Node, int]] = set()
    for read, n, index, times in rooms:
        shape = sizes_of[patterns[reads.index(read)].name]
        dots_before = any(unprimed(x.text) == DOTS for x in read.parts[:n])
        at = n - len(read.parts) if dots_before else n
        if (
            index.labels[0] not in bounded
            and (read, n) not in used
            and -len(shape) <= at < len(shape)
        ):
            bounded.add(index.labels[0])
            used.add((read, n))
            sizes_of[name := f"#{len(patterns)}"] = (shape[at] * times,)
            patterns.append(Pattern(name, ((Axis("window", index, read.span),),), read.span))
    return patterns, sizes_of


def _axis(node: Node) -> Axis | None:
    """None for a look-up, a division, a position from the end, or anything that needs a size."""
    if node.kind == "label":
        return Axis(
            "dots" if unprimed(node.text) == DOTS else "label", Index.of(node.text), node.span
        )
    if node.kind == "group":
        return Axis("group", Index.sum(Index.of(part.text) for part in node.parts), node.span)
    index = affine(node)
    if index is None or (not index.terms and index.offset < 0):
        return None
    return Axis("window" if index.terms else "fixed", index, node.span)


def _shifts(read: Node) -> Iterator[tuple[int, Axis]]:
    """The axes at which a label is read some cells further on."""
    for n, axis in enumerate(map(_axis, read.parts)):
        if axis and axis.index.offset and (axis.index - axis.index.offset).plain:
            yield n, axis


def _quotient(node: Node) -> tuple[Index, int] | None:
    """`h // 4` lets h go four times as far as its axis."""
    index, divisor = map(affine, node.parts)
    if index and divisor and len(index.terms) == 1 and not divisor.terms and divisor.offset > 0:
        return index, divisor.offset
    return None


def _measured(node: Node) -> list[str]:
    """In `size(i) - 1 - i` and `(i + 1) % size(i)`, the label is as long as its axis."""
    sizes = (x.parts[0].text for x in node.walk() if (x.kind, x.text) == ("call", "size"))
    looked_up = any(x.kind == "read" for x in node.walk())
    return [label for label in sizes if [label] == [*free_labels(node)] and not looked_up]


def _from_the_end(text: str, node: Node, index: Index) -> TensorlabError:
    repair = f"size({unprimed(index.labels[0])}){index.text(unprimed, '')}"
    message = "Only a plain number counts from the end, and this is always below 0."
    return repairable(message, text, node.span, [edited(text, (node.span, repair))])


def _join_pieces(text: str, line: Scoped, sizes: dict[str, Size]) -> None:
    """The label of a concatenation is as long as its pieces together."""
    joins = (x for x in line.statement.value.walk() if x.kind == "over" and x.text == "concat")
    for node in reversed(list(joins)):
        whole, *pieces = (label.text for label in node.labels)
        if all(piece in sizes for piece in pieces):
            total = sum(sizes[piece] for piece in pieces)
            if agreed(sizes.setdefault(whole, total), total) is None:
                name = whole.rstrip(PRIME)
                message = f"These pieces make {name} {total} long, but it has size {sizes[whole]}."
                raise TensorlabError(message, text, [node.span])
