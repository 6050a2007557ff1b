"""The manual's pictures of the workbench.

The site shows each one live. Where Markdown is read without it, the screenshot in docs/images
stands in. To take those again, run `python docs/pictures.py`.
"""

import shutil
from pathlib import Path

import numpy as np

import tensorlab as tl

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


def take_screenshots() -> None:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1000, "height": 1200}, device_scale_factor=2)
        for name, picture in PICTURES.items():
            page.set_content(picture.to_html())
            part = page.locator(CROPS.get(name, ".tensorlab")).first
            part.screenshot(path=Path(__file__).parent / "images" / name)


if __name__ == "__main__":
    take_screenshots()
