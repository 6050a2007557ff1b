"""Code that is lifted may store things in the user's objects. Afterwards they are as they were."""

from __future__ import annotations

from contextlib import ExitStack
from copy import copy
from types import ModuleType
from typing import Any

MOST_NESTED = 7


class Restoring(ExitStack):
    def __init__(self) -> None:
        super().__init__()
        self.kept: set[int] = set()

    def keep(self, container: dict[Any, Any] | list[Any]) -> None:
        if id(container) in self.kept:
            return
        self.kept.add(id(container))
        old = copy(container)

        @self.callback
        def restore() -> None:
            container.clear()
            container.update(old) if isinstance(container, dict) else container.extend(old)

    def keep_inside(self, value: object, depth: int = MOST_NESTED) -> None:
        """For an argument, such as a cache of keys."""
        if (
            not depth
            or callable(value)
            or hasattr(type(value), "shape")
            or isinstance(value, ModuleType)
        ):
            return
        inside = value if isinstance(value, dict | list | tuple) else getattr(value, "__dict__", ())
        if type(inside) is dict or type(inside) is list:
            self.keep(inside)
        for part in inside.values() if isinstance(inside, dict) else inside:
            self.keep_inside(part, depth - 1)

    def set_attribute(self, owner: object, name: str, value: object) -> None:
        if type(own := getattr(owner, "__dict__", None)) is dict:
            self.keep(own)
        elif hasattr(owner, name):  # of a class, or in a slot
            self.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)
