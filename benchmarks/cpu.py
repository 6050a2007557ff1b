"""Time tl.einsum beside NumPy, PyTorch, jitted JAX and pytblis.

    python -m benchmarks.cpu [--cases FILE] [--dtype float64] [--vary SEED] [--gradients]

Each library runs in a process of its own, because their thread pools slow each other, and they
take turns case by case. All must give a C-ordered result, which is checked against NumPy's in
float64. A time is the best of several calls. The floor of a case is the larger of its FLOPs over
the best matrix-product rate and its bytes over the copy rate.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import time
import timeit
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

import tensorlab as tl
from benchmarks.cases import CPU_SUITE, Case, from_file, random_contractions
from tensorlab.codegen.cpu.machine import thread_count

PEERS = ("numpy", "torch", "jax", "pytblis")
SECONDS_PER_TURN = 0.05


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=Path, action="append", help="time these files' cases")
    parser.add_argument("--dtype", default="float32")
    parser.add_argument("--vary", type=int, help="change sizes and axis orders, with this seed")
    parser.add_argument("--gradients", action="store_true", help="time each first gradient")
    parser.add_argument("--peers", nargs="*", default=[name for name in PEERS if find_spec(name)])
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--plot", type=Path, help="draw the times over the floor here")
    parser.add_argument("--json", type=Path, help="write every measurement here")
    options = parser.parse_args()
    cases = [case for path in options.cases or () for case in from_file(path)]
    cases = cases or CPU_SUITE + random_contractions(20, 2 << 20, seed=0, most_terms=5e9)
    cases = [case.varied(options.vary) if options.vary is not None else case for case in cases]
    cases = [case.gradient() if options.gradients else case for case in cases]

    libraries, spawn = ["tensorlab", *options.peers], multiprocessing.get_context("spawn")
    workers = {name: ProcessPoolExecutor(1, spawn) for name in libraries}

    def times(case: Case) -> dict[str, float]:
        best = dict.fromkeys(libraries, np.inf)
        expected = fingerprint(
            np.einsum(case.spec, *operands(case, options.dtype, wide=True), optimize=True)
        )
        for name in libraries * options.rounds:
            taken, found = workers[name].submit(measure, name, case, options.dtype).result()
            if not abs(found - expected)[0] <= 1e-3 * abs(expected[1]):
                raise AssertionError(f"{name} is wrong on {case}")
            best[name] = min(best[name], taken)
        return best

    product = Case("ij,jk->ik", dict.fromkeys("ijk", 1536))
    flop_rate, byte_rate = 2 * 1536**3 / min(times(product).values()), copy_rate()
    print(f"{options.dtype}, {thread_count()} threads: ", end="")
    print(f"{flop_rate / 1e9:.0f} GFLOP/s, {byte_rate / 1e9:.0f} GB/s")
    print(f"{'':46}{'ms':>8} {'/floor':>7}", *(f"{name:>7}" for name in [*options.peers, "best"]))
    rows = []
    for case in cases:
        flops = tl.explain(case.spec, *case.shapes[:-1]).flops
        moved = sum(case.cells) * np.dtype(options.dtype).itemsize
        rows.append(
            asdict(case) | times(case) | {"floor": max(flops / flop_rate, moved / byte_rate)}
        )
        print(
            f"{str(case)[:45]:46}{rows[-1]['tensorlab'] * 1e3:8.3f}",
            ratios(rows[-1:], options.peers),
        )
    print("\nGeometric means. Under each peer, how many times as fast tensorlab is.")
    groups = defaultdict(list)
    for row in rows:
        groups[row["group"]].append(row)
    for name, members in groups.items():
        worst = min(
            min(map(row.get, options.peers), default=0) / row["tensorlab"] for row in members
        )
        print(
            f"{f'{name} ({len(members)})':54}",
            ratios(members, options.peers),
            f" worst {worst:.2f}",
        )
    if options.json:
        options.json.write_text(json.dumps(rows))
    if options.plot:
        plot(groups, libraries, options.plot)


def operands(case: Case, dtype: str, wide: bool = False) -> list[np.ndarray]:
    rng, kind = np.random.default_rng(0), np.dtype(dtype).kind
    arrays = [rng.integers(-3, 4, shape, np.int8) for shape in case.shapes[:-1]]
    arrays = [x + 1j * np.flip(x) if kind == "c" else x for x in arrays]
    return [x.astype(np.promote_types(dtype, float) if wide else dtype) for x in arrays]


def fingerprint(result: Any) -> np.ndarray:
    """A weighted sum that any misplaced cell would change, and the size to compare it with."""
    cells = np.ravel(result)
    terms = cells * (np.arange(cells.size) % 101 - 50.5)
    return np.array([terms.sum(), np.linalg.norm(terms)])


def measure(library: str, case: Case, dtype: str) -> tuple[float, np.ndarray]:
    run = caller(library, case.spec, operands(case, dtype))
    found = fingerprint(np.asarray(run()))
    taken = [timeit.timeit(run, number=1) for _ in range(2)]
    while sum(taken) < SECONDS_PER_TURN:
        taken.append(timeit.timeit(run, number=1))
    while time.sleep(0.01) or busy():  # until its threads stop spinning
        pass
    return min(taken), found


def busy() -> bool:
    before = time.process_time()
    time.sleep(0.005)
    return time.process_time() - before > 0.002


def caller(library: str, spec: str, arrays: list[np.ndarray]) -> Callable[[], Any]:
    if library == "tensorlab":
        return lambda: tl.einsum(spec, *arrays, order="C", backend="cpu")
    if library == "numpy":
        return lambda: np.asarray(np.einsum(spec, *arrays, optimize=True), order="C")
    if library in ("torch", "pytblis"):  # or else two of their threads often share one core
        os.environ["OMP_PROC_BIND"] = "true"
    if library == "torch":
        import torch

        tensors = list(map(torch.from_numpy, arrays))
        return lambda: torch.einsum(spec, *tensors).contiguous()
    if library == "jax":
        import jax

        jax.config.update("jax_enable_x64", True)
        jitted = jax.jit(lambda *inputs: jax.numpy.einsum(spec, *inputs))
        on_device = list(map(jax.device_put, arrays))
        return lambda: jitted(*on_device).block_until_ready()
    import pytblis

    return lambda: pytblis.ascontiguousarray(np.asarray(pytblis.einsum(spec, *arrays, order="C")))


def copy_rate() -> float:
    """Bytes read and written in a second, with every thread copying its share of 16 MiB."""
    source, target = (np.ones((thread_count(), (4 << 20) // thread_count()), "f4") for _ in "st")
    with ThreadPoolExecutor(thread_count()) as pool:
        taken = timeit.repeat(
            lambda: list(pool.map(np.copyto, target, source)), number=1, repeat=50
        )
    return 2 * source.nbytes / min(taken)


def ratios(rows: list[dict[str, Any]], peers: list[str]) -> str:
    columns = [[row["tensorlab"] / row["floor"] for row in rows]]
    columns += [[row[name] / row["tensorlab"] for row in rows] for name in peers]
    if peers:
        columns.append([min(map(row.get, peers)) / row["tensorlab"] for row in rows])
    return " ".join(f"{statistics.geometric_mean(column):7.2f}" for column in columns)


def plot(groups: dict[str, list[dict[str, Any]]], libraries: list[str], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((3.4 * len(groups), 3.2), layout="constrained")
    panels = figure.subplots(1, len(groups), sharey=True, squeeze=False)[0]
    for axes, (group, rows) in zip(panels, groups.items(), strict=True):
        for name in libraries:
            slowness = sorted(row[name] / row["floor"] for row in rows)
            axes.plot(
                range(1, len(rows) + 1), slowness, label=name, lw=3 if name == "tensorlab" else 1
            )
        axes.set(title=group, yscale="log", xlabel="cases, best first")
        axes.yaxis.set_major_formatter("{x:g}×")
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("time over the floor (lower is better)")
    panels[0].legend(frameon=False)
    figure.savefig(path, dpi=130)


if __name__ == "__main__":
    main()
