"""The Python side of tl.lab() on programs of several lines, with no browser."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.explore.gallery import PROGRAMS
from tensorlab.explore.lab_call import call_for
from tests.workbench.looking import grid, now, positions
from tests.workbench.test_lab import problem, shapes, timed

SCORES = "S[q,k] = Q[q,d] * K[k,d]"
ATTENTION = f"{SCORES}\nP[q,k] = softmax[k](S[q,k])\nO[q,e] = P[q,k] * V[k,e]"
Q, K, V = (np.random.default_rng(0).normal(size=shape) for shape in [(2, 3), (4, 3), (4, 5)])


def attention(q, k, v):
    powers = np.exp(q @ k.T)
    return powers / powers.sum(1, keepdims=True) @ v


def operands(lab):
    return dict(zip(lab.status["inputs"], map(np.asarray, lab.explanation.operands), strict=True))


def margin(lab):
    return {entry["row"]: entry["shape"] for entry in lab.status["margin"]}


def faults(lab):
    """The text, with what is at fault in braces."""
    marked = (f"{{{text}}}" if fault else text for text, _, fault in lab.status["pieces"])
    return "".join(marked).replace("}{", "")


def type_on(lab, text):
    for letter in text:
        lab.spec += letter
        assert "Error: " not in (problem(lab) or ""), lab.spec
        assert "".join(piece[0] for piece in lab.status["pieces"]) == lab.spec


@pytest.mark.parametrize("entry", PROGRAMS, ids=lambda entry: entry.title)
def test_every_program_of_the_gallery_opens_as_listed(entry):
    lab = tl.lab(pane="")
    assert entry.title in lab.menus["examples"]
    lab.example(entry.title)
    assert problem(lab) is None
    listed = tl.explain(entry.spec, *entry.shapes, **entry.options)
    assert shapes(lab) == list(entry.shapes)
    np.testing.assert_array_equal(lab.explanation.run("python"), listed.run("python"))


def test_each_shape_stands_beside_the_row_on_which_its_line_begins():
    lab = tl.lab(pane="")
    lab.spec = "\n  # scores\n  S[q,k] = Q[q,d]\n    × K[k,d]\n\n  m[q] = max[k](S[q,k]); t = m[q]"
    lab.shapes = "2x3 4x3"
    assert margin(lab) == {2: "2 × 4", 5: "2;  scalar"}


@pytest.mark.parametrize(
    ("text", "marked"),
    [
        ("\n\ty[i] = x[i]\n\tz[i] = y[i] @ 2", "\n\ty[i] = x[i]\n\tz[i] = y[i] {@} 2"),
        ("y[i] = x[…,i]\nz[i] = exp(y[i]", "y[i] = x[…,i]\nz[i] = exp{(}y[i]"),
        ("y[i] = x[i]\nz[i] = y[i] + ", "y[i] = x[i]\nz[i] = y[i] {+} "),
    ],
)
def test_a_mistake_is_marked_in_the_text_as_it_was_typed(text, marked):
    lab = tl.lab(pane="")
    lab.spec = text
    assert faults(lab) == marked
    assert "".join(piece[0] for piece in lab.status["problem"]["where"]).startswith("z[i]")


def test_a_repair_keeps_the_arrays_and_the_picture_stays_until_then():
    lab = tl.lab(ATTENTION, Q, K, V, pane="")
    view, lab.spec = lab.view, ATTENTION.replace("V[k,e]", "V[e,k]")
    assert lab.view is view
    lab.repair(lab.status["problem"]["repairs"][0])
    np.testing.assert_allclose(lab.explanation.run(), attention(Q, K, V))


def test_an_unused_line_has_a_note_and_a_mark():
    lab = tl.lab(f"T[q] = Q[q,d]\n{ATTENTION}", pane="")
    assert [entry["warns"] for entry in lab.status["margin"]] == [True, False, False, False]
    (note,) = (note for note in lab.view["notes"] if note["warns"])
    lab.repair(note["fix"])
    assert lab.spec == ATTENTION


@pytest.mark.parametrize("given", [(Q, K, V), ({"V": V, "eps": 1, "name": "x", "K": K, "Q": Q},)])
def test_arrays_and_their_edits_stay_with_their_names(given):
    lab, changed = tl.lab(ATTENTION, *given, pane="", backend="python"), V.copy()
    changed[1, 2] = 7
    lab.edit("V", (1, 2), 7)
    np.testing.assert_allclose(lab.explanation.run(), attention(Q, K, changed))
    lab.spec = SCORES
    np.testing.assert_allclose(lab.explanation.run(), Q @ K.T)
    lab.spec = "U[k,e] = V[k,e] + b[e]\n" + ATTENTION.replace("V[", "U[")
    assert lab.shapes == "V=4x5  Q=2x3  K=4x3"
    expected = attention(Q, K, changed + operands(lab)["b"])
    np.testing.assert_allclose(lab.explanation.run(), expected)
    assert "The result matches" in timed(lab)["text"]

    again = eval(call_for(lab._state), {"tl": tl, "np": np, "Q": Q, "K": K, "V": V})
    np.testing.assert_allclose(again.explanation.run(), expected)


def test_a_mapping_holds_arrays_for_lines_that_are_yet_to_be_typed():
    lab = tl.lab(SCORES, {"V": V, "K": K, "Q": Q}, pane="")
    type_on(lab, ATTENTION.removeprefix(SCORES))
    np.testing.assert_allclose(lab.explanation.run(), attention(Q, K, V))


def test_a_made_up_operand_keeps_its_shape_and_edit_as_lines_are_typed():
    lab = tl.lab(SCORES, pane="")
    lab.edit("K", (1, 0), 70)
    shape = operands(lab)["K"].shape
    lab.spec = ATTENTION
    before = operands(lab)["K"]
    lab.spec = f"Q[q,d] = X[a,b,c,q,m] * W[m,d]\n{ATTENTION}"
    assert (before.shape, before[1, 0]) == (shape, 70)
    np.testing.assert_array_equal(operands(lab)["K"], before)


def test_typed_shapes_stay_with_their_names():
    lab = tl.lab(SCORES, shapes="5x2 7x2", pane="")
    lab.spec += "\n"
    lab.spec = f"U[k,d] = K[k,d] + b[d]\n{SCORES.replace('K', 'U')}"
    assert shapes(lab) == [(7, 2), (2,), (5, 2)]
    lab.spec = SCORES
    assert shapes(lab) == [(5, 2), (7, 2)]


@pytest.mark.parametrize("given", [(), (Q, K, V)])
def test_a_size_changes_only_the_axes_of_its_label(given):
    lab = tl.lab(ATTENTION, *given, pane="")
    (q, d), (k, _), (_, e) = shapes(lab)
    lab.resize("k", 9)
    lab.resize("d", 6)
    assert shapes(lab) == [(q, 6), (9, 6), (9, e)]
    lab.resize("k", k)
    lab.resize("d", d)
    for shown, array in zip(lab.explanation.operands, given, strict=False):
        assert shown is array


def test_sizes_that_follow_from_the_new_one_give_way():
    lab = tl.lab(pane="")
    lab.example("Small CNN")
    lab.resize("i", 3)  # rows after pooling, which takes two rows each of a 2 × 2 convolution
    assert shapes(lab)[0][0] >= 7 and shapes(lab)[1:] == [(2, 2, 2), (2,), (3, 2, 3, 2)]
    with pytest.raises(tl.TensorlabError, match="for u <"):
        lab.resize("u", 3)


def test_an_error_that_asks_for_a_size_takes_it():
    lab = tl.lab("H[h,d] = X[(h d)]\ny[h] = max[d](H[h,d])", np.arange(6.0), pane="")
    lab.resize(next(iter(lab.status["sizes"])), 2)
    lab.resize("h", 3)
    lab.spec += " + 1"
    assert lab.explanation.run().tolist() == [2, 4, 6]


def test_the_saved_picture_has_the_cursor_and_the_edits(show):
    lab = tl.lab(ATTENTION, Q, K, V, cell=["P", 1, 3])
    lab.edit("V", (1, 2), 7)
    page = show(str(lab._saved()))
    assert now(grid(page, "P")) == (1, 3)
    assert positions(grid(page, "V").locator(".edited")) == [(1, 2)]


def test_a_saved_picture_that_is_made_in_steps_is_the_same_and_follows_the_text():
    lab, other = (tl.lab(ATTENTION, Q, K, V) for _ in range(2))
    assert lab._prepare() and lab._prepare()
    lab.spec = other.spec = ATTENTION + " * 2"
    assert len([*iter(lab._prepare, False)]) == 1 + 3 + 3  # fusion, the lines and the gradients
    lab.cell = other.cell = ["P", 1, 3]
    assert not lab._prepare() and lab._saved() == other._saved() and " * 2" in lab._saved()
