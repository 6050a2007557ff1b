"""Every tensor of a program from one pass in NumPy, for the pictures that show them all."""

import math
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.explain.values import Values, operand_window
from tensorlab.ir.dtypes import widest
from tensorlab.ir.expression import Buffer, Const, Expr, Op, dtype_of, factors, labels_of, op
from tensorlab.ir.grid import MOST_CELLS, Grid
from tensorlab.ir.layout import Layout, sliced
from tensorlab.ir.nest import Nest, edges, replaces_cells
from tensorlab.ir.reducer import EXTREMES, JOINS, SUM, neutral
from tensorlab.ir.regions import Box, whole

MOST_TERMS = 50_000_000  # over all the stages: about a second
LARGE_PRODUCT = 1_000_000  # terms; a larger one goes to BLAS, which takes many in the time of one
BLAS_SPEED = 200


class AllValues(Values):
    """What is too large for the pass is still computed where it is looked at."""

    def __init__(
        self, operation: Operation, most_terms: int = MOST_TERMS, large: int = LARGE_PRODUCT
    ) -> None:
        super().__init__(operation)
        self.most_terms, self.large = most_terms, large

    def window(self, buffer: Buffer, box: Box, stages: int | None = None) -> np.ndarray | None:
        at_the_end = stages in (None, len(self.operation.program.stages))
        if at_the_end and buffer not in self._operands and buffer in self.arrays:
            return _part(self.arrays[buffer], box)
        return super().window(buffer, box, stages)

    @cached_property
    def arrays(self) -> dict[Buffer, np.ndarray]:
        arrays: dict[Buffer, np.ndarray] = {}
        writers: dict[Buffer, list[Nest]] = {}

        def window(buffer: Buffer, box: Box) -> np.ndarray | None:
            if buffer in self._operands:
                values = operand_window(self._operands[buffer], box)
                return None if values is None else values.astype(buffer.dtype, copy=False)
            return _part(arrays[buffer], box) if buffer in arrays else None

        room = self.most_terms
        held = {buffer for buffer, x in self._operands.items() if isinstance(x, np.ndarray)}
        for nest in self.operation.program.stages:
            buffer = nest.result.buffer
            before, earlier = arrays.pop(buffer, None), writers.setdefault(buffer, [])
            product, work = _is_large_product(nest, self.large), work_of(nest, self.large)
            small = 0 < work <= room and buffer.size <= MOST_CELLS
            numbers = all(x.dtype.kind in "biufc" for x in nest.buffers)
            known = not earlier or (before is not None and not replaces_cells(nest, earlier))
            earlier.append(nest)
            if small and numbers and known:
                room -= work
                # A look-up may be out of range, or a power of whole numbers negative.
                with suppress(TensorlabError, ValueError), np.errstate(all="ignore"):
                    grid = Grid(nest, window, held=held)
                    if (
                        after := (_contracted if product else _in_blocks)(grid, before)
                    ) is not None:
                        arrays[buffer] = after
        return arrays


def _factors(body: Expr) -> list[Expr]:
    if isinstance(body, Op) and body.name == "divide":
        return [*_factors(body.args[0]), op("divide", Const(1, dtype_of(body)), body.args[1])]
    return list(factors(body, "multiply"))


def _cells(nest: Nest, factor: Expr) -> int:
    return math.prod(size for x, size in nest.loops if x in nest.behind(labels_of(factor)))


def _is_large_product(nest: Nest, large: int) -> bool:
    sums = nest.reducer == SUM and nest.one_to_one and nest.dtype.kind in "fc"
    if not sums or nest.terms <= large or len(nest.loops) > 26:
        return False
    parts = _factors(nest.body)
    every = nest.behind([x for part in parts for x in labels_of(part)]) >= dict(nest.summed).keys()
    small = all(_cells(nest, x) <= min(MOST_CELLS, nest.terms // 2) for x in parts)
    return every and small and not {*edges(nest.result)} & {*nest.guards}


def work_of(nest: Nest, large: int) -> int:
    """In plain terms, which take about as long."""
    if not _is_large_product(nest, large):
        return nest.terms
    gathered = sum(_cells(nest, factor) for factor in _factors(nest.body))
    return nest.terms // BLAS_SPEED + gathered // 4


def _contracted(grid: Grid, before: np.ndarray | None) -> np.ndarray | None:
    """One np.einsum of the factors. A guard is one more, which is 0 on the padding."""
    nest, buffer, operands = grid.nest, grid.nest.result.buffer, list[Any]()
    for array in (*map(grid.value, _factors(nest.body)), *map(grid.holds, nest.guards)):
        if array is None:
            return None
        operands += [array.squeeze(), [n for n, size in enumerate(array.shape) if size > 1]]
    kept = [n for n, label in enumerate(grid.axes) if label in nest.result.labels]
    totals = np.einsum(*operands, kept, optimize=True)
    axes = grid.axes_of(nest.result, whole(buffer.shape))
    if axes and nest.covers_result and not nest.accumulate:
        turned = totals.transpose([kept.index(axis) for axis in axes])
        return turned.astype(buffer.dtype, "C").reshape(buffer.shape)
    cells = grid.index(Layout.dense(buffer.shape).address(nest.result.axes))
    values = np.zeros(buffer.size, buffer.dtype) if before is None else before.flatten()
    values[cells.squeeze()] = totals + values[cells.squeeze()] if nest.accumulate else totals
    return values.reshape(buffer.shape)


def _in_blocks(grid: Grid, before: np.ndarray | None) -> np.ndarray | None:
    """A nest that is too large for one array runs a few values of a kept loop at a time."""
    if (nest := grid.nest).terms <= MOST_CELLS:
        return _ran(grid, before)
    label, size = max(nest.kept, key=lambda loop: loop.size, default=("", 1))
    step = MOST_CELLS // (nest.terms // size)
    if not step or nest.reducer.position or not nest.one_to_one:
        return None
    for start in range(0, size, step):
        block = {label: range(start, min(start + step, size))}
        if (before := _ran(Grid(nest, grid.window, block, grid.held), before)) is None:
            break
    return before


def _ran(grid: Grid, before: np.ndarray | None) -> np.ndarray | None:
    """The nest's buffer once it has run. None if NumPy cannot say."""
    nest, reducer, buffer = grid.nest, grid.nest.reducer, grid.nest.result.buffer
    plain = not (reducer.finish or reducer.narrow) and (reducer.name == "sum" or not nest.guards)
    terms = grid.value(nest.body) if plain else None
    positions = grid.value(reducer.position) if reducer.position else grid.constant(0)
    if terms is None or positions is None:
        return None
    shape = [len(grid.ranges[label]) for label in grid.axes]
    dtype = widest(terms.dtype) if terms.dtype.kind in "fc" else terms.dtype
    name = EXTREMES.get(reducer.name, reducer.name)
    join = getattr(np, JOINS.get(name, "logaddexp"))
    start = neutral(name if name in JOINS else "max", dtype).value
    if nest.covers_result and not (nest.guards or nest.accumulate or reducer.position):
        axes = grid.axes_of(nest.result, whole(buffer.shape))
        if axes:  # with a row for each term, NumPy joins them in the order of the loops
            others = [axis for axis in range(len(shape)) if axis not in axes]
            rows = np.broadcast_to(terms, shape).transpose(others + axes).astype(dtype, "C")
            totals = join.reduce(rows.reshape(-1, buffer.size), 0, dtype, initial=start)
            return totals.astype(buffer.dtype).reshape(buffer.shape)
    tests = [grid.holds(guard) for guard in nest.guards]
    visits = np.broadcast_to(np.all(np.broadcast_arrays(*tests), 0), shape) if tests else None

    def listed(array: np.ndarray) -> np.ndarray:
        array = array if [*array.shape] == shape else np.broadcast_to(array, shape)
        return array.ravel() if visits is None else array[visits]

    cells, terms = (
        listed(grid.index(Layout.dense(buffer.shape).address(nest.result.axes))),
        listed(terms).astype(dtype),
    )
    values = (
        np.zeros(buffer.size, terms.dtype) if before is None else before.astype(terms.dtype).ravel()
    )
    if not nest.accumulate:
        values[cells] = start
    join.at(values, cells, terms)
    if reducer.position:
        wins = (terms == values[cells]) | (terms != terms)
        values = np.zeros(buffer.size, buffer.dtype)
        values[cells] = np.iinfo(buffer.dtype).max
        np.minimum.at(values, cells[wins], listed(positions)[wins])
    return values.astype(buffer.dtype).reshape(buffer.shape)


def _part(array: np.ndarray, box: Box) -> np.ndarray:
    return sliced(array, (slice(side.start, side.stop) for side in box))
