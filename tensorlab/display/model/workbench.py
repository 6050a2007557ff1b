"""The whole workbench as data."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from tensorlab.call.operation import Operation
from tensorlab.common.errors import changed_part
from tensorlab.display.model.colouring import Colours, colours_of, heading, prose
from tensorlab.display.model.panes import Subject, pane_data
from tensorlab.display.model.scene import Scene
from tensorlab.display.model.schema import NoteData, ViewData
from tensorlab.display.model.stage_data import program_data
from tensorlab.display.model.tables import notes_beside_notice
from tensorlab.explain.equivalents import equivalents
from tensorlab.explain.notes.on_values import NO_ARRAYS, Arrays
from tensorlab.explain.sentences import sentence
from tensorlab.explain.titles import title
from tensorlab.explore.edited_operand import Draft

LONGEST_EQUIVALENT = 44  # characters; a longer one explains nothing at a glance


@dataclass(frozen=True)
class Choices:
    """What is open in the workbench."""

    pane: str = "loops"  # "" for none
    gradient: int = 0
    rung: str = ""
    cursor: Mapping[str, int] | None = None
    starts: Mapping[str, int] | None = None  # of the window
    cell: tuple[str | int, ...] = ()  # a program's cursor: a tensor's name, and a position


def workbench(
    operation: Operation,
    drawn: list[Scene],
    choices: Choices,
    panes: Iterable[str],
    every: bool,
    painted: Colours | None = None,
) -> ViewData:
    """With `every`, it holds all gradients and all CUDA rungs, and not just the chosen.

    A line of a program keeps the colours that its labels are `painted` in there.
    """
    colours = {label: (painted or {}).get(label, n) for label, n in colours_of(operation).items()}
    inputs = operation.program.inputs
    gradient, rung = (None, None) if every else (choices.gradient, choices.rung)
    subject = Subject(operation, drawn, colours, gradient, rung, choices.rung)
    sheets = {name: sheet for scene in drawn for name, sheet in scene.sheets.items()}
    return ViewData(
        spec=heading(operation, colours),
        title=title(operation),
        sentence=prose(_unbroken(sentence(operation)), colours),
        same=_in_numpy(operation),
        colours=colours,
        notes=note_data(operation, colours),
        inputs=[buffer.name for buffer in inputs],
        edited={
            buffer.name: x.edited(sheets[buffer.name].positions)
            for buffer, x in zip(inputs, operation.operands, strict=True)
            if isinstance(x, Draft) and buffer.name in sheets
        },
        program=program_data(operation, drawn, colours),
        panes={name: pane_data(name, subject) for name in panes},
    )


def note_data(operation: Operation, colours: Colours, known: Arrays = NO_ARRAYS) -> list[NoteData]:
    notes = []
    for note in notes_beside_notice(operation, known):
        data = NoteData(message=prose(note.message, colours), warns=note.warns, fix=note.fix)
        if note.fix and operation.typed:
            data["change"] = changed_part(operation.typed.text, note.fix)
        notes.append(data)
    return notes


def _unbroken(text: str) -> str:
    """A line can break after the hyphen in `A[i+k-1]`, and not after a minus sign."""
    return re.sub(r"-(?=[^\[\] ]*\])", "−", text)


def _in_numpy(operation: Operation) -> str | None:
    code = equivalents(operation)["numpy"].partition(" = ")[2]
    return code if "\n" not in code and len(code) <= LONGEST_EQUIVALENT else None
