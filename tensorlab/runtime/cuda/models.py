"""A job at other sizes than its own. Such a model is planned and printed, and never run."""

import functools
from collections.abc import Callable
from dataclasses import fields, is_dataclass, replace
from typing import Any

from tensorlab.codegen.job import Job, Stored
from tensorlab.common.errors import TensorlabError
from tensorlab.ir.program import Program

NEARLY = 8  # cells, such as those that a convolution loses at the ends


def model(job: Job, first: Program, size_for: Callable[[int, int], int]) -> Job:
    """Each size that was another in the first program is replaced. One that has been about a
    multiple of a smaller one in both stays so. If that makes no program, it is the job itself."""
    free: dict[tuple[int, int], int] = {}

    @functools.cache
    def follow(now: int, then: int) -> int:
        for (base, before), new in free.items():
            times = round(now / base)
            if times and max(abs(now - times * base), abs(then - times * before)) <= NEARLY:
                return max(2, now + times * (new - base))
        return free.setdefault((now, then), size_for(now, then))

    def changed(now: Any, then: Any) -> Any:
        if now == then or type(now) is not type(then):
            return now
        if type(now) is int and abs(now) > 1:
            return follow(abs(now), abs(then)) * (1 if now > 0 else -1)
        if isinstance(now, float):  # such as a scale, of which it only matters that it changes
            return now / (1 + sum(free.values()) / 1000)
        if isinstance(now, tuple) and len(now) == len(then):
            return getattr(now, "_make", tuple)(map(changed, now, then))
        own = (x.name for x in fields(now)) if is_dataclass(now) else ()
        parts = {x: changed(getattr(now, x), getattr(then, x)) for x in own}
        return replace(now, **parts) if parts else now

    for now, then in sorted(zip(sizes(job.program), sizes(first), strict=True)):
        changed(now, then)
    try:
        program = changed(job.program, first)
        operands = map(_laid_alike, job.operands, (x.shape for x in program.inputs))
        return replace(job, program=program, operands=tuple(operands))
    except TensorlabError:  # as when a size is the product of two others
        return job


def sizes(program: Program) -> list[int]:
    return [size for buffer in program.buffers for size in buffer.shape]


def _laid_alike(stored: Stored, shape: tuple[int, ...]) -> Stored:
    """With its axes in the same order in memory, and the same gaps between them."""
    strides, old, new = list(stored.strides), 0, 0  # the bytes that the faster axes span
    for axis in sorted(range(len(shape)), key=lambda axis: abs(stored.strides[axis])):
        if (step := abs(stored.strides[axis])) >= max(old, 1) and shape[axis] > 1:
            strides[axis] = strides[axis] // step * (step + new - old)
            old, new = step * stored.shape[axis], abs(strides[axis]) * shape[axis]
    return stored._replace(shape=shape, strides=tuple(strides))
