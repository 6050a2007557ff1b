"""Stages that look positions up, against NumPy's own indexing."""

import json

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.call.operation import Operation
from tensorlab.call.options import Options
from tensorlab.explain.values import result_window
from tensorlab.ir.expression import Access, Buffer, Const, op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Guard, Lookup, Loop, Nest
from tensorlab.ir.program import Program
from tensorlab.ir.regions import box_at
from tensorlab.notation.spec import Shape
from tests.explain.test_stages import every_route

E, IDS = np.arange(15.0).reshape(5, 3) ** 2, np.array([4, -5, 2, 4])
t, d, n, m = map(Index.of, "tdnm")
table, ids = Buffer("E", E.shape, E.dtype), Buffer("ids", IDS.shape, IDS.dtype)
LOOPS, BY_ID = (Loop("t", 4), Loop("d", 3)), Lookup("n", Access(ids, (t,)), 5)
TWO = Const(2, IDS.dtype)


def explained(result, body, lookups, guards=(), operands=(E, IDS)):
    made = Access(Buffer("Y", result[0], E.dtype), result[1:])
    nest = Nest(LOOPS, made, body, guards=guards, lookups=lookups)
    program = Program((table, ids), (nest,))
    shapes = tuple(Shape(x.shape) for x in program.buffers)
    return tl.Explanation(Operation(program, operands, Options(), None, shapes))


def gathered(**changes):
    return explained(((4, 3), t, d), Access(table, (n, d)), (BY_ID,), **changes)


def added_at(rows, values):
    np.add.at(total := np.zeros((5, 3)), rows, values)
    return total


CASES = {
    "gather": (gathered, lambda e: e[IDS]),
    "summed": (
        lambda: explained(((3,), d), Access(table, (n, d)), (BY_ID,)),
        lambda e: e[IDS].sum(0),
    ),
    "scatter": (
        lambda: explained(((5, 3), n, d), Access(table, (t, d)), (BY_ID,)),
        lambda e: added_at(IDS, e[:4]),
    ),
    "halved, then looked up": (
        lambda: explained(
            ((4, 3), t, d),
            Access(table, (n, d)),
            (Lookup("m", op("floor_divide", t + 3, TWO), 4), Lookup("n", Access(ids, (m,)), 5)),
        ),
        lambda e: e[IDS[[1, 2, 2, 3]]],
    ),
    "padded": (
        lambda: explained(
            ((4, 3), t, d),
            Access(table, (n + 1, d)),
            (Lookup("n", Access(ids, (t - 1,)), 5),),
            (Guard(t - 1, 4), Guard(n + 1, 5)),
        ),
        lambda e: np.stack([0 * e[0], 0 * e[0], e[1], e[3]]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_values_and_regions(case):
    make, oracle = CASES[case]
    e, expected = make(), oracle(E)
    for found in every_route(e):
        np.testing.assert_array_equal(found, expected)
    reaches = {cell: oracle(np.eye(15)[k].reshape(5, 3)) for k, cell in enumerate(np.ndindex(5, 3))}
    for found in every_route(e.grad("E")):
        np.testing.assert_array_equal(found.ravel(), [x.sum() for x in reaches.values()])
    for cell in np.ndindex(e.shape):
        assert result_window(e.operation, box_at(cell)).item() == expected[cell]
        wanted = {source for source, reached in reaches.items() if reached[cell]}
        assert set(e.reach(cell).sources.get(table, ())) == wanted
        assert sum(E[term[0]] for term in e.sources(cell)) == expected[cell]
    for cell, reached in reaches.items():
        fed = set(e.reach(cell, "E").fed.get(e.operation.program.result, ()))
        assert fed == set(map(tuple, np.argwhere(reached).tolist()))
    assert json.loads(json.dumps(e.to_dict()))["sizes"] == {"t": 4, "d": 3}
    assert e.memory.loop_order == ("t", "d")


def test_a_look_up_is_written_where_its_label_would_be():
    e = gathered()
    assert e.words.startswith("For each t and d, copy E[ids[t],d] to Y[t,d]. ids holds positions")
    assert e.latex == r"Y_{td} = E_{{\mathit{ids}_{t}},d}"
    assert e.equivalents == {"numpy": "Y = E[ids]", "torch": "Y = E[ids]"}
    assert [tuple(x) for x in e.indices] == [("t", 4, "kept"), ("d", 3, "kept")]
    assert "wherever ids points" in e.reorder("dt").memory.advice


def test_a_position_out_of_range_has_no_value():
    e = gathered(operands=(E, np.array([0, 1, 7, 2])))
    assert result_window(e.operation, (range(2), range(3))).tolist() == E[:2].tolist()
    assert result_window(e.operation, (range(4), range(3))) is None
    with pytest.raises(tl.TensorlabError, match="ids holds 7"):
        e.sources((2, 0))
