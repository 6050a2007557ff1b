"""A Comparison laid out for either display: small arrays, and one cell's sum on each side."""

from dataclasses import dataclass, replace

import numpy as np

from tensorlab.core.errors import TensorlabError
from tensorlab.explain.checking.compare import values
from tensorlab.explain.checking.verdict import Comparison
from tensorlab.explain.operation import Operation
from tensorlab.render.tty.cells import spelled_out
from tensorlab.render.tty.screen import Pen
from tensorlab.render.tty.terms import Cell, Values, terms_of

MOST_CELLS = 30  # in any array that is written out; a larger one shows its shape alone
SUM_WIDTH = 70  # characters


@dataclass(frozen=True)
class Sheet:
    name: str
    shape: tuple[int, ...]
    numbers: np.ndarray | None
    marked: Cell | None = None


@dataclass(frozen=True)
class Picture:
    operands: list[Sheet]
    results: list[Sheet]  # the wanted one, and then the other if it runs
    sums: list[tuple[str, str]]  # whose, and the marked cell term by term
    error: TensorlabError | None


def picture(comparison: Comparison, other: str) -> Picture:
    """`other` is what to call the spec that is not the solution."""
    wanted, got = comparison.wanted, comparison.got
    sides = {"wanted": wanted} | ({other: got} if isinstance(got, Operation) else {})
    named = zip(wanted.program.inputs, wanted.operands, strict=True)
    operands = [_sheet(buffer.name, buffer.shape, np.asarray(x)) for buffer, x in named]
    results = [_sheet(whose, x.program.result.shape, values(x)) for whose, x in sides.items()]
    if got is None:
        results = [replace(results[0], name=wanted.program.result.name)]
    if any(sheet.numbers is None for sheet in (*operands, results[0])):
        operands, results = ([replace(x, numbers=None) for x in xs] for xs in (operands, results))
    sums = []
    if (cell := _first_difference(results)) is not None:
        results = [replace(sheet, marked=cell) for sheet in results]
        sums = [(whose, _sum(operation, cell)) for whose, operation in sides.items()]
    return Picture(operands, results, sums, got if isinstance(got, TensorlabError) else None)


def _sheet(name: str, shape: tuple[int, ...], numbers: np.ndarray | None) -> Sheet:
    return Sheet(
        name, shape, numbers if numbers is not None and 0 < numbers.size <= MOST_CELLS else None
    )


def _first_difference(results: list[Sheet]) -> Cell | None:
    ours, theirs = results[0].numbers, results[-1].numbers
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return None
    return next((cell for cell in np.ndindex(ours.shape) if ours[cell] != theirs[cell]), None)


def _sum(operation: Operation, cell: Cell) -> str:
    lines = spelled_out(Pen(SUM_WIDTH), Values(operation), cell, terms_of(operation, cell))
    return " ".join(line.plain for line in lines).replace("[] =", " =")
