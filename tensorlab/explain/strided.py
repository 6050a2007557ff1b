"""A tensor as a shape, strides and an offset over a buffer, and what each rearrangement does.

Nothing here copies data or reads more than the cells that are asked for, so size does not matter.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tensorlab.core.errors import TensorlabError
from tensorlab.core.layout import Layout, sliced


@dataclass(frozen=True, eq=False)
class Storage:
    read: Callable[[int], Any]
    length: int
    itemsize: int
    unit: int  # bytes from one address to the next; less than an item in a field of a record
    dense: bool = True  # whether every address holds a value


@dataclass(frozen=True)
class Strided:
    storage: Storage
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    copied: bool = False
    verdict: str = ""  # on the step that made it

    @staticmethod
    def of(array: np.ndarray) -> Strided:
        """Over the whole buffer that the array is a view of, where NumPy knows that buffer."""
        owner = array
        while isinstance(owner.base, np.ndarray):
            owner = owner.base
        start = _pointer(array) - _pointer(owner)
        unit = math.gcd(array.itemsize, *array.strides) or 1
        layout = Layout.in_bytes(array.shape, array.strides, unit)
        whole = unit == array.itemsize
        if owner.dtype == array.dtype and owner.flags.forc and whole and start % unit == 0:
            flat, offset, dense = owner.ravel("K"), start // unit, True
        else:
            forward = sliced(array, (slice(None, None, -1 if n < 0 else 1) for n in array.strides))
            flat, offset = as_strided(forward, (layout.span,), (unit,)), layout.offset
            dense = whole and not array.dtype.hasobject
        storage = Storage(flat.__getitem__, flat.size, array.itemsize, unit, dense)
        verdict = "It owns its buffer." if array.base is None else "A view of another's buffer."
        return Strided(storage, array.shape, layout.strides, offset, verdict=verdict)

    def address(self, cell: Sequence[int]) -> int:
        return self.offset + sum(int(n) * step for n, step in zip(cell, self.strides, strict=True))

    def viewed(self, change: Callable[[np.ndarray], np.ndarray], verdict: str) -> Strided:
        """Let NumPy work out a view, on a stand-in whose cells are never read."""
        before = as_strided(np.empty(1, np.uint8), self.shape, self.strides, writeable=False)
        after = change(before)
        offset = self.offset + _pointer(after) - _pointer(before)
        return Strided(self.storage, after.shape, after.strides, offset, verdict=verdict)

    def restrided(self, shape: Sequence[int], strides: Sequence[int], offset: int) -> Strided:
        if len(shape) != len(strides) or min(shape, default=0) < 0:
            raise TensorlabError("Each axis needs one size, 0 or more, and one stride.")
        layout = Layout(tuple(shape), tuple(strides))
        lowest, length = offset - layout.offset, self.storage.length
        if layout.span and not 0 <= lowest <= length - layout.span:
            raise TensorlabError(
                f"That view reaches offsets {lowest} to {lowest + layout.span - 1}, "
                f"and the buffer has 0 to {length - 1}."
            )
        if not self.storage.dense:
            raise TensorlabError("Other data lies between these cells, so their strides must stay.")
        verdict = "Any shape, strides and offset that stay in the buffer make a view."
        return Strided(self.storage, layout.shape, layout.strides, offset, verdict=verdict)

    def reshaped(self, shape: tuple[int, ...]) -> Strided:
        """Axes merge only if the outer one steps over exactly all of the inner one."""
        shape = np.broadcast_to(0, math.prod(self.shape)).reshape(shape).shape  # fills in a -1
        old = [axis for axis, size in enumerate(self.shape) if size > 1] if all(shape) else []
        strides, inner, room, step = [], None, 1, 1
        for size in reversed(shape):
            while old and room % size:
                outer = old.pop()
                if inner is None or room == 1:
                    step = self.strides[outer]
                elif self.strides[outer] != self.strides[inner] * self.shape[inner]:
                    return self._copy(shape, outer, inner)
                inner, room = outer, room * self.shape[outer]
            strides.append(step)
            room, step = max(room // max(size, 1), 1), step * size
        verdict = "Every axis that had to merge could, so only the shape and strides change."
        return Strided(self.storage, shape, tuple(reversed(strides)), self.offset, verdict=verdict)

    def _copy(self, shape: tuple[int, ...], outer: int, inner: int) -> Strided:
        size, stride = self.shape[inner], self.strides[inner]
        verdict = (
            f"Axes {outer} and {inner} could not merge: axis {outer} has stride "
            f"{self.strides[outer]}, and to run on from axis {inner} it needs "
            f"{size} × {stride} = {size * stride}."
        )

        def read(address: int) -> Any:
            return self.storage.read(self.address(np.unravel_index(address, self.shape)))  # type: ignore[arg-type]

        storage = Storage(read, math.prod(shape), self.storage.itemsize, self.storage.itemsize)
        copy = Strided(storage, shape, Layout.dense(shape).strides, 0)
        return replace(copy, copied=True, verdict=verdict)


def _pointer(array: np.ndarray) -> int:
    return array.ctypes.data
