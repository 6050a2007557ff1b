"""Contraction order changes the cost and never the answer."""

import numpy as np
import pytest
from hypothesis import given, settings

import tensorlab as tl
from tests.oracle import assert_solves, problems

pytestmark = pytest.mark.filterwarnings("ignore::tensorlab.TensorlabWarning")


def chain(length):
    labels = [chr(0x4E00 + n) for n in range(length + 1)]
    return ",".join(map(str.__add__, labels, labels[1:])) + f"->{labels[0]}{labels[-1]}"


@settings(max_examples=200)
@given(problems(operands=(3, 3)))
def test_every_path_gives_the_oracles_value(problem):
    for path in False, [(0, 1), (0, 1)], ["einsum_path", (2, 0), (0, 1)], [(1,), (0, 1, 2)]:
        result = tl.einsum(problem.spec, *problem.arrays, optimize=path, **problem.options)
        assert_solves(result, problem)


def test_the_cheap_order_is_found():
    shapes = (100, 100), (100, 100), (100,)
    assert tl.explain("ij,jk,k->i", *shapes).flops == 2 * (2 * 100**2)
    assert tl.explain("ij,jk,k->i", *shapes, optimize=False).flops == 3 * 100**3
    assert tl.explain("i,j->", (1000,), (1000,)).flops == 2001


def test_an_elementwise_product_stays_in_one_piece():
    assert len(tl.explain("ij,ij,ij->j", *[(300, 300)] * 3).operation.job.program.nests) == 1


def test_a_long_chain_is_a_matrix_power():
    step = np.array([[1, 1], [1, 0]], object)
    assert tl.einsum(chain(200), *[step] * 200)[0, 1] == 280571172992510140037611932413038677189525


def test_shortest_paths_split_as_products_do():
    roads = np.random.default_rng(0).integers(1, 99, (4, 4)).astype(float)
    expected = roads
    for _ in range(39):
        expected = (expected[:, :, None] + roads).min(1)
    result = tl.einsum(chain(40), *[roads] * 40, reduce="min", combine="add")
    np.testing.assert_array_equal(result, expected)


def test_an_empty_sum_stays_zero_beside_an_infinity():
    result = tl.einsum("i,j,j->i", np.array([np.inf]), np.ones(0), np.ones(0))
    np.testing.assert_array_equal(result, [0])


@pytest.mark.parametrize("optimize", ["fastest", [(0, 5), (0, 1)], [(0, 1)], 3])
def test_a_bad_path_is_refused(optimize):
    with pytest.raises(tl.TensorlabError, match="optimize="):
        tl.einsum("ij,jk,kl->il", *[np.ones((2, 2))] * 3, optimize=optimize)


@pytest.mark.parametrize("strategy", ["greedy", "optimal"])
@pytest.mark.parametrize(("most_cells", "stepped"), [(1, False), (1e6, True)])
def test_a_strategy_takes_a_memory_limit_as_in_numpy(strategy, most_cells, stepped):
    call = "ij,jk,kl->il", *np.random.default_rng(0).random((3, 6, 6))
    explanation = tl.explain(*call, optimize=(strategy, most_cells))
    assert bool(explanation.cost.largest_intermediate) == stepped
    np.testing.assert_allclose(explanation.run(), np.einsum(*call, optimize=(strategy, most_cells)))
