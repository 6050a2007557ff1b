"""`tl.compile`."""

import warnings
from collections.abc import Callable
from typing import Any

from tensorlab.api.einsum import arrays_and_looks, einsum
from tensorlab.api.plan import Plan
from tensorlab.backends.runner import automatic
from tensorlab.core.errors import TensorlabWarning
from tensorlab.explain.operation import Options, understand


def compile(spec: str, *operands: Any, **options: Any) -> Callable[..., Any]:
    """Plan and compile once, for operands like these. Calling the result is the fastest einsum.

    An operand can be a tuple, which is a shape. A later call with other shapes, strides or dtypes
    is still right: it is planned anew, as `tl.einsum` would.
    """
    operation = understand(spec, operands, Options.of(options))
    if operation.options.backend == "auto":
        options["backend"] = automatic(operation.job, repeated=True)
    plan = Plan(operation, options["backend"])
    options["backend"] = operation.options.backend
    for warning in plan.warnings:
        warnings.warn(warning, TensorlabWarning, stacklevel=2)
    expected = operation.stored if not operation.tensors else None

    def compiled(*operands: Any) -> Any:
        arrays, looks = arrays_and_looks(operands)
        return plan(arrays) if looks == expected else einsum(spec, *operands, **options)

    return compiled
