"""An einsum as an operator: for `compose`, and for placeholders, whose sizes can be names."""

from collections.abc import Mapping, Sequence
from typing import Any

from tensorlab.core.bind import Binding, checked_sizes, labels_in
from tensorlab.core.dtypes import promote
from tensorlab.core.errors import TensorlabError
from tensorlab.core.program import Program
from tensorlab.core.ranks import Matched, Slot, match_ranks
from tensorlab.core.sizes import axis_size, check_axis
from tensorlab.core.spec import Shape, Spec
from tensorlab.core.symbolic import UNKNOWN, Size, broadcast
from tensorlab.notation.names import rename
from tensorlab.notation.parse import read, readings
from tensorlab.tensor.making import as_tensor
from tensorlab.tensor.nests import rule_for
from tensorlab.tensor.ops.catalogue import listed, unknown
from tensorlab.tensor.tensor import Tensor

COMPOSE = "...|..inner..->...; ...|...->..inner.. => ...|...->..."


@listed("Products")
def compose(a: Any, b: Any) -> Tensor:
    """a after b: a's input row is summed against b's output row, and batch rows broadcast."""
    operands = [as_tensor(a), as_tensor(b)]
    ranks = [x.row_ranks or (0, x.ndim, 0) for x in operands]
    if ranks[0][2] != ranks[1][1]:
        raise TensorlabError(
            f"compose sums the input row of {operands[0].name or 'A'}, {operands[0].rows[1]}, "
            f"against the output row of {operands[1].name or 'B'}, {operands[1].rows[2]}."
        )
    return contract("compose", COMPOSE, operands, {}, ranks)


def contract(
    name: str, spec: str, operands: Sequence[Tensor], options: dict[str, Any], ranks: Any = None
) -> Tensor:
    if any(x.shape is None for x in operands):
        readings(spec)
        return unknown(name, list(operands))
    ranks = tuple(ranks or (x.row_ranks for x in operands))
    rule = rule_for(name, _contracted, operands, (_Call(spec, ranks, options),), view=False)
    assert rule.recipe is not None
    rule.einsum, (call,) = (spec, options), rule.recipe[1]
    made = rule(operands)
    made.step.row_ranks = call.result_ranks
    return made


class _Call:
    """A spec and its options as one key of the plan cache. Binding it finds the result's rows."""

    def __init__(self, spec: str, ranks: tuple[Any, ...], options: dict[str, Any]) -> None:
        self.spec, self.ranks, self.options = spec, ranks, options
        self.key = spec, ranks, repr(options)
        self.result_ranks: tuple[int, ...] | None = None

    def __hash__(self) -> int:
        return hash(self.key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Call) and self.key == other.key


def _contracted(*arguments: Any) -> Program:
    *buffers, call = arguments
    option, names = call.options.get, [buffer.name for buffer in buffers]
    shapes = list(map(Shape, (buffer.shape for buffer in buffers), call.ranks))
    dtype = promote(
        [buffer.dtype for buffer in buffers], option("dtype"), option("casting", "safe")
    )
    known = all(isinstance(size, int) for buffer in buffers for size in buffer.shape)
    binding = (read if known else _read_open)(call.spec, shapes, option("sizes"), names)
    call.result_ranks = binding.shape.row_ranks
    return binding.program(dtype, option("reduce", "sum"), option("combine", "multiply"))


def _read_open(text: str, shapes: list[Shape], given: Any, names: list[str]) -> Binding:
    """As `read`, where some sizes are names. Of two readings, letters win if their ranks fit."""
    *others, spec = (rename(spec, names) for spec in readings(text))
    try:
        matched = match_ranks(spec, shapes)
    except TensorlabError:
        if not others:
            raise
        spec, matched = others[0], match_ranks(others[0], shapes)
    sizes = _solved(spec, matched, checked_sizes(spec, labels_in(matched), given or {}))
    return Binding(spec, matched, sizes, ())


def _solved(spec: Spec, matched: Matched, given: Mapping[str, int]) -> dict[str, Size]:
    slots = [slot for operand in matched.operands for slot in operand]
    sizes, sources = dict[str, Size](given), dict[str, Slot]()
    for slot in (slot for slot in slots if slot.axis.kind == "label"):
        (label,) = slot.axis.index.labels
        if (size := broadcast(sizes.get(label, 1), slot.size)) is None:
            where = sources[label].pattern.name if label in sources else "sizes"
            message = f"{label} has size {sizes[label]} in {where} but {slot.size} in "
            raise spec.error(
                f"{message}{slot.pattern.name}.", sources.get(label, slot).axis, slot.axis
            )
        if size != sizes.get(label):
            sizes[label], sources[label] = size, slot
    compound = [slot for slot in slots if slot.axis.kind != "label"]
    for slot in sorted(compound, key=lambda slot: slot.axis.kind == "window") * len(compound):
        open_labels = [label for label in slot.axis.index.labels if label not in sizes]
        if len(open_labels) == 1:
            smallest, larger = (axis_size(slot.axis, sizes | {open_labels[0]: n}) for n in (1, 2))
            growth = larger - smallest
            fitted = (slot.size - smallest + growth) // growth if growth != 0 else UNKNOWN
            sizes[open_labels[0]] = fitted
    for slot in compound:
        involved = [slot.size, *(sizes.get(label) for label in slot.axis.index.labels)]
        if None in involved or all(isinstance(size, int) for size in involved):
            check_axis(spec, slot, sizes)
    for label in labels_in(matched):
        if label not in sizes and spec.spelling != "rows":
            raise spec.error(f"{label} is in the result but in no operand. Give it in sizes=.")
    return dict.fromkeys(labels_in(matched), 1) | sizes
