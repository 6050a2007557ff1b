"""In a page, a name that JavaScript's objects already have is a name like any other."""

import tensorlab as tl
from tests.workbench.looking import TABS, button, cell, grid, lit, open_tab

NUMBERS = r"""card => [...card.querySelectorAll("td, .slot, .line.now, .line.lit, .sum")]
    .map(part => part.className + " " + part.textContent.match(/(?<![\p{L}\w])\d+/gu))"""


def seen(show, i, j, k, left, right):
    """The lit cells and the numbers in every tab, after a click and a step."""
    page = show(tl.explain(f"C[{i},{k}] = {left}[{i},{j}] * {right}[{j},{k}]"))
    card = page.locator(".card")
    cell(grid(card, "C"), 1, 2).click()
    button(card, "Step forward").first.click()
    assert lit(grid(card, left)) == {(1, 0), (1, 1), (1, 2)}
    views = []
    for tab in TABS:
        assert not any(x in open_tab(card, tab).inner_text() for x in ("undefined", "NaN", "[obj"))
        views.append(card.evaluate(NUMBERS))
    return views


def test_a_page_shows_the_same_under_any_names(show):
    usual = seen(show, "ii", "jj", "kk", "A", "B")
    for names in (
        "__proto__ constructor length toString valueOf",
        "length __proto__ constructor __proto__ size",
        "ﬁ fi ｆｉ K \u212a",
    ):
        assert seen(show, *names.split()) == usual, names
