"""A cost in symbols is the counted cost, at these sizes and at others."""

import math
import re

import pytest

import tensorlab as tl
from tests.programs.random_programs import RandomProgram

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
RAISED = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789")


def evaluated(formula, sizes):
    """From the text alone, as a reader would."""
    factors = (re.findall("([^·⁰¹²³⁴-⁹]+)([⁰¹²³⁴-⁹]*)", x) for x in str(formula).split(" + "))
    return sum(
        math.prod(int(sizes.get(x, x)) ** int(n.translate(RAISED) or 1) for x, n in term)
        for term in factors
    )


@pytest.mark.parametrize("seed", range(25))
def test_the_symbols_add_up_to_the_counts(peer, seed):
    program = RandomProgram(peer("torch"), seed)
    forward = tl.explain(program.text, program.inputs)
    wrt = next(name for name, x in program.inputs.items() if x.requires_grad)
    for e in (forward, forward.grad(wrt)):
        cost = e.cost
        assert evaluated(cost.flops_in_symbols, cost.symbols) == e.flops
        assert evaluated(cost.peak_in_symbols, cost.symbols) == cost.peak_memory
        assert sum(evaluated(x.flops_in_symbols, cost.symbols) for x in cost.lines) == e.flops


def test_the_symbols_hold_at_other_sizes():
    text = "S[q,k] = Q[q,d] * K[k,d]; P[q,k] = softmax[k](S[q,k]); O[q,(e k)] = P[q,k] * V[e]"
    small, large = tl.explain(text, (2, 2), (4, 2), (3,)), tl.explain(text, (5, 3), (7, 3), (2,))
    sizes = {"q": 5, "k": 7, "d": 3, "e": 2}
    assert small.cost.flops_in_symbols.at(sizes) == large.flops
    assert small.cost.peak_in_symbols.at(sizes) == large.cost.peak_memory
    assert str(small.cost.lines[0].flops_in_symbols) == "2·q·k·d"


def test_each_line_is_counted_in_the_order_that_runs():
    text = "u[i] = exp(v[i]); dead[i] = -u[i]; y[i] = A[i,j] * B[j,k] * u[k]"
    shapes = (60,), (40, 50), (50, 60)
    lines = tl.explain(text, *shapes).to_dict()["lines"]
    assert [x["flops_in_symbols"] for x in lines] == ["i", "0", "2·j·k + 2·i₂·j"]
    assert lines[2]["text"] == "y[i] = A[i,j] * B[j,k] * u[k]"
    naive = tl.explain(text, *shapes, optimize=False).cost
    assert naive.flops_in_symbols.brief == "3·i₂·j·k + i"


def test_labels_share_a_name_only_where_that_is_true():
    spec, names = "ijcd,abcd->ijab", dict(zip("ijabcd", "oovvvv", strict=True))
    cost = tl.explain(spec, (3, 3, 5, 5), (5, 5, 5, 5)).cost_in(**names)
    assert (str(cost.flops_in_symbols), str(cost.peak_in_symbols)) == ("2·o²v⁴", "8·o²v²")
    assert cost.symbols == {"o": 3, "v": 5}
    with pytest.raises(tl.TensorlabError, match=r"o can name only one size.*i = 3 and j = 4"):
        tl.explain(spec, (3, 4, 5, 5), (5, 5, 5, 5)).cost_in(**names)
    with pytest.raises(tl.TensorlabError, match="no label z"):
        tl.explain(spec).cost_in(z="o")
    assert str(tl.explain("i,j->ij", (2,), (3,)).cost_in(i="j").flops_in_symbols) == "j·j₂"
