"""What a student gets back. Each displays itself in a notebook and in a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from tensorlab.course.cards import card_html, card_text
from tensorlab.course.cards.card import Card, Lesson
from tensorlab.course.checker.verdict import Misconception, Verdict
from tensorlab.display.shown import Shown
from tensorlab.display.terminal.screen import Screen

# In the metadata of an output, which tells an exported page what to bring to life.
EXERCISE, TICKS = "tensorlab_exercise", "tensorlab_ticks"
Marked = tuple[dict[str, str], dict[str, object]]  # no more data, and that metadata


@dataclass(frozen=True, repr=False)
class Feedback(Shown):
    """The task, with the verdict once there is an answer. It is true if the answer is right."""

    card: Card
    answer: str = ""
    verdict: Verdict | None = None
    notice: str = ""  # about saving it

    @property
    def right(self) -> bool:
        return self.verdict is not None and self.verdict.status == "right"

    @property
    def misconception(self) -> Misconception | None:
        return self.verdict.misconception if self.verdict else None

    def __bool__(self) -> bool:
        return self.right

    def __rich__(self) -> Screen:
        if self.verdict is None:
            return Screen(card_text.task_view, self.card)
        return Screen(card_text.verdict_view, self.card, self.answer, self.verdict, self.notice)

    def _repr_html_(self) -> str:
        return card_html.exercise(self.card, self.answer, self.verdict, self.notice)

    def _repr_mimebundle_(self, **options: object) -> Marked:
        card = self.card
        which = {"lesson": card.lesson, "name": card.name, "solution": card.solution}
        which["draft"] = card.draft
        return {}, {EXERCISE: which} if card.lesson and self.verdict is None else {}


@dataclass(frozen=True, repr=False)
class Revealed(Shown):
    card: Card
    hints: int | None  # how many; None for the solution

    def __rich__(self) -> Screen:
        return Screen(card_text.revealed_view, self.card, self.hints)

    def _repr_html_(self) -> str:
        return card_html.revealed(self.card, self.hints)


@dataclass(frozen=True, repr=False)
class Progress(Shown):
    lessons: Sequence[Lesson]
    notice: str  # about the file that they are saved in

    def __rich__(self) -> Screen:
        return Screen(card_text.progress_view, self.lessons, self.notice)

    def _repr_html_(self) -> str:
        return card_html.progress(self.lessons, self.notice)

    def _repr_mimebundle_(self, **options: object) -> Marked:
        return {}, {TICKS: [lesson.title for lesson in self.lessons]}
