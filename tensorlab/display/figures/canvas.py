"""Draw in points, with y downward, and get a Figure that is exactly as large as the drawing."""

import functools
import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from matplotlib import rc_context
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.textpath import text_to_path

from tensorlab.call.operation import Operation
from tensorlab.display.model.colouring import ON_DARK, ON_LIGHT, Colours, Piece, prose
from tensorlab.explain.origins import marks, notice

T = TypeVar("T")

FONT, LETTER = "DejaVu Sans Mono", 0.602  # it comes with matplotlib; each letter's width in ems
MARGIN, WIDEST = 14, 760  # points; what is wider goes on in another row
NOW, ON_NOW = "#ffc83d", "#1d2127"


class Theme(NamedTuple):
    paper: str
    ink: str
    quiet: str
    cell: str
    lit: str
    warning: str
    labels: tuple[str, ...]


THEMES = {
    "light": Theme("#ffffff", "#1d2127", "#626a76", "#f1f3f7", "#ffe9ab", "#8a5200", ON_LIGHT),
    "dark": Theme("#17191d", "#e6e8ec", "#9aa2af", "#262930", "#574616", NOW, ON_DARK),
}


class NotebookFigure(Figure):
    """A Figure that a notebook shows even if pyplot was never imported."""

    def draw(self, renderer: RendererBase) -> None:
        """Hinting rounds each letter to whole pixels, so a long word would run into the next."""
        with rc_context({"text.hinting": "no_hinting"}):
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def width_of(text: str, size: float) -> float:
    return size * (len(text) * LETTER if text.isascii() else sum(map(_ems, text)))


@functools.cache
def _ems(letter: str) -> float:
    """A letter that the font lacks is drawn from another, and can be wider."""
    font = FontProperties(family=FONT, size=100)
    return max(LETTER, text_to_path.get_text_width_height_descent(letter, font, False)[0] / 100)


def wrapped(text: str, size: float, width: float = WIDEST) -> list[str]:
    """Lines that fit the width. They break after spaces and commas, or in a word that is wider."""
    measure = functools.partial(width_of, size=size)
    words = re.split(r"(?<=[ ,])(?=[^ \d])|(?<= )(?=\d)", text)
    parts = ["".join(part) for word in words for part in in_rows(word, measure, width)]
    return ["".join(line).rstrip() for line in in_rows(parts, measure, width)]


def in_rows(items: Iterable[T], width: Callable[[T], float], room: float) -> list[list[T]]:
    """The items in order, with as many in each row as there is room for, and at least one."""
    rows: list[list[T]] = []
    used = 0.0
    for item in items:
        used += width(item)
        if not rows or used > room:
            rows.append([])
            used = width(item)
        rows[-1].append(item)
    return rows


class Canvas:
    def __init__(self, theme: Theme, colours: Colours) -> None:
        self.theme, self.colours = theme, colours
        self.artists: list[Artist] = []
        self.xs, self.ys = [0.0], [0.0]

    @property
    def bottom(self) -> float:
        return max(self.ys)

    @property
    def next_top(self) -> float:
        """Where a new part of the figure begins."""
        return self.bottom + 28 * bool(self.artists)

    def colour(self, label: str | None) -> str:
        place = self.colours.get(label or "")
        return self.theme.quiet if place is None else self.theme.labels[place]

    def text(
        self, x: float, y: float, text: str, size: float, align: float = 0, **style: Any
    ) -> float:
        """Centred on y. `align` is 0 for left, 0.5 for centred and 1 for right. Returns its end."""
        x -= align * width_of(text, size)
        style = {"color": self.theme.ink, "family": FONT, "parse_math": False, **style}
        indent = width_of(text, size) - width_of(text.lstrip(), size)  # SVG would drop the spaces
        if text.strip():
            self.artists.append(Text(x + indent, y + 0.36 * size, text.strip(), size=size, **style))
        self._cover([(x, y - size / 2), (end := x + width_of(text, size), y + size / 2)])
        return end

    def formula(
        self, x: float, y: float, text: str, size: float, align: float = 0, **style: Any
    ) -> float:
        """Text with each label in its colour."""
        x -= align * width_of(text, size)
        return self.pieces(x, y, prose(text, self.colours), size, **style)

    def pieces(
        self, x: float, y: float, pieces: Iterable[Piece], size: float, **style: Any
    ) -> float:
        for run, colour in pieces:
            looks = style if colour is None else {"color": self.colour(run), "weight": "bold"}
            x = self.text(x, y, run, size, 0, **looks)
        return x

    def paragraph(self, y: float, text: str, size: float, align: float = 0, **style: Any) -> None:
        """Lines of formula from y downward, which begin at x = 0 or are centred on it."""
        for row, line in enumerate(wrapped(text, size)):
            self.formula(0, y + 1.45 * size * row, line, size, align, **style)

    def notice(self, operation: Operation, align: float) -> None:
        """What is made up, under all that is drawn. It stands out if some of that is real."""
        colour = self.theme.warning if marks(operation) else self.theme.quiet
        top = self.bottom + 16
        for row, line in enumerate(wrapped(notice(operation), 10)):
            self.text(0, top + 14 * row, line, 10, align, color=colour)

    def box(self, x: float, y: float, w: float, h: float, radius: float = 3, **style: Any) -> None:
        style = {"facecolor": self.theme.cell, "edgecolor": "none", "zorder": 2, **style}
        self.artists.append(
            FancyBboxPatch((x, y), w, h, f"round,pad=0,rounding_size={radius}", **style)
        )
        self._cover([(x, y), (x + w, y + h)])

    def cell(self, x: float, y: float, w: float, h: float, text: str, state: str = "") -> None:
        """`state` is "now", "lit", "padding", "masked" or empty."""
        theme = self.theme
        looks: dict[str, dict[str, Any]] = {
            "now": {"facecolor": NOW, "edgecolor": theme.ink, "linewidth": 1.4},
            "lit": {"facecolor": theme.lit},
            "padding": {"facecolor": "none", "edgecolor": theme.quiet, "ls": ":", "lw": 0.7},
        }
        self.box(x, y, w, h, **looks.get("padding" if state == "masked" else state, {}))
        colour = {"now": ON_NOW, "masked": theme.quiet}.get(state, theme.ink)
        weight = "normal" if state in ("", "masked") else "bold"
        self.text(x + w / 2, y + h / 2, text, h / 2, 0.5, color=colour, weight=weight)

    def mosaic(self, x: float, y: float, w: float, h: float, colours: np.ndarray) -> None:
        """`colours` has red, green and blue for each row and column."""
        xs, ys = (
            np.linspace(x, x + w, colours.shape[1] + 1),
            np.linspace(y, y + h, len(colours) + 1),
        )
        mesh = QuadMesh(np.stack(np.meshgrid(xs, ys), -1), antialiased=False, rasterized=True)
        mesh.set_facecolor(colours.reshape(-1, 3).tolist())
        self.artists.append(mesh)
        self._cover([(x, y), (x + w, y + h)])

    def outline(
        self, x: float, y: float, w: float, h: float, inside: np.ndarray, **style: Any
    ) -> None:
        """Round the cells of a mosaic that are inside."""
        padded, scale = np.pad(inside, 1), np.divide((w, h), inside.shape[::-1])
        across = np.argwhere(np.diff(padded, axis=0)[:, 1:-1])[:, ::-1]
        down = np.argwhere(np.diff(padded, axis=1)[1:-1])[:, ::-1]
        edges = [(at, at + step) for own, step in ((across, (1, 0)), (down, (0, 1))) for at in own]
        lines = [np.array(edge) * scale + (x, y) for edge in edges]
        self.artists.append(LineCollection(lines, capstyle="round", zorder=2.5, **style))

    def curve(self, points: Sequence[tuple[float, float]], colour: str) -> None:
        path = Path(points, [Path.MOVETO, *[Path.CURVE4] * 3])
        self.artists.append(PathPatch(path, fill=False, color=colour, lw=2, capstyle="round"))
        self._cover(points)

    def figure(self) -> Figure:
        left, right = min(self.xs) - MARGIN, max(self.xs) + MARGIN
        top, bottom = min(self.ys) - MARGIN, max(self.ys) + MARGIN
        size = ((right - left) / 72, (bottom - top) / 72)
        figure = NotebookFigure(size, dpi=144, facecolor=self.theme.paper)
        axes = figure.add_axes((0, 0, 1, 1), xlim=(left, right), ylim=(bottom, top))
        axes.set_axis_off()
        for artist in self.artists:
            axes.add_artist(artist)
        return figure

    def _cover(self, points: Iterable[tuple[float, float]]) -> None:
        for x, y in points:
            self.xs.append(x)
            self.ys.append(y)
