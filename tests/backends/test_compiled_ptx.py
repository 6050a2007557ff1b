"""What the compiler really makes of each kind of kernel, launched by the cuda backend and run here.

The simulator runs a kernel as Python, so it cannot see how Numba types it, or any intrinsic.
"""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special

import tensorlab as tl
from tests.backends import test_fixed_kernels as fixed
from tests.backends import test_gpu_fusion as fusion
from tests.backends import test_tensor_cores as cores
from tests.backends.kernel_cases import CASES
from tests.backends.ptx.arithmetic import Fault
from tests.fixed import exact
from tests.oracle import DTYPES, scrambled, values

pytestmark = [
    pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning"),
    pytest.mark.usefixtures("compiling"),
]


def on_cuda(text, *operands, **options):
    return tl.einsum(text, *operands, backend="cuda", **options)


def normal(*shapes, dtype="f4"):
    return [x.astype(dtype) for x in fusion.normal(*shapes)]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_every_family_of_kernel(case):
    e = case.explain()
    np.testing.assert_array_equal(e.run("cuda", case.rung), e.run("python"), strict=True)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype(dtype):
    rng = np.random.default_rng(0)
    a, b = values(rng, (47, 36), dtype), scrambled(rng, values(rng, (36, 20), dtype))
    for spec, operands in ("ij,jk->ik", (a, b)), ("ij->ji", (a,)), ("ij->i", (a,)):
        found = on_cuda(spec, *operands, order="C")
        np.testing.assert_array_equal(found, np.einsum(spec, *operands), strict=True)


@pytest.mark.parametrize("half", ["float16", "bfloat16"])
def test_every_half_is_read_exactly_and_its_product_is_rounded_to_even(peer, half):
    peer("ml_dtypes")
    x = np.arange(2**16, dtype="u2").view(half)
    with np.errstate(all="ignore"):
        expected = (x.astype("f4") * np.float32(1.5)).astype(half)
    found = on_cuda("Y[i] = X[i] * 1.5", x)
    np.testing.assert_array_equal(found.astype("f4"), expected.astype("f4"))


@pytest.mark.parametrize("case", fixed.CASES)
def test_fixed_point(case):
    spec, operands, options = fixed.problem(case)
    found = tl.fixed.einsum(spec, *operands, backend="cuda", **options)
    raw, peak = exact.einsum(spec, *operands, **options)
    assert (found.raw.tolist(), found.peak) == (raw.tolist(), peak)


def test_look_ups_and_scatters():
    (table,), ids = normal((5, 40)), np.array([4, -1, 0, 2, -5], np.int8)
    np.testing.assert_array_equal(on_cuda("Y[t,d] = E[ids[t],d]", table, ids), table[ids])
    np.add.at(summed := np.zeros_like(table), ids, table)
    found = on_cuda("Y[ids[t],d] = E[t,d]", {"E": table, "ids": ids}, sizes={"ids": 5})
    np.testing.assert_array_equal(found, summed)
    with pytest.raises(IndexError, match=r"ids holds -6, .* size 5"):
        on_cuda("Y[t,d] = E[ids[t],d]", table, ids - 1)


@pytest.mark.parametrize("oracle", [np.argmax, special.logsumexp])
def test_reducers_with_a_state(oracle):
    (x,) = normal((6, 301))
    x[0], x[1, [7, 200]], x[2, 300], x[3, 150] = -np.inf, 9, np.inf, np.nan
    found = on_cuda(f"y[i] = {oracle.__name__}[j](X[i,j])", x)
    np.testing.assert_allclose(found, oracle(x, axis=1), rtol=1e-6)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_maths_library(dtype):
    x = np.array([1e-3, 0.7, 3, 55.5, 1e6, 3e12], dtype)
    found = on_cuda("Y[i] = sin(X[i]) + erf(X[i]) * X[i]**-0.3 + log(X[i] % 0.1 + 9)", x)
    expected = np.sin(x) + special.erf(x) * x**-0.3 + np.log(x % 0.1 + 9)
    np.testing.assert_allclose(found, expected, rtol=4 * np.finfo(dtype).eps)


def test_complex_powers():
    x, y = np.meshgrid(*[np.array([0, 1j, -0.5j, 2, -1 + 1j, 1 + 1j], "c8")] * 2)
    with np.errstate(invalid="ignore"):
        expected = x**y
    np.testing.assert_allclose(on_cuda("Z[i,j] = X[i,j] ** Y[i,j]", x, y), expected, rtol=1e-5)


def test_a_fused_norm():
    x, g = normal((9, 70), 70)
    assert tl.explain(fusion.NORM, x, g).code("cuda").count("def kernel") == 1
    expected = (x - x.mean(1)[:, None]) / np.sqrt(x.var(1)[:, None] + 1e-5) * g
    np.testing.assert_allclose(on_cuda(fusion.NORM, x, g), expected, atol=1e-5)


def test_fused_attention_with_a_mask_and_a_running_softmax():
    q, k, v = normal((1, 40, 3), (1, 40, 3), (1, 40, 2))
    with fusion.any_tile(1, chunks=True):
        assert "running" in tl.explain(fusion.CAUSAL, q, k, v).code("cuda")
        found = on_cuda(fusion.CAUSAL, q, k, v)
    weights = fusion.softmax(np.where(np.tri(40), q[0] @ k[0].T / 3**0.5, -np.inf))
    np.testing.assert_allclose(found, weights @ v, atol=1e-5)


@pytest.mark.parametrize(
    ("text", "oracle"),
    [
        ("btd->bdt", lambda x: x.swapaxes(1, 2)),
        ("Y[b,t] = X[b,t,d] * X[0,t,d] / size(t)", lambda x: (x * x[0]).sum(2) / x.shape[1]),
    ],
)
def test_sizes_as_arguments(compiling, text, oracle):
    for length in 119, 121, 123, 117:
        x = values(np.random.default_rng(0), (3, length, 40), "f4")
        np.testing.assert_allclose(on_cuda(text, x, order="C"), oracle(x), atol=1e-6)
    assert len(compiling.compiled) < 4


@pytest.mark.parametrize("spec", ["ij->ji", "ij->j", "ij,kj->ik"])
def test_offsets_past_32_bits(compiling, tmp_path, spec):
    """The rows lie far apart, in a file that is nearly all holes."""
    shape, stride = (20, 36), 2**28 + 4
    raw = np.memmap(tmp_path / "holes", np.uint8, "w+", shape=shape[0] * stride)
    memory = SimpleNamespace(bytes=raw, ptr=compiling.allocated(raw, raw.ctypes.data, raw.size))
    x = type(compiling.empty(1, "i1"))(shape, "i1", memory, (stride, 1))
    x.values[...] = values(np.random.default_rng(0), shape, "i1")
    count = spec.count(",") + 1
    found = tl.einsum(spec, *[x] * count, order="C").get()
    np.testing.assert_array_equal(found, np.einsum(spec, *[x.get()] * count))


@pytest.mark.parametrize(
    ("case", "capability"), [(7, (7, 5)), (1, (8, 0)), (2, (9, 0)), (3, (9, 0)), (9, (9, 0))]
)
def test_tensor_cores(compiling, case, capability):
    compiling.capability = capability
    spec, sizes, dtype, rung, _ = cores.CASES[case]
    e = cores.explained(spec, sizes, dtype)
    cores.assert_right(e.run("cuda", rung), spec, e)
    assert "mma.sync" in compiling.compiled[0].ptx


@pytest.mark.parametrize(
    ("old", "new", "error"),
    [
        (r"\bret;", "trap; ret;", "trap is not a known instruction"),
        (r"ld\.param\.u64", "ld.param.u32", "out of bounds"),
        (r"\.param \.u64", ".param .u32", "sizes of the kernel's parameters"),
        (r"\.shared \.align \d+", ".shared .align 8", "misaligned"),
        (r"(st\.global\S*\s+\[%rd\d+)[^\]]*", r"\1+64", "out of bounds"),
        (r"bar\.sync\s+0;", "", "race|while cp.async fills"),
        (r"wait_group \d", "wait_group 9", "while cp.async fills"),
        (r"bar\.sync", "setp.ne.u32 %odd, %tid.x, 0; @%odd bar.sync", "different barriers"),
        (r"ldmatrix", "setp.ne.u32 %odd, %tid.x, 0; @%odd ldmatrix", "part of a warp"),
        (r"x4\.trans", "x4", "not equal"),
        (r"f16\.f16\.f32", "bf16.bf16.f32", "not equal"),
    ],
)
def test_a_planted_fault_is_found(compiling, old, new, error):
    compiling.edit = lambda ptx: re.sub(old, new, ptx)
    spec, sizes, dtype, rung, _ = cores.CASES[1]
    e = cores.explained(spec, sizes, dtype)
    with pytest.raises(AssertionError if error == "not equal" else Fault, match=error):
        cores.assert_right(e.run("cuda", rung), spec, e)
