"""The way of one operand through a contraction kernel: from global memory to a tile in shared
memory, and from there to each thread's registers."""

from tensorlab.codegen.cuda.coalescing import bank_turns
from tensorlab.codegen.cuda.fetching import plan_fetching
from tensorlab.codegen.cuda.geometry import BANKS, VECTOR, WARP, Contraction, Side
from tensorlab.codegen.cuda.kernel_printer import CudaPrinter, below, cell_dtype, loaded, plus
from tensorlab.ir.dtypes import is_half
from tensorlab.ir.nest import volume


def place_of(counter: str, cells: int, thread: str, side: Side) -> str:
    """Where in the block's tile a thread's own row or column lies; the counter steps by `cells`.

    Threads take turns, a vector each, so that a warp's accesses are side by side.
    """
    jump = side.threads * side.vector
    if cells == side.vector:
        return plus((counter, jump), (thread, side.vector))
    return plus((f"{counter} // {VECTOR}", jump), (thread, VECTOR), (f"{counter} % {VECTOR}", 1))


class Operand:
    """In a tuned kernel, cells wait in registers between `fetch` and `put`."""

    def __init__(self, code: CudaPrinter, plan: Contraction, side: Side) -> None:
        self.code, self.plan, self.side = code, plan, side
        on_left = side is plan.rows
        self.name, self.along = ("left", "row") if on_left else ("right", "column")
        self.thread = "down" if on_left else "across"
        self.fetching = plan_fetching(plan, side)
        self.pitch = side.tile + side.vector  # the padding spreads a column over the banks
        if not plan.tile.tuned:
            self.pitch = min(range(side.tile, side.tile + BANKS), key=self._turns_to_store)
        self.half = self.pitch * plan.tile.depth
        # Four halves are fetched as they lie, and converted on their way into the tile.
        self.converts = bool(self.fetching.vector) and is_half(side.read.buffer.in_memory)
        self.held = cell_dtype(side.read.buffer) if self.converts else plan.nest.dtype

    def declare(self) -> None:
        code, name, fetching, in_fours = self.code, self.name, self.fetching, self.side.vector > 1
        code.array(f"{name}_tile", "shared", self.half * (1 + self.plan.ahead), in_fours)
        if self.plan.tile.tuned:
            fetched = fetching.turns * fetching.cells_per_item
            code.array(f"{name}_next", "local", fetched, bool(fetching.vector), self.held)
        code.array(name, "local", self.side.each, in_fours)

    def fetch(self) -> None:
        code, plan, side, fetching = self.code, self.plan, self.side, self.fetching
        with code.scope():
            slot = plus((self._each_item(), fetching.cells_per_item))
            along, deep = fetching.position(in_depth=False), fetching.position(in_depth=True)
            code.add(f"{self.along} = {plus((f'first_{self.along}', 1), *along)}")
            code.add(f"depth = {plus(('step', plan.tile.depth), *deep)}")
            code.unravel(self.along, side.loops)
            code.unravel("depth", plan.depth)
            inside = below(self.along, volume(side.loops), side.tile)
            inside += below("depth", volume(plan.depth), plan.tile.depth)
            target = f"{self.name}_next[{{}}]"
            if not plan.tile.tuned:
                self._find_place()
                target = f"{self.name}_tile[at(place)]"
            with code.scope():
                guarded = code.open_where(inside, (*plan.batch, *side.loops, *plan.depth))
                if fetching.vector:
                    source = f"{side.read.buffer.name}, {side.read.axes[0]}"
                    code.add(f"copy4({self.name}_next, {slot}, {source})")
                else:
                    code.add(f"{target.format(slot)} = {code.text(side.factor)}")
            if guarded:
                code.open("else")
                zero = "0" if self.converts else code.zero
                part = code.repeat("part", fetching.cells_per_item)
                code.add(f"{target.format(plus((slot, 1), (part, 1)))} = {zero}")

    def put(self) -> None:
        code, fetching, vector = self.code, self.fetching, self.fetching.vector
        with code.scope():
            slot = plus((self._each_item(), fetching.cells_per_item))
            self._find_place()
            step = vector.worth * (self.pitch if vector.in_depth else 1) if vector else 1
            as_one = vector and step == 1 and self.side.vector > 1
            if as_one and not self.converts:
                code.add(f"copy4({self.name}_tile, place, {self.name}_next, {slot})")
                return
            with code.scope():
                part = code.repeat("part", fetching.cells_per_item)
                cell = f"{self.name}_tile[at({plus(('place', 1), (part, step))})]"
                value = f"{self.name}_next[{plus((slot, 1), (part, 1))}]"
                value = loaded(value, self.side.read.buffer) if self.converts else value
                code.add(f"{f'{self.name}[{part}]' if as_one else cell} = {value}")
            if as_one:
                code.add(f"copy4({self.name}_tile, place, {self.name}, 0)")

    def read(self) -> None:
        code, side = self.code, self.side
        with code.scope():
            part = code.repeat("part", side.each // side.vector)
            half = ("(~step & 1)" if self.plan.ahead else "0", self.half)
            own = place_of(part, side.vector, self.thread, side)
            place = plus(half, ("depth", self.pitch), (own, 1))
            if side.vector > 1:
                code.add(f"place = {place}")
                code.add(f"copy4({self.name}, {plus((part, VECTOR))}, {self.name}_tile, place)")
            else:
                code.add(f"{self.name}[{part}] = {self.name}_tile[at({place})]")

    def _turns_to_store(self, pitch: int) -> int:
        size = self.plan.nest.dtype.itemsize
        return bank_turns([self.fetching.place(item, pitch) * size for item in range(WARP)], size)[
            0
        ]

    def _each_item(self) -> str:
        code, fetching = self.code, self.fetching
        turn = code.repeat("turn", fetching.turns)
        code.add(f"item = {plus((turn, fetching.threads), ('thread', 1))}")
        code.open_where(below("item", fetching.items, fetching.threads))
        return turn

    def _find_place(self) -> None:
        along, deep = (self.fetching.position(in_depth) for in_depth in (False, True))
        half = ("(step & 1)" if self.plan.ahead else "0", self.half)
        self.code.add(f"place = {plus(half, *((x, n * self.pitch) for x, n in deep), *along)}")
