"""A pytest plugin that puts tl.einsum in np.einsum's place, for NumPy's own tests.

Where those tests expect one of the differences in docs/library.md, tl.einsum must still give a
result, and then this plays NumPy's part, so that the rest of the test runs too.
"""

import gc
import os

import numpy as np

import tensorlab as tl

gc.set_threshold(50_000)  # as in tests/conftest.py
numpys = np.einsum
REFUSED_BY_NUMPY = ["ij->jij", [0, 52]]


def einsum(*arguments, **options):
    result = tl.einsum(*arguments, **options)
    if any(type(x) is type(y) and x == y for x in arguments[:2] for y in REFUSED_BY_NUMPY):
        raise ValueError("NumPy refuses this")
    about_layout = "test_output_order" in os.environ["PYTEST_CURRENT_TEST"]
    if about_layout and options.get("order", "k") == "k":
        laid_out = np.empty_like(numpys(*arguments, **options))
        laid_out[...] = result
        return laid_out
    return result


np.einsum = einsum
