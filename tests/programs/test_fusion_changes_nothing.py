"""Fusion changes no answer, whatever it skips or inlines, and whichever schedule it takes."""

import numpy as np
import pytest

import tensorlab as tl
from tests.programs.test_fusion import close, normal, softmax
from tests.programs.tiled_programs import TiledProgram, any_schedule

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
Q, K = normal((300, 4), (300, 4), dtype=float)
BELOW = np.tri(300, k=-1, dtype=bool)


@pytest.mark.parametrize("seed", [82, 84, 89, 103, 133, 1001, 1004, 1032])
def test_random_programs_in_random_tiles(peer, seed):
    program = TiledProgram(peer("torch"), seed, masks=seed >= 1000)
    with any_schedule(seed):
        program.check()


def test_a_row_with_no_terms_is_nan_in_every_cell():
    text = "P[q,k] = softmax[k](where(k < q, sum[d](Q[q,d] * K[k,d]), -inf))"
    close(tl.einsum(text, Q, K, backend="cpu"), softmax(np.where(BELOW, Q @ K.T, -np.inf)))


def test_a_comparison_finds_the_nans_of_a_row_with_no_terms():
    text = """
        P[q,k] = softmax[k](where(k < q, sum[d](Q[q,d] * K[k,d]), -inf))
        w[k] = P[q,k] * Q[q,0]
        n = sum[k](w[k] != w[k])"""
    assert tl.einsum(text, Q, K, backend="cpu") == 300


def test_the_first_term_wins_a_row_that_is_all_masked():
    text = "S[q,k] = Q[q,d] * K[k,d]; best[q] = argmax[k](where(k > q, S[q,k], -inf))"
    expected = np.where(BELOW.T, Q @ K.T, -np.inf).argmax(1)
    np.testing.assert_array_equal(tl.einsum(text, Q, K, backend="cpu"), expected)


def test_zero_times_an_overflow_behind_a_mask_is_nan():
    text = "L[q,k] = where(k <= q, 1, 0) * exp(a[k] - a[q]); y[q,d] = L[q,k] * K[k,d]"
    found = tl.einsum(text, 4.0 * np.arange(300), K, backend="cpu")
    assert np.isnan(found[:122]).all() and np.isfinite(found[122:]).all()


@pytest.mark.parametrize("values", ["X[k,m] * W[m,e] / sum[m](X[k,m])", "X[k,m] * W[m,e]"])
def test_an_earlier_lines_nan_is_not_lost_where_no_query_sees_it(values):
    text = f"""
        V[k,e] = {values}
        P[q,k] = softmax[k](where(k <= q, sum[d](Q[q,d] * K[k,d]), -inf))
        O[q,e] = P[q,k] * V[k,e]"""
    x, w, q, k = normal((1024, 32), (32, 32), (256, 32), (1024, 32), dtype="float32")
    assert np.isfinite(tl.einsum(text, x, w, q, k, backend="cpu")).all()
    x[-1], w = 0 if "/" in values else 3e38, abs(w)  # 0 / 0, or an overflow
    assert np.isnan(tl.einsum(text, x, w, q, k, backend="cpu")).all()


def test_a_masked_infinity_makes_no_nan_for_an_argmax_to_take():
    text = """
        B[k,e] = log(X[k,e])
        best[q] = argmax[e](sum[k](where(k < q, A[q,k] * B[k,e], 0)))"""
    x, a = map(abs, normal((300, 9), (300, 300), dtype=float))
    x[-1] = 0
    expected = ((a * BELOW)[:, :-1] @ np.log(x[:-1])).argmax(1)
    np.testing.assert_array_equal(tl.einsum(text, x, a, backend="cpu"), expected)


@pytest.mark.parametrize("first", ["x[i]", "x[i // 2]"])
@pytest.mark.parametrize("step", ["3 * {0} * (1 - {0})", "relu({0} - 1)", "{0}**2 - 1", "-{0}"])
def test_the_code_of_a_long_chain_of_lines_stays_short(first, step):
    lines = [f"y{n + 1}[i] = {step.format(f'y{n}[i]')}" for n in range(16)]
    text = "\n".join([f"y0[i] = {first} for i < 9", *lines])
    assert len(tl.explain(text, (9,)).code("cpu")) < 30_000


def test_the_code_of_powers_of_powers_stays_short():
    text = f"y[i] = {'(' * 9}x[i]{'**3 - 1)' * 9}"
    assert len(tl.explain(text, (9,)).code("cpu")) < 30_000


def test_a_logsumexp_of_huge_products_is_shifted_by_one_of_them():
    x, c = normal(3_000_000, 3_000_000)
    x *= 1e11
    close(tl.einsum("z[i] = x[i] * c[i]; y = logsumexp[i](z[i])", x, c), (x * c).max())


@pytest.mark.parametrize("backend", ["python", "cpu", "cudasim"])
def test_a_cell_whose_only_term_is_padding_is_written(backend):
    text = "y[p] = g[i] * pad(x[i+p-1]) for p < 3"
    with any_schedule(0):
        assert tl.einsum(text, [2.0], [5.0], backend=backend).tolist() == [0, 10, 0]


def test_a_window_as_wide_as_the_largest_integer_masks_nothing():
    text = f"S[q,k] = Q[q,d] * K[k,d]; y[q] = max[k](where(k - q < {2**63 - 1}, S[q,k], -inf))"
    close(tl.einsum(text, Q, K, backend="cpu"), (Q @ K.T).max(1))
