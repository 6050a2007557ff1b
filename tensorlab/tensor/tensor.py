"""A Tensor: a buffer with a shape and strides, and the last step of the graph that made it."""

from __future__ import annotations

import dis
import functools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from types import CodeType
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tensorlab.call.plan import Plan
from tensorlab.common.errors import TensorlabError
from tensorlab.ir.symbolic import Size
from tensorlab.runtime.arrays import Array, GpuArray, OnGpu, as_array, stored
from tensorlab.runtime.devices import cuda_interface, first_address, to_host
from tensorlab.tensor.methods import Methods
from tensorlab.tensor.step import Step, Tape, gradients_on, recording
from tensorlab.tensor.storage import Storage


class UnknownShape(TensorlabError):
    """An operator that meets this gives a result of unknown shape."""


class Waiting(Protocol):
    """Where operators wait inside `tl.compile`. It is the Queue of tensor/deferred.py."""

    def takes(self, plan: Plan, operands: Sequence[Tensor], view: bool) -> bool: ...
    def add(
        self,
        alone: Callable[[Sequence[Tensor]], Tensor],
        plan: Plan,
        operands: Sequence[Tensor],
        view: bool,
    ) -> Tensor: ...
    def run(self) -> None: ...


waiting: ContextVar[Waiting | None] = ContextVar("waiting", default=None)


class Tensor(Methods):
    """An array that remembers the steps that made it. Make one with `tl.tensor`.

    Python's operators and indexing work as in NumPy, and the functions of `tl.ops` are also
    methods, as in `t.sum()`. Indexing with a list or a mask gives a copy.

    A graph lives as long as its last tensor, and `backward` can run on it more than once. A
    gradient has its tensor's dtype and device, and complex gradients follow PyTorch's convention.
    """

    # A NumPy array or a GpuArray; None in a placeholder. This is for tensorlab's own code, which
    # reports its writes to `memory`. Others get it from `data` or `numpy()`.
    array: Any
    memory: Storage
    base: Tensor | None = None  # the tensor whose buffer this one is a view of
    base_step: Step | None = None  # the base's step, as this tensor's history knows it
    tape: Tape | None = None
    deferred: ClassVar[bool] = False  # whether it waits to be computed
    display: ClassVar[Callable[[Tensor, bool], object]]  # set by api/, which may import displays

    def __init__(
        self, data: Array, row_ranks: tuple[int, ...] | None = None, name: str | None = None
    ) -> None:
        step = Step(None, (), data.shape, data.dtype)
        step.row_ranks, step.on_gpu = row_ranks, type(data) is GpuArray
        self.array, self.memory, self._step = data, Storage(shared=True), step
        self.name = name

    @staticmethod
    def of(step: Step, array: Array | None, memory: Storage) -> Tensor:
        made = object.__new__(Tensor)
        made.array, made.memory, made._step, made.tape = array, memory, step, step.tape
        return made

    @property
    def step(self) -> Step:
        """A write in place gives the base a new history, and then each of its views needs one."""
        if self.base_step is None or self.base is None:
            return self._step
        if self.base.memory is not self.memory:  # the base was given other data
            self.base_step = None
        elif self.base._step is not self.base_step:
            again = self.base
            with recording(True):
                for old in self.view_steps():
                    again = old.rule.view(again)  # type: ignore[union-attr, misc]
            self.take_history(again)
            self.base_step = self.base._step
        return self._step

    @property
    def facts(self) -> Step:
        """The step, only for its shape, dtype, name, rows and device, which need no values."""
        return self._step

    def take_history(self, other: Tensor) -> None:
        """Stay the same tensor, but as made by the other's last step."""
        old, new = self._step, other._step
        new.label, new.row_ranks, new.born = old.label, old.row_ranks, old.born
        self._step, self.tape = new, other.tape

    def view_steps(self) -> list[Step]:
        """The steps that lead from the base to this view, where the graph has them."""
        steps, step = [], self._step
        while self.base_step and step is not self.base_step:
            steps.append(step)
            step = step.operands[0]
        return steps[::-1]

    def check_history(self) -> None:
        """A gradient follows the steps, so they must still tell how the values came about."""
        if self.memory.rewritten_at < 0:
            return
        made = self.base_step or self._step
        if made.requires_grad and made.rule and made.time < self.memory.rewritten_at:
            raise TensorlabError(
                f"{self.name or 'This tensor'} has been changed in place through a tensor outside "
                "its graph, such as a detach() or a view from no_grad, so its gradient would be "
                "wrong. Change the tensor itself, or a copy()."
            )

    @property
    def data(self) -> Any:
        """The array that holds the values. Assign one of the same shape to replace them."""
        self.memory.share()
        return self.array

    @data.setter
    def data(self, values: ArrayLike | OnGpu) -> None:
        if values is self.array:  # as after `t.data -= update`
            return
        if self.requires_grad and self._step.rule:
            raise TensorlabError(
                "This tensor was computed, and other data would not fit its gradient. "
                "Use t[...] = values."
            )
        new, old = as_array(values), self.values
        if new.shape != old.shape or type(new) is not type(old):
            raise TensorlabError(
                f"data must keep its shape, {old.shape}, and its device, and this has shape "
                f"{new.shape}. Make a new tensor with tl.tensor."
            )
        if isinstance(new, np.ndarray) and np.can_cast(new.dtype, self.dtype, "same_kind"):
            new = new.astype(self.dtype, copy=False)
        if new.dtype != self.dtype:
            raise TensorlabError(f"A tensor of {self.dtype} cannot hold data of {new.dtype}.")
        if self._step.rule:
            self._step = self._step.as_given()
        self.array, self.memory, self.base, self.base_step = new, Storage(shared=True), None, None

    @property
    def values(self) -> Array:
        """`array`, where there must be one."""
        if self.array is None:
            raise TensorlabError("A placeholder has a shape, but no values.")
        if self.array.shape != self._step.shape or self.array.dtype != self._step.dtype:
            raise TensorlabError(
                f"This tensor was made with shape {self._step.shape} and {self._step.dtype}, and "
                f"its array has since become {self.array.shape} and {self.array.dtype}."
            )
        return self.array

    @property
    def name(self) -> str | None:
        """What pictures and graphs call this tensor."""
        return self._step.label

    @name.setter
    def name(self, name: str | None) -> None:
        if name is not None and not (isinstance(name, str) and name.isprintable()):
            raise TensorlabError(f"A tensor's name is one line of printable text, not {name!r}.")
        self._step.label = name

    @property
    def requires_grad(self) -> bool:
        """Whether gradients flow back through this tensor."""
        return self.step.requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        """A change makes the tensor a given one, with no history."""
        if not isinstance(wanted, bool | np.bool_):
            raise TensorlabError(f"requires_grad is True or False, not {wanted!r}.")
        if wanted and self.dtype.kind not in "fc":
            raise TensorlabError(f"A gradient needs floats, not {self.dtype}. Write 1.0 for 1.")
        if wanted != self.requires_grad:
            self.take_history(self.detach())
            self.base_step, self.tape = None, self._step.start_tape([]) if wanted else None

    @property
    def grad(self) -> Tensor | None:
        """What `backward` has added up, in a tensor that was made with `requires_grad`."""
        return self.tape.grad if self.tape else None

    @grad.setter
    def grad(self, value: Tensor | None) -> None:
        if value is not None and not (isinstance(value, Tensor) and value.shape == self.shape):
            raise TensorlabError(f"grad is None or a Tensor of shape {self.shape}.")
        if self.tape:
            self.tape.grad = value
        elif value is not None:
            raise TensorlabError("Only a tensor with requires_grad=True has a grad.")

    @property
    def shape(self) -> Any:
        """The size of each axis. In a placeholder, a size can be a name or None."""
        return self._step.shown_shape if self.array is None else self.array.shape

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
        """The NumPy dtype of its cells."""
        return self._step.dtype

    @property
    def array_type(self) -> type:
        return type(self.array)

    @property
    def device(self) -> str:
        """Where its values are: "cpu" or "cuda"."""
        return "cuda" if self.array_type is GpuArray else "cpu"

    @property
    def strides(self) -> tuple[int, ...]:
        """How many elements one step along each axis moves."""
        return stored(self.values).layout.strides

    @property
    def offset(self) -> int:
        """How many elements the first cell lies above the start of the buffer."""
        data, owner = self.values, self
        while owner.base is not None and owner.base.memory is self.memory:
            owner = owner.base
        whole = owner.array
        moved = (first_address(data) - first_address(whole)) // self.dtype.itemsize
        return stored(whole).layout.offset + moved

    @property
    def is_view(self) -> bool:
        """Whether it shares the buffer of the tensor that it came from."""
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
        """The sizes of the batch, input and output axes. Without rows, every axis is output.

        An elementwise operator keeps the rows of its first operand with as many axes as the result.
        """
        batch, output, _ = self.row_ranks or (0, self.ndim, 0)
        return self.shape[:batch], self.shape[batch + output :], self.shape[batch : batch + output]

    def numpy(self) -> np.ndarray:
        """The values in stored order. On the host they share this tensor's memory."""
        return to_host(self.values if self._step.on_gpu else self.__tensorlab_array__())

    def peek(self) -> np.ndarray:
        """The values on the host, only to be read."""
        view = to_host(self.values).view()
        view.flags.writeable = False
        return view

    def item(self) -> Any:
        """The value of a tensor with one cell, as a Python number."""
        if self.array is not None and self.size != 1:
            raise TensorlabError(f"Only one cell makes a number, and the shape is {self.shape}.")
        return to_host(self.values).item()

    def detach(self) -> Tensor:
        """The same memory, with no history and no gradient."""
        return Tensor.of(self._step.as_given(), self.array, self.memory)

    def check_leaving(self, route: str, instead: str = "t.numpy() or t.detach()") -> None:
        """Only what asks for it by name may take the values out of the graph."""
        if self.requires_grad and gradients_on.get():
            raise TensorlabError(
                f"{route} would lose the gradient of {self.name or 'this tensor'}. To keep it, use "
                f"a function of tl.ops. For the values alone, use {instead}."
            )

    def __tensorlab_array__(self) -> Array:
        self.memory.share()
        return self.values

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        self.check_leaving("Becoming an array")
        if copy is False and self.device == "cuda":
            raise TensorlabError("A tensor on a GPU must be copied to become a NumPy array.")
        return np.array(self.peek() if copy else self.numpy(), dtype, copy=copy)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not isinstance(self.array, GpuArray):
            raise AttributeError("Only a tensor on a GPU has __cuda_array_interface__.")
        self.check_leaving("Becoming another library's array", "t.detach()")
        return cuda_interface(self.data)

    def __dlpack__(self, **options: Any) -> object:
        self.check_leaving("Becoming another library's array", "t.detach()")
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
        return float(self._as_number())

    def __complex__(self) -> complex:
        return complex(self._as_number())

    def _as_number(self) -> Any:
        """`float(t)` says what it does. `math.exp(t)` and `array[0] = t` come here unannounced."""
        caller = sys._getframe(2)
        if self.requires_grad and not _spells_conversion(caller.f_code, caller.f_lasti):
            self.check_leaving("Becoming a Python number", "t.item()")
        return self.item()

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec else repr(self)

    def __reduce__(self) -> tuple[object, ...]:
        """A pickle holds the values, and neither the graph nor the device."""
        return _restored, (self.numpy(), self.row_ranks, self.name, self.requires_grad)

    def __deepcopy__(self, _: object = None) -> Tensor:
        if self.step.rule:
            self.check_leaving("The copy module", "t.detach().copy()")
        return _restored(self.peek().copy("K"), self.row_ranks, self.name, self.requires_grad)

    __copy__ = __deepcopy__

    def __rich__(self) -> object:
        return Tensor.display(self, False)

    def __repr__(self) -> str:
        return str(Tensor.display(self, True))


def tensors_in(nested: object) -> list[Tensor]:
    """However deep they lie in lists, tuples and dictionaries."""
    if isinstance(nested, list | tuple | dict):
        items = nested.values() if isinstance(nested, dict) else nested
        return [x for item in items for x in tensors_in(item)]
    return [nested] if isinstance(nested, Tensor) else []


def _restored(
    values: np.ndarray, row_ranks: tuple[int, ...] | None, name: str | None, requires_grad: bool
) -> Tensor:
    made = Tensor(values, row_ranks, name)
    made.requires_grad = requires_grad
    return made


@functools.lru_cache(maxsize=256)
def _spells_conversion(code: CodeType, offset: int) -> bool:
    """Whether the expression that is running there begins with the name float or complex."""
    line, _, column, _ = list(code.co_positions())[offset // 2]
    names = (x for x in dis.get_instructions(code) if x.argval in ("float", "complex"))
    return any(name.positions and name.positions[::2] == (line, column) for name in names)
