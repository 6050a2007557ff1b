"""Whole networks: their gradients agree with PyTorch's, and their losses fall."""

import numpy as np

import tensorlab as tl
from tensorlab import ops


def parameters(rng, *shapes):
    return [tl.tensor(rng.normal(size=x) / np.sqrt(np.prod(x[:-1])), True) for x in shapes]


def train(loss_of, weights, rate, steps):
    losses = []
    for _ in range(steps):
        loss = loss_of(*weights)
        loss.backward()
        losses.append(loss.item())
        with tl.no_grad():
            for w in weights:
                w -= rate * w.grad
                w.grad = None
    return losses


def bars():
    """Noisy pictures of one bar, which lies across or down."""
    rng = np.random.default_rng(0)
    images, classes = rng.normal(size=(6, 6, 6, 1)) / 4, np.arange(6) % 2
    for image, down, place in zip(images, classes, rng.integers(0, 6, 6), strict=True):
        (image.swapaxes(0, 1) if down else image)[place] += 1

    def loss(kernel, bias, dense):
        features = ops.max_pool2d(ops.relu(ops.conv2d(images, kernel) + bias), 3)
        scores = ops.log_softmax(features.reshape(6, -1) @ dense)
        return -(scores * ops.one_hot(classes, 2)).sum(1).mean()

    return loss, parameters(rng, (3, 3, 1, 3), (3,), (12, 2)), images, classes


def recall():
    """Every token must report the first token of its sequence."""
    rng = np.random.default_rng(0)
    tokens = rng.normal(size=(3, 3, 4))
    tokens[..., 0] = [2, 0, 0]

    def loss(*weights):
        q, k, v = (tl.einsum("btd,dhe->bhte", tokens, w) for w in weights[:3])
        attention = ops.softmax(tl.einsum("bhqe,bhke->bhqk", q, k) / np.sqrt(2))
        mixed = tl.einsum("b h t e, (h e) d -> b t d", attention @ v, weights[3])
        return ((mixed - tokens[:, :1]) ** 2).mean()

    return loss, parameters(rng, *[(4, 2, 2)] * 3, (4, 4)), tokens


def test_a_cnn_learns():
    losses = train(*bars()[:2], rate=0.4, steps=40)
    assert losses[-1] < losses[0] / 4


def test_an_attention_block_learns():
    losses = train(*recall()[:2], rate=0.3, steps=40)
    assert losses[-1] < losses[0] / 4


def assert_same_gradients(torch, ours, theirs, weights):
    twins = [torch.tensor(w.numpy(), requires_grad=True) for w in weights]
    found = tl.grad(ours(*weights), weights)
    for a, b in zip(found, torch.autograd.grad(theirs(*twins), twins), strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), atol=1e-12)


def test_gradients_agree_with_pytorch(peer):
    torch = peer("torch")
    F = torch.nn.functional
    loss, weights, images, classes = bars()

    def cnn(kernel, bias, dense):
        x = torch.tensor(images).permute(0, 3, 1, 2)
        x = F.max_pool2d(F.conv2d(x, kernel.permute(3, 2, 0, 1), bias, padding=1).relu(), 3)
        return F.cross_entropy(x.permute(0, 2, 3, 1).flatten(1) @ dense, torch.tensor(classes))

    assert_same_gradients(torch, loss, cnn, weights)
    loss, weights, tokens = recall()

    def attention(*weights):
        x = torch.tensor(tokens)
        heads = F.scaled_dot_product_attention(
            *(x[:, None] @ w.swapaxes(0, 1) for w in weights[:3])
        )
        return ((heads.swapaxes(1, 2).flatten(2) @ weights[3] - x[:, :1]) ** 2).mean()

    assert_same_gradients(torch, loss, attention, weights)
