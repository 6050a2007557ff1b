"""The scalar functions of a CUDA kernel: those of NumPy that numba-cuda 0.30 lacks, and our own."""

import cmath
import math
from collections.abc import Callable
from functools import partial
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


def _on_pair(for_type: Callable[[Any], Any]) -> object:
    """A function of two numbers, which is chosen by their common type."""

    def of_two(typing: Context, x: Type, y: Type) -> Typed:
        common = typing.unify_types(x, y)
        return common(common, common), _inlined(for_type(common))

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


def _from_libdevice(name: str, real: types.Float) -> Any:
    return getattr(libdevice, name + "f" * (real.bitwidth == 32))


def _rounding(name: str) -> object:
    return _on_one(lambda x: _calling(_from_libdevice(name, x)))


def _minus(real: types.Float) -> Function:
    """By an addition, since libdevice has no `dsub_rn`."""
    add = libdevice.fadd_rn if real == types.float32 else libdevice.dadd_rn
    return lambda x, y: add(x, -y)


def _divmod(part: int, real: types.Float) -> Function:
    """The quotient or the remainder, as NumPy finds them from `fmod`, which is exact."""
    fmod, floor, copysign = (_from_libdevice(x, real) for x in ("fmod", "floor", "copysign"))
    zero, half, one = map(np.dtype(real.name).type, (0, 0.5, 1))

    def divide(x: float, y: float) -> float:
        rest = fmod(x, y)
        if y == zero:
            return (x / y, rest)[part]
        near = (x - rest) / y
        if rest != zero and (y < zero) != (rest < zero):
            near, rest = near - one, rest + y
        whole = floor(near) + one if near - floor(near) > half else floor(near)
        return (copysign(zero, x / y) if near == zero else whole, copysign(rest, y))[part]

    return divide


_numpy = ModuleType("numpy_in_a_kernel")
vars(_numpy).update({name: value for name, value in vars(np).items() if name[0] != "_"})
vars(_numpy).update({name: _real_or_complex(name) for name in ("exp", "sqrt")})
vars(_numpy).update({name: _rounding(name) for name in ("floor", "ceil", "rint")})
vars(_numpy).update(floor_divide=_on_pair(partial(_divmod, 0)))
vars(_numpy).update(remainder=_on_pair(partial(_divmod, 1)))

MATHS = {"np": _numpy} | {
    name: (_on_integers if function in ON_INTEGERS else _always)(function)
    for name, function in KNOWN.items()
}
MATHS["minus"] = _on_pair(_minus)
MATHS["complex_divide"] = _on_pair(lambda _: KNOWN["complex_divide"])
MATHS["complex_power"] = _on_pair(lambda _: KNOWN["complex_power"])
MATHS |= {"from_bfloat16": intrinsic(from_bfloat16), "to_bfloat16": intrinsic(to_bfloat16)}
_WIDE, _NARROW = types.int64, types.uint32
MATHS["checked"] = _on_four(checked, _WIDE(_WIDE, _WIDE, _WIDE, types.CPointer(_WIDE)))
MATHS["divmod_by"] = _on_four(divmod_by, types.UniTuple(_WIDE, 2)(_WIDE, _WIDE, _NARROW, _NARROW))
