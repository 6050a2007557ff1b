"""The graph that made a Tensor, as plain data: one Node for each step."""

from dataclasses import dataclass

import numpy as np

from tensorlab.ir.cost import bytes_of
from tensorlab.ir.expression import Buffer
from tensorlab.ir.nest import fresh
from tensorlab.ir.symbolic import UNKNOWN, Size
from tensorlab.tensor.building import Reshape
from tensorlab.tensor.planned import Planned
from tensorlab.tensor.step import Step, history
from tensorlab.tensor.tensor import Tensor

MOST_OPERANDS = 8  # to show of one step


@dataclass(frozen=True, eq=False)
class Node:
    number: int
    name: str
    step: Step
    operands: tuple[int, ...]
    names: tuple[str, ...]  # of the operands
    reached: bool  # by the backward pass
    value: np.generic | None  # of a lone number

    @property
    def operator(self) -> str | None:
        """None for a tensor that was given."""
        return self.step.rule.name if self.step.rule else None

    @property
    def shape(self) -> tuple[int | str | None, ...] | None:
        return self.step.shown_shape

    @property
    def shape_text(self) -> str:
        """Such as `batch×28×28`."""
        shape = self.step.shape
        sizes = (x if str(x).isalnum() or x == "?" else f"({x})" for x in shape or ())
        return "unknown" if shape is None else "×".join(map(str, sizes)) or "scalar"

    @property
    def call(self) -> str:
        """Such as `conv2d(x, w)`."""
        rule, names = self.step.rule, list(self.names[:MOST_OPERANDS])
        names += ["…"] * bool(self.names[MOST_OPERANDS:])
        if isinstance(rule, Planned) and rule.plan.binding and rule.name == "einsum":
            names.insert(0, repr(rule.plan.binding.spec.text))
        return f"{rule.name}({', '.join(names)})" if rule else ""

    @property
    def kind(self) -> str:
        """How its memory came about: "given", "view" or "copy"."""
        return "given" if self.step.rule is None else "view" if self.step.rule.view else "copy"

    @property
    def sized(self) -> bool:
        """Whether every size here is a number."""
        shapes = [step.shape for step in (self.step, *self.step.operands)]
        return all(x is not None and all(type(size) is int for size in x) for x in shapes)

    @property
    def flops(self) -> Size | None:
        """A formula where sizes are names. None if the step is not a nest."""
        rule = self.step.rule
        if self.kind != "copy" or isinstance(rule, Reshape):
            return 0
        return _known(rule.plan.steps.flops) if isinstance(rule, Planned) else None

    @property
    def bytes(self) -> Size | None:
        """Of the buffer that the step allocates."""
        if self.kind != "copy":
            return 0
        shape = self.step.shape
        return (
            None if shape is None else _known(bytes_of(Buffer(self.name, shape, self.step.dtype)))
        )

    @property
    def opens(self) -> bool:
        """Whether it has loops to show."""
        shapes = (step.shape for step in (self.step, *self.step.operands))
        return isinstance(self.step.rule, Planned | Reshape) and None not in shapes


def nodes_of(tensor: Tensor) -> list[Node]:
    """Oldest first. A tensor with no name is called t1, t2, ... and a lone number by its value."""
    steps = history(tensor.step)
    numbers = {step: number for number, step in enumerate(steps)}
    reached = set(history(steps[-1], lambda x: x.requires_grad) * steps[-1].requires_grad)
    values = {
        x: seen.held for step in steps for x, seen in zip(step.operands, step.seen, strict=False)
    }
    nodes: list[Node] = []
    labels, taken = {step.label for step in steps if step.label}, set[str]()
    for number, step in enumerate(steps):
        value = _lone_number(step, values.get(step))
        name = step.label or (fresh(f"t{number}", labels) if value is None else f"{value:.6g}")
        name = f"{name}_{number}" if step.label in taken else name
        taken.add(name)
        operands = tuple(numbers[operand] for operand in step.operands)
        names = tuple(nodes[n].name for n in operands)
        nodes.append(Node(number, name, step, operands, names, step in reached, value))
    return nodes


def _lone_number(step: Step, data: object) -> np.generic | None:
    if step.rule or step.label or step.requires_grad or not isinstance(data, np.ndarray):
        return None
    lone = data.shape == () and data.dtype.kind in "iuf" and not np.isnan(data)
    return data.dtype.type(data) if lone else None


def _known(size: Size) -> Size | None:
    return None if size is UNKNOWN else size
