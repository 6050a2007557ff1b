"""One axis of a spec: a label, dots, a group or index arithmetic."""

from collections.abc import Callable

from tensorlab.ir.index import Index
from tensorlab.notation.spec import DOTS, Axis, Kind
from tensorlab.notation.text import Tokens

AXIS_STARTS = ("label", "number", "(", "...")


def read_axis(tokens: Tokens, number: Callable[[Axis], Axis] | None = None) -> Axis:
    """`number` says what a number on its own stands for, if not for a position."""
    first = tokens.next
    if tokens.take("..."):
        return Axis("dots", Index.of(DOTS), first.span)
    if tokens.take("("):
        return _read_group(tokens, number)
    terms = [read_term(tokens)]
    while tokens.take("+"):
        terms.append(read_term(tokens))
    index = Index.sum(terms) if terms[1:] else terms[0]
    kind: Kind = "label" if index.plain else "window" if index.terms else "fixed"
    axis = Axis(kind, index, tokens.since(first))
    return number(axis) if number and kind == "fixed" else axis


def refuse_bare_coefficient(tokens: Tokens) -> None:
    """`2i`, as it is written on paper. Call this just after an axis has been read."""
    number, label = tokens.tokens[tokens.position - 1], tokens.next
    if (number.kind, label.kind) == ("number", "label") and number.span[1] == label.span[0]:
        message = f"A number is not a label. To multiply, write {number.text}*{label.text}."
        raise tokens.error(message, (number.span[0], label.span[1]))


def read_term(tokens: Tokens) -> Index:
    """A label, a number, or a number times a label."""
    first = tokens.next
    if first.kind == "label":
        tokens.take("label")
        if not tokens.take("*"):
            return Index.of(first.text)
        label, coefficient = first.text, read_number(tokens)
    else:
        if first.kind != "number":
            tokens.expect("label", "a label")
        coefficient = read_number(tokens)
        if not tokens.take("*"):
            return Index(offset=coefficient)
        label = tokens.expect("label", "a label").text
    if coefficient == 0:
        raise tokens.error("A coefficient is a positive whole number.", tokens.since(first))
    return Index.of(label, coefficient)


def read_number(tokens: Tokens) -> int:
    """A whole number, even where each character is a token of its own."""
    token = tokens.expect("number", "a whole number")
    digits = token.text
    while tokens.next.kind == "number" and tokens.next.span[0] == token.span[1]:
        token = tokens.expect("number", "a digit")
        digits += token.text
        if len(digits) > 18:
            raise tokens.error("This number is too large.", token.span)
    return int(digits)


def check_dots(tokens: Tokens, axes: list[Axis]) -> tuple[Axis, ...]:
    dots = [axis for axis in axes if axis.kind == "dots" or DOTS in axis.index.labels]
    if len(dots) > 1:
        message = "Dots can appear only once here: nothing would say where the first ones end."
        raise tokens.error(message, dots[1].span)
    return tuple(axes)


def _read_group(tokens: Tokens, number: Callable[[Axis], Axis] | None) -> Axis:
    opening = tokens.tokens[tokens.position - 1]
    inside = []
    while tokens.next.kind in ("label", "number", "..."):
        inside.append(read_axis(tokens, number))
    tokens.expect(")", "a label or ')'")
    span = tokens.since(opening)
    if len(inside) == 1 and inside[0].kind not in ("fixed", "dots"):
        return Axis(inside[0].kind, inside[0].index, span)
    labels: dict[str, None] = {}
    for axis in inside:
        if axis.index in (Index(), Index(offset=1)):
            continue
        if axis.kind == "fixed":
            message = (
                "A group such as (h d) holds labels, not numbers. Write a new label such as p "
                f"here, and give its size, as in sizes={{'p': {axis.index.offset}}}."
            )
            raise tokens.error(message, axis.span)
        if axis.index.plain is None or axis.index.plain in labels:
            message = "A group such as (h d) holds different labels and nothing else."
            raise tokens.error(message, axis.span)
        labels[axis.index.plain] = None
    return Axis("group", Index.sum(map(Index.of, labels)), span)
