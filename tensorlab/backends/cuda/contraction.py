"""The kernel for contractions: tiles of the operands in shared memory, and of the result in
registers. Operands are read where they lie, so a permuted one is never copied first."""

from tensorlab.backends.cuda.fetching import Fetching, plan_fetching
from tensorlab.backends.cuda.plans import VECTOR, Contraction, Loops, Side
from tensorlab.backends.cuda.writer import Writer, below, names, plus
from tensorlab.backends.source import PendingGuards, reduce_into, store
from tensorlab.core.nest import volume
from tensorlab.core.tiling import ceil_div


def summary(plan: Contraction) -> str:
    rows, columns = plan.rows, plan.columns
    return (
        f"A matrix product with rows ({names(rows.loops)}), columns ({names(columns.loops)}) and "
        f"depth ({names(plan.depth)}). A block computes {rows.tile} × {columns.tile} cells from "
        f"tiles in shared memory, {plan.tile.depth} terms at a step, and a thread keeps "
        f"{rows.each} × {columns.each} of them."
    )


def write(plan: Contraction) -> str:
    code, rows, columns = Writer(plan, summary(plan)), plan.rows, plan.columns
    steps = ceil_div(volume(plan.depth), plan.tile.depth)
    ahead = plan.tile.tuned and steps > 1
    operands = [
        _Operand(code, plan, rows, "left", "row", ahead),
        _Operand(code, plan, columns, "right", "column", ahead),
    ]
    for operand in operands:
        operand.declare()
    code.array("totals", "local", rows.each * columns.each, aligned=nest_stores_fours(plan))
    with code.scope(f"for cell in range({rows.each * columns.each})"):
        code.add(f"totals[cell] = {code.start}")
    code.add(f"rest, first_column = divmod32(block, {columns.tiles})")
    code.add(f"rest, first_row = divmod32(rest, {rows.tiles})")
    code.add(f"first_row, first_column = first_row * {rows.tile}, first_column * {columns.tile}")
    code.unravel("rest", plan.batch)
    code.add(f"down, across = divmod32(thread, {columns.threads})", "")

    with code.scope(f"for step in range({steps + ahead})"):
        if ahead:
            code.comment("Ask for the next tiles, work on the last ones while they travel,")
            code.comment("and then put them in the other half of shared memory.")
        with code.scope(f"if step < {steps}" if ahead else ""):
            for operand in operands:
                operand.fetch()
        if not ahead:
            for operand in operands:
                operand.put()
            code.add("cuda.syncthreads()")
        with code.scope("if step > 0" if ahead else ""):
            _multiply(code, plan, operands)
        if ahead:
            with code.scope(f"if step < {steps}"):
                for operand in operands:
                    operand.put()
        if steps > 1:
            code.add("cuda.syncthreads()")
    code.add("")
    _store_totals(code, plan)
    return str(code)


def nest_stores_fours(plan: Contraction) -> bool:
    return plan.nest.result in plan.vectored


def _multiply(code: Writer, plan: Contraction, operands: list["_Operand"]) -> None:
    code.open(f"for depth in range({plan.tile.depth})")
    for operand in operands:
        operand.read()
    with code.scope():
        y = code.repeat("y", plan.rows.each)
        x = code.repeat("x", plan.columns.each)
        term = f"left[{y}] {'&' if plan.nest.dtype.kind == 'b' else '*'} right[{x}]"
        reduce_into(code, plan.nest, f"totals[{plus((y, plan.columns.each), (x, 1))}]", term)
    code.add("unroll()")


def _store_totals(code: Writer, plan: Contraction) -> None:
    nest, rows, columns = plan.nest, plan.rows, plan.columns
    at_once = VECTOR if nest_stores_fours(plan) else 1
    y = code.repeat("y", rows.each)
    code.add(f"row = first_row + {_place_of(y, 1, 'down', rows)}")
    code.unravel("row", rows.loops)
    x = code.repeat("x", columns.each // at_once)
    code.add(f"column = first_column + {_place_of(x, at_once, 'across', columns)}")
    code.unravel("column", columns.loops)
    code.open_if(
        below("row", volume(rows.loops), rows.tile)
        + below("column", volume(columns.loops), columns.tile)
        + code.conditions(PendingGuards(nest).after(nest.kept))
    )
    total = plus((y, columns.each), (x, at_once))
    if at_once > 1:
        code.add(f"copy4({nest.result.buffer.name}, {nest.result.axes[0]}, totals, {total})")
    else:
        store(code, nest, code.cell(nest.result), f"totals[{total}]")


def _place_of(counter: str, cells: int, thread: str, side: Side) -> str:
    """Where in the block's tile a thread's own row or column lies; the counter steps by `cells`.

    Threads take turns, a vector each, so that a warp's accesses are side by side.
    """
    jump = side.threads * side.vector
    if cells == side.vector:
        return plus((counter, jump), (thread, side.vector))
    return plus((f"{counter} // {VECTOR}", jump), (thread, VECTOR), (f"{counter} % {VECTOR}", 1))


class _Operand:
    """The way of one operand: global memory, registers, shared memory, and registers again."""

    def __init__(
        self, code: Writer, plan: Contraction, side: Side, name: str, along: str, ahead: bool
    ) -> None:
        self.code, self.plan, self.side = code, plan, side
        self.name, self.along, self.ahead = name, along, ahead
        self.fetching: Fetching = plan_fetching(plan, side)
        self.pitch = side.tile + side.vector  # the padding spreads a column over the banks
        self.half = self.pitch * plan.tile.depth

    def declare(self) -> None:
        code, name, fetching, in_fours = self.code, self.name, self.fetching, self.side.vector > 1
        code.array(f"{name}_tile", "shared", self.half * (1 + self.ahead), in_fours)
        fetched = fetching.turns * fetching.cells_per_item
        code.array(f"{name}_next", "local", fetched, bool(fetching.vector))
        code.array(name, "local", self.side.each, in_fours)

    def fetch(self) -> None:
        code, plan, side, fetching = self.code, self.plan, self.side, self.fetching
        with code.scope():
            turn = self._each_item()
            first = f"first_{self.along}"
            code.add(f"{self.along} = {plus((first, 1), *fetching.position(in_depth=False))}")
            code.add(
                f"depth = {plus(('step', plan.tile.depth), *fetching.position(in_depth=True))}"
            )
            code.unravel(self.along, side.loops)
            code.unravel("depth", plan.depth)
            loops: Loops = (*plan.batch, *side.loops, *plan.depth)
            inside = (
                below(self.along, volume(side.loops), side.tile)
                + below("depth", volume(plan.depth), plan.tile.depth)
                + code.conditions(PendingGuards(plan.nest).after(loops))
            )
            slot = plus((turn, fetching.cells_per_item))
            with code.scope():
                code.open_if(inside)
                if fetching.vector:
                    source = f"{side.read.buffer.name}, {side.read.axes[0]}"
                    code.add(f"copy4({self.name}_next, {slot}, {source})")
                else:
                    code.add(f"{self.name}_next[{slot}] = {code.value(side.factor)}")
            if inside:
                code.open("else")
                part = code.repeat("part", fetching.cells_per_item)
                code.add(f"{self.name}_next[{plus((slot, 1), (part, 1))}] = {code.start}")

    def put(self) -> None:
        code, fetching, vector = self.code, self.fetching, self.fetching.vector
        with code.scope():
            slot = plus((self._each_item(), fetching.cells_per_item))
            deep = ((text, worth * self.pitch) for text, worth in fetching.position(in_depth=True))
            half = ("(step & 1)" if self.ahead else "0", self.half)
            code.add(f"place = {plus(half, *deep, *fetching.position(in_depth=False))}")
            step = vector.worth * (self.pitch if vector.in_depth else 1) if vector else 1
            if vector and step == 1 and self.side.vector > 1:
                code.add(f"copy4({self.name}_tile, place, {self.name}_next, {slot})")
                return
            part = code.repeat("part", fetching.cells_per_item)
            cell = f"{self.name}_tile[at({plus(('place', 1), (part, step))})]"
            code.add(f"{cell} = {self.name}_next[{plus((slot, 1), (part, 1))}]")

    def read(self) -> None:
        code, side = self.code, self.side
        with code.scope():
            part = code.repeat("part", side.each // side.vector)
            thread = "down" if self.along == "row" else "across"
            half = ("(~step & 1)" if self.ahead else "0", self.half)
            own = _place_of(part, side.vector, thread, side)
            code.add(f"place = {plus(half, ('depth', self.pitch), (own, 1))}")
            if side.vector > 1:
                code.add(f"copy4({self.name}, {plus((part, VECTOR))}, {self.name}_tile, place)")
            else:
                code.add(f"{self.name}[{part}] = {self.name}_tile[at(place)]")

    def _each_item(self) -> str:
        code, fetching = self.code, self.fetching
        turn = code.repeat("turn", fetching.turns)
        code.add(f"item = {plus((turn, fetching.threads), ('thread', 1))}")
        code.open_if(below("item", fetching.items, fetching.threads))
        return turn
