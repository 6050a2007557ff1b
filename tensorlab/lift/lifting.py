"""From a function, or from pasted code, to its Operation."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.call.stand_ins import Example
from tensorlab.common.errors import Note, count
from tensorlab.lift.axis_notes import axis_notes
from tensorlab.lift.program import operation_of
from tensorlab.lift.python import front
from tensorlab.lift.python.pasted import pasted
from tensorlab.lift.source import refusal, warnings_kept
from tensorlab.lift.terms import Array, upstream
from tensorlab.lift.views import ROUNDING
from tensorlab.notation.spec import checked_shape


def lifted(
    function: Callable[..., object], arguments: Sequence[object], keywords: Mapping[str, object]
) -> Operation:
    with warnings_kept() as warnings:
        result, *others = traced(function, arguments, keywords)
    notes = [*warnings, *axis_notes(result)]
    if others:
        message = f"The code returns {count(len(others) + 1, 'array')}. This program is the first."
        notes.append(Note("first-result", message))
    return operation_of(result, notes)


def lifted_code(
    text: str, variables: Mapping[str, object], given: Mapping[str, object], file: str = ""
) -> Operation:
    """This runs the code. `given` are more variables, among which a tuple is a shape."""
    shapes = {
        name: Example(checked_shape(x), np.dtype(float))
        for name, x in given.items()
        if type(x) is tuple
    }
    code = pasted(text, {**variables, **given, **shapes}, file)
    operation = lifted(code.function, [], code.arguments)
    if not code.made_up or operation.lifted is None:
        return operation
    chosen = ", ".join(f"{name}={x}" for name, x in code.made_up.items())
    note = Note(
        "made-up-size", f"The code does not define all its variables. Made up here: {chosen}."
    )
    notes = (*operation.lifted.notes, note)
    return replace(operation, lifted=replace(operation.lifted, notes=notes))


def traced(
    function: Callable[..., object], arguments: Sequence[object], keywords: Mapping[str, object]
) -> list[Array]:
    """The arrays that the function returns, from the front end for its library."""
    if "torch" in sys.modules:
        from tensorlab.lift.pytorch import front as pytorch
        from tensorlab.lift.pytorch import loops

        if pytorch.is_for_pytorch(function, [*arguments, *keywords.values()]):
            labelled = loops.trace(function, arguments, keywords)
            return labelled or pytorch.trace(function, arguments, keywords)
    results = front.trace(function, arguments, keywords)
    _refuse_rounding([array for result in results for array in upstream(result)])
    return results


def _refuse_rounding(arrays: Sequence[Array]) -> None:
    """Code that is given float16 is only computed more exactly. Other code would change."""
    halves = [array for array in arrays if array.dtype == np.float16]
    if not any(array.kind == "given" for array in halves):
        for array in halves:
            if any(x.kind == "given" for x in upstream(array)):
                raise refusal(ROUNDING, array.place)
