"""NumPy's ufuncs on Tensors, so that `np.exp(t)` and `array + t` stay in the graph."""

from typing import Any

import numpy as np

from tensorlab.core.errors import TensorlabError
from tensorlab.tensor import ops
from tensorlab.tensor.step import gradients_on
from tensorlab.tensor.tensor import Tensor

_OUR_NAMES = {"absolute": "abs", "conjugate": "conj"}


def ufunc_call(_: Tensor, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    name = _OUR_NAMES.get(ufunc.__name__, ufunc.__name__)
    if method == "__call__" and not options and name in ops.__all__:
        return getattr(ops, name)(*inputs)
    written = inputs[:1] if method == "at" else options.get("out", ())
    if any(isinstance(x, Tensor) for x in written):
        raise TensorlabError(f"np.{ufunc.__name__} cannot write to a Tensor. Use t[...] = values.")
    result = getattr(ufunc, method)
    tracked = gradients_on.get() and any(getattr(x, "requires_grad", False) for x in inputs)
    if tracked and not all(types.endswith("?") for types in ufunc.types[:3]):
        raise TensorlabError(
            f"This call of np.{ufunc.__name__} would lose the gradient. "
            "Use a function of tl.ops, or pass t.numpy()."
        )
    return result(*(x.numpy() if isinstance(x, Tensor) else x for x in inputs), **options)
