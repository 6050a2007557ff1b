"""Formats, quantising, and the noise of stochastic rounding."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.fixed import DATA, Fixed, Format, quantize
from tests.fixed import exact

ROUNDINGS = ["nearest", "truncate", "floor", "stochastic"]
formats = st.builds(
    Format, st.integers(2, 53), st.integers(-10, 60), st.sampled_from(["saturate", "wrap"])
)
floats = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False), st.integers(-999, 999).map(lambda n: n / 16)
)


def test_a_format_knows_its_range():
    assert (DATA.min, DATA.max, DATA.step, str(DATA)) == (-256, 256 - 1 / 128, 1 / 128, "16/7")


@given(st.lists(floats, max_size=8), formats, st.sampled_from(ROUNDINGS), st.integers(0, 2**63 - 1))
def test_quantising_agrees_with_fractions(values, fmt, rounding, seed):
    q = quantize(values, fmt, rounding, seed)
    raw = [exact.rounded(Fraction(x), fmt, rounding, seed, n) for n, x in enumerate(values)]
    assert q.raw.tolist() == raw
    assert list(map(Fraction, q.values)) == [exact.meaning(x, fmt) for x in raw]
    assert q.peak == max(map(abs, values), default=0)


def test_ties_go_to_even_and_truncation_toward_zero():
    halves, whole = [-2.5, -1.5, -0.5, 0.5, 1.5, 2.5], Fixed(1, Format(2, 0))
    for rounding, wanted in ("nearest", [-2, -2, 0, 0, 2, 2]), ("truncate", [-2, -1, 0, 0, 1, 2]):
        assert quantize(halves, Format(8, 0), rounding).raw.tolist() == wanted
        q = quantize(halves, Format(8, 1))
        y = tl.fixed.einsum("i,->i", q, whole, result=Format(8, 0), rounding=rounding)
        assert y.raw.tolist() == wanted


def test_floor_is_a_right_shift():
    x = Fixed(np.arange(-1001, 1002, 7), Format(16, 8))
    for y in (
        quantize(x, Format(12, 4), "floor"),
        tl.fixed.einsum("i->i", x, result=Format(12, 4), rounding="floor"),
    ):
        np.testing.assert_array_equal(y.raw, x.raw >> 4)
    assert quantize([-5e-324, -0.0, 5e-324], Format(8, -10), "floor").raw.tolist() == [-1, 0, 0]


@pytest.mark.parametrize(
    "numbers",
    [
        [2**63 + 5, 1],
        [2**63 + 5, -1],
        2**64 + 5,
        [[0.5], [-(2**53) - 1]],
        (np.uint64(2**60 + 1), np.int64(1)),
        [np.array([2**60 + 1]), np.array([0.5])],
        [np.array(2**60 + 1), 0.5],
    ],
)
def test_a_wide_integer_is_refused_whatever_lies_beside_it(numbers):
    with pytest.raises(tl.TensorlabError, match="too wide to be exact"):
        quantize(numbers, Format(16, 0, "wrap"))
    assert quantize([2.0**63, 2**53 - 1], Format(16, 0, "wrap")).raw.tolist() == [0, -1]


def test_the_oracles_noise_is_splitmix64():
    """The generator's well-known first outputs for the state 1234567."""
    assert [exact.splitmix(1234567, n) for n in (0, 1)] == [
        6457827717110365317,
        3203168211198807973,
    ]


@pytest.mark.parametrize("value", [0.25, -0.25, 2.875, -2.875, 1 / 64, -1 / 64, -3.0])
def test_stochastic_rounding_is_unbiased_for_both_signs(value):
    cells, whole = 200_000, Format(8, 0)
    x, options = np.full(cells, value), {"rounding": "stochastic", "seed": 3}
    contracted = tl.fixed.einsum("i->i", quantize(x, DATA), result=whole, **options)
    for q in quantize(x, whole, **options), contracted:
        assert set(np.unique(q.raw)) == {np.floor(value), np.ceil(value)}
        assert abs(q.values.mean() - value) <= 4 * np.sqrt(value % 1 * (1 - value % 1) / cells)


def test_noise_differs_between_seeds_cells_and_calls():
    a, b, c, d = (
        quantize(np.full(40_000, 0.5), Format(8, 0), "stochastic", seed).raw
        for seed in (0, 1, None, None)
    )
    for x, y in (a, b), (a[1:], a[:-1]), (a[1:], b[:-1]), (a[:-1], b[1:]), (c, d):
        assert abs(np.mean(x == y) - 0.5) < 0.02


def test_any_kind_of_array_is_taken_and_never_shared():
    x = np.array([[0.5, -0.25]], ">f4")
    for given_x in x, x.tolist(), tl.tensor(x.astype(float), True), quantize(x, DATA):
        assert quantize(given_x, Format(8, 2)).raw.tolist() == [[2, -1]]
    q, raw = quantize(x, DATA), np.array([1, 2])
    kept = Fixed(raw, DATA)
    x[:], raw[:] = 9, 9
    assert (q.peak, kept.raw.tolist()) == (0.5, [1, 2])
    assert quantize(np.inf, DATA).values == DATA.max
    assert pickle.loads(pickle.dumps(q)).raw.tolist() == [[64, -32]]
    with pytest.raises(ValueError, match="read-only"):
        q.raw[0, 0] = 10**9


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Format(54, 7), "too wide to be exact"),
        (lambda: Format(1, 0), "needs a sign"),
        (lambda: Format(8.0, 0), "whole number"),
        (lambda: Format(8, 2000), "frac is between"),
        (lambda: Format(8, 4, "clip"), "'saturate' or 'wrap'"),
        (lambda: quantize([1.0], (8, 4)), "is a tl.fixed.Format"),
        (lambda: quantize([1.0], DATA, "up"), "'nearest', 'truncate', 'floor' or 'stochastic'"),
        (lambda: quantize([1.0], DATA, seed=-1), "seed is between"),
        (lambda: quantize([1.0, np.nan], DATA), r"at \(1,\) is nan"),
        (lambda: quantize(np.inf, Format(8, 4, "wrap")), "is inf"),
        (lambda: quantize([1j], DATA), "real numbers"),
        (lambda: quantize([2**60 + 1], Format(8, 0, "wrap")), "too wide to be exact"),
        (lambda: quantize(np.ma.array([1.0], mask=[True]), DATA), "masked"),
        (lambda: Fixed([128], Format(8, 4)), "8 bits hold -128 to 127"),
        (lambda: Fixed([0.5], DATA), "quantize takes floats"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(tl.TensorlabError, match=message):
        call()


def test_a_pickle_keeps_the_peak_that_saturation_hid():
    q = tl.fixed.quantize([100.0, 1.0], tl.fixed.Format(8, 4))
    total = tl.fixed.einsum("i->", q, result=q.format)
    assert [x.peak for x in pickle.loads(pickle.dumps([q, total]))] == [100, 7.9375 + 1]


@pytest.mark.parametrize("make", [tl.fixed.Fixed, tl.fixed.quantize])
def test_masks_and_units_are_never_dropped(make):
    class Metres(np.ndarray):
        unit = "m"

    for array, says in (np.ma.masked_equal([1, 2], 2), "mask"), (np.arange(2).view(Metres), "unit"):
        with pytest.raises(tl.TensorlabError, match=says):
            make(array, tl.fixed.DATA)


@pytest.mark.filterwarnings("error")
def test_the_largest_float_can_be_explained():
    assert "saturates" in str(tl.explain(tl.fixed.quantize([1e308], tl.fixed.DATA)))
