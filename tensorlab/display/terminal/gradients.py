"""The gradients of an operation."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.model.listing_rows import contributions, has_lines
from tensorlab.display.terminal.programs import listing_lines, rows_of
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.display.terminal.summary import summary_view
from tensorlab.explain.backward import backward

MOST_OPERANDS = 8


def gradients_view(pen: Pen, operation: Operation) -> Iterator[Block]:
    """Each operand's gradient as a formula and a spec, in the colours of the operation itself."""
    if has_lines(operation):
        yield from _backward_pass(pen, operation)
        return
    inputs, result = operation.program.inputs, operation.program.result.name
    for buffer in inputs[:MOST_OPERANDS]:
        gradient = backward(operation, buffer.name)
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


def _backward_pass(pen: Pen, operation: Operation) -> Iterator[Block]:
    """Under each input, the lines that its gradient needs beside those above it."""
    program, shown = operation.program, set[tuple[str, str]]()
    yield listing_lines(pen, rows := rows_of(operation), ())
    forward = {row.name for row in rows}
    tables = {table for nest in program.stages for table in nest.tables}
    inputs = [x for x in program.inputs if x not in tables and x.dtype.kind != "b"]
    for buffer in inputs[:MOST_OPERANDS]:
        lines = [
            Text.assemble((f"Gradient for {buffer.name}", "bold"), quiet(f"   {buffer.shape}"))
        ]
        try:
            rows = rows_of(backward(operation, buffer.name))
        except TensorlabError as error:
            yield lines + pen.wrap(quiet(error.message), "  ")
            continue
        keys = [("".join(text for text, _ in row.text), row.origin) for row in rows]
        new = [x for x, key in zip(rows, keys, strict=True) if key not in shown]
        new = [
            row for row in new if row.name not in forward or row.origin.startswith("from")
        ] or rows[-1:]
        shown.update(keys)
        lines += listing_lines(pen, new, ["origin"], numbered=False) if new else []
        yield lines + [x for words in contributions(new)[:3] for x in pen.wrap(quiet(words), "  ")]
    more = f"{len(inputs) - MOST_OPERANDS:,} more are not shown. " * (len(inputs) > MOST_OPERANDS)
    words = f"{more}The lines are undone from the last to the first, and each is shown once."
    yield pen.wrap(
        quiet(f"{words} In full: grad {inputs[0].name}" if inputs else "No input has a gradient.")
    )


def gradient_view(
    pen: Pen, gradient: Operation, operation: Operation, prefix: str
) -> Sequence[Block]:
    made, result = gradient.program.result.name, operation.program.result.name
    words = f"{made} is the gradient of the sum of {result}'s cells, so what arrives is all ones."
    return summary_view(pen, gradient, pen.wrap(quiet(words)), prefix)
