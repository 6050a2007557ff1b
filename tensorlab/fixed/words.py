"""What both views of a fixed-point array draw and say."""

from itertools import pairwise

from tensorlab.fixed.bits import KINDS, Bits, Histogram


def columns(bits: Bits) -> list[int | str]:
    """The places from left to right, with the binary point, and a mark where some are left out."""
    drawn: list[int | str] = [bits.places[0]]
    for higher, place in pairwise(bits.places):
        drawn += ["…"] if higher - place > 1 else ["."] * (higher == 0)
        drawn.append(place)
    return drawn


def kinds_in(bits: Bits) -> list[str]:
    return [kind for kind in KINDS if any(kind in stage.bits.values() for stage in bits.stages)]


def histogram_title(bits: Bits) -> str:
    histogram, end = bits.histogram, -bits.format.min
    if histogram.reach < end:
        return (
            f"Values before rounding. This is 1/{end / histogram.reach:.0f} of the range, ±{end:g}."
        )
    piled = " The outer bars hold all that lies further out." * (bits.peak > histogram.reach)
    return f"Values before rounding. The solid line is the range, ±{end:g}.{piled}"


def ticks(histogram: Histogram) -> list[tuple[int, str]]:
    """Edges between bins, and the values there."""
    half, inside = len(histogram.counts) // 2, histogram.inside
    edges = {0, half, 2 * half, *((inside.start, inside.stop) if len(inside) >= 8 else ())}
    return [(edge, f"{histogram.reach * (edge - half) / half:.4g}") for edge in sorted(edges)]
