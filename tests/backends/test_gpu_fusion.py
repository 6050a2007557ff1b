"""Fused CUDA kernels: simulated against NumPy and PyTorch, checked for races, and compiled."""

import random
import re
from contextlib import contextmanager

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.call.plan import Wanted
from tensorlab.call.training import training
from tensorlab.codegen.cuda import fused, grouping
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.codegen.cuda.trace import trace
from tensorlab.codegen.job import Stored
from tensorlab.explain.parallelism import gpu_threads
from tensorlab.runtime import plan_cache
from tensorlab.runtime.cuda import simulator
from tensorlab.runtime.cuda.compiler import compile_kernel
from tensorlab.runtime.cuda.preparing import prepared
from tensorlab.transforms import passes, recompute
from tests.backends.faults import faults
from tests.programs.tiled_programs import TiledProgram

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
SMALL = (1, 2, 3), (7, 20, 33), (1, 18, 32, 41), (1, 3, 9), (2, 5, 9)


@contextmanager
def any_tile(seed, chunks=False):
    """Small programs take the routes of large ones, in tiles that are chosen by chance. Every
    kernel that is simulated is also checked for races."""
    pick, simulate, ran = random.Random(seed).choice, simulator.simulate, []

    def by_chance(schedule, changing):
        sizes = {
            x: min(n, pick([4, 16, 64])) if n > 3 else pick([1, n]) for x, n in schedule.group.loops
        }
        if loop := schedule.streamed:
            sizes[loop.label] = min(loop.size, 16 if chunks else pick([16, 32]))
        plan = fused.Fused(schedule, sizes)
        plan = plan if plan.fits else fused.best_tile(schedule)
        if plan.fits:
            vars(plan)["cycles"] = pick([0, 1, 2]) if loop else 3 if chunks else 1
        return plan

    def checked(kernel, *buffers):
        if isinstance(kernel.plan, fused.Fused):
            ran.append(kernel)
            assert faults(kernel, {kernel.plan.blocks - 1}) == set(), kernel.source
        simulate(kernel, *buffers)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulator, "RUNG", "tuned")
        patch.setattr(simulator, "simulate", checked)
        patch.setattr(grouping, "best_tile", by_chance)
        patch.setattr(grouping, "UNAFFORDABLE", 500)
        patch.setattr(recompute, "FAR", pick([500, 1 << 25]))
        patch.setattr(recompute, "OFTEN", 1)
        patch.setattr(grouping, "_pays_to_skip", lambda *_: True)
        patch.setattr(passes, "LONG", pick([0, passes.LONG]))
        try:
            yield ran
        finally:
            plan_cache.cached.cache_clear()
            grouping._fused.cache_clear()


ATTENTION = """
    P[q,k] = softmax[k](sum[d](Q[q,d] * K[k,d]) + bias[q,k])
    O[q,e] = P[q,k] * V[k,e]"""
CAUSAL = """
    S[h,q,k] = where(k <= q, sum[d](Q[h,q,d] * K[h,k,d]) / sqrt(size(d)), -inf)
    O[h,q,e] = softmax[k](S[h,q,k]) * V[h,k,e]"""
NORM = """
    C[t,d] = X[t,d] - mean[d](X[t,d])
    Y[t,d] = C[t,d] / sqrt(mean[d](C[t,d]**2) + 1e-5) * g[d]"""
SOFTMAX = "P[i,j] = softmax[j](X[i,j] * 0.3)"
LOSS = "Z[n,v] = X[n,d] * W[v,d]; loss[n] = logsumexp[v](Z[n,v]) - Z[n,y[n]]"
KERNEL_SUM = "y[i] = w[j] * exp(-sum[d]((X[i,d] - Z[j,d])**2))"
NEAREST = "near[i] = argmin[j](sum[d]((X[i,d] - Z[j,d])**2))"
FULL_SIZE = {
    "attention": (CAUSAL, [(32, 8191, 64)] * 3),
    "norm": (NORM, [(8192, 768), (768,)]),
    "softmax": (SOFTMAX, [(8192, 1000)]),
    "softmax of long rows": (SOFTMAX, [(4096, 50_257)]),
    "loss": (LOSS, [(32768, 64), (50_257, 64), np.zeros(32768, int)]),
    "kernel sum": (KERNEL_SUM, [(1_000_000,), (200_000, 3), (1_000_000, 3)]),
    "nearest": (NEAREST, [(200_000, 3), (200_000, 3)]),
}


def softmax(scores):
    with np.errstate(invalid="ignore"):
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        return weights / weights.sum(-1, keepdims=True)


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.normal(size=shape) for shape in shapes]


def full_size(name):
    text, operands = FULL_SIZE[name]
    operands = [np.broadcast_to(np.float32(0), x) if type(x) is tuple else x for x in operands]
    return tl.explain(text, *operands).operation.plan


def kernels_of(plan):
    return kernels(
        prepared(plan.job(tuple(Stored.dense(x.shape, x.dtype) for x in plan.program.inputs)))
    )


@pytest.mark.parametrize("seed", [1, 2, 1001])
def test_random_programs_in_random_tiles(peer, seed):
    program = TiledProgram(peer("torch"), seed, masks=seed >= 1000, sizes=SMALL)
    with any_tile(seed) as ran:
        program.check("cudasim")
    assert ran


def test_a_running_softmax_takes_one_pass_and_keeps_every_infinity_and_nan():
    q, k, v, bias = normal((8, 3), (41, 3), (41, 9), (8, 41))
    bias[0, :35] = bias[1] = bias[2, 5:] = -np.inf
    bias[3, 20], bias[4, 40], bias[5], bias[6] = np.inf, np.nan, 50 * np.arange(41), -1e5
    with any_tile(0, chunks=True) as ran:
        found = tl.einsum(ATTENTION, q, k, bias, v, backend="cudasim")
    (kernel,) = ran
    assert len(kernel.plan.schedule.loops) == 1 and "running" in kernel.summary
    np.testing.assert_allclose(found, softmax(q @ k.T + bias) @ v, rtol=1e-9)
    assert np.isnan(found).all(1).tolist() == [0, 1, 0, 1, 1, 0, 0, 0]


@pytest.mark.parametrize("spoilt", [False, True])
def test_chunks_behind_a_mask_are_skipped_unless_they_would_make_a_nan(spoilt):
    q, k, v = normal((1, 40, 3), (1, 40, 3), (1, 40, 2))
    v[0, 39, 0] = np.inf if spoilt else 1
    with any_tile(1, chunks=True) as ran:
        found = tl.einsum(CAUSAL, q, k, v, backend="cudasim")
    weights = softmax(np.where(np.tri(40), q[0] @ k[0].T / 3**0.5, -np.inf))
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(found[0], (weights[..., None] * v).sum(1))
    (kernel,) = ran
    rows = {x.address // 2 for x in trace(kernel, 0, range(32)) if x.memory.place == 2}
    assert max(rows) < 16


def test_a_running_logsumexp_keeps_its_infinities():
    (x,) = normal((6, 41))
    x[0, :35] = x[1] = -np.inf
    x[2, 20], x[3, 40], x[4], x[5, :20] = np.inf, np.nan, -1e5, np.inf
    with any_tile(0, chunks=True) as ran:
        found = tl.einsum("y[i] = logsumexp[j](X[i,j])", x, backend="cudasim")
    assert "running" in ran[0].summary
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(found, np.logaddexp.reduce(x, 1))


def test_a_loss_picks_its_label_from_whichever_chunk_has_it():
    (x, w), y = normal((5, 3), (41, 3)), np.array([0, 40, -1, 17, -41])
    with any_tile(0, chunks=True) as ran:
        found = tl.einsum(LOSS, x, w, y, backend="cudasim")
        assert [x.name for x in ran[0].buffers] == ["X", "W", "y", "loss"]
        with pytest.raises(IndexError, match="y holds 41"):
            tl.einsum(LOSS, x, w, y + 1, backend="cudasim")
    np.testing.assert_allclose(found, -np.log(softmax(x @ w.T)[range(5), y]))


def test_the_first_of_equal_winners_wins_across_chunks():
    x, z = normal((20, 3), (20, 3))
    z = np.tile(z, (3, 1))
    with any_tile(0, chunks=True) as ran:
        found = tl.einsum(NEAREST, x, z, backend="cudasim")
    assert ran[0].plan.chunks == 4
    np.testing.assert_array_equal(found, ((x[:, None] - z) ** 2).sum(2).argmin(1))


def test_halves_are_read_and_written_as_they_lie():
    x, g = (array.astype("f2") for array in normal((9, 70), 70))
    e, wide = tl.explain(NORM, x, g), x.astype(float)
    expected = (wide - wide.mean(1)[:, None]) / np.sqrt(wide.var(1)[:, None] + 1e-5) * g
    assert e.code("cuda").count("def kernel") == 1
    np.testing.assert_allclose(
        e.run("cudasim", "tuned"), expected.astype("f2"), rtol=1e-3, strict=True
    )


@pytest.mark.parametrize("name", FULL_SIZE)
def test_at_full_size_it_is_one_kernel_that_compiles_without_spills(toolkit, name):
    *checks, kernel = kernels_of(full_size(name))
    assert bool(checks) == (name == "attention"), "only a mask needs its operands checked"
    for capability in [(7, 5), (8, 0), (9, 0)] if name == "attention" else [(9, 0)]:
        compiled = compile_kernel(kernel, capability)
        assert not compiled.spills
        assert (".f64" in compiled.ptx) == (name == "kernel sum"), "only a very long sum is wide"


def test_a_softmax_of_a_few_long_rows_stores_no_terms(monkeypatch):
    """No block can own such a row, so each step runs alone, and computes them again."""
    launched = kernels_of(tl.explain(SOFTMAX, (4, 4_000_000), dtype="float32").operation.plan)
    assert {x.name for kernel in launched for x in kernel.buffers if x.size > 10**6} == {"X", "P"}
    monkeypatch.setattr(grouping.BlockGraph, "planned", lambda *_: None)
    (x,) = normal((2, 300))
    x[1, :200] = -np.inf
    e = tl.explain(SOFTMAX, x)
    assert e.code("cudasim", "tuned").count("np.exp(") == 2
    np.testing.assert_allclose(e.run("cudasim", "tuned"), softmax(x * 0.3))


@pytest.mark.parametrize("bits", [32, 64])
def test_the_largest_score_is_subtracted_from_a_rounded_product(toolkit, bits):
    (kernel,) = kernels_of(tl.explain(SOFTMAX, (8, 20), dtype=f"float{bits}").operation.plan)
    assert re.search(rf"(sub|add)\.rn\.f{bits}", compile_kernel(kernel, (9, 0)).ptx)


def test_no_product_merges_with_a_subtraction_in_a_later_line(toolkit):
    """The largest term less itself could be below 0, and its root a NaN."""
    text = "S[i,j] = X[i,j] * 0.3; Y[i,j] = sqrt(max[j](S[i,j]) - S[i,j])"
    (kernel,) = kernels_of(tl.explain(text, (9, 50), dtype="float32").operation.plan)
    assert not re.search(r"(fma\.rn|sub)\.f32", compile_kernel(kernel, (9, 0)).ptx)


@pytest.mark.parametrize("name", ["attention", "loss", "kernel sum"])
def test_a_backward_pass_stores_nothing_square(name):
    plan = full_size(name)
    wanted = [Wanted(n) for n, x in enumerate(plan.program.inputs) if x.dtype.kind == "f"]
    both, (gradient,) = training(plan, *wanted), plan.backward(*wanted)
    launched = [*kernels_of(both.forward), *kernels_of(both.given(gradient).plan)]
    largest = max(buffer.size for kernel in launched for buffer in kernel.buffers)
    assert largest <= 2 * max(buffer.size for buffer in plan.program.inputs)


def test_the_thread_map_names_the_thread_that_stores_each_cell():
    e = tl.explain(NORM, (700, 20), (20,))
    view, stores = gpu_threads(e.operation, "tuned"), {}
    for block in 0, view.blocks - 1:
        touches = trace(view.kernel, block, range(view.threads))
        written = (x for x in touches if x.write and not x.memory.line)
        stores |= {divmod(x.address, 20): (block, x.thread) for x in written}
    assert (699, 19) in stores and all(view.owner(cell) == stores[cell] for cell in stores)


@pytest.mark.parametrize("seed", [*range(20), *range(1000, 1010)])
def test_random_programs_on_a_gpu(gpu, peer, seed):
    TiledProgram(peer("torch"), seed, masks=seed >= 1000).check("cuda")


@pytest.mark.parametrize("name", FULL_SIZE)
def test_fusion_changes_nothing_on_a_gpu(gpu, name):
    text, shapes = FULL_SIZE[name]
    rng = np.random.default_rng(0)
    operands = [
        rng.normal(size=np.minimum(x, 3001)).astype("f4") if type(x) is tuple else x[:3001]
        for x in shapes
    ]
    found, expected = (tl.einsum(text, *operands, backend=x) for x in ("cuda", "cpu"))
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-4)
