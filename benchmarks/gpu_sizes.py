"""How many GPU kernels are compiled while a sequence takes forty lengths. This needs no GPU.

    python -m benchmarks.gpu_sizes [--dtype bfloat16] [--multiple 8] [--library torch] [--rung mma]

The lengths are random, by default from 30 to 2048. Kernels are planned and matched as the launcher
does it, but none is compiled. Without a library, cuBLAS takes no product. "Planning" is the host's
CPU time for a new length. "Slower" compares the planner's own estimates, summed over the lengths:
of the kernels that run, and of kernels planned for each length alone.
"""

import argparse
import random
import time
from dataclasses import replace
from statistics import median

import tensorlab as tl
from benchmarks.program_cases import CASES
from tensorlab.codegen.cuda.costs import seconds
from tensorlab.codegen.cuda.cublas import MatrixProduct
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.codegen.job import Job
from tensorlab.runtime.cuda.habits import habits_of
from tensorlab.runtime.cuda.history import Variant, history_of
from tensorlab.runtime.cuda.parameters import parameters
from tensorlab.runtime.cuda.preparing import prepared

T = -1  # in a shape, the length that changes
SPECS = {
    "btd,df->btf": [(8, T, 512), (512, 2048)],
    "btd,btf->df": [(8, T, 512), (8, T, 256)],
    "bqhd,bkhd->bhqk": [(8, T, 16, 64)] * 2,
    "bhqk,bkhd->bqhd": [(8, 16, T, T), (8, T, 16, 64)],
    "bthd->bhtd": [(8, T, 16, 64)],
    "btd->bdt": [(8, T, 512)],
    "btd->bd": [(8, T, 512)],
    "btd,d->bt": [(8, T, 512), (512,)],
    "btd,btd->": [(8, T, 512)] * 2,
}
PROGRAMS = {  # with the size that becomes the length
    "causal attention": 900,
    "residual and RMS norm": 3000,
    "softmax down columns": 600,
    "language-model loss": 700,
    "transformer block": 256,
}


def job_for(
    text: str,
    shapes: list[tuple[int, ...]],
    dtype: str = "float32",
    library: str | None = None,
    rung: str | None = None,
) -> Job:
    job = tl.explain(text, *shapes, dtype=dtype).operation.job
    operands = (x._replace(on_gpu=True, library=library) for x in job.operands)
    return replace(job, operands=tuple(operands), rung=rung)


def variants(asked: Job) -> list[Variant]:
    """Those that a call launches."""
    habits = habits_of(asked)
    job = prepared(habits.advised(asked))
    history, written = history_of(job), kernels(job)
    habits.note(asked)
    return [
        history.variant_for(job, x)[0] for x in written if not isinstance(x.plan, MatrixProduct)
    ]


def row(jobs: list[Job]) -> str:
    calls, times = [], []
    for job in jobs:
        start = time.process_time()
        calls.append([parameters(x.kernel.source, x.opened).source for x in variants(job)])
        times.append(1000 * (time.process_time() - start))
    every, early = set().union(*calls), set().union(*calls[:2])
    kept = sum(sum(seconds(prepared(habits_of(job).advised(job)))) for job in jobs)
    alone = sum(sum(seconds(prepared(job))) for job in jobs)
    counts = f"{sum(map(len, calls))} | {len(every)} | {len(every - early)}"
    return f"{counts} | {median(times[2:]):.0f} | {max(times[2:]):.0f} | {kept / alone:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--between", type=int, nargs=2, default=[30, 2048], help="two lengths")
    parser.add_argument("--multiple", type=int, default=1, help="of which every length is one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--library", choices=["torch", "cupy"])
    parser.add_argument("--rung")
    parser.add_argument("--only", nargs="*", default=[""], help="cases with one of these words")
    options = parser.parse_args()
    (low, high), step = options.between, options.multiple
    lengths = random.Random(options.seed).sample(range(high // step * step, low - 1, -step), 40)
    cases = [(spec, spec, shapes, T) for spec, shapes in SPECS.items()]
    cases += [
        (x.name, x.text, x.shapes.values(), PROGRAMS[x.name]) for x in CASES if x.name in PROGRAMS
    ]
    print(
        "| Case | Kernels run | Compiled | Of those, after the second length "
        "| Planning, median ms | At worst | Slower |\n|---|--:|--:|--:|--:|--:|--:|"
    )
    for name, text, shapes, changing in cases:
        if any(word in name for word in options.only):
            every = ([tuple(t if n == changing else n for n in x) for x in shapes] for t in lengths)
            jobs = [job_for(text, x, options.dtype, options.library, options.rung) for x in every]
            print(f"| {name} | {row(jobs)} |", flush=True)


if __name__ == "__main__":
    main()
