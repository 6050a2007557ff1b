"""`tl.compile`."""

from collections.abc import Collection, Mapping, Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from tensorlab.api.einsum import einsum
from tensorlab.call.bind_call import bind_call, by_name, is_mapping
from tensorlab.call.options import Options
from tensorlab.call.signature import Signature, plan_einsum, warn
from tensorlab.call.stand_ins import Example
from tensorlab.common.errors import TensorlabError
from tensorlab.notation.spec import Rows
from tensorlab.runtime.runner import automatic
from tensorlab.tensor.creation import TensorLike

PICKLE_VERSION = 2
_layout = attrgetter("__class__", "shape", "strides", "dtype", "flags.aligned")


def compile(spec: str, *operands: TensorLike, **options: Any) -> "Compiled":
    """Plan and compile once, for operands like these. Calling the result is the fastest einsum.

    An operand can be a tuple, which is a shape. A later call with other shapes, strides or dtypes
    is still right: it is planned anew, as `tl.einsum` would.
    """
    try:
        given = by_name(spec, operands[0]) if is_mapping(operands) else operands  # type: ignore[arg-type]
        return Compiled(spec, given, options)
    except TensorlabError as error:
        raise error.at_the_call() from None


class Compiled:
    """What `tl.compile` gives: a function from the operands to the result."""

    __module__ = "tensorlab"  # a pickle holds only this public name, and plain data

    def __init__(
        self,
        spec: str,
        operands: Sequence[object],
        options: dict[str, Any],
        rows: Sequence[Rows] = (),
    ) -> None:
        operation = bind_call(spec, operands, Options.of(options), rows=rows)
        self._spec, self._options, stored = spec, options, operation.stored
        shapes = zip(stored, operation.shapes, strict=False)
        self._signatures = [Signature(x.shape, x.dtype, shape.row_ranks) for x, shape in shapes]
        plan = plan_einsum(spec, operation.options, self._signatures)
        warn(plan.warnings)
        if plan.options.backend == "auto":
            plan = plan.on(automatic(plan.job(stored), repeated=True))
        self._run, self._scalar = plan.runner(*stored).run, not plan.program.result.shape
        # Only NumPy's arrays take the short way, and they have no rows.
        pairs = zip(stored, self._signatures, strict=True)
        self._layouts = [
            None if x.on_gpu or x.lazy or signature.rows else (np.ndarray, *x[:4])
            for x, signature in pairs
        ]

    def __call__(self, *operands: TensorLike) -> Any:
        try:
            as_planned = list(map(_layout, operands)) == self._layouts
        except AttributeError:
            as_planned = False
        if not as_planned:
            return einsum(self._spec, *operands, **self._options)
        return self._run(*operands)[()] if self._scalar else self._run(*operands)

    def __getstate__(self) -> dict[str, object]:
        """No machine code. It compiles again, for the same shapes, dtypes and rows."""
        options = dict(self._options)
        if options.get("dtype") is not None:
            options["dtype"] = np.dtype(options["dtype"])
        operands = [(x.shape, x.dtype, x.rows) for x in self._signatures]
        call = {"spec": self._spec, "options": options, "operands": operands}
        return {"version": PICKLE_VERSION} | {key: _plain(part) for key, part in call.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["version"] > PICKLE_VERSION:
            raise TensorlabError(
                f"This pickle of tl.compile has format {state['version']}, and this tensorlab "
                f"reads formats up to {PICKLE_VERSION}. Upgrade tensorlab to load it."
            )
        shapes, dtypes, rows = ([x[n] for x in state["operands"]] for n in range(3))
        operands = list(map(Example, shapes, map(np.dtype, dtypes)))
        Compiled.__init__(self, state["spec"], operands, state["options"], rows)


def _plain(value: object) -> object:
    """In Python's own types, so that a pickle depends on no library's classes."""
    match value:
        case np.dtype():
            return value.str
        case np.generic() | np.ndarray():
            return value.tolist()
        case Mapping():
            return {_plain(key): _plain(item) for key, item in value.items()}
        case Collection() if not isinstance(value, str):
            return tuple(map(_plain, value))
    return value
