"""What an exercise asks and what its checker finds, as plain data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from tensorlab.core.errors import TensorlabError
from tensorlab.explain.operation import Operation


class Misconception(NamedTuple):
    code: str
    message: str  # with code in backticks


@dataclass(frozen=True)
class Comparison:
    """The solution on some small operands, and perhaps another spec on the same ones."""

    wanted: Operation
    got: Operation | TensorlabError | None = None


@dataclass(frozen=True)
class Verdict:
    status: Literal["right", "wrong", "unread"]
    misconception: Misconception | None = None
    counterexample: Comparison | str | None = None  # for a prediction, a sentence
    error: TensorlabError | None = None  # why the answer could not be read


RIGHT = Verdict("right")


@dataclass(frozen=True)
class Card:
    """An exercise as the student sees it."""

    name: str
    kind: str
    level: str
    solved: bool
    task: str
    code: str
    example: Comparison | None
    choices: tuple[str, ...]
    form: str  # what an answer looks like
    hints: tuple[str, ...]
    solution: str
    why: str


class Entry(NamedTuple):
    name: str
    kind: str
    level: str
    solved: bool


class Lesson(NamedTuple):
    number: int
    title: str
    entries: tuple[Entry, ...]

    @property
    def score(self) -> str:
        return f"{sum(entry.solved for entry in self.entries)} of {len(self.entries)} solved"
