"""Affine indices: a position along an axis, such as `i` or `2*o + k - 1`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Index:
    """A sum of labels, each times a whole number, plus an offset."""

    terms: tuple[tuple[str, int], ...] = ()
    offset: int = 0

    @staticmethod
    def of(label: str, coefficient: int = 1) -> Index:
        return Index(((label, coefficient),))

    @staticmethod
    def sum(parts: Iterable[Index]) -> Index:
        return Index.weighted((part, 1) for part in parts)

    @staticmethod
    def weighted(parts: Iterable[tuple[Index, int]], offset: int = 0) -> Index:
        """The sum of the offset and these, each times its number."""
        terms: dict[str, int] = {}
        for part, times in parts:
            offset += part.offset * times
            for label, coefficient in part.terms if times else ():
                terms[label] = terms.get(label, 0) + coefficient * times
        return Index(tuple([term for term in terms.items() if term[1]]), offset)

    @staticmethod
    def counting(labels: Iterable[str], sizes: Mapping[str, int]) -> Index:
        """The index that counts 0, 1, 2, ... as the labels advance in C order."""
        terms, step = [], 1
        for label in reversed(list(labels)):
            terms.append((label, step))
            step *= max(sizes[label], 1)
        return Index(tuple(reversed(terms)))

    @cached_property
    def labels(self) -> tuple[str, ...]:
        return tuple([label for label, _ in self.terms])

    @property
    def plain(self) -> str | None:
        """The label, if this index is a label and nothing more."""
        if len(self.terms) == 1 and self.terms[0][1] == 1 and self.offset == 0:
            return self.terms[0][0]
        return None

    def coefficient(self, label: str) -> int:
        for name, coefficient in self.terms:
            if name == label:
                return coefficient
        return 0

    def at(self, point: Mapping[str, int]) -> int:
        return self.offset + sum(coefficient * point[label] for label, coefficient in self.terms)

    def bounds(self, sizes: Mapping[str, int]) -> tuple[int, int]:
        """The lowest and the highest value taken while every label runs over its size."""
        reaches = [coefficient * (sizes[label] - 1) for label, coefficient in self.terms]
        low = sum(reach for reach in reaches if reach < 0)
        return self.offset + low, self.offset + sum(reaches) - low

    def substitute(self, values: Mapping[str, Index]) -> Index:
        if all(times and label not in values for label, times in self.terms):
            return self
        parts = [(values.get(label) or Index.of(label), times) for label, times in self.terms]
        return Index.weighted(parts, self.offset)

    def text(self, name: Callable[[str], str] = str, space: str = " ") -> str:
        parts = [
            (times, name(label) if abs(times) == 1 else f"{abs(times)}*{name(label)}")
            for label, times in self.terms
        ]
        if self.offset or not parts:
            parts.append((self.offset, str(abs(self.offset))))
        (sign, text), *rest = sorted(parts, key=lambda part: part[0] < 0)
        tail = "".join(f"{space}{'-' if sign < 0 else '+'}{space}{part}" for sign, part in rest)
        return ("-" if sign < 0 else "") + text + tail

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, Index):
            return Index.sum((self, other))
        return Index(self.terms, self.offset + other)

    def __sub__(self, other: Index | int) -> Index:
        if isinstance(other, Index):
            return Index.weighted(((self, 1), (other, -1)))
        return self + -other

    def __mul__(self, factor: int) -> Index:
        terms = tuple((label, times * factor) for label, times in self.terms if factor)
        return Index(terms, self.offset * factor)

    def __str__(self) -> str:
        return self.text()
