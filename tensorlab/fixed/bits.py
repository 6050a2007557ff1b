"""Which bits a fixed-point result keeps and loses, and where its values lie in the range."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tensorlab.common.errors import count
from tensorlab.fixed.arithmetic import FixedCall, width
from tensorlab.fixed.array import Fixed, Unrounded
from tensorlab.fixed.format import Format

KINDS = {
    "used": "in use",
    "spare": "only repeats the sign",
    "rounded": "rounded away",
    "overflow": "overflows",
    "zero": "always zero",
}
HOW = {
    "nearest": "to nearest",
    "truncate": "toward zero",
    "floor": "down",
    "stochastic": "at random",
}
MOST_CELLS = 1 << 20  # to count; of more, an even sample
FLOAT_BITS = 8  # to draw of a float, beyond either end of the format
BINS = 48


@dataclass(frozen=True)
class Stage:
    """One number on its way to the result. The bit at place p is worth 2**p."""

    name: str
    format: str  # bits/frac
    bits: dict[int, str]  # a key of KINDS for each place


@dataclass(frozen=True)
class Histogram:
    """Equal bins from -reach to reach. The first and the last also count what lies beyond."""

    counts: list[int]
    reach: float
    margin: int  # how many bins at each end lie outside the format's range

    @property
    def inside(self) -> range:
        return range(self.margin, len(self.counts) - self.margin)


@dataclass(frozen=True)
class Bits:
    stages: list[Stage]
    histogram: Histogram
    format: Format
    peak: float
    counted: int  # cells
    beyond: int  # of those, how many lie outside the range once they are rounded
    tiny: int  # and how many are less than one step, but not zero
    words: str

    @property
    def places(self) -> list[int]:
        """Those at which any stage has a bit, highest first."""
        return sorted({place for stage in self.stages for place in stage.bits}, reverse=True)


def bits_of(fixed: Fixed, names: Sequence[str]) -> Bits:
    """`names` are for a contraction's operands, if there are any, and then for the array."""
    before, call = fixed.before, fixed.call
    format, peak, numbers = before.format, before.peak, before.numbers
    step = numbers.size // MOST_CELLS | 1 if numbers.size > MOST_CELLS else 1
    values = np.ldexp(numbers.flat[::step], -before.frac)
    stored, overflowed = before.rounded(step)
    beyond = int(overflowed.sum())
    if call:
        stages = list(_on_the_way(call, before, names))
    else:
        stages = [_floats(values, format)] if fixed.unrounded else []
    if stages and (beyond or step == 1):
        stages[-1] = _once_rounded(stages[-1], format, beyond > 0)
    stages.append(_stored(names[-1], fixed.raw, fixed.format))
    tiny = int(((values != 0) & (abs(values) < format.step)).sum())
    words = [
        *(_arithmetic(call) if call else ()),
        f"{format} runs from {format.min:g} to {format.max:.8g} in steps of {format.step:g}.",
        f"The peak is {peak:.4g}.",
        *_fates(before, values, beyond, tiny),
        *(_unseen_overflow(call, stored, step) if call else ()),
    ]
    histogram = _histogram(values, peak, format)
    return Bits(stages, histogram, format, peak, values.size, beyond, tiny, " ".join(words))


def _on_the_way(call: FixedCall, before: Unrounded, names: Sequence[str]) -> Iterator[Stage]:
    summing, accumulator = call.planned.summing, call.planned.summing.accumulator
    for name, raw, format in zip(names, call.operands, summing.operands, strict=False):
        yield _stored(name, raw, format)
    if len(call.operands) > 1:
        widest = width(math.prod(format.limit for format in summing.operands))
        used = width(_largest_product(call))
        yield _stage("product", widest, summing.product_frac, used, accumulator)
    bits, frac, used = width(call.planned.largest), summing.frac, _bits_needed(before.numbers)
    name, zeros = f"sum of {call.planned.terms:,}", 0
    if accumulator:  # the loops count a total in the product's steps, so it ends in zeros
        zeros = frac - accumulator.frac
        name, bits, frac, used = "accumulator", accumulator.bits, frac - zeros, max(used - zeros, 1)
    if call.shift:
        yield _stage(name, bits, frac, used, zeros=zeros)
        name = f"{'÷' if call.shift > 0 else '×'} 2^{abs(call.shift)}"
    yield _stage(name, bits, frac + call.shift, used, call.planned.finishing.result, zeros)


def _once_rounded(stage: Stage, into: Format, overflows: bool) -> Stage:
    """Rounding comes before overflow, and can carry a value out of the range or back into it."""
    if overflows:
        return replace(stage, bits=stage.bits | {into.bits - into.frac: "overflow"})
    kinds = {place: "used" if kind == "overflow" else kind for place, kind in stage.bits.items()}
    return replace(stage, bits=kinds)


@np.errstate(over="ignore")
def _floats(values: np.ndarray, format: Format) -> Stage:
    """Their bits go on and on, so only those near the format's are drawn."""
    exact = np.array_equal(np.ldexp(values, format.frac), np.rint(np.ldexp(values, format.frac)))
    frac = format.frac + FLOAT_BITS * (not exact)
    most = format.bits + FLOAT_BITS + frac - format.frac
    steps = np.ldexp(values, frac).clip(-(2.0**most), 2.0**most)
    ends = [math.floor(steps.min(initial=0)), math.floor(steps.max(initial=0))]
    used = min(_bits_needed(np.array(ends, object)), most)
    return Stage("given", "", _stage("", used, frac, used, format).bits)


def _stored(name: str, raw: np.ndarray, format: Format) -> Stage:
    return _stage(name, format.bits, format.frac, _bits_needed(raw))


def _stage(
    name: str, bits: int, frac: int, used: int, into: Format | None = None, zeros: int = 0
) -> Stage:
    """A number of which the lowest `used` bits say something, about to go `into` a format."""

    def kind(place: int) -> str:
        if place < -frac:
            return "zero"
        if place + frac >= used:
            return "spare"
        if into and place < -into.frac:
            return "rounded"
        return "overflow" if into and place >= into.bits - into.frac else "used"

    return Stage(name, f"{bits}/{frac}", {p: kind(p) for p in range(-frac - zeros, bits - frac)})


def _largest_product(call: FixedCall) -> int:
    """That these operands could give."""
    return math.prod(max(-int(x.min(initial=0)), int(x.max(initial=0))) for x in call.operands)


def _bits_needed(raw: np.ndarray) -> int:
    return width(max(int(raw.max(initial=0)), ~int(raw.min(initial=0))))


def _histogram(values: np.ndarray, peak: float, format: Format) -> Histogram:
    """The ends of the range fall between two bins, unless the values are too small to show it."""
    end, half = -format.min, BINS // 2
    if 0 < peak < end / 8:
        reach, inside = 2.0 ** math.frexp(peak)[1], half
    else:
        inside = next((n for n in (16, 8, 4, 2) if peak <= end * half / n), 1)
        reach = end * half / inside
    counts, _ = np.histogram(values.clip(-reach, reach) / reach * half, BINS, (-half, half))
    return Histogram(counts.tolist(), reach, half - inside)


def _arithmetic(call: FixedCall) -> Iterator[str]:
    summing = call.planned.summing
    zeros = summing.frac - (summing.accumulator or summing).frac
    if summing.accumulator:
        yield (
            f"After every product, the total is rounded {HOW[summing.rounding]} into "
            f"{summing.accumulator}."
        )
    else:
        yield f"The sum is exact, with {count(summing.frac, 'fraction bit')}."
    if zeros:
        yield (
            f"The loops hold it with the product's {count(summing.frac, 'fraction bit')}, "
            f"so it ends in {count(zeros, 'zero')}."
        )
    shifted = f"After a shift of {call.shift}, each" if call.shift else "Each"
    if (lost := call.drop - zeros) > 0:
        also = f" and the {count(zeros, 'zero')}, {call.drop} in all" if zeros else ""
        how = HOW[call.planned.finishing.rounding]
        yield f"{shifted} total loses {count(lost, 'low bit')}{also}, rounded {how}."
    elif call.drop > 0:
        yield f"{shifted} total loses only {count(call.drop, 'zero')}."
    else:
        yield f"{shifted} total keeps all of its low bits."
    if target := call.planned.finishing.target:
        yield f"It is then added into an array of {target}."


def _unseen_overflow(call: FixedCall, stored: np.ndarray, step: int) -> Iterator[str]:
    """The peak is taken after the accumulator, and before the result is added to anything."""
    summing, (result, _, old) = call.planned.summing, call.planned.finishing
    if accumulator := summing.accumulator:  # at worst, every product is rounded up to a whole step
        steps = math.ldexp(_largest_product(call), accumulator.frac - summing.product_frac)
        if (reach := math.ceil(steps) * call.planned.terms * accumulator.step) > accumulator.max:
            yield "The accumulator may have overflowed on the way:"
            yield f"a total could reach {reach:.4g}."
    if old and call.old is not None:
        sums = call.old.flat[::step] + (stored << old.frac - result.frac)
        if outside := int(((sums < -old.limit) | (sums >= old.limit)).sum()):
            yield f"Adding takes {count(outside, 'value')} beyond the range of {old}."


def _fates(before: Unrounded, values: np.ndarray, beyond: int, tiny: int) -> Iterator[str]:
    format, counted = before.format, values.size
    of = f"of {counted:,} {'sampled ' * (counted < before.numbers.size)}values"
    rounding_decides = beyond != ((values < format.min) | (values > format.max)).sum()
    once = " once rounded" if rounding_decides else ""
    if beyond:
        fate = "wrap" if format.overflow == "wrap" else "saturate"
        lies, fate = ("lies", f"{fate}s") if beyond == 1 else ("lie", fate)
        yield f"{beyond:,} {of} {lies} beyond the range{once}, and {fate}."
    elif counted == before.numbers.size:
        yield f"All values lie within the range{once}."
    if tiny:
        yield f"{tiny:,} {of} {'is' if tiny == 1 else 'are'} less than one step."
