"""`tl.images`: arrays as pictures, where a swapped axis is plain to see."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from tensorlab.common.errors import TensorlabError
from tensorlab.display.figures.canvas import (
    FONT,
    NOW,
    THEMES,
    NotebookFigure,
    in_rows,
    width_of,
    wrapped,
)
from tensorlab.tensor.tensor import Tensor

WIDEST, TALLEST, SHORTEST = 9.6, 2.5, 0.6  # inches: of a row, and the limits for one image
SMALL = 16  # an image with no more cells than this on a side is drawn at half the height
GAP, LINE, TITLED = 0.14, 0.19, 2  # inches: between images, a title's line, and where it wraps
TYPE = 9  # points, of a title


def images(*untitled: Any, **titled: Any) -> Figure:
    """A matplotlib figure of arrays side by side, as in `tl.images(before=a, after=b)`.

    A keyword becomes a title, with the array's shape. Each image has its own scale.

    - An array of shape (height, width, 3) is red, green and blue, from 0 to 1, or to 255 for
      integers. Other values are clipped.
    - An array of shape (height, width) runs from black at 0 to white at its largest value. If any
      value is negative, it runs from blue to red, and the largest 1% get the full colour.
    - A NaN is yellow.
    """
    named = [*(("", x) for x in untitled), *titled.items()]
    if not named:
        raise TensorlabError("Give the arrays to show, as in tl.images(before=a, after=b).")
    arrays = [_checked(x) for _, x in named]
    ratios = [min(max(x.shape[1] / x.shape[0], 1 / 8), 8) for x in arrays]
    tallest = TALLEST / 2 if all(max(x.shape) <= SMALL for x in arrays) else TALLEST
    height = min(tallest, max(SHORTEST, (WIDEST - GAP * len(ratios)) / sum(ratios)))
    panels = [
        _Panel(array, name, height * ratio)
        for (name, _), array, ratio in zip(named, arrays, ratios, strict=True)
    ]
    rows = in_rows(panels, lambda panel: panel.width + GAP, WIDEST + GAP)
    heights = [height + GAP + LINE * max(len(panel.title) for panel in row) for row in rows]
    width = GAP + max(sum(panel.width + GAP for panel in row) for row in rows)
    figure = NotebookFigure((width, GAP + sum(heights)), dpi=90)
    inches = figure.dpi_scale_trans - figure.transFigure
    for number, row in enumerate(rows):
        left, bottom = GAP, GAP + sum(heights[number + 1 :])
        for panel in row:
            box = Bbox.from_bounds(left, bottom, panel.width, height).transformed(inches)
            panel.draw(figure.add_axes(box.bounds))
            left += panel.width + GAP
    return figure


class _Panel:
    """One image under the lines of its title. It is as wide as the wider of the two."""

    def __init__(self, array: np.ndarray, name: str, width: float) -> None:
        title = f"{name.replace('_', ' ')}  {'×'.join(map(str, array.shape))}" if name else ""
        self.array, self.title = array, wrapped(title, TYPE, 72 * max(width, TITLED))
        self.width = max([width, *(width_of(line, TYPE) / 72 for line in self.title)])

    def draw(self, axes: Axes) -> None:
        axes.imshow(**_coloured(self.array))
        axes.set(xticks=[], yticks=[], facecolor=NOW)  # it shows through a NaN
        axes.spines[:].set_color(THEMES["light"].quiet)
        axes.set_title("\n".join(self.title), size=TYPE, family=FONT, pad=4, parse_math=False)


def _checked(image: Any) -> np.ndarray:
    array = image.numpy() if isinstance(image, Tensor) else np.asarray(image)
    if array.ndim < 2 or array.shape[2:] not in ((), (3,)) or not array.size:
        raise TensorlabError(
            f"An image has shape (height, width) or (height, width, 3), not {array.shape}. "
            "For a stack of images, write tl.images(*stack)."
        )
    if array.dtype.kind not in "biuf":
        raise TensorlabError(f"An image holds real numbers, not {array.dtype}.")
    return array


def _coloured(array: np.ndarray) -> dict[str, Any]:
    values = array.astype(float)
    if array.ndim == 3:
        return {"X": np.clip(values / (255 if array.dtype.kind in "iu" else 1), 0, 1)}
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    if not (values < 0).any():
        return {"X": values, "cmap": "gray", "clim": (0, sizes.max(initial=0) or 1)}
    most = np.quantile(sizes, 0.99) if sizes.size else 1  # or a few peaks leave the rest pale
    return {"X": values, "cmap": "RdBu_r", "clim": (-most, most)}
