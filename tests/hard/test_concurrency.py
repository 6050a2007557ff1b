"""Threads, fork and spawn give right answers, at the least convenient moments."""

import ast
import gc
import multiprocessing
import threading
import weakref

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.common.syntax import parse_python
from tensorlab.runtime import threads
from tests.hard.children import run

CHECK = """
    def check(seed, spec="ij,jk->ik"):
        a, b = np.random.default_rng(seed).integers(-9, 9, (2, 200, 200)).astype(float)
        assert (tl.einsum(spec, a, b, backend="cpu") == np.einsum(spec, a, b)).all()
        return "right"
"""
needs_fork = pytest.mark.skipif(
    "fork" not in multiprocessing.get_all_start_methods(), reason="needs fork"
)


def test_sixteen_threads_make_their_first_calls_at_once():
    script = """
    import threading
    from concurrent.futures import ThreadPoolExecutor
    together = threading.Barrier(16)

    def work(seed):
        together.wait()
        for spec in np.roll(["ij,jk->ik", "ij,ij->i", "ij,ji->ij"], seed).tolist() * 3:
            check(seed, spec)
        x = tl.tensor(np.full((3, 3), float(seed)), requires_grad=True)
        tl.einsum("ij,ij->", x, x).backward()
        assert (x.grad.numpy() == 2 * seed).all()
        assert tl.einsum("i,i->", [seed, 1], [2, 3], backend="cudasim") == 2 * seed + 3
        return tl.explain("ij,jk->ik", (seed, 2), (2, 3)).to_dict()["shape"][0]

    sys.setswitchinterval(1e-4)
    print(sum(ThreadPoolExecutor(16).map(work, range(16))))
    """
    assert run(CHECK + script, TENSORLAB_THREADS=4) == "120"


@needs_fork
def test_a_fork_while_another_thread_imports_numba_compiles_or_runs(tmp_path):
    script = """
    import signal, threading, time, warnings
    warnings.filterwarnings("ignore", ".*fork")
    done, ran = threading.Event(), threading.Event()

    def busy():
        while not done.is_set():
            check(0)
            ran.set()

    def forked():
        if (child := os.fork()) == 0:
            signal.alarm(120)
            os._exit(check(1, "ij,ij->i") != "right")
        return os.waitpid(child, 0)[1]

    threading.Thread(target=busy).start()
    while "numba" not in sys.modules:
        time.sleep(0.001)
    first = forked()
    ran.wait()
    print(first, forked(), forked())
    done.set()
    """
    assert run(CHECK + script, TENSORLAB_CACHE=tmp_path, TENSORLAB_THREADS=3) == "0 0 0"


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_pool_of_processes_sends_back_results_and_errors(method):
    arrays = np.arange(2.0 * 700 * 700).reshape(2, 700, 700)
    calls = [("ij,ij->i", array, array) for array in arrays]
    expected = [np.einsum(*call) for call in calls]
    np.testing.assert_allclose(tl.einsum(*calls[0]), expected[0])  # so the helpers have started
    with multiprocessing.get_context(method).Pool(2) as pool:
        np.testing.assert_allclose(pool.starmap_async(tl.einsum, calls).get(120), expected)
        with pytest.raises(tl.TensorlabError, match=r"(?s)3 in A but 5 in B.*\^.*bi,oi->bo"):
            pool.apply_async(tl.einsum, ("bi,io->bo", np.ones((2, 3)), np.ones((5, 3)))).get(120)


def test_a_thread_that_outlasts_the_main_one_and_an_exit_handler_can_compute():
    script = """
    import atexit, threading
    atexit.register(lambda: print(check(1, "ij,ij->i")))
    threading.Thread(target=lambda: threading.main_thread().join() or print(check(0))).start()
    """
    assert run(CHECK + script, TENSORLAB_THREADS=2).split() == ["right", "right"]


@pytest.fixture
def helper(monkeypatch):
    monkeypatch.setattr(threads, "_helpers", lambda: [inbox])
    inbox = threads._helper.__wrapped__(0, False)
    return inbox


def test_a_helper_that_is_busy_elsewhere_delays_nothing_and_holds_no_array(helper):
    helper.put((free := threading.Event()).wait)
    cells = np.zeros(100)
    threads.share(lambda first, last, cells=cells: cells[first:last].fill(1), 100, 1e9)
    assert cells.all()
    cells = weakref.ref(cells)
    assert cells() is None
    free.set()


def test_a_failure_on_a_helper_reaches_the_caller(helper):
    failed, caller = threading.Event(), threading.current_thread()

    def kernel(first, last):
        if threading.current_thread() is caller:
            assert failed.wait(60)
        else:
            failed.set()
            raise MemoryError

    with pytest.raises(MemoryError):
        threads.share(kernel, 100, 1e9)


def test_parsing_python_survives_another_parse_in_the_middle():
    """What a collection does when it switches threads. Python 3.11.7's own parser fails here."""

    def meddle(phase, info):
        if not meddled:
            meddled.append(ast.parse("1"))

    source, meddled = "x = [(1, [2])] * 3\n" * 2000, []
    thresholds = gc.get_threshold()
    gc.collect()
    gc.set_threshold(700)
    gc.callbacks.append(meddle)
    try:
        assert len(parse_python(source).body) == 2000 and meddled
    finally:
        gc.callbacks.remove(meddle)
        gc.set_threshold(*thresholds)


def test_a_thread_count_that_is_no_number_is_named(monkeypatch):
    monkeypatch.setenv("TENSORLAB_THREADS", "all")
    with pytest.raises(tl.TensorlabError, match=r"TENSORLAB_THREADS.*'all'"):
        threads.thread_count.__wrapped__()
