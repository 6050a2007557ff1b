"""Sums of products with summed labels, in a normal form: equal forms are equal for all values.

A Sum maps each Term to its coefficient. A Term sums a product of Factors over some labels, and a
Factor is a numbered function of a few positions: an input at an address, a test that a position is
in range, or a function such as `exp` of another Sum. What is not a ring's arithmetic stays opaque.
Every rewrite here is an identity, so a failure to match only ever means "not proved".
"""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop

MOST_TERMS = 200  # of a product that is multiplied out
MOST_ORDERS = 120  # of summed labels that play alike parts
DIGITS = 13  # to which coefficients are compared, since 1/sqrt(2) and sqrt(0.5) differ in the 16th
Sizes = Mapping[str, int]


class Factor(NamedTuple):
    function: int  # a negative -n tests that its one position is in range(n)
    positions: tuple[Index, ...] = ()


class Term(NamedTuple):
    sizes: tuple[int, ...] = ()  # of the summed labels, which are called #0, #1 and so on
    factors: tuple[Factor, ...] = ()


Sum = dict[Term, Fraction]


class Unproved(Exception):
    """The normal form cannot say it, or would take too long."""


def constant(value: Fraction | float) -> Sum:
    return {Term(): Fraction(value)} if value else {}


def as_constant(total: Sum) -> Fraction | None:
    return total.get(Term(), Fraction(0)) if total.keys() <= {Term()} else None


def scaled(total: Sum, factor: Fraction | int) -> Sum:
    return {term: n * factor for term, n in total.items() if factor}


def added(sums: Iterable[Sum]) -> Sum:
    total: Sum = {}
    for term, n in (item for part in sums for item in part.items()):
        total[term] = total[term] + n if term in total else n
    return {term: n for term, n in total.items() if n}


def rounded(total: Sum) -> dict[Term, str]:
    return {term: _digits(n) for term, n in total.items()}


class Algebra:
    """It numbers the functions, so two programs must start from the same `numbers`."""

    def __init__(self, steps: int, numbers: Mapping[Hashable, int] = {}) -> None:
        self.steps, self.numbers = steps, dict(numbers)
        self.free: Sizes = {}  # the labels that are not summed at this point

    def atom(self, name: Hashable, *positions: Index) -> Sum:
        number = self.numbers.setdefault(name, len(self.numbers))
        return {Term((), (Factor(number, tuple(map(_sorted, positions))),)): Fraction(1)}

    def within(self, position: Index, size: int) -> Sum:
        """1 where the position is in range(size), and otherwise 0."""
        return self._term({}, [Factor(-size, (position,))], Fraction(1)) if size else {}

    def product(self, *sums: Sum) -> Sum:
        if math.prod(map(len, sums)) > max(MOST_TERMS, *map(len, sums)):
            sums = tuple(self.closed(x) for x in sums)
        parts = []
        for choice in itertools.product(*(x.items() for x in sums)):
            bound: dict[str, int] = {}
            factors = [factor for term, _ in choice for factor in _opened(term, bound)]
            parts.append(
                self._term(bound, factors, math.prod((n for _, n in choice), start=Fraction(1)))
            )
        return added(parts)

    def summed(self, total: Sum, loops: Iterable[Loop]) -> Sum:
        """Afterwards, their labels are no longer free."""
        parts, own = [], dict(loops)
        self.free = {label: size for label, size in self.free.items() if label not in own}
        for term, n in total.items():
            bound = dict(own)
            parts.append(self._term(bound, _opened(term, bound), n))
        return added(parts)

    def at(self, total: Sum, values: Mapping[str, Index]) -> Sum:
        """With these positions for its free labels."""
        return added(
            self._term(_bound(term), _substituted(term.factors, values), n)
            for term, n in total.items()
        )

    def closed(self, total: Sum) -> Sum:
        """As one factor, which is not multiplied out."""
        return self.applied("itself", total) if len(total) > 1 else total

    def applied(self, name: Hashable, *arguments: Sum, commutes: bool = False) -> Sum:
        """A function of some sums. Its positions are the parts of theirs that have free labels."""
        self._spend(sum(map(len, arguments)))
        outlines = [sorted(_outline(term, n) for term, n in x.items()) for x in arguments]
        if commutes:
            outlines.sort(key=lambda terms: ([shape for shape, _ in terms], terms))
        free = [x for terms in outlines for _, positions in terms for x in positions]
        distinct = {x: n for n, x in enumerate(dict.fromkeys(free))}
        shapes = tuple(tuple(shape for shape, _ in terms) for terms in outlines)
        key = name, shapes, tuple(map(distinct.get, free))
        return self.atom(key, *(Index(*x) for x in distinct))

    def _spend(self, steps: int) -> None:
        self.steps -= steps
        if self.steps < 0:
            raise Unproved

    def _term(self, bound: dict[str, int], factors: Sequence[Factor], times: Fraction) -> Sum:
        self._spend(1 + len(factors) * (1 + len(bound)))
        while True:
            sizes, tested = {**self.free, **bound}, []
            for factor in factors:
                if factor.function >= 0:
                    tested.append(factor)
                elif (tests := _tests(factor, sizes)) is None:
                    return {}
                else:
                    tested += (x for x in tests if x not in tested)
            factors = tested
            if not bound or not (
                rewritten := _merged(bound, factors) or _solved(bound, factors, sizes)
            ):
                break
            bound, factors = rewritten
        used = {label for x in factors for position in x.positions for label in position.labels}
        times *= math.prod(size for label, size in bound.items() if label not in used)
        summed = tuple(x for x in bound.items() if x[0] in used)
        return {_named(summed, tuple(factors)): times} if times else {}


Plain = tuple[tuple[tuple[str, int], ...], int]  # an Index as a tuple, which has an order
Rewritten = tuple[dict[str, int], list[Factor]]


def _digits(n: Fraction) -> str:
    exact = (n.denominator == 1 and abs(n) > 10 ** (DIGITS - 1)) or not 1e-300 < abs(n) < 1e300
    return f"{n.numerator:x}/{n.denominator:x}" if exact else f"{float(n):.{DIGITS}g}"


def _sorted(index: Index) -> Index:
    return Index(tuple(sorted(index.terms)), index.offset) if len(index.terms) > 1 else index


def _order(factor: Factor) -> tuple[int, list[Plain]]:
    return factor.function, [(x.terms, x.offset) for x in factor.positions]


def _bound(term: Term) -> dict[str, int]:
    return {f"#{n}": size for n, size in enumerate(term.sizes)}


def _substituted(factors: Iterable[Factor], values: Mapping[str, Index]) -> list[Factor]:
    def changed(index: Index) -> Index:
        return (
            index if values.keys().isdisjoint(index.labels) else _sorted(index.substitute(values))
        )

    return [Factor(x.function, tuple(map(changed, x.positions))) for x in factors]


def _opened(term: Term, bound: dict[str, int]) -> Sequence[Factor]:
    """Its factors, with its summed labels renamed to join those in `bound`."""
    names = {label: f"#{len(bound) + n}" for n, label in enumerate(_bound(term))}
    bound.update(zip(names.values(), term.sizes, strict=True))
    renamed = {old: Index.of(new) for old, new in names.items() if old != new}
    return _substituted(term.factors, renamed) if renamed else term.factors


def _tests(test: Factor, sizes: Sizes) -> list[Factor] | None:
    """The same test in its simplest parts: none if it always holds, and None if it never does."""
    position, size = _sorted(test.positions[0]), -test.function
    low, high = position.bounds(sizes)
    if high < 0 or low >= size:
        return None
    if low >= 0 and high < size:
        return []
    for step in sorted({abs(n) for _, n in position.terms} - {1}) if size == 1 else ():
        # Two numbers are equal if their tens and their units are.
        units = Index(tuple(x for x in position.terms if x[1] % step), 0)
        tens = Index(tuple((x, n // step) for x, n in position.terms if n % step == 0), 0)
        for carry in (position.offset // step, position.offset // step + 1):
            rest = units + (position.offset - carry * step)
            if -step < rest.bounds(sizes)[0] and rest.bounds(sizes)[1] < step:
                upper, lower = (_tests(Factor(-1, (x,)), sizes) for x in (tens + carry, rest))
                return None if upper is None or lower is None else upper + lower
    flipped = position.terms[0][1] < 0
    return [Factor(-size, (position * -1 + (size - 1) if flipped else position,))]


def _merged(bound: dict[str, int], factors: Sequence[Factor]) -> Rewritten | None:
    """With two labels as one, if they only ever move as `(h d)` does."""
    steps = [dict(x.terms) for factor in factors for x in factor.positions]
    moves = {label: [x.get(label, 0) for x in steps] for label in bound}
    for outer, inner in itertools.permutations(bound, 2):
        if moves[outer] == [n * bound[inner] for n in moves[inner]]:
            rest = {x: n for x, n in bound.items() if x != outer}
            return rest | {inner: bound[outer] * bound[inner]}, _substituted(
                factors, {outer: Index()}
            )
    return None


def _solved(bound: dict[str, int], factors: Sequence[Factor], sizes: Sizes) -> Rewritten | None:
    """Without a label that some test allows just one value."""
    for position in (x.positions[0] for x in factors if x.function == -1):
        own = [(label, n) for label, n in position.terms if label in bound]
        for label, step in (x for x in own if abs(x[1]) == 1):
            value = (position - Index.of(label, step)) * -step
            low, high = value.bounds(sizes)
            if len(own) == 1 or (low >= 0 and high < bound[label]):
                rest = {x: n for x, n in bound.items() if x != label}
                return rest, [
                    *_substituted(factors, {label: value}),
                    Factor(-bound[label], (value,)),
                ]
    return None


@functools.lru_cache(maxsize=4096)  # the two sides of a proof have most of their terms in common
def _named(summed: tuple[tuple[str, int], ...], factors: tuple[Factor, ...]) -> Term:
    """With names for the summed labels that depend on the parts they play, and on nothing else."""
    if not (bound := dict(summed)):
        return Term((), tuple(sorted(factors, key=_order)))
    terms = []
    for order in itertools.islice(_orders(bound, factors), MOST_ORDERS):
        renamed = _substituted(factors, {x: Index.of(f"#{n}") for n, x in enumerate(order)})
        renamed = [y for x in renamed for y in ([_facing(x)] if x.function < 0 else [x])]
        terms.append(Term(tuple(bound[x] for x in order), tuple(sorted(renamed, key=_order))))
    return min(terms, key=lambda term: [*map(_order, term.factors)])


def _facing(test: Factor) -> Factor:
    """A position is in range just where its mirror image is, so one of the two stands for both."""
    position = _sorted(test.positions[0])
    mirrored = position * -1 + (-test.function - 1)
    return Factor(test.function, (mirrored if position.terms[0][1] < 0 else position,))


def _orders(bound: dict[str, int], factors: Sequence[Factor]) -> Iterator[list[str]]:
    """Labels are ranked by their sizes, and then by their neighbours' ranks. Ties go every way."""
    ranks: dict[str, int] = dict(bound)
    for _ in bound:
        if len({*ranks.values()}) == len(bound):
            break
        parts: dict[str, list[object]] = {label: [] for label in bound}
        for function, positions in factors:
            seen = [
                sorted((ranks.get(x, -1), "" if x in ranks else x, abs(n)) for x, n in p.terms)
                for p in positions
            ]
            for place, position in enumerate(positions):
                for label, step in (x for x in position.terms if x[0] in bound):
                    parts[label].append((function, place, abs(step), seen))
        keys = {label: (ranks[label], sorted(parts[label])) for label in bound}  # type: ignore[type-var]
        ordered, before = sorted(keys.values()), len({*ranks.values()})
        ranks = {label: ordered.index(key) for label, key in keys.items()}
        if len({*ranks.values()}) == before:
            break
    ties = ([x for x in bound if ranks[x] == rank] for rank in sorted(Counter(ranks.values())))
    shuffles = (list(itertools.islice(itertools.permutations(x), MOST_ORDERS)) for x in ties)
    return (list(itertools.chain(*order)) for order in itertools.product(*shuffles))


def _outline(term: Term, times: Fraction) -> tuple[tuple[object, ...], list[Plain]]:
    """The term with the free part of each position taken out, and those parts."""
    factors = []
    for function, positions in term.factors:
        shapes, free = [], list[Plain]()
        for position in positions:
            own = tuple(x for x in position.terms if x[0][0] == "#")
            others = tuple(x for x in position.terms if x[0][0] != "#")
            shapes.append((own, bool(others), 0 if others else position.offset))
            free += [(others, position.offset)] * bool(others)
        factors.append(((function, tuple(shapes)), free))
    factors.sort()
    shape = term.sizes, tuple(x for x, _ in factors), _digits(times)
    return shape, [x for _, free in factors for x in free]
