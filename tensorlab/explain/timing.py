"""Time an operation on a backend, beside NumPy's einsum, and check what it gives."""

import timeit
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby, islice, pairwise
from typing import Any

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError, count
from tensorlab.explain.shared_kernels import fusion
from tensorlab.explain.values import result_window
from tensorlab.ir.cost import bytes_of
from tensorlab.ir.dtypes import planned_as
from tensorlab.notation.spell import spell
from tensorlab.runtime.interop import epsilon_of
from tensorlab.runtime.runner import MAX_INTERPRETED, Runner, automatic

BUDGET = 0.2  # seconds, for each of the two
TICKS = 20  # of the clock, at the least, in anything that is timed
MOST_UNFUSED = 1 << 30  # bytes; a run that holds more is not made just to compare
CHECKED_ALONG = 8  # cells of each axis, where the check cannot have the whole result


@dataclass(frozen=True)
class Timing:
    backend: str
    first: float  # seconds for the first call, with any compile
    best: float  # seconds for the fastest later one
    numpy: float | None  # the same for np.einsum(optimize=True); None if it cannot say this
    result: np.ndarray = field(repr=False, compare=False)  # of the first call
    fused: bool | None = None  # None where that makes no difference
    otherwise: float | None = None  # the best time with the opposite `fuse`, if there is room

    @property
    def name(self) -> str:
        return self.backend + {None: "", True: ", fused", False: ", fuse=False"}[self.fused]

    @property
    def other_name(self) -> str:
        return replace(self, fused=not self.fused).name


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
    result = job.program.main_of(run())
    first = timeit.default_timer() - started
    best, in_numpy = _best(run), _as_numpy(operation, arrays)
    timing = Timing(name, first, best, None, result)
    with suppress(ValueError, TypeError):  # NumPy refuses this call
        timing = replace(timing, numpy=_best(in_numpy) if in_numpy else None)
    if name == "cpu" and fusion(operation).changes_anything:
        timing = replace(timing, fused=job.fuse)
        if not job.fuse or operation.cost.peak_memory <= MOST_UNFUSED:
            other = partial(Runner(replace(job, fuse=not job.fuse), name).run, *arrays)
            other()
            timing = replace(timing, otherwise=_best(other))
    return timing


def too_large(operation: Operation, backend: str, most: int) -> int | None:
    """The bytes that a run holds with its operands, if they are more than `most`."""
    operands = bytes_of(*operation.program.inputs)
    size = operands + operation.cost.peak_memory
    if size > most and backend == "cpu" and operation.options.fuse:
        size = operands + fusion(operation).peak_memory
    return size if size > most else None


def checked(operation: Operation, result: np.ndarray) -> tuple[bool, str] | None:
    """Whether the result is right, beyond rounding, and by whose word. None if that takes long."""
    epsilon = epsilon_of(result.dtype)
    result = result.astype(planned_as(result.dtype), copy=False)
    arrays = [np.asarray(x).astype(result.dtype) for x in operation.arrays()]
    whole = tuple(map(range, result.shape))
    for box in whole, *(tuple(x[:n] for x in whole) for n in (CHECKED_ALONG, 1)):
        if (found := _reference(operation, arrays, box)) is None:
            continue
        (expected, source), got = found, result[tuple(slice(len(x)) for x in box)]
        if result.dtype.kind not in "fc":
            return np.array_equal(got, expected), source
        # Rounding is in proportion to the terms, however much of them cancels.
        terms, _ = _reference(operation, [np.abs(x) for x in arrays], box) or found
        with np.errstate(all="ignore"):
            slack = np.sqrt(epsilon) * np.maximum(abs(terms), abs(expected))
            close = (abs(got - expected) <= slack) & np.isfinite(expected)
        same = (got == expected) | (np.isnan(got) & np.isnan(expected))
        return bool(np.all(close | same)), source
    return None


def _reference(
    operation: Operation, arrays: list[np.ndarray], box: tuple[range, ...]
) -> tuple[np.ndarray, str] | None:
    if in_numpy := _as_numpy(operation, arrays):
        with suppress(ValueError, TypeError), np.errstate(all="ignore"):
            return np.asarray(in_numpy())[tuple(slice(len(x)) for x in box)], "np.einsum"
    values = result_window(replace(operation, operands=tuple(arrays)), box)
    if values is None:
        return None
    whole = values.shape == operation.program.result.shape
    return values, "the picture" + ("" if whole else f" in its first {count(values.size, 'cell')}")


def _as_numpy(operation: Operation, arrays: Sequence[Any]) -> Callable[[], np.ndarray] | None:
    (nest, *others), inputs = operation.program.stages, operation.program.inputs
    plain = all(axis.plain for read in (*nest.reads, nest.result) for axis in read.axes)
    spelled = None if others else spell(nest, "letters")
    if (
        not plain
        or spelled is None
        or spelled.options
        or any(x.conjugated for x in spelled.operands)
    ):
        return None
    operands = [arrays[inputs.index(read.buffer)] for read in nest.reads]
    return lambda: np.einsum(spelled.text, *operands, optimize=True, order="C")


def _best(run: Callable[[], object]) -> float:
    """A browser's clock is coarse, so there a quick call is timed in batches."""
    calls, least, times = 1, TICKS * _tick(), list[float]()
    while not times or (sum(times) < BUDGET and len(times) < 200):
        times.append(timeit.timeit(run, number=calls, timer=timeit.default_timer))
        if times[-1] < least:
            calls, times = 2 * calls, []
    return min(times) / calls


def _tick() -> float:
    """The clock's smallest step, which can be far more than it claims."""
    readings = (x for x, _ in groupby(iter(timeit.default_timer, None)))
    return min(after - before for before, after in islice(pairwise(readings), 3))
