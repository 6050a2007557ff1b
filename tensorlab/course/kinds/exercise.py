"""What every kind of exercise has: a task, hints, a solution, and a way to check an answer."""

import textwrap
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np

import tensorlab
from tensorlab.common.errors import TensorlabError, check_choice
from tensorlab.course import gradebook
from tensorlab.course.cards.card import Card
from tensorlab.course.cards.feedback import Feedback, Marked, Revealed
from tensorlab.course.checker.verdict import Comparison, Misconception, Verdict
from tensorlab.display.terminal.screen import Screen
from tensorlab.notation.text import clean

LEVELS = ("easy", "medium", "hard")
BLANKS = ("", "...", "?", "None")
LONGEST_ANSWER = 2000  # characters
Value = TypeVar("Value")


@dataclass(eq=False, repr=False)
class Exercise(ABC):
    """What every kind of exercise has. Backticks in any of its texts mark code.

    Args:
        name: What students call it.
        task: The question.
        code: Python to show under the task. To give a solution, it runs with `np` and `tl`.
        hints: The hints, in the order in which they open.
        mistakes: Wrong answers, each with what to say to it and to anything equivalent.
        why: What is said after a right answer, and with the solution.
        level: "easy", "medium" or "hard".
    """

    name: str
    task: str
    _: KW_ONLY
    code: str = ""
    hints: Sequence[str] = ()
    mistakes: Mapping[Hashable, str] = field(default_factory=dict)
    why: str = ""
    level: str = "easy"
    lesson: str = field(default="", init=False)  # the title under which its answer is saved
    judged: dict[str, bool] = field(default_factory=dict, init=False)  # answer: is it right?
    hints_given: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        check_choice("level", self.level, LEVELS)
        self.code = textwrap.dedent(self.code).strip()
        self.hints = (self.hints,) if isinstance(self.hints, str) else tuple(self.hints)

    @property
    @abstractmethod
    def kind(self) -> str:
        """The heading of its card."""

    @property
    @abstractmethod
    def solution(self) -> str:
        """One right answer, as it would be typed."""

    @property
    @abstractmethod
    def form(self) -> str:
        """What an answer looks like."""

    @abstractmethod
    def judge(self, text: str) -> Verdict:
        """Raises TensorlabError if the text cannot be read as an answer."""

    @property
    def solved(self) -> bool:
        """A saved answer is judged again, because the exercise may have changed since."""
        if not self.lesson:
            return any(self.judged.values())
        saved = gradebook.load()[0].get(self.lesson, {}).get(self.name)
        return saved is not None and self.accepts(saved["answer"])

    def accepts(self, answer: str) -> bool:
        """Whether it is right. Nothing is saved."""
        if answer not in self.judged:
            self._verdict_on(answer)
        return self.judged[answer]

    def is_blank(self, text: str) -> bool:
        return clean(text) in BLANKS

    def example(self) -> Comparison | None:
        return None

    def draft(self) -> str:
        """What the box for the answer holds at first, on a page that has one."""
        return ""

    def offered(self) -> tuple[str, ...]:
        """The answers to choose among, if it has any."""
        return ()

    def foreseen(self) -> Iterator[tuple[str, Misconception]]:
        for answer, message in self.mistakes.items():
            yield as_text(answer), Misconception("foreseen", message)

    def check(self, answer: object = "", *more: object, **options: object) -> Feedback:
        """The verdict, or just the task if the answer is blank. No answer raises an error."""
        settings = (f"{name}={value!r}" for name, value in options.items())
        typed = textwrap.dedent(as_text((answer, *more) if more else answer)).strip()
        text = " ".join((typed, *settings)).strip()
        card = self.card  # a fault in the exercise itself is its author's, and does raise
        if isinstance(answer, str) and more:
            error = TensorlabError("Give the answer alone, in one pair of quotes.")
            verdict = Verdict("unread", error=error)
        elif len(text) <= LONGEST_ANSWER and self.is_blank(text):
            return Feedback(card)
        else:
            verdict = self._verdict_on(text)
        saves = verdict.status == "right" and self.lesson
        notice = gradebook.record(self.lesson, self.name, text) if saves else ""
        lines = filter(None, map(clean, text[:LONGEST_ANSWER].splitlines()))
        return Feedback(card, "\n".join(lines), verdict, notice)

    def _verdict_on(self, text: str) -> Verdict:
        try:
            if len(text) > LONGEST_ANSWER:
                raise TensorlabError(f"An answer has at most {LONGEST_ANSWER} characters.")
            verdict = self.judge(text)
        except TensorlabError as error:
            verdict = Verdict("unread", error=error)
        self.judged[text] = verdict.status == "right"
        return verdict

    def hint(self) -> Revealed:
        """The hints so far, and one more."""
        self.hints_given = min(self.hints_given + 1, len(self.hints))
        return Revealed(self.card, self.hints_given)

    def reveal(self) -> Revealed:
        return Revealed(self.card, None)

    @property
    def card(self) -> Card:
        return Card(
            name=self.name,
            kind=self.kind,
            level=self.level,
            solved=self.solved,
            task=self.task,
            code=self.code,
            example=self.example(),
            choices=self.offered(),
            form=self.form,
            hints=tuple(self.hints),
            solution=self.solution,
            why=self.why,
            lesson=self.lesson,
            draft=self.draft(),
        )

    def _repr_html_(self) -> str:
        return self.check()._repr_html_()

    def _repr_mimebundle_(self, **options: object) -> Marked:
        return self.check()._repr_mimebundle_()

    def __rich__(self) -> Screen:
        return self.check().__rich__()

    def __repr__(self) -> str:
        return f"<{self.name}: {self.kind.lower()}>"


class Prediction(Exercise, Generic[Value]):
    """An answer is read as a value, so a foreseen mistake is known however it is typed."""

    @abstractmethod
    def read(self, text: str) -> Value: ...

    @abstractmethod
    def verdict(self, value: Value) -> Verdict: ...

    def judge(self, text: str) -> Verdict:
        verdict = self.verdict(value := self.read(text))
        foreseen = (said for wrong, said in self.foreseen() if self.read(wrong) == value)
        if verdict.status == "right":
            return verdict
        return replace(verdict, misconception=next(foreseen, verdict.misconception))

    @cached_property
    def variables(self) -> dict[str, object]:
        """What the code leaves. It is the author's own Python, and runs as it is shown."""
        variables: dict[str, object] = {"np": np, "tl": tensorlab}
        exec(self.code, variables)
        if "y" not in variables:
            raise LookupError(f"The code of {self.name} must leave its result in y.")
        return variables

    @property
    def y(self) -> np.ndarray:
        return np.asarray(self.variables["y"])


def as_text(answer: object) -> str:
    """An answer that is a Python value, as it would be typed."""
    if answer is ...:
        return ""
    if isinstance(answer, tuple | list):
        return f"({', '.join(map(as_text, answer))}{',' * (len(answer) == 1)})"
    if isinstance(answer, type):
        return answer.__name__
    if hasattr(answer, "__array__") and np.size(answer) <= LONGEST_ANSWER:
        array = np.asarray(answer)  # its own str gives a float32 no more digits than it has
        return as_text(list(array)) if array.ndim else str(array)
    return str(answer)
