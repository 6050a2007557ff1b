"""`tl.einsum` on PyTorch's tensors, as one step of PyTorch's own graph.

The gradient of a nest is another nest, so one Function is its own backward, to any order.
This module is imported only once the user has passed a tensor.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import torch
from torch.autograd.forward_ad import unpack_dual
from torch.autograd.function import FunctionCtx
from torch.func import debug_unwrap
from torch.fx.experimental.proxy_tensor import get_proxy_mode
from torch.overrides import handle_torch_function, has_torch_function

from tensorlab.api import pytorch_gpu
from tensorlab.api.out import check_cast, check_shape
from tensorlab.call.options import Options
from tensorlab.call.plan import RESULT, Plan, Wanted
from tensorlab.call.signature import Signature, plan_einsum, warn
from tensorlab.call.training import training
from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import bfloat16, is_bfloat16, planned_as, promote, with_weak_scalars
from tensorlab.ir.expression import Access, Buffer, op
from tensorlab.ir.nest import Nest, copying
from tensorlab.ir.program import Program
from tensorlab.notation.program.listing import is_program
from tensorlab.runtime.arrays import as_array, in_memory
from tensorlab.runtime.interop import (
    allows_tf32,
    is_narrow_float,
    numpy_to_torch,
    refuse_torch_extras,
    torch_to_numpy,
    values_withheld,
)
from tensorlab.runtime.openmp import Team
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.threads import team
from tensorlab.tensor.tensor import Tensor
from tensorlab.transforms.views import AxisMoves, axis_moves

if TYPE_CHECKING:
    from tensorlab.runtime.cuda.launcher import Launcher

Kind = tuple[torch.Size, torch.dtype]
TEAM = Team(torch._C.__file__, torch.get_num_threads)


class Typed(NamedTuple):
    """A call's plan, and how PyTorch's dtypes come to NumPy's and back."""

    plan: Plan
    widens: bool  # an 8-bit float is computed as float32
    result: torch.dtype | None  # to convert the result to
    moves: AxisMoves | None  # if the result is a view


def _typed(spec: str, options: Options, out: torch.dtype | None, *given: Kind) -> Typed:
    """From shapes and dtypes alone, since under torch.func a tensor has no values yet."""
    signatures = [Signature(tuple(shape), _numpy_dtype(dtype)) for shape, dtype in given]
    floats = {dtype for _, dtype in given if dtype.is_floating_point or dtype.is_complex}
    if is_program(spec):
        floats = {dtype for shape, dtype in given if shape and dtype in floats} or floats
    widens = any(_numpy_dtype(dtype).itemsize > dtype.itemsize for dtype in floats)
    result = floats.pop() if widens and len(floats) == 1 else None
    if (dtype := options.dtype) is not None:
        result = dtype if isinstance(dtype, torch.dtype) else None
        options = replace(options, dtype=_numpy_dtype(dtype) if result else dtype)
    plan = plan_einsum(spec, options, signatures, None if out is None else _numpy_dtype(out))
    nest, dtypes = plan.program.stages[0], [dtype for _, dtype in given]
    if plan.binding is None:  # a program, in which integers become the floats beside them
        weak = with_weak_scalars([(x.shape, x.dtype) for x in signatures])
        real = [dtype for dtype in weak if dtype.kind in "fc"]
        if plan.options.dtype is None and 0 < len(real) < len(dtypes):
            dtype = "bfloat16" if floats == {torch.bfloat16} else promote(real)
            floating = replace(options, dtype=dtype, casting="unsafe")
            plan = plan_einsum(spec, floating, signatures)
        result = result if plan.program.result.dtype.kind in "fc" else None
    elif plan.options.dtype is None and (theirs := _result_dtype(nest, dtypes)):
        result = None if _numpy_dtype(theirs).kind in "biu" else theirs
        if not result and (dtype := _numpy_dtype(theirs)) != nest.dtype:
            plan = plan_einsum(spec, replace(options, dtype=dtype, casting="unsafe"), signatures)
    moves = axis_moves(nest) if plan.may_view else None
    # Of any other view, PyTorch would not know that it shares memory.
    return Typed(replace(plan, may_view=False), widens, result, moves)


@dataclass
class Call:
    """A plan on its way through a Function, which can give PyTorch only its one result."""

    plan: Plan
    wanted: Sequence[Wanted] = ()
    kept: Sequence[torch.Tensor] = ()  # by the forward pass, for the backward pass


class PlanFunction(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(call: Call, *tensors: torch.Tensor) -> torch.Tensor:
        *call.kept, result = _results(training(call.plan, *call.wanted).forward, tensors)
        return result

    @staticmethod
    def setup_context(ctx: FunctionCtx, inputs: Sequence[Any], output: torch.Tensor) -> None:
        """Only what a gradient reads is saved, so that the rest may be changed in place."""
        call, *tensors = inputs
        ctx.plan, kept, call.kept = call.plan, call.kept, ()
        ctx.training = training(ctx.plan, *call.wanted) if kept else None
        ctx.kinds = [(x.dtype, x.device) for x in tensors]
        read = {place for back in ctx.plan.backward(*_all_wanted(tensors)) for place in back.reads}
        operands = (x if n in read else None for n, x in enumerate(tensors))
        ctx.save_for_backward(*operands, *kept, output if RESULT in read else None)
        ctx.save_for_forward(*tensors, output)

    @staticmethod
    def backward(ctx: FunctionCtx, cotangent: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        """A step of PyTorch's graph has one result here, so a recorded pass takes several."""
        saved, found = ctx.saved_tensors, {}
        needed = ctx.needs_input_grad[1:]
        wanted = [_wanted(n, dtype) for n, (dtype, _) in enumerate(ctx.kinds) if needed[n]]
        if _recorded([cotangent, *(x for x in saved if x is not None)]):
            for one in wanted:
                plan, reads, _ = ctx.plan.gradient(one)
                found[one.position] = _applied(plan, cotangent, *(saved[n] for n in reads))
        else:
            for gradient in ctx.plan.backward(*wanted):
                plan, reads, gives = ctx.training.given(gradient) if ctx.training else gradient
                results = _results(plan, [cotangent, *(saved[n] for n in reads)])
                found.update(zip(gives, results, strict=True))
        return None, *(found[n].to(x[1]) if n in found else None for n, x in enumerate(ctx.kinds))

    @staticmethod
    def jvp(ctx: FunctionCtx, _call: None, *tangents: torch.Tensor | None) -> torch.Tensor | None:
        """A gradient is linear in its cotangent, so the gradient of that runs forward again."""
        if ctx.plan.program.result.dtype.kind not in "fc":
            return None
        terms = []
        for position, tangent in enumerate(tangents):
            if tangent is not None:
                back, reads, _ = ctx.plan.gradient(_wanted(position, tangent.dtype))
                forth, again, _ = back.gradient(_wanted(0, ctx.saved_tensors[-1].dtype))
                saved = (ctx.saved_tensors[reads[n - 1]] for n in again)
                terms.append(_applied(forth, tangent, *saved))
        # An outer forward mode does not see PyTorch's operators in here, but does see ours.
        shape, dtype = terms[0].shape, _numpy_dtype(terms[0].dtype)
        return (
            _applied(cached(_sum_of, len(terms), tuple(shape), dtype), *terms)
            if terms[1:]
            else terms[0]
        )

    @staticmethod
    def vmap(
        info: Any, axes: Sequence[int | None], call: Call, *tensors: torch.Tensor
    ) -> tuple[torch.Tensor, int]:
        pairs = list(zip(tensors, axes[1:], strict=True))
        moved = (x if axis is None else x.movedim(axis, 0) for x, axis in pairs)
        which = tuple(axis is not None for _, axis in pairs)
        return PlanFunction.apply(Call(call.plan.batched(which, info.batch_size)), *moved), 0


# PyTorch asks for this on every call, and to work it out takes longer than a small einsum.
vars(PlanFunction.forward)["__signature__"] = inspect.signature(PlanFunction.forward)


def untraced(function: Callable[..., Any]) -> Callable[..., Any] | None:
    """The function kept out of torch.compile, if that is at work: it would trace the planner."""
    compiling = torch.compiler.is_compiling() and not torch.compiler.is_exporting()
    return torch.compiler.disable(function) if compiling else None


def einsum(spec: str, operands: Sequence[object], out: object, options: Options) -> torch.Tensor:
    given = operands if out is None else (*operands, out)
    if pytorch_gpu.is_plain(given):
        held, addresses, homes, layouts = pytorch_gpu.located(given)
        launcher = cached(_direct, spec, options, allows_tf32(), out is not None, *layouts)
        if launcher and out is None:
            return launcher.for_pytorch(homes, held, addresses)[-1]
        if launcher and held[-1] is out and not launcher.overlaps(addresses[:-1], addresses[-1]):
            torch.autograd.graph.increment_version(out)
            return launcher.for_pytorch(homes, held, addresses)[-1]
    if torch.compiler.is_exporting() or torch.jit.is_tracing() or get_proxy_mode():
        raise TensorlabError(
            "PyTorch is recording a trace, which would hold this result as a constant: "
            "tensorlab's kernels are not among its operators. Use torch.einsum there."
        )
    if out is not None and not isinstance(out, torch.Tensor):
        raise TensorlabError("With PyTorch's tensors as operands, out must be one too.")
    tensors = list(map(_as_tensor, operands))
    if has_torch_function(tensors):  # a subclass decides the result's class, and then calls again
        return handle_torch_function(einsum, tensors, spec, tensors, out, options)
    if out is None and torch.is_autocast_enabled():
        tensors = pytorch_gpu.autocast(spec, tensors, options)
    kinds = [(x.shape, x.dtype) for x in tensors]
    plan, widens, dtype, moves = cached(_typed, spec, options, getattr(out, "dtype", None), *kinds)
    warn(plan.warnings)
    if moves:
        return _moved(tensors[0], moves)
    if widens:
        tensors = [x.to(getattr(torch, _numpy_dtype(x.dtype).name)) for x in tensors]
    if out is not None:
        check_shape(plan.program.result, out.shape)
        check_cast(plan.result, _numpy_dtype(out.dtype), options.casting)
        return out.copy_(_applied(plan, *tensors))
    result = _applied(plan, *tensors)
    return result if dtype in (None, result.dtype) else result.to(dtype)


def _direct(
    spec: str, options: Options, tf32: bool, with_out: bool, *layouts: pytorch_gpu.Layout
) -> Launcher | None:
    """What does all of a call on the GPU, unless there is more to it than to run its kernels."""
    operands, out = (layouts[:-1], layouts[-1]) if with_out else (layouts, None)
    kinds = [(shape, dtype) for shape, _, dtype, _ in layouts]
    if any(str(dtype).startswith(("torch.q", "torch.float8")) for _, dtype in kinds):
        return None
    plan, _, dtype, moves = cached(_typed, spec, options, out and out[2], *kinds[: len(operands)])
    if plan.warnings or moves or (dtype and str(dtype) != f"torch.{plan.result.dtype}"):
        return None
    launcher = cached(pytorch_gpu.launcher_for, plan, tf32, *operands)
    return launcher.writing(pytorch_gpu.stored(*out)) if out else launcher


def _moved(tensor: torch.Tensor, moves: AxisMoves) -> torch.Tensor:
    tensor = tensor[...]
    for pair in moves.diagonals:
        tensor = tensor.diagonal(0, *pair)
    for pair in moves.swaps:
        tensor = tensor.swapaxes(*pair)
    return tensor


def _applied(plan: Plan, *tensors: torch.Tensor) -> torch.Tensor:
    """A Function costs more than a small einsum, so it is left out if no derivative is wanted."""
    if not _recorded(tensors):
        return _results(plan, tensors)[-1]
    wanted = _all_wanted(tensors) if plan.large and torch.is_grad_enabled() else ()
    try:
        return PlanFunction.apply(Call(plan, wanted), *tensors)
    except RuntimeError as error:
        if "Functionalize rule" not in str(error):
            raise
        raise TensorlabError(
            "torch.func.functionalize takes only PyTorch's own operators. Use torch.einsum there."
        ) from None


def _recorded(tensors: Sequence[torch.Tensor]) -> bool:
    """Whether PyTorch follows what is done with any of them, for a derivative or a batch."""
    recording = torch.is_grad_enabled()
    for x in tensors:
        plain = type(x) in pytorch_gpu.PLAIN and not (x.requires_grad and recording)
        if not plain or debug_unwrap(x) is not x or unpack_dual(x).tangent is not None:
            return True
    return False


def _results(plan: Plan, tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    if tensors and all(x.is_cuda for x in tensors):
        return pytorch_gpu.results(plan, tensors)
    if any(x.is_meta for x in tensors):  # they have shapes and no values
        made = map(plan.stored, plan.program.results)
        return [
            torch.empty(x.shape, dtype=getattr(torch, x.dtype.name), device="meta") for x in made
        ]
    if device := next((x.device for x in tensors if not (x.is_cpu or x.is_cuda)), None):
        # No backend is written for it, as for Apple's GPU, so the values go by way of the host.
        return [x.to(device) for x in _results(plan, [x.cpu() for x in tensors])]
    try:
        arrays = [torch_to_numpy(x) if x.is_cpu else in_memory(x.detach()) for x in tensors]
    except RuntimeError as error:
        raise values_withheld(error) from None
    before = team.set(TEAM)
    try:
        results = plan.results(arrays)
    finally:
        team.reset(before)
    return [numpy_to_torch(x) if isinstance(x, np.ndarray) else x for x in results]


def _sum_of(count: int, shape: tuple[int, ...], dtype: np.dtype) -> Plan:
    *terms, total = (Buffer(f"T{n}", shape, planned_as(dtype)) for n in range(count + 1))
    nest = copying(terms[0], total)
    body = op("add", *(Access(term, nest.result.axes) for term in terms))
    return Plan(Program(tuple(terms), (replace(nest, body=body),)), in_bfloat16=is_bfloat16(dtype))


def _all_wanted(tensors: Sequence[torch.Tensor]) -> list[Wanted]:
    return [_wanted(n, x.dtype) for n, x in enumerate(tensors) if x.requires_grad]


def _wanted(position: int, given: torch.dtype) -> Wanted:
    return Wanted(position, real=not given.is_complex)


def _as_tensor(operand: object) -> torch.Tensor:
    if isinstance(operand, torch.Tensor):
        refuse_torch_extras(operand)
        return operand
    array = None if isinstance(operand, Tensor) else as_array(operand)
    if not isinstance(array, np.ndarray) or promote([array.dtype]).char in "OgG":
        kind = f"{array.dtype} values" if isinstance(array, np.ndarray) else "another library's"
        raise TensorlabError(f"PyTorch's tensors cannot be mixed with {kind}.")
    return torch.from_numpy(np.array(array, promote([array.dtype]), order="C"))


def _result_dtype(nest: Nest, dtypes: Sequence[torch.dtype]) -> torch.dtype | None:
    """As in torch.einsum: an operand is first summed along the labels that only it has, which
    makes integers int64, and then the operands are promoted. None where PyTorch has no rule."""
    promoted = []
    for read, dtype in zip(nest.reads, dtypes, strict=True):
        others = {label for other in nest.reads if other is not read for label in other.labels}
        own = [n for label, n in nest.summed if label in read.labels and label not in others]
        summed = nest.reducer.name == "sum" and any(size != 1 or len(dtypes) == 1 for size in own)
        promoted.append(torch.int64 if summed and _numpy_dtype(dtype).kind in "biu" else dtype)
    try:
        return functools.reduce(torch.promote_types, promoted)
    except RuntimeError:  # as for uint16 with int32
        return None


@functools.cache
def _numpy_dtype(dtype: torch.dtype) -> np.dtype:
    name = str(dtype).removeprefix("torch.")
    if name == "complex32":
        raise TensorlabError("NumPy has no complex32. Convert the operand to complex64 first.")
    if dtype == torch.bfloat16:
        return bfloat16()
    return np.dtype("float32" if is_narrow_float(dtype) else name)
