"""float16 and bfloat16 lie in memory as they are, and their sums are float32."""

import re
from unittest.mock import Mock

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.codegen import halves
from tensorlab.runtime.arrays import as_operand
from tensorlab.runtime.cuda.compiler import compile_kernel
from tests.backends.kernel_cases import CASES

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
CASES = [CASES[n] for n in (1, 2, 5, 6, 11, 12, 18, 19, 23)]
every_case = pytest.mark.parametrize("case", CASES, ids=str)


@pytest.fixture
def bfloat16(peer):
    return np.dtype(peer("ml_dtypes").bfloat16)


@pytest.fixture(params=["float16", "bfloat16"])
def half(request, bfloat16):
    return np.dtype(request.param)


def drawn(shape, dtype, seed=0):
    """Whole numbers, whose sums are exact in float32 and mostly not in a half."""
    return np.random.default_rng(seed).integers(-40, 41, shape).astype(dtype)


def assert_rounded_once(found, exact, dtype):
    assert found.dtype == dtype
    np.testing.assert_array_equal(found.astype("f4"), exact.astype("f4").astype(dtype).astype("f4"))


@pytest.mark.parametrize("written_in", ["python", "llvm"])
def test_the_bits_of_a_bfloat16(request, bfloat16, written_in):
    """The GPU's two functions are plain LLVM, so the CPU can run them."""
    back, forth = halves.from_bfloat16, halves.to_bfloat16
    if written_in == "llvm":
        request.getfixturevalue("toolkit")
        from numba import extending, njit

        from tensorlab.runtime.cuda import intrinsics

        back, forth = map(extending.intrinsic, (intrinsics.from_bfloat16, intrinsics.to_bfloat16))

    def rounded(x):
        return back(forth(x))

    run = njit(rounded) if written_in == "llvm" else rounded
    tops = np.r_[0:3, 0x3F80:0x3F83, 0x7F7E:0x7F83, 0x7FFF, 0x8000, 0xFF7F, 0xFF80, 0xFFFF]
    bits = (tops[:, None] << 16 | [0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF]).astype("u4").ravel()
    with np.errstate(all="ignore"):
        found = [run(x) for x in bits.view("f4")]
        np.testing.assert_array_equal(found, bits.view("f4").astype(bfloat16).astype("f4"))


@pytest.mark.parametrize("spec", ["ij,jk->ik", "ij,jk,kl->li", "ij->i", "ij,ji->ij", "ij,ij->"])
def test_a_result_is_rounded_once(backend, half, spec):
    arrays = [drawn((12, 12), half, n) // half.type(4) for n in range(spec.count(",") + 1)]
    exact = np.einsum(spec, *(x.astype(float) for x in arrays))
    assert_rounded_once(tl.einsum(spec, *arrays, backend=backend), exact, half)


def test_a_scatter_and_a_softmax_are_rounded_once(backend, half):
    x, ids = drawn((300, 2), half), np.arange(300) % 3
    summed = tl.einsum(
        "Y[ids[t],d] = X[t,d]", {"X": x, "ids": ids}, sizes={"ids": 3}, backend=backend
    )
    assert_rounded_once(summed, x.astype(float).reshape(100, 3, 2).sum(0), half)
    shares = tl.einsum("P[t,d] = softmax[t](X[t,d] / 16)", x[:9], backend=backend)
    powers = np.exp(x[:9].astype(float) / 16)
    assert_rounded_once(shares, powers / powers.sum(0), half)


@every_case
def test_every_kind_of_kernel_reads_and_writes_halves_itself(case, half):
    assert [type(x.plan).__name__ for x in case.kernels(half.name)] == case.families.split()
    e = case.explain(half.name)
    wide = [x.astype(float) for x in e.operation.operands]
    exact = tl.einsum(case.spec, *wide, sizes=case.sizes, backend="python", **case.options)
    assert_rounded_once(e.run("cudasim", case.rung), exact, half)


@pytest.mark.parametrize("case", [CASES[n] for n in (2, 5, 6, 8)], ids=str)
def test_halves_compile_to_float32_arithmetic(toolkit, case, half):
    for kernel in case.kernels(half.name):
        compiled = compile_kernel(kernel, (7, 5))
        assert not compiled.spills
        assert not re.findall(r"\.f64|(?:add|mul|fma)\S*\.b?f16", compiled.ptx)


@pytest.mark.parametrize("terms", [3, 12])
def test_borders_are_never_added_to_a_half(monkeypatch, half, terms):
    monkeypatch.setattr("tensorlab.codegen.cuda.launches.PEELING_PAYS_FROM", 0)
    x, w = drawn((30, terms), half), drawn((3, terms, 16), half)
    exact = tl.einsum("i c, k c f -> (i+k) f", x.astype(float), w.astype(float))
    assert_rounded_once(
        tl.explain("i c, k c f -> (i+k) f", x, w).run("cudasim", "tuned"), exact, half
    )


def test_what_decides_the_dtype(bfloat16):
    x = drawn(4, bfloat16)
    for other in "bool", "int8", "float16", "float32", "float64":
        assert tl.einsum("i,i->i", x, x.astype(other)).dtype == (x * x.astype(other)).dtype
    assert tl.einsum("i,i->i", x, x, dtype="float32").dtype == "float32"
    assert tl.einsum("i,i->i", *[x.astype("f4")] * 2, dtype=bfloat16).dtype == bfloat16
    assert tl.einsum("Y[i] = X[i] / s", x, 0.5).dtype == bfloat16
    assert tl.einsum("Y[] = argmax[i](X[i])", x) == x.argmax()
    assert np.shares_memory(tl.einsum("i->i", x), x)
    for out in np.empty(4, bfloat16), np.empty(4, "f4"):
        assert_rounded_once(tl.einsum("i,i->i", x, x, out=out), x.astype(float) ** 2, out.dtype)
    for refused in (
        lambda: tl.tensor(x),
        lambda: tl.einsum("i->", tl.tensor(x.astype("f4")), dtype=bfloat16),
    ):
        with pytest.raises(tl.TensorlabError, match="bfloat16"):
            refused()


def test_a_picture_shows_the_rounded_result(bfloat16):
    e = tl.explain("i,i->", np.array([255, 2], bfloat16), np.array([3, 1], bfloat16))
    assert (e.dtype, e.run()) == (bfloat16, 768)
    assert_rounded_once(e.grad(1).run(), np.array([255, 2]), bfloat16)
    assert "768" in e._repr_html_()
    assert "from_bfloat16(A[" in e.code("cuda")


def test_the_gradient_of_a_maximum_finds_a_winner_that_was_rounded(peer):
    torch = peer("torch")
    x, y = (torch.tensor(n, dtype=torch.bfloat16, requires_grad=True) for n in ([255, 2], [3, 1]))
    tl.einsum("i,i->", x, y, reduce="max").backward()
    assert (x.grad.tolist(), y.grad.tolist()) == ([3, 0], [255, 0])


def test_bfloat16_on_a_gpu_is_told_by_its_owner(peer, bfloat16):
    class Owner:
        dtype = bfloat16

        def __init__(self):
            self.__cuda_array_interface__ = {"shape": (8,), "typestr": "<V2", "data": (256, False)}

    e = tl.explain("i,i->i", Owner(), Owner())
    assert e.code("cuda").count("def kernel") == 1
    assert (e.dtype, as_operand(Owner()).dtype) == (bfloat16, bfloat16)
    x = peer("jax.numpy").arange(8, dtype="bfloat16")
    assert_rounded_once(tl.einsum("i,i->", x, x), np.array(140), bfloat16)


def test_jax_shows_where_its_bfloat16_lies_on_a_gpu(peer, bfloat16, monkeypatch):
    on_gpu = Mock(["devices", "block_until_ready"], shape=(2, 4), dtype=bfloat16)
    on_gpu.devices.return_value = {Mock(platform="gpu")}
    on_gpu.block_until_ready().unsafe_buffer_pointer.return_value = 512
    monkeypatch.setattr(peer("jax"), "Array", type(on_gpu))
    seen = as_operand(on_gpu)
    assert (seen.address, seen.dtype, seen.stored.strides) == (512, bfloat16, (8, 2))


@pytest.mark.parametrize("spec", ["ij,jk->ik", "ij,jk,kl->il", "ij,ji->i"])
def test_pytorch_on_a_gpu(gpu, peer, half, spec):
    torch, count = peer("torch"), spec.count(",") + 1
    exact = [
        torch.tensor(drawn((72, 72), float, n) // 16, requires_grad=True) for n in range(count)
    ]
    ours = [x.detach().to("cuda", getattr(torch, half.name)).requires_grad_() for x in exact]
    found, expected = tl.einsum(spec, *ours), torch.einsum(spec, *exact)
    for result in found, expected:
        result.sum().backward()
    for x, y in (found, expected), (ours[0].grad, exact[0].grad):
        assert x.dtype == ours[0].dtype
        torch.testing.assert_close(x.cpu(), y.to(x.dtype))
