"""Typing into a lab, for the benchmarks of JupyterLab and of the playground."""

import re
from itertools import cycle

KEYS = 12
NAMES = cycle(filter(str.isalpha, map(chr, range(0x410, 0x530))))  # Cyrillic

# From the input event to the end of the frame whose picture has the new label. The pauses vary,
# so that some keys arrive while Python is filling the open tab, or renewing the saved picture.
SCRIPT = """async (card, typed) => {
    const box = card.querySelector(".editor textarea"), picture = card.querySelector(".picture");
    const times = [];
    for (const [label, spec] of typed) {
        await new Promise(done => setTimeout(done, 100 + 70 * times.length));
        const drawn = new Promise(done => new MutationObserver((_, watcher) => {
            if (picture.textContent.includes(label)) done(watcher.disconnect());
        }).observe(picture, { childList: true }));
        const start = performance.now();
        box.value = spec;
        box.dispatchEvent(new Event("input"));
        await drawn;
        await new Promise(requestAnimationFrame);
        await new Promise(done => scheduler.postTask(done, { priority: "user-blocking" }));
        times.push(performance.now() - start);
    }
    return times;
}"""


def keystrokes(card, spec, label):
    """Milliseconds for each. Each gives the label a new name, so that no cache knows a line."""
    pattern = rf"\b{label}\b" if "=" in spec else label
    names = [next(NAMES) for _ in range(KEYS)]
    return card.evaluate(SCRIPT, [(x, re.sub(pattern, x, spec)) for x in names])
