"""The Python side of tl.lab(), with no browser."""

import html
import queue
import re

import ipywidgets
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tensorlab as tl
from tensorlab.explain import timing
from tensorlab.explore.edited_operand import LAYOUTS
from tensorlab.explore.gallery import GALLERY


def problem(lab):
    return (lab.status["problem"] or {}).get("message")


def drawn(lab, name):
    """The values that the picture has for a tensor that it shows whole."""
    sheet = lab.view["program"]["scenes"][-1]["sheets"][name]
    return np.reshape(sheet["numbers"], sheet["shape"])


def shapes(lab):
    return [x.shape for x in lab.explanation.operands]


def timed(lab):
    timings = queue.Queue()
    lab.observe(lambda change: timings.put(change.new), "timing")
    lab.run()
    assert timings.get(timeout=60)["running"]
    return timings.get(timeout=60)


@pytest.mark.parametrize("entry", GALLERY, ids=lambda entry: entry.title)
def test_every_example_opens_as_listed_and_never_warns(entry):
    lab = tl.lab()
    lab.example(entry.title)
    listed = tl.explain(entry.spec, *entry.shapes, **entry.options)
    np.testing.assert_array_equal(lab.explanation.run(), listed.run())
    assert not any(note.warns for note in listed.notes)


@pytest.mark.parametrize("entry", GALLERY[::3], ids=lambda entry: entry.title)
def test_every_keystroke_gives_a_picture_or_a_plain_message(entry):
    lab = tl.lab()
    for typed in range(len(entry.spec) + 1):
        lab.spec = entry.spec[:typed]
        assert "Error: " not in (problem(lab) or "")
        assert "".join(piece[0] for piece in lab.status["pieces"]) == lab.spec


@pytest.mark.parametrize("layout", LAYOUTS)
def test_edits_and_layouts_reach_the_run_and_leave_the_array_alone(layout):
    a, b = np.arange(12.0).reshape(3, 4).T[::-1], np.arange(3.0)
    before = a.copy()
    lab = tl.lab("ij,j->i", a, b)
    lab.layouts = {"A": layout}
    lab.edit("A", (2, 1), "-2.5")
    np.testing.assert_array_equal(a, before)
    before[2, 1] = -2.5
    np.testing.assert_array_equal(lab.explanation.run(), before @ b)
    shown = lab.view["program"]["scenes"][0]["sheets"]["a"]["strides"]
    assert np.asarray(lab.explanation.operands[0]).strides == tuple(8 * n for n in shown)


def test_the_given_arrays_come_back_with_their_sizes():
    a = np.array([[5, 7], [11, 13]])
    lab = tl.lab("ij->i", a)
    lab.resize("j", 6)
    assert lab.explanation.sizes == {"i": 2, "j": 6}
    lab.resize("j", 2)
    assert lab.explanation.run().tolist() == [12, 24]


def test_new_shapes_keep_only_the_sizes_that_they_leave_open():
    lab = tl.lab()
    lab.example("Split into heads")
    lab.reshape("5x8")
    assert lab.explanation.shape == (2, 5, 4)


def test_a_pasted_call_keeps_its_names():
    lab = tl.lab('y = torch.einsum("bi,oi->bo", x, weight)')
    assert lab.explanation.formula == "y[b,o] = x[b,i] * weight[o,i]"


def test_a_slider_drives_the_sizes():
    lab, slider = tl.lab(), ipywidgets.IntSlider(3)
    ipywidgets.dlink((slider, "value"), (lab, "sizes"), lambda size: {"k": size})
    slider.value = 7
    assert lab.explanation.shape[1] == 7


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda lab: lab.edit("A", (0,), "300"), "int8 cannot hold '300'"),
        (lambda lab: lab.edit("A", (9,), "1"), "no cell"),
        (lambda lab: lab.edit("Z", (0,), "1"), "no operand 'Z'"),
        (lambda lab: lab.resize("i", "-1"), "whole number"),
        (lambda lab: lab.example("Nothing"), "gallery has no"),
        (lambda _: tl.lab("i->", reduce="median"), "'sum', 'max', 'min'"),
        (lambda _: tl.lab("i->", backend="tpu"), "backend"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    with pytest.raises(tl.TensorlabError, match=message):
        call(tl.lab("i->", np.ones(3, np.int8)))


def test_run_refuses_work_that_would_take_the_kernel_down():
    lab = tl.lab("ij,jk->ik", (10**5, 10**5), (10**5, 10**5))
    assert "too much" in timed(lab)["text"]


@pytest.mark.parametrize(
    "earlier",
    [
        lambda lab: lab.example("Matrix product"),
        lambda lab: lab.resize("k", 5),
        lambda lab: setattr(lab, "sizes", {"k": 5}),
    ],
)
def test_a_leftover_size_is_no_request_to_repeat(earlier):
    earlier(lab := tl.lab())
    lab.spec = "ij,jl->ik"
    assert lab.status["problem"] == tl.lab("ij,jl->ik").status["problem"] is not None
    lab.resize("k", 3)
    assert lab.explanation.sizes["k"] == 3
    lab.spec = "ij,jl->ki"
    assert lab.explanation.shape[0] == 3 and not problem(lab)


def test_a_leftover_size_fills_a_gap_and_never_contradicts_a_shape():
    lab = tl.lab("t (h d) -> h t d", np.ones((3, 6)), sizes={"h": 2})
    lab.spec = "t (h d) -> t h d"
    assert lab.explanation.shape == (3, 2, 3)
    lab.spec = "th->h"
    assert lab.explanation.shape == (6,)


@pytest.mark.parametrize(
    ("line", "repair", "formula", "options"),
    [
        ('y = tl.einsum("ij,jk->il", x, w, reduce="max")', "ij,jk->ik", "y[i,k]", {"max"}),
        ('y = rearrange(x, "t (head d) -> haed t d", head=3)', "t (head d) -> head t d", "y[", {3}),
        ('y = reduce(x, "abc->ab", "min")', "(abc) d -> d", "y[d]", {"min"}),
    ],
)
def test_a_repair_keeps_the_rest_of_a_call(line, repair, formula, options):
    lab = tl.lab(line)
    assert problem(lab)
    lab.repair(repair)
    assert lab.explanation.formula.startswith(formula) and "x[" in lab.explanation.formula
    assert options <= {lab.reduce, lab.explanation.sizes.get("head")}


def test_controls_show_and_change_what_a_call_says():
    lab = tl.lab()
    lab.spec = call = 'y = reduce(x, "t (h d) -> t h", "max", h=2)'
    assert (lab.reduce, lab.sizes) == ("max", {"h": 2})
    lab.resize("t", 5)
    assert lab.spec == call
    lab.reduce = "min"
    lab.resize("h", 3)
    assert (lab.spec, lab.explanation.shape) == ("t (h d) -> t h", (5, 3))
    np.testing.assert_array_equal(drawn(lab, "y"), drawn(lab, "x").reshape(5, 3, -1).min(2))


def test_what_a_call_says_goes_with_it():
    lab = tl.lab('reduce(x, "i j -> i", "max")')
    lab.spec = "ij->j"
    assert (lab.reduce, lab.explanation.formula) == ("sum", "B[j] = A[i,j]")
    lab.reduce = "max"
    lab.spec = 'np.einsum("ij->i", x)'
    assert lab.reduce == "sum" and "reduce" not in lab.explanation.options


@pytest.mark.parametrize("size", [3, 4])
@pytest.mark.parametrize(
    "line",
    [
        'np.einsum("jk,ij->ik", right, left)',
        'np.einsum("jk,ij->ik", b, a)',
        'np.einsum("jk,ij->ik", right, unknown)',
        'np.einsum("ji,jk->ik", left.T, right)',
        "jk,ij->ik right left",
        "C[i,k] = B[j,k] * A[i,j]",
    ],
)
def test_arrays_follow_their_names(line, size):
    left, right = np.arange(9.0).reshape(3, 3), np.arange(3.0 * size).reshape(3, size) ** 2
    lab = tl.lab("ij,jk->ik", left, right)
    for lab.spec in line, "ij,jk->ik":
        assert not problem(lab)
        np.testing.assert_array_equal(lab.explanation.run(), left @ right)


@pytest.mark.parametrize("operands", [(), (np.ones((2, 3)), np.ones((3, 5)))])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('np.einsum("bi,io->bo", np.ones((2,3)), np.ones((5,3)))', "3 in A but 5 in B"),
        ("bi,io->bo 2x3 5x3", "3 in A but 5 in B"),
        ("bi,io->bo 2x3 3x5 5", "2 operands, but 3"),
        ('np.einsum("bi,io->bo", x, y, z)', "2 operands, but 3"),
    ],
)
def test_a_line_is_read_as_the_repl_reads_it(line, message, operands):
    lab = tl.lab("bi,io->bo", *operands)
    lab.spec = line
    assert message in problem(lab)


def test_a_line_brings_its_shapes_and_values():
    lab = tl.lab("bi,io->bo 2x3 5x3")
    lab.repair(lab.status["problem"]["repairs"][0])
    assert (lab.spec, lab.shapes) == ("bi,oi->bo 2x3 5x3", "2x3  5x3")
    lab.resize("o", 4)
    assert (lab.spec, shapes(lab)) == ("bi,oi->bo", [(2, 3), (4, 3)])
    lab.spec = "i,i-> [1,2,3] [4,5,6]"
    lab.edit("A", (0,), 2)
    assert lab.explanation.run() == 36


def test_edits_are_marked_stay_with_their_array_and_can_be_reset():
    a, b = np.zeros((3, 3)), np.ones((3, 3))
    lab = tl.lab("ij,jk->ik", a, b)
    lab.edit("A", (0, 1), 7)
    lab.example("Trace")
    assert not lab.status["edited"]
    lab.spec = 'np.einsum("jk,ij->ik", b, a)'
    assert lab.view["edited"] == {"a": [(0, 1)]}
    assert (drawn(lab, "a").sum(), drawn(lab, "b").sum()) == (7, 9)
    lab.reset()
    assert not lab.view["edited"] and not drawn(lab, "a").any()


def test_an_example_has_no_edits_of_another():
    lab = tl.lab()
    lab.example("Transpose")
    lab.edit("A", (0, 0), 50)
    lab.example("Row sums")
    assert drawn(lab, "A")[0, 0] == 1


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "view", [lambda x: np.broadcast_to(x, (3, 5)), lambda x: sliding_window_view(x[::-1], 3)]
)
def test_an_edit_changes_every_cell_at_that_address(view, layout):
    memory = np.arange(5.0)
    lab = tl.lab("ij->i", view(memory), layouts={"A": layout})
    for cell, value in ((0, 1), 50), ((1, 1), 60), ((0, 1), 70):
        lab.edit("A", cell, value)
        memory = memory.copy()
        memory[int(view(np.arange(5))[cell])] = value
        np.testing.assert_array_equal(drawn(lab, "A"), view(memory))
        np.testing.assert_array_equal(drawn(lab, "B"), view(memory).sum(1))
        np.testing.assert_array_equal(lab.explanation.run(), view(memory).sum(1))
    assert lab.view["edited"]["A"] == list(map(tuple, np.argwhere(view(memory) > 9)))


def test_a_size_that_the_shapes_leave_open_is_asked_for_and_splits_the_same_array():
    image = np.arange(24).reshape(4, 6) ** 2
    lab = tl.lab("(y r) (x c) -> y x", image)
    assert lab.status["sizes"] == {"y": "", "r": ""}
    lab.resize("r", 3)
    assert lab.status["sizes"] == {"r": "3"} and "does not fit" in problem(lab)
    lab.resize("r", 2)
    for c in 2, 3:
        lab.resize("c", c)
        np.testing.assert_array_equal(drawn(lab, "B"), image.reshape(2, 2, -1, c).sum((1, 3)))


@pytest.mark.parametrize(
    ("spec", "before", "label", "after"),
    [
        ("...ij,jk->...ik", [(4, 2, 2, 3), (3, 4)], "k", [(4, 2, 2, 3), (3, 5)]),
        ("...ij,jk->...ik", [(2, 3), (3, 4)], "j", [(2, 5), (5, 4)]),
        ("ij,ij->ij", [(2, 3), (1, 3)], "j", [(2, 5), (1, 5)]),
        ("ij,ij->ij", [(2, 3), (1, 3)], "i", [(5, 3), (1, 3)]),
        ("2*i+k,k->i", [(8,), (3,)], "i", [(12,), (3,)]),
        ("G[i,j] = X[n,i] * X[n,j]", [(4, 3)], "i", [(4, 5)]),
    ],
)
def test_a_new_size_changes_only_its_own_axes(spec, before, label, after):
    lab = tl.lab(spec, *before)
    lab.resize(label, 5)
    assert not problem(lab) and shapes(lab) == after


def test_run_and_the_explanation_have_the_loops_in_the_picture(monkeypatch):
    ran, runner = [], timing.Runner
    monkeypatch.setattr(timing, "Runner", lambda job, name: ran.append(job) or runner(job, name))
    monkeypatch.setattr(timing, "BUDGET", 0)
    lab = tl.lab("ij,jk,kl->il", backend="python")
    lab.loop_order = [*"lkji"]
    assert lab.explanation.code("python") == lab.view["program"]["source"]
    assert "matches np.einsum" in timed(lab)["text"]
    assert [list(nest.sizes) for nest in ran[0].program.stages] == [[*"lkji"]]
    lab.loop_order = []
    assert not lab.timing


@pytest.mark.parametrize("spec", ["ij,jk->ik", "i+k,k->i", "i,i->"])
@pytest.mark.parametrize("dtype", [int, np.float32, complex])
def test_the_check_of_a_run_tells_a_wrong_result(spec, dtype):
    explanation = tl.explain(spec, dtype=dtype)
    result = np.array(explanation.run())
    assert timing.checked(explanation.operation, result)[0]
    result.flat[-1] += 1
    assert not timing.checked(explanation.operation, result)[0]


def test_run_refuses_a_text_that_has_a_mistake():
    lab = tl.lab()
    lab.spec = "ij,jk->il"
    with pytest.raises(tl.TensorlabError, match="l is in the result"):
        lab.run()


def test_the_saved_picture_has_a_call_that_goes_on_from_there():
    a = np.arange(6.0).reshape(2, 3)
    lab = tl.lab("ij->i", a, dtype=np.float64)
    lab.spec, lab.reduce, lab.pane = "ij->j", "min", "gradient"
    lab.edit("A", (1, 2), "-inf")
    saved = lab._repr_mimebundle_()[0]["text/html"]
    again = eval(html.unescape(re.findall(r">(tl\.lab\(.*)</pre>$", saved)[0]))
    assert again.view == lab.view and again.explanation.run().tolist() == [0, 1, -np.inf]


def test_a_call_from_a_saved_notebook_still_opens():
    a = np.arange(6).reshape(2, 3)
    own = tl.lab("ij->j", a, names=("x", "y"), edits={"operand 1": {(1, 2): 9}}, pane="gradient")
    assert drawn(own, "y").tolist() == [3, 5, 11]
    made_up = tl.lab("ij->j", shapes="2x2", edits={"A 2x2": {(0, 0): 9.0}}, cursor={"i": 0, "j": 1})
    assert drawn(made_up, "B").tolist() == [12, 6]


def test_the_picture_and_the_explanation_agree_after_an_array_is_written_to():
    lab = tl.lab("i->", a := np.ones(3))
    a[0] = 5
    assert lab.explanation.run() == drawn(lab, "B") == 7


@pytest.mark.parametrize("setting", ["h=a", "h=1j", "h=1e999", "h=-1", "reduction=a"])
def test_a_call_with_a_senseless_setting_gets_a_plain_message(setting):
    a = np.ones(6)
    lab = tl.lab("i->", a)
    lab.spec = f'reduce(a, "(h d) -> h", {setting})'
    assert "Error: " not in problem(lab)
