"""What `tl.explain` gives for a fixed-point array."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

from tensorlab.api.explanation import Explanation
from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.fixed.array import Fixed
from tensorlab.fixed.bits import Bits, bits_of
from tensorlab.fixed.hardware import LANES
from tensorlab.fixed.lanes import Lanes, check_order, in_lanes, operation_of_call
from tensorlab.tensor.building import whole_number


def explain_fixed(fixed: Fixed) -> Rounding | FixedExplanation:
    return explain_call(fixed) if fixed.call else Rounding(fixed)


def explain_call(fixed: Fixed, names: Sequence[str] = ()) -> FixedExplanation:
    """A later `add_to` changes the array, and must not change its explanation."""
    assert fixed.call
    still = Fixed.of(fixed.raw, fixed.format, fixed.unrounded)
    still.call = fixed.call
    return FixedExplanation(operation_of_call(still.call, names), still)


class Rounding:
    """The bits that quantising kept and lost."""

    def __init__(self, fixed: Fixed) -> None:
        self.bits = bits_of(fixed, ["stored"])

    def to_html(self) -> str:
        """One page, which needs no kernel and no network."""
        from tensorlab.display.html.markup import document

        return document("Bits kept and lost", self._repr_html_())

    def _repr_html_(self) -> str:
        from tensorlab.fixed.bits_card import bits_card

        return bits_card(self.bits)

    def __rich__(self) -> Any:
        from tensorlab.display.terminal.screen import Screen
        from tensorlab.fixed.bits_card import bits_view

        return Screen(bits_view, self.bits)

    __repr__ = Explanation.__repr__


class FixedExplanation(Explanation):
    """An Explanation of the loops on the raw integers, with the bits that they keep and lose."""

    def __init__(self, operation: Operation, fixed: Fixed, lanes: Lanes | None = None) -> None:
        super().__init__(operation)
        self.fixed, self.lanes = fixed, lanes

    @cached_property
    def bits(self) -> Bits:
        program = self.operation.program
        return bits_of(self.fixed, [buffer.name for buffer in (*program.inputs, program.result)])

    def in_lanes(self, count: int = LANES, along: str | None = None) -> FixedExplanation:
        """As hardware schedules it, with `count` values of one index in the innermost loop."""
        if whole_number(count, "count") < 1:
            raise TensorlabError(f"There must be at least one lane, not {count}.")
        operation, lanes = in_lanes(self.operation, int(count), along)
        return FixedExplanation(operation, self.fixed, lanes)

    def reorder(self, labels: Sequence[str]) -> FixedExplanation:
        operation = super().reorder(labels).operation
        check_order(self.operation.program.stages[0], operation.program.stages[0])
        return FixedExplanation(operation, self.fixed)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"bits": asdict(self.bits)}

    def to_html(self) -> str:
        from tensorlab.display.html.markup import document

        return document(self.spec or self.title or "", self._repr_html_())

    def _repr_html_(self) -> str:
        from tensorlab.fixed.bits_card import bits_card

        return bits_card(self.bits, self.lanes.words if self.lanes else "") + super()._repr_html_()

    def __rich__(self) -> Any:
        from tensorlab.display.terminal.screen import Screen
        from tensorlab.fixed.bits_card import contraction_view

        remark = self.lanes.words if self.lanes else ""
        return Screen(contraction_view, self.operation, self.bits, remark)
