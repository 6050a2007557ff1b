"""The "diagram" figure: the tensor network, over the steps that contract it."""

from tensorlab.explain.cost import cost
from tensorlab.explain.operation import Operation
from tensorlab.render.figures.canvas import Canvas, width_of
from tensorlab.render.numbers import amount
from tensorlab.render.scene.network import Spot, network

UNIT = 104  # points between two nodes


def draw_diagram(canvas: Canvas, operation: Operation) -> None:
    drawn, sizes, theme = network(operation.nest), operation.nest.sizes, canvas.theme
    left, top, right, _ = drawn.bounds

    def at(spot: Spot) -> Spot:
        return (spot[0] - (left + right) / 2) * UNIT, (spot[1] - top) * UNIT + 24

    canvas.formula(0, 0, str(operation.nest), 17, 0.5)
    for wire in drawn.wires:
        colour = canvas.colour(wire.label)
        for curve in wire.curves:
            canvas.curve(list(map(at, curve)), colour)
        if wire.junction:
            x, y = at(wire.junction)
            canvas.box(x - 4, y - 4, 8, 8, 4, facecolor=colour)
        name = f"{wire.label}:{sizes[wire.label]}" if wire.label in sizes else wire.label
        canvas.formula(*at(wire.name_at), name, 12, 0.5, color=theme.quiet)
    for node in drawn.nodes:
        (x, y), height = at((node.x, 0)), 36 if node.tensor else 20
        width = max(height, width_of(node.name, 15) + 10)
        canvas.box(x - width / 2, y - height / 2, width, height, height / 2, edgecolor=theme.ink)
        canvas.text(x, y, node.name, 15, 0.5, weight="bold")
    _draw_steps(canvas, operation)


def _draw_steps(canvas: Canvas, operation: Operation) -> None:
    costs, y = cost(operation), canvas.bottom + 28
    total = f"{amount(costs.flops)} FLOPs"
    if costs.flops != costs.naive_flops:
        total += f" in this order, against {amount(costs.naive_flops)} as one nest"
        half = width_of(max((step.formula for step in costs.steps), key=len), 12) / 2 + 60
        for step in costs.steps:
            canvas.formula(-half, y, step.formula, 12)
            canvas.text(half, y, amount(step.flops), 12, 1, color=canvas.theme.quiet)
            y += 19
    canvas.text(0, y + 4, total, 12, 0.5, color=canvas.theme.quiet)
