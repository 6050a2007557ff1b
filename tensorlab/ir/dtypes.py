"""The dtypes that tensorlab computes in.

The two halves, float16 and bfloat16, are only for storage: their arithmetic is float32. NumPy lacks
bfloat16, so a Program never has it. It comes in with the operands' layouts, when a Job is made.
"""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.common.errors import TensorlabTypeError, check_choice

POSITION = np.dtype(np.int64)
CASTINGS = ("no", "equiv", "safe", "same_kind", "unsafe")
Dtype = TypeVar("Dtype")


def bfloat16() -> np.dtype:
    import ml_dtypes  # which a browser does not have

    return np.dtype(ml_dtypes.bfloat16)


def is_bfloat16(dtype: object) -> bool:
    """Whether it is any library's bfloat16, or the name of it."""
    scalar = getattr(dtype, "type", dtype)  # a dtype takes a long time to give its name
    return str(getattr(scalar, "__name__", scalar)).removeprefix("torch.") == "bfloat16"


def is_half(dtype: np.dtype) -> bool:
    return dtype == np.float16 or is_bfloat16(dtype)


def planned_as(dtype: Dtype) -> Dtype | np.dtype:
    """The dtype that a Program has in the place of this one."""
    return np.dtype(np.float32) if is_bfloat16(dtype) else dtype


def gives_bfloat16(dtypes: Sequence[np.dtype], wanted: object = None) -> bool:
    """Whether the result of such operands is stored as bfloat16."""
    if wanted is not None:
        return is_bfloat16(wanted)
    return any(map(is_bfloat16, dtypes)) and all(np.can_cast(x, bfloat16()) for x in dtypes)


def promote(
    dtypes: Sequence[np.dtype], wanted: DTypeLike | None = None, casting: Any = "safe"
) -> np.dtype:
    """The one dtype that all operands take before any arithmetic, by NumPy's rules."""
    check_choice("casting", casting, CASTINGS)
    dtypes = list(map(planned_as, dtypes))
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
    operands = [(shape, planned_as(dtype)) for shape, dtype in operands]
    floats = [dtype for shape, dtype in operands if shape and dtype.kind in "fc"]
    return [
        dtype
        if shape or not floats or dtype.kind not in "iufc"
        else np.result_type(*floats, 0j if dtype.kind == "c" else 0.0)
        for shape, dtype in operands
    ]


def working(dtype: np.dtype) -> np.dtype:
    """The dtype of arithmetic on `dtype` values, and of their sums."""
    return np.dtype(np.float32) if is_half(dtype) else dtype


def multiplied_in(factors: Sequence[np.dtype], summed_in: np.dtype, tf32: bool) -> str | None:
    """What tensor cores take factors of these dtypes as, if they can. Two halves of one kind stay
    as they are. TF32 is a float32 with 10 bits of fraction and not 23, so it must be allowed."""
    if summed_in != np.float32:
        return None
    if len(set(factors)) == 1 and is_half(factors[0]):
        return factors[0].name
    return "tf32" if tf32 else None


def widest(dtype: np.dtype) -> np.dtype:
    """A dtype in which long sums of `dtype` values stay accurate."""
    return np.promote_types(dtype, np.float64) if working(dtype).kind in "fc" else dtype
