"""The exercises whose answer is a number, a small array or one of a few choices."""

import re
import string
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tensorlab.common.errors import TensorlabError, series
from tensorlab.course.checker.verdict import RIGHT, Misconception, Verdict
from tensorlab.course.kinds.exercise import Prediction, as_text
from tensorlab.course.kinds.numerals import Numbers, read_number, read_numbers
from tensorlab.notation.text import clean


@dataclass(eq=False, repr=False)
class PredictValue(Prediction[Numbers]):
    """Asks for a number or a small array, which is `value`, or else `y` after `code` has run.

    `unit` says what it counts. A float64 must agree to about 12 digits and a float32 to 5, and 0 is
    right for a rounding error such as `0.1 + 0.2 - 0.3`. Integers and a `Fraction` must be exact.
    """

    value: ArrayLike | Fraction | None = None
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

    def read(self, text: str) -> Numbers:
        if self.wanted.ndim:
            return read_numbers(text, self.unit, f"{self.task} {self.code}")
        return read_number(text, self.unit)

    def verdict(self, value: Numbers) -> Verdict:
        return _judge_values(self.wanted, value)


@dataclass(eq=False, repr=False)
class Choose(Prediction[str]):
    """Asks for one of the `choices`, which are text, numbers or None. `right` is the answer."""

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
            raise TensorlabError(f"That is not one of the choices, {series(self.marks, 'or')}.")
        return found[0]

    def verdict(self, value: str) -> Verdict:
        if value == self.solution:
            return RIGHT
        return Verdict("wrong", Misconception("choice", "Try that one on a small example."))


def _judge_values(wanted: np.ndarray, got: Numbers) -> Verdict:
    guess = np.array(got, object)
    if guess.shape != wanted.shape or not all(isinstance(x, Fraction) for x in guess.flat):
        message = f"The answer has shape {wanted.shape}. Give one number for each of its cells."
        return Verdict("wrong", Misconception("shape", message))
    wrong = [at for at in np.ndindex(wanted.shape) if not _equal(wanted[at], guess.item(at))]
    if not wrong:
        return RIGHT
    if wanted.ndim == 0:
        return Verdict("wrong", _number_slip(Fraction(str(wanted)), guess.item()))
    said = f"The first number that is off is at position `{list(wrong[0])}`."
    if all(map(_equal, sorted(wanted.flat), sorted(guess.flat))):
        return Verdict(
            "wrong", Misconception("order", "The right numbers, in another order."), said
        )
    return Verdict("wrong", Misconception("value", "Work that one out again, step by step."), said)


def _equal(wanted: object, got: Fraction) -> bool:
    """Exactly, unless the solution is a float. Then the last quarter of its digits may be off."""
    exact = Fraction(str(wanted))
    if not isinstance(wanted, np.floating):
        return exact == got
    spacing = Fraction(float(np.finfo(wanted.dtype).eps))
    tolerance = Fraction(float(spacing) ** 0.75)
    if exact.denominator == got.denominator == 1 and abs(exact) * spacing < 1:
        return exact == got  # the float tells whole numbers of that size apart
    # What rounding leaves of a zero is tiny and has many digits, unlike 1e-20.
    digits = len(Decimal(str(wanted)).normalize().as_tuple().digits)
    if got == 0 and abs(exact) < tolerance and 10**digits * tolerance > 1:
        return True
    return abs(exact - got) <= abs(exact) * tolerance


def _number_slip(wanted: Fraction, got: Fraction) -> Misconception:
    side = "large" if got > wanted else "small"
    if got == -wanted:
        return Misconception("sign", "The size is right, and the sign is not.")
    if abs(got - wanted) == 1 and wanted.denominator == 1:
        return Misconception("off-by-one", "Nearly: that is off by one.")
    if wanted * got > 0 and 1 in (got / wanted).as_integer_ratio():
        return Misconception("factor", f"That is too {side} by a whole factor. Which one?")
    return Misconception("value", f"That is too {side}.")


def _squeezed(text: str) -> str:
    """Without case, spaces, or the commas and `@` between two names."""
    return re.sub(r"(?<=[a-z)])[,@](?=[a-z(])", "", clean(text).casefold().replace(" ", ""))
