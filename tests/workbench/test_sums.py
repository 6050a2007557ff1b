"""A sum that is shown adds up or says why not, in the same words in every display."""

import html
import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

import tensorlab as tl
from tensorlab.display.model.scene import scenes
from tests.workbench.looking import grid

f32, i8 = np.float32, np.int8
DOTS = [
    ([1200.5, 1200.25], [1, -1], "1200.5×1 + 1200.25×(-1) = 0.25"),
    ([1200.123456, 1200.0], [1, -1], "1200×1 + 1200×(-1) ≈ 0.1235 (rounded)"),
    ([0.1, 0.2], [1, 1], "0.1×1 + 0.2×1 = 0.3"),
    (f32([1e8, 1]), f32([1, 1]), "100000000×1 + 1×1 ≈ 100000000 (rounded)"),
    (i8([100, 1]), i8([2, 1]), "100×2 + 1×1 = -55 (overflows int8)"),
    (f32([1e38, 1]), f32([10, 1]), "1e+38×10 + 1×1 = inf (overflows float32)"),
    ([np.nan, 1], [1, 1], "nan×1 + 1×1 = nan"),
    ([True, False], [True, True], "(True & True) or (False & True) = True"),
    ([1j / 3], [1j], "(0+0.3333j)×(0+1j) ≈ -0.3333+0j (rounded)"),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("a", "b", "words"), DOTS)
def test_every_display_prints_the_same_sum(show, a, b, words):
    explanation, words = tl.explain("i,i->", a, b), f"C[] = {words}"
    assert words in repr(explanation)
    assert words in html.unescape(explanation._repr_html_().partition("<script>")[0])
    drawn = "".join(text.get_text() for text in explanation.figure().axes[0].texts)
    assert words.replace(" ", "") in drawn.replace(" ", "")
    assert show(explanation).locator(".sum").text_content() == words


@settings(max_examples=30)
@given(st.sampled_from([np.float64, f32, np.float16, i8]), st.data())
@pytest.mark.filterwarnings("ignore")
def test_a_sum_with_no_remark_adds_up_as_it_is_written(dtype, data):
    cells = st.sampled_from([0.1, -3, 0.25, 1 / 3, 99, 100.125, 1e-5]).map(dtype)
    a, b = data.draw(npst.arrays(dtype, (2, 3), elements=cells))
    (line,) = re.findall(r"(?ms)^C\[\] = (?!a)(.*?)\n\n", repr(tl.explain("i,i->", a, b)))
    terms, total, remark = re.fullmatch(r"(?s)(.*)\s[=≈]\s(\S+)(.*)", line).groups()
    factors = (re.findall(r"-?\d[-+\d.e]*", term) for term in re.split(r"\s\+\s", terms))
    exact = sum(Fraction(x) * Fraction(y) for x, y in factors)
    assert bool(remark) == (total == "inf" or exact != Fraction(total))


def drawn(shape, scale):
    return np.random.default_rng(1).integers(-40, 40, shape) * scale


HELD = [
    ("ij,jk->ik", [drawn((2, 2), 0.37), drawn((2, 3), 0.1)], {}),
    ("ij,j->i", [drawn((4, 2), 1 / 7), drawn(2, 1)], {"combine": "add"}),
    ("ij,j->i", [i8(drawn((6, 2), 1)), i8([5, -3])], {}),
    ("ij->i", [drawn((4, 3), 1 / 8)], {"reduce": "max"}),
    ("ij->ji", [drawn((2, 2), 1 / 3)], {}),
    ("ij->j", [drawn((2, 3), 1e-7)], {}),
    ("i,j->ij", [drawn(2, 1e12), f32(drawn(2, 1 / 3))], {}),
    ("C[i+k] = A[i] * B[k]", [drawn(3, 0.5), drawn(2, 1)], {}),
]
HOVER = """cell => {
    cell.dispatchEvent(new PointerEvent("pointerover", { bubbles: true }));
    return new Promise(done => requestAnimationFrame(() => done(
        cell.closest(".cells").querySelector(".sum").textContent)));
}"""


@pytest.mark.parametrize(("spec", "operands", "options"), HELD)
def test_the_browser_spells_out_every_cell_as_python_does(show, spec, operands, options):
    explanation = tl.explain(spec, *operands, **options)
    (scene,) = scenes(explanation.operation)
    cells = grid(show(explanation), scene.nest.result.buffer.name).locator("td[data-at]").all()
    for cell, element in zip(np.ndindex(explanation.shape), cells, strict=True):
        spelled, place = scene.sum_at(scene.terms_of(cell)[0])
        wanted = "".join((*spelled.around(place, 1000), spelled.total, spelled.remark))
        assert element.evaluate(HOVER) == wanted


def test_a_rounded_grid_says_so(show):
    explanation = tl.explain("i,i->i", [1200.123456, 2.0], [0.0, 1200.25])
    assert re.findall(r"(\w)\[i\] rounded", repr(explanation)) == ["A"]
    page = show(explanation)
    assert [grid(page, x).locator(".mark").all_inner_texts() for x in "AB"] == [["rounded"], []]
    assert "rounded" in [text.get_text() for text in explanation.figure().axes[0].texts]
    assert "rounded" in tl.strides(np.array([1 / 3])).to_html().partition("<script>")[0]
