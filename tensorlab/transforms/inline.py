"""Decide which values get a stage of their own: the first half of fusion.

Every costly part of a line, such as `exp(S[q,k] - M[q])`, becomes a stage, with only the loops that
it needs. Stages that compute the same become one. A stage is then put back into its readers if
that repeats little or no work.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import cast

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
    op,
    operators_in,
    subexpressions,
)
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest, copying, own_cell, reserve
from tensorlab.ir.operators import CASTS, OPERATORS
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import SUM
from tensorlab.transforms.peel import in_one_pass
from tensorlab.transforms.scatter import in_passes

COSTLY = 6  # additions: as much as a division or a root
LIBRARY = 16  # the same for exp and its kin
CHEAP = 2  # this much is done again sooner than stored
MAX_LEAVES = 24  # in a body, so that it compiles quickly and keeps few tensors alive
MAX_LENGTH = 600  # of its code, in which a relu or a square has its argument twice
MAX_POWERS = 3  # inside one another that become products, since each multiplies a body's length


def inlined(program: Program) -> Program:
    taken = {buffer.name for buffer in program.buffers}
    stages = [
        part
        for nest in _written_once(program, taken)
        for part in (in_passes(nest, taken) if _has_running_peak(nest) else [nest])
    ]
    return put_back(replace(program, stages=_Sharing(stages, taken).stages))


def weight(part: Op) -> int:
    """What one operator costs, in additions."""
    if OPERATORS[part.name].library == "fc" or part.name in ("erf", "dawsn"):
        return LIBRARY
    return COSTLY if part.name in ("divide", "sqrt") else max(1, len(part.args) - 1)


def compared(program: Program) -> set[str]:
    """What leads to a test between two computed floats, as in `S == M`.

    Computed twice, such a value might round in two ways, and no longer equal itself.
    """
    names: set[str] = set()
    for nest in reversed(program.stages):
        tests = (
            part
            for part in subexpressions(nest.body)
            if isinstance(part, Op) and OPERATORS[part.name].gives == "bool"
        )
        if nest.result.buffer.name in names or any(
            all(dtype_of(x).kind == "f" and not isinstance(x, Const) for x in test.args)
            for test in tests
        ):
            names.update(read.buffer.name for read in nest.reads)
    return names


def _has_running_peak(nest: Nest) -> bool:
    """A logsumexp takes two exponentials a term in one pass, and only one in two passes."""
    return nest.reducer.name == "logsumexp" and nest.covers_result and not nest.guards


def _written_once(program: Program, taken: set[str]) -> Iterator[Nest]:
    """`Y = a; Y += b` becomes `Y = a + b`, where each gives a value for every cell."""
    writers: dict[Buffer, list[Nest]] = defaultdict(list)
    for nest in program.stages:
        writers[nest.result.buffer].append(nest)
    for nest in program.stages:
        buffer = nest.result.buffer
        own = writers[buffer]
        adding = all(x.accumulate for x in own[1:]) and all(
            x.reducer.name == "sum" and x.dtype == buffer.dtype for x in own
        )
        if len(own) == 1 or not adding:
            yield nest
        elif nest is own[-1] and any(x.covers_result for x in own):
            yield from _added_up([x for x in own if x.covers_result], taken)
            yield from (replace(x, accumulate=True) for x in own if not x.covers_result)
        elif nest is own[-1]:
            yield from in_one_pass(own)


def _added_up(parts: Sequence[Nest], taken: set[str]) -> Iterator[Nest]:
    if len(parts) < 2:
        yield from (replace(x, accumulate=False) for x in parts)
        return
    buffer, so_far = parts[0].result.buffer, list[Buffer]()
    for nest in parts:
        so_far.append(new := replace(buffer, name=reserve(f"{buffer.name}_part", taken)))
        yield replace(nest, result=Access(new, nest.result.axes), accumulate=False)
        if len(so_far) == 2:
            more = nest is not parts[-1]
            total = replace(buffer, name=reserve(f"{buffer.name}_part", taken)) if more else buffer
            adding = _over_cells(nest, total)
            body = op("add", *(Access(x, adding.result.axes) for x in so_far))
            yield replace(adding, body=body)
            so_far = [total]


def _over_cells(nest: Nest, buffer: Buffer) -> Nest:
    """A nest with one point for each cell, under this one's labels if those are plain."""
    plain = all(axis.plain for axis in nest.result.axes)
    own = Nest(nest.kept, Access(buffer, nest.result.axes), nest.body)
    return replace(own if plain else copying(buffer, buffer), source=nest.source)


class _Sharing:
    """Stages in which no costly value is computed twice."""

    def __init__(self, stages: Sequence[Nest], taken: set[str]) -> None:
        self.taken, self.made = taken, list[Nest]()
        self.known: dict[object, tuple[Access, dict[str, str]]] = {}
        self.same_as: dict[Buffer, Nest] = {}
        writers = Counter(nest.result.buffer for nest in stages)
        for nest in stages:
            nest = nest if nest.guards else _reading(nest, self.same_as)
            if not nest.guards and nest.terms:
                nest = replace(nest, body=self.apart(nest, nest.body, top=True))
            plain = writers[nest.result.buffer] == 1 and _plain(nest) and not nest.lookups
            if plain and (cell := self.earlier(nest)):
                nest = replace(nest, loops=nest.kept, body=cell, reducer=SUM)
                self.same_as[nest.result.buffer] = nest
            self.made.append(nest)
        self.stages = tuple(self.made)

    def apart(self, nest: Nest, expr: Expr, top: bool = False) -> Expr:
        """The expression, with each costly part read from a stage of its own."""
        if not isinstance(expr, Op):
            return expr
        expr = _with_fewer_divisions(nest, expr)
        expr = Op(expr.name, tuple(self.apart(nest, arg) for arg in expr.args))
        labels = labels_of(expr)
        loops = tuple(loop for loop in nest.loops if loop.label in labels)
        whole = top and not nest.summed and loops == nest.loops
        if weight(expr) < COSTLY or len(loops) < len(labels) or whole:
            return expr
        name = reserve(f"{nest.result.buffer.name}_{expr.name}", self.taken)
        cell = own_cell(name, loops, dtype_of(expr))
        source = nest.source and nest.source._replace(inner=True, softmax=False)
        part = Nest(loops, cell, expr, source=source)
        if earlier := self.earlier(part):
            return earlier
        self.made.append(part)
        return cell

    def earlier(self, nest: Nest) -> Access | None:
        """The cell of an earlier stage that holds the same, whatever its labels are called."""
        order = dict.fromkeys((*labels_of(nest.body), *nest.sizes))
        numbers = {label: str(n) for n, label in enumerate(order)}
        general = nest.substitute({label: Index.of(n) for label, n in numbers.items()})
        reducer = general.reducer if nest.summed else SUM
        sizes = tuple(nest.sizes[label] for label in order)
        kept = frozenset(general.result.labels)
        # The text tells 0.0 from -0.0, which are equal.
        key = general.body, str(general).partition("=")[2], reducer, sizes, kept
        cell, labels = self.known.setdefault(
            (key, nest.result.buffer.dtype), (nest.result, numbers)
        )
        if cell is nest.result:
            return None
        ours = {theirs: Index.of(label) for theirs, label in zip(labels, order, strict=True)}
        return Access(cell.buffer, tuple(axis.substitute(ours) for axis in cell.axes))


def _with_fewer_divisions(nest: Nest, expr: Op) -> Op:
    """A small power is a product. A root or a softmax's total that divides many cells is
    inverted once, which is safe because neither is ever near an end of the range."""
    match expr:
        case Op("power", (base, Const(times))) if dtype_of(base) == dtype_of(expr):
            small = (2 * times).real % 1 == 0 and 0 < abs(times) <= 4 and times != 1
            if small and Counter(operators_in(expr))["power"] <= MAX_POWERS:
                return cast(Op, _power(base, times.real)) if dtype_of(base).kind == "f" else expr
        case Op("divide", (above, below)) if {*labels_of(above)} - {*labels_of(below)}:
            root = isinstance(below, Op) and below.name == "sqrt"
            if root or (nest.softmax_of and below == nest.softmax_of[1]):
                return Op("multiply", (above, Op("divide", (Const(1, dtype_of(expr)), below))))
    return expr


def _power(base: Expr, times: float) -> Expr:
    """For a whole number of halves."""
    dtype = dtype_of(base)
    if times < 0:
        return op("divide", Const(1, dtype), _power(base, -times))
    if times % 1 == 0:
        return Op("multiply", (base,) * int(times)) if times > 1 else base
    lowest = op(
        "equal", base, Const(-math.inf, dtype)
    )  # such a power takes it for inf, and -0 for 0
    root = op(
        "sqrt", op("where", lowest, Const(math.inf, dtype), Op("add", (base, Const(0.0, dtype))))
    )
    return op("multiply", *[root] * int(2 * times))


def _plain(nest: Nest) -> bool:
    """Whether it gives every cell, and has one label for each axis."""
    simple = not (nest.guards or nest.accumulate or nest.reducer.finish)
    return simple and nest.covers_result and all(axis.plain for axis in nest.result.axes)


def _reading(nest: Nest, stages: dict[Buffer, Nest]) -> Nest:
    """The nest with the bodies of these stages in the place of their cells."""
    lookups = list(nest.lookups)

    @cache
    def leaf(old: Expr) -> Expr:
        if not isinstance(old, Access) or old.buffer not in stages:
            return old
        stage = stages[old.buffer]
        taken = {*nest.sizes, *dict(stage.loops), *(lookup.label for lookup in lookups)}
        stage = stage.relabelled({x.label: reserve(x.label, taken) for x in stage.lookups})
        stage = stage.substitute(dict(zip(stage.result.labels, old.axes, strict=True)))
        lookups.extend(stage.lookups)
        return stage.body if stage.dtype == dtype_of(old) else op(dtype_of(old).name, stage.body)

    body = map_leaves(nest.body, leaf)
    return replace(nest, body=body, lookups=tuple(lookups))


def put_back(program: Program, costly: Container[str] = ()) -> Program:
    """The `costly` tensors too are computed by each of their readers, sooner than stored."""
    uses: dict[Buffer, list[Nest]] = defaultdict(list)
    for nest in program.stages:
        for read in dict.fromkeys(nest.reads):
            uses[read.buffer].append(nest)
    writers = Counter(nest.result.buffer for nest in program.stages)
    needed = {*program.results, *_read_outside_bodies(program.stages)}
    exact, gone, stages = compared(program), dict[Buffer, Nest](), list[Nest]()
    for nest in program.stages:
        nest, buffer = _reading(nest, gone), nest.result.buffer
        elementwise = _plain(nest) and not nest.summed and nest.reducer.scalar
        converts = nest.dtype == buffer.dtype or buffer.dtype.name in CASTS
        free = writers[buffer] == 1 and buffer not in needed and elementwise and converts
        if free and _pays(nest, uses[buffer], buffer.name in exact, buffer.name in costly):
            gone[buffer] = nest
        else:
            stages.append(nest)
    return replace(program, stages=tuple(stages)).without_idle_stages()


def _read_outside_bodies(stages: Iterable[Nest]) -> Iterator[Buffer]:
    """Tables stay, and so does whatever is read under a guard, which speaks of its axes."""
    for nest in stages:
        others = nest.leaves if nest.guards else nest.leaves[len(list(leaves(nest.body))) :]
        yield from (leaf.buffer for leaf in others if isinstance(leaf, Access))


def _pays(nest: Nest, uses: Sequence[Nest], exact: bool, costly: bool) -> bool:
    if len(nest.leaves) > MAX_LEAVES or len(expr_text(nest.body, lambda _: "x")) > MAX_LENGTH:
        return False
    if nest.lookups:  # every position must still be checked, and only once
        return len(uses) == 1 and _reads_each_once(uses[0], nest.result.buffer)
    work = sum(weight(x) for x in set(subexpressions(nest.body)) if isinstance(x, Op))
    if work <= (0 if nest.reads else 2 * CHEAP):  # a view, or a mask, which tiles can skip by
        return True
    if any(use.terms > nest.terms for use in uses):
        return False
    return len(uses) == 1 or ((work <= CHEAP or costly) and not exact)


def _reads_each_once(nest: Nest, buffer: Buffer) -> bool:
    read = next(read for read in nest.reads if read.buffer == buffer)
    loops = [(axis.plain, size) for axis, size in zip(read.axes, buffer.shape, strict=True)]
    return Counter(loops) == Counter(nest.loops)
