"""Matrix products go to cuBLAS, through the operands' own library, where that is faster."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

import tensorlab as tl
from tensorlab.codegen.cuda import cublas
from tensorlab.runtime.cuda import backend
from tests.oracle import contractions

CUBE = (4096, 4096)


@pytest.fixture
def always(monkeypatch):
    """As at large sizes, cuBLAS pays whatever must be copied for it."""
    monkeypatch.setattr(cublas, "OWN_FLOPS", 1)
    monkeypatch.setattr("tensorlab.codegen.cuda.tiles.worth_tiling", lambda x: x.rows and x.columns)


def steps(spec, *shapes, dtype="float32", rung=None, **lying):
    job = tl.explain(spec, *shapes, dtype=dtype).operation.job
    operands = (x._replace(**{"on_gpu": True, "library": "torch", **lying}) for x in job.operands)
    source = backend.source(replace(job, operands=tuple(operands), rung=rung))
    return " ".join(x[4:].partition("(")[0] for x in source.splitlines() if x.startswith("def "))


def test_cublas_is_chosen_only_where_it_pays():
    assert steps("ij,kj->ik", CUBE, CUBE) == steps("bij,jk->bik", (8, *CUBE), CUBE) == "product"
    assert steps("ij,kj->ki", CUBE, CUBE, dtype="float16") == "product"
    assert steps("ij,jk->ik", CUBE, CUBE, library=None) == "kernel"
    assert steps("ij,jk->ik", CUBE, CUBE, rung="tuned") == "kernel"
    assert steps("ij,jk->ik", CUBE, CUBE, dtype="int32") == "kernel"
    assert steps("bij,bjk->bik", *[(150_000, 16, 16)] * 2, dtype="bfloat16") == "kernel"
    assert steps("adb,cd->cba", (384, 384, 384), (24, 384), dtype="bfloat16") == "kernel"
    permuted = "adb,cd->cba", (384, 384, 384), (256, 384)
    assert steps(*permuted) == "kernel"
    assert steps(*permuted, tf32=True) == steps(*permuted, dtype="bfloat16") == "kernel product"


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64", "complex64"])
def test_each_dtype(torch, tensor, always, dtype):
    q, k = tensor(2, 5, 3, 4, dtype=dtype), tensor(2, 6, 3, 4, dtype=dtype)
    assert "torch.bmm" in tl.explain("bqhd,bkhd->bqkh", q, k).code("cuda")
    ours, theirs = (einsum("bqhd,bkhd->bqkh", q, k) for einsum in (tl.einsum, torch.einsum))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
@pytest.mark.parametrize("library", ["torch", "cupy"])
def test_random_contractions(torch, stand_in, always, library):
    @settings(max_examples=15)
    @given(contractions((1, 2, 3, 5), most=300))
    def check(contraction):
        spec, arrays = contraction
        operands = [
            torch.tensor(x.copy()) if library == "torch" else stand_in.array(x) for x in arrays
        ]
        stand_in.products.clear()
        result = tl.einsum(spec, *operands)
        found = result.numpy() if library == "torch" else result.get()
        np.testing.assert_array_equal(found, np.einsum(spec, *arrays))
        shown = tl.explain(spec, *operands).code("cuda")
        assert shown.count("def product") == len(stand_in.products)

    check()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_views_windows_and_sums_that_go_on(torch, tensor, always, dtype):
    x, w, r = tensor(9, 12, dtype=dtype), tensor(3, 4, dtype=dtype), tensor(4, 4, dtype=dtype)
    for a in x[1:5, 2:5], x[::2, ::4][:4], x[0, :3].expand(4, 3), x.T[:4, 3:6]:
        assert torch.equal(tl.einsum("ij,jk->ik", a, w), a @ w)
        text = "Y[i,k] = R[i,k] + A[i,j] * W[j,k]"
        assert torch.equal(tl.einsum(text, r, a, w, fuse=False), r + a @ w)
    assert torch.equal(tl.einsum("(i+j), j k -> i k", x[0], w), x[0].unfold(0, 3, 1) @ w)
    assert torch.equal(tl.einsum("Y[i,k] = X[i,j+9] * W[j,k]", x, w), x[:, 9:] @ w)


def test_halves_are_summed_in_float32_and_the_settings_are_put_back(torch, stand_in, monkeypatch):
    matmul, during = torch.backends.cuda.matmul, []
    monkeypatch.setattr(
        torch, "mm", lambda *_, out: during.append(matmul.allow_bf16_reduced_precision_reduction)
    )
    tl.einsum("ij,jk->ik", *[torch.ones(16, 16, dtype=torch.bfloat16)] * 2)
    assert during == [False] and matmul.allow_bf16_reduced_precision_reduction


@pytest.mark.parametrize("spec", ["ij,jk,kl->il", "bij,bjk,bkl->bil"])
def test_the_first_of_a_chain_of_float16_products_takes_halves(torch, tensor, always, spec):
    batch = (2,) * spec.startswith("b")
    operands = [tensor(*batch, *x, dtype="float16") for x in [(3, 40), (40, 4), (4, 40)]]
    code = tl.explain(spec, *operands).code("cuda")
    assert code.count("out_dtype=torch.float32") == 1
    expected = torch.einsum(spec, *(x.double() for x in operands)).half()
    torch.testing.assert_close(tl.einsum(spec, *operands), expected, rtol=0, atol=0)


def test_a_float16_intermediate_cannot_overflow(torch, tensor, always):
    big = torch.full_like(tensor(4, 4, dtype="float16"), 256)
    text = "T[i,k] = A[i,j] * B[j,k]\nY[i,l] = T[i,k] * C[k,l]"
    assert (tl.einsum(text, big, big, 1 / big, fuse=False) == 4096).all()
    assert (tl.einsum("Y[i,k] = A[i,j]**2 * B[j,k]", big, 1 / big) == 1024).all()


def test_tf32_is_used_on_a_gpu_only_if_it_is_allowed(gpu, torch, monkeypatch):
    a = torch.full((512, 512), 1 + 2**-14, device="cuda")  # which TF32 rounds to 1
    b = torch.eye(512, device="cuda")
    assert torch.equal(tl.einsum("ij,jk->ik", a, b), a)
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    assert torch.equal(tl.einsum("ij,jk->ik", a, b), a @ b)
