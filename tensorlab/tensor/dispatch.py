"""NumPy's functions on Tensors, so that `np.exp(t)` and `array + t` stay in the graph."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from tensorlab.core.errors import TensorlabError
from tensorlab.tensor import ops
from tensorlab.tensor.step import gradients_on
from tensorlab.tensor.tensor import Tensor

_OURS = {getattr(np, name): getattr(ops, name) for name in ops.__all__ if hasattr(np, name)}
_OURS |= {np.linalg.inv: ops.inv, np.shape: attrgetter("shape"), np.ndim: attrgetter("ndim")}
del _OURS[np.dot]  # ours is the dot product of any two shapes


def call_ufunc(_: Tensor, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    if method == "__call__" and not options and ufunc in _OURS:
        return _OURS[ufunc](*inputs)
    if method == "at":
        _refuse_tensor(inputs[0], ufunc.__name__)
    return _on_arrays(getattr(ufunc, method), ufunc.__name__, inputs, options)


def call_function(_: Tensor, function: Any, types: Any, args: Any, options: Any) -> Any:
    if function in _OURS and not (function is np.where and len(args) == 1):
        return _OURS[function](*args, **options)
    if function in (np.copyto, np.put, np.place, np.putmask, np.fill_diagonal):
        _refuse_tensor(args[0], function.__name__)
    return _on_arrays(function, function.__name__, args, options)


def _refuse_tensor(target: Any, name: str) -> None:
    """The graph would not learn of the write."""
    if any(isinstance(x, Tensor) for x in (target if isinstance(target, tuple) else [target])):
        raise TensorlabError(f"np.{name} cannot write to a Tensor. Use t[...] = values.")


def _on_arrays(function: Callable[..., Any], name: str, args: Any, options: dict[str, Any]) -> Any:
    """What `tl.ops` lacks gives plain arrays, unless a gradient would be lost without a word."""
    _refuse_tensor(options.get("out"), name)
    seen: list[Tensor] = []

    def plain(value: Any) -> Any:
        if isinstance(value, Tensor):
            seen.append(value)
            return value.numpy()
        return type(value)(map(plain, value)) if type(value) in (list, tuple) else value

    args, options = plain(args), {key: plain(value) for key, value in options.items()}
    result = function(*args, **options)
    floats = isinstance(result, np.ndarray | np.generic) and result.dtype.kind in "fc"
    tracked = gradients_on.get() and any(x.requires_grad for x in seen)
    if floats and tracked and not name.endswith("_like"):
        raise TensorlabError(
            f"This call of np.{name} would lose the gradient. "
            "Use a function of tl.ops, or pass t.numpy()."
        )
    return result
