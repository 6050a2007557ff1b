"""What remains where scripts are stripped: tables and inline styles, which sanitisers keep.

It takes its paper and ink from the page, so it suits a light theme and a dark one.
"""

import itertools
from collections.abc import Iterable, Sequence

from tensorlab.display.html.markup import Content, Html, joined, tag
from tensorlab.display.model.captions import axis_text
from tensorlab.display.model.colouring import ON_LIGHT, Colours, Piece, prose
from tensorlab.display.model.scene import Scene
from tensorlab.display.model.schema import ListingData, TensorData, ViewData
from tensorlab.explain.indices import stage_indices
from tensorlab.ir.expression import Access
from tensorlab.ir.regions import Point, cell_at

QUIET = "opacity:0.72"
PLAIN = "color:inherit;background:none"
LIT = "background:#ffe9ab;color:#1d2127;font-weight:bold"
AMBER, RED = "#b06a00", "#d1344c"
LONGEST_TEXT, LONGEST_SUM = 1000, 90  # characters
MOST_STAGES, MOST_TENSORS = 6, 12  # the last
MOST_CELLS = 64  # of one of those tensors


def static_workbench(view: ViewData, scenes: Sequence[Scene]) -> Html:
    program, colours = view["program"], view["colours"]
    title = [tag("b", f"{view['title']}."), " "] if view["title"] else None
    paragraphs: list[Content] = [
        tag("span", coloured(view["spec"]), style="font:20px monospace"),
        [title, coloured(view["sentence"])],
        *(coloured(note["message"]) for note in view["notes"]),
    ]
    return card(
        paragraphs,
        (_stage(scene, colours, len(scenes) > 1) for scene in scenes[-MOST_STAGES:]),
        tag("p", tinted(program["notice"], AMBER) if program["mixed"] else program["notice"]),
        tag("pre", program["source"], style=PLAIN),
    )


def static_summary(view: ViewData, reason: str) -> Html:
    """The start of the spec and the sentence, for an operation too large to draw."""
    texts = ("".join(text for text, _ in pieces) for pieces in (view["spec"], view["sentence"]))
    cut = (text if len(text) <= LONGEST_TEXT else f"{text[:LONGEST_TEXT]}…" for text in texts)
    return card([*cut, reason])


def static_listing(listing: ListingData) -> Html:
    """The lines with their shapes and costs, and those of the last tensors that are small."""
    rows: list[list[Content]] = [["", "", "shape", "FLOPs", "memory", ""]]
    for line in listing["lines"]:
        if isinstance(line, str):
            rows.append(["", line])
        else:
            text = tag("code", coloured(line["text"]), style=PLAIN)
            facts = (line["shape"], coloured(line["flops"]), line["memory"], line["origin"])
            rows.append([line["number"] + 1, text, *facts])
    lines = (tag("tr", (tag("td", x, style="text-align:left") for x in row)) for row in rows)
    title, flow = listing["title"], listing["flow"]
    tensors = [x for x in flow["tensors"] if not x["inner"]] if flow else []
    return card(
        [[title and [tag("b", f"{title}."), " "], coloured(listing["sentence"])]],
        tag("table", lines, cellpadding="5", style="color:inherit"),
        map(_tensor, tensors[-MOST_TENSORS:]),
        (tag("p", coloured(note["message"])) for note in listing["notes"]),
        tag("p", flow["notice"] if flow else ""),
    )


def _tensor(tensor: TensorData) -> Html | None:
    if not tensor["texts"] or len(tensor["texts"]) > MOST_CELLS:
        return None
    mark = [" ", tinted(tensor["mark"], AMBER)] if tensor["mark"] else None
    heading = [tag("b", coloured(tensor["heading"])), " rounded" * tensor["rounded"], mark]
    return table(heading, tensor["positions"], (tag("td", text) for text in tensor["texts"]))


def card(paragraphs: Iterable[Content], *rest: Content) -> Html:
    style = "padding:12px 16px;font-family:sans-serif"
    return tag("div", (tag("p", text) for text in paragraphs), rest, style=style)


def table(heading: Content, positions: Sequence[Sequence[int]], cells: Iterable[Html]) -> Html:
    """One row for each position of all axes but the last. `cells` are td elements, in C order."""
    cells, columns = iter(cells), list(map(str, positions[-1])) if positions else [""]
    rows = [tag("tr", (tag("th", text) for text in ("", *columns)))]
    for row in itertools.product(*positions[:-1]):
        line = itertools.islice(cells, len(columns))
        rows.append(tag("tr", tag("th", ", ".join(map(str, row))), line))
    style = "color:inherit;font-family:monospace;text-align:right"
    grid = tag("table", rows, cellpadding="5", style=style)
    return tag(
        "div", heading, grid, style="display:inline-block;vertical-align:top;margin:0 24px 8px 0"
    )


def coloured(pieces: Iterable[Piece]) -> Html:
    return joined(text if n is None else tinted(text, ON_LIGHT[n]) for text, n in pieces)


def tinted(text: str, colour: str) -> Html:
    """Bold, in a colour that leans toward the page's ink, where the page allows such a colour."""
    return tag(
        "b", text, style=f"color:{colour};color:color-mix(in srgb,{colour} 70%,currentColor)"
    )


def _stage(scene: Scene, colours: Colours, headed: bool) -> Html:
    """Its sizes, its grids, and the sum at the opening point."""
    nest = scene.nest
    point, spelled = scene.opening, scene.excuse
    if point is not None:
        total, place = scene.sum_at(point)
        spelled = "".join((*total.around(place, LONGEST_SUM), total.total, total.remark))
    sizes = ", ".join(f"{x.label} = {x.size} ({x.role})" for x in stage_indices(nest))
    code = "font-family:monospace"
    return joined(
        tag("p", coloured(prose(str(nest), colours)), style=code) if headed else None,
        tag("p", coloured(prose(sizes, colours))),
        (_grid(scene, access, point, colours) for access in (*nest.reads, nest.result)),
        tag("p", spelled, style=code),
    )


def _grid(scene: Scene, access: Access, point: Point | None, colours: Colours) -> Html:
    sheet, now = scene.sheet(access), None if point is None else cell_at(access, point)
    name = f"{access.buffer.name}[{', '.join(axis_text(scene.nest, axis) for axis in access.axes)}]"
    heading = [
        tag("b", coloured(prose(name, colours))),
        " ",
        " × ".join(map(str, sheet.buffer.shape)),
    ]
    if sheet.mark:
        heading += [" ", tinted(sheet.mark, AMBER)]
    cells = (tag("td", sheet.text(x), style=LIT if x == now else None) for x in sheet.cells)
    return table(heading, sheet.positions, cells)
