"""Draw in points, with y downward, and get a Figure that is exactly as large as the drawing."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch
from matplotlib.path import Path
from matplotlib.text import Text

from tensorlab.render.palette import ON_DARK, ON_LIGHT
from tensorlab.render.scene.text import Colours, prose

FONT, LETTER = "DejaVu Sans Mono", 0.602  # it comes with matplotlib; each letter's width in ems
MARGIN = 14
NOW, ON_NOW = "#ffc83d", "#1d2127"


class Theme(NamedTuple):
    paper: str
    ink: str
    quiet: str
    cell: str
    lit: str
    labels: tuple[str, ...]


THEMES = {
    "light": Theme("#ffffff", "#1d2127", "#626a76", "#f1f3f7", "#ffe9ab", ON_LIGHT),
    "dark": Theme("#17191d", "#e6e8ec", "#9aa2af", "#262930", "#574616", ON_DARK),
}


class NotebookFigure(Figure):
    """A Figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(image := io.BytesIO(), format="png")
        return image.getvalue()


def width_of(text: str, size: float) -> float:
    return len(text) * size * LETTER


class Canvas:
    def __init__(self, theme: Theme, colours: Colours) -> None:
        self.theme, self.colours = theme, colours
        self.artists: list[Artist] = []
        self.xs, self.ys = [0.0], [0.0]

    @property
    def bottom(self) -> float:
        return max(self.ys)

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
        for run, colour in prose(text, self.colours):
            looks = style if colour is None else {"color": self.colour(run), "weight": "bold"}
            x = self.text(x, y, run, size, 0, **looks)
        return x

    def box(self, x: float, y: float, w: float, h: float, radius: float = 3, **style: Any) -> None:
        style = {"facecolor": self.theme.cell, "edgecolor": "none", "zorder": 2, **style}
        self.artists.append(
            FancyBboxPatch((x, y), w, h, f"round,pad=0,rounding_size={radius}", **style)
        )
        self._cover([(x, y), (x + w, y + h)])

    def cell(self, x: float, y: float, w: float, h: float, text: str, state: str = "") -> None:
        """`state` is "now", "lit", "padding" or empty."""
        theme = self.theme
        looks: dict[str, dict[str, Any]] = {
            "now": {"facecolor": NOW, "edgecolor": theme.ink, "linewidth": 1.4},
            "lit": {"facecolor": theme.lit},
            "padding": {"facecolor": "none", "edgecolor": theme.quiet, "ls": ":", "lw": 0.7},
        }
        self.box(x, y, w, h, **looks.get(state, {}))
        colour, weight = ON_NOW if state == "now" else theme.ink, "bold" if state else "normal"
        self.text(x + w / 2, y + h / 2, text, h / 2, 0.5, color=colour, weight=weight)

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
