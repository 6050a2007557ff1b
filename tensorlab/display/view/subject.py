"""What the panes are about."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.display.scene.sheet import Cell
from tensorlab.display.scene.text import Colours
from tensorlab.display.scene.window import Window


class Choices(NamedTuple):
    """What is open when a saved page is first shown."""

    pane: str = "loops"  # "" for none
    gradient: int = 0
    rung: str = ""
    cursor: dict[str, int] | None = None


@dataclass(frozen=True)
class Subject:
    operation: Operation  # as it runs
    stepped: Operation  # in the loop order that is shown
    window: Window
    colours: Colours
    positions: tuple[tuple[int, ...], ...]  # that are shown, along each axis of the result
    opening: Cell | None  # the result cell under the cursor at first
    gradient: int | None  # None for all of them, as in a saved page
    rung: str | None
    traced: str  # a rung whose warps a saved page holds, besides the quick ones

    def each_cell(self, function: Callable[[Cell], Any]) -> list[Any]:
        """For the result's cells in the picture. Those in the padding get None."""
        axes = list(map(range, self.operation.program.result.shape))
        cells = itertools.product(*self.positions)
        return [function(x) if all(map(range.__contains__, axes, x)) else None for x in cells]
