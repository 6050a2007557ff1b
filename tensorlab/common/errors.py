"""How tensorlab objects: errors that point into the spec, and notes on specs that run."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

Span = tuple[int, int]  # a slice of the spec's text
SHOWN_WIDTH = 74


class TensorlabError(ValueError):
    """A mistake in a spec, its operands or its options."""

    def __init__(self, message: str, spec: str = "", spans: Iterable[Span] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.spec = spec
        self.spans = tuple(spans)
        self.suggestions: list[str] = []  # repaired specs, best first
        self.unsized: tuple[str, ...] = ()  # labels for which it asks a size

    def at_the_call(self) -> Self:
        """Without tensorlab's own frames, which would push the message off the screen."""
        return self.with_traceback(None)

    def __str__(self) -> str:
        lines = [printable(self.message)]
        if self.spans:
            lines += [f"    {line}" for line in underline(self.spec, self.spans)]
        if self.suggestions:
            cut = (
                x if len(x) <= SHOWN_WIDTH else f"{x[:SHOWN_WIDTH]}…" for x in self.suggestions[:3]
            )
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
    """Something worth knowing about a valid spec. With `warns`, it is probably a mistake."""

    code: str
    message: str
    fix: str | None = None
    warns: bool = False
    spans: tuple[Span, ...] = ()


def check_choice(option: str, given: object, choices: Iterable[object]) -> None:
    if given not in (choices := list(choices)):
        raise TensorlabError(f"{option} is {listing(map(repr, choices), 'or')}, not {given!r}.")


def printable(text: str) -> str:
    """The text with control characters replaced, so that it cannot steer a terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "\ufffd" for char in text)


def underline(text: str, spans: tuple[Span, ...]) -> tuple[str, str]:
    """The text, cut to one line around the first span, and carets to print beneath it."""
    first = max(0, min(spans)[0] - SHOWN_WIDTH // 2) if len(text) > SHOWN_WIDTH else 0
    shown = printable(text[first : first + SHOWN_WIDTH])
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


def listing(items: Iterable[object], last: str = "and") -> str:
    """`listing("ijk")` is "i, j and k"."""
    *rest, final = [str(item) for item in items] or [""]
    return f"{', '.join(rest)} {last} {final}" if rest else final
