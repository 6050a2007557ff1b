"""A Step is one node of a graph: a rule, the steps that fed it, and the value that it made."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from tensorlab.backends.arrays import GpuArray
from tensorlab.core.errors import TensorlabError
from tensorlab.core.symbolic import UNKNOWN, Size
from tensorlab.tensor.devices import Data, owner

# A graph that needs no gradient is kept only to be looked at, so it must not fill the memory.
LARGEST_KEPT = 8192  # bytes of one step's value
LONGEST_KEPT = 20_000  # steps in a row

gradients_on = ContextVar("gradients_on", default=True)
_clock = itertools.count()
_last_write: dict[int, int] = {}  # by the id of the array that owns the memory


@contextmanager
def recording(on: bool) -> Iterator[None]:
    token = gradients_on.set(on)
    try:
        yield
    finally:
        gradients_on.reset(token)


def no_grad() -> Any:
    """Within `with tl.no_grad():` nothing requires a gradient, and parameters can be updated."""
    return recording(False)


@dataclass(eq=False)
class Rule:
    """What a step does. Steps that do the same to the same shapes can share one."""

    name: str
    backward: Callable[[Step, int, Any], Any] | None = None  # the cotangent of one operand
    note: str = ""  # why the result is a view or a copy, or why there are no loops
    view: Callable[[Any], Any] | None = None  # takes the same view of another tensor
    fixed: Any = None  # the result as a Fixed, if the step was a contraction in fixed point


class Step:
    label: str | None = None  # the tensor's name
    row_ranks: tuple[int, ...] | None = None  # how many axes each row has, in stored order
    requires_grad: bool
    depth: int  # the most steps in a row that lead here
    grad: Any = None
    held: Data | None = None
    seen: Callable[[], Data | None] | None = None

    def __init__(
        self,
        rule: Rule | None,
        operands: tuple[Step, ...],
        data: Data | None,
        shape: tuple[Size, ...] | None,
        dtype: np.dtype,
    ) -> None:
        depth, wanted = 0, False
        for operand in operands:
            depth, wanted = max(depth, operand.depth + 1), wanted or operand.requires_grad
        self.requires_grad = wanted and dtype.kind in "fc"
        if not self.requires_grad and depth > LONGEST_KEPT and rule and not rule.view:
            rule, operands, depth = None, (), 0
        self.rule, self.operands, self.shape, self.dtype = rule, operands, shape, dtype
        self.depth, self.time, self.on_gpu = depth, next(_clock), type(data) is GpuArray
        if self.requires_grad:
            self.held = data
            for operand in operands:
                operand.held = operand.data
        elif type(data) is np.ndarray and data.nbytes <= LARGEST_KEPT:
            self.held = data
        elif data is not None:
            self.seen = weakref.ref(data)

    @property
    def data(self) -> Data | None:
        """None for a placeholder, and for a large value that nothing needs any more."""
        return self.seen() if self.held is None and self.seen else self.held

    @property
    def shown_shape(self) -> tuple[Size, ...] | None:
        return self.shape and tuple(None if size is UNKNOWN else size for size in self.shape)

    @property
    def origin(self) -> str:
        if self.rule is None:
            return "It was given, not computed."
        made = "a view: it shares its operand's buffer" if self.rule.view else "a new buffer"
        return f"{self.rule.name} made {made}. {self.rule.note}".strip()

    def remade(self, rule: Rule | None, operands: tuple[Step, ...], data: Data | None) -> Step:
        """The same tensor, with another history."""
        step = Step(rule, operands, data, self.shape, self.dtype)
        step.label, step.row_ranks, step.on_gpu = self.label, self.row_ranks, self.on_gpu
        return step

    def changed_since(self, step: Step) -> bool:
        """Whether this step's memory was written in place after `step` ran."""
        data = self.data if _last_write else None
        return data is not None and _last_write.get(id(owner(data)), -1) > step.time

    def check_unchanged(self, reader: Step) -> None:
        if self.changed_since(reader):
            assert reader.rule is not None
            what = "its result" if self is reader else f"its operand {self.label or ''}".strip()
            raise TensorlabError(
                f"The gradient of {reader.rule.name} needs {what}, of shape {self.shape}, which "
                "has since been changed in place. Change a copy(), or change it after backward()."
            )


def note_write(data: Data) -> None:
    memory = owner(data)
    if id(memory) not in _last_write:
        weakref.finalize(memory, _last_write.pop, id(memory))
    _last_write[id(memory)] = next(_clock)


def history(last: Step, keep: Callable[[Step], bool] = bool) -> list[Step]:
    """The step and all that led to it, oldest first. There is no recursion, so no limit."""
    found, waiting = {last}, [last]
    while waiting:
        for operand in waiting.pop().operands:
            if operand not in found and keep(operand):
                found.add(operand)
                waiting.append(operand)
    return sorted(found, key=attrgetter("time"))
