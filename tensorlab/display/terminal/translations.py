"""An operation in words, in other libraries' code and in other spellings."""

from collections.abc import Iterable, Iterator

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.explain.equivalents import equivalents
from tensorlab.explain.facts import spellings
from tensorlab.explain.latex import latex
from tensorlab.explain.sentences import words

LIBRARIES = {"numpy": "NumPy", "torch": "PyTorch"}


def words_view(pen: Pen, operation: Operation) -> Iterator[Block]:
    yield pen.wrap(pen.prose(words(operation)))
    yield from equivalents_view(pen, operation)
    yield _entry("LaTeX", map(Text, latex(operation).splitlines()))
    if operation.spelled:
        yield from spellings_view(pen, operation)


def equivalents_view(pen: Pen, operation: Operation) -> Iterator[Block]:
    codes = {LIBRARIES.get(name, name): code for name, code in equivalents(operation).items()}
    blocks = [_entry(name, map(Text, code.splitlines())) for name, code in codes.items()]
    if all(len(block) == 1 for block in blocks):
        blocks = [[line for block in blocks for line in block]]
    yield from blocks


def latex_view(pen: Pen, operation: Operation) -> Iterator[Block]:
    yield list(map(Text, latex(operation).splitlines()))


def spellings_view(pen: Pen, operation: Operation) -> Iterator[Block]:
    found = spellings(operation).items()
    lines = [line for name, spec in found for line in _entry(name, [pen.spec(spec, name)])]
    yield lines or [Text("No spelling can say this gradient.")]


def _entry(name: str, lines: Iterable[Text]) -> Block:
    """Lines under a name. They are never wrapped or cut, so that they can be copied."""
    return [Text.assemble(quiet(f"{'' if n else name:<9}"), line) for n, line in enumerate(lines)]
