"""`tl.ops`: every operator on Tensors. Each also takes arrays, lists and numbers."""

from collections.abc import Callable
from typing import Any

from tensorlab.tensor import functional  # noqa: F401
from tensorlab.tensor.ops import composites, products, windows  # noqa: F401
from tensorlab.tensor.ops.catalogue import FAMILIES as FAMILIES

# Those imports, with their own, have listed every operator.
__all__ = [name for family in FAMILIES.values() for name in family]
for _family in FAMILIES.values():
    globals().update(_family)


def __getattr__(name: str) -> Callable[..., Any]:
    raise AttributeError(f"tl.ops has no operator {name!r}")


def __dir__() -> list[str]:
    return __all__
