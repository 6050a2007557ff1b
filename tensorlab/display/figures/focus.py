"""The one result cell that a figure is about."""

from collections.abc import Sequence
from typing import NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.model.scene import Scene, scenes
from tensorlab.display.model.window import choose_window
from tensorlab.ir.expression import Access
from tensorlab.ir.regions import Cell, Point, cell_at, checked_cell, points_of


class Focus(NamedTuple):
    scene: Scene
    point: Point | None  # the term that is marked; None if there are none
    terms: list[Point]  # of the same result cell

    def states(self, access: Access) -> dict[Cell, str]:
        """How to draw the cells of an access that take part."""
        lit = {cell_at(access, point): "lit" for point in self.terms}
        return lit if self.point is None else lit | {cell_at(access, self.point): "now"}


def focuses(operation: Operation, cell: Sequence[int] | int | None) -> list[Focus]:
    """One for each nest, all at one point of the loops."""
    wanted = None if cell is None else _first_term(operation, cell)
    drawn = scenes(operation, choose_window(operation.program, wanted))
    point = drawn[-1].opening_point()
    if wanted is not None:
        point = wanted
    if point is None:
        return [Focus(scene, None, []) for scene in drawn]
    points = ({label: point.get(label, 0) for label in scene.nest.sizes} for scene in drawn)
    return [
        Focus(scene, at, scene.terms_of(cell_at(scene.nest.result, at)))
        for scene, at in zip(drawn, points, strict=True)
    ]


def _first_term(operation: Operation, cell: Sequence[int] | int) -> Point:
    result = operation.program.result
    point = next(points_of(operation.nest, checked_cell(cell, result.shape)), None)
    if point is None:
        raise TensorlabError(f"No term lands on cell {cell!r} of {result.name}.")
    return point
