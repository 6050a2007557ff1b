"""Edits that change where operands begin and end, or how many there are."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, chain, combinations, islice, pairwise, product

from tensorlab.notation.repair.draft import Draft, Edits, Pattern, new_labels
from tensorlab.notation.repair.fit import Sizes, Target

MOST_WAYS = 40  # to deal out the axes, or to label one operand


def punctuation(draft: Draft, target: Target) -> Edits:
    """A comma or the arrow is missing, surplus or misplaced."""
    operands, shapes = draft.operands, target.shapes or ()
    if target.style.spelling == "formula":
        return
    axes, ends = tuple(chain(*operands)), [*accumulate(map(len, shapes))]
    if len(axes) == ends[-1] or (len(axes) > ends[-1] and draft.result is None):
        yield 0.5, Draft(_cut(axes, ends), axes[ends[-1] :] or draft.result)
    elif "..." in axes and len(operands) > len(shapes) + 1:  # the ranks cannot say where to cut
        for cuts in islice(combinations(range(1, len(axes)), len(shapes) - 1), MOST_WAYS):
            yield 0.6, Draft(_cut(axes, [*cuts, len(axes)]), draft.result)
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


def whole_operands(draft: Draft, target: Target) -> Edits:
    """The spec has a pattern too many, or none for one of the operands."""
    shapes = list(target.shapes or ())
    if target.style.spelling == "formula":
        return
    if len(draft.operands) > len(shapes):
        fewer = map(draft.with_operand, reversed(range(len(draft.operands))))
        result = target.style.result_of(draft)
        yield from ((1.0, x) for x in fewer if target.style.result_of(x) == result)
        return
    uses = Counter(chain(*draft.operands, draft.result or ()))
    # A label that is written only once is waiting for a partner.
    labels = sorted(target.style.labels_in(draft), key=lambda label: uses[label])
    for position in reversed(range(len(shapes))[-MOST_WAYS:]):
        others = target.fit_operands(draft.operands, shapes[:position] + shapes[position + 1 :])
        if others.faults:
            continue
        shape = shapes[position]
        for dotted in range(len(shape) + 1) if "..." in uses else [0]:
            for pattern in islice(_patterns(shape[dotted:], labels, others.sizes), MOST_WAYS):
                if pattern and not any(uses[label] for label in pattern):
                    continue  # an operand that meets no other would only be summed on its own
                pattern = ("...",) * bool(dotted) + pattern
                operands = (*draft.operands[:position], pattern, *draft.operands[position:])
                cost = 1.0 + 0.3 * ("..." in uses and not dotted)
                yield cost, Draft(operands, draft.result)
                # One more link in a chain: its far end takes the place of the near one.
                result = draft.result or ()
                near, far = [x for x in pattern if x in result], [x for x in pattern if not uses[x]]
                if len(near) == len(far) == 1:
                    yield 1.2, Draft(operands, tuple(far[0] if x in near else x for x in result))


def _patterns(shape: Sizes, labels: list[str], sizes: Mapping[str, int]) -> Iterator[Pattern]:
    """Ways to label a shape. A label that has the size comes before one whose size is open."""
    unplaced, unused = [x for x in labels if x not in sizes], new_labels(labels, len(shape))
    choices = ([*(x for x in labels if sizes.get(x) == size), *unplaced, ""] for size in shape)
    for choice in islice(product(*choices), 50 * MOST_WAYS):
        new = iter(unused)
        pattern = tuple(label or next(new, "") for label in choice)
        if len(set(pattern) - {""}) == len(pattern) and set(unplaced).issubset(pattern):
            yield pattern


def _cut(axes: Pattern, ends: Sequence[int]) -> tuple[Pattern, ...]:
    return tuple(axes[start:stop] for start, stop in pairwise([0, *ends]))
