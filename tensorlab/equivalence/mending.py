"""Where two sides that differ part, and a change to one line after which they agree."""

import difflib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tensorlab.equivalence.comparing import Edit, Outcome
from tensorlab.equivalence.differences import Difference, Pair
from tensorlab.equivalence.edits import edits, rescaled
from tensorlab.equivalence.parting import SourceLine, lines_of, unsettled
from tensorlab.equivalence.sides import Arrays, Text
from tensorlab.equivalence.trials import Trials, shapes_of
from tensorlab.explore.typed_line import input_names
from tensorlab.notation.text import edited

MOST_STAGES_BOUND = 2_000  # over all the edits that are tried
BINDING = 30_000  # terms that run in the time that it takes to bind one stage
NEARLY_ALIKE = 0.9  # the share of their characters that two lines have in common


def blamed(pair: Pair, outcome: Outcome, editable: Sequence[int] = (1, 0)) -> Outcome:
    """With its lines, and with an edit to the first of the `editable` sides that has one."""
    if not ((smallest := outcome.difference) and outcome.found):
        return outcome
    # Values with no coincidence among them are best, if those show the difference too.
    trials = outcome.trials
    generic = [*trials.generic(shapes_of(outcome.found.arrays))]
    witness = next(pair.differences(generic), outcome.found)
    first, second = texts = pair.texts(generic[0])
    if first and second:
        suspects = unsettled([first, second], witness.arrays)
        ours, theirs = lines = [x[0] for x in suspects]
        # Programs that go about it in other ways have no counterparts from their first lines on.
        if ours.buffer.name == theirs.buffer.name or ours.buffer.size == theirs.buffer.size:
            outcome = replace(outcome, lines=lines)
    else:
        suspects, lines = [lines_of(x, generic[0]) if x else [] for x in texts], []
    for n in editable:
        side, rival, target = texts[n], texts[1 - n], pair.first if n else pair.second
        tries = _candidates(side, rival, suspects[n], suspects[1 - n], witness, n) if side else ()
        for edit, mended in tries:
            attempt = replace(pair, first=target, second=mended)
            # What was lifted holds only for its own shapes.
            others = [] if mended.places else [smallest.arrays, trials.given]
            if mended.is_copy_of(target) or (
                _gives(mended, witness.arrays, witness.results[1 - n])
                and _agree(attempt, [witness.arrays, *others], trials)
            ):
                shown = lines if edit.line in lines else outcome.lines
                return replace(outcome, lines=shown, edit=edit)
    return outcome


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

    effort = 2 + side.stages(witness.arrays) + side.work(witness.arrays) // BINDING
    room = max(MOST_STAGES_BOUND // effort, 20)

    def changes() -> Iterator[tuple[SourceLine, str]]:
        # A line of the other side is a small edit only where this side has more than that line.
        borrowed = [x.text for x in theirs[:2]] if own_lines[1:] else []
        for line in suspects:
            small = edits(line.text, text, rival.text if rival else "")
            scaled = itertools.islice(rescaled(line.text, factor), room // 4)
            near = difflib.get_close_matches(line.text, borrowed, cutoff=NEARLY_ALIKE)
            tries = itertools.chain(near, itertools.islice(small, room // 2), scaled, borrowed)
            yield from ((line, x) for x in tries if x != line.text)

    for line, new in itertools.islice(changes(), room):
        spec = edited(text, (line.span, new))
        names = input_names(spec) if "[" in spec or operation.typed else list(named)
        if names and named.keys() >= {*names}:
            mended = Text(side.name, spec, side.options, [named[x] for x in names], side.places)
            yield Edit(line, new, spec), mended


def _gives(mended: Text, arrays: Arrays, wanted: np.ndarray) -> bool:
    """Roughly, which rules out most edits in one run."""
    if (got := mended.outcome(arrays)) is None or got.shape != wanted.shape:
        return False
    return np.allclose(got, wanted, 1e-3, 1e-6, equal_nan=True)


def _agree(attempt: Pair, cases: Sequence[Arrays], trials: Trials) -> bool:
    """Both must run on the cases. The trials are on the shapes of the first."""
    agree = ((both := attempt.results(x)) and not attempt.difference(x, both) for x in cases)
    return all(agree) and not any(attempt.differences(trials.on(shapes_of(cases[0]))))
