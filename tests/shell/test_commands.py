"""Each command of the table, as a user would enter it."""

import re
from itertools import product

import numpy as np
import pytest
from rich.cells import cell_len

import tensorlab as tl
from tensorlab.explore.gallery import GALLERY
from tensorlab.shell.commands import SPECS, TABLE

A, B = np.arange(6.0).reshape(2, 3) - 2, np.arange(12.0).reshape(3, 4)
LOOKING = "einsum sizes cell step order memory grad cost threads".split()  # noqa: SIM905
COPYABLE = ["code", "code cpu", "cuda", "words"]  # whose lines are never cut


@pytest.fixture
def enter(user):
    enter = user(a=A, b=B, np=np, In=[""])
    enter("ij,jk->ik a b")
    return enter


@pytest.mark.parametrize("number", range(1, len(GALLERY) + 1))
def test_every_view_of_every_example_and_of_its_gradient(user, number):
    enter = user()
    enter(f"examples {number}")
    assert enter.value.spec == GALLERY[number - 1].spec
    for prefix, command in product(("", "grad 0 "), LOOKING):
        assert 0 < max(map(cell_len, enter(prefix + command).splitlines())) <= 80
    assert all(enter(command).strip() for command in COPYABLE)


@pytest.mark.parametrize(
    "line",
    [
        *(
            "ij,jk->ik 2x0 0x3",
            "ij->ji 0x3",
            ",-> () ()",
            "ij,j->i flags flags[0]",
            "i,i-> objects objects",
        ),
        *("ij,jk->ik 100000x100000 100000x100000", "i => 2", "ij,j->i z z.real[0]", "2*o+1 => o"),
    ],
)
def test_odd_operations_get_a_view_or_a_reason(user, line):
    objects = np.array([10**30, 2], object)
    enter = user(flags=np.eye(2, dtype=bool), objects=objects, z=np.eye(2) * 1j)
    enter(line)
    for prefix, command in product(("", "grad 1 "), (*LOOKING, *COPYABLE, "step end", "cell")):
        try:
            assert enter(prefix + command).strip()
        except tl.TensorlabError as error:
            assert re.search(
                "no cells|size 0|no operand|cannot compute|no terms|rung|too", str(error)
            )


@pytest.mark.parametrize(
    "line",
    [
        "ij,jk->ik a b",
        "“ij，jk ⟶ ik”, a, b",
        "i\u00a0j, j\u3000k –> i k a b",
        "C[i,k] := a[i,j] * b[j,k]",
        'torch.einsum("ij,jk->ik", a, b)',
        "einsum y = np.einsum('ji,jk->ik', a.T, b * np.ones(4))",
        "ij,jk->ik [[-2,-1,0],[1,2,3]] b",
    ],
)
def test_variables_are_operands(enter, line):
    enter("i->")
    enter(line)
    assert enter("run").startswith("Ran on python in")
    assert (enter.value == A @ B).all()


def test_a_pasted_call_keeps_names_that_are_not_defined(enter):
    assert "query[b,q,d] * key[b,k,d]" in enter('torch.einsum("bqd,bkd->bqk", query, key)')


def test_a_tensor_that_requires_grad_can_be_explained(user, peer):
    torch = peer("torch")
    assert "B[] = 1 + 1 + 1 = 3" in user(w=torch.ones(3, requires_grad=True))("i-> w")
    assert tl.explain("i->", torch.nn.Parameter(torch.ones(3))).run() == 3


@pytest.mark.parametrize("backend", ["python", "cpu", "cudasim"])
def test_run_says_which_backend_ran(enter, backend):
    assert enter(f"run {backend}").startswith(f"Ran on {backend} in")
    assert (enter.value == A @ B).all()
    assert (
        enter(f"code {backend}").split()
        == tl.explain("C[i,k] = a[i,j] * b[j,k]", A, B).code(backend).split()
    )


def test_cell_lists_its_terms(enter):
    shown = enter("cell C[1, -1]")
    assert re.findall(r"a\[(\d),(\d)\]×b\[(\d),(\d)\]", shown) == [("1", j, j, "3") for j in "012"]
    assert f"C[1,3] = 1×3 + 2×7 + 3×11 = {(A @ B)[1, 3]:.0f}" in shown
    assert "i=1 k=3 j=1" in enter("step")


@pytest.mark.parametrize("order", ["ikj", "j i k", "k,j,i"])
def test_steps_follow_the_loop_order_and_keep_a_running_total(enter, order):
    labels, sizes = re.findall(r"\w", order), {"i": 2, "j": 3, "k": 4}
    assert re.findall(r"for (\w) in", enter(f"order {order}")) == labels
    for count, values in enumerate(product(*(range(sizes[label]) for label in labels)), 1):
        point, shown = dict(zip(labels, values, strict=True)), enter("step")
        i, j, k = point["i"], point["j"], point["k"]
        assert f"step {count} of 24   {' '.join(f'{x}={n}' for x, n in point.items())}" in shown
        assert float(shown.split()[-1]) == A[i, : j + 1] @ B[: j + 1, k]
        assert re.search(r"→ .*\+= a\[i, j\] \* b\[j, k\]", shown)
    assert "step 24 of" in enter("step 5")
    assert "step 22 of" in enter("step -2")
    enter("run")
    assert (enter.value == A @ B).all()


def test_a_step_in_the_padding_is_skipped(enter):
    enter("examples padded")
    assert "skipped: y + r - 1 is -1" in enter("step")


def test_memory_shows_the_stride_that_the_best_order_removes(enter):
    shown = enter("memory")
    assert re.search(r"b\[j,k\] +4\*j \+ k +\(32, 8\) +96 B +4", shown)
    assert "b  ■···■··· ■···" in shown
    assert "outermost first: i j k" in enter("order best")
    assert "b  ■■■■···· ····" in enter("memory")


def test_grad_leaves_the_operation_in_hand(enter):
    assert "db[j,k] = dC[i,k] * a[i,j]" in enter("grad")
    enter("grad b run")
    assert (enter.value == A.T @ np.ones((2, 4))).all()
    enter("run")
    assert (enter.value == A @ B).all()


def test_sizes_change_one_at_a_time_or_by_shapes(enter):
    assert "made up" in enter("sizes j=1_000")
    assert re.search(r"a\[i,j\] +\(2, 1000\)", enter("sizes"))
    assert "(5, 7)" in enter("sizes 5×6, 6×7")
    enter("t (h d) -> h t d h=2 t=5 d=3")
    assert "(2, 4, 8)" in enter("sizes 4x16")
    enter("Out[i,k] := In[i,j] * In[j,k]")
    assert "(9, 9)" in enter("sizes k=9")


def test_cost_counts_each_step(enter):
    enter("ij,jk,k->i 10x20 20x30 30")
    assert re.search(rf"total +{2 * 20 * 30 + 2 * 10 * 20:,}", shown := enter("cost"))
    assert f"{3 * 10 * 20 * 30:,} FLOPs" in shown


def test_time_names_the_backend_and_numpy(enter):
    assert re.search(r"python +[\d.]+ [µm]s.*\nnp.einsum +[\d.]+ [µm]s", enter("time python"))


def test_threads_tell_scattered_from_coalesced(enter):
    enter("ij,jk->ik 64x64 64x64 dtype=float32")
    assert re.search(r"read A +0 64 128 .* 32 +4 +scattered", enter("threads cell 0,0"))
    assert re.search(r"read B +0 1 2 .* 4 +4 +coalesced", shown := enter("threads coalesced 0,0"))
    assert "scattered" not in shown
    assert "conflict" in enter("threads shared")


def test_threads_show_the_kernel_that_does_the_work_or_any_other(enter):
    enter("i,i-> 1000000 1000000")
    assert "kernel 1 of" in (shown := enter("threads tuned")) and "read B" in shown
    assert "kernel 2 of" in (shown := enter("threads tuned kernel 2")) and "read B" not in shown
    for line, complaint in [("threads kernel 9", "only 1 kernel"), ("threads kernel 0", "from 1")]:
        with pytest.raises(tl.TensorlabError, match=complaint):
            enter(line)


def test_threads_quote_the_lines_that_they_number(enter):
    enter("ij,jk,kl->il")
    shown = enter("threads cell kernel 2")
    number = re.search(r"(\d+) +write D", shown)[1]
    assert re.search(rf"^ *{number} +(D\[.*\] = total)$", shown, re.M)[1] in enter("cuda cell")


@pytest.mark.parametrize("sizes", ["sizes={'d': 3}", 'sizes = {"b": 2, "d":3}', "sizes={d: 3}"])
def test_sizes_can_be_given_as_an_error_advises(enter, sizes):
    enter(f"b (h d) -> b h d 2x12 {sizes}")
    assert enter.value.shape == (2, 4, 3)


def test_a_stretched_axis_is_not_captioned_as_a_label(enter):
    assert "A[a,0,i,j] at a=1  " in enter("...ij,...jk->...ik 5x1x2x3 4x3x2")


def test_html_writes_the_page(enter, tmp_path):
    enter(f'html "{tmp_path}/my page.html"')
    assert "<html" in (tmp_path / "my page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ij,jk->ik a c", "no variable c"),
        ("ij,jk->ik a 3x", "not a shape"),
        ("ij,jk->ik a b[9]", "IndexError"),
        ("C[i] := a[i,j] * c[j]", "no array c"),
        ("ij->i i=-1", "whole number"),
        ("ij->i reduse=max", "no option 'reduse'"),
        ("cell 2,0", "no cell"),
        ("cell 1", "looks like 1,2"),
        ("step on", "takes a count"),
        ("order i j", "each of i, k and j once"),
        ("grad c", "no operand 'c'"),
        ("run gpu", "no backend 'gpu'"),
        ("run cpu shared", "Only cuda and cudasim"),
        ("cuda fastest", "rung"),
        ("sizes z=3", "'z'"),
        ("examples 99", "numbered 1 to"),
        ("cost now", "takes nothing"),
        ("help gard", "Did you mean grad"),
        ("html", "Name the file"),
    ],
)
def test_a_mistake_names_its_cause_and_loses_nothing(enter, line, cause):
    with pytest.raises(tl.TensorlabError, match=re.escape(cause)):
        enter(line)
    enter("run")
    assert (enter.value == A @ B).all()


def test_shapes_too_large_to_make_up_are_not_run(enter):
    enter("ij->i 100000x100000")
    for command in "run", "time cpu":
        with pytest.raises(tl.TensorlabError, match=r"need 74\.5 GiB"):
            enter(command)


def test_a_command_needs_a_spec_first(user):
    with pytest.raises(tl.TensorlabError, match="no spec yet"):
        user()("grad")


def test_all_that_help_suggests_works(user, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in (
        *(spec + rest for spec, rest, _ in SPECS),
        *(x for c in TABLE for x in c.examples),
    ):
        enter = user(a=A, b=B)
        enter("exercise row-totals")
        enter("ij,jk->ik")
        if re.search("open|save|load|tile", line):
            enter("causal attention")
        assert enter(line).strip()


def test_help_lists_every_command(enter):
    for command in TABLE:
        assert f"\n{command.name} " in enter("help")


def test_running_a_dask_array_says_that_nothing_ran(user, peer):
    enter = user(d=peer("dask.array").from_array(A))
    enter("ij->i d")
    assert "Nothing runs until .compute()" in enter("run")
    np.testing.assert_array_equal(enter.value.compute(), A.sum(1))
