"""Choose the box of loop values that one step of a blocked kernel works on.

Two things make a box good. Each tensor's part of it should lie in long runs, because memory
delivers whole cache lines and fetches ahead only in sequence. And each cell that is fetched
should be used often before the box moves on.
"""

from collections.abc import Callable, Sequence

import numpy as np

from tensorlab.codegen.cpu.machine import CACHE_LINE
from tensorlab.codegen.cpu.moves import Box, Strides, grown, starts
from tensorlab.ir.regions import Point
from tensorlab.transforms.tiling import ceil_div

IN_CACHE = 400_000  # bytes; a tensor this small is read from the second-level cache
LINE_CYCLES, RUN_CYCLES = 6, 20  # to fetch a line from further away, and to start on a new run
WORTH_GROWING = 0.997  # of the cost before


class Traffic:
    """What it costs to bring one tensor's part of a box to the processor."""

    def __init__(self, strides: Strides, sizes: Box, itemsize: int) -> None:
        self.steps = sorted((abs(step), label) for label, step in strides.items())
        self.itemsize = itemsize
        self.far = self.cells_and_run(sizes)[0] * itemsize > IN_CACHE

    def cells_and_run(self, box: Box) -> tuple[int, int]:
        cells = run = 1
        for step, label in self.steps:
            if step == run == cells:
                run *= box[label]
            cells *= box[label]
        return cells, run

    def cycles(self, box: Box) -> float:
        cells, run = self.cells_and_run(box)
        lines = (run - 1) * self.itemsize / CACHE_LINE + 1
        return cells / run * (lines * LINE_CYCLES + RUN_CYCLES if self.far else lines + 1)


def count_boxes(labels: Sequence[str], sizes: Box, box: Box) -> int:
    count = 1
    for label in labels:
        count *= ceil_div(sizes[label], box[label])
    return count


def box_table(labels: Sequence[str], sizes: Box, box: Box, *layouts: Strides) -> np.ndarray:
    """A row for each box, the first label fastest, with the offset of its corner in each layout."""
    table = np.zeros((1, len(layouts)), np.int64)
    for label in labels:
        table = grown(table, starts(sizes[label], box[label]), [x.get(label, 0) for x in layouts])
    return table


def box_number(labels: Sequence[str], sizes: Box, box: Box, point: Point) -> int:
    """The row of that table whose box holds the point."""
    number = 0
    for label in reversed(labels):
        number = number * ceil_div(sizes[label], box[label]) + point[label] // box[label]
    return number


def grow_box(sizes: Box, cost: Callable[[Box], float], size: Callable[[Box], float]) -> dict:
    """Keep doubling the side that saves most for the room it takes, while `size` is at most 1."""
    box = dict.fromkeys(sizes, 1)
    while True:
        now, room = cost(box), size(box)
        best, gain = None, 0.0
        for label, extent in box.items():
            if extent < sizes[label]:
                larger = box | {label: _doubled(extent, sizes[label])}
                needs = size(larger)
                if needs <= 1 and (after := cost(larger)) < now * WORTH_GROWING:
                    saving = (now - after) / (needs - room + 0.01)
                    best, gain = (larger, saving) if saving > gain else (best, gain)
        if best is None:
            return box
        box = best


def _doubled(extent: int, size: int) -> int:
    """About twice the extent, such that equal pieces still cover the size with little overlap."""
    return ceil_div(size, max(1, round(size / (2 * extent) + 0.01)))
