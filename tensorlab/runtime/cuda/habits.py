"""Plan a program once for all its sizes, as far as that costs little speed.

The first call is planned for its own sizes. When one changes, the planners make their choices for
a model in which that size is long and fills no tile, so its kernels are right for any other. Those
choices are kept wherever they are estimated to be nearly as fast as choices for the sizes at hand.
"""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np

from tensorlab.codegen.choices import Choices, outline
from tensorlab.codegen.cuda.costs import least_seconds, seconds
from tensorlab.codegen.cuda.fused import LEAST_CHUNK
from tensorlab.codegen.cuda.grouping import unaffordable
from tensorlab.codegen.job import Job
from tensorlab.ir.program import Program
from tensorlab.runtime.cuda.models import model, sizes
from tensorlab.runtime.cuda.preparing import prepared
from tensorlab.runtime.plan_cache import cached

SLOWER, LONGER = 1.3, 20e-6  # what kernels in use may cost: this factor, and these seconds for each
LONG = 2048
MOST_CELLS = 1 << 27  # of a tensor in a long model
ALIGNED = 8  # a size that is a multiple of this lets kernels move 16 bytes at a time


class Habits:
    def __init__(self, _family: object) -> None:
        self._first: Program | None = None
        self._in_use: dict[Choices, Job] = {}  # each with its model
        self._by_band: dict[object, Choices] = {}

    def advised(self, job: Job) -> Job:
        """Sizes between the same powers of two get the same choices, which then never change."""
        if self._first is None or sizes(job.program) == sizes(self._first):
            return job
        pairs = zip(sizes(job.program), sizes(self._first), strict=True)
        powers = tuple(n == old or (_power_above(n), _step(n)) for n, old in pairs)
        band = powers, unaffordable(job, job.program.buffers).bit_length()
        if band not in self._by_band:
            self._by_band.setdefault(band, self._choose(job, self._first))
        return replace(job, choices=self._by_band[band])

    def note(self, job: Job) -> None:
        self._first = self._first or job.program

    def _choose(self, job: Job, first: Program) -> Choices:
        """The earliest that cost little more than those for a model near the job's own sizes."""
        near = cache(lambda: _choices_for(job, first, None))  # often spared, as it takes long

        def will_do(choices: Choices) -> bool:
            cost = sum(time - LONGER for time in _seconds(job, choices)) / SLOWER
            return cost <= least_seconds(job) or cost <= sum(_seconds(job, near()[0]))

        usable = (x for x in list(self._in_use.items()) if _serves(x[1], job, first))
        found = next((x for x in usable if will_do(x[0])), None)
        if found is None:
            found = _choices_for(job, first, _doublings(job, first))
            found = found if will_do(found[0]) else near()
        choices, own = found
        self._in_use[choices] = own
        return choices


def _seconds(job: Job, choices: Choices) -> list[float]:
    return seconds(prepared(replace(job, choices=choices)))


def _choices_for(job: Job, first: Program, doublings: int | None) -> tuple[Choices, Job]:
    """With their model, whose sizes lie just below powers of two, and so fill its tiles. One just
    above leaves a ragged edge with every tile, so that its kernels have all their limits."""
    at = partial(_model, job, first, doublings)
    own = at(lambda power, step: max(power - step, power // 2 + step))
    others = at(operator.add), at(lambda power, step: 2 * power + step), at(lambda _, n: 3 * n)
    models = tuple(x for x in others if x is not job)
    pairs = zip(sizes(own.program), sizes(first), strict=True)
    choices = Choices(frozenset(n for n, old in pairs if old != n > LEAST_CHUNK), models)
    _seconds(own, choices)
    return choices, own


def _model(job: Job, first: Program, doublings: int | None, size: Callable[[int, int], int]) -> Job:
    """With `doublings` it is for all sizes, and so is aligned only where the first job was too."""

    def size_for(now: int, then: int) -> int:
        power = _power_above(now)
        if doublings is None:
            return size(power, _step(now))
        return size(max(power, min(power << doublings, LONG)), min(_step(now), _step(then)))

    return model(job, first, size_for)


def _doublings(job: Job, first: Program) -> int:
    """The most that keep a model's tensors small enough."""
    for doublings in range(LONG.bit_length(), 0, -1):
        buffers = _model(job, first, doublings, lambda power, _: power).program.buffers
        if max(buffer.size for buffer in buffers) <= MOST_CELLS:
            return doublings
    return 0


def _power_above(size: int) -> int:
    return size and 1 << (size - 1).bit_length()


def _step(size: int) -> int:
    return 1 if size % ALIGNED else ALIGNED


def _serves(model: Job, job: Job, first: Program) -> bool:
    """Whether the job differs from the first only where the model does, and is as aligned."""
    triples = zip(sizes(model.program), sizes(job.program), sizes(first), strict=True)
    return all(
        n == own or (own != old and min(n, own) > 1 and _step(n) >= _step(own))
        for own, n, old in triples
    )


def habits_of(job: Job) -> Habits:
    return cached(Habits, family(job))


def family(job: Job) -> object:
    """What the job has in common with itself at other sizes."""
    ranks = tuple(len(x.shape) for x in job.program.buffers)
    kinds = tuple(
        x._replace(shape=(), strides=tuple(np.argsort(-np.abs(x.strides), kind="stable")))
        for x in job.operands
    )
    return tuple(map(outline, job.program.stages)), ranks, kinds, job.order, job.rung, job.fuse
