"""The kernel in which a block runs several stages on one tile, with a barrier where one stage
reads from shared memory what another wrote."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from tensorlab.codegen import loop_nests
from tensorlab.codegen.cuda.fused import Fused
from tensorlab.codegen.cuda.kernel_printer import CudaPrinter, plus
from tensorlab.codegen.cuda.steps import Step, digits
from tensorlab.codegen.source import about
from tensorlab.codegen.statements import Assign, Block
from tensorlab.common.errors import count, series
from tensorlab.ir.expression import Access, Variable
from tensorlab.ir.index import Index
from tensorlab.ir.layout import Layout
from tensorlab.ir.nest import Loop, Nest, reserve
from tensorlab.transforms.tiling import ceil_div


def summary(plan: Fused) -> str:
    group, streamed = plan.schedule.group, plan.schedule.streamed
    sides = series(f"{count(plan.tile[x], 'value')} of {x}" for x, _ in group.loops)
    text = f"A block runs several stages, for {sides}." if sides else "One block runs all stages."
    if streamed:
        times = len(plan.schedule.loops)
        text += f" It takes {streamed.label} in chunks of {plan.tile[streamed.label]}"
        text += f", {times} times over." if times > 1 else "."
    if any(x.running for x in plan.schedule.passes):
        text += (
            " The softmax is a running one: when the largest term grows, the sums so far shrink."
        )
    if plan.spoilt:
        text += " It skips the chunks that the mask rules out, unless 0 times an operand is NaN."
    copies = [
        nest.result.buffer for nest in group.stages if not nest.summed and nest.body in nest.reads
    ]
    if kept := series(buffer.name for buffer in group.unstored if buffer not in copies):
        text += f" Global memory never holds {kept}."
    return text


def write(plan: Fused) -> str:
    code, schedule = _FusedPrinter(plan), plan.schedule
    code.declare()
    code.find_tile()
    place = 0
    for stages, by_chunks, _ in schedule.passes:
        with code.scope():
            if by_chunks and schedule.streamed:
                code.open_chunks(schedule.streamed.label)
            for step in plan.steps[place : (place := place + len(stages))]:
                code.run(step)
            if by_chunks:
                code.barrier()
    return str(code)


class _FusedPrinter(CudaPrinter):
    """Within a tile `q` is a position in the whole loop, and `q_in` is that less `q_first`."""

    def __init__(self, plan: Fused) -> None:
        super().__init__(plan, summary(plan), plan.arguments)
        self.plan, self.taken, self.names = plan, set(plan.schedule.taken), dict[str, str]()
        self.in_registers = plan.in_registers
        self.slot_of = {name: slot[0] for slot in plan.slots for name in slot}
        self.being_read, self.being_written = set[str](), set[str]()  # since the last barrier
        self.turn: dict[str, str] = {}  # what counts a thread's turns along each open loop

    def name(self, *words: str) -> str:
        wanted = "_".join(words)
        return self.names.get(wanted) or self.names.setdefault(wanted, reserve(wanted, self.taken))

    def declare(self) -> None:
        plan = self.plan
        for first, *others in plan.slots:
            self.array(first, "shared", plan.cells[first], dtype=plan.dtype(first))
            self.add(*(f"{name} = {first}  # never needed at the same time" for name in others))
        for (part, dtype), cells in plan.shares.items():
            self.array(self.name(part, dtype.name, "shares"), "shared", cells, dtype=dtype)
        for name in plan.in_registers:
            self.array(name, "local", plan.cells[name], dtype=plan.dtype(name))

    def find_tile(self) -> None:
        tile, grid = self.plan.tile, [x for x in self.plan.grid if self.plan.is_cut(x.label)]
        firsts = [Loop(self.first(x), n) for x, n in grid]
        self.unravel("block", tuple(firsts))
        self.add(*(f"{self.name(x, 'first')} *= {tile[x]}" for x, _ in grid if tile[x] > 1))

    def open_chunks(self, label: str) -> None:
        """The first chunk always runs, so that a row with no terms comes out as without tiles."""
        plan, chunk = self.plan, self.name(label, "chunk")
        self.barrier()
        self.add("")
        self.open(f"for {chunk} in range({plan.chunks})")
        self.add(f"{self.name(label, 'first')} = {chunk} * {plan.tile[label]}")
        if plan.spoilt:
            firsts = {x: Index.of(self.first(x)) * plan.is_cut(x) for x in plan.tile}
            reach = (
                x.substitute(firsts) + (x.bounds(plan.tile)[1] - x.offset)
                for x in plan.schedule.limits
            )
            unmasked = " and ".join(f"{most} >= 0" for most in reach)
            self.open(f"if {unmasked} or {chunk} == 0 or {plan.spoilt.name}[0]")

    def first(self, label: str) -> str:
        return label if self.plan.tile[label] == 1 else self.name(label, "first")

    def barrier(self) -> None:
        if self.being_read or self.being_written:
            self.add("cuda.syncthreads()")
        self.being_read, self.being_written = set(), set()

    def touch(self, read: set[str], written: set[str]) -> None:
        """These arrays of shared memory are next. Wait if another thread may still be at them."""
        if read & self.being_written or written & (self.being_read | self.being_written):
            self.barrier()
        self.being_read |= read
        self.being_written |= written

    def slots(self, accesses: Sequence[Access]) -> set[str]:
        return {self.slot_of[x.buffer.name] for x in accesses if x.buffer.name in self.slot_of}

    def run(self, step: Step) -> None:
        nest = self.nest = step.stage.nest
        stores, *loads = (bool(use.itemsize) for use in step.stage.uses)  # in global memory
        meet = {x.text for x in self.shares(nest)} if step.lanes > 1 else set()
        self.add("")
        self.touch(self.slots(nest.reads), meet or self.slots([nest.result]))
        self.comment(about(nest))
        with self.threads_of(step.spread):
            if nest.summed or (step.patch > 1 and stores and any(loads)):
                self.into_totals(step)
            else:
                with self.cells(step, step.spread, storing=True):
                    self.at_point(loop_nests.store(nest, (nest.body,)))
        if meet:
            self.touch(meet, self.slots([nest.result]))
            self.combine_lanes(step)

    def into_totals(self, step: Step) -> None:
        """Every load comes before any store, so that they wait for memory together."""
        nest, starts = self.nest, self.nest.reducer.start(self.nest.dtype)
        arrays = {self.name(nest.result.buffer.name, f"{x}s"): y for x, y in starts.items()}

        def totals(place: str) -> list[Variable]:
            return [Variable(f"{name}[{place}]", start.dtype) for name, start in arrays.items()]

        def own() -> list[Variable]:
            turns = Index.counting(step.stage.kept, step.turns)
            return totals(plus(*((self.turn[label], worth) for label, worth in turns.terms)))

        for name, start in arrays.items():
            self.array(name, "local", step.patch, dtype=start.dtype)
        if nest.summed:
            with self.scope():
                self.emit(loop_nests.start(nest, totals(self.repeat("cell", step.patch))))
        with self.terms(step), self.cells(step, step.spread):
            self.at_point(
                loop_nests.fold(nest, own()) if nest.summed else [Assign(own()[0], nest.body)]
            )
        with self.cells(step, step.spread, storing=True):
            if step.lanes == 1:
                self.emit(loop_nests.store(nest, tuple(own())))
            else:
                lane = self.digit(step.stage.longest, step.spread)
                self.emit(list(map(Assign, self.shares(nest, step, lane), own())))

    def combine_lanes(self, step: Step) -> None:
        nest = self.nest
        parts = nest.reducer.start(nest.dtype).items()
        state = tuple(Variable(self.name(nest.result.buffer.name, x), y.dtype) for x, y in parts)
        with self.threads_of(step.meeting), self.cells(step, step.meeting, storing=True):
            self.emit(loop_nests.start(nest, state))
            with self.scope(f"for lane in range({step.lanes})"):
                self.emit(loop_nests.combine(nest, state, self.shares(nest, step, "lane")))
            self.emit(loop_nests.store(nest, state))

    def shares(self, nest: Nest, step: Step | None = None, lane: str = "") -> tuple[Variable, ...]:
        """The arrays in which the lanes meet, or with a step, one lane's place in each."""
        place = ""
        if step:
            cell = Index.counting(step.stage.kept, step.sizes) * (step.lanes + 1)
            place = f"[at({plus((str(self.within(cell, step.stage.kept)), 1), (lane, 1))})]"
        parts = nest.reducer.start(nest.dtype).items()
        return tuple(
            Variable(self.name(x, y.dtype.name, "shares") + place, y.dtype) for x, y in parts
        )

    def at_point(self, body: Block) -> None:
        self.emit(loop_nests.at_point(self.nest, self.nest.loops, body))

    @contextmanager
    def threads_of(self, spread: Mapping[str, int]) -> Iterator[None]:
        threads = math.prod(spread.values())
        with self.scope(f"if thread < {threads}" if threads < self.plan.threads else ""):
            yield

    def digit(self, label: str, spread: Mapping[str, int]) -> str:
        """Which of the threads along this loop the thread is."""
        for along, threads, worth in digits(spread):
            if along == label:
                shift = f" >> {worth.bit_length() - 1}" if worth > 1 else ""
                return f"(thread{shift} & {threads - 1})"
        return "0"

    @contextmanager
    def cells(self, step: Step, spread: Mapping[str, int], storing: bool = False) -> Iterator[None]:
        """Loops over a thread's cells. Past an edge it computes the last cell again, so that no
        `if` stands between its loads. That is stored only as the padding of a tile."""
        labels = sorted(step.stage.kept, key=lambda x: x == next(iter(spread), None))
        home, inside = self.nest.result.buffer.name, list[str]()
        with ExitStack() as loops:
            for label in labels:
                in_tile, in_loop = loops.enter_context(self.along(step, label, spread))
                inside += in_tile * (home not in self.plan.in_registers)
                padded = home in self.plan.shapes and Index.of(label) in self.nest.result.axes
                inside += in_loop * (not padded)
            self.open_if(inside * storing)
            yield

    @contextmanager
    def terms(self, step: Step) -> Iterator[None]:
        with ExitStack() as loops:
            for label, _ in self.nest.summed:
                in_tile, in_loop = loops.enter_context(self.along(step, label, step.spread))
                self.open_if(in_tile + in_loop)
            yield

    @contextmanager
    def along(
        self, step: Step, label: str, spread: Mapping[str, int]
    ) -> Iterator[tuple[list[str], list[str]]]:
        """A thread's turns along one loop. Gives the conditions, where they can fail, that a turn
        is inside the tile, and that it is inside the whole loop."""
        size, whole, threads = step.sizes[label], self.nest.sizes[label], spread.get(label, 1)
        turns, cut = ceil_div(size, threads), size > 1 and self.plan.is_cut(label)
        inner = self.name(label, "in") if cut else label
        held = [x for x in step.stage.accesses if x.buffer.name in self.plan.in_registers]
        with self.scope():
            turn = self.repeat(inner if threads == 1 else self.name(label, "turn"), turns)
            self.turn[label], depth = turn, self.depth
            place = plus((turn, threads), (self.digit(label, spread), 1))
            in_tile = [f"{place} < {size}"] * (size % threads > 0)
            needed = step.lanes > 1 or {inner, label} & self.positions(step)
            if place != inner and size > 1 and needed:
                self.add(f"{inner} = " + (f"min({place}, {size - 1})" if in_tile else place))
            position = f"{self.name(label, 'first')} + {inner if needed else place}"
            in_loop = [f"{position} < {whole}"] * (cut and whole % size > 0)
            if cut and label in self.positions(step):
                self.add(f"{label} = " + (f"min({position}, {whole - 1})" if in_loop else position))
            yield in_tile, in_loop
            self.depth = depth
            if turns > 1 and (label in step.stage.kept or any(label in x.labels for x in held)):
                self.add("unroll()")

    def positions(self, step: Step) -> set[str]:
        """The labels whose values the stage needs. To index registers it needs only its turns."""
        bare = (leaf for leaf in self.nest.leaves if isinstance(leaf, Index))
        in_memory = (x for x in step.stage.accesses if x.buffer.name not in self.plan.in_registers)
        axes = (x for access in in_memory for x in self.axes(access))
        return {label for index in (*bare, *axes) for label in index.labels}

    def within(self, index: Index, cut: Collection[str]) -> Index:
        """With those labels counted from the tile's first value."""
        tile = self.plan.tile
        inner = {x: Index.of(self.name(x, "in")) for x in cut if self.plan.is_cut(x)}
        return index.substitute({x: Index() if tile[x] == 1 else y for x, y in inner.items()})

    def axes(self, access: Access) -> Sequence[Index]:
        if (own := self.plan.schedule.tensors.get(access.buffer.name)) is None:
            return access.axes
        pairs = zip(access.axes, own.axes, strict=True)
        return [self.within(x, x.labels) if y.plain in self.plan.tile else x for x, y in pairs]

    def cell(self, access: Access) -> str:
        name, plan = access.buffer.name, self.plan
        if name in plan.schedule.layouts:
            return f"{name}[{plan.schedule.layouts[name].address(access.axes)}]"
        if name in plan.in_registers:
            turns = (self.turn.get(axis.plain or "", "0") for axis in access.axes)
            return (
                f"{name}[{plus(*zip(turns, Layout.dense(plan.room(name)).strides, strict=True))}]"
            )
        return f"{name}[at({Layout.dense(plan.room(name)).address(self.axes(access))})]"
