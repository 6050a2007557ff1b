"""Stand-ins for operands that are not at hand. Their values exist only when looked at."""

from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.codegen.job import Stored
from tensorlab.ir.layout import sliced

COUNT_TO = 99
MADE_UP = "made up"


class Origin(NamedTuple):
    """Where an operand's values and strides came from. An empty word means from the user."""

    values: str = ""  # it ends the sentence "The values of A are ..."
    strides: str = ""
    why: str = ""  # if the user has reason to expect the real ones


@dataclass(frozen=True)
class Example:
    """An array that counts 1, 2, ... 99, 1, 2, ... through its memory, or that is all ones."""

    shape: tuple[int, ...]
    dtype: np.dtype
    ones: bool = False
    _: KW_ONLY
    real_strides: tuple[int, ...] | None = None  # in bytes, of the array that this stands for
    why: str = ""

    @property
    def origin(self) -> Origin:
        if self.ones:  # the gradient of a sum, which is as real as any other
            return Origin()
        return Origin(MADE_UP, MADE_UP if self.real_strides is None else "", self.why)

    @property
    def stored(self) -> Stored:
        if self.real_strides is None:
            return Stored.dense(self.shape, self.dtype)
        return Stored(self.shape, self.real_strides, self.dtype)

    def window(self, ranges: tuple[range, ...]) -> np.ndarray:
        """The values in a box of cells."""
        if self.ones:
            return np.ones(tuple(map(len, ranges)), self.dtype)
        layout = self.stored.layout
        count = np.array(layout.offset % COUNT_TO, np.uint8)
        for cells, stride in zip(ranges, layout.strides, strict=True):
            steps = (np.arange(len(cells)) + cells.start % COUNT_TO) * (stride % COUNT_TO)
            count = np.add.outer(count, (steps % COUNT_TO).astype(np.uint8)) % COUNT_TO
        return np.asarray(count + 1).astype(self.dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        """With the strides that pictures show, so that the code shown is the code that runs."""
        values, strides = self.window(tuple(map(range, self.shape))), self.stored.strides
        if values.strides == strides or not values.size:
            return np.asarray(values, dtype)
        layout = self.stored.layout
        buffer = np.zeros(layout.span, self.dtype)
        array = np.lib.stride_tricks.as_strided(buffer[layout.offset :], self.shape, strides)
        array[...] = values
        return np.asarray(array, dtype)


@dataclass(frozen=True, kw_only=True, eq=False)
class Snapshot(Example):
    """A dense copy of an array's values, which stands for the array with its own strides."""

    values: np.ndarray
    current: bool = False  # they are what the array holds now, and not what it held then

    @property
    def origin(self) -> Origin:
        return Origin("current" * self.current, super().origin.strides, self.why)

    def window(self, ranges: tuple[range, ...]) -> np.ndarray:
        return sliced(self.values, (slice(cells.start, cells.stop) for cells in ranges))
