"""NumPy's and opt_einsum's own tests, with tl.einsum in the place of theirs."""

import copy
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import opt_einsum
import pytest
from hypothesis import given
from hypothesis import strategies as st
from opt_einsum.testing import build_views
from opt_einsum.tests.test_contract import tests as table

import tensorlab as tl

A, B = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)


def test_numpys_own_tests_pass():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "tests.library.numpy_plugin"]
    command += ["-p", "no:cacheprovider", "-W", "ignore::tensorlab.TensorlabWarning"]
    command += ["--import-mode=prepend", "--pyargs", "numpy._core.tests.test_einsum"]
    ran = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout[-5000:] + ran.stderr
    assert int(re.search(r"(\d+) passed", ran.stdout)[1]) > 50


@pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
@pytest.mark.parametrize("spec", table)
def test_opt_einsums_table_with_each_strategy_and_in_greek(spec):
    operands = build_views(spec)
    expected = np.einsum(spec, *operands)
    paths = opt_einsum.contract_path(spec, *operands)[0], np.einsum_path(spec, *operands)[0]
    strategies = "auto", "auto-hq", "optimal", "branch-all", "branch-2", "greedy", "dp"
    for optimize in True, False, None, *strategies, *paths:
        np.testing.assert_allclose(tl.einsum(spec, *operands, optimize=optimize), expected)
    greek = re.sub("[a-z]", lambda letter: chr(ord(letter[0]) + 848), spec)
    np.testing.assert_allclose(tl.einsum(greek, *operands), expected)


@given(st.lists(st.sampled_from("abc"), max_size=6), st.randoms())
def test_a_view_is_numpys_view(labels, random):
    kept = sorted(set(labels))
    random.shuffle(kept)
    spec, shape = f"{''.join(labels)}->{''.join(kept)}", ["_abc".index(x) for x in labels]
    x = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    ours, theirs = tl.einsum(spec, x), np.einsum(spec, x)
    np.testing.assert_array_equal(ours, theirs, strict=True)
    if kept:
        assert ours.base is theirs.base
        assert ours.flags.writeable


@pytest.mark.parametrize(
    "options", [{"order": None}, {"order": "k"}, {"out": np.zeros((3, 4)), "casting": "no"}]
)
def test_options_that_numpys_tests_leave_out(options):
    ours = tl.einsum("ij->ji", A[:1], **copy.deepcopy(options))
    theirs = np.einsum("ij->ji", A[:1], **copy.deepcopy(options))
    np.testing.assert_array_equal(ours, theirs, strict=True)
    assert np.shares_memory(ours, A) == np.shares_memory(theirs, A)


def test_under_a_named_strategy_out_may_be_narrower_but_never_loses_a_value():
    out = np.full((2, 4), -1)
    with pytest.raises(TypeError, match="cannot hold"):
        tl.einsum("ij,jk->ik", A / 8, B, out=out, optimize="greedy")
    assert (out == -1).all()
    tl.einsum("ij,jk->ik", A, B, out=out, optimize="greedy")
    np.testing.assert_array_equal(out, A @ B)


@pytest.mark.parametrize("dtype", [object, np.longdouble, np.clongdouble])
def test_large_work_in_a_dtype_that_numba_lacks_is_interpreted(dtype):
    x = np.arange(1600).reshape(40, 40).astype(dtype)
    assert tl.explain("ij,jk->ik", x, x).backend() == "python"
    for result in tl.einsum("ij,jk->ik", x, x), tl.compile("ij,jk->ik", x, x)(x, x):
        np.testing.assert_array_equal(result, x @ x, strict=True)


def test_a_long_float64_sum_keeps_its_digits():
    value = 1 + 8196 * np.finfo(float).eps
    for ones in np.full(10**6, value), np.full((1000, 1000), value)[:, ::-1]:
        assert abs(tl.einsum("ij"[: ones.ndim] + "->", ones) / 10**6 - value) < 1e-13
