"""Without Numba, as on an Intel Mac, and without threads or psutil either, as in a browser."""

import sys

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.runtime import registry, toolchain
from tensorlab.runtime.runner import Runner
from tests.hard.children import run

AS_IN_A_BROWSER = """
    import threading
    from tensorlab.runtime import toolchain

    def refuse(thread):
        raise RuntimeError("can't start new thread")

    sys.modules.update(dict.fromkeys(["numba", "llvmlite", "psutil", "filelock", "matplotlib"]))
    toolchain.version, threading.Thread.start, sys.platform = {}.get, refuse, "emscripten"
"""


@pytest.fixture(params=[None, "0.61.2"], ids=["no Numba", "an old Numba"])
def no_compiler(request, monkeypatch):
    monkeypatch.setattr(toolchain, "version", {"numba": request.param}.get)


def test_auto_interprets_what_it_would_have_compiled(no_compiler, monkeypatch):
    a = np.arange(1600).reshape(40, 40)
    runner = Runner(tl.explain("ij,jk->ik", a, a).operation.job)
    monkeypatch.setattr(Runner, "repeated_terms", 10**6)
    for _ in range(3):
        np.testing.assert_array_equal(runner.run(a, a), a @ a)
    assert runner.backend == "python"


def test_auto_refuses_hours_of_plain_python_and_still_explains(no_compiler):
    explanation = tl.explain("ij,jk->ik", (1501, 1502), (1502, 1503))
    assert "def kernel" in explanation.code("cpu")
    with pytest.raises(tl.TensorlabError, match=r"needs numba 0\.68.*has 3,388,516,506"):
        explanation.run()


def test_the_cpu_backend_says_what_it_needs(no_compiler):
    usable, reason = registry.backend("cpu").status()
    assert not usable and "needs numba 0.68" in reason
    with pytest.raises(tl.TensorlabError, match="The cpu backend cannot run: it needs numba"):
        tl.einsum("ij->i", np.ones((3, 1009)), backend="cpu")


def test_a_students_work_needs_only_python_and_numpy():
    script = """
    from tensorlab.explain.timing import measure

    assert measure(tl.explain("ij,jk->ik", (2, 3), (3, 4)).operation).backend == "python"
    assert tl.einsum("i,j->ij", np.ones(1), np.ones(1)) == 1
    assert tl.compare("ij,jk->ik", lambda a, b: a @ b, (2, 3), (3, 4))
    assert "max" in tl.lift(lambda x: x.max(1), (2, 3)).to_html()

    from tensorlab.course import gradebook
    from tensorlab.runtime.capacity import lack_of_memory

    assert gradebook.record("lesson", "name", "ij->ji") == "" and "lesson" in gradebook.load()[0]
    assert not lack_of_memory(1 << 30) and "-bit Python" in lack_of_memory(sys.maxsize + 1)
    """
    run(AS_IN_A_BROWSER + script)


def test_a_comparison_leaves_large_work_to_numpy(no_compiler):
    """These have more terms than auto would interpret."""
    found = tl.compare("ij,jk->ik", "ij,kj->ik", (400, 400), (400, 400))
    assert found.edit.spec == "ij,jk->ik"


def test_an_axis_can_be_longer_than_a_pointer_can_count():
    """In a browser, five billion is."""
    assert "C[] = A[i] * B[i]" in repr(tl.explain("i,i->", (4 * sys.maxsize,), (4 * sys.maxsize,)))
