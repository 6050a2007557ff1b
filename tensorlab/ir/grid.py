"""Many points of a nest at once, as arrays with one axis for each loop.

An array has size 1 along the loops that it does not depend on, so few are as large as the nest.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Access, Buffer, Const, Expr, Op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Nest
from tensorlab.ir.positions import position, source_of
from tensorlab.ir.regions import Box, Cell, around, length

MOST_CELLS = 2**22  # in any one array
MOST_POINTS = 2**31  # to search with matrix products
Window = Callable[[Buffer, Box], np.ndarray | None]  # the values in a box, if they are known

_NOT_IN_NUMPY: dict[str, Callable[..., np.ndarray]] = {
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "detach": lambda x: x,
    "fma": lambda x, y, z: x * y + z,
    "erf": lambda x: np.vectorize(math.erf, otypes=[x.dtype])(x),
}


@dataclass(frozen=True, eq=False)
class Cells:
    """Some cells of a tensor: a box, and which in it. An axis of size 1 holds for all the box."""

    box: Box
    chosen: np.ndarray

    @staticmethod
    def of(box: Box) -> Cells:
        return Cells(box, np.ones([1] * len(box), bool))

    def __contains__(self, cell: Cell) -> bool:
        return all(map(range.__contains__, self.box, cell)) and self._holds(cell)

    def __iter__(self) -> Iterator[Cell]:
        return (cell for cell in itertools.product(*self.box) if self._holds(cell))

    def _holds(self, cell: Cell) -> bool:
        sides = zip(cell, self.box, self.chosen.shape, strict=True)
        return bool(self.chosen[tuple((at - side.start) % size for at, side, size in sides)])

    @property
    def count(self) -> int:
        return int(self.chosen.sum()) * math.prod(map(length, self.box)) // self.chosen.size

    def within(self, box: Box) -> np.ndarray:
        """For each cell of any box, whether it is one of these."""
        return np.broadcast_to(self.over(box), tuple(map(length, box)))

    def __or__(self, other: Cells) -> Cells:
        box = around(self.box, other.box)
        return Cells(box, np.logical_or(*fitting(self.over(box), other.over(box))))

    def without(self, other: Cells) -> Cells | None:
        ours, theirs = fitting(self.chosen, other.over(self.box))
        return Cells(self.box, ours & ~theirs).trimmed()

    def trimmed(self) -> Cells | None:
        """In the smallest box. None if there are no cells."""
        if not (all(self.box) and self.chosen.any()):
            return None
        box, chosen = list(self.box), self.chosen
        for axis in (n for n, size in enumerate(chosen.shape) if size > 1):
            used = np.flatnonzero(np.moveaxis(chosen, axis, 0).reshape(len(box[axis]), -1).any(1))
            box[axis] = box[axis][used[0] : used[-1] + 1]
            chosen = chosen.take(np.arange(used[0], used[-1] + 1), axis)
        return Cells.of(tuple(box)) if chosen.all() else Cells(tuple(box), chosen)

    def over(self, box: Box) -> np.ndarray:
        """As `within`, but with size 1 along an axis on which nothing changes."""
        chosen = self.chosen
        for axis, (own, new) in enumerate(zip(self.box, box, strict=True)):
            inside = own.start <= new.start and new.stop <= own.stop
            if not (inside and chosen.shape[axis] == 1):
                check_size((chosen.size // chosen.shape[axis], length(new)))
                places = np.arange(new.start - own.start, new.stop - own.start)
                held = ((places >= 0) & (places < length(own))).reshape(_along(axis, len(box)))
                chosen = chosen.take(places, axis, mode="clip") & held
        return chosen


class Grid:
    """The points of a nest at which each loop has a value in its range."""

    def __init__(
        self,
        nest: Nest,
        window: Window,
        ranges: Mapping[str, range] = {},
        held: Container[Buffer] = (),
    ) -> None:
        """The buffers that are `held` are in memory, so their windows can be of any size."""
        self.nest, self.window, self.held = nest, window, held
        self.ranges = {label: ranges.get(label, range(size)) for label, size in nest.loops}
        self.axes = [label for label, values in self.ranges.items() if length(values) > 1]
        self._labels: dict[str, np.ndarray] = {}
        self._indices: dict[Index, np.ndarray] = {}

    def constant(self, value: object, dtype: np.dtype | None = None) -> np.ndarray:
        return np.array(value, dtype, ndmin=len(self.axes))

    def value(self, expr: Expr) -> np.ndarray | None:
        """At every point. None if it is not known."""
        if isinstance(expr, Op):
            args = [x for x in map(self.value, expr.args) if x is not None]
            known = len(args) == len(expr.args) and takes_arrays(expr.name)
            return applied(expr.name, args) if known else None
        if isinstance(expr, Access):
            box = self.box(expr)
            if not all(box):  # it is all padding
                return self.constant(0, expr.buffer.dtype)
            check_size(() if expr.buffer in self.held else map(length, box))
            values = self.window(expr.buffer, box)
            return None if values is None else self.gathered(values, box, expr)
        if isinstance(expr, Const):
            return self.constant(expr.value, expr.dtype)
        return self.index(expr) if isinstance(expr, Index) else None

    def index(self, index: Index) -> np.ndarray:
        if index not in self._indices:
            terms = fitting(*(times * self._label(label) for label, times in index.terms))
            self._indices[index] = sum(terms, self.constant(index.offset, POSITION))
        return self._indices[index]

    def holds(self, guard: Guard) -> np.ndarray:
        at = self.index(guard.position)
        return (at >= 0) & (at < guard.size)

    def box(self, access: Access) -> Box:
        """Round the cells of the access, without the padding."""
        places = zip(map(self._span, access.axes), access.buffer.shape, strict=True)
        return tuple(range(max(0, at.start), min(size, at.stop)) for at, size in places)

    def _span(self, index: Index) -> range:
        if values := self.ranges.get(index.plain or ""):
            check_size([length(values)])
            return values
        at = self.index(index)
        return range(at.min(), at.max() + 1)

    def axes_of(self, access: Access, box: Box) -> list[int] | None:
        """If each long side of the box is just what one loop runs through: those loops' axes.

        An array over the box is then one over the grid, transposed, and needs no index for a cell.
        """
        sides = [(x.plain or "", side) for x, side in zip(access.axes, box, strict=True)]
        long = [(label, side) for label, side in sides if length(side) != 1]
        if not all(side and self.ranges.get(label) == side for label, side in long):
            return None
        axes = [self.axes.index(label) for label, _ in long]
        return axes if len({*axes}) == len(axes) else None

    def gathered(self, array: np.ndarray, box: Box, access: Access) -> np.ndarray:
        """From an array over a box, the cell of the access, or the nearest that it has."""
        axes, whole = self.axes_of(access, box), array.shape == tuple(map(length, box))
        if axes is not None and whole:
            check_size(array.shape)
            sizes = dict(zip(axes, (array := array.squeeze()).shape, strict=True))
            turned = array.transpose(sorted(range(len(axes)), key=axes.__getitem__))
            return np.asarray(turned, order="C").reshape(
                [sizes.get(axis, 1) for axis in range(len(self.axes))]
            )
        places = (
            np.minimum(np.maximum(self.index(axis) - cells.start, 0), size - 1)
            if size > 1
            else self.constant(0)
            for axis, cells, size in zip(access.axes, box, array.shape, strict=True)
        )
        return np.asarray(array[None][fitting(self.constant(0), *places)], array.dtype)

    def among(self, cells: Cells, access: Access) -> list[np.ndarray]:
        """Tests that all hold where the access is one of the cells."""
        edges = zip(access.axes, cells.box, strict=True)
        inside = [self.holds(Guard(axis - side.start, length(side))) for axis, side in edges]
        return [*inside, self.gathered(cells.chosen, cells.box, access)]

    def cells(self, access: Access, tests: Iterable[np.ndarray]) -> Cells | None:
        """Those of the access, at the points where all the tests hold."""
        tests = [test for test in tests if not test.all()]
        if not all(test.any() for test in tests) or not all(box := self.box(access)):
            return None
        found = self._somewhere(tests, self.nest.behind(access.labels))
        shape, places = self.places(access, box, found)
        chosen = np.zeros(shape, bool)
        found, *places = np.broadcast_arrays(*fitting(found, *places))
        chosen[None][(np.zeros(found.sum(), int), *(at[found] for at in places))] = True
        return Cells(box, chosen).trimmed()

    def places(
        self, access: Access, box: Box, values: np.ndarray
    ) -> tuple[list[int], list[np.ndarray]]:
        """The shape of an array over the box that can hold the values, and each one's place.

        It has size 1 along an axis that a loop runs through without changing anything.
        """
        behind = [self.nest.behind(axis.labels) for axis in access.axes]
        varies = {label for label, size in zip(self.axes, values.shape, strict=True) if size > 1}
        shape, places = [], []
        for axis, side in zip(access.axes, box, strict=True):
            label = axis.plain or ""
            alone = sum(label in labels for labels in behind) == 1 and label not in varies
            even = alone and self.ranges.get(label) == side
            shape.append(1 if even else length(side))
            places.append(self.constant(0) if even else self.index(axis) - side.start)
        check_size(shape)
        return shape, places

    def _somewhere(self, tests: Sequence[np.ndarray], kept: set[str]) -> np.ndarray:
        """Whether all the tests hold for some values of the other loops. That is an einsum."""
        if not tests:
            return self.constant(True)
        shape = np.broadcast_shapes(*(test.shape for test in tests))
        check_size(shape, MOST_POINTS)
        result = [size if x in kept else 1 for x, size in zip(self.axes, shape, strict=True)]
        check_size(result)
        used = [axis for axis, size in enumerate(shape) if size > 1]

        def labels(sizes: Sequence[int]) -> list[int]:
            return [n for n, axis in enumerate(used) if sizes[axis] > 1]

        pairs = (x for test in tests for x in (test.squeeze().astype("f4"), labels(test.shape)))
        counts = np.einsum(*pairs, labels(result), optimize=math.prod(shape) > 10_000)
        return np.reshape(counts > 0, result)

    def _label(self, label: str) -> np.ndarray:
        if label not in self._labels and label in self.ranges:
            check_size([length(values := self.ranges[label])])
            shape = [-1 if x == label else 1 for x in self.axes]
            self._labels[label] = np.arange(values.start, values.stop, dtype=POSITION).reshape(
                shape
            )
        elif label not in self._labels:
            self._labels[label] = self._looked_up(label)
        return self._labels[label]

    def guards_before(self, label: str) -> list[np.ndarray]:
        """Those that can be tested before this label is looked up."""
        labels = list(self.nest.sizes)
        known = set(labels[: labels.index(label)])
        return [self.holds(x) for x in self.nest.guards if known.issuperset(x.position.labels)]

    def _looked_up(self, label: str) -> np.ndarray:
        lookup = next(x for x in self.nest.lookups if x.label == label)
        if (found := self.value(lookup.value)) is None:
            raise TensorlabError(
                f"That depends on the values of {source_of(lookup)}, which are unknown."
            )
        if (wrong := (found < -lookup.size) | (found >= lookup.size)).any():
            wrong = applied("multiply", [wrong, *self.guards_before(label)])
            for value in np.broadcast_to(found, wrong.shape)[wrong][:1]:
                position(value, lookup.size, source_of(lookup))
        return np.asarray(found.astype(np.int64) % max(lookup.size, 1))


def takes_arrays(name: str) -> bool:
    return name in _NOT_IN_NUMPY or hasattr(np, name)


def applied(name: str, args: Sequence[np.ndarray]) -> np.ndarray:
    """An operator on whole arrays."""
    function = _NOT_IN_NUMPY.get(name) or getattr(np, name)
    first, *others = fitting(*args)
    with np.errstate(all="ignore"):
        while name in ("add", "multiply") and len(others) != 1:
            if not others:
                return first
            first = function(first, others.pop(0))
        return np.asarray(function(first, *others))


def fitting(*arrays: np.ndarray) -> tuple[np.ndarray, ...]:
    """The arrays, if what they broadcast to is not too large."""
    check_size(map(max, zip(*[array.shape for array in arrays], strict=True)))
    return arrays


def check_size(shape: Iterable[int], most: int = MOST_CELLS) -> None:
    if math.prod(shape) > most:
        raise TensorlabError("The tensors are too large to follow cell by cell.")


def _along(axis: int, rank: int) -> list[int]:
    return [-1 if n == axis else 1 for n in range(rank)]
