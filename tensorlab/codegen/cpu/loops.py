"""Write the Numba source of a Strips schedule.

Sizes and strides are arguments, so one compiled kernel serves many shapes. A stride of 1 is
written out, which is what lets the compiler use vector instructions. In large jobs very short
loops are written out too, so that it can unroll them.
"""

import copy
from dataclasses import replace

import numpy as np

from tensorlab.codegen.cpu.kernel import INTRINSICS, Kernel
from tensorlab.codegen.cpu.strips import SHORT, SUBTOTAL_TERMS, Strips
from tensorlab.codegen.flat import stride
from tensorlab.codegen.source import (
    MAX_NESTED_LOOPS,
    Lines,
    PendingGuards,
    fold_into,
    safe_nest,
    state_of,
    store,
    type_name,
    typed,
)
from tensorlab.ir.dtypes import widest, working
from tensorlab.ir.expression import Access, Const, Expr, Variable, expr_text
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Loop, fresh, volume
from tensorlab.runtime.threads import SLICE_CYCLES

_NAMES = "kernel first last task rest start stop totals subtotal unrounded flag at divmod len"
RESERVED = frozenset({*_NAMES.split(), "bests", "winners", "peaks", *INTRINSICS})
WORTH_UNROLLING = 1 << 18  # terms
ACCURATE_TERMS = 256  # up to this many, a float32 total needs no float64
LONG_TASK = 2 * SLICE_CYCLES[1]  # one that takes longer listens for Ctrl-C itself,
TERMS_UNHEARD = 256  # in each loop that has at least this many terms inside


def write_loops(schedule: Strips) -> Kernel:
    nest = safe_nest(schedule.nest, RESERVED)
    safe = dict(zip(schedule.nest.loops, nest.loops, strict=True))
    outer, inner = (tuple(map(safe.__getitem__, x)) for x in (schedule.outer, schedule.inner))
    along = schedule.along and safe[schedule.along]
    writer = _Writer(replace(schedule, nest=nest, outer=outer, along=along, inner=inner))
    source = writer.source()
    buffers = schedule.nest.buffers
    sums = nest.reducer.name == "sum" and bool(nest.summed) and not nest.reducer.ordered
    return Kernel(source, buffers, writer.numbers, reassociate=sums, listens=writer.listens)


class _Writer:
    def __init__(self, schedule: Strips) -> None:
        self.schedule, self.nest = schedule, schedule.nest
        nest, self.code = self.nest, Lines()
        self.numbers: dict[str, int] = {}
        self.names: dict[object, str] = {}
        self.constants: dict[Expr, str] = {}  # reads that no loop moves, made once
        self.taken = {*nest.sizes, *(buffer.name for buffer in nest.buffers)}
        long_sum = nest.reducer.adds and volume(nest.summed) > ACCURATE_TERMS
        self.dtype = widest(nest.dtype) if long_sum else nest.dtype
        self.rounds = (
            long_sum
            and nest.reducer.scalar
            and nest.dtype.kind in "fc"
            and not nest.reducer.ordered
        )
        self.start = nest.reducer.start(self.dtype)
        short = (loop for loop in (*schedule.inner, *nest.summed) if loop.size <= SHORT)
        self.unrolled = set(short) if nest.terms >= WORTH_UNROLLING else set()
        self.listens = schedule.cycles > LONG_TASK * schedule.tasks

    def source(self) -> str:
        schedule, nest, code = self.schedule, self.nest, self.code
        code.depth = 1
        if schedule.by_lines:
            length = self.size(schedule.inner[-1]) if schedule.inner else self.strip()
            for name, start in self.start.items():
                code.add(f"{name}s = np.empty({length}, {type_name(start.dtype)})")
        for read in dict.fromkeys(read for read in nest.reads if not read.labels):
            self.taken.add(name := fresh(f"{read.buffer.name}_value", self.taken))
            code.add(f"{name} = {self.leaf(read)}")
            self.constants[read] = name
        code.open("for task in range(first, last)")
        self.choose_strip()
        guards = PendingGuards(nest)
        code.open_if(map(self.condition, guards.after(schedule.outer)))
        cells = [schedule.along, *schedule.inner] if schedule.along else []
        for loop in cells[:-1] if schedule.by_lines else cells:
            self.open_kept(loop, guards)
        if schedule.by_lines:
            self.sum_line(cells[-1], guards)
        else:
            self.sum_cell(guards)
        arguments = (*(buffer.name for buffer in nest.buffers), "first", "last", *self.numbers)
        return f"def kernel({', '.join(arguments)}{', flag' * self.listens}):\n{code}"

    def choose_strip(self) -> None:
        schedule, along = self.schedule, self.schedule.along
        if along is None:
            return
        strips = self.number("strips", "strips", schedule.strips)
        self.code.add(f"start = task % {strips} * {self.strip()}")
        self.code.add(f"stop = min(start + {self.strip()}, {self.size(along)})")
        self.unravel(f"task // {strips}", schedule.outer)

    def sum_cell(self, guards: PendingGuards) -> None:
        nest, code = self.nest, self.code
        term, state = self.text(nest.body), state_of(nest, self.dtype)
        if nest.summed:
            code.add(*(f"{name} = {self.leaf(start)}" for name, start in self.start.items()))
            with code.scope():
                if self.rounds and SHORT < nest.summed[-1].size <= SUBTOTAL_TERMS:
                    self.sum_through_subtotals(term, guards)
                else:
                    self.open_summed(nest.summed, guards)
                    self.fold(state)
        self.store(self.text(nest.reducer.unfinished.value(state)) if nest.summed else term)

    def sum_through_subtotals(self, term: str, guards: PendingGuards) -> None:
        """A short sum loses little to rounding, so it can stay in the type that it reads."""
        *outer, innermost = self.nest.summed
        self.open_summed(tuple(outer), guards)
        self.code.add(f"subtotal = {typed(0, self.nest.dtype)}")
        with self.code.scope():
            self.open_summed((innermost,), guards)
            self.code.add(f"subtotal += {term}")
        self.code.add("total += subtotal")

    def sum_line(self, line: Loop, guards: PendingGuards) -> None:
        nest, code = self.nest, self.code
        place = f"{line.label}{' - start' if line == self.schedule.along else ''}"
        state = state_of(nest, self.dtype, f"{{}}s[at({place})]")
        code.add(*(f"{name}s[:] = {self.leaf(start)}" for name, start in self.start.items()))
        with code.scope():
            on_terms = copy.deepcopy(guards)
            self.open_summed(nest.summed, on_terms)
            self.open_kept(line, on_terms)
            self.fold(state)
        self.open_kept(line, guards)
        self.store(self.text(nest.reducer.unfinished.value(state)))

    def text(self, expr: Expr) -> str:
        return expr_text(expr, self.leaf, wrap=True)

    def store(self, total: str) -> None:
        nest = self.nest
        if nest.result.buffer.in_memory != np.float16:
            store(self.code, nest, self.cell(nest.result), total)
        else:
            store(self.code, nest, "unrounded", total)
            self.code.add(f"{self.cell(nest.result)} = to_half(unrounded)")

    def fold(self, state: tuple[Variable, ...]) -> None:
        total, term = state[0], self.text(self.nest.body)
        reduce, dtype = self.nest.reducer.name, self.nest.dtype
        if reduce in ("max", "min") and dtype.kind == "f":
            self.code.add(f"{total} = {reduce}imum({total}, {term})")
        elif reduce == "sum" and dtype.kind in "iu" and dtype.itemsize < 8:  # Numba would widen it
            self.code.add(f"{total} = {type_name(dtype)}({total} + {term})")
        else:
            fold_into(self.code, self.nest, state, self.text)

    def open_kept(self, loop: Loop, guards: PendingGuards) -> None:
        ends = ("start", "stop") if loop == self.schedule.along else ("0", self.size(loop))
        self.open_loop(loop, *ends, guards)
        inside = {*self.schedule.inner, *self.nest.summed}
        scattered = any(stride(read, loop) > 2 for read in self.nest.reads)
        if loop == self.schedule.along and inside and inside <= self.unrolled and scattered:
            self.code.add("one_at_a_time()")

    def open_summed(self, summed: tuple[Loop, ...], guards: PendingGuards) -> None:
        joined, nested = summed[:-MAX_NESTED_LOOPS], summed[-MAX_NESTED_LOOPS:]
        if joined:
            self.code.open(f"for rest in range({self.number('joined', 'joined', volume(joined))})")
            self.unravel("rest", joined)
            self.code.open_if(map(self.condition, guards.after(joined)))
        for loop in nested:
            self.open_loop(loop, "0", self.size(loop), guards)
            if self.listens and self.terms_inside(loop) >= TERMS_UNHEARD:
                self.code.add("if interrupted(flag):", "    return")

    def terms_inside(self, loop: Loop) -> int:
        schedule, summed = self.schedule, self.nest.summed
        line = schedule.inner[-1].size if schedule.inner else schedule.strip
        return volume(summed[summed.index(loop) + 1 :]) * (line if schedule.by_lines else 1)

    def open_loop(self, loop: Loop, start: str, stop: str, guards: PendingGuards) -> None:
        """A guard that moves one step with the loop becomes its bounds, and costs nothing."""
        conditions = []
        for guard in guards.after([loop]):
            step = guard.position.coefficient(loop.label)
            rest, limit = guard.position - Index.of(loop.label, step), self.limit(guard)
            if step == 1:
                start, stop = f"max({start}, {rest * -1})", f"min({stop}, {limit} - ({rest}))"
            elif step == -1:
                start, stop = f"max({start}, {rest + 1} - {limit})", f"min({stop}, {rest + 1})"
            else:
                conditions.append(self.condition(guard))
        self.code.open(f"for {loop.label} in range({'' if start == '0' else start + ', '}{stop})")
        self.code.open_if(conditions)

    def unravel(self, counter: str, loops: tuple[Loop, ...]) -> None:
        for loop in reversed(loops[1:]):
            self.code.add(f"rest, {loop.label} = divmod({counter}, {self.size(loop)})")
            counter = "rest"
        if loops:
            self.code.add(f"{loops[0].label} = {counter}")

    def condition(self, guard: Guard) -> str:
        return f"0 <= {guard.position} < {self.limit(guard)}"

    def leaf(self, leaf: Expr) -> str:
        if leaf in self.constants:
            return self.constants[leaf]
        if not isinstance(leaf, Access):
            return typed(leaf.value, leaf.dtype) if isinstance(leaf, Const) else str(leaf)
        buffer, value = leaf.buffer, self.cell(leaf)
        if buffer.in_memory.char == "e":
            value = f"from_half({value})"
        converted = working(buffer.in_memory) != buffer.dtype
        return f"{type_name(buffer.dtype)}({value})" if converted else value

    def cell(self, leaf: Access) -> str:
        name, (address,) = leaf.buffer.name, leaf.axes
        parts = []
        for label, step in address.terms:
            if step == 1 or (self.unrolled and abs(step) <= SHORT * SHORT):
                parts.append(label if step == 1 else f"{step}*{label}")
            else:
                parts.append(f"{self.number((leaf, label), f'{name}_{label}', step)}*{label}")
        if address.offset:
            parts.append(self.number(leaf, f"{name}_offset", address.offset))
        return f"{name}[at({' + '.join(parts) or 0})]"

    def size(self, loop: Loop) -> str:
        if loop in self.unrolled:
            return str(loop.size)
        return self.number(loop, f"size_{loop.label}", loop.size)

    def strip(self) -> str:
        return self.number("strip", "strip", self.schedule.strip)

    def limit(self, guard: Guard) -> str:
        return self.number(guard, "limit", guard.size)

    def number(self, meaning: object, name: str, value: int) -> str:
        """The name of the argument that brings this number."""
        if meaning not in self.names:
            self.names[meaning] = name = fresh(name, self.taken)
            self.taken.add(name)
            self.numbers[name] = value
        return self.names[meaning]
