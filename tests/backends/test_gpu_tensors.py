"""Tensors on a GPU: the same values and gradients as on the host, and no trips between steps."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.ir.operators import OPERATORS

pytestmark = pytest.mark.usefixtures("gpu")
RNG = np.random.default_rng(0)
ROWS = [name for name, row in OPERATORS.items() if row.description and name != "where"]


def floats(*shape):
    return RNG.uniform(0.2, 0.9, shape).astype("float32")


def agrees_with_the_host(function, *arrays):
    found = {}
    for device in "cpu", "cuda":
        inputs = [tl.tensor(tl.tensor(x).to(device), requires_grad=True) for x in arrays]
        result = function(*inputs)
        found[device] = [result]
        if result.requires_grad:
            result.backward(np.linspace(1, 2, result.size).reshape(result.shape))
            found[device] += [x.grad for x in inputs]
        assert {x.device for x in found[device]} == {device}
    for ours, theirs in zip(found["cuda"], found["cpu"], strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=2e-4, atol=2e-5)


@pytest.mark.parametrize("shape", [(), (0, 3), (5,), (3, 4)])
def test_values_travel_there_and_back(shape):
    values = floats(*shape).T
    there = tl.tensor(values).to("cuda")
    assert (there.device, there.shape, there.dtype) == ("cuda", values.shape, values.dtype)
    np.testing.assert_array_equal(there.to("cpu").numpy(), values)
    np.testing.assert_array_equal((there + there).numpy(), 2 * values)


@pytest.mark.parametrize("name", ROWS)
def test_every_row_of_the_table(name):
    arrays = [floats(3, 5) + (name == "arccosh") for _ in range(OPERATORS[name].arity)]
    agrees_with_the_host(getattr(tl.ops, name), *arrays)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda x: tl.ops.where(x > 0.5, x * 3, 1 - x), [(4, 5)]),
        (lambda x: x.T[::-2, 1:].reshape(-1) * 2, [(4, 5)]),
        (lambda x: tl.ops.softmax(x).max(0) + x.mean(), [(4, 5)]),
        (lambda x, y: tl.ops.pad(tl.ops.concatenate([x, y]), 1, constant_values=2), [(2, 3)] * 2),
        (lambda x: tl.ops.take(x, [1, 1, 0], 0) @ tl.ops.inv(x + x * x.T), [(3, 3)]),
        (lambda m, a, b: tl.ops.addmm(m, a, b, beta=2, alpha=3), [(5,), (4, 3), (3, 5)]),
        (lambda a, b: tl.einsum("bij,jk->bki", a, b), [(2, 4, 3), (3, 5)]),
        (lambda x, w: tl.ops.conv2d(x, w, stride=2), [(2, 7, 6, 3), (3, 3, 3, 4)]),
        (lambda x, w: tl.ops.conv_transpose2d(x, w, stride=2), [(2, 3, 4, 3), (3, 3, 3, 4)]),
        (lambda x: tl.ops.max_pool2d(x, 3, stride=2, padding="same"), [(2, 7, 6, 3)]),
        (lambda x: tl.ops.avg_pool2d(x, 3, stride=2, padding="same"), [(2, 7, 6, 3)]),
        (lambda x: abs(tl.ops.exp(tl.ops.sin(x * 1j + 1)) + tl.ops.tan(x * 1j)), [(4,)]),
        (lambda x: tl.grad((x**3).sum(), x), [(4,)]),
    ],
)
def test_each_family(function, shapes):
    agrees_with_the_host(function, *(floats(*shape) for shape in shapes))


def test_views_share_the_buffer():
    values = np.arange(60.0).reshape(3, 4, 5)
    s = tl.tensor(values).to("cuda")
    assert (s.flip(0).strides, s.flip(0).offset, s.flip().offset) == ((-20, 5, 1), 40, 59)
    np.testing.assert_array_equal(s.flip()[1:, ::2].numpy(), np.flip(values)[1:, ::2])
    s.swapaxes(0, 1)[1:3, ::-1] = s[0, :3]
    s[2] += 1
    values.swapaxes(0, 1)[1:3, ::-1] = values[0, :3].copy()
    values[2] += 1
    np.testing.assert_array_equal(s.numpy(), values)


def test_a_gradient_returns_to_the_host():
    x = tl.tensor(floats(4), requires_grad=True)
    (x.to("cuda") ** 2).sum().backward()
    assert x.grad.device == "cpu"
    np.testing.assert_allclose(x.grad.numpy(), 2 * x.numpy())
    with pytest.raises(tl.TensorlabError, match="is on a GPU and B is not"):
        x.to("cuda") + x


def test_training_brings_nothing_back_to_the_host(monkeypatch):
    from tensorlab.runtime.cuda import driver

    images, targets = tl.tensor(floats(8, 6, 6, 2)).to("cuda"), tl.tensor(floats(8, 3)).to("cuda")
    weights = [tl.tensor(floats(*shape) - 0.5).to("cuda") for shape in ((3, 3, 2, 4), (36, 3))]
    kernel, dense = weights = [tl.tensor(w, requires_grad=True) for w in weights]
    losses = []
    with monkeypatch.context() as patch:
        patch.setattr(driver, "download", lambda *_: pytest.fail("data left the GPU"))
        for _ in range(10):
            features = tl.ops.max_pool2d(tl.ops.relu(tl.ops.conv2d(images, kernel)), 2)
            losses.append(((features.reshape(8, -1) @ dense - targets) ** 2).mean())
            losses[-1].backward()
            with tl.no_grad():
                for w in weights:
                    w -= 0.02 * w.grad
                    w.grad = None
    assert float(losses[-1]) < float(losses[0]) / 2
    graph = tl.explain(losses[-1])
    (step,) = (node for node in graph.steps if node.operator == "conv2d")
    assert graph[step.number].shape == (8, 6, 6, 4)


def test_other_libraries_share_the_memory():
    cupy, torch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    values = floats(4, 5)
    for theirs in cupy.asarray(values), torch.tensor(values).cuda():
        ours = tl.tensor(theirs)
        ours[1] = 7
        assert float(theirs[1, 2]) == 7
        result = (ours * 2)[2:, ::2]
        np.testing.assert_array_equal(cupy.asarray(result).get(), 2 * values[2:, ::2])
        np.testing.assert_array_equal(torch.as_tensor(result, device="cuda").cpu(), result.numpy())
