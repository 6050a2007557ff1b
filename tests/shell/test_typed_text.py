"""Shapes, labels, numbers and whole lines, as people type and paste them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tensorlab import TensorlabError
from tensorlab.display.model.numbers import amount, byte_size, duration, number
from tensorlab.notation.highlight import label_spans
from tensorlab.notation.request import read_request
from tensorlab.notation.shapes import parse_shape, parse_shapes
from tensorlab.shell.lines import command_line
from tensorlab.shell.prompt import preview
from tensorlab.shell.prompt_lines import unpunctuated

SHAPE_WRITERS = [
    lambda shape: "x".join(map(str, shape)),
    lambda shape: " X ".join(map(str, shape)),
    lambda shape: "\u00a0×\u00a0".join(map(str, shape)),
    lambda shape: ",".join(map(str, shape)),
    lambda shape: "，".join(map(str, shape)),
    lambda shape: str(tuple(shape)),
    lambda shape: str(list(shape)),
    lambda shape: f"torch.Size({list(shape)})",
    lambda shape: f"TORCH.size( {list(shape)} )",
]
shapes = st.lists(st.integers(0, 10**6), min_size=1, max_size=4).map(tuple)
written_shapes = st.lists(st.tuples(shapes, st.sampled_from(SHAPE_WRITERS)), min_size=1, max_size=3)
spec_like = st.text("ijab ,->=|;[]()+*.:'\"12x→#\n\u00a0\u0301\x1b²", max_size=24)


@given(written_shapes)
def test_shapes_read_back_however_they_are_written(written):
    wanted, text = [shape for shape, _ in written], " ".join(w(shape) for shape, w in written)
    assert parse_shapes(text) == wanted
    assert list(map(parse_shape, read_request(f"i,j->i {text}", ()).operands)) == wanted


@pytest.mark.parametrize("text", ["2x", "-1", "2.5", "(2, 3", "two", "2x3 3x4", "", "1" * 30])
def test_what_is_not_one_shape_is_refused(text):
    with pytest.raises(TensorlabError, match="shape"):
        parse_shape(text)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("“ij，jk→i", "i j j k i"),
        ("batch (h d), d -", "batch h d d"),
        ("Out[i,k] := A[i,pos", "i k i pos"),
        ("b|..v..h->o; _ => b", "b h o b"),
        ("2*out=+k, c => out", "out k c out"),
    ],
)
def test_labels_are_found_in_unfinished_text(text, labels):
    spans = label_spans(text)
    assert [text[start:stop] for start, stop, _ in spans] == labels.split()
    assert [label for *_, label in spans] == labels.split()


@given(st.floats(allow_nan=False, min_value=-1e300, max_value=1e300))
def test_a_number_is_short_and_right_to_four_digits(value):
    assert len(number(value)) <= 11
    assert float(number(value)) == pytest.approx(value, rel=6e-4, abs=1e-320)


def test_numbers_of_other_kinds():
    values = (np.True_, np.int8(-3), 2.0, np.nan, -np.inf, 1 - 2j, "a\x1b[2J")
    assert list(map(number, values)) == ["True", "-3", "2", "nan", "-inf", "1-2j", "a\ufffd[2J"]
    assert [amount(12345), amount(999_999_999), amount(10**400)] == [
        "12,345",
        "1 billion",
        "1.00e+400",
    ]
    assert [byte_size(1023), byte_size(3 << 19), duration(0.01234)] == [
        "1023 B",
        "1.5 MiB",
        "12.3 ms",
    ]


@pytest.mark.parametrize(
    ("line", "spec", "operands"),
    [
        ("ij,jk->ik a b", "ij,jk->ik", "a b"),
        ("ij,jk -> ik, a, b", "ij,jk -> ik", "a b"),
        ("ab,bc->ac a b", "ab,bc->ac", "a b"),
        ("ab,b->a a b", "ab,b->a", "a b"),
        ("ab,b -> a b a", "ab,b -> a", "b a"),
        ("a,b->ab a b", "a,b->ab", "a b"),
        ("a,b -> a b", "a,b -> a b", ""),
        ("i,i-> a b", "i,i->", "a b"),
        ("ij,jk->i k", "ij,jk->i k", ""),
        ("ij,jk->ik missing b", "ij,jk->ik", "missing b"),
        ("ij,jk→ik a.T b[0,:]", "ij,jk→ik", "a.T b[0,:]"),
        ("ij,jk a b", "ij,jk", "a b"),
        ("ii 3x3", "ii", "3x3"),
        (",i->i () 3", ",i->i", "() 3"),
        ("i,k -> i + k 3 4", "i,k -> i + k", "3 4"),
        ("a b -> b a", "a b -> b a", ""),
        ("a b -> b a a", "a b -> b a", "a"),
        ("t (h d) -> h 1 t x h=2", "t (h d) -> h 1 t", "x"),
        ("t d -> t typo", "t d -> t typo", ""),
        ("“a b -> a” b", "a b -> a", "b"),
        ('"ij,jk->ik", a, b', "ij,jk->ik", "a b"),
        ("C[i, k] := A[i, j] * B[j, k] a 3x4", "C[i, k] := A[i, j] * B[j, k]", "a 3x4"),
        ("b|h->o; b|i->h => b|i->o x x", "b|h->o; b|i->h => b|i->o", "x x"),
        ("y=+r, c; r => y, 0 4x5 3", "y=+r, c; r => y, 0", "4x5 3"),
        ("i => 0", "i => 0", ""),
        ("torch.einsum('ij,jk->ik', q, k.T)", "ij,jk->ik", "q k.T"),
    ],
)
def test_a_line_splits_into_spec_and_operands(line, spec, operands):
    request = read_request(line, {"a", "b", "x"})
    assert (request.spec, request.operands) == (spec, tuple(operands.split()))


def test_settings_are_sizes_or_options():
    request = read_request("i j -> i order = 3 reduce='max', optimize=False", ())
    assert request.options == {"sizes": {"order": 3}, "reduce": "max", "optimize": False}


@pytest.mark.parametrize(
    "line",
    [
        *(
            "a",
            "a, b",
            "a, c",
            "cost",
            "cost [0]",
            "step = 2",
            "step += 1",
            "run(3)",
            "time.time()",
        ),
        *("a[b] = a[0] * cost", "s = 'ij->i'", "c = np.einsum('ij->i', a)", "(n := 3)"),
        *("tl.einsum('ij->i', a)", "print('a -> b')", "x = f('ij->i',", "def f(x) -> int:"),
        *("a  # ij->i", "# ij->i", "%time a", "!echo a->b", "import time", "for a, b in c:"),
        *("if (1,", "x, y = (1,", "sizes = {", "'hello'", "a[0] > -b", "lambda: 0", "str, int"),
        *("np.einsum('ij->i', a) * 2", "b += np.einsum('ij->i', a)", "y = tl.einsum('ij->i', z)"),
        *("f = lambda z: np.einsum('ij->i', z)", "[np.einsum('i->', z) for z in a]", "sum"),
        *("if z: np.einsum('ij->i', z)", "y = np.einsum('ij->i',", "x_new = x_old", "dot = 3"),
        *("y = f(np.einsum('ij->i', z),", "s = 'np.einsum(\"i->\", z)'", "z.repeat(2)", "dot + 1"),
        *("import torch; y = torch.einsum('i->', z)", "reduce(np.dot, z)", "trace = z"),
    ],
)
def test_python_stays_python(line):
    assert command_line(line, {"a", "b", "cost", "np"}) is None


@pytest.mark.parametrize(
    "line",
    [
        *("ij,jk", "ij,jk 2x3 3x4", "ij,jk a b", "in,nj->ij", "if,fj->ij", "...i->...", "i–>i"),
        *("'ij->i'", "“ij->i” a", "time batch -> batch", "s := a[i,i]", "a;b=>ab", "(h d) -> h"),
        *("np.einsum('ij->i', a)", "return torch.einsum(“ij->i”, z)", "ij,jk->ik("),
    ],
)
def test_a_spec_is_recognised(line):
    assert command_line(f"\ufeff {line}  # why", {"a", "b"}) == f"einsum {line}"


@pytest.mark.parametrize("line", ["grad", "Help", "cell (1, 2)", "step -1", "sizes i=3", "run cpu"])
def test_a_command_is_recognised(line):
    assert command_line(line, {"run"}) == line


@given(st.sampled_from(["", "einsum ", "ij,jk->", "C[i] := "]), spec_like)
def test_no_keystroke_breaks_the_bottom_line(user, start, rest):
    line = start + rest
    shown = preview(user(a=np.ones((2, 3)), b="text").session, line)
    assert all(line[start].isalpha() for start, _, _ in shown.colours or ())
    if start == "ij,jk->" and "\n" not in rest and "[" not in rest:
        assert shown.colours[0][0] == 0


@pytest.mark.parametrize(
    ("line", "labels"),
    [
        ("ij,jk->ik", "i j j k i k"),
        ("  einsum ij,jk->ik a 3x4", "i j j k i k"),
        ("ij,jk->", "i j j k"),
        ("ij,jk-", "i j j k"),
        ("row (h d) -> h row a h=3", "row h d h row"),
        ("D = ij->j a", "i j j"),
        ("Out[i] := a[i,pos]", "i i pos"),
        ("y += torch.einsum('ij->j', z) * 2", "i j j"),
    ],
)
def test_each_label_has_one_colour_of_its_own(user, line, labels):
    colours = preview(user(a=np.ones((2, 3))).session, line).colours
    assert [line[start:stop] for start, stop, _ in colours] == labels.split()
    pairs = {(line[start:stop], colour) for start, stop, colour in colours}
    assert len(pairs) == len(dict(pairs)) == len({colour for _, colour in pairs})


def test_typing_runs_no_code(user):
    calls = []
    session = user(f=lambda: calls.append(1), a=np.ones((2, 3))).session
    assert "Enter evaluates f()" in preview(session, "ij->i f()").words
    assert "(3,)" in preview(session, "ij->i a.T").words
    assert not calls


@pytest.mark.parametrize(
    "line", ["n = num", "print n", "hello world", "x - xs", "row mid, mid col"]
)
def test_python_and_english_are_not_taken_for_a_spec_without_punctuation(line):
    assert unpunctuated(line, {"x"}) is None
