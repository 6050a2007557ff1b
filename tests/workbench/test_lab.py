"""The Python side of tl.lab(), with no browser."""

import queue

import ipywidgets
import numpy as np
import pytest

import tensorlab as tl
from tensorlab.explain.draft import LAYOUTS
from tensorlab.explain.gallery import GALLERY


def problem(lab):
    return (lab.status["problem"] or {}).get("message")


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
    shown = lab.view["program"]["scenes"][0]["sheets"]["A"]["strides"]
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
        (lambda _: tl.lab("i->", reduce="mean"), "'sum', 'max', 'min'"),
        (lambda _: tl.lab("i->", backend="tpu"), "backend"),
    ],
)
def test_bad_requests_name_their_cause(call, message):
    with pytest.raises(tl.TensorlabError, match=message):
        call(tl.lab("i->", np.ones(3, np.int8)))


def test_run_refuses_work_that_would_take_the_kernel_down():
    lab, timings = tl.lab("ij,jk->ik", (10**5, 10**5), (10**5, 10**5)), queue.Queue()
    lab.observe(lambda change: timings.put(change.new), "timing")
    lab.run()
    assert timings.get(timeout=60)["running"]
    assert "too much" in timings.get(timeout=60)["text"]
