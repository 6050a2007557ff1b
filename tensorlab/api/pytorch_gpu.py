"""PyTorch's GPU tensors, by the shortest way to a launch: a small kernel ends before its call does.

The private calls in `is_plain` each stand for a public one that would take a microsecond or more.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import torch
from torch.autograd import forward_ad
from torch.overrides import has_torch_function

from tensorlab.call.options import Options
from tensorlab.call.plan import Plan
from tensorlab.codegen.job import Stored
from tensorlab.ir.dtypes import bfloat16
from tensorlab.notation.program.listing import is_program
from tensorlab.runtime.interop import allows_tf32, values_withheld
from tensorlab.runtime.plan_cache import cached

if TYPE_CHECKING:  # it needs the cuda extra, whose absence the backend explains
    from tensorlab.runtime.cuda.launcher import Launcher

PLAIN = torch.Tensor, torch.nn.Parameter
Layout = tuple[torch.Size, tuple[int, ...], torch.dtype, bool]  # shape, strides, dtype, alignment


def is_plain(operands: Sequence[Any]) -> bool:
    """Whether all are dense tensors on a GPU, and PyTorch neither follows nor changes the call."""
    for x in operands:
        if type(x) not in PLAIN or not x.is_cuda or x.layout is not torch.strided or x.is_nested:
            return False
        if x.requires_grad and torch.is_grad_enabled():
            return False
    return not (
        torch.compiler.is_compiling()
        or has_torch_function(operands)
        or torch.is_autocast_enabled()
        or torch._C._is_tracing()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._are_functorch_transforms_active()
        or forward_ad._current_level >= 0
    )


def located(
    tensors: Sequence[torch.Tensor],
) -> tuple[list[torch.Tensor], list[int], list[int], list[Layout]]:
    """The tensors as kernels can read them, with the address, the GPU and the layout of each."""
    held, addresses, homes, layouts = [], [], [], []
    for x in tensors:
        try:
            address = x.data_ptr()
        except RuntimeError as error:
            raise values_withheld(error) from None
        if x.is_conj() or x.is_neg() or not address:  # a flag stands for a change, or for zeros
            x = x.clone()
            address = x.data_ptr()
        held.append(x)
        addresses.append(address)
        homes.append(x.get_device())
        layouts.append((x.shape, x.stride(), x.dtype, not address & 15))
    return held, addresses, homes, layouts


def results(plan: Plan, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    held, addresses, homes, layouts = located(tensors)
    return cached(launcher_for, plan, allows_tf32(), *layouts).for_pytorch(homes, held, addresses)


def launcher_for(plan: Plan, tf32: bool, *layouts: Layout) -> Launcher:
    """Every other backend refuses arrays on a GPU."""
    return cast("Launcher", plan.runner(*(stored(*x)._replace(tf32=tf32) for x in layouts)).run)


def stored(shape: torch.Size, strides: tuple[int, ...], kind: torch.dtype, aligned: bool) -> Stored:
    dtype = bfloat16() if kind == torch.bfloat16 else np.dtype(str(kind).removeprefix("torch."))
    in_bytes = tuple(stride * dtype.itemsize for stride in strides)
    return Stored(tuple(shape), in_bytes, dtype, aligned, on_gpu=True, library="torch")


def autocast(spec: str, tensors: list[torch.Tensor], options: Options) -> list[torch.Tensor]:
    """Under `torch.autocast`, the factors of a sum of products are halves, as in `torch.einsum`."""
    plain = options.dtype is None and (options.reduce, options.combine) == ("sum", "multiply")
    if not plain or len(tensors) < 2 or is_program(spec):
        return tensors
    half = torch.get_autocast_dtype("cuda")
    eligible = (x.is_cuda and x.is_floating_point() and x.dtype != torch.float64 for x in tensors)
    return [x.to(half) if lowered else x for x, lowered in zip(tensors, eligible, strict=True)]
