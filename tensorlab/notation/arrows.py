"""The two spellings with an arrow: letters (`ij,jk->ik`) and words (`b (h d), d -> b h`)."""

from collections import Counter
from dataclasses import replace

from tensorlab.common.errors import Span
from tensorlab.ir.index import Index
from tensorlab.ir.nest import fresh
from tensorlab.notation.axes import AXIS_STARTS, check_dots, read_axis, refuse_bare_coefficient
from tensorlab.notation.names import named_spec
from tensorlab.notation.spec import DOTS, Axis, Spec
from tensorlab.notation.text import Token, Tokens


def parse_arrow(text: str, words: bool, digits: bool = False, symbols: bool = False) -> Spec:
    """In letters, `digits` and `symbols` let those be labels too, as in JAX and opt_einsum."""
    tokens, numbers = Tokens(text, words, digits, symbols), _Numbers()
    operands = [_read_pattern(tokens, numbers if words else None)]
    while tokens.take(","):
        operands.append(_read_pattern(tokens, numbers if words else None))
    for axis in (axis for axes, _ in operands for axis in axes):
        if axis.kind == "group" and DOTS in axis.index.labels:
            message = "Only the result can have dots in a group: nothing says how to split them."
            raise tokens.error(message, axis.span)
    implicit = not words and tokens.next.kind == "end"
    if implicit:
        result = _implicit_result([axes for axes, _ in operands], tokens), tokens.next.span
    else:
        tokens.expect("->", "a label, ',' or '->'")
        result = _read_pattern(tokens, numbers if words else None)
        if tokens.next.kind == ",":
            raise tokens.error("There is one result, so no comma can follow '->'.")
        tokens.expect("end", "a label")
    patterns = [((axes,), span) for axes, span in (*operands, result)]
    spec = named_spec(text, "words" if words else "letters", patterns, implicit)
    return replace(spec, numbered=tuple(numbers.sizes.items()))


class _Numbers:
    """In words, a number is an axis of that size. Each gets a label: `_2`, and then `_2_`."""

    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.patterns: dict[int, Token] = {}  # where the pattern with each number begins

    def axis(self, tokens: Tokens, pattern: Token, number: Axis) -> Axis:
        size = number.index.offset
        if size == 1:
            return Axis("group", Index(), number.span)
        if size == 0 or self.patterns.setdefault(size, pattern) is not pattern:
            message = "A number is a new axis each time, of size 1 or more. Give this one a label."
            raise tokens.error(message, number.span)
        label = fresh(f"_{size}", {*self.sizes, *(token.text for token in tokens.tokens)})
        self.sizes[label] = size
        return Axis("label", Index.of(label), number.span)


def _read_pattern(tokens: Tokens, numbers: _Numbers | None) -> tuple[tuple[Axis, ...], Span]:
    first, axes = tokens.next, []

    def number(axis: Axis) -> Axis:
        if numbers or "+" in tokens.text:  # or `ij2k` would be taken for a product
            refuse_bare_coefficient(tokens)
        return numbers.axis(tokens, first, axis) if numbers else axis

    while tokens.next.kind in AXIS_STARTS:
        axes.append(read_axis(tokens, number))
        if axes[-1].kind == "fixed":
            message = "A number is not a label. To pick a position, write B[i] = A[i,2]."
            raise tokens.error(message, axes[-1].span)
    return check_dots(tokens, axes), tokens.since(first)


def _implicit_result(operands: list[tuple[Axis, ...]], tokens: Tokens) -> tuple[Axis, ...]:
    """NumPy's rule: any dots, then the labels that appear once, in order of character code."""
    axes = [axis for operand in operands for axis in operand]
    if group := next((axis for axis in axes if axis.kind == "group"), None):
        raise tokens.error("A spec with a group needs '->' and a result.", group.span)
    uses = Counter(label for axis in axes if axis.kind != "dots" for label in axis.index.labels)
    span = tokens.next.span
    dots = [Axis("dots", axis.index, span) for axis in axes if axis.kind == "dots"][:1]
    once = sorted(
        (x for x, times in uses.items() if times == 1),
        key=lambda label: label[-1:] if label[0] == "_" else label,
    )
    return (*dots, *(Axis("label", Index.of(label), span) for label in once))
