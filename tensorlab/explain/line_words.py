"""One line of a program in plain words."""

import itertools
from collections.abc import Iterable

from tensorlab.common.phrases import few
from tensorlab.explain.written import WrittenLine, unbracketed
from tensorlab.notation.program.scopes import DOTS, Term, free_labels, unprimed
from tensorlab.notation.program.syntax import Node

NOUNS = {
    **{"sum": "the sum", "mean": "the mean", "prod": "the product", "softmax": "the softmax"},
    **{"max": "the maximum", "min": "the minimum"},
    "logsumexp": "the log of the sum of exponentials",
    **dict.fromkeys(("argmax", "flat_argmax"), "the position of the maximum"),
    **dict.fromkeys(("argmin", "flat_argmin"), "the position of the minimum"),
}
MOST_SPOKEN = 5  # terms or factors; more are read out as a formula


def line_sentence(line: WrittenLine, shares_cells: bool) -> str:
    """With `shares_cells`, several points of the left side's labels land on one cell."""
    statement, (first, *others) = line.tree.statement, line.tree.terms
    cell, node = line.quoted(statement.written), unbracketed(first.node)
    turned = -1 if statement.sign == "-=" else 1
    goal = " to get "
    if statement.adds or shares_cells:
        goal = ", and subtract it from " if turned < 0 else ", and add it into "
    plain = not any(x.summed or unbracketed(x.node).kind == "over" for x in line.tree.terms)
    if others and plain:
        action = f"compute {line.quoted(unbracketed(statement.value))}{goal}{cell}"
    elif others or first.sign != turned:
        action = f"take {_terms(line, turned)}{goal}{cell}"
    elif node.kind in ("read", "number") and not first.summed and goal == " to get ":
        value = line.quoted(node)
        action = f"copy {value} to {cell}" if node.kind == "read" else f"set {cell} to {value}"
    else:
        action = f"{_action(line, first)}{goal}{cell}"
    action = action.replace(",,", ",")
    if each := _labels(free_labels(statement.written)):
        return f"For each {each}, {action}."
    return f"{action[0].upper()}{action[1:]}."


def _labels(labels: Iterable[str]) -> str:
    named = ["cell of the axes in ..." if x == DOTS else x for x in map(unprimed, labels)]
    return few(named) if named else ""


def _action(line: WrittenLine, term: Term) -> str:
    node, over, steps = unbracketed(term.node), _labels(term.summed), list[tuple[str, Node]]()
    while node.kind in ("*", "/"):
        steps.insert(0, ("multiply" if node.kind == "*" else "divide", node.parts[1]))
        node = node.parts[0]
    if node.kind == "read" and over and not steps:
        return f"sum {line.quoted(node)} over {over}"
    if not steps or len(steps) >= MOST_SPOKEN:
        noun = _noun(line, term.node)
        parts = [f"{'compute' if noun == line.quoted(unbracketed(term.node)) else 'take'} {noun}"]
    else:
        parts = [f"{steps[0][0]} {_factor(line, node)} by {_factor(line, steps[0][1])}"]
        for (before, _), (verb, part) in itertools.pairwise(steps):
            parts.append(f"{verb + ' ' if verb != before else ''}by {_factor(line, part)}")
    return few([*parts, *[f"sum over {over}"] * bool(over)])


def _factor(line: WrittenLine, node: Node) -> str:
    return line.quoted(node if unbracketed(node).kind in ("+", "-") else unbracketed(node))


def _terms(line: WrittenLine, turned: int) -> str:
    terms, texts = line.tree.terms, list[str]()
    for term in terms[:MOST_SPOKEN]:
        noun = _noun(line, term.node)
        noun = f"the sum over {_labels(term.summed)} of {noun}" if term.summed else noun
        sign = "minus " if term.sign != turned else "plus " * bool(texts)
        texts.append(sign + noun)
    more = len(terms) - len(texts)
    return ", ".join(texts + [f"and {more} more"] * bool(more)) + "," * (len(terms) > 2)


def _noun(line: WrittenLine, node: Node) -> str:
    inner = unbracketed(node)
    if inner.kind == "over" and inner.text == "concat":
        return f"{few(map(line.quoted, inner.parts))}, end to end along {inner.labels[0].text},"
    if inner.kind == "over":
        over = _labels(label.text for label in inner.labels)
        return f"{NOUNS[inner.text]} over {over} of {_noun(line, inner.parts[0])}"
    if (inner.kind, inner.text) == ("call", "where"):
        test, yes, no = (line.quoted(unbracketed(part)) for part in inner.parts)
        return f"{yes} where {test} (and {no} elsewhere)"
    return _factor(line, node)
