"""An error: its message, the spec with carets under it, and repairs."""

from collections.abc import Iterator

from rich.text import Text

from tensorlab.common.errors import TensorlabError, changed_part, margin, underline
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.notation.highlight import label_spans

MOST_REPAIRS = 3


def error_view(pen: Pen, error: TensorlabError, line: int | None = None) -> Iterator[Block]:
    yield error_lines(pen, error, Text(f"error on line {line}: " if line else "error: ", "error"))


def error_lines(pen: Pen, error: TensorlabError, lead: Text) -> Block:
    first, *rest = error.message.splitlines() or [""]
    lines = pen.wrap(first, lead, most=40)
    for more in rest:
        lines += pen.wrap(more, " " * lead.cell_len, most=40)
    pen = Pen(pen.width, dict.fromkeys(label for *_, label in label_spans(error.spec)))
    if error.spans:
        spec, carets = underline(error.spec, error.spans)
        lead = quiet(margin(error.spec, error.spans))
        lines += [lead + pen.spec(spec), Text(" " * len(lead) + carets, "error")]
    for number, repair in enumerate(error.suggestions[:MOST_REPAIRS]):
        changed = pen.spec(changed_part(error.spec, repair))
        lines.append(Text("          or  " if number else "Did you mean  ") + changed)
    return lines
