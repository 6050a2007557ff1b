"""A Sheet: the cells of one tensor that a window shows, with their values."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tensorlab.call.stand_ins import Origin
from tensorlab.display.model.numbers import is_rounded, number
from tensorlab.ir.expression import Buffer
from tensorlab.ir.layout import Layout
from tensorlab.ir.regions import Box, Cell

Fetch = Callable[[Box], np.ndarray | None]


@dataclass(frozen=True)
class Sheet:
    """The last two axes are rows and columns. Each position of the others is a facet."""

    buffer: Buffer
    layout: Layout
    positions: tuple[tuple[int, ...], ...]  # along each axis; those outside it are padding
    values: dict[Cell, object] | None  # None if they are on a GPU or too costly to compute
    origin: Origin  # as far as it needs saying beside this tensor

    @cached_property
    def rounded(self) -> set[Cell]:
        return {cell for cell, value in (self.values or {}).items() if is_rounded(value)}

    @property
    def mark(self) -> str:
        return mark(self.origin, bool(self.rounded))

    @property
    def cells(self) -> Iterator[Cell]:
        return itertools.product(*self.positions)

    @property
    def facets(self) -> list[Cell]:
        return list(itertools.product(*self.positions[:-2]))

    @property
    def across(self) -> int:
        """How many facets stand side by side. The first half of their axes run down the page."""
        outer = [along for along in self.positions[:-2] if len(along) != 1]
        return max(1, math.prod(map(len, outer[(len(outer) + 1) // 2 :])))

    def rows(self, facet: Cell) -> list[list[Cell]]:
        rows = itertools.product(*self.positions[-2:-1])
        columns = list(itertools.product(*self.positions[-1:]))
        return [[facet + row + column for column in columns] for row in rows]

    def inside(self, cell: Cell) -> bool:
        return all(0 <= n < size for n, size in zip(cell, self.buffer.shape, strict=True))

    def text(self, cell: Cell) -> str:
        if not self.inside(cell):
            return ""
        return "?" if self.values is None else number(self.values[cell])

    def address(self, cell: Cell) -> int:
        return self.layout.offset + sum(map(int.__mul__, cell, self.layout.strides))


def mark(origin: Origin, rounded: bool) -> str:
    """The words beside a tensor's name, if the numbers under it are not simply its values."""
    return ", ".join(filter(None, (origin.values, "rounded" * rounded)))


def fetched(
    fetch: Fetch, positions: Sequence[Sequence[int]], shape: tuple[int, ...]
) -> dict[Cell, object] | None:
    """The values at these positions, fetched one box of neighbouring cells at a time."""
    values: dict[Cell, object] = {}
    for box in itertools.product(*map(_runs, positions, shape)):
        if (array := fetch(box)) is None:
            return None
        values.update(zip(itertools.product(*box), array.flat, strict=True))
    return values


def _runs(positions: Sequence[int], size: int) -> list[range]:
    runs: list[range] = []
    for position in (n for n in positions if 0 <= n < size):
        first = runs.pop().start if runs and runs[-1].stop == position else position
        runs.append(range(first, position + 1))
    return runs
