"""Time the cuda backend beside torch.einsum and cupy.einsum, in float32 with TF32 off.

    python -m benchmarks.gpu [--cases FILE [--grow MIB]] [--sweep N] [--ladder] [--json FILE]

Every library must give a C-ordered result, which is checked against PyTorch's. A time is the
median over five batches of calls, each between two CUDA events.
"""

import argparse
import json
import math
import multiprocessing
import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import tensorlab as tl
from benchmarks.cases import GPU_SUITE, Case, from_file, random_contractions
from tensorlab.codegen.cuda import tiles
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.codegen.cuda.launches import RUNGS
from tensorlab.codegen.flat import flat_nests
from tensorlab.ir.nest import volume
from tensorlab.runtime.arrays import as_array
from tensorlab.runtime.cuda import backend
from tensorlab.runtime.cuda.compiler import compile_kernel

BATCH_MILLISECONDS = 4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, action="append", help="time these files' cases")
    parser.add_argument("--grow", type=int, default=0, help="MiB for their largest tensor")
    parser.add_argument("--suite", action="store_true", help="time the built-in cases as well")
    parser.add_argument("--seed", type=int, default=0, help="for the random contractions")
    parser.add_argument("--sweep", type=int, default=0, help="also try this many other tiles")
    parser.add_argument("--ladder", action="store_true", help="time each rung on one product")
    parser.add_argument("--minutes", type=float, default=9, help="start no case after this long")
    parser.add_argument("--json", type=Path, help="write every measurement here")
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes
    cases = [c.grown(options.grow << 18) for path in options.cases or () for c in from_file(path)]
    if options.suite or not cases:
        cases += GPU_SUITE + random_contractions(16, 50 << 20, options.seed)

    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    x = torch.rand(8192, 8192, device="cuda")
    copy_rate = 2 * x.nbytes / seconds(partial(torch.empty_like(x).copy_, x))
    flop_rate = 2 * 8192**3 / seconds(partial(torch.matmul, x, x))
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print(f"copy {copy_rate / 1e9:,.0f} GB/s, cuBLAS {flop_rate / 1e12:.1f} TFLOP/s")
    print(f"{'':44}{'ms':>8} {'torch':>7} {'cupy':>7} {'cuBLAS':>7} {'copy':>7}")

    rows = []
    capability = torch.cuda.get_device_capability()
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        variants = [[None, *other_tiles(case, options.sweep)] for case in cases]
        pairs = zip(cases, variants, strict=True)
        builds = [[pool.submit(precompile, c, tile, capability) for tile in v] for c, v in pairs]
        for build in (build for row in builds for build in row):  # no timing beside a compiler
            if time.monotonic() > deadline - 20 * options.minutes:
                pool.shutdown(cancel_futures=True)
                break
            build.result()
    for case, tried, built in zip(cases, variants, builds, strict=True):
        if time.monotonic() > deadline:
            print(f"Out of time: {len(cases) - len(rows)} cases were not run.")
            break
        ready = [tile for tile, build in zip(tried, built, strict=True) if not build.cancelled()]
        rows.append(measure(case, ready[1:], copy_rate, flop_rate))
        print(describe(rows[-1]))
    summarise(rows)
    if options.ladder:
        ladder(torch.rand(4096, 4096, device="cuda"))
    if options.json:
        options.json.write_text(json.dumps(rows))


def seconds(run: Callable[[], object]) -> float:
    import torch

    def batch(calls: int) -> float:
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        run()  # keeps the GPU busy while the first timed call is being launched
        start.record()
        for _ in range(calls):
            run()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / calls

    first = batch(1)
    calls = math.ceil(BATCH_MILLISECONDS / first)
    return statistics.median(batch(calls) for _ in range(5 if first < 10 else 1)) / 1000


def job_of(case: Case, operands: list[Any] | None = None) -> Any:
    options = {"dtype": "float32", "order": "C"}
    return tl.explain(case.spec, *operands or case.shapes[:-1], **options).operation.job


def product_of(case: Case) -> Any:
    nest, *more = flat_nests(job_of(case))
    return None if more else tiles.tileable(nest)


def other_tiles(case: Case, number: int) -> list[Any]:
    """The tiles that the cost model likes best, and other runs for the very best."""
    shape = product_of(case)
    if not number or shape is None or not tiles.worth_tiling(shape):
        return []
    ranked = tiles.ranked_tiles(flat_nests(job_of(case))[0], shape)
    per_kind = Counter()  # a few of each shape of register tile, so that the sweep is varied
    chosen = []
    for tile in ranked:
        per_kind[tile.each] += 1
        if per_kind[tile.each] <= max(2, number // 5) and len(chosen) < number:
            chosen.append(tile)
    return chosen + [replace(ranked[0], run=run) for run in (4, 16, 32)]


def precompile(case: Case, tile: Any, capability: tuple[int, int]) -> None:
    for kernel in kernels(replace(job_of(case), rung=tile)):
        compile_kernel(kernel, capability)


def measure(case: Case, sweep: list[Any], copy_rate: float, flop_rate: float) -> dict[str, Any]:
    import cupy
    import torch

    operands = [torch.randn(shape, device="cuda") for shape in case.shapes[:-1]]
    in_cupy = [cupy.asarray(operand) for operand in operands]
    expected = torch.einsum(case.spec, *operands).contiguous()

    def checked(run: Callable[[], Any]) -> float:
        error = (torch.as_tensor(run()) - expected).norm() / expected.norm()
        if not error < 1e-3:
            raise AssertionError(f"{case} is wrong by {error:.1e}")
        return seconds(run)

    job = job_of(case, operands)
    row: dict[str, Any] = asdict(case) | {
        "tensorlab": checked(lambda: tl.einsum(case.spec, *operands, order="C")),
        "torch": seconds(lambda: torch.einsum(case.spec, *operands).contiguous()),
        "cupy": checked(lambda: cupy.asarray(cupy.einsum(case.spec, *in_cupy), order="C")),
        "copy": 4 * sum(case.cells) / copy_rate,
        "kernels": [type(kernel.plan).__name__ for kernel in kernels(job)],
    }
    row["bound"] = "compute" if job.program.flops / flop_rate > row["copy"] else "memory"
    if shape := product_of(case):  # the same product on operands that are matrices already
        b, m, n, k = map(volume, (shape.batch, shape.rows, shape.columns, shape.depth))
        left, right = torch.randn(b, m, k, device="cuda"), torch.randn(b, k, n, device="cuda")
        row["cuBLAS"] = seconds(lambda: left @ right)
    arrays = [as_array(operand) for operand in operands]
    runs = ((tile, backend.build(replace(job, rung=tile))) for tile in sweep)
    row["sweep"] = [asdict(tile) | {"time": checked(partial(run, *arrays))} for tile, run in runs]
    cupy.get_default_memory_pool().free_all_blocks()
    return row


def ratios(rows: list[dict[str, Any]]) -> str:
    """How many times as fast tensorlab is as each of the others, as a geometric mean."""
    cells = []
    for other in "torch", "cupy", "cuBLAS", "copy":
        leads = [row[other] / row["tensorlab"] for row in rows if other in row]
        cells.append(f"{statistics.geometric_mean(leads):7.2f}" if leads else " " * 7)
    return " ".join(cells)


def describe(row: dict[str, Any]) -> str:
    name = str(Case(row["spec"], row["sizes"]))
    text = f"{name[:41]:42}{row['bound'][0]} {row['tensorlab'] * 1e3:8.3f} {ratios([row])}"
    if row["sweep"]:
        best = min(row["sweep"], key=lambda tile: tile["time"])
        tile = " ".join(str(best[key]) for key in ("threads", "each", "depth", "parts", "run"))
        text += f"  {row['tensorlab'] / best['time']:.2f} with {tile}"
    return text


def summarise(rows: list[dict[str, Any]]) -> None:
    groups = defaultdict(list)
    for row in rows:
        groups[f"{row['group']}, {row['bound']}-bound"].append(row)
    print()
    for name, members in groups.items():
        print(f"{f'{name} ({len(members)})':52} {ratios(members)}")


def ladder(x: Any) -> None:
    e, reference = tl.explain("ij,jk->ik", x, x), seconds(lambda: x @ x)
    for rung in RUNGS:
        run = backend.build(replace(e.operation.job, rung=rung))
        taken = seconds(partial(run, *e.operation.operands))
        print(f"{rung:10} {taken * 1e3:8.2f} ms {reference / taken:6.1%} of cuBLAS")


if __name__ == "__main__":
    main()
