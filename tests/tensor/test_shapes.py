"""Shapes without data."""

import pytest

import tensorlab as tl
from tensorlab import ops
from tensorlab.ir.symbolic import with_values
from tests.tensor.cases import CASES, IDS

P = tl.placeholder


@pytest.mark.parametrize("case", CASES, ids=IDS)
@pytest.mark.parametrize("named", [True, False])
def test_a_size_that_flows_through_comes_out_right(case, named):
    """Every size above 1 becomes a name or None, and the result must fit the real shape."""
    opened = [
        [(f"n{x}" if named else None) if x > 1 else x for x in shape] for shape in case.shapes
    ]
    try:
        found = case.ours(*map(P, opened))
    except tl.TensorlabError as error:
        assert "known" in str(error)
        assert case.name in ("unstack", "index")
        return
    real = case.ours(*map(P, case.shapes)).shape
    numbers = with_values(found.sizes, {f"n{x}": x for x in range(9)}, -1)
    assert len(numbers) == len(real)
    assert all(ours in (theirs, -1) for ours, theirs in zip(numbers, real, strict=True))
    assert not named or -1 not in numbers or case.name in ("diagonal", "trace")


def test_a_network_with_a_named_batch():
    x = ops.conv2d(P(("batch", 28, 28, 1)), P((3, 3, 1, 8)), padding="valid")
    x = ops.max_pool2d(ops.relu(x), 2)
    assert x.shape == ("batch", 13, 13, 8)
    assert x.reshape("batch", -1).shape == x.reshape(-1, 1352).shape == ("batch", 1352)
    assert ops.concatenate([x, x]).shape[0] == "2*batch"
    assert ops.conv1d(P((None, "n", 1)), P((3, 1, 2)), stride=2).shape == (None, "ceil(n/2)", 2)


@pytest.mark.parametrize(
    ("spec", "shapes", "sizes", "expected"),
    [
        ("bij,bjk->bik", [("b", 2, None), (None, 3, "m")], None, ("b", 2, "m")),
        ("...d,de->...e", [("b", "t", 4), (4, 5)], None, ("b", "t", 5)),
        ("b t (h d) -> (b h) t d", [("b", None, 8)], {"h": 2}, ("2*b", None, 4)),
        ("C[i] = A[i+k] * B[k]", [("n",), (3,)], None, ("n - 2",)),
        ("ij,jk->ik", [(2, 3), (3, 4)], None, (2, 4)),
        ("ij,jk->ik", [None, (3, 4)], None, None),
    ],
)
def test_einsum_of_placeholders(spec, shapes, sizes, expected):
    assert tl.einsum(spec, *map(P, shapes), sizes=sizes).shape == expected


@pytest.mark.parametrize(
    ("function", "x", "w", "message"),
    [
        (
            ops.matmul,
            ("b", 3),
            (4, 5),
            r"matmul of x \('b', 3\) and w \(4, 5\): axis 1 of x .* axis 0 of w has size 4",
        ),
        (ops.power, (2, 3), (4,), "power of .*axis 1 of x has size 3, but axis 0 of w has size 4"),
        (ops.add, ("b", 3), ("t", 3), "axis 0 of x has size b, but axis 0 of w has size t"),
        (
            ops.conv1d,
            (None, 9, 3),
            (2, 4, 8),
            "conv1d of .*axis 2 of x has size 3, but axis 1 of w",
        ),
        (lambda *x: ops.concatenate(x), ("b", 3), (2, 4), "concatenate of .*axis 1 of x"),
        (lambda *x: tl.einsum("ij,jk", *x), ("b", 3), (4, 5), "j has size 3 in x but 4 in w"),
    ],
)
def test_a_mismatch_names_the_step_the_operands_and_the_axis(function, x, w, message):
    with pytest.raises(tl.TensorlabError, match=message):
        function(P(x, "x"), P(w, "w"))


def test_a_placeholder_has_gradients_of_its_shape_and_no_values():
    w = P((3, 4), requires_grad=True)
    (P(("batch", 3)) @ w).mean().backward()
    assert w.grad.shape == (3, 4)
    assert "a placeholder" in repr(w)
    with pytest.raises(tl.TensorlabError, match="no values"):
        w.numpy()
    for shape in (-1,), (2.5,), ("2 + n",):
        with pytest.raises(tl.TensorlabError, match="A size is"):
            P(shape)
