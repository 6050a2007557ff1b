"""How often a repair is the meant spec, and how long a failing call takes to offer it.

Run from the repository's root: python -m benchmarks.repairs [SEED]
"""

import contextlib
import statistics
import sys
import time

import tensorlab as tl
from tensorlab.notation import parse
from tests.explain.slips import SLIPS, Trial, real_specs, trials


def milliseconds(trial: Trial) -> float:
    """The whole failing call, with nothing parsed beforehand."""
    parse._short_readings.cache_clear()
    started = time.process_time()
    with contextlib.suppress(tl.TensorlabError):
        tl.explain(trial.spec, *trial.shapes)
    return 1e3 * (time.process_time() - started)


def row(name: str, places: list[int], times: list[float]) -> str:
    first, three = (sum(0 < place <= n for place in places) / len(places) for n in (1, 3))
    speed = f"{statistics.median(times):.1f} | {max(times):.1f}"
    return f"| {name} | {len(places)} | {first:.0%} | {three:.0%} | {speed} |"


def main(seed: int) -> None:
    print("| Slip | Calls that fail | First | In the first three | Median ms | Slowest ms |")
    print("|---|--:|--:|--:|--:|--:|")
    all_places, all_times = [], []
    for slip in SLIPS:
        failed = list(trials(slip, real_specs(), seed))
        places, times = [trial.place for trial in failed], list(map(milliseconds, failed))
        print(row(slip.__name__.replace("_", " ").capitalize(), places, times))
        all_places += places
        all_times += times
    print(row("**All**", all_places, all_times))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 0)
