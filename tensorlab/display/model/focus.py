"""One cell of a result, and the trail of cells in earlier stages that its first term reads."""

import functools
from dataclasses import dataclass, replace
from itertools import count, islice, product

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.model.sums import Sum, Term, spelled_sum
from tensorlab.explain.values import MAX_CELLS, Values
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.nest import Nest, volume
from tensorlab.ir.program import Program
from tensorlab.ir.regions import Cell, Point, Reader, cell_at, points_of, whole

MOST_TERMS = 40  # to find for one cell
MOST_LOOKUPS = 20_000  # to find them
NEARBY = 10  # positions along an axis; no grid draws more


@dataclass(frozen=True)
class Focus:
    """One cell that one stage writes."""

    stage: int
    nest: Nest
    cell: Cell
    points: list[Point]  # of its first terms
    values: Values  # as they are once this stage has run
    excuse: str = ""  # why its terms cannot be found

    @property
    def terms(self) -> list[Term]:
        return [Term(self.nest, point) for point in self.points]

    @property
    def sum(self) -> Sum:
        nest, found = self.nest, len(self.points)
        if found < MOST_TERMS:
            return spelled_sum(self.terms, found, self.values.at)
        regular = nest.one_to_one and not nest.guards
        return spelled_sum(self.terms, volume(nest.summed) if regular else None, self.values.at)

    def cells_read(self, read: Access) -> list[Cell]:
        """By the terms. If more terms exist, also the cells near the first one's."""
        points = list(self.points)
        if len(points) == MOST_TERMS and not self.nest.lookups:
            first, summed = points[0], dict(self.nest.summed)
            labels = [label for label in read.labels if summed.get(label, 0) > 1][-2:]
            moves = product(*(range(first[x], summed[x])[:NEARBY] for x in labels))
            nearby = (first | dict(zip(labels, move, strict=True)) for move in moves)
            points += filter(self.nest.visits, nearby)
        return [cell_at(read, point) for point in points]


def trail(operation: Operation, cell: Cell, term: Point | None = None) -> list[Focus]:
    """The stages that lead to a cell of the result, in the order in which they run.

    With `term`, that point of the last stage is the only one followed. If no stage writes the
    cell, the trail is one Focus with no terms.
    """
    stages, found = operation.program.stages, list[Focus]()
    wanted = {operation.program.result.name: cell}
    for stage, nest in reversed(list(enumerate(stages))):
        if (at := wanted.get(nest.result.buffer.name)) is None:
            continue
        values = Values(_up_to(operation, stage))
        try:
            points = [term] if term is not None and not found else _first_points(nest, at, values)
        except TensorlabError as error:  # a look-up is unknown or out of range
            found.append(Focus(stage, nest, at, [], values, error.message))
            break
        if not points:
            continue
        found.append(Focus(stage, nest, at, points, values))
        if not nest.accumulate:
            del wanted[nest.result.buffer.name]
        for read in nest.reads:
            wanted.setdefault(read.buffer.name, cell_at(read, points[0]))
    return found[::-1] or [Focus(len(stages) - 1, stages[-1], cell, [], Values(operation))]


def example_cell(operation: Operation) -> Cell | None:
    """A cell off the corner and off the diagonal, which shows more than the first would."""
    nest = operation.program.stages[-1]
    if nest.result.buffer.size == 0:
        return None
    point = {label: max(0, min(1, size - 1)) for label, size in nest.sizes.items()}
    if len(nest.kept) > 1:
        label, size = nest.kept[-1]
        point[label] = max(0, min(2, size - 1))
    return nearest_cell(nest, point)


def nearest_cell(nest: Nest, point: Point) -> Cell:
    """The cell that a point writes, or the nearest if the point falls in the padding."""
    places = zip(
        cell_at(nest.result, dict.fromkeys(nest.sizes, 0) | point),
        nest.result.buffer.shape,
        strict=True,
    )
    return tuple(max(0, min(place, size - 1)) for place, size in places)


def table_reader(values: Values) -> Reader:
    """For look-ups. It gives up before it would keep a person waiting."""
    reads = count()

    @functools.cache
    def table(buffer: Buffer) -> np.ndarray | None:
        return values.window(buffer, whole(buffer.shape)) if buffer.size <= MAX_CELLS else None

    def read(buffer: Buffer, cell: Cell) -> int | None:
        if next(reads) > MOST_LOOKUPS:
            raise TensorlabError(f"That depends on more of {buffer.name} than a picture reads.")
        return None if (found := table(buffer)) is None else int(found[cell])

    return read


def _up_to(operation: Operation, stage: int) -> Operation:
    """The operation as far as this stage, whose result is then the result."""
    program = operation.program
    if stage == len(program.stages) - 1:
        return operation
    return replace(operation, program=Program(program.inputs, program.stages[: stage + 1]))


def _first_points(nest: Nest, cell: Cell, values: Values) -> list[Point]:
    """With the kept loops outermost, no other cell's points are visited."""
    by_cell = replace(nest, loops=nest.kept + nest.summed)
    return list(islice(points_of(by_cell, cell, table_reader(values)), MOST_TERMS))
