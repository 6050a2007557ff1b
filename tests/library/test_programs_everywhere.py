"""A program runs on Dask, PyTorch, Tensors and placeholders, with out=, and through tl.compile."""

import pickle

import numpy as np
import pytest

import tensorlab as tl
from tests.programs.random_programs import RandomProgram

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
MODEL = """
    H[t,d] = E[ids[t],d] * sqrt(size(d))
    P[t,s] = softmax[s](where(s <= t, sum[d](H[t,d] * H[s,d]) / 8, -inf))
    y[t] = logsumexp[d](sum[s](P[t,s] * H[s,d]) * g[d])
"""
RNG = np.random.default_rng(0)
GIVEN = {"E": RNG.normal(size=(5, 4)), "ids": np.array([4, 0, -1]), "g": RNG.normal(size=4)}


def model(torch, table, ids, gain):
    hidden = table[ids] * 2
    seen = torch.ones(len(ids), len(ids), dtype=bool).tril()
    shares = torch.where(seen, hidden @ hidden.T / 8, -torch.inf).softmax(1)
    return (shares @ hidden * gain).logsumexp(1)


@pytest.fixture
def torch(peer):
    return peer("torch")


@pytest.fixture
def expected(torch):
    return model(torch, *map(torch.tensor, GIVEN.values())).numpy()


@pytest.mark.parametrize("seed", range(12))
def test_dask_with_any_chunks(peer, torch, seed):
    da, program = peer("dask.array"), RandomProgram(torch, seed)
    arrays = {name: x.detach().numpy() for name, x in program.inputs.items()}
    lazy = {
        name: da.from_array(x, tuple(program.rng.integers(1, 4, x.ndim).tolist()))
        for name, x in arrays.items()
    }
    found = tl.einsum(program.text, lazy).compute(scheduler="synchronous")
    np.testing.assert_allclose(found, program.result.detach().numpy(), 1e-9, 1e-9, strict=True)


@pytest.mark.parametrize(
    "text",
    [
        "n[i] = i * 2 for i < 4; y[i] = n[i] * x[i]",
        "c = 3; y[i] = c * x[i]",
        "y[i] = 0 for i < 6; y[i+1] += x[i]",
        "y[k] = concat[k](x[k], -x[k])",
        "y[ids[i]] = x[i] for ids < 3",
        "y[i] = x[ids[i]] / size(i)",
        "y = argmax[i](x[i])",
        "y[i] = x[i] > mean[i](x[i])",
        "y[i] = pad(x[i-1], 7) * x[i]",
        "y[i] = 1 for i < 2",
    ],
)
def test_dask_with_lookups_and_lines_that_read_nothing(peer, text):
    da, arrays = peer("dask.array"), {"x": np.array([1.0, 5, -2, 3]), "ids": np.array([2, 0, 2, 1])}
    found = tl.einsum(text, {name: da.from_array(x, 3) for name, x in arrays.items()})
    np.testing.assert_array_equal(np.asarray(found), tl.einsum(text, arrays), strict=True)


def test_pytorch_differentiates_twice_and_in_every_mode(torch):
    table, ids, gain = map(torch.tensor, GIVEN.values())
    func, batch = torch.func, torch.stack([ids, ids.flip(0)])

    def double_backward(f):
        leaf = table.clone().requires_grad_()
        (first,) = torch.autograd.grad(f(leaf, ids, gain).sum(), leaf, create_graph=True)
        return first, *torch.autograd.grad(first.square().sum(), leaf)

    for way in (
        double_backward,
        lambda f: func.vmap(f, (0, None, None))(torch.stack([table, -table]), ids, gain),
        lambda f: func.vmap(f, (None, 0, None))(table, batch, gain),
        lambda f: func.vmap(func.grad(lambda *x: f(*x).sum()), (None, 0, None))(table, batch, gain),
        lambda f: func.jacfwd(f, (0, 2))(table, ids, gain),
        lambda f: func.jacrev(f, 2)(table, ids, gain),
        lambda f: func.hessian(lambda *x: f(*x).sum(), 2)(table, ids, gain),
    ):
        torch.testing.assert_close(
            way(lambda *x: tl.einsum(MODEL, *x)), way(lambda *x: model(torch, *x))
        )


@pytest.mark.parametrize(("name", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05)])
def test_pytorch_keeps_a_narrow_dtype_beside_positions(torch, name, tolerance):
    dtype, (table, ids, gain) = getattr(torch, name), map(torch.tensor, GIVEN.values())
    narrow, gain = table.to(dtype).requires_grad_(), gain.to(dtype)
    wide = narrow.detach().double().requires_grad_()
    found, true = tl.einsum(MODEL, narrow, ids, gain), model(torch, wide, ids, gain.double())
    (found.sum() + true.sum()).backward()
    for ours, theirs in (found, true), (narrow.grad, wide.grad):
        torch.testing.assert_close(ours, theirs.to(dtype), rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("text", "true"),
    [
        ("y[i] = x[i] * argmax[i](x[i])", lambda x: x * x.argmax()),
        ("m[i] = x[i] > 0; y[i] = where(m[i], x[i], 0)", lambda x: x.relu()),
        ("y[i] = floor(x[i]) + 0", lambda x: x.floor()),
        ("y[i] = argmax[k](x[i] * x[k])", lambda x: (x[:, None] * x).argmax(1)),
    ],
)
def test_pytorch_passes_no_gradient_through_positions_and_masks(torch, text, true):
    x = torch.tensor([-1.5, 0.5, 2.5], requires_grad=True)
    torch.testing.assert_close(tl.einsum(text, x), true(x))
    ours, theirs = (torch.func.jvp(f, (x,), (x,)) for f in (lambda x: tl.einsum(text, x), true))
    torch.testing.assert_close(ours, theirs)


def test_tensors_and_placeholders(torch, expected):
    tensors = {name: tl.tensor(x, x.dtype == float) for name, x in GIVEN.items()}
    np.testing.assert_allclose(tl.einsum(MODEL, tensors).numpy(), expected)
    assert tl.gradcheck(lambda e, g: tl.einsum(MODEL, e, GIVEN["ids"], g), GIVEN["E"], GIVEN["g"])
    ids = tl.placeholder(("time",), dtype=int)
    result = tl.einsum(MODEL, tl.placeholder(("words", "width")), ids, tl.placeholder(("width",)))
    assert result.shape == ("time",)
    graph = tl.explain(result, sizes={"time": 3})
    assert graph.spec.splitlines()[0] == "H[t,d] = t1[t0[t],d] * sqrt(size(d))"
    assert np.isfinite(graph.program.run()).tolist() == [True] * 3


def test_out(torch, expected):
    for out in np.zeros(3), tl.tensor(np.zeros(3)):
        assert tl.einsum(MODEL, GIVEN, out=out) is out
        np.testing.assert_allclose(np.asarray(out), expected)
    out = torch.zeros(3, dtype=torch.float64)
    tl.einsum(MODEL, *map(torch.tensor, GIVEN.values()), out=out)
    np.testing.assert_allclose(out, expected)
    x = np.arange(4.0)
    tl.einsum("a[i] = 2 * x[i]; y[i] = a[i] + x[3-i]", x, out=x)
    assert x.tolist() == [3, 4, 5, 6]


def test_compile_and_its_pickle(expected):
    for like in [GIVEN], GIVEN.values(), [x.shape for x in GIVEN.values()]:
        compiled = tl.compile(MODEL, *like, backend="python")
        for function in compiled, pickle.loads(pickle.dumps(compiled)):
            np.testing.assert_allclose(function(*GIVEN.values()), expected)
            np.testing.assert_allclose(function(GIVEN), expected)
            with pytest.raises(tl.TensorlabError, match="ids"):
                function(GIVEN["E"], np.array([0, 1, 5]), GIVEN["g"])
