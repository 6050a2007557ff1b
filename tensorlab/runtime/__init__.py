"""Arrays, threads, memory, caches and compilers: all that it takes to run generated source."""

import contextlib

# The first compile imports Numba, which imports SciPy, which imports this. By then it can be too
# late: its hooks break a fork that is under way, and are refused once the main thread has ended.
with contextlib.suppress(RuntimeError):
    import concurrent.futures.thread  # noqa: F401
