"""A tensor-train layer: its budget beside a dense layer's, its network, and its contractions."""

import base64
import io
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from html import escape

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.common.errors import count
from tensorlab.display.model.numbers import amount, byte_size
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.explain.backward import backward
from tensorlab.fixed.bits_card import GREY, QUIET, box, card
from tensorlab.trains.budget import budgets, steps_of
from tensorlab.trains.linear import Linear

TITLE = "Tensor-train layer"
Table = tuple[Sequence[str], Sequence[Sequence[str]]]  # a head that starts with ">" aligns right
MOST_DRAWN = 8  # cores


def layer_view(pen: Pen, network: Operation, layer: Linear, batch: int) -> Iterator[Block]:
    yield pen.wrap(Text.assemble((f"{TITLE}  ", "bold"), _words(layer, batch)))
    yield pen.clip(_train(pen, layer))
    yield pen.table(*_budget(layer, batch))
    yield pen.table(*_steps(layer, batch))
    yield pen.wrap(quiet("Open its .graph for the steps, or its .network for the one einsum."))


def layer_card(network: Operation, layer: Linear, batch: int) -> str:
    parts = [_table(*_budget(layer, batch)), _table(*_steps(layer, batch))]
    if len(layer.cores) <= MOST_DRAWN:
        names = [buffer.name for buffer in network.program.inputs]
        folded = (
            f"<details><summary>Backward: the gradient of {name}</summary>"
            f"{_diagram(backward(network, name))}</details>"
            for name in reversed(names)
        )
        parts.append(_diagram(network) + "".join(folded))
    return card(TITLE, _words(layer, batch), parts)


def _words(layer: Linear, batch: int) -> str:
    (outputs, inputs), precision = layer.shape, layer.precision
    words = f"{inputs:,} inputs to {outputs:,} outputs in {count(len(layer.cores), 'core')}"
    if precision:
        words += f", with weights of {precision.weights} and data of {precision.data}"
    return f"{words}. FLOPs are for a batch of {batch:,}."


def _budget(layer: Linear, batch: int) -> Table:
    names = "parameters", "bytes", "FLOPs forward", "FLOPs backward"
    writers = amount, byte_size, amount, amount
    columns = zip(names, writers, *map(astuple, budgets(layer, batch)), strict=True)
    rows = [(name, write(a), write(b), f"{b / a:.3g}") for name, write, a, b in columns]
    return ("", ">train", f">dense {layer.cores[0].dtype}", ">dense ÷ train"), rows


def _steps(layer: Linear, batch: int) -> Table:
    rows = [
        (
            *(step.name, step.kernel, step.spec),
            ", ".join("×".join(map(str, shape)) for shape in step.shapes),
            *(amount(step.flops), "" if step.shift is None else str(step.shift)),
        )
        for step in steps_of(layer, batch)
    ]
    shifts = ">shift" if any(row[-1] for row in rows) else ""
    return ("step", "kernel", "spec", "shapes", ">FLOPs", shifts), rows


def _train(pen: Pen, layer: Linear) -> list[Text]:
    """The cores in a row, with their input modes above and their output modes below."""
    lines = [Text() for _ in range(5)]
    for k, (_, m, n, bond) in enumerate((core.shape for core in layer.cores), 1):
        link = Text.assemble("── ", pen.label(f"r{k}"), f"={bond} ──")
        link = link if k < len(layer.cores) else Text()
        core = Text.assemble((f"(G{k})", "bold"), link)
        above, below = (
            Text.assemble(pen.label(f"{x}{k}"), f"={y}") for x, y in (("n", n), ("m", m))
        )
        for line, part in zip(lines, (above, Text(" │"), core, Text(" │"), below), strict=True):
            line.append(part).append(" " * (core.cell_len - part.cell_len))
    return lines


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    def line(cells: Sequence[str], style: str) -> str:
        sides = ("right" if head.startswith(">") else "left" for head in heads)
        padded = f"padding:3px 10px;white-space:nowrap;border-bottom:1px solid {GREY};{style}"
        tags = (
            f'<td style="text-align:{side};{padded}">{escape(cell.lstrip(">"))}</td>'
            for cell, side in zip(cells, sides, strict=True)
        )
        return f'<tr style="background:none">{"".join(tags)}</tr>'

    lines = line(heads, QUIET) + "".join(line(row, "font-size:13px") for row in rows)
    return (
        f'<table style="border-collapse:collapse;color:inherit;table-layout:auto">{lines}</table>'
    )


def _diagram(operation: Operation) -> str:
    from tensorlab.display.figures import figure

    figure(operation, "diagram").savefig(picture := io.BytesIO(), format="svg")
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    about = escape(f"Tensor network of {operation.nest}")
    return box("", f'<img alt="{about}" src="{source}" style="max-width:100%;border-radius:6px">')
