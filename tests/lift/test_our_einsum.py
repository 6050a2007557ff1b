"""`tl.einsum` in code that is lifted joins the lines around it."""

import numpy as np
import pytest

import tensorlab as tl
from tests.lift.python_code import check, function, values

ARRAYS = {"a": values(3, 4), "u": values(3), "v": values(4), "ids": np.array([2, 0, 2, 1])}
CALLS = [
    "'ij,kj->ik', a, a",
    "'ij->ji', a",
    "'i->ii', v",
    "'i (h d) -> h i d', a, sizes={'h': 2}",
    "'i, k -> i+k', v, u",
    "'ij,kj->ik', a, a, reduce='min', combine='add'",
    "'P[q,k] = softmax[k](where(k <= q, S[q,k], -inf)); O[q] = P[q,k] * V[k]', a, v",
    "'y = flat_argmin[j,i](x[i,j])', a",
    "'y[n,j] = x[p[n],j]', a, ids",
    "'y[p[n]] = x[n]  for p < 3', ids, v",
    "'y[i] = pad(x[i+k-1]) * w[k]  for i < 4', v, u",
    "'y[i] = max[k](pad(x[i+k-1], -inf))  for i < 4, k < 3', v",
    "'y[i] = concat[i](x[i], w[i])', v, u",
    "'y[i] = x[i]; y[i] += x[(i+1) % 4]**2', v",
]


def made(call):
    f = function(", ".join(ARRAYS), f"return tl.einsum({call}) * 2")
    f.__globals__["tl"] = tl
    return f


@pytest.mark.parametrize("call", CALLS)
def test_it_keeps_its_values_among_arrays(call):
    check(made(call), *ARRAYS.values())


@pytest.mark.parametrize("call", CALLS)
def test_it_keeps_its_values_among_tensors(peer, call):
    tensors = [peer("torch").tensor(x) for x in ARRAYS.values()]
    f = made(call)
    np.testing.assert_allclose(tl.lift(f, *tensors).run("python"), f(*tensors))


def test_its_labels_are_kept():
    e = tl.lift(lambda x, w: np.tanh(tl.einsum("row n, col n -> row col", x, w)), (2, 3), (4, 3))
    assert e.spec == "y[row,col] = tanh(sum[n](x[row,n] * w[col,n]))"


def test_its_error_names_the_line():
    with pytest.raises(tl.TensorlabError, match=r"(?s)j has size 4.*line 2"):
        tl.lift(made("'ij,jk->ik', a, a"), *ARRAYS.values())
