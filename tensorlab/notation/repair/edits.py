"""The slips that people make, undone. Each edit comes with a cost: the rarer, the dearer."""

import re
from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher
from itertools import chain, combinations, permutations

from tensorlab.notation.repair.draft import ROW_MARKS, Draft, Edits, inserted, without
from tensorlab.notation.repair.fit import WRONG_COUNT, Fit, Target
from tensorlab.notation.repair.labels import MOST_CHOICES, choices_for, other_ranks
from tensorlab.notation.repair.operands import punctuation, whole_operands


def edits(draft: Draft, fit: Fit, target: Target, punctuation_only: bool) -> Edits:
    """The drafts one edit away that could have fewer faults."""
    if fit.faults >= WRONG_COUNT or fit.misranked:
        yield from punctuation(draft, target)
    if punctuation_only:
        return
    if fit.faults >= WRONG_COUNT:
        yield from whole_operands(draft, target)
        return
    labels, operands = target.style.labels_in(draft), draft.operands
    everyone = range(len(operands)) if len(operands) <= MOST_CHOICES else range(0)
    suspects = [n for n, axes in enumerate(operands) if fit.disputed.intersection(axes)]
    if fit.misranked:
        yield from other_ranks(draft, fit.misranked, fit, target)
    else:
        for position in suspects or (() if fit.faults else everyone):
            trust = 0.01 * (position == 0)  # it settles ties: data comes first, and weights slip
            yield from ((cost + trust, edited) for cost, edited in _reorderings(draft, position))
        yield from _result_labels(draft, fit, target, labels)
        for position in everyone if fit.unknown and everyone else suspects:
            yield from _relabellings(draft, position, fit, target, labels)
    if fit.misranked or fit.disputed or not fit.faults:
        for one, other in combinations(everyone or [*suspects, *fit.misranked], 2):
            yield 1.0, draft.with_operand(one, operands[other]).with_operand(other, operands[one])
    # Dots hide a wrong number of labels, by taking one axis more or fewer.
    dotted = [n for n in everyone if "..." in operands[n] and fit.faults and target.shapes]
    for lacking in (1, -1) if not fit.misranked else ():
        for group in dict.fromkeys((*zip(dotted), tuple(dotted))) if dotted else ():
            for cost, edited in other_ranks(draft, dict.fromkeys(group, lacking), fit, target):
                yield cost + 0.2, edited


def _reorderings(draft: Draft, position: int) -> Edits:
    """Two axes changed places, one moved, or all are in reverse. The marks of rows stay put."""
    pattern = draft.operands[position]
    axes = tuple(axis for axis in pattern if axis not in ROW_MARKS)

    def reordered(new: Iterable[str]) -> Draft:
        rest = iter(new)
        return draft.with_operand(
            position, tuple(x if x in ROW_MARKS else next(rest) for x in pattern)
        )

    for one, other in combinations(range(len(axes)), 2):
        swapped = list(axes)
        swapped[one], swapped[other] = axes[other], axes[one]
        yield 0.9 + 0.1 * (other > one + 1), reordered(swapped)
    yield 1.2, reordered(reversed(axes))
    for one, other in permutations(range(len(axes)), 2):
        yield 1.2, reordered(inserted(axes[:one] + axes[one + 1 :], other, axes[one]))


def _relabellings(
    draft: Draft, position: int, fit: Fit, target: Target, labels: list[str]
) -> Edits:
    """One axis of an operand has the wrong label, as when a repeated one reads a diagonal."""
    pattern, choices = draft.operands[position], choices_for(position, fit, target, labels)
    for place, old in reversed(list(enumerate(pattern))):
        repeated = pattern.count(old) > 1
        for new in choices if target.style.labels(old) == (old,) else ():
            if old in fit.disputed or new in fit.unknown:
                changed = (*pattern[:place], new, *pattern[place + 1 :])
                cost = (1.0 if repeated else 1.3) + 0.2 * (new not in labels) - _alike(old, new)
                yield cost, draft.with_operand(position, changed)


def _result_labels(draft: Draft, fit: Fit, target: Target, labels: list[str]) -> Edits:
    """A label of the result is in no operand."""
    result = draft.result or ()
    placed = {label for axis in result for label in target.style.labels(axis)}
    for old in fit.unknown[:1]:
        uses = Counter(chain(*draft.operands))
        unplaced = (label for label in labels if label not in placed)
        for new in sorted(unplaced, key=lambda label: uses[label])[:MOST_CHOICES]:

            def renamed(found: re.Match[str], old: str = old, new: str = new) -> str:
                return new if found[0] == old else found[0]

            changed = tuple(re.sub(target.style.label, renamed, axis) for axis in result)
            yield 1.0 - _alike(old, new), Draft(draft.operands, changed)
        yield 1.3, Draft(draft.operands, without(result, old))


def _alike(one: str, other: str) -> float:
    """A discount for labels that are nearly the same word, or one letter in two cases."""
    ratio = SequenceMatcher(None, one.lower(), other.lower()).ratio()
    return 0.6 * ratio if ratio > 0.6 else 0.0
