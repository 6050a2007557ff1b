"""Read text that may not parse, in each way that its author could have meant it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from tensorlab.notation.names import as_letters
from tensorlab.notation.repair.draft import LETTER, WORD, Draft, Pattern, Style

_ARROW = re.compile(r"<-+|[-=~_]{0,3} ?>+|-+|:?=+|:")
_COMMA = re.compile(r"[,;@&/]|(?<!\.)\.(?!\.)|(?<![0-9]) ?\*(?! ?[0-9])")
_TENSOR = re.compile(rf"(?<!\w)({WORD}) ?\[([^\[\]]*)\]?")
MOST_STRAY = 2  # characters that mean nothing; with more, the text is not a spec at all


class Reading(NamedTuple):
    cost: float
    draft: Draft
    style: Style
    far_fetched: bool = False  # too unlikely to be worth editing its labels as well


def lenient_readings(text: str, has_shapes: bool) -> Iterator[Reading]:
    if len(re.findall(r"[^\w\s,;|()\[\]+*=<>.:@-]", text)) > MOST_STRAY:
        return
    text = re.sub(r"(?<!\.)\.{4,5}(?!\.)", "...", text)
    if "[" in text:
        yield from _as_formula(text)
        return
    if "=>" in text or "|" in text:
        yield from _as_rows(text)
    if "|" not in text and not ("=>" in text and "->" in text):
        yield from _as_arrow(re.sub(r"\.\.\.?", "...", text), has_shapes)


def _axes(text: str, words: bool) -> Pattern:
    """Whatever looks like an axis. A group that was left open is closed."""
    name = f"{WORD}|[0-9]+" if words else f"{LETTER}|[0-9]"
    term = rf"(?:[0-9]{{1,18}} ?\* ?)?(?:{name})(?: ?\* ?[0-9]+)?"
    axis = rf"\.\.\.|\.\.\w+\.\.|\||->|\([^()]*\)?|{term}(?: ?[<=])?(?: ?\+ ?{term})*"
    found = (part.strip() for part in re.findall(axis, text))
    return tuple(part + ")" * (part[0] == "(" and part[-1] != ")") for part in found)


def _as_arrow(text: str, has_shapes: bool) -> Iterator[Reading]:
    if not has_shapes and not _ARROW.search(text) and not _COMMA.search(text):
        return
    *sides, last = _ARROW.split(text)
    left, right = (",".join(sides), last) if sides else (last, None)
    if right is not None and ("<-" in text or (">" not in text and "," in right)):
        left, right = right, left  # the result was written first
    parts = _COMMA.split(left)
    spaced = bool(re.search(r"[\w.)] +[\w.(]|\(", text))
    longest = max(map(len, re.findall(WORD, text)), default=0)
    style = Style("letters", False, ", " if ", " in text else ",", " -> " if " -" in text else "->")

    def draft(parts: list[str], words: bool) -> Draft:
        result = None if right is None else _axes(right, words)
        return Draft(tuple(_axes(part, words) for part in parts), result)

    if spaced or longest > 2:
        wordy = replace(style, spelling="words", words=True, comma=", ", arrow=" -> ")
        yield Reading(0 if spaced else 0.7, draft(parts, True), wordy, far_fetched=not spaced)
    if not spaced or (has_shapes and longest > 1):
        yield Reading(0.3 * spaced, _without_digits(draft(parts, False), text), style)
    if spaced and longest > 1 and "," not in left and " " not in (right or "").strip():
        yield Reading(0.5, draft(left.split(), False), style)  # spaces for commas


def _without_digits(draft: Draft, text: str) -> Draft:
    """A digit is no label, so each becomes a letter."""
    letters = as_letters(dict.fromkeys(re.findall("[0-9]", text)), text)
    *operands, result = (
        tuple(letters.get(axis, axis) for axis in axes)
        for axes in (*draft.operands, draft.result or ())
    )
    return Draft(tuple(operands), None if draft.result is None else result)


def _as_rows(text: str) -> Iterator[Reading]:
    left, arrow, right = text.rpartition("=>" if "=>" in text else "->")
    if not arrow:
        return
    comma, arrow = "; " if " " in text else ";", " => " if " " in text else "=>"
    ways = [(0.0, left, bool(re.search(r"[,*+<]|=(?!>)", text)))]
    if "," in left and ";" not in left:
        ways.append((0.5, left.replace(",", ";"), False))
    for cost, operands, words in ways:
        draft = Draft(tuple(_axes(x, words) for x in operands.split(";")), _axes(right, words))
        yield Reading(cost, draft, Style("rows", words, comma, arrow))


def _as_formula(text: str) -> Iterator[Reading]:
    """Only for a product: a sum of tensors is no slip of the fingers."""
    text = text.replace("][", ",")
    tensors = _TENSOR.findall(text)
    between = re.fullmatch(r"#( ?[:+]?=| ?<-)?([ *@,.]*#)*?( ?-> ?#)?", _TENSOR.sub("#", text))
    if not between:
        return
    if between[1]:
        tensors.append(tensors.pop(0))
    names = [name for name, _ in tensors]
    has_result = bool(between[1] or between[3])
    names += [] if has_result else as_letters("C", [*names, *text]).values()
    comma = ", " if re.search(r", [^\[]{0,40}\]", text) else ","
    style = Style("formula", True, comma, ":=" if ":=" in text else "=", tuple(names))
    for words in (True, False):  # as letters, `A[ij]` is `A[i,j]`
        patterns = tuple(_axes(inside, words) for _, inside in tensors)
        draft = Draft(patterns[:-1], patterns[-1]) if has_result else Draft(patterns, None)
        if draft.operands and (words or not any("," in inside for _, inside in tensors)):
            yield Reading(0 if words else 0.5, draft, style)
