"""The data of the "GPU threads" pane."""

from dataclasses import asdict

from tensorlab.codegen.cuda.plans import WARP
from tensorlab.display.view.program import Data
from tensorlab.display.view.subject import Subject
from tensorlab.explain.threads import GpuThreads, gpu_threads, rungs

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
