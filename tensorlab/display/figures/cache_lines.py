"""The "memory" figure: each buffer as a strip of cache lines, with one cell's terms lit."""

from collections.abc import Sequence

from tensorlab.call.operation import Operation
from tensorlab.codegen.cpu.machine import CACHE_LINE
from tensorlab.display.figures.canvas import WIDEST, Canvas, width_of
from tensorlab.display.model.listing_rows import stage_text
from tensorlab.display.model.scene import Spotlight, spotlights
from tensorlab.explain.locality import Memory, memory, with_loop_order
from tensorlab.ir.expression import Access

HEIGHT = 22  # points, of a cell
MOST_CELLS = 64


def draw_memory(
    canvas: Canvas,
    operation: Operation,
    cell: Sequence[int] | None = None,
    loop_order: Sequence[str] | None = None,
) -> None:
    ordered = operation if loop_order is None else with_loop_order(operation, loop_order)
    for stage, spotlight in enumerate(spotlights(operation, cell)):
        _draw_stage(canvas, spotlight, memory(ordered, stage))
    canvas.notice(operation, 0)


def _draw_stage(canvas: Canvas, spotlight: Spotlight, facts: Memory) -> None:
    canvas.paragraph(canvas.next_top, stage_text(spotlight.scene.nest), 17)
    for tensor in facts.tensors:
        sheet, name = (
            spotlight.scene.sheet(tensor.access),
            spotlight.scene.nest.leaf_text(tensor.access),
        )
        at = f" = {tensor.address.at(spotlight.point)}" if spotlight.point else ""
        strides = f"{tensor.layout.strides} {sheet.origin.strides}".rstrip()
        where = f"address {tensor.address}{at}   strides {strides}"
        where += f"   values: {sheet.mark}" * bool(sheet.mark)
        canvas.paragraph(canvas.bottom + 26, name, 13, weight="bold")
        canvas.paragraph(canvas.bottom + 11, where, 11, color=canvas.theme.quiet)
        _draw_strip(canvas, spotlight, tensor.access, canvas.bottom + 20)
    canvas.paragraph(canvas.bottom + 24, facts.advice, 11)


def _draw_strip(canvas: Canvas, spotlight: Spotlight, access: Access, y: float) -> None:
    sheet, quiet = spotlight.scene.sheet(access), canvas.theme.quiet
    texts = {sheet.address(cell): sheet.text(cell) for cell in sheet.cells if sheet.inside(cell)}
    states = {
        sheet.address(c): state for c, state in spotlight.states(access).items() if sheet.inside(c)
    }
    span, per_line = sheet.layout.span, max(1, CACHE_LINE // access.buffer.dtype.itemsize)
    addresses = range(span) if span <= MOST_CELLS else sorted(states, key=states.__getitem__)[::-1]
    lines = list(dict.fromkeys(address // per_line for address in addresses))
    wide = max(26, width_of(max(texts.values(), key=len, default=""), HEIGHT / 2) + 6)
    x, next_line = 0.0, 0
    for line in sorted(lines[: max(1, MOST_CELLS // per_line)]):
        addresses = range(line * per_line, min(span, (line + 1) * per_line))
        length = len(addresses) * (wide + 1) + 3
        if line > next_line:
            x = canvas.text(x, y + HEIGHT / 2, "…", 11, color=quiet) + 6
        if x > 20 and x + length > WIDEST:
            x, y = 0, y + HEIGHT + 20
        named = canvas.text(x + 2, y - 9, str(addresses[0]), 8, color=quiet)
        canvas.box(x, y - 2, length, HEIGHT + 4, facecolor="none", edgecolor=quiet, linewidth=0.6)
        for place, address in enumerate(addresses):
            left = x + 2 + place * (wide + 1)
            canvas.cell(left, y, wide, HEIGHT, texts.get(address, ""), states.get(address, ""))
        x, next_line = max(x + length, named) + 6, line + 1
    if next_line * per_line < span:
        canvas.text(x, y + HEIGHT / 2, "…", 11, color=quiet)
