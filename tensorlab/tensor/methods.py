"""Python's operators and NumPy's methods on a Tensor. Each is a function of `tl.ops`."""

import functools
import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

Method = Callable[..., Any]  # its result is a Tensor, which this module cannot import


@functools.cache
def _function(name: str, module: str = "namespace") -> Method:
    """Looked up on first use, because the operators import Tensor, and einsum needs none."""
    return getattr(importlib.import_module(f"tensorlab.tensor.{module}"), name)


def _method(name: str, module: str = "namespace") -> Method:
    def method(*args: object, **options: object) -> object:
        return _function(name, module)(*args, **options)

    method.__doc__ = f"See tl.ops.{name}." if module == "namespace" else None
    return method


def _packing(name: str) -> Method:
    """NumPy takes both `reshape(2, 3)` and `reshape((2, 3))`."""

    def method(self: object, *args: object, **options: object) -> object:
        packed = args[:1] if len(args) == 1 or not args else (args,)
        return _function(name)(self, *packed, **options)

    return method


def _operator(name: str) -> tuple[Method, Method, Method]:
    """`x + y`, `y + x` and `x += y`."""

    def reflected(self: object, other: object) -> object:
        return _function(name)(other, self)

    def in_place(self: object, other: object) -> object:
        return _function("update", "ops.inplace")(self, _function(name), other)

    return _method(name), reflected, in_place


def _equality(name: str) -> Method:
    def method(self: object, other: object) -> object:
        comparable = np.isscalar(other) or isinstance(other, list | tuple | Methods | np.ndarray)
        if not comparable or isinstance(other, str | bytes):
            return NotImplemented
        return _function(name)(self, other)

    return method


def _logical(name: str) -> Method:
    """On booleans, a product is `and`, a sum is `or`, and `== False` is `not`."""

    def method(self: Any, other: Any = False) -> object:
        if self.dtype != bool or np.result_type(getattr(other, "dtype", other)) != np.bool_:
            raise TypeError("&, |, ^ and ~ take tensors of booleans.")
        return _function(name)(self, other)

    return method


class Methods:
    __add__, __radd__, __iadd__ = _operator("add")
    __sub__, __rsub__, __isub__ = _operator("subtract")
    __mul__, __rmul__, __imul__ = _operator("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operator("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operator("floor_divide")
    __mod__, __rmod__, __imod__ = _operator("remainder")
    __pow__, __rpow__, __ipow__ = _operator("power")
    __matmul__, __rmatmul__, __imatmul__ = _operator("matmul")
    __neg__, __pos__, __abs__ = _method("negative"), _method("copy"), _method("abs")
    __lt__, __le__ = _method("less"), _method("less_equal")
    __gt__, __ge__ = _method("greater"), _method("greater_equal")
    __eq__, __ne__, __hash__ = _equality("equal"), _equality("not_equal"), object.__hash__
    __and__, __or__ = _logical("multiply"), _logical("add")
    __xor__, __invert__ = _logical("not_equal"), _logical("equal")
    __getitem__, __setitem__ = _method("index", "ops.indexing"), _method("put", "ops.inplace")
    __array_ufunc__ = _method("call_ufunc", "dispatch")
    __array_function__ = _method("call_function", "dispatch")

    reshape, view, transpose, flip = map(_packing, ("reshape", "view", "transpose", "flip"))
    swapaxes, squeeze, diagonal = map(_method, ("swapaxes", "squeeze", "diagonal"))
    broadcast_to, copy, astype, to = map(_method, ("broadcast_to", "copy", "astype", "to"))
    sum, mean, max, min = map(_method, ("sum", "mean", "max", "min"))
    compose, conj = map(_method, ("compose", "conj"))
    addmm_, addmv_, addr_ = map(_method, ("addmm_", "addmv_", "addr_"))
    addbmm_, baddbmm_ = map(_method, ("addbmm_", "baddbmm_"))
    T = property(_method("transpose"))

    def backward(self, g: object = None, *, create_graph: bool = False) -> None:
        """Add the gradient to `.grad` of every tensor that requires one. `g` defaults to ones.

        With `create_graph`, those gradients can be differentiated in turn.
        """
        _function("backward", "autograd")(self, g, create_graph)
