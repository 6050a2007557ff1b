"""Train a dense network, a tensor train, and the same train in fixed point, on 8 × 8 digits.

    python examples/digits.py                # writes digits.png
    python examples/digits.py --seeds 10     # and the spread over ten seeds
    python examples/digits.py --validation   # to try settings, with the held-out digits unseen

The digits are scikit-learn's copy of Optical Recognition of Handwritten Digits, by E. Alpaydin,
from the UCI Machine Learning Repository.
"""

import argparse
import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import tensorlab as tl

EPOCHS, BATCH, RATE, RANK = 20, 32, 0.03, 8
LAYERS = [((4, 4, 4), (4, 4, 8)), ((16, 8), (1, 10))]  # input and output modes: 64 → 128 → 10
KINDS = ("dense", "train in floats", "train in fixed point")
Digits = tuple[np.ndarray, np.ndarray]


def split(validation: bool) -> tuple[Digits, Digits]:
    """Digits to learn from, and others to be scored on. 30% are held out of every choice."""
    x, y = load_digits(return_X_y=True)
    x, x_scored, y, y_scored = train_test_split(
        x / 16, y, test_size=0.3, stratify=y, random_state=0
    )
    if validation:
        x, x_scored, y, y_scored = train_test_split(
            x, y, test_size=0.25, stratify=y, random_state=0
        )
    mean = x.mean(axis=0)
    return (x - mean, y), (x_scored - mean, y_scored)


def network(kind: str, rng: np.random.Generator) -> list[tl.tt.Linear]:
    """A train with one core is a dense layer."""
    modes = [(math.prod(n), math.prod(m)) for n, m in LAYERS] if kind == "dense" else LAYERS
    fixed = kind == "train in fixed point"
    seeds = rng.integers(2**32, size=len(modes))
    pairs = zip(modes, seeds, strict=True)
    return [tl.tt.Linear(n, m, RANK, fixed=fixed, seed=seed) for (n, m), seed in pairs]


def logits(layers: list[tl.tt.Linear], x: np.ndarray) -> tl.Tensor:
    return layers[1](tl.ops.relu(layers[0](x)))


def loss_gradient(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of the mean cross-entropy: the softmax, less 1 at the right class."""
    odds = np.exp(scores - scores.max(axis=1, keepdims=True))
    return (odds / odds.sum(axis=1, keepdims=True) - np.eye(10)[labels]) / len(labels)


class Adam:
    """It updates the float copies of the weights."""

    def __init__(self, parameters: list[tl.Tensor]) -> None:
        self.parameters, self.steps = parameters, 0
        self.moments = [np.zeros((2, *parameter.shape)) for parameter in parameters]

    def step(self, rate: float) -> None:
        self.steps += 1
        for parameter, (mean, square) in zip(self.parameters, self.moments, strict=True):
            grad, parameter.grad = np.asarray(parameter.grad), None
            mean += 0.1 * (grad - mean)
            square += 0.001 * (grad**2 - square)
            size = np.sqrt(square / (1 - 0.999**self.steps)) + 1e-8
            parameter.numpy()[...] -= rate * mean / (1 - 0.9**self.steps) / size


@dataclass
class Run:
    layers: list[tl.tt.Linear]
    accuracy: list[float] = field(default_factory=list)  # after each epoch
    scales: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))  # each batch
    seconds: float = 0


def train(
    kind: str,
    learn: Digits,
    scored: Digits,
    seed: int,
    each_epoch: Callable[[], None] = lambda: None,
) -> Run:
    """With one seed, both trains start from the same cores and see the same batches."""
    started, rng, (x, y) = time.perf_counter(), np.random.default_rng(seed), learn
    run = Run(network(kind, rng))
    adam = Adam([parameter for layer in run.layers for parameter in layer.parameters])
    for epoch in range(EPOCHS):
        for batch in rng.permutation(len(x))[: len(x) // BATCH * BATCH].reshape(-1, BATCH):
            scores = logits(run.layers, x[batch])
            scores.backward(loss_gradient(scores.numpy(), y[batch]))
            adam.step(RATE * (1 - epoch / EPOCHS))
            for name, scale in run.layers[0].scales.items():
                run.scales[name].append((scale.shift, scale.peak))
        with tl.no_grad():
            guesses = logits(run.layers, scored[0]).numpy().argmax(axis=1)
        run.accuracy.append(float(np.mean(guesses == scored[1])))
        each_epoch()
    run.seconds = time.perf_counter() - started
    return run


def plot(runs: dict[str, Run], scored: str) -> Figure:
    figure = Figure(figsize=(13, 3.8), layout="constrained")
    accuracy, shifts, peaks = figure.subplots(1, 3)
    for kind, run in runs.items():
        accuracy.plot(range(1, EPOCHS + 1), 100 * np.array(run.accuracy), label=kind)
    accuracy.set(title=f"Accuracy on {scored} digits, %", xlabel="epoch", ylim=(85, 100))
    accuracy.locator_params(integer=True)
    for name, colour in ("G1", "C3"), ("G1 weights", "C4"), ("output gradient", "C9"):
        shift, peak = np.transpose(runs[KINDS[-1]].scales[name])
        shifts.plot(shift, colour, drawstyle="steps-post", label=name)
        peaks.plot(peak, ".", color=colour, markersize=2)
    shifts.set(title="Shifts in the first fixed-point layer", xlabel="batch")
    shifts.locator_params(integer=True)
    peaks.axhspan(0.3, 0.9, color="0.9", zorder=0)
    peaks.set(title="Their peaks: one outside the band is a vote", xlabel="batch")
    peaks.set_yscale("log", base=2)
    accuracy.legend(loc="lower right")
    shifts.legend(loc="lower left")
    return figure


def table(runs: list[dict[str, Run]], scored: str) -> Table:
    rows = Table("network", "parameters", "bytes", f"{scored} accuracy", "seconds", box=None)
    for kind, first in runs[0].items():
        finals = [100 * each[kind].accuracy[-1] for each in runs]
        spread = f" ({min(finals):.1f} to {max(finals):.1f})" * (len(runs) > 1)
        budgets = [tl.explain(layer).train for layer in first.layers]
        size, memory = sum(x.parameters for x in budgets), sum(x.bytes for x in budgets)
        mean = f"{np.mean(finals):.1f}%{spread}"
        rows.add_row(kind, f"{size:,}", f"{memory:,}", mean, f"{first.seconds:.1f}")
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=1, help="how many times to train each network")
    parser.add_argument("--validation", action="store_true", help="leave the held-out digits alone")
    parser.add_argument("--plot", default="digits.png", help="where to save the first seed's plots")
    options, console = parser.parse_args(), Console()
    if options.seeds < 1:
        parser.error("--seeds is at least 1")
    data, scored = split(options.validation), "validation" if options.validation else "held-out"
    with Progress(console=console, transient=True) as progress:
        task = progress.add_task("Training", total=options.seeds * len(KINDS) * EPOCHS)
        runs = [
            {kind: train(kind, *data, seed, lambda: progress.advance(task)) for kind in KINDS}
            for seed in range(options.seeds)
        ]
    console.print(table(runs, scored))
    gaps = [100 * (x[KINDS[1]].accuracy[-1] - x[KINDS[2]].accuracy[-1]) for x in runs]
    console.print(f"Fixed point is at most {max(*gaps, 0):.1f} points behind floating point.")
    plot(runs[0], scored).savefig(options.plot, dpi=110)
    console.print(f"The plots are in {options.plot}.", markup=False)


if __name__ == "__main__":
    main()
