"""Notes on an operation that runs. docs/notes.md has an entry for each code."""

from functools import partial

from tensorlab.call.mistakes import mistakes
from tensorlab.call.operation import Operation
from tensorlab.common.errors import Note
from tensorlab.explain.notes.on_sizes import remarks
from tensorlab.explain.notes.on_values import NO_ARRAYS, Arrays, data_notes
from tensorlab.explain.notes.portability import refusals


def all_notes(operation: Operation, known: Arrays = NO_ARRAYS) -> list[Note]:
    """The likely mistakes first, and then whatever else is worth knowing."""
    finders = (mistakes, partial(data_notes, known=known), refusals, remarks)
    notes = [note for finder in finders for note in finder(operation)]
    if operation.lifted:  # whose labels nobody typed, and so nobody swapped
        notes = [*operation.lifted.notes, *(x for x in notes if x.code != "equal-sizes")]
    return sorted(notes, key=lambda note: not note.warns)
