"""Two axes of a tensor as a grid of numbers."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from rich.cells import cell_len
from rich.text import Text

from tensorlab.display.numbers import number
from tensorlab.display.terminal.screen import Block, marked, quiet


@dataclass(frozen=True)
class Ruler:
    """One side of a grid. The default stands for an axis that the tensor lacks."""

    name: str = ""
    shown: range = range(1)
    size: int = 1
    style: str = "quiet"


def around(focus: int, size: int, most: int) -> range:
    """At most `most` positions that include the focus: the first ones, if it is among them."""
    start = 0 if focus < most else min(focus - most // 2, size - most)
    return range(start, min(start + most, size))


def grid(
    values: np.ndarray,
    rows: Ruler,
    columns: Ruler,
    width: int,
    marks: Collection[tuple[int, int]] = (),
) -> Block:
    """The values, with their positions. Columns that do not fit are left out."""
    shape = len(rows.shown), len(columns.shown)
    cells = [[number(value) for value in row] for row in values.reshape(shape)]
    cell_width = max(2, len(str(columns.shown[-1])), *(cell_len(c) for row in cells for c in row))
    corner = Text.assemble(
        (rows.name, rows.style), quiet("\\" if rows.name else ""), (columns.name, columns.style)
    )
    margin = max(corner.cell_len, len(str(rows.shown[-1])) if rows.name else 0)
    corner.pad_left(margin - corner.cell_len)
    focus = min((column for _, column in marks if column in columns.shown), default=0)
    room = max(1, (width - margin - 4) // (cell_width + 1))
    kept = around(max(focus - columns.shown.start, 0), len(columns.shown), room)
    more = quiet("…" if columns.shown[kept[-1]] + 1 < columns.size else "")

    numbers = "".join(f" {columns.shown[n]:>{cell_width}}" for n in kept)
    lines = [corner.append(" ").append(numbers, columns.style)] if columns.name else []
    for row, texts in zip(rows.shown, cells, strict=True):
        padded = [" " * (cell_width - cell_len(texts[n])) + texts[n] for n in kept]
        lit = [(row, columns.shown[n]) in marks for n in kept]
        place = Text(f"{row if rows.name else '':>{margin}} ", rows.style)
        lines.append(Text.assemble(place, _row(padded, lit), more))
    if rows.shown.stop < rows.size:
        lines.append(quiet("…".rjust(margin)))
    return lines


def _row(texts: list[str], lit: list[bool]) -> Text:
    """The cells with a space on either side. Brackets take those spaces around a marked run."""
    line, after_mark = Text(), False
    for is_lit, run in groupby(zip(texts, lit, strict=True), key=lambda cell: cell[1]):
        joined = " ".join(text for text, _ in run)
        line.append(marked(joined) if is_lit else f"{'' if after_mark else ' '}{joined}")
        after_mark = is_lit
    return line.append("" if after_mark else " ")
