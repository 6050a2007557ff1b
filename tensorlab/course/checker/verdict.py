"""What is found out about an answer, as plain data."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError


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
