"""How many GPU kernels are compiled while a sequence takes forty lengths. This needs no GPU.

    python -m benchmarks.gpu_sizes [--dtype bfloat16] [--multiple 8] [--library torch] [--rung mma]

The lengths are random, from 30 to 2048. Kernels are planned and matched as the launcher does it,
but none is compiled. Without a library, cuBLAS takes no product.
"""

import argparse
import random
from dataclasses import replace

import tensorlab as tl
from benchmarks.program_cases import CASES
from tensorlab.codegen.cuda.cublas import MatrixProduct
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.runtime.cuda.backend import prepared
from tensorlab.runtime.cuda.habits import habits_of
from tensorlab.runtime.cuda.history import Variant, history_of
from tensorlab.runtime.cuda.parameters import parameters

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


def variants(
    text: str,
    shapes: list[tuple[int, ...]],
    dtype: str = "float32",
    library: str | None = None,
    rung: str | None = None,
) -> list[Variant]:
    """Those that a call launches."""
    job = tl.explain(text, *shapes, dtype=dtype).operation.job
    operands = (x._replace(on_gpu=True, library=library) for x in job.operands)
    asked = replace(job, operands=tuple(operands), rung=rung)
    job = prepared(habits_of(asked).advised(asked))
    history, written = history_of(job), kernels(job)
    habits_of(asked).note(asked, written)
    return [
        history.variant_for(job, x)[0] for x in written if not isinstance(x.plan, MatrixProduct)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--multiple", type=int, default=1, help="of which every length is one")
    parser.add_argument("--library", choices=["torch", "cupy"])
    parser.add_argument("--rung")
    parser.add_argument("--only", nargs="*", default=[""], help="cases with one of these words")
    options = parser.parse_args()
    lengths = random.Random(0).sample(range(2048, 29, -options.multiple), 40)
    cases = [(spec, spec, shapes, T) for spec, shapes in SPECS.items()]
    cases += [
        (x.name, x.text, x.shapes.values(), PROGRAMS[x.name]) for x in CASES if x.name in PROGRAMS
    ]
    print(
        "| Case | Kernels run | Compiled | Of those, after the second length |\n|---|--:|--:|--:|"
    )
    for name, text, shapes, changing in cases:
        if not any(word in name for word in options.only):
            continue
        calls = []
        for length in lengths:
            resized = [tuple(length if n == changing else n for n in shape) for shape in shapes]
            used = variants(text, resized, options.dtype, options.library, options.rung)
            calls.append([parameters(x.kernel.source, x.opened).source for x in used])
        every, early = set().union(*calls), set().union(*calls[:2])
        print(
            f"| {name} | {sum(map(len, calls))} | {len(every)} | {len(every - early)} |", flush=True
        )


if __name__ == "__main__":
    main()
