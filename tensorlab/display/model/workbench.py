"""The whole workbench as data."""

import re
from collections.abc import Iterable, Mapping, Sequence

from tensorlab.call.operation import Operation
from tensorlab.display.model.colouring import colours_of, heading, notes_beside_notice, prose
from tensorlab.display.model.panes import PANES, Subject, or_refusal
from tensorlab.display.model.scene import Scene, scenes
from tensorlab.display.model.stage_data import Data, program_data
from tensorlab.display.model.window import choose_window
from tensorlab.explain.equivalents import equivalents
from tensorlab.explain.indices import indices
from tensorlab.explain.locality import with_loop_order
from tensorlab.explain.sentences import sentence
from tensorlab.explain.titles import title
from tensorlab.explore.edited_operand import Draft
from tensorlab.ir.regions import cell_at

LONGEST_SUM = 90  # characters
LONGEST_EQUIVALENT = 44  # characters; a longer one explains nothing at a glance


def view(
    operation: Operation,
    panes: Iterable[str] = tuple(PANES),
    *,
    loop_order: Sequence[str] = (),
    starts: Mapping[str, int] | None = None,
    gradient: int | None = None,
    rung: str | None = None,
    traced: str = "",
    static: bool = False,
) -> Data:
    """With `gradient` and `rung`, only that gradient and that rung of the CUDA ladder are made.

    With `static`, the opening cell's sum is spelled out, for a page whose scripts are stripped.
    """
    stepped = with_loop_order(operation, loop_order) if loop_order else operation
    window, colours = choose_window(operation.program, starts), colours_of(operation)
    drawn = scenes(stepped, window)
    program = program_data(stepped, drawn, colours)
    last, result = program["scenes"][-1], operation.nest.result
    positions = last["sheets"][result.buffer.name]["positions"]
    opening = cell_at(result, last["opening"]) if last["opening"] else None
    subject = Subject(
        operation, stepped, window, colours, positions, opening, gradient, rung, traced
    )
    return {
        "spec": heading(operation, colours),
        "title": title(operation),
        "sentence": prose(_unbroken(sentence(operation)), colours),
        "same": _in_numpy(operation),
        "indices": [fact._asdict() for fact in indices(operation)],
        "colours": colours,
        "notes": [
            {"message": prose(note.message, colours), "warns": note.warns, "fix": note.fix}
            for note in notes_beside_notice(operation)
        ],
        "inputs": [buffer.name for buffer in operation.program.inputs],
        "edited": {
            buffer.name: x.edited(last["sheets"][buffer.name]["positions"])
            for buffer, x in zip(operation.program.inputs, operation.operands, strict=True)
            if isinstance(x, Draft) and buffer.name in last["sheets"]
        },
        "program": program,
        "sum": _opening_sum(drawn[-1]) if static else "",
        "panes": {name: or_refusal(PANES[name], subject) for name in panes},
    }


def _opening_sum(scene: Scene) -> str:
    if (point := scene.opening_point()) is None:
        return ""
    spelled, place = scene.sum_at(point)
    return "".join((*spelled.around(place, LONGEST_SUM), spelled.total, spelled.remark))


def _unbroken(text: str) -> str:
    """A line can break after the hyphen in `A[i+k-1]`, and not after a minus sign."""
    return re.sub(r"-(?=[^\[\] ]*\])", "−", text)


def _in_numpy(operation: Operation) -> str | None:
    code = equivalents(operation)["numpy"].partition(" = ")[2]
    return code if "\n" not in code and len(code) <= LONGEST_EQUIVALENT else None
