"""What a notebook and a terminal both show: a task, a lesson's ticks, and specs side by side."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError, count
from tensorlab.course.checker.verdict import Comparison, values
from tensorlab.display.model.focus import trail
from tensorlab.display.model.report import ShownArray
from tensorlab.display.terminal.grids import spelled_out
from tensorlab.display.terminal.screen import Pen
from tensorlab.ir.regions import Cell
from tensorlab.notation.program.listing import is_program, parsed

SUM_WIDTH = 70  # characters
HEADLINES = {"right": "✓ Right", "wrong": "✗ Not yet", "unread": "? Could not read"}


@dataclass(frozen=True)
class Card:
    """An exercise as the student sees it."""

    name: str
    kind: str
    level: str
    solved: bool
    task: str
    code: str
    example: Comparison | None
    choices: tuple[str, ...]
    form: str  # what an answer looks like
    hints: tuple[str, ...]
    solution: str
    why: str
    lesson: str = ""  # none until it has been added to one
    draft: str = ""

    @property
    def takes_spec(self) -> bool:
        """Whether its answers are specs, whose labels get colours."""
        return self.example is not None

    @property
    def is_python(self) -> bool:
        """Whether its code is, and not index notation."""
        if not (self.takes_spec and is_program(self.code)):
            return "\n" in self.code
        try:
            return not any(line.labels for line in parsed(self.code).lines)
        except TensorlabError:
            return True

    def tags(self, answered: bool) -> list[str]:
        """An unanswered task says whether it was solved before."""
        return [self.name, self.level, *["✓ solved"] * (self.solved and not answered)]

    def hints_left(self, given: int) -> str:
        if left := len(self.hints) - given:
            return f"{count(left, 'more hint')}."
        return "That was the last hint." if given else "This one has no hints."


class Tick(NamedTuple):
    name: str
    kind: str
    level: str
    solved: bool


class Lesson(NamedTuple):
    number: int
    title: str
    entries: tuple[Tick, ...]

    @property
    def score(self) -> str:
        return f"{sum(entry.solved for entry in self.entries)} of {len(self.entries)} solved"


@dataclass(frozen=True)
class SideBySide:
    operands: list[ShownArray]
    results: list[ShownArray]  # the wanted one, and then the other if it runs
    sums: list[tuple[str, str]]  # whose, and the marked cell term by term
    error: TensorlabError | None


def side_by_side(comparison: Comparison, other: str) -> SideBySide:
    """`other` is what to call the spec that is not the solution."""
    wanted, got = comparison.wanted, comparison.got
    sides = {"wanted": wanted} | ({other: got} if isinstance(got, Operation) else {})
    operands = [ShownArray.of(name, x.shape, x) for name, x in comparison.arrays.items()]
    results = [
        ShownArray.of(whose, x.program.result.shape, values(x)) for whose, x in sides.items()
    ]
    if got is None:
        results = [replace(results[0], name=wanted.program.result.name)]
    if any(array.numbers is None for array in (*operands, results[0])):
        operands, results = ([replace(x, numbers=None) for x in xs] for xs in (operands, results))
    sums = []
    if (cell := comparison.cell or _first_difference(results)) is not None:
        results = [replace(array, marked=cell) for array in results]
        if comparison.cell is not None or not wanted.typed:  # a task's would give its bug away
            sums = [(whose, _sum(operation, cell)) for whose, operation in sides.items()]
    return SideBySide(operands, results, sums, got if isinstance(got, TensorlabError) else None)


def _first_difference(results: list[ShownArray]) -> Cell | None:
    ours, theirs = results[0].numbers, results[-1].numbers
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return None
    same = np.isclose(ours, theirs, 1e-12, 1e-12, equal_nan=True)
    return next((cell for cell in np.ndindex(ours.shape) if not same[cell]), None)


def _sum(operation: Operation, cell: Cell) -> str:
    """Of a program, only the last stage."""
    lines = spelled_out(Pen(SUM_WIDTH), trail(operation, cell)[-1:])
    return " ".join(line.plain for line in lines).replace("[] =", " =")
