"""`tl.compile`."""

import warnings
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from tensorlab.api.einsum import einsum
from tensorlab.api.plan import Plan
from tensorlab.backends.runner import automatic
from tensorlab.core.errors import TensorlabError, TensorlabWarning
from tensorlab.explain.operation import Options, understand

_looks = attrgetter("__class__", "shape", "strides", "dtype", "flags.aligned")


def compile(spec: str, *operands: Any, **options: Any) -> Callable[..., Any]:
    """Plan and compile once, for operands like these. Calling the result is the fastest einsum.

    An operand can be a tuple, which is a shape. A later call with other shapes, strides or dtypes
    is still right: it is planned anew, as `tl.einsum` would.
    """
    try:
        operation = understand(spec, operands, Options.of(options))
        name = operation.options.backend
        plan = Plan(operation, automatic(operation.job, repeated=True) if name == "auto" else name)
    except TensorlabError as error:
        raise error.at_the_call() from None
    for warning in plan.warnings:
        warnings.warn(warning, TensorlabWarning, stacklevel=2)
    general = partial(einsum, spec, **options)
    if operation.tensors or any(stored.on_gpu or stored.lazy for stored in operation.stored):
        return general
    expected = [(np.ndarray, x.shape, x.strides, x.dtype, x.aligned) for x in operation.stored]
    plain = operation.program.result.shape and not plan.view
    run = plan.runner.run if plain else lambda *arrays: plan(arrays)

    def compiled(*operands: Any) -> Any:
        try:
            as_planned = list(map(_looks, operands)) == expected
        except AttributeError:
            as_planned = False
        return run(*operands) if as_planned else general(*operands)

    return compiled
