"""What positions alone decide: the cells that a mask makes constant, and the reads that it drops.

The program is run with NaN, meaning "it depends", for every input. A NaN does not get past the
branch that `where` leaves, a factor of 0, or an infinity that is added to it.
"""

from collections.abc import Iterator

import numpy as np

from tensorlab.ir.expression import Access, Buffer, Const, Expr, Op, dtype_of, leaves
from tensorlab.ir.grid import Cells, Grid, applied, check_size, fitting, takes_arrays
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest
from tensorlab.ir.program import Program
from tensorlab.ir.regions import whole

Tests = tuple[np.ndarray, ...]  # that all hold at the points where something counts


class Masks:
    def __init__(self, program: Program) -> None:
        self.constants: dict[Buffer, np.ndarray] = {}  # of the buffers that have any; else NaN
        self.masked: dict[Buffer, Cells] = {}  # of the buffers that have other cells too
        written: set[Buffer] = set()
        for nest in program.stages:
            buffer = nest.result.buffer
            before = self.constants.pop(buffer, np.nan if buffer in written else 0.0)
            if (values := self._after(nest, np.asarray(before))) is not None:
                self.constants[buffer] = values
            written.add(buffer)
        for buffer, values in self.constants.items():
            cells = Cells(whole(buffer.shape), ~np.isnan(values)).trimmed()
            if cells and cells.count < buffer.size:
                self.masked[buffer] = cells

    def reads(self, grid: Grid, expr: Expr, tests: Tests = ()) -> Iterator[tuple[Expr, Tests]]:
        """Each leaf of the expression, and where it counts."""
        if not isinstance(expr, Op):
            yield expr, tests
        elif expr.name == "where":
            test, yes, no = expr.args
            known = self.constant(grid, test)
            value = grid.value(test) if np.isnan(known).any() else known
            yield from self.reads(grid, test, tests)
            taken = (known != 0, known != 1) if value is None else (value != 0, value == 0)
            yield from self.reads(grid, yes, (*tests, taken[0]))
            yield from self.reads(grid, no, (*tests, taken[1]))
        else:
            tests += tuple(~settled for settled, _ in self._settling(grid, expr))
            for arg in expr.args:
                yield from self.reads(grid, arg, tests)

    def constant(self, grid: Grid, expr: Expr) -> np.ndarray:
        """Its value at each point, or NaN where that depends on the inputs."""
        if all(isinstance(x, Access) and x.buffer not in self.constants for x in leaves(expr)):
            return grid.constant(np.nan)
        if isinstance(expr, Op):
            return self._operated(grid, expr)
        if isinstance(expr, Access):
            if not _looks_up(grid.nest, expr.labels):
                return grid.gathered(self.constants[expr.buffer], whole(expr.buffer.shape), expr)
        elif isinstance(expr, Index) and not _looks_up(grid.nest, expr.labels):
            return grid.index(expr).astype(float)
        elif isinstance(expr, Const) and not isinstance(expr.value, complex):
            return grid.constant(float(expr.value))
        return grid.constant(np.nan)

    def _operated(self, grid: Grid, expr: Op) -> np.ndarray:
        args = fitting(*(self.constant(grid, arg) for arg in expr.args))
        if expr.name == "where":
            return np.where(np.isnan(args[0]), np.nan, np.where(*args))
        values = grid.constant(np.nan)
        real = dtype_of(expr).kind in "biuf" and takes_arrays(expr.name)
        if real and not any(np.isnan(arg).all() for arg in args):
            with np.errstate(all="ignore"):
                typed = [x.astype(dtype_of(arg)) for x, arg in zip(args, expr.args, strict=True)]
            unknown = applied("add", [np.isnan(arg) for arg in args])
            values = np.where(unknown, np.nan, applied(expr.name, typed).astype(float))
        for settled, value in _settled(expr.name, args):
            values = np.where(settled & np.isnan(values), value, values)
        return values

    def _settling(self, grid: Grid, expr: Op) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        args = expr.args if expr.name in ("multiply", "divide", "add", "subtract") else ()
        return _settled(expr.name, tuple(self.constant(grid, arg) for arg in args))

    def _after(self, nest: Nest, before: np.ndarray) -> np.ndarray | None:
        """The constants of the nest's buffer once it has run. None if there are none."""
        result, guarded = nest.result, (x for guard in nest.guards for x in guard.position.labels)
        adds = nest.reducer.name == "sum" and not nest.reducer.rounds
        if not (nest.terms and adds) or _looks_up(nest, (*result.labels, *guarded)):
            return None
        grid, box = Grid(nest, lambda buffer, box: None), whole(result.buffer.shape)
        terms = self.constant(grid, nest.body)
        if np.isnan(terms).all() and not nest.cell_guards:
            return None
        visits = applied("multiply", [grid.constant(True), *map(grid.holds, nest.guards)])
        terms, visits = np.broadcast_arrays(*fitting(terms, visits))
        shape, places = grid.places(result, box, terms)
        if np.size(before) > 1:
            shape, places = list(result.buffer.shape), list(map(grid.index, result.axes))
        check_size(shape)
        terms, visits, *places = np.broadcast_arrays(*fitting(terms, visits, *places))
        cells = (np.zeros(visits.sum(), int), *(at[visits] for at in places))
        # A loop that changes neither the term nor the cell adds the same term again.
        axes = zip(grid.axes, terms.shape, strict=True)
        again = [nest.sizes[x] for x, size in axes if size == 1 and x not in result.labels]
        values = np.array(np.broadcast_to(before, shape))
        if not nest.accumulate:
            values[None][cells] = 0
        with np.errstate(all="ignore"):
            np.add.at(values[None], cells, terms[visits] * np.prod(again, dtype=float))
        values = np.minimum(values, 1) if result.buffer.dtype.kind == "b" else values
        return None if np.isnan(values).all() else np.asarray(values)


def _settled(name: str, args: tuple[np.ndarray, ...]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Where one argument decides the value on its own, and that value."""
    for place, arg in enumerate(args):
        if name == "multiply" or (name, place) == ("divide", 0):
            settled = arg == 0
        elif name in ("add", "subtract"):
            settled = np.isinf(arg)
        else:
            continue
        if settled.any():
            yield settled, -arg if (name, place) == ("subtract", 1) else arg


def _looks_up(nest: Nest, labels: tuple[str, ...]) -> bool:
    """Whether any of the labels takes its value from a tensor."""
    return any(x.table and x.label in nest.behind(labels) for x in nest.lookups)
