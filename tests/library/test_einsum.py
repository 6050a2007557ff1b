"""tl.einsum and tl.compile: NumPy's options, views, and what is refused."""

import gc
import pickle
import subprocess
import sys
import weakref
from fractions import Fraction

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.runtime.runner import Runner, automatic

A, B = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize("spec", ["ij->ji", "ii->i", "i j -> (i j)", "B[j] = A[2,j]", "ij"])
def test_rearranging_one_operand_gives_a_writable_view(spec):
    x = np.arange(9.0).reshape(3, 3)[::-1, ::-1]
    view = tl.einsum(spec, x)
    np.testing.assert_array_equal(view, tl.einsum(spec, x, backend="python"))
    view[...] = -1
    assert (x == -1).sum() == view.size


@pytest.mark.parametrize(
    ("spec", "options"),
    [
        ("ij->ji", {"order": "C"}),
        ("ij->ji", {"backend": "python"}),
        ("ij->ji", {"dtype": float}),
        ("i j -> (j i)", {}),
        ("ij->iji", {}),
        ("i(j+k) -> i j k", {"sizes": {"k": 2}}),
        ("ij->ijr", {"sizes": {"r": 2}}),
    ],
)
def test_any_other_result_is_fresh_and_in_c_order(spec, options):
    result = tl.einsum(spec, A, **options)
    assert result.flags.c_contiguous
    assert not np.shares_memory(result, A)


def test_out_takes_part_in_promotion_and_may_overlap():
    small, out = np.full(3, 100, np.int8), np.zeros((), np.int64)
    assert tl.einsum("i,i->", small, small, out=out) is out
    assert out == 30_000
    x = np.arange(9.0).reshape(3, 3)
    expected = x @ x
    tl.einsum("ij,jk->ik", x, x, out=x, backend="cpu")
    np.testing.assert_array_equal(x, expected)


@pytest.mark.parametrize("order", "CFAK")
@pytest.mark.parametrize("layout", "CF")
def test_order(order, layout):
    result = tl.einsum("ij,jk->ik", A.copy(layout), B.copy(layout), order=order)
    assert result.flags[{"A": layout, "K": "C"}.get(order, order)]


def test_sublists_scalars_and_lists():
    np.testing.assert_array_equal(tl.einsum(A, [0, 1], B, [1, 77], [77, 0]), (A @ B).T)
    np.testing.assert_array_equal(tl.einsum(A, [..., 1], [1, 2, 3], [1]), A @ [1, 2, 3])
    assert tl.einsum(",i->", 2, (1, 2, 3)) == 12


def test_objects_stay_exact():
    thirds = np.array([Fraction(1, 3)] * 3)
    assert tl.einsum("i,i->", thirds, thirds) == Fraction(1, 3)
    for backend in "cpu", "cuda", "cudasim":
        with pytest.raises(tl.TensorlabError, match="cannot compute in object"):
            tl.einsum("i,i->", thirds, thirds, backend=backend)


@pytest.mark.parametrize(
    ("operand", "options", "says"),
    [
        (A, {"backend": "gpu"}, "no backend 'gpu'"),
        (A, {"dtype": "int32"}, "casting='safe'"),
        (A, {"dtype": "banana"}, "not a dtype"),
        (A, {"casting": "loose"}, "casting is .* not .loose"),
        (A, {"order": "Z"}, "order is"),
        (A, {"reduce": "median"}, "reduce is"),
        (A, {"sizes": {"q": 2}}, "sizes names 'q'"),
        (A, {"sizes": {"i": -2}}, "whole number"),
        (A, {"sizes": {"i": 5}}, "given size 5, but has 2"),
        (A, {"out": np.zeros(3)}, r"shape \(3,\)"),
        (A, {"out": np.zeros(2, np.float32)}, "cannot hold"),
        (A, {"out": np.broadcast_to(0.0, 2)}, "read-only"),
        (A, {"out": [0, 0]}, "must be an array"),
        (A + 1j, {"reduce": "max"}, "no order"),
        (np.ones((2, 0)), {"reduce": "max"}, "size 0"),
        (np.ma.masked_equal(A, 1), {}, "mask"),
        ([["a", "b"]], {}, "numbers"),
        ([[1, 2], [3]], {}, "not an array"),
        (None, {}, "NoneType"),
    ],
)
def test_bad_input_is_refused_by_name(operand, options, says):
    with pytest.raises(tl.TensorlabError, match=says):
        tl.einsum("ij->i", operand, **options)


@pytest.mark.parametrize("call", [tl.einsum, tl.compile, tl.explain])
def test_an_error_comes_without_tensorlabs_own_frames(call):
    with pytest.raises(tl.TensorlabError) as caught:
        call("ij,jk->ik", A, A)
    assert [frame.name for frame in caught.traceback][1:] == [call.__name__]


def test_a_likely_mistake_warns_on_every_call_and_strict_refuses_it():
    for _ in range(2):
        with pytest.warns(tl.TensorlabWarning, match="size 1 along j") as caught:
            tl.einsum("ij,jk->ik", A[:, :1], B)
        assert caught[0].filename == __file__
    with pytest.raises(tl.TensorlabError, match="size 1 along j"):
        tl.einsum("ij,jk->ik", A[:, :1], B, strict=True)


def test_a_compiled_function_is_right_for_other_operands_too():
    product = tl.compile("ij,jk->ik", (2, 3), (3, 4))
    for a, b in (A, B), (A[::-1], B), (A.astype(int), B.astype(int)), (B.T, B):
        np.testing.assert_array_equal(product(a, b), a @ b, strict=True)
    assert isinstance(product(tl.tensor(A), B), tl.Tensor)


def test_what_a_model_holds_can_be_pickled():
    a = np.arange(-4, 5).reshape(3, 3)
    held = tl.compile("ij,jk->ik", a, a, reduce="max"), tl.ops.relu
    product, relu = pickle.loads(pickle.dumps(held))
    for x in a, a.T, a[:2, :2] / 2:
        np.testing.assert_array_equal(product(x, x), (x[..., None] * x).max(1), strict=True)
    np.testing.assert_array_equal(relu(a).numpy(), a.clip(0))


def test_each_out_gets_its_own_plan():
    a = np.full(2, 100, np.int8)
    for dtype, expected in (np.int8, -56), (np.int64, 200), (np.int8, -56):
        assert tl.einsum("i->", a, out=np.zeros((), dtype)) == expected
    with pytest.raises(tl.TensorlabError, match="placeholder"):
        tl.einsum("i->", tl.placeholder((2,)), out=np.zeros(()))


@pytest.mark.parametrize(("size", "backend"), [(8, "python"), (16, "cpu")])
def test_many_tiny_steps_are_not_planned_for_the_cpu(size, backend):
    chain = ", ".join(f"a{n} a{n + 1}" for n in range(200)) + " -> a0 a200"
    job = tl.explain(chain, *np.ones((200, size, size))).operation.job
    assert job.program.terms > 100_000
    assert automatic(job) == backend


def test_auto_compiles_small_work_only_once_it_is_repeated():
    runner = Runner(tl.explain("ij,jk->ik", A, B).operation.job)
    used = []
    for _ in range(15_000):
        result = runner.run(A, B)
        used.append(runner.backend)
    assert (used[100], used[-1]) == ("python", "cpu")
    np.testing.assert_array_equal(result, A @ B)
    assert tl.explain("ij,jk->ik", (99, 99), (99, 99)).backend() == "cpu"


def test_auto_counts_repeats_over_all_jobs(monkeypatch):
    """Each of these alone would still be interpreted after so few calls."""
    job = tl.explain("ij,jk->ik", A, B).operation.job
    for jobs, expected in (1, "python"), (12, "cpu"):
        monkeypatch.setattr(Runner, "repeated_terms", 0)
        runners = [Runner(job) for _ in range(jobs)]
        for runner in runners * 1000:
            runner.run(A, B)
        assert {runner.backend for runner in runners} == {expected}


def test_plans_keep_no_operand_alive():
    x = np.ones((5, 7))
    alive = weakref.ref(x)
    tl.einsum("ij->i", x), tl.einsum("ij->ji", x)
    compiled = tl.compile("ij->j", x)
    del x
    gc.collect()
    assert alive() is None
    assert compiled(np.ones((5, 7))).tolist() == [5] * 7


def test_explaining_and_small_work_import_no_compiler_and_no_display():
    script = """if True:
        import sys, numpy, tensorlab as tl
        tl.einsum("ij,jk->ik", numpy.ones((2, 2)), numpy.ones((2, 2)))
        e = tl.explain("ij,jk->ik", (999, 999), (999, 999))
        [x.code(name) for name in ("python", "cpu", "cuda", "cudasim") for x in (e, e.grad(0))]
        print({"numba", "rich", "IPython", "matplotlib", "torch"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
