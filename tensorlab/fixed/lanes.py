"""A contraction as hardware schedules it, with multipliers side by side."""

from dataclasses import dataclass, replace

from tensorlab.common.errors import TensorlabError, series
from tensorlab.explain.locality import check_order
from tensorlab.ir.nest import Loop, Nest, edges, needed, volume
from tensorlab.transforms.tiling import cut


@dataclass(frozen=True)
class Lanes:
    """The innermost loop as multipliers side by side, each of which takes one term a cycle."""

    count: int
    label: str
    summed: bool  # the lanes share one total, and do not each have their own
    cycles: int
    terms: int

    @property
    def busy(self) -> float:
        return self.terms / (self.cycles * self.count) if self.cycles else 0

    @property
    def words(self) -> str:
        totals = "all add into one total" if self.summed else "each has a total of its own"
        return (
            f"{self.count} lanes run along {self.label}, and {totals}. At one term a lane, "
            f"{self.terms:,} terms take {self.cycles:,} cycles, and {self.busy:.0%} of the lanes' "
            "turns do work."
        )


def in_lanes(nest: Nest, count: int, label: str | None) -> tuple[Nest, Lanes]:
    """With one loop cut into pieces of `count`, and the loop within a piece innermost.

    By default it is the last axis of the first operand, or of the result where
    nothing is summed, because memory delivers those cells together.
    """
    if label is None:
        along = nest.reads[0] if nest.summed else nest.result
        label = (along.labels or tuple(nest.sizes) or ("",))[-1]
    if label not in nest.sizes:
        raise TensorlabError(f"Lanes run along an index, and these are: {series(nest.sizes)}.")
    loop = Loop(label, nest.sizes[label])
    pieces, _, lane = cut(nest, loop, count, ("group", "lane"))
    if nest.one_to_one and not pieces.one_to_one:
        raise TensorlabError(
            f"{label} shares an axis of the result, so the lanes must divide its size, {loop.size}."
        )
    # Idle lanes can reach past the end of any axis that the label is part of.
    guards = needed((*pieces.guards, *edges(*pieces.reads, pieces.result)), pieces.sizes)
    loops = (*(x for x in pieces.loops if x != lane), lane)
    ordered = replace(pieces, loops=loops, guards=guards)
    check_order(pieces, ordered)
    return ordered, Lanes(count, label, loop in nest.summed, volume(ordered.loops[:-1]), nest.terms)
