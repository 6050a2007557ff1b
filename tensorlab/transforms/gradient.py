"""Gradients. The gradient of a nest is the same loops, writing to the operand instead."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.ir.dtypes import POSITION, working
from tensorlab.ir.expression import (
    Access,
    Buffer,
    Const,
    Expr,
    Op,
    Total,
    dtype_of,
    leaves,
    op,
    substituted,
)
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest, Source, copying, replaces_cells, reserve, zeroing
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import SUM, Reducer
from tensorlab.transforms.derivatives import derivative
from tensorlab.transforms.order import in_pairs

Test = tuple[Expr, bool]  # a condition, and the value that it must have


class Contribution(NamedTuple):
    """What one read gets back."""

    read: Access
    cotangent: Expr
    tests: tuple[Test, ...]


def gradient(
    program: Program, operands: Mapping[Buffer, bool], dtype: np.dtype, reuse: bool = False
) -> tuple[Program, list[Buffer]]:
    """The gradients of the main result for these inputs, and the input that each result is for.

    They are computed in `dtype`. Of an input that is marked True, only the real part is kept.
    The first input of the new program is the cotangent, which has the shape of the old result.
    The others are the old inputs that it still reads, and it computes again whatever else it needs.
    With `reuse`, the old result can be the last input, so that it need not be computed again.
    """
    if program.rounds:
        raise TensorlabError(
            "Rounding is flat between its steps, so this has no gradient. Training takes the "
            "gradient of the exact sum instead, as tl.tt.Linear does."
        )
    active, narrow = _varying(program, *operands), {x.dtype for x in operands}
    forward = _widened(_without_idle_pieces(program, active), narrow, dtype)
    backward, result = _Backward(forward, active, dtype, reuse), forward.result
    backward.writers[result.name] += len(program.stages) - len(forward.stages)
    targets = {backward.cotangent_for(x, real, dtype): x for x, real in operands.items()}
    backward.sweep()
    again = (nest for nest in forward.stages if not reuse or nest.result.buffer != result)
    zeros = (zeroing(target) for target in targets if target not in backward.started)
    made = Program((), (*again, *backward.stages, *zeros)).upstream(*targets)
    read = {read.buffer for nest in made.stages for read in nest.reads}
    inputs = (buffer for buffer in (*forward.inputs, *[result] * reuse) if buffer in read)
    return replace(made, inputs=(backward.seed, *inputs)), [targets[x] for x in made.results]


def factored(program: Program, optimize: object) -> Program:
    """With each line's sum of many factors in pairs, so that their gradients share the pairs' own.

    The pairs are inner parts of their line. A max stays whole, which keeps its first winner.
    """
    taken, stages = {buffer.name for buffer in program.buffers}, list[Nest]()
    for nest in program.stages:
        if not nest.source or nest.reducer != SUM or not nest.summed or not optimize:
            stages.append(nest)
            continue
        *pairs, last = in_pairs(nest, optimize, taken)
        stages += [*(replace(x, source=Source(nest.source.line, inner=True)) for x in pairs), last]
    return replace(program, stages=tuple(stages))


def shares_work(program: Program) -> bool:
    """Whether the gradients for its inputs have any in common. Those of one product have none."""

    def one_operator(nest: Nest) -> bool:
        args = nest.body.args if isinstance(nest.body, Op) else ()
        return nest.reducer.name == "sum" and not any(isinstance(arg, Op) for arg in args)

    return len(program.buffers) > len(program.inputs) + 1 or not all(
        map(one_operator, program.stages)
    )


def backward_stages(program: Program, operands: Sequence[Buffer]) -> list[Nest]:
    """The backward pass for several inputs at once, where every forward value is still at hand."""
    backward = _Backward(program, _varying(program, *operands), program.result.dtype, True)
    backward.sweep()
    return backward.stages


class _Backward:
    """The backward pass, which grows as it is taken through the stages from last to first."""

    def __init__(self, forward: Program, active: set[str], dtype: np.dtype, reuse: bool) -> None:
        self.forward, self.active, self.dtype, self.reuse = forward, active, dtype, reuse
        self.writers = Counter(nest.result.buffer.name for nest in forward.stages)
        self.names = {buffer.name for buffer in self.forward.buffers}
        stages = self.forward.stages
        self.inner = {x.result.buffer.name: x for x in stages if x.source and x.source.inner}
        self.readers = Counter(read.buffer.name for x in stages for read in _reads(_argument(x)))
        self.stages: list[Nest] = []
        self.started: set[Buffer] = set()
        self.cotangents: dict[str, Buffer] = {}
        self.used: dict[str, Buffer] = {}  # for a part of a line under a `where`: in which cells
        self.seed = self.cotangent_for(self.forward.result, False, dtype)

    def sweep(self) -> None:
        earlier: dict[str, list[Nest]] = defaultdict(list)
        for nest in self.forward.stages:
            earlier[nest.result.buffer.name].append(nest)
        for nest in reversed(self.forward.stages):
            self.through(earlier[nest.result.buffer.name].pop(), earlier[nest.result.buffer.name])

    def new(self, name: str, shape: tuple[int, ...], dtype: np.dtype) -> Buffer:
        return Buffer(reserve(name, self.names), shape, dtype)

    def cotangent_for(self, buffer: Buffer, real: bool, dtype: np.dtype) -> Buffer:
        if buffer.name not in self.cotangents:
            held = np.finfo(dtype).dtype if real and dtype.kind == "c" else dtype
            self.cotangents[buffer.name] = self.new(f"d{buffer.name}", buffer.shape, held)
        return self.cotangents[buffer.name]

    def through(self, nest: Nest, earlier: Sequence[Nest]) -> None:
        made = nest.result.buffer
        if (arriving := self.cotangents.get(made.name)) is None:
            return
        if nest.reducer.position is None and any(x.buffer.name in self.active for x in nest.reads):
            cotangent, tests = self.of_each_term(nest, Access(arriving, nest.result.axes))
            if used := self.used.get(made.name):
                tests.append((Access(used, _together(nest, nest.result).axes), True))
            found = list(_cotangents(_argument(nest), cotangent, self.active, tuple(tests)))
            # A line such as x[i] * x[i] gets one term with a 2, as a textbook would give it.
            for part, times in Counter(found).items() if nest.source else ((x, 1) for x in found):
                self.hand_back(nest, part, times)
        if replaces_cells(nest, earlier):  # their old values get no gradient
            rest = self.cotangents[made.name] = self.new(arriving.name, made.shape, arriving.dtype)
            source = nest.source and Source(nest.source.line, backward=True)
            cleared = _clearing(nest, rest)
            self.stages += [replace(x, source=source) for x in (copying(arriving, rest), cleared)]

    def at_hand(self, nest: Nest) -> bool:
        """Whether the nest's buffer holds just what it computed, and costs no more to read."""
        made, whole = nest.result.buffer, nest.softmax_of or not nest.reducer.scalar
        cheap = self.reuse or made != self.forward.result or whole
        alone = self.writers[made.name] == 1 and nest.reducer.finish is None
        return bool(cheap and alone and made.dtype == self.dtype)

    def of_each_term(self, nest: Nest, arriving: Access) -> tuple[Expr, list[Test]]:
        """The cotangent of one term, given its cell's, and the tests that it must pass."""
        name, cell = nest.reducer.name, nest.result
        if nest.softmax_of:
            shares = cell if self.at_hand(nest) else nest.body
            mean = self.part(
                nest, "mean", nest.softmax_of[1], op("multiply", arriving, shares), SUM
            )
            return op("multiply", shares, op("subtract", arriving, mean)), []
        if name == "logsumexp":
            whole = (
                cell if self.at_hand(nest) else self.part(nest, name, cell, nest.body, nest.reducer)
            )
            return op("multiply", arriving, op("exp", op("subtract", nest.body, whole))), []
        if name == "sum":
            return arriving, []
        if name == "prod":
            raise TensorlabError(
                "A product over a label has no gradient here. If its factors are positive, "
                "write prod[k](x[k]) as exp(sum[k](log(x[k])))."
            )
        if nest.accumulate:
            raise TensorlabError(f"A {name} in several steps has no gradient here.")
        reduced = [loop.label for loop in nest.loops if loop.label not in nest.determined]
        position = Index.counting(reduced, nest.sizes)
        winner = self.part(nest, f"arg{name}", cell, nest.body, Reducer(f"arg{name}", position))
        return arriving, [(op("equal", position, winner), True)]

    def part(self, nest: Nest, kind: str, like: Access, body: Expr, reducer: Reducer) -> Access:
        """One more reduction over the nest's loops, into cells like these."""
        dtype = POSITION if reducer.position is not None else dtype_of(body)
        buffer = self.new(f"{like.buffer.name}_{kind}", like.buffer.shape, dtype)
        self.add(nest, cell := Access(buffer, like.axes), body, reducer, inner=True)
        return cell

    def hand_back(self, nest: Nest, part: Contribution, times: int) -> None:
        read, body, tests = part
        copied = nest.covers_result and not nest.summed and self.at_hand(nest)
        if copied and isinstance(nest.body, Op):
            body = substituted(body, {nest.body: nest.result})
        body = op("multiply", Const(times, self.dtype), body) if times > 1 else body
        name, zero = read.buffer.name, Const(0, self.dtype)
        if tests and name in self.inner and self.readers[name] == 1:
            # What a `where` does not take may be NaN inside, so its own stage must skip it too.
            passed = (
                x if wanted else op("equal", x, Const(False, dtype_of(x))) for x, wanted in tests
            )
            cells, passes = _together(self.inner[name], read), op("multiply", *passed)
            self.used[name] = self.part(nest, "used", cells, passes, Reducer("max")).buffer
            tests = tests if self.stages[-1].summed or cells != read else ()
        for test, wanted in reversed(tests):
            body = op("where", test, *((body, zero) if wanted else (zero, body)))
        target = self.cotangent_for(read.buffer, read.buffer.dtype.kind != "c", working(self.dtype))
        loses_imaginary = self.dtype.kind == "c" != target.dtype.kind
        reducer = Reducer(finish=op("real", Total(self.dtype))) if loses_imaginary else SUM
        self.add(nest, Access(target, read.axes), body, reducer, name in self.inner)

    def add(self, nest: Nest, cell: Access, body: Expr, reducer: Reducer, inner: bool) -> None:
        """The same loops, with those that choose the new cell first."""
        sizes = dict(nest.loops)
        loops = tuple(
            Loop(x, sizes[x]) for x in dict.fromkeys((*cell.labels, *sizes)) if x in sizes
        )
        source = nest.source and Source(nest.source.line, inner, backward=True)
        adds = cell.buffer in self.started
        stage = Nest(loops, cell, body, reducer, nest.guards, adds, nest.lookups, source)
        self.stages.append(stage.without_idle_lookups())
        self.started.add(cell.buffer)


def _argument(nest: Nest) -> Expr:
    """What the cotangent of a term goes into. A softmax has a rule of its own up to there."""
    return nest.softmax_of[0] if nest.softmax_of else nest.body


def _together(nest: Nest, cell: Access) -> Access:
    """The cells of a softmax depend on each other, so a whole row is used or not."""
    return nest.softmax_of[1] if nest.softmax_of else cell


def _reads(expr: Expr) -> Iterator[Access]:
    return (leaf for leaf in leaves(expr) if isinstance(leaf, Access))


def _varying(program: Program, *operands: Buffer) -> set[str]:
    """The buffers that move when the operands move a little, which a position does not."""
    moving = (nest for nest in program.stages if not (nest.source and nest.source.detached))
    smooth = (nest for nest in moving if nest.reducer.position is None)
    return Program(program.inputs, tuple(smooth)).downstream(*operands)


def _without_idle_pieces(program: Program, active: set[str]) -> Program:
    """Without the other pieces of the result, of which a concatenation can have thousands."""
    result, pieces, nests = program.result.name, list[Nest](), []
    for nest in program.stages:
        if nest.result.buffer.name != result:
            nests.append(nest)
        elif any(read.buffer.name in active for read in nest.reads) or replaces_cells(nest, pieces):
            pieces.append(nest)
    nests += pieces or program.stages[-1:]
    read = {buffer.name for nest in nests for buffer in nest.buffers}
    return Program(tuple(x for x in program.inputs if x.name in read), tuple(nests))


def _widened(program: Program, old: set[np.dtype], new: np.dtype) -> Program:
    """A cotangent can be wider than the operands, which then become as wide."""
    narrow = {buffer for buffer in program.inputs if buffer.dtype in old}
    narrow -= {table for nest in program.stages for table in nest.tables}
    return program.map_buffers(lambda x: replace(x, dtype=new) if x in narrow else x)


def _cotangents(
    expr: Expr, cotangent: Expr, active: set[str], tests: tuple[Test, ...]
) -> Iterator[Contribution]:
    """The chain rule: each read of an active buffer, with the cotangent that reaches it.

    The test of a `where` stays outside, so that the branch not taken adds nothing, even if NaN.
    """
    if isinstance(expr, Access) and expr.buffer.name in active:
        yield Contribution(expr, cotangent, tests)
    elif isinstance(expr, Op) and expr.name == "where":
        for branch, wanted in zip(expr.args[1:], (True, False), strict=True):
            yield from _cotangents(branch, cotangent, active, (*tests, (expr.args[0], wanted)))
    elif isinstance(expr, Op):
        for position, arg in enumerate(expr.args):
            if any(read.buffer.name in active for read in _reads(arg)):
                inner = derivative(expr, position, cotangent)
                if inner is not None:
                    yield from _cotangents(arg, inner, active, tests)


def _clearing(nest: Nest, buffer: Buffer) -> Nest:
    """Zeros for the cells of this buffer that the nest writes in its own."""
    loops, guards = (nest.loops, nest.guards) if nest.scatters else (nest.kept, nest.cell_guards)
    cell, zero = Access(buffer, nest.result.axes), Const(0, buffer.dtype)
    return Nest(loops, cell, zero, guards=guards, lookups=nest.lookups).without_idle_lookups()
