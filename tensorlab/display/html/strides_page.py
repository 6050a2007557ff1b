"""An array over its buffer, as HTML."""

import itertools

from tensorlab.display.html.assets import embedded, styles
from tensorlab.display.html.markup import Html, tag
from tensorlab.display.html.static import card, table
from tensorlab.display.model.rearrangements import shown_positions, strides_data
from tensorlab.explore.rearranging import Steps

STRIDES_STYLES = ("base", "workbench", "cells", "memory", "lab", "strides")


def strides_fragment(steps: Steps) -> Html:
    data, view = strides_data(steps), steps[-1][1]
    facts = (
        [
            tag("code", step["code"]),
            f" shape {step['shape']}, strides {step['strides']}, offset {step['offset']}. ",
            f"{'A copy.' * step['copied']} {step['verdict']}",
        ]
        for step in data
    )
    positions, texts = shown_positions(view), data[-1]["texts"]
    addresses = map(view.address, itertools.product(*positions))
    cells = (tag("td", texts[n], " ", tag("sub", f"@{n}")) for n in addresses)
    static = card(facts, table("rounded" * data[-1]["rounded"], positions, cells))
    return embedded("strides/page.js", styles(*STRIDES_STYLES), data, static)
