"""Write the Numba source of a Strips schedule.

Sizes and strides are arguments, so one compiled kernel serves many shapes. A stride of 1 is
written out, which is what lets the compiler use vector instructions. In large jobs very short
loops are written out too, so that it can unroll them, and so is a row that is looked up.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tensorlab.codegen import loop_nests
from tensorlab.codegen.cpu.kernel import INTRINSICS, CpuKernel, formulas_for
from tensorlab.codegen.cpu.machine import SLICE_CYCLES
from tensorlab.codegen.cpu.strips import (
    ACCURATE_TERMS,
    INTERLEAVED,
    SHORT,
    SUBTOTAL_TERMS,
    WORTH_UNROLLING,
    Strips,
    is_far,
    is_written_out,
)
from tensorlab.codegen.flat import stride
from tensorlab.codegen.printer import Printer
from tensorlab.codegen.source import half_name, safe_nest, type_name
from tensorlab.codegen.statements import Assign, Block, Place, Update
from tensorlab.ir.dtypes import is_half, widest, working
from tensorlab.ir.expression import Access, Buffer, Const, Expr, Op, Variable, expr_text, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Lookup, Loop, Loops, reserve, volume
from tensorlab.transforms.tiling import ceil_div

_NAMES = "kernel first last task rest start stop totals subtotal unrounded flag at divmod len"
_NAMES += " bests winners peaks later ahead lowest highest listed found begin entry"
RESERVED = frozenset({*_NAMES.split(), *INTRINSICS})
PREFETCHED_ROWS = range(8, 513)  # cells; the processor follows a longer row by itself
TERMS_AHEAD = 8
LISTED_TERMS = 2048  # of a scatter, at a time
LONG_TASK = 2 * SLICE_CYCLES[1]  # one that takes longer checks for Ctrl-C itself,
TERMS_PER_CHECK = 256  # in each loop that has at least this many terms inside


def write_strips(schedule: Strips) -> CpuKernel:
    nest = safe_nest(schedule.nest, RESERVED)
    safe = dict(zip(schedule.nest.loops, nest.loops, strict=True))
    outer, inner = (tuple(map(safe.__getitem__, x)) for x in (schedule.outer, schedule.inner))
    along = schedule.along and safe[schedule.along]
    safely = replace(schedule, nest=nest, outer=outer, along=along, inner=inner)
    return StripPrinter(safely, nest.terms).kernel(schedule.nest.buffers)


class StripPrinter(Printer):
    def __init__(self, schedule: Strips, terms: int) -> None:
        """`terms` are those of the whole kernel."""
        nest = schedule.nest
        reducer, large = nest.reducer, terms >= WORTH_UNROLLING
        self.reassociate = reducer.name == "sum" and bool(nest.summed) and not reducer.ordered
        body = _by_reciprocal(nest.body) if self.reassociate and large else nest.body
        super().__init__(replace(nest, body=body))
        self.schedule = schedule
        self.numbers: dict[str, int] = {}
        self.names: dict[object, str] = {}
        self.constants: dict[Expr, str] = {}  # reads that no loop moves, made once
        self.taken = {*nest.sizes, *(buffer.name for buffer in nest.buffers)}
        long_sum = nest.reducer.adds and volume(nest.summed) > ACCURATE_TERMS
        self.dtype = widest(nest.dtype) if long_sum else nest.dtype
        plain_floats = nest.reducer.scalar and nest.dtype.kind in "fc" and not nest.reducer.ordered
        self.takes_subtotals = long_sum and plain_floats
        short = (loop for loop in (*schedule.inner, *nest.summed) if loop.size <= SHORT)
        self.unrolled = set(short) if large else set()
        line = schedule.innermost
        if large and line and line != schedule.along and is_written_out(nest, line):
            self.unrolled.add(line)
        rows = nest.tables and large and line and line.size in PREFETCHED_ROWS
        self.row = line if rows and (line != schedule.along or schedule.strips == 1) else None
        self.looked_up = False  # since the last prefetch
        self.interruptible = schedule.cycles > LONG_TASK * schedule.tasks
        # The compiler writes a very short sum out, and then vectorises the line around it.
        written_out = volume(nest.summed) <= SHORT and self.unrolled.issuperset(nest.summed)
        self.side_by_side = schedule.by_lines and bool(
            nest.guards or nest.lookups or not written_out
        )

    def kernel(self, buffers: tuple[Buffer, ...]) -> CpuKernel:
        schedule, nest = self.schedule, self.nest
        self.depth = 1
        if self.side_by_side and not nest.scatters:
            length = self.size(schedule.inner[-1]) if schedule.inner else self.strip()
            for part in loop_nests.state_in(nest, self.dtype, "{}s"):
                self.add(f"{part} = np.empty({length}, {type_name(part.dtype)})")
        if schedule.owners > 1:
            self.add(f"listed = np.empty({LISTED_TERMS}, np.int64)")
        for read in dict.fromkeys(read for read in nest.reads if not read.labels):
            name = reserve(f"{read.buffer.name}_value", self.taken)
            self.add(f"{name} = {self.read(read)}")
            self.constants[read] = name
        self.open("for task in range(first, last)")
        self.task()
        names = (*(buffer.name for buffer in nest.buffers), "first", "last", *self.parameters())
        return CpuKernel(
            f"def kernel({', '.join(names)}):\n{self}",
            buffers,
            self.numbers,
            reassociate=self.reassociate,
            interruptible=self.interruptible,
        )

    def parameters(self) -> list[str]:
        return [*self.numbers, *["flag"] * self.interruptible]

    def task(self) -> None:
        if self.schedule.owners > 1:
            self.own_terms()
        else:
            self.choose_strip()
            self.emit(self.strip_body())

    def own_terms(self) -> None:
        """The terms of a scatter that land in this task's range. They are listed first, since a
        branch on each would be guessed wrongly half of the time."""
        nest = self.nest
        chosen = next(x for x in nest.lookups if x.label in nest.result.labels)
        share = self.number("share", "share", ceil_div(chosen.size, self.schedule.owners))
        terms = self.number(nest.summed, "terms", volume(nest.summed))
        self.add(f"lowest, highest = task * {share}, (task + 1) * {share}")
        self.open(f"for begin in range(0, {terms}, {LISTED_TERMS})")
        self.add(*["if interrupted(flag):", "    return"] * self.interruptible, "found = 0")
        with self.scope(f"for entry in range(begin, min(begin + {LISTED_TERMS}, {terms}))"):
            self.unravel("entry", nest.summed)
            self.emit([*nest.lookups[: nest.lookups.index(chosen) + 1]])
            self.add("listed[at(found)] = entry")
            self.add(f"found += (lowest <= {chosen.label}) & ({chosen.label} < highest)")
        self.open("for entry in range(found)")
        self.add(f"ahead = listed[at(min(entry + {TERMS_AHEAD}, found - 1))] - listed[at(entry)]")
        self.unravel("listed[at(entry)]", nest.summed)
        row = loop_nests.in_place(nest, nest.summed, self.schedule.inner)
        self.emit(loop_nests.at_point(nest, nest.summed, row))

    def strip_body(self) -> Block:
        schedule, nest = self.schedule, self.nest
        cells = (schedule.along, *schedule.inner) if schedule.along else schedule.inner
        if self.side_by_side:
            cells, body = cells[:-1], self.one_line((*schedule.outer, *cells[:-1]), cells[-1])
        else:
            body = self.one_cell()
        body = loop_nests.over(nest, schedule.outer, cells, body)
        return loop_nests.at_point(nest, schedule.outer, body)

    def choose_strip(self) -> None:
        schedule, along = self.schedule, self.schedule.along
        if along is None:
            return
        strips = self.number("strips", "strips", schedule.strips)
        self.add(f"start = task % {strips} * {self.strip()}")
        self.add(f"stop = min(start + {self.strip()}, {self.size(along)})")
        self.unravel(f"task // {strips}", schedule.outer)

    def one_cell(self) -> Block:
        """A short sum loses little to rounding, so it can stay in the type that it reads."""
        nest = self.nest
        if not (self.takes_subtotals and SHORT < nest.summed[-1].size <= SUBTOTAL_TERMS):
            return loop_nests.one_cell(nest, self.dtype)
        *outer, innermost = nest.summed
        (total,), subtotal = loop_nests.state_in(nest, self.dtype), Variable("subtotal", nest.dtype)
        short = loop_nests.over(
            nest, (*nest.kept, *outer), [innermost], [Update(subtotal, nest.body)]
        )
        body = [Assign(subtotal, Const(0, nest.dtype)), *short, Update(total, subtotal)]
        terms = loop_nests.over(nest, nest.kept, outer, body)
        return [*loop_nests.start(nest, [total]), *terms, *loop_nests.store(nest, (total,))]

    def one_line(self, outer: Loops, line: Loop) -> Block:
        """The cells along `line` take their terms side by side."""
        nest = self.nest
        if nest.scatters:
            return loop_nests.in_place(nest, outer, (*nest.summed, line))
        place = f"{line.label}{' - start' if line == self.schedule.along else ''}"
        state = loop_nests.state_in(nest, self.dtype, f"{{}}s[at({place})]")
        return [
            *loop_nests.start(nest, loop_nests.state_in(nest, self.dtype, "{}s[:]")),
            *loop_nests.over(nest, outer, (*nest.summed, line), loop_nests.fold(nest, state)),
            *loop_nests.over(nest, outer, [line], loop_nests.store(nest, state)),
        ]

    def assign(self, place: Place, value: str) -> None:
        if isinstance(place, Access) and is_half(place.buffer.in_memory):
            self.add(f"unrounded = {value}")
            value = f"to_{half_name(place.buffer.in_memory)}(unrounded)"
        super().assign(place, value)

    def update(self, total: str, term: Expr) -> None:
        name, dtype = self.nest.reducer.name, self.nest.dtype
        if name in ("max", "min") and dtype.kind == "f":
            self.add(f"{total} = {name}imum({total}, {self.text(term)})")
        elif name == "sum" and dtype.kind in "iu" and dtype.itemsize < 8:  # Numba would widen it
            self.add(f"{total} = {type_name(dtype)}({total} + {self.text(term)})")
        else:
            super().update(total, term)

    def loop(self, loops: Loops, conditions: Sequence[Guard | Expr], body: Block) -> None:
        if len(loops) > 1:
            super().loop(loops, conditions, body)
            return
        (loop,), schedule, nest = loops, self.schedule, self.nest
        if loop == self.row and self.looked_up:
            self.fetch_ahead(loop)
        self.open_loop(loop, conditions)
        inside = {*schedule.inner, *nest.summed}
        scattered = any(stride(read, loop) > INTERLEAVED for read in nest.reads)
        if loop == schedule.along and inside and inside <= self.unrolled and scattered:
            self.add("one_at_a_time()")
        if (
            self.interruptible
            and loop in nest.summed
            and self.terms_inside(loop) >= TERMS_PER_CHECK
        ):
            self.add("if interrupted(flag):", "    return")
        self.emit(body)

    def look_up(self, lookup: Lookup) -> None:
        super().look_up(lookup)
        self.looked_up = True

    def fetch_ahead(self, line: Loop) -> None:
        """Ask for the rows that look-ups will choose a few terms from now, which the processor
        cannot guess. Asking for a wrong row, or for none, does no harm."""
        nest, schedule = self.nest, self.schedule
        self.looked_up = False
        running = (*schedule.outer, schedule.along, *schedule.inner, *nest.summed)
        rank = {loop.label: place for place, loop in enumerate(running) if loop and loop != line}
        for access in dict.fromkeys((*nest.reads, nest.result)):
            lookups = [x for x in nest.lookups if x.label in access.labels]
            if len(lookups) != 1 or stride(access, line) != 1 or not is_far(nest, access):
                continue
            ((label, table, _),) = lookups
            if not (isinstance(table, Access) and table.labels and rank.keys() >= {*table.labels}):
                continue
            step = table.axes[0].coefficient(max(table.labels, key=rank.__getitem__))
            ahead = "ahead" if schedule.owners > 1 else str(TERMS_AHEAD)
            ahead += "" if step == 1 else f"*{self.number((table, 'step'), 'step', step)}"
            name, row = table.buffer.name, access.axes[0].substitute({line.label: Index()})
            place = f"at({self.address(table, table.axes[0])} + {ahead})"
            self.add(f"later = np.int64({name}[min({place}, at(len({name}) - 1))])")
            first = self.address(access, row, {label: "later"})
            self.add(f"prefetch_row({access.buffer.name}, {first}, {self.size(line)})")

    def open_joined(self, loops: Loops) -> None:
        self.open(f"for rest in range({self.number(loops, 'joined', volume(loops))})")
        self.unravel("rest", loops)

    def terms_inside(self, loop: Loop) -> int:
        schedule, summed = self.schedule, self.nest.summed
        line = schedule.inner[-1].size if schedule.inner else schedule.strip
        return volume(summed[summed.index(loop) + 1 :]) * (line if schedule.by_lines else 1)

    def open_loop(self, loop: Loop, conditions: Sequence[Guard | Expr]) -> None:
        """A guard that moves one step with the loop becomes its bounds, and costs nothing."""
        start, stop = self.bounds(loop)
        tests = []
        for guard in conditions:
            if not isinstance(guard, Guard) or abs(guard.position.coefficient(loop.label)) != 1:
                tests.append(self.condition(guard))
                continue
            step = guard.position.coefficient(loop.label)
            rest, limit = guard.position - Index.of(loop.label, step), self.limit(guard)
            if step == 1:
                start, stop = f"max({start}, {rest * -1})", f"min({stop}, {limit} - ({rest}))"
            else:
                start, stop = f"max({start}, {rest + 1} - {limit})", f"min({stop}, {rest + 1})"
        self.open(f"for {loop.label} in range({'' if start == '0' else start + ', '}{stop})")
        self.open_if(tests)

    def bounds(self, loop: Loop) -> tuple[str, str]:
        return ("start", "stop") if loop == self.schedule.along else ("0", self.size(loop))

    def unravel(self, counter: str, loops: Loops) -> None:
        for loop in reversed(loops[1:]):
            self.add(f"rest, {loop.label} = divmod({counter}, {self.size(loop)})")
            counter = "rest"
        if loops:
            self.add(f"{loops[0].label} = {counter}")

    def condition(self, condition: Guard | Expr) -> str:
        if isinstance(condition, Guard):
            return f"0 <= {condition.position} < {self.limit(condition)}"
        return self.text(condition)

    def text(self, expr: Expr) -> str:
        return expr_text(expr, self.leaf, True, own=formulas_for(self.nest))

    def size_of(self, lookup: Lookup) -> str:
        return self.number(lookup, f"size_{lookup.label}", lookup.size)

    def read(self, access: Access) -> str:
        if access in self.constants:
            return self.constants[access]
        buffer, value = access.buffer, self.cell(access)
        if is_half(buffer.in_memory):
            value = f"from_{half_name(buffer.in_memory)}({value})"
        converted = working(buffer.in_memory) != buffer.dtype
        return f"{type_name(buffer.dtype)}({value})" if converted else value

    def cell(self, access: Access) -> str:
        return f"{access.buffer.name}[at({self.address(access, access.axes[0])})]"

    def address(self, access: Access, address: Index, values: Mapping[str, str] = {}) -> str:
        """`values` stand in for some labels."""
        name, parts = access.buffer.name, []
        for label, step in address.terms:
            value = values.get(label, label)
            if step == 1 or (self.unrolled and abs(step) <= SHORT * SHORT):
                parts.append(value if step == 1 else f"{step}*{value}")
            else:
                parts.append(f"{self.number((access, label), f'{name}_{label}', step)}*{value}")
        if address.offset:
            parts.append(self.number(access, f"{name}_offset", address.offset))
        return " + ".join(parts) or "0"

    def size(self, loop: Loop) -> str:
        if loop in self.unrolled or (loop == self.row and loop in self.nest.kept):
            return str(loop.size)
        return self.number(loop, f"size_{loop.label}", loop.size)

    def strip(self) -> str:
        return self.number("strip", "strip", self.schedule.strip)

    def limit(self, guard: Guard) -> str:
        return self.number(guard, "limit", guard.size)

    def number(self, meaning: object, name: str, value: int) -> str:
        """The name of the argument that brings this number."""
        if meaning not in self.names:
            self.names[meaning] = name = reserve(name, self.taken)
            self.numbers[name] = value
        return self.names[meaning]


def _by_reciprocal(term: Expr) -> Expr:
    """A term of a mean, without the division, which would take longer than all the rest."""
    match term:
        case Op("divide", (dividend, Const(float(count) | int(count), dtype))):
            if dtype.kind == "f" and 1 <= count < 2**63:
                return op("multiply", dividend, Const(1 / count, dtype))
    return term
