"""A tensor as a shape, strides and an offset over a buffer, and what each rearrangement does.

Nothing here copies data or reads more than the cells that are asked for, so size does not matter.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import as_strided

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.layout import Layout, reshaped_strides, sliced


@dataclass(frozen=True, eq=False)
class FlatCells:
    read: Callable[[int], np.generic]
    length: int
    itemsize: int
    unit: int  # bytes from one address to the next; less than an item in a field of a record
    dense: bool = True  # whether every address holds a value


@dataclass(frozen=True)
class Strided:
    storage: FlatCells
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
        storage = FlatCells(flat.__getitem__, flat.size, array.itemsize, unit, dense)
        return Strided(storage, array.shape, layout.strides, offset, verdict=_whose(array, owner))

    def address(self, cell: Sequence[int]) -> int:
        return self.offset + sum(n * step for n, step in zip(cell, self.strides, strict=True))

    def viewed(self, change: Callable[[np.ndarray], np.ndarray], verdict: str) -> Strided:
        """Let NumPy work out a view, on a stand-in whose cells are never read."""
        unit, cell = self.storage.unit, np.empty(1, f"V{self.storage.itemsize}")
        before = as_strided(cell, self.shape, [n * unit for n in self.strides], writeable=False)
        after = change(before)
        offset = self.offset + (_pointer(after) - _pointer(before)) // unit
        strides = Layout.in_bytes(after.shape, after.strides, unit).strides
        return Strided(self.storage, after.shape, strides, offset, verdict=verdict)

    def restrided(self, shape: Sequence[int], strides: Sequence[int], offset: int) -> Strided:
        shape, strides = list(map(operator.index, shape)), list(map(operator.index, strides))
        offset = operator.index(offset)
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
        full = np.broadcast_to(0, math.prod(self.shape)).reshape(shape).shape  # with no -1
        obstacle = reshaped_strides(Layout(self.shape, self.strides), full)
        if isinstance(obstacle, str):
            return self.copy(full, verdict=obstacle)
        verdict = "Every axis that had to merge could, so only the shape and strides change."
        return self.viewed(lambda x: x.reshape(shape), verdict)

    def copy(self, shape: tuple[int, ...], verdict: str) -> Strided:
        def read(address: int) -> np.generic:
            cell = np.unravel_index(address, self.shape)
            return self.storage.read(self.address(list(map(int, cell))))

        storage = FlatCells(read, math.prod(shape), self.storage.itemsize, self.storage.itemsize)
        return Strided(storage, shape, Layout.dense(shape).strides, 0, True, verdict)


def _whose(array: np.ndarray, owner: np.ndarray) -> str:
    """NumPy records no history: a reshape that had to copy has a `base` too, which is the copy."""
    if array.base is None:
        return "It owns its buffer."
    if array.nbytes < owner.nbytes:
        return "It uses part of a larger buffer."
    return "An array does not record whether it came from a copy. Take steps here to see which do."


def _pointer(array: np.ndarray) -> int:
    return array.ctypes.data
