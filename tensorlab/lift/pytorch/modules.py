"""The modules that lifted code calls: what their weights are named, and putting them back."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Mapping

import torch
from torch.nn import Module

from tensorlab.lift.restoring import Restoring


def variables_of(function: Callable[..., object]) -> dict[str, object]:
    """What a function can see besides its arguments. A module or a method sees `self`."""
    if isinstance(function, functools.partial):
        return variables_of(function.func) | function.keywords
    owner = getattr(function, "__self__", function)
    if isinstance(owner, Module):
        return {"self": owner}
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None:
        return {"self": owner} | getattr(owner, "__dict__", {})
    seen = inspect.getclosurevars(inspect.unwrap(function))
    return {**getattr(owner, "__dict__", {}), **seen.globals, **seen.nonlocals}


class Modules(Restoring):
    """On leaving, each module that was met has the attributes again that it had."""

    def __init__(self, variables: Mapping[str, object]) -> None:
        super().__init__()
        self.names = {id(x): name for name, x in variables.items() if isinstance(x, torch.Tensor)}
        self.roles: dict[Module, str] = {}
        roots = {name: x for name, x in variables.items() if isinstance(x, Module)}
        for name, module in roots.items():
            self.meet(module, name if len(roots) > 1 else "")

    def meet(self, root: Module, prefix: str | None = None) -> None:
        if root in self.roles:
            return
        if prefix is None:
            prefix = type(root).__name__.lower() if self.roles else ""
        for path, module in root.named_modules(prefix=prefix):
            if module in self.roles:
                continue
            own = path.rpartition(".")[2]
            kind = type(module).__name__.lower() * (not module._modules)
            self.roles[module] = kind if own.isdecimal() else own
            self.keep(vars(module))
            for name, value in (
                *vars(module).items(),
                *module._parameters.items(),
                *module._buffers.items(),
            ):
                if isinstance(value, torch.Tensor):
                    self.names.setdefault(id(value), f"{path}.{name}".lstrip("."))
                elif isinstance(value, dict | list):
                    self.keep(value)
