"""The data of each tab."""

import itertools
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from tensorlab.common.errors import TensorlabError
from tensorlab.display.numbers import amount, byte_size
from tensorlab.display.scene.network import network
from tensorlab.display.scene.scene import scenes
from tensorlab.display.scene.text import heading, prose
from tensorlab.display.view.gpu import gpu_pane
from tensorlab.display.view.program import Data, program_data
from tensorlab.display.view.subject import Subject
from tensorlab.explain.backward import backward
from tensorlab.explain.cost import cost
from tensorlab.explain.memory import memory
from tensorlab.explain.tasks import tiling
from tensorlab.runtime.registry import backend

MOST_GRADIENTS = 6  # in a saved page


def loops_pane(subject: Subject) -> Data:
    facts = memory(subject.stepped)
    return {
        "order": facts.loop_order,
        "best": facts.best_order,
        "movable": all(nest.reduce == "sum" for nest in subject.operation.program.stages),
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
        "spec": heading(operation, subject.colours) if operation.binding else None,
        "program": program_data(operation, scenes(operation, subject.window), subject.colours),
    }


def diagram_pane(subject: Subject) -> Data:
    costs = cost(subject.operation)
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


PANES: dict[str, Callable[[Subject], Any]] = {
    "loops": loops_pane,
    "gradient": gradient_pane,
    "diagram": diagram_pane,
    "cpu": cpu_pane,
    "gpu": gpu_pane,
}
