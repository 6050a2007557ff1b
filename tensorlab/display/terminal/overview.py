"""An operation in a terminal. The views behind this are in `tty`."""

import io

from rich.console import Console, RenderableType

from tensorlab.call.operation import Operation
from tensorlab.display.terminal.screen import Screen
from tensorlab.display.terminal.summary import summary_view


def overview(operation: Operation) -> Screen:
    """The formula and words, indices, tensors, one cell spelled out, notes and loops."""
    return Screen(summary_view, operation)


def plain_text(renderable: RenderableType, width: int = 80) -> str:
    text = io.StringIO()
    console = Console(file=text, width=width, color_system=None, force_jupyter=False)
    console.print(renderable, crop=False)
    return text.getvalue().rstrip("\n")
