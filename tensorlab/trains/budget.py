"""A tensor-train layer beside the dense layer that it replaces."""

import math
from dataclasses import dataclass

from tensorlab.call.bind_call import bind_call
from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.call.plan import Plan
from tensorlab.trains.kernel_calls import KernelCall, float_plan, gradients
from tensorlab.trains.linear import Linear
from tensorlab.transforms.tiling import ceil_div


@dataclass(frozen=True)
class LayerCost:
    parameters: int
    bytes: int
    forward: int  # FLOPs
    backward: int  # for the gradients of the input and of the weights


@dataclass(frozen=True)
class LayerStep(KernelCall):
    shift: int | None


def steps_of(layer: Linear, batch: int) -> list[LayerStep]:
    """Forward, and then backward."""
    forward = layer.kernel_calls(batch)
    calls = [*forward, *(back for call in reversed(forward) for back in call.backward)]
    shifts = {name: scale.shift for name, scale in layer.scales.items()}
    return [LayerStep(x.name, x.kernel, x.plan, shifts.get(x.name)) for x in calls]


def budgets(layer: Linear, batch: int) -> tuple[LayerCost, LayerCost]:
    """Of the train, and of a dense layer in floats. Neither's FLOPs count the bias."""
    itemsize, cells = layer.cores[0].dtype.itemsize, math.prod(layer.shape)
    weights = sum(core.size for core in layer.cores)
    bits = layer.precision.weights.bits if layer.precision else 8 * itemsize
    biases = layer.size - weights
    train = [call.plan for call in layer.kernel_calls(batch)]
    dense = [float_plan("bi,oi->bo", [(batch, layer.shape[1]), layer.shape])]
    return (
        LayerCost(layer.size, ceil_div(weights * bits, 8) + biases * itemsize, *_flops(train)),
        LayerCost(cells + biases, (cells + biases) * itemsize, *_flops(dense)),
    )


def _flops(forward: list[Plan]) -> tuple[int, int]:
    backward = [gradient for plan in forward for gradient in gradients(plan)]
    return sum(x.program.flops for x in forward), sum(x.program.flops for x in backward)


def network_of(layer: Linear, batch: int) -> Operation:
    """The whole layer as one einsum, contracted in the layer's own order."""
    numbers = range(1, len(layer.cores) + 1)
    cores = [
        {f"r{k - 1}": rank, f"m{k}": m, f"n{k}": n, f"r{k}": bond}
        for k, (rank, m, n, bond) in zip(numbers, (x.shape for x in layer.cores), strict=True)
    ]
    del cores[0]["r0"], cores[-1][f"r{numbers[-1]}"]
    x = {"b": batch} | {f"n{k}": n for k, n in zip(numbers, layer.inputs, strict=True)}
    spec = f"{', '.join(map(' '.join, [*cores, x]))} -> b {' '.join(f'm{k}' for k in numbers)}"
    pairs = zip(layer.cores, cores, strict=True)
    operands = [core.numpy().reshape(*sizes.values()) for core, sizes in pairs]
    path = [(k - 1, k) for k in reversed(numbers)]
    names = [*(f"G{k}" for k in numbers), "x", "y"]
    return bind_call(spec, [*operands, tuple(x.values())], Options(optimize=path), names)
