"""The rule of a step that is a program of nests. Its gradient is another such rule.

An operator is a function that builds a Program from its operands' Buffers. That one function is
its shape rule, its loops on every backend and, through core/gradient.py, its derivatives.
"""

from __future__ import annotations

import string
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tensorlab.backends.arrays import GpuArray, as_array, stored
from tensorlab.backends.job import Job, Stored
from tensorlab.backends.runner import Runner
from tensorlab.core.errors import TensorlabError, listing
from tensorlab.core.expr import Access, Buffer
from tensorlab.core.gradient import gradient
from tensorlab.core.index import Index
from tensorlab.core.nest import fresh
from tensorlab.core.order import order
from tensorlab.core.program import Program
from tensorlab.tensor.devices import Data, restrided
from tensorlab.tensor.step import RESULT, Rule, Step
from tensorlab.tensor.tensor import Tensor, record, saved

Build = Callable[..., Program]  # takes one Buffer for each operand, and then the options
MAX_RULES, MAX_LAYOUTS = 4096, 64
_rules: dict[object, Nests] = {}


class Nests(Rule):
    recipe: tuple[Build, tuple[Any, ...]] | None = None  # to build it again for other sizes
    einsum: tuple[str, dict[str, Any]] | None = None  # the spec and options, if it had them

    def __init__(
        self, name: str, program: Program, view: bool = False, backend: str = "auto"
    ) -> None:
        super().__init__(name, _backward)
        self.program, self.backend = program, backend
        self.runs: dict[tuple[Stored, ...], Callable[..., Any]] = {}
        self.gradients: dict[tuple[int, np.dtype, bool], tuple[Nests, list[int]]] = {}
        self.needed: dict[tuple[bool, ...], set[int]] = {}
        if view:
            self.view = lambda x: self([x])
            self.note = "Only the shape, the strides and the offset change."

    def __call__(self, operands: Sequence[Tensor]) -> Tensor:
        result = self.program.result
        data = self.run([x.array for x in operands])
        return record(self, operands, data, result.shape, result.dtype)

    def needs(self, step: Step) -> set[int]:
        wanted = tuple([operand.requires_grad for operand in step.operands])
        if wanted not in self.needed:
            ours = (n for n, yes in enumerate(wanted) if yes and self.backward is _backward)
            self.needed[wanted] = {read for n in ours for read in _gradient(step, n)[1]}
        return self.needed[wanted]

    def run(self, arrays: Sequence[Any]) -> Data | None:
        for array in arrays:
            if array is None:
                return None
        looks = tuple(map(stored, arrays))
        if (run := self.runs.get(looks)) is None:
            if len(self.runs) >= MAX_LAYOUTS:
                self.runs.clear()
            run = self.runs[looks] = self._planned(looks)
        return as_array(run(*arrays))

    def _planned(self, looks: tuple[Stored, ...]) -> Callable[..., Any]:
        job = Job(order(self.program), looks)
        if self.view and is_view(self.program) and looks[0].dtype == self.program.result.dtype:
            return _viewer(self.program, looks[0].strides)
        runner = Runner(job, self.backend)
        return lambda *arrays: runner.run(*arrays)  # `run` changes once the job is compiled

    def gradient(self, position: int, dtype: np.dtype, real: bool) -> tuple[Nests, list[int]]:
        """The rule for one operand's gradient, and what it reads besides the cotangent: operands
        by their positions, and the result as RESULT."""
        key = position, dtype, real
        if key not in self.gradients:
            forward = self.program
            program = gradient(forward, forward.inputs[position], dtype, real, reuse=True)
            names = [buffer.name for buffer in (*forward.inputs, forward.result)]
            rule = Nests(f"gradient of {self.name}", program, is_view(program), self.backend)
            places = dict(zip(names, [*range(len(names) - 1), RESULT], strict=True))
            self.gradients[key] = rule, [places[b.name] for b in program.inputs[1:]]
        return self.gradients[key]


def _gradient(step: Step, position: int) -> tuple[Nests, list[int]]:
    assert isinstance(step.rule, Nests)
    dtype = np.promote_types(step.rule.program.inputs[position].dtype, step.dtype)
    return step.rule.gradient(position, dtype, step.operands[position].dtype.kind != "c")


def _backward(step: Step, position: int, cotangent: Tensor) -> Tensor:
    rule, reads = _gradient(step, position)
    return rule([cotangent, *(saved(step, read) for read in reads)])


def is_view(program: Program) -> bool:
    """Whether the program only copies cells that lie at even steps in its one operand."""
    nest, *others = program.nests
    if others or len(program.inputs) > 1 or not isinstance(nest.body, Access):
        return False
    plain = all(axis.plain or axis == Index() for axis in nest.result.axes)
    whole = nest.covers_result or not nest.result.buffer.size
    summed = any(loop.size != 1 for loop in nest.summed)
    return plain and whole and not (summed or nest.guards or nest.finish)


def _viewer(program: Program, strides: tuple[int, ...]) -> Callable[[Data], Data]:
    (nest,), shape = program.nests, program.result.shape
    (read,) = nest.reads
    address = Index.sum(axis * stride for axis, stride in zip(read.axes, strides, strict=True))
    steps = tuple(address.coefficient(axis.plain or "") for axis in nest.result.axes)
    corner = tuple(axis.offset for axis in read.axes)
    return lambda data: restrided(data, shape, steps, corner)


def apply(
    name: str, build: Build, operands: Sequence[Tensor], *options: Any, view: bool = False
) -> Tensor:
    """Run `build(*buffers, *options)`, which is planned once for these shapes and dtypes."""
    return rule_for(name, build, operands, options, view)(operands)


def rule_for(
    name: str, build: Build, operands: Sequence[Tensor], options: tuple[Any, ...], view: bool
) -> Nests:
    key = name, build, options, *[(x.sizes, x.dtype, type(x.array)) for x in operands]
    if (rule := _rules.get(key)) is None:
        rule = Nests(name, _built(name, build, operands, options), view)
        rule.recipe = build, options
        if len(_rules) >= MAX_RULES:
            _rules.clear()
        _rules[key] = rule
    return rule


def _built(name: str, build: Build, operands: Sequence[Tensor], options: Any) -> Program:
    """Plans use the names A, B, C, so that tensors share them. Errors use the tensors' own."""
    letters = [string.ascii_uppercase[n] if n < 17 else f"A{n}" for n in range(len(operands))]
    names: list[str] = []
    for x, letter in zip(operands, letters, strict=True):
        names.append(fresh(x.name or letter, names))

    def attempt(names: list[str]) -> Program:
        buffers = [Buffer(n, x.sizes, x.dtype) for n, x in zip(names, operands, strict=True)]
        _check_devices(names, operands)
        return build(*buffers, *options)

    try:
        return attempt(letters)
    except TensorlabError:
        pass
    try:
        return attempt(names)
    except TensorlabError as error:
        shapes = listing(f"{n} {x.shape}" for n, x in zip(names[:6], operands, strict=False))
        error.message = f"{name} of {shapes}: {error.message}"
        error.args = (error.message,)
        raise


def _check_devices(names: list[str], operands: Sequence[Tensor]) -> None:
    """A lone number can be anywhere."""
    kinds = {type(x.array): n for n, x in zip(names, operands, strict=True) if x.sizes}
    if np.ndarray in kinds and any(x.device == "cuda" for x in operands):
        on_host, on_gpu = kinds[np.ndarray], kinds.get(GpuArray, "another operand")
        raise TensorlabError(f"{on_gpu} is on a GPU and {on_host} is not. Move one with .to().")
