"""Arrays that are already on a GPU: no copies, the caller's library and the caller's stream."""

import numpy as np
import pytest

import tensorlab as tl
from tests.oracle import DTYPES, values

pytestmark = pytest.mark.usefixtures("gpu")
RNG = np.random.default_rng(0)
A, B = values(RNG, (36, 40), "float32"), values(RNG, (40, 28), "float32")


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def cupy():
    return pytest.importorskip("cupy")


@pytest.mark.parametrize("order", "CF")
def test_each_library_gets_its_own_kind_back(torch, cupy, order):
    from numba import cuda

    for put, get in [
        (lambda x: torch.tensor(x).cuda(), lambda x: x.cpu().numpy()),
        (cupy.asarray, lambda x: x.get(order="A")),
        (cuda.to_device, lambda x: x.copy_to_host()),
    ]:
        a = put(A)
        result = tl.einsum("ij,jk,kl->il", a, put(B), B.T, order=order)
        assert type(result) is type(a)
        np.testing.assert_array_equal(get(result), A @ B @ B.T)
        assert get(result).flags[f"{order}_CONTIGUOUS"]
        assert get(tl.einsum("ij,ij->", a, a)) == (A * A).sum()
        assert tuple(tl.einsum("ij,k->ik", a, put(np.ones(0, "float32"))).shape) == (36, 0)


def test_views_are_read_in_place(cupy):
    a, b = cupy.asarray(A), cupy.asarray(B)
    for rows, columns in (
        (np.s_[::-1], np.s_[:]),
        (np.s_[3:], np.s_[1:37]),
        (np.s_[::2], np.s_[::-2]),
    ):
        result = tl.einsum("ij,jk->ki", a[rows, columns], b[columns])
        np.testing.assert_array_equal(result.get(), (A[rows, columns] @ B[columns]).T)


def test_only_the_result_is_allocated(torch):
    a = torch.ones(512, 256, 512, device="cuda").permute(2, 1, 0)  # too many cells to split a sum
    b = torch.ones(32, 256, device="cuda")
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    result = tl.einsum("adb,cd->cba", a, b)
    assert torch.cuda.max_memory_allocated() - before == result.numel() * 4
    assert (result == 256).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_mixed_dtypes_are_promoted_on_the_gpu(cupy, dtype):
    a = values(RNG, (5, 6), dtype)
    for b in values(RNG, (6,), "float16"), values(RNG, (6,), "complex64"):
        result = tl.einsum("ij,j->i", cupy.asarray(a), cupy.asarray(b))
        np.testing.assert_array_equal(result.get(), np.einsum("ij,j->i", a, b), strict=True)


def test_out_may_be_a_view_of_an_operand(cupy):
    a = cupy.asarray(A[:, :36].copy())
    out = a.T
    assert tl.einsum("ij,jk->ik", a, a, out=out) is out
    np.testing.assert_array_equal(a.get().T, A[:, :36] @ A[:, :36])


def test_a_lazy_conjugate_is_not_lost(torch):
    z = torch.tensor([1 + 2j, 3 - 1j], device="cuda")
    assert tl.einsum("i,i->", z.conj(), z).item() == 15


def test_work_is_ordered_on_the_callers_stream(torch):
    x = torch.zeros(1024, 1024, device="cuda")
    tl.einsum("ij->i", x)  # compiled now, so that the launch below comes at once
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(200_000_000)
        x.fill_(1)
        total = tl.einsum("ij->i", x).sum()
        assert total.item() == 1024 * 1024


def test_an_operand_from_another_library_is_waited_for(torch, cupy):
    x, y = torch.zeros(1024, device="cuda"), cupy.ones(1024, "float32")
    tl.einsum("i,i->", y, x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(200_000_000)
        x.fill_(1)
        assert tl.einsum("i,i->", y, x).get() == 1024


def test_host_backends_refuse_gpu_arrays(cupy):
    with pytest.raises(tl.TensorlabError, match="on a GPU"):
        tl.einsum("ij->", cupy.asarray(A), backend="cpu")


def test_more_than_four_billion_cells(torch):
    if torch.cuda.mem_get_info()[0] < 30 * 2**30:
        pytest.skip("needs 30 GiB of free GPU memory")
    x = torch.randint(0, 2, (70_001, 66_000), dtype=torch.int8, device="cuda")
    rows, columns = (x.sum(axis, dtype=torch.int8) for axis in (1, 0))
    assert torch.equal(tl.einsum("ij->i", x), rows)
    assert torch.equal(tl.einsum("ij->j", x), columns)
    assert torch.equal(tl.einsum("ij->ji", x), x.T)
    assert torch.equal(tl.einsum("ij,ij->ij", x, x), x)
    ones = torch.ones(66_000, 16, dtype=torch.int8, device="cuda")
    assert torch.equal(tl.einsum("ij,jk->ik", x, ones), rows[:, None].expand(-1, 16))
