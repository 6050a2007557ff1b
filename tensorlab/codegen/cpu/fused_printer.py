"""Write the source of a fused kernel: for each stage, the loops that sweep a tile in blocks."""

from collections import Counter
from collections.abc import Container, Iterator

import numpy as np

from tensorlab.codegen.cpu.fused import ENDS, Fused
from tensorlab.codegen.cpu.fused_frame import Frame
from tensorlab.codegen.cpu.kernel import CpuKernel
from tensorlab.codegen.cpu.sweeps import ACCURATE_CHUNKS, CHUNK, LONG, WIDTHS, Side, Sweep, step
from tensorlab.codegen.source import comment, literal
from tensorlab.common.syntax import names_in
from tensorlab.ir.dtypes import POSITION
from tensorlab.ir.expression import Access, Const, Expr, Op, Variable, dtype_of, factors, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, volume
from tensorlab.ir.operators import OPERATORS
from tensorlab.ir.reducer import JOINS, neutral

SYMBOLS = {"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "equal": "==", "less": "<"}
SYMBOLS |= {"not_equal": "!=", "less_equal": "<=", "greater": ">", "greater_equal": ">="}
UNROLLED = 4  # a sum of up to this many terms has its length written out
Bounds = tuple[str, str]  # of a loop
SHORT_POSITION = np.dtype(np.int32)


def write_fused(plan: Fused) -> CpuKernel:
    printer = Frame(plan)
    for sweep in plan.sweeps:
        with printer.scope():
            _SweepPrinter(printer, sweep).write()
    source = printer.source()

    def tables() -> list[np.ndarray]:
        columns = plan.columns()
        return [np.stack([columns[x] for x in printer.columns], axis=1).astype(np.int64)]

    buffers = (*plan.buffers, *(plan.tile.scratch[name] for name in plan.slots))
    return CpuKernel(
        source, buffers, printer.numbers, tables, interruptible=printer.interruptible, blocks=True
    )


class _SweepPrinter:
    def __init__(self, code: Frame, sweep: Sweep) -> None:
        ones = {x: Index() for x, n in sweep.nest.loops if n == 1 and x not in code.given}
        self.code, self.sweep, self.nest = code, sweep, sweep.nest.substitute(ones)
        self.lanes, self.rows = sweep.lanes, sweep.rows
        self.live: str | None = None  # the lanes, without any that lie past the loop's end
        self.clamped: dict[str, str] = {}  # while a position is computed, which must be in bounds

    def write(self) -> None:
        """Without the names for lanes that turn out to have no use."""
        start = len(self.code.lines)
        self.write_loops()
        lines = self.code.lines[start:]
        names = Counter(name for line in lines for name in names_in(line.partition("#")[0]))
        self.code.lines[start:] = (
            x for x in lines if "= across(" not in x or names[x.split()[0]] > 1
        )

    def write_loops(self) -> None:
        code, nest, sweep = self.code, self.nest, self.sweep
        block = " × ".join(f"{x.length} {x.label}" for x in (self.rows, self.lanes) if x.loop)
        code.add("", *comment(sweep.about, 80), *[f"# A block is {block}."] * bool(block))
        if (name := nest.result.buffer.name) in code.tile.held:
            held = code.name((name, "held"), f"{code.array[name]}_held")
            corner = " + ".join(code.corner(nest.reads[0])) or "0"
            code.open(f"if {held} != {corner}")
            code.add(f"{held} = {corner}")
        outside, chunk, inside = self.chunks()
        chunks = volume(outside) * (chunk.loop.size // chunk.length if chunk.loop else 1)
        if chunks > ACCURATE_CHUNKS and nest.reducer.adds and nest.dtype == np.float32:
            self.write_long_sum(outside, chunk, inside)
            return
        bounds, later = self.open_chunks(outside, chunk)
        self.open_blocks()
        if sweep.transposes:
            self.write_square()
        elif inside:
            self.write_total(self.sum_of(inside, bounds), later)
        else:
            self.look_up(nest.sizes)
            self.store(nest.body)

    def open_chunks(self, outside: list[Loop], chunk: Side) -> tuple[Bounds | None, list[str]]:
        """Gives the bounds of one chunk, and the tests for it not to be the first."""
        code = self.code
        for loop in outside:
            self.open(loop)
        later = [f"{code.label[loop.label]} > {self.bounds(loop)[0]}" for loop in outside]
        if not chunk.loop:
            return None, later
        first = code.name((chunk.label, "chunk"), f"{code.label[chunk.label]}_chunk")
        start, stop = self.bounds(chunk.loop)
        code.open(f"for {first} in range({start}, {stop}, {chunk.length})")
        return (first, f"min({first} + {chunk.length}, {stop})"), [*later, f"{first} > {start}"]

    def open_blocks(self) -> None:
        for loop in sorted(self.sweep.placing, key=self.outermost_first):
            self.open(loop)

    def outermost_first(self, loop: Loop) -> tuple[bool, int]:
        """In a sum, blocks go along the shorter side, whose operand then stays near."""
        in_block = bool(self.sweep.summed) and loop in (self.lanes.loop, self.rows.loop)
        if self.sweep.transposes:  # in the order of the tensor in memory
            end = (
                self.nest.reads[0]
                if self.nest.result.buffer.name in self.code.tile.scratch
                else self.nest.result
            )
            return False, -abs(step(end, loop.label))
        length = 0 if loop.label == self.code.strip else loop.size
        return in_block, -length if in_block else -abs(step(self.nest.result, loop.label))

    def chunks(self) -> tuple[list[Loop], Side, list[Loop]]:
        """The summed loops outside the blocks, one that is cut in chunks, and those inside.

        Short sums are accurate, and keep their operands in the first-level cache.
        """

        def order(loop: Loop) -> tuple[bool, int]:
            strides = (abs(step(read, loop.label)) for read in self.nest.reads)
            return loop == self.lanes.loop, -max(strides, default=0)

        loops, steps = sorted(self.sweep.summed, key=order), 1
        for place, loop in reversed(list(enumerate(loops))):
            each = self.lanes.length if loop == self.lanes.loop else 1
            may_grow = place == 0 and loop.size > LONG * each and steps < CHUNK
            if may_grow or steps * loop.size > 4 * CHUNK * each:
                return loops[:place], Side(loop, max(1, CHUNK // steps) * each), loops[place:]
            steps *= -(-loop.size // each)
        return [], Side(), loops

    def bounds(self, loop: Loop) -> Bounds:
        code = self.code
        if loop.label == code.strip:
            return "0", code.count()
        if loop == code.plan.masked and self.nest.result.buffer.name not in code.tile.held:
            return code.label[ENDS[0]], code.label[ENDS[1]]
        if loop.size <= UNROLLED and loop in self.sweep.summed:
            return "0", str(loop.size)
        return "0", code.number(loop.label, f"size_{code.label[loop.label]}", loop.size)

    def open(self, loop: Loop, bounds: Bounds | None = None) -> None:
        code, name = self.code, self.code.label[loop.label]
        start, stop = bounds or self.bounds(loop)
        side = next((x for x in (self.lanes, self.rows) if x.loop == loop), None)
        if side is None:
            code.open(f"for {name} in range({'' if start == '0' else f'{start}, '}{stop})")
            return
        code.open(f"for {self.first(loop)} in range({start}, {stop}, {side.length})")
        if not self.sweep.transposes:
            self.define(side, side is self.lanes)

    def first(self, loop: Loop) -> str:
        return self.code.name((loop.label, 0), f"{self.code.label[loop.label]}0")

    def define(self, side: Side, in_lanes: bool) -> None:
        assert side.loop is not None
        code, name, stop = self.code, self.code.label[side.label], self.bounds(side.loop)[1]
        arguments = f"{self.first(side.loop)}, {side.length}"
        if not in_lanes:
            code.add(f"{name} = down({arguments}, {stop})")
            return
        code.add(f"{name} = across({arguments})")
        self.lanes, self.live = side, None
        if self.ragged(side):
            self.live = code.name((side.label, "live"), f"{name}_live")
            code.add(f"{self.live} = across({arguments}, {stop})")

    def ragged(self, lanes: Side) -> bool:
        """Whether some lanes may lie past the loop's end.

        A long loop is taken to be ragged wherever that costs little, so that one kernel serves all
        its lengths. Elsewhere two do.
        """
        assert lanes.loop is not None
        size = dict(self.code.plan.group.loops).get(lanes.label, lanes.loop.size)
        if size <= LONG:
            return bool(size % lanes.length or lanes.loop.size % lanes.length)
        block = WIDTHS[-1] * self.code.tile.register
        cheap = lanes.label == self.code.strip and not (self.sweep.summed and self.rows.loop)
        return bool(cheap or size % block or lanes.loop.size % lanes.length)

    def write_square(self) -> None:
        lanes, rows = self.lanes, self.rows
        self.define(lanes, in_lanes=False)
        self.define(rows, in_lanes=True)
        self.code.add(f"turned = transposed({self.text(self.nest.body)})")
        self.define(rows, in_lanes=False)
        self.define(lanes, in_lanes=True)
        self.store(Variable("turned", self.nest.dtype))

    def sum_of(self, loops: list[Loop], bounds: Bounds | None) -> Variable:
        """The terms of one chunk, for one block."""
        code, nest = self.code, self.nest
        total = self.start("total", nest.dtype)
        code.listen(code.long_tiles)
        with code.scope():
            for loop in loops:
                self.open(loop, bounds if loop is loops[0] else None)
            self.look_up(nest.sizes)
            code.add(f"total = {self.text(self.folded(total))}")
        return total

    def start(self, name: str, dtype: np.dtype) -> Variable:
        nothing = self.strong(neutral(self.nest.reducer.name, dtype))
        self.code.add(f"{name} = filled({nothing}, {self.rows.length}, {self.lanes.length})")
        return Variable(name, dtype)

    def write_long_sum(self, outside: list[Loop], chunk: Side, inside: list[Loop]) -> None:
        self.open_blocks()
        whole = self.start("whole", np.dtype(np.float64))
        with self.code.scope():
            total = self.sum_of(inside, self.open_chunks(outside, chunk)[0])
            self.code.add(f"whole = {self.text(op('add', whole, total))}")
        self.write_total(whole, [])

    def write_total(self, total: Variable, later: list[str]) -> None:
        code, nest = self.code, self.nest
        if self.lanes.loop in self.sweep.summed:
            code.add(f"{total} = {nest.reducer.name}_of_lanes({total})")
        self.look_up(nest.behind(nest.result.labels))
        if later and not nest.accumulate:
            with code.scope(f"if {' or '.join(later)}"):
                self.store(total, adding=True)
            code.open("else")
        self.store(total)

    def folded(self, total: Variable) -> Expr:
        """A product joins its total in one instruction. A term that is left out has zeros for
        both factors, as either might be infinite."""
        name, term, tests = self.nest.reducer.name, self.nest.body, list[Expr]()
        nothing = neutral(name, total.dtype)
        if self.live and self.lanes.loop in self.sweep.summed:
            tests.append(Variable(f"live({self.live})", np.dtype(bool)))
        while isinstance(term, Op) and term.name == "where" and term.args[2] == nothing:
            tests, term = [*tests, term.args[0]], term.args[1]

        def tested(value: Expr) -> Expr:
            for test in tests:
                value = Op("where", (test, value, nothing))
            return value

        *others, last = factors(term, "multiply")
        if (
            name == "sum"
            and others
            and {dtype_of(x) for x in (*others, last)} == {total.dtype}
            and total.dtype.kind == "f"
        ):
            return Op("fma", (tested(op("multiply", *others)), tested(last), total))
        return Op(JOINS[name], (total, tested(term)))

    def store(self, value: Expr, adding: bool = False) -> None:
        nest = self.nest
        cell = self.cell(nest.result, stores=True)
        if adding or nest.accumulate:
            old = Variable(cell, nest.result.buffer.dtype)
            value = Op(JOINS[nest.reducer.name], (old, value))
        self.code.add(f"{cell} = {self.strong(value)}")

    def look_up(self, labels: Container[str]) -> None:
        """The positions have been checked. A negative one counts from the end."""
        code = self.code
        for lookup in (x for x in self.nest.lookups if x.label in labels):
            name = code.label[lookup.label]
            self.clamped = {self.lanes.label: self.live} if self.live else {}
            code.add(f"{name} = int64({self.text(lookup.value)})")
            self.clamped = {}
            if (
                lookup.bounds(self.nest.sizes | dict(code.plan.group.loops))[0] < 0
                or not lookup.table
            ):
                size = code.number(lookup.label, f"size_{name}", lookup.size)
                code.add(f"{name} = where({name} < 0, {name} + {size}, {name})")

    def cell(self, access: Access, stores: bool = False) -> str:
        """Scratch memory has room for the lanes past a loop's end, where the loop fills an axis."""
        code, name, lanes = self.code, access.buffer.name, self.lanes
        roomy = name in code.tile.scratch and step(access, lanes.label) == 1
        if roomy and stores and lanes.loop:
            layout = code.tile.layouts[name]
            roomy = layout.shape[layout.strides.index(1)] == lanes.loop.size
        roomy &= dict(self.nest.loops).keys() >= set(access.labels)
        names = {lanes.label: self.live} if self.live and not roomy else {}
        own = Index(tuple(x for x in access.axes[0].terms if x[0] not in code.given))
        address = " + ".join([*code.corner(access), *code.terms(name, own, names)])
        return f"{code.array[name]}[{address or 0}]"

    def strong(self, expr: Expr, dtype: np.dtype | None = None, nested: bool = False) -> str:
        """As a block of this dtype. A plain number would take that of its neighbours."""
        dtype = dtype or dtype_of(expr)
        plain = isinstance(expr, Const) or (isinstance(expr, Index) and dtype != POSITION)
        if dtype.kind != "b" and (plain or dtype != dtype_of(expr)):
            return f"{dtype.name}({self.text(expr)})"
        return self.text(expr, nested)

    def text(self, expr: Expr, nested: bool = False) -> str:
        match expr:
            case Access():
                return self.cell(expr)
            case Const(value, dtype) if (
                dtype.kind == "f" and LONG < value.real < 2**53 and not value.real % 1
            ):
                return self.code.number("count", "count", int(value.real))  # such as a mean's
            case Const():
                value = bool(expr.value) if expr.dtype.kind == "b" else expr.value.real
                return literal(value).replace("nan", "np.nan")
            case Index():
                text = expr.text(lambda label: self.clamped.get(label, self.code.label[label]))
                return f"({text})" if nested and not expr.plain else text
            case Op(name):
                symbol = SYMBOLS.get(name)
                if symbol and dtype_of(expr).kind == "b":
                    symbol = {"+": "|", "*": "&"}.get(symbol, symbol)
                parts = list(self.arguments(expr, bool(symbol)))
                if not symbol:
                    return f"{name}({', '.join(parts)})"
                return f"({f' {symbol} '.join(parts)})" if nested else f" {symbol} ".join(parts)
        return str(expr)

    def arguments(self, expr: Op, nested: bool) -> Iterator[str]:
        """All in one dtype. Positions are compared in 32 bits, twice as many at a time."""
        gives = OPERATORS[expr.name].gives
        if gives == "named":
            yield (
                self.text(expr.args[0])
                if not isinstance(expr.args[0], Const)
                else self.strong(expr.args[0])
            )
            return
        if gives == "choice":
            yield self.text(expr.args[0])
        args = expr.args[gives == "choice" :]
        dtype = np.result_type(*map(dtype_of, args))
        if gives == "bool" and all(isinstance(x, Index) and self.short(x) for x in args):
            dtype = SHORT_POSITION
        alone = all(isinstance(x, Const) for x in args)
        for arg in args:
            weak = isinstance(arg, Const) and dtype_of(arg) == dtype and not alone
            yield self.text(arg, nested) if weak else self.strong(arg, dtype, nested)

    def short(self, index: Index) -> bool:
        sizes = self.nest.sizes | dict(self.code.plan.group.loops)
        sizes[self.code.tile.start] = sizes.get(self.code.strip or "", 1)
        return max(map(abs, index.bounds(sizes))) < np.iinfo(SHORT_POSITION).max // 2
