"""The loop IR: the statements that a nest is lowered to, and that each target prints."""

from __future__ import annotations

from dataclasses import dataclass

from tensorlab.ir.expression import Access, Expr, Variable
from tensorlab.ir.nest import Guard, Lookup, Loops

Place = Access | Variable  # what can be assigned to


@dataclass(frozen=True)
class For:
    """One loop, or several that share a counter because Python limits how deep they nest."""

    loops: Loops
    body: Block


@dataclass(frozen=True)
class If:
    conditions: tuple[Guard | Expr, ...]  # all must hold
    body: Block


@dataclass(frozen=True)
class Assign:
    place: Place
    value: Expr


@dataclass(frozen=True)
class Update:
    """Take a term into a total, by the nest's scalar reducer: `total += term`, for a sum."""

    total: Place
    term: Expr


Statement = For | If | Assign | Update | Lookup  # a Lookup gives its label its value
Block = list[Statement]
