"""`tl.strides`: an array drawn over its buffer."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.display.html.strides_page import strides_fragment
from tensorlab.display.shown import Shown
from tensorlab.explore.rearranging import Steps, rearranged
from tensorlab.explore.strided import Strided
from tensorlab.runtime.arrays import GpuArray, as_array

if TYPE_CHECKING:
    from tensorlab.display.live.strides_widget import StridesWidget
    from tensorlab.display.terminal.screen import Screen


def strides(array: Any) -> Strides:
    """Show where an array's cells lie in memory. Go on as with the array, to see each step.

    >>> seen = tl.strides(np.ones((3, 4))).T
    >>> seen.strides, seen.copied, seen.reshape(12).copied
    ((1, 4), False, True)

    No data is moved, so any size works. In the picture, sliders change the shape, the strides and
    the offset.
    """
    array = as_array(array)
    if isinstance(array, GpuArray):
        raise TensorlabError("tl.strides reads host memory. Copy the array from the GPU first.")
    return Strides((("array", Strided.of(array)),))


class Strides(Shown):
    """An array and the steps that rearranged it. Each method adds a step, and so does indexing.

    Attributes:
        shape: The shape after the last step.
        strides: Its strides, counted in elements.
        offset: How many elements its first cell lies from the start of the buffer.
        copied: Whether the last step had to copy.
        verdict: A sentence that says why.
    """

    def __init__(self, steps: Steps) -> None:
        self._steps, last = steps, steps[-1][1]
        self.shape, self.strides, self.offset = last.shape, last.strides, last.offset
        self.copied, self.verdict = last.copied, last.verdict  # of the last step

    @property
    def T(self) -> Strides:
        """Reverse the order of the axes."""
        return self.transpose()

    def transpose(self, *axes: Any) -> Strides:
        """Put the axes in this order."""
        return self._then("transpose", _unpacked(axes))

    def flip(self, *axes: Any) -> Strides:
        """Go backward along these axes."""
        return self._then("flip", _unpacked(axes))

    def broadcast_to(self, *shape: Any) -> Strides:
        """Repeat to this shape, with strides of 0."""
        return self._then("broadcast_to", _unpacked(shape))

    def reshape(self, *shape: Any) -> Strides:
        """Read the cells in C order into this shape, which may need a copy."""
        return self._then("reshape", _unpacked(shape))

    def as_strided(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Strides:
        """Lay any shape, strides and offset over the same buffer."""
        return self._then("as_strided", (tuple(shape), tuple(strides), offset))

    def __getitem__(self, key: Any) -> Strides:
        return self._then("slice", key if isinstance(key, tuple) else (key,))

    def widget(self) -> StridesWidget:
        """A widget with buttons for more steps, and the traits `shape`, `strides` and `offset`."""
        from tensorlab.display.live.strides_widget import StridesWidget

        return StridesWidget(self._steps)

    def _repr_html_(self) -> str:
        return strides_fragment(self._steps)

    def __rich__(self) -> Screen:
        from tensorlab.display.terminal.addresses import strides_view
        from tensorlab.display.terminal.screen import Screen

        return Screen(strides_view, self._steps)

    def _then(self, name: str, arguments: tuple[Any, ...]) -> Strides:
        return Strides(rearranged(self._steps, name, arguments))


def _unpacked(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """NumPy takes both `reshape(2, 3)` and `reshape((2, 3))`, and None for every axis."""
    match arguments:
        case [None]:
            return ()
        case [tuple() | list() | range() as packed]:
            return tuple(packed)
        case [np.ndarray() as packed]:
            return tuple(np.atleast_1d(packed))
    return arguments
