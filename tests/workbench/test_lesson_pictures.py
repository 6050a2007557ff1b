"""What lessons ask of the pictures: a chosen pane, tensors that fit the page, and images."""

import io

import numpy as np
import pytest
from matplotlib.image import imread
from playwright.sync_api import expect

import tensorlab as tl
from tests.workbench.looking import button, grid, open_tab


def test_a_picture_opens_on_no_pane_and_its_tabs_still_work_by_keyboard(show):
    page = show(tl.explain("ij,jk->ik").picture())
    expect(page.get_by_role("tabpanel")).to_have_count(0)
    page.get_by_role("slider").press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("tabpanel")).to_contain_text("for i in range(2)")


def test_a_picture_opens_on_a_rung_and_holds_its_traffic(show):
    page = show(tl.explain("ij,jk->ik", (64, 64), (64, 64)).picture("gpu", rung="shared"))
    expect(button(page, "shared")).to_have_attribute("aria-pressed", "true")
    expect(page.locator(".access", has_text="shared").first).to_contain_text("at the banks")


@pytest.mark.parametrize(
    ("choices", "cause"),
    [
        ({"pane": "grad"}, "no pane 'grad'. Choose loops, gradient"),
        ({"rung": "top"}, "no rung 'top' here, only cell"),
        ({"gradient": 2}, "position: 0 or 1"),
    ],
)
def test_a_choice_that_does_not_exist_is_named(choices, cause):
    with pytest.raises(tl.TensorlabError, match=cause):
        tl.explain("ij,jk->ik").picture(**choices)


def test_the_gradient_of_a_maximum_folds_away_the_search_for_the_winner(show):
    pane = open_tab(show(tl.explain("ij->i", reduce="max")), "Gradient")
    expect(grid(pane, "dA", "")).to_be_visible()
    expect(grid(pane, "A", "")).to_be_hidden()
    pane.get_by_text("Finding B_argmax").click()
    expect(grid(pane, "A", "")).to_be_visible()


def test_a_first_play_begins_at_the_beginning_and_a_later_one_goes_on(show):
    page = show(tl.explain("ij,jk->ik"))
    play_and_pause = "button => { button.click(); button.click() }"
    button(page, "Play").evaluate(play_and_pause)
    expect(page.locator(".counter")).to_have_text("step 1 of 24")
    page.get_by_role("slider").fill("19")
    button(page, "Play").evaluate(play_and_pause)
    expect(page.locator(".counter")).to_have_text("step 20 of 24")


def test_tall_facets_go_side_by_side_while_there_is_room(show):
    page = show(tl.explain("hwc,c->hw", (4, 6, 3), (3,)))
    rows = "tables => new Set(tables.map(table => table.offsetTop)).size"
    facets = grid(page, "A").locator("table")
    for width, fewest, most in (1100, 1, 2), (240, 4, 4):
        page.set_viewport_size({"width": width, "height": 900})
        page.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")
        assert fewest <= facets.evaluate_all(rows) <= most


def drawn(image):
    """The colour at the middle of each cell, read back from the PNG."""
    figure = tl.images(image)
    pixels = imread(io.BytesIO(figure._repr_png_()))[::-1, :, :3]
    height, width = np.shape(image)[:2]
    middles = [(column, row) for row in range(height) for column in range(width)]
    x, y = figure.axes[0].transData.transform(middles).astype(int).T
    return pixels[y, x]


def test_images_have_the_colours_that_the_manual_gives():
    assert np.allclose(drawn([[0, 2], [4, 4]]).T, [0, 0.5, 1, 1], atol=0.01)
    colours = np.array([[[255, 0, 0], [0, 51, 255]]])
    assert np.allclose(drawn(colours), [[1, 0, 0], [0, 0.2, 1]], atol=0.01)
    assert np.allclose(drawn(tl.tensor(colours / 51)), [[1, 0, 0], [0, 1, 1]], atol=0.01)
    below, zero, above, nan = drawn([[-1, 0, 1, np.nan]])
    assert (below.argmax(), above.argmax(), nan.argmin()) == (2, 0, 2) and zero.min() > 0.9


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ([], "Give the arrays"),
        ([np.ones(3)], r"not \(3,\)"),
        ([np.ones((5, 8, 8))], r"tl.images\(\*stack\)"),
        ([np.ones((2, 2), complex)], "real numbers"),
    ],
)
def test_what_is_no_image_is_refused(arrays, cause):
    with pytest.raises(tl.TensorlabError, match=cause):
        tl.images(*arrays)
