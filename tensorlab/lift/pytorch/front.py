"""Runs a function of PyTorch's tensors on fakes, and gives the arrays that it returns."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from types import ModuleType

import numpy as np
import torch
from torch import Tensor
from torch._subclasses import fake_tensor
from torch.distributions import Distribution
from torch.nn import Module
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook
from torch.utils import _pytree as pytree

from tensorlab.common.errors import TensorlabError
from tensorlab.lift.pytorch import arithmetic, layers, rearranging, reductions  # noqa: F401
from tensorlab.lift.pytorch.fakes import tensors_in
from tensorlab.lift.pytorch.functions import Functions
from tensorlab.lift.pytorch.modules import Modules, variables_of
from tensorlab.lift.pytorch.tracer import Tracer
from tensorlab.lift.source import Recording, argument_names
from tensorlab.lift.terms import Array


def is_for_pytorch(function: Callable[..., object], arguments: Sequence[object]) -> bool:
    """With only shapes as arguments, it goes by what the function can see."""
    leaves = pytree.tree_leaves(arguments)
    if any(
        isinstance(x, Tensor | Module) for x in (*leaves, getattr(function, "__self__", function))
    ):
        return True
    seen = [*variables_of(function).values(), function]
    homes = (
        x.__name__ if isinstance(x, ModuleType) else getattr(x, "__module__", None) for x in seen
    )
    uses = any(isinstance(x, Module) for x in seen) or any(
        str(x).split(".")[0] == "torch" for x in homes
    )
    return uses and not any(isinstance(x, np.ndarray) for x in leaves)


def trace(
    function: Callable[..., object], arguments: Sequence[object], keywords: Mapping[str, object]
) -> list[Array]:
    called = function.forward if isinstance(function, Module) else function
    given = dict(zip(argument_names(called, len(arguments)), arguments, strict=True))
    passed = [*given.items(), *keywords.items()]
    variables = variables_of(function) | {name: x for name, x in passed if isinstance(x, Module)}
    has_values = any(isinstance(x, Tensor | np.ndarray) for x in pytree.tree_leaves(passed))
    with tracing(variables) as tracer:
        tracer.modules.keep_inside(passed)
        fakes = [tracer.argument(name, x, shapes=not has_values) for name, x in passed]
        named = dict(zip(keywords, fakes[len(given) :], strict=False))
        with Recording(tracer.held) as tracer.recording, tracer, Functions(tracer):
            try:
                returned = function(*fakes[: len(given)], **named)
            except Exception as error:
                raise tracer.recording.at_its_line(error)  # noqa: B904, since it has its cause
            returned = vars(returned) if hasattr(returned, "__dataclass_fields__") else returned
            tensors = tensors_in(returned)
        if tracer.refused:  # and the code has caught that error
            raise tracer.refused
        if not tensors:
            raise TensorlabError(f"The code returns {type(returned).__name__}, and no tensor.")
        return [tracer.variable(tracer.faked(x)).array for x in tensors]


@contextmanager
def tracing(variables: Mapping[str, object]) -> Iterator[Tracer]:
    """In inference mode, operators such as linear and softmax arrive whole."""
    modules, returned = Modules(variables), set[Array]()
    tracer = Tracer(modules)
    thread, log = threading.get_ident(), logging.getLogger(fake_tensor.__name__)

    def entering(module: Module, _: object) -> None:
        if threading.get_ident() == thread:
            modules.meet(module)

    def leaving(module: Module, given: Sequence[object], result: object) -> None:
        array, role = tracer.held(result), modules.roles.get(module)
        new = array and array.cell and array not in returned
        if array and role and new and array not in map(tracer.held, given):
            array.role = role
            returned.add(array)

    with modules, ExitStack() as stack:
        stack.enter_context(register_module_forward_pre_hook(entering))
        stack.enter_context(register_module_forward_hook(leaving))
        for owner, name, value in (
            (torch.backends.mkldnn, "enabled", False),  # it would hide the steps of an LSTM
            (log, "disabled", True),  # it would print each error as well
            (Distribution, "_validate_args", False),  # these are assertions on values
        ):
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        with torch.inference_mode(), torch.enable_grad(), tracer.fake_mode:
            yield tracer
