"""Which thread fetches which cell of an operand's tile.

A place in the tile is written in digits, one for each loop that the tile spans. Thread numbers
run through the digits in order of their stride in the operand, so that neighbouring threads
fetch neighbouring cells however the operand's axes are permuted.
"""

import math
from dataclasses import dataclass, replace

from tensorlab.codegen.cuda.coalescing import fastest
from tensorlab.codegen.cuda.geometry import VECTOR, Contraction, Side
from tensorlab.codegen.flat import stride
from tensorlab.ir.nest import Loop, Loops
from tensorlab.transforms.tiling import ceil_div


@dataclass(frozen=True)
class Digit:
    in_depth: bool  # or else along the rows or columns
    loop: Loop | None
    values: int
    worth: int  # how far one step of the digit moves in the tile


@dataclass(frozen=True)
class Fetching:
    digits: tuple[Digit, ...]  # fastest first
    vector: Digit | None  # the digit that one copy4 runs through
    threads: int

    @property
    def items(self) -> int:
        return math.prod(digit.values for digit in self.digits)

    @property
    def turns(self) -> int:
        return ceil_div(self.items, self.threads)

    @property
    def cells_per_item(self) -> int:
        return VECTOR if self.vector else 1

    def position(self, in_depth: bool) -> list[tuple[str, int]]:
        """The terms of an item's position along one side of the tile."""
        terms, below = [], 1
        for digit in self.digits:
            if digit.in_depth == in_depth and digit.values > 1:
                shift = f" // {below}" if below > 1 else ""
                wrap = f" % {digit.values}" if below * digit.values < self.items else ""
                terms.append((f"item{shift}{wrap}", digit.worth))
            below *= digit.values
        return terms


def plan_fetching(plan: Contraction, side: Side) -> Fetching:
    def distance(digit: Digit) -> float:
        return (digit.loop and stride(side.read, digit.loop)) or math.inf

    digits = _digits(side.loops, side.tile, False) + _digits(plan.depth, plan.tile.depth, True)
    first, *others = sorted(digits, key=distance)
    in_sequence = first.loop == fastest(plan.nest, side.read) and first.values % VECTOR == 0
    if side.read not in plan.vectored or not in_sequence:
        return Fetching((first, *others), None, plan.threads)
    fours = replace(first, values=first.values // VECTOR, worth=first.worth * VECTOR)
    return Fetching((fours, *others), replace(first, values=VECTOR), plan.threads)


def _digits(loops: Loops, tile: int, in_depth: bool) -> list[Digit]:
    """A digit for each loop that fits evenly in the tile, and one for the rest of the tile."""
    digits: list[Digit] = []
    worth = 1
    for loop in loops:
        if tile % (worth * loop.size) or tile == worth * loop.size or loop == loops[-1]:
            return [*digits, Digit(in_depth, loop, tile // worth, worth)]
        digits.append(Digit(in_depth, loop, loop.size, worth))
        worth *= loop.size
    return [Digit(in_depth, None, tile, 1)]
