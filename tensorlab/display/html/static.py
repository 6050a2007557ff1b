"""What remains where scripts are stripped: tables and inline styles, which sanitisers keep.

It takes its paper and ink from the page, so it suits a light theme and a dark one.
"""

import itertools
from collections.abc import Iterable, Sequence
from html import escape

from tensorlab.display.model.colouring import ON_LIGHT, Piece, prose
from tensorlab.display.model.stage_data import Data

CARD = "padding:12px 16px;font-family:sans-serif"
QUIET = "opacity:0.72"
AMBER, RED = "#b06a00", "#d1344c"
LONGEST = 1000  # characters, in a summary
LIT = ' style="background:#ffe9ab;color:#1d2127;font-weight:bold"'


def static_workbench(view: Data) -> str:
    scene, colours = view["program"]["scenes"][-1], view["colours"]
    title = f"<b>{escape(view['title'])}.</b> " if view["title"] else ""
    sizes = ", ".join("{label} = {size} ({role})".format(**fact) for fact in view["indices"])
    paragraphs = [
        f'<span style="font:20px monospace">{coloured(view["spec"])}</span>',
        title + coloured(view["sentence"]),
        coloured(prose(sizes, colours)),
        *(coloured(note["message"]) for note in view["notes"]),
    ]
    grids = (_grid(scene, access, colours) for access in scene["accesses"])
    source = f'<pre style="color:inherit;background:none">{escape(view["program"]["source"])}</pre>'
    notice = tinted(escape(scene["notice"]), AMBER) if scene["mixed"] else escape(scene["notice"])
    spelled = f'<span style="font-family:monospace">{escape(view["sum"])}</span>'
    return card(paragraphs, f"{''.join(grids)}<p>{notice}</p><p>{spelled}</p>{source}")


def static_summary(view: Data, reason: str) -> str:
    """The start of the spec and the sentence, for an operation too large to draw."""
    spec, sentence = ("".join(text for text, _ in view[key]) for key in ("spec", "sentence"))
    cut = (text if len(text) <= LONGEST else f"{text[:LONGEST]}…" for text in (spec, sentence))
    return card(map(escape, (*cut, reason)), "")


def card(paragraphs: Iterable[str], rest: str) -> str:
    return f'<div style="{CARD}">{"".join(f"<p>{text}</p>" for text in paragraphs)}{rest}</div>'


def table(heading: str, positions: Sequence[Sequence[int]], cells: Iterable[str]) -> str:
    """One row for each position of all axes but the last. `cells` are td elements, in C order."""
    cells, columns = iter(cells), positions[-1] if positions else [""]
    rows = [f"<tr><th></th>{''.join(f'<th>{n}</th>' for n in columns)}</tr>"]
    for row in itertools.product(*positions[:-1]):
        line = "".join(itertools.islice(cells, len(columns)))
        rows.append(f"<tr><th>{', '.join(map(str, row))}</th>{line}</tr>")
    return (
        f'<div style="display:inline-block;vertical-align:top;margin:0 24px 8px 0">{heading}'
        '<table cellpadding="5" style="color:inherit;font-family:monospace;text-align:right">'
        f"{''.join(rows)}</table></div>"
    )


def _grid(scene: Data, access: Data, colours: dict[str, int]) -> str:
    """With the cell lit that the opening point touches."""
    sheet, point = scene["sheets"][access["name"]], scene["opening"]
    now = tuple(
        axis["offset"] + sum(step * point.get(label, 0) for label, step in axis["terms"])
        for axis in access["axes"]
    )
    cells = zip(itertools.product(*sheet["positions"]), sheet["texts"], strict=True)
    name = f"{access['name']}[{', '.join(axis['text'] for axis in access['axes'])}]"
    heading = f"<b>{coloured(prose(name, colours))}</b> {' × '.join(map(str, sheet['shape']))}"
    if "mark" in sheet:
        heading += f" {tinted(escape(sheet['mark']), AMBER)}"
    tags = (f"<td{LIT if cell == now else ''}>{escape(text)}</td>" for cell, text in cells)
    return table(heading, sheet["positions"], tags)


def coloured(pieces: Iterable[Piece]) -> str:
    return "".join(
        escape(text) if n is None else tinted(escape(text), ON_LIGHT[n]) for text, n in pieces
    )


def tinted(html: str, colour: str) -> str:
    """Bold, in a colour that leans toward the page's ink, where the page allows such a colour."""
    mixed = f"color-mix(in srgb,{colour} 70%,currentColor)"
    return f'<b style="color:{colour};color:{mixed}">{html}</b>'
