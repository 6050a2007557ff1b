"""The cpu backend at sizes that use its threads."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.runtime.cpu import backend
from tensorlab.runtime.memory import aligned
from tests.oracle import scrambled, values


@pytest.mark.parametrize(
    ("spec", "shapes"),
    [
        ("ij,jk->ik", [(67, 130), (130, 1100)]),
        ("ij,kj->ki", [(90, 301), (71, 301)]),
        ("i,i->", [(5_000_003,)] * 2),
        ("ij->j", [(700_001, 3)]),
        ("ij,i->j", [(50_001, 2), (50_001,)]),
        ("ij->ji", [(70_001, 3)]),
        ("ki,jk->ij", [(2, 70_001), (3, 2)]),
        ("i,j->ij", [(3,), (200_003,)]),
        ("ijk->j", [(150, 7, 1501)]),
        ("ijk->kji", [(70, 80, 90)]),
        ("bi,ij,bj->b", [(3000, 20), (20, 21), (3000, 21)]),
    ],
)
def test_threaded_sizes_in_any_layout(spec, shapes):
    rng = np.random.default_rng(0)
    arrays = [values(rng, shape, "float64") for shape in shapes]
    expected = np.einsum(spec, *arrays, optimize=True)
    for operands in arrays, [scrambled(rng, array) for array in arrays]:
        np.testing.assert_array_equal(tl.einsum(spec, *operands, backend="cpu"), expected)


def test_a_large_scatter_has_no_races():
    rng = np.random.default_rng(0)
    x, w = values(rng, 50_000, "float64"), values(rng, 301, "float64")
    np.testing.assert_array_equal(tl.einsum("i,k->i+k", x, w, backend="cpu"), np.convolve(x, w))


def test_the_source_shown_is_the_source_compiled_and_serves_other_sizes(monkeypatch):
    compiled, anonymous = [], backend.anonymous
    monkeypatch.setattr(backend, "anonymous", lambda text: compiled.append(text) or anonymous(text))
    for spec, size in ("ij->i", 40), ("ab->a", 50), ("ij,jk->ik", 96):
        e = tl.explain(spec, sizes=dict.fromkeys(spec[:2], size))
        e.run("cpu")
        assert compiled[-1] in e.code("cpu")
    assert anonymous(compiled[0]) == anonymous(compiled[1]) != anonymous(compiled[2])


def test_memory_is_reused_only_when_no_view_of_it_is_left():
    def outer(value):
        return tl.einsum("i,j->ij", np.full(601, value), np.ones(599), backend="cpu")

    row = outer(1.0)[0].view(np.float64).T
    second = outer(2.0)
    assert (row == 1).all()
    addresses = {row.ctypes.data, second.ctypes.data}
    del row, second
    assert outer(3.0).ctypes.data in addresses


@pytest.mark.parametrize("spec", ["ijk->k", "ijk->i", "ijk,ijk->j"])
def test_a_kernel_that_listens_for_ctrl_c_computes_the_same(monkeypatch, spec):
    monkeypatch.setattr("tensorlab.codegen.cpu.strip_printer.LONG_TASK", 0)
    rng = np.random.default_rng(0)
    arrays = [values(rng, (9, 301, 303), "float64")[:, 1:, 1:] for _ in spec.split(",")]
    e = tl.explain(spec, *arrays)
    assert "if interrupted(flag):" in e.code("cpu")
    np.testing.assert_array_equal(e.run("cpu"), np.einsum(spec, *arrays))


@pytest.mark.parametrize("rows", [1, 7, 9000])
def test_threads_share_a_scatter_and_keep_the_order_of_its_terms(monkeypatch, rows):
    monkeypatch.setattr("tensorlab.codegen.cpu.schedules.thread_count", lambda: 3)
    rng = np.random.default_rng(0)
    x, ids = rng.normal(size=(1500, 24)).astype("f4"), rng.integers(-rows, rows, (31, 1500)).T
    e = tl.explain("Y[ids[b,t],d] = X[b,d]", {"X": x, "ids": ids}, sizes={"ids": rows})
    expected = np.zeros((rows, 24), "f4")
    np.add.at(expected, ids, x[:, None])
    assert "3 ranges" in e.code("cpu")
    np.testing.assert_array_equal(e.run("cpu"), expected)


def test_rows_are_prefetched_up_to_the_end_of_a_table():
    rng = np.random.default_rng(0)
    table, ids = values(rng, (5000, 40), "float32"), rng.integers(-5000, 5000, (900, 11), "i2")
    e = tl.explain("Y[b,d] = mean[t](E[ids[b,t],d])", {"E": table, "ids": ids})
    assert "prefetch_row(E" in e.code("cpu")
    np.testing.assert_allclose(e.run("cpu"), table[ids].mean(1), atol=1e-6)


@pytest.mark.parametrize("size", [2 << 20, 40 << 20])
def test_reused_memory_is_zeroed_if_that_is_asked(size):
    first = aligned(size, np.dtype("u1"), zeroed=False)
    first[:], address = 1, first.ctypes.data
    del first
    second = aligned(size, np.dtype("u1"), zeroed=True)
    assert second.ctypes.data == address
    assert not second.any()
