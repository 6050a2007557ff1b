"""About how long a job's kernels take, to tell whether choices made at other sizes still suit it.

The rates are an H100's, from its data sheet.
"""

from tensorlab.codegen.cuda import tiles
from tensorlab.codegen.cuda.cublas import COPY_BYTES, HALF_FLOPS, LAUNCH_SECONDS, MatrixProduct
from tensorlab.codegen.cuda.fused import Fused
from tensorlab.codegen.cuda.geometry import Cells, Contraction, Reduction, TensorCores
from tensorlab.codegen.cuda.grouping import unaffordable
from tensorlab.codegen.cuda.launches import Launch, launches
from tensorlab.codegen.job import Job
from tensorlab.ir.cost import bytes_of
from tensorlab.ir.nest import volume

CYCLES = 1.98e9  # of one multiprocessor in a second
TURNS = 4e12  # that all threads together take in a second, when there is nothing to load
LATENCY = 1e-7  # seconds for each turn of one thread, which has a few loads on their way
SETUP = 4  # turns' worth of work for a thread to find its cell


def seconds(job: Job) -> list[float]:
    """For each of its kernels."""
    return [
        LAUNCH_SECONDS + max(_computing(x), _moving(x)) + unaffordable(job, x.buffers) / COPY_BYTES
        for x in launches(job)
    ]


def least_seconds(job: Job) -> float:
    """For one kernel that only writes the results."""
    return LAUNCH_SECONDS + bytes_of(*job.program.results) / COPY_BYTES


def _moving(launch: Launch) -> float:
    plan = launch.plan
    nests = plan.schedule.nests if isinstance(plan, Fused) else [plan.nest]
    terms = max(nest.terms for nest in nests)
    return sum(min(x.size, terms) * x.in_memory.itemsize for x in launch.buffers) / COPY_BYTES


def _computing(launch: Launch) -> float:
    match plan := launch.plan:
        case MatrixProduct():
            return plan.seconds
        case Fused():
            visited = plan.schedule.visited if plan.spoilt else 1
            return plan.cycles * visited / (tiles.MULTIPROCESSORS * CYCLES)
        case Contraction():
            return tiles.cycles(plan) / CYCLES
        case TensorCores():
            terms = plan.rows.tile * plan.columns.tile * plan.steps * plan.tile.depth
            slower = 2 if plan.rows.copied and plan.columns.copied else 4  # than cuBLAS
            return 2 * terms * max(plan.blocks, tiles.MULTIPROCESSORS) * slower / HALF_FLOPS
        case Cells():
            turns = plan.each * plan.terms_per_total
        case Reduction():
            turns = plan.terms_per_total + plan.lanes.bit_length()
        case _:
            turns = 2 * volume(plan.reading) // plan.threads
    return (turns + SETUP) * max(plan.blocks * plan.threads / TURNS, LATENCY)
