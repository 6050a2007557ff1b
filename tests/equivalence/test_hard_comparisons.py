"""Differences that a proof or a careless test would miss, and likenesses that they would deny."""

import numpy as np
import pytest

import tensorlab as tl

ROW, SQUARE, LONG = np.ones(3), np.ones((3, 3)), np.ones(3000)
SINGLE = SQUARE.astype("f4")
CAUSAL = "P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))"

DIFFERENT = {
    "0 times inf": (
        "P[q,k] = softmax[k](S[q,k] + where(k > q, -inf, 0))",
        "P[q,k] = softmax[k](S[q,k] + (k > q) * -inf)",
        SQUARE,
    ),
    "0 times 1/0": (
        "y[q,k] = where(k < q, S[q,k] / (q-k), 0)",
        "y[q,k] = (k < q) * S[q,k] / (q-k)",
        SQUARE,
    ),
    "0 times a log": ("y[i] = x[i]", "y[i] = x[i] + 0 * log(x[i])", ROW),
    "a complex root": ("y[i] = abs(sqrt(x[i]))", "y[i] = abs(sqrt(x[i] + 0j))", ROW),
    "tiny results": ("y[i] = 1e-23 * x[i]", "y[i] = 1e-23 * abs(x[i])", ROW),
    "beside a fill": (
        "y[q,k] = where(k <= q, S[q,k] / 2, -1e30)",
        "y[q,k] = where(k <= q, S[q,k], -1e30)",
        SQUARE,
    ),
    "beside a penalty": (
        "y[q,k] = tanh(S[q,k]) - 1e9 * (k > q)",
        "y[q,k] = sin(S[q,k]) - 1e9 * (k > q)",
        SINGLE,
    ),
    "beyond float32": ("y[i] = exp(minimum(x[i], 100))", "y[i] = exp(x[i])", ROW),
    "a far clip": ("y[i] = minimum(x[i] / 1e4, 1e4)", "y[i] = x[i] / 1e4", ROW),
    "a clip of integers": ("y[i] = minimum(x[i], 5000)", "y[i] = x[i]", np.arange(3)),
    "a clip of a long max": ("y = max[i](x[i])", "y = maximum(max[i](x[i]), -5)", LONG),
    "a clip of a long min": ("y = min[i](x[i])", "y = minimum(min[i](x[i]), 1000)", LONG),
    "a long product": ("y = prod[i](x[i])", "y = abs(prod[i](x[i]))", LONG),
    "a given infinity": ("y[i] = x[i]", "y[i] = x[i] * where(x[0] == inf, 2, 1)", [np.inf, 1]),
    "a late row": (
        "y[t] = E[2 * ids[t]]",
        "y[t] = E[minimum(2 * ids[t], 4)]",
        np.ones(10),
        np.arange(2),
    ),
    "a computed window": (CAUSAL, CAUSAL.replace("k <= q", "q - 4 * 5 < k <= q")),
    "a late sign": ("y[i] = x[i]", "y[i] = where(i > 20, abs(x[i]), x[i])"),
}


@pytest.mark.parametrize("name", DIFFERENT)
def test_the_counter_example_holds_on_the_python_backend(name):
    f, g, *arguments = DIFFERENT[name]
    c = tl.compare(f, g, *arguments)
    assert (bool(c), c.proved) == (False, False)
    with np.errstate(all="ignore"):
        results = [tl.einsum(text, c.counterexample, backend="python") for text in (f, g)]
    assert not np.allclose(*results, rtol=1e-6, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("f", "g"),
    [
        ("y[i] = exp(-(x[i] + z[i]) / w[i])", "y[i] = exp(-x[i] / w[i] - z[i] / w[i])"),
        ("y[i] = floor(x[i] / 49 * 49)", "y[i] = floor(x[i])"),
        ("y[i] = 1 - sigmoid(40 * x[i])", "y[i] = sigmoid(-40 * x[i])"),
        ("y = sum[i](x[i] - mean[i](x[i]))", "y = sum[i](log(exp(x[i]))) - sum[i](x[i])"),
        (CAUSAL, "P[q,k] = softmax[k](S[q,k] + log(k <= q))"),
    ],
)
def test_poles_and_lost_digits_are_no_difference(f, g):
    assert (c := tl.compare(f, g)), c


def test_a_table_that_is_no_argument_is_tried_to_its_end():
    table = np.arange(50.0)
    c = tl.compare(lambda at: table[at], lambda at: table.clip(0, 20)[at], np.arange(3))
    assert c.counterexample["at"].max() > 20


def test_trials_that_raise_an_error_are_not_counted_as_agreement():
    c = tl.compare(lambda x: np.diag(x**0.5), lambda x: np.linalg.cholesky(np.diag(x)), ROW)
    assert c and "raise an error" in " ".join(repr(c).split()) and "both signs" not in repr(c)


def test_several_results_are_proved_only_if_each_is():
    c = tl.compare(lambda x: (np.sort(x), x), lambda x: (-np.sort(-x)[::-1], x), ROW)
    assert (bool(c), c.proved) == (True, False)


def test_a_window_on_long_axes_shrinks_to_its_length():
    c = tl.compare(CAUSAL, CAUSAL.replace("k <= q", "q - 70 < k <= q"), (150, 150))
    assert c.counterexample["S"].shape == (71, 2)


def test_a_number_that_suits_large_sizes_is_no_difference():
    c = tl.compare("y[i] = mean[j](x[i,j])", "y[i] = log(exp(sum[j](x[i,j]) / 300))", (40, 300))
    assert c and "only at these sizes" in repr(c)


def test_an_epsilon_late_in_a_large_program():
    text = """h[t,d] = x[t,d] + sum[e](x[t,e] * W[e,d]) * gain[d]
    n[t,d] = h[t,d] / sqrt(mean[d](h[t,d] ** 2) + 1e-5)
    loss = mean[t](logsumexp[d](n[t,d]))"""
    arrays = [np.ones(shape, "f4") for shape in ((64, 96), (96, 96), 96)]
    assert "1e-5" in tl.compare(text, text.replace("1e-5", "1e-6"), *arrays).edit.new


def test_a_deep_program_is_proved_stage_by_stage():
    text = "\n".join(f"h{n + 1}[o] = h{n}[o] + sum[i](h{n}[i] * W[o,i])**2 / 4" for n in range(9))
    assert tl.compare(text, text.replace("/ 4", "* 0.25"), ROW, SQUARE).proved
