"""What a call costs apart from its work: small calls, first calls, memory and Ctrl-C.

python -m benchmarks.calls
"""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import threading
import time
import timeit
import tracemalloc

import numpy as np

import tensorlab as tl

SMALL = "import numpy as np, tensorlab as tl; a = np.eye(3); tl.einsum('ij,jk->ik', a, a)"
LARGE = """
import time, numpy as np
a, b = np.ones((160, 168, 168), "f4"), np.ones((24, 168), "f4")
started = time.perf_counter()
import tensorlab as tl
tl.einsum("adb,cd->cba", a, b)
print(time.perf_counter() - started)
"""


def python(script: str, cache: str = "") -> str:
    environment = os.environ | {"TENSORLAB_CACHE": cache}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    return subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)


def small_calls() -> None:
    a = np.random.default_rng(0).random((3, 3))
    compiled = tl.compile("ij,jk->ik", a, a)
    calls = {
        "np.einsum": lambda: np.einsum("ij,jk->ik", a, a),
        "np.einsum(optimize=True)": lambda: np.einsum("ij,jk->ik", a, a, optimize=True),
        "tl.einsum": lambda: tl.einsum("ij,jk->ik", a, a),
        "tl.compile": lambda: compiled(a, a),
    }
    for name, call in calls.items():
        best = min(timeit.repeat(call, number=5000, repeat=15)) / 5000
        print(f"repeated 3 × 3 product, {name:26} {best * 1e6:7.2f} µs")


def first_calls() -> None:
    for name, script in ("import numpy", "import numpy"), ("import and a first small call", SMALL):
        times = timeit.repeat(lambda: python(script), number=1, repeat=9)  # noqa: B023
        print(f"new process, {name:37} {statistics.median(times) * 1e3:7.0f} ms")
    with tempfile.TemporaryDirectory() as cache:
        cold, *warm = (float(python(LARGE, cache)) for _ in range(4))
    print(f"import and a first large call, empty cache {cold:15.2f} s")
    print(f"import and a first large call, filled cache {statistics.median(warm):14.2f} s")


def memory() -> None:
    a, b = np.ones((96, 88, 80, 96), "f4"), np.ones((88, 24, 96), "f4")
    tl.einsum("ij,jk->ik", a[0, 0], a[0, 0].T, backend="cpu")  # so that Numba is loaded
    tl.compile("aebd,ecd->cba", a, b)
    tracemalloc.start()
    result = tl.einsum("aebd,ecd->cba", a, b)
    extra = tracemalloc.get_traced_memory()[1] - result.nbytes
    tracemalloc.stop()
    print(
        f"memory beyond the result, for {a.nbytes >> 20} MiB of operands {extra / 2**20:8.1f} MiB"
    )


def interrupt() -> None:
    a, sent = np.ones((9000, 9000), "f4"), []
    run = tl.compile("ij,jk->ik", a, a)

    def press() -> None:
        sent.append(time.perf_counter())
        signal.raise_signal(signal.SIGINT)

    threading.Timer(0.5, press).start()
    try:
        run(a, a)
    except KeyboardInterrupt:
        print(f"from Ctrl-C to the prompt {(time.perf_counter() - sent[0]) * 1e3:32.0f} ms")


if __name__ == "__main__":
    small_calls()
    first_calls()
    memory()
    interrupt()
