"""The two sides of a comparison. Each turns the same arrays into a result."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tensorlab.call.bind_call import bind_call
from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.call.plan import Plan
from tensorlab.common.errors import TensorlabError
from tensorlab.explain.all_values import MOST_TERMS, AllValues, work_of
from tensorlab.ir.expression import Buffer, Const, Op, subexpressions
from tensorlab.ir.grid import MOST_CELLS
from tensorlab.ir.positions import check_positions
from tensorlab.ir.program import Program
from tensorlab.runtime.toolchain import lacking

Arrays = tuple[np.ndarray, ...]  # the arguments that vary, with floats in double precision
DOUBLE = float(np.finfo(float).eps)
MOST_INTERPRETED, LARGE_PRODUCT = 1_500, 30_000  # terms
COMPILING = 3_000_000  # terms that NumPy computes in the time that one stage takes to compile
RUNS_FOR_LOOPS = 4  # by NumPy, which take as long as it does to write tiny work as Python
MOST_UNTRIED = 1 << 26  # cells; there may be no memory for a larger tensor


def widened(array: np.ndarray) -> np.ndarray:
    return array.astype(np.promote_types(array.dtype, float)) if array.dtype.kind in "fc" else array


class Side(ABC):
    name: str
    epsilon: float  # of the floats that it computes in here

    @abstractmethod
    def run(self, arrays: Arrays) -> np.ndarray: ...

    @abstractmethod
    def as_text(self, arrays: Arrays) -> Text | None:
        """As a spec or a program for these shapes, if it can be one."""

    def outcome(self, arrays: Arrays) -> np.ndarray | None:
        """None if it refuses these arrays."""
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            try:
                return self.run(arrays)
            except Exception:  # the user's code may raise anything at a shape it was not meant for
                return None

    def accepts(self, arrays: Arrays) -> bool:
        return self.outcome(arrays) is not None

    def ties(self, arrays: Arrays) -> list[set[tuple[int, int]]]:
        """A hint at axes that must have one size, each as an argument and one of its axes."""
        return []


@dataclass(eq=False)
class Text(Side):
    """A spec or a program."""

    name: str
    text: str
    options: Options
    operands: Sequence[int | np.ndarray]  # each the place of an argument, or a constant
    places: Sequence[str] = ()  # in the user's source, of each line that was lifted
    epsilon: float = DOUBLE
    _bound: dict[Hashable, Operation] = field(default_factory=dict, init=False)
    _plans: dict[Hashable, Plan] = field(default_factory=dict, init=False)
    _runs: Counter[Hashable] = field(default_factory=Counter, init=False)

    def operation(self, arrays: Arrays, repairs: bool = False) -> Operation:
        operands = tuple(arrays[x] if isinstance(x, int) else x for x in self.operands)
        key = tuple((x.shape, x.dtype) for x in operands)
        if key not in self._bound:
            self._bound[key] = bind_call(self.text, operands, self.options, repairs=repairs)
        return replace(self._bound[key], operands=operands)

    def run(self, arrays: Arrays) -> np.ndarray:
        """By NumPy, until the work has come so often that generated loops would have paid off."""
        operation = self.operation(arrays)
        program, key = operation.program, tuple((x.shape, x.dtype) for x in operation.operands)
        self._runs[key] += 1
        if tiny := program.terms <= MOST_INTERPRETED:
            by_numpy = self._runs[key] <= RUNS_FOR_LOOPS
        else:
            work = self.work(arrays)
            fits = work <= MOST_TERMS and all(x.size <= MOST_CELLS for x in program.buffers)
            soon = (self._runs[key] + 1) * work <= COMPILING * len(program.stages)
            by_numpy = (fits and soon) or bool(lacking("numba"))
        if by_numpy and program.result in (tensors := self.tensors(arrays)):
            return tensors[program.result]
        if key not in self._plans:
            self._plans[key] = operation.plan.on("python" if tiny else "auto")
        return np.asarray(self._plans[key].run(operation.arrays()))

    def accepts(self, arrays: Arrays) -> bool:
        """Large work is not run to find out, if the shapes and the given positions settle it."""
        try:
            operation = self.operation(arrays)
            program = operation.program.without_idle_stages()
            if program.terms <= MOST_INTERPRETED or not _fails_only_on_positions(program):
                return super().accepts(arrays)
            names = (buffer.name for buffer in program.inputs)
            tables = dict(zip(names, map(np.asarray, operation.arrays()), strict=True))
            for nest in program.stages:
                check_positions(nest, tables)
        except TensorlabError:
            return False
        return True

    def as_text(self, arrays: Arrays) -> Text:
        return self

    def ties(self, arrays: Arrays) -> list[set[tuple[int, int]]]:
        """Those that a label joins, directly or by way of other tensors."""
        program = self.operation(arrays).program
        places = dict(zip((x.name for x in program.inputs), self.operands, strict=True))
        joined: dict[tuple[str, int], set[tuple[str, int]]] = {}
        for nest in program.stages:
            along = defaultdict(set)
            for access in (*nest.reads, nest.result):
                for n, axis in enumerate(access.axes):
                    if axis.plain:
                        along[axis.plain].add((access.buffer.name, n))
            for axes in along.values():
                axes = axes.union(*(joined.get(x, ()) for x in axes))
                joined |= dict.fromkeys(axes, axes)
        return [
            {(place, n) for name, n in axes if isinstance(place := places.get(name), int)}
            for axes in dict.fromkeys(map(frozenset, joined.values()))
        ]

    def is_copy_of(self, other: Side) -> bool:
        """Whether it is the same text on the same operands, so that no trial could part them."""
        if not isinstance(other, Text):
            return False
        return (self.text, self.options, self._tokens) == (other.text, other.options, other._tokens)

    def tensors(self, arrays: Arrays) -> dict[Buffer, np.ndarray]:
        """What its lines write, as far as that is quick to compute."""
        return AllValues(self.operation(arrays), large=LARGE_PRODUCT).arrays

    def work(self, arrays: Arrays) -> int:
        """Of one run by NumPy, in terms."""
        return sum(work_of(nest, LARGE_PRODUCT) for nest in self.operation(arrays).program.stages)

    def meanings(self, arrays: Arrays) -> dict[str, Hashable]:
        """For each input, a token that is equal only where the values must be."""
        operation = self.operation(arrays)
        return {
            buffer.name: (token, np.can_cast(x.dtype, buffer.dtype, "same_kind") or buffer.dtype)
            for buffer, token, x in zip(
                operation.program.inputs, self._tokens, operation.operands, strict=True
            )
        }

    @cached_property
    def _tokens(self) -> list[Hashable]:
        return [x if isinstance(x, int) else (x.dtype, x.tobytes()) for x in self.operands]

    def numbers(self, arrays: Arrays) -> set[float]:
        leaves = (x for nest in self.operation(arrays).program.stages for x in nest.leaves)
        return {float(x.value.real) for x in leaves if isinstance(x, Const)}

    def offsets(self, arrays: Arrays) -> set[int]:
        return {x.offset for nest in self.operation(arrays).program.stages for x in nest.indices}

    def stages(self, arrays: Arrays) -> int:
        return len(self.operation(arrays).program.stages)


def _fails_only_on_positions(program: Program) -> bool:
    """And only on those in its inputs. A power of whole numbers fails if it is negative."""
    parts = (x for nest in program.stages for x in subexpressions(nest.body))
    return (
        all(x.dtype.kind in "biufc" and x.size <= MOST_UNTRIED for x in program.buffers)
        and all(x in program.inputs for nest in program.stages for x in nest.tables)
        and not any(isinstance(x, Op) and x.name == "power" and x.dtype.kind in "iu" for x in parts)
    )


class Required(Side):
    """A side that must run wherever the other does. If it fails, its result is like no other."""

    def __init__(self, side: Side) -> None:
        self.side, self.name, self.epsilon = side, side.name, side.epsilon

    def run(self, arrays: Arrays) -> np.ndarray:
        result = self.side.outcome(arrays)
        return np.empty((0, 0)) if result is None else result

    def as_text(self, arrays: Arrays) -> Text | None:
        return None if self.side.outcome(arrays) is None else self.side.as_text(arrays)


@dataclass(eq=False)
class Function(Side):
    name: str
    call: Callable[[Arrays], np.ndarray]
    lift: Callable[[Arrays], Text | None]
    epsilon: float
    own_epsilon: float  # of its result on the arguments as they were given
    results: int  # how many arrays it returns, of which `call` gives one
    _lifted: dict[Hashable, Text | None] = field(default_factory=dict, init=False)

    def run(self, arrays: Arrays) -> np.ndarray:
        return self.call(arrays)

    def as_text(self, arrays: Arrays) -> Text | None:
        key = tuple(x.shape for x in arrays)
        if key not in self._lifted:
            self._lifted[key] = self.lift(arrays)
        return self._lifted[key]
