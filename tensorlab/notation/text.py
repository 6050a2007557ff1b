"""A spec as typed or pasted becomes clean text, and clean text becomes tokens."""

import re
import unicodedata
from typing import NamedTuple

from tensorlab.common.errors import Span, TensorlabError

MAX_LENGTH = 100_000
NO_SUBTRACTION = (
    "An index can add and multiply by positive whole numbers, but not subtract. For a centred "
    "window such as x[i+k-1], padded with zeros, write i=+k; k => i. For x[i-k] * w[k], pass "
    "w[::-1] to i+k,k->i."
)
_PLAIN = str.maketrans(
    {"→": "->", "⟶": "->", "⇒": "=>", "⟹": "=>", "…": "...", "×": "*", "·": "*", "、": ","}
    | {"≤": "<=", "≥": ">=", "≠": "!="}
    | dict.fromkeys("–—−‐‑", "-")
    | dict.fromkeys('‘’“”„«»`"', "'")
    | dict.fromkeys("\ufeff\u200b\u2060", "")
    | {chr(0xFF00 + ord(char) - 0x20): char for char in ",;|()[]+*=<>-.:0123456789"}  # full-width
)
_DIGIT, _NUMBER = re.compile("[0-9]"), re.compile("[0-9]{1,18}")
_SYMBOL = re.compile(r"- ?>|=>|:=|\.\.\.|\.\.|[,;|()\[\]+*=<]")


class Token(NamedTuple):
    kind: str  # "label", "number", "end", or the symbol itself
    text: str
    span: Span


def clean(text: str) -> str:
    """The spec with plain arrows, dots, commas and spaces, and no quotes around it."""
    text = " ".join(plain_characters(text).split())
    return text.strip("' ") if text[:1] == "'" == text[-1:] else text


def plain_characters(text: str) -> str:
    if not isinstance(text, str):
        raise TensorlabError(f"A spec is a string such as 'ij,jk->ik', not {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise TensorlabError(f"A spec has at most {MAX_LENGTH:,} characters, not {len(text):,}.")
    return text.translate(_PLAIN)


def edited(text: str, *changes: tuple[Span, str]) -> str:
    """With each span replaced."""
    for (start, stop), new in sorted(changes, reverse=True):
        text = text[:start] + new + text[stop:]
    return text


def end_of_label(text: str, start: int, words: bool) -> int | None:
    """Where the label that begins at `start` ends, if one begins there."""
    if not (text[start].isalpha() or text[start] == "_"):
        return None
    stop = start + 1
    while stop < len(text) and (
        unicodedata.category(text[stop]).startswith("M")  # an accent belongs to its letter
        or (words and (text[stop].isalnum() or text[stop] == "_"))
    ):
        stop += 1
    return stop


class Tokens:
    """The tokens of a clean spec. With `words`, a label can be longer than one letter.

    With `digits`, a digit such as 2 is the label `_2`. With `symbols`, so is anything beyond ASCII.
    """

    def __init__(self, text: str, words: bool, digits: bool = False, symbols: bool = False) -> None:
        self.text, self.digits, self.symbols = text, digits, symbols
        self.position = 0
        self.tokens: list[Token] = []
        start = 0
        while start < len(text):
            if text[start] == " ":
                start += 1
            else:
                self.tokens.append(self._read(start, words))
                start = self.tokens[-1].span[1]
        self.tokens.append(Token("end", "", (start, start)))

    def _read(self, start: int, words: bool) -> Token:
        text, stop = self.text, start + 1
        if self.digits and _DIGIT.match(text, start):
            return Token("label", f"_{text[start]}", (start, stop))
        if self.symbols and (text[start].isalpha() or not text[start].isascii()):
            return Token("label", text[start], (start, stop))
        if symbol := _SYMBOL.match(text, start):
            return Token(symbol[0].replace(" ", ""), symbol[0], symbol.span())
        if number := (_NUMBER if words else _DIGIT).match(text, start):
            return Token("number", number[0], number.span())
        if text[start] == "-" and re.search("- ?>|=>", text):  # so this is no broken arrow
            raise TensorlabError(
                f"'-' has no meaning here. {NO_SUBTRACTION}", text, [(start, stop)]
            )
        if end := end_of_label(text, start, words):
            return Token("label", text[start:end], (start, end))
        hint = {"-": " An arrow is '->'.", ">": " An arrow is '->'.", ".": " Write '...'."}
        message = f"{text[start]!r} has no meaning in a spec.{hint.get(text[start], '')}"
        raise TensorlabError(message, text, [(start, stop)])

    @property
    def next(self) -> Token:
        return self.tokens[self.position]

    def take(self, *kinds: str) -> Token | None:
        """The next token, consumed, if it is of one of these kinds."""
        token = self.next
        if token.kind not in kinds:
            return None
        self.position += token.kind != "end"
        return token

    def expect(self, kind: str, what: str) -> Token:
        if token := self.take(kind):
            return token
        found = f"found '{self.next.text}'" if self.next.text else "the spec ends"
        raise self.error(f"Expected {what} here, but {found}.")

    def since(self, first: Token) -> Span:
        """The text from `first` to the last token consumed."""
        stop = self.tokens[self.position - 1].span[1] if self.position else 0
        return first.span[0], max(first.span[0], stop)

    def error(self, message: str, span: Span | None = None) -> TensorlabError:
        return TensorlabError(message, self.text, [span or self.next.span])
