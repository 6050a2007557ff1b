"""The scalar functions of a CUDA kernel: those of NumPy that numba-cuda 0.30 lacks, and our own."""

import cmath
import math
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
from numba import types
from numba.cuda import libdevice

from tensorlab.codegen.scalars import KNOWN, ON_INTEGERS
from tensorlab.runtime.cuda.intrinsics import intrinsic

Function = Callable[[Any], Any]


def _in_kernel(for_type: Callable[[Any], Function]) -> Any:
    """A function of one number. Unlike a device function, it compiles where there is no GPU."""

    def function(typing: Any, x: Any) -> Any:
        chosen = for_type(x)

        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return context.compile_internal(builder, chosen, signature, args)

        return x(x), emit

    return intrinsic(function)


def _on_integers(chosen: Any) -> Any:
    """The same for two or three integers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.compile_internal(builder, chosen, signature, args)

    def of_two(typing: Any, x: Any, y: Any) -> Any:
        return types.int64(types.int64, types.int64), emit

    def of_three(typing: Any, x: Any, y: Any, z: Any) -> Any:
        return types.int64(types.int64, types.int64, types.int64), emit

    return intrinsic(of_two if chosen.__code__.co_argcount == 2 else of_three)


def _on_pair(chosen: Any) -> Any:
    """The same for two numbers, in their common type."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return context.compile_internal(builder, chosen, signature, args)

    def of_two(typing: Any, x: Any, y: Any) -> Any:
        common = typing.unify_types(x, y)
        return common(common, common), emit

    return intrinsic(of_two)


def _always(function: Any) -> Any:
    return _in_kernel(lambda _: function)


def _calling(function: Function) -> Function:
    return lambda x: function(x)


def _real_or_complex(name: str) -> Any:
    return _in_kernel(
        lambda x: _calling(getattr(cmath if isinstance(x, types.Complex) else math, name))
    )


def _rounding(name: str) -> Any:
    return _in_kernel(lambda x: _calling(getattr(libdevice, name + "f" * (x.bitwidth == 32))))


_numpy = ModuleType("numpy_in_a_kernel")
vars(_numpy).update({name: value for name, value in vars(np).items() if name[0] != "_"})
vars(_numpy).update({name: _real_or_complex(name) for name in ("exp", "sqrt")})
vars(_numpy).update({name: _rounding(name) for name in ("floor", "ceil", "rint")})

MATHS = {"np": _numpy} | {
    name: (_on_integers if function in ON_INTEGERS else _always)(function)
    for name, function in KNOWN.items()
}
MATHS["complex_divide"] = _on_pair(KNOWN["complex_divide"])
