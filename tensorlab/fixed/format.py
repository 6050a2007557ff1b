"""A fixed-point format: how many bits a number has, and where its point is."""

import math
import secrets
from dataclasses import dataclass

from tensorlab.common.errors import TensorlabError, check_choice
from tensorlab.tensor.building import whole_number

MOST_BITS = 53  # so that a float64 holds every value exactly
FURTHEST = 400  # places that a point or a shift can move, well within a float64's exponent
OVERFLOWS = {"saturate": "saturate", "wrap": "wrap_around"}  # each with its scalar operator
ROUNDINGS = {
    "nearest": "round_nearest",
    "truncate": "round_to_zero",
    "floor": "round_down",
    "stochastic": "round_at_random",
}


@dataclass(frozen=True)
class Format:
    """A signed integer of `bits` bits, which counts steps of `2**-frac`. It prints as `16/7`.

    `bits` includes the sign, and is 2 to 53. `frac` can be negative, or larger than `bits`. With
    `overflow="saturate"`, a value beyond the range becomes the nearest end. With "wrap", it loses
    its high bits.
    """

    bits: int = 16
    frac: int = 7
    overflow: str = "saturate"

    def __post_init__(self) -> None:
        object.__setattr__(self, "bits", whole_number(self.bits, "bits"))
        object.__setattr__(self, "frac", places(self.frac, "frac"))
        check_choice("overflow", self.overflow, OVERFLOWS)
        if self.bits < 2:
            raise TensorlabError(f"A format needs a sign and one more bit, and has {self.bits}.")
        if self.bits > MOST_BITS:
            raise TensorlabError(
                f"A format of {self.bits} bits is too wide to be exact: its values are float64, "
                f"which holds {MOST_BITS}."
            )

    @property
    def step(self) -> float:
        """The distance between neighbouring values."""
        return math.ldexp(1, -self.frac)

    @property
    def limit(self) -> int:
        """The integers run from -limit to limit - 1."""
        return 1 << (self.bits - 1)

    @property
    def min(self) -> float:
        """The lowest value."""
        return -self.limit * self.step

    @property
    def max(self) -> float:
        """The highest value."""
        return (self.limit - 1) * self.step

    def __str__(self) -> str:
        return f"{self.bits}/{self.frac}"


def places(given: object, what: str) -> int:
    if abs(number := whole_number(given, what)) > FURTHEST:
        raise TensorlabError(f"{what} is between -{FURTHEST} and {FURTHEST}, not {number}.")
    return number


def check_format(option: str, given: object) -> None:
    if not isinstance(given, Format):
        raise TensorlabError(f"{option} is a tl.fixed.Format(bits, frac), not {given!r:.60}.")


def seed_for(rounding: str, seed: int | None) -> int:
    """The seed of the noise. Without one, stochastic rounding gets new noise at every call."""
    check_choice("rounding", rounding, ROUNDINGS)
    if seed is None:
        return secrets.randbits(32) if rounding == "stochastic" else 0
    if not 0 <= (number := whole_number(seed, "seed")) < 2**63:
        raise TensorlabError(f"seed is between 0 and 2**63 - 1, not {number}.")
    return number
