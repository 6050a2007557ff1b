"""What every backend's source has in common: safe names, indented lines and scalar statements."""

import keyword
import math
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.codegen import scalars
from tensorlab.ir.expression import Expr, Variable, operators_in, with_total
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Loop, Nest, fresh, leaf_text
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import State

MAX_NESTED_LOOPS = 12  # Python allows 20 nested blocks, and kernels need a few of their own
ALWAYS_RESERVED = frozenset(
    {
        "np",
        "range",
        "min",
        "max",
        "abs",
        "total",
        "term",
        "best",
        "winner",
        "peak",
        *scalars.KNOWN,
        *keyword.kwlist,
    }
)


def with_safe_names(program: Program, reserved: Collection[str]) -> Program:
    """The program with each label and buffer name turned into an identifier of its own.

    Python reads look-alike letters as one name, so they are told apart here.
    """
    taken = {*ALWAYS_RESERVED, *reserved}

    def identifier(name: str) -> str:
        name = unicodedata.normalize("NFKC", name)
        name = "".join(char if f"x{char}".isidentifier() else "_" for char in name)
        name = name if name.isidentifier() and not name.startswith("__") else f"x{name}"
        name = fresh(f"{name}_" if name in taken else name, taken)
        taken.add(name)
        return name

    written = dict.fromkeys(loop.label for nest in program.stages for loop in nest.loops)
    labels = {label: identifier(label) for label in written}
    buffers = {buffer: replace(buffer, name=identifier(buffer.name)) for buffer in program.buffers}

    def relabel(index: Index) -> Index:
        return Index(tuple((labels[label], times) for label, times in index.terms), index.offset)

    nests = (
        replace(nest.map_indices(relabel), loops=tuple(Loop(labels[x], n) for x, n in nest.loops))
        for nest in program.stages
    )
    return replace(program, stages=tuple(nests)).map_buffers(buffers.__getitem__)


def safe_nest(nest: Nest, reserved: Collection[str]) -> Nest:
    return with_safe_names(Program(nest.buffers[:-1], (nest,)), reserved).stages[0]


class Lines:
    """Source code, written a line at a time."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.depth = 0

    def add(self, *lines: str) -> None:
        self.lines += ["    " * self.depth + line if line else "" for line in lines]

    def open(self, header: str) -> None:
        """Start a block. It ends with the `scope` around it."""
        self.add(f"{header}:")
        self.depth += 1

    def open_if(self, conditions: Iterable[str]) -> None:
        if condition := " and ".join(conditions):
            self.open(f"if {condition}")

    @contextmanager
    def scope(self, header: str = "") -> Iterator[None]:
        depth = self.depth
        if header:
            self.open(header)
        yield
        self.depth = depth

    def __str__(self) -> str:
        return "\n".join(self.lines) + "\n"


class PendingGuards:
    """Hands out each guard of a nest once, as soon as its labels have values."""

    def __init__(self, nest: Nest) -> None:
        self.waiting = list(nest.guards)
        self.bound: set[str] = set()

    def after(self, loops: Iterable[Loop]) -> list[Guard]:
        self.bound.update(loop.label for loop in loops)
        ready = [guard for guard in self.waiting if self.bound.issuperset(guard.position.labels)]
        self.waiting = [guard for guard in self.waiting if guard not in ready]
        return ready


def guard_text(guard: Guard, nest: Nest) -> str:
    """The guard as a condition, without a lower bound that cannot fail."""
    can_be_negative = guard.position.bounds(nest.sizes)[0] < 0
    return f"{'0 <= ' if can_be_negative else ''}{guard.position} < {guard.size}"


def literal(value: bool | int | float) -> str:
    return repr(value) if math.isfinite(value) else "-np.inf" if value < 0 else "np.inf"


def type_name(dtype: np.dtype) -> str:
    return {"b": "np.bool_", "O": "object"}.get(dtype.kind, f"np.{dtype.name}")


def typed(value: bool | int | float, dtype: np.dtype) -> str:
    """A constant for a compiled kernel, where a bare `0.0` would be a float64."""
    return f"{type_name(dtype)}({literal(value)})"


def start_value(nest: Nest) -> bool | int | float:
    return next(iter(nest.reducer.start(nest.dtype).values())).value


def state_of(nest: Nest, dtype: np.dtype, place: str = "{}") -> tuple[Variable, ...]:
    """The parts of the reducer's state, each kept at `place` with its name filled in."""
    return tuple(Variable(place.format(x), y.dtype) for x, y in nest.reducer.start(dtype).items())


def combine_into(
    code: Lines, nest: Nest, ours: Sequence[Variable], theirs: State, text: Callable[[Expr], str]
) -> None:
    if nest.reducer.scalar:
        reduce_into(code, nest, ours[0].text, text(theirs[0]))
        return
    for part, value in zip(ours, nest.reducer.combine(tuple(ours), theirs), strict=True):
        code.add(f"{part} = {text(value)}")


def fold_into(
    code: Lines, nest: Nest, ours: Sequence[Variable], text: Callable[[Expr], str]
) -> None:
    term = nest.body
    if not nest.reducer.scalar:
        code.add(f"term = {text(term)}")
        term = Variable("term", nest.dtype)
    combine_into(code, nest, ours, nest.reducer.lift(term), text)


def reduce_into(code: Lines, nest: Nest, total: str, term: str) -> None:
    """The lines that fold one term into a running total."""
    if nest.dtype.kind == "b":
        code.add(f"{total} {'&' if nest.reducer.name in ('min', 'prod') else '|'}= {term}")
    elif nest.reducer.name == "sum" and nest.reducer.narrow is not None:
        term = f"({term})" if set(operators_in(nest.body)) - {"multiply"} else term
        code.add(f"{total} = {with_total(nest.reducer.narrow, f'{total} + {term}', leaf_text)}")
    elif nest.reducer.name == "sum":
        code.add(f"{total} += {term}")
    elif nest.reducer.name == "prod":
        code.add(f"{total} *= {term}")
    else:
        code.add(f"term = {term}")
        beats = f"term {'>' if nest.reducer.name == 'max' else '<'} {total}"
        if (
            nest.reducer.ordered and nest.dtype.kind == "f"
        ):  # as in compiled code, 0.0 is above -0.0
            lower = total if nest.reducer.name == "max" else "term"
            beats += f" or term == {total} and np.signbit({lower})"
        is_nan = " or term != term" if nest.dtype.kind in "fO" else ""
        code.add(f"if {beats}{is_nan}:{'  # a NaN always wins' if is_nan else ''}")
        code.add(f"    {total} = term")


def store(code: Lines, nest: Nest, cell: str, total: str) -> None:
    """The lines that finish a total and put it in its cell."""
    if nest.reducer.finish is not None:
        total = with_total(nest.reducer.finish, total, leaf_text)
    if nest.accumulate:
        reduce_into(code, nest, cell, total)
    else:
        code.add(f"{cell} = {total}")


def listing_of(sources: list[str], glossary: dict[str, str]) -> str:
    """Kernels in the order in which they run, under a line on each special name that they use."""
    if not sources:
        return "# There are no terms, so no kernel runs.\n"
    code = "\n\n".join(sources)
    return "".join(f"# {line}\n" for name, line in glossary.items() if name in code) + "\n" + code


def define(source: str, name: str, **known: Any) -> Callable[..., Any]:
    """Run the source, and return the function that it defines."""
    namespace = {"__name__": "tensorlab_kernel", "np": np, **scalars.KNOWN, **known}
    exec(compile(source, "<tensorlab>", "exec"), namespace)
    return namespace[name]
