"""Prove two sides equal, test them, or find where they part and what would mend that."""

from __future__ import annotations

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.equivalence.differences import Difference, Pair
from tensorlab.equivalence.edits import edits, rescaled
from tensorlab.equivalence.parting import SourceLine, lines_of, unsettled
from tensorlab.equivalence.proof import proved_equal
from tensorlab.equivalence.resizing import Axes, Resizer, by_size, cells, resized
from tensorlab.equivalence.sides import Arrays, Text
from tensorlab.equivalence.trials import Shapes, Trials
from tensorlab.explore.typed_line import input_names
from tensorlab.notation.text import edited

MOST_TESTED = 30_000_000  # cells
MOST_STAGES_BOUND = 2_000  # over all the edits that are tried
MOST_NUMBERS = 24
LONGEST_AXIS = 130  # that is tried, in case a number in the text is a position on it


class Edit(NamedTuple):
    line: SourceLine
    new: str  # the line
    spec: str  # the whole side, with that line


@dataclass(frozen=True)
class Outcome:
    proved: bool = False
    trials: int = 0  # that both sides ran
    difference: Difference | None = None  # the smallest
    hidden_by: str = ""  # "values" or "sizes", if they agree on the arguments that were given
    lines: Sequence[SourceLine] = ()  # where each side parts from the other
    edit: Edit | None = None
    # If they are the same: other shapes, or the given values, on which they still differ.
    elsewhere: Shapes | None = None
    overflows: bool = False
    which: int = 0  # of several results


def compared(
    pair: Pair,
    given: Arrays,
    numbers: Sequence[float],
    any_sizes: bool,
    editable: Sequence[int] = (1, 0),
    positive: Collection[int] = (),
) -> Outcome:
    """`numbers` are in the sides' code. With `any_sizes`, the given shapes are only an example.

    Most of the time goes into trying edits, to the `editable` sides in turn.
    """
    shapes = tuple(x.shape for x in given)
    if cells(shapes) > MOST_TESTED:
        raise TensorlabError(
            f"The arguments have {cells(shapes):,} cells, too many to try again and again. "
            "Give smaller shapes."
        )
    trials = Trials(given, _bounds(pair, given), (), positive=positive)
    ordinary = trials.ordinary(shapes)
    texts = _texts(pair, ordinary)
    known = {*numbers, *(n for x in texts if x for n in x.numbers(ordinary))}
    usable = sorted((n for n in known if 0 < abs(n) < 1e15), key=abs)
    trials = replace(trials, numbers=usable[:MOST_NUMBERS])
    resizer, outcome = Resizer(pair, trials), Outcome(_proved(texts, ordinary))
    found = None
    if not outcome.proved:
        found, count = pair.difference(given), 0
        outcome = Outcome(hidden_by="values" * (found is None))
        for arrays in () if found else trials.on(shapes):
            count += 1
            if found := pair.difference(arrays):
                break
        outcome = replace(outcome, trials=count + 1)
    small = resizer.smaller(shapes)
    ties = {size: resizer.tied(small, size) for size in by_size(small)}
    if found is None:
        found, elsewhere = _on_other_shapes(resizer, small, ties, any_sizes)
        if found is None and any_sizes:
            found = next(pair.differences(_on_long_axes(trials, small, ties, texts)), None)
        if found is None:
            return Outcome(
                outcome.proved,
                outcome.trials,
                None,
                "",
                (),
                None,
                elsewhere,
                _overflows(pair, given),
            )
        outcome = replace(outcome, hidden_by="sizes")
    elif small != shapes:
        found = next((x for x in resizer.differences(small) if x.kind == found.kind), found)
    groups = dict.fromkeys(itertools.chain(by_size(small).values(), *ties.values()))
    smallest = resizer.shrunk(found, list(groups))
    lines, edit = _blame(pair, trials, found, smallest, editable)
    return Outcome(False, outcome.trials, smallest, outcome.hidden_by, lines, edit)


def _bounds(pair: Pair, given: Arrays) -> list[int | None]:
    """Whole numbers are positions if a side refuses a large one. This is how far they can go."""

    def accepted(place: int, value: int) -> bool:
        arrays = [np.full_like(x, value) if n == place else x for n, x in enumerate(given)]
        return pair.accepts(tuple(arrays))

    sizes, bounds = (
        sorted({size for x in given for size in x.shape}, reverse=True),
        list[int | None](),
    )
    for n, x in enumerate(given):
        if x.dtype.kind not in "iu" or accepted(n, min(np.iinfo(x.dtype).max, 1_000_003)):
            bounds.append(None)
            continue
        least = int(x.max(initial=0)) + 1
        fitting = (size for size in sizes if least < size <= np.iinfo(x.dtype).max)
        bounds.append(next((size for size in fitting if accepted(n, size - 1)), least))
    return bounds


def _texts(pair: Pair, arrays: Arrays) -> list[Text | None]:
    return [pair.first.as_text(arrays), pair.second.as_text(arrays)]


def _proved(texts: Sequence[Text | None], arrays: Arrays) -> bool:
    if not (texts[0] and texts[1]):
        return False
    ours, theirs = (x.operation(arrays).program for x in (texts[0], texts[1]))
    names = [texts[0].meanings(arrays), texts[1].meanings(arrays)]
    return proved_equal(ours, theirs, names)


def _overflows(pair: Pair, given: Arrays) -> bool:
    results = pair.results(given)
    return results is not None and bool((np.isfinite(results[0]) != np.isfinite(results[1])).any())


def _on_other_shapes(
    resizer: Resizer, shapes: Shapes, ties: dict[int, list[Axes]], any_sizes: bool
) -> tuple[Difference | None, Shapes | None]:
    """A difference that equal sizes hid, or else shapes on which a number in one is out of date.

    It is the first if they agree when axes of one size grow together, and not when some grow alone.
    """
    elsewhere = None
    for size, together in by_size(shapes).items():
        other = resizer.other_size(shapes, size)
        for axes in ties[size]:
            if found := next(resizer.differences(grown := resized(shapes, axes, other)), None):
                evenly = resized(shapes, together, other)
                equal = size > 1 and resizer.runs(evenly) and not any(resizer.differences(evenly))
                if equal or any_sizes:
                    return found, None
                elsewhere = elsewhere or grown
    return None, elsewhere


def _on_long_axes(
    trials: Trials, shapes: Shapes, ties: dict[int, list[Axes]], texts: Sequence[Text | None]
) -> Iterator[Arrays]:
    """A mask such as `k > q - 20` does nothing until its axes are longer than that."""
    written = (int(n) for x in texts if x for n in re.findall(r"(?<![\w.])\d{1,3}\b", x.text))
    size = 2 + max(n for n in (2, *written) if n <= LONGEST_AXIS - 2)
    groups = [axes for old, tied in ties.items() if old < size for axes in tied]
    for chosen in (x for many in (1, 2) for x in itertools.combinations(groups, many)):
        if cells(grown := resized(shapes, sum(chosen, ()), size)) <= 4 * LONGEST_AXIS**2:
            yield trials.ordinary(grown)


def _blame(
    pair: Pair, trials: Trials, found: Difference, smallest: Difference, editable: Sequence[int]
) -> tuple[list[SourceLine], Edit | None]:
    """On values with no coincidence among them, if those show the difference too."""
    shapes = tuple(x.shape for x in found.arrays)
    ordinary = trials.ordinary(shapes)
    first, second = _texts(pair, ordinary)
    signed = tuple(x * 4 - 2 if x.dtype.kind in "fc" else x for x in ordinary)
    witness = next(pair.differences([ordinary, tuple(map(np.asarray, signed))]), found)
    if first and second:
        suspects = unsettled([first, second], witness.arrays)
        lines = [x[0] for x in suspects]
    else:
        suspects, lines = [lines_of(x, ordinary) if x else [] for x in (first, second)], []
    for n in editable:
        side, rival = (second, first) if n else (first, second)
        target = pair.second if n == 0 else pair.first
        tries = _candidates(side, rival, suspects[n], suspects[1 - n], witness, n) if side else ()
        for edit, mended in tries:
            attempt = replace(pair, first=target, second=mended)
            any_shape = not mended.places
            if mended.is_copy_of(target) or _mends(attempt, trials, witness, smallest, any_shape):
                return lines, edit
    return lines, None


def _candidates(
    side: Text,
    rival: Text | None,
    suspects: Sequence[SourceLine],
    theirs: Sequence[SourceLine],
    witness: Difference,
    place: int,
) -> Iterator[tuple[Edit, Text]]:
    """The side with one line changed, from the first line that could be at fault."""
    operation = side.operation(witness.arrays)
    text = operation.typed.text if operation.typed else side.text
    named = dict(zip(input_names(text), side.operands, strict=True))
    factor = np.nan
    if witness.cell is not None and all(x.dtype.kind != "c" for x in witness.results):
        with np.errstate(all="ignore"):
            ours, other = (np.float64(witness.results[n][witness.cell]) for n in (place, 1 - place))
            factor = float(other / ours)
    own_lines = lines_of(side, witness.arrays)

    room = max(MOST_STAGES_BOUND // (2 + len(operation.program.stages)), 20)

    def changes() -> Iterator[tuple[SourceLine, str]]:
        # A line of the other side is a small edit only where this side has more than that line.
        borrowed = [x.text for x in theirs[:2]] if own_lines[1:] else []
        for line in suspects:
            small = edits(line.text, text, rival.text if rival else "")
            scaled = itertools.islice(rescaled(line.text, factor), room // 4)
            tries = (*itertools.islice(small, room // 2), *scaled, *borrowed)
            yield from ((line, x) for x in tries if x != line.text)

    for line, new in itertools.islice(changes(), room):
        spec = edited(text, (line.span, new))
        names = input_names(spec) if "[" in spec or operation.typed else list(named)
        if names and named.keys() >= {*names}:
            mended = Text(side.name, spec, side.options, [named[x] for x in names], side.places)
            yield Edit(line, new, spec), mended


def _mends(
    attempt: Pair, trials: Trials, witness: Difference, smallest: Difference, any_shape: bool
) -> bool:
    """A text must also agree on the given shapes. What was lifted holds only for its own."""
    if (got := attempt.second.outcome(witness.arrays)) is None:
        return False
    if not any(
        x.shape == got.shape and np.allclose(got, x, 1e-3, 1e-6, True) for x in witness.results
    ):
        return False
    cases = [witness.arrays, *[smallest.arrays, trials.given] * any_shape]
    return all(attempt.results(x) and not attempt.difference(x) for x in cases) and not any(
        attempt.differences(trials.on(tuple(x.shape for x in witness.arrays)))
    )
