"""`tl.fixed`: contractions as small hardware does them. See docs/fixed.md."""

import functools
from typing import Any

from tensorlab.api.graph import EXPLAINERS
from tensorlab.common.errors import TensorlabError
from tensorlab.fixed.array import Fixed, quantize
from tensorlab.fixed.contract import contract
from tensorlab.fixed.format import Format
from tensorlab.fixed.hardware import ACCUMULATOR, DATA, WEIGHTS, last, middle, outer
from tensorlab.fixed.inspection import explain_fixed
from tensorlab.notation.sublists import from_sublists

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

EXPLAINERS[Fixed] = explain_fixed


@functools.wraps(contract, assigned=["__doc__"])
def einsum(spec: Any, *operands: Any, **options: Any) -> Fixed:
    try:
        if not isinstance(spec, str):
            spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
        return contract(spec, *operands, **options)
    except TensorlabError as error:
        raise error.at_the_call() from None
