"""The arithmetic of one call of a layer, in floating point or in fixed point.

In fixed point, the tensors of the graph hold what the hardware would: values divided by the shifts
so far. Those are multiplied back into the output, and into each gradient that leaves the layer.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tensorlab.call.options import DEFAULTS
from tensorlab.call.signature import Signature, plan_einsum
from tensorlab.fixed.array import Fixed, quantize
from tensorlab.fixed.contraction import contract
from tensorlab.fixed.format import Format
from tensorlab.fixed.hardware import LAST, MIDDLE
from tensorlab.tensor import planned as nests
from tensorlab.tensor.recording import record
from tensorlab.tensor.step import Rule, Step, gradients_on
from tensorlab.tensor.tensor import Tensor
from tensorlab.trains.scaling import Precision, Scale

KERNELS = {"last": LAST, "middle": MIDDLE}


class Contraction(NamedTuple):
    """One forward step: `result[a, d, c]` is the sum over b of `data[a, b, c] * core[d, b]`."""

    core: int
    kernel: str  # "last" for the first step, in which c is 1
    a: int  # the batch, and the input modes that still wait
    b: int  # the core's input mode, and its bond to the core before it in the pass
    c: int  # the output modes that are done
    d: int  # its other bond, and its output mode

    @property
    def name(self) -> str:
        return f"G{self.core + 1}"

    @property
    def shapes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """In which the kernel sees the data and the core."""
        a, b, c, d = self[2:]
        return ((a, 1, b), (1, d, b)) if self.kernel == "last" else ((a, b, c), (d, b, 1))


class FloatingPass:
    """Autograd already knows the gradient of every step."""

    def enter(self, x: Tensor, name: str, weights: bool) -> Any:
        return x

    def contract(self, step: Contraction, data: Any, core: Any) -> Any:
        return nests.contract(step.kernel, KERNELS[step.kernel], [data, core], DEFAULTS)

    def leave(self, result: Any, dtype: np.dtype) -> Tensor:
        return result


@dataclass(frozen=True)
class Scaled:
    """It stands for `fixed.values * 2**exponent`."""

    tensor: Tensor
    fixed: Fixed
    exponent: int
    grad: dict[str, "Scaled"]  # shared with its views, and filled by the backward pass

    def reshape(self, shape: tuple[int, ...]) -> "Scaled":
        return replace(self, tensor=self.tensor.reshape(shape), fixed=self.fixed.reshape(shape))

    def transpose(self, axes: tuple[int, ...]) -> "Scaled":
        return replace(self, tensor=self.tensor.transpose(axes), fixed=self.fixed.transpose(axes))


class FixedPass:
    """Rounding has no useful gradient, so each step hands back that of its exact sum."""

    def __init__(
        self, precision: Precision, scales: Mapping[str, Scale], rng: np.random.Generator
    ) -> None:
        self.precision, self.scales, self.rng = precision, scales, rng
        self.voting = gradients_on.get()

    def enter(self, x: Tensor, name: str, weights: bool) -> Scaled:
        format = self.precision.weights if weights else self.precision.data
        made = self._quantized(x, name, format, "nearest")
        grad = made.grad
        _rule(made).backward = lambda _, __, g: _unshifted(g, grad["arrived"].exponent, x.dtype)
        return made

    def contract(self, step: Contraction, data: Scaled, core: Scaled) -> Scaled:
        made = self._contracted(step.kernel, data, core, step.name, "nearest")
        grad, rounding, name = made.grad, self.precision.rounding, step.name
        a, b, c, d = step[2:]

        def backward(_: Step, position: int, g: Tensor) -> Tensor:
            arrived = replace(grad["arrived"], tensor=g).reshape((a, d, c))
            if position == 0:
                pair = arrived, core.reshape((1, d, b))
                part = self._contracted("middle", *pair, f"{name} back", rounding)
            else:
                pair = arrived.transpose((1, 0, 2)), data.reshape((a, b, c))
                part = self._contracted("last", *pair, f"{name} gradient", rounding)
            operand = (data, core)[position]
            operand.grad["arrived"] = part
            return part.tensor.reshape(operand.fixed.shape)

        _rule(made).backward = backward
        return made

    def leave(self, result: Scaled, dtype: np.dtype) -> Tensor:
        def backward(step: Step, position: int, g: Tensor) -> Tensor:
            data, rounding = self.precision.data, self.precision.rounding
            result.grad["arrived"] = self._quantized(g, "output gradient", data, rounding)
            return result.grad["arrived"].tensor

        return _unshifted(result.tensor, result.exponent, dtype, backward)

    def _quantized(self, x: Tensor, name: str, format: Format, rounding: str) -> Scaled:
        values, seed = x.peek().astype(float, copy=False), self._seed(rounding)
        fixed, shift = self.scales[name].run(
            lambda shift: quantize(np.ldexp(values, -shift), format, rounding, seed), self.voting
        )
        return _recorded(Rule("quantize"), [x], fixed, shift, shift)

    def _contracted(self, kernel: str, a: Scaled, b: Scaled, name: str, rounding: str) -> Scaled:
        run = functools.partial(
            contract,
            *(KERNELS[kernel], a.fixed, b.fixed),
            result=self.precision.data,
            accumulator=self.precision.accumulator,
            rounding=rounding,
            seed=self._seed(rounding),
        )
        fixed, shift = self.scales[name].run(lambda shift: run(shift=shift), self.voting)
        floats = [Signature(x.fixed.shape, np.dtype(float)) for x in (a, b)]
        rule = nests.Planned(kernel, plan_einsum(KERNELS[kernel], DEFAULTS, floats), view=False)
        rule.backward, rule.fixed = None, fixed
        return _recorded(rule, [a.tensor, b.tensor], fixed, shift, a.exponent + b.exponent + shift)

    def _seed(self, rounding: str) -> int:
        return int(self.rng.integers(2**32)) if rounding == "stochastic" else 0


def _recorded(
    rule: Rule, operands: Sequence[Tensor], fixed: Fixed, shift: int, exponent: int
) -> Scaled:
    rule.note = f"Shifted by {shift}, and rounded to {fixed.format}."
    values = fixed.values
    return Scaled(record(rule, operands, values, values.shape, values.dtype), fixed, exponent, {})


def _unshifted(
    x: Tensor, exponent: int, dtype: np.dtype, backward: Callable[..., Tensor] | None = None
) -> Tensor:
    rule = Rule("unshift", backward, f"Multiplied by 2^{exponent}, to undo the shifts.")
    return record(rule, [x], np.ldexp(x.peek(), exponent).astype(dtype), x.shape, dtype)


def _rule(made: Scaled) -> Rule:
    assert made.tensor.step.rule is not None
    return made.tensor.step.rule
