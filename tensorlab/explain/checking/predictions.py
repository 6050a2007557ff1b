"""Verdicts on a predicted shape, strides or value. None of them says what the answer is."""

import re
from decimal import Decimal
from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np

from tensorlab.core.errors import count, listing
from tensorlab.core.layout import Layout
from tensorlab.explain.checking.typed import Numbers
from tensorlab.explain.checking.verdict import RIGHT, Misconception, Verdict

Sizes = tuple[int, ...]


def judge_shape(wanted: Sizes | None, got: Sizes | None, code: str) -> Verdict:
    """None stands for an error."""
    if got == wanted:
        return RIGHT
    if got is None:
        message = "This code does run. Follow the shapes through it, one step at a time."
        return Verdict("wrong", Misconception("runs", message))
    if wanted is None:
        message = "Follow the shapes one step at a time. Can each step take the ones that it gets?"
        return Verdict("wrong", Misconception("fails", message))
    return Verdict("wrong", _shape_slip(wanted, got, code), _missing_cell(wanted, got))


def _shape_slip(wanted: Sizes, got: Sizes, code: str) -> Misconception:
    if sorted(got) == sorted(wanted):
        return Misconception("axis-order", "Those are the right sizes, in another order.")
    if len(got) == len(wanted):
        wrong = [axis for axis in range(len(got)) if got[axis] != wanted[axis]]
        which = f"{'axes' if wrong[1:] else 'axis'} {listing(wrong)}"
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
        axes = count(len(got), "axis", "axes")
        return (
            f"Your shape has {axes}, and `y` has {'fewer' if len(wanted) < len(got) else 'more'}."
        )
    axis = next(n for n in range(len(got)) if got[n] != wanted[n])
    if got[axis] > wanted[axis]:
        cell = _along(axis, len(got), got[axis] - 1)
        return f"Your shape has a cell `{cell}`, and `y` does not."
    return f"`y` has a cell `{_along(axis, len(got), max(got[axis], 0))}`, and your shape does not."


def judge_strides(y: np.ndarray, got: Sizes, is_view: bool) -> Verdict:
    """An axis of size 1 takes no step, so any stride is right for it."""
    wanted = strides_of(y)
    if len(got) != y.ndim:
        said = f"You gave {count(len(got), 'stride')}, and `y` has {count(y.ndim, 'axis', 'axes')}."
        return Verdict("wrong", Misconception("rank", "There is one stride for each axis."), said)
    wrong = [n for n in range(y.ndim) if got[n] != wanted[n] and y.shape[n] > 1]
    if not wrong:
        return RIGHT
    return Verdict(
        "wrong", _strides_slip(y, got, wrong[-1], is_view), _misplaced(y, got, wrong[-1])
    )


def strides_of(y: np.ndarray) -> Sizes:
    return Layout.in_bytes(y.shape, y.strides, y.itemsize).strides


def _strides_slip(y: np.ndarray, got: Sizes, axis: int, is_view: bool) -> Misconception:
    wanted = strides_of(y)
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


def judge_values(wanted: np.ndarray, got: Numbers) -> Verdict:
    guess: Any = np.array(got, object)
    if guess.shape != wanted.shape or not all(isinstance(x, Fraction) for x in guess.flat):
        message = f"The answer has shape {wanted.shape}. Give one number for each of its cells."
        return Verdict("wrong", Misconception("shape", message))
    wrong = [cell for cell in np.ndindex(wanted.shape) if not _equal(wanted[cell], guess[cell])]
    if not wrong:
        return RIGHT
    if wanted.ndim == 0:
        return Verdict("wrong", _number_slip(Fraction(str(wanted)), guess.item()))
    said = f"The first number that is off is at position `{list(wrong[0])}`."
    if all(map(_equal, sorted(wanted.flat), sorted(guess.flat))):
        return Verdict(
            "wrong", Misconception("order", "The right numbers, in another order."), said
        )
    return Verdict("wrong", Misconception("value", "Work that one out again, step by step."), said)


def _equal(wanted: object, got: Fraction) -> bool:
    """Exactly, unless the solution is a float. Then the last quarter of its digits may be off."""
    exact = Fraction(str(wanted))
    if not isinstance(wanted, np.floating):
        return exact == got
    spacing = Fraction(float(np.finfo(wanted.dtype).eps))
    tolerance = Fraction(float(spacing) ** 0.75)
    if exact.denominator == got.denominator == 1 and abs(exact) * spacing < 1:
        return exact == got  # the float tells whole numbers of that size apart
    # What rounding leaves of a zero is tiny and has many digits, unlike 1e-20.
    digits = len(Decimal(str(wanted)).normalize().as_tuple().digits)
    if got == 0 and abs(exact) < tolerance and 10**digits * tolerance > 1:
        return True
    return abs(exact - got) <= abs(exact) * tolerance


def _number_slip(wanted: Fraction, got: Fraction) -> Misconception:
    side = "large" if got > wanted else "small"
    if got == -wanted:
        return Misconception("sign", "The size is right, and the sign is not.")
    if abs(got - wanted) == 1 and wanted.denominator == 1:
        return Misconception("off-by-one", "Nearly: that is off by one.")
    if wanted * got > 0 and 1 in (got / wanted).as_integer_ratio():
        return Misconception("factor", f"That is too {side} by a whole factor. Which one?")
    return Misconception("value", f"That is too {side}.")


def _along(axis: int, rank: int, position: int) -> str:
    return f"y[{', '.join(str(position if n == axis else 0) for n in range(rank))}]"
