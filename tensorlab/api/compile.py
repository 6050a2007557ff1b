"""`tl.compile`."""

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np

from tensorlab.api.einsum import einsum
from tensorlab.api.plan import Plan, warn
from tensorlab.backends.job import Stored
from tensorlab.backends.runner import automatic
from tensorlab.core.errors import TensorlabError
from tensorlab.explain.examples import Example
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
    warn(plan.warnings)
    general = partial(einsum, spec, **options)
    if operation.tensors or any(stored.on_gpu or stored.lazy for stored in operation.stored):
        return general
    return Compiled(plan, operation.stored, general)


class Compiled:
    """A plan for arrays that lie like these, and `general` for any others."""

    def __init__(self, plan: Plan, stored: Sequence[Stored], general: partial[Any]) -> None:
        self.stored, self.general = stored, general
        self.expected = [(np.ndarray, x.shape, x.strides, x.dtype, x.aligned) for x in stored]
        self.run = plan.runner.run if plan.shape and not plan.view else lambda *arrays: plan(arrays)

    def __call__(self, *operands: Any) -> Any:
        try:
            as_planned = list(map(_looks, operands)) == self.expected
        except AttributeError:
            as_planned = False
        return self.run(*operands) if as_planned else self.general(*operands)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds no machine code. It compiles again, for the same shapes and dtypes."""
        examples = (Example(x.shape, x.dtype) for x in self.stored)
        return partial(compile, **self.general.keywords), (*self.general.args, *examples)
