"""The vector registers of this processor. Any width is right anywhere; only speed depends on it."""

import functools
import platform
from typing import NamedTuple

import numpy as np


class Vectors(NamedTuple):
    bytes: int
    registers: int

    def lanes(self, dtype: np.dtype) -> int:
        return max(1, self.bytes // dtype.itemsize)


@functools.cache
def vectors() -> Vectors:
    """Asked of NumPy, so that showing a kernel needs no compiler."""
    config = np.show_config(mode="dicts")["SIMD Extensions"]
    features = {*config.get("baseline", ()), *config.get("found", ())}
    if features & {"X86_V4", "AVX512F"}:
        return Vectors(64, 32)
    if features & {"X86_V3", "AVX2"}:
        return Vectors(32, 16)
    return Vectors(16, 32 if platform.machine().lower() in ("arm64", "aarch64") else 16)
