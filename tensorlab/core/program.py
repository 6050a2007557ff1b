"""The program: a few nests in a row, each of which can read what the earlier ones wrote."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from tensorlab.core.expr import Access, Buffer, Expr, operators_in
from tensorlab.core.nest import Nest, volume
from tensorlab.core.operators import OPERATORS

CALL_EFFORT = 8


@dataclass(frozen=True)
class Program:
    """Nests to run in order. The last one writes the result."""

    inputs: tuple[Buffer, ...]
    nests: tuple[Nest, ...]

    @property
    def result(self) -> Buffer:
        return self.nests[-1].result.buffer

    @cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        """The inputs, then whatever the nests write."""
        return (*self.inputs, *dict.fromkeys(nest.result.buffer for nest in self.nests))

    @property
    def terms(self) -> int:
        return sum(nest.terms for nest in self.nests)

    @property
    def effort(self) -> int:
        """For an interpreter, in plain terms. A fixed-point function costs as much as several."""
        return sum(
            nest.terms * (1 + CALL_EFFORT * (_calls(nest.body) + _calls(nest.narrow)))
            + volume(nest.kept) * CALL_EFFORT * _calls(nest.finish)
            for nest in self.nests
        )

    @property
    def flops(self) -> int:
        return sum(nest.flops for nest in self.nests)

    def map_buffers(self, change: Callable[[Buffer], Buffer]) -> Program:
        def access(old: Access) -> Access:
            return Access(change(old.buffer), old.axes)

        nests = (nest.map_accesses(access) for nest in self.nests)
        return Program(tuple(map(change, self.inputs)), tuple(nests))

    def __str__(self) -> str:
        return "\n".join(map(str, self.nests))


def _calls(expr: Expr | None) -> int:
    return sum(OPERATORS[name].takes == "i" for name in operators_in(expr))
