"""The playground's targets, in Chromium: `make site`, then `python -m benchmarks.playground site`.

A first visit downloads under 15 MB. On a later one, typing works within 4 s. A keystroke then shows
its picture within 150 ms. The server is on this computer, and compresses nothing.
"""

import sys

import numpy as np

from benchmarks.keystrokes import keystrokes
from tests.course.serving import served
from tests.workbench import browsing

LOADS = 3
# In the gallery, and the label of each that is renamed.
EXAMPLES = {
    "Matrix product": "k",
    "Image convolution": "y",
    "Causal attention": "k",
    "Transformer block": "m",
}

# From the start of the navigation, to the first paint and to the picture of a spec typed at once.
LOAD = """async card => {
    const box = card.querySelector(".editor textarea"), picture = card.querySelector(".picture");
    box.value = "ij->ji";
    box.dispatchEvent(new Event("input"));
    await new Promise(done => new MutationObserver(
        () => picture.textContent.includes("Transpose") && done()
    ).observe(picture, { childList: true }));
    const [paint] = performance.getEntriesByName("first-contentful-paint");
    return [paint.startTime, performance.now()];
}"""


def load(page, address):
    page.goto("about:blank")
    page.goto(address)
    return np.array(page.locator(".card").evaluate(LOAD)) / 1000


def typing_in(page, title, label):
    page.get_by_label("Examples").select_option(title)
    page.wait_for_timeout(1000)
    spec = page.get_by_label("Spec", exact=True).input_value()
    return keystrokes(page.locator(".card"), spec, label)


def main(site):
    with served(site) as (address, sent), browsing.launched("chromium") as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        page.set_default_timeout(120_000)
        print("| Visit | First picture, s | Typing works, s | Sent, MB |\n|---|---|---|---|")
        for name, loads in (("first", 1), ("later", LOADS)):
            sent.clear()
            paint, typing = np.median([load(page, address) for _ in range(loads)], axis=0)
            print(f"| {name} | {paint:.2f} | {typing:.1f} | {sum(sent.values()) / 1e6:.1f} |")
        print("\n| Example | Keystroke: median, ms | 95th percentile |\n|---|---|---|")
        for title, label in EXAMPLES.items():
            median, slow = np.percentile(typing_in(page, title, label), [50, 95])
            print(f"| {title} | {median:.0f} | {slow:.0f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
