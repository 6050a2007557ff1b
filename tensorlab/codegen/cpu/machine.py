"""What a schedule needs to know of this processor. Only speed depends on any of it."""

import functools
import os
import sys
from typing import NamedTuple

import numpy as np

from tensorlab.common.errors import TensorlabError

CACHE_LINE = 64  # bytes
THREADS_PAY_FROM = 300_000  # processor cycles; waking a thread costs about a third of that
# At least enough to repay taking the GIL, and at most about 10 ms, for Ctrl-C.
SLICE_CYCLES = 150_000, 30_000_000


@functools.cache
def cores() -> list[int]:
    if sys.platform == "linux":
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


@functools.cache
def thread_count() -> int:
    chosen = os.environ.get("TENSORLAB_THREADS", "").strip() or str(len(cores()))
    if not chosen.isdecimal():
        raise TensorlabError(f"TENSORLAB_THREADS is a number of threads, not {chosen!r}.")
    return max(1, int(chosen))


class Vectors(NamedTuple):
    bytes: int
    registers: int

    def lanes(self, dtype: np.dtype) -> int:
        return max(1, self.bytes // dtype.itemsize)


@functools.cache
def vectors() -> Vectors:
    """Asked of NumPy, so that showing a kernel needs no compiler."""
    config = np.show_config(mode="dicts").get("SIMD Extensions", {})
    features = {*config.get("baseline", ()), *config.get("found", ())}
    if features & {"X86_V4", "AVX512F"}:
        return Vectors(64, 32)
    if features & {"X86_V3", "AVX2"}:
        return Vectors(32, 16)
    return Vectors(16, 32 if "ASIMD" in features else 16)  # ARM64's NEON, or else SSE
