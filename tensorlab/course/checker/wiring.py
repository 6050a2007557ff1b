"""Misconceptions read from how an answer joins axes, keeps them and sums them."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from tensorlab.common.errors import TensorlabError, count
from tensorlab.course.checker.blame import named, patterns, right_patterns
from tensorlab.course.checker.goal import Goal
from tensorlab.course.checker.spec_answer import Shapes, SpecAnswer
from tensorlab.course.checker.verdict import Misconception
from tensorlab.ir.index import Index
from tensorlab.notation.ranks import Matched, Slot
from tensorlab.notation.spec import Axis, Spec

Findings = Iterator[Misconception]


class Place(NamedTuple):
    """One axis of one operand, as the solution writes it and as the answer does."""

    factor: int
    tensor: str
    number: int
    wanted: Axis
    got: Axis
    right: bool  # whether the whole operand is

    def __str__(self) -> str:
        return f"axis {self.number} of `{self.tensor}`"


def miswired(goal: Goal, answer: SpecAnswer) -> Findings:
    """The most basic first: which operands, how many axes, which of them meet, which stay."""
    solution, wanted = goal.solution.spec, goal.example.binding.matched
    yield from _operands(solution, answer.spec)
    yield from _dots(solution, answer.spec)
    try:
        got = answer.matched(goal.example.shapes)
    except TensorlabError:
        yield _miscounted(answer.spec, goal.example.shapes)
        return
    right = right_patterns(solution, answer.spec)
    places = [
        Place(factor, slot.pattern.name, number, slot.axis, other.axis, other.pattern in right)
        for factor, pair in enumerate(
            zip(_factors(wanted, solution), _factors(got, solution), strict=False)
        )
        for number, (slot, other) in enumerate(zip(*pair, strict=False))
    ]
    yield from _arithmetic([x for x in places if not x.right], _kept(wanted), _kept(got))
    plain = [x for x in places if x.wanted.kind == x.got.kind == "label"]
    yield from _pairings(plain)
    yield from _sums(plain, _kept(wanted), _kept(got), answer.spec.result in right)
    if answer.spec.result not in right:
        yield from _result(wanted, got)
    wrong = [pattern for pattern in patterns(answer.spec) if pattern not in right]
    where = f" Look at {named(answer.spec, wrong[0])}." if len(wrong) == 1 else ""
    yield Misconception(
        "other-terms",
        f"Your answer puts other terms in a cell.{where} Write out the loops that it stands for.",
    )


def _miscounted(answer: Spec, shapes: Shapes) -> Misconception:
    rule = "An operand takes exactly one label for each of its axes, whatever their sizes."
    for pattern in answer.operands:
        has, given = len(shapes[pattern.name].sizes), len(pattern.axes)
        if has != given and all(axis.kind != "dots" for axis in pattern.axes):
            written = answer.text[slice(*pattern.span)]
            has_axes = f"`{pattern.name}` has {count(has, 'axis', 'axes')}"
            rule = f"{has_axes}, and `{written}` stands for {given}. {rule}"
            break
    if answer.spelling == "letters" and re.search(r"\w{3}.* ->", answer.text):
        rule += " Here each letter is a label. To use words, put one of them in parentheses."
    return Misconception("rank", rule)


def _factors(matched: Matched, solution: Spec) -> list[tuple[Slot, ...]]:
    """Those that have axes, in the solution's order."""
    return sorted(
        filter(None, matched.operands), key=lambda x: solution.names.index(x[0].pattern.name)
    )


def _operands(solution: Spec, answer: Spec) -> Findings:
    wanted, got = (Counter(pattern.name for pattern in x.operands) for x in (solution, answer))
    for name in (name for name in wanted if wanted[name] != got[name]):
        yield Misconception(
            "factors",
            f"Each term of your answer has {count(got[name], 'factor')} from `{name}`, and it "
            f"needs {wanted[name]}.",
        )


def _dots(solution: Spec, answer: Spec) -> Findings:
    wanted, got = (
        sum(axis.kind == "dots" for pattern in (*x.operands, x.result) for axis in pattern.axes)
        for x in (solution, answer)
    )
    if wanted > got:
        yield Misconception(
            "fixed-rank",
            "A label stands for exactly one axis. Three dots stand for any number of them, and "
            "belong in every tensor that has those axes, the result too.",
        )


def _arithmetic(places: list[Place], stays: set[str], kept: set[str]) -> Findings:
    for place in places:
        wanted, got = place.wanted.index, place.got.index
        slides = "window" in (place.wanted.kind, place.got.kind)
        if len(wanted.terms) > len(got.terms):
            yield Misconception(
                "whole-axis",
                f"You read {place} as a whole, but a position along it depends on "
                f"{len(wanted.terms)} labels. A group `(a b)` cuts an axis into blocks, and a sum "
                "`a+b` slides a window along it.",
            )
        elif len(got.terms) > len(wanted.terms) and place.wanted.kind == "label":
            yield Misconception("split-axis", f"One plain label is enough for {place}.")
        elif slides and _steps(wanted, stays) != _steps(got, kept):
            yield Misconception(
                "window",
                f"`{got.text(space='')}` does not move along {place} as it should. A number on "
                "the result's label is the stride, from one window to the next. A number on "
                "the summed label is the dilation, from one cell of a window to the next.",
            )


def _pairings(places: list[Place]) -> Findings:
    for one, other in combinations(places, 2):
        meant, joined = one.wanted.index == other.wanted.index, one.got.index == other.got.index
        label, diagonal = one.got.index, one.factor == other.factor
        if meant and not joined:
            result = "walks a diagonal" if diagonal else "moves along both axes in step"
            yield Misconception(
                "unpaired",
                f"You gave {one} and {other} different labels, `{label}` and `{other.got.index}`. "
                "Those are two loops, so every position meets every position. One label, "
                f"written twice, {result}.",
            )
        elif joined and not meant and diagonal:
            yield Misconception(
                "diagonal",
                f"`{label}` is on two axes of `{one.tensor}`, so only its diagonal is read.",
            )
        elif joined and not meant:
            yield Misconception(
                "tied",
                f"`{label}` is on both {one} and {other}, so they move in step and must have one "
                "size. Those two axes have nothing to do with each other here.",
            )


def _sums(places: list[Place], stays: set[str], kept: set[str], result_is_right: bool) -> Findings:
    for place in places:
        label, should_stay = str(place.got.index), str(place.wanted.index) in stays
        if should_stay == (label in kept) or (place.right and result_is_right):
            continue
        if result_is_right and should_stay:
            message = f"You gave {place} the label `{label}`, which is summed. It should stay."
        elif result_is_right:
            message = f"You gave {place} the label `{label}`, which stays. It should be summed."
        elif should_stay:
            message = (
                f"`{label}` is missing from the result, so it is summed away. But it runs along "
                f"{place}, which should stay."
            )
        else:
            message = (
                f"`{label}` is in the result, so {place} stays. Only a label that is left out of "
                "the result is summed."
            )
        yield Misconception("summed" if should_stay else "not-summed", message)


def _result(wanted: Matched, got: Matched) -> Findings:
    ours, theirs = ([len(row) for row in x.result_rows] for x in (wanted, got))
    if sum(ours) != sum(theirs):
        yield Misconception(
            "result-rank",
            f"Your result has {count(sum(theirs), 'axis', 'axes')}, and should have {sum(ours)}. "
            "In a result, a new label repeats values along it, a label written twice makes a "
            "diagonal, and a group `(a b)` is one axis.",
        )
    elif len(_kept(wanted)) < sum(ours) == len(_kept(got)):
        yield Misconception(
            "result-diagonal",
            "Your result has values in every cell, but most should be zero. A label written twice "
            "in a result fills only a diagonal.",
        )
    elif len(_kept(got)) < sum(ours) == len(_kept(wanted)):
        message = "A label written twice in a result fills only a diagonal, and leaves zeros."
        yield Misconception("result-diagonal", message)
    elif len(ours) == len(theirs) and ours != theirs:
        yield Misconception(
            "result-rows", "The result's axes are in the wrong rows. Write `batch|input->output`."
        )


def _kept(matched: Matched) -> set[str]:
    return {label for row in matched.result_rows for axis in row for label in axis.index.labels}


def _steps(index: Index, kept: set[str]) -> object:
    """Where a window starts, and its stride and dilation if they are not 1."""
    return index.offset, sorted((label in kept, n) for label, n in index.terms if n != 1)
