"""Edits for a label that was forgotten or is surplus, in one operand or throughout."""

from collections.abc import Mapping
from itertools import islice, product

from tensorlab.notation.repair.draft import Draft, Edits, inserted, new_labels, without
from tensorlab.notation.repair.fit import Fit, Target

MOST_CHOICES = 12  # labels to try in one place


def other_ranks(draft: Draft, lacking: Mapping[int, int], fit: Fit, target: Target) -> Edits:
    """`lacking` has the number of axes that each of some operands lacks, or minus its surplus."""
    position = next(iter(lacking))
    pattern, labels = draft.operands[position], target.style.labels_in(draft)
    if lacking[position] < 0:
        for place, axis in enumerate(pattern):
            if target.style.labels(axis):
                operands = tuple(without(axes, axis) for axes in draft.operands)
                result = draft.result and without(draft.result, axis)
                yield 0.9 + 0.1 * bool(place), Draft(operands, result)
                yield 1.0, draft.with_operand(position, pattern[:place] + pattern[place + 1 :])
        return
    choices = choices_for(position, fit, target, labels)
    for label, place in product(choices, range(len(pattern) + 1)):
        if label not in pattern:
            # A shared label tends to have the same place in every pattern.
            usual = any(axes[place : place + 1] == (label,) for axes in draft.operands)
            cost = 1.0 - 0.05 * usual + 0.3 * (label not in labels)
            yield cost, draft.with_operand(position, inserted(pattern, place, label))
    short = [position for position, axes in lacking.items() if axes > 0]
    (new,) = new_labels(labels, 1, "batch" if any(label[1:] for label in labels) else "b")
    yield from _everywhere(draft, new, short, target)
    if lacking[position] > 1:
        operands = tuple(("...",) * (n in short) + x for n, x in enumerate(draft.operands))
        yield 1.2, Draft(operands, ("...", *without(target.style.result_of(draft), "...")))


def choices_for(position: int, fit: Fit, target: Target, labels: list[str]) -> list[str]:
    """The labels that could be on an axis of this operand, and a new one."""
    shape = target.shapes[position] if target.shapes else ()
    possible = (x for x in labels if x not in fit.sizes or fit.sizes[x] in shape)
    known = dict.fromkeys((*fit.unknown, *sorted(fit.disputed & {*labels}), *possible))
    return [*islice(known, MOST_CHOICES), *new_labels(labels, 1)]


def _everywhere(draft: Draft, label: str, short: list[int], target: Target) -> Edits:
    """One new label in each of these operands, wherever the sizes allow, and in the result."""
    result, ranges = target.style.result_of(draft), (len(draft.operands[n]) + 1 for n in short)
    same = ((place,) * len(short) for place in range(len(draft.operands[short[0]]) + 1))
    for places in dict.fromkeys((*same, *islice(product(*map(range, ranges)), 40))):
        place_in = dict(zip(short, places, strict=True))
        operands = tuple(
            inserted(axes, place_in[n], label) if n in place_in else axes
            for n, axes in enumerate(draft.operands)
        )
        if len(short) > 1 and label in target.fit_operands(operands, target.shapes or ()).disputed:
            continue
        first = draft.operands[short[0]]
        cost = 1.0 + 0.15 * (len(short) == 1) + 0.05 * (len(set(places)) - 1 + any(places))
        # In the result it follows what it follows in the operand, or else it comes first.
        before = [result.index(axis) + 1 for axis in first[: places[0]] if axis in result]
        likely = (*before[-1:], int(result[:1] == ("...",)), min(places[0], len(result)))
        for rank, place in enumerate(dict.fromkeys(likely)):
            yield cost + 0.02 * rank, Draft(operands, inserted(result, place, label))
