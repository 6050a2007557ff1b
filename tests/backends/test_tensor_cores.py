"""The mma rung: its model of a warp, its kernels and its picture."""

import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.codegen.cuda import fragments
from tensorlab.codegen.cuda.geometry import TensorCores, WarpTile
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.codegen.cuda.trace import trace
from tensorlab.explain.lanes import instruction, turns
from tensorlab.explain.parallelism import gpu_threads, rungs
from tensorlab.ir.dtypes import bfloat16
from tensorlab.runtime.cuda import simulator
from tensorlab.runtime.cuda.compiler import compile_kernel
from tensorlab.runtime.cuda.preparing import prepared
from tests.backends.faults import faults
from tests.oracle import contractions

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
LARGEST, SHALLOW = WarpTile((2, 2), (64, 64), 32), WarpTile((1, 2), (32, 16), 16)
# The last field is what the source must hold: how each factor is copied, and the store.
CASES = [
    ("ij,jk->ik", {"i": 130, "j": 104, "k": 24}, "bfloat16", LARGEST, "16 16 trans copy4"),
    ("ji,kj->ik", {"i": 40, "j": 72, "k": 34}, "float16", SHALLOW, "16 16 trans copy2"),
    ("ij,kj->ki", {"i": 19, "j": 20, "k": 5}, "bfloat16", "mma", "8 8"),
    ("ij,jk->ik", {"i": 3, "j": 70, "k": 7}, "float16", "mma", "4 trans"),
    ("bqhd,bkhd->bhqk", {"b": 2, "q": 5, "h": 2, "d": 13, "k": 18}, "bfloat16", "mma", "copy2"),
    ("adb,cd->cba", {"a": 6, "b": 8, "c": 5, "d": 24}, "float16", "mma", "16 16 trans"),
    ("dac,bcd->ba", {"a": 9, "b": 6, "c": 8, "d": 12}, "bfloat16", "mma", "8"),
    (
        "(o+k) c, k c f -> o f",
        {"o": 21, "k": 3, "c": 8, "f": 8},
        "float16",
        "mma",
        "16 16 trans copy4",
    ),
    ("ij,jk->ik", {"i": 3, "j": 1100, "k": 4}, "bfloat16", "mma", "8 8 trans copy2"),
    ("ij,jk->ik", {"i": 20, "j": 44, "k": 18}, "float32", "tf32", "16 4 copy2"),
]
every_case = pytest.mark.parametrize(("spec", "sizes", "dtype", "rung", "holds"), CASES)


def explained(spec, sizes, dtype):
    """Whole numbers, so that every order of a sum gives the same bits."""
    rng, dtype = np.random.default_rng(0), bfloat16() if dtype == "bfloat16" else dtype
    shapes = [x.shape for x in tl.explain(spec, sizes=sizes).operands]
    return tl.explain(spec, *(rng.integers(-9, 10, x).astype(dtype) for x in shapes), sizes=sizes)


def written(e, rung="mma"):
    return kernels(prepared(replace(e.operation.job, rung=rung)))


def assert_right(found, spec, e):
    wide = (x.astype(float) for x in e.operation.operands)
    exact = tl.einsum(
        spec, *wide, sizes=e.operation.options.sizes, backend="cpu" if e.flops > 1e7 else "python"
    )
    assert found.dtype == e.operation.operands[0].dtype
    np.testing.assert_array_equal(
        found.astype("f4"), exact.astype("f4").astype(found.dtype).astype("f4")
    )


def layout(threads, values):
    """As CuTe writes one: sizes and strides, fastest first, of the lane and then of the value."""

    def offsets(modes):
        sizes, strides = zip(*modes, strict=True)
        return np.dot(strides, np.unravel_index(np.arange(np.prod(sizes)), sizes, order="F"))

    return offsets(threads)[:, None] + offsets(values)


# From CUTLASS's mma_traits_sm80.hpp. They count down the 16 rows, or B's 8 columns, first.
TOTALS = layout([(4, 32), (8, 1)], [(2, 16), (2, 8)])
FACTORS = {
    2: (
        layout([(4, 32), (8, 1)], [(2, 16), (2, 8), (2, 128)]),
        layout([(4, 16), (8, 1)], [(2, 8), (2, 64)]),
    ),
    1: (layout([(4, 16), (8, 1)], [(2, 8), (2, 64)]), layout([(4, 8), (8, 1)], [(2, 32)])),
}


@pytest.mark.parametrize("kind", ["float16", "bfloat16", "tf32"])
def test_the_model_of_mma_has_the_layouts_of_cutlass(kind):
    dtype = {"float16": np.dtype("f2"), "bfloat16": bfloat16(), "tf32": np.dtype("f4")}[kind]
    packed, rng = 4 // dtype.itemsize, np.random.default_rng(1)
    a, b, c = (rng.integers(-9, 10, x) for x in [(16, 8 * packed), (8, 8 * packed), (16, 8)])
    left, right = (
        np.ascontiguousarray(x.ravel("F")[cells], dtype).view("u4")
        for x, cells in zip((a, b), FACTORS[packed], strict=True)
    )
    found = fragments.mma(kind, left, right, c.ravel("F")[TOTALS].astype("f4"))
    np.testing.assert_array_equal(found, (c + a @ b.T).ravel("F")[TOTALS])


@pytest.mark.parametrize(
    ("transposed", "cells"),
    [
        (False, layout([(32, 2)], [(2, 1), (4, 64)])),
        (True, layout([(4, 16), (8, 1)], [(2, 8), (4, 64)])),
    ],
)
def test_the_model_of_ldmatrix_has_the_layouts_of_cutlass(transposed, cells):
    """Those of copy_traits_sm75.hpp, counted in cells of 16 bits."""
    found = fragments.ldmatrix(np.arange(256, dtype="u2").reshape(32, 8), transposed)
    np.testing.assert_array_equal(np.ascontiguousarray(found).view("u2"), cells)


@every_case
def test_simulated_and_traced(spec, sizes, dtype, rung, holds):
    e = explained(spec, sizes, dtype)
    kernel = written(e, rung)[0]
    used = re.findall(r"(?<=cp_async)\d+|trans(?=\()|copy\d", kernel.source)
    assert (type(kernel.plan), used) == (TensorCores, holds.split())
    assert_right(e.run("cudasim", rung), spec, e)
    assert faults(kernel, {kernel.plan.blocks - 1}) == set()


@settings(max_examples=25)
@given(contractions((2, 3, 4, 8, 10, 16), most=5_000), st.sampled_from(["f2", "f4"]), st.booleans())
def test_random_contractions(contraction, dtype, backward):
    spec, arrays = contraction
    e = tl.explain(
        spec,
        *(np.flip(x.astype(dtype), 0) if backward else x.astype(dtype) for x in arrays),
        optimize=False,
    )
    if "mma" in rungs(e.operation):
        assert_right(e.run("cudasim", "tf32"), spec, e)


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("wait_group(1)", "wait_group(2)", "unsynchronised shared memory"),
        ("commit_group()", "pass", "unsynchronised shared memory"),
        ("cuda.syncthreads()", "pass", "unsynchronised shared memory"),
        ("place, A, ", "place, A, 4 + ", "misaligned vector"),
        ("left_tile, place)", "left_tile, place + 4)", "misaligned vector"),
    ],
)
def test_the_model_is_strict(old, new, fault):
    e = explained("ij,jk->ik", {"i": 32, "j": 64, "k": 32}, "float16")
    (kernel,) = written(e, SHALLOW)
    kernel, result = replace(kernel, source=kernel.source.replace(old, new)), np.zeros(1024, "f2")
    assert fault in faults(kernel)
    arrays = *(x.ravel() for x in e.operation.operands), result
    if "misaligned" in fault:
        with pytest.raises(IndexError, match="misaligned"):
            simulator.simulate(kernel, *arrays)
    else:
        simulator.simulate(kernel, *arrays)
        assert np.isnan(result).any()


def test_four_lanes_store_a_whole_sector_of_halves():
    e = explained("ij,jk->ik", {"i": 32, "j": 16, "k": 64}, "float16")
    view = gpu_threads(e.operation, "mma")
    touches = trace(view.kernel, 0, range(view.threads))
    stores = [(x, x.address + n) for x in touches if x.memory.place == 2 for n in range(x.width)]
    sectors = Counter((x.thread // 32, x.turns, cell // 16) for x, cell in stores)
    assert set(sectors.values()) == {16}
    assert all(view.owner(divmod(cell, 64)) == (0, x.thread) for x, cell in stores)


def test_an_infinity_meets_no_padding():
    a, b = np.ones((3, 5), "f2"), np.ones((5, 3), "f2")
    a[1, 4], b[0, 2] = np.inf, np.nan
    np.testing.assert_array_equal(tl.explain("ij,jk->ik", a, b).run("cudasim", "mma"), a @ b)


def test_an_operand_off_a_16_byte_boundary_is_not_copied_in_pieces():
    class OnGpu:
        def __init__(self, address):
            self.__cuda_array_interface__ = {
                "shape": (32, 32),
                "typestr": "<f2",
                "data": (address, False),
            }

    (kernel,) = written(tl.explain("ij,jk->ik", OnGpu(258), OnGpu(4096)))
    assert (kernel.plan.rows.copied, kernel.plan.columns.copied) == (0, 16)


def test_tf32_only_where_it_is_allowed(peer, request):
    a = np.full((2, 2), 1 + 2.0**-11 + 2.0**-20, "f4")
    e = tl.explain("ij,jk->ik", a, np.eye(2, dtype="f4"))
    with pytest.raises(tl.TensorlabError, match="ask for the rung 'tf32'"):
        e.run("cudasim", "mma")
    assert "mma_" not in e.code("cuda")
    assert (e.run("cudasim", "tf32") == 1 + 2.0**-10).all()
    with pytest.raises(tl.TensorlabError, match="this is float64"):
        tl.explain("ij,jk->ik").code("cuda", "tf32")
    matmul = peer("torch").backends.cuda.matmul
    request.addfinalizer(lambda: setattr(matmul, "allow_tf32", False))
    matmul.allow_tf32 = True
    assert (e.run("cudasim", "mma") == 1 + 2.0**-10).all()


def test_a_float32_step_between_halves_is_not_rounded():
    e = explained("ij,jk,kl->il", {"i": 20, "j": 20, "k": 20, "l": 20}, "bfloat16")
    assert [isinstance(x.plan, TensorCores) for x in written(e)] == [True, False]
    assert "mma_" not in e.code("cuda")
    assert_right(e.run("cudasim", "mma"), "ij,jk,kl->il", e)


@pytest.mark.parametrize(
    ("spec", "shapes", "dtype", "capability"),
    [
        ("ij,jk->ik", [(4096, 4096)] * 2, "float16", (7, 5)),
        ("ij,jk->ik", [(4096, 4096)] * 2, "bfloat16", (9, 0)),
        ("ij,jk->ik", [(4096, 4096)] * 2, "float32", (8, 0)),
        ("fbea,ecfd->dcba", [(68, 68, 68, 72)] * 2, "bfloat16", (8, 0)),
        ("ji,kj->ik", [(4095, 4095)] * 2, "float16", (9, 0)),
    ],
)
def test_full_size_tiles_compile_without_spills(toolkit, spec, shapes, dtype, capability):
    (kernel,) = written(tl.explain(spec, *shapes, dtype=dtype), "tf32")
    compiled = compile_kernel(kernel, capability)
    assert (kernel.plan.rows.tile, kernel.plan.columns.tile) == (128, 128)
    assert compiled.ptx.count("mma.sync.aligned") == (128 if capability < (8, 0) else 64)
    assert not compiled.spills
    assert ".f64" not in compiled.ptx


def test_bfloat16_is_refused_for_sm_75(toolkit):
    with pytest.raises(tl.TensorlabError, match="take float16, and not bfloat16"):
        compile_kernel(written(tl.explain("ij,jk->ik", dtype="bfloat16"))[0], (7, 5))


def test_pytorch_tensors_of_changing_sizes(machine, tensor):
    for size in 24, 40, 56:
        a, b = tensor(size, 48, dtype="bfloat16"), tensor(48, size + 8, dtype="bfloat16")
        found = tl.explain("ij,jk->ik", a, b).run("cuda", "mma")
        assert (found.dtype, found.tolist()) == (a.dtype, (a.float() @ b.float()).tolist())


@every_case
def test_on_a_gpu(gpu, spec, sizes, dtype, rung, holds):
    e = explained(spec, sizes, dtype)
    assert_right(e.run("cuda", rung), spec, e)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
@pytest.mark.parametrize("size", [2048, 1604, 1537])
@pytest.mark.parametrize("spec", ["ij,jk->ik", "ji,kj->ik"])
def test_large_on_a_gpu(gpu, spec, size, dtype):
    e = explained(spec, dict.fromkeys("ijk", size), dtype)
    assert_right(e.run("cuda", "tf32"), spec, e)


@pytest.mark.parametrize("case", [CASES[n] for n in (1, 2, 5, 9)], ids=lambda case: case[0])
def test_the_picture_shows_what_the_lanes_hold(monkeypatch, case):
    """The first mma of the simulated kernel has in its registers the cells that are named."""
    spec, sizes, dtype, rung, _ = case
    e, calls, mma = explained(spec, sizes, dtype), [], fragments.mma
    monkeypatch.setattr(fragments, "mma", lambda *args: calls.append(args) or mma(*args))
    e.run("cudasim", rung)
    gpu = gpu_threads(e.operation, rung)
    shown, arrays = instruction(gpu), dict(zip("AB", e.operation.operands, strict=True))
    for matrix, registers in zip((shown.left, shown.right), calls[0][1:], strict=False):
        named = [[eval(x.cell or "0", arrays) for x in lane] for lane in matrix.lanes]
        np.testing.assert_array_equal(
            np.array(named, "f4"), registers.view(arrays["A"].dtype).astype("f4")
        )
    stores = {
        touch.address + n: (block, touch.thread)
        for block in range(gpu.blocks)
        for touch in trace(gpu.kernel, block, range(gpu.threads))
        if touch.write and not touch.memory.line
        for n in range(touch.width)
    }
    cells = list(np.ndindex(e.shape))
    assert list(map(gpu.owner, cells)) == [stores[n] for n in range(len(cells))]
    last = instruction(gpu, cells[-1])
    assert f"C[{','.join(map(str, cells[-1]))}]" in [x.cell for x in last.totals.lanes[last.lane]]


@pytest.mark.parametrize(("size", "plain"), [(16, [2, 2]), (64, [8, 8]), (4096, [4, 8])])
def test_the_picture_shows_what_the_swizzle_saves(size, plain):
    gpu = gpu_threads(tl.explain("ij,jk->ik", (size, size), (size, size)).operation, "mma")
    assert gpu.summary.startswith("This is shown for float16")
    bare = replace(
        gpu.kernel, source=re.sub(r" \^ (row|column|depth)( // \d)? % \d \* 8", "", gpu.source)
    )
    for view, field in (gpu, "swizzled"), (replace(gpu, kernel=bare), "plain"):
        reads = [x for x in view.traffic() if x.shared and not x.write]
        banks = [getattr(x, field) for x in instruction(gpu).swizzles]
        assert [[n // 2 % 32 for n in x.addresses[:8]] for x in reads] == [
            [line[0] for line in x] for x in banks
        ]
        assert [x.transactions // 4 for x in reads] == list(map(turns, banks))
        assert list(map(turns, banks)) == (plain if field == "plain" else [1, 1])
    assert all(x.transactions == x.fewest for x in gpu.traffic() if x.shared)
