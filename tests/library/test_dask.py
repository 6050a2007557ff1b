"""Dask arrays in, a lazy Dask array out."""

import itertools
import os

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tests.oracle import assert_solves, problems, values

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")
RNG = np.random.default_rng(0)


@pytest.fixture(scope="module")
def da(peer):
    return peer("dask.array")


def chunked(da, arrays, rng):
    """Each axis is cut anywhere, also into empty chunks. One operand may stay a NumPy array."""

    def pieces(size):
        cuts = sorted(rng.integers(0, size + 1, rng.integers(3)).tolist())
        return tuple(b - a for a, b in itertools.pairwise([0, *cuts, size]))

    lazy = [da.from_array(x, tuple(map(pieces, x.shape))) for x in arrays]
    return [*lazy[:-1], arrays[-1]] if len(arrays) > 1 and rng.random() < 0.3 else lazy


def test_any_spec_in_any_chunks_gives_the_oracles_values(da):
    @settings(max_examples=120)
    @given(problems(), st.integers(0, 999))
    def check(problem, seed):
        operands = chunked(da, problem.arrays, np.random.default_rng(seed))
        result = tl.einsum(problem.spec, *operands, **problem.options)
        assert isinstance(result, da.Array)
        assert_solves(computed := result.compute(scheduler="sync"), problem)
        assert (result.shape, result.dtype) == (computed.shape, computed.dtype)

    check()


def test_gradients_are_lazy_too(da):
    @settings(max_examples=50)
    @given(problems(dtypes=["float64", "complex128"]), st.integers(0, 999))
    def check(problem, seed):
        rng, position = np.random.default_rng(seed), seed % len(problem.arrays)
        cotangent = values(rng, problem.shape, problem.arrays[0].dtype)
        lazy, *operands = chunked(da, [cotangent, *problem.arrays], rng)
        forward = tl.explain(problem.spec, *operands, **problem.options)
        gradient = forward.grad(position, lazy).run().compute(scheduler="sync")
        np.testing.assert_array_equal(gradient, problem.gradient(position, cotangent))

    check()


def test_float16_is_rounded_once(da):
    assert tl.einsum("i->", da.ones(2600, dtype="float16", chunks=7)).compute() == 2600


def test_a_chain_runs_pair_by_pair(da):
    x = da.ones((40, 40), chunks=10)
    result = tl.einsum("ij,jk,kl,lm->im", x, x, x, x)
    assert len(result.dask) < 4**5
    assert (result.compute() == 40**3).all()


def test_the_chunks_of_a_result_do_not_outgrow_dasks_limit(da, peer):
    x = np.arange(300.0)
    with peer("dask").config.set({"array.chunk-size": "40kB"}):
        result = tl.einsum("i,j->ij", da.from_array(x, 200), da.from_array(x, 300))
    assert 10_000 < np.prod(result.chunksize) * 8 <= 40_000
    np.testing.assert_array_equal(result.compute(), np.outer(x, x))


def test_results_that_differ_never_share_a_name(da):
    x = da.from_array(np.arange(9.0).reshape(3, 3), 2)
    calls = [("ij,jk->ik", {}), ("ij,jk->ki", {}), ("ij,jk->ik", {"reduce": "max"})]
    results = da.compute(*(tl.einsum(spec, x, x, **options) for spec, options in calls))
    assert len({result.tobytes() for result in results}) == 3


def test_nothing_but_compute_computes(da, peer):
    x = da.ones((6, 8), dtype="int8", chunks=4)
    ran = []
    with peer("dask.callbacks").Callback(start=ran.append):
        e = tl.explain("ij,kj->ik", x, x)
        for shown in e, e.grad(0):
            repr(shown), shown.to_html(), shown.to_dict(), shown.notes, shown.code("cpu")
            assert isinstance(shown.run(), da.Array)
        assert all(operand is x for operand in e.operands)
        assert isinstance(tl.compile("ij->ji", x)(x), da.Array)
        lab = tl.lab("ij,kj->ik", x, x)
        lab.spec = "ij,kj->ki"
        with pytest.raises(tl.TensorlabError):
            lab.edit("A", (0, 0), 2)
        with tl.watch() as calls:
            np.einsum("ij->i", x), peer("opt_einsum").contract("ij,kj->ik", x, x)
        repr(calls)
        assert not ran
        x.compute()
    assert ran


@pytest.mark.parametrize(
    ("call", "says"),
    [
        (lambda x: tl.einsum("i->", x[x > 0]), "compute_chunk_sizes"),
        (lambda x: tl.einsum("i->i", x, out=np.zeros(4)), "store"),
        (lambda x: tl.einsum("i->i", np.ones(4), out=x), "in memory"),
        (lambda x: tl.einsum("i->", x.map_blocks(np.ma.masked_invalid)), "mask"),
        (lambda x: tl.einsum("ij->", [x, x]), "Stack them"),
        (lambda x: tl.einsum("i,i->", x, tl.tensor(np.ones(4))), "compute"),
        (lambda x: tl.einsum("i,i->", x, x[1:]), "size 4 in A but 3"),
        (tl.tensor, "compute"),
        (tl.strides, "compute"),
    ],
)
def test_what_cannot_stay_lazy_is_refused(da, call, says):
    with pytest.raises(tl.TensorlabError, match=says):
        call(da.ones(4, chunks=2))


def test_on_a_cluster_of_processes(da, peer):
    distributed = peer("distributed")
    a, b = values(RNG, (8, 150, 120), "float32"), values(RNG, (8, 120, 90), "float32")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        distributed.LocalCluster(n_workers=2, **settings) as cluster,
        cluster.get_client() as client,
    ):
        x, y = da.from_array(a, (2, 75, 60)), da.from_array(b, (4, 40, 90))
        with distributed.get_task_stream(client) as stream:
            result = tl.einsum("bij,bjk->kib", x, y).compute()
        np.testing.assert_array_equal(result, (a @ b).T, strict=True)
        assert len({task["worker"] for task in stream.data}) > 1
        compiled = client.run(lambda: (os.getpid(), "numba" in __import__("sys").modules))
    assert any(numba and pid != os.getpid() for pid, numba in compiled.values())
