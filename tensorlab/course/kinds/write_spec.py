"""The exercises whose answer is a spec."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

from tensorlab.call.bind_call import bind_call
from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError, count, series
from tensorlab.course.checker.equivalence import counterexample, example, meant, proved
from tensorlab.course.checker.goal import Goal
from tensorlab.course.checker.slips import single_slip
from tensorlab.course.checker.spec_answer import SpecAnswer, read_answer, with_names
from tensorlab.course.checker.verdict import RIGHT, Comparison, Misconception, Verdict
from tensorlab.course.checker.wiring import miswired
from tensorlab.course.kinds.exercise import Exercise
from tensorlab.explain.backward import backward
from tensorlab.notation.names import rename
from tensorlab.notation.parse import read_alone, readings
from tensorlab.notation.repair.search import repairs
from tensorlab.notation.request import read_request
from tensorlab.notation.spec import Spec
from tensorlab.notation.text import clean

UNPROVED = Misconception(
    "unproved",
    "It agrees on small inputs, but its loops differ from the solution's on large ones. Look for a "
    "number in it that suits only some sizes, or for a simpler way to say it.",
)
NO_ARROW = "With no arrow, the result has the labels that appear once, in alphabetical order."
UNCHANGED = Misconception("unchanged", "That does just what the faulty spec does.")


@dataclass(eq=False, repr=False)
class WriteSpec(Exercise):
    """`spec` is written as at the REPL, with any settings after it: `(i p) -> i p=2 reduce=max`."""

    spec: str
    _: KW_ONLY
    names: str = ""  # of the operands and the result, as in "X W -> Y"; one name can come twice

    kind = "Write the spec"

    @cached_property
    def written(self) -> SpecAnswer:
        """`spec`, with its tensors named."""
        request = read_request(self.spec, ())
        spec = read_alone(request.spec, request.options.get("sizes"))[0].spec
        before, _, result = self.names.partition("->")
        operands = re.findall(r"\w+", before) or _operands(spec)
        if len(operands) != len(spec.operands):
            has = count(len(spec.operands), "operand")
            raise TensorlabError(f"The spec has {has}, but names gives {series(operands)}.")
        return with_names(spec, request.options, operands, result.strip() or spec.result.name)

    @cached_property
    def goal(self) -> Goal:
        return Goal(self.written)

    @property
    def solution(self) -> str:
        return self.spec

    @property
    def form(self) -> str:
        operands = _operands(self.goal.solution.spec)
        order = ", in that order" if len(set(operands)) > 1 else ""
        return f"Answer with a spec for {series(f'`{name}`' for name in operands)}{order}."

    def readings(self, text: str) -> list[SpecAnswer]:
        spec = self.goal.solution.spec
        return list(read_answer(text, _operands(spec), spec.result.name, self.barred()))

    def barred(self) -> set[str]:
        """Tensors of the task that are not operands, and so cannot be another name for one."""
        return set()

    def judge(self, text: str) -> Verdict:
        try:
            readings = self.readings(text)
        except TensorlabError as error:
            error.suggestions = self.repunctuated(text)
            raise
        if any(proved(self.goal, reading) for reading in readings):
            return RIGHT
        answer = meant(self.goal, readings)
        if (evidence := counterexample(self.goal, answer)) is None:
            return Verdict("wrong", UNPROVED)
        found = (
            self._foreseen_reason(answer)
            or single_slip(self.goal, answer)
            or next(miswired(self.goal, answer))
        )
        if answer.spec.implicit and found.code in ("result-order", "summed", "not-summed"):
            found = Misconception("no-arrow", f"{NO_ARROW} {found.message}")
        return Verdict("wrong", found, evidence)

    def repunctuated(self, text: str) -> list[str]:
        """Repairs of unreadable text that keep its letters, and so give nothing away."""
        shapes = [self.goal.example.shapes[x] for x in _operands(self.goal.solution.spec)]
        letters = re.findall(r"\w", text)
        return [spec for spec in repairs(text, shapes) if re.findall(r"\w", spec) == letters]

    def _foreseen_reason(self, answer: SpecAnswer) -> Misconception | None:
        for wrong, said in self.foreseen():
            with suppress(TensorlabError):  # a bug can be that the spec cannot be read
                if any(_alike(reading, answer) for reading in self.readings(wrong)):
                    return said
        return None

    def example(self) -> Comparison:
        return example(self.goal)


@dataclass(eq=False, repr=False)
class FindBug(WriteSpec):
    """`bug` is the faulty spec, which is shown with what it gives."""

    bug: str

    kind = "Find the bug"

    def __post_init__(self) -> None:
        self.code = self.code or self.bug
        super().__post_init__()

    def foreseen(self) -> Iterator[tuple[str, Misconception]]:
        yield self.bug, UNCHANGED
        yield from super().foreseen()

    def example(self) -> Comparison:
        try:
            return example(self.goal, self.readings(self.bug))
        except TensorlabError as error:
            error.suggestions = []
            return Comparison(example(self.goal).wanted, error)

    def judge(self, text: str) -> Verdict:
        try:
            return super().judge(text)
        except TensorlabError as error:
            error.suggestions = []  # the repair might be the very one that is asked for
            if clean(text) != clean(self.bug):
                raise
            return Verdict("wrong", UNCHANGED)


@dataclass(eq=False, repr=False)
class WriteGradient(WriteSpec):
    """`spec` is the forward one, and the solution is its gradient for the operand named `of`."""

    of: str

    kind = "Write the gradient"

    def __post_init__(self) -> None:
        self.code = self.code or self.spec
        super().__post_init__()

    @cached_property
    def goal(self) -> Goal:
        spec, sizes = self.written.spec, self.written.sizes
        if _operands(spec).count(self.of) > 1 or ".." in spec.text:
            raise TensorlabError("For dots, or for an operand that is read twice, use WriteSpec.")
        alone = bind_call(spec.text, (), Options.of(read_request(self.spec, ()).options))
        names = [*_operands(spec), spec.result.name]
        gradient = backward(bind_call(spec.text, alone.operands, alone.options, names), self.of)
        if gradient.spelled is None or gradient.spelled.spelling == "program":
            raise TensorlabError(f"No spec can say the gradient of {self.spec} for {self.of}.")
        spelled, result = gradient.spelled, gradient.program.result.name
        typed = readings(spelled.text)[0]  # the solution is read as an answer would be
        found = rename(typed, [*(buffer.name for buffer, _ in spelled.operands), result])
        return Goal(SpecAnswer(found, sizes={x: n for x, n in sizes.items() if x in found.labels}))

    @property
    def solution(self) -> str:
        reading = self.goal.solution
        return " ".join((reading.spec.text, *(f"{x}={n}" for x, n in reading.sizes.items())))

    def foreseen(self) -> Iterator[tuple[str, Misconception]]:
        yield from super().foreseen()
        if "[" not in self.spec and not any(proved(self.goal, x) for x in self.readings(self.spec)):
            message = "That is the forward spec again. A gradient reads what the forward one wrote."
            yield self.spec, Misconception("forward", message)

    def barred(self) -> set[str]:
        return {self.of, self.written.spec.result.name}


def _operands(spec: Spec) -> list[str]:
    return [pattern.name for pattern in spec.operands]


def _alike(wrong: SpecAnswer, answer: SpecAnswer) -> bool:
    """Whether the answer is that wrong one, whatever its letters."""
    try:
        mistake = Goal(wrong)
        shapes = mistake.example.shapes
        return shapes.keys() >= {*answer.spec.names} and proved(mistake, answer) is not None
    except TensorlabError:  # it runs on no operands at all
        return wrong.spec.text == answer.spec.text
