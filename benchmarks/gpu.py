"""Test the cuda backend on a GPU and then time it, the most important first, in ten minutes.

    python -m benchmarks.gpu [--only WORD ...] [--cases FILE [--grow MIB]] [--sweep N] [--json FILE]
    python -m benchmarks.gpu --rehearse

Several processes each compile a case and check its result. They then take turns to time theirs,
so a case that fails costs no other. A time is the median over five batches of calls, each between
two CUDA events. A rehearsal needs no GPU: it does the same at tiny sizes, on the tests' stand-in
for the driver, and its times mean nothing.
"""

import argparse
import contextlib
import json
import math
import multiprocessing
import os
import signal
import statistics
import subprocess
import sys
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

from benchmarks.cases import from_file
from benchmarks.gpu_cases import TARGETS, Contest, Row, rows
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.registry import backend

BATCH_MILLISECONDS = 4
TEST_SECONDS, CASE_SECONDS = 170, 80  # at the most
MOST_WORKERS = 12  # each holds a few GB of the GPU's memory
STAND_IN = contextlib.ExitStack()
held: dict[str, Contest] = {}  # a worker's case, from its compile to its turn
Times = dict[str, float]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only", nargs="*", help="no tests, and only cases with one of these words"
    )
    parser.add_argument("--cases", type=Path, action="append", help="more contractions to time")
    parser.add_argument("--grow", type=int, default=0, help="MiB for their largest tensor")
    parser.add_argument("--seed", type=int, default=0, help="for the random contractions")
    parser.add_argument("--sweep", type=int, default=0, help="also try this many other tiles")
    parser.add_argument("--minutes", type=float, default=9.5, help="stop after this long")
    parser.add_argument("--json", type=Path, help="write every measurement here")
    parser.add_argument("--rehearse", action="store_true", help="at tiny sizes, with no GPU")
    options = parser.parse_args()
    deadline = time.monotonic() + 60 * options.minutes
    usable, device = (True, "A rehearsal") if options.rehearse else backend("cuda").status()
    if not usable:
        parser.error(f"{device}. --rehearse needs no GPU.")
    print(f"{device}, PyTorch {torch.__version__}", flush=True)
    tested = "not run" if options.only else run_tests(options.rehearse)

    more = [c.grown(options.grow << 18) for path in options.cases or () for c in from_file(path)]
    chosen = rows(more, options.seed, options.sweep, options.rehearse)
    chosen = [x for x in chosen if any(w in f"{x.group} {x.name}" for w in options.only or [""])]
    done: list[tuple[Row, Times]] = []
    print("\nMilliseconds, and then how many times as fast as each peer that is")
    for row, times in measured(chosen, options.rehearse, deadline):
        done.append((row, times))
        taken = f"{times['tensorlab'] * 1e3:9.3f} {leads([times])}" if times else "FAILED"
        print(f"{row.group:28} {row.name[:44]:44} {taken}", flush=True)
        if options.json:
            entries = [{"group": row.group, "name": row.name, **times} for row, times in done]
            options.json.write_text(json.dumps(entries))
    summarise(done)
    failed = sum(not times for _, times in done)
    print(f"\nTests: {tested}. Cases failed: {failed}. Not reached: {len(chosen) - len(done)}.")
    return int(bool(failed) or tested not in ("passed", "not run"))


def run_tests(rehearsal: bool) -> str:
    few, every = ["tests/backends/test_cuda_graphs.py"], ["tests/backends", "--gpu", "-n", "auto"]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", *(few if rehearsal else every)]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1]) as tests:
        try:
            return "FAILED" if tests.wait(TEST_SECONDS) else "passed"
        except subprocess.TimeoutExpired:
            tests.send_signal(signal.SIGINT)  # so that pytest reports what it has found
            with contextlib.suppress(subprocess.TimeoutExpired):
                tests.wait(15)
            tests.kill()
            return "UNFINISHED"


class Worker:
    def __init__(self, rehearsal: bool) -> None:
        self.pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.started, self.broken = self.pool.submit(start, rehearsal), False

    def result(self, future: Future, deadline: float) -> Any:
        """None after a failure, which can leave the process's hold on the GPU unusable."""
        try:
            return future.result(max(0, deadline - time.monotonic()))
        except Exception:
            traceback.print_exc(-3)
            self.broken = True
            self.stop()
            return None

    def stop(self) -> None:
        with contextlib.suppress(Exception):  # it may have died already
            os.kill(self.started.result(), signal.SIGKILL)
        self.pool.shutdown(cancel_futures=True)


def measured(chosen: list[Row], rehearsal: bool, deadline: float) -> Iterator[tuple[Row, Times]]:
    count = 1 if rehearsal else min(MOST_WORKERS, os.cpu_count() or 1, len(chosen) or 1)
    workers = [Worker(rehearsal) for _ in range(count)]
    try:
        for first in range(0, len(chosen), count):
            if time.monotonic() > deadline - 15:
                break
            workers = [Worker(rehearsal) if worker.broken else worker for worker in workers]
            turns = list(zip(chosen[first:], workers, strict=False))
            limit = min(deadline - 10, time.monotonic() + CASE_SECONDS)
            futures = [(worker, worker.pool.submit(prepare, row)) for row, worker in turns]
            ready = [worker.result(future, limit) for worker, future in futures]
            for (row, worker), checked in zip(turns, ready, strict=True):
                limit = min(deadline, time.monotonic() + CASE_SECONDS)
                times = checked and worker.result(worker.pool.submit(race, rehearsal), limit)
                yield row, times or {}
    finally:
        for worker in (worker for worker in workers if not worker.broken):
            worker.stop()


def start(rehearsal: bool) -> int:
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"  # the other workers are compiling too
    if rehearsal:
        from tests.backends.stand_in import installed

        STAND_IN.enter_context(installed())
    return os.getpid()


def prepare(row: Row) -> bool:
    """Every case starts afresh, so that no kernel serves it that was compiled for another."""
    cached.cache_clear()
    contest = held["contest"] = row.make()
    for ours, theirs in zip(*(_each(x()) for x in (contest.ours, contest.expected)), strict=True):
        error = (ours.double() - theirs.double()).norm() / theirs.double().norm()
        if ours.shape != theirs.shape or not error <= contest.tolerance:
            raise AssertionError(f"{row.group}, {row.name} is wrong by {error:.1e}")
    for name, peer in list(contest.peers.items()):
        try:
            peer()
        except Exception as failure:
            print(f"{name} cannot run {row.name}: {failure!r:.200}", flush=True)
            del contest.peers[name]
    if torch.cuda.is_available():
        torch.cuda.synchronize()
        torch.cuda.empty_cache()
    return True


def _each(results: Any) -> list[torch.Tensor]:
    return [torch.as_tensor(x) for x in (results if isinstance(results, tuple) else [results])]


def race(rehearsal: bool) -> Times:
    contest = held.pop("contest")
    calls = {"tensorlab": contest.ours, **contest.peers}
    times = {name: seconds(call, rehearsal) for name, call in calls.items()}
    if "native" in times:  # PyTorch's time is that of the array code or of its own kernel
        times["torch"] = min(times.pop("native"), times.get("torch", math.inf))
    del contest, calls
    torch.cuda.empty_cache()
    return times


class HostEvent:
    """In the place of a CUDA event, in a rehearsal."""

    def record(self) -> None:
        self.time = time.perf_counter()

    synchronize = record

    def elapsed_time(self, end: "HostEvent") -> float:
        return (end.time - self.time) * 1000


def seconds(run: Callable[[], object], rehearsal: bool) -> float:
    def batch(calls: int) -> float:
        start, end = (
            HostEvent() if rehearsal else torch.cuda.Event(enable_timing=True) for _ in range(2)
        )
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


def lead_over(peer: str, measurements: list[Times]) -> list[float]:
    return [times[peer] / times["tensorlab"] for times in measurements if peer in times]


def leads(measurements: list[Times]) -> str:
    peers = dict.fromkeys(name for times in measurements for name in times if name != "tensorlab")
    means = (statistics.geometric_mean(lead_over(peer, measurements)) for peer in peers)
    return ", ".join(f"{peer} {mean:.2f}" for peer, mean in zip(peers, means, strict=True))


def summarise(done: list[tuple[Row, Times]]) -> None:
    groups = defaultdict(list)
    for row, times in done:
        groups[row.group] += [times] * bool(times)
    print("\nAs geometric means")
    for group, members in groups.items():
        print(f"{f'{group} ({len(members)})':34} {leads(members)}")
        for peer, mean, each in TARGETS.get(group.partition(",")[0], ()):
            found = lead_over(peer, members)
            met = found and statistics.geometric_mean(found) >= mean and min(found) >= each
            lowest = f", and none under {each}: the lowest is {min(found, default=0):.2f}"
            print(f"{'met' if met else 'MISSED':>34} {peer} {mean}{lowest * bool(each)}")


if __name__ == "__main__":
    sys.exit(main())
