"""The rows spelling, after OCANNL: `b|h->o; b|i->h => b|i->o`."""

import re
from dataclasses import replace

from tensorlab.common.errors import Span
from tensorlab.ir.index import Index
from tensorlab.notation.axes import check_dots, read_term
from tensorlab.notation.names import AxesByRow, named_spec
from tensorlab.notation.spec import STORED_ROWS, Axis, Kind, Spec
from tensorlab.notation.text import Tokens


def parse_rows(text: str) -> Spec:
    words = bool(re.search(r"[,*+<]|=(?!>)", text))
    tokens = Tokens(text, words)
    patterns = [_read_pattern(tokens, words)]
    while tokens.take(";"):
        patterns.append(_read_pattern(tokens, words))
    tokens.expect("=>", "';' or '=>'")
    patterns.append(_read_pattern(tokens, words))
    tokens.expect("end", "the end of the spec")
    spec = named_spec(text, "rows", patterns)
    labels = set(spec.labels)
    for axis in spec.axes:
        if axis.kind == "dots" and axis.index.plain in labels:
            raise spec.error(f"{axis.index} cannot be both a label and a row variable.", axis)
    return spec


def _read_pattern(tokens: Tokens, words: bool) -> tuple[AxesByRow, Span]:
    first, rows = tokens.next, {}
    row = _read_row(tokens, words)
    for symbol, kind in ("|", "batch"), ("->", "input"):
        if tokens.take(symbol):
            rows[kind], row = row, _read_row(tokens, words)
    rows["output"] = row
    stored = (tuple(_in_row(axis, kind) for axis in rows.get(kind, ())) for kind in STORED_ROWS)
    return tuple(stored), tokens.since(first)


def _in_row(axis: Axis, kind: str) -> Axis:
    """`...` is a different variable in each of the three rows."""
    return replace(axis, index=Index.of(f"...{kind}")) if axis.index.plain == "..." else axis


def _read_row(tokens: Tokens, words: bool) -> tuple[Axis, ...]:
    axes: list[Axis] = []
    while tokens.next.kind in ("label", "number", "...", ".."):
        axes.append(_read_axis(tokens, words))
        beside_dots = axes[-1].kind == "dots" or tokens.next.kind in ("...", "..")
        if not tokens.take(",") and words and not beside_dots:
            if tokens.next.kind in ("label", "number"):
                raise tokens.error("In a rows spec with any of , * + < =, commas separate axes.")
            break
    return check_dots(tokens, axes)


def _read_axis(tokens: Tokens, words: bool) -> Axis:
    first = tokens.next
    if tokens.take("..."):
        return Axis("dots", Index.of("..."), first.span)
    if tokens.take(".."):
        name = tokens.expect("label", "the name of a row variable").text
        while part := tokens.take("label", "number"):
            name += part.text
        tokens.expect("..", "'..'")
        return Axis("dots", Index.of(name), tokens.since(first))
    if not words and tokens.take("number"):
        return Axis("fixed", Index(offset=int(first.text)), first.span)

    index = read_term(tokens)
    if not index.terms:
        return Axis("fixed", index, tokens.since(first))
    mark = tokens.take("<", "=")
    windows: list[str] = []
    while len(windows) < 2 and tokens.take("+"):
        term = read_term(tokens)
        windows += term.labels
        index += term
    if len(windows) > 1 or len(index.terms) != 1 + len(windows):
        message = "An axis holds one label and at most one other for its window, as in 2*o + k."
        raise tokens.error(message, tokens.since(first))
    kind: Kind = "valid" if windows or mark else "label" if index.plain else "strided"
    return Axis("padded" if mark and mark.kind == "=" else kind, index, tokens.since(first))
