"""Sees each call of PyTorch's functions and methods, before it has become operators."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch._C import _functorch as functorch
from torch.overrides import TorchFunctionMode
from torch.utils import _pytree as pytree

from tensorlab.call.options import Options
from tensorlab.lift import nests, views
from tensorlab.lift.pytorch.fakes import FROM_DATA, Fakes, numpy_dtype, plain
from tensorlab.lift.source import refusal
from tensorlab.notation.program.listing import is_program

# The methods that read a tensor's values, each with why it cannot.
READING = dict.fromkeys(("__bool__", "__int__", "__index__"), FROM_DATA)
READING |= dict.fromkeys(
    ("item", "tolist", "__float__", "numpy", "__array__"),
    "This hands a tensor's values to Python or NumPy, and lifting has none. Keep it a tensor.",
)


class Functions(TorchFunctionMode):  # type: ignore[misc]
    """Puts a fake in the place of each real tensor, so that nothing can change the real one."""

    def __init__(self, fakes: Fakes) -> None:
        super().__init__()
        self.fakes = fakes

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        args, kwargs = pytree.tree_map_only(Tensor, self.fakes.faked, (args, kwargs or {}))
        name = getattr(func, "__name__", "")
        if name in READING:
            self.fakes.recording.look()
            with plain():
                values = func(self.fakes.known(args[0], READING[name]), *args[1:], **kwargs)
            if isinstance(values, np.ndarray):
                values.flags.writeable = False  # since the tensor would not see a change
            return values
        if getattr(func, "__module__", "") == "tensorlab.api.pytorch":
            return _our_einsum(self.fakes, func, *args)
        if name == "__set__" and func.__self__ is Tensor.data:
            self.fakes.variables[id(args[0])] = args[0], self.fakes.variable(args[1])
        return func(*args, **kwargs)


def _our_einsum(
    fakes: Fakes, einsum: Any, spec: str, operands: Sequence[Tensor], out: Any, options: Options
) -> Tensor:
    """`tl.einsum`, which says on meta tensors what its result is like."""
    fakes.recording.look()
    if any(map(functorch.is_batchedtensor, operands)):
        raise refusal("Under torch.vmap, tl.einsum is not lifted. Give the batch a label.")
    with plain():
        metas = [torch.empty(x.shape, dtype=x.dtype, device="meta") for x in operands]
        like = einsum(spec, metas, None, options)
    if metas and torch._C._is_alias_of(like, metas[0]):
        return einsum(spec, operands, out, options)  # a view, which PyTorch's operators make
    dtype = numpy_dtype(like.dtype)
    if dtype.kind in "fc" or not is_program(spec):
        options = replace(options, dtype=dtype, casting="unsafe")
    made = fakes.standing_for(
        views.cast(nests.einsum(spec, [*map(fakes.read, operands)], options), dtype)
    )
    fakes.untracked.update([id(made)] * (not torch.is_grad_enabled()))
    return made if out is None else out.copy_(made)
