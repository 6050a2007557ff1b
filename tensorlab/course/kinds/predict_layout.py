"""The exercises whose answer is a shape or strides. No verdict says what the answer is."""

import re
from functools import cached_property
from itertools import combinations
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from tensorlab.common.errors import count, series
from tensorlab.course.checker.verdict import RIGHT, Misconception, Verdict
from tensorlab.course.kinds.exercise import Prediction
from tensorlab.course.kinds.numerals import read_whole_numbers
from tensorlab.ir.layout import Layout
from tensorlab.notation.text import clean

Sizes = tuple[int, ...]
_AN_ERROR = re.compile(r"(?i)(it )?((raises |gives |is )?(an? )?\w*error|fails?|raises?)[.!]?")
_A_SCALAR = re.compile(r"(?i)(an? )?scalar")


class PredictShape(Prediction[Sizes | None]):
    """Asks for the shape of `y` after `code`, which is "error" if that raises a ValueError."""

    kind = "Predict the shape"
    form = "Answer with a shape such as `(2, 3)`, or with `error`."

    @cached_property
    def shape(self) -> Sizes | None:
        try:
            return tuple(np.shape(cast(ArrayLike, self.variables["y"])))
        except ValueError:
            return None

    @property
    def solution(self) -> str:
        return "error" if self.shape is None else str(self.shape)

    def read(self, text: str) -> Sizes | None:
        if _AN_ERROR.fullmatch(clean(text)):
            return None
        return () if _A_SCALAR.fullmatch(clean(text)) else read_whole_numbers(text)

    def verdict(self, value: Sizes | None) -> Verdict:
        if value == self.shape:
            return RIGHT
        if value is None:
            message = "This code does run. Follow the shapes through it, one step at a time."
            return Verdict("wrong", Misconception("runs", message))
        if self.shape is None:
            message = "Follow the shapes one step at a time. Can each step take those that it gets?"
            return Verdict("wrong", Misconception("fails", message))
        reason = _shape_slip(self.shape, value, self.code)
        return Verdict("wrong", reason, _missing_cell(self.shape, value))


class PredictStrides(Prediction[Sizes]):
    """Asks for the strides of the NumPy array `y` after `code`, counted in cells."""

    kind = "Predict the strides"
    form = "Answer with a stride for each axis, counted in cells, such as `(7, 1)`."

    @property
    def solution(self) -> str:
        return str(_strides(self.y))

    def read(self, text: str) -> Sizes:
        return read_whole_numbers(text)

    def verdict(self, value: Sizes) -> Verdict:
        """An axis of size 1 takes no step, so any stride is right for it."""
        y = self.y
        if len(value) != y.ndim:
            said = f"You gave {count(len(value), 'stride')}, and `y` has {_axes(y.ndim)}."
            reason = Misconception("rank", "There is one stride for each axis.")
            return Verdict("wrong", reason, said)
        wrong = [n for n in range(y.ndim) if value[n] != _strides(y)[n] and y.shape[n] > 1]
        if not wrong:
            return RIGHT
        others = (x for name, x in self.variables.items() if name != "y")
        is_view = any(isinstance(x, np.ndarray) and np.shares_memory(x, y) for x in others)
        reason = _strides_slip(y, value, wrong[-1], is_view)
        return Verdict("wrong", reason, _misplaced(y, value, wrong[-1]))


def _shape_slip(wanted: Sizes, got: Sizes, code: str) -> Misconception:
    if sorted(got) == sorted(wanted):
        return Misconception("axis-order", "Those are the right sizes, in another order.")
    if len(got) == len(wanted):
        wrong = [axis for axis in range(len(got)) if got[axis] != wanted[axis]]
        which = f"{'axes' if wrong[1:] else 'axis'} {series(wrong)}"
        written = {int(number) for number in re.findall(r"\d+", code)}
        # A size that the code states is copied and not counted, so one next to it is just another.
        if all(abs(got[n] - wanted[n]) == 1 and wanted[n] not in written for n in wrong):
            return Misconception("off-by-one", f"You are off by one on {which}. Count again.")
        message = f"The number of axes is right. Trace where the size of {which} comes from."
        return Misconception("size", message)
    if [n for n in got if n != 1] == [n for n in wanted if n != 1]:
        message = "Only the axes of size 1 are off. Each is still an axis, and counts as one."
        return Misconception("size-one", message)
    if wanted in combinations(got[:12], len(wanted)):
        return Misconception("extra-axis", "You have the right sizes, and more that `y` lacks.")
    if got in combinations(wanted, len(got)):
        return Misconception("lost-axis", "You dropped an axis that `y` has.")
    return Misconception("rank", "Count the axes first, and then find the size of each.")


def _missing_cell(wanted: Sizes, got: Sizes) -> str:
    if len(got) != len(wanted):
        amount = "fewer" if len(wanted) < len(got) else "more"
        return f"Your shape has {_axes(len(got))}, and `y` has {amount}."
    axis = next(n for n in range(len(got)) if got[n] != wanted[n])
    if got[axis] > wanted[axis]:
        cell = _along(axis, len(got), got[axis] - 1)
        return f"Your shape has a cell `{cell}`, and `y` does not."
    return f"`y` has a cell `{_along(axis, len(got), max(got[axis], 0))}`, and your shape does not."


def _strides(y: np.ndarray) -> Sizes:
    return Layout.in_bytes(y.shape, y.strides, y.itemsize).strides


def _strides_slip(y: np.ndarray, got: Sizes, axis: int, is_view: bool) -> Misconception:
    wanted = _strides(y)
    step = "A stride is how many cells of memory one step along that axis moves."
    unlike = "a view, and no cell has moved" if is_view else "not stored row by row"
    slips = {
        "bytes": (got == y.strides, "Those count bytes, as NumPy does. Count cells instead."),
        "shape": (got == y.shape, f"That is the shape. {step}"),
        "fresh": (
            got == Layout.dense(y.shape).strides,
            f"A new array of that shape would have those. But `y` is {unlike}.",
        ),
        "column-major": (
            got == Layout.dense(y.shape, "F").strides,
            "Those lay the first axis out fastest, as Fortran does. `y` is not stored that way.",
        ),
        "axis-order": (sorted(got) == sorted(wanted), "The right strides, on the wrong axes."),
        "sign": (
            got[axis] == -wanted[axis],
            f"Check the sign on axis {axis}. A stride is negative if its axis runs backward.",
        ),
        "stretched": (
            wanted[axis] == 0,
            f"Axis {axis} is stretched, so it reads the same cell at every step.",
        ),
    }
    found = (Misconception(code, message) for code, (fits, message) in slips.items() if fits)
    return next(found, Misconception("stride", f"Look at axis {axis}. {step}"))


def _misplaced(y: np.ndarray, got: Sizes, axis: int) -> str:
    """One step from the first cell, and what the memory holds where the answer says it leads."""
    owner = y
    while getattr(owner, "base", None) is not None:
        owner = owner.base  # type: ignore[assignment]
    memory = np.asarray(owner).ravel("K")
    address = (y.ctypes.data - memory.ctypes.data) // y.itemsize + got[axis]
    first, cell = _along(axis, y.ndim, 0), _along(axis, y.ndim, 1)
    where = f"{count(abs(got[axis]), 'cell')} {'before' if got[axis] < 0 else 'after'} `{first}`"
    value = y[tuple(int(n == axis) for n in range(y.ndim))]
    if not 0 <= address < len(memory):
        return f"Your strides put `{cell}` {where}, which is outside the memory."
    if memory[address] == value:
        return f"Your strides put `{cell}` {where}, and it is not there."
    there = f"The memory holds {memory[address]} there, but `{cell}` is {value}."
    return f"Your strides put `{cell}` {where}. {there}"


def _axes(rank: int) -> str:
    return count(rank, "axis", "axes")


def _along(axis: int, rank: int, position: int) -> str:
    return f"y[{', '.join(str(position if n == axis else 0) for n in range(rank))}]"
