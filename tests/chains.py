"""Random chains of stages, and their derivatives by dual numbers. Nothing here uses tensorlab."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
from hypothesis import strategies as st


@dataclass
class Dual:
    """A number and its derivative along one direction. Each part can be a Dual again."""

    value: object
    slope: object

    def __add__(self, other):
        return Dual(self.value + other.value, self.slope + other.slope)

    def __mul__(self, other):
        return Dual(self.value * other.value, self.value * other.slope + self.slope * other.value)

    def __neg__(self):
        return Dual(-self.value, -self.slope)

    def __float__(self):
        return float(self.value)


def sin(x):
    return Dual(sin(x.value), cos(x.value) * x.slope) if isinstance(x, Dual) else math.sin(x)


def cos(x):
    return Dual(cos(x.value), -sin(x.value) * x.slope) if isinstance(x, Dual) else math.cos(x)


def exp(x):
    return Dual(exp(x.value), exp(x.value) * x.slope) if isinstance(x, Dual) else math.exp(x)


def log(x):
    return Dual(log(x.value), inverse(x.value) * x.slope) if isinstance(x, Dual) else math.log(x)


def inverse(x):
    if not isinstance(x, Dual):
        return 1 / x
    return Dual(value := inverse(x.value), -value * value * x.slope)


def logsumexp(terms):
    peak = max(terms, key=float)
    return peak + log(sum((exp(term + -peak) for term in terms), ZERO))


FUNCTIONS = {
    "add": lambda x, y: x + y,
    "multiply": lambda x, y: x * y,
    "subtract": lambda x, y: x + -y,
    "maximum": lambda x, y: max(x, y, key=float),
    "square": lambda x: x * x,
    "sin": sin,
    "cos": cos,
}
ZERO = Dual(Dual(0.0, 0.0), Dual(0.0, 0.0))
REDUCERS = {
    "max": lambda terms: max(terms, key=float),
    "logsumexp": logsumexp,
}


@dataclass
class Cell:
    tensor: str
    axes: list  # for each, a label, its step and an offset

    def at(self, point):
        return tuple(step * point[label] + offset for label, step, offset in self.axes)


@dataclass
class Stage:
    sizes: dict  # the labels of the result come first
    result: Cell
    body: object  # a Cell, or the name of a function and then its arguments
    kind: str  # a new tensor by "sum" or a reducer; "add" to the last one, or "replace" part of it
    lookups: dict = field(default_factory=dict)  # a label: its size, and a Cell or "//" or "%"

    def looked_up(self, point, tables):
        for label, (size, value) in self.lookups.items():
            if isinstance(value, Cell):
                point[label] = range(size)[tables[value.tensor][value.at(point)]]
            else:
                point[label] = divmod(point["k"], 2)[value == "%"]
        return point

    def term(self, body, point, tensors):
        if isinstance(body, Cell):
            return tensors[body.tensor][body.at(point)]
        return FUNCTIONS[body[0]](*(self.term(part, point, tensors) for part in body[1:]))


@dataclass
class Chain:
    shapes: dict  # of every tensor
    inputs: dict  # their arrays
    stages: list
    tables: dict = field(default_factory=dict)  # inputs that hold positions

    def derivatives(self, first, second):
        """The result, its slope along `first`, and that slope's own along `second`.

        A direction is the name of an input, and an array like it.
        """
        tensors = {name: np.full(shape, ZERO, object) for name, shape in self.shapes.items()}
        for name, array in self.inputs.items():
            for cell in np.ndindex(array.shape):
                one, other = (along[cell] if name == of else 0.0 for of, along in (first, second))
                tensors[name][cell] = Dual(Dual(array[cell], one), Dual(other, 0.0))
        for stage in self.stages:
            found, result = {}, tensors[stage.result.tensor]
            for values in itertools.product(*map(range, stage.sizes.values())):
                point = stage.looked_up(dict(zip(stage.sizes, values, strict=True)), self.tables)
                terms = found.setdefault(stage.result.at(point), [])
                terms.append(stage.term(stage.body, point, tensors))
            for cell, terms in found.items():
                start = result[cell] if stage.kind == "add" else ZERO
                result[cell] = (
                    REDUCERS[stage.kind](terms) if stage.kind in REDUCERS else sum(terms, start)
                )
        parts = (lambda x: x.value.value, lambda x: x.value.slope, lambda x: x.slope.slope)
        return [np.vectorize(part, [float])(result) for part in parts]


def _cell(rng, name, shape, sizes):
    axes = []
    for room in shape:
        label = str(rng.choice(list(sizes)))
        step = int(rng.choice([1, 1, 1, -1])) * (sizes[label] <= room)
        reach = abs(step) * (sizes[label] - 1)
        axes.append((label, step, int(rng.integers(room - reach)) + reach * (step < 0)))
    return Cell(name, axes)


def _body(rng, shapes, sizes, depth):
    if depth == 0 or rng.random() < 0.2:
        name = list(shapes)[-1] if rng.random() < 0.5 else str(rng.choice(list(shapes)))
        return _cell(rng, name, shapes[name], sizes)
    function = str(rng.choice([*FUNCTIONS, "multiply", "multiply"]))
    arity = 1 if function in ("square", "sin", "cos") else 2
    return function, *(_body(rng, shapes, sizes, depth - 1) for _ in range(arity))


def _lookups(rng, sizes, tables):
    """Labels p and q. The second can be looked up with the first."""
    lookups, sizes = {}, dict(sizes)
    for label in "pq"[: rng.integers(3)]:
        size, value = 2, str(rng.choice(["//", "%", "table", "table"]))
        if value == "table":
            size, name = int(rng.integers(1, 4)), f"ids{len(tables)}"
            tables[name] = rng.integers(-size, size, (3, 3)).astype(rng.choice(["int8", "int64"]))
            value = _cell(rng, name, (3, 3), sizes)
        lookups[label], sizes[label] = (size, value), size
    return lookups


@st.composite
def chains(draw, most=4, plain=True):
    """Every stage has labels of its own: i can be 2 long in one and 3 in the next.

    Unless it is `plain`, a chain also has look-ups, scatters and logsumexps.
    """
    tables = {}
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    shapes = {name: tuple(rng.integers(2, 5, rng.integers(3)).tolist()) for name in "XW"}
    inputs, stages = {name: rng.uniform(-1, 1, shape) for name, shape in shapes.items()}, []
    for number in range(draw(st.integers(1, most))):
        updates = ["add", "replace"] * bool(stages and stages[-1].kind not in REDUCERS)
        kind, readable = (
            str(rng.choice(["sum", "sum", "max", *updates, *["logsumexp"] * (not plain)])),
            dict(shapes),
        )
        sizes = {label: int(rng.integers(1, 4)) for label in "ijk"}
        if kind in updates:
            name, shape = readable.popitem()
            sizes |= {x: int(rng.integers(1, n + 1)) for x, n in zip("ij", shape, strict=False)}
        else:
            name, shape = f"T{number}", tuple(sizes.values())[: rng.integers(3)]
        starts = [int(rng.integers(n - sizes[x] + 1)) for x, n in zip("ij", shape, strict=False)]
        result = Cell(name, [(x, 1, start) for x, start in zip("ij", starts, strict=False)])
        lookups = {} if plain else _lookups(rng, sizes, tables)
        labels = sizes | {label: size for label, (size, _) in lookups.items()}
        if lookups and shape and labels["p"] <= shape[0] and rng.random() < 0.5:
            result.axes[0] = ("p", 1, 0)
        stages.append(Stage(sizes, result, _body(rng, readable, labels, 2), kind, lookups))
        shapes[name] = shape
    return Chain(shapes, inputs, stages, tables)
