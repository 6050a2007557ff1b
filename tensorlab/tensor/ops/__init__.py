"""`tl.ops`: every operator on Tensors. Each also takes arrays, lists and numbers."""

import importlib
from collections.abc import Callable
from typing import Any

from tensorlab.tensor.ops.catalogue import FAMILIES

__all__: list[str] = []


def __getattr__(name: str) -> Callable[..., Any]:
    raise AttributeError(f"tl.ops has no operator {name!r}")


for _module in "elementwise", "composites", "products", "windows", "functional":
    importlib.import_module(f"{__name__}.{_module}")
for _family in FAMILIES.values():
    globals().update(_family)
    __all__ += _family


def __dir__() -> list[str]:
    return __all__
