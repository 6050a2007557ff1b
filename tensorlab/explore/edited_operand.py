"""An operand that someone is experimenting with: other strides, or a few cells changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tensorlab.call.stand_ins import MADE_UP, Example, Origin
from tensorlab.codegen.job import Stored
from tensorlab.common.errors import TensorlabError
from tensorlab.explain.origins import origin
from tensorlab.explain.values import operand_window
from tensorlab.ir.layout import Layout
from tensorlab.ir.regions import Box, Cell

LAYOUTS = ("as given", "row-major", "column-major", "reversed", "every other")

Value = bool | int | float | complex


@dataclass(frozen=True, kw_only=True, eq=False)
class Draft(Example):
    """It copies nothing until it is run, and never changes its source."""

    source: np.ndarray | Example
    layout: str
    edits: Mapping[Cell, Value]

    @property
    def origin(self) -> Origin:
        values, strides, why = origin(self.source)
        if values != MADE_UP and self.edits:
            values = "edited"
        if strides != MADE_UP and self.layout != "as given":
            strides = "changed"
        return Origin(values, strides, why)

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        if self.layout == "as given" and isinstance(self.source, np.ndarray):
            return Layout.in_bytes(self.shape, self.source.strides, self.dtype.itemsize).strides
        dense = Layout.dense(self.shape, "F" if self.layout == "column-major" else "C")
        times = {"reversed": -1, "every other": 2}.get(self.layout, 1)
        return tuple(times * stride for stride in dense.strides)

    @property
    def stored(self) -> Stored:
        return Stored(self.shape, tuple(n * self.dtype.itemsize for n in self.strides), self.dtype)

    def window(self, ranges: Box) -> np.ndarray:
        values = np.array(operand_window(self.source, ranges))
        for cell, value in self.edits.items():
            values[self._sharing(cell, ranges)] = value
        return values

    def edited(self, positions: Sequence[Sequence[int]]) -> list[Cell]:
        """The cells at these positions, given for each axis, that an edit has changed."""
        found = (at for cell in self.edits for at in np.argwhere(self._sharing(cell, positions)))
        return sorted({tuple(p[n] for p, n in zip(positions, at, strict=True)) for at in found})

    def _sharing(self, cell: Cell, positions: Sequence[Sequence[int]]) -> np.ndarray:
        """Where the source has the address of this cell: a broadcast or a window repeats one."""
        steps = np.ix_(*(np.array(p, np.int64) - n for p, n in zip(positions, cell, strict=True)))
        if isinstance(self.source, np.ndarray):
            return np.asarray(sum(map(np.multiply, steps, self.source.strides)) == 0)
        return np.asarray(sum(map(np.abs, steps)) == 0)


def typed_value(text: str, dtype: np.dtype) -> Value:
    """The number that someone typed into a cell of this dtype."""
    word = text.replace("−", "-").replace(" ", "").lower()
    try:
        if dtype.kind == "b":
            return {"true": True, "1": True, "false": False, "0": False}[word]
        if dtype.kind in "iu":
            return int(dtype.type(int(word)))
        value = complex(word) if dtype.kind == "c" else float(word)
        with np.errstate(over="raise"):
            np.array(value).astype(dtype)
        return value
    except (KeyError, ValueError, OverflowError, FloatingPointError):
        raise TensorlabError(f"A cell of {dtype} cannot hold {text!r}.") from None
