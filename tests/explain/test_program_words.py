"""Words, LaTeX and the formula follow a program's own lines, and never name its inner stages."""

import json
import re

import pytest

import tensorlab as tl
from tests.programs.random_programs import RandomProgram

ATTENTION = """
    # Causal attention
    S[q,k] = Q[q,d] * K[k,d]  # the scores
        / sqrt(size(d))
    P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))
"""


def test_a_program_is_said_line_by_line():
    e = tl.explain(ATTENTION)
    assert e.formula.splitlines() == [
        "S[q,k] = Q[q,d] * K[k,d] / sqrt(size(d))",
        "P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))",
    ]
    assert e.words == (
        "Causal attention. For each q and k, multiply Q[q,d] by K[k,d], divide by sqrt(size(d)) "
        "and sum over d to get S[q,k]. Then for each q and k, take the softmax over k of S[q,k] "
        "where k <= q (and -inf elsewhere) to get P[q,k]."
    )
    assert e.latex.splitlines()[1:3] == [
        r"S_{qk} &= \sum_{d} \frac{Q_{qd} \, K_{kd}}{\sqrt{\operatorname{size}(d)}} \\",
        r"P_{qk} &= \operatorname{softmax}_{k}(S_{qk} \;\mathrm{if}\; k \leq q "
        r"\;\mathrm{else}\; -\infty)",
    ]
    assert e.grad("Q").title is None


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        ("y[i] = W[i,j] * x[j] + b[i]", r"y_{i} = \sum_{j} W_{ij} \, x_{j} + b_{i}"),
        ("y = sum[j](x[j] + b)", r"y = \sum_{j} \left( x_{j} + b \right)"),
        ("y[j] = sum[j](x[j]) * x[j]", r"y_{j} = \left( \sum_{j} x_{j} \right) \, x_{j}"),
        ("y[i] = a[i] - (b[i] - 2)**2", r"y_{i} = a_{i} - {\left( b_{i} - 2 \right)}^{2}"),
        ("y[i] = exp(a[i] - (b[i] - 1e-5))", r"a_{i} - \left( b_{i} - 10^{-5} \right))"),
        ("y[i] = a[i] + (b[i] > 0)", r"y_{i} = a_{i} + \left( b_{i} > 0 \right)"),
        ("Y[to[e]] = x[e] for to < 3", r"Y_{n} = \sum_{\mathit{to}_{e} = n} x_{e}"),
    ],
)
def test_latex_has_every_sum_and_the_brackets_that_it_needs(text, latex):
    assert tl.explain(text).latex.endswith(latex)


@pytest.mark.parametrize("seed", range(20))
def test_no_inner_stage_is_named(peer, seed):
    program = RandomProgram(peer("torch"), seed)
    forward = tl.explain(program.text, program.inputs)
    backward = forward.grad(next(name for name, x in program.inputs.items() if x.requires_grad))
    for e in forward, backward:
        facts = json.loads(json.dumps(e.to_dict()))
        for key in "formula", "words", "latex":
            names = re.findall(r"T\d_\w+", facts[key].replace("\\_", "_"))
            assert all(name in e.spec for name in names)
        assert facts["latex"].count("{") == facts["latex"].count("}")
