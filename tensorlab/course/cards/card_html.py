"""Cards with inline styles and no script, so that they work untrusted, exported and offline.

Text takes the page's colour and every tint is translucent, so one card suits light and dark themes.
"""

from collections.abc import Iterable, Sequence
from html import escape

from tensorlab.common.errors import TensorlabError, printable, underline
from tensorlab.course.cards.card import HEADLINES, Card, Lesson, side_by_side
from tensorlab.course.checker.verdict import Comparison, Verdict
from tensorlab.display.html.report_page import MONO, RULE, arrays_html
from tensorlab.display.model.colouring import typed_pieces
from tensorlab.display.terminal.theme import BETWEEN

GREY, GREEN, AMBER = "128,136,150", "22,163,96", "226,150,20"
QUIET = "opacity:0.7;font-size:12px"


def exercise(card: Card, answer: str, verdict: Verdict | None, notice: str) -> str:
    """Once it is solved, the hints have nothing to add, and are left out."""
    parts = [_block(_prose(card.task), "font-size:15px")]
    if card.code:
        parts.append(_listing(escape(card.code) if card.is_python else _typed(card, card.code)))
    parts += (_block(_prose(choice), "margin:3px 0 3px 12px") for choice in card.choices)
    if card.example and not (verdict and (verdict.counterexample or verdict.status == "right")):
        parts.append(_comparison(card.example, "For example", "it gives"))
    if not verdict or verdict.status != "right":
        parts.append(_block(_prose(card.form), "opacity:0.8"))
    parts.append("<slot></slot>")  # where a live page puts its box for the answer
    if verdict:
        parts.append(_verdict(card, answer, verdict))
    if not verdict or verdict.status != "right":
        parts.append(_folded(card))
    return _frame(card.kind, " · ".join(card.tags(answered=verdict is not None)), parts, notice)


def revealed(card: Card, hints: int | None) -> str:
    if hints is None:
        return _frame("Solution", card.name, [_solution(card)])
    given = enumerate(card.hints[:hints], 1)
    parts = [_block(f"<b>Hint {number}.</b> {_prose(hint)}") for number, hint in given]
    return _frame("Hints", card.name, [*parts, _block(card.hints_left(hints), QUIET)])


def progress(lessons: Sequence[Lesson], notice: str) -> str:
    parts = []
    for lesson in lessons:
        chips = (
            f'<span title="{escape(entry.kind)}, {entry.level}" style="display:inline-block;{MONO};'
            f"margin:0 6px 6px 0;padding:2px 10px;border-radius:12px;"
            f'{_tint(GREEN if entry.solved else GREY, 0.15)}">'
            f"{'✓' if entry.solved else '○'} {escape(entry.name)}</span>"
            for entry in lesson.entries
        )
        title = f"<b>{lesson.number}. {escape(lesson.title)}</b>"
        parts += [_block(f"{title} {_span(lesson.score, QUIET)}"), _block("".join(chips))]
    return _frame("Exercises", "", parts, notice)


def _verdict(card: Card, answer: str, verdict: Verdict) -> str:
    colour = {"right": GREEN, "wrong": AMBER, "unread": GREY}[verdict.status]
    typed = _typed(card, answer)
    said = _listing(typed) if "\n" in answer else _span(typed, f"{MONO};margin-left:10px")
    parts = [_block(f"<b>{HEADLINES[verdict.status]}</b> {said}")]
    if verdict.status == "right" and card.why:
        parts.append(_block(_prose(card.why)))
    if verdict.misconception:
        parts.append(_block(_prose(verdict.misconception.message)))
    if isinstance(verdict.counterexample, Comparison):
        parts.append(
            _comparison(verdict.counterexample, "The smallest case that shows it", "yours")
        )
    elif verdict.counterexample:
        parts.append(_block(_prose(verdict.counterexample)))
    if verdict.error:
        parts.append(_error(verdict.error, ""))
    edge = f"border-left:4px solid rgb({colour});border-radius:4px;padding:2px 14px"
    return _block("".join(parts), f"{edge};{_tint(colour, 0.1)}")


def _comparison(comparison: Comparison, caption: str, other: str) -> str:
    shown = side_by_side(comparison, other)
    parts = [
        _block(caption, f"{QUIET};margin:10px 0 2px"),
        arrays_html(shown.operands, shown.results),
    ]
    for whose, line in shown.sums:
        lead = _span(whose, f"{QUIET};display:inline-block;width:60px")
        parts.append(_block(lead + _span(escape(line), MONO), "margin:2px 0 6px"))
    if shown.error:
        parts.append(_error(shown.error, f"{other.capitalize().removesuffix(' gives')} fails: "))
    return "".join(parts)


def _error(error: TensorlabError, lead: str) -> str:
    parts = [_block(escape(printable(lead + error.message)))]
    if error.spans:
        parts.append(_listing(escape("\n".join(underline(error.spec, error.spans)))))
    if error.suggestions:
        parts.append(_block(f"Did you mean {_code(error.suggestions[0])} ?"))
    return "".join(parts)


def _folded(card: Card) -> str:
    """Each hint holds the next, and the last holds the solution, so they open one at a time."""
    steps = [(f"Hint {n}", _block(_prose(hint))) for n, hint in enumerate(card.hints, 1)]
    inner = ""
    for title, body in reversed([*steps, ("Solution", _solution(card))]):
        summary = f'<summary style="cursor:pointer;display:list-item;color:{BETWEEN[0]}">'
        inner = f'<details style="margin:8px 0">{summary}{title}</summary>{body}{inner}</details>'
    return inner


def _solution(card: Card) -> str:
    return _listing(_typed(card, card.solution)) + (_block(_prose(card.why)) if card.why else "")


def _frame(title: str, aside: str, parts: Iterable[str], notice: str = "") -> str:
    style = (
        f"max-width:820px;margin:4px 0;padding:6px 18px;border:{RULE};border-radius:10px;"
        "font-family:system-ui,sans-serif;font-size:14px;line-height:1.5;overflow-wrap:anywhere"
    )
    head = _block(f"<b>{escape(title)}</b> {_span(escape(aside), f'{QUIET};margin-left:8px')}")
    foot = _block(escape(notice), f"padding:4px 14px;{_tint(AMBER, 0.15)}") if notice else ""
    classes = "tensorlab-exercise mathjax_ignore tex2jax_ignore"  # a dollar sign is only that
    return f'<div class="{classes}" style="{style}">{head}{"".join(parts)}{foot}</div>'


def _typed(card: Card, text: str) -> str:
    if not card.takes_spec:
        return escape(printable(text))
    return "".join(
        escape(part) if n is None else f'<b style="color:{BETWEEN[n]}">{escape(part)}</b>'
        for part, n in typed_pieces(printable(text), None, None)
    )


def _prose(text: str) -> str:
    return "".join(_code(x) if n % 2 else escape(x) for n, x in enumerate(text.split("`")))


def _code(text: str) -> str:
    style = f"{MONO};padding:1px 4px;border-radius:4px;white-space:pre-wrap;{_tint(GREY, 0.16)}"
    return _span(escape(text), style)


def _listing(markup: str) -> str:
    box = "white-space:pre;overflow-x:auto;padding:8px 12px;border-radius:6px"
    return _block(markup, f"{MONO};{box};{_tint(GREY, 0.12)}")


def _block(markup: str, style: str = "") -> str:
    return f'<div style="margin:8px 0;{style}">{markup}</div>'


def _span(markup: str, style: str) -> str:
    return f'<span style="{style}">{markup}</span>'


def _tint(colour: str, strength: float) -> str:
    return f"background-color:rgba({colour},{strength})"
