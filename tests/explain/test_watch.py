import gc
import inspect
import subprocess
import sys
import threading
import weakref
from html.parser import HTMLParser

import numpy as np
import opt_einsum
import pytest
from numpy import einsum as imported_earlier

import tensorlab as tl

A, B = np.arange(6.0).reshape(2, 3), np.arange(12.0).reshape(3, 4)


def test_a_row_has_the_place_the_shapes_and_the_values():
    with tl.watch() as calls:
        line = inspect.currentframe().f_lineno + 1
        result = imported_earlier("ij, jk -> ik", A, B)
    (call,) = calls
    assert isinstance(call, tl.Explanation)
    assert (call.file, call.line, call.library) == (__file__, line, "numpy")
    assert (call.spec, call.shapes, call.count, call.flops) == (
        "ij,jk->ik",
        [(2, 3), (3, 4)],
        1,
        48,
    )
    np.testing.assert_array_equal(result, A @ B)
    np.testing.assert_array_equal(call.run("python"), A @ B)


def test_the_place_of_a_call_in_a_kernel_is_its_cell():
    from jupyter_client.manager import run_kernel

    cell = "with tl.watch() as calls:\n    np.einsum('i->', np.ones(2))"
    with run_kernel() as kernel:
        kernel.execute_interactive("import numpy as np, tensorlab as tl")
        reply = kernel.execute_interactive(cell, user_expressions={"table": "calls"})
    shown = reply["content"]["user_expressions"]["table"]["data"]
    assert all("Cell In[2], line 2" in shown[kind] for kind in ("text/plain", "text/html"))


def test_each_library_is_recorded_once_whatever_it_calls(peer):
    torch, jax, einops = map(peer, ("torch", "jax", "einops"))
    a, b = torch.tensor(A, requires_grad=True), torch.tensor(B)
    with tl.watch() as calls:
        product = torch.einsum("ij,jk->ik", [a, b])
        results = [
            product.detach(),
            np.einsum(A, [0, 1], B, [1, 2]),
            jax.jit(lambda x, y: jax.numpy.einsum("ij,jk->ik", x, y))(A, B),
            opt_einsum.contract(A, ("row", "mid"), B, ("mid", "col"), ("row", "col")),
            einops.einsum(a, b, "... row mid, mid col -> ... row col").detach(),
        ]
    assert [call.library for call in calls] == ["torch", "numpy", "jax", "opt_einsum", "einops"]
    assert {(call.file, call.title) for call in calls} == {(__file__, "Matrix product")}
    for result in results:
        np.testing.assert_array_equal(result, A @ B)
    product.sum().backward()
    np.testing.assert_array_equal(a.grad, np.ones((2, 4)) @ B.T)


def test_compiled_pytorch_runs_whole_and_its_rows_point_at_the_caller(peer):
    torch, einops = map(peer, ("torch", "einops"))
    gram = torch.compile(
        lambda x: einops.einsum(x, x, "i j, k j -> i k"), fullgraph=True, backend="eager"
    )
    with tl.watch() as calls:
        result = gram(torch.tensor(A))
    np.testing.assert_array_equal(result, A @ A.T)
    assert [(call.file, call.count) for call in calls] == [(__file__, 1)]


def test_operands_that_numpy_cannot_hold(peer):
    torch = peer("torch")
    with tl.watch() as calls:
        assert torch.einsum("ii", torch.eye(3, dtype=torch.bfloat16)) == 3
        assert torch.einsum("ij->", torch.empty(2, 2, device="meta")).is_meta
        assert torch.vmap(lambda x: torch.einsum("i,i", x, x))(torch.ones(2, 3)).tolist() == [3, 3]
    assert [call.spec for call in calls] == ["i,i", "ij->", "ii"]
    assert all("stand-in-values" in [note.code for note in call.notes] for call in calls)


def test_repeats_are_one_row_and_the_costliest_total_is_first():
    with tl.watch() as calls:
        np.einsum("ij,jk->ik", A, B)
        for _ in range(100):
            np.einsum("ij->", A)
    assert [(call.spec, call.count) for call in calls] == [("ij->", 100), ("ij,jk->ik", 1)]
    assert calls[-1].spec == "ij,jk->ik"


def test_the_cost_is_that_of_the_order_that_the_library_takes():
    square = np.ones((50, 50))
    with tl.watch() as calls:
        for optimize in True, False:
            np.einsum("ij,jk,k->i", square, square, square[0], optimize=optimize)
    assert [call.flops for call in calls] == [3 * 50**3, 4 * 50**2]
    assert str(calls).count("[cheaper-order]") == 1


def test_operands_are_remembered_as_they_were_before_the_call():
    square = np.arange(4.0).reshape(2, 2)
    with tl.watch() as calls:
        assert np.einsum("ij,ij->ij", square, square, out=square) is square
    assert calls[0].operands[0].tolist() == [[0, 1], [2, 3]]


def test_no_large_operand_is_kept_alive():
    large = np.ones((500, 400))
    alive = weakref.ref(large)
    with tl.watch() as calls:
        np.einsum("ij->i", large)
        np.einsum("ij->i", large[:2, :2])
        with pytest.raises(ValueError):
            np.einsum("ii", large)
    del large
    gc.collect()
    assert alive() is None
    assert calls[0].shapes == [(500, 400)]


def test_a_failing_call_keeps_its_exception_and_gains_a_diagnosis():
    with pytest.raises(ValueError) as plain:
        np.einsum("ij,jk->ik", A, B.T)
    with pytest.raises(ValueError) as watched, tl.watch() as calls:
        np.einsum("ij,jk->ik", A, B.T)
    assert (watched.type, watched.value.args) == (plain.type, plain.value.args)
    (note,) = watched.value.__notes__
    assert "Did you mean ij,kj->ik" in note
    assert [failure.spec for failure in calls.failures] == ["ij,jk->ik"]
    assert "ij,kj->ik" in str(calls)


@pytest.mark.parametrize(
    ("spec", "phrase"),
    [("row col -> col", "In letters it is rc->c"), ("ij->iij", "repeated label")],
)
def test_a_spec_that_only_tensorlab_reads(spec, phrase):
    with tl.watch(), pytest.raises(ValueError) as caught:
        np.einsum(spec, A)
    assert phrase in caught.value.__notes__[0]


@pytest.mark.parametrize("args", [(), ("ij",), (None, A), ("i", np.array(["a"])), ("i", [[1], []])])
def test_nonsense_fails_or_not_as_it_would_unwatched(args):
    def outcome():
        try:
            return repr(np.einsum(*args))
        except Exception as error:
            return repr(error)

    with tl.watch():
        watched = outcome()
    assert watched == outcome()


def test_everything_is_restored_after_an_exception():
    def state():
        function = opt_einsum.contract
        return function.__code__, function.__kwdefaults__, {**vars(function)}, [*sys.meta_path]

    before, signature = state(), inspect.signature(np.einsum)
    with pytest.raises(KeyboardInterrupt), tl.watch() as calls:
        assert inspect.signature(np.einsum) == signature
        raise KeyboardInterrupt
    np.einsum("ij->", A)
    assert state() == before
    assert str(calls) == "No einsum was recorded."


def test_watches_nest_and_see_other_threads():
    with tl.watch() as outer:
        with tl.watch() as inner:
            threads = [threading.Thread(target=lambda: np.einsum("ij->", A)) for _ in range(8)]
            for thread in threads:
                thread.start()
            for thread in threads:
                thread.join()
        np.einsum("ij->j", A)
    assert [call.count for call in inner] == [8]
    assert [call.count for call in outer] == [8, 1]


def test_a_library_that_is_first_imported_inside():
    script = """
import sys, numpy as np, tensorlab as tl
with tl.watch() as calls:
    assert "opt_einsum" not in sys.modules
    from opt_einsum import contract
    contract("i->", np.ones(3))
contract("ij->", np.ones((3, 3)))
print([(call.library, call.spec) for call in calls])
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert output.stdout.strip() == "[('opt_einsum', 'i->')]", output.stderr


def test_the_tables_show_warnings_and_keep_text_as_text():
    with tl.watch() as calls:
        exec(compile("np.einsum('ij,kl->ik', A, B.T)", "<script>\x1b[2J[bold].py", "exec"))
        with pytest.raises(ValueError):
            np.einsum("<script>\x1b[2J", A)
    text, tags, parser = str(calls), set(), HTMLParser()
    assert "ij,kj->ik" in text
    assert "[bold].py:1" in text
    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 80
    parser.handle_starttag = lambda tag, _: tags.add(tag)
    parser.feed(calls._repr_html_())
    assert "table" in tags
    assert "script" not in tags
