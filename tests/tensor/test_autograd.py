"""The backward pass over whole graphs, and what writing in place does to it."""

import gc
import weakref

import numpy as np
import pytest

import tensorlab as tl
from tensorlab import ops

RNG = np.random.default_rng(0)


def parameter(*shape, name=None):
    return tl.tensor(RNG.normal(size=shape), requires_grad=True, name=name)


def test_a_shared_subgraph_is_walked_once():
    x = y = tl.tensor(1.0, requires_grad=True)
    for _ in range(100):
        y = y + y
    y.backward()
    assert x.grad.item() == 2.0**100


def test_a_chain_of_ten_thousand_steps():
    x = y = tl.tensor([1.0, 2.0], requires_grad=True)
    for _ in range(5_000):
        y = (y * 1.0001).flip()
    y.backward()
    np.testing.assert_allclose(x.grad.numpy(), 1.0001**5_000)
    assert "10,000 steps" in repr(tl.explain(y))


def test_gradients_add_up_and_share_no_memory():
    a, b, seed = parameter(3), parameter(3), np.ones(3)
    (a + b).backward(seed)
    a.grad *= 5
    (a + b).backward(seed)
    assert (a.grad.numpy().tolist(), b.grad.numpy().tolist()) == ([6] * 3, [2] * 3)
    assert seed.tolist() == [1] * 3


def test_a_gradient_has_the_dtype_of_its_tensor():
    x = tl.tensor(np.ones(2, "float32"), requires_grad=True)
    (x * np.array([2j, 3.0])).backward()
    np.testing.assert_array_equal(x.grad.numpy(), np.array([0, 3], "float32"), strict=True)


def test_derivatives_of_derivatives():
    x = tl.tensor(2.0, requires_grad=True)
    y, found = x**4, []
    for _ in range(5):
        y = tl.grad(y, x)
        found.append(y.item())
    assert found == [32, 48, 48, 24, 0]
    (x**3).backward(create_graph=True)
    assert tl.grad(x.grad, x).item() == 12


@pytest.mark.parametrize(
    ("spec", "shapes", "options"),
    [
        ("ij,jk,kl->il", [(2, 3), (3, 2), (2, 2)], {}),
        ("ii->i", [(3, 3)], {}),
        ("ij->ji", [(2, 3)], {}),
        ("b (h d) -> h b d", [(2, 4)], {"sizes": {"h": 2}}),
        ("C[i] = A[i+k] * B[k] * B[k]", [(5,), (2,)], {}),
        ("ij,jk->ik", [(2, 3), (3, 2)], {"reduce": "max", "combine": "add"}),
    ],
)
def test_einsum_is_a_step(spec, shapes, options):
    inputs = [RNG.normal(size=shape) for shape in shapes]
    assert tl.gradcheck(lambda *x: tl.einsum(spec, *x, **options) ** 3, *inputs, order=2)
    first = tl.tensor(inputs[0], requires_grad=True)
    assert tl.compile(spec, *inputs, **options)(first, *inputs[1:]).requires_grad


def test_gradcheck_catches_a_wrong_gradient():
    def wrong(x):
        return ops.apply(np.sin, x, backward=lambda g, x: g * ops.sin(x))

    def wrong_later(x):
        return ops.apply(np.sin, x, backward=lambda g, x: g * np.cos(x.numpy()))

    with pytest.raises(tl.TensorlabError, match=r"order 1 for input 0 .* at cell \(0,\)"):
        tl.gradcheck(wrong, [0.3])
    assert tl.gradcheck(wrong_later, [0.3])
    with pytest.raises(tl.TensorlabError, match="order 2"):
        tl.gradcheck(wrong_later, [0.3], order=2)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data, result: data.__imul__(2),
        lambda data, result: data.T[1:].__setitem__(0, 0),
        lambda data, result: data.addmm_(data, data),
        lambda data, result: tl.einsum("ij->ji", np.ones((2, 2)), out=data),
        lambda data, result: result.detach().__iadd__(1),
    ],
)
def test_changing_what_backward_needs_is_an_error(spoil):
    w, data = parameter(2, 2), tl.tensor(np.ones((2, 2)))
    result = ops.exp(w @ data)
    spoil(data, result)
    with pytest.raises(tl.TensorlabError, match="changed in place"):
        result.backward()
    assert w.grad is None


def test_changing_what_backward_does_not_need_is_fine():
    w, data = parameter(2), tl.tensor(np.ones(2))
    result = w + data
    data += 1
    result.backward()
    assert w.grad.numpy().tolist() == [1, 1]


def test_gradients_pass_through_writes():
    def function(x, y):
        table = ops.full((3, 4), 1.0)
        early = table.T[1:]
        table[1] = x
        table[::2, 1:3] += y
        table.reshape(-1)[::5] *= x[:3]
        table[0].addmv_(x[:, None] * y, y)
        table[[2, 0], [0, 3]] = y
        table *= table
        return early * 1

    def theirs(x, y):
        table = np.ones((3, 4))
        table[1] = x
        table[::2, 1:3] += y
        table.reshape(-1)[::5] *= x[:3]
        table[0] += np.outer(x, y) @ y
        table[[2, 0], [0, 3]] = y
        return (table * table).T[1:]

    x, y = RNG.normal(size=4), RNG.normal(size=2)
    np.testing.assert_allclose(function(tl.tensor(x), tl.tensor(y)).numpy(), theirs(x, y))
    assert tl.gradcheck(function, x, y, order=2, atol=1e-4)


def test_a_parameter_changes_only_under_no_grad():
    w = parameter(2, name="w")
    row, before = w[:1], w.numpy().copy()
    for target in w, row:
        with pytest.raises(tl.TensorlabError, match=r"w requires a gradient.*no_grad"):
            target += 1
    with tl.no_grad():
        w -= 1
        assert not (w * 2).requires_grad
    (row * row).backward()
    np.testing.assert_allclose(w.grad.numpy(), [2 * (before[0] - 1), 0])


def test_a_tensor_can_start_to_require_a_gradient():
    w = tl.tensor(np.arange(600.0).reshape(2, 300)).flip(0)
    w.requires_grad = True
    ops.take(w, [[1, 1], [0, 1]], 0).backward()
    np.testing.assert_array_equal(w.grad.numpy(), [[1] * 300, [3] * 300])
    assert w[1].offset == 0


def test_values_are_freed_with_their_graph():
    gc.disable()
    try:
        x = parameter(5000)
        hidden = x * x
        watched, loss = weakref.ref(hidden.array), ops.sin(hidden).sum()
        loss.backward()
        del hidden, loss
        assert watched() is None
        hidden = x.detach() * 2
        watched, result = weakref.ref(hidden.array), hidden + 1
        del hidden
        assert watched() is None
        assert len(tl.explain(result).steps) == 5
    finally:
        gc.enable()


def test_mistakes_are_named():
    with pytest.raises(tl.TensorlabError, match="requires_grad=True"):
        tl.tensor(1.0).backward()
    with pytest.raises(tl.TensorlabError, match="needs floats"):
        tl.tensor([1], requires_grad=True)
    with pytest.raises(tl.TensorlabError, match=r"shape, \(2,\), not \(3,\)"):
        parameter(2).backward(np.ones(3))
    with pytest.raises(tl.TensorlabError, match="apply has no gradient"):
        ops.apply(np.sin, parameter(2)).backward()
    with pytest.raises(tl.TensorlabError, match="map has no gradient"):
        ops.map(lambda x: float(x), parameter(2)).backward()
