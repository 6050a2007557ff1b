"""The strides view as data, and as HTML."""

import itertools
from html import escape

from tensorlab.display.html.assets import embedded, styles
from tensorlab.display.html.static import card, table
from tensorlab.display.model.numbers import is_rounded, number
from tensorlab.display.model.stage_data import Data
from tensorlab.explore.rearranging import Steps
from tensorlab.explore.strided import Strided

STRIDES_STYLES = ("base", "workbench", "cells", "memory", "lab", "strides")
NEARBY = 128  # addresses around the offset whose values are sent, for the sliders to reach
MOST_STEPS = 12


def strides_view(steps: Steps) -> list[Data]:
    return [_step(code, view) for code, view in steps[-MOST_STEPS:]]


def strides_fragment(steps: Steps) -> str:
    data, view = strides_view(steps), steps[-1][1]
    facts = (
        f"<code>{escape(step['code'])}</code> shape {step['shape']}, strides {step['strides']}, "
        f"offset {step['offset']}. {'A copy.' * step['copied']} {escape(step['verdict'])}"
        for step in data
    )
    positions = _positions(view)
    addresses = map(view.address, itertools.product(*positions))
    cells = (f"<td>{escape(data[-1]['texts'][n])} <sub>@{n}</sub></td>" for n in addresses)
    static = card(facts, table("rounded" * data[-1]["rounded"], positions, cells))
    return embedded("strides/page.js", styles(*STRIDES_STYLES), data, static)


def _most_shown(rank: int) -> list[int]:
    """Cells along each axis."""
    return [8, 16][2 - rank :] if rank <= 2 else ([1] * rank + [2, 3, 5, 6])[-rank:]


def _positions(view: Strided) -> list[range]:
    return list(map(range, map(min, view.shape, _most_shown(len(view.shape)))))


def _step(code: str, view: Strided) -> Data:
    storage = view.storage
    addresses = set(map(view.address, itertools.product(*_positions(view))))
    if storage.dense:
        first = max(0, min(view.offset - NEARBY // 2, storage.length - NEARBY))
        addresses.update(range(first, min(first + NEARBY, storage.length)))
    values = {address: storage.read(address) for address in sorted(addresses)}
    return {
        "code": code,
        "shape": view.shape,
        "strides": view.strides,
        "offset": view.offset,
        "copied": view.copied,
        "verdict": view.verdict,
        "most": _most_shown(len(view.shape)),
        "length": storage.length,
        "unit": storage.unit,
        "itemsize": storage.itemsize,
        "texts": {address: number(value) for address, value in values.items()},
        "rounded": any(map(is_rounded, values.values())),
    }
