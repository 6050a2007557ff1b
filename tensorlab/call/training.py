"""A Plan whose gradient will be wanted: its forward pass keeps values for its backward pass."""

from __future__ import annotations

from dataclasses import dataclass, replace

from tensorlab.call.plan import Gradient, Plan, Wanted
from tensorlab.runtime.plan_cache import cached
from tensorlab.transforms.keeping import Kept, keeping, reading, worth_keeping


@dataclass(frozen=True, eq=False)
class Training:
    """The kept values are the extra results of `forward`. A Gradient counts them on from the last
    operand."""

    forward: Plan
    kept: Kept

    def given(self, gradient: Gradient, floats: bool = True) -> Gradient:
        """The same gradient, from what was kept. Kept floats have no gradient of their own."""
        return cached(_given, self, gradient, floats) if self.kept else gradient


def training(plan: Plan, *wanted: Wanted) -> Training:
    return cached(_training, plan, *wanted)


def _training(plan: Plan, *wanted: Wanted) -> Training:
    moves = wanted and plan.large and plan.program.result.dtype.kind in "fc"
    if not moves or not (kept := worth_keeping(plan.factored, plan.gradient(*wanted).plan.program)):
        return Training(plan, {})
    options = replace(plan.options, optimize=plan.options.for_derived().optimize)
    forward = Plan(keeping(plan.factored, kept), options, in_bfloat16=min(plan.in_bfloat16, 1))
    return Training(forward, kept)


def _given(training: Training, gradient: Gradient, floats: bool) -> Gradient:
    old, count = gradient.plan.program, len(training.forward.program.inputs)
    usable = {x: stages for x, stages in training.kept.items() if floats or x.dtype.kind in "biu"}
    program = reading(old, usable)
    positions = dict(zip(old.inputs[1:], gradient.reads, strict=True))
    positions |= {buffer: count + n for n, buffer in enumerate(training.kept)}
    reads = tuple(positions[buffer] for buffer in program.inputs[1:])
    return Gradient(replace(gradient.plan, program=program), reads, gradient.gives)
