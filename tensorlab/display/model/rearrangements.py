"""The steps of `tl.strides`, each with the values that lie near it in its buffer."""

import itertools

from tensorlab.display.model.numbers import is_rounded, number
from tensorlab.display.model.schema import StridesStepData
from tensorlab.explore.rearranging import Steps
from tensorlab.explore.strided import Strided

NEARBY = 128  # addresses around the offset whose values are sent, for the sliders to reach
MOST_STEPS = 12


def strides_data(steps: Steps) -> list[StridesStepData]:
    return [_step(code, view) for code, view in steps[-MOST_STEPS:]]


def _most_shown(rank: int) -> list[int]:
    """Cells along each axis."""
    return [8, 16][2 - rank :] if rank <= 2 else ([1] * rank + [2, 3, 5, 6])[-rank:]


def shown_positions(view: Strided) -> list[range]:
    return list(map(range, map(min, view.shape, _most_shown(len(view.shape)))))


def _step(code: str, view: Strided) -> StridesStepData:
    storage = view.storage
    addresses = set(map(view.address, itertools.product(*shown_positions(view))))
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
