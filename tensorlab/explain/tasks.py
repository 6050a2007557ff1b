"""Which task of the cpu backend writes each result cell."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from tensorlab.backends.cpu.schedule import schedules
from tensorlab.core.errors import count
from tensorlab.core.index import Index
from tensorlab.core.points import points_of
from tensorlab.explain.operation import Operation


@dataclass(frozen=True)
class Tiling:
    summary: str
    task_of: Callable[[tuple[int, ...]], int | None]  # None for a cell that is left at zero


def tiling(operation: Operation) -> Tiling:
    """The tiles of the last kernel. Nothing else outside the backend knows how it schedules."""
    job = operation.job
    result = job.program.result.name
    plans = [plan for plan in schedules(job) if plan.nest.result.buffer.name == result]
    if not plans:
        return Tiling("There are no terms, so no kernel runs.", lambda _: None)
    plan, layout = plans[-1], job.layouts[result]
    cells = replace(plan.nest, loops=plan.nest.kept, guards=())
    outer = Index.counting((loop.label for loop in plan.outer), plan.nest.sizes)

    def task_of(cell: tuple[int, ...]) -> int | None:
        address = layout.address([Index(offset=position) for position in cell]).offset
        if (point := next(points_of(cells, [address]), None)) is None:
            return None
        strip = point[plan.along.label] // plan.strip if plan.along else 0
        return outer.at(point) * plan.strips + strip

    summary = f"{count(plan.tasks, 'task')}, each a strip of up to {count(plan.strip, 'cell')}."
    if plan.strip_innermost:
        summary += " A strip's sums advance together, so memory is read in sequence."
    return Tiling(summary, task_of)
