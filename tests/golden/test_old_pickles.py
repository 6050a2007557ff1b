"""Pickles of `tl.compile` in every format still load and run, and new ones hold only plain data.

The `.pickle` files stand for those that users have saved, so `--refresh` leaves them alone.
`compiled.pickle` is from commit 4e158bf, and `compiled-2.pickle` holds the same calls in format 2.
"""

import pickle
import pickletools
from pathlib import Path
from types import MappingProxyType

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


@pytest.fixture(scope="module", params=["compiled.pickle", "compiled-2.pickle"])
def loaded(request):
    return pickle.loads(Path(__file__).with_name(request.param).read_bytes())


@pytest.mark.parametrize("name", CALLS)
def test_it_gives_numpys_answer(loaded, name):
    operands, expected = CALLS[name]
    np.testing.assert_array_equal(np.asarray(loaded[name](*operands)), expected, strict=True)


def test_it_takes_other_shapes_too(loaded):
    np.testing.assert_array_equal(loaded["shapes"](B.T, A.T), B.T @ A.T)


CHAIN = "ij,jk,k->i", A, B, B[0]
ROWS = tl.tensor(A, batch_axes=1)


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (CHAIN, {"dtype": np.float32, "casting": np.str_("unsafe")}),
        (CHAIN, {"dtype": complex, "strict": np.True_}),
        (CHAIN, {"dtype": np.dtype(">c16"), "optimize": ("greedy", 100)}),
        (CHAIN, {"optimize": np.einsum_path(*CHAIN)[0]}),
        (CHAIN, {"optimize": [[1, 2], (np.int64(0), 1)]}),
        ((np.str_("i (j p) -> i j"), B), {"sizes": MappingProxyType({"p": np.int64(2)})}),
        (("b|i; b|i => b|", ROWS, ROWS), {}),
    ],
)
def test_a_new_pickle_names_only_the_public_class(call, options):
    spec, *operands = call
    made = tl.compile(spec, *operands, backend="python", **options)
    data = pickle.dumps(made, protocol=3)  # which spells out each name in one operation
    names = [name for op, name, _ in pickletools.genops(data) if op.name == "GLOBAL"]
    assert names == ["tensorlab Compiled"]
    found = np.asarray(pickle.loads(data)(*operands))
    np.testing.assert_array_equal(found, np.asarray(made(*operands)), strict=True)


def test_a_later_format_is_refused(monkeypatch):
    with monkeypatch.context() as later:
        later.setattr("tensorlab.api.compile.PICKLE_VERSION", 3)
        data = pickle.dumps(tl.compile("ij->i", A, backend="python"))
    with pytest.raises(tl.TensorlabError, match=r"has format 3.*up to 2. Upgrade"):
        pickle.loads(data)
