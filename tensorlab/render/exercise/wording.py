"""What both displays say in the same words."""

from tensorlab.core.errors import count
from tensorlab.explain.checking.verdict import Card, Verdict

HEADLINES = {"right": "✓ Right", "wrong": "✗ Not yet", "unread": "? Could not read"}


def is_spec(card: Card) -> bool:
    """Whether its answers are specs, whose labels get colours."""
    return card.example is not None


def tags(card: Card, verdict: Verdict | None) -> list[str]:
    """An unanswered task says whether it was solved before."""
    return [card.name, card.level, *["✓ solved"] * (card.solved and verdict is None)]


def out_of_hints(card: Card, given: int) -> str:
    if left := len(card.hints) - given:
        return f"{count(left, 'more hint')}."
    return "That was the last hint." if given else "This one has no hints."
