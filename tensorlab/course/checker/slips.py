"""Misconceptions that are certain, because undoing that one slip makes the answer right."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, islice, permutations

from tensorlab.common.errors import series
from tensorlab.course.checker.blame import named, patterns, right_patterns
from tensorlab.course.checker.goal import HUGE, Goal
from tensorlab.course.checker.spec_answer import SpecAnswer
from tensorlab.course.checker.spec_proof import proved
from tensorlab.course.checker.verdict import Misconception
from tensorlab.ir.index import Index
from tensorlab.notation.spec import Axis, Pattern

MOST_ORDERS = 120  # all orders of five axes
MOST_SPARE = 2  # labels of open size, beyond those of the solution
Slips = Iterator[tuple[SpecAnswer, Misconception]]


def single_slip(goal: Goal, answer: SpecAnswer) -> Misconception | None:
    """One whose undoing leaves alone every pattern that is right already."""
    if len(answer.open_labels) > len(goal.solution.open_labels) + MOST_SPARE:
        return None  # it is far from right, and every slip would be tried with every sizing
    right = right_patterns(goal.solution.spec, answer.spec)
    kinds = (_arithmetic, _groups, _result_order, _operand_order, _axis_order, _swapped_labels)
    slips = [slip for kind in kinds for slip in kind(goal.solution, answer)]
    # Several can fit. If one leads to the very letters of the solution, that is what was meant.
    meant = [slip for slip in slips if _letters(slip[0]) == _letters(goal.solution)]
    fair = [slip for slip in slips if {*right} <= {*patterns(slip[0].spec)}]
    certain = (found for mended, found in meant + fair if proved(goal, mended))
    return next(certain, None) or _wrong_size(goal, answer)


def _letters(reading: SpecAnswer) -> set[object]:
    return {(x.name, *(axis.index for axis in x.axes)) for x in patterns(reading.spec)}


def _arithmetic(solution: SpecAnswer, answer: SpecAnswer) -> Slips:
    mended = replace(answer, reduce=solution.reduce, combine=solution.combine)
    if answer.reduce != solution.reduce:
        message = (
            f"The labels are right, but your answer takes the {answer.reduce} of the terms that "
            "land in one cell. The option `reduce=` after the spec chooses another reduction."
        )
        yield mended, Misconception("reduction", message)
    elif answer.combine != solution.combine:
        message = (
            f"The labels are right, but your answer would {answer.combine} the cells that make a "
            "term. The option `combine=` after the spec chooses multiply or add."
        )
        yield mended, Misconception("combination", message)


def _result_order(solution: SpecAnswer, answer: SpecAnswer) -> Slips:
    found = Misconception(
        "result-order",
        "The numbers are right, but the axes of the result are in another order. They come in "
        "the order of the result's labels.",
    )
    for pattern in _reordered(answer.spec.result):
        yield _with(answer, -1, pattern), found


def _groups(solution: SpecAnswer, answer: SpecAnswer) -> Slips:
    for position, pattern in enumerate((*answer.spec.operands, answer.spec.result)):
        for place, axis in enumerate(pattern.axes):
            if axis.kind != "group":
                continue
            found = Misconception(
                "group-order",
                f"The labels of `{_text(answer, axis)}` are in the wrong order. In a group the "
                "last label moves fastest, like the last digit of a number.",
            )
            for terms in islice(permutations(axis.index.terms), 1, MOST_ORDERS):
                axes = list(pattern.axes)
                axes[place] = replace(axis, index=Index(terms))
                yield _with(answer, position, _refilled(pattern, axes)), found


def _operand_order(solution: SpecAnswer, answer: SpecAnswer) -> Slips:
    names = [pattern.name for pattern in answer.spec.operands]
    found = Misconception(
        "operand-order",
        f"That would be right with the operands in another order. Here they are "
        f"{series(f'`{name}`' for name in names)}, in that order.",
    )
    for order in islice(permutations(names), 1, MOST_ORDERS):
        yield answer.on(order), found


def _axis_order(solution: SpecAnswer, answer: SpecAnswer) -> Slips:
    for position, pattern in enumerate(answer.spec.operands):
        how = "transposed" if len(pattern.axes) == 2 else "with its axes in another order"
        found = Misconception(
            "transposed-operand",
            f"`{_text(answer, pattern)}` reads `{pattern.name}` {how}. A label means nothing by "
            "itself: its place says which axis it runs along.",
        )
        for reordered in _reordered(pattern):
            yield _with(answer, position, reordered), found


def _swapped_labels(solution: SpecAnswer, answer: SpecAnswer) -> Slips:
    right = right_patterns(solution.spec, answer.spec)
    wrong = [pattern for pattern in patterns(answer.spec) if pattern not in right]
    if not right or answer.spec.implicit:
        return
    used = {label for pattern in wrong for axis in pattern.axes for label in axis.index.labels}
    for one, other in combinations([x for x in answer.spec.labels if x in used], 2):
        swap = {one: Index.of(other), other: Index.of(one)}
        mended, places = answer, []
        for pattern in wrong:
            axes = [replace(axis, index=axis.index.substitute(swap)) for axis in pattern.axes]
            if tuple(axes) != pattern.axes:
                position = patterns(answer.spec).index(pattern)
                mended = _with(mended, position, _refilled(pattern, axes))
                places.append(named(answer.spec, pattern))
        message = (
            f"`{one}` and `{other}` have changed places in {series(places)}. A label stands for "
            "one axis wherever it appears, so check what each means in the rest of your answer."
        )
        yield mended, Misconception("swapped-labels", message)


def _wrong_size(goal: Goal, answer: SpecAnswer) -> Misconception | None:
    """The fewest of its sizes that must go, for it to be right."""
    for many in range(1, len(answer.sizes) + 1):
        for labels in islice(combinations(answer.sizes, many), MOST_ORDERS):
            kept = {label: n for label, n in answer.sizes.items() if label not in labels}
            if (mended := proved(goal, replace(answer, sizes=kept))) is None:
                continue
            case, label = goal.huge[0], labels[0]
            given = f"The labels are right, but `{label}={answer.sizes[label]}`"
            if label not in answer.spec.labels:
                return Misconception("unused-size", f"{given} names none of them.")
            if mended.bound(case.shapes, case.binding.sizes).sizes[label] < HUGE // 2:
                return Misconception("wrong-size", f"{given} is not the size that the task needs.")
            message = f"{given} does not hold for every input. Leave it out."
            return Misconception("fixed-size", message)
    return None


def _reordered(pattern: Pattern) -> Iterator[Pattern]:
    orders = islice(permutations(pattern.axes), 1, MOST_ORDERS)
    return (_refilled(pattern, list(axes)) for axes in orders)


def _refilled(pattern: Pattern, axes: list[Axis]) -> Pattern:
    supply = iter(axes)
    return replace(pattern, rows=tuple(tuple(islice(supply, len(row))) for row in pattern.rows))


def _with(answer: SpecAnswer, position: int, pattern: Pattern) -> SpecAnswer:
    parts = patterns(answer.spec)
    parts[position] = pattern
    spec = replace(answer.spec, operands=tuple(parts[:-1]), result=parts[-1])
    return replace(answer, spec=spec)


def _text(answer: SpecAnswer, part: Axis | Pattern) -> str:
    return answer.spec.text[slice(*part.span)]
