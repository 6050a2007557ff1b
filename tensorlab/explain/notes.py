"""Notes on an operation that runs."""

from tensorlab.core.errors import Note
from tensorlab.explain.operation import Operation


def likely_mistakes(operation: Operation) -> list[Note]:
    """What `tl.einsum` warns about. Finding these reads no data."""
    return [note for note in all_notes(operation) if note.warns]


def all_notes(operation: Operation) -> list[Note]:
    return list(operation.binding.notes) if operation.binding else []
