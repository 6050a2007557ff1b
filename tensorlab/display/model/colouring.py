"""One colour for each label, the same in every display, and text in runs that take them."""

import re
from collections.abc import Iterable, Mapping

from tensorlab.call.operation import Operation
from tensorlab.common.errors import Span, TensorlabError
from tensorlab.explain.indices import indices
from tensorlab.explore.typed_line import read_line
from tensorlab.notation.calls import pasted_call
from tensorlab.notation.highlight import label_spans

# After Okabe and Ito's palette for colour-blind readers, darkened or lightened to read as text.
ON_LIGHT = ("#0072b2", "#c85400", "#00855f", "#b0479a", "#8a6d00", "#5b4fc9", "#007f8f", "#b3263e")
ON_DARK = ("#56b4e9", "#ff9147", "#35c99a", "#e793cf", "#e0c341", "#a9a0ff", "#4fd3e0", "#ff8093")


def colour_numbers(labels: Iterable[str]) -> dict[str, int]:
    """Each label's place in the palette. Pass the labels in order of first appearance."""
    return {label: place % len(ON_LIGHT) for place, label in enumerate(dict.fromkeys(labels))}


Colours = Mapping[str, int]
Piece = tuple[str, int | None]  # the text, and its place in the palette if it is a label

# "a" and "A" before a longer word are English, unless that word could follow a label.
_WORD = re.compile(r"(\b[aA] (?!and |or |to |over |moves |innermost|would )[a-z]{3,}|\w+)")


def colours_of(operation: Operation) -> dict[str, int]:
    return colour_numbers(fact.label for fact in indices(operation))


def prose(text: str, colours: Colours) -> list[Piece]:
    """A sentence or a formula."""
    runs: list[Piece] = []
    for part in filter(None, _WORD.split(text)):
        if part not in colours and runs and runs[-1][1] is None:
            part = runs.pop()[0] + part
        runs.append((part, colours.get(part)))
    return runs


def heading(operation: Operation, colours: Colours) -> list[Piece]:
    """The spec, or the last formula where there is none."""
    if operation.spelled is None:
        return prose(str(operation.program.stages[-1]), colours)
    return spec_pieces(operation.spelled.text, operation.spelled.spelling, colours)


def spec_pieces(text: str, spelling: str | None, colours: Colours | None = None) -> list[Piece]:
    """A spec as it was typed. Without `colours`, its labels take them in order."""
    spans = label_spans(text, spelling)
    colours = colours or colour_numbers(dict.fromkeys(label for *_, label in spans))
    runs: list[Piece] = []
    done = 0
    for start, stop, label in spans:
        runs += [(text[done:start], None), (text[start:stop], colours.get(label))]
        done = stop
    return [run for run in (*runs, (text[done:], None)) if run[0]]


def typed_pieces(text: str, spelling: str | None, colours: Colours | None) -> list[Piece]:
    """A typed line. Only the spec in it has labels, and an operation's name has none."""
    try:
        line = read_line(text)
        spec, start = line.spec, line.start
    except TensorlabError:
        call = pasted_call(text)
        spec, start = call.spec if call else text, 0
    start = text.find(spec, start)
    if not spec or start < 0:
        return [(text, None)]
    before, after = text[:start], text[start + len(spec) :]
    return [(before, None), *spec_pieces(spec, spelling, colours), (after, None)]


def underlined(text: str, spans: Iterable[Span]) -> list[tuple[str, None, bool]]:
    """Each letter, and whether a span marks it. A span past the end marks a space there."""
    marked = {n for start, stop in spans for n in range(start, max(stop, start + 1))}
    return [(char, None, n in marked) for n, char in enumerate(text + " ")] if marked else []
