"""The rule of a step that runs a Plan. Its gradient is another such rule.

An operator is a function that builds a Program from its operands' Buffers. That one function is
its shape rule, its loops on every backend and, through the gradient of a program, its derivatives.
"""

from __future__ import annotations

import string
from collections.abc import Callable, Hashable, Iterable, Sequence
from copy import copy

import numpy as np

from tensorlab.call.options import Options
from tensorlab.call.plan import Plan, View, Wanted
from tensorlab.call.signature import Signature, plan_einsum
from tensorlab.call.training import Training, training
from tensorlab.common.errors import TensorlabError, series
from tensorlab.ir.expression import Buffer
from tensorlab.ir.nest import fresh
from tensorlab.ir.program import Program
from tensorlab.ir.symbolic import Size
from tensorlab.notation.parse import readings
from tensorlab.notation.spec import Rows
from tensorlab.runtime.arrays import Array, GpuArray, as_array
from tensorlab.runtime.plan_cache import cached
from tensorlab.tensor.recording import record, saved, unknown
from tensorlab.tensor.step import Rule, Step, gradients_on
from tensorlab.tensor.tensor import Tensor, waiting

Build = Callable[..., Program]  # takes one Buffer for each operand, and then the options
Recipe = tuple[Build, tuple[Hashable, ...]]  # to build a program again, for other sizes


class Planned(Rule):
    operand_rows: Sequence[Rows] = ()  # as an einsum read its operands

    def __init__(self, name: str, plan: Plan, view: bool, recipe: Recipe | None = None) -> None:
        super().__init__(name, _backward)
        self.plan, self.recipe = plan, recipe
        self.keeps = True  # if it is large, some values for its backward pass
        self.rows = plan.binding.shape.row_ranks if plan.binding else None
        if view:
            self.view = lambda x: self([x])
            self.note = "Only the shape, the strides and the offset change."

    def __call__(self, operands: Sequence[Tensor]) -> Tensor:
        if (queue := waiting.get()) and queue.takes(self.plan, operands, bool(self.view)):
            later = queue.add(self, self.plan, operands, bool(self.view))
            later.facts.row_ranks = self.rows
            return later
        rule, result, data, kept = self, self.plan.program.result, None, []
        arrays = [x.array for x in operands]
        for array in arrays:
            if array is None:
                break
        else:
            plan = self.plan
            if plan.large and gradients_on.get():
                plan = _training(plan, [x.step for x in operands]).forward
            runner = plan.runner_for(arrays)
            ran = runner.run(*arrays)
            if plan is not self.plan:
                *kept, ran = ran
            data = as_array(ran)
            if self.view and type(runner) is not View:  # these strides or this dtype forbid it
                rule = copy(self)
                rule.view, rule.note = None, ""
        made = record(
            rule, operands, data, result.shape, result.dtype if data is None else data.dtype
        )
        if kept and made.tape:
            made.tape.kept = list(map(_fresh, kept))
        if self.rows:
            made.step.row_ranks = self.rows
        return made

    def needs(self, step: Step) -> set[int]:
        wanted = [x.dtype.kind if x.requires_grad else "" for x in step.operands]
        planned = self.backward is _backward
        return cached(_needed, self.plan, self.keeps, *wanted) if planned else set()

    def gradients(self, step: Step, positions: Sequence[int], cotangent: Tensor) -> list[Tensor]:
        """They are computed together. If they are recorded, each still gets a step of its own."""
        planned = self.backward is _backward
        if len(positions) == 1 or not planned:
            return super().gradients(step, positions, cotangent)
        wanted, found = (Wanted(n, step.operands[n].dtype.kind != "c") for n in positions), {}
        for gradient in self.plan.backward(*wanted, may_view=True):
            if len(gives := gradient.gives) == 1:
                found[gives[0]] = _backward(step, gives[0], cotangent)
                continue
            run = _training(self.plan, step.operands) if self.keeps else None
            plan, reads, _ = run.given(gradient) if run else gradient
            results = plan.results([cotangent.array, *(saved(step, n).array for n in reads)])
            for n, values in zip(gives, map(as_array, results), strict=True):
                recorded = gradients_on.get()
                found[n] = _backward(step, n, cotangent, values) if recorded else _fresh(values)
        return [found[position] for position in positions]


def _fresh(array: object) -> Tensor:
    made = Tensor(as_array(array))
    made.memory.shared = False
    return made


def _training(plan: Plan, operands: Sequence[Step]) -> Training:
    kinds = (x.dtype.kind if x.requires_grad else "" for x in operands)
    return training(plan, *_wanted(kinds))


def _wanted(kinds: Iterable[str]) -> list[Wanted]:
    """From each operand's kind of dtype, which is empty if it requires no gradient."""
    return [Wanted(n, kind != "c") for n, kind in enumerate(kinds) if kind]


def _needed(plan: Plan, keeps: bool, *kinds: str) -> set[int]:
    """Enough for a backward pass that is recorded, too."""
    run = training(plan, *_wanted(kinds)) if keeps else Training(plan, {})
    passes = plan.backward(*_wanted(kinds), may_view=True)
    return {n for back in passes for n in run.given(back, floats=False).reads if n < len(kinds)}


def _backward(step: Step, position: int, cotangent: Tensor, known: Array | None = None) -> Tensor:
    """`known` has the gradient's values, if they have been computed with others."""
    assert isinstance(step.rule, Planned)
    real = step.operands[position].dtype.kind != "c"
    run = _training(step.rule.plan, step.operands) if step.tape and step.tape.kept else None
    floats = run is not None and not gradients_on.get()
    rule, reads = cached(_gradient, step.rule, position, real, run, floats)
    operands = [cotangent, *[saved(step, read) for read in reads]]
    if known is None or rule.view:
        return rule(operands)
    rule = copy(rule)
    rule.keeps = False  # since its own plan has not run
    return record(rule, operands, known, known.shape, known.dtype)


def _gradient(
    forward: Planned, position: int, real: bool, run: Training | None, floats: bool
) -> tuple[Planned, tuple[int, ...]]:
    gradient = forward.plan.gradient(Wanted(position, real), may_view=True)
    plan, reads, _ = run.given(gradient, floats) if run else gradient
    return Planned(f"gradient of {forward.name}", plan, plan.may_view), reads


def contract(
    name: str,
    spec: str,
    operands: Sequence[Tensor],
    options: Options,
    rows: Sequence[Rows] = (),
    out: np.dtype | None = None,
) -> Tensor:
    """An einsum as the next step of its operands' graph. `rows` take the place of their own."""
    if any(x.facts.shape is None for x in operands):
        readings(spec)
        return unknown(name, operands)
    return einsum_rule(name, spec, operands, options, rows, out)(operands)


def einsum_rule(
    name: str,
    spec: str,
    operands: Sequence[Tensor],
    options: Options,
    rows: Sequence[Rows] = (),
    out: np.dtype | None = None,
) -> Planned:
    signatures = [
        ((step := x.facts).shape, step.dtype, rows[n] if rows else step.row_ranks, step.label)
        for n, x in enumerate(operands)
    ]
    return cached(_einsum_rule, name, spec, options, out, *signatures)


def _einsum_rule(
    name: str, spec: str, options: Options, out: np.dtype | None, *operands: Signature
) -> Planned:
    signatures = list(map(Signature._make, operands))
    plan = plan_einsum(spec, options, signatures, out)
    rows = [signature.rows for signature in signatures]

    def build(*buffers: Buffer) -> Program:
        resized = (Signature(x.shape, x.dtype, n) for x, n in zip(buffers, rows, strict=True))
        return plan_einsum(spec, plan.options, resized).program

    rule = Planned(name, plan, plan.may_view, (build, ()))
    rule.operand_rows = rows
    return rule


def apply(
    name: str, build: Build, operands: Sequence[Tensor], *options: Hashable, view: bool = False
) -> Tensor:
    """Run `build(*buffers, *options)`, which is planned once for these shapes and dtypes."""
    signatures = [(x.sizes, x.dtype, x.array_type) for x in operands]
    try:
        rule = cached(_operator_rule, name, build, options, view, *signatures)
    except TensorlabError as error:
        raise _with_own_names(error, name, build, options, operands) from None
    return rule(operands)


Kind = tuple[tuple[Size, ...], np.dtype, type]  # a shape, a dtype, and the class of the array


def _operator_rule(
    name: str, build: Build, options: tuple[Hashable, ...], view: bool, *operands: Kind
) -> Planned:
    """Plans use the names A, B, C, so that tensors share them."""
    program = _built(build, options, operands, list(map(_letter, range(len(operands)))))
    return Planned(name, Plan(program, may_view=view), view, (build, options))


def _with_own_names(
    error: TensorlabError,
    name: str,
    build: Build,
    options: tuple[Hashable, ...],
    operands: Sequence[Tensor],
) -> TensorlabError:
    """The same error again, in the names of the user's tensors."""
    names: list[str] = []
    for position, x in enumerate(operands):
        names.append(fresh(x.name or _letter(position), names))
    try:
        _built(build, options, [(x.sizes, x.dtype, x.array_type) for x in operands], names)
    except TensorlabError as named:
        error = named
    shapes = series(f"{n} {x.shape}" for n, x in zip(names[:6], operands, strict=False))
    error.message = f"{name} of {shapes}: {error.message}"
    error.args = (error.message,)
    return error


def _letter(position: int) -> str:
    return string.ascii_uppercase[position] if position < 17 else f"A{position}"


def _built(
    build: Build, options: tuple[Hashable, ...], operands: Sequence[Kind], names: list[str]
) -> Program:
    named = list(zip(names, operands, strict=True))
    # A lone number can be anywhere.
    on_host = [name for name, (shape, _, kind) in named if shape and kind is np.ndarray]
    on_gpu = [name for name, (_, _, kind) in named if kind is GpuArray]
    if on_host and on_gpu:
        raise TensorlabError(
            f"{on_gpu[0]} is on a GPU and {on_host[0]} is not. Move one with .to()."
        )
    return build(*(Buffer(name, shape, dtype) for name, (shape, dtype, _) in named), *options)
