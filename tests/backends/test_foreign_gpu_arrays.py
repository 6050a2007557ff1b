"""GPU arrays of a library that is not known by name, on the stand-in for the driver."""

import numpy as np
import pytest

import tensorlab as tl

X = np.arange(12, dtype="f4").reshape(4, 3)


def test_a_foreign_operand_outlives_the_kernel(stand_in):
    stand_in.behind = True
    total = tl.einsum("ij->i", stand_in.foreign(X))
    np.testing.assert_array_equal(total.get(), X.sum(1))
    total = tl.einsum("ij->i", stand_in.of_numba(X))
    assert np.isnan(total.get()).all()  # where the library frees in order, the call does not wait


def test_a_read_only_array_is_never_written(stand_in):
    x, frozen = stand_in.of_numba(X), stand_in.foreign(X[:, 0], read_only=True)
    for out in frozen, tl.tensor(frozen), tl.tensor(frozen)[::-1]:
        with pytest.raises(tl.TensorlabError, match="read-only"):
            tl.einsum("ij->i", x, out=out)
    assert tl.tensor(frozen)[1:].__cuda_array_interface__["data"][1] is True
    writable = stand_in.foreign(X[:, 0])
    assert tl.einsum("ij->i", x, out=writable) is writable
    np.testing.assert_array_equal(writable.get(), X.sum(1))
