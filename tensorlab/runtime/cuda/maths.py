"""The scalar functions of a CUDA kernel: those of NumPy that numba-cuda 0.30 lacks, and our own."""

import cmath
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from llvmlite.ir import Value
from numba import types
from numba.core.types import Type
from numba.core.typing import Context, Signature
from numba.cuda import libdevice

from tensorlab.codegen.scalars import KNOWN, ON_INTEGERS
from tensorlab.runtime.cuda.intrinsics import Typed, from_bfloat16, intrinsic, to_bfloat16
from tensorlab.runtime.cuda.parameters import checked, divmod_by

Function = Callable[..., object]


def _inlined(function: Function) -> Callable[..., Value]:
    """Numba's private `compile_internal`. Unlike a device function, it needs no GPU to compile."""
    return lambda context, builder, signature, args: context.compile_internal(
        builder, function, signature, args
    )


def _on_one(for_type: Callable[[Any], Function]) -> object:
    """A function of one number, which is chosen by its type."""
    return intrinsic(lambda typing, x: (x(x), _inlined(for_type(x))))


def _on_integers(function: Any) -> object:
    count, emit = function.__code__.co_argcount, _inlined(function)
    typed = types.int64(*[types.int64] * count), emit
    return intrinsic((lambda typing, x, y: typed) if count == 2 else lambda typing, x, y, z: typed)


def _on_pair(function: Any) -> object:
    """A function of two numbers, in their common type."""

    def of_two(typing: Context, x: Type, y: Type) -> Typed:
        common = typing.unify_types(x, y)
        return common(common, common), _inlined(function)

    return intrinsic(of_two)


def _on_four(function: Function, signature: Signature) -> object:
    return intrinsic(lambda typing, w, x, y, z: (signature, _inlined(function)))


def _always(function: Any) -> object:
    return _on_one(lambda _: function)


def _calling(function: Function) -> Function:
    return lambda x: function(x)


def _real_or_complex(name: str) -> object:
    return _on_one(
        lambda x: _calling(getattr(cmath if isinstance(x, types.Complex) else math, name))
    )


def _rounding(name: str) -> object:
    return _on_one(lambda x: _calling(getattr(libdevice, name + "f" * (x.bitwidth == 32))))


def _minus(typing: Context, x: Type, y: Type) -> Typed:
    """By an addition, since libdevice has no `dsub_rn`."""
    common = typing.unify_types(x, y)
    add = libdevice.fadd_rn if common == types.float32 else libdevice.dadd_rn
    return common(common, common), _inlined(lambda x, y: add(x, -y))


_numpy = ModuleType("numpy_in_a_kernel")
vars(_numpy).update({name: value for name, value in vars(np).items() if name[0] != "_"})
vars(_numpy).update({name: _real_or_complex(name) for name in ("exp", "sqrt")})
vars(_numpy).update({name: _rounding(name) for name in ("floor", "ceil", "rint")})

MATHS = {"np": _numpy} | {
    name: (_on_integers if function in ON_INTEGERS else _always)(function)
    for name, function in KNOWN.items()
}
MATHS["minus"] = intrinsic(_minus)
MATHS["complex_divide"] = _on_pair(KNOWN["complex_divide"])
MATHS |= {"from_bfloat16": intrinsic(from_bfloat16), "to_bfloat16": intrinsic(to_bfloat16)}
_WIDE, _NARROW = types.int64, types.uint32
MATHS["checked"] = _on_four(checked, _WIDE(_WIDE, _WIDE, _WIDE, types.CPointer(_WIDE)))
MATHS["divmod_by"] = _on_four(divmod_by, types.UniTuple(_WIDE, 2)(_WIDE, _WIDE, _NARROW, _NARROW))
