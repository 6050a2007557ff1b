"""What an operation costs, step by step, beside the cost of one nest of loops."""

from dataclasses import dataclass

from tensorlab.call.operation import Operation


@dataclass(frozen=True)
class Step:
    formula: str
    shape: tuple[int, ...]
    flops: int
    bytes: int  # of what it reads and writes, each tensor counted once


@dataclass(frozen=True)
class Cost:
    steps: tuple[Step, ...]  # in the order that runs
    flops: int
    bytes: int
    largest_intermediate: int  # in bytes
    naive_flops: int  # without any pairwise steps


def cost(operation: Operation) -> Cost:
    program = operation.job.program
    steps = tuple(
        Step(
            str(nest),
            nest.result.buffer.shape,
            nest.flops,
            sum(buffer.size * buffer.dtype.itemsize for buffer in nest.buffers),
        )
        for nest in program.stages
    )
    between = (b for b in program.buffers[len(program.inputs) :] if b != program.result)
    largest = max((buffer.size * buffer.dtype.itemsize for buffer in between), default=0)
    moved = sum(step.bytes for step in steps)
    return Cost(steps, program.flops, moved, largest, operation.program.flops)
