"""The graph that made a Tensor, as plain data: one Node for each step."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.explain.graph_operations import first_uses, program_of
from tensorlab.ir.cost import bytes_of
from tensorlab.ir.expression import Buffer
from tensorlab.ir.nest import Nest, fresh
from tensorlab.ir.program import Program
from tensorlab.ir.symbolic import MADE_UP_SIZE, UNKNOWN, Size
from tensorlab.tensor.ops.viewing import Reshape
from tensorlab.tensor.planned import Planned
from tensorlab.tensor.step import Step, history
from tensorlab.tensor.tensor import Tensor
from tensorlab.transforms.gradient import gradient
from tensorlab.transforms.order import order

MOST_OPERANDS = 8  # to show of one step
MOST_NESTS = 4  # in the formula of one step


@dataclass(frozen=True)
class Contribution:
    """What a step passes to one of its operands in the backward pass."""

    operand: int  # the number of that Node
    formula: str
    flops: int | None


@dataclass(frozen=True, eq=False)
class Node:
    number: int
    name: str
    step: Step
    operands: tuple[int, ...]
    names: tuple[str, ...]  # of the operands
    reached: bool  # by the backward pass
    adds_to: frozenset[int]  # the operands to which a later step has handed back a gradient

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

    @cached_property
    def programs(self) -> tuple[Program, ...]:
        """Its nests under the graph's names. Where sizes are names, twice, with other numbers."""
        try:
            tried = (MADE_UP_SIZE,) if self.sized else (MADE_UP_SIZE, 3 * MADE_UP_SIZE)
            return tuple(program_of(self.step, [*self.names, self.name], {}, n) for n in tried)
        except TensorlabError:
            return ()

    @property
    def formula(self) -> str:
        """Empty if it has none, or none without made-up numbers."""
        return _common_text(program.stages for program in self.programs)

    @cached_property
    def contributions(self) -> tuple[Contribution, ...]:
        distinct = enumerate(dict.fromkeys(first_uses(self.step))) if self.reached else ()
        wanting = [pair for pair in distinct if self.step.operands[pair[1]].requires_grad]
        return tuple(self._contribution(*pair) for pair in wanting[:MOST_OPERANDS])

    def _contribution(self, place: int, position: int) -> Contribution:
        """For the operand at `position`, which is the input at `place` in the step's program."""
        rule, operand = self.step.rule, self.operands[position]
        assert rule is not None
        adds = operand in self.adds_to
        programs = [
            gradient(program, program.inputs[place], program.inputs[place].dtype, reuse=True)
            for program in self.programs
        ]
        text = _common_text(
            [
                replace(x, accumulate=True) if adds and x.result.buffer == p.result else x
                for x in p.stages
            ]
            for p in programs
        )
        how = f"{'gains' if adds else 'is'} what the rule of {rule.name} gives"
        text = text or f"d{self.names[position]} {how if rule.backward else 'is not defined'}"
        return Contribution(
            operand, text, order(programs[0]).flops if programs and self.sized else None
        )


def nodes_of(tensor: Tensor) -> list[Node]:
    """Oldest first. A tensor with no name is called t1, t2, ... and a lone number by its value."""
    steps = history(tensor.step)
    numbers = {step: number for number, step in enumerate(steps)}
    reached = set(history(steps[-1], lambda x: x.requires_grad) * steps[-1].requires_grad)
    last_reader = {x: step for step in steps if step in reached for x in step.operands}
    values = {
        x: seen.held for step in steps for x, seen in zip(step.operands, step.seen, strict=False)
    }
    nodes: list[Node] = []
    labels, taken = {step.label for step in steps if step.label}, set[str]()
    for number, step in enumerate(steps):
        name = step.label or _value_text(step, values.get(step)) or fresh(f"t{number}", labels)
        name = f"{name}_{number}" if step.label in taken else name
        taken.add(name)
        operands = tuple(numbers[operand] for operand in step.operands)
        names = tuple(nodes[n].name for n in operands)
        adds_to = frozenset(numbers[x] for x in step.operands if last_reader.get(x) is not step)
        nodes.append(Node(number, name, step, operands, names, step in reached, adds_to))
    return nodes


def _value_text(step: Step, data: object) -> str:
    if step.rule or step.requires_grad or not isinstance(data, np.ndarray):
        return ""
    return f"{data.item():.6g}" if data.shape == () and data.dtype.kind in "iuf" else ""


def _known(size: Size) -> Size | None:
    return None if size is UNKNOWN else size


def _common_text(versions: Iterable[Sequence[Nest]]) -> str:
    texts = {
        "\n".join(map(str, nests[:MOST_NESTS])) + "\n…" * bool(nests[MOST_NESTS:])
        for nests in versions
    }
    return texts.pop().replace("[]", "") if len(texts) == 1 else ""
