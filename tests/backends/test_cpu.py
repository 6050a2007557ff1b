"""The cpu backend at sizes that use its threads."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.runtime.cpu import compiler
from tests.oracle import scrambled, values


@pytest.mark.parametrize(
    ("spec", "shapes"),
    [
        ("ij,jk->ik", [(67, 130), (130, 1100)]),
        ("ij,kj->ki", [(90, 301), (71, 301)]),
        ("i,i->", [(5_000_003,)] * 2),
        ("ij->j", [(700_001, 3)]),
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
    compiled, anonymous = [], compiler.anonymous
    monkeypatch.setattr(
        compiler, "anonymous", lambda text: compiled.append(text) or anonymous(text)
    )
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
