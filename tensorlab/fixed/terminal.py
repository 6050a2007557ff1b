"""A fixed-point array in a terminal: its bits, its histogram, and the loops that made it."""

import math
from collections.abc import Iterator
from dataclasses import replace

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.display.model.focus import example_cell, terms_of
from tensorlab.display.terminal.grids import grids, spelled_out
from tensorlab.display.terminal.listing import short_loops
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.display.terminal.summary import heading
from tensorlab.explain.values import Values
from tensorlab.fixed.bits import KINDS, Bits, Histogram
from tensorlab.fixed.words import columns, histogram_title, kinds_in, ticks
from tensorlab.ir.program import Program

MARKS = {
    "used": ("█", "index0"),
    "spare": ("░", "quiet"),
    "rounded": ("x", "warning"),
    "overflow": ("!", "error"),
    "zero": ("0", "quiet"),
}
EIGHTHS, HEIGHT = " ▁▂▃▄▅▆▇█", 4


def contraction_view(pen: Pen, operation: Operation, bits: Bits, remark: str) -> Iterator[Block]:
    yield heading(pen, operation) + (pen.wrap(remark) if remark else [])
    yield from bits_view(pen, bits)
    first = Program(operation.program.inputs, operation.program.stages[:1])
    summing = replace(operation, program=first)
    if (cell := example_cell(summing)) is not None:
        values, terms = Values(summing), terms_of(summing, cell)
        yield grids(pen, values, cell, terms)
        yield spelled_out(pen, values, cell, terms)
    yield short_loops(pen, operation)


def bits_view(pen: Pen, bits: Bits) -> Iterator[Block]:
    yield pen.wrap(bits.words)
    rows = []
    for stage in bits.stages:
        line = Text()
        for column in columns(bits):
            if isinstance(column, str):
                line.append(column)
            else:
                line.append(*MARKS.get(stage.bits.get(column, ""), (" ", "")))
        rows.append((Text(stage.name, "bold"), quiet(stage.format), line))
    legend = (Text.assemble(MARKS[kind], " ", quiet(KINDS[kind])) for kind in kinds_in(bits))
    yield pen.table(("", ">", ""), rows) + pen.chips(legend)
    yield pen.wrap(quiet(histogram_title(bits))) + pen.clip(_bars(bits.histogram))


def _bars(histogram: Histogram) -> Iterator[Text]:
    counts, most = histogram.counts, max(*histogram.counts, 1)
    styles = ["index0" if n in histogram.inside else "error" for n in range(len(counts))]
    heights = [math.ceil(8 * HEIGHT * count / most) for count in counts]
    for row in reversed(range(HEIGHT)):
        bars = (EIGHTHS[min(max(height - 8 * row, 0), 8)] for height in heights)
        top = f" {most:,}" * (row == HEIGHT - 1)
        yield Text.assemble(*zip(bars, styles, strict=True), quiet(top))
    yield Text("".join("━" if n in histogram.inside else "·" for n in range(len(counts))))
    labels = ""
    for edge, text in ticks(histogram):
        start = min(max(edge - len(text) // 2, 0), len(counts) - len(text))
        labels = labels.ljust(start) + text if start > len(labels) or not labels else labels
    yield quiet(labels)
