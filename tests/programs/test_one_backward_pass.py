"""The gradients for all the inputs of a program come from one Program with several results."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.call.plan import Plan, Wanted

LAYERS = "H[t,f] = sum[d](tanh(X[t,d] * A[d,f])); Y[t] = exp(H[t,f]) * b[f]"
SHAPES = [(3, 4), (4, 5), (5,)]


def layers(torch, x, a, b):
    return (x[:, :, None] * a).tanh().sum(1).exp() @ b


def test_the_forward_stages_are_computed_once():
    plan = tl.explain(LAYERS, *SHAPES).operation.plan
    (back,) = plan.backward(*map(Wanted, range(3)))
    assert sorted(back.gives) == [0, 1, 2]
    assert [x.result.buffer.name for x in back.plan.steps.stages].count("H") == 1
    assert len(tl.explain("ij,jk->ik").operation.plan.backward(Wanted(0), Wanted(1))) == 2


@pytest.mark.parametrize("backend", ["python", "cudasim"])
@pytest.mark.parametrize(
    "dtypes", ["float64 " * 3, "float16 " * 3, "float32 complex128 float64", "float16 float32 int8"]
)
def test_each_gradient_has_its_own_dtype(peer, dtypes, backend):
    torch, rng = peer("torch"), np.random.default_rng(0)
    pairs = zip(SHAPES, dtypes.split(), strict=True)
    arrays = [rng.normal(0, 2 if "int" in x else 0.5, shape).astype(x) for shape, x in pairs]
    wanted = [n for n, x in enumerate(arrays) if x.dtype.kind in "fc"]
    exact = [torch.tensor(x.astype(complex), requires_grad=True) for x in arrays]
    layers(torch, *exact).real.sum().backward()
    ours = [tl.tensor(x, n in wanted) for n, x in enumerate(arrays)]
    theirs = [torch.tensor(x, requires_grad=n in wanted) for n, x in enumerate(arrays)]
    tl.einsum(LAYERS, *ours, backend=backend).backward()
    torch.real(tl.einsum(LAYERS, *theirs, backend=backend)).sum().backward()
    for n in wanted:
        expected = exact[n].grad.numpy()
        expected = expected if arrays[n].dtype.kind == "c" else expected.real
        for found in (ours[n].grad.numpy(), theirs[n].grad.numpy()):
            assert found.dtype == arrays[n].dtype
            np.testing.assert_allclose(
                found, expected, rtol=9 * np.finfo(found.dtype).eps, atol=1e-3
            )


@pytest.mark.parametrize("large", [False, True])
def test_recorded_gradients_come_from_one_pass_and_have_gradients(large, peer, monkeypatch):
    monkeypatch.setattr(Plan, "large", property(lambda _: large))
    torch, arrays = peer("torch"), [np.random.default_rng(0).normal(size=x) for x in SHAPES]
    ours = [tl.tensor(x, requires_grad=True) for x in arrays]
    theirs = [torch.tensor(x, requires_grad=True) for x in arrays]
    result, ran, runner_for = tl.einsum(LAYERS, *ours), [], Plan.runner_for
    monkeypatch.setattr(Plan, "runner_for", lambda x, y: ran.append(x) or runner_for(x, y))
    first = tl.grad(result, ours)
    assert sum(len(plan.program.stages) > 1 for plan in ran) <= 1
    sum((x * x).sum() for x in first).backward()
    first = torch.autograd.grad(layers(torch, *theirs).sum(), theirs, create_graph=True)
    sum((x * x).sum() for x in first).backward()
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one.grad.numpy(), other.grad.numpy())


def test_a_term_is_not_taken_for_the_whole_result():
    a = tl.tensor([0.0, 1.0], requires_grad=True)
    tl.einsum("Y[i] = exp(A[i]) + B[i,j]", a, np.ones((2, 3))).backward()
    np.testing.assert_allclose(a.grad.numpy(), np.exp([0, 1]))


def test_the_factors_of_a_line_share_the_gradient_of_their_product():
    text = "Y[t,d] = G[t,f] * sigmoid(G[t,f]) * U[t,f] * C[f,d]"
    plan = tl.explain(text, (100, 200), (100, 200), (200, 300)).operation.plan
    (back,) = plan.backward(*map(Wanted, range(3)))
    assert [len(x.loops) for x in back.plan.steps.stages].count(3) == 2


def test_the_rewrite_that_is_offered_for_a_product_has_its_gradient():
    x = np.array([2.0, 3.0, 5.0])
    with pytest.raises(tl.TensorlabError, match="no gradient") as refusal:
        tl.explain("y[] = prod[k](x[k])", x).grad("x")
    offered = refusal.value.message.split(" as ")[-1].rstrip(".")
    t = tl.tensor(x, requires_grad=True)
    tl.einsum(f"y[] = {offered}", t).backward()
    np.testing.assert_allclose(t.grad.numpy(), [15, 10, 6])
