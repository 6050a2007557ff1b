"""The "cells" and "gradient" figures: a nest as grids, with one result cell spelled out."""

from collections.abc import Sequence
from typing import Any

from tensorlab.core.expr import Access
from tensorlab.core.index import Index
from tensorlab.core.nest import leaf_text
from tensorlab.core.points import Point, cell_at
from tensorlab.explain.backward import backward
from tensorlab.explain.operation import Operation
from tensorlab.render.figures.canvas import Canvas, width_of
from tensorlab.render.figures.focus import Focus, focuses
from tensorlab.render.scene.scene import Scene
from tensorlab.render.scene.sheet import Sheet
from tensorlab.render.scene.text import joiner, term_template

HEIGHT, GAP, SMALL, TITLE = 26, 2, 9, 13  # points: a cell, between cells, and two sizes of text
SIGN = 44  # the room between two tensors
LONGEST_SUM = 64  # letters


def draw_cells(canvas: Canvas, operation: Operation, cell: Sequence[int] | None = None) -> None:
    for place, focus in enumerate(focuses(operation, cell)):
        top = canvas.bottom + 34 * bool(place)
        canvas.formula(0, top, str(focus.scene.nest), 17, 0.5)
        _draw_grids(canvas, focus, top + 30)
        if focus.point is not None:
            _draw_sum(canvas, focus, focus.point)


def draw_gradient(
    canvas: Canvas,
    operation: Operation,
    operand: int | str = 0,
    cell: Sequence[int] | None = None,
    cotangent: Any = None,
) -> None:
    canvas.formula(0, -26, f"A gradient of {operation.nest}", 11, 0.5, color=canvas.theme.quiet)
    draw_cells(canvas, backward(operation, operand, cotangent), cell)


class _Grid:
    """The measurements of one tensor."""

    def __init__(self, sheet: Sheet, access: Access) -> None:
        self.sheet, self.access, rank = sheet, access, len(access.axes)
        self.name, self.shape = leaf_text(access), "×".join(map(str, sheet.buffer.shape))
        if any(len(at) < n for at, n in zip(sheet.positions, sheet.buffer.shape, strict=True)):
            self.shape = f"part of {self.shape}"
        texts = [*map(sheet.text, sheet.cells), *map(str, (sheet.positions or [()])[-1])]
        self.cell = max(32, width_of(max(texts, key=len, default=""), HEIGHT / 2) + 9)
        rows, columns = [1, 1, *map(len, sheet.positions)][-2:]
        last_row = max(sheet.positions[-2], default=0) if rank > 1 else ""
        self.left = width_of(f"{last_row} ", SMALL) * (rank > 1)
        self.top = 13 * min(rank, 1) + 14 * (rank > 2)
        captions = (width_of(self.caption(facet), SMALL) for facet in sheet.facets)
        wide = max([self.left + columns * (self.cell + GAP), *captions])
        self.facet = (wide + 10, self.top + rows * (HEIGHT + GAP) + 6)
        self.width = max(
            self.facet[0] * sheet.across - 10, width_of(f"{self.name} {self.shape}", 12)
        )
        self.height = 14 + self.facet[1] * (len(sheet.facets) // sheet.across)

    def caption(self, facet: tuple[int, ...]) -> str:
        axes = enumerate(self.access.axes)
        names = (axis.text(space="") if axis.terms else f"axis{n}" for n, axis in axes)
        return " ".join(f"{name}={position}" for name, position in zip(names, facet, strict=False))

    def draw(self, canvas: Canvas, x: float, y: float, states: dict[tuple[int, ...], str]) -> None:
        sheet, axes = self.sheet, self.access.axes
        end = canvas.formula(x, y, self.name, TITLE, weight="bold")
        canvas.text(end + 6, y, self.shape, SMALL, color=canvas.theme.quiet)
        for place, facet in enumerate(sheet.facets):
            down, across = divmod(place, sheet.across)
            left, top = x + across * self.facet[0], y + 14 + down * self.facet[1]
            canvas.formula(left, top + 5, self.caption(facet), SMALL)
            for row, cells in enumerate(sheet.rows(facet)):
                for column, cell in enumerate(cells):
                    cx = left + self.left + column * (self.cell + GAP)
                    cy = top + self.top + row * (HEIGHT + GAP)
                    state = states.get(cell, "") if sheet.inside(cell) else "padding"
                    canvas.cell(cx, cy, self.cell, HEIGHT, sheet.text(cell), state)
                    if row == 0 and axes:
                        tint = canvas.colour(axes[-1].plain)
                        canvas.text(
                            cx + self.cell / 2, cy - 7, str(cell[-1]), SMALL, 0.5, color=tint
                        )
                    if column == 0 and axes[1:]:
                        tint = canvas.colour(axes[-2].plain)
                        canvas.text(cx - 4, cy + HEIGHT / 2, str(cell[-2]), SMALL, 1, color=tint)


def _draw_grids(canvas: Canvas, focus: Focus, top: float) -> None:
    nest = focus.scene.nest
    grids = [_Grid(focus.scene.sheet(access), access) for access in (*nest.reads, nest.result)]
    x = -(sum(grid.width + SIGN for grid in grids) - SIGN) / 2
    middle = top + max(grid.height for grid in grids) / 2
    for place, grid in enumerate(grids):
        if place:
            sign = "→" if grid is grids[-1] else joiner(nest)
            canvas.text(x - SIGN / 2, middle + 10, sign, 20, 0.5, color=canvas.theme.quiet)
        grid.draw(canvas, x, middle - grid.height / 2, focus.states(grid.access))
        x += grid.width + SIGN


def _draw_sum(canvas: Canvas, focus: Focus, point: Point) -> None:
    scene, nest = focus.scene, focus.scene.nest
    terms = focus.terms
    place, marked = terms.index(point), _term(scene, point)
    most = max(1, LONGEST_SUM // (len(marked) + 3))
    first = max(0, min(place - most // 2, len(terms) - most))
    before = ["…"] * bool(first) + [_term(scene, term) for term in terms[first:place]]
    after = [_term(scene, term) for term in terms[place + 1 : first + most]]
    after += ["…"] * (first + most < len(terms) or not scene.complete)
    cell = cell_at(nest.result, point)
    adds = " or " if nest.dtype.kind == "b" else " + "
    between, (call, close) = adds, nest.around_sum
    if nest.reduce != "sum":
        between, call, close = ", ", f"{call}{nest.reduce}(", f"){close}"
    equals, makes = ("+=", ", which makes") if nest.accumulate else ("=", " =")
    start = (
        f"{nest.result.buffer.name}{list(cell) or ''} {equals} {call}{between.join([*before, ''])}"
    )
    value = scene.sheet(nest.result).text(cell)
    end = f"{between.join(['', *after])}{close}{makes} {value}"
    y, box = canvas.bottom + 26, width_of(marked, 13) + 10
    x = canvas.text(-(width_of(start + end, 13) + box) / 2, y, start, 13)
    canvas.cell(x, y - HEIGHT / 2, box, HEIGHT, marked, "now")
    canvas.text(x + box, y, end, 13)


def _term(scene: Scene, point: Point) -> str:
    template, leaves = term_template(scene.nest)

    def value(leaf: Any) -> str:
        if isinstance(leaf, Index):
            return str(leaf.at(point))
        text = scene.sheet(leaf).text(cell_at(leaf, point))
        return f"({text})" if (text[0] == "-" or text[-1] == "j") and leaves[1:] else text

    return template.format(*map(value, leaves))
