"""The data of each tab of the workbench."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from typing import TypeVar, cast

from tensorlab.call.operation import Operation
from tensorlab.codegen.cuda.geometry import WARP
from tensorlab.common.errors import TensorlabError
from tensorlab.display.model.colouring import Colours, heading, prose
from tensorlab.display.model.fusion_facts import fusion_data
from tensorlab.display.model.network import Network, network
from tensorlab.display.model.numbers import amount, byte_size
from tensorlab.display.model.scene import Scene, scenes
from tensorlab.display.model.schema import (
    BarData,
    CpuData,
    DiagramData,
    GradientData,
    InstructionData,
    LaunchData,
    LoopOrderData,
    NetworkData,
    NodeData,
    PaneData,
    Refusal,
    RungData,
    SwizzleData,
    TrafficData,
    WarpMatrixData,
    WireData,
)
from tensorlab.display.model.stage_data import program_data
from tensorlab.display.model.tables import cost_rows, largest_intermediate
from tensorlab.explain.backward import backward
from tensorlab.explain.lanes import Instruction, instruction
from tensorlab.explain.locality import memory
from tensorlab.explain.parallelism import GpuThreads, Traffic, gpu_threads, rungs, tiling
from tensorlab.explain.shared_kernels import fusion
from tensorlab.ir.regions import Cell, cell_at

MOST_GRADIENTS = 6  # in a saved page
QUICK_RUNGS = ("cell", "coalesced")  # a warp of these is traced in a few milliseconds
SAVED_WARPS = 16  # for each of those rungs; a lab traces any warp when the cursor gets there
MOST_KERNELS = 8  # of a longer chain, only the busiest and the last are shown
MOST_ACCESSES = 8  # of one warp

T = TypeVar("T")


@dataclass(frozen=True)
class Subject:
    """What the panes are about."""

    operation: Operation
    scenes: list[Scene]
    colours: Colours
    gradient: int | None  # None for all of them, as in a saved page
    rung: str | None
    traced: str  # a rung whose warps a saved page holds, besides the quick ones

    def each_cell(self, function: Callable[[Cell], T]) -> list[T | None]:
        """For the result's cells in the picture. Those in the padding get None."""
        sheet = self.scenes[-1].sheet(self.scenes[-1].nest.result)
        return [function(cell) if sheet.inside(cell) else None for cell in sheet.cells]


def pane_data(name: str, subject: Subject) -> PaneData | Refusal:
    """A pane that cannot be made, such as CUDA for Python objects, says why in its place."""
    try:
        return PANES[name](subject)
    except TensorlabError as error:
        return Refusal(refusal=error.message)


def _loops(subject: Subject) -> list[LoopOrderData]:
    stages = subject.operation.program.stages
    return [
        LoopOrderData(
            order=facts.loop_order,
            best=facts.best_order,
            movable=len(stages) == 1 and stages[0].reducer.name == "sum",
            advice=prose(facts.advice, subject.colours),
        )
        for facts in (memory(subject.operation, stage) for stage in range(len(stages)))
    ]


def _gradients(subject: Subject) -> list[GradientData]:
    entries = [GradientData(name=buffer.name) for buffer in subject.operation.program.inputs]
    places = range(len(entries))
    wanted = (
        places[:MOST_GRADIENTS] if subject.gradient is None else places[: subject.gradient + 1][-1:]
    )
    for place in wanted:
        entry, colours = entries[place], subject.colours
        try:
            gradient = backward(subject.operation, subject.operation.program.inputs[place].name)
            entry["program"] = program_data(
                gradient, scenes(gradient, beside=subject.scenes), colours
            )
            entry["spec"] = heading(gradient, colours) if gradient.spelled else None
        except TensorlabError as error:
            entry["refusal"] = error.message
    return entries


def _diagram(subject: Subject) -> DiagramData:
    operation, costs = subject.operation, subject.operation.cost
    flops = {"this order": costs.flops, "one nest": costs.naive_flops}
    facts = f"{amount(costs.flops)} FLOPs on {byte_size(costs.bytes)} of memory."
    fused = fusion_data(operation, fusion(operation), subject.colours) if costs.steps[1:] else None
    return DiagramData(
        networks=[_network(network(nest)) for nest in subject.operation.program.stages],
        steps=cost_rows(costs),
        bars=bars(flops, lambda n: f"{amount(n)} FLOPs") if len(set(flops.values())) > 1 else [],
        facts=" ".join([facts, *largest_intermediate(costs, bool(fused))]),
        fusion=fused,
    )


def _network(drawn: Network) -> NetworkData:
    return NetworkData(
        bounds=drawn.bounds,
        nodes=[NodeData(name=x.name, x=x.x, width=x.width, height=x.height) for x in drawn.nodes],
        wires=[
            WireData(label=x.label, curves=x.curves, name_at=x.name_at, junction=x.junction)
            for x in drawn.wires
        ],
    )


def bars(values: Mapping[str, float], write: Callable[[float], str]) -> list[BarData]:
    most = max(values.values()) or 1
    return [BarData(name=name, share=n / most, text=write(n)) for name, n in values.items()]


def _cpu(subject: Subject) -> CpuData:
    tiles = tiling(subject.operation)
    return CpuData(
        source=tiles.source, summary=tiles.summary, tasks=subject.each_cell(tiles.task_of)
    )


def _gpu(subject: Subject) -> list[RungData]:
    subject.operation.job.require_compilable("cuda")
    wanted = names = rungs(subject.operation)
    if subject.rung is not None:
        wanted = (subject.rung if subject.rung in names else names[0],)
    return [_rung(subject, name) if name in wanted else RungData(name=name) for name in names]


def _rung(subject: Subject, name: str) -> RungData:
    busiest = gpu_threads(subject.operation, name)
    steps = range(busiest.kernels)
    shown = steps if len(steps) <= MOST_KERNELS else sorted({busiest.step, steps[-1]})
    kernels = (
        busiest if step == busiest.step else gpu_threads(subject.operation, name, step)
        for step in shown
    )
    saved = subject.rung is None and name in (*QUICK_RUNGS, subject.traced)
    launches = [_launch(subject, kernel, saved) for kernel in kernels]
    return RungData(name=name, launches=launches, busiest=shown.index(busiest.step))


def _launch(subject: Subject, threads: GpuThreads, traced: bool) -> LaunchData:
    last = subject.scenes[-1]
    owners = subject.each_cell(threads.owner) if threads.layout else None
    opening = cell_at(last.nest.result, last.opening) if last.opening else None
    first = None if opening is None else threads.owner(opening)
    wanted = filter(None, [first, *owners] if owners else [(0, 0)])
    warps = list(dict.fromkeys((block, thread // WARP) for block, thread in wanted))
    launch = LaunchData(
        step=threads.step,
        source=threads.source,
        summary=threads.summary,
        owners=owners,
        traffic={
            f"{block},{warp}": traffic_data(threads, block, warp)
            for block, warp in warps[: SAVED_WARPS if traced else 0]
        },
    )
    if mma := instruction(threads, opening):
        launch["instruction"] = _instruction(mma)
    return launch


def _instruction(mma: Instruction) -> InstructionData:
    left, right, totals = (
        WarpMatrixData(
            name=x.name,
            labels=x.labels,
            rows=list(x.down.numbers),
            columns=list(x.across.numbers),
            lanes=x.lanes,
        )
        for x in (mma.left, mma.right, mma.totals)
    )
    swizzles = [cast(SwizzleData, asdict(x)) for x in mma.swizzles]
    return InstructionData(
        block=mma.block,
        warp=mma.warp,
        lane=mma.lane,
        left=left,
        right=right,
        totals=totals,
        swizzles=swizzles,
    )


def traffic_data(threads: GpuThreads, block: int, warp: int) -> list[TrafficData]:
    """The first access to each array on each line."""
    first: dict[tuple[int, str, bool], Traffic] = {}
    for access in threads.traffic(block, warp):
        first.setdefault((access.line, access.array, access.write), access)
    return [cast(TrafficData, asdict(access)) for access in first.values()][:MOST_ACCESSES]


PANES: dict[str, Callable[[Subject], PaneData]] = {
    "loops": _loops,
    "gradient": _gradients,
    "diagram": _diagram,
    "cpu": _cpu,
    "gpu": _gpu,
}
