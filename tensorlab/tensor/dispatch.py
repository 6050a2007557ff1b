"""NumPy's functions on Tensors, so that `np.exp(t)` and `array + t` stay in the graph."""

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.tensor import namespace as ops
from tensorlab.tensor.tensor import Tensor

_OURS = {getattr(np, name): getattr(ops, name) for name in ops.__all__ if hasattr(np, name)}
_OURS |= {np.linalg.inv: ops.inv, np.shape: attrgetter("shape"), np.ndim: attrgetter("ndim")}
del _OURS[np.dot]  # ours is the dot product of any two shapes
_WRITERS = np.copyto, np.put, np.place, np.putmask, np.fill_diagonal, np.put_along_axis
_SHAPE_ONLY = np.zeros_like, np.ones_like, np.empty_like, np.full_like  # of their first argument


def call_ufunc(
    _: Tensor, ufunc: np.ufunc, method: str, *inputs: object, **options: object
) -> object:
    if method == "__call__" and not options and ufunc in _OURS:
        return _OURS[ufunc](*inputs)
    target = inputs[0] if method == "at" else options.get("out")
    return _on_arrays(getattr(ufunc, method), ufunc.__name__, inputs, options, target)


def call_function(
    _: Tensor,
    function: Callable[..., object],
    types: object,
    args: Sequence[object],
    options: dict[str, object],
) -> object:
    if function in _OURS and not (function is np.where and len(args) == 1):
        return _OURS[function](*args, **options)
    target = [*args, *options.values()][0] if function in _WRITERS else options.get("out")
    if function in _SHAPE_ONLY and args and isinstance(args[0], Tensor):
        args = (args[0].detach(), *args[1:])
    return _on_arrays(function, function.__name__, args, options, target)


def _on_arrays(
    function: Callable[..., object],
    name: str,
    args: Sequence[object],
    options: dict[str, object],
    target: object,
) -> object:
    """What `tl.ops` lacks gives plain arrays, unless a gradient would be lost without a word.

    `target` is what the call writes into, if anything.
    """
    if any(isinstance(x, Tensor) for x in _items(target)):  # the graph would not learn of it
        raise TensorlabError(f"np.{name} cannot write to a Tensor. Use t[...] = values.")
    tensors = [x for x in _items([*args, *options.values()]) if isinstance(x, Tensor)]

    def refuse_floats(results: object) -> None:
        for x in tensors if any(map(_is_float, _items(results))) else ():
            x.check_leaving(f"This call of np.{name}")

    def plain(value: Any) -> Any:
        if isinstance(value, Tensor):
            return value.numpy()
        return type(value)(map(plain, value)) if type(value) in (list, tuple) else value

    refuse_floats(target)
    result = function(*plain(args), **{key: plain(value) for key, value in options.items()})
    refuse_floats(result)
    return result


def _items(nested: object) -> Iterator[object]:
    if isinstance(nested, list | tuple):
        for part in nested:
            yield from _items(part)
    else:
        yield nested


def _is_float(value: object) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "fcO"
    return isinstance(value, float | complex)
