"""Whatever is not the user's own says so, in every display."""

import io
import re

import numpy as np
import pytest
from matplotlib.text import Text
from playwright.sync_api import expect
from rich.console import Console

import tensorlab as tl
from tensorlab.display.terminal.addresses import memory_view
from tensorlab.display.terminal.programs import cell_view
from tensorlab.display.terminal.screen import Screen, plain_text
from tensorlab.display.terminal.source_code import step_view
from tests.workbench.looking import grid


def everywhere(explanation):
    """The words of each display that needs no browser."""
    operation, first = explanation.operation, (0,) * len(explanation.shape)
    views = (Screen(cell_view, operation, first), Screen(step_view, operation, 0))
    texts = [repr(explanation), *map(plain_text, (*views, Screen(memory_view, operation)))]
    texts.append(re.sub("<.*?>", "", explanation._repr_html_().partition("<script>")[0]))
    for kind in ("cells", "memory"):
        texts.append(" ".join(text.get_text() for text in explanation.figure(kind).findobj(Text)))
    return [" ".join(text.split()) for text in texts]


def watched(*operands, spec="ij,jk->ik"):
    with tl.watch() as calls:
        np.einsum(spec, *operands)
    return calls[0]


def test_a_watched_operand_that_was_too_large_to_keep(show):
    call = watched(np.ones((2, 70)), np.ones((70, 70)))
    for text in everywhere(call) + everywhere(call.grad(0)):
        assert text.count("The values of B are made up") == 1
    page = show(call)
    expect(page.locator(".stage .notice")).to_be_visible()
    marks = [grid(page, name).locator(".mark").all_inner_texts() for name in "ABC"]
    assert marks == [[], ["made up"], ["from made-up values"]]


@pytest.mark.parametrize("rows", [False, True])
def test_a_step_after_an_update_shows_the_values_that_it_used_or_says_that_it_cannot(rows):
    w = tl.Tensor(np.full((2, 3), 0.5), (0, 1, 1) if rows else None, "w")
    x = tl.Tensor(np.full(3, 7.0), (0, 1, 0) if rows else None, "x")
    graph = tl.explain(tl.einsum("j->i; j => i" if rows else "ij,j->i", w, x).sum())
    w -= 0.25
    for text in everywhere(graph.step(2)):
        assert "0.25" not in text
        assert "0.5" in text or "of w are made up" in text or "strides in bytes" in text


@pytest.mark.parametrize(
    ("operands", "words"),
    [
        ((), "The operands are made up."),
        (((2, 3), (3, 2)), "The values and strides are made up."),
        ((np.ones((2, 3)), (3, 2)), "The values and strides of B are made up."),
    ],
)
def test_operands_that_were_never_given(operands, words):
    assert all(words in text for text in everywhere(tl.explain("ij,jk->ik", *operands)))


@pytest.mark.parametrize("height", [8, 16, 24])
def test_a_low_terminal_never_leaves_the_notice_out(height):
    for a in ((2, 3), np.ones((2, 3))):
        console = Console(file=io.StringIO(), width=80, height=height, force_terminal=True)
        console.print(tl.explain("ij,jk->ik", a, (3, 4)))
        assert re.search("made-up values|are made up", console.file.getvalue())


def test_real_operands_and_their_gradients_are_not_marked():
    explanation = tl.explain("ij,jk->ik", np.ones((2, 3)), np.ones((3, 2)))
    for text in everywhere(explanation) + everywhere(explanation.grad(0)):
        assert not re.search("made.up|rounded", text)


def test_dask_has_no_strides(peer):
    A = peer("dask.array").ones((4, 4), chunks=2)
    assert all("strides of A are made up" in x for x in everywhere(tl.explain("ij->i", A)))


SMALL, LARGE = np.arange(24.0).reshape(4, 6), np.arange(90_000.0).reshape(300, 300)
VIEWS = {
    "slice": lambda a: a[:, ::2],
    "flip": lambda a: a[::-1],
    "broadcast": lambda a: np.broadcast_to(a[0], a.shape),
    "transpose": lambda a: a.T,
    "columns": lambda a: a[:, 1:3],
}


@pytest.mark.parametrize("whole", [SMALL, LARGE], ids=["small", "large"])
@pytest.mark.parametrize("view", VIEWS)
def test_a_watched_view_keeps_its_strides(view, whole):
    array = VIEWS[view](whole)
    call = watched(array, spec="ij->i")
    assert call.memory.tensors[0].layout.strides == tuple(n // 8 for n in array.strides)
    assert ("made up" in repr(call)) == (array.size > 4096)
    shown = np.asarray(call.operands[0])
    assert shown.strides == array.strides
    assert np.array_equal(shown, array) == (array.size <= 4096)
    np.testing.assert_array_equal(call.run("python"), shown.sum(1))


def test_pytorch_strides_count_cells(peer):
    torch = peer("torch")
    for dtype in (torch.float64, torch.bfloat16):
        x = torch.ones(4, 6, dtype=dtype)[:, ::2].T
        with tl.watch() as calls:
            torch.einsum("ij->i", x)
        assert calls[0].memory.tensors[0].layout.strides == x.stride()


def test_the_gradient_of_a_watched_complex_column_is_conjugated():
    column = (LARGE * 1j)[:, 5]
    call = watched(np.ones(300, complex), column, spec="i,i->")
    np.testing.assert_array_equal(call.grad(0).run("python"), column.conj())


@pytest.mark.parametrize(("paper", "ink"), [("#fff", "#000"), ("#111", "#fff")])
def test_the_watch_table_reads_on_the_paper_of_the_page(show, paper, ink):
    with tl.watch() as calls:
        np.einsum("ij,kl->ik", SMALL, SMALL)
    page = show(f'<body style="background:{paper};color:{ink}">{calls._repr_html_()}')
    looks = page.locator("body *").evaluate_all(
        """all => all.map(node => {
            const { color, backgroundColor } = getComputedStyle(node);
            const pen = document.createElement("canvas").getContext("2d");
            pen.fillStyle = color;
            pen.fillRect(0, 0, 1, 1);
            return [backgroundColor, [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3)];
        })"""
    )
    for background, colour in looks:
        assert background == "rgba(0, 0, 0, 0)"
        light = np.dot((np.array(colour) / 255) ** 2.2, [0.2126, 0.7152, 0.0722]) + 0.05
        assert (1.05 / light if paper == "#fff" else light / 0.056) > 4.5  # WCAG's contrast
