"""The call of `tl.lab` that goes on from a state, for a saved notebook to show."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tensorlab.explore.lab_operation import sizes_in_use
from tensorlab.explore.lab_state import KEYWORDS, Array, State, fresh_state, operand_key, unpacked
from tensorlab.explore.typed_line import input_names
from tensorlab.notation.program.listing import is_program

MOST_CELLS_WRITTEN = 200  # of an array that no variable holds, in the call that reopens a lab


def call_for(state: State) -> str:
    """Python that opens a lab on this state. It names the user's arrays, and does not hold them."""
    said = replace(unpacked(state), sizes=sizes_in_use(state))
    arrays = state.given if said.spec != state.spec and said.names else said.arrays
    by_name = is_program(said.spec) and arrays == state.given and bool(arrays)
    by_name = by_name and [x.name for x in arrays] != input_names(said.spec)
    keys = {x.key: operand_key(place) for place, x in enumerate(arrays)}
    gone = {x.key for x in state.given} - keys.keys()
    edits = {keys.get(key, key): cells for key, cells in state.edits.items() if key not in gone}
    said, usual = replace(said, edits=edits), unpacked(fresh_state(state.spec, arrays))
    fields = {x: getattr(said, x) for x in KEYWORDS if getattr(said, x) != getattr(usual, x)}
    options = {**state.options, **state.extras, **fields}
    sources = list(map(_source, arrays))
    if by_name:
        pairs = (f"{x.name!r}: {source}" for x, source in zip(arrays, sources, strict=True))
        sources = [f"{{{', '.join(pairs)}}}"]
    arguments = [_text(state.spec), *sources]
    arguments += [f"{name}={_literal(value)}" for name, value in options.items()]
    return f"tl.lab({', '.join(arguments)})"


def _text(spec: str) -> str:
    """A program keeps its lines, if it needs no escapes."""
    plain = re.fullmatch(r'[^"\\]*', spec) and spec.replace("\n", "").isprintable()
    return f'"""{spec}"""' if plain and "\n" in spec else repr(spec)


def _source(array: Array) -> str:
    if isinstance(array.value, tuple):
        return repr(array.shape)
    if type(array.value) in (bool, int, float, complex):
        return _literal(array.value)
    if array.variables:
        return array.variables[0]
    if math.prod(array.shape) > MOST_CELLS_WRITTEN or not isinstance(
        array.value, np.ndarray | list
    ):
        return array.name or repr(array.shape)
    values = np.asarray(array.value)
    return f"np.array({_literal(values.tolist())}, {_literal(values.dtype)})"


def _literal(value: object) -> str:
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_literal(x)}" for key, x in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_literal, value))}]"
    if isinstance(value, type | np.dtype):
        return repr(str(np.dtype(value)))
    if isinstance(value, float | complex) and not np.isfinite(value):
        return f"{type(value).__name__}('{value}')"
    return repr(value)
