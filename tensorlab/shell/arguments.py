"""The arguments of a command line: a spec, a program or its file, and operands and settings."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

import numpy as np

from tensorlab.call.bind_call import by_name
from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError
from tensorlab.explore.line_operation import bind_line
from tensorlab.explore.typed_line import input_names, read_line
from tensorlab.notation.calls import pasted_call
from tensorlab.notation.parse import readings
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.request import is_setting, is_shape, read_options
from tensorlab.notation.shapes import parse_shapes
from tensorlab.notation.text import clean
from tensorlab.shell.array_files import PROGRAM, read_arrays, read_program

Named = tuple[str, np.ndarray | tuple[int, ...]]  # an array or a shape; a shape's name is empty


def operation_of_arguments(spec: str, arguments: list[str], shapes_allowed: bool) -> Operation:
    text = spec_text(spec)
    try:
        return _operation(text, arguments, shapes_allowed)
    except TensorlabError as error:  # a line's number counts the empty ones at the top too
        top = "\n" * text[: len(text) - len(text.lstrip())].count("\n")
        error.spec = top + error.spec
        error.spans = tuple((start + len(top), stop + len(top)) for start, stop in error.spans)
        raise


def spec_text(spec: str) -> str:
    return read_program(Path(spec)) if _is_file(spec) else spec


def arrays_and_shapes(arguments: Sequence[str], shapes_allowed: bool = True) -> list[Named]:
    named: list[Named] = []
    for are_shapes, run in groupby(arguments, _is_of_a_shape):
        if not are_shapes:
            named += [array for argument in run for array in read_arrays(argument)]
        elif shapes_allowed:  # joined, as the user's shell cuts `2 x 3` and `[2, 3]` at the spaces
            named += [("", shape) for shape in parse_shapes(" ".join(run))]
        else:
            raise TensorlabError(f"{next(run)} is a shape, and run needs values: a .npy or .npz.")
    return named


def _is_file(spec: str) -> bool:
    """A bare word such as `ij` is a spec, even if a file has that name."""
    named = Path(spec).suffix.lower() in PROGRAM.suffixes and "=" not in spec
    return named or (os.path.exists(spec) and bool(re.search(r"/|\w\.\w", spec)))


def _operation(spec: str, arguments: list[str], shapes_allowed: bool) -> Operation:
    call = pasted_call(spec)
    if clean(spec).endswith("-") and "\n" not in spec and "[" not in spec:
        raise TensorlabError("The spec stops at '-'. Put it in quotes, or your shell takes its >.")
    settings = [x for x in arguments if is_setting(x) and not os.path.exists(x) and ".np" not in x]
    named = arrays_and_shapes([x for x in arguments if x not in settings], shapes_allowed)
    line = read_line(spec, None, [x for _, x in named], read_options(settings))
    sources = call.operand_sources if call else ()
    if not (named or shapes_allowed) and bind_line(line).operands:
        raise TensorlabError("run needs values: a .npy or .npz file for each operand.")
    if named and is_program(line.spec):
        line = replace(line, operands=_inputs(line.spec, named))
    elif named:
        wanted = readings(line.spec)[0].names if "[" in clean(line.spec) else sources
        named = _by_name(wanted, named) if wanted else named
        operands, names = tuple(x for _, x in named), tuple(_name(name) for name, _ in named)
        line = replace(line, operands=operands, names=names)
    return bind_line(line)


def _inputs(program: str, given: list[Named]) -> tuple[object, ...]:
    """By name if any array has an input's name, and then only a shape can stand for another."""
    wanted = input_names(program)
    arrays = {name: x for name, x in given if name}
    if arrays.keys().isdisjoint(wanted):
        return tuple(x for _, x in given)
    if twice := [name for name in wanted if sum(own == name for own, _ in given) > 1]:
        raise TensorlabError(f"Two arrays are called {twice[0]}. Give only one, as in a.npz:x.")
    missing, shapes = [x for x in wanted if x not in arrays], [x for name, x in given if not name]
    if len(shapes) > len(missing):
        raise TensorlabError(f"No input is left for the shape {shapes[len(missing)]}.")
    return tuple(by_name(program, arrays | dict(zip(missing, shapes, strict=False))))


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
