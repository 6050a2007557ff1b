"""A Tensor: an array with a name, whose axes can be divided into batch, output and input rows."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from tensorlab.backends.arrays import as_array, stored
from tensorlab.core.errors import TensorlabError


class Tensor:
    """Axes are stored batch first, then output, then input."""

    def __init__(
        self, data: np.ndarray, row_ranks: tuple[int, ...] | None = None, name: str | None = None
    ) -> None:
        if not isinstance(data, np.ndarray):
            raise TensorlabError("A Tensor holds host memory. Pass GPU arrays to einsum directly.")
        if name is not None and not (isinstance(name, str) and name.isprintable()):
            raise TensorlabError(f"A tensor's name is one line of printable text, not {name!r}.")
        self.data = data
        self.row_ranks = row_ranks  # how many axes each row has, in stored order
        self.name = name

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def dtype(self) -> np.dtype:
        return self.data.dtype

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        return stored(self.data).layout.strides

    @property
    def offset(self) -> int:
        """How many elements the first cell lies above the lowest address in use."""
        return stored(self.data).layout.offset

    @property
    def rows(self) -> tuple[tuple[int, ...], ...]:
        """The sizes of the batch, input and output axes. Without rows, every axis is output."""
        batch, output, _ = self.row_ranks or (0, len(self.shape), 0)
        return self.shape[:batch], self.shape[batch + output :], self.shape[batch : batch + output]

    def numpy(self) -> np.ndarray:
        """The values in stored order, sharing this tensor's memory."""
        return self.data

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.data, dtype, copy=copy)

    def __rich__(self) -> Any:
        from tensorlab.render.terminal import tensor_view

        return tensor_view(self)

    def __repr__(self) -> str:
        from tensorlab.render.terminal import plain_text

        return plain_text(self.__rich__())


def tensor(data: Any, *, name: str | None = None) -> Tensor:
    """A Tensor of these values. It shares the memory of a NumPy array."""
    row_ranks = data.row_ranks if isinstance(data, Tensor) else None
    return Tensor(as_array(data), row_ranks, name)  # type: ignore[arg-type]


def range_of_shape(
    batch: Sequence[int] | int = (),
    input: Sequence[int] | int = (),
    output: Sequence[int] | int = (),
    *,
    name: str | None = None,
) -> Tensor:
    """A Tensor with these rows that holds 0.0, 1.0, 2.0, ... in stored order."""
    rows = [checked_shape(row if np.ndim(row) else [row]) for row in (batch, output, input)]
    shape = rows[0] + rows[1] + rows[2]
    values = np.arange(math.prod(shape), dtype=float).reshape(shape)
    return Tensor(values, tuple(map(len, rows)), name)


def checked_shape(sizes: Any) -> tuple[int, ...]:
    try:
        shape = tuple(map(operator.index, sizes))
    except TypeError:
        shape = (-1,)
    if any(size < 0 for size in shape):
        raise TensorlabError(f"A shape holds whole numbers, 0 or more, and {sizes!r} does not.")
    return shape
