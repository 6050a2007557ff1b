"""Which task of the cpu backend writes each result cell."""

from collections.abc import Callable
from dataclasses import dataclass

from tensorlab.call.operation import Operation
from tensorlab.codegen.cpu.convert import with_conversions
from tensorlab.codegen.cpu.schedule import schedules
from tensorlab.codegen.flat import point_at


@dataclass(frozen=True)
class Tiling:
    summary: str
    task_of: Callable[[tuple[int, ...]], int | None]  # None for a cell that is left at zero


def tiling(operation: Operation) -> Tiling:
    """The tiles of the last kernel. Nothing else outside the backend knows how it schedules."""
    job = with_conversions(operation.job)
    result = job.program.result.name
    plans = [plan for plan in schedules(job) if plan.nest.result.buffer.name == result]
    if not plans:
        return Tiling("There are no terms, so no kernel runs.", lambda _: None)
    plan = max(reversed(plans), key=lambda plan: plan.nest.terms)  # the interior, if it is padded

    def task_of(cell: tuple[int, ...]) -> int | None:
        point = point_at(plan.nest, job.layouts[result], cell)
        return None if point is None else plan.task_at(point)

    return Tiling(plan.summary, task_of)
