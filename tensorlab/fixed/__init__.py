"""`tl.fixed`: contractions as small hardware does them. See docs/fixed.md."""

import functools
from typing import Any

from tensorlab.common.errors import TensorlabError
from tensorlab.fixed.array import Fixed, quantize
from tensorlab.fixed.contraction import contract
from tensorlab.fixed.format import Format
from tensorlab.fixed.hardware import ACCUMULATOR, DATA, WEIGHTS, last, middle, outer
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


@functools.wraps(contract, assigned=["__doc__"])
def einsum(spec: Any, *operands: Any, **options: Any) -> Fixed:
    try:
        if not isinstance(spec, str):
            spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
        return contract(spec, *operands, **options)
    except TensorlabError as error:
        raise error.at_the_call() from None
