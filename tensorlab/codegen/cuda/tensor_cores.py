"""The kernel for contractions on tensor cores. `fragments.py` says what its instructions do.

A factor goes from global memory to a swizzled tile in shared memory by `cp.async`, from there to
the lanes' registers by `ldmatrix`, and into the totals by `mma.sync`.
"""

from tensorlab.codegen import loop_nests
from tensorlab.codegen.cuda.fetching import fetching_of
from tensorlab.codegen.cuda.fragments import COLUMNS, ROWS
from tensorlab.codegen.cuda.geometry import VECTOR, WARP, SharedTile, TensorCores
from tensorlab.codegen.cuda.kernel_printer import (
    CudaPrinter,
    below,
    cell_dtype,
    names,
    plus,
    stored,
)
from tensorlab.codegen.loop_nests import settled
from tensorlab.common.errors import count
from tensorlab.ir.expression import Variable
from tensorlab.ir.nest import Guard, volume

MOST_UNROLLED = 8  # copies by one thread; each that is written out keeps its address in registers


def summary(plan: TensorCores) -> str:
    rows, columns = plan.rows, plan.columns
    return (
        f"A matrix product on tensor cores, with rows ({names(rows.loops)}), columns "
        f"({names(columns.loops)}) and depth ({names(plan.depth)}). A block of "
        f"{count(plan.threads // WARP, 'warp')} computes {rows.tile} × {columns.tile} cells, "
        f"{plan.tile.depth} terms at a step. It multiplies in {plan.multiplied_in} and adds in "
        "float32."
    )


def write(plan: TensorCores) -> str:
    code, rows, columns = CudaPrinter(plan, summary(plan)), plan.rows, plan.columns
    operands = [_Operand(code, plan, side) for side in (rows, columns)]
    for operand in operands:
        operand.declare()
    code.array("totals", "local", totals := rows.each * columns.each // WARP)
    with code.unrolled("cell", totals):
        code.add(f"totals[cell] = {code.zero}")
    code.add("")
    code.comment("Which tile of the result is this block's, and which part of it is this warp's.")
    code.add(f"rest, first_column = divmod32(block, {columns.tiles})")
    code.add(f"rest, first_row = divmod32(rest, {rows.tiles})")
    code.add(f"first_row, first_column = first_row * {rows.tile}, first_column * {columns.tile}")
    code.unravel("rest", plan.batch)
    code.add(f"warp, lane = divmod32(thread, {WARP})")
    code.add(f"down, across = divmod32(warp, {columns.warps})", "")
    for operand in operands:
        operand.find_places()
    ahead = plan.stages - 1
    code.comment(f"Tiles are asked for {count(ahead, 'step')} before they are multiplied.")
    code.add("slot = 0")
    with code.scope(f"for step in range({plan.steps + ahead})"):
        code.add(f"wait_group({ahead - 1})  # until this thread's oldest copies are there")
        code.add("cuda.syncthreads()  # until everyone's are, and nobody reads this slot")
        with code.scope(f"if step < {plan.steps}"):
            for operand in operands:
                operand.fetch()
        code.add("commit_group()", f"slot = slot + 1 if slot < {ahead} else 0  # the oldest")
        with code.scope(f"if step >= {ahead}"):
            _multiply(code, plan, operands)
    code.add("")
    _store_totals(code, plan)
    return str(code)


def _multiply(code: CudaPrinter, plan: TensorCores, operands: list["_Operand"]) -> None:
    across = plan.columns.each // COLUMNS
    with code.unrolled("part", plan.tile.depth // (2 * plan.rows.piece)) as part:
        code.comment("The warp deals out what its lanes point at, as fragments.")
        for operand in operands:
            operand.load(part)
        code.comment(f"Each mma adds to {ROWS} × {COLUMNS} totals, of which a lane holds 4.")
        with code.unrolled("y", plan.rows.each // ROWS) as y, code.unrolled("x", across) as x:
            total, left, right = plus((y, across * 4), (x, 4)), plus((y, 4)), plus((x, 2))
            code.add(f"mma_{plan.multiplied_in}(totals, {total}, left, {left}, right, {right})")


def _store_totals(code: CudaPrinter, plan: TensorCores) -> None:
    nest, rows, columns, result = plan.nest, plan.rows, plan.columns, plan.nest.result
    across = columns.each // COLUMNS
    inside = below("row", volume(rows.loops), rows.tile)
    inside += below("column", volume(columns.loops), columns.tile)
    code.comment("Four lanes share every eighth row, and each has two columns side by side.")
    if plan.stored > 1:
        code.array("rounded", "local", plan.stored, True, cell_dtype(result.buffer))
    if swaps := plan.stored == VECTOR:
        _trade_totals(code, rows.each * columns.each // WARP)
    with code.unrolled("y", rows.each // 8):
        code.add(f"row = first_row + down * {rows.each} + y * 8 + lane // 4")
        code.unravel("row", rows.loops)
        with code.unrolled("x", across // (1 + swaps)) as x:
            code.add(f"cell = {plus(('y // 2', across * 4), (x, 4 << swaps), ('y % 2', 2))}")
            own = [("lane % 2", 8), ("lane // 2 % 2", 4)] if swaps else [("lane % 4", 2)]
            column = plus(("first_column", 1), ("across", columns.each), (x, 8 << swaps), *own)
            if plan.stored > 1:
                with code.unrolled("part", plan.stored):
                    total = f"totals[cell + {'part // 2 * 4 + part % 2' if swaps else 'part'}]"
                    code.add(f"rounded[part] = {stored(total, result.buffer)}")
                code.add(f"column = {column}")
                code.unravel("column", columns.loops)
                code.open_where(inside, nest.kept)
                code.add(f"copy{plan.stored}({result.buffer.name}, {result.axes[0]}, rounded, 0)")
            else:
                with code.unrolled("part", 2):
                    code.add(f"column = {column} + part")
                    code.unravel("column", columns.loops)
                    code.open_where(inside, nest.kept)
                    code.emit(
                        loop_nests.store(nest, (Variable("totals[cell + part]", nest.dtype),))
                    )


def _trade_totals(code: CudaPrinter, totals: int) -> None:
    code.comment(
        "Two halves from each of them would fill half a sector. So of two fragments side by side, "
        "even lanes take their neighbours' cells of the first, and odd lanes those of the second."
    )
    code.array("traded", "local", 1)
    with code.unrolled("x", totals // 8) as x, code.unrolled("part", 4):
        code.add(f"cell = {plus((x, 8), ('part', 1))}")
        code.add("traded[0] = totals[cell] if lane % 2 else totals[cell + 4]")
        code.add("swap_lanes(traded, 0)")
        code.add("totals[cell] = traded[0] if lane % 2 else totals[cell]")
        code.add("totals[cell + 4] = totals[cell + 4] if lane % 2 else traded[0]")


class _Operand:
    """A place in the tile is the thread's own part, found once, and a part that all threads share.
    The two have no bits in common, so each can be swizzled on its own."""

    def __init__(self, code: CudaPrinter, plan: TensorCores, side: SharedTile) -> None:
        self.code, self.plan, self.side, self.on_left = code, plan, side, side is plan.rows
        self.name, self.along = ("left", "row") if self.on_left else ("right", "column")
        self.line, self.cell = ("depth", self.along) if side.transposed else (self.along, "depth")
        self.cells, run = side.tile * side.depth, max(1, side.copied // side.itemsize)
        extent = (side.loops, side.tile), (plan.depth, side.depth)
        self.fetching = fetching_of(plan.nest, side.read, *extent, plan.threads, run)
        together, patterns = side.swizzle
        self.pattern = (
            f"{self.line}{f' // {together}' * (together > 1)} % {patterns} * {side.piece}"
        )

    def declare(self) -> None:
        code, side, slots = self.code, self.side, self.plan.slots
        held = cell_dtype(side.read.buffer) if side.itemsize == 2 else self.plan.nest.dtype
        code.array(f"{self.name}_tile", "shared", slots * self.cells, True, held)
        code.add(f"{self.name} = cuda.local.array({side.each // 4}, np.uint32)")

    def find_places(self) -> None:
        """`SharedTile.place`, as source. An ldmatrix takes four matrices of 8 lines each, in the
        order in which `mma` wants its registers."""
        code, side, name = self.code, self.side, self.name
        place = f"keep({self.line} * {side.line} + ({self.cell} ^ {self.pattern}))"
        code.comment(f"The first cells of {side.read.buffer.name} that this thread fetches.")
        self._position_of("thread")
        code.add(
            f"{name}_{self.along} = keep(first_{self.along} + {self.along})",
            f"{name}_depth = keep(depth)",
        )
        code.add(f"{name}_to = {place}")
        code.comment("The first 16 bytes of the tile that this lane points at.")
        halves = "lane // 8 % 2", "lane // 16"
        lower, later = halves if self.on_left else halves[::-1]
        along = [("down" if self.on_left else "across", side.each), (lower, 8)]
        deep = [(later, side.piece)]
        (deep if side.transposed else along).append(("lane % 8", 1))
        code.add(f"{self.along} = {plus(*along)}", f"depth = {plus(*deep)}")
        code.add(f"{name}_from = {place}", "")

    def fetch(self) -> None:
        code, plan, side, fetching = self.code, self.plan, self.side, self.fetching
        name, tile = self.name, f"{self.name}_tile"
        code.comment(f"A tile of {side.read.buffer.name}, with zeros past its edges.")
        with code.unrolled("turn", fetching.turns, fetching.turns <= MOST_UNROLLED) as turn:
            code.open_where(below("thread", fetching.items, plan.threads))
            code.add(f"item = {plus((turn, plan.threads))}")
            self._position_of("item")
            start = f"slot * {self.cells} + {self.line} * {side.line}"
            code.add(f"place = {start} + ({name}_to ^ {self.cell} ^ {self.pattern})")
            code.add(f"{self.along} += {name}_{self.along}")
            code.add(f"depth += {name}_depth + step * {side.depth}")
            code.unravel(self.along, side.loops)
            code.unravel("depth", plan.depth)
            guards = below(self.along, volume(side.loops), side.tile)
            guards += below("depth", volume(plan.depth), side.depth)
            own = settled(plan.nest, (*plan.batch, *side.loops, *plan.depth))
            inside = " and ".join(
                code.condition(x) for x in (*guards, *own) if isinstance(x, Guard)
            )
            if side.copied:
                code.add(f"inside = {inside or True}")
                source = f"{side.read.buffer.name}, {side.read.axes[0]}"
                code.add(f"cp_async{side.copied}({tile}, place, {source}, inside)")
            else:
                value = code.cell(side.read) if side.itemsize == 2 else code.text(side.factor)
                with code.scope(inside and f"if {inside}"):
                    code.add(f"{tile}[at(place)] = {value}")
                code.add(*["else:", f"    {tile}[at(place)] = 0"] * bool(inside))

    def load(self, part: str) -> None:
        code, side, name = self.code, self.side, self.name
        with code.unrolled("y" if self.on_left else "x", side.each // 16) as n:
            along, deep = (n, 16), (part, 2 * side.piece)
            (line, lines), cell = (deep, along) if side.transposed else (along, deep)
            start = plus(("slot", self.cells), (line, lines * side.line))
            code.add(f"place = {start} + ({name}_from ^ {plus(cell)})")
            instruction = "ldmatrix_trans" if side.transposed else "ldmatrix"
            code.add(f"{instruction}({name}, {plus((n, 4))}, {name}_tile, place)")
        if self.plan.multiplied_in == "tf32":
            with code.unrolled("cell", side.each // 4):
                code.add(f"{name}[cell] = round_tf32({name}[cell])")

    def _position_of(self, item: str) -> None:
        along, deep = (plus(*self.fetching.position(in_depth, item)) for in_depth in (False, True))
        self.code.add(f"{self.along}, depth = {along}, {deep}")
