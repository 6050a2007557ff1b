"""The specs that fit an example or its shapes, and what comes nearest if none does."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from tensorlab.common.errors import count, series
from tensorlab.equivalence.example import Budget, Example
from tensorlab.equivalence.framings import Framing, Spec, folded, split
from tensorlab.equivalence.sieve import Sieve
from tensorlab.equivalence.wirings import Simplest, Sizes, Wiring, contracted

MOST_FOUND = 200
PLENTY, LAST_STEPS = 20, 450  # once so many fit, the values say little, and the search ends soon
MOST_FRAMINGS = 60
MOST_TRIED = 150  # of the simplest wirings, to see whether they nearly fit
MOST_TERMS = 100_000  # to hold all at once, for a reduction that is no sum
MOST_CHOICES = 50_000  # of what to do with the axes of one operand, for the sieve


class Match(NamedTuple):
    framing: Framing
    wiring: Wiring
    error: float = 0  # the most by which a cell is off
    options: tuple[tuple[str, str], ...] = ()
    remark: str = ""  # how it differs, if it only nearly fits

    @property
    def spec(self) -> Spec:
        text, options = self.framing.spec(self.wiring)
        return Spec(text, options | dict(self.options))


@dataclass(frozen=True)
class Findings:
    matches: list[Match]
    more: bool = False  # the search stopped early, so others may fit
    nearly: list[Match] = field(default_factory=list)
    reason: str = ""  # why the shapes allow no plain spec


def by_shapes(shapes: Sequence[Sizes]) -> Findings:
    """`shapes` are those of the operands, and then that of the result."""
    plain = Framing.plain(shapes)
    for framing in itertools.islice(itertools.chain([plain], split(plain)), MOST_FRAMINGS):
        search = Simplest(framing.shapes[:-1], framing.shapes[-1])
        if wirings := list(itertools.islice(search, MOST_FOUND)):
            return Findings([Match(framing, x) for x in wirings], not search.finished)
    return Findings([], reason=_misfit(shapes))


def by_values(example: Example) -> Findings:
    shapes = [x.shape for x in (*example.operands, example.result)]
    plain, budget = Framing.plain(shapes), Budget()
    others = [*folded(plain, example), *itertools.islice(split(plain), MOST_FRAMINGS)]
    readings = [x for x in (example, example.with_rounded_operands()) if x]
    for framing, reading in itertools.product([plain, *others], readings):
        if matches := _sieved(framing, framing.framed(reading), budget):
            return Findings(matches[:MOST_FOUND], budget.cut_short or bool(matches[MOST_FOUND:]))
        if budget.cut_short:
            break
    second = Budget(flops=2e9)
    near = list(_near([plain, *others], readings[-1], second))
    if matches := [x for x in near if not x.remark]:
        return Findings(matches, second.cut_short)
    return Findings([], budget.cut_short, near[:3], _misfit(shapes))


def _simplest(framing: Framing) -> Iterator[Wiring]:
    return itertools.islice(Simplest(framing.shapes[:-1], framing.shapes[-1]), MOST_TRIED)


def _sieved(framing: Framing, example: Example, budget: Budget) -> list[Match]:
    """If special values let too many through the sieve, the simplest are still tried."""
    choices = (math.prod(n + 2 for n in map(x.count, x)) for x in framing.shapes[:-1])
    matches: dict[Wiring, Match] = {}
    if max(choices) > MOST_CHOICES:
        budget.cut_short = True
    else:
        matches = _checked(framing, example, Sieve(example, budget).wirings(), budget)
    if budget.cut_short:
        matches |= _checked(framing, example, _simplest(framing), Budget())
    # One that is right to the last digits puts out any that only rounding would excuse.
    exact = 1e-12 * float(abs(example.result).max())
    fitting = [x for x in matches.values() if x.error <= exact] or matches.values()
    return sorted(fitting, key=lambda match: (match.wiring.cost, match.wiring))


def _checked(
    framing: Framing, example: Example, wirings: Iterable[Wiring], budget: Budget
) -> dict[Wiring, Match]:
    matches: dict[Wiring, Match] = {}
    for wiring in wirings:
        if len(matches) > MOST_FOUND or not _afford(example, wiring, budget):
            budget.cut_short = True
            break
        got = wiring.run(example.operands)
        if np.array_equal(got, example.result) or example.agrees(got, example.slack(wiring)).all():
            matches[wiring] = Match(framing, wiring, example.error(got))
            if len(matches) == PLENTY:
                budget.steps = min(budget.steps, LAST_STEPS)
    return matches


def _afford(example: Example, wiring: Wiring, budget: Budget) -> bool:
    """No step of a contraction has more terms than this, and few have as many."""
    sizes = wiring.sizes([x.shape for x in example.operands])
    cells = sorted(x.size for x in (*example.operands, example.result))
    terms = min(math.prod(sizes.values()), math.prod(cells[-3:]) ** 0.5 * len(cells))
    return budget.spend(steps=2 + min(terms, 100_000) / 4000, flops=terms + 100 * sum(cells))


def _near(framings: Sequence[Framing], example: Example, budget: Budget) -> Iterator[Match]:
    """The simplest wirings that fit with other arithmetic, or that fit but for one thing."""
    for framing in framings:
        framed, found = framing.framed(example), False
        for wiring in itertools.islice(_simplest(framing), None if framing == framings[0] else 8):
            if not (_afford(framed, wiring, budget) and budget.spend(steps=10)):
                return
            match = Match(framing, wiring)
            got, slack = wiring.run(framed.operands), framed.slack(wiring)
            for options, other in _other_arithmetic(wiring, framed.operands, got):
                if framed.agrees(other, slack / 10).all():
                    found = True
                    yield Match(framing, wiring, framed.error(other), tuple(options.items()))
                    break
            else:
                if remark := _but_for(framed, wiring, got, slack):
                    found = True
                    yield match._replace(remark=remark)
        if found:
            return


def _other_arithmetic(
    wiring: Wiring, operands: Sequence[np.ndarray], got: np.ndarray
) -> Iterator[tuple[dict[str, str], np.ndarray]]:
    sizes = wiring.sizes([x.shape for x in operands])
    labels, summed = range(len(sizes)), tuple(range(wiring.rank, len(sizes)))
    if summed:
        yield {"reduce": "mean"}, got / math.prod(sizes[label] for label in summed)
    if math.prod(sizes.values()) > MOST_TERMS:
        return
    spread = [
        contracted([x], [own], sorted({*own})).reshape(
            [sizes[n] if n in own else 1 for n in labels]
        )
        for x, own in zip(operands, wiring.operands, strict=True)
    ]
    reductions = ["sum", "prod", *["max", "min"] * (got.dtype.kind != "c")] if summed else ["sum"]
    joined = {"multiply": math.prod(spread), "add": sum(spread)}
    for combine in list(joined)[: len(operands)]:
        for name in reductions[combine == "multiply" :]:
            options = {"reduce": name, "combine": combine}
            with np.errstate(all="ignore"):
                reduced = getattr(np, name)(joined[combine], summed)
            yield {x: y for x, y in options.items() if y not in ("sum", "multiply")}, reduced


def _but_for(example: Example, wiring: Wiring, got: np.ndarray, slack: np.ndarray) -> str:
    """The one thing that keeps these values from being the result, if it is only one."""
    result, operands = example.result, example.operands
    for n in (n for n, x in enumerate(operands) if x.dtype.kind == "c"):
        conjugated = [x.conj() if place == n else x for place, x in enumerate(operands)]
        if example.agrees(wiring.run(conjugated), slack).all():
            return f"with operand {n + 1} conjugated"
    if result.size < 3 or result.dtype == bool or not got.any() or (result == result.flat[0]).all():
        return ""
    if (wrong := (~example.agrees(got, slack)).sum()) <= max(result.size // 10, 1):
        cell = np.unravel_index(abs(got - result).argmax(), result.shape)
        return f"but for {count(wrong, 'cell')}: it gives {got[cell]:.6g} for {result[cell]:.6g}"
    loose = replace(example, rounding=2 * example.rounding)
    factor = np.vdot(got, result) / np.vdot(got, got)
    if factor and loose.agrees(got * factor, 2 * slack * abs(factor)).all():
        return _scaled(complex(factor), {n for x in operands for n in x.shape})
    shift = (result - got).mean()
    return f"plus {shift:.6g}" if loose.agrees(got + shift, slack + slack.max()).all() else ""


def _scaled(factor: complex, sizes: set[int]) -> str:
    if factor.imag:
        return f"times {factor:.6g}"
    simple = Fraction(factor.real).limit_denominator(1000)
    if math.isclose(simple, factor.real, rel_tol=1e-4) and simple.numerator == 1:
        return f"divided by {simple.denominator}"
    roots = (n for n in sizes if math.isclose(n**-0.5, factor.real, rel_tol=1e-3))
    return next((f"divided by sqrt({n})" for n in roots), f"times {factor.real:.6g}")


def _misfit(shapes: Sequence[Sizes]) -> str:
    *operands, result = shapes
    held = Counter(itertools.chain(*operands))
    for size, needed in Counter(result).items():
        if size != 1 and needed > held[size]:
            has = f"only {held[size]}" if held[size] else "none"
            sizes = f" Their sizes are {series(sorted(held))}." if held else ""
            return (
                f"The result has {count(needed, 'axis', 'axes')} of size {size}, and the operands "
                f"have {has}.{sizes}"
            )
    return ""
