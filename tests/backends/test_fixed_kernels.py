"""Fixed point gives the same bits on every backend, every CUDA kernel and any number of threads."""

from dataclasses import replace

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.fixed import DATA, WEIGHTS, Format, einsum, quantize
from tensorlab.runtime import registry
from tensorlab.runtime.cpu import compiler
from tensorlab.runtime.cuda.compiler import compile_kernel
from tensorlab.runtime.plan_cache import cached
from tests.backends.faults import faults
from tests.fixed import exact

NOISY = {"result": Format(12, 3), "shift": 1, "rounding": "stochastic", "seed": 2**62 + 5}
WRAPPING = {"result": Format(9, 4, "wrap"), "rounding": "truncate"}
NARROW = {"result": Format(12, 3), "accumulator": Format(13, 4)}  # it saturates along the way
CASES = {  # by the family of the tuned CUDA kernel
    "Contraction": ("ij,jk->ik", [(13, 21), (21, 18)], NOISY),
    "Reduction": ("ij,j->i", [(5, 131), (131,)], NOISY),
    "Transpose": ("ij->ji", [(53, 21)], NOISY),
    "Cells wrapping": ("bij,bjk->bik", [(7, 3, 3), (7, 3, 3)], WRAPPING),
    "Cells in order": ("abc,cdb->ad", [(13, 5, 14), (14, 12, 5)], NARROW),
    "Cells shifting": ("ij,j->i", [(9, 7), (7,)], NARROW | {"rounding": "floor"}),
    "Cells in one long sum": ("ij,ji->", [(27, 37), (37, 27)], NARROW),
}
every_case = pytest.mark.parametrize("case", CASES)


def problem(case):
    spec, shapes, options = CASES[case]
    rng = np.random.default_rng(0)
    pairs = zip(shapes, (DATA, WEIGHTS), strict=False)
    operands = [exact.random_fixed(rng, shape, fmt) for shape, fmt in pairs]
    return spec, [tl.fixed.Fixed(q.raw.copy(), q.format) for q in operands], options


def explained(case):
    spec, operands, options = problem(case)
    return tl.explain(einsum(spec, *operands, backend="python", **options))


@every_case
def test_every_backend_agrees_with_exact_arithmetic(backend, case):
    spec, operands, options = problem(case)
    raw, peak = exact.einsum(spec, *operands, **options)
    y = einsum(spec, *operands, backend=backend, **options)
    assert (y.raw.tolist(), y.peak) == (raw.tolist(), peak)
    rung = "tuned" if backend.startswith("cuda") else None
    np.testing.assert_array_equal(tl.explain(y).run(backend, rung), raw, strict=True)


@pytest.mark.parametrize("accumulator", [None, Format(11, 3)])
def test_terms_that_scatter_keep_their_order_and_their_noise(backend, accumulator):
    rng = np.random.default_rng(0)
    a, b = exact.random_fixed(rng, (9,), DATA), exact.random_fixed(rng, (6,), WEIGHTS)
    terms = [((2 * i + k,), [(a, i), (b, k)]) for i in range(9) for k in range(6)]
    raw, _ = exact.solve(terms, (22,), accumulator=accumulator, **NOISY)
    old = exact.random_fixed(rng, (22,), Format(9, 3))
    wanted = [exact.fit(int(x), old.format) for x in old.raw + raw]
    einsum("i,k->2*i+k", a, b, accumulator=accumulator, add_to=old, backend=backend, **NOISY)
    assert old.raw.tolist() == tl.explain(old).run(backend).tolist() == wanted


@pytest.mark.parametrize("adding", [False, True])
def test_the_explanation_shows_the_source_that_ran(monkeypatch, backend, adding):
    module, ran = registry.backend(backend), []
    build = module.build
    monkeypatch.setattr(module, "build", lambda job: ran.append(module.source(job)) or build(job))
    cached.cache_clear()
    spec, (a, b), options = problem("Contraction")
    old = quantize(np.ones((18, 13)), options["result"]).T if adding else None
    e = tl.explain(einsum(spec, a, b[::-1], backend=backend, add_to=old, **options))
    assert ran == [e.code(backend)]
    assert e.operation.plan is e.fixed.call.planned.plan


def test_another_shift_or_seed_compiles_nothing():
    spec, operands, options = problem("Contraction")
    einsum(spec, *operands, backend="cpu", **options)
    before = compiler.compile_kernel.cache_info()
    options = options | {"shift": 3, "seed": 7}
    y = einsum(spec, *operands, backend="cpu", **options)
    assert compiler.compile_kernel.cache_info() == before
    assert y.raw.tolist() == exact.einsum(spec, *operands, **options)[0].tolist()


@every_case
def test_cuda_kernels_are_race_free_and_compile_without_floats(toolkit, case):
    e = explained(case)
    written = kernels(e.operation.job)
    assert type(written[0].plan).__name__ == case.split()[0]
    for kernel in written:
        assert faults(kernel) == set()
        compiled = compile_kernel(kernel, (9, 0))
        assert compiled.cubin.startswith(b"\x7fELF")
        assert ".f64" not in compiled.ptx and ".f32" not in compiled.ptx


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_any_number_of_threads_gives_the_same_bits(monkeypatch, threads):
    monkeypatch.setenv("TENSORLAB_THREADS", str(threads))
    cached.cache_clear()
    rng, whole = np.random.default_rng(0), Format(9, 0)
    a, b = exact.random_fixed(rng, (400, 70), DATA), exact.random_fixed(rng, (70, 500), WEIGHTS)
    y = einsum("ij,jk->ik", a, b, backend="cpu", **NOISY)
    halved = a.values @ b.values / 2  # exact in float64
    wanted = quantize(halved, NOISY["result"], "stochastic", NOISY["seed"]).raw
    np.testing.assert_array_equal(y.raw, wanted)
    np.testing.assert_array_equal(tl.explain(y).run("cpu"), wanted)

    long, total = exact.random_fixed(rng, (600, 500), whole), 0
    for term in long.raw.ravel().tolist():
        total = max(-(2**13), min(total + term, 2**13 - 1))
    narrow = replace(whole, bits=14)
    assert einsum("ij->", long, result=narrow, accumulator=narrow, backend="cpu").raw == total
