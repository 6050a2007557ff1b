"""Python in the lab's box runs only when the button asks for it."""

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.explore.lab_call import call_for
from tests.workbench.test_lab import problem, shapes

LOOPS = "for i in range(2):\n    for j in range(3):\n        y[i] += W[i, j] * x[j]"


def test_neither_typing_nor_run_nor_a_saved_state_runs_it(tmp_path):
    code = f"open({str(tmp_path / 'ran')!r}, 'w').close()\n{LOOPS}"
    lab = tl.lab(pane="")
    for letter in code:
        lab.spec = code[: len(lab.spec) + 1] if code.startswith(lab.spec) else letter
    assert (lab.spec, lab.status["code"]) == (code, True)
    with pytest.raises(tl.TensorlabError, match="only when you ask"):
        lab.run()
    assert "only when you ask" in lab._saved()
    again = eval(call_for(lab._state))
    assert again.status["code"] and not (tmp_path / "ran").exists()
    again.lift()
    assert (tmp_path / "ran").exists()
    assert (again.spec, problem(again)) == ("y[i] = W[i,j] * x[j]", None)
    assert 'np.einsum("ij,j->i", W, x)' in again.timing["text"]


def test_code_that_exits_does_not_end_the_labs_python():
    with pytest.raises(tl.TensorlabError, match="The code exits"):
        tl.lab("import sys\nsys.exit(1)").lift()


def test_the_code_sees_the_labs_arrays_and_shapes():
    left, right = np.arange(6.0).reshape(2, 3), np.arange(3.0)
    lab = tl.lab("ij,j->i", left, right, pane="")
    lab.spec = "t = np.exp(left.T) * right[:, None]\nout = t.max(0)"
    lab.lift()
    np.testing.assert_allclose(lab.explanation.run(), (np.exp(left) * right).max(1))
    lab.spec, lab.shapes = "p @ q.T", "p=5x2 q=4x2"
    lab.lift()
    assert shapes(lab) == [(5, 2), (4, 2)]


def test_code_that_cannot_be_lifted_stays_in_the_box():
    lab = tl.lab(code := "for i in range(1, 9):\n    y[i] = y[i - 1] + x[i]", pane="")
    with pytest.raises(tl.TensorlabError, match=r"(?s)carries y.*line 2"):
        lab.lift()
    assert lab.spec == code


def test_a_mistake_in_a_program_is_not_taken_for_python():
    assert not tl.lab("y[i] = relu(W[i,j] * x[j])", pane="").status["code"]


def test_a_page_that_is_served_to_visitors_runs_no_code(monkeypatch):
    monkeypatch.setenv("SERVER_SOFTWARE", "voila/0.5")
    with pytest.raises(tl.TensorlabError, match="visitors"):
        tl.lab(LOOPS, pane="").lift()
