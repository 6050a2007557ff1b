"""What `tl.watch()` recorded, as plain HTML, which an untrusted notebook keeps."""

from collections.abc import Iterable

from tensorlab.display.html.markup import Content, Html, joined, tag
from tensorlab.display.html.static import AMBER, PLAIN, QUIET, RED, card, coloured, tinted
from tensorlab.display.model.colouring import colours_of, spec_pieces
from tensorlab.display.model.recorded_calls import HEADS, CallRow, CallTable, shortened
from tensorlab.explain.sentences import words

CELL = "vertical-align:top;padding:6px 10px;border-bottom:1px solid #8886;max-width:44em"


def calls_fragment(table: CallTable) -> Html:
    lines = [_line("th", (head.lstrip(">") for head in HEADS))]
    for number, row in enumerate(table.rows):
        lines.append(_line("td", [number, _about(row), row.library, *row.totals]))
    parts = (
        [tag("table", lines, style="color:inherit;border-collapse:collapse")] if table.rows else []
    )
    for failure in table.failures:
        parts.append(tag("p", tinted("Failed:", RED), " ", failure.heading))
        parts.append(tag("pre", failure.message, style=f"{PLAIN};white-space:pre-wrap"))
    return card([], parts, tag("p", table.caption, style=QUIET))


def _about(row: CallRow) -> Html:
    pieces = spec_pieces(row.spec, None, colours_of(row.operation))
    spec = tag("span", coloured(pieces), style="font:16px monospace")
    parts = [
        tag("details", tag("summary", spec, style="cursor:pointer"), words(row.operation)),
        tag("div", f"{row.place} \N{EN SPACE} {row.shapes}", style=QUIET),
    ]
    for note in row.notes:
        lead = tinted("Warning:", AMBER) if note.warns else tag("b", "Note:")
        parts.append(
            tag("div", lead, " ", note.message, note.fix and f" Try {shortened(note.fix)}")
        )
    return joined(parts)


def _line(name: str, cells: Iterable[Content]) -> Html:
    sides = ("right;white-space:nowrap" if head[0] == ">" else "left" for head in HEADS)
    pairs = zip(cells, sides, strict=True)
    tags = (tag(name, cell, style=f"{CELL};text-align:{side}") for cell, side in pairs)
    return tag("tr", tags, style="background:none")
