"""Backends. Each writes source for a Job, and builds a function that runs exactly that source."""

import contextlib

# The first compile imports Numba, which imports SciPy, which imports this. By then it can be too
# late: its hooks break a fork that is under way, and are refused once the main thread has ended.
with contextlib.suppress(RuntimeError):
    import concurrent.futures.thread  # noqa: F401
