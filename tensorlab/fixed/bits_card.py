"""The bits and the histogram, in a terminal and as HTML that needs no script."""

import math
from collections.abc import Iterable, Iterator
from html import escape
from itertools import pairwise

from rich.text import Text

from tensorlab.call.operation import Operation
from tensorlab.common.errors import count
from tensorlab.display.model.focus import example_cell, trail
from tensorlab.display.terminal.grids import grids, notice_lines, spelled_out
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.display.terminal.source_code import short_loops
from tensorlab.display.terminal.summary import heading
from tensorlab.fixed.bits import KINDS, Bits, Histogram


def columns(bits: Bits) -> list[int | str]:
    """The places from left to right, with the binary point, and a mark where some are left out."""
    drawn: list[int | str] = [bits.places[0]]
    for higher, place in pairwise(bits.places):
        drawn += ["…"] if higher - place > 1 else ["."] * (higher == 0)
        drawn.append(place)
    return drawn


def kinds_in(bits: Bits) -> list[str]:
    return [kind for kind in KINDS if any(kind in stage.bits.values() for stage in bits.stages)]


def histogram_title(bits: Bits) -> str:
    histogram, end = bits.histogram, -bits.format.min
    if histogram.reach < end:
        return (
            f"Values before rounding. This is 1/{end / histogram.reach:.0f} of the range, ±{end:g}."
        )
    piled = " The outer bars hold all that lies further out." * (bits.peak > histogram.reach)
    return f"Values before rounding. The solid line is the range, ±{end:g}.{piled}"


def ticks(histogram: Histogram) -> list[tuple[int, str]]:
    """Edges between bins, and the values there."""
    half, inside = len(histogram.counts) // 2, histogram.inside
    edges = {0, half, 2 * half, *((inside.start, inside.stop) if len(inside) >= 8 else ())}
    return [(edge, f"{histogram.reach * (edge - half) / half:.4g}") for edge in sorted(edges)]


MARKS = {
    "used": ("█", "index0"),
    "spare": ("░", "quiet"),
    "rounded": ("x", "warning"),
    "overflow": ("!", "error"),
    "zero": ("0", "quiet"),
}
EIGHTHS, ROWS = " ▁▂▃▄▅▆▇█", 4


def contraction_view(
    pen: Pen, operation: Operation, summing: Operation, bits: Bits, remark: str
) -> Iterator[Block]:
    finishing = pen.wrap(pen.formula(str(operation.nest)))
    yield heading(pen, summing) + finishing + (pen.wrap(remark) if remark else [])
    yield from bits_view(pen, bits)
    if (cell := example_cell(operation)) is not None:
        followed = trail(operation, cell)
        yield grids(pen, followed) + notice_lines(pen, operation)
        yield spelled_out(pen, followed)
    yield short_loops(pen, operation)


def bits_view(pen: Pen, bits: Bits) -> Iterator[Block]:
    yield pen.wrap(bits.words)
    rows = []
    for stage in bits.stages:
        line = Text()
        for column in columns(bits):
            if isinstance(column, str):
                line.append(column)
            else:
                line.append(*MARKS.get(stage.bits.get(column, ""), (" ", "")))
        rows.append((Text(stage.name, "bold"), quiet(stage.format), line))
    legend = (Text.assemble(MARKS[kind], " ", quiet(KINDS[kind])) for kind in kinds_in(bits))
    yield pen.table(("", ">", ""), rows) + pen.chips(legend)
    yield pen.wrap(quiet(histogram_title(bits))) + pen.clip(_text_bars(bits.histogram))


def _text_bars(histogram: Histogram) -> Iterator[Text]:
    counts, most = histogram.counts, max(*histogram.counts, 1)
    styles = ["index0" if n in histogram.inside else "error" for n in range(len(counts))]
    heights = [math.ceil(8 * ROWS * count / most) for count in counts]
    for row in reversed(range(ROWS)):
        bars = (EIGHTHS[min(max(height - 8 * row, 0), 8)] for height in heights)
        top = f" {most:,}" * (row == ROWS - 1)
        yield Text.assemble(*zip(bars, styles, strict=True), quiet(top))
    yield Text("".join("━" if n in histogram.inside else "·" for n in range(len(counts))))
    labels = ""
    for edge, text in ticks(histogram):
        start = min(max(edge - len(text) // 2, 0), len(counts) - len(text))
        labels = labels.ljust(start) + text if start > len(labels) or not labels else labels
    yield quiet(labels)


BLUE, AMBER, RED, GREY = "#2f8fd0", "#e8a520", "#e0443e", "rgba(128,136,150,0.3)"
COLOURS = {"used": BLUE, "spare": GREY, "rounded": AMBER, "overflow": RED, "zero": GREY}
QUIET = "font-size:12px;opacity:0.7"
BIT, BAR, HEIGHT = 11, 7, 110  # pixels


def card(title: str, words: str, parts: Iterable[str]) -> str:
    """It takes its colours from the page around it, so it suits a dark theme too."""
    style = (
        f"border:1px solid {GREY};border-radius:10px;padding:14px 18px;margin-bottom:8px;"
        "max-width:1082px;font-family:system-ui,sans-serif;font-size:14px;line-height:1.45"
    )
    inside = "".join(box("margin-top:14px;max-width:100%;overflow-x:auto", x) for x in parts)
    row = "display:flex;flex-wrap:wrap;align-items:flex-end;column-gap:40px"
    return box(style, box("", f"<b>{escape(title)}.</b> {escape(words)}") + box(row, inside))


def box(style: str, inside: str = "", title: str = "") -> str:
    hover = f' title="{escape(title)}"' if title else ""
    return f'<div style="{style}"{hover}>{inside}</div>'


def bits_card(bits: Bits, remark: str = "") -> str:
    chart = box(QUIET + ";max-width:340px", escape(histogram_title(bits))) + _bars(bits.histogram)
    return card("Bits kept and lost", f"{bits.words} {remark}".strip(), [_stages(bits), chart])


def _stages(bits: Bits) -> str:
    row, rows = "display:flex;align-items:center;white-space:nowrap;margin-bottom:4px", []
    widest = max(len(stage.name) for stage in bits.stages)
    for stage in bits.stages:
        cells = [
            box(f"flex:none;width:{widest + 1}ch;font-family:monospace", escape(stage.name)),
            box(f"flex:none;width:40px;text-align:right;margin-right:10px;{QUIET}", stage.format),
        ]
        for column in columns(bits):
            if isinstance(column, str):
                cells.append(box("flex:none;padding:0 2px;font-weight:bold", column))
            else:
                cells.append(_bit(stage.bits.get(column), f"worth 2^{column}"))
        rows.append(box(row, "".join(cells)))
    legend = (_bit(x) + box(f"margin:0 14px 0 4px;{QUIET}", KINDS[x]) for x in kinds_in(bits))
    return "".join(rows) + box(f"{row};margin-top:10px", "".join(legend))


def _bit(kind: str | None, title: str = "") -> str:
    """A bit that is lost is hollow, so that the picture needs no colour."""
    style = f"flex:none;box-sizing:border-box;width:{BIT - 2}px;height:16px;margin-right:2px"
    if kind is None:
        return box(style)
    paint = "border:2px solid " if kind in ("rounded", "overflow", "zero") else "background-color:"
    return box(f"{style};border-radius:2px;{paint}{COLOURS[kind]}", "", title)


def _bars(histogram: Histogram) -> str:
    counts, most, bars = histogram.counts, max(*histogram.counts, 1), []
    for place, number in enumerate(counts):
        inside = place in histogram.inside
        height = max(2, round(HEIGHT * number / most)) if number else 0
        bar = box(
            f"height:{height}px;margin:0 1px 2px 0;background-color:{BLUE if inside else RED}"
        )
        line = "solid" if inside else f"dotted {GREY}"
        bars.append(box(f"width:{BAR}px;border-bottom:3px {line}", bar, count(number, "value")))
    labels, used = [], -24
    for edge, text in ticks(histogram):
        gap, used = edge * BAR - 24 - used, edge * BAR + 24
        labels.append(box(f"flex:none;width:48px;margin-left:{gap}px;text-align:center", text))
    chart = f"display:flex;align-items:flex-end;height:{HEIGHT + 12}px;margin:0 24px"
    return box(chart, "".join(bars)) + box(f"display:flex;{QUIET}", "".join(labels))
