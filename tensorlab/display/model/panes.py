"""The data of each tab."""

import itertools
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from tensorlab.call.operation import Operation
from tensorlab.codegen.cuda.plans import WARP
from tensorlab.common.errors import TensorlabError
from tensorlab.display.model.colouring import Colours, heading, prose
from tensorlab.display.model.network import network
from tensorlab.display.model.numbers import amount, byte_size
from tensorlab.display.model.scene import scenes
from tensorlab.display.model.stage_data import Data, program_data
from tensorlab.display.model.window import Window
from tensorlab.explain.backward import backward
from tensorlab.explain.locality import memory
from tensorlab.explain.parallelism import GpuThreads, gpu_threads, rungs, tiling
from tensorlab.ir.regions import Cell
from tensorlab.runtime.registry import backend


class Choices(NamedTuple):
    """What is open when a saved page is first shown."""

    pane: str = "loops"  # "" for none
    gradient: int = 0
    rung: str = ""
    cursor: dict[str, int] | None = None


@dataclass(frozen=True)
class Subject:
    operation: Operation  # as it runs
    stepped: Operation  # in the loop order that is shown
    window: Window
    colours: Colours
    positions: tuple[tuple[int, ...], ...]  # that are shown, along each axis of the result
    opening: Cell | None  # the result cell under the cursor at first
    gradient: int | None  # None for all of them, as in a saved page
    rung: str | None
    traced: str  # a rung whose warps a saved page holds, besides the quick ones

    def each_cell(self, function: Callable[[Cell], Any]) -> list[Any]:
        """For the result's cells in the picture. Those in the padding get None."""
        axes = list(map(range, self.operation.program.result.shape))
        cells = itertools.product(*self.positions)
        return [function(x) if all(map(range.__contains__, axes, x)) else None for x in cells]


MOST_GRADIENTS = 6  # in a saved page


def loops_pane(subject: Subject) -> Data:
    facts = memory(subject.stepped)
    return {
        "order": facts.loop_order,
        "best": facts.best_order,
        "movable": all(nest.reducer.name == "sum" for nest in subject.operation.program.stages),
        "advice": prose(facts.advice, subject.colours),
    }


def gradient_pane(subject: Subject) -> list[Data]:
    names = [buffer.name for buffer in subject.operation.program.inputs]
    entries: list[Data] = [{"name": name} for name in names]
    wanted = range(len(names)) if subject.gradient is None else [subject.gradient]
    for place in (min(place, len(names) - 1) for place in itertools.islice(wanted, MOST_GRADIENTS)):
        entries[place] |= or_refusal(_gradient, subject, place)
    return entries


def _gradient(subject: Subject, place: int) -> Data:
    operation = backward(subject.operation, place)
    return {
        "spec": heading(operation, subject.colours) if operation.spelled else None,
        "program": program_data(operation, scenes(operation, subject.window), subject.colours),
    }


def diagram_pane(subject: Subject) -> Data:
    costs = subject.operation.cost
    flops = {"this order": costs.flops, "one nest": costs.naive_flops}
    facts = f"{amount(costs.flops)} FLOPs on {byte_size(costs.bytes)} of memory."
    if costs.largest_intermediate:
        facts += f" The largest intermediate takes {byte_size(costs.largest_intermediate)}."
    drawn = map(network, subject.operation.program.stages)
    return {
        "networks": [asdict(each) | {"bounds": each.bounds} for each in drawn],
        "steps": [
            {
                "formula": step.formula,
                "shape": "×".join(map(str, step.shape)) or "scalar",
                "flops": amount(step.flops),
                "bytes": byte_size(step.bytes),
            }
            for step in costs.steps
        ],
        "bars": bars(flops, lambda n: f"{amount(n)} FLOPs") if len(set(flops.values())) > 1 else [],
        "facts": facts,
    }


def bars(values: dict[str, Any], write: Callable[[Any], str]) -> list[Data]:
    most = max(values.values()) or 1
    return [{"name": x, "share": n / most, "text": write(n)} for x, n in values.items()]


def cpu_pane(subject: Subject) -> Data:
    source = backend("cpu").source(subject.operation.job)
    tiles = tiling(subject.operation)
    return {"source": source, "summary": tiles.summary, "tasks": subject.each_cell(tiles.task_of)}


def or_refusal(make: Callable[..., Any], *arguments: Any) -> Any:
    """A pane that cannot be made, such as CUDA for Python objects, says why in its place."""
    try:
        return make(*arguments)
    except TensorlabError as error:
        return {"refusal": error.message}


QUICK_RUNGS = ("cell", "coalesced")  # a warp of these is traced in a few milliseconds
SAVED_WARPS = 16  # for each of those rungs; a lab traces any warp when the cursor gets there
MOST_KERNELS = 8  # of a longer chain, only the busiest and the last are shown
MOST_ACCESSES = 8  # of one warp


def gpu_pane(subject: Subject) -> list[Data]:
    subject.operation.job.require_compilable("cuda")
    names = rungs(subject.operation)
    wanted = names
    if subject.rung is not None:
        wanted = (subject.rung if subject.rung in names else names[0],)
    return [{"name": name} | (_rung(subject, name) if name in wanted else {}) for name in names]


def traffic_data(threads: GpuThreads, block: int, warp: int) -> list[Data]:
    """The first access to each array on each line."""
    first: dict[object, Data] = {}
    for access in threads.traffic(block, warp):
        first.setdefault((access.line, access.array, access.write), asdict(access))
    return list(first.values())[:MOST_ACCESSES]


def _rung(subject: Subject, name: str) -> Data:
    busiest = gpu_threads(subject.operation, name)
    steps = range(busiest.kernels)
    shown = steps if len(steps) <= MOST_KERNELS else sorted({busiest.step, steps[-1]})
    kernels = (
        busiest if step == busiest.step else gpu_threads(subject.operation, name, step)
        for step in shown
    )
    saved = subject.rung is None and name in (*QUICK_RUNGS, subject.traced)
    launches = [_launch(subject, kernel, saved) for kernel in kernels]
    return {"launches": launches, "busiest": shown.index(busiest.step)}


def _launch(subject: Subject, threads: GpuThreads, traced: bool) -> Data:
    owners = subject.each_cell(threads.owner) if threads.layout else None
    first = None if subject.opening is None else threads.owner(subject.opening)
    wanted = filter(None, [first, *owners] if owners else [(0, 0)])
    warps = list(dict.fromkeys((block, thread // WARP) for block, thread in wanted))
    return {
        "step": threads.step,
        "source": threads.source,
        "summary": threads.summary,
        "owners": owners,
        "traffic": {
            f"{block},{warp}": traffic_data(threads, block, warp)
            for block, warp in warps[: SAVED_WARPS if traced else 0]
        },
    }


PANES: dict[str, Callable[[Subject], Any]] = {
    "loops": loops_pane,
    "gradient": gradient_pane,
    "diagram": diagram_pane,
    "cpu": cpu_pane,
    "gpu": gpu_pane,
}
