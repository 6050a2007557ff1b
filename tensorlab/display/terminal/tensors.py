"""A Tensor as nested grids: a frame for each batch, outputs down and inputs across."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np
from rich.text import Text

from tensorlab.common.errors import count
from tensorlab.display.model.numbers import is_rounded
from tensorlab.display.model.slices import Grid, Ruler, texts_of
from tensorlab.display.terminal.grids import grid_lines
from tensorlab.display.terminal.screen import Block, Pen, Screen, quiet, spaced, width_of
from tensorlab.ir.layout import sliced
from tensorlab.notation.spec import STORED_ROWS
from tensorlab.tensor.tensor import Tensor

MOST_ROWS, MOST_COLUMNS = 8, 12
MOST_FRAMES, MOST_GRIDS = 4, 12
SHOWN_WHOLE = 240  # cells; a larger tensor of several grids shows just a corner of each
STYLES = {"batch": "index0", "output": "index1", "input": "index2", "axis": "quiet"}

Place = dict[int, int]  # a position on each of some axes


def rows_view(pen: Pen, tensor: Tensor) -> Iterator[Block]:
    nested = _Nested(tensor)
    body = [] if 0 in tensor.shape else _frames(pen, nested)
    yield pen.wrap(_heading(tensor) + quiet("  shown rounded" * nested.rounded), most=3)
    if body:
        yield body


def _frames(pen: Pen, nested: "_Nested") -> Block:
    if not nested.framed:
        return nested.contents(pen, {}, MOST_GRIDS)
    frames = nested.places(nested.framed, MOST_FRAMES)
    inner, each = Pen(pen.width - 4), MOST_GRIDS // len(frames)
    blocks = [_frame(nested.caption(at), nested.contents(inner, at, each)) for at in frames]
    return pen.flow(blocks, gap=1) + _more(nested.total(nested.framed) - len(frames), "frame")


class _Nested:
    """The part that each axis plays: it is drawn in a grid, or it chooses a grid or a frame."""

    def __init__(self, tensor: Tensor) -> None:
        self.data = tensor.data
        self.rounded = False  # whether any value that has been drawn is
        rows = zip(STORED_ROWS, tensor.row_ranks, strict=True) if tensor.row_ranks else None
        ranks = dict(rows or {"axis": tensor.data.ndim})
        self.kinds = [kind for kind, rank in ranks.items() for _ in range(rank)]
        self.names = [
            kind + str(n) * (rank > 1) for kind, rank in ranks.items() for n in range(rank)
        ]
        last = {kind: axis for axis, kind in enumerate(self.kinds)}
        axes = list(range(tensor.data.ndim))
        both = "output" in last and "input" in last
        self.drawn = [last["output"], last["input"]] if both else axes[-2:]
        others = [axis for axis in axes if axis not in self.drawn]
        self.framed = [axis for axis in others if self.kinds[axis] == "batch"]
        self.stacked = [axis for axis in others if self.kinds[axis] == "output"]
        self.across = [axis for axis in others if self.kinds[axis] in ("input", "axis")]

    def total(self, axes: list[int]) -> int:
        return math.prod(self.data.shape[axis] for axis in axes)

    def places(self, axes: list[int], most: int) -> list[Place]:
        """The first few combinations of positions, in C order."""
        positions = np.ndindex(*(min(self.data.shape[axis], most) for axis in axes))
        return [dict(zip(axes, place, strict=True)) for place in islice(positions, most)]

    def caption(self, place: Place) -> Text:
        parts = (Text(f"{self.names[n]}={at}", STYLES[self.kinds[n]]) for n, at in place.items())
        return Text(" ").join(parts)

    def contents(self, pen: Pen, frame: Place, most: int) -> Block:
        across = self.places(self.across, min(most, MOST_FRAMES))
        stacked = self.places(self.stacked, min(most // len(across), MOST_FRAMES))
        if not self.across:  # then there is room for the outputs side by side
            across, stacked = stacked, across
        bands = [pen.flow((self._grid(pen, frame, y | x) for x in across), 3) for y in stacked]
        left_out = self.total(self.across + self.stacked) - len(across) * len(stacked)
        return spaced(bands) + _more(left_out, "grid")

    def _grid(self, pen: Pen, frame: Place, place: Place) -> Block:
        box = {axis: slice(at, at + 1) for axis, at in (frame | place).items()}
        rulers = [Ruler(), Ruler()]
        crowded = self.data.ndim > 2 and self.data.size > SHOWN_WHOLE
        limits = ((3, 4) if crowded else (MOST_ROWS, MOST_COLUMNS))[2 - len(self.drawn) :]
        for axis, most in zip(self.drawn, limits, strict=True):
            size, box[axis] = self.data.shape[axis], slice(most)
            rulers.append(Ruler(self.names[axis], range(size)[:most], size, self.kinds[axis]))
        values = sliced(self.data, (box[axis] for axis in sorted(box)))
        self.rounded |= any(map(is_rounded, values.flat))
        grid = Grid(rulers[-2], rulers[-1], texts_of(values, rulers[-2]))
        return [self.caption(place)] * bool(place) + grid_lines(Pen(pen.width, STORED_ROWS), grid)


def _heading(tensor: Tensor) -> Text:
    parts = [Text(tensor.name or "Tensor", "bold"), quiet(str(tensor.dtype))]
    if tensor.row_ranks:
        for kind, sizes in zip(("batch", "input", "output"), tensor.rows, strict=True):
            if sizes:
                parts.append(Text.assemble((kind, STYLES[kind]), " ", "×".join(map(str, sizes))))
    parts.append(quiet(f"shape {tensor.shape}"))
    return Text("  ").join(parts)


def _frame(caption: Text, lines: Block) -> Block:
    width = max(width_of(lines), caption.cell_len + 1)
    top = Text.assemble(quiet("╭ "), caption, quiet(f" {'─' * (width - caption.cell_len)}╮"))
    sides = [
        Text.assemble(quiet("│ "), line, " " * (width - line.cell_len), quiet(" │"))
        for line in lines
    ]
    return [top, *sides, quiet(f"╰{'─' * (width + 2)}╯")]


def _more(number: int, what: str) -> Block:
    return [quiet(f"… and {count(number, f'more {what}')}")] if number else []


def tensor_screen(tensor: Tensor) -> Screen:
    return Screen(_tensor_view, tensor)


def _tensor_view(pen: Pen, tensor: Tensor) -> Iterator[Block]:
    facts = ["requires a gradient"] * tensor.requires_grad
    if tensor.array is None:
        facts = [str(tensor.dtype), f"shape {tensor.shape}", "a placeholder", *facts]
        yield pen.wrap(
            Text.assemble((tensor.name or "Tensor", "bold"), "  ", quiet("  ".join(facts)))
        )
        return
    *blocks, last = rows_view(pen, Tensor(tensor.peek(), tensor.row_ranks, tensor.name))
    facts += ["on the GPU"] * (tensor.device == "cuda")
    lines = pen.wrap(
        quiet("  ".join([f"strides {tensor.strides}", f"offset {tensor.offset}", *facts]))
    )
    yield from blocks
    yield last + lines + (pen.wrap(quiet(tensor.origin)) if tensor.step.rule else [])
