"""PyTorch's operators and layers lift to programs that give its values, in its dtypes."""

import numpy as np
import pytest

import tensorlab as tl

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional
torch.manual_seed(0)
VALUES = {
    "x": torch.randn(3, 4),
    "y": torch.randn(3, 4),
    "v": torch.randn(4),
    "wide": torch.randn(3, 4, dtype=torch.float64),
    "z": torch.randn(3, 4, dtype=torch.complex64),
    "n": torch.randint(-9, 9, (3, 4)),
    "big": torch.tensor([2**24 + 1, 2**30 + 1, 3, 5]),
    "byte": torch.randint(100, 255, (3, 4), dtype=torch.uint8),
    "ids": torch.tensor([2, 0, 2]),
    "mask": torch.tensor([[1, 0, 1, 1], [0, 0, 0, 0], [0, 1, 1, 0]]).bool(),
    "image": torch.randn(2, 4, 5, 6),
    "w": torch.randn(4, 2, 2, 3),
}
EXPRESSIONS = """
x.add(y, alpha=2) - (1 - y).div(3) + v.rsqrt().nan_to_num()
x.clamp(-0.5, 0.5) + x.clamp(min=y) + x.abs().log1p() + x.expm1() + x.round(decimals=1)
x.trunc() + x.frac() + x.fmod(y) + x % y + x // y + 2**x + torch.atan2(x, y)
n // 4 + n % 3 + n.div(4, rounding_mode='trunc') + n.fmod(4) + (~n) + n**2
n / 2
n * x + (n // 2 > 1) * y
(big * 3 % 7).float() + v
big + 1
byte + byte
byte * byte / 255 + x
byte.sum(0)
(byte > 150).float().mean() * x
x * wide
wide.float() * 0.1
(x * 10).long()
x > y
(x > 0) & ~mask | (y < 0) ^ mask
mask.any(1) & mask.all()
mask.sum(1)
mask.float() @ mask.float().T
mask.long() @ mask.long().T
torch.where(mask, 1.0, 0.0)
torch.where(mask, n, 2.5)
x.masked_fill(mask, float('nan'))
x.masked_fill(~mask, float('-inf')).amax(0)
torch.isfinite(x / n) & ~x.isnan()
z * z.conj() + x
z.abs() * (x > 0)
(z @ z.mH).real
x * 1j
z.index_put((ids[:2],), z[1:])
x.var(1) + x.std(1, unbiased=False) + x.norm(dim=1) + x.norm(p=1) + x.prod(1)
x.argmin() + x.argmax(0)
torch.cdist(x, y) + F.normalize(x) @ y.T + F.cosine_similarity(x[:, None], y, dim=-1)
x.cumprod(1) + x.logcumsumexp(0)
torch.outer(v, v) + torch.diag(v) + torch.eye(4) + v.diag_embed().trace()
torch.kron(x, y[:2, :2])
torch.tensordot(image, w, ([0], [1]))
torch.linalg.cross(x[:, :3], y[:, :3])
torch.einsum('...i,ji', image.mT[..., :4], x)
torch.linalg.multi_dot([x, y.T, x])
torch.addmm(v, x[:, :3], y, beta=0.5, alpha=2)
torch.linspace(0, 1, 4) * x + torch.arange(0.5, 2.5, 0.5) + torch.tensor([1.0, 2, 3, 5])
torch.ones(2, 3)
torch.arange(5) > 1
x
x.T
x[1:][ids - 2]
x[ids, ids] + x[torch.arange(3), ids] + x.take(ids) + x.index_select(1, ids)[0]
image[:, ids, :, ids]
torch.zeros(3, 4).index_add(0, ids, x)
x.index_add(1, ids, y[:, :3], alpha=2)
x.scatter(1, ids[:, None], 7.0) + x.scatter(1, ids[:, None], y) + x.scatter_add(1, ids[None], y)
x.index_put((mask,), torch.tensor(2.0)) + x.index_fill(0, ids, 1) + x.index_copy(0, ids[:2], y[:2])
x[torch.zeros(3).long().index_add(0, ids, torch.ones(3).long())]
F.one_hot(ids, 3) + 1
torch.cat([x, torch.empty(0), y[:0], n]).chunk(2)[1]
torch.stack([x * k for k in range(11)], 1)
torch.cat(x.unbind() * 4)
x.as_strided((2, 3), (1, 2), 1)
x[:0].sum(0) + v
F.pad(image, (1, 2, 2, 1), mode='reflect') + F.pad(image, (1, 2, 2, 1), mode='circular')
F.pad(x, (2, -1)).flatten()[ids]
F.conv2d(image, w, v, stride=(2, 1), padding=(1, 2), dilation=(2, 1), groups=2)
F.conv2d(image[0, :2], w, padding='same')
F.conv1d(image[0], image[1, :, :, :3], padding=1)
F.conv_transpose2d(image, w, v, stride=2, padding=1, output_padding=1, groups=2)
F.max_pool2d(image, 3, 2, 1, ceil_mode=True)
F.avg_pool2d(image, 2, ceil_mode=True) + F.avg_pool2d(image, 3, 2, 1, count_include_pad=False)
F.adaptive_avg_pool2d(image, (3, 2)) + F.adaptive_avg_pool2d(image, 1)
F.interpolate(image, scale_factor=2) + F.interpolate(image, scale_factor=2, mode='bilinear')
F.pixel_shuffle(image, 2)
F.unfold(image, 2, padding=1)
F.layer_norm(x, (4,), v, v) + F.rms_norm(x, (4,), v)
F.group_norm(image, 2, v, v) + F.instance_norm(image)
F.batch_norm(image, None, None, training=True)
F.elu(x) + F.selu(x) + F.leaky_relu(x) + F.softplus(x) + F.mish(x) + F.hardswish(x) + F.relu6(x)
F.gelu(x, approximate='tanh') + F.logsigmoid(x) + F.prelu(x, v) + F.glu(x).sum()
F.cross_entropy(x, ids) + F.cross_entropy(x, ids, ignore_index=0, label_smoothing=0.1)
F.mse_loss(x, y) + F.l1_loss(x, y) + F.binary_cross_entropy_with_logits(x, y.sigmoid())
F.scaled_dot_product_attention(image, image[:, :2], image[:, 2:], is_causal=True, enable_gqa=True)
F.scaled_dot_product_attention(x, w.view(4, 12)[:, :4], w.view(4, 12), mask)
(x * 0 + 1).div(0.1, rounding_mode='trunc') + x.div(y, rounding_mode='trunc') + torch.dist(x, y)
torch.arange(1, 25).float().prod() * v / 1e23 + x[:0].any(0) + v[0].index_select(0, ids[1])
torch.view_as_real(torch.view_as_complex(x.view(3, 2, 2)) * torch.polar(y[:, :2], y[:, 2:]))
torch.complex(x, y) + z.imag
x[:, torch.arange(4) % 2 == 0] + x.clone().fill_diagonal_(2)[:, :2] + x.clone().copy_(2).sum()
torch.add(x + 0, 1, out=y + 0) + torch.add(byte, byte, out=torch.empty(3, 4)) + ~byte
F.adaptive_avg_pool1d(x.log(), 3)
torch.distributions.Normal(x, 2.0).log_prob(y)
torch.vmap(lambda row, at: row[at] * (row @ v))(x, ids)
torch.vmap(torch.vmap(torch.outer, (0, None)), (0, None), 2)(image[0], v)
""".strip().splitlines()


def check(function, *arguments):
    e, expected = tl.lift(function, *arguments), function(*arguments)
    expected = expected if isinstance(expected, torch.Tensor) else expected[0]
    found = np.asarray(tl.einsum(e.spec, *e.operands, **e.options, backend="python"))
    expected = expected.detach().resolve_conj().numpy()
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype), e.spec
    if expected.dtype.kind in "fc":
        np.testing.assert_allclose(found, expected, 2e-5, 2e-5, err_msg=e.spec)
    else:
        np.testing.assert_array_equal(found, expected, err_msg=e.spec)
    assert not [note for note in e.operation.lifted.notes if note.warns]


@pytest.mark.filterwarnings("ignore:Using padding")
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_operator_keeps_its_values(expression):
    check(eval(f"lambda {', '.join(VALUES)}: {expression}"), *VALUES.values())


@pytest.mark.parametrize(
    "layer",
    [
        nn.TransformerEncoderLayer(4, 2, 5, batch_first=True),
        nn.Sequential(nn.Conv1d(3, 2, 2), nn.BatchNorm1d(2), nn.ReLU(True), nn.Flatten()),
        nn.LSTM(4, 3),
        nn.GRU(4, 3, batch_first=True),
    ],
    ids=lambda layer: type(layer).__name__,
)
def test_a_layer_keeps_its_values(layer):
    check(layer.eval(), torch.randn(2, 3, 4))
