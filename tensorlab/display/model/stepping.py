"""One turn of the last stage's loops: the term that it forms, and the total so far."""

from dataclasses import dataclass

from tensorlab.call.operation import Operation
from tensorlab.display.model.focus import Focus, table_reader, trail
from tensorlab.display.model.numbers import is_rounded, number
from tensorlab.display.model.sums import Term, term_cells, term_values
from tensorlab.explain.values import Values
from tensorlab.ir.expression import Access, Buffer
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Loop, Nest, fresh
from tensorlab.ir.program import Program
from tensorlab.ir.regions import Point, cell_at, cell_name, visited


@dataclass(frozen=True)
class Turn:
    trail: list[Focus]  # to the cells that this one term reads
    statement: str  # as in `C[1,2] += A[1,0]×B[0,2] = `
    term: str  # the same in numbers
    so_far: str  # empty if it says nothing more, or is too far to add up
    rounded: bool  # whether `so_far` is


def point_at(nest: Nest, step: int) -> Point:
    """The values of the loops when they have gone round `step` times."""
    point = {}
    for label, size in reversed(nest.loops):
        step, point[label] = divmod(step, size)
    return dict(reversed(point.items()))


def place_of(program: Program, step: int) -> tuple[int, Point]:
    """The stage that is running after this many turns of the program's loops, and its point."""
    for stage, nest in enumerate(program.stages):
        if step < nest.terms:
            return stage, point_at(nest, step)
        step -= nest.terms
    raise IndexError("The loops have ended.")


def turn(operation: Operation, loops: Point) -> Turn | str:
    """At these values of the loops, or why no term is formed there."""
    nest = operation.program.stages[-1]
    if (point := visited(nest, loops, table_reader(Values(operation)))) is None:
        return _why_skipped(nest, loops)
    cell, term = cell_at(nest.result, point), Term(nest, point)
    *_, focus = followed = trail(operation, cell, point)
    name = "total" if nest.reducer.rounds else cell_name(nest.result.buffer, cell)
    gets = "+=" if nest.reducer.name == "sum" else f"takes the {nest.reducer.name} with"
    gets = "=" if nest.one_to_one and not nest.summed and not nest.accumulate else gets
    read = (focus.values.at(access.buffer, cell_at(access, point)) for access in nest.reads)
    statement = f"{name} {gets} {term_cells(term)} {'≈' if any(map(is_rounded, read)) else '='} "
    total = None if gets == "=" or nest.accumulate else _so_far(operation, point)
    so_far = "" if total is None else number(total)
    return Turn(followed, statement, term_values(term, focus.values.at), so_far, is_rounded(total))


def _why_skipped(nest: Nest, point: Point) -> str:
    for guard in nest.guards:
        if point.keys() >= set(guard.position.labels) and not guard.holds(point):
            where = f"{guard.position} is {guard.position.at(point)}"
            return f"This term is skipped: {where}, outside an axis of size {guard.size}."
    return "This term is skipped: what it looks up falls in the padding."


def _so_far(operation: Operation, point: Point) -> object:
    """The cell's unfinished total, from the same loops stopped after this point. None if costly."""
    *earlier, nest = operation.program.stages
    sizes = dict(nest.loops)
    for label, _ in nest.summed if nest.one_to_one else ():
        sizes[label] = point[label] + 1
        if point[label]:
            break
    turns = Index.counting(list(sizes), sizes)
    name = fresh("total", [buffer.name for buffer in operation.program.buffers])
    dtype = nest.dtype if nest.reducer.scalar else nest.result.buffer.dtype
    total = Buffer(name, nest.result.buffer.shape, dtype)
    stopped = Nest(
        tuple(map(Loop, sizes, sizes.values())),
        Access(total, nest.result.axes),
        nest.body,
        nest.reducer.unfinished,
        (*nest.guards, Guard(turns, turns.at(point) + 1)),
        lookups=nest.lookups,
    )
    program = Program(operation.program.inputs, (*earlier, stopped))
    return Values(operation.derived(program)).at(total, cell_at(nest.result, point))
