"""The workbench's three targets, in Chromium and JupyterLab: `python -m benchmarks.workbench`.

A cursor move repaints within 16 ms, a keystroke shows its picture within 100 ms, and a page stays
under 300 kB.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np

import tensorlab as tl
from benchmarks.keystrokes import keystrokes
from tensorlab.explore.gallery import GALLERY
from tests.workbench import browsing
from tests.workbench.looking import open_tab

BLOCK = next(entry for entry in GALLERY if entry.title == "Transformer block")
CASES = {
    "matrix product": ("ij,jk->ik", (2, 3), (3, 4)),
    "five operands": ("pi,qj,ijkl,rk,sl->pqrs", (2, 3), (2, 3), (3, 3, 3, 3), (2, 3), (2, 3)),
    "convolution, 224²": ("b c y+r x+s, f c r s -> b f y x", (32, 64, 224, 224), (64, 64, 3, 3)),
    "attention, 512": ("bhqd,bhkd->bhqk", (8, 12, 512, 64), (8, 12, 512, 64)),
    "product, 4096²": ("ij,jk->ik", (4096, 4096), (4096, 4096)),
    "transformer block, 12 lines": (BLOCK.spec, *BLOCK.shapes),
}

# Each move starts a frame, and is timed until that frame's style, layout and paint are done.
MOVES = """async card => {
    const cells = [...card.querySelectorAll(".stage td[data-at]")], times = [];
    for (let n = 0; n < 30; n++) {
        await new Promise(requestAnimationFrame);
        const start = performance.now();
        for (const name of ["pointerover", "pointermove"])
            cells[n * 37 % cells.length].dispatchEvent(new Event(name, { bubbles: true }));
        await new Promise(done => scheduler.postTask(done, { priority: "user-blocking" }));
        times.push(performance.now() - start);
    }
    return times;
}"""


def slowest_tab(card, measure):
    """The median and the 95th percentile, each in the tab where it is worst."""
    times = []
    for tab in card.get_by_role("tab").all_inner_texts()[::-1]:
        open_tab(card, tab).get_by_text("Working…").wait_for(state="detached")
        times.append(measure())
    return "{:.0f} / {:.0f}".format(*np.percentile(times, [50, 95], axis=1).max(axis=1))


def saved_page(browser, spec, *shapes):
    html = tl.explain(spec, *shapes).to_html()
    page = browser.new_page(viewport={"width": 1200, "height": 1600})
    page.set_content(html)
    card = page.locator(".card")
    moves = slowest_tab(card, lambda: card.evaluate(MOVES))
    page.close()
    return moves, f"{len(html.encode()) / 1000:.0f}"


def typing_in(browser, server, name, spec, *shapes):
    browsing.write_notebook(server, name, f"import tensorlab as tl\ntl.lab({spec!r}, *{shapes})")
    page = browsing.open_notebook(browser, server, name)
    browsing.command(page, "notebook:run-all-cells")
    card = page.locator(".card")
    last = spec.rstrip("]")[-1]
    times = slowest_tab(card, lambda: keystrokes(card, spec, last))
    page.close()
    return times


def main(wanted=""):
    """Only the cases with `wanted` in their names."""
    print("| Case | Cursor move, ms | Keystroke, ms | Page, kB |\n|---|---|---|---|")
    print("| target | 16 | 100 | 300 |")
    with (
        tempfile.TemporaryDirectory() as home,
        browsing.jupyterlab(Path(home)) as server,
        browsing.launched() as browser,
    ):
        for number, (name, case) in enumerate(CASES.items()):
            if wanted not in name:
                continue
            moves, size = saved_page(browser, *case)
            typing = typing_in(browser, server, f"{number}.ipynb", *case)
            print(f"| {name} | {moves} | {typing} | {size} |", flush=True)
    print("\nTimes are the median / the 95th percentile, with the slowest tab open.")


if __name__ == "__main__":
    main(*sys.argv[1:])
