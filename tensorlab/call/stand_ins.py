"""Stand-ins for operands that are not at hand. Their values exist only when looked at."""

import random
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tensorlab.codegen.job import Stored
from tensorlab.ir.expression import Buffer, Op, leaves, subexpressions
from tensorlab.ir.layout import in_box
from tensorlab.ir.program import Program

COUNT_TO = 99
MADE_UP = "made up"
_NEED_POSITIVE = ("sqrt", "log", "log2", "log10", "power", "divide")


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
    cycle: tuple[float, ...] = ()  # 99 values to go through, in place of 1 to 99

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
        if self.dtype == np.float16:  # in which sums of larger products overflow
            count = count if self.cycle else count % 5
        values = np.array(self.cycle)[count] if self.cycle else count + 1
        return np.asarray(values).astype(self.dtype)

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
        return in_box(self.values, ranges)


@dataclass(frozen=True, kw_only=True, eq=False)
class Deferred(Example):
    """Values that are computed whole, when any of them is first looked at."""

    compute: Callable[[], ArrayLike]
    source: Origin

    @property
    def origin(self) -> Origin:
        return self.source

    @cached_property
    def values(self) -> np.ndarray:
        return np.array(self.compute(), self.dtype, order="C")

    def window(self, ranges: tuple[range, ...]) -> np.ndarray:
        return in_box(self.values, ranges)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.values, dtype)


def suitable_values(program: Program, operand: Buffer) -> tuple[float, ...]:
    """Made-up values for a program's input. 1 to 99 would saturate a softmax, and leave a table."""
    lookups = (x for nest in program.stages for x in nest.lookups)
    sizes = [x.size for x in lookups if x.table == operand]
    parts = (x for nest in program.stages for x in subexpressions(nest.body) if isinstance(x, Op))
    delicate = (
        leaf
        for x in parts
        if x.name in _NEED_POSITIVE
        for leaf in leaves(x.args[-(x.name == "divide")])
    )
    choices: tuple[float, ...] | range = (-1, -0.5, 0.5, 1, 1.5, 2)
    if sizes or operand.dtype.kind in "biu":
        choices = range(max(min(sizes, default=2 + (operand.dtype.kind != "b")), 1))
    elif any(getattr(leaf, "buffer", None) == operand for leaf in delicate):
        choices = (0.25, 0.5, 1, 1.5, 2)
    return _drawn(operand.name, choices)


@lru_cache(maxsize=256)
def _drawn(name: str, choices: tuple[float, ...] | range) -> tuple[float, ...]:
    """By name, so that they stay as lines are added."""
    draw = random.Random(name).random  # Python promises to keep this method's numbers
    return tuple(choices[int(draw() * len(choices))] for _ in range(COUNT_TO))
