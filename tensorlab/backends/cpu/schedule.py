"""How to run a flat nest on the CPU: which loop is innermost, and what one thread takes."""

from dataclasses import dataclass

from tensorlab.backends.flat import flat_nests, stride
from tensorlab.backends.job import Job
from tensorlab.core.dtypes import widest
from tensorlab.core.nest import Loop, Nest, fresh, volume
from tensorlab.core.tiling import ceil_div, split_sum

MAX_STRIP = 1024  # cells; their float64 totals stay in the first-level cache
TASK_TERMS = 1 << 22  # a few milliseconds: threads stay balanced, and Ctrl-C is heard
THREADS_PAY_FROM = 1 << 18  # terms; waking a thread costs about 30 microseconds
CACHE_LINE = 16  # cells


@dataclass(frozen=True)
class Schedule:
    """A task is one strip of result cells along `along`, at one point of the other kept loops."""

    nest: Nest
    along: Loop | None
    strip: int
    strip_innermost: bool  # sum whole strips at a time, because their cells are read in sequence

    @property
    def outer(self) -> tuple[Loop, ...]:
        return tuple(loop for loop in self.nest.kept if loop != self.along)

    @property
    def strips(self) -> int:
        return ceil_div(self.along.size, self.strip) if self.along else 1

    @property
    def tasks(self) -> int:
        return volume(self.outer) * self.strips


def schedules(job: Job) -> list[Schedule]:
    taken = {buffer.name for buffer in job.program.buffers}
    result = []
    for nest in flat_nests(job):
        whole = _schedule(nest)
        parts = ceil_div(nest.terms // whole.tasks, TASK_TERMS)
        if whole.tasks == 1 and nest.terms >= 4 * THREADS_PAY_FROM:
            parts = max(parts, 8)
        if parts == 1 or whole.tasks >= 64:
            result.append(whole)
            continue
        taken.add(name := fresh("partial", taken))
        dtype = widest(nest.dtype) if nest.reduce == "sum" else nest.dtype
        result += map(_schedule, split_sum(nest, parts, name, dtype))
    return result


def _schedule(nest: Nest) -> Schedule:
    def cost(loop: Loop) -> float:
        """Of a term, with this loop innermost: memory jumped over, and the loop's overhead."""
        accesses = (*nest.reads, nest.result) if not nest.summed else nest.reads
        return sum(min(stride(access, loop), CACHE_LINE) for access in accesses) + 32 / loop.size

    along = min(reversed(nest.kept), key=cost, default=None)
    if along is None:
        return Schedule(nest, None, 1, strip_innermost=False)
    if nest.summed and cost(along) < cost(nest.summed[-1]):
        return Schedule(nest, along, min(along.size, MAX_STRIP), strip_innermost=True)
    along = nest.kept[-1] if nest.summed else along
    strip = max(1, THREADS_PAY_FROM // 4 // volume(nest.summed))
    return Schedule(nest, along, min(along.size, strip), strip_innermost=False)
