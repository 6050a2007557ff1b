"""What is found out about an answer, as plain data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.explain.values import result_window
from tensorlab.ir.regions import Cell

MOST_CELLS = 200  # of a result that is worth computing, to show it


class Misconception(NamedTuple):
    code: str
    message: str  # with code in backticks


@dataclass(frozen=True)
class Comparison:
    """The solution on some small operands, and perhaps another spec on the same ones."""

    arrays: Mapping[str, np.ndarray]
    wanted: Operation
    got: Operation | TensorlabError | None = None
    cell: Cell | None = None  # at which they differ, if that is known already


@dataclass(frozen=True)
class Verdict:
    status: Literal["right", "wrong", "unread"]
    misconception: Misconception | None = None
    counterexample: Comparison | str | None = None  # for a prediction, a sentence
    error: TensorlabError | None = None  # why the answer could not be read


RIGHT = Verdict("right")
UNPROVED = Misconception(
    "unproved",
    "It agrees on small inputs, but a number in it could matter on large ones. Look for one that "
    "suits only some sizes, or for a simpler way to say it.",
)


def values(operation: Operation) -> np.ndarray | None:
    """The result, unless it is too large to show."""
    result = operation.program.result
    if result.size > MOST_CELLS:
        return None
    return result_window(operation, tuple(map(range, result.shape)))
