"""Where the labels are in a spec that is still being typed, so that each can get its colour."""

import re
from collections.abc import Iterator

from tensorlab.common.syntax import IN_NAME
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.text import MAX_LENGTH, clean, end_of_label

_SPACED_LABELS = re.compile(r"\w \w|\(")
_ROW_VARIABLE = re.compile(r"(?<!\.)\.\.\w+(\.\.)?")
_WORDS_IN_ROWS = re.compile(r"[,*+<]|=(?!>|$)")
_PROGRAM_TOKEN = re.compile(
    rf"#.*|\d[\d.]*(?:[eE][-+]?\d+)?|(?P<name>{IN_NAME}+)(?P<opens> *[\[(])?|\S|\n"
)
_OPERATORS = set("-+*/%<>=&|\\")


def label_spans(text: str, spelling: str | None = None) -> list[tuple[int, int, str]]:
    """Each label as (start, stop, label), with positions in the text exactly as it was given."""
    text = text[:MAX_LENGTH]
    plain = clean(text)
    spelling = spelling or ("program" if is_program(text) else guess_spelling(plain))
    if spelling == "program":
        return [span for line in _statements(text) for span in _labels_on(line)]
    rows = spelling == "rows"
    words = bool(_WORDS_IN_ROWS.search(plain)) if rows else spelling != "letters"
    if rows:
        text = _ROW_VARIABLE.sub(lambda found: " " * len(found[0]), text)
    spans: list[tuple[int, int, str]] = []
    wanted, start = spelling != "formula", 0
    while start < len(text):
        stop = end_of_label(text, start, words)
        if stop is None:
            if spelling == "formula" and text[start] in "[]［］":
                wanted = text[start] in "[［"
        elif wanted and not (rows and text[start:stop] == "_"):
            spans.append((start, stop, text[start:stop]))
        start = stop or start + 1
    return spans


def guess_spelling(plain: str) -> str:
    """The spelling that a clean, and perhaps unfinished, spec is heading for."""
    if "=>" in plain or ";" in plain or "|" in plain:
        return "rows"
    if "[" in plain:
        return "formula"
    return "words" if _SPACED_LABELS.search(plain) else "letters"


def _statements(text: str) -> Iterator[list[re.Match[str]]]:
    """The tokens of each line. One goes on inside brackets, and across an operator."""
    tokens = [x for x in _PROGRAM_TOKEN.finditer(text) if x[0][0] != "#"]
    first = depth = 0
    for n, token in enumerate(tokens):
        depth = max(0, depth + (token[0][-1] in "[(") - (token[0] in ("]", ")")))
        joined = any(x[0] in _OPERATORS for x in tokens[max(n - 1, 0) : n + 2])
        if token[0] == ";" or (token[0] == "\n" and not (depth or joined)):
            yield tokens[first:n]
            first, depth = n, 0
    yield tokens[first:]


def _labels_on(line: list[re.Match[str]]) -> list[tuple[int, int, str]]:
    """A bare name is a label if the line has it between square brackets, or after `for`."""
    labels, depth = set[str](), 0
    for token in line:
        if token["name"] and depth and not token["opens"]:
            labels.add(token[0])
        depth = max(0, depth + (token[0][-1] == "[" or token[0] == "for") - (token[0] == "]"))
    return [(*token.span(), token[0]) for token in line if token[0] in labels]
