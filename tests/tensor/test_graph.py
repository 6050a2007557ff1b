"""`tl.explain(t)`: what it says, and that every step opens."""

import json
import re

import numpy as np
import pytest
from rich.cells import cell_len

import tensorlab as tl
from tensorlab import ops
from tensorlab.tensor.planned import Planned
from tests.tensor.cases import CASES, IDS

MARKUP = "</script><img src=x onerror=alert(1)>[red]"


def network(x):
    w = tl.tensor(np.arange(12.0).reshape(3, 4) - 5, requires_grad=True, name="w")
    hidden = ops.relu(x @ w)
    return ops.inv(hidden.T.reshape(-1)[:4].reshape(2, 2) + np.eye(2)).sum()


def real():
    return tl.explain(network(tl.tensor(np.arange(6.0).reshape(2, 3), name="x")))


def test_steps_shapes_memory_and_cost():
    graph = real()
    rows = [(node.call, node.shape, node.kind, node.flops) for node in graph.steps]
    assert rows[2:6] == [
        ("matmul(x, w)", (2, 4), "copy", 48),
        ("relu(t2)", (2, 4), "copy", 8),
        ("transpose(t3)", (4, 2), "view", 0),
        ("reshape(t4)", (8,), "copy", 0),
    ]
    shown = " ".join(repr(graph).split())
    assert "2 t2[i,k] = x[i,j] * w[j,k] 2×4 48 copy, 64 B" in shown
    assert "t5: It had to copy. Axes 0 and 1 could not merge" in shown
    assert "t10: It has no loops" in shown
    assert "2 dw[j,k] = dt2[i,k] * x[i,j] 48 FLOPs" in shown
    assert "dx" not in shown


def test_the_backward_pass_shows_only_what_runs():
    shown = repr(tl.explain(ops.softmax(tl.tensor([1.0, 2], True, "x"))))
    assert "t1[i] = softmax[i](x[i]) 2 14 copy, 16 B" in " ".join(shown.split())
    assert "max[" not in shown.replace("softmax", "")
    assert "No backward pass" in repr(tl.explain(tl.tensor([1.0]) + 1))


def backward_lines(result):
    listed = repr(tl.explain(result)).partition("Backward pass\n")[2].partition("\n\n")[0]
    return [line.split("  ")[1] for line in listed.splitlines()]


def test_contributions_to_one_gradient_are_shown_adding():
    x = tl.tensor([1.0, 2.0], True, "x")
    assert backward_lines(ops.exp(x) * x) == [
        "dt1[i] = dt2[i] * x[i]",
        "dx[i] = dt2[i] * t1[i]",
        "dx[i] += dt1[i] * t1[i]",
    ]
    for square in x * x, tl.einsum("i,i->i", x, x):
        assert backward_lines(square) == ["dx[i] = 2 * dt1[i] * x[i]"]
        assert tl.explain(square)[1].formula == "t1[i] = x[i] * x[i]"
        assert np.asarray(tl.explain(square)[1].grad("x").run()).tolist() == [2, 4]


def test_the_backward_pass_goes_through_a_step_that_has_no_lines():
    x = tl.tensor([[1.0, 2.0], [0.0, 1.0]], True, "x")
    assert backward_lines(ops.inv(ops.exp(x)) * x) == [
        "dt2[i,j] = dt3[i,j] * x[i,j]",
        "dx[i,j] = dt3[i,j] * t2[i,j]",
        "dt1 is what the rule of inv gives",
        "dx[i,j] += dt1[i,j] * t1[i,j]",
    ]


def test_a_graph_and_its_steps_count_the_same_flops():
    graph = tl.explain(ops.tanh(tl.tensor(np.ones(5))))
    assert graph.flops == graph[1].flops == 5
    a, b, c = tl.placeholder(("m", "n")), tl.placeholder(("n", "p")), tl.placeholder(("p",))
    assert tl.explain(tl.einsum("ij,jk,k->i", a, b, c)).flops == "2*m*n + 2*n*p"


@pytest.mark.parametrize("size", [3, 3000])
def test_a_step_shows_the_values_that_it_used_or_says_that_it_cannot(size):
    given = np.full(size, 2.0)
    w, x = tl.tensor(np.ones(size), True, "w"), tl.tensor(given, name="x")
    loss = (w * x).sum()
    with tl.no_grad():
        w -= 5
    given[:] = 7
    step = tl.explain(loss)[2]
    assert np.asarray(step.operands[1])[0] == 2
    assert ("made up" in repr(step)) == (np.asarray(step.operands[0])[1] != 1) == (size > 3)
    assert ("may have changed" in " ".join(repr(tl.explain(x + 1)[2]).split())) == (size > 3)


def test_a_step_opens_as_an_explanation():
    graph = real()
    step = graph["t2"]
    assert (step.spec, step.title, step.formula) == (
        "ij,jk->ik",
        "Matrix product",
        "t2[i,k] = x[i,j] * w[j,k]",
    )
    np.testing.assert_array_equal(step.run(), step.operands[0] @ step.operands[1])
    np.testing.assert_array_equal(graph[3].grad(0).run(), step.run() > 0)
    for which, message in ("x", "was given"), (10, "no loops"), (99, "no step"), ([], "no step"):
        with pytest.raises(tl.TensorlabError, match=message):
            graph[which]


@pytest.mark.parametrize("case", CASES, ids=IDS)
def test_every_operator_can_be_looked_at(case):
    result = case.ours(*(tl.tensor(x, requires_grad=True) for x in case.arrays()))
    graph = tl.explain(result)
    assert max(map(cell_len, repr(graph).splitlines())) <= 80
    node = graph.steps[-1]
    if isinstance(node.step.rule, Planned):
        step = graph[-1]
        np.testing.assert_allclose(np.asarray(step.run()), result.numpy(), atol=1e-12)
        assert node.name in repr(step)
        assert json.loads(json.dumps(step.to_dict()))["shape"] == list(node.shape)
        assert step.grad(0).shape == step.operands[0].shape


def test_a_gradient_is_a_graph_too():
    x = tl.tensor([1.0, 2.0], requires_grad=True, name="x")
    ops.sin(x).sum().backward()
    graph = tl.explain(x.grad)
    assert graph.steps[-1].operator == "gradient of sin"
    np.testing.assert_allclose(graph["dx"].run(), np.cos([1, 2]))


def test_placeholders_have_formulas_for_costs_and_open_with_numbers():
    x = ops.conv1d(tl.placeholder(("batch", "n", 2), "x"), tl.placeholder((3, 2, 4)), stride=2)
    graph = tl.explain(tl.einsum("bnc->bc", x))
    assert graph.steps[2].shape_text == "batch×(ceil(n/2))×4"
    assert graph.steps[2].flops == "48*batch*ceil(n/2)"
    assert graph.step(2, sizes={"batch": 3, "n": 9}).shape == (3, 5, 4)
    assert graph.steps[3].flops == "4*batch*ceil(n/2)"
    assert graph[3].spec == "bnc->bc"
    assert "unknown" in repr(tl.explain(ops.exp(tl.placeholder(None))))


def test_long_and_wide_graphs_stay_short():
    x = tl.tensor(np.ones(300), requires_grad=True)
    graph = tl.explain(ops.scan(ops.add, x))
    assert len(repr(graph).splitlines()) < 200
    assert len(graph.to_html()) < 1_500_000


def test_the_page_opens_any_step_and_keeps_names_as_text(show):
    graph = tl.explain(network(tl.tensor(np.arange(6.0).reshape(2, 3), name=MARKUP)))
    page = show(graph)
    assert page.locator("img").count() == 0
    steps = page.locator("header button.row")
    assert steps.first.inner_text().split("\n")[:3] == ["0", f"{MARKUP}  # given", "2×3"]
    assert "dw[j,k] = " in page.locator(".pane .row").last.inner_text()
    for n, node in enumerate(graph.steps):
        steps.nth(n).click()
        expected = {"inv": "no loops", None: "was given"}.get(node.operator, r"def einsum\(")
        assert re.search(expected, page.locator(".way-back + .picture").inner_text())
    assert steps.count() == len(graph.steps) == 12


def test_the_page_follows_a_cell_through_the_steps(show):
    x = tl.tensor(np.arange(6.0).reshape(2, 3), name="x")
    w = tl.tensor(np.ones((3, 2)), requires_grad=True, name="w")
    page = show(tl.explain(ops.softmax(x @ w / 2)))
    rows = page.locator("header button.row > :first-child").all_inner_texts()
    assert (
        rows == ["0", "1", "2", "4", "5"]
        and page.locator(".arrow span").all_inner_texts() == rows[2:]
    )
    page.locator("figure[data-name=t5] td").first.hover()
    assert (
        page.locator(".flow .spelled .hint").inner_text()
        == "It depends on row 0 of x and all of w."
    )
    assert page.locator(".pane .row").last.inner_text().endswith("from line 2")
    page.locator(".pane .pill", has_text=re.compile("^w$")).click()
    assert page.locator(".pane .row").last.inner_text().endswith("from line 2")
    page.locator("[data-key=open]").click()
    assert page.locator("figure[data-name=dw] td").count() == 6
