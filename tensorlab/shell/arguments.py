"""The operands of a command line: files, shapes and settings."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.explore.typed_line import bind_line, read_line
from tensorlab.notation.calls import pasted_call
from tensorlab.notation.parse import readings
from tensorlab.notation.request import is_setting, is_shape, read_options
from tensorlab.notation.shapes import parse_shapes
from tensorlab.notation.text import clean
from tensorlab.shell.array_files import read_arrays

Named = tuple[str, np.ndarray | tuple[int, ...]]  # an array or a shape; a shape's name is empty


def operation_of_arguments(spec: str, arguments: list[str], shapes_allowed: bool) -> Operation:
    call = pasted_call(spec)
    if clean(spec).endswith("-"):
        raise TensorlabError("The spec stops at '-'. Put it in quotes, or your shell takes its >.")
    settings = [x for x in arguments if is_setting(x) and not os.path.exists(x) and ".np" not in x]
    named: list[Named] = []
    for are_shapes, run in groupby((x for x in arguments if x not in settings), _is_of_a_shape):
        if not are_shapes:
            named += [array for argument in run for array in read_arrays(argument)]
        elif shapes_allowed:  # joined, as the user's shell cuts `2 x 3` and `[2, 3]` at the spaces
            named += [("", shape) for shape in parse_shapes(" ".join(run))]
        else:
            raise TensorlabError(f"{next(run)} is a shape, and run needs values: a .npy or .npz.")
    if not named and not shapes_allowed:
        raise TensorlabError("run needs values: a .npy or .npz file for each operand.")
    line = read_line(spec, None, [x for _, x in named], read_options(settings))
    sources = call.operand_sources if call else ()
    if named:
        wanted = readings(line.spec)[0].names if "[" in clean(line.spec) else sources
        named = _by_name(wanted, named) if wanted else named
        operands, names = tuple(x for _, x in named), tuple(_name(name) for name, _ in named)
        line = replace(line, operands=operands, names=names)
    return bind_line(line)


def _by_name(wanted: Sequence[str], given: list[Named]) -> list[Named]:
    """Each wanted name takes the array of that name, and the others fill the gaps in order."""
    spare, matched = dict(enumerate(given)), {}
    for place, name in enumerate(wanted):
        if found := [n for n, (own, _) in spare.items() if own == name]:
            matched[place] = spare.pop(place if place in found else found[0])
    gaps, others = len(wanted) - len(matched), list(spare.values())
    if len(others) != gaps and (gaps or any(name in wanted for name, _ in others)):
        return given  # too many or too few, which binding reports
    return [matched.get(place) or others.pop(0) for place in range(len(wanted))]


def _is_of_a_shape(argument: str) -> bool:
    text = clean(argument)
    return not os.path.isfile(argument) and (is_shape(text) or text in ("x", "X", "*"))


def _name(text: str) -> str | None:
    return text if text.isidentifier() else None
