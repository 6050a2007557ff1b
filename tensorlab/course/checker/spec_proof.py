"""Hold a spec to a Goal: prove them equal, or find the smallest operands that tell them apart."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.course.checker.goal import Case, Goal
from tensorlab.course.checker.spec_answer import SpecAnswer
from tensorlab.course.checker.verdict import Comparison, values
from tensorlab.equivalence.differences import Pair
from tensorlab.equivalence.sides import Arrays, Required, Side
from tensorlab.equivalence.trials import Trials, counting
from tensorlab.notation.bind import Binding

# Work is counted in cases and not in seconds, so that one answer always gets one verdict.
MOST_CASES = 1000
MOST_SIZINGS = 500
MOST_TESTED = 100  # of those cases; in the others, the two are proved equal


def proved(goal: Goal, answer: SpecAnswer) -> SpecAnswer | None:
    """The answer with any sizes that it left open, if it then equals the solution on all shapes."""
    for sized in sizings(goal, answer, goal.huge[0]):
        if all(_same(sized, case) for case in goal.huge) and not _first_difference(
            goal, sized, goal.edges
        ):
            return sized
    return None


def counterexample(goal: Goal, answer: SpecAnswer) -> Comparison | None:
    return _first_difference(goal, best_sized(goal, answer), islice(goal.small(), MOST_CASES))


def example(goal: Goal, faulty: Sequence[SpecAnswer] = ()) -> Comparison:
    """The solution on one-digit numbers, beside a faulty spec if its readings are given."""
    case, draw = goal.example, random.Random(0)
    digits = [digit for _ in range(1 + case.cells // 9) for digit in draw.sample(range(1, 10), 9)]
    arrays = dict(zip(case.shapes, counting(_sizes(case), digits), strict=True))
    wanted = goal.solution.operation(case.binding, arrays)
    got = _outcome(best_sized(goal, meant(goal, faulty)), case, arrays) if faulty else None
    return Comparison(arrays, wanted, got)


def meant(goal: Goal, readings: Sequence[SpecAnswer]) -> SpecAnswer:
    """The reading that runs, or else the one that is nearest to the operands' ranks."""
    shapes = goal.example.shapes

    def sense(reading: SpecAnswer) -> tuple[bool, int]:
        misfit = sum(abs(len(x.axes) - len(shapes[x.name].sizes)) for x in reading.spec.operands)
        return any(sizings(goal, reading, goal.example)), -misfit

    return max(readings, key=sense)


def sizings(goal: Goal, answer: SpecAnswer, case: Case) -> Iterator[SpecAnswer]:
    """The ways in which it runs, with each size that it leaves open taken from the solution."""
    waiting = [answer]
    for _ in range(MOST_SIZINGS):
        if not waiting:
            return
        reading = waiting.pop()
        if isinstance(outcome := _bound(reading, case), Binding):
            # A size that leaves some label nothing to do only hides a label too many.
            if not reading.borrowed or all(outcome.sizes[x] > 1 for x in reading.open_labels):
                yield reading
            continue
        for label in reading.unsized(outcome):
            lent = ({**reading.borrowed, label: source} for source in goal.solution.open_labels)
            waiting += (replace(reading, borrowed=borrowed) for borrowed in lent)


def best_sized(goal: Goal, answer: SpecAnswer) -> SpecAnswer:
    """With the sizes that its author most likely meant: those that give the wanted shape."""
    case = goal.huge[0]

    def nearness(reading: SpecAnswer) -> tuple[bool, bool]:
        got, wanted = reading.bound(case.shapes, case.binding.sizes).shape, case.binding.shape
        return got.sizes == wanted.sizes, sorted(got.sizes) == sorted(wanted.sizes)

    return max(sizings(goal, answer, case), key=nearness, default=answer)


def _bound(answer: SpecAnswer, case: Case) -> Binding | TensorlabError:
    try:
        binding = answer.bound(case.shapes, case.binding.sizes)
        answer.program(binding)
    except TensorlabError as error:
        return error
    return binding


def _same(answer: SpecAnswer, case: Case) -> bool:
    if not isinstance(binding := _bound(answer, case), Binding):
        return False
    return not other_rows(case.binding, binding) and case.form.equals(answer.program(binding))


def other_rows(wanted: Binding, got: Binding) -> bool:
    """Whether both results have rows, and deal their axes into them differently."""
    return len({wanted.shape.row_ranks, got.shape.row_ranks} - {None}) > 1


@dataclass(eq=False)
class _InCase(Side):
    """A spec on one case's shapes. A result that is too large to show counts by its shape alone."""

    name: str
    spec: SpecAnswer
    case: Case
    epsilon: float = 0

    def run(self, arrays: Arrays) -> np.ndarray:
        binding = self.spec.bound(self.case.shapes, self.case.binding.sizes)
        if other_rows(self.case.binding, binding):
            raise TensorlabError("The result has other rows.")
        operation = self.spec.operation(binding, dict(zip(self.case.shapes, arrays, strict=True)))
        found = values(operation)
        return np.broadcast_to(0, operation.program.result.shape) if found is None else found

    def as_text(self, arrays: Arrays) -> None:
        return None


def _first_difference(goal: Goal, answer: SpecAnswer, cases: Iterable[Case]) -> Comparison | None:
    for case in islice((x for x in cases if not _same(answer, x)), MOST_TESTED):
        sides = _InCase("wanted", goal.solution, case), Required(_InCase("yours", answer, case))
        given = tuple(np.zeros(shape, int) for shape in _sizes(case))
        trials = Trials(given, [None] * len(given), (), counts_from=2)  # a 1 would hide a factor
        if found := next(Pair(*sides, 0).differences(trials.on(_sizes(case), False)), None):
            arrays = dict(zip(case.shapes, found.arrays, strict=True))
            wanted = goal.solution.operation(case.binding, arrays)
            return Comparison(arrays, wanted, _outcome(answer, case, arrays))
    return None


def _outcome(
    answer: SpecAnswer, case: Case, arrays: dict[str, np.ndarray]
) -> Operation | TensorlabError:
    binding = _bound(answer, case)
    return answer.operation(binding, arrays) if isinstance(binding, Binding) else binding


def _sizes(case: Case) -> tuple[tuple[int, ...], ...]:
    return tuple(shape.sizes for shape in case.shapes.values())
