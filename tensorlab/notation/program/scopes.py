"""What each name on a line stands for, and where each label is summed. No shape is needed.

A label that is missing on the left is summed over each term that has it, as in Einstein's
convention, but only where people agree on that: it must index a tensor which the term multiplies.
"""

from __future__ import annotations

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from tensorlab.common.errors import Span, TensorlabError, series
from tensorlab.notation.program.habits import written_out
from tensorlab.notation.program.syntax import FLAT_POSITIONS, OVER_LABELS, Node, Statement
from tensorlab.notation.program.values import FUNCTIONS
from tensorlab.notation.text import edited

CONSTANTS = ("inf", "pi")
PRIME = "′"  # tells a reduction's own label from another of the same name
DOTS = "..."


@dataclass(frozen=True)
class Term:
    sign: int
    node: Node
    summed: tuple[str, ...]


@dataclass(frozen=True)
class Scoped:
    """A statement in which every name is a label, a constant or a tensor that is read."""

    statement: Statement
    terms: tuple[Term, ...]

    @cached_property
    def reads(self) -> list[Node]:
        """Those of the left side first. The tensor that is written is not among them."""
        sides = (*self.statement.written.parts, self.statement.value)
        return [node for side in sides for node in side.walk() if node.kind == "read"]

    @cached_property
    def labels(self) -> dict[str, Node]:
        """Each label, and where it first stands."""
        nodes = (*self.statement.written.walk(), *self.statement.value.walk())
        measured = {x.parts[0] for x in nodes if (x.kind, x.text) == ("call", "size")}
        uses = (x for x in reversed(nodes) if x.kind == "label" and x not in measured)
        return {x.text: x for x in uses if unprimed(x.text) != DOTS}


def unprimed(label: str) -> str:
    return label.replace(PRIME, "")


def scoped(text: str, statement: Statement) -> Scoped:
    scope = _Scope(text, statement)
    written = scope.resolve(replace(statement.written, kind="read"), {})
    value = scope.resolve(statement.value, {})
    padded = statement.target.kind == "call"
    target = replace(statement.target, parts=(written,)) if padded else written
    statement, kept = replace(statement, target=target, value=value), free_labels(written)
    terms = []
    for sign, node in terms_of(value):
        summed = tuple(label for label in free_labels(node) if label not in kept)
        if loose := [label for label in summed if label not in _multiplied(node)]:
            raise _misplaced(text, statement, node, loose)
        terms.append(Term(-sign if statement.sign == "-=" else sign, node, summed))
    for node in value.walk():
        _check_root(text, node, kept)
    _check_scatter(text, written, value)
    return Scoped(statement, tuple(terms))


def free_labels(node: Node) -> dict[str, Node]:
    """The labels that the value depends on, and where each is first used."""
    if node.kind == "label":
        return {node.text: node}
    found: dict[str, Node] = {}
    for part in () if node.kind == "call" and node.text == "size" else node.parts:
        found |= {label: use for label, use in free_labels(part).items() if label not in found}
    if node.kind == "over" and node.text == "concat":
        own = {label.text for label in node.labels[1:]}
        return {node.labels[0].text: node.labels[0]} | {x: found[x] for x in found if x not in own}
    own = {label.text for label in node.labels if node.text != "softmax"}
    return {label: use for label, use in found.items() if label not in own}


class _Scope:
    def __init__(self, text: str, statement: Statement) -> None:
        self.text, self.sized = text, statement.sizes
        nodes = (*statement.written.walk(), *statement.value.walk())
        axes = (
            axis for node in nodes for axis in (node.parts if node.kind == "read" else node.labels)
        )
        self.labels = {x.text for axis in axes for x in axis.walk() if x.kind == "name"}
        self.labels.update(statement.sizes)
        self.primes: dict[str, int] = {}

    def error(self, message: str, node: Node, repairs: Iterable[str] = ()) -> TensorlabError:
        return repairable(
            message, self.text, node.span, (edited(self.text, (node.span, x)) for x in repairs)
        )

    def resolve(self, node: Node, own: Mapping[str, str], in_index: bool = False) -> Node:
        """`own` has the labels of the reductions around the node, under names of their own."""
        if node.kind in ("group", DOTS) and not in_index:
            whole = "A group such as (h d)" if node.kind == "group" else "'...'"
            raise self.error(f"{whole} stands for axes, so it belongs between [ and ].", node)
        if node.kind == DOTS or (node.kind == "name" and node.text in self.labels):
            return replace(node, kind="label", text=own.get(node.text, node.text))
        if node.kind == "name":
            return replace(node, kind="constant" if node.text in CONSTANTS else "read")
        if node.kind == "over":
            return self.reduction(node, own)
        if node.kind == "call":
            self.check_call(node)
        inside = node.kind == "read"
        if inside and (dots := [part for part in node.parts if part.kind == DOTS])[1:]:
            raise self.error(
                "Dots can appear only once: nothing says where the first end.", dots[1]
            )
        return replace(node, parts=tuple(self.resolve(part, own, inside) for part in node.parts))

    def check_call(self, node: Node) -> None:
        arguments = self.text[node.span[0] + len(node.text) : node.span[1]].strip()
        if node.text in OVER_LABELS:
            names = (x.text for x in node.walk() if x.kind == "name" and x.text in self.labels)
            repairs = [f"{node.text}[{x}]{arguments}" for x in reversed(dict.fromkeys(names))]
            if node.text in ("max", "min") and len(node.parts) == 2:
                repairs = [f"{node.text}imum{arguments}"]
            message = f"{node.text} takes its labels in square brackets, as in {node.text}[k](...)."
            raise self.error(message, node, repairs)
        if node.text not in (*FUNCTIONS, "size", "pad"):
            message = f"There is no function {node.text}. Labels go in square brackets."
            raise self.unknown(message, node, FUNCTIONS, f"{node.text}[{arguments[1:-1]}]")
        of_labels = all(
            x.kind == DOTS or (x.kind == "name" and x.text in self.labels) for x in node.parts
        )
        if node.text == "size" and not (len(node.parts) == 1 and of_labels):
            message = "size takes one label of its line, as in size(d)."
            if len(node.parts) == 1 and node.parts[0].kind == "name":
                label = node.parts[0].text
                message = f"This line has no label {label}. Use size({label}) on a line that has."
            raise self.error(message, node)

    def unknown(self, message: str, node: Node, known: Iterable[str], other: str) -> TensorlabError:
        """Offers a library's function written out, or else a name that is close, and `other`."""
        arguments = [self.text[slice(*part.span)] for part in node.parts]
        rest = self.text[node.span[0] + len(node.text) : node.span[1]]
        close = difflib.get_close_matches(node.text.lower(), sorted(known), 2)
        repairs = written_out(node.text, arguments, [label.text for label in node.labels])
        return self.error(message, node, repairs or [*(name + rest for name in close), other])

    def reduction(self, node: Node, own: Mapping[str, str]) -> Node:
        name, names = node.text, [label.text for label in node.labels]
        if name not in OVER_LABELS:
            product = re.sub(r"\] *\(", "] * (", self.text[slice(*node.span)], count=1)
            message = f"There is no reduction {name}. To multiply, write *."
            raise self.unknown(message, node, OVER_LABELS, product)
        if any(x.kind not in ("name", DOTS) for x in node.labels) or len({*names}) < max(
            len(names), 1
        ):
            raise self.error(f"The brackets of {name} hold different labels: {name}[k](...).", node)
        if name in ("argmax", "argmin", "concat") and (names[1:] or names == [DOTS]):
            hint = f" {FLAT_POSITIONS[name == 'argmin']} counts through several." * (
                name != "concat"
            )
            raise self.error(f"{name} takes one label.{hint}", node)
        if not node.parts or (node.parts[1:] and name != "concat"):
            raise self.error(f"{name}[{','.join(names)}] takes one expression.", node)
        outer = [replace(x, kind="label", text=own.get(x.text, x.text)) for x in node.labels]
        labels, parts = outer * (name in ("softmax", "concat")), []
        for part in node.parts:
            new = {} if name == "softmax" else {x: self.primed(x) for x in names}
            parts.append(self.resolve(part, {**own, **new}))
            labels += (replace(x, text=new[unprimed(x.text)]) for x in outer if new)
            for label in labels[-len(names) :]:
                self.check_used(name, label, parts[-1])
        return replace(node, parts=tuple(parts), labels=tuple(labels))

    def primed(self, label: str) -> str:
        self.primes[label] = self.primes.get(label, 0) + 1
        return label + PRIME * self.primes[label]

    def check_used(self, name: str, label: Node, argument: Node) -> None:
        has = free_labels(argument)
        if label.text not in has and unprimed(label.text) not in self.sized:
            others = [unprimed(x) for x in reversed(has)]
            what = f"only {series(others[::-1])}" if others else "no labels"
            message = f"{name} is over {unprimed(label.text)}, but its argument has {what}."
            raise self.error(message, label, others)


def terms_of(node: Node) -> list[tuple[int, Node]]:
    terms = []
    while node.kind in ("+", "-"):
        terms.append((1 if node.kind == "+" else -1, node.parts[1]))
        node = node.parts[0]
    return [(1, node), *reversed(terms)]


def multiplied(term: Node) -> Iterator[Node]:
    """The term's own factors: through signs and bracketed products, but not as a divisor."""
    waiting = [term]
    while waiting:
        node = waiting.pop()
        if node.kind in ("*", "/", "negative", "()"):
            waiting += node.parts[: 1 if node.kind == "/" else None]
        else:
            yield node


def _multiplied(term: Node) -> set[str]:
    """The labels that index a tensor which the term multiplies. A padded read is such a tensor."""
    tensors = (x for x in multiplied(term) if x.kind == "read" or x.text in ("pad", "concat"))
    return {label for tensor in tensors for label in free_labels(tensor)}


def _misplaced(text: str, statement: Statement, term: Node, loose: list[str]) -> TensorlabError:
    """Offers the sum around the smallest product that has the labels, and then around the term."""
    names, around = ",".join(loose), []
    for node in term.walk():
        terms = terms_of(node) if node.kind in ("+", "-") else [(1, x) for x in node.parts]
        products = (x for _, x in terms if node.kind in ("+", "-", "call", "over", "**", "/"))
        around += [x for x in products if node.kind != "read" and _multiplied(x).issuperset(loose)]
    around = [x for x in around if not any(x is not y and _inside(x.span, y.span) for y in around)]
    inner = text
    for node in sorted(around, key=lambda node: node.span, reverse=True):
        inner = _summed(inner, names, node)
    uses = [x for x in term.walk() if x.kind == "label" and x.text in loose]
    covered = all(any(_inside(use.span, node.span) for node in around) for use in uses)
    outer = _summed(text, names, term)
    # One tensor in a function is more often meant to be summed outside, as in exp(S[i,j]).
    in_product = any(node.kind != "read" for node in around)
    repairs = ([inner, outer] if in_product else [outer, inner]) if covered else [outer]
    written = statement.written
    axes = [text[slice(*axis.span)] for axis in written.parts]
    repairs.append(edited(text, (written.span, f"{written.text}[{','.join([*axes, *loose])}]")))
    message = (
        f"{series(loose)} {'are' if loose[1:] else 'is'} not on the left, and it is not "
        f"clear where the sum goes. Say so with sum[{names}](...), or keep the label."
    )
    if any(x.kind == "call" and x.text == "sqrt" and x.parts == (uses[0],) for x in term.walk()):
        repairs.insert(0, edited(text, (uses[0].span, f"size({uses[0].text})")))
    return repairable(message, text, uses[0].span, repairs)


def _summed(text: str, labels: str, node: Node) -> str:
    bare = node.parts[0] if node.kind == "()" else node
    return edited(text, (node.span, f"sum[{labels}]({text[slice(*bare.span)]})"))


def _check_root(text: str, node: Node, kept: Mapping[str, Node]) -> None:
    """People write `/ sqrt(d)` for the size of d, and a position is hardly ever meant there."""
    under = (
        node.parts[-1:] if node.kind == "/" or (node.kind, node.text) == ("call", "sqrt") else ()
    )
    if node.kind == "**" and re.fullmatch(r"[-( ]*0?\.5\)*", text[slice(*node.parts[1].span)]):
        under = node.parts[:1]
    for label in (x for part in under for x in multiplied(part) if x.kind == "label"):
        if label.text not in kept:
            name = unprimed(label.text)
            message = (
                f"A bare {name} is a position, which starts at 0 and is summed over here. "
                f"For the number of positions, write size({name})."
            )
            raise repairable(
                message, text, label.span, [edited(text, (label.span, f"size({name})"))]
            )


def _check_scatter(text: str, written: Node, value: Node) -> None:
    """`Y[dst[e]] = max[e](x[e])` looks like a maximum for each row, and would be one for all."""
    tables = (x for axis in written.parts for x in axis.walk() if x.kind == "read")
    unused = {label for table in tables for label in free_labels(table)} - {*free_labels(value)}
    for label in (x for node in value.walk() for x in node.labels if unprimed(x.text) in unused):
        message = (
            f"A look-up on the left adds for every {unprimed(label.text)}, but this reduction "
            "takes them all at once. To reduce each row n on its own, choose its terms, as in "
            "Y[n] = max[e](where(dst[e] == n, x[e], -inf))."
        )
        raise repairable(message, text, label.span)


def _inside(span: Span, other: Span) -> bool:
    return other[0] <= span[0] and span[1] <= other[1]


def repairable(message: str, text: str, span: Span, repairs: Iterable[str] = ()) -> TensorlabError:
    """An error with whole programs to try. They are held to the shapes before anyone sees them."""
    error = TensorlabError(message, text, [span])
    error.suggestions = list(dict.fromkeys(repairs))
    return error
