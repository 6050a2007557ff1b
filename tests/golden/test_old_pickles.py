"""Functions from `tl.compile`, pickled by the code at commit 4e158bf, still load and run.

`compiled.pickle` stands for files that users have saved, so `--refresh` leaves it alone.
"""

import pickle
from pathlib import Path

import numpy as np
import pytest

import tensorlab as tl

A, B = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)
INTEGERS, ROW = np.arange(6, dtype=np.int32).reshape(3, 2).T, np.float32([1, 2, 3])
CALLS = {  # the operands and the result, under the call that was pickled
    # tl.compile("ij,jk->ik", (2, 3), (3, 4))
    "shapes": ((A, B), A @ B),
    # tl.compile("ij,j->i", INTEGERS, ROW, backend="python")
    "arrays": ((INTEGERS, ROW), INTEGERS @ ROW),
    # tl.compile("i (j p) -> i j", (3, 4), reduce="max", sizes={"p": 2}, backend="python")
    "reduce and sizes": ((B,), B.reshape(3, 2, 2).max(2)),
    # tl.compile("ij,jk,k->i", (2, 3), (3, 4), (4,), optimize=[(1, 2), (0, 1)], dtype=np.complex128,
    #            backend="python")
    "path and dtype": ((A, B, B[0]), A @ B @ B[0] + 0j),
    # tl.compile("T[j,i] = A[i,j]", A)
    "formula": ((A,), A.T),
    # tl.compile("ij,ij->i", tl.tensor(A), tl.tensor(A))
    "tensors": ((tl.tensor(A), tl.tensor(A)), (A * A).sum(1)),
}


@pytest.fixture(scope="module")
def loaded():
    return pickle.loads(Path(__file__).with_name("compiled.pickle").read_bytes())


@pytest.mark.parametrize("name", CALLS)
def test_it_gives_numpys_answer(loaded, name):
    operands, expected = CALLS[name]
    np.testing.assert_array_equal(np.asarray(loaded[name](*operands)), expected, strict=True)


def test_it_takes_other_shapes_too(loaded):
    np.testing.assert_array_equal(loaded["shapes"](B.T, A.T), B.T @ A.T)
