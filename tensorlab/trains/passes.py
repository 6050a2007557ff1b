"""The arithmetic of one call of a layer, in floating point or in fixed point.

In fixed point, the tensors of the graph hold what the hardware would: values divided by the shifts
so far. Those are multiplied back into the output, and into each gradient that leaves the layer.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from tensorlab.call.options import DEFAULTS
from tensorlab.fixed.array import Fixed, quantize
from tensorlab.fixed.contract import contract
from tensorlab.fixed.format import Format
from tensorlab.fixed.inspection import explain_call
from tensorlab.tensor import planned
from tensorlab.tensor.recording import record
from tensorlab.tensor.step import Backward, Rule, Step, gradients_on
from tensorlab.tensor.tensor import Tensor
from tensorlab.trains.kernel_calls import KernelCall, float_plan
from tensorlab.trains.scaling import Precision, Scale


def float_pass(x: Tensor, calls: Sequence[KernelCall], cores: Sequence[Tensor]) -> Tensor:
    """Autograd already knows the gradient of every step."""
    for call, core in zip(calls, cores, strict=True):
        operands = [call.arranged(x, 0), call.arranged(core, 1)]
        x = planned.contract(call.kernel, call.spec, operands, DEFAULTS)
    return x


class Inbox:
    """Where the backward pass leaves a tensor's gradient, with its integers and its exponent."""

    gradient: Scaled


@dataclass(frozen=True)
class Scaled:
    """It stands for `fixed.values * 2**exponent`."""

    tensor: Tensor
    fixed: Fixed
    exponent: int
    inbox: Inbox  # shared with its views

    def reshape(self, shape: tuple[int, ...]) -> Scaled:
        return replace(self, tensor=self.tensor.reshape(shape), fixed=self.fixed.reshape(shape))

    def transpose(self, axes: tuple[int, ...]) -> Scaled:
        return replace(self, tensor=self.tensor.transpose(axes), fixed=self.fixed.transpose(axes))


class FixedRule(planned.Planned):
    """A graph shows its exact sum, and it opens as the contraction that ran."""

    def __init__(self, call: KernelCall, fixed: Fixed, backward: Backward | None, note: str):
        super().__init__(call.kernel, float_plan(call.spec, call.shapes), view=False)
        self.backward, self.note, self.open = backward, note, partial(explain_call, fixed)


class FixedPass:
    """Rounding has no useful gradient, so each step hands back that of its exact sum."""

    def __init__(
        self, precision: Precision, scales: Mapping[str, Scale], rng: np.random.Generator
    ) -> None:
        self.precision, self.scales, self.rng = precision, scales, rng
        self.voting = gradients_on.get()

    def forward(self, x: Tensor, calls: Sequence[KernelCall], cores: Sequence[Tensor]) -> Scaled:
        data = self._enter(x, "input", self.precision.data)
        for call, core in zip(calls, cores, strict=True):
            weights = self._enter(core, f"{call.name} weights", self.precision.weights)
            data = self._step(call, [call.arranged(data, 0), call.arranged(weights, 1)])
        return data

    def leave(self, result: Scaled, dtype: np.dtype) -> Tensor:
        def backward(step: Step, position: int, g: Tensor) -> Tensor:
            data, rounding = self.precision.data, self.precision.rounding
            result.inbox.gradient = self._quantized(g, "output gradient", data, rounding)
            return result.inbox.gradient.tensor

        return _unshifted(result.tensor, result.exponent, dtype, backward)

    def _enter(self, x: Tensor, name: str, format: Format) -> Scaled:
        inbox, dtype = Inbox(), x.dtype

        def backward(step: Step, position: int, g: Tensor) -> Tensor:
            return _unshifted(g, inbox.gradient.exponent, dtype)

        return replace(self._quantized(x, name, format, "nearest", backward), inbox=inbox)

    def _step(self, call: KernelCall, operands: Sequence[Scaled]) -> Scaled:
        inbox = Inbox()

        def backward(step: Step, position: int, g: Tensor) -> Tensor:
            back, operand, other = (
                call.backward[position],
                operands[position],
                operands[1 - position],
            )
            pair = back.arranged(replace(inbox.gradient, tensor=g), 0), back.arranged(other, 1)
            operand.inbox.gradient = self._contracted(back, pair, self.precision.rounding)
            return operand.inbox.gradient.tensor.reshape(operand.fixed.shape)

        return replace(self._contracted(call, operands, "nearest", backward), inbox=inbox)

    def _quantized(
        self, x: Tensor, name: str, format: Format, rounding: str, backward: Backward | None = None
    ) -> Scaled:
        values, seed = x.peek().astype(float, copy=False), self._seed(rounding)
        fixed, shift = self.scales[name].run(
            lambda shift: quantize(np.ldexp(values, -shift), format, rounding, seed), self.voting
        )
        return _recorded(Rule("quantize", backward, _note(fixed, shift)), [x], fixed, shift)

    def _contracted(
        self,
        call: KernelCall,
        operands: Sequence[Scaled],
        rounding: str,
        backward: Backward | None = None,
    ) -> Scaled:
        run = partial(
            contract,
            call.spec,
            *(x.fixed for x in operands),
            result=self.precision.data,
            accumulator=self.precision.accumulator,
            rounding=rounding,
            seed=self._seed(rounding),
        )
        fixed, shift = self.scales[call.name].run(lambda shift: run(shift=shift), self.voting)
        rule = FixedRule(call, fixed, backward, _note(fixed, shift))
        exponent = shift + sum(x.exponent for x in operands)
        return _recorded(rule, [x.tensor for x in operands], fixed, exponent)

    def _seed(self, rounding: str) -> int:
        return int(self.rng.integers(2**32)) if rounding == "stochastic" else 0


def _note(fixed: Fixed, shift: int) -> str:
    return f"Shifted by {shift}, and rounded to {fixed.format}."


def _recorded(rule: Rule, operands: Sequence[Tensor], fixed: Fixed, exponent: int) -> Scaled:
    values = fixed.values
    made = record(rule, operands, values, values.shape, values.dtype)
    return Scaled(made, fixed, exponent, Inbox())


def _unshifted(
    x: Tensor, exponent: int, dtype: np.dtype, backward: Backward | None = None
) -> Tensor:
    rule = Rule("unshift", backward, f"Multiplied by 2^{exponent}, to undo the shifts.")
    return record(rule, [x], np.ldexp(x.peek(), exponent).astype(dtype), x.shape, dtype)
