"""The verdict on an answer that is a spec."""

import re
from collections.abc import Iterable, Sequence

from tensorlab.core.errors import TensorlabError
from tensorlab.explain.checking.compare import counterexample, meant, proved
from tensorlab.explain.checking.goal import Goal
from tensorlab.explain.checking.reading import Reading
from tensorlab.explain.checking.slips import single_slip
from tensorlab.explain.checking.verdict import RIGHT, Misconception, Verdict
from tensorlab.explain.checking.wiring import miswired
from tensorlab.explain.repair.search import repairs

UNPROVED = Misconception(
    "unproved",
    "It agrees on small inputs, but its loops differ from the solution's on large ones. Look for a "
    "number in it that suits only some sizes, or for a simpler way to say it.",
)


def judge(
    goal: Goal, readings: Sequence[Reading], foreseen: Iterable[tuple[Reading, Misconception]] = ()
) -> Verdict:
    """`foreseen` has wrong answers that the exercise's author expects, with what to say of each."""
    if any(proved(goal, reading) for reading in readings):
        return RIGHT
    answer = meant(goal, readings)
    if (evidence := counterexample(goal, answer)) is None:
        return Verdict("wrong", UNPROVED)
    found = (
        next((said for wrong, said in foreseen if _alike(wrong, answer)), None)
        or single_slip(goal, answer)
        or next(miswired(goal, answer))
    )
    if answer.spec.implicit and found.code in ("result-order", "summed", "not-summed"):
        rule = "With no arrow, the result has the labels that appear once, in alphabetical order."
        found = Misconception("no-arrow", f"{rule} {found.message}")
    return Verdict("wrong", found, evidence)


def repunctuated(goal: Goal, text: str) -> list[str]:
    """Repairs of unreadable text that keep its letters as they are, and so give nothing away."""
    found = repairs(text, [goal.example.shapes[x.name] for x in goal.solution.spec.operands])
    return [spec for spec in found if re.findall(r"\w", spec) == re.findall(r"\w", text)]


def _alike(wrong: Reading, answer: Reading) -> bool:
    """Whether the answer is that wrong one, whatever its letters."""
    try:
        mistake = Goal(wrong)
        shapes = mistake.example.shapes
        return shapes.keys() >= {*answer.spec.names} and proved(mistake, answer) is not None
    except TensorlabError:  # it runs on no operands at all
        return wrong.spec.text == answer.spec.text
