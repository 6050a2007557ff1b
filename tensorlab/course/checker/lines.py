"""The lines of an answer, rewritten before they are marked."""

import re

from tensorlab.common.errors import TensorlabError
from tensorlab.notation.program.syntax import clean_lines, parse_program


def _lines(program: str) -> list[tuple[str, str]]:
    """What each line writes, and its text."""
    text = clean_lines(program)
    return [(x.written.text, text[slice(*x.span)]) for x in parse_program(text)]


def one_to_a_row(program: str) -> str:
    """So that an error shows only its own line, of several that `;` joins."""
    return "\n".join(text for _, text in _lines(program)) if ";" in program else program


def without_sizes(program: str) -> str:
    """An answer takes from its task the sizes that `for` would state."""
    return re.sub(r" +for [^;\n]*", "", program)


def mended(faulty: str, answer: str) -> str | None:
    """The faulty program, with the answer's lines for those that write the same tensors.

    A line with a new name goes in with the next one that has an old name. The result is None if
    the answer is no such repair: if it replaces every line, or ends in a name of its own.
    """
    try:
        old, new = _lines(faulty), _lines(answer)
    except TensorlabError:
        return None
    last = {name: place for place, (name, _) in enumerate(old)}  # `+=` writes a name again
    repairs: dict[str, list[str]] = {}
    waiting: list[str] = []
    for name, text in new:
        waiting.append(text)
        if name in last:
            repairs.setdefault(name, []).extend(waiting)
            waiting = []
    if waiting or not repairs or repairs.keys() == last.keys():
        return None
    lines = []
    for place, (name, text) in enumerate(old):
        lines += repairs[name] * (place == last[name]) if name in repairs else [text]
    return "\n".join(lines)
