"""The self-contained page, in a browser with no kernel and no network."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

import tensorlab as tl
from tensorlab.explore.gallery import GALLERY
from tensorlab.notation.program.listing import is_program
from tests.workbench.looking import TABS, addresses, button, cell, grid, lit, now, open_tab

RNG = np.random.default_rng(0)
UNCOMPUTED = re.compile("undefined|null|NaN(?! always wins)")  # what a slip in JavaScript prints
MATMUL = "ij,jk->ik"


def normal(*shape):
    return RNG.normal(size=shape)


def pooled():
    return tl.explain("(i k) -> i", np.array([1.0, 5, 2, 7, 3, 4]), sizes={"k": 3}, reduce="max")


def test_a_result_cell_lights_its_sources_line_and_addresses(show):
    page = show(tl.explain(MATMUL))
    cell(grid(page, "C"), 0, 3).hover()
    assert lit(grid(page, "A")) == {(0, 0), (0, 1), (0, 2)}
    assert lit(grid(page, "B")) == {(0, 3), (1, 3), (2, 3)}
    expect(page.locator(".sum")).to_have_text("C[0,3] = 1×4 + 2×8 + 3×12 = 56")
    expect(page.locator(".spelled .hint")).to_contain_text("20 so far")
    expect(page.locator(".line.now")).to_have_text("total += A[i, j] * B[j, k]")
    assert addresses(page, "B", "lit") == [3, 7, 11]
    assert addresses(page, "B", "now") == [7]


def test_an_operand_cell_lights_all_that_it_feeds(show):
    page = show(tl.explain("i+k,k->i", (6,), (3,)))
    cell(grid(page, "A"), 1).hover()
    assert lit(grid(page, "C")) == {(0,), (1,)}
    expect(page.locator(".spelled .hint")).to_have_text("A[1] feeds 2 cells of C")


def test_a_hover_ends_and_a_click_stays(show):
    page = show(tl.explain(MATMUL))
    cell(grid(page, "C"), 0, 0).click()
    cell(grid(page, "C"), 1, 3).hover()
    assert now(grid(page, "C")) == (1, 3)
    page.mouse.move(0, 0)
    assert now(grid(page, "C")) == (0, 0)


def test_steps_follow_the_loops_and_addresses_follow_the_real_strides(show):
    buffer = np.arange(100.0, 106.0)
    a = buffer.reshape(3, 2).T[:, ::-1]
    page = show(tl.explain("ij->i", a.view()))
    page.get_by_role("slider").fill("0")
    for position in np.ndindex(a.shape):
        assert now(grid(page, "A")) == position
        assert buffer[addresses(page, "A", "now")] == a[position]
        button(page, "Step forward").click()
    page.locator('.buffer[data-name="A"] .slot').first.hover()
    assert a[now(grid(page, "A"))] == buffer[0]


def test_play_runs_to_the_end_and_stops(show):
    page = show(tl.explain("i->", (3,)))
    button(page, "Play").click()
    expect(page.locator(".counter")).to_have_text("step 3 of 3")
    expect(button(page, "Play")).to_be_visible()


def test_a_term_in_the_padding_stops_at_the_guard(show):
    page = show(tl.explain("i=+k; k => i", (4,), (3,)))
    page.get_by_role("slider").fill("0")
    expect(page.locator(".line.now")).to_contain_text("if 0 <= i + k - 1 < 4")
    expect(page.locator(".sum")).to_have_text("C[0] = pad + 1×2 + 2×3 = 8")
    assert addresses(page, "A", "now") == []


def test_the_keyboard_alone_moves_the_cursor_and_the_tabs(show):
    page = show(tl.explain(MATMUL))
    for key in "Tab", "Tab", "ArrowUp", "ArrowRight":
        page.keyboard.press(key)
    assert now(grid(page, "B")) == (0, 3)
    for key in (*["Tab"] * 6, "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.get_by_role("tab", name="Diagram and cost")).to_be_focused()
    expect(page.locator(".network svg > text")).to_have_text(["j=0", "i=1", "k=3"])


def test_the_gradient_shares_the_cursor(show):
    a, b = normal(2, 3), normal(3, 4)
    page = show(tl.explain(MATMUL, a, b))
    button(open_tab(page, "Gradient"), "b").click()
    cell(grid(page, "db", ".pane"), 2, 0).hover()
    assert now(grid(page, "b")) == (2, 0)
    assert lit(grid(page, "C")) == {(0, 0), (1, 0)}
    expect(page.locator(".check dd")).to_have_text([f"{a[:, 2].sum():.4g}"] * 2)


def test_the_check_notices_a_wrong_gradient(show):
    html = tl.explain(MATMUL).to_html()
    page = show(html.replace('"numbers":[10,26,42,10,26,42]', '"numbers":[10,27,42,10,27,42]'))
    expect(open_tab(page, "Gradient")).to_contain_text("They differ")


def test_a_tie_is_a_corner_and_not_a_failure(show):
    page = show(tl.explain("i->", np.array([1.0, 4, 4]), reduce="max"))
    expect(open_tab(page, "Gradient")).to_contain_text("1 upward, 0 downward")


def test_a_gradient_with_no_spec_steps_through_each_of_its_nests(show):
    page = show(pooled().grad(0))
    expect(grid(page, "dA").locator("td")).to_have_text(["0", "1", "0", "1", "0", "0"])
    page.get_by_role("group", name="Stage").get_by_role("button").first.click()
    expect(grid(page, "A").locator("td.lit")).to_have_count(3)
    expect(page.locator(".line.now")).to_have_text("term = A[3*i + k]")


def test_the_gpu_pane_tells_coalesced_from_scattered(show):
    page = show(tl.explain(MATMUL, (64, 64), (64, 64), dtype="float32"))
    pane = open_tab(page, "GPU threads")
    store = pane.locator(".access", has_text="Store to C")
    cell(grid(page, "C"), 3, 1).click()
    expect(store).to_contain_text("32 transactions: not coalesced")
    expect(store.locator("rect")).to_have_count(32)
    button(pane, "coalesced").click()
    expect(store).to_contain_text("4 transactions: coalesced")
    expect(store.locator("rect")).to_have_count(4)
    expect(store).to_contain_text(f"Lane 1: {3 * 64 + 1}")
    assert lit(grid(page, "C", ".pane")) == {(3, k) for k in range(5)}


@pytest.mark.one_browser
def test_each_kernel_of_a_chain_can_be_chosen(show):
    pane = open_tab(show(tl.explain("ij,jk,kl->il", (9, 2), (2, 9), (9, 2))), "GPU threads")
    expect(pane).to_contain_text("Store to D")
    button(pane, "1").click()
    expect(pane).to_contain_text("Store to T1")


@pytest.mark.one_browser
def test_the_gpu_pane_opens_on_the_kernel_that_does_the_work(show):
    pane = open_tab(show(tl.explain("ij,jk,k->i", (2, 30), (30, 40), (40,))), "GPU threads")
    expect(pane).to_contain_text("Store to T1")


def test_an_axis_with_no_label_is_captioned_by_its_number(show):
    page = show(tl.explain("C[i,j] = A[1,i,j]"))
    assert grid(page, "A").locator("caption").all_text_contents() == ["axis0=0", "axis0=1"]


@pytest.mark.one_browser
def test_a_crowded_page_says_what_it_left_out(show):
    spec = ",".join(f"a{n} a{n + 1}" for n in range(120)) + "->a0"
    expect(open_tab(show(tl.explain(spec)), "Tuned CPU code")).to_contain_text("too long for a")


def test_the_code_panes_show_the_code_that_runs(show):
    explanation = tl.explain("bij,bjk->bik")
    page = show(explanation)
    pane = open_tab(page, "Tuned CPU code")
    assert pane.locator(".line").all_text_contents() == explanation.code("cpu").rstrip().split("\n")
    assert now(grid(page, "C")) in lit(grid(page, "C", ".pane"))
    cuda = "\n".join(open_tab(page, "GPU threads").locator(".line").all_text_contents())
    assert cuda in explanation.code("cuda", rung="cell")


UNUSUAL = {
    "six axes": lambda: tl.explain(
        "ab|cd->ef => ba|e->c", tl.range_of_shape((2, 2), (2, 2), (2, 3))
    ),
    "stretched": lambda: tl.explain("ij,ij->ij", (1, 3), (4, 3)),
    "scalars": lambda: tl.explain(",->", (), ()),
    "complex": lambda: tl.explain("ij,j->i", normal(2, 3), normal(3) + 1j * normal(3)),
    "read twice": lambda: tl.explain("C[i,k] = A[i,j] * A[j,k]", normal(3, 3)),
    "maximum": pooled,
    "large": lambda: tl.explain("bhqd,bhkd->bhqk", (8, 12, 512, 64), (8, 12, 512, 64)),
    "large groups": lambda: tl.explain("t (h d) -> h t d", (100, 768), sizes={"h": 12}),
}
EXAMPLES = {e.title: lambda e=e: tl.explain(e.spec, *e.shapes, **e.options) for e in GALLERY}
PROGRAMS = {e.title: EXAMPLES.pop(e.title) for e in GALLERY if is_program(e.spec)}

# Clicks each tab without waiting for frames, and reports on what it finds there.
TOUR = """(card, names) => Object.fromEntries(names.map(name => {
    [...card.querySelectorAll("[role=tab]")].find(tab => tab.textContent === name).click();
    const text = card.querySelector("[role=tabpanel]").innerText;
    return [name, { text, overflow: card.scrollWidth - card.clientWidth }];
}))"""


@pytest.mark.parametrize(
    "name", [*UNUSUAL, *(pytest.param(x, marks=pytest.mark.one_browser) for x in EXAMPLES)]
)
def test_every_pane_works_for_every_kind_of_nest_at_700_pixels(show, name):
    explanation = (EXAMPLES | UNUSUAL)[name]()
    page = show(explanation)
    page.set_viewport_size({"width": 700, "height": 900})
    *operands, result = page.locator(".stage figure").all()
    terms = explanation.sources(now(result))
    for place, operand in enumerate(operands):
        wanted = {term[place] for term in terms}
        assert set() < lit(operand) <= wanted if "large" in name else lit(operand) == wanted
    panes = page.locator(".card").evaluate(TOUR, TABS)
    assert "They agree" in panes["Gradient"]["text"]
    assert "FLOPs" in panes["Diagram and cost"]["text"]
    assert "writes the lit cells" in panes["Tuned CPU code"]["text"]
    assert "Store to" in panes["GPU threads"]["text"]
    for pane in panes.values():
        assert pane["overflow"] == 0
        assert not UNCOMPUTED.search(pane["text"])


@pytest.mark.parametrize("name", list(PROGRAMS)[::3])
def test_every_pane_works_for_a_program_at_700_pixels(show, name):
    page = show(PROGRAMS[name]())
    page.set_viewport_size({"width": 700, "height": 900})
    assert "It depends on" in page.locator(".flow .spelled").inner_text()
    tabs = page.get_by_role("tab").all_text_contents()
    panes = page.locator(".card").evaluate(TOUR, tabs)
    assert "from line" in panes["Gradient"]["text"]
    assert "FLOPs" in panes["Cost"]["text"]
    assert "Store to" in panes["GPU threads"]["text"]
    assert [pane["overflow"] for pane in panes.values()] == [0] * 5


AWKWARD = {
    "no terms": (lambda: tl.explain(MATMUL, (2, 0), (0, 3)), "there are no terms"),
    "no cells": (lambda: tl.explain(MATMUL, (0, 2), (2, 3)), "no cells"),
    "booleans": (lambda: tl.explain("i,i->", [True, False], [True, True]), " or "),
    "not finite": (lambda: tl.explain("i->", np.array([1, np.inf, np.nan])), "1 + inf + nan = nan"),
    "too large": (lambda: tl.explain("i,i->", (10**9,), (10**9,)), "A ? is too much work"),
    "inherited names": (lambda: tl.explain("__proto__ toString -> toString"), "toString=1"),
    "many axes": (lambda: tl.explain("abcdefghijklmnopqrst->", (2,) * 20), "t=1"),
    "second gradient": (lambda: pooled().grad(0).grad("A"), "is zero everywhere"),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_operations_still_have_every_pane(show, name):
    make, words = AWKWARD[name]
    card = show(make()).locator(".card")
    expect(card).to_contain_text(words)
    for pane in card.evaluate(TOUR, TABS).values():
        assert pane["text"] and not UNCOMPUTED.search(pane["text"])


def test_names_and_values_stay_text(show):
    markup = r"</script><img src=x>\'"
    values = np.array([markup, "<!--<script>"], object)
    page = show(tl.explain("i->i", tl.tensor(values, name=markup)))
    expect(page.locator(".stage figcaption").first).to_contain_text(markup)
    expect(page.locator(".stage td").first).to_have_text(markup)
    expect(open_tab(page, "GPU threads")).to_contain_text("cannot compute in object")
    assert page.locator("img").count() == 0


def test_copies_on_one_page_keep_their_own_cursors(show):
    fragment = tl.explain(MATMUL)._repr_html_()
    first, second, third = (
        show(fragment + fragment + tl.explain("ij->ji")._repr_html_()).locator(".card").all()
    )
    cell(grid(second, "C"), 0, 0).click()
    assert (now(grid(first, "C")), now(grid(second, "C"))) == ((1, 2), (0, 0))
    expect(third.locator(".spec")).to_have_text("ij->ji")


@pytest.mark.only_in("chromium", "webkit")
def test_a_page_follows_the_system_theme(show):
    page = show(tl.explain(MATMUL))
    expect(page.locator(".card")).to_have_css("background-color", "rgb(255, 255, 255)")
    page.emulate_media(color_scheme="dark")
    expect(page.locator(".card")).to_have_css("background-color", "rgb(23, 25, 29)")


def test_without_scripts_the_tables_and_loops_remain(browser):
    page = browser.new_page(java_script_enabled=False)
    page.set_content(tl.explain(MATMUL).to_html())
    product = np.arange(1, 7).reshape(2, 3) @ np.arange(1, 13).reshape(3, 4)
    assert page.locator("table").last.locator("td").all_inner_texts() == list(
        map(str, product.flat)
    )
    expect(page.locator("pre")).to_contain_text("for j in range(3):")
    page.close()


def test_the_strides_page_links_cells_to_addresses_and_its_sliders_work(show):
    a = np.arange(100, 112).reshape(3, 4)
    page = show(tl.strides(a).T.reshape(12))
    expect(page.locator(".words")).to_contain_text("A copy. Axes 0 and 1 could not merge")
    button(page, ".transpose()").click()
    cell(page.locator("figure"), 2, 1).hover()
    expect(page.locator(".slot.now")).to_have_text(str(a.T[2, 1]))
    page.mouse.move(0, 0)  # or it would point at whichever cell is redrawn beneath it
    page.get_by_role("slider", name="stride of j").fill("0")
    assert lit(page.locator("figure")) == {(3, 0), (3, 1), (3, 2)}
    page.get_by_role("slider", name="offset").fill("10")
    expect(page.locator("td.bad")).to_have_count(6)
