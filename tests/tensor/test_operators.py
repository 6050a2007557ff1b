"""Every operator's value, gradient and shape rule, against NumPy and finite differences."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab import ops
from tensorlab.ir.operators import OPERATORS
from tests.tensor import windows
from tests.tensor.cases import BINARY, CASES, IDS, UNARY, dawson, slopes

every_case = pytest.mark.parametrize("case", CASES, ids=IDS)
NO_GRADIENT = {"one_hot", *(name for name, row in OPERATORS.items() if row.gives == "bool")}


def test_every_operator_has_a_case():
    assert {case.name for case in CASES} == set(ops.__all__)


@every_case
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_value(case, dtype):
    arrays = case.arrays(dtype)
    ours, theirs = case.ours(*map(tl.tensor, arrays)), np.asarray(case.theirs(*arrays))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    tolerance = 200 * np.finfo(dtype).eps
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=tolerance, atol=tolerance)


@every_case
def test_gradient(case):
    arrays = case.arrays()
    inputs = [tl.tensor(array, requires_grad=True) for array in arrays]
    result = case.ours(*inputs)
    assert result.requires_grad == (case.name not in NO_GRADIENT)
    if result.requires_grad:
        weights = np.random.default_rng(1).normal(size=result.shape)
        result.backward(weights)
        for x, expected in zip(inputs, slopes(case.theirs, arrays, weights), strict=True):
            np.testing.assert_allclose(x.grad.numpy(), expected, rtol=1e-5, atol=1e-7, strict=True)


@every_case
def test_second_derivatives(case):
    """In a random plane through the inputs, which shows a mistake in any one cell."""
    rng = np.random.default_rng(0)
    planes = [(x, *rng.normal(size=(2, *x.shape))) for x in case.arrays()]

    def moved(s, t):
        return ops.sin(1.0 * case.ours(*(s * u + t * v + x for x, u, v in planes)))

    assert tl.gradcheck(moved, 0.0, 0.0, order=2, atol=1e-5)


@every_case
def test_placeholders_get_the_shape_that_values_do(case):
    real = case.ours(*map(tl.tensor, case.arrays()))
    empty = case.ours(*map(tl.placeholder, case.shapes))
    assert (empty.shape, empty.dtype, empty.data) == (real.shape, real.dtype, None)
    if case.name != "unstack":
        assert case.ours(*(tl.placeholder(None) for _ in case.shapes)).shape is None


REFUSED = {  # every other operator must take the dtype
    "bool": "abs negative sign square subtract floor_divide remainder",  # they need a sign
    "complex64": """floor ceil rint round sign floor_divide remainder arctan2 hypot minimum maximum
        less less_equal greater greater_equal max""",  # they need an order
}


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int64", "float16", "complex64"])
@pytest.mark.parametrize("name", [*UNARY.split(), *BINARY.split(), "sqrt", "sum", "max", "mean"])
def test_dtypes_follow_numpy(name, dtype):
    arrays = [
        np.array([[0, 1, 100], [3, 120, 1]]).astype(dtype),
        np.array([2, 1, 90]).astype(dtype),
    ]
    arrays = arrays[: 1 + (name in BINARY.split())]
    if name in REFUSED.get(dtype, "").split():
        with pytest.raises(tl.TensorlabError, match=f"not defined for {dtype}|no order"):
            getattr(ops, name)(*arrays)
        return
    ours = getattr(ops, name)(*arrays)
    with np.errstate(all="ignore"):
        theirs = getattr(np, name)(*arrays)
    if name not in ("floor", "ceil", "rint", "round", "conj"):  # here integers stay as they are
        assert ours.dtype == theirs.dtype
    np.testing.assert_allclose(ours.numpy(), theirs, rtol=2e-3)


ONLY_REAL = {*REFUSED["complex64"].split(), "relu", "dawsn", "erf"}


@pytest.mark.parametrize(
    "name", [name for name, row in OPERATORS.items() if row.description and name not in ONLY_REAL]
)
def test_complex_gradients(name):
    rng = np.random.default_rng(0)
    inputs = [rng.normal(size=3) + 1j * rng.normal(size=3) for _ in range(OPERATORS[name].arity)]
    if name == "where":
        inputs[0] = np.array([True, False, True])
    elif len(inputs) > 1:
        inputs[1] = inputs[1].real
    assert tl.gradcheck(getattr(ops, name), *inputs, order=2, atol=1e-5)


def test_special_values_follow_numpy():
    x = np.array([np.nan, np.inf, -np.inf, 0.0, -0.5, 0.5, 1.5, 2.5, -1000.0])
    with np.errstate(all="ignore"):
        for name in [*UNARY.split(), "sqrt", "log", "max", "min"]:
            np.testing.assert_allclose(getattr(ops, name)(x).numpy(), getattr(np, name)(x))
        for name in [*BINARY.split(), "power"]:
            ours = getattr(ops, name)(x[:, None], x).numpy()
            np.testing.assert_allclose(ours, getattr(np, name)(x[:, None], x), err_msg=name)
    np.testing.assert_array_equal(ops.relu(x).numpy(), np.maximum(x, 0))
    np.testing.assert_array_equal(ops.sigmoid(x).numpy()[[0, 1, 2, -1]], [np.nan, 1, 0, 0])
    np.testing.assert_array_equal(ops.dawsn(x[:4]).numpy(), [np.nan, 0, 0, 0])


def test_dawsn_is_accurate_on_both_sides_of_its_switch(peer):
    x = np.concatenate([np.linspace(-12, 12, 241), [1e-200, 1e-9, 1e9, 1e200]])
    np.testing.assert_allclose(ops.dawsn(x).numpy(), peer("scipy.special").dawsn(x), rtol=1e-13)
    np.testing.assert_allclose(ops.dawsn(x[:241].astype("f4")).numpy(), dawson(x[:241]), atol=1e-6)


@pytest.mark.parametrize(
    ("function", "x", "expected"),
    [
        (ops.relu, [0.0, -1, 1], [0, 0, 1]),
        (ops.abs, [0.0, -1], [0, -1]),
        (ops.sigmoid, [-1000.0, 1000], [0, 0]),
        (lambda x: x**0, [0.0, 2], [0, 0]),
        (lambda x: 0.0**x, [2.0], [0]),
        (ops.max, [1.0, 3, 3], [0, 1, 0]),
        (lambda x: ops.maximum(x, 1), [1.0, 0], [1, 0]),
        (lambda x: ops.clip(x, 0, 1), [0.0, 1, 2], [1, 1, 0]),
        (lambda x: ops.clip_by_norm(x, 1), [0.0, 0], [1, 1]),
        (lambda x: ops.max_pool1d(x[None, :, None], 2, stride=1), [2.0, 2, 2], [1, 1, 0]),
    ],
)
def test_gradients_at_kinks_and_ties(function, x, expected):
    x = tl.tensor(x, requires_grad=True)
    function(x).backward()
    np.testing.assert_array_equal(x.grad.numpy(), expected)


@settings(max_examples=30)
@given(st.data(), st.integers(1, 3), st.sampled_from(["same", "valid"]))
def test_windows_of_any_geometry(data, rank, padding):
    def draw(most):
        return data.draw(st.tuples(*[st.integers(1, most)] * rank))

    size, window, stride, dilation = draw(8 - rank), draw(3), draw(3), draw(2)
    assume(padding == "same" or all(np.multiply(dilation, np.subtract(window, 1)) < size))
    rng = np.random.default_rng(0)
    x, w = rng.normal(size=(1, *size, 2)), rng.normal(size=(*window, 2, 2))
    how = {"stride": stride, "padding": padding}
    for name, operands, options, expected in [
        ("conv", (x, w), {"dilation": dilation}, windows.conv(x, w, stride, padding, dilation)),
        ("conv_transpose", (x, w), {}, windows.transposed(x, w, stride, padding)),
        ("max_pool", (x, window), {}, windows.pool(np.max, x, window, stride, padding)),
        ("avg_pool", (x, window), {}, windows.pool(np.mean, x, window, stride, padding)),
    ]:
        given = tl.tensor(x, requires_grad=True)
        ours = getattr(ops, f"{name}{rank}d")(given, *operands[1:], **how, **options)
        np.testing.assert_allclose(ours.numpy(), expected, atol=1e-12, strict=True)
        g = rng.normal(size=expected.shape)  # all four are homogeneous in x: <dx, x> = <g, y>
        assert np.vdot(tl.grad(ours, given, g).numpy(), x) == pytest.approx(np.vdot(g, expected))


def test_clip_by_norm_survives_a_gradient_that_exploded():
    clipped = ops.clip_by_norm(np.array([3e30, 4e30], "float32"), 5).numpy()
    np.testing.assert_allclose(clipped, np.array([3, 4], "float32"), rtol=1e-6, strict=True)
    assert np.isnan(ops.clip_by_norm([np.nan, 1], 5).numpy()).all()


def test_beta_zero_never_reads_m_and_in_place_forms_may_overlap():
    a = np.arange(9.0).reshape(3, 3)
    np.testing.assert_array_equal(ops.addmm(a * np.nan, a, a, beta=0).numpy(), a @ a)
    m = tl.tensor(a.copy())
    assert m.addmm_(m, m.T, beta=2) is m
    np.testing.assert_array_equal(m.numpy(), 2 * a + a @ a.T)
    with pytest.raises(tl.TensorlabError, match="does not fit"):
        ops.addmm_(m[0], a, a)
    assert tl.gradcheck(lambda m, s, t: ops.addmm(m, a, m, beta=s, alpha=t), a, 0.0, 1.0)


def test_compose_sums_an_input_row_against_an_output_row():
    w = tl.range_of_shape(input=(2, 3), output=4)
    x = tl.range_of_shape(batch=5, input=6, output=(2, 3), requires_grad=True)
    y = w.compose(x)
    assert y.rows == (y * 2).rows == ((5,), (6,), (4,))
    np.testing.assert_array_equal(y.numpy(), np.einsum("opq,bpqi->boi", w.numpy(), x.numpy()))
    y.backward()
    assert x.grad.rows == x.rows
    np.testing.assert_array_equal(x.grad.numpy()[0, ..., 0], w.numpy().sum(0))
    with pytest.raises(tl.TensorlabError, match=r"input row of A, \(2, 3\), against .* \(3,\)"):
        w.compose(np.ones(3))
    with pytest.raises(tl.TensorlabError, match="size 6 in A but 4 in B"):
        x.compose(w)


X = np.ones((2, 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ops.sum(X, where=X > 0), "sum has no option where="),
        (lambda: ops.add(X, X, out=X), "add has no option out="),
        (lambda: tl.range_of_shape(output=[10**7] * 2), "does not fit in memory"),
        (lambda: ops.full((10**7, 10**7), 0.0), "GiB of memory"),
        (lambda: ops.pad(X, 1, "reflect"), "no mode 'reflect'"),
        (lambda: ops.pad(X, [1, 2, 3]), "for each axis"),
        (lambda: ops.sum(X, 2), "there is no axis 2"),
        (lambda: ops.sum(X, (0, -2)), "repeats an axis"),
        (lambda: ops.sum(X, 0.5), "whole numbers"),
        (lambda: ops.max(X[:0]), "no cells to choose from"),
        (lambda: ops.power([2], -1), "no negative powers"),
        (lambda: ops.less(1j, 2), "not defined for complex"),
        (lambda: ops.exp("e"), "not numeric"),
        (lambda: ops.inv(np.ones((2, 2))), "singular"),
        (lambda: ops.one_hot([3], 3), "from 0 to 2, not 3"),
        (lambda: ops.take(X, [6]), "the index holds 6"),
        (lambda: ops.dot(X, X[0]), "6 cells and the other 3"),
        (lambda: ops.split(X, 2, 1), "2 equal parts"),
        (lambda: ops.reshape(X, (4, -1)), "6 cells do not make"),
        (lambda: ops.apply(np.sum, X), r"must give the shape \(2, 3\)"),
        (lambda: ops.max_pool1d(X[None], 3), "spans 3 cells, but axis 1 of A has size 2"),
        (lambda: ops.max_pool1d(X[None], 0), "from 1 up"),
        (lambda: ops.conv1d(X, X), "needs 3 axes"),
        (lambda: ops.conv1d(X[None], X[None], padding="full"), "'same' or 'valid'"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises(tl.TensorlabError, match=message):
        call()
