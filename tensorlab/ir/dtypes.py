"""The dtypes that tensorlab computes in."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.common.errors import TensorlabTypeError, check_choice

POSITION = np.dtype(np.int64)
CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")


def promote(
    dtypes: Sequence[np.dtype], wanted: DTypeLike | None = None, casting: Any = "safe"
) -> np.dtype:
    """The one dtype that all operands take before any arithmetic, by NumPy's rules."""
    check_choice("casting", casting, CASTINGS)
    try:
        asked = [] if wanted is None else [np.dtype(wanted)]
    except TypeError:
        raise TensorlabTypeError(f"{wanted!r} is not a dtype.") from None
    for dtype in (*dtypes, *asked):
        if dtype.kind not in "biufcO":
            raise TensorlabTypeError(f"An einsum needs numbers, and {dtype} is not numeric.")
    common = np.result_type(*(asked or set(dtypes))).newbyteorder("=")
    for dtype in dtypes:
        if not np.can_cast(dtype, common, casting):
            raise TensorlabTypeError(
                f"An operand of {dtype} cannot become {common} under casting={casting!r}. "
                "Pass casting='unsafe' if the loss is intended."
            )
    return common


def with_weak_scalars(operands: Sequence[tuple[Sequence[object], np.dtype]]) -> list[np.dtype]:
    """From shapes and dtypes. One with no axes takes the precision of any floats that have some."""
    floats = [dtype for shape, dtype in operands if shape and dtype.kind in "fc"]
    return [
        dtype
        if shape or not floats or dtype.kind not in "iufc"
        else np.result_type(*floats, 0j if dtype.kind == "c" else 0.0)
        for shape, dtype in operands
    ]


def working(dtype: np.dtype) -> np.dtype:
    """The dtype of arithmetic on `dtype` values: float16 is only for storage."""
    return np.dtype(np.float32) if dtype == np.float16 else dtype


def widest(dtype: np.dtype) -> np.dtype:
    """A dtype in which long sums of `dtype` values stay accurate."""
    return np.promote_types(dtype, np.float64) if dtype.kind in "fc" else dtype
