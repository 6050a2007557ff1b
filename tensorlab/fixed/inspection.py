"""What `tl.explain` gives for a fixed-point array."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from tensorlab.api.explanation import Explanation
from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.display.shown import Shown
from tensorlab.explain.titles import stage_title
from tensorlab.fixed.array import Fixed
from tensorlab.fixed.bits import Bits, bits_of
from tensorlab.fixed.hardware import LANES
from tensorlab.fixed.lanes import Lanes, in_lanes
from tensorlab.ir.program import Program
from tensorlab.notation.names import rename
from tensorlab.notation.spec import Shape
from tensorlab.tensor.building import whole_number

if TYPE_CHECKING:
    from tensorlab.display.terminal.screen import Screen


def explain_fixed(fixed: Fixed) -> Rounding | FixedExplanation:
    return explain_call(fixed) if fixed.call else Rounding(fixed)


def explain_call(fixed: Fixed, names: Sequence[str] = ()) -> FixedExplanation:
    """With the very plan that ran, unless its tensors are given `names`."""
    assert fixed.call
    # A later `add_to` changes the array, and must not change its explanation.
    still = Fixed.of(fixed.raw, fixed.format, fixed.unrounded)
    still.call = call = fixed.call
    planned, binding = call.planned, call.planned.exact.binding
    assert binding
    if names:
        binding = replace(binding, spec=rename(binding.spec, names))
        planned = replace(planned, exact=replace(planned.exact, binding=binding))
    program, options = planned.plan.program, planned.plan.options
    first = Program(program.inputs[: len(call.operands)], program.stages[:1])
    name = stage_title(planned.exact.program.stages[0]) or "Contraction"
    summing = Operation(first, call.operands, options, binding, _shapes(first), name=name)
    whole = Operation(program, call.arrays, options, None, _shapes(program), name=name)
    vars(whole)["plan"] = planned.plan  # so that it plans nothing again
    return FixedExplanation(whole, summing, still)


def _shapes(program: Program) -> tuple[Shape, ...]:
    return tuple(Shape(buffer.shape) for buffer in (*program.inputs, program.result))


class Rounding(Shown):
    """The bits that quantising kept and lost."""

    def __init__(self, fixed: Fixed) -> None:
        self.bits = bits_of(fixed, ["stored"])

    def _page_title(self) -> str:
        return "Bits kept and lost"

    def _repr_html_(self) -> str:
        from tensorlab.fixed.bits_card import bits_card

        return bits_card(self.bits)

    def __rich__(self) -> Screen:
        from tensorlab.display.terminal.screen import Screen
        from tensorlab.fixed.bits_card import bits_view

        return Screen(bits_view, self.bits)


class FixedExplanation(Explanation):
    """What `tl.explain` gives for a fixed-point contraction: the loops on the raw integers.

    It has two stages. The first sums into `totals`, and `summing` explains that alone. The second
    drops the lowest `drop` bits of each total, and brings it within the range. `drop` and any seed
    are operands, so another shift or seed compiles nothing.

    `run` gives the raw integers, and there is no gradient. `bits` has the facts of the picture,
    whose histogram counts a sample of a million cells at most.
    """

    def __init__(
        self, operation: Operation, summing: Operation, fixed: Fixed, lanes: Lanes | None = None
    ) -> None:
        super().__init__(operation)
        self.fixed, self.lanes = fixed, lanes
        self.summing = Explanation(summing)  # of the first stage, which is the spec's

    @cached_property
    def bits(self) -> Bits:
        buffers = *self.summing.operation.program.inputs, self.operation.program.result
        return bits_of(self.fixed, [buffer.name for buffer in buffers])

    spec = property(attrgetter("summing.spec"))
    spellings = property(attrgetter("summing.spellings"))
    indices = property(attrgetter("summing.indices"))
    memory = property(attrgetter("summing.memory"))

    def sources(
        self, cell: Sequence[int] | int = (), tensor: str | None = None
    ) -> list[tuple[tuple[int, ...], ...]]:
        return self.summing.sources(cell, tensor)

    def in_lanes(self, count: int = LANES, along: str | None = None) -> FixedExplanation:
        """The same, as hardware with `count` multipliers side by side would schedule it.

        The lanes go along the label in `along`. By default that is the first operand's last axis,
        or the result's if nothing is summed. The answer's `lanes` has the `cycles`, and the share
        of the lanes that are `busy`. The compiled backends still choose their own loop order.
        """
        if whole_number(count, "count") < 1:
            raise TensorlabError(f"There must be at least one lane, not {count}.")
        old = self.summing.operation.with_options(optimize=False)
        nest, lanes = in_lanes(old.nest, int(count), along)
        name, program = f"{self.title} in {count} lanes", replace(old.program, stages=(nest,))
        summing = Operation(program, old.operands, old.options, None, old.shapes, name=name)
        return self._rescheduled(summing, lanes)

    def reorder(self, labels: Sequence[str]) -> FixedExplanation:
        return self._rescheduled(self.summing.reorder(labels).operation)

    def _rescheduled(self, summing: Operation, lanes: Lanes | None = None) -> FixedExplanation:
        old = self.operation
        program = replace(old.program, stages=(summing.nest, old.nest))
        whole = replace(old, program=program, options=summing.options, name=summing.name)
        return FixedExplanation(whole, summing, self.fixed, lanes)

    def to_dict(self) -> dict[str, Any]:
        spec = self.summing.to_dict()
        of_spec = {key: spec[key] for key in ("spec", "spelling", "spellings", "roles")}
        return super().to_dict() | of_spec | {"bits": asdict(self.bits)}

    def _repr_html_(self) -> str:
        from tensorlab.fixed.bits_card import bits_card

        return bits_card(self.bits, self.lanes.words if self.lanes else "") + super()._repr_html_()

    def __rich__(self) -> Screen:
        from tensorlab.display.terminal.screen import Screen
        from tensorlab.fixed.bits_card import contraction_view

        remark = self.lanes.words if self.lanes else ""
        return Screen(contraction_view, self.operation, self.summing.operation, self.bits, remark)
