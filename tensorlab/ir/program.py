"""The program: a graph whose stages are nests, and whose edges are the buffers between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import Access, Buffer, Expr, operators_in
from tensorlab.ir.nest import Nest
from tensorlab.ir.operators import OPERATORS

CALL_EFFORT = 8
Result = TypeVar("Result")


@dataclass(frozen=True)
class Program:
    """The stages are listed in an order in which they can run. The last one writes the result."""

    inputs: tuple[Buffer, ...]
    stages: tuple[Nest, ...]
    extra_results: tuple[Buffer, ...] = ()  # of earlier stages, which the caller also wants

    @property
    def result(self) -> Buffer:
        return self.stages[-1].result.buffer

    @property
    def results(self) -> tuple[Buffer, ...]:
        """What a run gives: one array, or a tuple if there are several. The main one is last."""
        return (*self.extra_results, self.result)

    @staticmethod
    def main_of(ran: Result | tuple[Result, ...]) -> Result:
        """The main result, of what a run gives."""
        return ran[-1] if isinstance(ran, tuple) else ran

    @cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        """The inputs, then whatever the nests write."""
        return (*self.inputs, *dict.fromkeys(nest.result.buffer for nest in self.stages))

    def with_earlier_writers(self) -> Iterator[tuple[Nest, Sequence[Nest]]]:
        """Each stage, and those that have written its buffer so far."""
        writers: dict[str, list[Nest]] = {}
        for nest in self.stages:
            yield nest, (earlier := writers.setdefault(nest.result.buffer.name, []))
            earlier.append(nest)

    @property
    def terms(self) -> int:
        return sum(nest.terms for nest in self.stages)

    @property
    def effort(self) -> int:
        """For an interpreter, in plain terms. A fixed-point function costs as much as several."""
        return sum(
            nest.terms * (1 + CALL_EFFORT * (_calls(nest.body) + _calls(nest.reducer.narrow)))
            for nest in self.stages
        )

    @property
    def flops(self) -> int:
        return sum(nest.flops for nest in self.stages)

    @property
    def longest(self) -> int:
        """The number of the stage with most terms; of several, the last."""
        return max(reversed(range(len(self.stages))), key=lambda n: self.stages[n].terms)

    @property
    def rounds(self) -> bool:
        """Whether any stage works in fixed point."""
        return any(nest.reducer.rounds or _calls(nest.body) for nest in self.stages)

    def upstream(self, *buffers: Buffer) -> Program:
        """Only the nests that lead to these buffers, which become the results.

        The one that is written last is the main result. The others keep their order.
        """
        needed, kept = {buffer.name for buffer in buffers}, []
        for nest in reversed(self.stages):
            if nest.result.buffer.name in needed:
                needed.update(read.buffer.name for read in nest.reads)
                kept.append(nest)
        extra = (x for x in buffers if kept and x.name != kept[0].result.buffer.name)
        return Program(self.inputs, tuple(reversed(kept)), tuple(extra))

    def without_idle_stages(self) -> Program:
        """Without those that lead to no result."""
        return self if len(self.stages) == 1 else self.upstream(*self.results)

    def downstream(self, *buffers: Buffer) -> set[str]:
        """The names of these buffers and of all that are computed from them."""
        reached = {buffer.name for buffer in buffers}
        for nest in self.stages:
            if any(read.buffer.name in reached for read in nest.reads):
                reached.add(nest.result.buffer.name)
        return reached

    def check(self) -> None:
        """Compiled code checks nothing, so every read must be in bounds, of a finished buffer."""
        known, finished = {buffer.name: buffer for buffer in self.inputs}, set[str]()
        finished.update(known)
        for nest in self.stages:
            nest.prove_in_bounds()
            *reads, written = nest.buffers
            for buffer in reads:
                if buffer.name not in known or known[buffer.name].shape != buffer.shape:
                    raise TensorlabError(f"{nest} reads {buffer.name}, which nothing has made.")
                finished.add(buffer.name)
            if (
                written.name in finished
                or known.setdefault(written.name, written).shape != written.shape
            ):
                raise TensorlabError(f"{nest} writes {written.name}, which is already in use.")
            if nest.accumulate and not nest.reducer.scalar:
                raise TensorlabError(f"{nest} cannot go on from what {written.name} holds.")
        for buffer in self.extra_results:
            if buffer not in self.buffers[len(self.inputs) :] or self.results.count(buffer) > 1:
                raise TensorlabError(f"{buffer.name} is not the result of an earlier stage.")

    def map_buffers(self, change: Callable[[Buffer], Buffer]) -> Program:
        def access(old: Access) -> Access:
            buffer = change(old.buffer)
            return old if buffer is old.buffer else Access(buffer, old.axes)

        nests = (nest.map_accesses(access) for nest in self.stages)
        inputs, extra = (tuple(map(change, x)) for x in (self.inputs, self.extra_results))
        return Program(inputs, tuple(nests), extra)

    def __str__(self) -> str:
        return "\n".join(map(str, self.stages))


def _calls(expr: Expr | None) -> int:
    return sum(OPERATORS[name].takes == "i" for name in operators_in(expr))
