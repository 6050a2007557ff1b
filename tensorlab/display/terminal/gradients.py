"""The gradients of an operation."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.display.terminal.summary import summary_view
from tensorlab.explain.backward import backward

MOST_OPERANDS = 8


def gradients_view(pen: Pen, operation: Operation) -> Iterator[Block]:
    """Each operand's gradient as a formula and a spec, in the colours of the operation itself."""
    inputs, result = operation.program.inputs, operation.program.result.name
    for position, buffer in enumerate(inputs[:MOST_OPERANDS]):
        gradient = backward(operation, position)
        lines = [
            Text.assemble((f"Gradient for {buffer.name}", "bold"), quiet(f"   {buffer.shape}"))
        ]
        for nest in gradient.program.stages[:MOST_OPERANDS]:
            lines += pen.wrap(pen.formula(str(nest)[: 4 * pen.width]), "  ", most=3)
        if gradient.spelled and (spec := gradient.spelled).spelling != "formula":
            sizes = (f" {label}={size}" for label, size in (gradient.options.sizes or {}).items())
            lines += pen.wrap(pen.spec(spec.text, spec.spelling) + "".join(sizes), "  ", most=3)
        yield lines
    more = f"{len(inputs) - MOST_OPERANDS:,} more are not shown. " * (len(inputs) > MOST_OPERANDS)
    yield pen.wrap(
        quiet(
            f"{more}A gradient runs the same loops, but writes to the operand's cell and reads "
            f"the gradient that arrives at {result}. In full: grad {inputs[0].name}"
        )
    )


def gradient_view(
    pen: Pen, gradient: Operation, operation: Operation, prefix: str
) -> Sequence[Block]:
    made, result = gradient.program.result.name, operation.program.result.name
    words = f"{made} is the gradient of the sum of {result}'s cells, so what arrives is all ones."
    return summary_view(pen, gradient, pen.wrap(quiet(words)), prefix)
