"""The ways to make a Tensor from values, shapes and lists."""

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeGuard

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.symbolic import UNKNOWN, Size, Symbolic
from tensorlab.notation.spec import checked_shape
from tensorlab.runtime.arrays import OnGpu, as_array
from tensorlab.runtime.capacity import lack_of_memory
from tensorlab.runtime.interop import NUMBERS
from tensorlab.tensor.building import axis_in, joined
from tensorlab.tensor.planned import apply
from tensorlab.tensor.step import Step
from tensorlab.tensor.storage import Storage
from tensorlab.tensor.tensor import Tensor

TensorLike = Tensor | ArrayLike | OnGpu | Sequence["TensorLike"]  # also a list of Tensors
ShapeLike = int | str | None | Sequence[int | str | None]  # a size can be a name, or unknown
NOTHING_TO_JOIN = "There must be at least one tensor to join."


def tensor(
    data: TensorLike,
    requires_grad: bool = False,
    name: str | None = None,
    *,
    batch_axes: int = 0,
    input_axes: int = 0,
) -> Tensor:
    """A Tensor of these values. It shares the memory of a NumPy array or of a GPU array.

    With `requires_grad`, `backward` adds its gradient to `.grad`. `name` is what pictures call it.
    The first `batch_axes` axes are its batch row, the last `input_axes` its input row, and those
    between its output row.

    The backward pass needs values as they were, even if NumPy has refilled the array since. So a
    step copies what its gradient needs from memory that other code can reach. To save that copy,
    give the tensor memory of its own, with `tl.tensor(array).copy()`.
    """
    if isinstance(data, Tensor):
        if not requires_grad:
            data.check_leaving("tl.tensor", "t.detach()")
        made = data.detach()
    else:
        array = as_array(data)
        if array.dtype.kind not in "biufcO":
            raise TensorlabError(f"A tensor holds numbers, and {array.dtype} is not numeric.")
        made = Tensor(array)
    return _dressed(made, requires_grad, name, batch_axes, input_axes)


def placeholder(
    shape: ShapeLike,
    name: str | None = None,
    *,
    dtype: DTypeLike = float,
    requires_grad: bool = False,
    batch_axes: int = 0,
    input_axes: int = 0,
) -> Tensor:
    """A Tensor with no values, which passes through the same shape rules as any other.

    >>> (tl.placeholder(("batch", 4)) @ tl.placeholder((4, 10))).shape
    ('batch', 10)

    A size is a number, a name or None, and the whole shape can be None. A name agrees with any
    number, but never with another name, and is taken to be long enough for any slice or window.
    `unstack`, and indexing with a list or a mask, need numbers.
    """
    step = Step(None, (), None if shape is None else open_shape(shape), np.dtype(dtype))
    made = Tensor.of(step, None, Storage(shared=False))
    return _dressed(made, requires_grad, name, batch_axes, input_axes)


def range_of_shape(
    batch: Sequence[int] | int = (),
    input: Sequence[int] | int = (),
    output: Sequence[int] | int = (),
    *,
    name: str | None = None,
    requires_grad: bool = False,
) -> Tensor:
    """A Tensor that holds 0.0, 1.0, 2.0 and so on, with these sizes in its three rows of axes.

    The rows are stored in the order batch, output, input. `a.compose(b)` sums the input row of `a`
    against the output row of `b`.

    >>> layer = tl.range_of_shape(input=3, output=4)
    >>> layer.compose(tl.range_of_shape(batch=5, output=3)).rows
    ((5,), (), (4,))
    """
    rows = [checked_shape(row if np.ndim(row) else [row]) for row in (batch, output, input)]
    shape = rows[0] + rows[1] + rows[2]
    if lack_of_memory(8 * math.prod(shape)):
        raise TensorlabError(f"The shape {shape} does not fit in memory. Use tl.placeholder.")
    values = np.arange(math.prod(shape), dtype=float).reshape(shape)
    return _dressed(Tensor(values, tuple(map(len, rows))), requires_grad, name, 0, 0)


def _dressed(made: Tensor, requires_grad: bool, name: str | None, batch: int, input: int) -> Tensor:
    if batch or input:
        if sum(checked_shape((batch, input))) > made.ndim:
            raise TensorlabError(f"{made.shape} has no {batch} batch and {input} input axes.")
        made.step.row_ranks = batch, made.ndim - batch - input, input
    made.requires_grad, made.name = requires_grad, made.name if name is None else name
    return made


def open_shape(shape: ShapeLike, least: int = 0) -> tuple[Size, ...]:
    """A shape as a person gives it, in which a size can also be a name or None."""

    def checked(size: object) -> Size:
        if size is None or isinstance(size, Symbolic):
            return UNKNOWN if size is None else size
        if isinstance(size, str) and size.isidentifier():
            return Symbolic(size)
        if isinstance(size, int | np.integer) and operator.index(size) >= least:
            return operator.index(size)
        raise TensorlabError(f"A size is a whole number, a name or None, and {size!r} is not.")

    if isinstance(shape, tuple | list) or (isinstance(shape, np.ndarray) and shape.ndim):
        return tuple(map(checked, shape))
    return (checked(shape),)


def as_tensor(value: TensorLike) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return stacked(value) if holds_tensors(value) else tensor(value)


def stacked(values: Sequence[TensorLike], axis: int = 0) -> Tensor:
    """A list of Tensors becomes one by a step of their graph, so that no gradient is lost."""
    if not (pieces := list(map(as_tensor, values))):
        raise TensorlabError(NOTHING_TO_JOIN)
    return apply("stack", joined, pieces, axis_in(pieces[0], axis, "stack", spare=1), True)


def holds_tensors(values: object) -> TypeGuard[Sequence[TensorLike]]:
    items = values if isinstance(values, list | tuple) else ()
    return any(isinstance(x, Tensor) or holds_tensors(x) for x in items)


def as_tensors(*values: TensorLike) -> list[Tensor]:
    """As in NumPy, a Python number takes the precision of the tensors beside it."""
    made: list[Any] = [x if type(x) in NUMBERS else as_tensor(x) for x in values]
    for place, value in enumerate(made):
        if type(value) in NUMBERS:
            dtype = np.result_type(*[x.dtype if isinstance(x, Tensor) else x for x in made])
            fits = dtype.kind not in "iu" or np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
            made[place] = Tensor(np.array(value, dtype if fits else None))
    return made
