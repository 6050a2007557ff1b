"""The two spellings with an arrow: letters (`ij,jk->ik`) and words (`b (h d), d -> b h`)."""

from collections import Counter

from tensorlab.core.errors import Span
from tensorlab.core.index import Index
from tensorlab.core.spec import Axis, Spec
from tensorlab.notation.axes import AXIS_STARTS, check_dots, read_axis, refuse_bare_coefficient
from tensorlab.notation.names import named_spec
from tensorlab.notation.text import Tokens


def parse_arrow(text: str, words: bool) -> Spec:
    tokens = Tokens(text, words)
    operands = [_read_pattern(tokens, words)]
    while tokens.take(","):
        operands.append(_read_pattern(tokens, words))
    implicit = not words and tokens.next.kind == "end"
    if implicit:
        result = _implicit_result([axes for axes, _ in operands], tokens), tokens.next.span
    else:
        tokens.expect("->", "a label, ',' or '->'")
        result = _read_pattern(tokens, words)
        if tokens.next.kind == ",":
            raise tokens.error("There is one result, so no comma can follow '->'.")
        tokens.expect("end", "a label")
    patterns = [((axes,), span) for axes, span in (*operands, result)]
    return named_spec(text, "words" if words else "letters", patterns, implicit)


def _read_pattern(tokens: Tokens, words: bool) -> tuple[tuple[Axis, ...], Span]:
    first, axes = tokens.next, []
    while tokens.next.kind in AXIS_STARTS:
        axis = read_axis(tokens)
        if axis.kind == "fixed":
            if not words or axis.index.offset != 1:
                if "+" in tokens.text:  # or `ij2k` would be taken for a product
                    refuse_bare_coefficient(tokens)
                message = "A number is not a label. To pick a position, write B[i] = A[i,2]."
                raise tokens.error(message, axis.span)
            axis = Axis("group", Index(), axis.span)
        axes.append(axis)
    return check_dots(tokens, axes), tokens.since(first)


def _implicit_result(operands: list[tuple[Axis, ...]], tokens: Tokens) -> tuple[Axis, ...]:
    """NumPy's rule: any dots, then the labels that appear once, in order of character code."""
    axes = [axis for operand in operands for axis in operand]
    if group := next((axis for axis in axes if axis.kind == "group"), None):
        raise tokens.error("A spec with a group needs '->' and a result.", group.span)
    uses = Counter(label for axis in axes if axis.kind != "dots" for label in axis.index.labels)
    span = tokens.next.span
    dots = [Axis("dots", axis.index, span) for axis in axes if axis.kind == "dots"][:1]
    once = sorted(label for label, times in uses.items() if times == 1)
    return (*dots, *(Axis("label", Index.of(label), span) for label in once))
