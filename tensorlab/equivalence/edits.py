"""Small edits to one line, which undo the commonest slips. Most are wrong: the caller checks."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction

from tensorlab.notation.highlight import label_spans
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.program.syntax import Node, parse_program
from tensorlab.notation.text import edited

MOST_ORDERS = 120  # all orders of five axes
RIVALS = (
    ("+", "-", "*", "/"),
    ("<", "<=", ">", ">=", "==", "!="),
    ("&", "|"),
    ("//", "%", "/"),
    ("+=", "-="),
    ("sum", "mean", "max", "min", "prod", "logsumexp"),
    ("argmax", "argmin"),
    ("maximum", "minimum"),
)
_TOKEN = re.compile(r"[^\W\d]\w*|\d+\.?\d*(?:[eE][-+]?\d+)?|->|\*\*|//|[-+<>=!]=|[-+*/%<>&|]")
_NUMBER = re.compile(r"(?<![\w.])\d+\.?\d*(?:[eE][-+]?\d+)?")
_CALLED = re.compile(r"\b(\w+)\(")
_TENSOR = re.compile(r"\b(\w+)\[")


def edits(line: str, own: str, other: str) -> Iterator[str]:
    """`own` is the line's whole program, and `other` the one that it should be equal to."""
    found: list[Iterable[str]] = [_relabelled(line, "program" if is_program(own) else None)]
    if "[" in line or is_program(own):
        found += [_reworded(line, own, other), _restructured(line, other)]
    return (x for x in dict.fromkeys(itertools.chain(*found)) if x != line)


def rescaled(line: str, factor: float) -> Iterator[str]:
    """With its right side multiplied by this, which may be a size or its root."""
    if "=" not in line or not math.isfinite(factor) or factor == 0:
        return
    value = parse_program(line)[0].value
    text = line[slice(*value.span)]
    text = f"({text})" if value.kind in ("+", "-") else text
    sign, by = ("/", 1 / factor) if abs(factor) < 1 else ("*", factor)
    labels = dict.fromkeys(label for *_, label in label_spans(line, "program"))
    sizes = (x for label in labels for x in (f"size({label})", f"sqrt(size({label}))"))
    ratio = str(Fraction(by).limit_denominator(100)).replace("/", " / " if sign == "*" else " * ")
    for amount in (*sizes, ratio, f"{by:.6g}", f"{by:.15g}"):
        yield edited(line, (value.span, f"{text} {sign} {amount}"))


def _relabelled(line: str, spelling: str | None) -> Iterator[str]:
    spans = label_spans(line, spelling)
    labels = list(dict.fromkeys(label for *_, label in spans))
    # A run is the labels of one tensor.
    between = ",]" if "[" not in line else "]"
    runs = [spans[:1]]
    for before, span in itertools.pairwise(spans):
        if re.search(f"[{re.escape(between)}>]|\\[", line[before[1] : span[0]]):
            runs.append([])
        runs[-1].append(span)

    def renamed(chosen: Sequence[tuple[int, int, str]], names: Iterable[str]) -> str:
        return edited(line, *((x[:2], name) for x, name in zip(chosen, names, strict=True)))

    for run in runs:
        for one, other in itertools.combinations(run, 2):
            yield renamed([one, other], [other[2], one[2]])
    for span in spans:
        yield from (renamed([span], [label]) for label in labels)
    for run in runs:
        orders = itertools.permutations(label for *_, label in run)
        yield from (renamed(run, order) for order in itertools.islice(orders, MOST_ORDERS))
    for pair in itertools.combinations(labels, 2):
        swap = dict(zip(pair, reversed(pair), strict=True))
        for first, last in itertools.combinations(range(len(runs) + 1), 2):
            if first == 0 or last == len(runs):
                chosen = list(itertools.chain(*runs[first:last]))
                yield renamed(chosen, (swap.get(label, label) for *_, label in chosen))


def _reworded(line: str, own: str, other: str) -> Iterator[str]:
    """One operator, function, tensor or number in the place of another."""
    kinds = [*RIVALS, {*_CALLED.findall(own + other)}, {*_TENSOR.findall(own)}]
    sizes = dict.fromkeys(f"size({label})" for *_, label in label_spans(line, "program"))
    for token in _TOKEN.finditer(line):
        rivals = [x for kind in kinds if token[0] in kind for x in sorted(kind)]
        if _NUMBER.fullmatch(token[0]):
            near = [int(token[0]) - 1, int(token[0]) + 1] if token[0].isdecimal() else []
            rivals = [*dict.fromkeys(_NUMBER.findall(other)), *(str(n) for n in near if n >= 0)]
            rivals += sizes if near and not _in_brackets(line[: token.start()]) else ()
        yield from (edited(line, (token.span(), rival)) for rival in rivals)


def _in_brackets(before: str) -> bool:
    return before.count("[") > before.count("]")


def _restructured(line: str, other: str) -> Iterator[str]:
    """A part left out, turned round, or put inside something that the other program has."""

    def text(node: Node) -> str:
        return line[slice(*node.span)]

    numbers = dict.fromkeys(["1", *_NUMBER.findall(other)])
    for node in _outside_indices(parse_program(line)[0].value):
        own = f"({text(node)})" if node.kind in ("+", "-") else text(node)
        changes = [text(x) for x in node.parts] if node.kind != "read" else []
        if node.kind in ("-", "/") or node.text == "where":
            one, two = node.parts[-2:]
            yield edited(line, (one.span, text(two)), (two.span, text(one)))
        if node.kind == "call":
            changes += numbers
        if node.kind != "()":
            changes += [f"{name}({text(node)})" for name in dict.fromkeys(_CALLED.findall(other))]
            changes += [f"-{own}", *(f"({own} {x} {n})" for x in "+-" for n in numbers)]
        yield from (edited(line, (node.span, change)) for change in changes)


def _outside_indices(node: Node) -> Iterator[Node]:
    yield node
    for part in node.parts if node.kind != "read" else ():
        yield from _outside_indices(part)
