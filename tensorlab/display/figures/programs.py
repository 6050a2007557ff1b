"""The "cells" figure of a program: its listing, and every tensor with one cell's reach lit."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgb

from tensorlab.common.errors import count
from tensorlab.display.figures.canvas import NOW, WIDEST, Canvas, in_rows, width_of, wrapped
from tensorlab.display.model.colouring import Piece, spec_pieces
from tensorlab.display.model.cursor import Cursor, HeatMap, Tile, heat_words
from tensorlab.display.model.listing_rows import broken, listing_rows, rows_around, shape_text
from tensorlab.display.model.slices import Grid

HEIGHT, GAP, SMALL, TITLE = 22, 2, 9, 12  # points: a cell, between cells, and two sizes of text
ROW, ARROW, MAP = 21, 44, 132  # a line of the listing, the room for an arrow, a heat map's side
BLOCKS = (64, 64)  # rows and columns of a heat map
MOST_ROWS, STACKED = 30, 2  # lines of the listing, and tensors one above another
POSITIVE, NEGATIVE = "#b2182b", "#2166ac"


def draw_program(canvas: Canvas, cursor: Cursor, heat: bool | None) -> None:
    _draw_listing(canvas, cursor)
    tiles = cursor.tiles(BLOCKS, heat=heat)
    _draw_tensors(canvas, tiles)
    if worked := cursor.arithmetic(92):
        canvas.paragraph(canvas.bottom + 26, "".join(worked), 13, 0.5)
    words = [cursor.words or cursor.excuse]
    if left_out := len(cursor.names) - len(tiles):
        words.append(f"{count(left_out, 'more tensor is', 'more tensors are')} not drawn.")
    if any(tile.heat and tile.heat.largest for tile in tiles):
        words.append("In a map, red is positive, blue is negative, and what is lit has an outline.")
    for line in (line for sentences in words for line in wrapped(sentences, 10)):
        canvas.text(0, canvas.bottom + 11, line, 10, 0.5, color=canvas.theme.quiet)
    canvas.notice(cursor.operation, 0.5)


def _draw_listing(canvas: Canvas, cursor: Cursor) -> None:
    current, quiet = cursor.lines.get(cursor.buffer, 0), canvas.theme.quiet
    kept = rows_around(listing_rows(cursor.operation, canvas.colours), current, MOST_ROWS)
    rows = [row for row in kept if not isinstance(row, str)]
    heads = ("shape", "FLOPs", "" if any(row.origin for row in rows) else "memory")
    facts = [(row.shape, _plain(row.cost), row.origin or row.memory) for row in rows]
    widths = [max(width_of(x, 10) for x in own) + 20 for own in zip(heads, *facts, strict=True)]
    room = max(WIDEST - sum(widths), WIDEST / 2)
    texts = {row.number: broken(row.text, int(room / width_of("x", 12))) for row in rows}
    margin = width_of(f"{len(cursor.lines)}", 10) + 22
    wide = max((width_of(_plain(x), 12) for own in texts.values() for x in own), default=0) + 44
    left, y = -(margin + wide + sum(widths)) / 2, canvas.next_top
    xs = left + margin + wide + np.cumsum([0, *widths[:-1]])
    for x, head in zip(xs, heads if rows else (), strict=False):
        canvas.text(x, y, head, SMALL, color=quiet)
    for row in kept:
        y += ROW
        if isinstance(row, str):
            canvas.text(left + margin, y, row, 10, color=quiet)
            continue
        lines = texts[row.number]
        if row.number == current:
            canvas.box(left, y - ROW / 2, -2 * left, ROW * len(lines), facecolor=canvas.theme.lit)
        canvas.text(left + margin - 12, y, str(row.number), 10, 1, color=quiet)
        canvas.text(xs[0], y, row.shape, 10)
        canvas.pieces(xs[1], y, row.cost, 10)
        canvas.text(xs[2], y, row.origin or row.memory, 10, color=quiet)
        for n, pieces in enumerate(lines):
            canvas.pieces(left + margin + 24 * bool(n), y := y + ROW * bool(n), pieces, 12)


def _plain(pieces: Sequence[Piece]) -> str:
    return "".join(text for text, _ in pieces)


class _Tensor:
    """The measurements of one tile."""

    def __init__(self, tile: Tile) -> None:
        self.tile, shown = tile, tile.shown
        self.name = wrapped(shown.name, TITLE, 240)[0]
        self.shape = shape_text(tile.buffer.shape) if tile.buffer.shape else ""
        if not tile.heat and any(len(shown.box[n]) < tile.buffer.shape[n] for n in shown.drawn):
            self.shape = f"part of {self.shape}"
        self.remark = ", ".join(filter(None, (shown.at and f"at {shown.at}", shown.mark)))
        self.top = 12 + 13 * bool(self.remark)
        self.below = heat_words(tile) if tile.heat else []
        if tile.heat:
            rows, columns = tile.heat.shades.shape
            self.cell = min(HEIGHT, MAP / max(rows, columns))
            wide, tall = columns * self.cell, rows * max(self.cell, 12 / rows)
        elif isinstance(grid := shown.grid, Grid):
            texts = (*(text for row in grid.texts for text in row), str(grid.columns.shown[-1]))
            self.cell = max(28, max(width_of(text, HEIGHT / 2) for text in texts) + 8)
            self.left = width_of(f"{grid.rows.shown[-1]} ", SMALL) * bool(grid.rows.name)
            self.top += 12 * bool(grid.columns.name)
            wide = self.left + len(grid.columns.shown) * (self.cell + GAP)
            tall = len(grid.texts) * (HEIGHT + GAP)
        else:
            self.below, wide, tall = [grid], 0, 0
        self.size = (wide, tall)
        title = width_of(self.name, TITLE) + 6 + width_of(self.shape, SMALL)
        self.width = max(wide, title, *(width_of(x, SMALL) for x in (self.remark, *self.below)))
        self.height = self.top + tall + 12 * len(self.below) + 20

    def draw(self, canvas: Canvas, x: float, y: float) -> None:
        shown, theme = self.tile.shown, canvas.theme
        name = spec_pieces(self.name, "program", canvas.colours)
        end = canvas.pieces(x, y, name, TITLE, weight="bold")
        canvas.text(end + 6, y, self.shape, SMALL, color=theme.quiet)
        tint = theme.warning if shown.stand_in else theme.quiet
        canvas.text(x, y + 14, self.remark, SMALL, color=tint)
        if self.tile.heat:
            self._draw_heat(canvas, x, y + self.top, self.tile.heat)
        elif isinstance(shown.grid, Grid):
            self._draw_grid(canvas, x + self.left, y + self.top, shown.grid)
        for row, line in enumerate(self.below):
            canvas.text(
                x, y + self.top + self.size[1] + 9 + 12 * row, line, SMALL, color=theme.quiet
            )

    def _draw_grid(self, canvas: Canvas, x: float, y: float, grid: Grid) -> None:
        down, across = canvas.colour(grid.rows.label), canvas.colour(grid.columns.label)
        for n, column in enumerate(grid.columns.shown if grid.columns.name else ()):
            middle = x + n * (self.cell + GAP) + self.cell / 2
            canvas.text(middle, y - 7, str(column), SMALL, 0.5, color=across)
        for m, (row, texts) in enumerate(zip(grid.rows.shown, grid.texts, strict=True)):
            top = y + m * (HEIGHT + GAP)
            if grid.rows.name:
                canvas.text(x - 4, top + HEIGHT / 2, str(row), SMALL, 1, color=down)
            for n, (column, text) in enumerate(zip(grid.columns.shown, texts, strict=True)):
                left = x + n * (self.cell + GAP)
                canvas.cell(left, top, self.cell, HEIGHT, text, grid.state((row, column)))

    def _draw_heat(self, canvas: Canvas, x: float, y: float, heat: HeatMap) -> None:
        theme, shades = canvas.theme, np.nan_to_num(heat.shades)[..., None]
        ink = np.where(shades < 0, to_rgb(NEGATIVE), to_rgb(POSITIVE))
        colours = abs(shades) * ink + (1 - abs(shades)) * to_rgb(theme.cell)
        colours[heat.lit & np.isnan(heat.shades)] = to_rgb(theme.lit)
        colours[heat.masked] = to_rgb(theme.paper)
        canvas.mosaic(x, y, *self.size, colours)
        canvas.box(x, y, *self.size, 0, facecolor="none", edgecolor=theme.quiet, linewidth=0.5)
        for colour, width in ((theme.ink, 2.2), (NOW, 1.1)):
            canvas.outline(x, y, *self.size, heat.lit | heat.now, color=colour, linewidth=width)
        wide, tall = np.divide(self.size, heat.now.shape[::-1])
        for row, column in np.argwhere(heat.now):
            spot = (x + (column + 0.5) * wide - 3, y + (row + 0.5) * tall - 3)
            canvas.box(*spot, 6, 6, facecolor=NOW, edgecolor=theme.ink, zorder=2.6)


def _draw_tensors(canvas: Canvas, tiles: Sequence[Tile]) -> None:
    """In columns. An arrow with a line's number leads to the tensor that the line writes."""
    columns: list[list[_Tensor]] = []
    for tile in tiles:
        if tile.line or not columns or len(columns[-1]) == STACKED:
            columns.append([])
        columns[-1].append(_Tensor(tile))

    def width(column: list[_Tensor]) -> float:
        return max(tensor.width for tensor in column) + ARROW

    for row in in_rows(columns, width, 1.25 * WIDEST):
        x = (ARROW - sum(map(width, row))) / 2
        heights = [sum(tensor.height for tensor in column) for column in row]
        middle = canvas.bottom + 30 + max(heights) / 2
        for column, height in zip(row, heights, strict=True):
            if line := column[0].tile.line:
                canvas.text(x - ARROW / 2, middle - 12, "→", 20, 0.5, color=canvas.theme.quiet)
                canvas.text(x - ARROW / 2, middle + 4, str(line), 10, 0.5, color=canvas.theme.quiet)
            y = middle - height / 2
            for tensor in column:
                tensor.draw(canvas, x, y)
                y += tensor.height
            x += width(column)
