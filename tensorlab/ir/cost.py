"""What a program costs: FLOPs, the bytes that it moves, and the memory that it holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate

from tensorlab.ir.expression import Buffer
from tensorlab.ir.program import Program


@dataclass(frozen=True)
class StageCost:
    formula: str
    shape: tuple[int, ...]
    flops: int
    bytes: int  # of what it reads and writes, each tensor counted once


@dataclass(frozen=True)
class Cost:
    steps: tuple[StageCost, ...]  # in the order that runs
    flops: int
    bytes: int
    largest_intermediate: int  # in bytes
    peak_memory: int  # the most bytes that are held at once, beside the operands
    naive_flops: int  # without any pairwise steps


def cost(steps: Program, written: Program) -> Cost:
    """Of a program that runs as `steps`, beside the same program as it was written."""
    stages = tuple(
        StageCost(str(nest), nest.result.buffer.shape, nest.flops, bytes_of(*nest.buffers))
        for nest in steps.stages
    )
    between = set(steps.buffers) - {*steps.inputs, *steps.results}
    largest, peak = max(map(bytes_of, between), default=0), bytes_of(*held_at_peak(steps))
    return Cost(stages, steps.flops, sum(x.bytes for x in stages), largest, peak, written.flops)


def bytes_of(*buffers: Buffer) -> int:
    return sum(buffer.size * buffer.in_memory.itemsize for buffer in buffers)


def live_ranges(uses: Iterable[Iterable[Buffer]]) -> dict[str, range]:
    """From the buffers that each step uses: by name, the steps from the first use to the last."""
    live: dict[str, range] = {}
    for step, buffers in enumerate(uses):
        for name in (buffer.name for buffer in buffers):
            live[name] = range(live[name].start if name in live else step, step + 1)
    return live


def held_at_peak(program: Program) -> list[Buffer]:
    """A buffer is held from the stage that writes it to the last that reads it, or to the end."""
    live = live_ranges([*(nest.buffers for nest in program.stages), program.results])
    made = program.buffers[len(program.inputs) :]
    changes = [0] * (len(program.stages) + 2)
    for buffer in made:
        changes[live[buffer.name].start] += bytes_of(buffer)
        changes[live[buffer.name].stop] -= bytes_of(buffer)
    held = list(accumulate(changes))
    peak = held.index(max(held))
    return [buffer for buffer in made if peak in live[buffer.name]]
