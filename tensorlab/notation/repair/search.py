"""Search outward from a failing spec, cheapest edits first, for specs that fit."""

import heapq
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, islice
from typing import NamedTuple

from tensorlab.common.errors import TensorlabError
from tensorlab.notation.parse import read, read_alone
from tensorlab.notation.repair.draft import Draft
from tensorlab.notation.repair.edits import edits
from tensorlab.notation.repair.fit import WRONG_COUNT, Fit, Target
from tensorlab.notation.repair.lenient import lenient_readings
from tensorlab.notation.spec import Shape
from tensorlab.notation.text import clean

MOST_SUGGESTIONS = 5
MOST_COST = 3.2  # of the edits and the oddness together; further away is another spec
MARGIN = 0.8  # a repair this much worse than the best one is not worth reading
# Work is counted in axes looked at, not in seconds, so that the same call gets the same answer.
QUICK_BUDGET, FULL_BUDGET = 20_000, 400


class Candidate(NamedTuple):
    score: float
    draft: Draft
    target: Target


def repairs(
    text: str, shapes: Sequence[Shape] | None, sizes: Mapping[str, int] | None = None
) -> list[str]:
    """Specs near the text that fit the shapes, or that are valid if there are none; best first."""
    text, found, meanings = clean(text), dict[str, float](), set()
    candidates = sorted(_candidates(text, shapes, sizes or {}), key=lambda x: x.score)
    for score, draft, target in candidates[: max(2, FULL_BUDGET // _length(text))]:
        if len(found) == MOST_SUGGESTIONS or score > min(found.values(), default=score) + MARGIN:
            break
        spec, meaning = target.style.write(draft), _meaning(draft, target)
        if _hides_a_mismatch(draft, target, text):
            continue
        if meaning not in meanings and spec != text and fits(spec, shapes, sizes):
            meanings.add(meaning)
            found.setdefault(spec, score)
    return list(found)


def fits(spec: str, shapes: Sequence[Shape] | None, sizes: Mapping[str, int] | None) -> bool:
    try:
        read_alone(spec, sizes) if shapes is None else read(spec, shapes, sizes)
    except TensorlabError:
        return False
    return True


def _candidates(
    text: str, shapes: Sequence[Shape] | None, given: Mapping[str, int]
) -> Iterator[Candidate]:
    """The drafts with no fault. One with faults is edited further if it has fewer than before."""
    queue, tickets, best = [], count(), MOST_COST
    for cost, draft, style, far_fetched in lenient_readings(text, shapes is not None):
        target = Target(style, _per_pattern(style.names[:-1], shapes), given)
        fit = target.fit(draft)
        if not fit.faults and fits(style.write(draft), shapes, given):
            best = min(best, score := cost + min(target.oddness(draft, fit), 1 + cost))
            yield Candidate(score, draft, target)
        else:
            queue.append((0.0, fit.faults, next(tickets), cost, draft, fit, target, far_fetched))
    heapq.heapify(queue)
    budget, seen = max(30, QUICK_BUDGET // _length(text)), dict[object, float]()
    while queue and budget > 0:
        _, _, _, spent, parent, was, target, far_fetched = heapq.heappop(queue)
        if spent + 0.9 > min(best + MARGIN, MOST_COST):
            continue
        usual = min(1.0, 0.2 * len(parent.operands))  # a longer spec has more that looks odd
        for cost, draft in islice(edits(parent, was, target, far_fetched), budget):
            budget, cost = budget - 1, cost + spent
            if draft == parent or seen.get((draft, id(target)), MOST_COST) <= cost:
                continue
            seen[draft, id(target)] = cost
            fit = target.fit(draft)
            if not fit.faults and (score := cost + target.oddness(draft, fit)) < MOST_COST + usual:
                best = min(best, score) if was.faults else best
                yield Candidate(score, draft, target)
            elif 0 < fit.faults < was.faults and not _is_a_guess(parent, was, draft, fit):
                entry = (cost, fit.faults, next(tickets), cost, draft, fit, target, far_fetched)
                heapq.heappush(queue, entry)


def _is_a_guess(parent: Draft, was: Fit, draft: Draft, fit: Fit) -> bool:
    """Whether it has the right number of operands only by losing, inventing or maiming one.

    With more edits on top of that, it would be just some other spec.
    """
    lost = len(draft.operands) < len(parent.operands)
    invented = sum(map(len, draft.operands)) > sum(map(len, parent.operands))
    return was.faults >= WRONG_COUNT > fit.faults and (lost or invented or bool(fit.misranked))


def _hides_a_mismatch(draft: Draft, target: Target, text: str) -> bool:
    """`il,jk->ik` fits any two matrices, but only as it gives up the pairing that was asked for."""
    *operands, result = (
        {label for axis in pattern for label in target.style.labels(axis)}
        for pattern in (*draft.operands, target.style.result_of(draft))
    )
    readers = Counter(label for labels in operands for label in labels)
    lone = [{x for x in labels - result if readers[x] == 1} for labels in operands]
    typed = Counter(re.findall(target.style.label, text))
    return sum(map(bool, lone)) > 1 and any(typed[x] != 1 for labels in lone for x in labels)


def _per_pattern(
    names: Sequence[str], shapes: Sequence[Shape] | None
) -> list[tuple[int, ...]] | None:
    """In a formula, a name that is repeated is one operand."""
    if shapes is None:
        return None
    if len(set(names)) != len(shapes):
        return [shape.sizes for shape in shapes]
    shape_of = dict(zip(dict.fromkeys(names), shapes, strict=True))
    return [shape_of[name].sizes for name in names]


def _meaning(draft: Draft, target: Target) -> object:
    """Equal for drafts that differ only in the names of their labels."""
    places: dict[str, int] = {}
    return tuple(
        tuple(places.setdefault(axis, len(places)) for axis in target.style.stored(pattern))
        for pattern in (*draft.operands, target.style.result_of(draft))
    )


def _length(text: str) -> int:
    """Roughly how many axes the text has."""
    return max(10, len(text) if " " not in text else len(text) // 3)
