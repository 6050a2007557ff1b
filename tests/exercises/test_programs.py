"""Exercises on programs: whatever is equal passes, and all else gets a case that NumPy confirms."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.course.exercises import FindBug, WriteGradient, WriteSpec, get

CAUSAL = "P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))"
LAYER = "Z[n,o] = X[n,i] * W[i,o]\nH[n,o] = relu(Z[n,o])"
EXERCISES = {
    "softmax": WriteSpec("softmax", "", "P[q,k] = softmax[k](S[q,k])"),
    "causal": WriteSpec("causal", "", CAUSAL),
    "mean": WriteSpec("mean", "", "y[t] = mean[d](X[t,d])"),
    "look-up": WriteSpec("look-up", "", "X[t,d] = E[ids[t],d]"),
    "heads": WriteSpec("heads", "", "Y[h,t,d] = relu(X[t,(h d)])  for h < 2"),
    "back-softmax": WriteGradient("back", "", "P[q,k] = softmax[k](S[q,k])", of="S"),
    "back-look-up": WriteGradient("back", "", "X[t,d] = E[ids[t],d]", of="E"),
    "back-pool": WriteGradient("back", "", "y[i] = max[p](x[(i p)])  for p < 2", of="x"),
    "back-layer": WriteGradient("back", "", LAYER, of="W"),
}


def exercise(name):
    return EXERCISES.get(name) or get(name)


@pytest.mark.parametrize(
    ("name", "answer"),
    [
        ("softmax", "E[a,b] = exp(S[a,b]); out[a,b] = E[a,b] / sum[c](E[a,c])"),
        ("softmax", "\n  L[q] = logsumexp[k](S[q,k])  # a row\n  P[q,k] = exp(S[q,k] - L[q])\n"),
        ("softmax", "P[q,k] = 1 / sum[j](exp(S[q,j] - S[q,k] + 200 - 200))"),
        ("causal", "E[q,k] = exp(S[q,k]) * (q >= k)\nP[q,k] = E[q,k] / sum[k](E[q,k])"),
        ("mean", "y[t] = X[t,d] / size(d)"),
        ("look-up", "X[t,d] = (ids[t] == v) * E[v,d]"),
        ("heads", "T[t,w] = maximum(X[t,w], 0); Y[a,t,b] = T[t,(a b)]"),
        ("back-softmax", "dS[q,k] = P[q,k] * (dP[q,k] - sum[j](P[q,j] * dP[q,j]))"),
        ("back-softmax", "J[q,j,k] = P[q,j] * ((j == k) - P[q,k]); dS[q,k] = dP[q,j] * J[q,j,k]"),
        ("back-look-up", "dE[ids[t],d] = dX[t,d]"),
        ("back-look-up", "dE[v,d] = (ids[t] == v) * dX[t,d]"),
        ("back-layer", "dW[i,o] = X[n,i] * dH[n,o] * (Z[n,o] >= 0)"),
        ("back-layer", "Z[n,o] = dH[n,o] * (H[n,o] > 0); dW[i,o] = Z[n,o] * X[n,i]"),
        ("join-totals", "y = exp(logsumexp[t](m[t] + log(l[t])) - max[t](m[t]))"),
        ("matrix-vector", "T[i,j] = A[i,j] * x[j]\ny[i] = T[i,j]"),
        ("max-pool", "y[i] = -min[p](-x[(i p)])"),
        ("any-batch", "T[...,i,j] = 2 * A[...,i,j]; B[...,j,i] = T[...,i,j] / 2"),
    ],
)
def test_a_roundabout_answer_is_right(name, answer):
    assert exercise(name).check(answer).right


def softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def scattered(E, ids, dX):
    return np.eye(len(E))[ids].T @ dX


TRUTH = {
    "softmax": lambda S: softmax(S),
    "causal": lambda S: softmax(np.where(np.tri(*S.shape), S, -np.inf)),
    "mean": lambda X: X.mean(1),
    "back-softmax": lambda S, dP: np.stack(
        [(np.diag(p) - np.outer(p, p)) @ d for p, d in zip(softmax(S), dP, strict=True)]
    ),
    "back-look-up": scattered,
    "back-layer": lambda X, W, dH: X.T @ (dH * (X @ W > 0)),
    "matrix-vector": lambda A, x: A @ x,
}


@pytest.mark.parametrize(
    ("name", "answer", "cells"),
    [
        ("softmax", "P[q,k] = softmax[q](S[q,k])", 2),
        ("softmax", "P[k,q] = softmax[k](S[q,k])", 2),
        ("softmax", "P[q,k] = softmax[k](S[q,k] + 0 * S[k,q])", 2),
        ("causal", "P[q,k] = where(k <= q, softmax[k](S[q,k]), 0)", 2),
        ("causal", CAUSAL.replace("k <= q", "q - 20 < k <= q"), 42),
        ("causal", CAUSAL.replace("k <= q", "q - 4 * 5 < k <= q"), 42),
        ("mean", "y[t] = X[t,d] / 3", 1),
        ("back-softmax", "dS[q,k] = dP[q,k] * P[q,k] * (1 - P[q,k])", 4),
        ("back-look-up", "dE[v,d] = max[t]((ids[t] == v) * dX[t,d])", None),
        ("back-layer", "dW[i,o] = X[n,i] * dH[n,o]", 3),
        ("matrix-vector", "T[i,j] = A[i,j] * x[j]; y[i] = max[j](T[i,j])", 4),
    ],
)
def test_a_wrong_answer_gets_a_smallest_case(name, answer, cells):
    feedback = exercise(name).check(answer)
    case = feedback.verdict.counterexample
    wanted = TRUTH[name](**case.arrays)
    np.testing.assert_allclose(tl.Explanation(case.wanted).run("python"), wanted)
    if not isinstance(case.got, tl.TensorlabError):
        got = tl.Explanation(case.got).run("python")
        assert got.shape != wanted.shape or not np.allclose(got, wanted)
    assert cells in (None, sum(x.size for x in case.arrays.values()))
    assert "smallest case" in repr(feedback) and "smallest case" in feedback._repr_html_()


def test_a_tensor_that_is_used_as_a_label_is_named():
    reason = get("pick-scores").check("gap[n] = max[c](Z[n,c]) - Z[n,right]").misconception
    assert "no cell of `right`" in reason.message


def test_a_number_beyond_every_test_is_not_accepted():
    answer = CAUSAL.replace("k <= q", "q - 4096 < k <= q")
    assert exercise("causal").check(answer).misconception.code == "unproved"


@pytest.mark.parametrize(
    ("answer", "said"),
    [
        ("P[q,k] = softmax[k](scores[q,k])", "No line writes scores, and the task gives S."),
        ("P[q,k] = softmax[k](S[q,k]", "never closed"),
        ("P = np.exp(S)", "no prefix"),
        ("exp(S[q,k]) / sum[k](exp(S[q,k]))", "Begin each line with the tensor that it writes"),
        ("E[q,k] = exp(S[q,k]); P[q] = E[q,0] / size(k)", "This line has no label k."),
        (f"E[q,k] = S[q,k]{' + 0' * 20}; P[q,k] = epx(E[q,k])", "mean P[q,k] = exp(E[q,k])"),
        ("hello, world!", "Could not read"),
    ],
)
def test_what_cannot_be_read_says_why(answer, said):
    feedback = exercise("softmax").check(answer)
    assert feedback.verdict.status == "unread" and said in " ".join(repr(feedback).split())


@pytest.mark.parametrize("name", [x for x in EXERCISES if x.startswith("back")])
def test_the_automatic_backward_pass_is_a_solution_for_all_sizes(name):
    assert exercise(name).check(exercise(name).solution).right


def test_the_faulty_line_is_named_and_its_repair_is_not():
    right = "m[t] = mean[d](X[t,d])\nC[t,d] = X[t,d] - m[t]\ny[t] = C[t,d] * w[d]"
    bug = FindBug("bug", "", right, bug=right.replace("X[t,d] - m", "X[t,d] + m"))
    assert bug.check(bug.bug.replace("C", "D")).misconception.code == "unchanged"
    message = bug.check(right.replace("X[t,d] - m", "X[t,d] * m")).misconception.message
    assert "`C[t,d] = X[t,d] * m[t]`" in message and "- m" not in message


@pytest.mark.parametrize(
    ("answer", "right"),
    [
        ("C[t,d] = X[t,d] - m[t]", True),
        ("low[t] = -m[t]; C[t,d] = X[t,d] + low[t]  # with a line of its own", True),
        ("m[t] = -mean[d](X[t,d])", True),
        ("C[t] = X[t,d] * w[d] - mean[j](X[t,j]) * w[d]", True),
        ("C[t,d] = X[t,d] * m[t]", False),
        ("y[t] = C[t,d] * w[d]", False),
        ("D[t,d] = X[t,d] - m[t]", False),
    ],
)
def test_a_bug_is_mended_by_the_lines_that_change(answer, right):
    lines = "m[t] = mean[d](X[t,d])\nC[t,d] = X[t,d] {} m[t]\ny[t] = C[t,d] * w[d]"
    assert FindBug("bug", "", lines.format("-"), bug=lines.format("+")).accepts(answer) == right


@pytest.mark.parametrize(
    ("name", "answer", "said"),
    [
        ("dense-relu", "H[n,o] = relu(sum[i](X[n,i] * W[o,i]) + b[o])", "3 in X but 2 in W"),
        ("back-look-up", "dE[n,d] = 0 for n < 3; dE[ids[t],d] += dX[t,d]", "after `for`"),
        ("heads", "Y[h,t,d] = abs(X[t,(h d)])  for h < 2", "One change"),
    ],
)
def test_the_reason_is_the_cause_and_not_what_follows_from_it(name, answer, said):
    assert said in exercise(name).check(answer).misconception.message


def test_a_program_is_saved_with_its_lines_and_answered_at_the_prompt(user):
    tl.exercises.add(WriteSpec("twice", "", "y[i] = exp(2 * x[i])"))
    assert tl.exercises.check("twice", "e[i] = exp(x[i])  # once\ny[i] = e[i]**2").right
    get("twice").judged.clear()
    assert get("twice").solved
    enter = user()
    enter("exercise twice")
    assert "Not yet" in enter("answer e[i] = exp(x[i]); y[i] = 2 * e[i]")
    enter("e[i] = exp(x[i]); y[i] = e[i] * e[i]")
    assert "✓ Right" in enter("answer")
