"""The part of a stage's loops that a picture shows, so that no picture grows with its tensors."""

import heapq
import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from tensorlab.ir.expression import Access
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest
from tensorlab.ir.regions import Point

Window = dict[str, range]  # the values that each loop takes in the picture


class Budget(NamedTuple):
    along: int  # cells along one axis
    tensor: int  # cells in one tensor
    picture: int  # cells in all the tensors
    points: int  # of the loops


WHOLE = Budget(along=16, tensor=160, picture=360, points=6000)  # if all fits this, all is shown
PART = Budget(along=8, tensor=64, picture=240, points=6000)
LONGEST_PART = 5  # values of a label that does not fit whole; one fewer beside facets
FACET_WEIGHT = 2.5  # a label that makes facets takes this much more room than one that makes rows
MANY_LABELS = 32  # of this many, one gives way at a time


def choose_window(nest: Nest, starts: Mapping[str, int] | None = None) -> Window:
    """A range for every loop, beginning at `starts` where it can."""
    sizes = dict(nest.loops)
    # A label that is looked up takes at most one value for each point of the loops behind it.
    behind = {x.label: sorted(nest.behind([x.label]) & sizes.keys()) for x in nest.lookups}
    spread = {label: Index.counting(loops, sizes) for label, loops in behind.items()}
    drawn = nest.substitute(spread) if spread else nest
    accesses = list(dict.fromkeys((*drawn.reads, drawn.result)))
    counts = dict(sizes)
    if _crowding(accesses, counts, WHOLE):
        facets = {x for access in accesses for axis in access.axes[:-2] for x in axis.labels}
        part = LONGEST_PART - bool(facets)
        counts = {x: size if size <= PART.along else part for x, size in sizes.items()}
        _limit_facets(accesses, counts)

        def room(label: str) -> float:
            return counts[label] * (FACET_WEIGHT if label in facets else 1)

        while crowded := _crowding(accesses, counts, PART):
            share = 1 + len(crowded) // MANY_LABELS
            for label in heapq.nlargest(share, crowded, key=room):
                counts[label] -= 1
    first = {x: max(0, min((starts or {}).get(x, 0), sizes[x] - n)) for x, n in counts.items()}
    return {label: range(first[label], first[label] + n) for label, n in counts.items()}


def points_in(window: Window) -> Iterator[Point]:
    return (dict(zip(window, each, strict=True)) for each in itertools.product(*window.values()))


def reached(axis: Index, taken: Mapping[str, Iterable[int]]) -> set[int]:
    """The positions that an index takes while its labels take these values."""
    positions = {axis.offset}
    for label, step in axis.terms:
        positions = {old + step * value for old in positions for value in taken[label]}
    return positions


def _limit_facets(accesses: list[Access], counts: dict[str, int]) -> None:
    """Of several facet axes, the first is shown at one position, and the others at two."""
    for outer in (access.axes[:-2] for access in accesses if access.axes[3:]):
        for place, axis in enumerate(outer):
            counts.update({x: min(counts[x], 2 if place else 1) for x in axis.labels})


def _crowding(accesses: list[Access], counts: dict[str, int], budget: Budget) -> list[str]:
    """The labels that could give way, where something is over the budget."""

    def can_shrink(labels: Iterable[str], least: int = 1) -> list[str]:
        labels = list(labels)
        roomy = [label for label in labels if counts[label] > 2]
        return roomy or [label for label in labels if counts[label] > least]

    if math.prod(max(n, 1) for n in counts.values()) > budget.points:
        return can_shrink(counts)
    total = 0
    for access in accesses:
        lengths = [_length(axis, counts) for axis in access.axes]
        for axis, length in zip(access.axes, lengths, strict=True):
            if length > budget.along:
                return can_shrink(axis.labels)
        if math.prod(lengths) > budget.tensor:
            return can_shrink(access.labels)
        total += math.prod(lengths)
    return can_shrink(counts) if total > budget.picture else []


def _length(axis: Index, counts: dict[str, int]) -> int:
    """At most how many positions the index takes."""
    low, high = axis.bounds({label: max(counts[label], 1) for label in axis.labels})
    return min(high - low + 1, math.prod(max(counts[label], 1) for label in axis.labels))
