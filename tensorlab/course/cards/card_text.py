"""An exercise in a terminal. Arrays are bracketed as NumPy prints them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from rich.text import Text

from tensorlab.course.cards.card import HEADLINES, Card, Lesson, side_by_side
from tensorlab.course.checker.verdict import Comparison, Verdict
from tensorlab.display.terminal.problems import error_lines
from tensorlab.display.terminal.reports import array_lines, prose
from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.notation.highlight import label_spans

STYLES = {"right": "good", "wrong": "warning", "unread": "error"}
MOST_LINES = 8  # of arrays; if they need more, only their shapes are shown


def task_view(pen: Pen, card: Card) -> Iterator[Block]:
    head = Text.assemble((card.kind, "bold"), quiet(f"   {', '.join(card.tags(answered=False))}"))
    yield [head, *pen.wrap(prose(card.task), most=40)]
    lines = map(pen.code, card.code.splitlines()) if card.is_python else _lines(card, card.code)
    yield [Text("    ") + line for line in lines]
    yield [line for choice in card.choices for line in pen.wrap(prose(choice), "    ")]
    if card.example:
        yield from _comparison(pen, card.example, "For example:", "it gives")
    yield pen.wrap(prose(card.form))


def verdict_view(
    pen: Pen, card: Card, answer: str, verdict: Verdict, notice: str
) -> Iterator[Block]:
    lines = _led(pen, card, answer, Text(f"{HEADLINES[verdict.status]}  ", STYLES[verdict.status]))
    if verdict.status == "right" and card.why:
        lines += pen.wrap(prose(card.why))
    if verdict.misconception:
        lines += pen.wrap(prose(verdict.misconception.message))
    if verdict.error:
        lines += error_lines(pen, verdict.error, Text()) + pen.wrap(prose(card.form))
    yield lines
    if isinstance(verdict.counterexample, Comparison):
        caption = "The smallest case that shows it:"
        yield from _comparison(pen, verdict.counterexample, caption, "yours")
    elif verdict.counterexample:
        yield pen.wrap(prose(verdict.counterexample))
    yield _notice(pen, notice)


def revealed_view(pen: Pen, card: Card, hints: int | None) -> Iterator[Block]:
    if hints is None:
        lines = _led(pen, card, card.solution, Text("Solution  ", "bold"))
        yield lines + (pen.wrap(prose(card.why)) if card.why else [])
        return
    given = (
        pen.wrap(prose(x), Text(f"Hint {n}  ", "bold")) for n, x in enumerate(card.hints[:hints], 1)
    )
    yield [*(line for lines in given for line in lines), quiet(card.hints_left(hints))]


def progress_view(pen: Pen, lessons: Sequence[Lesson], notice: str) -> Iterator[Block]:
    """One lesson has a line for each exercise, and several have a line each."""
    yield _notice(pen, notice)
    first, *others = lessons
    if others:
        ticks = (Text(" ").join(_tick(entry.solved) for entry in x.entries) for x in lessons)
        rows = (
            (quiet(str(x.number)), x.title, tick) for x, tick in zip(lessons, ticks, strict=True)
        )
        yield pen.table((">", "", ""), rows)
        return
    head = Text.assemble((f"{first.number}. {first.title}", "bold"), quiet(f"   {first.score}"))
    entries = (
        (_tick(x.solved), x.name, quiet(x.kind.lower()), quiet(x.level)) for x in first.entries
    )
    yield [head, *pen.table(("",) * 4, entries)]


def _comparison(pen: Pen, comparison: Comparison, caption: str, other: str) -> Iterator[Block]:
    shown = side_by_side(comparison, other)
    if (
        len(lines := array_lines(pen, shown.operands, shown.results)) > MOST_LINES
        and not shown.sums
    ):
        bare = ([replace(x, numbers=None) for x in xs] for xs in (shown.operands, shown.results))
        lines = array_lines(pen, *bare)
    yield [quiet(caption), *lines]
    yield [line for whose, text in shown.sums for line in pen.wrap(text, quiet(f"{whose:<9}"))]
    if shown.error:
        yield error_lines(
            pen, shown.error, Text(f"{other.capitalize().removesuffix(' gives')} fails: ")
        )


def _notice(pen: Pen, notice: str) -> Block:
    return pen.wrap(Text(notice, "warning"), most=40) if notice else []


def _tick(solved: bool) -> Text:
    return Text("✓", "good") if solved else quiet("○")


def _led(pen: Pen, card: Card, text: str, lead: Text) -> Block:
    return pen.wrap(_typed(card, text), lead, most=40)


def _lines(card: Card, text: str) -> Block:
    return list(_typed(card, text).split("\n")) if text else []


def _typed(card: Card, text: str) -> Text:
    if not card.takes_spec:
        return Text(text)
    return Pen(0, dict.fromkeys(label for *_, label in label_spans(text))).spec(text)
