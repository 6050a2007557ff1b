"""Prove two sides equal, test them, or find the smallest case in which they differ."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.equivalence.differences import Difference, Pair
from tensorlab.equivalence.parting import SourceLine
from tensorlab.equivalence.proof import proved_equal
from tensorlab.equivalence.resizing import Axes, Resizer, by_size, fitted, resized
from tensorlab.equivalence.sides import Arrays
from tensorlab.equivalence.trials import FEW_CELLS, Shapes, Trials, cells, shapes_of

MOST_TESTED = 30_000_000  # cells
MOST_NUMBERS = 24
LONGEST_AXIS = 130  # that is tried, in case a number in the text is a position on it
SAVING = 10  # how many times fewer cells make other shapes worth trying first
LONGEST_TABLE = 4096  # whose end is searched for, if no argument has its length


class Edit(NamedTuple):
    line: SourceLine
    new: str  # the line
    spec: str  # the whole side, with that line


@dataclass(frozen=True)
class Outcome:
    trials: Trials
    proved: bool = False
    agreed: int = 0  # trials on which both sides ran
    refused: int = 0  # those on which one raised an error
    found: Difference | None = None  # on few cells, but with no axis shrunk away
    difference: Difference | None = None  # the smallest
    hidden_by: str = ""  # "values" or "sizes", if they agree on the arguments that were given
    lines: Sequence[SourceLine] = ()  # where each side parts from the other
    edit: Edit | None = None
    # If they are the same: other shapes, or the given values, on which they still differ.
    elsewhere: Shapes | None = None
    overflows: bool = False
    which: int = 0  # of several results

    def joined(self, later: Outcome) -> Outcome:
        """With that for a later result. The whole is known only as well as its least known part."""
        if later.difference:
            return later
        return replace(
            later if self.proved else self,
            elsewhere=self.elsewhere or later.elsewhere,
            overflows=self.overflows or later.overflows,
        )


def compared(
    pair: Pair,
    given: Arrays,
    numbers: Sequence[float],
    any_sizes: bool,
    positive: Collection[int] = (),
) -> Outcome:
    """`numbers` are in the sides' code. With `any_sizes`, the given shapes are only an example."""
    shapes = shapes_of(given)
    if cells(shapes) > MOST_TESTED:
        raise TensorlabError(
            f"The arguments have {cells(shapes):,} cells, too many to try again and again. "
            "Give smaller shapes."
        )
    bounds = [_bound(pair, given, place) for place in range(len(given))]
    trials = Trials(given, bounds, (), positive=positive)
    ordinary = trials.ordinary(shapes)
    texts = [x for x in pair.texts(ordinary) if x]
    known = {*numbers, *(n for x in texts for n in x.numbers(ordinary))}
    usable = sorted((n for n in known if 0 < abs(n) < 1e15), key=abs)
    trials = replace(trials, numbers=usable[:MOST_NUMBERS])
    resizer = Resizer(pair, trials, max((x.stages(ordinary) for x in texts), default=1))
    small = resizer.smaller(shapes)
    outcome = _on_given_shapes(resizer, small)
    ties = {size: resizer.tied(small, size) for size in by_size(small)}
    if (found := outcome.found) is None:
        found, elsewhere = _on_other_shapes(resizer, small, ties, any_sizes, outcome.proved)
        if found is None and any_sizes:
            written = (n for x in texts for n in re.findall(r"(?<![\w.])\d{1,3}\b", x.text))
            offsets = (n for x in texts for n in x.offsets(ordinary))
            longer = _on_long_axes(trials, small, ties, {*known, *offsets, *map(int, written)})
            found = next(pair.differences(longer), None)
        if found is None:
            return replace(outcome, elsewhere=elsewhere, overflows=_overflows(pair, given))
        outcome = replace(outcome, proved=False, hidden_by="sizes")
    elif cells(shapes_of(found.arrays)) > cells(small):
        found = resizer.like(found, small) or found
    groups = dict.fromkeys(itertools.chain(by_size(small).values(), *ties.values()))
    smallest = resizer.smallest(found, list(groups))
    if cells(shapes_of(found.arrays)) > FEW_CELLS:  # some axis has to be long
        pairs = zip(small, shapes_of(smallest.arrays), strict=True)
        found = resizer.like(found, tuple(tuple(map(max, *x)) for x in pairs)) or found
    return replace(outcome, found=found, difference=smallest)


def _bound(pair: Pair, given: Arrays, place: int) -> int | None:
    """Whole numbers are positions if a side refuses a large one. This is how far they can go."""
    if (x := given[place]).dtype.kind not in "iu":
        return None

    def refused(value: int) -> bool:
        filled = np.full_like(x, min(value, np.iinfo(x.dtype).max))
        return not pair.accepts((*given[:place], filled, *given[place + 1 :]))

    if not refused(1_000_003):
        return None
    least = int(x.max(initial=0)) + 1
    sizes = (size for size in reversed(by_size(shapes_of(given))) if size > least)
    bound = next((size for size in sizes if not refused(size - 1)), least)
    if refused(bound) or not refused(LONGEST_TABLE):
        return bound
    return bisect.bisect(range(LONGEST_TABLE), False, bound, key=refused)


def _on_given_shapes(resizer: Resizer, small: Shapes) -> Outcome:
    """Most slips show on generic values at small shapes, which is the quickest thing to try."""
    pair, trials, given = resizer.pair, resizer.trials, resizer.trials.given
    shapes = shapes_of(given)
    shown = _confirmed(pair, trials, trials.generic(small), pair.epsilon)
    if shown and shown.found and _beyond_proof(shown.found, trials):
        return shown
    if _proved(pair, trials.ordinary(shapes)):
        return Outcome(trials, proved=True)
    if small != shapes:  # a mask may need one axis as long as it was given
        longer = (resized(small, axes, size) for size, axes in by_size(shapes).items())
        cheap = (x for x in longer if x != small and cells(x) * SAVING <= cells(shapes))
        cases = itertools.chain(trials.on(small, thorough=False), *map(trials.generic, cheap))
        # Generic values would have shown a number that was rounded to suit a size.
        if shown := _confirmed(pair, trials, cases, epsilon=0):
            return shown
    agreed = refused = 0
    for arrays in itertools.chain([given], trials.on(shapes)):
        if (results := pair.results(arrays)) is None:
            refused += 1
        elif found := pair.difference(arrays, results):
            return Outcome(trials, found=found, hidden_by="values" * (arrays is not given))
        else:
            agreed += 1
    return Outcome(trials, agreed=agreed, refused=refused)


def _confirmed(
    pair: Pair, trials: Trials, cases: Iterable[Arrays], epsilon: float
) -> Outcome | None:
    """A difference in these cases, if there is one on the given shapes too."""
    if (hint := next(pair.differences(cases), None)) is None:
        return None
    shapes = shapes_of(trials.given)
    if shapes_of(hint.arrays) == shapes:
        plain = pair.difference(trials.given)
        return Outcome(trials, found=plain or hint, hidden_by="" if plain else "values")
    hasty = replace(pair, epsilon=epsilon, hasty=True)
    if hasty.difference(trials.given):
        return Outcome(trials, found=hint)
    others = itertools.chain(trials.generic(shapes), map(fitted, [hint.arrays], [shapes]))
    hidden = any(hasty.differences(others))
    return Outcome(trials, found=hint, hidden_by="values") if hidden else None


def _beyond_proof(found: Difference, trials: Trials) -> bool:
    """Whether a difference on generic values stands, whatever a proof would say.

    A proof takes 0 * log(x) and 0 * inf for 0. But whole numbers can tie, and then rounding rules.
    """
    pairs = zip(trials.given, trials.bounds, strict=True)
    return found.kind != "value" or all(x.dtype.kind not in "iu" or bound for x, bound in pairs)


def _proved(pair: Pair, arrays: Arrays) -> bool:
    first, second = pair.texts(arrays)
    if not (first and second):
        return False
    ours, theirs = (x.operation(arrays).program for x in (first, second))
    return proved_equal(ours, theirs, [first.meanings(arrays), second.meanings(arrays)])


def _overflows(pair: Pair, given: Arrays) -> bool:
    results = pair.results(given)
    return results is not None and bool((np.isfinite(results[0]) != np.isfinite(results[1])).any())


def _on_other_shapes(
    resizer: Resizer, shapes: Shapes, ties: dict[int, list[Axes]], any_sizes: bool, proved: bool
) -> tuple[Difference | None, Shapes | None]:
    """A difference that equal sizes hid, or else shapes on which a number in one is out of date.

    It is the first if they agree when axes of one size grow together, and not when some grow alone.
    """
    pair, trials, elsewhere = resizer.pair, resizer.trials, None

    def difference(other: Shapes) -> Difference | None:
        """A proof excuses what happens at a pole, and generic values land on none."""
        every_kind = any_sizes and not proved
        found = (
            resizer.differences(other) if every_kind else pair.differences(trials.generic(other))
        )
        return next(found, None)

    for size, together in by_size(shapes).items():
        other = resizer.other_size(shapes, size)
        for axes in ties[size]:
            if found := difference(grown := resized(shapes, axes, other)):
                evenly = resized(shapes, together, other)
                if any_sizes or (size > 1 and resizer.runs(evenly) and not difference(evenly)):
                    return found, None
                elsewhere = elsewhere or grown
    return None, elsewhere


def _on_long_axes(
    trials: Trials, shapes: Shapes, ties: dict[int, list[Axes]], numbers: Collection[float]
) -> Iterator[Arrays]:
    """A mask such as `k > q - 20` does nothing until its axes are longer than that.

    Each axis also has its turn as the longest.
    """
    size = 2 + int(max(n for n in (2, *ties, *map(abs, numbers)) if n <= LONGEST_AXIS - 2))
    groups = [axes for old, tied in ties.items() if old < size for axes in tied]
    for chosen in (x for many in (1, 2) for x in itertools.combinations(groups, many)):
        if cells(grown := resized(shapes, sum(chosen, ()), size)) <= 4 * LONGEST_AXIS**2:
            yield from trials.generic(grown)
