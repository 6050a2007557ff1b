"""A Tensor: a buffer with a shape and strides, and the last step of the graph that made it."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tensorlab.backends.arrays import GpuArray, stored
from tensorlab.core.errors import TensorlabError
from tensorlab.core.symbolic import Size
from tensorlab.tensor.devices import Data, cuda_interface, first_address, to_host
from tensorlab.tensor.methods import Methods
from tensorlab.tensor.step import Rule, Step, gradients_on


class UnknownShape(TensorlabError):
    """An operator that meets this gives a result of unknown shape."""


class Tensor(Methods):
    """Make one with `tl.tensor`. Axes are stored batch first, then output, then input."""

    data: Any  # a NumPy array or a GpuArray; None in a placeholder
    base: Tensor | None = None  # the tensor whose buffer this one is a view of
    _base_step: Step | None = None  # the base's step, as this tensor's history knows it

    def __init__(
        self, data: Data, row_ranks: tuple[int, ...] | None = None, name: str | None = None
    ) -> None:
        self.data, self._step = data, Step(None, (), data, data.shape, data.dtype)
        self._step.row_ranks, self.name = row_ranks, name

    @staticmethod
    def of(step: Step, data: Data | None) -> Tensor:
        made = object.__new__(Tensor)
        made.data, made._step = data, step
        return made

    @property
    def step(self) -> Step:
        """A write in place gives the base a new history, and then each of its views needs one."""
        if self._base_step and self.base is not None and self.base._step is not self._base_step:
            step, views = self.base._step, self.view_steps()
            for old in views:
                step = old.remade(old.rule, (step,), self.data if old is views[-1] else old.data)
            self._step, self._base_step = step, self.base._step
        return self._step

    def view_steps(self) -> list[Step]:
        """The steps that lead from the base to this view, where the graph has them."""
        steps, step = [], self._step
        while self._base_step and step is not self._base_step:
            steps.append(step)
            step = step.operands[0]
        return steps[::-1]

    @property
    def name(self) -> str | None:
        return self._step.label

    @name.setter
    def name(self, name: str | None) -> None:
        if name is not None and not (isinstance(name, str) and name.isprintable()):
            raise TensorlabError(f"A tensor's name is one line of printable text, not {name!r}.")
        self._step.label = name

    @property
    def requires_grad(self) -> bool:
        return self.step.requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        """A change makes the tensor a given one, with no history."""
        if not isinstance(wanted, bool | np.bool_):
            raise TensorlabError(f"requires_grad is True or False, not {wanted!r}.")
        if wanted and self.dtype.kind not in "fc":
            raise TensorlabError(f"A gradient needs floats, not {self.dtype}. Write 1.0 for 1.")
        if wanted != self.requires_grad:
            self._step, self._base_step = self._step.remade(None, (), self.data), None
            self._step.requires_grad = bool(wanted)

    @property
    def grad(self) -> Tensor | None:
        """What `backward` has added up, in a tensor that was made with `requires_grad`."""
        return self._step.grad

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None and not (isinstance(value, Tensor) and value.shape == self.shape):
            raise TensorlabError(f"grad is None or a Tensor of shape {self.shape}.")
        self._step.grad = value

    @property
    def shape(self) -> Any:
        """In a placeholder, a size can be a name or None, and so can the whole shape be None."""
        return self._step.shown_shape if self.data is None else self.data.shape

    @property
    def sizes(self) -> tuple[Size, ...]:
        """The shape, as shape rules take it."""
        if self._step.shape is None:
            raise UnknownShape("This placeholder's shape is unknown.")
        return self._step.shape

    @property
    def ndim(self) -> int:
        return len(self.sizes)

    @property
    def size(self) -> Size:
        return math.prod(self.sizes)

    @property
    def dtype(self) -> np.dtype:
        return self._step.dtype

    @property
    def device(self) -> str:
        return "cuda" if isinstance(self.data, GpuArray) else "cpu"

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        return stored(self.__tensorlab_array__()).layout.strides

    @property
    def offset(self) -> int:
        """How many elements the first cell lies above the start of the buffer."""
        data = self.__tensorlab_array__()
        owner = self
        while owner.base is not None:
            owner = owner.base
        whole = owner.data
        moved = (first_address(data) - first_address(whole)) // self.dtype.itemsize
        return stored(whole).layout.offset + moved

    @property
    def is_view(self) -> bool:
        return self.base is not None

    @property
    def origin(self) -> str:
        """Whether the last step made a view or a copy, and why."""
        return self.step.origin

    @property
    def row_ranks(self) -> tuple[int, ...] | None:
        return self._step.row_ranks

    @property
    def rows(self) -> tuple[tuple[Size, ...], ...]:
        """The sizes of the batch, input and output axes. Without rows, every axis is output."""
        batch, output, _ = self.row_ranks or (0, self.ndim, 0)
        return self.shape[:batch], self.shape[batch + output :], self.shape[batch : batch + output]

    def numpy(self) -> np.ndarray:
        """The values in stored order. On the host they share this tensor's memory."""
        return to_host(self.__tensorlab_array__())

    def item(self) -> Any:
        """The value of a tensor with one cell, as a Python number."""
        if self.data is not None and self.size != 1:
            raise TensorlabError(f"Only one cell makes a number, and the shape is {self.shape}.")
        return self.numpy().item()

    def detach(self) -> Tensor:
        """The same memory, with no history and no gradient."""
        return Tensor.of(self._step.remade(None, (), self.data), self.data)

    def __tensorlab_array__(self) -> Data:
        if self.data is None:
            raise TensorlabError("A placeholder has a shape, but no values.")
        return self.data

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        if copy is False and self.device == "cuda":
            raise TensorlabError("A tensor on a GPU must be copied to become a NumPy array.")
        return np.array(self.numpy(), dtype, copy=copy)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not isinstance(self.data, GpuArray):
            raise AttributeError("Only a tensor on a GPU has __cuda_array_interface__.")
        return cuda_interface(self.data)

    def __dlpack__(self, **options: Any) -> Any:
        if self.device == "cuda":
            raise BufferError("On a GPU, use torch.as_tensor(t, device='cuda') or cupy.asarray(t).")
        return self.numpy().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return (2 if self.device == "cuda" else 1), 0

    def __len__(self) -> int:
        if not self.shape or not isinstance(self.shape[0], int):
            raise TypeError(f"A tensor of shape {self.shape} has no length.")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.__getitem__, range(len(self)))

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle or a deep copy holds the values, and neither the graph nor the device."""
        return _restored, (self.numpy(), self.row_ranks, self.name, self.requires_grad)

    def __rich__(self) -> Any:
        from tensorlab.render.tensor import tensor_screen

        return tensor_screen(self)

    def __repr__(self) -> str:
        from tensorlab.render.terminal import plain_text

        return plain_text(self.__rich__())


def _restored(values: np.ndarray, row_ranks: Any, name: str | None, requires_grad: bool) -> Tensor:
    made = Tensor(values, row_ranks, name)
    made.requires_grad = requires_grad
    return made


def record(
    rule: Rule, operands: Sequence[Tensor], data: Data | None, shape: Any, dtype: np.dtype
) -> Tensor:
    """The result of a rule, joined to the graph of its operands."""
    steps = [x.step for x in operands]
    if not gradients_on.get():
        pairs = zip(steps, operands, strict=True)
        steps = [step.remade(None, (), x.data) if step.requires_grad else step for step, x in pairs]
    made = Tensor.of(Step(rule, tuple(steps), data, shape, dtype), data)
    if rule.view:
        viewed = operands[0]
        made.base = viewed if viewed._base_step is None else viewed.base
        if steps[0] is viewed._step:
            made._base_step = viewed._base_step or viewed._step
    return made


def checked_shape(sizes: Any) -> tuple[int, ...]:
    try:
        shape = tuple(map(operator.index, sizes))
    except TypeError:
        shape = (-1,)
    if any(size < 0 for size in shape):
        raise TensorlabError(f"A shape holds whole numbers, 0 or more, and {sizes!r} does not.")
    return shape
