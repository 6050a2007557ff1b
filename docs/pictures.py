"""The manual's pictures of the workbench and of the REPL.

The site shows each workbench live. Where Markdown is read without it, the screenshot in
docs/images stands in. To take those again, run `python docs/pictures.py`.
"""

import os
import shutil
import sys
import tempfile
from contextlib import suppress
from html import escape
from pathlib import Path

import numpy as np

import tensorlab as tl

IMAGES = Path(__file__).parent / "images"
ATTENTION = tl.explain(
    """
    # Causal attention
    S[q,k] = Q[q,d] * K[k,d] / sqrt(size(d))
    P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))
    O[q,e] = P[q,k] * V[k,e]
    """,
    np.array([[1.0, 0, 1], [0, 1, 1], [1, 2, 0], [2, 0, 1]]),
    np.array([[1.0, 0, 1], [0, 1, 0], [1, 1, 1], [0, 0, 2]]),
    np.arange(1.0, 9).reshape(4, 2),
)
PICTURES = {
    "attention.png": ATTENTION.picture(),
    "program.png": ATTENTION.picture("gradient"),
    "fusion.png": ATTENTION.picture("diagram"),
    "workbench.png": tl.explain("ij,jk->ik").picture("loops"),
}
CROPS = {"attention.png": ".flow"}  # the README has the program's text just above it


def repl_page(*typed: str) -> str:
    """The screen of a real terminal after those keys, as HTML."""
    import pexpect
    import pyte

    screen = pyte.Screen(80, 38)
    stream = pyte.Stream(screen)
    with tempfile.TemporaryDirectory() as home:
        settings = os.environ | {"TERM": "xterm-256color", "IPYTHONDIR": home}
        repl = pexpect.spawn(sys.executable, ["-m", "tensorlab"], env=settings, encoding="utf-8")
        repl.setwinsize(screen.lines, screen.columns)
        screen.write_process_input = repl.send  # the prompt asks where the cursor is
        for keys in ("", *typed):
            repl.send(keys)
            with suppress(pexpect.TIMEOUT):
                while True:
                    stream.feed(repl.read_nonblocking(4096, timeout=5))
        repl.close()

    def span(cell: pyte.screens.Char) -> str:
        colours = {"default": "", "red": "#ff6b68", "brightblack": "#8b919c"}
        ink, paper = (colours.get(x, f"#{x}") for x in (cell.fg, cell.bg))
        style = f"color:{ink};background:{paper};font-weight:{700 if cell.bold else 400}"
        return f'<span style="{style}">{escape(cell.data)}</span>'

    rows = (
        "".join(span(screen.buffer[y][x]) for x in range(screen.columns))
        for y in range(screen.lines)
    )
    style = "display:inline-block;padding:16px;font-size:15px;background:#1d1f25;color:#dde0e6"
    return f'<pre style="{style}">' + "\n".join(rows) + "</pre>"


def take_screenshots() -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 1200}, device_scale_factor=2)
        for name, picture in PICTURES.items():
            page.set_content(picture.to_html())
            part = page.locator(CROPS.get(name, ".tensorlab")).first
            part.screenshot(path=IMAGES / name)
        page.set_content(repl_page("bij,bjk->bik\r", "bi,io->bo 2x3 5x3"))
        page.locator("pre").screenshot(path=IMAGES / "repl.png")


if __name__ == "__main__":
    take_screenshots()
