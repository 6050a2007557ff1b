"""The lab's state as a link, and the lab of a web page, with no browser."""

import json
import timeit
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.display.live.page_lab import PageLab
from tensorlab.explore.gallery import GALLERY
from tensorlab.explore.lab_link import keeps_values, link_to, linked_state

# People have sent this to each other, so it must open for ever. Never write it anew.
SAMPLE = Path(__file__).with_name("link-v1.txt").read_text().strip()
A = np.arange(12.0).reshape(3, 4)


def test_a_stored_link_opens_as_it_did():
    lab = PageLab(SAMPLE)
    assert (lab.spec, lab.pane, lab.gradient) == ("ij,jk->ik", "gradient", 1)
    assert (lab.cursor, lab.loop_order) == ({"i": 1, "j": 0, "k": 2}, ["k", "j", "i"])
    left, right = map(np.asarray, lab.operation.operands)
    np.testing.assert_array_equal(left, np.int16([[5, 4, 3], [2, 1, 0]]), strict=True)
    np.testing.assert_array_equal(right, np.where(A == 6, -2.5, A))
    assert (left.strides, right.strides) == ((-6, -2), (8, 24))


@pytest.mark.parametrize(
    ("arguments", "options"),
    [
        (("ij,jk", A.T[::-1], A[:, ::2]), {"dtype": np.complex64, "casting": "unsafe"}),
        (("ij,j->i", np.broadcast_to(np.uint8(7), (2, 4)), [1, 2, 3, 4]), {"reduce": "max"}),
        (("ij,->ij", A.astype(">f4"), 2j), {"pane": "gpu", "rung": "naive"}),
        (("ij->i", tl.tensor(A > 4, name="mask")), {}),
        (("ij->i", np.zeros((0, 3))), {}),
        (("(h d)->h d", (6,)), {"sizes": {"h": 2}, "starts": {"d": 1}}),
        (("i->", np.array([1j, np.nan])), {"edits": {"operand 1": {(0,): complex("inf-2j")}}}),
        (("y[größe] = sum[j](X[größe,j])  # 100% & more\nz = y[i]", {"X": A}), {"fuse": False}),
    ],
)
def test_a_link_gives_the_same_picture(arguments, options):
    lab = tl.lab(*arguments, backend="python", **options)
    again = PageLab(link := link_to(lab._state))
    assert lab.status["problem"] is None and keeps_values(lab._state)
    assert (again.view, again.status, again.link) == (lab.view, lab.status, link)


def test_so_does_a_link_to_any_example():
    lab = PageLab("")
    for entry in GALLERY:
        lab.example(entry.title)
        assert replace(linked_state(lab.link), backend="python") == lab._state


def test_a_large_array_goes_as_its_shape_and_the_picture_says_so():
    state = tl.lab("ij->i", np.ones((1000, 1000)))._state
    lab = PageLab(link_to(state))
    assert not keeps_values(state) and len(lab.link) < 300
    assert lab.operation.operands[0].shape == (1000, 1000) and "made up" in json.dumps(lab.view)


def test_a_link_never_grows_too_long_for_a_browser_to_open():
    x, w = np.random.default_rng(0).random((2, 350, 350))
    state = tl.lab("ij,jk->ik", x, w, pane="")._state
    lab = PageLab(link_to(state))
    assert not keeps_values(state) and len(lab.link) < 2**21 and "made up" in json.dumps(lab.view)
    np.testing.assert_array_equal(lab.operation.operands[0], x)
    lab.example("Matrix product")
    assert "array" not in lab.link


@pytest.mark.parametrize(
    ("link", "cause"),
    [
        ("v=2&spec=i->", "newer"),
        *[(x, "damaged") for x in (SAMPLE[:-30], "v=", "v=x&spec=i->", "v%3D1%26spec%3Dij")],
        *[(f"spec=i->&{x}", "damaged") for x in ('sizes={"i":NaN}', "names=[1,2]", "insisted=[1]")],
        *[(f"spec=i->&{x}", "damaged") for x in ("pane=x", "sizes=[1]", "given=1", "edits=[1]")],
        (SAMPLE.replace("%3Cf8", "O"), "damaged"),
        (SAMPLE.replace("%5B4,1%5D", "%5B4000000000,1%5D"), "damaged"),
    ],
)
def test_a_bad_link_is_named(link, cause):
    with pytest.raises(tl.TensorlabError, match=cause):
        PageLab(link)


def test_the_page_hears_of_a_picture_with_its_text_and_before_the_receipt():
    lab, heard = PageLab("spec=i->"), []
    lab.take_traits()
    lab.receive({"spec": "ij->ji", "receipt": 0.5}, None, heard.append)
    ((traits, message),) = (news.values() for news in heard)
    assert (traits["link"], message) == ("v=1&spec=ij-%3Eji", {"id": 0.5})
    assert json.loads(traits["view"])["title"] == "Transpose" and "menus" not in traits


def test_a_page_says_that_it_has_no_other_libraries():
    with pytest.raises(tl.TensorlabError) as raised:
        PageLab("spec=import+no_such_library%0Ay=np.ones(2)%2B1").lift()
    assert "no_such_library" in raised.value.message and "only NumPy" in raised.value.message


def test_run_tells_the_time_by_a_clock_as_coarse_as_a_browsers(monkeypatch):
    """The first call that is timed is slow, as it is on a busy computer."""
    clock, timed, delays = timeit.default_timer, timeit.timeit, [0.05]
    monkeypatch.setattr(timeit, "default_timer", lambda: round(clock(), 3))
    monkeypatch.setattr(
        timeit, "timeit", lambda *a, **k: delays.pop() if delays else timed(*a, **k)
    )
    lab = PageLab("spec=i,i->")
    heard = []
    lab.receive({}, {"id": 1, "action": "run", "args": []}, heard.append)
    *_, running, answer, _ = heard
    assert running["traits"]["timing"]["running"] and answer["message"]["id"] == 1
    assert [bar["name"] for bar in lab.timing["bars"] if bar["share"] > 0] == ["python", "NumPy"]
