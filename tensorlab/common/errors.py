"""How tensorlab objects: errors that point into the spec, and notes on specs that run."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

Span = tuple[int, int]  # a slice of the spec's text
SHOWN_WIDTH = 74


class TensorlabError(ValueError):
    """A mistake in a spec, its operands or its options.

    It is a `ValueError`. Where NumPy raises a `TypeError`, as for a bad `out` or dtype, or a
    `RuntimeError`, as for a bad path, it is one of those too.

    Attributes:
        message: What is wrong.
        spec: The text that it is about.
        spans: The slices of that text that the carets mark.
        suggestions: Up to five repaired specs that fit the real shapes, best first. None is
            offered that only hides a mismatch. The list is empty if no small edit fits, if the
            fault is not in the spec, or if the spec has more than 20,000 characters.
    """

    def __init__(self, message: str, spec: str = "", spans: Iterable[Span] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.spec = spec
        self.spans = tuple(spans)
        self.suggestions: list[str] = []
        self.unsized: tuple[str, ...] = ()  # labels for which it asks a size

    def at_the_call(self) -> Self:
        """Without tensorlab's own frames, which would push the message off the screen."""
        return self.with_traceback(None)

    def __str__(self) -> str:
        lines = [printable(self.message)]
        if self.spans:
            lead = margin(self.spec, self.spans)
            shown, carets = underline(self.spec, self.spans)
            lines += [lead + shown, " " * len(lead) + carets]
        if self.suggestions:
            repairs = (changed_part(self.spec, repair) for repair in self.suggestions[:3])
            cut = (x if len(x) <= SHOWN_WIDTH else f"{x[:SHOWN_WIDTH]}…" for x in repairs)
            lines.append(printable(f"Did you mean {'  or  '.join(cut)} ?"))
        return "\n".join(lines)


class TensorlabTypeError(TensorlabError, TypeError):
    """Where NumPy raises a TypeError, so that code written for it catches this too."""


class TensorlabPathError(TensorlabError, RuntimeError):
    """A contraction path that does not fit, for which NumPy raises a RuntimeError."""


class TensorlabWarning(UserWarning):
    """A spec that runs, but probably does not mean what its author meant."""


@dataclass(frozen=True)
class Note:
    """Something worth knowing about a spec that runs. `e.notes` is a list of these.

    Attributes:
        code: A name that stays the same between versions, such as "unpaired-labels".
        message: What it says.
        fix: A better spec for the same operands, or None.
        warns: Whether this is probably a mistake.
        spans: The slices of the spec that it is about.
    """

    code: str
    message: str
    fix: str | None = None
    warns: bool = False
    spans: tuple[Span, ...] = ()


def check_choice(option: str, given: object, choices: Iterable[object]) -> None:
    if given not in (choices := list(choices)):
        raise TensorlabError(f"{option} is {series(map(repr, choices), 'or')}, not {given!r}.")


def printable(text: str) -> str:
    """The text with control characters replaced, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "\ufffd" for char in text)


def changed_part(text: str, repair: str) -> str:
    """Of a repaired program, only the lines that differ."""
    between = "\n" if "=>" in text + repair else "\n|; *"  # with =>, a ; comes between operands
    old, lines = set(re.split(between, text)), re.split(between, repair)
    if new := [line for line in lines if line not in old]:
        return "; ".join(new)
    gone = old.difference(lines)
    return f"the program without {min(gone)}" if gone else repair


def margin(text: str, spans: tuple[Span, ...]) -> str:
    """What goes before the underlined line: its number, if the text has several."""
    number = text.count("\n", 0, min(spans)[0]) + 1
    return f"{number:>4}  " if "\n" in text else "    "


def underline(text: str, spans: tuple[Span, ...]) -> tuple[str, str]:
    """The text, cut to one line around the first span, and carets to print beneath it."""
    at = min(spans)[0]
    first, end = text.rfind("\n", 0, at) + 1, f"{text}\n".find("\n", min(at, len(text)))
    first = max(first, at - SHOWN_WIDTH // 2) if end - first > SHOWN_WIDTH else first
    shown = printable(text[first : min(first + SHOWN_WIDTH, end)])
    carets = ""
    for position, char in enumerate(shown + " ", first):
        marked = any(start <= position < max(stop, start + 1) for start, stop in spans)
        carets += ("^" if marked else " ") * _columns(char)
    return shown, carets.rstrip()


def _columns(char: str) -> int:
    if unicodedata.combining(char):
        return 0
    return 2 if unicodedata.east_asian_width(char) in "WF" else 1


def count(number: int, one: str, many: str = "") -> str:
    """`count(2, "axis", "axes")` is "2 axes"."""
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def series(items: Iterable[object], last: str = "and") -> str:
    """`series("ijk")` is "i, j and k"."""
    *rest, final = [str(item) for item in items] or [""]
    return f"{', '.join(rest)} {last} {final}" if rest else final
