"""`tl.images`: arrays as pictures, where a swapped axis is plain to see."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tensorlab.core.errors import TensorlabError
from tensorlab.render.figures.canvas import NOW, THEMES, NotebookFigure
from tensorlab.tensor.tensor import Tensor

WIDEST, TALLEST = 9.6, 2.5  # inches, for the row and for one image
SMALL = 16  # an image with no more cells than this on a side is drawn at half the height
GAP, TITLE, TITLED = 0.14, 0.32, 1.7  # inches: between images, and a title's height and width


def images(*untitled: Any, **titled: Any) -> Figure:
    """Arrays side by side, each titled with its keyword and shape: `tl.images(before=a, after=b)`.

    (height, width, 3) is red, green and blue, from 0 to 1, or to 255 for integers. (height, width)
    runs from black at 0 to white at its largest value or, if any is negative, from blue to red.
    """
    named = [*(("", x) for x in untitled), *titled.items()]
    if not named:
        raise TensorlabError("Give the arrays to show, as in tl.images(before=a, after=b).")
    arrays = [_checked(x) for _, x in named]
    ratios = [min(max(x.shape[1] / x.shape[0], 1 / 8), 8) for x in arrays]
    tallest = TALLEST / 2 if all(max(x.shape) <= SMALL for x in arrays) else TALLEST
    height = min(tallest, WIDEST / (sum(ratios) + GAP * len(ratios)))
    widths = [max(height * ratio, TITLED if titled else 0) for ratio in ratios]
    size = (sum(widths) + GAP * (len(widths) + 1), height + GAP + TITLE * bool(titled))
    figure = NotebookFigure(size, dpi=90, layout="constrained")
    row = figure.subplots(1, len(arrays), squeeze=False, width_ratios=widths)[0]
    for axes, (name, _), array in zip(row, named, arrays, strict=True):
        axes.imshow(**_coloured(array))
        axes.set(xticks=[], yticks=[], facecolor=NOW)  # it shows through a NaN
        axes.spines[:].set_color(THEMES["light"].quiet)
        if name:
            shape = "×".join(map(str, array.shape))
            axes.set_title(f"{name.replace('_', ' ')}  {shape}", size=10, parse_math=False)
    return figure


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
