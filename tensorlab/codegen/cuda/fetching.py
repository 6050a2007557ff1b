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
from tensorlab.ir.expression import Access
from tensorlab.ir.nest import Loop, Loops, Nest
from tensorlab.transforms.tiling import ceil_div

Extent = tuple[Loops, int]  # one side of a tile: its loops, and how many of their points it spans


@dataclass(frozen=True)
class Digit:
    in_depth: bool  # or else along the rows or columns
    loop: Loop | None
    values: int
    worth: int  # how far one step of the digit moves in the tile


@dataclass(frozen=True)
class Fetching:
    digits: tuple[Digit, ...]  # fastest first
    vector: Digit | None  # the digit that one copy runs through
    threads: int

    @property
    def items(self) -> int:
        return math.prod(digit.values for digit in self.digits)

    @property
    def turns(self) -> int:
        return ceil_div(self.items, self.threads)

    @property
    def cells_per_item(self) -> int:
        return self.vector.values if self.vector else 1

    def place(self, item: int, pitch: int) -> int:
        """In a tile whose steps in depth lie this far apart."""
        place = 0
        for digit in self.digits:
            item, value = divmod(item, digit.values)
            place += value * digit.worth * (pitch if digit.in_depth else 1)
        return place

    def position(self, in_depth: bool, item: str = "item") -> list[tuple[str, int]]:
        """The terms of an item's position along one side of the tile."""
        terms, below = [], 1
        for digit in self.digits:
            if digit.in_depth == in_depth and digit.values > 1:
                shift = f" // {below}" if below > 1 else ""
                wrap = f" % {digit.values}" if below * digit.values < self.items else ""
                terms.append((f"{item}{shift}{wrap}", digit.worth))
            below *= digit.values
        return terms


def plan_fetching(plan: Contraction, side: Side) -> Fetching:
    extent = (side.loops, side.tile), (plan.depth, plan.tile.depth)
    run = VECTOR if side.read in plan.vectored else 1
    return fetching_of(plan.nest, side.read, *extent, plan.threads, run)


def fetching_of(
    nest: Nest, read: Access, along: Extent, deep: Extent, threads: int, run: int
) -> Fetching:
    """A thread takes `run` cells at once, if the tile holds them in sequence."""

    def distance(digit: Digit) -> float:
        return (digit.loop and stride(read, digit.loop)) or math.inf

    first, *others = sorted(_digits(*along, False) + _digits(*deep, True), key=distance)
    if run == 1 or first.loop != fastest(nest, read) or first.values % run:
        return Fetching((first, *others), None, threads)
    runs = replace(first, values=first.values // run, worth=first.worth * run)
    return Fetching((runs, *others), replace(first, values=run), threads)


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
