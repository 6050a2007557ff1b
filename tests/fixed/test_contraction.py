"""Fixed-point einsum, against exact arithmetic."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.fixed import ACCUMULATOR, DATA, WEIGHTS, Fixed, Format, einsum, quantize
from tests.fixed import exact

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
formats = st.builds(
    Format, st.integers(2, 14), st.integers(-2, 9), st.sampled_from(["saturate", "wrap"])
)


@st.composite
def problems(draw):
    labels = st.lists(st.sampled_from("abcd"), max_size=3).map("".join)
    inputs = draw(st.lists(labels, min_size=1, max_size=3))
    used = draw(st.permutations(sorted(set("".join(inputs)))))
    sizes = {x: draw(st.sampled_from([2, 3, 4, 1, 5, 0])) for x in used}
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    operands = [exact.random_fixed(rng, [sizes[x] for x in axes], draw(formats)) for axes in inputs]
    options = {
        "result": draw(formats),
        "shift": draw(st.integers(-2, 6)),
        "rounding": draw(st.sampled_from(["nearest", "truncate", "floor", "stochastic"])),
        "accumulator": draw(st.none() | formats),
        "seed": draw(st.integers(0, 2**63 - 1)),
    }
    return f"{','.join(inputs)}->{''.join(used[: draw(st.integers(0, 3))])}", operands, options


@settings(max_examples=100)
@given(problems())
def test_any_spec_agrees_with_exact_arithmetic(problem):
    spec, operands, options = problem
    raw, peak = exact.einsum(spec, *operands, **options)
    y = einsum(spec, *operands, backend="python", **options)
    e = tl.explain(y)
    for found in y.raw, e.run("python"), e.run("cudasim", "tuned"):
        np.testing.assert_array_equal(found, raw, strict=True)
    assert y.peak == peak


def test_a_worked_example():
    """1.5 × 0.75 + 2.25 × -0.5 + 3 × 0.625 = 1.875, and half of that is 3.75 quarters."""
    a, b = quantize([1.5, 2.25, 3], Format(8, 2)), quantize([0.75, -0.5, 0.625], WEIGHTS)
    y = einsum("i,i->", a, b, result=Format(8, 2), shift=1)
    assert (y.raw, y.values, y.peak) == (4, 1.0, 0.9375)
    assert einsum("i,i->", a, b, result=Format(3, 2)).values == 0.75
    assert einsum("i,i->", a, b, result=Format(3, 2, "wrap"), rounding="truncate").values == -0.25


def test_a_narrow_accumulator_takes_terms_in_order():
    def total(values):
        q = quantize(values, Format(8, 0))
        return einsum("i->", q, result=DATA, accumulator=Format(8, 0)).values

    assert (total([100, 100, -100]), total([100, -100, 100])) == (27, 100)


def test_totals_are_exact_up_to_the_last_bit_of_int64():
    a = Fixed([2**31 - 1], Format(32, 0))
    b = Fixed([-(2**31) + 3], Format(32, 0))
    for shift, rounding in (62, "nearest"), (62, "stochastic"), (9, "truncate"), (0, "nearest"):
        options = {"result": Format(53, 0, "wrap"), "shift": shift, "rounding": rounding, "seed": 1}
        raw, _ = exact.einsum("i,i->", a, b, **options)
        assert einsum("i,i->", a, b, **options).raw == raw


@pytest.mark.parametrize("widths", [(32, 14), (14, 32), (33, 14), (14, 33)])
def test_register_tiles_are_exact_on_both_sides_of_32_bits(widths):
    rng = np.random.default_rng(0)
    a, b = (exact.random_fixed(rng, (48, 48), Format(bits, 0)) for bits in widths)
    y = einsum("ij,jk->ik", a, b, result=Format(53, 0), backend="cpu")
    assert y.raw.tolist() == (a.raw.astype(object) @ b.raw.astype(object)).tolist()
    code = tl.explain(y).code("cpu")
    assert "multiply_tile" in code
    assert (", 32), (" in code) == (max(widths) == 32)


def test_every_spelling_and_a_window():
    rng = np.random.default_rng(0)
    a, b = exact.random_fixed(rng, (3, 4), DATA), exact.random_fixed(rng, (4, 2), WEIGHTS)
    raw, _ = exact.einsum("ij,jk->ik", a, b, result=DATA, shift=2)
    for spec in "ij,jk", "row in, in col -> row col", "Y[i,k] = P[i,j] * Q[j,k]":
        np.testing.assert_array_equal(einsum(spec, a, b, result=DATA, shift=2).raw, raw)
    np.testing.assert_array_equal(einsum(a, [0, 1], b, [1, 2], result=DATA, shift=2).raw, raw)
    x, w = a.reshape(-1), b[:, 0]
    terms = [((o,), [(x, 2 * o + k), (w, k)]) for o in range(5) for k in range(4)]
    y = einsum("(2*o+k), k -> o", x, w, result=DATA)
    np.testing.assert_array_equal(y.raw, exact.solve(terms, (5,), DATA)[0])


@pytest.mark.parametrize("modes", range(1, 6))
def test_the_outer_product_interleaves_and_accumulates(modes):
    rng, outputs, inputs = np.random.default_rng(0), (2, 3, 1, 2, 2), (3, 1, 2, 2, 4)
    shape = [n for pair in zip(outputs[:modes], inputs, strict=False) for n in pair]
    fmt = Format(8, 5, ["saturate", "wrap"][modes % 2])
    buffer, wanted = quantize(np.zeros(shape), fmt), np.zeros(shape, int)
    for seed in range(6):
        grad, x = (
            exact.random_fixed(rng, side[:modes], Format(8, 6)) for side in (outputs, inputs)
        )
        options = {"rounding": "stochastic", "seed": seed}
        assert tl.fixed.outer(grad, x, add_to=buffer, **options) is buffer
        terms = [(cell, [(grad, cell[::2]), (x, cell[1::2])]) for cell in np.ndindex(*shape)]
        raw, peak = exact.solve(terms, shape, fmt, **options)
        wanted = np.vectorize(exact.fit)(wanted + raw, fmt)
        assert (buffer.raw.tolist(), buffer.peak) == (wanted.tolist(), peak)
    np.testing.assert_array_equal(tl.explain(buffer).run(), wanted)


def test_add_to_can_be_an_operand_and_finer_than_the_result():
    q = quantize([0.5, 1.75], ACCUMULATOR)
    before = q.reshape(2)
    einsum("i,i->i", q, before, result=Format(8, 1), add_to=q)
    assert (q.values.tolist(), q.format) == ([0.5, 4.75], ACCUMULATOR)
    assert before.values.tolist() == [0.5, 1.75]
    assert pickle.loads(pickle.dumps(q)).values.tolist() == [0.5, 4.75]


@pytest.mark.parametrize(("name", "spec"), [("middle", "abc,dbe->adec"), ("last", "abc,bdc->ad")])
@pytest.mark.parametrize("length", [32, 20])
def test_the_hardware_kernels_in_sixteen_lanes(name, spec, length):
    rng = np.random.default_rng(0)
    data = exact.random_fixed(rng, (2, 3, length), DATA)
    core = exact.random_fixed(rng, (2, 3, 2) if name == "middle" else (3, 4, length), WEIGHTS)
    options = {"result": DATA, "shift": 4, "accumulator": ACCUMULATOR, "rounding": "stochastic"}
    y = getattr(tl.fixed, name)(data, core, seed=1, **options)
    np.testing.assert_array_equal(y.raw, exact.einsum(spec, data, core, seed=1, **options)[0])
    scheduled = tl.explain(y).in_lanes()
    loops = [line.strip() for line in scheduled.code().splitlines() if " in range(" in line]
    assert loops[len(scheduled.summing.sizes) - 1] == "for lane in range(16):"
    assert (scheduled.lanes.label, scheduled.lanes.cycles) == ("c", 48)
    assert scheduled.lanes.busy == length / 32
    np.testing.assert_array_equal(scheduled.run("python"), y.raw)


def test_idle_lanes_stay_within_a_window_and_a_group():
    x = exact.random_fixed(np.random.default_rng(0), (9,), WEIGHTS)
    y = einsum("(o+k), k -> o", x, x[:3], result=DATA, rounding="stochastic")
    np.testing.assert_array_equal(tl.explain(y).in_lanes(4, "o").run("python"), y.raw)
    with pytest.raises(tl.TensorlabError, match="must divide its size, 3"):
        tl.explain(einsum("a, b -> (a b)", x, x[:3], result=DATA)).in_lanes(2)


def test_loops_can_move_unless_that_would_change_the_answer():
    rng = np.random.default_rng(0)
    a, b = (exact.random_fixed(rng, shape, WEIGHTS) for shape in [(2, 3, 4), (3, 4)])
    y = einsum("ijk,jk->i", a, b, result=Format(8, 3))
    np.testing.assert_array_equal(tl.explain(y).reorder("kij").run("python"), y.raw)
    y = einsum("ijk,jk->i", a, b, result=WEIGHTS, accumulator=Format(6, 4))
    np.testing.assert_array_equal(tl.explain(y).reorder("jik").run("python"), y.raw)
    for move in lambda e: e.reorder("ikj"), lambda e: e.in_lanes(2, "j"):
        with pytest.raises(tl.TensorlabError, match="another order of the terms"):
            move(tl.explain(y))


Q, WIDE = quantize(np.ones((2, 3)), DATA), quantize(np.ones(2), Format(32, 0))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: einsum("i,i->", WIDE, WIDE, result=DATA), "too wide to be exact.*65 bits"),
        (lambda: einsum("i->", WIDE, result=Format(16, 40)), "too wide to be exact"),
        (lambda: einsum("i->", WIDE, result=DATA, accumulator=Format(50, 40)), "too wide"),
        (lambda: einsum("ij->i", Q, result=DATA, shift=63), "would drop 63 bits"),
        (lambda: einsum("ij->i", Q, result=DATA, shift=0.5), "whole number"),
        (lambda: einsum("ij->i", Q), "result is a tl.fixed.Format"),
        (lambda: einsum("ij->i", Q.values, result=DATA), "has no format"),
        (lambda: einsum("ij,jk->ik", Q, Q, result=DATA), "(?s)j has size 3.*Did you mean"),
        (lambda: einsum("ij->i", Q, add_to=Q), r"add_to has shape \(2, 3\)"),
        (lambda: einsum("ij->i", Q, result=DATA, add_to=WIDE), "no place for the lowest bits"),
        (lambda: einsum("ij->i", Q, result=DATA, backend="gpu"), "no backend 'gpu'"),
        (lambda: tl.fixed.outer(Q, WIDE, result=DATA), "same number of modes"),
        (lambda: tl.fixed.outer(*[Q.reshape(1, 1, 1, 1, 2, 3)] * 2, result=DATA), "1 to 5"),
        (lambda: tl.explain(einsum("ij->i", Q, result=DATA)).grad(), "no gradient"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(tl.TensorlabError, match=message):
        call()


def test_an_option_of_the_floating_einsum_is_refused_by_name():
    q = tl.fixed.quantize([1, 2], tl.fixed.DATA)
    with pytest.raises(tl.TensorlabError, match="no option reduce="):
        tl.fixed.einsum("i->", q, result=q.format, reduce="max")
