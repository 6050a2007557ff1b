"""`tl.fixed`: contractions as small hardware does them. See docs/fixed.md."""

import functools
import warnings
from collections.abc import Mapping
from typing import Any

from tensorlab.api.plan import Plan
from tensorlab.core.errors import TensorlabWarning
from tensorlab.explain.operation import Options, understand
from tensorlab.notation.sublists import from_sublists
from tensorlab.tensor.fixed.array import Fixed, quantize
from tensorlab.tensor.fixed.contraction import MAX_PLANS, check_operands, contract
from tensorlab.tensor.fixed.format import Format
from tensorlab.tensor.fixed.hardware import ACCUMULATOR, DATA, WEIGHTS, last, middle, outer

__all__ = [
    "ACCUMULATOR",
    "DATA",
    "WEIGHTS",
    "Fixed",
    "Format",
    "einsum",
    "last",
    "middle",
    "outer",
    "quantize",
]


def einsum(
    spec: Any,
    *operands: Any,
    result: Format | None = None,
    shift: int = 0,
    rounding: str = "nearest",
    accumulator: Format | None = None,
    seed: int | None = None,
    add_to: Fixed | None = None,
    backend: str = "auto",
    sizes: Mapping[str, int] | None = None,
) -> Fixed:
    """Any spec, on Fixed operands. Each cell is `sum / 2**shift`, rounded into `result`.

    `rounding` and `seed` are as in `quantize`. The sum is exact, unless an `accumulator` format
    narrows it after every product. `add_to` gains the rounded result, and is returned. `backend`
    and `sizes` are as in `tl.einsum`. The result's `peak` is its largest value before rounding.
    """
    if not isinstance(spec, str):
        spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
    check_operands(operands)
    Options.of({"backend": backend, "sizes": sizes})
    shapes = tuple(x.shape for x in operands)
    for warning in _likely_mistakes(spec, shapes, tuple((sizes or {}).items())):
        warnings.warn(warning, TensorlabWarning, stacklevel=2)
    return contract(
        spec,
        *operands,
        result=result,
        shift=shift,
        rounding=rounding,
        accumulator=accumulator,
        seed=seed,
        add_to=add_to,
        backend=backend,
        sizes=sizes,
    )


@functools.lru_cache(maxsize=MAX_PLANS)
def _likely_mistakes(spec: str, shapes: Any, sizes: Any) -> list[str]:
    """A spec gets the same warnings, errors and repairs as in `tl.einsum`."""
    return Plan(understand(spec, shapes, Options(sizes=dict(sizes) or None)), "python").warnings
