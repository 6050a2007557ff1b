"""Reducers whose state is a tuple, and programs with several results, on every backend."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import logsumexp

from tensorlab.call.options import Options
from tensorlab.call.plan import Plan
from tensorlab.codegen.job import Job, Stored
from tensorlab.ir.expression import Access, Buffer, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Loop, Nest
from tensorlab.ir.program import Program
from tensorlab.ir.reducer import Reducer
from tensorlab.runtime.arrays import as_operand
from tensorlab.runtime.runner import Runner
from tensorlab.transforms.tiling import split_sum

ORACLES = {"argmax": np.argmax, "argmin": np.argmin, "logsumexp": logsumexp}
I, J = Index.of("i"), Index.of("j")  # noqa: E741


def of_rows(name, x):
    rows, columns = x.shape
    finds = name.startswith("arg")
    operand = Buffer("X", x.shape, x.dtype)
    cell = Access(Buffer("R", (rows,), np.dtype(np.int64) if finds else x.dtype), (I,))
    loops, reducer = (Loop("i", rows), Loop("j", columns)), Reducer(name, J if finds else None)
    return Program((operand,), (Nest(loops, cell, Access(operand, (I, J)), reducer),))


def awkward(columns):
    """Ties everywhere, and rows with infinities and NaNs."""
    x = np.random.default_rng(0).integers(-3, 3, (40, columns)) * 300.0
    x[0], x[1], x[2, ::2], x[3, 1::2], x[4, columns // 2 :] = (
        -np.inf,
        np.inf,
        -np.inf,
        np.inf,
        np.nan,
    )
    x[5, 0], x[5, -1] = np.nan, np.inf
    return x


@pytest.mark.parametrize("name", ORACLES)
@pytest.mark.parametrize(("columns", "order"), [(1, "C"), (37, "C"), (11, "F"), (70, "C")])
def test_a_reducer_agrees_with_its_oracle(backend, name, columns, order):
    x = np.asarray(awkward(columns), order=order)
    found = Plan(of_rows(name, x), Options(backend=backend)).run([x])
    np.testing.assert_allclose(found, ORACLES[name](x, axis=1), strict=True)


@pytest.mark.parametrize("name", ORACLES)
def test_threads_and_chunks_can_share_the_terms_of_a_cell(name, peer):
    x = awkward(37)[:8]
    program, expected = of_rows(name, x), ORACLES[name](x, axis=1)
    job = Job(program, (Stored.dense(x.shape, x.dtype),))
    np.testing.assert_allclose(Runner(replace(job, rung="tuned"), "cudasim").run(x), expected)
    chunked = Plan(program).run([as_operand(peer("dask.array").from_array(x, (3, 10)))])
    np.testing.assert_allclose(chunked.compute(), expected, strict=True)
    pieces = split_sum(program.stages[0], 37, "partial", x.dtype)
    assert len(pieces) > 1
    np.testing.assert_allclose(Plan(replace(program, stages=tuple(pieces))).run([x]), expected)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64"])
def test_the_lowest_value_of_a_dtype_can_win(dtype):
    x = np.full((2, 5), 0 if dtype == "bool" else np.iinfo(dtype).min, dtype)
    x[1, 2:] = 1
    assert Plan(of_rows("argmax", x)).run([x]).tolist() == [0, 2]


def with_two_results(x):
    (first,) = of_rows("logsumexp", x).stages
    shares = Access(Buffer("P", x.shape, x.dtype), (I, J))
    second = Nest(first.loops, shares, op("exp", op("subtract", first.body, first.result)))
    return Program(first.buffers[:1], (first, second), (first.result.buffer,))


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("lazy", [False, True])
def test_several_results_come_as_a_tuple(backend, dtype, lazy, peer):
    x = np.random.default_rng(0).normal(size=(3, 4)).astype(dtype)
    given = as_operand(peer("dask.array").from_array(x, 2)) if lazy else x
    totals, shares = Plan(with_two_results(x), Options(backend=backend)).run([given])
    assert totals.dtype == shares.dtype == dtype
    np.testing.assert_allclose(totals, logsumexp(x.astype(float), axis=1), rtol=4e-3)
    np.testing.assert_allclose(shares, np.exp(x - np.asarray(totals)[:, None]), rtol=4e-3)
