"""The text of a program becomes one syntax tree for each line. Nothing is ever evaluated."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass

from tensorlab.common.errors import Span, TensorlabError
from tensorlab.notation.text import Token, Tokens, end_of_label, plain_characters

MAX_LINES = 5_000
MAX_NESTING = 40  # brackets, calls, signs and powers inside each other
MAX_PARTS = 200  # tensors, labels and numbers on one line, outside the indices

REDUCTIONS = ("sum", "mean", "prod", "max", "min", "logsumexp", "argmax", "argmin")
FLAT_POSITIONS = ("flat_argmax", "flat_argmin")  # over several labels, counted in C order
OVER_LABELS = (*REDUCTIONS, *FLAT_POSITIONS, "softmax", "concat")
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
LEVELS = (
    COMPARISONS,
    ("|",),
    ("&",),
    ("+", "-"),
    ("*", "/", "//", "%"),
)  # loosest first, as Python
ASSIGNMENTS = ("=", "+=", "-=")
_CONTINUES = {*(sign for level in LEVELS for sign in level), "**", *ASSIGNMENTS, "for"}

_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?(?:j\b)?", re.ASCII)
_SYMBOL = re.compile(r"[-+]:?=|:=(?!\])|\*\*|//|[<>=!]=|\.\.\.|[-+*/%<>=&|~()\[\],:;\n]")
_SKIPPED = re.compile(r"(?: |#[^\n]*|\\ *\n)+")
_INSTEAD = {
    "^": "A power is written **.",
    "@": "A product is written with its labels, as in A[i,j] * B[j,k].",
    ".": "Functions need no prefix: write exp, and not np.exp.",
    "and": "Write &, with each comparison in brackets.",
    "or": "Write |, with each comparison in brackets.",
    "not": "Write ~, with the comparison in brackets.",
    "if": "Write where(condition, yes, no).",
}


@dataclass(frozen=True, eq=False)
class Node:
    """One part of a line. Its `kind` is an operator such as "+", or one of these:

    number  2.5        name    x, which later becomes a "label", a "constant" or a "read"
    read    A[i,j]     call    exp(x)
    over    sum[j](x)  ()      an expression in brackets
    group   (h d)      ...     any number of axes
    """

    kind: str
    text: str
    span: Span
    parts: tuple[Node, ...] = ()  # the arguments, or the axes of a read
    labels: tuple[Node, ...] = ()  # in the brackets of sum[j](...)
    slices: tuple[slice, ...] = ()  # of X[1:, ::2][i,j]

    def walk(self) -> Iterator[Node]:
        """The node and all that is inside it, from left to right."""
        waiting = [self]
        while waiting:
            yield (node := waiting.pop())
            waiting += reversed((*node.labels, *node.parts))


@dataclass(frozen=True)
class Statement:
    target: Node  # a read, or a call of pad around one
    sign: str  # one of ASSIGNMENTS
    value: Node
    sizes: dict[str, int]  # from `for i < 5`
    span: Span

    @property
    def adds(self) -> bool:
        return self.sign != "="

    @property
    def written(self) -> Node:
        return self.target.parts[0] if self.target.kind == "call" else self.target


def clean_lines(text: str) -> str:
    """The text with plain characters and no common indent. It keeps its lines and comments."""
    lines = plain_characters(text).expandtabs(4).splitlines()
    text = "\n".join(re.sub(r"\s", " ", line).rstrip() for line in lines)
    text = text.strip("' \n") if text.strip()[:1] == "'" == text[-1:] else text
    return textwrap.dedent(text).strip()


def parse_program(text: str) -> tuple[Statement, ...]:
    """`text` is clean."""
    parser, statements = _Parser(text), list[Statement]()
    while not parser.take("end"):
        if not parser.take("\n", ";"):
            statements.append(parser.statement())
            if len(statements) > MAX_LINES:
                raise TensorlabError(f"A program has at most {MAX_LINES:,} lines.")
    if not statements:
        raise TensorlabError("A program needs a line, such as y[i] = W[i,j] * x[j] + b[i].")
    return tuple(statements)


def _tokens(text: str) -> list[Token]:
    """A line goes on inside brackets, and where an operator ends it or begins the next."""
    tokens: list[Token] = []
    start = depth = 0
    while start < len(text):
        if skipped := _SKIPPED.match(text, start):
            start = skipped.end()
            continue
        token = _token(text, start)
        start = token.span[1]
        depth = max(depth + (token.kind in ("(", "[")) - (token.kind in (")", "]")), 0)
        last = tokens[-1].kind if tokens else "\n"
        if token.kind == "\n" and (depth or last in (*_CONTINUES, "\n")):
            continue
        if token.kind in _CONTINUES and tokens and last == "\n":
            tokens.pop()
        tokens.append(token)
    return [*tokens, Token("end", "", (start, start))]


def _token(text: str, start: int) -> Token:
    if number := _NUMBER.match(text, start):
        return Token("number", number[0], number.span())
    if symbol := _SYMBOL.match(text, start):
        kind = symbol[0].replace(":=", "=")
        return Token(kind, symbol[0], symbol.span())
    stop = end_of_label(text, start, words=True)
    word, span = text[start : stop or start + 1], (start, stop or start + 1)
    if stop is None or word in _INSTEAD:
        message = f"{word!r} has no meaning in a program. {_INSTEAD.get(word, '')}"
        raise TensorlabError(message.strip(), text, [span])
    return Token("for" if word == "for" else "name", word, span)


class _Parser(Tokens):
    """Recursive descent, with one method for each rule of the grammar."""

    def __init__(self, text: str) -> None:
        self.text, self.tokens, self.position = text, _tokens(text), 0
        self.nesting = self.parts = 0

    def statement(self) -> Statement:
        first, self.parts = self.next, 0
        target = self.atom() if first.kind == "name" else None
        sign = target and self.take(*ASSIGNMENTS)
        if not target or not sign:
            raise self.error("A line names its result first, as in y[i] = W[i,j] * x[j].")
        padded = target.kind == "call" and target.text == "pad" and len(target.parts) == 1
        written = target.parts[0] if padded and sign.kind != "=" else target
        if written.kind not in ("name", "read") or written.slices:
            raise self.error("The left side is one tensor, as in y[i].", target.span)
        value, sizes = self.expression(), dict[str, int]()
        while self.take("," if sizes else "for"):
            label = self.expect("name", "a label, as in: for i < 5")
            self.expect("<", "'<', as in: for i < 5")
            sizes[label.text] = self.whole_number()
        if self.next.kind not in ("\n", ";", "end"):
            follows = self.next.kind in ("name", "number", "(")
            hint = "an operator, such as *," if follows else "the end of the line"
            raise self.error(f"Expected {hint} here, but found '{self.next.text}'.")
        return Statement(target, sign.kind, value, sizes, self.since(first))

    def expression(self, level: int = 0) -> Node:
        if level == len(LEVELS):
            return self.signed()
        left, last = self.expression(level + 1), None
        while sign := self.take(*LEVELS[level]):
            right = self.expression(level + 1)
            if last and sign.kind in COMPARISONS:  # 0 <= i < n
                left = _joined("&", left, _joined(sign.kind, last, right))
            else:
                left = _joined(sign.kind, left, right)
            last = right
        return left

    def signed(self) -> Node:
        first, self.nesting = self.next, self.nesting + 1
        if self.nesting > MAX_NESTING:
            raise self.error(f"A line can nest {MAX_NESTING} deep. Give a part a line of its own.")
        if self.take("-", "+", "~"):
            node = self.signed()
            if first.kind != "+":
                node = Node(
                    "negative" if first.kind == "-" else "~", "", self.since(first), (node,)
                )
        else:
            node = self.atom()
            node = _joined("**", node, self.signed()) if self.take("**") else node
        self.nesting -= 1
        return node

    def atom(self) -> Node:
        first, self.parts = self.next, self.parts + 1
        if self.parts > MAX_PARTS:
            raise self.error(f"A line has at most {MAX_PARTS} parts. Add the rest with +=.")
        if self.take("number", "..."):
            return Node(first.kind, first.text, first.span)
        if self.take("("):
            return self.bracketed(first)
        name = self.expect("name", "a tensor, a number or '('").text
        slices = self.slices()
        axes = self.indices() if self.take("[") else None
        if axes is None and slices:
            raise self.error("Labels follow a slice, as in X[1:, ::2][i,j].")
        if not self.take("("):
            return Node(
                "name" if axes is None else "read", name, self.since(first), axes or (), (), slices
            )
        arguments = self.listed(")")
        kind = "call" if axes is None else "over"
        return Node(kind, name, self.since(first), arguments, axes or ())

    def bracketed(self, opening: Token) -> Node:
        """An expression, or a group of labels such as (h d)."""
        parts = [self.expression()]
        while parts[0].kind == "name" and (label := self.take("name")):
            parts.append(Node("name", label.text, label.span))
        self.closing(")", opening)
        return Node("group" if parts[1:] else "()", "", self.since(opening), tuple(parts))

    def indices(self) -> tuple[Node, ...]:
        outside, self.parts = self.parts, 0
        axes, self.parts = self.listed("]"), outside
        return axes

    def listed(self, closing: str) -> tuple[Node, ...]:
        opening, items = self.tokens[self.position - 1], []
        while self.next.kind != closing:
            items.append(self.expression())
            if not self.take(","):
                break
        self.closing(closing, opening)
        return tuple(items)

    def closing(self, kind: str, opening: Token) -> None:
        if self.next.kind in ("end", ";", *ASSIGNMENTS):
            raise self.error(f"This '{opening.text}' is never closed.", opening.span)
        if self.next.kind == ":":
            raise self.error("A slice has brackets of its own, before the labels: X[1:, :][i,j].")
        self.expect(kind, f"an operator, ',' or '{kind}'")

    def slices(self) -> tuple[slice, ...]:
        """`[1:, ::2]`, if that comes next."""
        ahead = (token.kind for token in self.tokens[self.position : self.position + 4])
        if not re.match(r"\[-?(number)?:", "".join(ahead)):
            return ()
        slices: list[slice] = []
        while self.take("," if slices else "["):
            first, ends = self.next, [self.end_of_slice()]
            while len(ends) < 3 and self.take(":"):
                ends.append(self.end_of_slice())
            if len(ends) == 1 or ends[2:] == [0]:
                message = "Only slices go in these brackets, and labels after them: X[1:, :][i,j]."
                raise self.error("A slice's step cannot be 0." if ends[1:] else message, first.span)
            slices.append(slice(*ends))
        self.expect("]", "',' or ']'")
        return tuple(slices)

    def end_of_slice(self) -> int | None:
        if self.take("-"):
            return -self.whole_number()
        return self.whole_number() if self.next.kind == "number" else None

    def whole_number(self) -> int:
        token = self.expect("number", "a whole number")
        if not token.text.isdecimal() or len(token.text) > 18:
            raise self.error("Expected a whole number here, of at most 18 digits.", token.span)
        return int(token.text)


def _joined(sign: str, left: Node, right: Node) -> Node:
    return Node(sign, "", (left.span[0], right.span[1]), (left, right))
