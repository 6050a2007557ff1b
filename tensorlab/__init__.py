"""Learn, teach and debug einsum, then run the same loops on a CPU or a GPU."""

from typing import Any

from tensorlab.api.compile import Compiled, compile
from tensorlab.api.einsum import einsum
from tensorlab.api.explanation import Explanation
from tensorlab.api.graph import Graph, explain
from tensorlab.core.errors import TensorlabError, TensorlabWarning
from tensorlab.tensor.making import placeholder, range_of_shape, tensor
from tensorlab.tensor.step import no_grad
from tensorlab.tensor.tensor import Tensor

# These bring in IPython, ipywidgets or all the operators, so each is imported on first use.
_LAZY = {
    "ops": "tensorlab.tensor",
    "fixed": "tensorlab.api",
    "tt": "tensorlab.tensor",
    "exercises": "tensorlab.course",
    "grad": "tensorlab.tensor.autograd",
    "gradcheck": "tensorlab.tensor.gradcheck",
    "images": "tensorlab.render.figures.images",
    "lab": "tensorlab.api.lab",
    "strides": "tensorlab.api.strides",
    "watch": "tensorlab.api.watch",
    "load_ipython_extension": "tensorlab.shell.magics",
}

__all__ = [
    "Compiled",
    "Explanation",
    "Graph",
    "Tensor",
    "TensorlabError",
    "TensorlabWarning",
    "compile",
    "einsum",
    "explain",
    "no_grad",
    "placeholder",
    "range_of_shape",
    "tensor",
]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'tensorlab' has no attribute {name!r}")
    found = getattr(__import__(_LAZY[name], fromlist=[name]), name)  # from ... import name
    globals()[name] = found
    return found


def __dir__() -> list[str]:
    return [*__all__, *_LAZY]
