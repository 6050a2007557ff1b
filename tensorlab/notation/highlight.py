"""Where the labels are in a spec that is still being typed, so that each can get its colour."""

import re

from tensorlab.notation.text import MAX_LENGTH, clean, end_of_label

_SPACED_LABELS = re.compile(r"\w \w|\(")
_ROW_VARIABLE = re.compile(r"(?<!\.)\.\.\w+(\.\.)?")
_WORDS_IN_ROWS = re.compile(r"[,*+<]|=(?!>|$)")


def label_spans(text: str, spelling: str | None = None) -> list[tuple[int, int, str]]:
    """Each label as (start, stop, label), with positions in the text exactly as it was given."""
    text = text[:MAX_LENGTH]
    plain = clean(text)
    spelling = spelling or guess_spelling(plain)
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
