"""Where a tensor's cells lie in memory."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tensorlab.ir.index import Index


@dataclass(frozen=True)
class Layout:
    """A shape and strides, counted in elements. Address 0 is the lowest one that is used."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @staticmethod
    def dense(shape: tuple[int, ...], order: str = "C") -> Layout:
        strides, step = [], 1
        for size in reversed(shape) if order == "C" else shape:
            strides.append(step)
            step *= max(size, 1)
        return Layout(shape, tuple(reversed(strides) if order == "C" else strides))

    @staticmethod
    def in_bytes(shape: Sequence[int], strides: Sequence[int], itemsize: int) -> Layout:
        return Layout(tuple(shape), tuple(stride // itemsize for stride in strides))

    @cached_property
    def offset(self) -> int:
        """The address of the first cell, which is not 0 if an axis runs backward."""
        reaches = (n * (size - 1) for size, n in zip(self.shape, self.strides, strict=True))
        return 0 if 0 in self.shape else -sum(reach for reach in reaches if reach < 0)

    @property
    def span(self) -> int:
        """The number of addresses from the lowest to the highest."""
        reaches = (abs(n) * (size - 1) for size, n in zip(self.shape, self.strides, strict=True))
        return 0 if 0 in self.shape else sum(reaches) + 1

    @property
    def distinct(self) -> bool:
        """Whether each axis steps over all that shorter strides reach, so no two cells meet."""
        reach = 0
        for stride, size in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if size > 1 and stride <= reach:
                return False
            reach += stride * (size - 1)
        return True

    def view(self, flat: np.ndarray) -> np.ndarray:
        """The tensor that lies like this in a flat buffer."""
        strides = [stride * flat.itemsize for stride in self.strides]
        return np.ndarray(self.shape, flat.dtype, flat, self.offset * flat.itemsize, strides)

    def cell_at(self, address: int) -> tuple[int, ...] | None:
        """A cell that lies there, found from the longest stride to the shortest, or else None."""
        cell = [0] * len(self.shape)
        for axis in sorted(range(len(cell)), key=lambda axis: -abs(self.strides[axis])):
            last, stride = self.shape[axis] - 1, self.strides[axis]
            steps = min(address // abs(stride), last) if stride else 0
            cell[axis], address = (
                last - steps if stride < 0 else steps,
                address - steps * abs(stride),
            )
        return None if address else tuple(cell)

    def address(self, axes: Sequence[Index]) -> Index:
        """The address of the cell with these indices: `A[i, j]` is at `3*i + j`."""
        return Index.weighted(zip(axes, self.strides, strict=True), self.offset)


def sliced(array: np.ndarray, slices: Iterable[slice]) -> np.ndarray:
    """`array[slices]`, which stays an array even if it has no axes."""
    key: Any = (*slices, ...)
    return array[key]


def in_box(array: np.ndarray, box: Iterable[range]) -> np.ndarray:
    return sliced(array, (slice(cells.start, cells.stop) for cells in box))


def reshaped_strides(layout: Layout, shape: tuple[int, ...]) -> tuple[int, ...] | str:
    """Strides that give the same cells this shape, or a sentence on why there are none.

    Two axes merge only if the outer one steps over exactly all of the inner one.
    """
    old = [axis for axis, size in enumerate(layout.shape) if size > 1] if all(shape) else []
    strides, inner, room, step = [], None, 1, 1
    for size in reversed(shape):
        while old and room % size:
            outer = old.pop()
            if inner is None or room == 1:
                step = layout.strides[outer]
            elif layout.strides[outer] != layout.strides[inner] * layout.shape[inner]:
                size, stride = layout.shape[inner], layout.strides[inner]
                return (
                    f"Axes {outer} and {inner} could not merge: axis {outer} has stride "
                    f"{layout.strides[outer]}, and to run on from axis {inner} it needs "
                    f"{size} × {stride} = {size * stride}."
                )
            inner, room = outer, room * layout.shape[outer]
        strides.append(step)
        room, step = max(room // max(size, 1), 1), step * max(size, 1)
    return tuple(reversed(strides))
