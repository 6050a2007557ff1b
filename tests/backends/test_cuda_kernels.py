"""Every family of CUDA kernel: simulated, checked for races, compiled, and run on any GPU."""

import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.codegen.cuda.coalescing import bank_turns
from tensorlab.codegen.cuda.geometry import Tile
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.codegen.cuda.trace import trace
from tensorlab.explain.parallelism import gpu_threads, rungs, sectors
from tensorlab.runtime.cuda.compiler import compile_kernel
from tests.backends.faults import faults
from tests.backends.kernel_cases import CASES
from tests.oracle import assert_solves, contractions, problems, values

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
every_case = pytest.mark.parametrize("case", CASES, ids=str)
tiles = st.builds(
    Tile,
    threads=st.sampled_from([(1, 32), (4, 8), (8, 4), (16, 2)]),
    each=st.tuples(*[st.sampled_from([1, 2, 4, 8, 12])] * 2),
    depth=st.sampled_from([4, 8]),
    run=st.sampled_from([4, 8, 16]),
)


@every_case
def test_on_the_simulator(case):
    assert [type(kernel.plan).__name__ for kernel in case.kernels()] == case.families.split()
    e = case.explain()
    np.testing.assert_array_equal(e.run("cudasim", case.rung), e.run("python"), strict=True)


@every_case
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16", "float64", "int8", "bool"])
def test_on_a_gpu(gpu, case, dtype):
    e = case.explain(dtype)
    np.testing.assert_array_equal(e.run("cuda", case.rung), e.run("python"), strict=True)


@every_case
def test_accesses_are_in_bounds_and_synchronised(case):
    assert [faults(kernel) for kernel in case.kernels()] == [set()] * len(case.families.split())


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("cuda.syncthreads()", "pass", "unsynchronised shared memory"),
        ("= A[", "= A[-1 + ", "negative index"),
        ("= A[", "= A[1 + ", "past the end"),
        ("B[", "B[0 * 0 if True else ", "two writers of one cell"),
    ],
)
def test_the_checker_finds_a_planted_fault(old, new, fault):
    (kernel,) = kernels(tl.explain("ij->ji", (40, 40)).operation.job)
    assert fault in faults(replace(kernel, source=kernel.source.replace(old, new)))


@every_case
@pytest.mark.parametrize("capability", [(8, 0), (9, 0)], ids=["sm_80", "sm_90"])
def test_compiles_without_spills_or_float64(toolkit, case, capability):
    for kernel in case.kernels():
        compiled = compile_kernel(kernel, capability)
        assert ".target sm_{}{}".format(*capability) in compiled.ptx
        assert "0 bytes spill stores" in compiled.report
        assert not compiled.spills
        assert not re.findall(r"\.f64", compiled.ptx)


@pytest.mark.parametrize(
    ("spec", "shapes"),
    [
        ("ij,jk->ik", [(4096, 4096)] * 2),
        ("fbea,ecfd->dcba", [(68, 68, 68, 72), (68, 68, 68, 72)]),
        ("adb,cd->cba", [(384, 384, 384), (24, 384)]),
        ("bij,bjk->bik", [(4_000_001, 3, 3)] * 2),
    ],
)
def test_full_size_tiles_compile_without_spills_or_float64(toolkit, spec, shapes):
    for kernel in kernels(tl.explain(spec, *shapes, dtype="float32").operation.job):
        for capability in (8, 0), (9, 0):
            compiled = compile_kernel(kernel, capability)
            assert not compiled.spills
            assert ".f64" not in compiled.ptx


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_remainder_does_not_come_from_a_rounded_quotient(toolkit, dtype):
    (kernel,) = kernels(tl.explain("Y[i] = X[i] % 0.1", (9,), dtype=dtype).operation.job)
    ptx = compile_kernel(kernel, (9, 0)).ptx
    assert "cvt.rmi" not in ptx and (".f64" in ptx) == (dtype == "float64")


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("sign", "expected"), [("%", np.remainder), ("//", np.floor_divide)])
def test_floats_divide_as_in_numpy_on_a_gpu(gpu, sign, expected, dtype):
    x, y = np.array([[1, -1, 1e10, 5, -5], [0.1, 0.1, 3, np.inf, np.inf]], dtype)
    found = tl.einsum(f"Z[i] = X[i] {sign} Y[i]", x, y, backend="cuda")
    np.testing.assert_array_equal(found, expected(x, y))


@settings(max_examples=60)
@given(problems(largest=7), st.one_of(st.sampled_from(["tuned", "cell"]), tiles))
def test_random_nests_on_the_simulator(problem, rung):
    e = tl.explain(problem.spec, *problem.arrays, **problem.options)
    assert_solves(e.run("cudasim", rung), problem)


@settings(max_examples=20)
@given(contractions(most=4_000), tiles)
def test_random_tiles_on_the_simulator(contraction, tile):
    spec, arrays = contraction
    e = tl.explain(spec, *arrays)
    np.testing.assert_array_equal(e.run("cudasim", tile), np.einsum(spec, *arrays))
    for kernel in kernels(replace(e.operation.job, rung=tile)):
        assert faults(kernel, {0, kernel.plan.blocks - 1}) == set()


@pytest.mark.parametrize("most", [10**4, 10**6, 10**8])
def test_random_contractions_on_a_gpu(gpu, most):
    @settings(max_examples=20)
    @given(contractions((3, 4, 8, 13, 24, 44, 64, 100, 257), most), st.one_of(st.none(), tiles))
    def check(contraction, tile):
        spec, arrays = contraction
        expected = np.einsum(spec, *arrays, optimize=True)
        np.testing.assert_array_equal(tl.explain(spec, *arrays).run("cuda", tile), expected)

    check()


@pytest.mark.parametrize("spec", ["ij->ji", "ij->i", "ij->j", "ij,ij->ij", "ij,jk->ik"])
def test_offsets_past_32_bits(spec):
    """The last block of a kernel on 2**34 cells reaches the last cell, and none beyond."""
    sizes = {"i": 2**24, "j": 2**10} | ({"k": 2**10} if "k" in spec else {})
    kernel = kernels(tl.explain(spec, sizes=sizes, dtype="float32").operation.job)[0]
    assert kernel.plan.blocks < 2**31
    touches = trace(kernel, kernel.plan.blocks - 1, [kernel.plan.threads - 1])
    assert max(t.address + t.width for t in touches if not t.memory.line) == 2**34


@every_case
def test_the_thread_map_names_the_thread_that_stores_each_cell(case):
    e = case.explain()
    view = gpu_threads(e.operation, case.rung, step=-1)
    result, stores = len(view.kernel.buffers) - 1, {}
    for block in range(view.blocks):
        for touch in trace(view.kernel, block, range(view.threads)):
            if touch.write and not touch.memory.line and touch.memory.place == result:
                cells = range(touch.address, touch.address + touch.width)
                stores |= dict.fromkeys(cells, (block, touch.thread))
    owners = [view.owner(cell) for cell in np.ndindex(e.shape)]
    assert owners == [stores.get(address) for address in range(len(owners))]


def test_the_ladder_shows_what_each_rung_gains():
    operation = tl.explain("ij,jk->ik", (2048, 2048), (2048, 2048), dtype="float32").operation
    assert rungs(operation) == ("cell", "coalesced", "shared", "registers", "tuned", "mma")

    def in_global(rung):
        traffic = gpu_threads(operation, rung).traffic()
        return {x.array: (x.transactions, x.fewest) for x in traffic if not x.shared}

    assert in_global("cell") == {"A": (32, 4), "B": (1, 1), "C": (32, 4)}
    assert in_global("coalesced") == {"A": (1, 1), "B": (4, 4), "C": (4, 4)}
    assert in_global("shared") == {"A": (4, 4), "B": (4, 4), "C": (4, 4)}
    assert in_global("tuned") == {"A": (16, 16), "B": (16, 16), "C": (16, 16)}


@pytest.mark.parametrize("rung", ["shared", "registers"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("spec", ["ij,jk->ik", "ji,kj->ik"])
def test_the_teaching_tiles_are_free_of_bank_conflicts(spec, dtype, rung):
    traffic = gpu_threads(
        tl.explain(spec, (64, 64), (64, 64), dtype=dtype).operation, rung
    ).traffic()
    assert {x.transactions - x.fewest for x in traffic if x.shared} == {0}


def test_a_transpose_is_coalesced_and_free_of_bank_conflicts():
    operation = tl.explain("ij->ji", (1024, 1024), dtype="float32").operation
    traffic = gpu_threads(operation, "tuned").traffic()
    assert [(x.shared, x.transactions) for x in traffic if not x.write] == [(False, 4), (True, 1)]
    assert all(x.transactions == x.fewest for x in traffic)
    with pytest.raises(tl.TensorlabError, match="no rung 'shared'"):
        gpu_threads(operation, "shared")


@pytest.mark.parametrize(
    ("stride", "in_sectors", "in_banks"),
    [(0, 1, 1), (1, 4, 1), (2, 8, 2), (32, 32, 32), (33, 32, 1)],
)
def test_textbook_strides(stride, in_sectors, in_banks):
    starts = [4 * stride * thread for thread in range(32)]
    assert (sectors(starts, 4)[0], bank_turns(starts, 4)[0]) == (in_sectors, in_banks)


@settings(max_examples=120)
@given(st.integers(0, 10**6))
def test_any_transpose_fits_in_shared_memory(seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.choice([2, 3, 4, 5, 11, 23, 33, 47, 90, 1001], rng.integers(2, 6)))
    dtype = np.dtype(rng.choice(["float32", "float64", "complex128"]))
    e = tl.explain(shape, range(len(shape)), rng.permutation(len(shape)), dtype=dtype)
    cells = re.findall(r"shared.array\((\d+)", e.code("cuda"))
    assert sum(map(int, cells)) * dtype.itemsize <= 48 * 1024


@pytest.mark.parametrize("where", ["cudasim", "cuda"])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_padded_convolution_is_peeled_into_tiles(request, monkeypatch, where, stride):
    if where == "cuda":
        request.getfixturevalue("gpu")
    monkeypatch.setattr("tensorlab.codegen.cuda.launches.PEELING_PAYS_FROM", 0)
    rng = np.random.default_rng(0)
    x, w = values(rng, (2, 30, 12), "float32"), values(rng, (3, 12, 16), "float32")
    forward = tl.explain(f"n, {stride}*o=+k, c; k, c, f => n, o, f", x, w)
    seed = values(rng, forward.shape, "float32")
    for e in forward, forward.grad(0, seed), forward.grad(1, seed):
        assert "left_tile" in e.code("cuda")
        result = e.run(where, "tuned")
        np.testing.assert_array_equal(result, e.run("python"), strict=True)


def test_the_simulator_refuses_what_would_take_too_long():
    with pytest.raises(tl.TensorlabError, match="too large to simulate"):
        tl.explain("ij,jk->ik", (500, 500), (500, 500)).run("cudasim")
