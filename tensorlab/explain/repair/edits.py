"""The slips that people make, undone. Each edit comes with a cost: the rarer, the dearer."""

import re
import string
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate, chain, combinations, islice, pairwise, permutations, product

from tensorlab.explain.repair.draft import Draft, Pattern
from tensorlab.explain.repair.fit import WRONG_COUNT, Fit, Target

Edits = Iterator[tuple[float, Draft]]
MOST_CHOICES = 12  # labels to try in one place


def edits(draft: Draft, fit: Fit, target: Target, punctuation_only: bool) -> Edits:
    """The drafts one edit away that could have fewer faults."""
    if fit.faults >= WRONG_COUNT or fit.misranked:
        yield from _punctuation(draft, target)
    if punctuation_only:
        return
    if fit.faults >= WRONG_COUNT:
        yield from _whole_operands(draft, target)
        return
    labels = _labels_in(draft, target)
    suspects = [n for n, axes in enumerate(draft.operands) if fit.disputed.intersection(axes)]
    everyone = range(len(draft.operands)) if len(draft.operands) <= MOST_CHOICES else range(0)
    if fit.misranked:
        yield from _ranks(draft, fit, target, labels)
    elif fit.disputed or not fit.faults:
        for position in suspects or everyone:
            yield from _reorderings(draft, position)
    if not fit.misranked:
        yield from _result_labels(draft, fit, target, labels)
        for position in everyone if fit.unknown and everyone else suspects:
            yield from _relabellings(draft, position, fit, target, labels)
    if fit.misranked or fit.disputed or not fit.faults:
        for one, other in combinations(everyone or [*suspects, *fit.misranked], 2):
            swapped = draft.with_operand(one, draft.operands[other])
            yield 1.0, swapped.with_operand(other, draft.operands[one])


def _punctuation(draft: Draft, target: Target) -> Edits:
    """A comma or the arrow is missing, surplus or misplaced."""
    operands, shapes = draft.operands, target.shapes or ()
    if target.style.spelling == "formula":
        return
    axes, ends = tuple(chain(*operands)), [0, *accumulate(map(len, shapes))]
    if len(axes) == ends[-1] or (len(axes) > ends[-1] and draft.result is None):
        dealt = tuple(axes[start:stop] for start, stop in pairwise(ends))
        yield 0.5, Draft(dealt, axes[ends[-1] :] or draft.result)
    if draft.result is None:
        last = operands[-1]
        for cut in range(1, len(last)):
            yield 0.6, Draft((*operands[:-1], last[:cut]), last[cut:])
        if len(operands) > len(shapes):
            yield 0.6, Draft(operands[:-1], last)
    for position, pattern in enumerate(operands):
        for cut in range(1, len(pattern)) if len(operands) < len(shapes) else ():
            yield 0.6, draft.with_operand(position, pattern[:cut], pattern[cut:])
        if len(operands) > len(shapes) and position:
            joined = draft.with_operand(position - 1, operands[position - 1] + pattern)
            yield 0.8, joined.with_operand(position)


def _whole_operands(draft: Draft, target: Target) -> Edits:
    """The spec has a pattern too many, or none for one of the operands."""
    shapes = list(target.shapes or ())
    if target.style.spelling == "formula":
        return
    if len(draft.operands) > len(shapes):
        yield from ((1.0, draft.with_operand(n)) for n in reversed(range(len(draft.operands))))
        return
    labels = _labels_in(draft, target)
    uses = Counter(chain(*draft.operands, draft.result or ()))
    for position in reversed(range(len(shapes))[-MOST_CHOICES:]):
        others = target.fit_operands(draft.operands, shapes[:position] + shapes[position + 1 :])
        if others.faults:
            continue
        # A label that is written only once is waiting for a partner.
        waiting = sorted(labels, key=lambda label: uses[label])
        fresh = _fresh(labels, len(shapes[position]))
        choices = (
            [*(x for x in waiting if others.sizes.get(x, size) == size), new]
            for size, new in zip(shapes[position], fresh, strict=False)
        )
        distinct = (x for x in islice(product(*choices), 500) if len(set(x)) == len(x))
        for pattern in islice(distinct, 40):
            operands = (*draft.operands[:position], pattern, *draft.operands[position:])
            yield 1.0 + 0.02 * _crossings(pattern, labels), Draft(operands, draft.result)


def _ranks(draft: Draft, fit: Fit, target: Target, labels: list[str]) -> Edits:
    """A label was forgotten or is surplus, in one operand or throughout."""
    position, lacking = next(iter(fit.misranked.items()))
    pattern = draft.operands[position]
    if lacking < 0:
        for place, axis in enumerate(pattern):
            if target.style.labels(axis):
                *operands, result = (_without(p, axis) for p in (*draft.operands, draft.result))
                yield 0.9 + 0.1 * bool(place), Draft(tuple(operands), draft.result and result)
                yield 1.0, draft.with_operand(position, pattern[:place] + pattern[place + 1 :])
        return
    (new,) = _fresh(labels, 1, "b" if max(map(len, labels), default=1) == 1 else "batch")
    result = target.style.result_of(draft)
    for axis in (new, "...") if lacking > 1 else (new,):
        for place in range(len(pattern) + 1 if axis == new else 1):
            yield from _everywhere(draft, axis, place, fit, result)
    for label, place in product(_choices(position, fit, target, labels), range(len(pattern) + 1)):
        longer = draft.with_operand(position, _inserted(pattern, place, label))
        yield 1.0 + 0.02 * _crossings(longer.operands[position], labels), longer


def _everywhere(draft: Draft, axis: str, place: int, fit: Fit, result: Pattern) -> Edits:
    """One new axis, at one place in each operand that lacks one, and in the result."""
    short = {position for position, lacking in fit.misranked.items() if lacking > 0}
    operands = tuple(
        _inserted(pattern, place, axis) if position in short else pattern
        for position, pattern in enumerate(draft.operands)
    )
    yield 1.0 + 0.1 * bool(place), Draft(operands, _inserted(result, place, axis))


def _reorderings(draft: Draft, position: int) -> Edits:
    """Two axes changed places, one moved, or all are in reverse."""
    pattern = draft.operands[position]
    for one, other in combinations(range(len(pattern)), 2):
        axes = list(pattern)
        axes[one], axes[other] = axes[other], axes[one]
        yield 0.9 + 0.1 * (other > one + 1), draft.with_operand(position, tuple(axes))
    yield 1.2, draft.with_operand(position, pattern[::-1])
    for one, other in permutations(range(len(pattern)), 2):
        moved = _inserted(pattern[:one] + pattern[one + 1 :], other, pattern[one])
        yield 1.2, draft.with_operand(position, moved)


def _relabellings(
    draft: Draft, position: int, fit: Fit, target: Target, labels: list[str]
) -> Edits:
    """One axis of an operand has the wrong label, as when a repeated one reads a diagonal."""
    pattern, choices = draft.operands[position], _choices(position, fit, target, labels)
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
        yield 1.3, Draft(draft.operands, _without(result, old))


def _choices(position: int, fit: Fit, target: Target, labels: list[str]) -> list[str]:
    """The labels that could be on an axis of this operand, and a new one."""
    shape = target.shapes[position] if target.shapes else ()
    possible = (x for x in labels if x not in fit.sizes or fit.sizes[x] in shape)
    known = dict.fromkeys((*fit.unknown, *sorted(fit.disputed & {*labels}), *possible))
    return [*islice(known, MOST_CHOICES), *_fresh(labels, 1)]


def _labels_in(draft: Draft, target: Target) -> list[str]:
    axes = chain(*draft.operands, draft.result or ())
    return list(dict.fromkeys(label for axis in axes for label in target.style.labels(axis)))


def _fresh(labels: list[str], number: int, first: str = "") -> list[str]:
    """Unused labels, going on through the alphabet from the last one."""
    start = string.ascii_letters.find(labels[-1]) + 1 if labels else 8
    names = (first, *string.ascii_letters[start:26], *string.ascii_letters, *"αβγδεζηθ")
    return [name for name in dict.fromkeys(names) if name and name not in labels][:number]


def _alike(one: str, other: str) -> float:
    """A discount for labels that are nearly the same word, or one letter in two cases."""
    ratio = SequenceMatcher(None, one.lower(), other.lower()).ratio()
    return 0.6 * ratio if ratio > 0.6 else 0.0


def _crossings(pattern: Pattern, labels: list[str]) -> int:
    """How many neighbours are not in the order in which the spec first names them."""
    places = [labels.index(axis) for axis in pattern if axis in labels]
    return sum(one > other for one, other in pairwise(places))


def _inserted(pattern: Pattern, place: int, axis: str) -> Pattern:
    return (*pattern[:place], axis, *pattern[place:])


def _without(pattern: Pattern | None, axis: str) -> Pattern:
    return tuple(other for other in pattern or () if other != axis)
