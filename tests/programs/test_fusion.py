"""Fused kernels against plain NumPy, on sizes that leave ragged tiles and blocks."""

import multiprocessing
import tracemalloc

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.codegen.cpu import fused, sweeps
from tensorlab.codegen.cpu.machine import Vectors
from tensorlab.codegen.cpu.schedules import in_groups
from tensorlab.runtime.cpu.compiler import compile_kernel
from tests.programs.random_programs import RandomProgram

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")

ATTENTION = """
    S[h,q,k] = Q[h,q,d] * K[h,k,d]
    P[h,q,k] = softmax[k](S[h,q,k])
    O[h,q,e] = P[h,q,k] * V[h,k,e]"""
KERNEL_SUM = "y[i] = w[j] * exp(-sum[d]((X[i,d] - Z[j,d])**2))"


def normal(*shapes, dtype=np.float32):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape).astype(dtype) for shape in shapes]


def softmax(x):
    with np.errstate(invalid="ignore"):
        shares = np.exp(x - x.max(-1, keepdims=True))
    return shares / shares.sum(-1, keepdims=True)


def groups_of(text, *operands, **options):
    return in_groups(tl.explain(text, *operands, **options).operation.job)[1]


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=2e-5)


def test_attention_is_one_kernel_that_stores_no_scores():
    q, k, v = normal((3, 77, 9), (3, 301, 9), (3, 301, 13))
    (group,) = groups_of(ATTENTION, q, k, v)
    assert {"S", "P"} <= {buffer.name for buffer in group.unstored}
    expected = softmax(q.astype(float) @ k.swapaxes(1, 2)) @ v
    close(tl.einsum(ATTENTION, q, k, v), expected)
    assert len(groups_of(ATTENTION, q, k, v, fuse=False)) == 5
    close(tl.einsum(ATTENTION, q, k, v, fuse=False), expected)


def test_a_kernel_sum_reads_operands_that_lie_in_any_way():
    w, x, z = normal(1402, (3, 333), (701, 3), dtype=float)
    w, x, z = w[::2], x.T, z[::-1]
    expected = np.exp(-((x[:, None] - z) ** 2).sum(-1)) @ w
    np.testing.assert_allclose(tl.einsum(KERNEL_SUM, w, x, z), expected, rtol=1e-11, atol=1e-13)


@settings(max_examples=2)
@given(st.integers(0, 10**6), st.just((1, 2, 3, 9, 17, 21)))
@example(72, (2, 3, 8, 16, 40))  # a tensor is added to after a transposed copy of it was made
def test_random_programs_of_several_tiles(peer, seed, sizes):
    torch = peer("torch")
    program = RandomProgram(torch, seed, sizes=sizes)
    ours = {n: tl.tensor(x.detach().numpy(), x.requires_grad) for n, x in program.inputs.items()}
    result = tl.einsum(program.text, ours, backend="cpu")
    np.testing.assert_allclose(result.numpy(), program.result.detach(), rtol=1e-7, atol=1e-8)
    weights = program.rng.normal(size=result.shape)
    result.backward(weights)
    program.result.backward(torch.tensor(weights))
    for name, theirs in program.inputs.items():
        if theirs.grad is not None and theirs.grad.any():
            np.testing.assert_allclose(ours[name].grad.numpy(), theirs.grad, rtol=1e-7, atol=1e-7)


MASKED = """
    S[q,k] = where({}, sum[d](Q[q,d] * K[k,d]), -inf)
    M[q] = max[k](S[q,k])
    E[q,k] = exp(S[q,k] - M[q])
    O[q,e] = E[q,k] * V[k,e] / sum[k](E[q,k])"""


def peak_bytes(work):
    work()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def with_gradients(text, *arrays, **options):
    tensors = [tl.tensor(x, requires_grad=True) for x in arrays]
    result = tl.einsum(text, *tensors, **options)
    (result * result).sum().backward()
    return [result.numpy(), *(x.grad.numpy() for x in tensors)]


def as_in_pytorch(torch, function, *arrays):
    tensors = [torch.tensor(x, dtype=float, requires_grad=True) for x in arrays]
    result = function(*tensors)
    return [result.detach(), *torch.autograd.grad(result.square().sum(), tensors)]


@pytest.mark.parametrize("mask", ["k <= q", "(k - 40 < 2*q) & (q - k < 50)"])
def test_tiles_skip_what_a_mask_rules_out_forward_and_back(peer, mask):
    torch, arrays = peer("torch"), normal((203, 5), (230, 5), (230, 7))
    (group,) = groups_of(MASKED.format(mask), *arrays)
    assert len(group.limits) == 1 + ("&" in mask)
    allowed = eval(mask, {"q": torch.arange(203)[:, None], "k": torch.arange(230)})

    def attention(q, k, v):
        return torch.where(allowed, q @ k.T, -torch.inf).softmax(1) @ v

    expected = as_in_pytorch(torch, attention, *arrays)
    for ours, theirs in zip(with_gradients(MASKED.format(mask), *arrays), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def test_a_mask_hides_no_nan_and_makes_none():
    q, k, v = normal((203, 5), (230, 5), (230, 7))
    k[200, 0], v[229, 3] = np.nan, np.inf  # no row sees that value, but each takes 0 times it
    with np.errstate(invalid="ignore"):
        expected = softmax(np.where(np.tri(203, 230, dtype=bool), q @ k.T, -np.inf)) @ v
    assert np.isnan(expected[:200]).sum() == 200
    close(tl.einsum(MASKED.format("k <= q"), q, k, v), expected)


def test_a_row_that_is_all_masked_is_nan():
    found = tl.einsum(MASKED.format("k < q - 99"), *normal((203, 5), (230, 5), (230, 7)))
    assert np.isnan(found[:100]).all() and np.isfinite(found[100:]).all()


def test_masked_cells_of_a_result_are_written():
    text = "P[q,k] = softmax[k](where(k <= q, sum[d](Q[q,d] * K[k,d]), -inf))"
    q, k = normal((600, 5), (600, 5))
    for _ in range(2):  # the second result has the first one's memory
        found = tl.einsum(text, q, k)
        close(found, softmax(np.where(np.tri(600, dtype=bool), q @ k.T, -np.inf)))
        found[:] = 7
        del found


def test_a_mask_that_leaves_something_to_add_skips_nothing():
    text = "S[q,k] = where(k <= q, sum[d](Q[q,d] * K[k,d]), 0); y[q] = sum[k](exp(S[q,k]))"
    q, k = normal((300, 2), (300, 2))
    assert not any(group.masked for group in groups_of(text, q, k))
    close(tl.einsum(text, q, k), np.exp(np.tril(q @ k.T)).sum(1))


def test_two_layers_of_attention_hold_no_square_forward_or_back(peer):
    text = """
        P[q,k] = softmax[k](sum[d](X[q,d] * X[k,d])); Y[q,d] = P[q,k] * X[k,d]
        R[q,k] = softmax[k](sum[d](Y[q,d] * Y[k,d])); Z[q,d] = R[q,k] * Y[k,d]"""
    (x,) = normal((3000, 4))
    assert peak_bytes(lambda: with_gradients(text, x)) < 3000**2

    def layer(x):
        return (x @ x.T).softmax(1) @ x

    expected = as_in_pytorch(peer("torch"), lambda x: layer(layer(x)), x)
    for ours, theirs in zip(with_gradients(text, x), expected, strict=True):
        assert np.linalg.norm(ours - theirs.numpy()) < 1e-4 * np.linalg.norm(theirs.numpy())


def test_memory_is_refused_for_what_is_stored_and_not_for_what_is_fused():
    w, x = (np.broadcast_to(np.float32(0), shape) for shape in (10**6, (10**6, 3)))
    assert callable(tl.compile(KERNEL_SUM, w, x, x))
    (group,) = groups_of(ATTENTION, *[x[None]] * 3)
    assert [buffer.name for buffer in group.outputs] == ["O"]
    with pytest.raises(tl.TensorlabError, match="an intermediate"):
        tl.einsum(KERNEL_SUM, w, x, x, fuse=False)
    with pytest.raises(tl.TensorlabError, match="the result"):
        tl.einsum("y[i,j] = exp(-sum[d]((X[i,d] - Z[j,d])**2))", x, x)


@pytest.mark.parametrize("shape", [(2, 4_000_000), (4_000_000, 2)])
def test_long_sums_stay_accurate(shape):
    x = np.full(shape, 0.1, np.float32)
    text = "m[i] = max[j](X[i,j]); s = sum[i,j](X[i,j] * m[i])"
    assert any(group.tiled for group in groups_of(text, x))
    np.testing.assert_allclose(tl.einsum(text, x), x.size * float(x[0, 0]) ** 2, rtol=1e-5)


def test_the_first_winner_takes_the_gradient_and_a_nan_wins():
    text = "D[n,k] = sum[d](X[n,d] * C[k,d]); best[n] = argmax[k](D[n,k])"
    x, c = (np.sign(x) for x in normal((500, 4), (37, 4)))
    x[7, 0] = c[20, 1] = np.inf
    c[5, 0] = x[9, 1] = 0
    with np.errstate(invalid="ignore"):
        expected = (x[:, None] * c).sum(2).argmax(1)
    assert expected[7] == 5 and expected[9] == 20
    np.testing.assert_array_equal(tl.einsum(text, x, c), expected)


def test_a_logsumexp_at_the_ends_of_the_range():
    a = np.tile(np.float32([[-np.inf, -np.inf], [np.inf, 1e30], [np.nan, 0], [1e4, 1e4]]), (9, 1))
    found = tl.einsum(
        "C[i,k] = logsumexp[j](A[i,j] + B[j,k])", a, np.zeros((2, 9), "f4"), backend="cpu"
    )
    np.testing.assert_allclose(found[:4, 0], [-np.inf, np.inf, np.nan, 1e4 + np.log(2)], rtol=1e-6)


def test_stored_padding_meets_no_infinite_weight():
    text = "Y[n,o,i] = relu(sum[c,p](pad(X[n,c,i+p-1]) * W[o,c,p]))"
    x, w = (abs(x) for x in normal((9, 20, 50), (21, 20, 3)))
    assert "X_padded" in tl.explain(text, x, w).code("cpu")
    for w[0, 0, 0] in 1, np.inf:
        expected = np.einsum("nci,oc->noi", x, w[..., 1])
        expected[..., 1:] += np.einsum("nci,oc->noi", x[..., :-1], w[..., 0])
        expected[..., :-1] += np.einsum("nci,oc->noi", x[..., 1:], w[..., 2])
        close(tl.einsum(text, x, w), expected)


def test_the_gradient_of_a_stencil(peer):
    text = "L[i,j] = U[i,j+1] * U[i+2,j+1] - U[i+1,j] + 3 * U[i+1,j+2]"
    (u,) = normal((333, 350))

    def stencil(u):
        return u[:-2, 1:-1] * u[2:, 1:-1] - u[1:-1, :-2] + 3 * u[1:-1, 2:]

    close(with_gradients(text, u)[1], as_in_pytorch(peer("torch"), stencil, u)[1])


def test_operators_without_a_vector_form_and_names_that_the_kernel_uses():
    text = """
        total[across,tile] = sum[first](arctan2(down[across,first], tiles[tile])) * (across // 3)
        whole[across] = sum[tile](sign(total[across,tile]) * abs(total[across,tile]) ** 1.5)"""
    a, b = normal((43, 2), 19, dtype=float)
    inner = np.arctan2(a[:, None], b[:, None]).sum(2) * (np.arange(43) // 3)[:, None]
    close(tl.einsum(text, a, b, backend="cpu"), (np.sign(inner) * abs(inner) ** 1.5).sum(1))


def test_a_value_still_equals_its_own_maximum():
    text = "S[i,j] = A[i,j] * B[i,j] + C[j]; n = sum[i,j](S[i,j] == max[j](S[i,j]))"
    assert tl.einsum(text, *normal((300, 401), (300, 401), 401)) == 300


def test_a_new_length_needs_no_new_kernel():
    text = "Z[n,v] = H[n,d] * W[d,v]; loss = mean[n](logsumexp[v](Z[n,v]))"
    tl.einsum(text, *normal((1000, 16), (16, 900)))
    before = compile_kernel.cache_info().misses
    for rows in 777, 1501:
        h, w = normal((rows, 16), (16, 900))
        close(tl.einsum(text, h, w), np.log(np.exp(h.astype(float) @ w).sum(1)).mean())
    assert compile_kernel.cache_info().misses == before


@pytest.mark.parametrize("registers", [Vectors(64, 32), Vectors(16, 32)])
def test_the_blocks_of_other_processors(monkeypatch, registers):
    for module in fused, sweeps:
        monkeypatch.setattr(module, "vectors", lambda: registers)
    q, k, v = normal((2, 70 + registers.bytes, 19), (2, 150, 19), (2, 150, 35))
    close(tl.einsum(ATTENTION, q, k, v), softmax(q.astype(float) @ k.swapaxes(1, 2)) @ v)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_on_pytorchs_threads_and_in_a_child_that_has_lost_them(peer):
    torch, arrays = peer("torch"), normal((3, 77, 9), (3, 301, 9), (3, 301, 13))
    tensors = list(map(torch.from_numpy, arrays))

    def agrees():
        assert np.array_equal(tl.einsum(ATTENTION, *tensors), tl.einsum(ATTENTION, *arrays))

    agrees()
    (child := multiprocessing.get_context("fork").Process(target=agrees, daemon=True)).start()
    child.join(60)
    assert child.exitcode == 0


@pytest.mark.parametrize("power", [0.5, -0.5, 1.5, -2.5, -1, 3])
def test_a_small_power_is_the_librarys_at_every_edge(power):
    x = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -2, 3, 1e-100, 1e100])
    with np.errstate(all="ignore"):
        expected = np.power(x, np.full_like(x, power))
    found = tl.einsum(f"y[i] = x[i] ** {power}; z[i] = y[i]", x, backend="cpu")
    np.testing.assert_allclose(found, expected, rtol=1e-14)


def test_a_kernel_can_both_square_and_transpose():
    X, W = np.random.default_rng(0).normal(size=(1000, 64)), np.eye(64, 10)
    text = "N[n,p] = X[n,p] / sqrt(mean[p](X[n,p]**2)); z[n,c] = N[n,p] * W[p,c]"
    text += "; y[n] = logsumexp[c](z[n,c])"
    source = (program := tl.explain(text, X, W)).code("cpu")
    assert "square(" in source and "transposed(" in source
    wanted = np.log(np.exp(X / np.sqrt((X**2).mean(1, keepdims=True)) @ W).sum(1))
    np.testing.assert_allclose(program.run("cpu"), wanted)
