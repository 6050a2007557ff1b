"""Operations and Tensors in a terminal. The views behind these are in `tty`."""

import io

from rich.console import Console, RenderableType

from tensorlab.explain.operation import Operation
from tensorlab.render.tty.rows import rows_view
from tensorlab.render.tty.screen import Screen
from tensorlab.render.tty.summary import summary_view
from tensorlab.tensor.tensor import Tensor


def overview(operation: Operation) -> Screen:
    """The formula and words, indices, tensors, one cell spelled out, notes and loops."""
    return Screen(summary_view, operation)


def tensor_view(tensor: Tensor) -> Screen:
    """Nested grids that show which axis is batch, input and output."""
    return Screen(rows_view, tensor)


def plain_text(renderable: RenderableType, width: int = 80) -> str:
    text = io.StringIO()
    console = Console(file=text, width=width, color_system=None, force_jupyter=False)
    console.print(renderable, crop=False)
    return text.getvalue().rstrip("\n")
