"""What the first screen and a Tensor's grids say, read back and held to NumPy."""

import re
import subprocess
import sys
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

import tensorlab as tl
from tensorlab.display.terminal.screen import plain_text
from tensorlab.explore.gallery import GALLERY


@st.composite
def contractions(draw):
    sizes = {label: draw(st.integers(1, 3)) for label in "ijk"}
    inputs = draw(st.lists(st.text("ijk", max_size=3), min_size=1, max_size=3))
    used = sorted(set("".join(inputs)))
    result = draw(st.permutations(used))[: draw(st.integers(0, len(used)))]
    random = np.random.default_rng(draw(st.integers(0, 99)))
    arrays = [random.integers(-9, 10, [sizes[label] for label in labels]) for labels in inputs]
    return f"{','.join(inputs)}->{''.join(result)}", arrays


def marked_numbers(screen):
    runs = re.findall(r"(?<![A-Za-z])\[([\d ]+)\]", screen)
    return sorted(int(number) for run in runs for number in run.split())


@given(contractions())
def test_the_cell_that_is_spelled_out_adds_up_to_numpys(case):
    spec, arrays = case
    screen = plain_text(tl.explain(spec, *arrays), width=100)
    place, terms, total = re.search(r"\n\n\w\[([\d,]*)\] = ([^=]*)\s=\s(-?\d+)\n", screen).groups()
    assert int(total) == np.einsum(spec, *arrays)[tuple(map(int, re.findall(r"\d", place)))]
    if not re.search("[…A-Z]", terms):
        assert eval(f"({terms.replace('×', '*')})") == int(total)


def test_the_first_screen_has_every_part():
    screen = repr(tl.explain("bij,bjk->bik"))
    words = " ".join(screen.split())
    for part in (
        *("Batched matrix product", "read as letters", "C[b,i,k] = A[b,i,j] * B[b,j,k]"),
        *("b 2 batch", "i 3 kept", "j 4 summed", "A[b,i,j] (2, 3, 4) (12, 4, 1)"),
        *("C[b,i,k] (2, 3, 5) (15, 5, 1)", "for j in range(4): total += A[b, i, j] * B[b, j, k]"),
    ):
        assert part in words
    assert len(screen.splitlines()) <= 30


def test_exactly_the_sources_are_marked_even_along_a_leading_axis():
    a = np.arange(24).reshape(4, 2, 3)
    screen = repr(tl.explain("kij->ij", a))
    assert marked_numbers(screen) == sorted([*a[:, 1, 2], a[:, 1, 2].sum()])


def test_a_window_of_more_terms_than_are_listed_is_marked_whole():
    a = np.arange(360).reshape(6, 10, 6) + 1000
    assert marked_numbers(repr(tl.explain("ijk->", a))) == [*a[0, :6].ravel(), a.sum()]


def test_real_strides_are_shown():
    screen = repr(tl.explain("ij->i", np.zeros((4, 6), np.float32).T[::-2]))
    assert re.search(r"A\[i,j\] +\(3, 4\) +\(-2, 6\) +float32", screen)


def test_a_warning_is_shown_with_its_code():
    screen = " ".join(repr(tl.explain("ij,jk->ik", (2, 1), (3, 4))).split())
    assert re.search(r"warning: A has size 1 along j.*\[stretched-sum\]", screen)


CHAIN = [chr(0x4E00 + n) for n in range(101)]
AWKWARD = {
    "huge": ("ij,jk->ik", (10**9, 10**9), (10**9, 10**9)),
    "broadcast": ("ij->i", np.broadcast_to(1.5, (10**6, 10**6))),
    "many axes": ("abcdefghijklmnopqrstuvwxyz->zxvtrpnljhfdb",),
    "many operands": (",".join(map("".join, pairwise(CHAIN))) + "->",),
    "long words": (f"{'a' * 90} b -> b {'a' * 90}",),
    "empty": ("ij,jk->ik", (2, 0), (0, 3)),
    "complex": ("ij,jk->ik", np.full((9, 9), -1e-7 / 3 + 1e9j / 7), np.eye(9)),
}


@pytest.mark.parametrize("width", [40, 80])
@pytest.mark.parametrize("name", [*AWKWARD, *(entry.title for entry in GALLERY)])
def test_the_first_screen_fits_and_stays_short(name, width):
    entry = next((entry for entry in GALLERY if entry.title == name), None)
    arguments = (entry.spec, *entry.shapes) if entry else AWKWARD[name]
    lines = plain_text(tl.explain(*arguments, **entry.options if entry else {}), width).splitlines()
    assert max(map(cell_len, lines)) <= width
    more = entry.spec.count("\n") if entry else 0  # each line of a program has a tensor to draw
    assert len(lines) <= (64 + 3 * more if width == 80 else 110 + 5 * more)


def test_names_and_values_stay_text():
    class Sly:
        def __str__(self):
            return "\x1b[2J[red]x"

    shown = repr(tl.tensor(np.array([Sly()]), name="[bold]w"))
    assert "[bold]w" in shown
    assert "\ufffd[2J[red]x" in shown
    assert "[/x][i]" in repr(tl.explain("i->", tl.tensor([1], name="[/x]")))


def test_a_tensor_has_outputs_down_inputs_across_and_a_frame_per_batch():
    lines = repr(tl.range_of_shape(batch=2, input=3, output=4, name="w")).splitlines()
    assert lines[0] == "w  float64  batch 2  input 3  output 4  shape (2, 4, 3)"
    assert re.findall(r"batch=\d", lines[2]) == ["batch=0", "batch=1"]
    assert lines[3].count("output\\input") == 2
    rows = np.array([re.findall(r"\d+", line) for line in lines[4:8]], int).reshape(4, 2, 4)
    assert (rows[:, :, 1:].transpose(1, 0, 2) == np.arange(24).reshape(2, 4, 3)).all()


row_sizes = st.lists(st.integers(0, 30), max_size=3)


@given(row_sizes, row_sizes, row_sizes)
def test_any_tensor_fits_and_stays_short(batch, output, input):
    data = np.broadcast_to(-12345.0, (*batch, *output, *input))
    shown = repr(tl.Tensor(data, (len(batch), len(output), len(input))))
    assert max(map(cell_len, shown.splitlines())) <= 80
    assert len(shown.splitlines()) <= 100
    assert shown.count("-12345") == data.size or "…" in shown


def test_showing_an_explanation_imports_no_compiler_and_no_ipython():
    code = "import sys, tensorlab as tl; repr(tl.explain('ij,jk->ik')); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "rich" in modules
    assert not {"numba", "IPython", "matplotlib"}.intersection(modules)
