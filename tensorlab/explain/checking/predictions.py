"""Verdicts on a predicted shape, strides or value. None of them says what the answer is."""

from fractions import Fraction
from itertools import combinations
from typing import Any

import numpy as np

from tensorlab.core.errors import count
from tensorlab.core.layout import Layout
from tensorlab.explain.checking.typed import Numbers
from tensorlab.explain.checking.verdict import RIGHT, Misconception, Verdict

Sizes = tuple[int, ...]


def judge_shape(wanted: Sizes | None, got: Sizes | None) -> Verdict:
    """None stands for an error."""
    if got == wanted:
        return RIGHT
    if got is None:
        message = "This code does run. Sizes that meet must be equal, or one of them must be 1."
        return Verdict("wrong", Misconception("runs", message))
    if wanted is None:
        message = "Go through the sizes that meet, pair by pair. Can each pair be made to agree?"
        return Verdict("wrong", Misconception("fails", message))
    return Verdict("wrong", _shape_slip(wanted, got), _missing_cell(wanted, got))


def _shape_slip(wanted: Sizes, got: Sizes) -> Misconception:
    if sorted(got) == sorted(wanted):
        return Misconception("axis-order", "Those are the right sizes, in another order.")
    if [n for n in got if n != 1] == [n for n in wanted if n != 1]:
        return Misconception("size-one", "An axis of size 1 is still an axis, and counts as one.")
    if len(got) > len(wanted) and wanted in combinations(got[:12], len(wanted)):
        return Misconception("extra-axis", "You kept an axis that is summed or merged away.")
    if len(got) < len(wanted) and got in combinations(wanted, len(got)):
        return Misconception("lost-axis", "You dropped an axis that stays.")
    if len(got) != len(wanted):
        return Misconception("rank", "Count the axes first, and then find the size of each.")
    if all(abs(ours - theirs) <= 1 for ours, theirs in zip(wanted, got, strict=True)):
        message = "A size is off by one. Positions 0 to n are n + 1 positions."
        return Misconception("off-by-one", message)
    return Misconception("size", "The number of axes is right. Trace where each size comes from.")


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


def judge_strides(y: np.ndarray, got: Sizes) -> Verdict:
    """An axis of size 1 takes no step, so any stride is right for it."""
    wanted = strides_of(y)
    if len(got) != y.ndim:
        said = f"You gave {count(len(got), 'stride')}, and `y` has {count(y.ndim, 'axis', 'axes')}."
        return Verdict("wrong", Misconception("rank", "There is one stride for each axis."), said)
    wrong = [n for n in range(y.ndim) if got[n] != wanted[n] and y.shape[n] > 1]
    if not wrong:
        return RIGHT
    return Verdict("wrong", _strides_slip(y, got, wrong[-1]), _misplaced(y, got, wrong[-1]))


def strides_of(y: np.ndarray) -> Sizes:
    return Layout.in_bytes(y.shape, y.strides, y.itemsize).strides


def _strides_slip(y: np.ndarray, got: Sizes, axis: int) -> Misconception:
    wanted = strides_of(y)
    step = "A stride is how many cells of memory one step along that axis moves."
    slips = {
        "bytes": (got == y.strides, "Those count bytes, as NumPy does. Count cells instead."),
        "shape": (got == y.shape, f"That is the shape. {step}"),
        "fresh": (
            got == Layout.dense(y.shape).strides,
            "A new array of that shape would have those. But `y` is a view, and no cell has moved.",
        ),
        "column-major": (
            got == Layout.dense(y.shape, "F").strides,
            "Those lay the first axis out fastest, as Fortran does. A new NumPy array has the last "
            "axis fastest.",
        ),
        "axis-order": (sorted(got) == sorted(wanted), "The right strides, on the wrong axes."),
        "sign": (got[axis] == -wanted[axis], "An axis that runs backward has a negative stride."),
        "stretched": (wanted[axis] == 0, "A stretched axis reads the same cell at every step."),
    }
    found = (Misconception(code, message) for code, (fits, message) in slips.items() if fits)
    return next(found, Misconception("stride", step))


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
    said = (
        f"The first number that is off is your {guess[wrong[0]]}, at position `{list(wrong[0])}`."
    )
    if all(map(_equal, sorted(wanted.flat), sorted(guess.flat))):
        return Verdict(
            "wrong", Misconception("order", "The right numbers, in another order."), said
        )
    return Verdict("wrong", Misconception("value", "Work that one out again, step by step."), said)


def _equal(wanted: object, got: Fraction) -> bool:
    """Exactly, unless the solution is a float and so has been rounded itself."""
    exact = Fraction(str(wanted))
    return abs(exact - got) <= abs(exact) / 10**12 if isinstance(wanted, float) else exact == got


def _number_slip(wanted: Fraction, got: Fraction) -> Misconception:
    side = "large" if got > wanted else "small"
    if got == -wanted:
        return Misconception("sign", "The size is right, and the sign is not.")
    if abs(got - wanted) == 1:
        return Misconception("off-by-one", "Nearly. Check the rounding, and where counting starts.")
    if wanted * got > 0 and 1 in (got / wanted).as_integer_ratio():
        return Misconception("factor", f"That is too {side} by a whole factor. Which one?")
    return Misconception("value", f"That is too {side}.")


def _along(axis: int, rank: int, position: int) -> str:
    return f"y[{', '.join(str(position if n == axis else 0) for n in range(rank))}]"
