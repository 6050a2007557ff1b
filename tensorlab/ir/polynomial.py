"""Counts in symbols, such as `2·q·k·d + q·k`. They are only added and printed, so need no SymPy."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

MOST_TERMS = 3  # to write out where there is little room
_RAISED = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")


class Monomial(NamedTuple):
    coefficient: int
    symbols: tuple[str, ...] = ()  # a square has its symbol twice

    def __str__(self) -> str:
        powers = (
            (x if re.fullmatch(r"[\w?]+", x) else f"({x})") + str(n).translate(_RAISED) * (n > 1)
            for x, n in Counter(self.symbols).items()
        )
        number = [str(self.coefficient)] * (self.coefficient != 1 or not self.symbols)
        return re.sub("(?<=[⁰¹²³⁴-⁹])·", "", "·".join([*number, *powers]))


@dataclass(frozen=True, repr=False)
class Polynomial:
    terms: tuple[Monomial, ...] = ()  # the highest degree first

    @staticmethod
    def sum(terms: Iterable[Monomial]) -> Polynomial:
        alike: dict[tuple[str, ...], Monomial] = {}
        for coefficient, symbols in (term for term in terms if term.coefficient):
            old = alike.get(key := tuple(sorted(symbols)), Monomial(0, symbols))
            alike[key] = old._replace(coefficient=old.coefficient + coefficient)
        return Polynomial(tuple(sorted(alike.values(), key=lambda term: -len(term.symbols))))

    def at(self, sizes: Mapping[str, int]) -> int:
        """Its value, with these numbers for the symbols."""
        return sum(n * math.prod(sizes[x] for x in symbols) for n, symbols in self.terms)

    @property
    def brief(self) -> str:
        """A few terms that no other outgrows, and `+ …` if there are more."""
        leading: list[Monomial] = []
        for term in self.terms:
            outgrown = any(Counter(term.symbols) <= Counter(x.symbols) for x in leading)
            if len(leading) < MOST_TERMS and not (outgrown and len(self.terms) >= MOST_TERMS):
                leading.append(term)
        return str(Polynomial(tuple(leading))) + " + …" * (len(leading) < len(self.terms))

    def __repr__(self) -> str:
        return " + ".join(map(str, self.terms)) or "0"
