"""Random einsums, and their values and gradients by brute force. Nothing here uses tensorlab."""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st

DTYPES = [
    *("bool", "int8", "uint8", "int32", "int64", "uint64"),
    *("float16", "float32", "float64", "complex64", "complex128"),
]


@dataclass
class Axis:
    text: str
    size: int
    steps: dict  # label to coefficient
    offset: int = 0

    def at(self, point):
        return self.offset + sum(step * point[label] for label, step in self.steps.items())


@dataclass
class Problem:
    spec: str
    sizes: dict
    operands: list  # the axes of each
    result: list
    arrays: list
    reduce: str = "sum"
    combine: str = "multiply"

    @property
    def options(self):
        return {"sizes": self.sizes, "reduce": self.reduce, "combine": self.combine}

    @property
    def shape(self):
        return tuple(axis.size for axis in self.result)

    def terms(self):
        """The cell of the result and of each operand, for every term, in C order of the labels."""
        for values in itertools.product(*map(range, self.sizes.values())):
            point = dict(zip(self.sizes, values, strict=True))
            tensors = (self.result, *self.operands)
            cells = [tuple(axis.at(point) for axis in axes) for axes in tensors]
            pairs = zip(itertools.chain(*cells), itertools.chain(*tensors), strict=True)
            if all(0 <= position < axis.size for position, axis in pairs):
                yield cells

    def term(self, cells):
        values = [array[cell].item() for array, cell in zip(self.arrays, cells, strict=True)]
        return math.prod(values) if self.combine == "multiply" else sum(values)

    def value(self):
        """The result, and which of its cells any term reached."""
        found = {}
        for cell, *cells in self.terms():
            found.setdefault(cell, []).append(self.term(cells))
        dtype = self.arrays[0].dtype
        result, reached = np.zeros(self.shape, dtype), np.zeros(self.shape, bool)
        for cell, terms in found.items():
            if dtype.kind in "biu":
                terms = [np.array(term).astype(dtype).item() for term in terms]
            total = {"sum": sum, "max": max, "min": min}[self.reduce](terms)
            result[cell], reached[cell] = np.array(total).astype(dtype), True
        return result, reached

    def gradient(self, position, cotangent):
        terms = list(self.terms())
        if self.reduce != "sum":
            by_cell = {}
            for term in terms:
                by_cell.setdefault(term[0], []).append(term)
            first_best = {"max": max, "min": min}[self.reduce]
            terms = [first_best(x, key=lambda term: self.term(term[1:])) for x in by_cell.values()]
        gradient = np.zeros(self.arrays[position].shape, cotangent.dtype)
        for cell, *cells in terms:
            others = [self.arrays[n][at] for n, at in enumerate(cells) if n != position]
            factor = np.conj(math.prod(others)) if self.combine == "multiply" else 1
            gradient[cells[position]] += cotangent[cell] * factor
        return gradient


def values(rng, shape, dtype):
    """Small whole numbers, so that every order of summing gives the same bits."""
    dtype = np.dtype(dtype)
    low, high = {"b": (0, 2), "u": (0, 12), "i": (-12, 12)}.get(dtype.kind, (-2, 3))
    array = np.asarray(rng.integers(low, high, shape))
    if dtype.kind == "c":
        array = np.asarray(array + 1j * rng.integers(low, high, shape))
    return array.astype(dtype)


def scrambled(rng, array):
    """The same values with permuted, reversed and gapped strides."""
    order = rng.permutation(array.ndim)
    steps = rng.choice([1, 1, 1, -1, 2], array.ndim)
    room = np.zeros([array.shape[axis] * abs(steps[axis]) for axis in order], array.dtype)
    view = room.transpose(np.argsort(order))[(*(slice(None, None, n) for n in steps), ...)]
    view[...] = array
    return view


@st.composite
def _axis(draw, sizes, kinds, is_result):
    kind = draw(st.sampled_from(kinds))
    a, b = (draw(st.sampled_from(list(sizes))) for _ in range(2))
    s, d, c = draw(st.integers(1, 3)), draw(st.integers(1, 3)), draw(st.integers(0, 2))
    if kind == "fixed":
        return Axis(str(c), c + 1, {}, c)
    if kind == "group" and a != b:
        return Axis(f"({a} {b})", sizes[a] * sizes[b], {a: sizes[b], b: 1})
    if kind == "window" and a != b and sizes[a] and sizes[b]:
        reach = s * (sizes[a] - 1) + d * (sizes[b] - 1) + c
        unread = 0 if is_result else draw(st.integers(0, 1))
        return Axis(f"{s}*{a}+{d}*{b}+{c}", reach + 1 + unread, {a: s, b: d}, c)
    if kind == "padded" and a != b and sizes[a] and sizes[b]:
        span = d * (sizes[b] - 1) + 1
        return Axis(f"{s}*{a}=+{d}*{b}", s * sizes[a], {a: s, b: d}, -(span // 2))
    return Axis(a, sizes[a], {a: 1})


@st.composite
def problems(draw, dtypes=DTYPES, largest=4, labels=4, operands=(1, 3), fancy=True):
    dtype = np.dtype(draw(st.sampled_from(dtypes)))
    reduce = draw(st.sampled_from(["sum"] * 3 + ["max", "min"] * (fancy and dtype.kind != "c")))
    combine = draw(st.sampled_from(["multiply"] * 3 + ["add"] * fancy))
    choices = [*range(2, largest + 1)] * 4 + [1] * 2 + [0] * (reduce == "sum")
    sizes = {label: draw(st.sampled_from(choices)) for label in "ijklmn"[:labels]}
    in_rows = fancy and draw(st.integers(0, 3)) == 0
    kinds = ["label"] * 5 + fancy * ["fixed", *(["padded"] * 2 if in_rows else ["group", "window"])]
    tensors = [
        draw(st.lists(_axis(sizes, kinds, is_result), max_size=3))
        for is_result in [False] * draw(st.integers(*operands)) + [True]
    ]
    *reads, result = tensors
    for axes in reads[1:]:  # stretch an axis whose label the first operand has in full
        plain = [axis.text for axis in axes]
        known = {axis.text for axis in reads[0]} & sizes.keys()
        if plain and plain[0] in known and plain[0] not in plain[1:] and draw(st.booleans()):
            axes[0] = Axis(plain[0], 1, {plain[0]: 0})
    used = (label for axes in (result, *reads) for axis in axes for label in axis.steps)
    sizes = {label: sizes[label] for label in used}

    *texts, result_text = (", ".join(axis.text for axis in axes) for axes in tensors)
    if in_rows:
        spec = f"{'; '.join(texts)} => {result_text}"
    else:
        spec = f"R[{result_text}] = " + " * ".join(map("{}[{}]".format, "ABC", texts))
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    arrays = [scrambled(rng, values(rng, [axis.size for axis in axes], dtype)) for axes in reads]
    return Problem(spec, sizes, reads, result, arrays, reduce, combine)


def assert_solves(result, problem):
    expected, reached = problem.value()
    result = np.asarray(result)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    if problem.reduce != "sum":  # the max of no terms has tests of its own
        result = np.where(reached, result, expected)
    np.testing.assert_array_equal(result, expected)


@st.composite
def contractions(draw, extents=(2, 3, 4, 8, 12, 13, 16), most=12_000, dtypes=("float32",)):
    """Two operands with any mix of batch, row, column and depth labels, in any order.
    Some also sum a label that only one of them has."""
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    homes = {"a": "LO", "b": "RO", "c": "LR"}
    homes |= {label: rng.choice(["LO", "RO", "LR", "LRO"]) for label in "def"[: rng.integers(4)]}
    homes |= {label: home for label, home in zip("gh", "LR", strict=True) if rng.random() < 0.15}
    sizes = {label: int(rng.choice(extents)) for label in homes}
    while np.prod(list(sizes.values())) > most:
        sizes[rng.choice(list(sizes))] = 2
    left, right, out = (
        "".join(rng.permutation([x for x in homes if t in homes[x]])) for t in "LRO"
    )
    dtype = rng.choice(dtypes)
    arrays = [values(rng, [sizes[x] for x in term], dtype) for term in (left, right)]
    if rng.random() < 0.25:
        arrays = [scrambled(rng, array) for array in arrays]
    return f"{left},{right}->{out}", arrays
