"""A Tensor in a terminal: its values, where they lie, and whether it is a view or a copy."""

from collections.abc import Iterator

from rich.text import Text

from tensorlab.display.terminal.rows import rows_view
from tensorlab.display.terminal.screen import Block, Pen, Screen, quiet
from tensorlab.tensor.tensor import Tensor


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
