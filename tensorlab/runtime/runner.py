"""Run a job again and again, on a named backend or on whichever suits it."""

from collections.abc import Callable
from typing import Any

from tensorlab.codegen.convert import with_conversions
from tensorlab.codegen.cpu.schedules import in_groups, in_memory
from tensorlab.codegen.in_order import in_order
from tensorlab.codegen.job import Job
from tensorlab.common.errors import TensorlabError
from tensorlab.runtime.capacity import MAX_TERMS, shortage
from tensorlab.runtime.registry import backend
from tensorlab.runtime.toolchain import lacking

# A compile takes about as long as the interpreter needs for this many terms.
TERMS_PER_COMPILE = 500_000
SMALL_TERMS = TERMS_PER_COMPILE // 10
TERMS_PER_CALL = 50  # what the Python backend spends on a call, before any term
TERMS_PER_PLAN = 1_000  # what planning one nest for the cpu costs, even if its kernel is compiled
MAX_INTERPRETED = 50_000_000  # terms; about half a minute


def automatic(job: Job, repeated: bool = False) -> str:
    """The backend that "auto" starts with. Without Numba, it interprets all that is bearable."""
    if any(stored.on_gpu for stored in job.operands):
        return "cuda"
    planning = TERMS_PER_PLAN * len(job.program.stages)
    small = job.program.effort < max(SMALL_TERMS, planning) and not repeated
    if small or not job.compilable:
        return "python"
    return "python" if job.program.terms <= MAX_INTERPRETED and lacking("numba") else "cpu"


class Runner:
    """Under "auto", small work is interpreted until repeating it has cost as much as a compile.

    That cost is counted over all jobs. A training loop has dozens, whose kernels are often compiled
    already, and would otherwise waste a compile's time on each. Both backends run the job
    `in_order`, so the change alters no bit of the answer.
    """

    repeated_terms = 0  # in the whole process

    def __init__(self, job: Job, name: str = "auto") -> None:
        self.job, self.backend = job, automatic(job) if name == "auto" else name
        self.will_compile = name == "auto" and self.backend == "python" and job.compilable
        self.run: Callable[..., Any] = self._if_there_is_room
        if not self._shortage():
            self._build()

    def _shortage(self) -> str | None:
        job = with_conversions(self.job) if self.backend == "cpu" else self.job
        pairs = zip(job.program.inputs, job.operands, strict=True)
        copied = [buffer for buffer, stored in pairs if stored.dtype != buffer.in_memory]
        message = None if self.backend == "cuda" else shortage(job.program, copied)
        if message and self.backend == "cpu" and job.program.terms <= MAX_TERMS:
            job, groups = in_groups(self.job)
            if any(group.tiled for group in groups) or len(groups) < len(self.job.program.stages):
                return shortage(job.program, copied, [in_memory(job, x) for x in groups])
        return message

    def _if_there_is_room(self, *arrays: Any) -> Any:
        """Asked at each call: memory may have been freed, and a plan for a view makes no call."""
        if message := self._shortage():
            raise TensorlabError(message)
        self._build()
        return self.run(*arrays)

    def _build(self) -> None:
        if self.will_compile:
            self.job = in_order(self.job)
        run = backend(self.backend).build(self.job)
        if self.will_compile:
            self._spent, self._interpret = 0, run
            run = self._interpret_for_now
        self.run = run

    def _interpret_for_now(self, *arrays: Any) -> Any:
        terms = self.job.program.effort + TERMS_PER_CALL
        Runner.repeated_terms += terms if self._spent else 0
        self._spent += terms
        if self._spent < max(SMALL_TERMS, 2 * terms) or Runner.repeated_terms < TERMS_PER_COMPILE:
            return self._interpret(*arrays)
        if lacking("numba"):
            self.run = self._interpret
        else:
            self.run, self.backend = backend("cpu").build(self.job), "cpu"
        return self.run(*arrays)
