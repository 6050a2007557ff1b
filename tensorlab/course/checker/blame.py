"""Which patterns of a wrong answer are right, so that no reason blames them."""

from collections.abc import Sequence
from itertools import combinations

from tensorlab.notation.spec import Pattern, Spec

MOST_PATTERNS = 10  # every subset of them is tried
Renaming = set[tuple[str, str]]  # the answer's label, and the solution's


def patterns(spec: Spec) -> list[Pattern]:
    return [*spec.operands, spec.result]


def named(spec: Spec, pattern: Pattern) -> str:
    whose = "the result" if pattern is spec.result else f"`{pattern.name}`"
    written = spec.text[slice(*pattern.span)]
    return f"{whose} (`{written}`)" if written and spec.spelling != "formula" else whose


def right_patterns(solution: Spec, answer: Spec) -> list[Pattern]:
    """Those that are the solution's, under the renaming of labels that is kindest to the answer.

    An operand with the solution's very labels is always right. After that, the renaming that fits
    most patterns wins. Where several do as well, a pattern must be right under each.
    """
    renamings: dict[Pattern, Renaming] = {}
    unpaired = patterns(solution)
    for pattern in patterns(answer):
        if wanted := next((x for x in unpaired if x.name == pattern.name), None):
            unpaired.remove(wanted)
            if (renaming := _renaming(pattern, wanted)) is not None:
                renamings[pattern] = renaming
    verbatim = {x for x, pairs in renamings.items() if all(a == b for a, b in pairs)}
    plain = {x for x in answer.operands if all(axis.kind != "group" for axis in x.axes)}

    def kindness(chosen: set[Pattern]) -> tuple[int, ...]:
        operands = chosen - {answer.result}
        return len(operands & verbatim), len(chosen), len(chosen & verbatim), len(chosen & plain)

    candidates = list(renamings)[:MOST_PATTERNS]
    subsets = (x for many in range(len(candidates) + 1) for x in combinations(candidates, many))
    fitting = [set(x) for x in subsets if _one_to_one([renamings[pattern] for pattern in x])]
    best = max(map(kindness, fitting))
    return [x for x in candidates if all(x in some for some in fitting if kindness(some) == best)]


def _renaming(got: Pattern, wanted: Pattern) -> Renaming | None:
    """None if they differ in more than their labels."""

    def outline(pattern: Pattern) -> object:
        rows = (row for row in pattern.rows if row)
        return [
            [(x.kind, x.index.offset, [n for _, n in x.index.terms]) for x in row] for row in rows
        ]

    if outline(got) != outline(wanted):
        return None
    ours, theirs = ([x for axis in p.axes for x in axis.index.labels] for p in (got, wanted))
    return set(zip(ours, theirs, strict=True))


def _one_to_one(renamings: Sequence[Renaming]) -> bool:
    pairs = {pair for renaming in renamings for pair in renaming}
    return len(pairs) == len({ours for ours, _ in pairs}) == len({theirs for _, theirs in pairs})
