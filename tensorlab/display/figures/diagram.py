"""The "diagram" figure: each stage as a tensor network, over the steps that run."""

from tensorlab.call.operation import Operation
from tensorlab.display.figures.canvas import WIDEST, Canvas, width_of, wrapped
from tensorlab.display.model.listing_rows import stage_text
from tensorlab.display.model.network import NODE_TYPE, WIRE_TYPE, Spot, network
from tensorlab.display.model.numbers import amount
from tensorlab.ir.nest import Nest

FLOPS = 120  # points, for the column of each step's cost


def draw_diagram(canvas: Canvas, operation: Operation) -> None:
    for nest in operation.program.stages:
        _draw_network(canvas, nest)
    _draw_steps(canvas, operation)


def _draw_network(canvas: Canvas, nest: Nest) -> None:
    drawn, sizes, theme = network(nest), nest.sizes, canvas.theme
    left, top, right, _ = drawn.bounds
    canvas.paragraph(canvas.next_top, stage_text(nest), 17, 0.5)
    down = canvas.bottom + 20 - top

    def at(spot: Spot) -> Spot:
        return spot[0] - (left + right) / 2, spot[1] + down

    for wire in drawn.wires:
        colour = canvas.colour(wire.label)
        for curve in wire.curves:
            canvas.curve(list(map(at, curve)), colour)
        if wire.junction:
            x, y = at(wire.junction)
            canvas.box(x - 4, y - 4, 8, 8, 4, facecolor=colour)
        name = f"{wire.label}:{sizes[wire.label]}" if wire.label in sizes else wire.label
        (x, y), width = at(wire.name_at), width_of(name, WIRE_TYPE)
        canvas.box(x - width / 2, y - 7, width, 14, facecolor=theme.paper)  # over other wires
        canvas.formula(x, y, name, WIRE_TYPE, 0.5, color=theme.quiet)
    for node in drawn.nodes:
        (x, y), width, height = at((node.x, 0)), node.width, node.height
        canvas.box(x - width / 2, y - height / 2, width, height, height / 2, edgecolor=theme.ink)
        canvas.text(x, y, node.name, NODE_TYPE, 0.5, weight="bold")


def _draw_steps(canvas: Canvas, operation: Operation) -> None:
    costs, y = operation.cost, canvas.bottom + 28
    total = f"{amount(costs.flops)} FLOPs"
    if costs.flops != costs.naive_flops:
        total += f" in this order, against {amount(costs.naive_flops)} as one nest"
        steps = [wrapped(step.formula, 12, WIDEST - FLOPS) for step in costs.steps]
        half = (max(width_of(line, 12) for lines in steps for line in lines) + FLOPS) / 2
        for step, lines in zip(costs.steps, steps, strict=True):
            canvas.text(half, y, amount(step.flops), 12, 1, color=canvas.theme.quiet)
            for line in lines:
                canvas.formula(-half, y, line, 12)
                y += 19
    canvas.text(0, y + 4, total, 12, 0.5, color=canvas.theme.quiet)
