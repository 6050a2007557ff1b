"""Keep every step of a fixed-point layer near the size that its format suits."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tensorlab.common.errors import TensorlabError, check_choice
from tensorlab.fixed.array import Fixed
from tensorlab.fixed.format import ROUNDINGS, Format, check_format
from tensorlab.fixed.hardware import ACCUMULATOR, DATA, WEIGHTS

HIGH, LOW = 0.9, 0.3  # a peak above or below these is a vote to move the shift
VOTES = 3  # alike and in a row, to move it by one
FADED = LOW / 4  # a peak this low has lost two more bits than it should


@dataclass(frozen=True)
class Precision:
    """The formats of a fixed-point layer. By default they are the hardware's.

    Args:
        weights: The format that the cores are rounded into at each call.
        data: The format of inputs, intermediates and gradients. The bias is added in floats.
        accumulator: The format of running totals. None makes sums exact, and large layers faster.
        rounding: How gradients are rounded. The forward pass rounds to nearest, so that
            predictions repeat.
    """

    weights: Format = WEIGHTS
    data: Format = DATA
    accumulator: Format | None = ACCUMULATOR
    rounding: str = "stochastic"

    def __post_init__(self) -> None:
        check_choice("rounding", self.rounding, ROUNDINGS)
        for name in ("weights", "data", *["accumulator"] * (self.accumulator is not None)):
            check_format(name, format := getattr(self, name))
            if not 0 < format.frac < format.bits:
                raise TensorlabError(
                    f"Scaling keeps values just below 1, so {name} needs 1 to {format.bits - 1} "
                    f"fraction bits, not {format.frac}."
                )


@dataclass
class Scale:
    """One step's shift. Its first values set it, and after that votes move it."""

    shift: int | None = None
    peak: float = 0.0  # of the last batch that voted
    votes: int = 0  # in a row: positive for up, and negative for down

    def run(self, step: Callable[[int], Fixed], voting: bool) -> tuple[Fixed, int]:
        """The step's result, and the shift that it was divided by.

        Values that would overflow or fade away cannot wait for votes. They are computed again
        with a shift of their own.
        """
        made = step(shift := self.shift or 0)
        peak, first = made.peak, self.shift is None
        if not math.isfinite(peak):
            raise TensorlabError("A fixed-point layer met infinity, which no shift can scale.")
        if peak == 0:  # which says nothing about the scale
            return made, shift
        if first or not FADED <= peak <= made.format.max:
            made = step(shift := shift + math.frexp(peak / min(HIGH, made.format.max))[1])
        if first:
            self.shift, self.peak = shift, made.peak
        elif voting:
            self.vote(peak)
        return made, shift

    def vote(self, peak: float) -> None:
        assert self.shift is not None
        way = (peak > HIGH) - (peak < LOW)
        self.peak, self.votes = peak, self.votes + way if way * self.votes > 0 else way
        if abs(self.votes) == VOTES:
            self.shift, self.votes = self.shift + way, 0
