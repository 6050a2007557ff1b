"""Learn, teach and debug einsum, then run the same loops on a CPU or a GPU."""

import importlib
from typing import Any

from tensorlab.api.compile import compile
from tensorlab.api.einsum import einsum
from tensorlab.api.explanation import Explanation, explain
from tensorlab.core.errors import TensorlabError, TensorlabWarning
from tensorlab.tensor.tensor import Tensor, range_of_shape, tensor

# These bring in IPython or ipywidgets, so they are imported when they are first used.
_LAZY = {
    "lab": "tensorlab.api.lab",
    "strides": "tensorlab.api.strides",
    "watch": "tensorlab.api.watch",
    "load_ipython_extension": "tensorlab.shell.magics",
}

__all__ = [
    "Explanation",
    "Tensor",
    "TensorlabError",
    "TensorlabWarning",
    "compile",
    "einsum",
    "explain",
    "range_of_shape",
    "tensor",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'tensorlab' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return [*__all__, *_LAZY]
