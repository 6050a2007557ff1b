"""Write the Numba source of a schedule.

Sizes and strides are arguments, so one compiled kernel serves every shape. A stride of 1 is
written out, which is what lets the compiler use vector instructions.
"""

from dataclasses import dataclass, replace

import numpy as np

from tensorlab.backends.cpu.schedule import Schedule
from tensorlab.backends.source import (
    MAX_NESTED_LOOPS,
    Lines,
    PendingGuards,
    reduce_into,
    safe_nest,
    start_value,
    store,
    type_name,
    typed,
)
from tensorlab.core.dtypes import widest
from tensorlab.core.expr import Access, Const, Expr, expr_text
from tensorlab.core.index import Index
from tensorlab.core.nest import Guard, Loop, fresh, volume

RESERVED = ("kernel", "first", "last", "task", "rest", "start", "stop", "totals", "at", "divmod")


@dataclass(frozen=True)
class Kernel:
    source: str  # of kernel(*buffers, first, last, *numbers), which runs the tasks first to last
    dtypes: tuple[np.dtype, ...]  # of the buffers
    numbers: dict[str, int]
    reassociate: bool  # whether the compiler may reorder additions


def write_kernel(schedule: Schedule) -> Kernel:
    nest = safe_nest(schedule.nest, RESERVED)
    along = schedule.along and nest.loops[schedule.nest.loops.index(schedule.along)]
    return _Writer(replace(schedule, nest=nest, along=along)).kernel()


class _Writer:
    def __init__(self, schedule: Schedule) -> None:
        self.schedule, self.nest = schedule, schedule.nest
        self.code = Lines()
        self.numbers: dict[str, int] = {}
        self.names: dict[object, str] = {}
        self.taken = {*self.nest.sizes, *(buffer.name for buffer in self.nest.buffers)}
        self.dtype = widest(self.nest.dtype) if self.nest.reduce == "sum" else self.nest.dtype
        self.start = typed(start_value(self.nest), self.dtype)

    def kernel(self) -> Kernel:
        schedule, nest, code = self.schedule, self.nest, self.code
        code.depth = 1
        if schedule.strip_innermost:
            strip = self.number("strip", "strip", schedule.strip)
            code.add(f"totals = np.empty({strip}, {type_name(self.dtype)})")
        code.open("for task in range(first, last)")
        self.choose_strip()
        if schedule.strip_innermost:
            self.sum_strips()
        else:
            self.sum_cells()
        arguments = (*(buffer.name for buffer in nest.buffers), "first", "last", *self.numbers)
        source = f"def kernel({', '.join(arguments)}):\n{code}"
        dtypes = tuple(buffer.dtype for buffer in nest.buffers)
        return Kernel(source, dtypes, self.numbers, nest.reduce == "sum")

    def choose_strip(self) -> None:
        schedule, along = self.schedule, self.schedule.along
        if along is None:
            return
        strip = self.number("strip", "strip", schedule.strip)
        strips = self.number("strips", "strips", schedule.strips)
        self.code.add(f"# Threads share the tasks. Each is a strip of cells along {along.label}.")
        self.code.add(f"start = task % {strips} * {strip}")
        self.code.add(f"stop = min(start + {strip}, {self.size(along)})")
        self.unravel(f"task // {strips}", schedule.outer)

    def sum_cells(self) -> None:
        nest, code, guards = self.nest, self.code, PendingGuards(self.nest)
        self.open_strip(guards, guards.after(self.schedule.outer))
        term = expr_text(nest.body, self.leaf, wrap=True)
        if nest.summed:
            code.add(f"total = {self.start}")
            with code.scope():
                self.open_summed(guards)
                reduce_into(code, nest, "total", term)
        store(code, nest, self.leaf(nest.result), "total" if nest.summed else term)

    def sum_strips(self) -> None:
        nest, code, along = self.nest, self.code, self.schedule.along
        assert along is not None
        total = f"totals[at({along.label} - start)]"
        code.add(f"totals[:] = {self.start}")
        with code.scope():
            guards = PendingGuards(nest)
            code.open_if(map(self.condition, guards.after(self.schedule.outer)))
            self.open_summed(guards)
            code.add(
                f"# {along.label} is innermost, because it takes the shortest steps in memory."
            )
            self.open_strip(guards, [])
            reduce_into(code, nest, total, expr_text(nest.body, self.leaf, wrap=True))
        guards = PendingGuards(nest)
        self.open_strip(guards, guards.after(self.schedule.outer))
        store(code, nest, self.leaf(nest.result), total)

    def open_strip(self, guards: PendingGuards, outer_guards: list[Guard]) -> None:
        self.code.open_if(map(self.condition, outer_guards))
        if self.schedule.along:
            self.open_loop(self.schedule.along, "start", "stop", guards)

    def open_summed(self, guards: PendingGuards) -> None:
        summed = self.nest.summed
        joined, nested = summed[:-MAX_NESTED_LOOPS], summed[-MAX_NESTED_LOOPS:]
        if joined:
            self.code.open(f"for rest in range({self.number('joined', 'joined', volume(joined))})")
            self.unravel("rest", joined)
            self.code.open_if(map(self.condition, guards.after(joined)))
        for loop in nested:
            self.open_loop(loop, "0", self.size(loop), guards)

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
        if not isinstance(leaf, Access):
            return typed(leaf.value, leaf.dtype) if isinstance(leaf, Const) else str(leaf)
        name, (address,) = leaf.buffer.name, leaf.axes
        parts = [
            label if step == 1 else f"{self.number((leaf, label), f'{name}_{label}', step)}*{label}"
            for label, step in address.terms
        ]
        if address.offset:
            parts.append(self.number(leaf, f"{name}_offset", address.offset))
        return f"{name}[at({' + '.join(parts) or 0})]"

    def size(self, loop: Loop) -> str:
        return self.number(loop, f"size_{loop.label}", loop.size)

    def limit(self, guard: Guard) -> str:
        return self.number(guard, "limit", guard.size)

    def number(self, meaning: object, name: str, value: int) -> str:
        """The name of the argument that brings this number."""
        if meaning not in self.names:
            self.names[meaning] = name = fresh(name, self.taken)
            self.taken.add(name)
            self.numbers[name] = value
        return self.names[meaning]
