"""The fake tensors that the code runs on, and the lazy array that each stands for.

Fakes are what `torch.export` uses. Its graph is not built, since variables have their names only
while the code runs.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import permutations

import numpy as np
import torch
from torch import Tensor
from torch._C import _functorch as functorch
from torch._subclasses import fake_tensor
from torch.utils import _pytree as pytree
from torch.utils._python_dispatch import _disable_current_modes

from tensorlab.call.bind_call import values_of
from tensorlab.call.stand_ins import Example
from tensorlab.lift import primitives as p
from tensorlab.lift.look_ups import MASKED
from tensorlab.lift.program import computed
from tensorlab.lift.pytorch.modules import Modules
from tensorlab.lift.source import Recording, refusal
from tensorlab.lift.terms import Array, upstream
from tensorlab.lift.views import Variable
from tensorlab.runtime.interop import is_narrow_float

FROM_DATA = (
    "This needs a tensor's values, to take a branch or to find a shape. A program is the same "
    "for all values, so choose cells with torch.where."
)


@contextmanager
def plain() -> Iterator[None]:
    """Where tensors are real."""
    with _disable_current_modes(), torch._C.DisableTorchFunction():
        yield


def tensors_in(value: object) -> list[Tensor]:
    return [x for x in pytree.tree_leaves(value) if isinstance(x, Tensor)]


def is_half(tensor: Tensor) -> bool:
    return bool(tensor.is_floating_point() and tensor.dtype.itemsize < 4)


def numpy_dtype(dtype: torch.dtype) -> np.dtype:
    return np.dtype("float32" if is_narrow_float(dtype) else str(dtype).removeprefix("torch."))


class Fakes:
    def __init__(self, modules: Modules) -> None:
        self.modules, self.recording = modules, Recording()
        self.variables: dict[int, tuple[Tensor, Variable]] = {}  # by the id of each fake
        self.fakes: dict[int, tuple[Tensor, Tensor]] = {}  # by the id of each real tensor
        self.fake_mode = fake_tensor.FakeTensorMode(allow_non_fake_inputs=True)
        self.weights: set[Array] = set()  # and arguments: the inputs that gradients are taken for
        self.untracked: set[int] = set()  # the ids of the fakes that were made under no_grad
        self.given_halves = False  # then to compute in float32 is only more exact
        self.refused: Exception | None = None  # the last demand for values
        self.memories: dict[int, list[tuple[np.ndarray, Variable, Array]]] = {}  # of the inputs

    def argument(self, name: str, value: object, shapes: bool) -> object:
        """With `shapes`, a tuple of numbers stands for a tensor of the weights' dtype."""
        if shapes and isinstance(value, tuple) and all(isinstance(x, int) for x in value):
            weights = (x for module in self.modules.roles for x in module.parameters(False))
            dtype = next((x.dtype for x in weights), torch.get_default_dtype())
            with plain():
                value = torch.empty(value, dtype=dtype, device="meta")

        def new(path: Sequence[object], leaf: object) -> object:
            if isinstance(leaf, np.ndarray):
                with plain():
                    leaf = torch.from_numpy(leaf.copy())
            keys = (
                str(getattr(key, "key", getattr(key, "idx", getattr(key, "name", ""))))
                for key in path
            )
            if not isinstance(leaf, Tensor):
                return leaf
            fake = self.new_input(".".join([name, *keys]), leaf)
            self.weights.add(self.variable(fake).array)
            return fake

        return pytree.tree_map_with_path(new, value)

    def new_input(self, name: str, real: Tensor, spelled: bool = False) -> Tensor:
        with plain():
            if real.layout != torch.strided or torch.nn.parameter.is_lazy(real):
                raise refusal(f"{name} is sparse, or has no shape yet, so it cannot be lifted.")
            shape, dtype = tuple(real.shape), numpy_dtype(real.dtype)
            learns = real.requires_grad or isinstance(real, torch.nn.Parameter)
            values = Example(shape, dtype) if real.is_meta else values_of(real)
            memory = real.untyped_storage().data_ptr()
            with self.fake_mode:
                fake = torch.empty_strided(shape, real.stride(), dtype=real.dtype, device="cpu")
        self.given_halves |= is_half(real)
        array = p.table(np.array(values)) if spelled else p.given(name, values)
        self.variables[id(fake)] = fake, Variable(array)
        self.weights.update([array] * learns)
        if isinstance(values, np.ndarray) and not spelled:
            self.memories.setdefault(memory, []).append((values, self.variable(fake), array))
        return fake

    def standing_for(self, array: Array) -> Tensor:
        fake = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name))
        self.variables[id(fake)] = fake, Variable(array)
        self.given_halves |= is_half(fake)
        self.weights.add(array)
        return fake

    def faked(self, tensor: Tensor) -> Tensor:
        if isinstance(tensor, fake_tensor.FakeTensor) or functorch.is_batchedtensor(tensor):
            return tensor  # torch.vmap unwraps its own, before an operator comes here
        if functorch.is_functorch_wrapped_tensor(tensor):
            self.recording.look()
            raise refusal(
                "Of torch.func, only vmap is lifted. Lift the function, and take .grad()."
            )
        if id(tensor) not in self.fakes:
            name = self.modules.names.get(id(tensor)) or self.recording.name_of(tensor) or "weight"
            self.fakes[id(tensor)] = tensor, self.new_input(name, tensor)
        return self.fakes[id(tensor)][1]

    def variable(self, fake: Tensor) -> Variable:
        if id(fake) not in self.variables:
            raise refusal("This tensor was made in a way that lifting cannot follow.")
        return self.variables[id(fake)][1]

    def learns(self, array: Array) -> bool:
        """Whether a gradient could pass through it."""
        sources = self.weights.intersection(upstream(array))
        return array.dtype.kind in "fc" and any(x.dtype.kind in "fc" for x in sources)

    def read(self, fake: Tensor) -> Array:
        array = self.variable(fake).array
        stops = id(fake) in self.untracked and torch.is_grad_enabled() and self.learns(array)
        return p.detached(array) if stops else array

    def held(self, value: object) -> Array | None:
        return self.variables[id(value)][1].array if id(value) in self.variables else None

    def known(self, fake: Tensor, otherwise: str = FROM_DATA) -> Tensor:
        """The values of a tensor that depends on no argument and no weight."""
        array = self.variable(fake).array
        if any(x.kind == "given" for x in upstream(array)):
            self.refused = refusal(otherwise)
            raise self.refused
        return torch.tensor(computed(array)).to(fake.dtype)

    def unmasked(self, index: Tensor | None) -> Sequence[Tensor | None]:
        """A mask that positions alone decide picks cells that are known."""
        if index is None or index.dtype not in (torch.bool, torch.uint8) or not index.ndim:
            return [index]
        with plain():
            picked = self.known(index, MASKED).nonzero().unbind(1)
        return [self.new_input("", x, spelled=True) for x in picked]

    def write(self, target: Tensor, array: Array) -> None:
        """Under no_grad, autograd goes on as if nothing had been written."""
        if torch.is_grad_enabled():
            self.untracked.discard(id(target))
        elif id(target) not in self.untracked:
            array = p.with_own_backward(array)
        self.variable(target).assign(array)
        for inputs in self.memories.values():
            for (values, variable, first), (others, _, other) in permutations(inputs, 2):
                if variable.array is not first and np.may_share_memory(values, others):
                    raise refusal(
                        f"This writes to {first.role}, which shares its memory with {other.role}. "
                        "Pass a .clone() of one of them."
                    )
