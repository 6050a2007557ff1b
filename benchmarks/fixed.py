"""Large fixed-point contractions against NumPy's int64 einsum and rounding.

    python -m benchmarks.fixed

Both sides give the same bits and the peak, which is checked. Each time is the best of five.
"""

import timeit
from functools import partial

import numpy as np

import tensorlab as tl
from tensorlab.fixed import ACCUMULATOR, DATA, WEIGHTS, Fixed, Format

SHIFT = 4
CASES = [
    ("matrix product", "ij,jk->ik", (768, 768), (768, 768)),
    ("with a transpose", "ij,kj->ik", (768, 768), (768, 768)),
    ("middle", "abc,dbe->adec", (448, 64, 32), (64, 64, 1)),
    ("last", "abc,bdc->ad", (3584, 16, 16), (16, 256, 16)),
    ("last, short sums", "abc,bdc->ad", (3584, 1, 16), (1, 256, 16)),
]


def in_numpy(spec: str, a: Fixed, b: Fixed, optimize: bool) -> tuple[np.ndarray, float]:
    totals, drop = np.einsum(spec, a.raw, b.raw, optimize=optimize), WEIGHTS.frac + SHIFT
    raw = np.rint(totals * 2.0**-drop).clip(-DATA.limit, DATA.limit - 1).astype(np.int64)
    return raw, max(totals.max(), -totals.min()) * 2.0**-drop * DATA.step


def in_tensorlab(spec: str, a: Fixed, b: Fixed, **options: object) -> tuple[np.ndarray, float]:
    y = tl.fixed.einsum(spec, a, b, result=DATA, shift=SHIFT, backend="cpu", **options)
    return y.raw, y.peak


def milliseconds(function: partial) -> float:
    function()
    return 1000 * min(timeit.repeat(function, number=1, repeat=5))


def main() -> None:
    rng = np.random.default_rng(0)

    def random(shape: tuple[int, ...], fmt: Format) -> Fixed:
        return Fixed(rng.integers(-fmt.limit, fmt.limit, shape), fmt)

    print("| Case | Terms | NumPy ms | tensorlab ms | Times as fast | Stochastic ms | 32/11 ms |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, spec, left, right in CASES:
        call = spec, random(left, DATA), random(right, WEIGHTS)
        for ours, theirs in zip(in_tensorlab(*call), in_numpy(*call, False), strict=True):
            np.testing.assert_array_equal(ours, theirs)
        numpy = min(milliseconds(partial(in_numpy, *call, optimize)) for optimize in (False, True))
        nearest, stochastic, narrow = (
            milliseconds(partial(in_tensorlab, *call, **options))
            for options in ({}, {"rounding": "stochastic"}, {"accumulator": ACCUMULATOR})
        )
        terms = tl.explain(spec, left, right).flops // 2
        print(
            f"| {name} | {terms / 1e6:.0f} million | {numpy:.1f} | {nearest:.1f} "
            f"| {numpy / nearest:.1f} | {stochastic:.1f} | {narrow:.1f} |"
        )


if __name__ == "__main__":
    main()
