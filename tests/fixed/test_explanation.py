"""The bits, the histogram and the loops, as facts, in a terminal and in a browser."""

import json
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.fixed import DATA, WEIGHTS, Fixed, Format, einsum, quantize
from tests.fixed import exact

A = quantize([[1.5, 2.25, 3], [7.75, 7.75, 7.75]], Format(6, 2))
B = quantize([0.75, 0.5, 0.625], Format(4, 3))  # the sums are 4.125 and 14.53125


def test_the_bits_of_a_small_product():
    e = tl.explain(einsum("ij,j->i", A, B, result=Format(4, 1), shift=1))
    for line in (
        "A          6/2    ████.██",
        "B          4/3       █.███",
        "sum of 3  11/5  ░█████.█████",
        "÷ 2^1     11/6   ░!███.█xxxxx",
        "C          4/1     ███.█",
        "totals[1] = 31×6 + 31×4 + 31×5 = 465",
        "C[1] = saturate(round_nearest(465, 5), 4) = 7",
    ):
        assert line in repr(e)
    assert (e.bits.beyond, e.bits.peak) == (1, 14.53125 / 2)
    assert "1 of 2 values lies beyond the range, and saturates." in e.bits.words
    assert json.loads(json.dumps(e.to_dict()))["bits"]["beyond"] == 1


@pytest.mark.parametrize("scale", [0.01, 1, 3, 1000])
def test_the_histogram_puts_each_value_in_its_bin(scale):
    values = np.random.default_rng(0).normal(size=999) * scale
    histogram = tl.explain(quantize(values, Format(8, 6))).bits.histogram
    inner = np.linspace(-histogram.reach, histogram.reach, 49)[1:-1]
    assert histogram.counts == np.bincount(np.digitize(values, inner), minlength=48).tolist()
    assert sum(histogram.counts[n] for n in histogram.inside) == (abs(values) < 2).sum()
    assert np.count_nonzero(histogram.counts) > 8


def test_overflow_that_the_peak_cannot_see_is_mentioned():
    q = quantize([100, 100, -100], Format(8, 0))
    y = einsum("i->", q, result=DATA, accumulator=Format(8, 0))
    assert "accumulator may have overflowed" in tl.explain(y).bits.words
    assert "Adding takes 3 values beyond" in tl.explain(einsum("i->i", q, add_to=q)).bits.words


def test_the_words_count_the_bits_that_the_picture_shows():
    bits = tl.explain(einsum("ij,j->i", A, B, result=Format(8, 1), accumulator=Format(9, 3))).bits
    assert [list(stage.bits.values()).count("rounded") for stage in bits.stages] == [0, 0, 2, 2, 0]
    assert "loses 2 low bits" in bits.words


@given(
    st.lists(st.integers(-40, 40) | st.integers(-999, 999), min_size=1, max_size=6),
    st.sampled_from(["nearest", "truncate", "floor", "stochastic"]),
    st.sampled_from(["wrap", "saturate"]),
)
def test_overflow_is_counted_after_rounding(raw, rounding, overflow):
    x, fmt = Fixed(raw, Format(12, 3)), Format(3, 0, overflow)
    whole = [
        exact.rounded(Fraction(n, 8), Format(20, 0), rounding, 5, cell)
        for cell, n in enumerate(raw)
    ]
    beyond = sum(n not in range(-4, 4) for n in whole)
    options = {"rounding": rounding, "seed": 5}
    for y in quantize(x, fmt, **options), einsum("i->i", x, result=fmt, **options):
        bits = tl.explain(y).bits
        assert bits.beyond == beyond
        assert (
            ("overflow" in bits.stages[-2].bits.values())
            == ("beyond" in bits.words)
            == (beyond > 0)
        )
    old = Fixed([1] * len(raw), fmt)
    words = tl.explain(einsum("i->i", x, add_to=old, **options)).bits.words
    assert ("Adding takes" in words) == any(exact.fit(n, fmt) == 3 for n in whole)


@pytest.mark.parametrize(
    ("last", "says"),
    [(4, "All values lie within the range once rounded."), (9, "beyond the range, and wraps.")],
)
def test_the_card_and_the_sum_agree(last, says):
    a, b = Fixed([127, 1], Format(8, 4)), Fixed([16, last], Format(8, 4))
    y = einsum("i,i->", a, b, result=Format(8, 4, "wrap"), accumulator=Format(13, 7))
    e = tl.explain(einsum("i,i->", a, b, result=y.format))
    assert says in e.bits.words
    e = tl.explain(y)
    assert "ends in 1 zero. Each total loses 3 low bits and the 1 zero, 4 in all" in e.bits.words
    assert "xxx0\n" in repr(e) and f"narrowed_sum(127×16 + 1×{last}) =" in repr(e)


def test_an_accumulator_can_overflow_by_rounding_alone():
    x = quantize([0.625] * 200, Format(8, 3))  # they add up to 125, and each is rounded up to 1
    y = einsum("i->", x, result=DATA, accumulator=Format(8, 0))
    assert "a total could reach 200" in tl.explain(y).bits.words


def test_a_large_array_is_sampled_and_says_so():
    bits = tl.explain(quantize(np.full(3_000_000, 300.0), DATA)).bits
    assert bits.counted < 1_500_000
    assert "sampled values lie beyond" in bits.words


@pytest.mark.parametrize(
    "make",
    [
        lambda: quantize([], DATA),
        lambda: quantize([np.inf, 1e-300], DATA),
        lambda: quantize(0.0, Format(53, -400)),
        lambda: Fixed([-128], Format(8, 400)),
        lambda: einsum("->", quantize(1.0, DATA), result=Format(8, -20), shift=-3),
        lambda: einsum("ij,j->i", A[:, :0], B[:0], result=DATA, accumulator=DATA),
        lambda: einsum("i,k->i+k", B, B, result=DATA, accumulator=WEIGHTS, rounding="stochastic"),
        lambda: einsum("i->ii", B, add_to=quantize(np.eye(3), DATA)),
    ],
)
def test_odd_arrays_can_be_shown(make):
    e = tl.explain(make())
    assert "Values before rounding" in repr(e)
    assert "Bits kept and lost" in e.to_html()
    if isinstance(e, tl.Explanation) and e.sizes:
        np.testing.assert_array_equal(e.in_lanes(2).run(), e.fixed.raw)
        assert "2 lanes" in e.in_lanes(2).to_html()


def test_explaining_imports_no_compiler():
    code = """if True:
        import sys, tensorlab as tl
        q = tl.fixed.quantize([[1.0, 2.0]], tl.fixed.DATA)
        y = tl.fixed.einsum("ij->i", q, result=q.format)
        for e in tl.explain(y), tl.explain(tl.tt.Linear(4, 3, 1)):
            repr(e), e.to_html()
        sys.exit("numba" in sys.modules)"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_the_page_steps_through_a_narrow_accumulator(show):
    q = quantize([100, 100, -100], Format(8, 0))
    page = show(tl.explain(einsum("i->", q, result=Format(8, -1), accumulator=Format(8, 0))))
    assert "narrowed_sum(100 + 100 + (-100)) = 27" in page.locator(".sum").inner_text()
    for step, total in enumerate([100, 127, 27]):
        page.locator("input[type=range]").fill(str(step))
        assert f"· {total} so far" in page.locator(".spelled .hint").inner_text()
    assert page.get_by_title("1 value").count() == 1
    for tab, text in ("Gradient", "no gradient"), ("Tuned CPU code", "saturate(total + "):
        page.get_by_role("tab", name=tab).click()
        assert text in page.get_by_role("tabpanel").inner_text()
    page.locator("button", has_text="= saturate(").click()
    assert "saturate(round_nearest(27, 1), 8) = 14" in page.locator(".sum").inner_text()


def test_a_layers_page_has_its_costs_diagrams_and_graph(show):
    page = show(tl.explain(tl.tt.Linear((3, 4), (2, 5), 2), batch=7))
    assert page.locator("tr", has_text="parameters").inner_text().split()[1:3] == ["62", "130"]
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0 && image.alt)")
    assert [alt.split()[3].split("[")[0] for alt in drawn] == ["y", "dx", "dG2", "dG1"]
    assert page.locator("header .row", has_text="middle(").count() == 1


def test_the_repl_steps_through_the_loops():
    script = """q = tl.fixed.quantize([1.5, 2.25], tl.fixed.Format(8, 2))
e = tl.explain(tl.fixed.einsum("i,i->", q, q, result=q.format))
einsum e
step
step
step
order
run
time python
"""
    command = [sys.executable, "-m", "tensorlab"]
    shown = subprocess.run(command, input=script, capture_output=True, encoding="utf-8").stdout
    assert "Values before rounding" in shown
    summing, _, rounding = shown.partition("step 2 of 3")[2].partition("step 3 of 3")
    assert "so far 117" in summing
    assert "saturate(round_nearest(117, 2), 8)" in rounding
    assert "outermost first: i" in rounding
    assert "np.int64(29)" in rounding
