"""The notation of programs: what each piece means, and what is refused."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl

W, X, B = np.array([[1.0, -2, 3], [4, 5, -6]]), np.array([1.0, 2, 4]), np.array([10.0, 1])
IDS, CUBE = np.array([2, -1, 0, 0]), np.arange(24.0).reshape(2, 3, 4)
GIVEN = {"W": W, "x": X, "b": B, "ids": IDS, "C": CUBE, "s": 3.0, "keep": X > 1}
ATTENTION = """
    # Causal attention
    S[q,k] = Q[q,d] * K[k,d] / sqrt(size(d))
    P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))
    O[q,e] = P[q,k] * V[k,e]
"""

MEANINGS = {
    "y[i] = W[i,j]*x[j] + b[i]": W @ X + B,
    "y[i] = b[i] - W[i,j]*x[j] - 1": B - W @ X - 1,
    "y[i] = (W[i,j] + b[i]) * x[j]": (W + B[:, None]) @ X,
    "y[i] = sum[j](W[i,j]*x[j] + b[i])": W @ X + 3 * B,
    "y[i] = x[j] * exp(-(b[i] - x[j])**2)": np.exp(-((B[:, None] - X) ** 2)) @ X,
    "y[k] = x[k] / sum[k](b[k])": X / B.sum(),
    "y = mean[i,j](W[i,j] > 0)": (W > 0).mean(),
    "y = sum[j](x[j] > 1) + (s > 1) + (s > 2)": 4,
    "y[i] = argmax[j](W[i,j] * 0)": [0, 0],
    "y = flat_argmin[i,j](W[i,j])": W.argmin(),
    "y[j] = -2**2 * x[j] % 5 // 2 + pi": -4 * X % 5 // 2 + np.pi,
    "y[j] = s * x[j] * j / size(j)": X * [0, 1, 2],
    "y[j] = x[j] * j": X * [0, 1, 2],
    "y[j] = where(keep[j] & ~(0 < j <= 1) | (j == 0), x[j], -1)": [1, -1, 4],
    "y[j] = x[j+1] - x[j]": np.diff(X),
    "y[j] = x[j+1] * x[j]": [2, 8],
    "y[j] = x[2-j] + x[-1]": X[::-1] + 4,
    "y[j] = x[j] + x[size(j)-1-j]": X + X[::-1],
    "y[j] = x[j] - pad(x[j-1])": np.diff(X, prepend=0),
    "y[j] = pad(x[j+u-1]) * b[u]": np.correlate([0, *X], B),
    "y[j] = max[u](pad(x[j+u-1], -inf)) for u < 3": [2, 4, 4],
    "y[j] = x[j] * x[(j+1) % size(j)]": X * np.roll(X, -1),
    "y[j] = x[size(j)-1-j]": X[::-1],
    "y[j] = x[(j+1) % size(j)]": np.roll(X, -1),
    "y[k] = x[n] * exp(-2j * pi * k * n / size(n)) for k < 3": np.fft.fft(X),
    "y[j] = x[j // 2]": X.repeat(2),
    "y[i,j] = W[::-1, 1:][i,j]": W[::-1, 1:],
    "y[i,k] = concat[k](W[i,k], 2 * b[k])": np.hstack([W, [2 * B] * 2]),
    "y[t] = x[ids[t]]": X[IDS],
    "at[t] = (ids[t] + 1) % 3; y[t] = x[at[t]]": X[(IDS + 1) % 3],
    "y[i] = x[argmax[j](W[i,j])]": X[W.argmax(1)],
    "y[ids[t]] = t for ids < 3": [5, 0, 1],
    "y[...,k] = softmax[k](C[...,k] * 0)": np.full(CUBE.shape, 0.25),
    "y[k] = mean[...](C[...,k])": CUBE.mean((0, 1)),
    "y[i,(j k)] = C[i,j,k] + 0": CUBE.reshape(2, 12),
    "y[n] = 0 for n < 5; y[j+1] += x[j]; y[j] +:= y[j+1]": [1, 3, 6, 4, 0],
    "y[i] = b[i]; y[i] -= W[i,j] * x[j] - 1": B - W @ X + 1,
    "y[i] = sum[j](W[i,j]) / size(j)": W.mean(1),
    "x[j] = 2 * x[j]; y = x[j] * x[j]": 4 * X @ X,
    "y[j] = int64(x[j] / 3)": [0, 0, 1],
    "y[i] = W[i,j]  # a comment; with = and ->\n  * x[j] +\r\n\tb[\ni]\n": W @ X + B,
    "y[j] := x[j] − 1 ≥ 1": X >= 2,
}


@pytest.mark.parametrize("text", MEANINGS)
def test_what_a_line_means(text):
    np.testing.assert_allclose(tl.einsum(text, GIVEN), MEANINGS[text])
    assert np.shape(tl.einsum(text, GIVEN)) == np.shape(MEANINGS[text])


@pytest.mark.parametrize("text", MEANINGS)
def test_any_line_can_be_explained_with_no_operands(text):
    explanation = tl.explain(text)
    again = tl.einsum(explanation.spec, *explanation.operands, **explanation.options)
    np.testing.assert_allclose(again, explanation.run())
    assert np.isfinite(again).all()


def test_operands_come_in_the_order_of_their_first_appearance():
    assert tl.einsum("y[dst[e]] = x[e]", [1, 1, 0], X, sizes={"dst": 2}).tolist() == [4, 3]
    assert tl.einsum("m[q,k] = k <= q", sizes={"q": 2, "k": 2}).tolist() == [[1, 0], [1, 1]]
    assert tl.einsum("C[i] = W[i,j] * x[j]", GIVEN).tolist() == (W @ X).tolist()
    assert tl.compile("y[j] = x[j] + s", GIVEN)({"x": B, "s": 1}).tolist() == [11, 2]


@pytest.mark.parametrize("dtype", ["float16", "float32", "complex64"])
def test_numbers_positions_and_sizes_are_weak(dtype):
    text = (
        "a[t] = t / 10 for t < 4; y[t] = x[ids[t]] * a[t] / sqrt(size(t)) + 2.5 * (ids[t] > 0) + t"
    )
    assert tl.einsum(text, X.astype(dtype), IDS).dtype == dtype


def test_integers_stay_integers_until_they_are_divided():
    small = np.int8([100, 27])
    assert tl.einsum("y[i] = x[i] + 1", small).dtype == np.int8
    assert tl.einsum("y[i] = x[i] + 1000", small).tolist() == [1100, 1027]
    assert tl.einsum("y = mean[i](x[i]) + x[0]**-1", small) == 63.51


def test_softmax_is_stable():
    found = tl.einsum("p[k] = softmax[k](x[k])", np.float32([1e30, 1e30, -np.inf]))
    assert found.tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize(
    "text",
    [
        "y[i] = where(x[i] > 0, sqrt(x[i]), 0)",
        "y[i] = where(x[i] <= 0, 0, sum[j](sqrt(x[i]))) for j < 1",
        "y[i] = sum[j](where((x[i] > 0) & (j == 0), max[k](sqrt(x[i])), 0)) for j < 2, k < 2",
    ],
)
def test_the_branch_not_taken_has_no_gradient(text):
    assert tl.explain(text, [4.0, 0, -1]).grad("x").run().tolist() == [0.25, 0, 0]


def test_a_row_that_is_all_masked_can_be_left_out():
    text = "y[i] = sum[j](j * where(i > 0, softmax[j](where(j < i, x[j], -inf)), 0)) for i < 3"
    assert tl.explain(text, np.zeros(2)).grad("x").run().tolist() == [-0.25, 0.25]


def test_the_backward_pass_reads_as_in_a_textbook():
    assert tl.explain(ATTENTION).grad("Q").spec.splitlines()[2:] == [
        "dP[q,k] = dO[q,e] * V[k,e]",
        "dS[q,k] = where(k <= q, P[q,k] * (dP[q,k] - sum[k](dP[q,k] * P[q,k])), 0)",
        "dQ[q,d] = dS[q,k] * K[k,d] / sqrt(size(d))",
    ]
    residual = tl.explain("h[i] = W[i,j] * x[j]; y[i] = x[i] + h[i]").grad("x").spec
    assert residual.splitlines() == ["dx[i] = dy[i]", "dh[i] = dy[i]", "dx[j] += dh[i] * W[i,j]"]


def test_a_line_opens_with_the_true_values_of_its_inputs():
    explanation = tl.explain("x[i] = W[i,j] * x[j]; r[i] = relu(x[i]); y = r[i] * b[i]", GIVEN)
    assert explanation["x"].run().tolist() == (W @ X).tolist()
    assert np.asarray(explanation["r"].operands[0]).tolist() == (W @ X).tolist()
    assert explanation.grad("x").shape == X.shape


def test_placeholders_get_their_shapes():
    q, k, v = map(tl.placeholder, [("n", "width"), ("m", "width"), ("m", 8)])
    assert tl.einsum(ATTENTION, q, k, v).shape == ("n", 8)


MISTAKES = {
    "y[i] = relu(W[i,j]*x[j] + b[i])": (
        "j",
        "where the sum goes",
        "y[i] = relu(sum[j](W[i,j]*x[j]) + b[i])",
    ),
    "y[i] = exp(W[i,j])": ("j", "where the sum goes", "y[i] = sum[j](exp(W[i,j]))"),
    "y[i] = W[i,j] / sqrt(j)": ("j", "size\\(j\\)", "y[i] = W[i,j] / sqrt(size(j))"),
    "y[i,j] = softmax[k](W[i,j])": ("k", "only i and j", "y[i,j] = softmax[j](W[i,j])"),
    "y[i,j] = softmax(W[i,j])": ("softmax(W[i,j])", "square", "y[i,j] = softmax[j](W[i,j])"),
    "y[j] = expp(x[j])": ("expp(x[j])", "no function", "y[j] = exp(x[j])"),
    "y[j] = x[j] - x[j-1]": ("j-1", "down to -1", "y[j] = x[j+1] - x[j]"),
    "y[j] = x[j]; y[j] = 2": ("y[j]", "twice", "y[j] = x[j]; y[j] += 2"),
    "y[j] += x[j]": ("y[j]", "none wrote", "y[j] = x[j]"),
    "hid[j] = x[j]\ny[j] = hdi[j] + 1": (
        "hdi",
        "No earlier line",
        "hid[j] = x[j]\ny[j] = hid[j] + 1",
    ),
    "h[i,j] = -W[i,j]\ny[j] = h[j,i] * b[i]": (
        "i",
        r"Line 1 gave h the shape \(2, 3\)",
        "h[i,j] = -W[i,j]\ny[j] = h[i,j] * b[i]",
    ),
    "y[j] = x[j] ^ 2": ("^", r"\*\*", "y[j] = x[j] ** 2"),
    "y[j] = np.exp(x[j])": (".", "no prefix", "y[j] = exp(x[j])"),
    "y[j] = (x[j] + 1": ("(", "never closed", None),
    "y[j] = 2 x[j]": ("x", "an operator", "y[j] = 2*x[j]"),
    "y[i] = Σ_j(W[i][j]²)  # it's": ("²", "no meaning", "y[i] = sum[j](W[i,j]**2)  # it's"),
    "y[j] = x[-j-1]": ("-j-1", "always below 0", "y[j] = x[size(j)-j-1]"),
    "y[j] = x[j]; y[j] = 2 * y[j]": ("y[j]", "twice", None),
    "y[ids[t]] = max[t](ids[t]) for ids < 3": ("t", "each row", None),
    "y[j] = x[j] > 1 & x[j] < 4": ("1 & x[j]", "in brackets", None),
    "y[j] = b[x[j]]": ("x[j]", "whole number", None),
    "y[ids[t]] = 1": ("ids[t]", "sizes={'ids'", None),
    "y[j,n] = x[j] + 1": ("n", "gives n a size", None),
    "y[j] = x[j] + 0/0": ("0/0", "not a number", None),
}


@pytest.mark.parametrize("text", MISTAKES)
def test_an_error_points_at_the_spot_and_offers_a_repair_that_fits(text):
    spot, says, repair = MISTAKES[text]
    with pytest.raises(tl.TensorlabError, match=says) as caught:
        tl.einsum(text, GIVEN)
    assert text[slice(*caught.value.spans[0])] == spot
    assert caught.value.suggestions[:1] == [repair] * bool(repair)
    for suggestion in caught.value.suggestions:
        tl.einsum(suggestion, GIVEN)


def from_pytorch(torch):
    F, T = torch.nn.functional, torch.tensor(W)
    return {
        "gelu(W[i,j] - 1)": F.gelu(T - 1),
        "silu(W[i,j])": F.silu(T),
        "softplus(W[i,j])": F.softplus(T),
        "rsqrt(W[i,j] + 7)": (T + 7).rsqrt(),
        "clamp(W[i,j], -1, 2)": T.clamp(-1, 2),
        "pow(W[i,j], 1 + 2)": T**3,
        "log_softmax[j](W[i,j])": T.log_softmax(1),
        "W[i,j] / std[j](W[i,j])": T / T.std(1, correction=0, keepdim=True),
        "W[i,j] / var[i,j](W[i,j])": T / T.var(correction=0),
        "W[i,j] / norm[j](W[i,j] + 1)": T / (T + 1).norm(dim=1, keepdim=True),
    }


def test_a_function_from_a_library_is_offered_written_out(peer):
    for right, expected in from_pytorch(peer("torch")).items():
        with pytest.raises(tl.TensorlabError, match="There is no") as caught:
            tl.einsum(f"y[i,j] = {right}", W)
        (repair,) = caught.value.suggestions
        np.testing.assert_allclose(tl.einsum(repair, W), expected)


def test_an_error_shows_its_own_line():
    with pytest.raises(tl.TensorlabError) as caught:
        tl.explain(ATTENTION.replace("softmax[k]", "softmax[d]"))
    _, shown, carets, repairs = str(caught.value).splitlines()
    assert shown.startswith("   3  P[q,k]") and shown[carets.index("^")] == "d"
    assert repairs.startswith("Did you mean P[q,k] = softmax[")


def test_a_line_that_is_never_used_warns():
    with pytest.warns(tl.TensorlabWarning, match="uses h"):
        assert tl.einsum("h[j] = 2 * x[j]\ny[j] = x[j] + 1", X).tolist() == [2, 3, 5]


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("y = " + "(" * 5000 + "s" + ")" * 5000, "nest 40"),
        ("y = " + "-" * 5000 + "s", "nest 40"),
        ("y = s" + "+s" * 5000, "at most 200"),
        ("y = x[0" + "-0" * 5000 + "]", "at most 200"),
        ("".join(f"a{n}=s;" for n in range(5001)), "5,000 lines"),
    ],
)
def test_limits(text, says):
    with pytest.raises(tl.TensorlabError, match=says):
        tl.einsum(text, GIVEN)


def test_lines_near_the_limits_work():
    assert tl.einsum("y = s" + "-s" * 190, 1.0) == -189
    deep = tl.explain("y = " + "relu(" * 38 + "s" + ")" * 38, 2.0)
    assert (deep.run(), deep.grad("s").run()) == (2, 1)


PIECES = (
    "y z x W ids i j s pi size pad sum softmax concat argmax where exp for 0 1 2.5 ... [ ] ( ) "
    ", : ; = += + - * / // % ** < == & ~ [j] [i,j] \n"
)


@settings(max_examples=240)
@given(
    st.sampled_from(sorted(MEANINGS)),
    st.lists(
        st.tuples(st.integers(0, 70), st.integers(0, 3), st.sampled_from(PIECES.split(" "))),
        min_size=1,
        max_size=3,
    ),
)
@pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
def test_mangled_text_gives_a_result_or_our_own_error(text, edits):
    for place, length, piece in edits:
        place %= len(text)
        text = text[:place] + piece + text[place + length :]
    for call in lambda: tl.einsum(text, GIVEN), lambda: tl.explain(text).formula:
        try:
            call()
        except tl.TensorlabError as error:
            assert str(error)


@pytest.mark.parametrize("backend", ["python", "cpu"])
def test_a_power_spectrum_of_real_numbers_has_a_real_gradient(backend):
    text = "F[k] = x[n] * exp(-2j * pi * k * n / size(n)) for k < 3; y = sum[k](abs(F[k])**2)"
    e = tl.explain(text, X)
    assert np.isclose(e.run(backend), 3 * X @ X)  # Parseval's theorem
    g = e.grad("x")
    np.testing.assert_allclose(g.run(backend), 6 * X)
    np.testing.assert_allclose(tl.einsum(g.spec, *g.operands, **g.options), 6 * X)


@pytest.mark.parametrize("text", ["y[j] = real(exp(1j * x[j]))", "y[j] = exp(1j * x[j]) + 0"])
def test_an_imaginary_number_is_conjugated_in_a_gradient(text):
    g = tl.explain(text, X).grad("x")
    np.testing.assert_allclose(g.run(), -np.sin(X))
    np.testing.assert_allclose(tl.einsum(g.spec, *g.operands, **g.options), -np.sin(X))


NORM = "y[t,j] = W[ids[t],j] / sqrt(mean[j](W[ids[t],j]**2) + eps)"


@pytest.mark.parametrize("eps", [0.5, 2, np.float64(0.5)])
@pytest.mark.parametrize("backend", ["python", "cpu"])
def test_a_scalar_input_keeps_the_precision_of_the_tensors(eps, backend):
    found = tl.einsum(NORM, W.astype("float32"), [0, 1], eps, backend=backend)
    assert found.dtype == "float32"
    np.testing.assert_allclose(found, W / np.sqrt((W**2).mean(1, keepdims=True) + eps), 1e-6)


@pytest.mark.parametrize("name", ["float32", "bfloat16"])
def test_a_scalar_input_keeps_the_precision_of_pytorch_tensors(name, peer):
    torch = peer("torch")
    w = torch.tensor(W, dtype=getattr(torch, name), requires_grad=True)
    eps = torch.tensor(0.5, dtype=torch.float64, requires_grad=True)
    assert tl.einsum(NORM, w, torch.arange(2), 0.5).dtype == w.dtype
    ours = torch.autograd.grad(tl.einsum(NORM, w, torch.arange(2), eps).sum(), (w, eps))
    theirs = torch.autograd.grad((w / ((w**2).mean(1, True) + eps).sqrt()).sum(), (w, eps))
    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0.02)


@pytest.mark.parametrize("term", ["{} / 3", "1 - {}", "-({}) / (1 + A[i,0])", "2 / A[j,0] * {}"])
def test_a_sign_or_a_divisor_does_not_stop_pairwise_steps(term):
    a = np.random.default_rng(0).random((20, 20)) + 1
    e = tl.explain("Y[i,l] = " + term.format("A[i,j] * A[j,k] * A[k,l]"), a)
    assert e.flops < 6 * 20**3
    expected = tl.einsum(e.spec, a, optimize=False)
    np.testing.assert_allclose(e.run("python"), expected)


def test_a_repair_shows_only_its_own_part_of_lines_joined_by_semicolons():
    text = "S[q,k] = Q[q,d] * K[k,d] / sqrt(size(d)); P[q,k] = exp(S[q,k]); y[q] = relu(P[q,k])"
    with pytest.raises(tl.TensorlabError) as caught:
        tl.explain(text)
    assert "Did you mean y[q] = " in str(caught.value) and "…" not in str(caught.value)
