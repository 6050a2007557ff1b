"""Stand-ins for operands that were given as shapes. Their values exist only when looked at."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorlab.backends.job import Stored
from tensorlab.core.layout import Layout

COUNT_TO = 99


@dataclass(frozen=True)
class Example:
    """An array that counts 1, 2, ... 99, 1, 2, ... in C order, or that is all ones."""

    shape: tuple[int, ...]
    dtype: np.dtype
    ones: bool = False

    @property
    def stored(self) -> Stored:
        return Stored.dense(self.shape, self.dtype)

    def window(self, ranges: tuple[range, ...]) -> np.ndarray:
        """The values in a box of cells."""
        if self.ones:
            return np.ones(tuple(map(len, ranges)), self.dtype)
        count = np.zeros((), np.uint8)
        for cells, stride in zip(ranges, Layout.dense(self.shape).strides, strict=True):
            steps = (np.arange(len(cells)) + cells.start % COUNT_TO) * (stride % COUNT_TO)
            count = np.add.outer(count, (steps % COUNT_TO).astype(np.uint8)) % COUNT_TO
        return np.asarray(count + 1).astype(self.dtype)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.window(tuple(map(range, self.shape))), dtype)
