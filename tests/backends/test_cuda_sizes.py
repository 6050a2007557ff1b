"""A kernel that was compiled for one size serves others, with the same results."""

import random

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import tensorlab as tl
from benchmarks.gpu_sizes import variants
from tensorlab.common.syntax import parse_python
from tensorlab.runtime.cuda.compiler import compile_kernel
from tensorlab.runtime.cuda.parameters import divmod_by, reciprocal
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.templates import NO_LIMIT, Template

NORM = "Y[t,d] = X[t,d] / sqrt(mean[t](X[t,d]**2) + 1)"
LENGTHS = random.Random(0).sample(range(100, 2049), 12)


@pytest.mark.parametrize(
    ("spec", "shapes", "code"),
    [
        ("qhd,khd->qkh", lambda t: [(t, 2, 5), (t + 1, 2, 5)], np.einsum),
        ("btd->bdt", lambda t: [(2, t, 9)], np.einsum),
        ("bt,bt->b", lambda t: [(3, 9 * t)] * 2, np.einsum),
        (NORM, lambda t: [(t, 3)], lambda _, x: x / np.sqrt((x**2).mean(0) + 1)),
    ],
)
def test_every_size_is_right(machine, tensor, spec, shapes, code):
    for length in 19, 21, 16, 32, 13, 23, 17:
        operands = [tensor(*shape) for shape in shapes(length)]
        expected = code(spec, *(x.cpu().numpy() for x in operands))
        np.testing.assert_allclose(tl.einsum(spec, *operands, order="C").cpu(), expected, 1e-6)


def test_a_fused_kernel_serves_longer_and_shorter_rows(torch, stand_in, monkeypatch):
    monkeypatch.setattr("tensorlab.codegen.cuda.grouping.worth_fusing", lambda _: True)
    counts = []
    for length in 50, 70, 97, 19, 128:
        x = torch.randn(3, length)
        torch.testing.assert_close(tl.einsum("P[i,j] = softmax[j](X[i,j])", x), x.softmax(1))
        counts.append(len(stand_in.compiled))
    assert counts == [1, 2, 2, 2, 2]


def test_tensor_cores_serve_other_sizes_too(tensor):
    for length in 24, 40, 72:
        a, b = tensor(length, length, dtype="bfloat16"), tensor(length, 16, dtype="bfloat16")
        assert tl.explain("ij,jk->ik", a, b).run("cuda", "mma").equal(a @ b)


def test_a_program_is_not_taken_for_one_that_lacks_an_axis(stand_in):
    """Without their digits, `X[]` and `X[1]` read alike."""
    assert tl.einsum("Y = X * X", np.array(3.0), backend="cuda") == 9
    assert tl.einsum("Y = X[1] * X[1]", np.array([3.0, 4.0]), backend="cuda") == 16


def test_the_third_size_compiles_nothing(stand_in):
    counts = []
    for length in 256, 512, 777, 301:
        x = np.arange(3.0 * length).reshape(3, length)
        found = tl.einsum("Y[b,t] = X[b,t] * X[0,t] / size(t)", x, backend="cuda")
        np.testing.assert_allclose(found, x * x[0] / length)
        counts.append(len(stand_in.compiled))
    assert counts[0] < counts[1] == counts[-1]


@pytest.mark.parametrize(
    ("spec", "shapes", "most"),
    [
        ("bqhd,bkhd->bhqk", lambda t: [(8, t, 16, 64)] * 2, 4),
        ("bthd->bhtd", lambda t: [(8, t, 16, 64)], 3),
        ("bqk->bq", lambda t: [(128, t, t)], 3),
    ],
)
def test_few_kernels_serve_all_lengths_and_none_spills(toolkit, spec, shapes, most):
    cached.cache_clear()
    first = tl.explain(spec, *shapes(LENGTHS[0]), dtype="float32").code("cuda")
    used = [x for length in LENGTHS for x in variants(spec, shapes(length))]
    assert not used[0].opened and len({id(x) for x in used}) <= most
    assert tl.explain(spec, *shapes(LENGTHS[0]), dtype="float32").code("cuda") == first
    general = max(used, key=lambda x: len(x.opened))
    compiled = compile_kernel(general.kernel, (9, 0), general.opened)
    assert not compiled.spills and "div." not in compiled.ptx and ".f64" not in compiled.ptx


@given(st.integers(0, 2**32 - 1), st.integers(1, 2**32 - 1), st.integers(-1, 1))
@example(2**32 - 1, 1, 0)
@example(2**32 - 1, 2**32 - 1, 0)
@example(2**32 - 1, 2**31, -1)
def test_a_reciprocal_divides_exactly(number, divisor, beside):
    for x in number, min(max(number // divisor * divisor + beside, 0), 2**32 - 1):
        assert divmod_by(x, divisor, *reciprocal(divisor)) == divmod(x, divisor)


@pytest.mark.parametrize(
    ("compiled", "wanted", "values"),
    [
        ("A[3*i] = np.float32(-0.5)", "A[7*i] = np.float32(2)", [7, 2]),
        ("if i < 5: A[min(i, 4)] = x", "A[i] = x", [NO_LIMIT, NO_LIMIT]),
        ("A[i] = x", "if i < 5: A[i] = x", None),
        ("if i < 5: A[i] = x", "if j < 5: A[i] = x", None),
        ("if i < 5: f(x)\n else: g(x)", "if i < 5: f(x)", None),
        ("if i < 5: f(x); g(x)", "if i < 5: f(x)\n g(x)", None),
        ("if A[i] < 5: f(x)", "f(x)", None),
        ("A[3*i] = x", f"A[{2**32}*i] = x", None),
        ("a = cuda.local.array(4*2, t)", "a = cuda.local.array(4*3, t)", None),
        ("intrinsic(a, 4)", "intrinsic(a, 8)", None),
    ],
)
def test_a_kernel_stands_only_for_one_that_means_the_same(compiled, wanted, values):
    ours, theirs = (Template.of(parse_python(f"def kernel():\n {x}")) for x in (compiled, wanted))
    found = ours.values_for(theirs)
    assert (found and list(found.values())) == values
