"""The terms of one result cell, and the values that they read."""

from dataclasses import replace
from itertools import islice, product

from tensorlab.call.operation import Operation
from tensorlab.display.model.sums import Term
from tensorlab.ir.expression import Buffer
from tensorlab.ir.nest import Nest, volume
from tensorlab.ir.regions import Cell, Point, cell_at, points_of

MOST_TERMS = 40  # to find for one cell
NEARBY = 10  # positions along an axis; no grid draws more


def example_cell(operation: Operation) -> Cell | None:
    """A cell off the corner and off the diagonal, which shows more than the first would."""
    nest = operation.nest
    if nest.result.buffer.size == 0:
        return None
    point = {label: max(0, min(1, size - 1)) for label, size in nest.loops}
    if len(nest.kept) > 1:
        label, size = nest.kept[-1]
        point[label] = max(0, min(2, size - 1))
    return nearest_cell(nest, point)


def nearest_cell(nest: Nest, point: Point) -> Cell:
    places = zip(cell_at(nest.result, point), nest.result.buffer.shape, strict=True)
    return tuple(max(0, min(place, size - 1)) for place, size in places)


def terms_of(operation: Operation, cell: Cell, most: int = MOST_TERMS) -> list[Term]:
    """The cell's first terms. With the kept loops outermost, no other cell's are visited."""
    program = operation.program
    nests = (nest for nest in program.stages if nest.result.buffer == program.result)
    terms = (
        Term(nest, point)
        for nest in nests
        for point in points_of(replace(nest, loops=nest.kept + nest.summed), cell)
    )
    return list(islice(terms, most))


def cells_read(terms: list[Term], buffer: Buffer) -> list[Cell]:
    """The cells that the terms read. If more terms exist, also those near the first one's cell."""
    cells = [
        cell_at(read, point)
        for nest, point in terms
        for read in nest.reads
        if read.buffer.name == buffer.name
    ]
    if len(terms) < MOST_TERMS:
        return cells
    nest, first = terms[0]
    summed = dict(nest.summed)
    for read in (read for read in nest.reads if read.buffer.name == buffer.name):
        labels = [label for label in read.labels if summed.get(label, 0) > 1][-2:]
        for moves in product(*(range(first[x], summed[x])[:NEARBY] for x in labels)):
            point = first | dict(zip(labels, moves, strict=True))
            if nest.visits(point):
                cells.append(cell_at(read, point))
    return cells


def term_count(operation: Operation, found: list[Term]) -> int | None:
    """How many terms the cell has, or None if that would take counting them all."""
    nest = operation.nest
    if len(found) < MOST_TERMS:
        return len(found)
    regular = len(operation.program.stages) == 1 and nest.one_to_one and not nest.guards
    return volume(nest.summed) if regular else None
