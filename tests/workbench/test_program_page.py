"""The page of a program of several lines, in a real browser."""

import re

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.display.html.assets import script, to_json
from tensorlab.display.model.listing_data import ListingModel
from tensorlab.explain.all_values import AllValues
from tensorlab.explain.reach import Reach, Tracer
from tensorlab.explain.values import Values
from tensorlab.ir.regions import whole
from tests.programs.random_programs import RandomProgram
from tests.programs.test_reach import EXACT, TABLES

pytestmark = pytest.mark.filterwarnings("ignore:Nothing that leads")
ATTENTION = """# Causal attention
S[q,k] = Q[q,d] * K[k,d] / sqrt(size(d))
P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))  # rows add up to 1
O[q,e] = P[q,k] * V[k,e]
"""
Q = np.array([[1.0, 0, 1], [0, 1, 1], [1, 2, 0], [2, 0, 1]])
K = np.array([[1.0, 0, 1], [0, 1, 0], [1, 1, 1], [0, 0, 2]])
V = np.arange(1.0, 9).reshape(4, 2)
FOLLOW = """([text, spots]) => {
    const flow = JSON.parse(text);
    const [reach, plain] = [new Reach(flow), new Reach(flow, false)];
    return spots.map(([tensor, cell, at]) => {
        const [sources, fed] = [reach.sources(tensor, at), reach.fed(tensor, at)];
        const [every, masked] = [plain.sources(tensor, at), reach.masked[tensor][at] === 1];
        const [start, total] = arithmetic(flow, { tensor, cell }).main;
        return [
            sources.map((lit, n) => lit.map((on, at) => on | fed[n][at]).join("")),
            sentence(flow, tensor, { sources, fed, every, masked }),
            start + total.textContent,
        ];
    });
}"""
FUNCTIONS = vars(np) | {
    "max": lambda *terms: max(terms),
    "min": lambda *terms: min(terms),
    "logsumexp": lambda *terms: np.logaddexp.reduce(np.array(terms, float)),
    "relu": lambda x: max(x, 0),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


def examples(torch):
    rng = np.random.default_rng(0)
    for text, shapes in EXACT:
        e = tl.explain(text, {x: rng.uniform(1, 2, shape) for x, shape in shapes.items()} | TABLES)
        yield from (e, e.grad(next(iter(shapes))))
    for seed in range(30):
        drawn = RandomProgram(torch, seed)
        yield tl.explain(drawn.text, {x: t.detach().numpy() for x, t in drawn.inputs.items()})


@pytest.mark.one_browser
def test_the_browser_lights_and_says_what_python_does(show):
    page, rng, worked = show("<p>"), np.random.default_rng(0), 0
    for name, file in ("Reach", "reach"), ("sentence", "sentence"), ("arithmetic", "arithmetic"):
        page.evaluate(f"void (window.{name} = {script(f'listing/{file}.js')}.{name})")
    for number, e in enumerate(examples(pytest.importorskip("torch"))):
        operation, flow = e.operation, ListingModel(e.operation).data()["flow"]
        tracer = Tracer(operation.program, Values(operation))
        named = {buffer.name: buffer for buffer in operation.program.buffers}
        buffers = [named[tensor["buffer"]] for tensor in flow["tensors"]]
        drawn = [n for n, tensor in enumerate(flow["tensors"]) if not tensor["inner"]]
        spots = [
            (n, [*map(int, np.unravel_index(at, buffers[n].shape))], int(at))
            for n in drawn
            for at in rng.permutation(buffers[n].size)[:2]
        ]
        found = page.evaluate(FOLLOW, [to_json(flow), [list(spot) for spot in spots]])
        for (own, cell, _), (lit, words, arithmetic) in zip(spots, found, strict=True):
            reach = Reach(operation, tracer, buffers[own], tuple(cell))
            for n in drawn:
                cells, shape = reach.lit.get(buffers[n]), buffers[n].shape
                expected = cells.within(whole(shape)) if cells else np.zeros(shape)
                assert lit[n] == "".join(map(str, expected.astype(int).flat)), (e.spec, cell)
            assert words == reach.words, e.spec
            _, *sides = re.split(" [=≈] ", arithmetic.replace("×", "*"))
            if number < 2 * len(EXACT) and len(sides) == 2 and not re.search("[…[]", sides[0]):
                left, right = (float(eval(side, dict(FUNCTIONS))) for side in sides)
                assert left == pytest.approx(right, rel=0.05, abs=0.05), arithmetic
                worked += 1
    assert worked > 40


def lit(page, name, kind="lit"):
    cells = page.locator(f".flow figure[data-name={name}] td.{kind}")
    return [int(at) for at in cells.evaluate_all("cells => cells.map(cell => cell.dataset.at)")]


def test_one_cursor_goes_through_every_line_by_mouse_and_by_keyboard(show):
    page = show(tl.explain(ATTENTION, Q, K, V))
    assert page.locator(".words").inner_text().startswith("Causal attention. 3 lines")
    last = page.locator("header .row").last.inner_text().splitlines()
    assert last == ["3", "O[q,e] = P[q,k] * V[k,e]", "4 × 2", "2·q·k·e", "64 B"]
    assert page.locator(".flow figure").count() == 6
    assert page.locator(".flow .sum").inner_text() == "O[2,1] = 0.17×2 + 0.30×4 + 0.53×6 ≈ 4.73"
    assert (lit(page, "Q"), lit(page, "K"), lit(page, "V")) == ([6, 7, 8], [*range(9)], [1, 3, 5])
    assert lit(page, "P", "masked") == [1, 2, 3, 6, 7, 11]

    page.locator(".flow figure[data-name=V] td").nth(4).hover()
    assert (lit(page, "O"), lit(page, "Q")) == ([4, 6], [])
    page.locator("header").hover()
    assert lit(page, "O", "now") == [5]

    page.locator(".flow figure[data-name=S] td").nth(4).click()
    page.keyboard.press("ArrowRight")
    page.keyboard.press("ArrowDown")
    assert (lit(page, "S", "now"), lit(page, "K"), lit(page, "O")) == ([9], [3, 4, 5], [4, 5])
    assert page.locator(".flow .sum").inner_text() == "S[2,1] = (1×0 + 2×1 + 0×0) / 1.732 ≈ 1.15"
    assert page.locator(".row.current").inner_text().startswith("1")
    assert "q = 2" in page.locator(".pane .code").inner_text()
    for tab, text in ("cpu", "def kernel"), ("gpu", "@cuda.jit"), ("diagram", "is held beside"):
        page.locator(f".tab[data-key={tab}]").click()
        assert text in page.locator(".pane").first.inner_text()


def test_a_line_and_a_backward_pass_open_and_close(show):
    page = show(tl.explain(ATTENTION, Q, K, V))
    page.locator("header button.row").nth(2).press("Enter")
    assert "Matrix product" in page.locator(".words").inner_text()
    page.get_by_text("Back to the program").press("Enter")
    page.locator(".tab[data-key=gradient]").click()
    page.locator(".pane .pill", has_text="V").click()
    row = page.locator(".pane .row").last.inner_text().splitlines()
    assert (row[1], row[-1]) == ("dV[k,e] = dO[q,e] * P[q,k]", "from line 3")
    page.locator("[data-key=open]").click()
    page.locator(".flow figure[data-name=dV] td").nth(6).hover()
    assert (
        lit(page, "dO") == [6] and page.locator("[data-name=dO] .mark").inner_text() == "all ones"
    )
    page.get_by_text("Back to the program").click()
    assert lit(page, "O", "now") == [5]


def test_only_a_backward_pass_says_where_its_lines_come_from():
    x = tl.tensor(np.ones(3), requires_grad=True, name="x")
    graph = tl.explain(tl.ops.exp(x).sum())
    for e, expected in (graph.program, False), (graph.grad("x"), True):
        lines = ListingModel(e.operation).data(drawn=False)["lines"]
        assert [bool(line["origin"]) for line in lines] == [expected] * len(lines)


def test_large_tensors_are_heat_maps_with_the_rows_that_are_looked_up(show):
    table, ids = np.arange(20_000.0 * 20).reshape(-1, 20), np.array([7, 19_999, 300])
    page = show(tl.explain("T[t,d] = E[ids[t],d]; y[d] = T[t,d]", table, ids))
    heat = page.locator("figure[data-name=E] .heat")
    size = heat.bounding_box()
    heat.click(position={"x": 1, "y": size["height"] - 1})
    assert page.locator(".flow .sum").inner_text() == "E[19999,0] = 399980"
    assert (lit(page, "T"), lit(page, "y")) == ([20], [0])
    page.get_by_text("Heat maps").click()
    assert page.locator(".flow td").count() == 0
    assert page.locator("figure[data-name=y] .edge").get_attribute("d").count("M") == 4


def test_made_up_values_say_so_and_names_stay_text(show):
    text = "# </script><img src=x>\n__proto__[i] = a[i] * b[i]  # <img src=x>\ny = __proto__[i]"
    page = show(tl.explain(text, np.ones(3), (3,)))
    marks = page.locator(".flow figcaption").all_inner_texts()
    assert ["made" in caption for caption in marks] == [False, True, True, True]
    assert page.locator("img").count() == 0


@pytest.mark.one_browser
def test_a_page_stays_small(show):
    large = tl.explain(ATTENTION, *[(100_000, 8)] * 3).to_html()
    assert len(large) < 1_200_000 and "too large" in show(large).locator(".flow").inner_text()
    chain = "\n".join(f"x{n + 1}[i] = x{n}[i] + 1" for n in range(100))
    page = show(long := tl.explain(chain, np.arange(2)).to_html())
    assert len(long) < 600_000 and page.locator(".flow .sum").inner_text().endswith("1 = 101")


def test_the_values_of_large_tensors_are_those_of_a_run():
    rng = np.random.default_rng(0)
    e = tl.explain(ATTENTION, *rng.normal(size=(3, 260, 64)))
    q, k, v = e.operands
    powers = np.tril(np.exp(q @ k.T / 8))
    known = AllValues(e.operation).arrays[e.operation.program.result]
    np.testing.assert_allclose(known, powers / powers.sum(1, keepdims=True) @ v, atol=1e-12)


def test_whole_numbers_have_gradients_unless_they_are_positions():
    e = tl.explain("h[t,d] = E[ids[t],d]\ny[t] = h[t,d] * w[d]", [[1, 2]], [0, 0], [3, 4])
    assert [x["name"] for x in ListingModel(e.operation).data()["gradients"]] == ["E", "w"]


def test_a_tall_tensor_is_a_heat_map(show):
    page = show(tl.explain("S[q,k] = Q[q,d] * K[k,d]\nm[k] = S[q,k]", (60, 2), (3, 2)).to_html())
    assert page.locator("[data-name=Q] canvas").count() == 1
    assert page.locator("[data-name=K] td[data-at]").count() == 6
