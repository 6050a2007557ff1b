"""Views share a buffer, say why when they cannot, and speak other libraries' protocols."""

import copy
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, basic_indices

import tensorlab as tl
from tensorlab.runtime.arrays import GpuArray
from tensorlab.runtime.devices import first_address


def cube():
    return tl.tensor(np.arange(60.0).reshape(3, 4, 5), name="s")


@pytest.mark.parametrize(
    ("view", "layout"),
    [
        (lambda s: s, ((3, 4, 5), (20, 5, 1), 0)),
        (lambda s: s.swapaxes(0, 1), ((4, 3, 5), (5, 20, 1), 0)),
        (lambda s: s[:, :, 0], ((3, 4), (20, 5), 0)),
        (lambda s: s[1][2:], ((2, 5), (5, 1), 30)),
        (lambda s: s.flip(0), ((3, 4, 5), (-20, 5, 1), 40)),
        (lambda s: s.flip(), ((3, 4, 5), (-20, -5, -1), 59)),
        (lambda s: s.view(3, -1), ((3, 20), (20, 1), 0)),
        (lambda s: s.flip().view(-1), ((60,), (-1,), 59)),
    ],
)
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_shape_strides_and_offset(view, layout, device):
    s = cube()
    if device == "cuda":  # a view reads nothing, so host memory can stand in for a GPU's
        s = tl.tensor(GpuArray(s.data, s.data.__array_interface__))
    v = view(s)
    assert (v.shape, v.strides, v.offset, v.device) == (*layout, device)
    assert first_address(v.data) == first_address(s.data) + 8 * v.offset


@given(st.data(), array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
def test_chains_of_views_match_numpy(data, shape):
    whole = np.arange(float(np.prod(shape))).reshape(shape)
    x = tl.tensor(whole, requires_grad=True)
    ours, theirs = x, whole
    for _ in range(2):
        key = data.draw(basic_indices(theirs.shape, allow_newaxis=True))
        axes = data.draw(st.permutations(range(theirs[key].ndim)))
        ours, theirs = ours[key].transpose(axes), np.asarray(theirs[key]).transpose(axes)
    assert ours.is_view
    merged = data.draw(st.integers(0, theirs.ndim))
    shape = (int(np.prod(theirs.shape[:merged])), *theirs.shape[merged:])
    ours, flat = ours.reshape(shape), theirs.reshape(shape)
    np.testing.assert_array_equal(ours.numpy(), flat, strict=True)
    if flat.size > 1:
        assert ours.is_view == np.shares_memory(flat, whole) == np.shares_memory(ours.data, whole)
    ours.backward()
    np.testing.assert_array_equal(x.grad.numpy(), np.isin(whole, flat))


@pytest.mark.parametrize("dtype", ["int8", ">f4", "i4,f8", object])
def test_views_of_unusual_memory(dtype):
    array = np.zeros((2, 3), dtype)
    array = array["f1"] if array.dtype.names else array
    array[...] = [[1, 2, 3], [4, 5, 6]]
    ours = tl.tensor(array).flip().reshape(6, 1)[1:]
    assert ours.numpy().tolist() == [[5], [4], [3], [2], [1]]
    assert np.shares_memory(ours.numpy(), array)


def test_view_never_copies_and_reshape_says_why_it_did():
    turned = cube().swapaxes(0, 1)
    with pytest.raises(tl.TensorlabError, match="Axes 1 and 2 could not merge"):
        turned.view(4, 15)
    copied = turned.reshape(4, 15)
    assert not copied.is_view
    assert "axis 1 has stride 20" in copied.origin
    assert "had to copy" in repr(copied)
    assert "strides (5, 20, 1)  offset 0\nswapaxes made a view" in repr(turned)


def test_writes_reach_every_view():
    s, expected = cube(), cube().numpy()
    for x in s, expected:
        x.T[1:3, ::-1] = x[0, :, :3]
        x[1] += x[1, ::-1]
        x[2, 0, 0] = 7
        x *= 2
        x[(x > 50) & ~(x > 70) | (x < 3)] = -1
        x[[2, 0], 1] = np.arange(5)
    np.testing.assert_array_equal(s.numpy(), expected)


def test_writes_that_cannot_work_are_refused():
    s, whole = cube(), tl.tensor([1, 2])
    with pytest.raises(tl.TensorlabError, match="read-only"):
        s[0, 0].broadcast_to((2, 5))[0] = 1
    with pytest.raises(tl.TensorlabError, match="cannot hold"):
        whole /= 2
    with pytest.raises(IndexError, match="axis 1 of s has no position 4"):
        s[0, 4]
    np.testing.assert_array_equal(s.numpy(), cube().numpy())


def test_python_and_numpy_take_a_tensor():
    s = cube()
    assert np.shares_memory(np.asarray(s), s.data)
    assert np.shares_memory(np.from_dlpack(s[1]), s.data)
    assert (len(s), [row.shape for row in s], f"{s.max():.1f}") == (3, [(4, 5)] * 3, "59.0")
    assert (int(s[0, 0, 2]), bool(s[0, 0, 0]), s != "s", s in {s}) == (2, False, True, True)
    for made in np.exp(s), np.ones(5) + s, np.ones(4) @ s, np.sum(s), np.reshape(s, -1), s[s > 3]:
        assert isinstance(made, tl.Tensor)
    np.testing.assert_array_equal(np.log1p(s), np.log1p(s.numpy()))
    twin = copy.deepcopy(s)
    assert twin.name == "s"
    assert not np.shares_memory(twin.data, s.data)
    with pytest.raises(tl.TensorlabError, match="Only one cell"):
        bool(s > 0)


def test_numpy_cannot_drop_a_gradient_unnoticed():
    x = tl.tensor([1.0, 2.0], requires_grad=True)
    with pytest.raises(tl.TensorlabError, match="would lose the gradient"):
        np.log1p(x)
    with pytest.raises(tl.TensorlabError, match="would lose the gradient"):
        np.cumsum(x)
    with pytest.raises(tl.TensorlabError, match="cannot write to a Tensor"):
        np.copyto(x, 0)
    assert not np.isnan(x).any()
    assert np.allclose(x, np.ones_like(x) * [1, 2])
    for made in np.concatenate([x, x]), np.clip(x, 0, 1), tl.ops.exp([x, x]), np.abs(x), x % 2:
        assert made.requires_grad


def test_einsum_needs_neither_the_operators_nor_sympy():
    code = "import sys, tensorlab as tl; tl.einsum('i->', tl.tensor([1.0])); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "tensorlab.tensor.tensor" in modules
    assert not {"tensorlab.tensor.ops.elementwise", "sympy", "rich", "numba"} & set(modules)
