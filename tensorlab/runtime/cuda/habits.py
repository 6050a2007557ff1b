"""Plan a program at a new size as it was planned at earlier ones, where that costs little.

Left to themselves, the planners would choose another tile for nearly every size, and each is
another compile.
"""

import re
from collections.abc import Iterable
from dataclasses import replace

from tensorlab.codegen.cuda.fused import Fused
from tensorlab.codegen.cuda.geometry import Contraction
from tensorlab.codegen.cuda.kernels import Kernel
from tensorlab.codegen.job import Job
from tensorlab.runtime.plan_cache import cached

_NUMBER = re.compile(r"[\d.]+(e[-+]\d+)?")


class Habits:
    def __init__(self, _family: object) -> None:
        self._first: list[int] = []  # the sizes of the first call
        self._choices: dict[object, object] = {}  # each with the call that it was first made for

    def advised(self, job: Job) -> Job:
        """Only choices from before a call was first seen count, so its kernels never change."""
        choices, call = list(self._choices.items()), (job.operands, _sizes(job))
        known = next((n for n, (_, first) in enumerate(choices) if first == call), len(choices))
        pairs = list(zip(_sizes(job), self._first, strict=False))
        changing = {n for n, old in pairs if n != old} - {n for n, old in pairs if n == old}
        return replace(job, familiar=tuple(dict(choices[:known])), changing=frozenset(changing))

    def note(self, job: Job, written: Iterable[Kernel]) -> None:
        self._first = self._first or _sizes(job)
        for plan in (kernel.plan for kernel in written):
            if isinstance(plan, Contraction | Fused):
                choice = plan.choice if isinstance(plan, Fused) else plan.tile.unsplit
                self._choices.setdefault(choice, (job.operands, _sizes(job)))


def habits_of(job: Job) -> Habits:
    return cached(Habits, family(job))


def family(job: Job) -> object:
    """What the job has in common with itself at other sizes."""
    buffers = tuple((x.in_memory, len(x.shape)) for x in job.program.buffers)
    loops = tuple(len(nest.loops) for nest in job.program.stages)
    return _NUMBER.sub("", str(job.program)), buffers, loops, job.rung


def _sizes(job: Job) -> list[int]:
    return [size for buffer in job.program.buffers for size in buffer.shape]
