"""The nest: loops around one line that reads some cells and reduces them into another.

    for every point of the loops:
        look up the computed labels
        if every guard holds:
            result[...] = reducer.combine(result[...], body)

Every operation in tensorlab is a nest, or a Program of a few.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.expression import (
    Access,
    Buffer,
    Const,
    Expr,
    Op,
    dtype_of,
    expr_text,
    labels_of,
    leaves,
    map_leaves,
    operations,
    unchanged,
)
from tensorlab.ir.index import Index
from tensorlab.ir.reducer import SUM, Reducer


class Loop(NamedTuple):
    label: str
    size: int


Loops = tuple[Loop, ...]


class Guard(NamedTuple):
    """Skips the points at which `0 <= index < size` fails, such as those in the padding."""

    position: Index
    size: int

    def holds(self, point: Mapping[str, int]) -> bool:
        return 0 <= self.position.at(point) < self.size


class Lookup(NamedTuple):
    """A label that is no loop: at each point it takes the value of an integer expression.

    That is a cell of a table, as for `E[ids[t], d]`, or an Index `//` or `%` a Const. It can use
    earlier look-ups. A negative value counts from the end.
    """

    label: str
    value: Expr
    size: int

    @property
    def table(self) -> Buffer | None:
        return self.value.buffer if isinstance(self.value, Access) else None

    def bounds(self, sizes: Mapping[str, int]) -> tuple[int, int]:
        """The lowest and the highest value that the expression could have."""
        match self.value:
            case Access(buffer) if buffer.dtype.kind in "iu":
                return int(np.iinfo(buffer.dtype).min), int(np.iinfo(buffer.dtype).max)
            case Op("floor_divide", (Index() as index, Const(int(divisor)))) if divisor:
                low, high = sorted(end // divisor for end in index.bounds(sizes))
                return low, high
            case Op("remainder", (Index(), Const(int(divisor)))) if divisor:
                return (0, divisor - 1) if divisor > 0 else (divisor + 1, 0)
        text = expr_text(self.value, leaf_text)
        raise TensorlabError(
            f"{text} is no position. That is a cell of a tensor of whole numbers, or an index "
            "// or % a whole number other than 0."
        )


class Source(NamedTuple):
    """Where a stage stands in a program that was typed, or which line a backward stage is for."""

    line: int  # counted from 0
    inner: bool = False  # it makes a part of the line, such as a reduction, and not the whole
    softmax: bool = False  # its body is exp(x - largest) / total, as two earlier stages made those
    backward: bool = False  # it hands a gradient back through that line
    detached: bool = False  # a gradient takes its values for constants


@dataclass(frozen=True)
class Nest:
    loops: tuple[Loop, ...]  # outermost first
    result: Access
    body: Expr
    reducer: Reducer = SUM
    guards: tuple[Guard, ...] = ()
    accumulate: bool = False  # start from what the result holds, not from the neutral value
    lookups: tuple[Lookup, ...] = ()
    source: Source | None = None

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Of every label: those of the loops, and then those that are looked up."""
        return dict(self.loops) | {label: size for label, _, size in self.lookups}

    @cached_property
    def scatters(self) -> bool:
        """Whether a look-up chooses the cell of the result."""
        return any(lookup.label in self.result.labels for lookup in self.lookups)

    @cached_property
    def tables(self) -> tuple[Buffer, ...]:
        """The buffers that positions are read from."""
        return tuple(dict.fromkeys(lookup.table for lookup in self.lookups if lookup.table))

    @cached_property
    def kept(self) -> tuple[Loop, ...]:
        """The loops that choose a result cell. In a scatter, those that never share one."""
        labels = self.determined if self.scatters else self.result.labels
        return tuple(loop for loop in self.loops if loop.label in labels)

    @cached_property
    def summed(self) -> tuple[Loop, ...]:
        """The loops that are reduced away."""
        kept = set(self.kept)
        return tuple(loop for loop in self.loops if loop not in kept)

    @cached_property
    def leaves(self) -> tuple[Expr, ...]:
        """Those of the body, and then those of the nest's other expressions."""
        own = filter(None, (self.body, self.reducer.position, self.reducer.finish))
        expressions = (*own, *(lookup.value for lookup in self.lookups))
        return tuple(leaf for expr in expressions for leaf in leaves(expr))

    @cached_property
    def reads(self) -> tuple[Access, ...]:
        return tuple(leaf for leaf in self.leaves if isinstance(leaf, Access))

    @cached_property
    def buffers(self) -> tuple[Buffer, ...]:
        """Each buffer that is read, once, and then the result."""
        return (*dict.fromkeys(read.buffer for read in self.reads), self.result.buffer)

    @property
    def indices(self) -> list[Index]:
        """Every index in the nest: in its accesses, its guards, and bare in its expressions."""
        axes = [axis for access in (*self.reads, self.result) for axis in access.axes]
        bare = [leaf for leaf in self.leaves if isinstance(leaf, Index)]
        return axes + bare + [guard.position for guard in self.guards]

    @cached_property
    def dtype(self) -> np.dtype:
        return dtype_of(self.body)

    @cached_property
    def terms(self) -> int:
        return volume(self.loops)

    @property
    def flops_a_term(self) -> int:
        """One for each operator in the body, such as `*` or `exp`, and one to reduce the term."""
        return operations(self.body) + bool(self.summed or not self.one_to_one)

    @property
    def flops(self) -> int:
        return self.terms * self.flops_a_term

    @cached_property
    def determined(self) -> frozenset[str]:
        """The loops whose values can be told from the result cell alone."""
        known = {label for label, size in self.sizes.items() if size <= 1}
        for _ in self.result.axes:
            before = len(known)
            for axis in self.result.axes:
                if _like_digits([term for term in axis.terms if term[0] not in known], self.sizes):
                    known.update(axis.labels)
            if len(known) == before:
                break
        return frozenset(known.intersection(self.result.labels, dict(self.loops)))

    @property
    def one_to_one(self) -> bool:
        """Whether no two points of the kept loops land on one cell, as `i + k` makes them."""
        return not self.scatters and len(self.determined) == len(self.kept)

    @property
    def cell_guards(self) -> tuple[Guard, ...]:
        """The guards that skip whole cells of the result, and not just some of a cell's terms."""
        summed = {loop.label for loop in self.summed}
        return tuple(x for x in self.guards if summed.isdisjoint(self.behind(x.position.labels)))

    @property
    def covers_result(self) -> bool:
        """Whether every cell is certainly written. Cells that are not, hold zero."""
        complete = volume(self.kept) == self.result.buffer.size and self.terms > 0
        return self.one_to_one and complete and not self.cell_guards

    @property
    def softmax_of(self) -> tuple[Expr, Access] | None:
        """If this is a softmax: its argument, and the total, which lacks the labels it is over."""
        match self.source and self.source.softmax and self.body:
            case Op("divide", (Op("exp", (Op("subtract", (argument, _)),)), Access() as total)):
                return argument, total
        return None

    def behind(self, labels: Iterable[str]) -> set[str]:
        """These labels, and those that their values are looked up with."""
        found = set(labels)
        for label, value, _ in reversed(self.lookups):
            found.update(labels_of(value) if label in found else ())
        return found

    def cell_by_cell(self) -> Nest:
        """The same nest with the summed loops innermost."""
        return replace(self, loops=self.kept + self.summed)

    def guarded(self) -> Nest:
        """With a guard on each axis that its index could leave, and none that cannot fail."""
        guards = (*self.guards, *edges(*self.reads if self.terms else (), self.result))
        return replace(self, guards=needed(guards, self.sizes))

    def without_idle_lookups(self) -> Nest:
        indices = replace(self, lookups=()).indices
        used = self.behind(label for index in indices for label in index.labels)
        return replace(self, lookups=tuple(x for x in self.lookups if x.label in used))

    def leaf_text(self, leaf: Expr) -> str:
        """As a formula writes it, with what is looked up in the place of its label."""
        values = {label: value for label, value, _ in self.lookups}

        def index_text(index: Index, space: str, nested: bool) -> str:
            def name(label: str) -> str:
                value = values.get(label)
                return label if value is None else expr_text(value, self.leaf_text, nested=nested)

            return index.text(name, space)

        if isinstance(leaf, Access):
            axes = (index_text(axis, "", not axis.plain) for axis in leaf.axes)
            return f"{leaf.buffer.name}[{','.join(axes)}]"
        return index_text(leaf, " ", True) if isinstance(leaf, Index) else leaf_text(leaf)

    def stored_text(self, terms: str) -> str:
        """The text of a cell's terms, inside what shows how their total becomes its value."""
        total = f"narrowed_sum({terms})" if self.reducer.rounds else terms
        return f"real({total})" if self.reducer.finish else total

    def visits(self, point: Mapping[str, int]) -> bool:
        return all(guard.holds(point) for guard in self.guards)

    def map_leaves(self, change: Callable[[Expr], Expr]) -> Nest:
        """The same nest, with each of its `leaves` changed, in that order."""
        body = map_leaves(self.body, change)
        reducer = self.reducer.map_expressions(lambda expr: map_leaves(expr, change))
        lookups = tuple(x._replace(value=map_leaves(x.value, change)) for x in self.lookups)
        new = body, reducer, *(x.value for x in lookups)
        if unchanged(new, (self.body, self.reducer, *(x.value for x in self.lookups))):
            return self
        return replace(self, body=body, reducer=reducer, lookups=lookups)

    def map_indices(self, change: Callable[[Index], Index]) -> Nest:
        """The same nest, with every index in it changed."""

        def access(old: Access) -> Access:
            axes = tuple(map(change, old.axes))
            return old if unchanged(axes, old.axes) else Access(old.buffer, axes)

        def leaf(old: Expr) -> Expr:
            if isinstance(old, Access):
                return access(old)
            return change(old) if isinstance(old, Index) else old

        guards = tuple(Guard(change(position), size) for position, size in self.guards)
        nest, result = self.map_leaves(leaf), access(self.result)
        same = result is self.result and guards == self.guards
        return nest if same else replace(nest, result=result, guards=guards)

    def substitute(self, values: Mapping[str, Index]) -> Nest:
        """The same loops, with these labels replaced in every index."""
        return self.map_indices(lambda index: index.substitute(values))

    def relabelled(self, names: Mapping[str, str]) -> Nest:
        """The same nest, with other names for these labels."""
        if not (names := {old: new for old, new in names.items() if old != new}):
            return self

        def renamed(index: Index) -> Index:
            if names.keys().isdisjoint(index.labels):
                return index
            return Index(tuple((names.get(x, x), times) for x, times in index.terms), index.offset)

        nest = self.map_indices(renamed)
        loops = tuple(Loop(names.get(label, label), size) for label, size in nest.loops)
        lookups = tuple(x._replace(label=names.get(x.label, x.label)) for x in nest.lookups)
        return replace(nest, loops=loops, lookups=lookups)

    def map_accesses(self, change: Callable[[Access], Access]) -> Nest:
        """The same nest, with every read and the result changed."""
        reading = self.map_leaves(lambda old: change(old) if isinstance(old, Access) else old)
        result = change(self.result)
        return reading if result is self.result else replace(reading, result=result)

    def prove_in_bounds(self) -> None:
        """Compiled code checks no bounds, so every index must fit its axis or have a guard."""
        known = {loop.label for loop in self.loops}
        for lookup in self.lookups:
            if lookup.label in known or not known.issuperset(labels_of(lookup.value)):
                raise TensorlabError(f"{lookup.label} must be new, and use only earlier labels.")
            lookup.bounds(self.sizes)
            known.add(lookup.label)
        for access in (*self.reads, self.result) if self.terms else ():
            for axis, size in zip(access.axes, access.buffer.shape, strict=True):
                if not fits(axis, size, self.sizes) and Guard(axis, size) not in self.guards:
                    name = access.buffer.name
                    raise TensorlabError(f"{axis} leaves an axis of {name} that has size {size}.")

    def __str__(self) -> str:
        body = expr_text(self.body, self.leaf_text)
        name = self.reducer.name
        value = self.stored_text(body if name == "sum" else f"{name}({body})")
        return f"{self.leaf_text(self.result)} {'+=' if self.accumulate else '='} {value}"


def copying(source: Buffer, target: Buffer) -> Nest:
    """The nest that copies one buffer to another of its shape."""
    loops = tuple(Loop(f"i{axis}", size) for axis, size in enumerate(source.shape))
    axes = tuple(Index.of(loop.label) for loop in loops)
    return Nest(loops, Access(target, axes), Access(source, axes))


def zeroing(buffer: Buffer) -> Nest:
    """The nest that fills a buffer with zeros."""
    return replace(copying(buffer, buffer), body=Const(0, buffer.dtype))


def own_cell(name: str, loops: Loops, dtype: np.dtype) -> Access:
    """In a new buffer with an axis for each of the loops: the cell of their point."""
    buffer = Buffer(name, tuple(loop.size for loop in loops), dtype)
    return Access(buffer, tuple(Index.of(loop.label) for loop in loops))


def flat_cell(name: str, loops: Loops, dtype: np.dtype) -> Access:
    """In a new buffer of one axis, with a cell for each point of the loops: that point's cell."""
    sizes = dict(loops)
    return Access(Buffer(name, (volume(loops),), dtype), (Index.counting(sizes, sizes),))


def replaces_cells(nest: Nest, earlier: Sequence[Nest]) -> bool:
    """Whether it may store into a cell that one of the earlier nests wrote."""

    def meets(other: Nest) -> bool:
        pairs = zip(nest.result.axes, other.result.axes, strict=True)
        bounds = ((ours.bounds(nest.sizes), theirs.bounds(other.sizes)) for ours, theirs in pairs)
        overlap = all(ours[0] <= theirs[1] and theirs[0] <= ours[1] for ours, theirs in bounds)
        return overlap and nest.terms != 0 != other.terms

    name = nest.result.buffer.name
    return not nest.accumulate and any(meets(x) for x in earlier if x.result.buffer.name == name)


def volume(loops: tuple[Loop, ...] | list[Loop]) -> int:
    """How many points the loops visit."""
    return math.prod([loop.size for loop in loops])


def fits(index: Index, size: int, sizes: Mapping[str, int]) -> bool:
    low, high = index.bounds(sizes)
    return low >= 0 and high < size


def edges(*accesses: Access) -> Iterator[Guard]:
    """For each axis, the guard that would keep its index inside it."""
    for access in accesses:
        yield from map(Guard, access.axes, access.buffer.shape)


def needed(guards: Iterable[Guard], sizes: Mapping[str, int]) -> tuple[Guard, ...]:
    """Those of the guards that can fail, each once."""
    return tuple(guard for guard in dict.fromkeys(guards) if not fits(*guard, sizes))


def is_group(nest: Nest, axis: Index, size: int) -> bool:
    """Whether the labels count through every position of the axis, as `(h d)` does."""
    counts = len(axis.terms) > 1 and axis == Index.counting(axis.labels, nest.sizes)
    return counts and axis.bounds(nest.sizes)[1] + 1 == size


def fresh(name: str, taken: Container[str]) -> str:
    """`name`, with a number after it if it is taken."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}{number}"
    return candidate


def reserve(name: str, taken: set[str]) -> str:
    """A `fresh` name, which is then taken too."""
    name = fresh(name, taken)
    taken.add(name)
    return name


def leaf_text(leaf: Expr) -> str:
    """A leaf of an expression, as a formula writes it."""
    if isinstance(leaf, Access):
        return f"{leaf.buffer.name}[{','.join(axis.text(space='') for axis in leaf.axes)}]"
    return str(getattr(leaf, "value", leaf))


def _like_digits(terms: list[tuple[str, int]], sizes: Mapping[str, int]) -> bool:
    """Whether each term steps further than all smaller ones reach, as in `100*a + 10*b + c`."""
    reach = 0
    for label, coefficient in sorted(terms, key=lambda term: abs(term[1])):
        if abs(coefficient) <= reach:
            return False
        reach += abs(coefficient) * (sizes[label] - 1)
    return True
