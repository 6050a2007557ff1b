"""A Goal: the solution of an exercise, and the shapes on which an answer must agree with it."""

import heapq
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import cycle, islice, product

from tensorlab.common.errors import TensorlabError
from tensorlab.course.checker.spec_answer import Shapes, SpecAnswer
from tensorlab.equivalence.proof import NormalForm
from tensorlab.equivalence.resizing import fewest_first
from tensorlab.notation.bind import Binding
from tensorlab.notation.example_shapes import example_shapes
from tensorlab.notation.ranks import Matched, Slot
from tensorlab.notation.sizes import axis_size
from tensorlab.notation.spec import Shape

DOTS_RANKS = (1, 0, 2)  # how many axes `...` is tried with
EDGE_CASES = 24
HUGE = 10**24  # more than any number that a spec can hold


@dataclass(frozen=True)
class Case:
    """Shapes for the operands, and the solution on them."""

    shapes: Shapes
    binding: Binding
    solution: SpecAnswer

    @cached_property
    def form(self) -> NormalForm:
        return NormalForm(self.solution.program(self.binding))

    @property
    def cells(self) -> int:
        """In the operands and the result together."""
        return sum(math.prod(x.sizes) for x in (*self.shapes.values(), self.binding.shape))


class Goal:
    def __init__(self, solution: SpecAnswer) -> None:
        self.solution = solution
        shapes, sizes = example_shapes(solution.spec, solution.sizes)
        for label in solution.spec.labels:  # one that only the result has
            sizes.setdefault(label, 1 + max(sizes.values(), default=1))
        named = dict(zip(solution.spec.names, shapes, strict=True))
        while True:  # a label that the shapes leave open gets a size from each case
            try:
                self.example = Case(named, self.solution.bound(named, sizes), self.solution)
                break
            except TensorlabError as error:
                if not (labels := self.solution.unsized(error)):
                    raise
                borrowed = {**self.solution.borrowed, labels[-1]: labels[-1]}
                self.solution = replace(self.solution, borrowed=borrowed)

    @cached_property
    def huge(self) -> list[Case]:
        """Sizes too large and too unlike for any coincidence, rising and falling, odd and even."""
        cases = []
        for matched in self._layouts:
            free = self._free(matched)
            rising = [HUGE * (n + 1) + 6 * 7 ** (n + 1) + 1 for n in range(len(free))]
            for sizes in (rising, [size + 1 for size in reversed(rising)]):
                cases.append(self._case(matched, dict(zip(free, sizes, strict=True))))
        return cases

    @cached_property
    def ordinary(self) -> list[Case]:
        """Two for each number of dots, which have no size in common."""
        return [
            self._case(matched, dict(zip(self._free(matched), cycle(sizes))))
            for matched in self._layouts
            for sizes in ((2, 3), (3, 2))
        ]

    @cached_property
    def edges(self) -> list[Case]:
        """The smallest, where an axis of size 1 can stretch or a window just fits."""
        return list(islice(self.small(), EDGE_CASES))

    def small(self) -> Iterator[Case]:
        """Every case with no empty axis, from the fewest cells up."""
        return heapq.merge(*map(self._growing, self._layouts), key=lambda case: case.cells)

    def _growing(self, matched: Matched) -> Iterator[Case]:
        free = self._free(matched)

        @cache
        def case(sizes: tuple[int, ...]) -> Case:
            return self._case(matched, dict(zip(free, sizes, strict=True)))

        return map(case, fewest_first(len(free), lambda sizes: case(sizes).cells))

    @cached_property
    def _layouts(self) -> list[Matched]:
        """The solution with its dots, if it has any, standing for each number of axes."""
        patterns = self.solution.spec.operands
        dots = sorted({x.index for p in patterns for x in p.axes if x.kind == "dots"}, key=str)
        layouts = []
        for ranks in product(DOTS_RANKS, repeat=len(dots)):
            rank, shapes = dict(zip(dots, ranks, strict=True)), {}
            for pattern in patterns:
                rows = tuple(sum(rank.get(x.index, 1) for x in row) for row in pattern.rows)
                shapes[pattern.name] = Shape((1,) * sum(rows), rows)
            layouts.append(self.solution.matched(shapes))
        return layouts

    def _free(self, matched: Matched) -> list[str]:
        """What can vary: labels, and how far an axis goes on beyond the last cell that is read."""
        slots = (slot for slots in matched.operands for slot in slots)
        spare = [_spare(slot) for slot in slots if slot.axis.kind in ("window", "fixed")]
        tied = _ties(matched)
        fixed = {tied[label] for label in self.solution.sizes}
        return [x for x in dict.fromkeys((*tied.values(), *spare)) if x not in fixed]

    def _case(self, matched: Matched, chosen: Mapping[str, int]) -> Case:
        tied = _ties(matched)
        chosen = {**chosen, **{tied[label]: n for label, n in self.solution.sizes.items()}}
        sizes = {label: chosen[leader] for label, leader in tied.items()}
        shapes: dict[str, Shape] = {}
        for pattern, slots in zip(self.solution.spec.operands, matched.operands, strict=True):
            needed = [axis_size(x.axis, sizes) + chosen.get(_spare(x), 1) - 1 for x in slots]
            earlier = shapes[pattern.name].sizes if pattern.name in shapes else needed
            spans = [{axis.span for axis in row} for row in pattern.rows]
            rows = tuple(sum(slot.axis.span in row for slot in slots) for row in spans)
            shapes[pattern.name] = Shape(
                tuple(map(max, needed, earlier)), rows if rows[1:] else None
            )
        return Case(shapes, self.solution.bound(shapes, sizes), self.solution)


def _spare(slot: Slot) -> str:
    return f"beyond {slot.axis.span}"


def _ties(matched: Matched) -> dict[str, str]:
    """For each label, one that must have its size because they share an axis of one tensor."""
    leader = {label: label for label in matched.labels}
    first: dict[tuple[str, int], str] = {}
    for slots in matched.operands:
        for place, slot in enumerate(slots):
            if slot.axis.kind == "label":
                (label,) = slot.axis.index.labels
                old, new = (
                    leader[label],
                    leader[first.setdefault((slot.pattern.name, place), label)],
                )
                leader = {x: new if its == old else its for x, its in leader.items()}
    return leader
