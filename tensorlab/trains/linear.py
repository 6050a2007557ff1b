"""A linear layer whose matrix is a tensor train, and is never built."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import promote
from tensorlab.ir.symbolic import Size, agreed
from tensorlab.runtime.plan_cache import cached
from tensorlab.tensor.building import Counts
from tensorlab.tensor.creation import TensorLike, as_tensor, tensor
from tensorlab.tensor.tensor import Tensor
from tensorlab.trains.cores import bond_ranks, checked_cores, checked_modes, rebuild
from tensorlab.trains.kernel_calls import KernelCall, forward_calls
from tensorlab.trains.passes import FixedPass, float_pass
from tensorlab.trains.scaling import Precision, Scale


class Linear:
    """A linear layer whose matrix is a tensor train. It starts from random cores.

    `layer(x)` is `x @ layer.matrix().T + layer.bias`, but never builds the matrix. It contracts `x`
    with the last core, and then with each earlier one. `inputs` and `outputs` are the factors of
    the matrix's two sizes, one for each core. `rank` is one number, or one for each bond between
    cores.

    With `fixed=True`, or a `tl.tt.Precision`, both passes run in fixed point, and `cores` are the
    float copies that training updates. There is then no second derivative, and NaN and infinity are
    refused. Each step has a shift in `layer.scales`, which is multiplied back into its result:

    - A step's first values set its shift.
    - After each batch, a peak above 0.9 votes up and one below 0.3 votes down. Three like votes in
      a row move the shift by one. Under `tl.no_grad()` nothing votes.
    - A batch that would overflow, or whose peak is below 0.075, is computed again with a shift of
      its own.
    - The shift comes after the accumulator, so it cannot keep that from overflowing. 32/11 holds a
      million products of size 1.
    """

    def __init__(
        self,
        inputs: Counts,
        outputs: Counts,
        rank: Counts,
        *,
        bias: bool = True,
        fixed: bool | Precision = False,
        seed: int | np.random.Generator | None = None,
        dtype: DTypeLike = float,
    ) -> None:
        inputs, outputs = checked_modes(inputs, outputs)
        if (dtype := promote([np.dtype(float)], dtype, "unsafe")).kind != "f":
            raise TensorlabError(f"A layer's dtype is one of floats, not {dtype}.")
        ranks, rng = bond_ranks(rank, len(inputs)), np.random.default_rng(seed)
        # A cell of the matrix sums prod(ranks) products, and should have the variance 1 / inputs.
        spread = (math.prod(inputs) * math.prod(ranks)) ** (-0.5 / len(inputs))
        shapes = zip(ranks, outputs, inputs, ranks[1:], strict=False)
        cores = [rng.normal(0, spread, shape).astype(dtype) for shape in shapes]
        self._adopt(cores, np.zeros(math.prod(outputs), dtype) if bias else None, fixed, rng)

    @classmethod
    def from_cores(
        cls,
        cores: Sequence[TensorLike],
        bias: TensorLike | None = None,
        *,
        fixed: bool | Precision = False,
        seed: int | np.random.Generator | None = None,
    ) -> Linear:
        """A layer with copies of these cores, such as `decompose` gives, and of this bias."""
        layer = cls.__new__(cls)
        layer._adopt(checked_cores(cores), bias, fixed, np.random.default_rng(seed))
        return layer

    def _adopt(
        self,
        cores: Sequence[TensorLike],
        bias: TensorLike | None,
        fixed: bool | Precision,
        rng: np.random.Generator,
    ) -> None:
        if not isinstance(fixed, bool | Precision):
            raise TensorlabError(f"fixed is True, False or a tl.tt.Precision, not {fixed!r}.")
        self.precision = (Precision() if fixed else None) if isinstance(fixed, bool) else fixed
        self.cores = [_parameter(core, f"G{k}") for k, core in enumerate(cores, 1)]
        self.bias = None if bias is None else _parameter(bias, "bias")
        if self.bias is not None and self.bias.shape != self.shape[:1]:
            raise TensorlabError(f"bias has shape {self.bias.shape}, for {self.shape[0]} outputs.")
        self.scales: dict[str, Scale] = defaultdict(Scale)  # of each step, once it has run
        self._rng = rng

    @property
    def outputs(self) -> tuple[int, ...]:
        return tuple(core.shape[1] for core in self.cores)

    @property
    def inputs(self) -> tuple[int, ...]:
        return tuple(core.shape[2] for core in self.cores)

    @property
    def ranks(self) -> tuple[int, ...]:
        """Of the bonds between the cores."""
        return tuple(core.shape[0] for core in self.cores[1:])

    @property
    def shape(self) -> tuple[int, int]:
        """Of the matrix."""
        return math.prod(self.outputs), math.prod(self.inputs)

    @property
    def parameters(self) -> list[Tensor]:
        """The Tensors that training updates: the cores, and any bias."""
        return [*self.cores, *([] if self.bias is None else [self.bias])]

    @property
    def size(self) -> int:
        """How many numbers training can change."""
        return sum(parameter.size for parameter in self.parameters)

    def matrix(self) -> Tensor:
        """The dense matrix that the cores stand for."""
        return as_tensor(rebuild(self.cores))

    def kernel_calls(self, rows: Size) -> list[KernelCall]:
        return cached(forward_calls, rows, *(core.shape for core in self.cores))

    def __call__(self, x: TensorLike) -> Tensor:
        x, (outputs, inputs) = as_tensor(x), self.shape
        if not x.ndim or agreed(x.sizes[-1], inputs) is None:
            raise TensorlabError(
                f"This layer has input modes {self.inputs}, so the last axis of x needs size "
                f"{inputs}, but x has shape {x.shape}."
            )
        calls, shape = self.kernel_calls(math.prod(x.sizes[:-1])), (*x.sizes[:-1], outputs)
        if self.precision is None or x.array is None:
            y = float_pass(x, calls, self.cores[::-1]).reshape(shape)
        elif (dtype := np.result_type(x.dtype, *(core.dtype for core in self.cores))).kind == "f":
            fixed = FixedPass(self.precision, self.scales, self._rng)
            y = fixed.leave(fixed.forward(x, calls, self.cores[::-1]).reshape(shape), dtype)
        else:
            raise TensorlabError(f"Fixed point holds real numbers, not {dtype}.")
        return y if self.bias is None else y + self.bias

    def __repr__(self) -> str:
        fixed = ", in fixed point" * bool(self.precision)
        modes = f"inputs={self.inputs}, outputs={self.outputs}, rank={self.ranks}"
        return f"Linear({modes}): {self.size:,} parameters{fixed}"


def _parameter(values: TensorLike, name: str) -> Tensor:
    array = as_tensor(values).numpy()
    return tensor(
        np.array(array, None if array.dtype.kind in "fc" else float, order="C"), True, name
    )
