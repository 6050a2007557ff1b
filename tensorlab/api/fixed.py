"""`tl.fixed`: contractions as small hardware does them. See docs/fixed.md."""

import functools
from typing import Any

from tensorlab.api.plan import complaints, warn
from tensorlab.core.errors import TensorlabError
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


@functools.wraps(contract, assigned=["__doc__"])
def einsum(spec: Any, *operands: Any, **options: Any) -> Fixed:
    try:
        if not isinstance(spec, str):
            spec, operands = from_sublists((spec, *operands))  # type: ignore[assignment]
        check_operands(operands)
        given = Options.of({name: options[name] for name in options.keys() & {"backend", "sizes"}})
        shapes, sizes = tuple(x.shape for x in operands), tuple((given.sizes or {}).items())
        warn(_likely_mistakes(spec, shapes, sizes))
        return contract(spec, *operands, **options)
    except TensorlabError as error:
        raise error.at_the_call() from None


@functools.lru_cache(maxsize=MAX_PLANS)
def _likely_mistakes(spec: str, shapes: Any, sizes: Any) -> list[str]:
    """A spec gets the same warnings, errors and repairs as in `tl.einsum`."""
    return complaints(understand(spec, shapes, Options(sizes=dict(sizes) or None)))
