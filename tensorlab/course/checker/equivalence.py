"""Hold a spec to a Goal: prove them equal, or find the smallest operands that tell them apart."""

import math
import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice, permutations, product

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.codegen.flat import tidied
from tensorlab.common.errors import TensorlabError
from tensorlab.course.checker.goal import Case, Goal
from tensorlab.course.checker.spec_answer import SpecAnswer
from tensorlab.course.checker.verdict import Comparison
from tensorlab.explain.values import result_window
from tensorlab.ir.expression import Access, Op
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Nest
from tensorlab.notation.bind import Binding

# Work is counted in cases and not in seconds, so that one answer always gets one verdict.
EDGE_CASES = 24  # the smallest, where an axis of size 1 can stretch or a window just fits
MOST_CASES = 1000
MOST_SIZINGS = 500
VALUE_TRIALS = 12
MOST_CELLS = 200  # of a result that is worth computing, to show it
Role = tuple[str, str]  # what an address is for, such as ("read", "A")


def proved(goal: Goal, answer: SpecAnswer) -> SpecAnswer | None:
    """The answer with any sizes that it left open, if it then equals the solution on all shapes."""
    for sized in sizings(goal, answer, goal.huge[0]):
        if all(_same(goal, sized, case) for case in goal.huge) and not any(
            _difference(goal, sized, case) for case in islice(goal.small(), EDGE_CASES)
        ):
            return sized
    return None


def counterexample(goal: Goal, answer: SpecAnswer) -> Comparison | None:
    sized = best_sized(goal, answer)
    cases = islice(goal.small(), MOST_CASES)
    return next(filter(None, (_difference(goal, sized, case) for case in cases)), None)


def example(goal: Goal, faulty: Sequence[SpecAnswer] = ()) -> Comparison:
    """The solution on one-digit numbers, beside a faulty spec if its readings are given."""
    case, draw = goal.example, random.Random(0)
    digits = [digit for _ in range(1 + case.cells // 9) for digit in draw.sample(range(1, 10), 9)]
    arrays = _arrays(case, digits)
    wanted = goal.solution.operation(case.binding, arrays)
    got = _outcome(best_sized(goal, meant(goal, faulty)), case, arrays) if faulty else None
    return Comparison(wanted, got)


def meant(goal: Goal, readings: Sequence[SpecAnswer]) -> SpecAnswer:
    """The reading that runs, or else the one that is nearest to the operands' ranks."""
    shapes = goal.example.shapes

    def sense(reading: SpecAnswer) -> tuple[bool, int]:
        misfit = sum(abs(len(x.axes) - len(shapes[x.name].sizes)) for x in reading.spec.operands)
        return any(sizings(goal, reading, goal.example)), -misfit

    return max(readings, key=sense)


def values(operation: Operation) -> np.ndarray | None:
    """The result, unless it is too large to show."""
    result = operation.program.result
    if result.size > MOST_CELLS:
        return None
    return result_window(operation, tuple(map(range, result.shape)))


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


def _same(goal: Goal, answer: SpecAnswer, case: Case) -> bool:
    if not isinstance(binding := _bound(answer, case), Binding):
        return False
    (wanted,), (got,) = goal.solution.program(case.binding).stages, answer.program(binding).stages
    return not other_rows(case.binding, binding) and same_terms(wanted, got)


def other_rows(wanted: Binding, got: Binding) -> bool:
    """Whether both results have rows, and deal their axes into them differently."""
    return len({wanted.shape.row_ranks, got.shape.row_ranks} - {None}) > 1


def _difference(goal: Goal, answer: SpecAnswer, case: Case) -> Comparison | None:
    """Numbers on which they differ: 2, 3, 4, ... if those will do, or else the same shuffled."""
    if _same(goal, answer, case):
        return None
    numbers = list(range(2, 2 + case.cells - math.prod(case.binding.shape.sizes)))
    for trial in range(VALUE_TRIALS):
        arrays = _arrays(case, numbers)
        wanted, got = goal.solution.operation(case.binding, arrays), _outcome(answer, case, arrays)
        if isinstance(got, TensorlabError) or got.shapes[-1].sizes != case.binding.shape.sizes:
            return Comparison(wanted, got)
        ours, theirs = values(wanted), values(got)
        if ours is None or theirs is None:
            return None
        if (ours != theirs).any() or (got.binding and other_rows(case.binding, got.binding)):
            return Comparison(wanted, got)
        random.Random(trial).shuffle(numbers)
    return None


def _outcome(
    answer: SpecAnswer, case: Case, arrays: dict[str, np.ndarray]
) -> Operation | TensorlabError:
    binding = _bound(answer, case)
    return answer.operation(binding, arrays) if isinstance(binding, Binding) else binding


def _arrays(case: Case, numbers: list[int]) -> dict[str, np.ndarray]:
    supply = iter(numbers)
    return {
        name: np.fromiter(supply, np.int64, math.prod(shape.sizes)).reshape(shape.sizes)
        for name, shape in case.shapes.items()
    }


def same_terms(one: Nest, other: Nest) -> bool:
    """True proves that they give one result for all values. It costs the same at any size.

    Once every access is an address, a loop is just its size and how far it moves each address. Its
    name and its place among the loops do not matter, so two nests with the same loops are equal.
    """
    if one.result.buffer.shape != other.result.buffer.shape:
        return False
    one, other = _flat(one), _flat(other)
    ours, theirs = _addresses(one), _addresses(other)
    if _arithmetic(one) != _arithmetic(other) or [x for x, _ in ours] != [x for x, _ in theirs]:
        return False
    wanted = _loops(one, [address for _, address in ours])
    # Two reads of one tensor can change places.
    alike = ([address for _, address in run] for _, run in groupby(theirs, lambda x: x[0]))
    orders = product(*map(permutations, alike))
    return any(_loops(other, [*chain(*order)]) == wanted for order in orders)


def _flat(nest: Nest) -> Nest:
    """With no loop of size 1, and with `(h d)` as one loop wherever it only moves as one."""

    def address(access: Access) -> Access:
        return Access(access.buffer, (Layout.dense(access.buffer.shape).address(access.axes),))

    return tidied(nest.map_accesses(address))


def _addresses(nest: Nest) -> list[tuple[Role, Index]]:
    reads = [(("read", read.buffer.name), read.axes[0]) for read in nest.reads]
    guards = [(("guard", str(size)), position) for position, size in nest.guards]
    return sorted([*reads, *guards, (("write", ""), nest.result.axes[0])], key=lambda x: x[0])


def _arithmetic(nest: Nest) -> tuple[str, str]:
    """How factors are joined and terms are reduced, wherever there are two to join."""
    reduces = nest.summed or not nest.one_to_one
    return nest.body.name if isinstance(nest.body, Op) else "", nest.reducer.name if reduces else ""


def _loops(nest: Nest, addresses: Sequence[Index]) -> object:
    steps = ((size, *(x.coefficient(label) for x in addresses)) for label, size in nest.loops)
    return [address.offset for address in addresses], Counter(steps)
