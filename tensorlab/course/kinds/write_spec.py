"""The exercises whose answer is a spec or a program."""

import re
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property

from tensorlab.call.bind_call import bind_call
from tensorlab.call.options import Options
from tensorlab.common.errors import TensorlabError, count, series
from tensorlab.course.checker.goal import Goal
from tensorlab.course.checker.lines import mended, without_sizes
from tensorlab.course.checker.programs import ProgramGoal
from tensorlab.course.checker.spec_answer import SpecAnswer, with_names
from tensorlab.course.checker.spec_proof import proved
from tensorlab.course.checker.specs import SpecGoal
from tensorlab.course.checker.verdict import Comparison, Misconception, Verdict
from tensorlab.course.kinds.exercise import Exercise
from tensorlab.explain.backward import backward
from tensorlab.notation.names import rename
from tensorlab.notation.parse import read_alone, readings
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.request import read_request
from tensorlab.notation.text import clean

UNCHANGED = Misconception("unchanged", "That does just what the faulty one does.")


@dataclass(eq=False, repr=False)
class WriteSpec(Exercise):
    """The answer is a spec or a program that computes what `spec` does, however it goes about it.

    `spec` is written as at the REPL, with any settings after it: `(i p) -> i p=2 reduce=max`.
    `names` are for its operands and its result, as in "X W -> Y", and one name can come twice.

    `spec` can be a program too, which names its own tensors. If the example on the card should
    not be made up, `shapes` has a shape for each input, or its values as a list. An answer is
    marked as by `tl.compare`, at other sizes too. It must agree wherever `spec` gives numbers.
    The inputs that `positive` names are only ever given numbers above 0.
    """

    spec: str
    _: KW_ONLY
    names: str = ""
    shapes: Mapping[str, tuple[int, ...] | list] = field(default_factory=dict)
    positive: Sequence[str] = ()

    def __post_init__(self) -> None:
        self.spec = textwrap.dedent(self.spec).strip()
        super().__post_init__()

    @property
    def kind(self) -> str:
        return "Write the program" if self.has_program else "Write the spec"

    @cached_property
    def has_program(self) -> bool:
        return is_program(read_request(self.spec, ()).spec)

    @cached_property
    def written(self) -> SpecAnswer:
        """`spec`, with its tensors named."""
        request = read_request(self.spec, ())
        spec = read_alone(request.spec, request.options.get("sizes"))[0].spec
        before, _, result = self.names.partition("->")
        operands = re.findall(r"\w+", before) or [pattern.name for pattern in spec.operands]
        if len(operands) != len(spec.operands):
            has = count(len(spec.operands), "operand")
            raise TensorlabError(f"The spec has {has}, but names gives {series(operands)}.")
        return with_names(spec, request.options, operands, result.strip() or spec.result.name)

    @cached_property
    def goal(self) -> SpecGoal | ProgramGoal:
        if self.has_program:
            return ProgramGoal.of(self.spec, self.shapes, self.positive)
        return SpecGoal(Goal(self.written))

    @property
    def solution(self) -> str:
        return self.spec

    @property
    def form(self) -> str:
        if isinstance(goal := self.goal, ProgramGoal):
            above = ", or any tensor above" * bool(goal.forward)
            names = series(f"`{name}`" for name in goal.arrays)
            return f"Answer with one line or several, which read {names}{above}."
        order = ", in that order" if len(set(goal.operands)) > 1 else ""
        return f"Answer with a spec for {series(f'`{name}`' for name in goal.operands)}{order}."

    def judge(self, text: str) -> Verdict:
        return self.goal.judge(text, self.foreseen())

    def example(self) -> Comparison:
        return self.goal.example()


@dataclass(eq=False, repr=False)
class FindBug(WriteSpec):
    """`bug` is a faulty spec or program, shown with what it gives. `spec` is its repair.

    Of a program, an answer need give only the lines that it changes.
    """

    bug: str

    @property
    def kind(self) -> str:
        return "Find the bug"

    def __post_init__(self) -> None:
        self.code = self.code or self.bug
        super().__post_init__()

    def draft(self) -> str:
        return textwrap.dedent(self.bug).strip()

    def foreseen(self) -> Iterator[tuple[str, Misconception]]:
        yield self.bug, UNCHANGED
        yield from super().foreseen()

    def example(self) -> Comparison:
        try:
            return self.goal.example(self.bug)
        except TensorlabError as error:
            error.suggestions = []
            return replace(self.goal.example(), got=error)

    @property
    def form(self) -> str:
        if self.has_program and "\n" in self.draft():
            return "Answer with the lines that you change, or with the whole program."
        return super().form

    def judge(self, text: str) -> Verdict:
        """Lines that are not right by themselves are tried in the faulty program."""
        if self.has_program and (whole := mended(self.bug, text)):
            with suppress(TensorlabError):
                if (verdict := super().judge(text)).status == "right":
                    return verdict
            text = whole
        try:
            return super().judge(text)
        except TensorlabError as error:
            error.suggestions = []  # the repair might be the very one that is asked for
            if clean(text) != clean(self.bug):
                raise
            return Verdict("wrong", UNCHANGED)


@dataclass(eq=False, repr=False)
class WriteGradient(WriteSpec):
    """`spec` is the forward spec or program, and the answer is its gradient for the input `of`.

    For a program whose last line writes `Y`, an answer reads the cotangent `dY`, the inputs, and
    any tensor that the program writes. It is held to automatic differentiation, except at a kink
    such as relu's at 0. `worked` is the solution to show, in place of the automatic one.
    """

    of: str
    _: KW_ONLY
    worked: str = ""

    @property
    def kind(self) -> str:
        return "Write the backward pass" if self.has_program else "Write the gradient"

    def __post_init__(self) -> None:
        self.code = self.code or self.spec
        super().__post_init__()

    @cached_property
    def goal(self) -> SpecGoal | ProgramGoal:
        if self.has_program:
            return ProgramGoal.of(self.spec, self.shapes, self.positive, self.of)
        spec, sizes = self.written.spec, self.written.sizes
        operands = [pattern.name for pattern in spec.operands]
        if operands.count(self.of) > 1 or ".." in spec.text:
            raise TensorlabError("For dots, or for an operand that is read twice, use WriteSpec.")
        alone = bind_call(spec.text, (), Options.of(read_request(self.spec, ()).options))
        names = [*operands, spec.result.name]
        gradient = backward(bind_call(spec.text, alone.operands, alone.options, names), self.of)
        if gradient.spelled is None or gradient.spelled.spelling == "program":
            raise TensorlabError(f"No spec can say the gradient of {self.spec} for {self.of}.")
        spelled, result = gradient.spelled, gradient.program.result.name
        typed = readings(spelled.text)[0]  # the solution is read as an answer would be
        found = rename(typed, [*(buffer.name for buffer, _ in spelled.operands), result])
        answer = SpecAnswer(found, sizes={x: n for x, n in sizes.items() if x in found.labels})
        return SpecGoal(Goal(answer), {self.of, spec.result.name})

    @property
    def solution(self) -> str:
        if self.worked:
            return textwrap.dedent(self.worked).strip()
        if isinstance(goal := self.goal, ProgramGoal):
            return without_sizes(goal.solution.as_text(goal.given).text)
        reading = goal.goal.solution
        return " ".join((reading.spec.text, *(f"{x}={n}" for x, n in reading.sizes.items())))

    def foreseen(self) -> Iterator[tuple[str, Misconception]]:
        yield from super().foreseen()
        if "[" in self.spec or isinstance(goal := self.goal, ProgramGoal):
            return
        if not any(proved(goal.goal, x) for x in goal.readings(self.spec)):
            message = "That is the forward spec again. A gradient reads what the forward one wrote."
            yield self.spec, Misconception("forward", message)
