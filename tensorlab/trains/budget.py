"""A tensor-train layer beside the dense layer that it replaces."""

import math
from dataclasses import dataclass

from tensorlab.call.operation import Operation, bind_call
from tensorlab.call.options import Options
from tensorlab.trains.layer import Linear
from tensorlab.trains.passes import KERNELS
from tensorlab.transforms.tiling import ceil_div


@dataclass(frozen=True)
class Budget:
    parameters: int
    bytes: int
    forward: int  # FLOPs
    backward: int  # for the gradients of the input and of the weights


@dataclass(frozen=True)
class LayerStep:
    name: str  # as in `layer.scales`
    kernel: str
    shapes: tuple[tuple[int, ...], tuple[int, ...]]
    flops: int
    shift: int | None

    @property
    def spec(self) -> str:
        return KERNELS[self.kernel]


def steps_of(layer: Linear, batch: int) -> list[LayerStep]:
    """Forward, and then backward. Each forward step has two gradients, which cost as much as it."""
    forward, backward = [], list[LayerStep]()

    def step(name: str, kernel: str, *shapes: tuple[int, ...]) -> LayerStep:
        shift = layer.scales[name].shift if name in layer.scales else None
        return LayerStep(name, kernel, (shapes[0], shapes[1]), 2 * a * b * c * d, shift)

    for contraction in layer.contractions(batch):
        name, (a, b, c, d) = contraction.name, contraction[2:]
        forward.append(step(name, contraction.kernel, *contraction.shapes))
        backward[:0] = [
            step(f"{name} back", "middle", (a, d, c), (1, d, b)),
            step(f"{name} gradient", "last", (d, a, c), (a, b, c)),
        ]
    return forward + backward


def budgets(layer: Linear, batch: int) -> tuple[Budget, Budget]:
    """Of the train, and of a dense layer in floats. Neither's FLOPs count the bias."""
    itemsize, cells = layer.cores[0].dtype.itemsize, math.prod(layer.shape)
    weights = sum(core.size for core in layer.cores)
    bits = layer.precision.weights.bits if layer.precision else 8 * itemsize
    biases, flops = layer.size - weights, sum(x.flops for x in steps_of(layer, batch)) // 3
    return (
        Budget(layer.size, ceil_div(weights * bits, 8) + biases * itemsize, flops, 2 * flops),
        Budget(cells + biases, (cells + biases) * itemsize, 2 * batch * cells, 4 * batch * cells),
    )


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
