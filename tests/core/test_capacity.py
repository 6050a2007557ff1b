"""Work that cannot fit in memory is refused before it starts."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.core import capacity

GIB = 1 << 27  # cells of float64


@pytest.fixture
def shortage(monkeypatch):
    monkeypatch.setattr(capacity, "installed_memory", lambda: 8 << 30)
    return lambda *call, **options: capacity.shortage(
        tl.explain(*call, **options).operation.job.program
    )


def test_the_result_counts_and_operands_that_exist_do_not(shortage):
    assert shortage("i,j->ij", (GIB,), (8,)) is None
    assert "needs 9 GiB" in shortage("i,j->ij", (GIB,), (9,))
    assert shortage("ij->i", (GIB, 1000)) is None


def test_an_intermediate_counts(shortage):
    call = "i,j,ij->", (GIB,), (9,), (GIB, 9)
    assert "an intermediate" in shortage(*call, optimize=[(0, 1), (0, 1)])
    assert shortage(*call, optimize=False) is None


def test_intermediates_that_are_never_held_together_are_not_added_up(shortage):
    call = "ia,ab,bc,cd,de->ie", (GIB, 3), *[(3, 3)] * 4
    assert shortage(*call, optimize=[(0, 1), (0, 3), (0, 2), (0, 1)]) is None


def test_made_up_operands_are_refused_before_they_are_made():
    with pytest.raises(tl.TensorlabError, match="an operand, A"):
        tl.explain("ij->", (10**8, 10**8)).run()


def test_a_view_needs_no_memory():
    huge = np.broadcast_to(1.0, (10**7, 10**8))
    assert tl.einsum("ij->ji", huge).shape == (10**8, 10**7)


def test_einsum_refuses_a_result_that_no_computer_holds():
    with pytest.raises(tl.TensorlabError, match="the result"):
        tl.einsum("i,j,k->ijk", *[np.ones(10**6)] * 3)
