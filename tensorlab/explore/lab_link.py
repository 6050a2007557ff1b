"""The lab's state as the fragment of a URL, such as `v=1&spec=ij,jk-%3Eik&pane=gpu`.

A link comes from a stranger, so it holds only text, JSON and the bytes of numbers.
"""

import base64
import functools
import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import replace
from itertools import starmap
from typing import Any
from urllib.parse import parse_qsl, urlencode

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.explore.lab_state import Array, State
from tensorlab.ir.layout import Layout
from tensorlab.runtime.arrays import as_operand
from tensorlab.tensor.tensor import Tensor

VERSION = 1  # rises with any change that an older page would misread
TEXTS = ("spec", "shapes", "reduce", "combine", "pane", "rung")
JSON = (
    *("sizes", "insisted", "options", "extras", "names", "layouts", "loop_order", "fuse"),
    *("starts", "gradient", "cursor", "cell"),
)
MOST_BYTES = 1 << 20  # of one array's values; a larger one goes as its shape
MOST_PACKED = 1_500_000  # characters of all the values; Chromium opens no address over 2 MB
MOST_SPAN = 64 << 20  # bytes of the buffer that it is a view of
BLANK = State()
NEWER = "This link is from a newer tensorlab than this page has."
DAMAGED = "This link is damaged. Perhaps a part of it was cut off when it was copied."


def link_to(state: State) -> str:
    """All of the state that differs from a blank one, but the backend."""
    arrays = [*(carried := _carried(state))]
    values = {x: getattr(state, x) for x in (*TEXTS, *JSON)}
    values = {x: value for x, value in values.items() if value != getattr(BLANK, x)}
    if state.edits:
        values["edits"] = {key: [*cells.items()] for key, cells in state.edits.items()}
    if arrays:
        values["given"] = len(state.given)
        values["arrays"] = [arrays.index(x) for x in state.arrays]
    pairs = {x: value if x in TEXTS else _json(value) for x, value in values.items()}
    return "&".join([_query({"v": VERSION, **pairs}), *starmap(_array_query, carried.items())])


def keeps_values(state: State) -> bool:
    """Whether a link holds the values of all the arrays."""
    return all(isinstance(x.value, tuple) or y is not None for x, y in _carried(state).items())


def linked_state(link: str) -> State:
    """Fields that this version does not know are passed over."""
    pairs = parse_qsl(link, keep_blank_values=True)
    texts = dict(pairs)
    version = texts.get("v", "1" if "spec" in texts or not link else "")
    if version != str(VERSION):
        raise TensorlabError(NEWER if re.fullmatch("[1-9][0-9]*", version) else DAMAGED)
    try:
        state = State(**{x: texts[x] for x in TEXTS if x in texts})  # type: ignore[arg-type]
        state = replace(state, **{x: _field(x, texts[x]) for x in JSON if x in texts})
        arrays = [_array(**json.loads(text)) for name, text in pairs if name == "array"]
        return replace(
            state,
            given=tuple(arrays[n] for n in range(int(texts.get("given", 0)))),
            arrays=tuple(arrays[n] for n in json.loads(texts.get("arrays", "[]"))),
            edits={
                key: {tuple(map(int, cell)): _number(value) for cell, value in cells}
                for key, cells in dict(json.loads(texts.get("edits", "{}"))).items()
            },
        )
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, zlib.error):
        raise TensorlabError(DAMAGED) from None


def _query(pairs: Mapping[str, object]) -> str:
    return urlencode(pairs, safe=",:/=", errors="replace")


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=_plain)


def _plain(value: object) -> object:
    if isinstance(value, frozenset):
        return sorted(value)
    if isinstance(value, np.generic):
        return value.item()
    return str(np.dtype(value) if isinstance(value, type) else value)


def _field(name: str, text: str) -> Any:
    """Of the same type as in a blank state."""
    value, kind = json.loads(text), type(getattr(BLANK, name))
    if type(value) is not (list if kind in (tuple, frozenset) else kind):
        raise TypeError(name)
    if kind in (tuple, frozenset) and not all(isinstance(x, str | None) for x in value):
        raise TypeError(name)
    json.dumps(value, allow_nan=False)  # which the page could not read
    return kind(value)


def _number(value: object) -> bool | int | float | complex:
    return value if isinstance(value, int | float) else complex(str(value))


def _on_host(value: object) -> np.ndarray | None:
    """The array, if it can go into a link."""
    array = None if isinstance(value, tuple) else as_operand(value)
    if not isinstance(array, np.ndarray) or array.dtype.kind not in "biufc":
        return None
    span = Layout(array.shape, array.strides).span
    whole = not any(stride % array.itemsize for stride in array.strides)
    return array if whole and array.nbytes <= MOST_BYTES and span <= MOST_SPAN else None


def _carried(state: State) -> dict[Array, np.ndarray | None]:
    """Each array, with its values for as long as the link has room for them."""
    carried, room = {}, MOST_PACKED
    for array in dict.fromkeys((*state.given, *state.arrays)):
        values = _on_host(array.value)
        size = 0 if values is None else len(_packed(values.tobytes()))
        carried[array], room = (values, room - size) if size <= room else (None, room)
    return carried


def _array_query(array: Array, values: np.ndarray | None) -> str:
    fields: dict[str, object] = {"key": array.key, "name": array.name, "shape": array.shape}
    fields["variables"] = array.variables
    if type(array.value) in (bool, int, float, complex):  # which has no dtype of its own
        fields["number"] = array.value
    elif values is not None:
        fields["dtype"], fields["cells"] = values.dtype.str, _packed(values.tobytes())
        fields["strides"] = Layout.in_bytes(values.shape, values.strides, values.itemsize).strides
        if isinstance(array.value, Tensor):
            fields["tensor"] = array.value.name, array.value.row_ranks
    return _query({"array": _json(fields)})


@functools.lru_cache(maxsize=32)
def _packed(cells: bytes) -> str:
    return base64.urlsafe_b64encode(zlib.compress(cells)).decode()


def _array(key: str, name: str, shape: list[int], variables: list[str], **values: Any) -> Array:
    value: object = tuple(map(int, shape))
    if "number" in values:
        value = _number(values["number"])
    elif values:
        dtype, layout = np.dtype(values["dtype"]), Layout(tuple(shape), tuple(values["strides"]))
        if dtype.kind not in "biufc" or layout.span * dtype.itemsize > MOST_SPAN + dtype.itemsize:
            raise ValueError(key)
        packed = base64.urlsafe_b64decode(values["cells"])
        cells = np.frombuffer(zlib.decompressobj().decompress(packed, MOST_BYTES), dtype)
        value = array = layout.view(np.zeros(layout.span, dtype))
        array[...] = cells.reshape(shape)
        if "tensor" in values:
            own_name, rows = values["tensor"]
            value = Tensor(array, rows and tuple(map(int, rows)), own_name and str(own_name))
    return Array(str(key), value, str(name), tuple(map(str, variables)))
