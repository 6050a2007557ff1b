"""Misconceptions that are certain, because undoing that one slip makes the answer right."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, permutations

from tensorlab.core.errors import listing
from tensorlab.core.index import Index
from tensorlab.core.spec import Axis, Pattern
from tensorlab.explain.checking.compare import proved
from tensorlab.explain.checking.goal import Goal
from tensorlab.explain.checking.reading import Reading
from tensorlab.explain.checking.verdict import Misconception

MOST_ORDERS = 120  # all orders of five axes
MOST_SPARE = 2  # labels of open size, beyond those of the solution
Slips = Iterator[tuple[Reading, Misconception]]


def single_slip(goal: Goal, answer: Reading) -> Misconception | None:
    if len(answer.open_labels) > len(goal.solution.open_labels) + MOST_SPARE:
        return None  # it is far from right, and every slip would be tried with every sizing
    kinds = (_arithmetic, _groups, _result_order, _operand_order, _axis_order, _sizes)
    slips = [slip for kind in kinds for slip in kind(goal.solution, answer)]
    # Several can fit. If one leads to the very letters of the solution, that is what was meant.
    slips.sort(key=lambda slip: _letters(slip[0]) != _letters(goal.solution))
    return next((found for mended, found in slips if proved(goal, mended)), None)


def _letters(reading: Reading) -> set[object]:
    patterns = (*reading.spec.operands, reading.spec.result)
    return {(pattern.name, *(axis.index for axis in pattern.axes)) for pattern in patterns}


def _arithmetic(solution: Reading, answer: Reading) -> Slips:
    mended = replace(answer, reduce=solution.reduce, combine=solution.combine)
    if answer.reduce != solution.reduce:
        message = (
            f"The labels are right, but your answer takes the {answer.reduce} of the terms that "
            "land in one cell. The option `reduce=` after the spec chooses sum, max or min."
        )
        yield mended, Misconception("reduction", message)
    elif answer.combine != solution.combine:
        message = (
            f"The labels are right, but your answer would {answer.combine} the cells that make a "
            "term. The option `combine=` after the spec chooses multiply or add."
        )
        yield mended, Misconception("combination", message)


def _result_order(solution: Reading, answer: Reading) -> Slips:
    found = Misconception(
        "result-order",
        "The numbers are right, but the axes of the result are in another order. They come in "
        "the order of the result's labels.",
    )
    for pattern in _reordered(answer.spec.result):
        yield _with(answer, -1, pattern), found


def _groups(solution: Reading, answer: Reading) -> Slips:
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


def _operand_order(solution: Reading, answer: Reading) -> Slips:
    names = [pattern.name for pattern in answer.spec.operands]
    found = Misconception(
        "operand-order",
        f"That would be right with the operands in another order. Here they are "
        f"{listing(f'`{name}`' for name in names)}, in that order.",
    )
    for order in islice(permutations(names), 1, MOST_ORDERS):
        yield answer.on(order), found


def _axis_order(solution: Reading, answer: Reading) -> Slips:
    for position, pattern in enumerate(answer.spec.operands):
        how = "transposed" if len(pattern.axes) == 2 else "with its axes in another order"
        found = Misconception(
            "transposed-operand",
            f"`{_text(answer, pattern)}` reads `{pattern.name}` {how}. A label means nothing by "
            "itself: its place says which axis it runs along.",
        )
        for reordered in _reordered(pattern):
            yield _with(answer, position, reordered), found


def _sizes(solution: Reading, answer: Reading) -> Slips:
    if answer.sizes:
        given = listing(f"`{label}={size}`" for label, size in answer.sizes.items())
        message = f"The labels are right, but {given} does not hold for every input. Leave it out."
        yield replace(answer, sizes={}), Misconception("fixed-size", message)


def _reordered(pattern: Pattern) -> Iterator[Pattern]:
    orders = islice(permutations(pattern.axes), 1, MOST_ORDERS)
    return (_refilled(pattern, list(axes)) for axes in orders)


def _refilled(pattern: Pattern, axes: list[Axis]) -> Pattern:
    supply = iter(axes)
    return replace(pattern, rows=tuple(tuple(islice(supply, len(row))) for row in pattern.rows))


def _with(answer: Reading, position: int, pattern: Pattern) -> Reading:
    patterns = [*answer.spec.operands, answer.spec.result]
    patterns[position] = pattern
    spec = replace(answer.spec, operands=tuple(patterns[:-1]), result=patterns[-1])
    return replace(answer, spec=spec)


def _text(answer: Reading, part: Axis | Pattern) -> str:
    return answer.spec.text[slice(*part.span)]
