"""Labels that are looked up: gathers, scatters, and positions that are out of range."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

import tensorlab as tl
from tensorlab.call.options import Options
from tensorlab.call.plan import Plan, Wanted
from tensorlab.codegen.cuda.kernels import kernels
from tensorlab.codegen.job import Job, Stored
from tensorlab.ir.expression import Access, Buffer, Const, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Lookup, Loop, Nest, copying
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import Reducer
from tensorlab.runtime.arrays import as_operand
from tensorlab.runtime.cuda.compiler import compile_kernel
from tests.backends.test_reducers import of_rows

T, D, R = map(Index.of, "tdr")
TABLE, IDS = np.arange(200.0).reshape(5, 40), np.array([4, -1, 0, 2, -5, 4], np.int16)
ROWS = np.random.default_rng(0).normal(size=(6, 40))


def program(x, ids, scatter=None):
    """`Y[t,d] = X[ids[t],d]`, or with a reducer, `Y[ids[t],d] = X[t,d]` for 5 rows."""
    operand, table = Buffer("X", x.shape, x.dtype), Buffer("ids", ids.shape, ids.dtype)
    dtype = np.dtype(int) if scatter and scatter.position else x.dtype
    result = Buffer("Y", (5 if scatter else len(ids), x.shape[1]), dtype)
    written, read = (R, T) if scatter else (T, R)
    nest = Nest(
        (Loop("t", len(ids)), Loop("d", x.shape[1])),
        Access(result, (written, D)),
        Access(operand, (read, D)),
        scatter or Reducer(),
        lookups=(Lookup("r", Access(table, (T,)), 5),),
    )
    return Program((operand, table), (nest,))


def run(made, backend, *arrays):
    return Plan(made, Options(backend=backend)).run(arrays)


def test_a_look_up_picks_rows_and_is_written_as_one(backend):
    made = program(TABLE, IDS)
    assert str(made) == "Y[t,d] = X[ids[t],d]"
    np.testing.assert_array_equal(run(made, backend, TABLE, IDS[::-1]), TABLE[IDS[::-1]])


@pytest.mark.parametrize("name", ["sum", "max", "logsumexp", "argmin"])
def test_a_scatter_reduces_the_terms_that_share_a_row(backend, name):
    expected = np.zeros((5, 40))
    for row in set(IDS % 5):
        (terms,) = np.nonzero(row == IDS % 5)
        reduce = {"logsumexp": logsumexp}.get(name) or getattr(np, name)
        found = reduce(ROWS[terms], axis=0)
        expected[row] = terms[found] if name == "argmin" else found
    made = program(ROWS, IDS, Reducer(name, T if name == "argmin" else None))
    np.testing.assert_allclose(run(made, backend, ROWS, IDS), expected, atol=1e-14)


def test_a_scatter_of_halves_keeps_counting(backend):
    ones, ids = np.ones((3000, 1), np.float16), np.zeros(3000, np.uint8)
    assert run(program(ones, ids, Reducer()), backend, ones, ids)[0, 0] == 3000


def test_a_large_scatter_has_the_bits_of_adding_in_turn():
    rng = np.random.default_rng(0)
    x, ids = rng.normal(size=(300, 9000)).astype("f4"), rng.integers(5, size=300)
    expected = np.zeros((5, 9000), "f4")
    np.add.at(expected, ids, x)
    np.testing.assert_array_equal(run(program(x, ids, Reducer()), "cpu", x, ids), expected)


@pytest.mark.parametrize("bad", [np.int16(5), np.int16(-6), np.uint64(2**64 - 1)])
@pytest.mark.parametrize("scatter", [None, Reducer()])
def test_a_position_out_of_range_is_named(backend, bad, scatter):
    ids, x = np.array([0, 1, bad, 2, 3, 4], bad.dtype), ROWS if scatter else TABLE
    with pytest.raises(tl.TensorlabError, match=f"ids holds {bad}, .* size 5"):
        run(program(x, ids, scatter), backend, x, ids)


def test_positions_that_a_stage_computes_are_checked_too(backend):
    made, given = program(TABLE, IDS), Buffer("given", IDS.shape, IDS.dtype)
    first = copying(given, made.inputs[1])
    doubling = replace(first, body=op("add", first.body, first.body))
    made = Program((made.inputs[0], given), (doubling, *made.stages))
    np.testing.assert_array_equal(run(made, backend, TABLE, IDS // 3), TABLE[IDS // 3 * 2])
    with pytest.raises(tl.TensorlabError, match="ids holds 8"):
        run(made, backend, TABLE, IDS)


def test_a_position_that_no_point_reaches_is_no_error(backend):
    ids = np.array([1, 2, 3, 4, 0, 99])
    made = program(TABLE, ids)
    (nest,) = made.stages
    shifted = Lookup("r", Access(made.inputs[1], (T - 1,)), 5)
    nest = replace(nest, lookups=(shifted,), guards=(Guard(T - 1, 6), Guard(R + 1, 5)))
    nest = replace(nest, body=Access(made.inputs[0], (R + 1, D)))
    expected = TABLE[[0, 2, 3, 4, 0, 1]] * np.array([0, 1, 1, 1, 0, 1])[:, None]
    found = run(replace(made, stages=(nest,)), backend, TABLE, ids)
    np.testing.assert_array_equal(found, expected)


def test_a_quotient_that_leaves_its_axis_is_an_error(backend):
    ids = np.zeros(12, int)
    made = program(TABLE, ids)
    halved = Lookup("r", op("floor_divide", T, Const(2, ids.dtype)), 5)
    made = replace(made, stages=(replace(made.stages[0], lookups=(halved,)),))
    with pytest.raises(tl.TensorlabError, match="t // 2 holds 5"):
        run(made, backend, TABLE, ids)


def test_positions_are_whole_numbers():
    with pytest.raises(tl.TensorlabError, match=r"ids\[t\] is no position"):
        program(TABLE, IDS * 1.0).check()


@pytest.mark.parametrize("scatter", [None, Reducer(), Reducer("max")])
def test_chunks_and_batches_give_the_same(scatter, peer):
    x = ROWS if scatter else TABLE
    plan = Plan(program(x, IDS, scatter))
    lazy = plan.run([as_operand(peer("dask.array").from_array(array, 4)) for array in (x, IDS)])
    np.testing.assert_allclose(lazy.compute(), plan.run([x, IDS]))
    both = plan.batched((False, True), 2).run([x, np.stack([IDS, IDS[::-1]])])
    np.testing.assert_allclose(both, [plan.run([x, ids]) for ids in (IDS, IDS[::-1])])


def test_a_product_with_looked_up_rows_is_ordered_like_any_other():
    ids, weights = np.arange(60) % 5 - 2, np.random.default_rng(0).normal(size=(40, 30))
    made, matrix = program(TABLE, ids), Buffer("W", weights.shape, weights.dtype)
    (nest,), column = made.stages, Index.of("k")
    nest = replace(
        nest,
        loops=(*nest.loops, Loop("k", 30)),
        result=Access(Buffer("Y", (60, 30), weights.dtype), (T, column)),
        body=op("multiply", nest.body, Access(matrix, (D, column))),
    )
    plan = Plan(Program((*made.inputs, matrix), (nest,)), Options(backend="python"))
    back = plan.gradient(Wanted(0)).plan
    assert [bool(x.lookups) for x in (*plan.steps.stages, *back.steps.stages)] == [1, 0, 0, 1]
    product, expected = plan.run([TABLE, ids, weights]), np.zeros_like(TABLE)
    np.testing.assert_allclose(product, TABLE[ids] @ weights)
    np.add.at(expected, ids, product @ weights.T)
    np.testing.assert_allclose(back.run([product, ids, weights]), expected)


@pytest.mark.usefixtures("toolkit")
def test_the_gpu_kernels_compile_without_atomics():
    long_rows = np.zeros((3, 200), "f4")
    programs = [program(ROWS.astype("f4"), IDS, Reducer()), program(TABLE.astype("f4"), IDS)]
    for made in (*programs, of_rows("argmax", long_rows), of_rows("logsumexp", long_rows)):
        job = Job(made, tuple(Stored.dense(x.shape, x.dtype) for x in made.inputs))
        for kernel in kernels(job):
            compiled = compile_kernel(kernel, (9, 0))
            assert (
                not compiled.spills and ".f64" not in compiled.ptx and "atom." not in compiled.ptx
            )
