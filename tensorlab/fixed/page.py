"""The bits and the histogram as HTML. With only inline styles, it survives where scripts do not."""

from collections.abc import Iterable
from html import escape

from tensorlab.common.errors import count
from tensorlab.fixed.bits import KINDS, Bits, Histogram
from tensorlab.fixed.words import columns, histogram_title, kinds_in, ticks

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
