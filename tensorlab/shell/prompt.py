"""What happens on every key: colours in the line, the bottom line, and completion."""

import functools
import re
import textwrap
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from IPython.terminal.prompts import Prompts
from prompt_toolkit import PromptSession
from prompt_toolkit.application import get_app
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.lexers import Lexer
from prompt_toolkit.styles import Style, merge_styles
from pygments.token import Token  # type: ignore[import-untyped, unused-ignore]
from rich.text import Text

from tensorlab.call.mistakes import likely_mistakes
from tensorlab.common.errors import TensorlabError, changed_part, printable
from tensorlab.common.syntax import names_in
from tensorlab.display.model.colouring import colour_numbers
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.display.terminal.theme import prompt_colours
from tensorlab.explain.indices import indices
from tensorlab.explain.titles import title
from tensorlab.explore.gallery import named_operation
from tensorlab.notation.highlight import label_spans
from tensorlab.notation.program.listing import is_program
from tensorlab.notation.request import read_request
from tensorlab.shell.chain import Reading
from tensorlab.shell.commands import COMMANDS, TABLE
from tensorlab.shell.entering import understood
from tensorlab.shell.lines import command_line
from tensorlab.shell.practice import is_waiting, next_steps
from tensorlab.shell.prompt_lines import NeedsEnter
from tensorlab.shell.session import Session

FIRST_HINT = "Try bij,bjk->bik, or examples, exercise or help"
NEXT_HINT = "Next: grad, cuda, run cpu, step, memory, cost, exercise, help"
PROGRAM_HINT = "Next: another line, open, cell, grad, cost, lines, edit, save, help"
LINE_HINT = "One line is open. Next: back, cell, step, grad, open, help"
MOST_LINES = 3  # at the bottom

Colours = tuple[tuple[int, int, int], ...]  # start, stop and colour


class Preview(NamedTuple):
    """What a line would mean, if it were entered now."""

    words: str = ""
    style: str = "class:hint"
    colours: Colours | None = None  # None for Python
    repair: str = ""


def preview(session: Session, line: str) -> Preview:
    if not line.strip():
        return Preview(next_steps(session) or _hint(session))
    if (entered := command_line(line, session.variables, session.chain.written)) is None:
        meant = is_waiting(session) and re.match(r"[-(\[ ]*\d", line)
        return Preview("This is Python. To have it checked, put answer before it." if meant else "")
    name, text = [*entered.split(maxsplit=1), ""][:2]
    command = COMMANDS[name.lower()]
    if command.name == "answer" and re.search(r"[-=]>|\[[^\W\d]", text):  # coloured, but not judged
        start = line.rfind(text)
        return Preview("Enter checks it", colours=_colours(text, None, [], start))
    if command.name != "einsum" or not text:
        usage = f"{command.name} {command.arguments}".strip()
        return Preview(f"{usage}: {command.summary}", colours=())
    if "\n" in text and is_program(line):  # a block, with its indents as they stand
        return _preview_spec(session, line, 0)
    skipped = len(name) if entered in line else 0  # a bare spec has no command before it
    return _preview_spec(session, text, line.find(text, len(line) - len(line.lstrip()) + skipped))


def _hint(session: Session) -> str:
    if session.outer:
        return LINE_HINT
    if session.current and session.current.typed:
        return PROGRAM_HINT
    return NEXT_HINT if session.current else FIRST_HINT


def _preview_spec(session: Session, text: str, start: int) -> Preview:
    spec, spelling, labels, repair = text, None, [], ""
    try:
        request = read_request(text, session.variables)
        spec, start = request.spec, start + request.start
        spec = "" if named_operation(text) or spec not in text else spec  # no labels to colour
        operation = understood(text, Reading(session.chain, session.variables, True)).operation
        result = operation.program.result
        spelling = operation.spelled.spelling if operation.spelled else None
        labels = [fact.label for fact in indices(operation)]
        notes = likely_mistakes(operation)
        remark = notes[0].message if notes else title(operation) or ""
        words = f"{result.name} has shape {result.shape}   {remark}"
        style = "class:warning" if notes else ""
    except TensorlabError as error:
        fixes = [changed_part(error.spec, fix) for fix in error.suggestions[:1]]
        repair = f"Did you mean {fixes[0]}" if fixes else ""
        words, style = error.message, "class:error"
        if is_program(spec) or session.chain.written.intersection(names_in(spec)):
            labels = _labels_in_hand(session)
    except NeedsEnter as code:
        words, style = f"Enter evaluates {code}", "class:hint"
    return Preview(words, style, _colours(spec, spelling, labels, start), repair)


def _labels_in_hand(session: Session) -> list[str]:
    """An unfinished line keeps the colours of the program that it goes on with."""
    current = session.outer or session.current
    return [fact.label for fact in indices(current)] if session.entered and current else []


def _colours(spec: str, spelling: str | None, labels: list[str], start: int) -> Colours:
    spans = label_spans(spec, spelling)
    numbers = colour_numbers(dict.fromkeys([*labels, *(label for *_, label in spans)]))
    return tuple((start + a, start + b, numbers[label]) for a, b, label in spans)


def welcome(pen: Pen, _: None) -> Iterator[Block]:
    spec = Pen(pen.width, "bijk").spec("bij,bjk->bik")
    yield pen.wrap(
        Text.assemble(("tensorlab", "bold"), quiet("  Type a spec such as "), spec)
        + quiet(", or Python, or help.")
    )


class Marks(Prompts):
    """`tl>` before a line, and dots before the next lines of a block."""

    def in_prompt_tokens(self) -> list[Any]:
        return [(Token.Tl, "tl> ")]

    def continuation_prompt_tokens(self, *args: Any, **kwargs: Any) -> list[Any]:
        return [(Token.Tl, "... ")]


class Prompt(Lexer, Completer):
    """Stands in front of IPython's lexer and completer, which still take every line of Python."""

    python_lexer: Lexer
    python_completer: Completer

    def __init__(self, session: Session) -> None:
        self.session = session
        self.preview = functools.lru_cache(maxsize=16)(self._preview)

    def _preview(self, line: str) -> Preview:
        try:
            return preview(self.session, line)
        except Exception as error:  # an odd operand can raise anything, and typing must go on
            return Preview(f"{type(error).__name__}: {error}", "class:error")

    def install(self, prompt: PromptSession) -> None:
        console = self.session.console
        colours = prompt_colours(None if console.no_color else console.color_system)
        ours = Style.from_dict(colours | {"bottom-toolbar": "noreverse", "pygments.tl": "bold"})
        assert prompt.completer and prompt.style
        self.python_completer, prompt.completer = prompt.completer, self
        prompt.style = merge_styles([prompt.style, ours])

    def options(self, stock: dict[str, Any]) -> dict[str, Any]:
        """Asked for before each prompt, when the variables may have changed."""
        self.preview.cache_clear()
        self.python_lexer = stock["lexer"]
        return stock | {"lexer": self, "bottom_toolbar": self.bottom_line}

    def bottom_line(self) -> StyleAndTextTuples:
        app = get_app()
        if app.layout.is_searching:
            return []
        words, style, _, repair = self.preview(app.current_buffer.text)
        width = max(app.output.get_size().columns - 1, 10)
        lines = textwrap.wrap(
            printable(words[: 4 * width]), width, max_lines=MOST_LINES, placeholder=" …"
        )
        return [(style, "\n".join(lines)), ("bold", f"\n{repair[:width]}" if repair else "")]

    def lex_document(self, document: Document) -> Callable[[int], StyleAndTextTuples]:
        colours = self.preview(document.text).colours
        if colours is None:
            return self.python_lexer.lex_document(document)
        styles = {n: f"class:index{colour}" for a, b, colour in colours for n in range(a, b)}

        def row(number: int) -> StyleAndTextTuples:
            start = document.translate_row_col_to_index(number, 0)
            return [(styles.get(n, ""), x) for n, x in enumerate(document.lines[number], start)]

        return row

    def get_completions(self, document: Document, event: CompleteEvent) -> Iterable[Completion]:
        *before, word = document.text_before_cursor.split(" ")
        ours: dict[str, str] = {}
        if not before:
            ours = {command.name: command.summary for command in TABLE}
        elif before[0] in COMMANDS and command_line(document.text, self.session.variables):
            try:
                ours = dict.fromkeys(COMMANDS[before[0]].choices(self.session), "")
            except TensorlabError:
                return
        for name, summary in ours.items():
            if name.startswith(word):
                yield Completion(name, -len(word), display_meta=summary)
        if before and command_line(document.text, self.session.variables):
            if not ours and word:  # an operand: Python, but without the spec before it
                yield from self.python_completer.get_completions(Document(word), event)
            return
        for completion in self.python_completer.get_completions(document, event):
            if completion.text.lstrip("%") not in ours:
                yield completion
