"""The exercises whose answer is a shape, strides, numbers or one of a few choices."""

import re
import string
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

import tensorlab
from tensorlab.api.exercises.exercise import Exercise, as_text
from tensorlab.core.errors import TensorlabError, listing
from tensorlab.explain.checking import predictions, typed
from tensorlab.explain.checking.verdict import RIGHT, Misconception, Verdict
from tensorlab.notation.text import clean

_AN_ERROR = re.compile(r"(?i)(it )?((raises |gives |is )?(an? )?\w*error|fails?|raises?)[.!]?")
_A_SCALAR = re.compile(r"(?i)(an? )?scalar")


class Prediction(Exercise):
    """An answer is read as a value, so a foreseen mistake is known however it is typed."""

    @abstractmethod
    def read(self, text: str) -> Any: ...

    @abstractmethod
    def verdict(self, value: Any) -> Verdict: ...

    def judge(self, text: str) -> Verdict:
        verdict = self.verdict(value := self.read(text))
        foreseen = (said for wrong, said in self.foreseen() if self.read(wrong) == value)
        if verdict.status == "right":
            return verdict
        return replace(verdict, misconception=next(foreseen, verdict.misconception))

    @cached_property
    def variables(self) -> dict[str, Any]:
        """What the code leaves. It is the author's own Python, and runs as it is shown."""
        variables: dict[str, Any] = {"np": np, "tl": tensorlab}
        exec(self.code, variables)
        if "y" not in variables:
            raise LookupError(f"The code of {self.name} must leave its result in y.")
        return variables

    @property
    def y(self) -> np.ndarray:
        return np.asarray(self.variables["y"])


class PredictShape(Prediction):
    """The shape of `y` after `code`, or "error" if the code raises a ValueError."""

    kind = "Predict the shape"
    form = "Answer with a shape such as `(2, 3)`, or with `error`."

    @cached_property
    def shape(self) -> tuple[int, ...] | None:
        try:
            return tuple(np.shape(self.variables["y"]))
        except ValueError:
            return None

    @property
    def solution(self) -> str:
        return "error" if self.shape is None else str(self.shape)

    def read(self, text: str) -> tuple[int, ...] | None:
        if _AN_ERROR.fullmatch(clean(text)):
            return None
        return () if _A_SCALAR.fullmatch(clean(text)) else typed.read_whole_numbers(text)

    def verdict(self, value: tuple[int, ...] | None) -> Verdict:
        return predictions.judge_shape(self.shape, value, self.code)


class PredictStrides(Prediction):
    """The strides of the NumPy array `y` after `code`."""

    kind = "Predict the strides"
    form = "Answer with a stride for each axis, counted in cells, such as `(7, 1)`."

    @property
    def solution(self) -> str:
        return str(predictions.strides_of(self.y))

    def read(self, text: str) -> tuple[int, ...]:
        return typed.read_whole_numbers(text)

    def verdict(self, value: tuple[int, ...]) -> Verdict:
        others = (x for name, x in self.variables.items() if name != "y")
        is_view = any(isinstance(x, np.ndarray) and np.shares_memory(x, self.y) for x in others)
        return predictions.judge_strides(self.y, value, is_view)


@dataclass(eq=False, repr=False)
class PredictValue(Prediction):
    """A number or a small array: `value`, or else `y` after `code`."""

    value: Any = None
    _: KW_ONLY
    unit: str = ""  # a word that may follow the number

    kind = "Work it out"

    @cached_property
    def wanted(self) -> np.ndarray:
        return np.asarray(self.y if self.value is None else self.value)

    @property
    def solution(self) -> str:
        return as_text(self.wanted).replace(",)", ")").translate(str.maketrans("()", "[]"))

    @property
    def form(self) -> str:
        if self.wanted.ndim:
            return f"Answer with a list of {'lists of ' * (self.wanted.ndim - 1)}numbers."
        return "Answer with a number. Arithmetic such as `7*11` will do."

    def read(self, text: str) -> typed.Numbers:
        if self.wanted.ndim:
            return typed.read_numbers(text, self.unit, f"{self.task} {self.code}")
        return typed.read_number(text, self.unit)

    def verdict(self, value: typed.Numbers) -> Verdict:
        return predictions.judge_values(self.wanted, value)


@dataclass(eq=False, repr=False)
class Choose(Prediction):
    """`right` is one of the `choices`."""

    choices: Sequence[object]
    right: object

    kind = "Choose"
    form = "Answer with one of these, or with the mark before it."

    @cached_property
    def texts(self) -> list[str]:
        return [as_text(choice) for choice in self.choices]

    @property
    def solution(self) -> str:
        return self.read(as_text(self.right))

    @property
    def marks(self) -> Sequence[str]:
        """Letters, or else numbers: the first kind that cannot be taken for a choice."""
        numbers = [str(number) for number in range(1, len(self.texts) + 1)]
        if len(numbers) <= 26 and not any(len(x) == 1 and x.isalpha() for x in self.texts):
            return string.ascii_lowercase[: len(numbers)]
        return [f"#{x}" for x in numbers] if {*numbers} & {*self.texts} else numbers

    def offered(self) -> tuple[str, ...]:
        return tuple(f"{x}) `{choice}`" for x, choice in zip(self.marks, self.texts, strict=True))

    def is_blank(self, text: str) -> bool:
        return super().is_blank(text) and clean(text) not in self.texts

    def read(self, text: str) -> str:
        said = _squeezed(text)
        found = [choice for choice in self.texts if clean(choice) == clean(text)] or [
            choice
            for x, choice in zip(self.marks, self.texts, strict=True)
            if said in map(_squeezed, (choice, x, f"{x})", f"({x})", f"{x}.", f"{x}) {choice}"))
        ]
        if len(found) != 1:
            raise TensorlabError(f"That is not one of the choices, {listing(self.marks, 'or')}.")
        return found[0]

    def verdict(self, value: str) -> Verdict:
        if value == self.solution:
            return RIGHT
        return Verdict("wrong", Misconception("choice", "Try that one on a small example."))


def _squeezed(text: str) -> str:
    """Without case, spaces, or the commas and `@` between two names."""
    return re.sub(r"(?<=[a-z)])[,@](?=[a-z(])", "", clean(text).casefold().replace(" ", ""))
