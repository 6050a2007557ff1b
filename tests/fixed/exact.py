"""Fixed-point arithmetic in Python's integers and fractions, with none of tensorlab's."""

import itertools
import math
from fractions import Fraction

import numpy as np

from tensorlab.fixed import Fixed

WORD = 2**64


def splitmix(state, number):
    """Output `number`, from 0, of SplitMix64."""
    z = (state + (number + 1) * 0x9E3779B97F4A7C15) % WORD
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
    z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
    return z ^ z >> 31


def noise(seed, cell):
    return Fraction(splitmix(splitmix(seed, 0), cell) // 4, 2**62)


def fit(raw, fmt):
    half = 2 ** (fmt.bits - 1)
    return (
        (raw + half) % (2 * half) - half
        if fmt.overflow == "wrap"
        else max(-half, min(raw, half - 1))
    )


def rounded(value, fmt, rounding, seed=0, cell=0):
    """The integer that stands for a Fraction."""
    steps = value * Fraction(2) ** fmt.frac
    if rounding == "stochastic":
        return fit(math.floor(steps + noise(seed, cell)), fmt)
    to_whole = {"nearest": round, "truncate": math.trunc, "floor": math.floor}[rounding]
    return fit(to_whole(steps), fmt)


def meaning(raw, fmt):
    return int(raw) * Fraction(2) ** -fmt.frac


def solve(terms, shape, result, shift=0, rounding="nearest", accumulator=None, seed=0):
    """`terms` are (cell, [(operand, index), ...]), in order. Gives the integers and the peak."""
    totals = dict.fromkeys(np.ndindex(*shape), Fraction(0))
    for cell, reads in terms:
        totals[cell] += math.prod(meaning(q.raw[index], q.format) for q, index in reads)
        if accumulator:
            how = "nearest" if rounding == "stochastic" else rounding
            totals[cell] = meaning(rounded(totals[cell], accumulator, how), accumulator)
    values = [total / Fraction(2) ** shift for total in totals.values()]
    raw = [rounded(value, result, rounding, seed, cell) for cell, value in enumerate(values)]
    return np.array(raw, np.int64).reshape(shape), float(max(map(abs, values), default=0))


def einsum(spec, *operands, **options):
    """For letters with an arrow. Summed labels count in C order, as they first appear."""
    inputs, output = spec.split("->")
    pairs = list(zip(operands, inputs.split(","), strict=True))
    sizes = {x: n for q, labels in pairs for x, n in zip(labels, q.shape, strict=True)}
    points = (
        dict(zip(sizes, values, strict=True))
        for values in itertools.product(*map(range, sizes.values()))
    )
    terms = (
        (tuple(p[x] for x in output), [(q, tuple(p[x] for x in labels)) for q, labels in pairs])
        for p in points
    )
    return solve(terms, tuple(sizes[x] for x in output), **options)


def random_fixed(rng, shape, fmt):
    """Over the whole range, and in any order of axes in memory."""
    half, order = 2 ** (fmt.bits - 1), rng.permutation(len(shape))
    stored = rng.integers(-half, half, [shape[axis] for axis in order])
    return Fixed(stored, fmt).transpose(np.argsort(order))
