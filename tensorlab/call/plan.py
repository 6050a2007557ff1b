"""A Plan: a program that is ready to run, and to be differentiated. Whatever runs, runs as one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from tensorlab.call.options import DEFAULTS, Options
from tensorlab.codegen.job import Job, Stored
from tensorlab.ir.dtypes import bfloat16
from tensorlab.ir.expression import Buffer
from tensorlab.ir.program import Program
from tensorlab.notation.bind import Binding
from tensorlab.runtime.arrays import LayoutKey, RemoteArray, layout_key
from tensorlab.runtime.devices import viewer
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.runner import Runner
from tensorlab.transforms.batch import batched
from tensorlab.transforms.gradient import factored, gradient, shares_work
from tensorlab.transforms.order import order
from tensorlab.transforms.views import only_copies, view_strides

RESULT = -1  # among the positions of a program's inputs, its own result
MANY_TERMS = 1 << 18


class Runs(Protocol):
    """What computes a plan's result, for operands of one layout."""

    @property
    def run(self) -> Callable[..., Any]: ...


class View(NamedTuple):
    """A result that is its operand's memory under another shape, so that nothing has to run."""

    run: Callable[[Any], Any]


class Wanted(NamedTuple):
    """An operand that a gradient is asked for."""

    position: int
    real: bool = True  # only the gradient's real part


class Gradient(NamedTuple):
    plan: Plan  # its first operand is the cotangent
    reads: tuple[int, ...]  # its others: positions of the forward operands, or RESULT
    gives: tuple[int, ...]  # for each of its results, the position of the operand that it is for


@dataclass(frozen=True, eq=False)
class Plan:
    """It knows its operands' shapes, but holds no array, so a cache of plans keeps none alive."""

    program: Program
    options: Options = DEFAULTS
    may_view: bool = False  # the result is a view wherever the operand's strides allow it
    binding: Binding | None = None  # of the spec, if the program came from one
    warnings: tuple[str, ...] = ()  # on what the spec probably does not mean
    rung: str | None = None  # a step of the CUDA ladder
    in_bfloat16: int = 0  # how many of its results, from the last, are stored so

    def stored(self, buffer: Buffer) -> Buffer:
        """With the dtype that the caller gets it in."""
        narrow = buffer in self.program.results[::-1][: self.in_bfloat16]
        return replace(buffer, dtype=bfloat16()) if narrow else buffer

    @cached_property
    def result(self) -> Buffer:
        return self.stored(self.program.result)

    @cached_property
    def steps(self) -> Program:
        """The program as it runs: many factors are contracted two at a time."""
        return order(self.program.without_idle_stages(), self.options.optimize)

    @cached_property
    def factored(self) -> Program:
        """The program as it is differentiated."""
        return factored(self.program, self.options.for_derived().optimize)

    @cached_property
    def large(self) -> bool:
        """Whether its loops take longer than the Python around them."""
        return self.program.terms >= MANY_TERMS

    def job(self, operands: tuple[Stored, ...]) -> Job:
        layout = self.options.order
        if layout == "A":
            layout = "F" if all(x.in_order("F") and not x.on_gpu for x in operands) else "C"
        steps = self.steps.map_buffers(self.stored) if self.in_bfloat16 else self.steps
        return Job(
            steps, operands, "F" if layout == "F" else "C", self.rung, fuse=self.options.fuse
        )

    def view(self, operand: Stored) -> View | None:
        nest, result = self.program.stages[0], self.result
        if (
            not self.may_view
            or operand.lazy
            or not np.can_cast(operand.dtype, result.dtype, "equiv")
        ):
            return None
        strides = view_strides(nest, operand.strides)
        corner = tuple(axis.offset for axis in nest.reads[0].axes)
        return None if strides is None else View(viewer(operand, result.shape, strides, corner))

    def runner(self, *operands: Stored) -> Runs:
        """For operands that lie in memory just like these."""
        job = self.job(operands)  # which refuses operands that do not fit
        if any(operand.lazy for operand in operands):
            from tensorlab.runtime.chunks import Chunked

            return Chunked(job, self.options.backend)
        return (self.may_view and self.view(operands[0])) or Runner(job, self.options.backend)

    def runner_for(self, arrays: Sequence[np.ndarray | RemoteArray]) -> Runs:
        return cached(_runner, self, *map(layout_key, arrays))

    def run(self, arrays: Sequence[np.ndarray | RemoteArray]) -> Any:
        return self.runner_for(arrays).run(*arrays)

    def results(self, arrays: Sequence[np.ndarray | RemoteArray]) -> tuple[Any, ...]:
        """What `run` gives, as a tuple even if there is one."""
        ran = self.run(arrays)
        return ran if self.program.extra_results else (ran,)

    def on(self, backend: str, rung: str | None = None) -> Plan:
        return replace(self, options=replace(self.options, backend=backend), rung=rung)

    def gradient(self, *wanted: Wanted, may_view: bool = False) -> Gradient:
        """One plan for all these operands, from a cotangent like the result."""
        return cached(_gradient, self, wanted, may_view)

    def backward(self, *wanted: Wanted, may_view: bool = False) -> list[Gradient]:
        """The plans of a backward pass: one for all the operands whose gradients share work."""
        return cached(_backward, self, wanted, may_view)

    def batched(self, which: tuple[bool, ...], size: int) -> Plan:
        """For a batch of the operands that are marked, along a new first axis."""
        return cached(_batched, self, which, size)


def _runner(plan: Plan, *layouts: LayoutKey) -> Runs:
    return plan.runner(*(Stored(*layout) for layout in layouts))


def _gradient(forward: Plan, wanted: tuple[Wanted, ...], may_view: bool) -> Gradient:
    inputs, result = forward.program.inputs, forward.program.result
    operands = {inputs[position]: real for position, real in wanted}
    dtype = np.result_type(*{x.dtype for x in (*operands, result)})
    program, gives = gradient(forward.factored, operands, dtype, reuse=not forward.in_bfloat16)
    positions = {buffer.name: n for n, buffer in enumerate(inputs)} | {result.name: RESULT}
    plan = Plan(program, forward.options.for_derived(), may_view and only_copies(program))
    plan = replace(plan, in_bfloat16=len(gives)) if forward.in_bfloat16 else plan
    return Gradient(
        plan, *(tuple(positions[x.name] for x in xs) for xs in (program.inputs[1:], gives))
    )


def _backward(forward: Plan, wanted: tuple[Wanted, ...], may_view: bool) -> list[Gradient]:
    """A gradient has the same dtype, and reads the same values, whichever others go with it."""
    program, groups = forward.program, dict[object, list[Wanted]]()
    together = shares_work(forward.factored)
    for one in wanted:
        dtype = np.promote_types(program.inputs[one.position].dtype, program.result.dtype)
        groups.setdefault(dtype.str if together else one, []).append(one)
    return [forward.gradient(*group, may_view=may_view) for group in groups.values()]


def _batched(plan: Plan, which: tuple[bool, ...], size: int) -> Plan:
    program = batched(plan.program, which, size)
    return Plan(program, plan.options.for_derived(), in_bfloat16=plan.in_bfloat16)
