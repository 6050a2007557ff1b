"""The picture of one mma.sync, in a real browser."""

from playwright.sync_api import expect

import tensorlab as tl
from tests.workbench.looking import cell, grid


def test_a_lane_shows_its_cells_and_a_piece_its_banks(show):
    page = show(tl.explain("ij,kj->ik", (3, 40), (4, 40)).picture("gpu", rung="mma"))
    expect(page.locator(".pane")).to_contain_text("This is shown for float16")
    cell(grid(page, "C").first, 2, 1).hover()
    expect(page.locator(".holds")).to_contain_text("Lane 8 holds")
    page.locator(".instruction .held text").get_by_text("4", exact=True).first.hover()
    held = ["A[1,0]", "A[1,1]", "A[1,8]", "A[1,9]", "B[1,0]", "B[1,1]", "B[1,8]", "B[1,9]"]
    expect(page.locator(".holds code")).to_have_text([*held, "C[1,0]", "C[1,1]"])
    page.locator(".instruction svg").press("ArrowRight")
    expect(page.locator(".holds")).to_contain_text("Lane 5 holds")
    page.locator(".swizzles figure").nth(1).locator(".held text").get_by_text("3").first.hover()
    expect(page.locator(".swizzles figure span")).to_have_text(["✗ 8 turns", "✓ 1 turn"] * 2)
