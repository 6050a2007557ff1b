"""Time an operation on a backend, beside NumPy's einsum."""

import timeit
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from tensorlab.backends.runner import Runner, automatic
from tensorlab.core.errors import TensorlabError
from tensorlab.explain.operation import Operation
from tensorlab.notation.spell import spell

BUDGET = 0.2  # seconds, for each of the two
MAX_INTERPRETED = 50_000_000  # terms; about half a minute


@dataclass(frozen=True)
class Timing:
    backend: str
    first: float  # seconds for the first call, with any compile
    best: float  # seconds for the fastest later one
    numpy: float | None  # the same for np.einsum(optimize=True); None if it cannot say this


def measure(operation: Operation, backend: str = "auto") -> Timing:
    job = operation.job
    name = automatic(job, repeated=True) if backend == "auto" else backend
    if name == "python" and job.program.terms > MAX_INTERPRETED:
        raise TensorlabError(f"{job.program.terms:,} terms are too many to time in plain Python.")
    if any(stored.on_gpu for stored in job.operands):
        raise TensorlabError("Work on GPU arrays is asynchronous. Time it with CUDA events.")
    if any(stored.lazy for stored in job.operands):
        raise TensorlabError("Work on Dask arrays is lazy. Time .compute() on the result.")
    arrays = operation.arrays()
    started = timeit.default_timer()
    run = partial(Runner(job, name).run, *arrays)
    run()
    first = timeit.default_timer() - started
    return Timing(name, first, _best(run), _numpy_time(operation, arrays))


def _numpy_time(operation: Operation, arrays: list) -> float | None:
    nest, inputs = operation.nest, operation.program.inputs
    plain = all(axis.plain for read in (*nest.reads, nest.result) for axis in read.axes)
    spelled = spell(nest, "letters") if len(operation.program.nests) == 1 else None
    if not plain or spelled is None or spelled.options or tuple(spelled.operands) != nest.reads:
        return None
    operands = [arrays[inputs.index(read.buffer)] for read in nest.reads]
    try:
        return _best(lambda: np.einsum(spelled.spec, *operands, optimize=True, order="C"))
    except (ValueError, TypeError):
        return None


def _best(run: Callable[[], object]) -> float:
    times = [timeit.timeit(run, number=1)]
    while sum(times) < BUDGET and len(times) < 200:
        times.append(timeit.timeit(run, number=1))
    return min(times)
