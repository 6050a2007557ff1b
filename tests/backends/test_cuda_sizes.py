"""A kernel that was compiled for one size serves others, with the same results."""

import random
from dataclasses import replace
from itertools import accumulate

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import tensorlab as tl
from benchmarks.gpu_sizes import job_for, variants
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.codegen.cuda.launches import ACCURATE_TERMS
from tensorlab.common.syntax import parse_python
from tensorlab.runtime.cuda.compiler import compile_kernel
from tensorlab.runtime.cuda.habits import habits_of
from tensorlab.runtime.cuda.parameters import divmod_by, parameters, reciprocal
from tensorlab.runtime.cuda.preparing import prepared
from tensorlab.runtime.plan_cache import cached
from tensorlab.runtime.templates import NO_LIMIT, Template
from tests.backends.faults import faults
from tests.backends.test_gpu_fusion import CAUSAL, normal, softmax
from tests.oracle import contractions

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
    assert counts[0] == 1 < counts[1] == counts[-1]
    assert "in chunks" in tl.explain("P[i,j] = softmax[j](X[i,j])", x).code("cuda")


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


def compiled_for(jobs):
    """The sources that have been compiled, after each of the jobs."""
    cached.cache_clear()
    calls = ({parameters(x.kernel.source, x.opened).source for x in variants(job)} for job in jobs)
    return list(accumulate(calls, set.union))


@pytest.mark.parametrize(
    ("spec", "shapes", "options"),
    [
        ("bqhd,bkhd->bhqk", lambda t: [(8, t, 16, 64)] * 2, {}),
        ("bhqk,bkhd->bqhd", lambda t: [(8, 16, t, t), (8, t, 16, 64)], {"library": "torch"}),
        ("bti,oi->bto", lambda t: [(8, t, 512), (512, 512)], {"dtype": "float16", "rung": "mma"}),
        ("btd->bdt", lambda t: [(8, t, 512)], {}),
        ("b t d -> (b t) d", lambda t: [(6, t, 64)], {}),
        ("bt,bt->", lambda t: [(2 + t % 7, 100 * t)] * 2, {}),
        ("Y[c,t] = X[c,2*t+k] * W[c,k]", lambda t: [(512, 2 * t + 1), (512, 3)], {}),
        (CAUSAL, lambda t: [(8, t, 32)] * 3, {"library": "torch", "dtype": "float16"}),
    ],
)
def test_two_lengths_compile_all_that_any_length_needs(spec, shapes, options):
    compiled = compiled_for(job_for(spec, shapes(t), **options) for t in LENGTHS)
    assert compiled[1] == compiled[-1]


@pytest.mark.parametrize(
    ("spec", "shapes"),
    [("bqhd,bkhd->bhqk", lambda t: [(8, t, 16, 64)] * 2), ("bqk->b", lambda t: [(128, t, t)])],
)
def test_a_kernel_for_all_lengths_neither_spills_nor_divides(toolkit, spec, shapes):
    cached.cache_clear()
    first = tl.explain(spec, *shapes(LENGTHS[0]), dtype="float32").code("cuda")
    (own, *_), (general, *_) = (variants(job_for(spec, shapes(t))) for t in LENGTHS[:2])
    assert general.opened and not own.opened
    assert tl.explain(spec, *shapes(LENGTHS[0]), dtype="float32").code("cuda") == first
    compiled = compile_kernel(general.kernel, (9, 0), general.opened)
    assert not compiled.spills and "div." not in compiled.ptx and ".f64" not in compiled.ptx


def test_kernels_that_would_be_much_slower_are_not_kept():
    """With 256 threads for each row of 20 terms, most would have nothing to do."""
    cached.cache_clear()
    *_, (long,), (short,) = (variants(job_for("bt->b", [(10**6, t)])) for t in (4000, 4001, 20))
    assert short.kernel.plan.lanes < 20 < long.kernel.plan.lanes


def test_kept_choices_store_no_huge_tensor_and_round_no_long_sum():
    def planned(spec, shapes, lengths):
        cached.cache_clear()
        jobs = [job_for(spec, shapes(t), "float16", "torch") for t in lengths]
        habits_of(jobs[0]).note(jobs[0])
        return [kernels(prepared(habits_of(job).advised(job))) for job in jobs][-1]

    attention = planned(CAUSAL, lambda t: [(8, t, 64)] * 3, [300, 301, 30_001])
    assert max(x.size for kernel in attention for x in kernel.buffers) == 8 * 30_001 * 64
    sums = planned("bt->b", lambda t: [(2**21, t)], [300, 301, 10**7 + 1])
    assert max(kernel.plan.terms_per_total for kernel in sums) <= ACCURATE_TERMS


@settings(max_examples=5)
@given(contractions(most=1500, dtypes=("float32", "float16")), st.randoms())
def test_choices_for_other_sizes_are_right_and_safe(peer, problem, rng):
    spec, arrays = problem
    labels, changing = spec.split("->")[0].split(","), rng.sample("abc", rng.randint(1, 2))
    rung = "mma" if arrays[0].dtype == "float16" and not {*"gh"} & {*spec} else "tuned"
    peer("numba_cuda")
    with peer("tests.backends.stand_in").installed():
        for _ in range(3):
            new = {label: rng.choice([2, 3, 8, 12, 16]) for label in changing}
            for n, (own, x) in enumerate(zip(labels, arrays, strict=True)):
                arrays[n] = np.resize(x, list(map(new.get, own, x.shape)))
            e = tl.explain(spec, *arrays)
            np.testing.assert_array_equal(e.run("cuda", rung), np.einsum(spec, *arrays))
        job = replace(e.operation.job, rung=rung)
        for kernel in kernels(prepared(habits_of(job).advised(job))):
            assert faults(kernel, {kernel.plan.blocks - 1}) == set()


def test_attention_in_tiles_longer_than_its_sequence(stand_in, monkeypatch):
    monkeypatch.setattr("tensorlab.codegen.cuda.grouping.UNAFFORDABLE", 1 << 20)
    for length in 9, 11, 3, 37:
        q, k, v = normal(*[(1, length, 8)] * 3)
        weights = softmax(np.where(np.tri(length), q[0] @ k[0].T / 8**0.5, -np.inf))
        e = tl.explain(CAUSAL, q, k, v)
        np.testing.assert_allclose(e.run("cuda")[0], weights @ v[0])
    assert "running one" in " ".join(e.code("cuda").replace("#", "").split())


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
