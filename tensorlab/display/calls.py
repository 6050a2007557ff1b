"""The table of the einsums that `tl.watch()` recorded, for a terminal and for a notebook."""

from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.common.errors import Note, count, printable
from tensorlab.common.phrases import few
from tensorlab.display.html.static import AMBER, QUIET, RED, card, coloured, tinted
from tensorlab.display.model.colouring import colour_numbers, spec_pieces
from tensorlab.display.model.numbers import amount, duration
from tensorlab.display.terminal.screen import Block, Pen, Screen, quiet
from tensorlab.display.terminal.summary import note_lines
from tensorlab.explain.indices import indices
from tensorlab.explain.sentences import words

MOST_ROWS = 30
HEADS = (">#", "spec", "library", ">calls", ">FLOPs", ">time")
LONGEST_SPEC = 200  # characters


class Row(NamedTuple):
    operation: Operation
    place: str
    library: str
    calls: int
    seconds: float
    notes: list[Note]


class Failure(NamedTuple):
    """A call with no row. Its exception is not kept, because the frames hold the operands."""

    file: str
    line: int
    library: str
    spec: str
    shapes: list[tuple[int, ...]]
    message: str
    place: str


class Table(NamedTuple):
    rows: Sequence[Row]  # the first MOST_ROWS
    hidden: int  # how many more there are
    failures: Sequence[Failure]

    @property
    def caption(self) -> str:
        if not self.rows:
            return "No einsum was recorded."
        more = f"{count(self.hidden, 'cheaper row')} not shown. " if self.hidden else ""
        return (
            f"{more}FLOPs and time are totals. To explain a row's first call, index it: calls[0]."
        )


def for_terminal(table: Table) -> Screen:
    return Screen(_blocks, table)


def _blocks(pen: Pen, table: Table) -> Iterator[Block]:
    cells: list[list[Text | str]] = []
    for number, row in enumerate(table.rows):
        colours = Pen(pen.width, (fact.label for fact in indices(row.operation)))
        cells.append([str(number), colours.spec(_spec(row)), row.library, *_totals(row)])
    head, *lines = pen.table(HEADS, cells)
    indent = " " * (len(str(len(cells) - 1)) + 2)
    for number, (row, line) in enumerate(zip(table.rows, lines, strict=True)):
        block = [head, line] if number == 0 else [line]
        shapes = [operand.shape for operand in row.operation.operands]
        block += pen.wrap(quiet(f"{row.place}   {_shapes(shapes)}"), indent)
        for note in row.notes:
            inner = Pen(pen.width - len(indent))
            block += [Text(indent) + text for text in note_lines(inner, note)]
        yield block
    for failure in table.failures[:MOST_ROWS]:
        first, *rest = failure.message.splitlines() or [""]
        block = pen.wrap(Text.assemble(("failed: ", "error"), _failure(failure)))
        block += pen.wrap(first, "  ")
        for text in rest:  # a spec and its carets are indented, and must stay in line
            block += pen.clip([Text(text)]) if text.startswith(" ") else pen.wrap(text, "  ")
        yield block
    yield pen.wrap(quiet(table.caption))


def for_notebook(table: Table) -> str:
    """Plain HTML with inline styles, which an untrusted notebook keeps."""
    lines = [_html_row("th", [head.lstrip(">") for head in HEADS])]
    for number, row in enumerate(table.rows):
        shapes = _shapes([operand.shape for operand in row.operation.operands])
        about = (
            f'<details><summary style="cursor:pointer">{_coloured(row)}</summary>'
            f"{escape(words(row.operation))}</details>"
            f'<div style="{QUIET}">{escape(row.place)} &ensp; {shapes}</div>'
        )
        for note in row.notes:
            lead = tinted("Warning:", AMBER) if note.warns else "<b>Note:</b>"
            about += f"<div>{lead} {escape(_note(note))}</div>"
        lines.append(_html_row("td", [str(number), about, row.library, *_totals(row)]))
    html = f'<table style="color:inherit;border-collapse:collapse">{"".join(lines)}</table>'
    html = html if table.rows else ""
    for failure in table.failures[:MOST_ROWS]:
        html += (
            f"<p>{tinted('Failed:', RED)} {escape(_failure(failure))}</p>"
            '<pre style="color:inherit;background:none;white-space:pre-wrap">'
            f"{escape(failure.message)}</pre>"
        )
    return card([], f'{html}<p style="{QUIET}">{table.caption}</p>')


def _html_row(tag: str, cells: Sequence[str]) -> str:
    style = "vertical-align:top;padding:6px 10px;border-bottom:1px solid #8886;max-width:44em"
    sides = ("right;white-space:nowrap" if head[0] == ">" else "left" for head in HEADS)
    tags = (
        f'<{tag} style="{style};text-align:{side}">{cell}</{tag}>'
        for cell, side in zip(cells, sides, strict=True)
    )
    return f'<tr style="background:none">{"".join(tags)}</tr>'


def _spec(row: Row) -> str:
    return _short(row.operation.binding.spec.text if row.operation.binding else "")


def _short(spec: str) -> str:
    return spec if len(spec) <= LONGEST_SPEC else spec[:LONGEST_SPEC] + "…"


def _totals(row: Row) -> list[str]:
    flops = row.calls * row.operation.job.program.flops
    return [f"{row.calls:,}", amount(flops), duration(row.seconds)]


def _shapes(shapes: Sequence[tuple[int, ...]]) -> str:
    return few("×".join(map(str, shape)) or "scalar" for shape in shapes)


def _note(note: Note) -> str:
    return note.message + (f" Try {_short(note.fix)}" if note.fix else "")


def _failure(call: Failure) -> str:
    spec = printable(_short(call.spec))
    return f"{spec} on {_shapes(call.shapes)}, in {call.library} at {call.place}"


def _coloured(row: Row) -> str:
    colours = colour_numbers(fact.label for fact in indices(row.operation))
    spec = coloured(spec_pieces(_spec(row), None, colours))
    return f'<span style="font:16px monospace">{spec}</span>'
