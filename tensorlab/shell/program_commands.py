"""The commands for a program's text: list it, edit it, save it, load one, and forget them all."""

from collections.abc import Iterator

from rich.text import Text

from tensorlab.api.explanation import Explanation
from tensorlab.call.operation import Operation
from tensorlab.common.errors import TensorlabError, count
from tensorlab.common.files import atomic_write
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.shell.array_files import PROGRAM, check_output, named_file, read_program
from tensorlab.shell.chain import Chain, sources, upstream
from tensorlab.shell.navigation import einsum
from tensorlab.shell.session import Session


def lines(session: Session, _: str) -> None:
    session.draw(_lines_view, session.whole, _text(session.whole))


def names(session: Session) -> list[str]:
    listing = session.whole.listing
    return list(dict.fromkeys(line.name for line in listing.lines)) if listing else []


def back(session: Session, _: str) -> Explanation:
    session.close_line()
    return Explanation(session.operation)


def edit(session: Session, _: str) -> None:
    """The lines as they were typed, so that Enter reads the variables again."""
    whole = session.whole
    typed = upstream(session.entered.roots) if session.entered else []
    text = "\n".join(x.source.text for x in typed if x.source) or _text(whole)
    if session.offer is None:
        raise TensorlabError("edit needs a prompt or a notebook. lines shows the text.")
    session.offer(text)


def save(session: Session, text: str) -> None:
    path, whole = named_file(text, "save attention.tl"), session.whole
    written = session.entered.written if session.entered else None
    program = written.text if written else _text(whole)
    check_output(path, PROGRAM, session.inputs)
    with atomic_write(path) as file:
        file.write(f"{program}\n".encode())
    session.say(f"Wrote {path}: {count(len(sources(program)), 'line')}.")


def load(session: Session, text: str) -> Explanation:
    return einsum(session, read_program(named_file(text, "load attention.tl")))


def forget(session: Session, _: str) -> None:
    session.chain, session.entered = Chain(), None
    session.say("The next line starts a new chain. Your variables are kept.")


def _text(operation: Operation) -> str:
    if operation.listing is None:
        raise TensorlabError("No lines of index notation can say this operation.")
    return operation.listing.text


def _lines_view(pen: Pen, operation: Operation, text: str) -> Iterator[Block]:
    """Only a line that writes a tensor has a number, which `open` takes."""
    assert operation.listing is not None
    numbered = list(enumerate(operation.listing.lines, 1))
    numbers = {text.count("\n", 0, x.span[0]): n for n, x in reversed(numbered)}
    rows: Block = []
    for row, line in enumerate(pen.spec(text, "program").split()):
        lead = quiet(f"{numbers.get(row, ''):>{len(str(len(numbered)))}}  ")
        rows += pen.wrap(line, lead, most=1000) or [Text()]
    yield rows
    tensors = {x.name: x.shape for x in operation.listing.inputs}
    tensors |= {line.name: line.buffer.shape for line in operation.listing.lines}
    yield pen.chips((Text.assemble(x, " ", quiet(str(n))) for x, n in tensors.items()), 1000)
