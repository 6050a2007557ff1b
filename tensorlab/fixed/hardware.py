"""The formats and the three kernels of an FPGA that trains tensor trains (arXiv 2104.03420)."""

from typing import Any

from tensorlab.common.errors import TensorlabError
from tensorlab.fixed.array import Fixed
from tensorlab.fixed.contract import check_operands, contract
from tensorlab.fixed.format import Format

WEIGHTS, DATA, ACCUMULATOR = Format(8, 7), Format(16, 7), Format(32, 11)
LANES = 16  # multipliers that work side by side
MIDDLE, LAST = "abc,dbe->adec", "abc,bdc->ad"
MOST_MODES = 5


def middle(data: Fixed, core: Fixed, **options: Any) -> Fixed:
    """`abc,dbe->adec`, which sums the middle axes. The options are those of `einsum`."""
    return contract(MIDDLE, data, core, **options)


def last(data: Fixed, core: Fixed, **options: Any) -> Fixed:
    """`abc,bdc->ad`, which sums the last axes too. The options are those of `einsum`."""
    return contract(LAST, data, core, **options)


def outer(grad: Fixed, x: Fixed, **options: Any) -> Fixed:
    """`grad[o1, ..., od] * x[i1, ..., id]`, laid out as (o1, i1, ..., od, id).

    With `add_to`, it gathers a weight gradient one sample at a time.
    """
    check_operands([grad, x])
    modes = len(grad.shape)
    if len(x.shape) != modes or not 1 <= modes <= MOST_MODES:
        raise TensorlabError(
            f"outer takes two tensors with the same number of modes, 1 to {MOST_MODES}, and these "
            f"have shapes {grad.shape} and {x.shape}."
        )
    return contract(outer_spec(modes), grad, x, **options)


def outer_spec(modes: int) -> str:
    """For two modes, `o1 o2, i1 i2 -> o1 i1 o2 i2`."""
    outputs, inputs = ([f"{side}{n + 1}" for n in range(modes)] for side in "oi")
    result = (label for pair in zip(outputs, inputs, strict=True) for label in pair)
    return f"{' '.join(outputs)}, {' '.join(inputs)} -> {' '.join(result)}"
