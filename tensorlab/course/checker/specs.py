"""Mark an answer against a spec. Another spec gets a proof for all sizes, or a named slip."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError
from tensorlab.course.checker.goal import Goal
from tensorlab.course.checker.programs import Foreseen, ProgramGoal
from tensorlab.course.checker.slips import single_slip
from tensorlab.course.checker.spec_answer import SpecAnswer, read_answer
from tensorlab.course.checker.spec_proof import counterexample, example, meant, proved
from tensorlab.course.checker.verdict import RIGHT, UNPROVED, Comparison, Misconception, Verdict
from tensorlab.course.checker.wiring import miswired
from tensorlab.equivalence.sides import Text
from tensorlab.notation.parse import readings
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.repair.search import repairs

NO_ARROW = "With no arrow, the result has the labels that appear once, in alphabetical order."


@dataclass(frozen=True)
class SpecGoal:
    goal: Goal
    barred: Collection[str] = ()  # tensors of the task that cannot be another name for an operand

    @property
    def operands(self) -> list[str]:
        return [pattern.name for pattern in self.goal.solution.spec.operands]

    def readings(self, text: str) -> list[SpecAnswer]:
        result = self.goal.solution.spec.result.name
        return list(read_answer(text, self.operands, result, self.barred))

    def judge(self, text: str, foreseen: Foreseen = ()) -> Verdict:
        """Raises TensorlabError if the text cannot be read."""
        try:
            answers = self.readings(text)
        except TensorlabError as error:
            if "[" in text and is_program(text):
                verdicts = (x.judge(text) for x in self._as_programs())
                return next((x for x in verdicts if x is not RIGHT), RIGHT)
            error.suggestions = self._repunctuated(text)
            raise
        if any(proved(self.goal, reading) for reading in answers):
            return RIGHT
        answer = meant(self.goal, answers)
        if (evidence := counterexample(self.goal, answer)) is None:
            unreached = _numbers(answer) - _numbers(self.goal.solution) - {0, 1, 2}
            return Verdict("wrong", UNPROVED) if unreached else RIGHT
        found = (
            self._foreseen_reason(answer, foreseen)
            or single_slip(self.goal, answer)
            or next(miswired(self.goal, answer))
        )
        if answer.spec.implicit and found.code in ("result-order", "summed", "not-summed"):
            found = Misconception("no-arrow", f"{NO_ARROW} {found.message}")
        return Verdict("wrong", found, evidence)

    def example(self, faulty: str = "") -> Comparison:
        return example(self.goal, self.readings(faulty) if faulty else ())

    def _as_programs(self) -> Iterator[ProgramGoal]:
        """For an answer of several lines: the solution, with a few values for its open sizes."""
        solution, rng = self.goal.solution, np.random.default_rng(0)
        typed = readings(solution.spec.text)[0].operands
        ours = dict(zip((x.name for x in typed), self.operands, strict=True)).values()
        for case in self.goal.ordinary:
            sizes = {x: case.binding.sizes[x] for x in (*solution.sizes, *solution.borrowed)}
            options = Options(sizes=sizes or None, reduce=solution.reduce, combine=solution.combine)
            arrays = {name: rng.uniform(1, 2, x.sizes) for name, x in case.shapes.items()}
            places = [[*arrays].index(name) for name in ours]
            yield ProgramGoal(Text("wanted", solution.spec.text, options, places), arrays)

    def _repunctuated(self, text: str) -> list[str]:
        """Repairs of unreadable text that keep its letters, and so give nothing away."""
        shapes = [self.goal.example.shapes[x] for x in self.operands]
        letters = re.findall(r"\w", text)
        return [spec for spec in repairs(text, shapes) if re.findall(r"\w", spec) == letters]

    def _foreseen_reason(self, answer: SpecAnswer, foreseen: Foreseen) -> Misconception | None:
        for wrong, said in foreseen:
            with suppress(TensorlabError):  # a bug can be that the spec cannot be read
                if any(_alike(reading, answer) for reading in self.readings(wrong)):
                    return said
        return None


def _numbers(answer: SpecAnswer) -> set[int]:
    return {*map(int, re.findall(r"\d+", answer.spec.text)), *answer.sizes.values()}


def _alike(wrong: SpecAnswer, answer: SpecAnswer) -> bool:
    """Whether the answer is that wrong one, whatever its letters."""
    try:
        mistake = Goal(wrong)
        shapes = mistake.example.shapes
        return shapes.keys() >= {*answer.spec.names} and proved(mistake, answer) is not None
    except TensorlabError:  # it runs on no operands at all
        return wrong.spec.text == answer.spec.text
