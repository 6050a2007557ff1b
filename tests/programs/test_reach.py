"""What a cell depends on and feeds, against changing one input cell and running again."""

import numpy as np
import pytest

import tensorlab as tl
from tests.programs.random_programs import RandomProgram

pytestmark = pytest.mark.filterwarnings("ignore:Nothing that leads")
ATTENTION = """
S[q,k] = Q[q,d] * K[k,d] / sqrt(size(d))
P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))
O[q,e] = P[q,k] * V[k,e]
"""
SPELLED_OUT = """
S[q,k] = where(k <= q, sum[d](Q[q,d] * K[k,d]), -inf)
M[q] = max[k](S[q,k])
E[q,k] = exp(S[q,k] - M[q])
Z[q] = E[q,k]
O[q,e] = E[q,k] * V[k,e] / Z[q]
"""
QKV = {"Q": (4, 3), "K": (4, 3), "V": (4, 2)}
EXACT = [
    (ATTENTION, QKV),
    (SPELLED_OUT, QKV),
    ("M[q,k] = (k <= q) & (q - k < 2) for q < 4, k < 4; y[q] = M[q,k] * x[k]", {"x": (4,)}),
    ("y[i] = pad(x[i+p-1]) * w[p]; z[i] = y[2*i] + y[2*i+1]", {"x": (6,), "w": (3,)}),
    ("y[i] = pad(x[i-1], 2) * w[i]; z[i] = y[i] * y[(i+1) % 4]", {"x": (4,), "w": (4,)}),
    ("Y[dst[e],d] = X[src[e],d] * w[e] for dst < 4", {"X": (3, 2), "w": (3,)}),
    ("y[i] = 0 for i < 5; y[i+1] += x[i]; y[i] += y[i+1] * w[i]", {"x": (3,), "w": (2,)}),
    ("y[k] = concat[k](x[k], 2 * w[k]); z[i] = y[i+1] - y[i]", {"x": (3,), "w": (2,)}),
    ("y[i] = where(m[i], x[i], w[i]); z[i,i] = y[i]", {"x": (3,), "w": (3,)}),
    ("Y[(h d)] = X[d,h]; s = Y[0] * Y[-2]", {"X": (3, 2)}),
]
TABLES = {"dst": np.array([3, 0, 3]), "src": np.array([1, -1, 0]), "m": np.array([1, 0, 1], bool)}


def changed(text, inputs, name, cell, value):
    other = inputs[name].copy()
    other[cell] = value
    return tl.einsum(text, inputs | {name: other}, backend="python") != tl.einsum(
        text, inputs, backend="python"
    )


@pytest.mark.parametrize(("text", "shapes"), EXACT)
def test_exactly_the_cells_that_change_are_reached(text, shapes):
    rng = np.random.default_rng(0)
    inputs = {name: rng.normal(size=shape) for name, shape in shapes.items()} | TABLES
    e = tl.explain(text, inputs)
    result, back = e.operation.program.result, {cell: e.reach(cell) for cell in np.ndindex(e.shape)}
    for name, shape in shapes.items():
        for cell in np.ndindex(shape):
            moved = changed(text, inputs, name, cell, 1.7)
            fed = set(e.reach(cell, name).fed.get(result, ()))
            assert fed == {at for at in back if back[at][name][cell]}
            if text in (ATTENTION, SPELLED_OUT) and name != "V":  # a softmax of one term is 1
                fed -= {(0, 0), (0, 1)}
                moved[0] = False
            assert fed == {at for at in back if moved[at]}


@pytest.mark.parametrize("seed", range(16))
def test_random_programs_change_only_what_is_reached(seed):
    made = RandomProgram(torch := pytest.importorskip("torch"), seed)
    inputs = {name: x.detach().numpy() for name, x in made.inputs.items()}
    e = tl.explain(made.text, inputs)
    cell = tuple(int(made.rng.integers(size)) for size in e.shape)
    reach, floats = e.reach(cell), {k: x for k, x in made.inputs.items() if x.requires_grad}
    slopes = torch.autograd.grad(made.result[cell], list(floats.values()), allow_unused=True)
    for name, slope in zip(floats, slopes, strict=True):
        if name in {x.name for x in e.operation.program.inputs}:
            assert slope is None or not slope.numpy()[~reach[name]].any()
            inputs[name] = np.where(reach[name], inputs[name], 7.0)
            first = (0,) * inputs[name].ndim
            fed = e.reach(first, name).fed.get(e.operation.program.result, ())
            assert (cell in fed) == reach[name][first]
    after = np.asarray(tl.einsum(made.text, inputs, backend="python"))
    np.testing.assert_allclose(after[cell], made.result[cell].item(), atol=1e-12)


def test_a_mask_is_seen_and_said():
    e = tl.explain(ATTENTION, *QKV.values())
    reach = e.reach((2, 1))
    assert (reach.masked("P") == np.triu(np.ones((4, 4), bool), 1)).all()
    assert not reach.masked("S").any()
    assert (
        np.argwhere(reach["P"]).tolist()
        == np.argwhere(reach["S"]).tolist()
        == [[2, 0], [2, 1], [2, 2]]
    )
    assert reach.words == (
        "It depends on row 2 of Q, rows 0 to 2 of K and rows 0 to 2 in column 1 of V. "
        "Line 2 masks row 3 of K and V[3,1]."
    )
    assert e.reach((3, 0), "V").words == "It feeds O[3,0]."
    assert (
        e.reach((0, 3), "P").words == "It is masked, so it depends on no input. It feeds nothing."
    )


def test_a_look_up_lights_its_position_and_its_row():
    reach = tl.explain("Y[t,d] = E[ids[t],d] + 1", (5, 2), np.array([4, 1, 4])).reach((1, 0))
    assert reach.words == "It depends on E[1,0] and ids[1]."


def test_large_tensors_are_followed_as_boxes():
    text = ATTENTION.replace("[q,", "[b,q,").replace("[k,", "[b,k,")
    e = tl.explain(text, *[(4096, 512, 4096)] * 3)
    assert e.reach((7, 100, 5)).words.startswith(
        "It depends on Q[7,100,:], K[7,0:101,:] and V[7,0:101,5]."
    )
    assert e.reach((7, 500, 5), "K").fed[e.operation.program.result].count == 12 * 4096
    with pytest.raises(tl.TensorlabError, match="too large"):
        tl.explain(ATTENTION, *[(10**5, 2)] * 3).reach((0, 0))


def test_a_wrong_name_or_cell_is_an_error():
    e = tl.explain(ATTENTION, *QKV.values())
    with pytest.raises(tl.TensorlabError, match="The tensors are Q, K, V, S, P and O"):
        e.reach((0, 0), "X")
    with pytest.raises(tl.TensorlabError, match=r"V has shape \(4, 2\)"):
        e.reach((0, 2), "V")
    assert e.sources((1, 2), "S") == [((1, d), (2, d)) for d in range(3)]
