import random
import re
import string
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.explore.gallery import GALLERY
from tests import oracle
from tests.explain.slips import call_of, real_specs

ROOT = Path(__file__).parents[2]


def notes(spec, *operands, **options):
    return {note.code: note for note in tl.explain(spec, *operands, **options).notes}


def warned(spec, *operands, **options):
    return [code for code, note in notes(spec, *operands, **options).items() if note.warns]


MISTAKES = [
    ("bqd,bke->bqk", [(2, 3, 4), (2, 5, 4)], "unpaired-labels", "bqd,bkd->bqk"),
    ("row dims, dmis -> row dims", [(2, 3), (3,)], "unpaired-labels", "row dims, dims -> row dims"),
    ("y[i] = W[i,j] * x[k]", [(2, 3), (3,)], "unpaired-labels", "y[i] = W[i,j] * x[j]"),
    ("b|d; b|e => b|", [(2, 3), (2, 3)], "unpaired-labels", "b|d; b|d => b|"),
    ("dd,bd->bd", [(3, 3), (2, 3)], "accidental-diagonal", "de,be->bd"),
    ("bi,ii->bi", [(2, 3), (3, 3)], "accidental-diagonal", "bj,ji->bi"),
    ("i,ii,i", [(3,), (3, 3), (3,)], "accidental-diagonal", "i,ij,j->"),
    ("ij,jk->ik", [(3, 1), (3, 4)], "stretched-sum", "ji,jk->ik"),
    ("ij,jk->ik", [(2, 1), (3, 4)], "stretched-sum", "i(),jk->ik"),
    ("i j, j -> i", [(2, 3), (1,)], "stretched-sum", "i j, 1 -> i"),
    ("nij,njk", [(2, 3, 4), (2, 4, 5)], "implicit-batch", "nij,njk->nik"),
    ("bi,bi", [(2, 3), (2, 3)], "implicit-batch", "bi,bi->b"),
    ("nd,dk", [(2, 3), (3, 4)], "implicit-order", "nd,dk->nk"),
    ("...i->i", [(2, 3)], "dots-summed", "...i->...i"),
    ("... hw c -> ... c hw", [(2, 3, 4)], "two-readings", "... (hw) c -> ... c hw"),
]


@pytest.mark.parametrize(("spec", "shapes", "code", "fix"), MISTAKES)
def test_a_likely_mistake_warns_and_its_fix_does_not(spec, shapes, code, fix):
    assert warned(spec, *shapes) == [code]
    assert notes(spec, *shapes)[code].fix == fix
    assert warned(fix, *shapes) == []
    arrays = list(map(np.ones, shapes))
    with pytest.warns(tl.TensorlabWarning, match=re.escape(fix)):
        tl.einsum(spec, *arrays)
    with pytest.raises(tl.TensorlabError) as caught:
        tl.einsum(spec, *arrays, strict=True)
    assert caught.value.suggestions == [fix]


def test_mistakes_are_found_without_operands():
    assert notes("bqd,bke->bqk")["unpaired-labels"].fix == "bqd,bkd->bqk"
    assert notes("row mid, mid col")["words-as-letters"].fix == "row mid, mid col -> row col"


def test_labels_of_different_sizes_cannot_have_been_one():
    assert not notes("bqd,bke->bqk", (2, 3, 4), (2, 5, 6))["summed-alone"].warns


def test_a_boolean_sum_warns_until_a_dtype_is_chosen():
    mask = np.ones((2, 3), bool)
    assert warned("ij->i", mask) == ["boolean-sum"]
    for spec, options in ("ij->ji", {}), ("ij->i", {"dtype": bool}), ("ij->i", {"reduce": "max"}):
        assert warned(spec, mask, **options) == []


@pytest.mark.parametrize("entry", GALLERY, ids=lambda entry: entry.title)
def test_the_gallery_never_warns(entry):
    assert warned(entry.spec, *entry.shapes, **entry.options) == []
    assert warned(entry.spec, **entry.options) == []
    gradient = tl.explain(entry.spec, *entry.shapes, **entry.options).grad()
    assert not any(note.warns for note in gradient.notes)


def test_ordinary_specs_never_warn():
    idioms = "ii ij,jk ji,jk ij,kj ij,ij i,i i,j ji ij,j ijk,jkl ijk,ijl ab,bc ba,bc ii,jj-> iij->j"
    for spec in *idioms.split(), "dim1 dim2, dim2 -> dim2", "...ij,...jk", *real_specs():
        if spec == "i...->i":  # written for PyTorch; NumPy refuses it
            continue
        assert warned(spec) == [], spec
        if "dim" not in spec:
            assert warned(spec, *call_of(spec, random.Random(0), sizes=(3,)).shapes) == [], spec


@settings(max_examples=120)
@given(
    st.lists(st.text("abij", max_size=3), min_size=1, max_size=3),
    st.none() | st.text("abij", max_size=2),
    st.randoms(),
)
def test_every_fix_fits_the_same_operands(operands, result, rng):
    spec = ",".join(operands) + ("" if result is None else f"->{result}")
    shapes = [tuple(map({x: rng.choice([1, 3, 3]) for x in axes}.get, axes)) for axes in operands]
    try:
        found = tl.explain(spec, *shapes).notes
    except tl.TensorlabError:
        return
    for note in found:
        if note.fix:
            assert tl.explain(note.fix, *shapes).spec != spec


def test_einsum_reads_no_data_to_warn():
    full = np.full(4, 100, np.int8)
    with warnings.catch_warnings(action="error"):
        assert tl.einsum("i->", full) == -112
        assert np.isnan(tl.einsum("i->", np.array([np.nan])))


@settings(max_examples=40)
@given(oracle.problems(["int8", "uint8"], fancy=False))
def test_integers_are_said_to_wrap_exactly_when_they_do(problem):
    note = notes(problem.spec, *problem.arrays, **problem.options).get("integer-wrap")
    wrapped, _ = problem.value()
    problem.arrays = [array.astype(np.int64) for array in problem.arrays]
    exact, _ = problem.value()
    assert (note is not None) == (wrapped != exact).any()
    if note:
        cell = tuple(np.argwhere(wrapped != exact)[0])
        assert f"is {exact[cell]:,}, " in note.message
        assert f"wraps to {wrapped[cell]}." in note.message


def test_overflow_beside_a_maximum_of_no_terms():
    values = np.full(2, 100, np.uint8)
    assert "integer-wrap" in notes("i=+3*j; j => i", values, values, reduce="max")


def test_overflow():
    huge, half = np.full(2, 2**62), np.full(9, 100, np.float16)
    assert "dtype='object'" in notes("i->", huge)["integer-wrap"].message
    assert "overflows to inf" in notes("i,i", half, half)["float-overflow"].message
    assert "float-overflow" not in notes("i,i", half, half, dtype=np.float32)
    long = np.broadcast_to(np.int8(1), 10**9)
    assert "could reach 1,000,000,000" in notes("i->", long)["integer-wrap"].message


@pytest.mark.parametrize(
    ("a", "b", "phrase"),
    [
        ([[1, 2], [3, np.nan]], [5, 0], "C[1] is NaN because of its term A[1,1] * B[1] = nan * 0"),
        ([[1, 2], [0, 3]], [np.inf, 1], "C[1] is NaN because of its term A[1,0] * B[0] = 0 * inf"),
        ([[1, -1]], [np.inf, np.inf], "A[0,1] * B[1] = -1 * inf, added to an infinity"),
    ],
)
def test_the_term_that_made_a_nan(a, b, phrase):
    assert phrase in notes("ij,j->i", np.array(a), np.array(b))["nan-source"].message


def test_a_nan_that_reaches_no_result_gets_no_note():
    assert "nan-source" not in notes("ii->", np.array([[1, np.nan], [2, 3]]))
    assert "nan-source" not in notes("i->", np.array([np.inf, 1]))


def test_notes_on_sizes_cost_and_memory():
    chain = "ij,jk,k->i", (100, 200), (200, 300), (300,)
    assert "Pass optimize=True" in notes(*chain, optimize=False)["cheaper-order"].message
    assert "160,000 FLOPs" in notes(*chain)["cheaper-order"].message
    assert "jumping-loop" in notes("ij,jk->ik", (100, 200), (200, 300))
    assert notes("ij,kj->ik", (100, 200), (300, 200)) == {}
    assert "i and j both have size 3" in notes("ij,j->i", (3, 3), (3,))["equal-sizes"].message
    assert "equal-sizes" not in notes("ij->ji", (3, 3)) | notes("ijk,k->ij", (3, 3, 2), (2,))
    assert (
        "share 3 places"
        in notes("ij->", np.broadcast_to(np.ones(3), (2, 3)))["shared-cells"].message
    )


@pytest.mark.parametrize("spec", ["ij->ji", "ii->i", "ij->i", "i j -> (j i)", "i j -> (i j)"])
def test_a_view_is_announced_exactly_when_there_is_one(spec):
    array = np.ones((3, 3))
    assert ("view" in notes(spec, array)) == np.shares_memory(tl.einsum(spec, array), array)


@pytest.mark.parametrize("library", ["NumPy", "PyTorch"])
def test_refusals_agree_with_the_libraries(library, peer):
    module = peer("numpy" if library == "NumPy" else "torch")
    vector, matrix = np.ones(3), np.ones((3, 3))
    calls = [
        ("ij,j->i", matrix, vector),
        ("αβ,β->α", matrix, vector),
        ("i->ii", vector),
        ("i+k,k->i", vector, vector),
        ("ij,j->i", matrix, vector.astype(np.float32)),
        ("ij,j->ij", matrix, vector.astype(np.float32)),
        (",".join("i" * 63), *[vector] * 63),
        (",".join("i" * 64), *[vector] * 64),
    ]
    for spec, *arrays in calls:
        note = notes(spec, *arrays).get("not-portable")
        if note and library in note.message.partition(" would refuse")[0]:
            with pytest.raises((ValueError, RuntimeError)):
                module.einsum(spec, *map(module.asarray, arrays))
        else:
            module.einsum(spec, *map(module.asarray, arrays))


def test_foreign_letters_get_ascii_ones_and_keep_their_order():
    fix = notes("βγ,γα")["not-portable"].fix
    assert set(fix) <= set(string.printable)
    assert np.einsum(fix, np.ones((2, 3)), np.ones((3, 4))).shape == (4, 2)


def test_every_code_has_an_entry_in_the_docs():
    source = "".join(path.read_text() for path in (ROOT / "tensorlab").rglob("*.py"))
    found = re.findall(r'(?:Note|warn)\(\s*"([a-z-]+)"(?: if \w+ else "([a-z-]+)")?', source)
    codes = {code for pair in found for code in pair if code}
    codes |= {"integer-wrap", "float-overflow", "stand-in-values"}
    assert codes == set(
        re.findall(r"^\| `([a-z-]+)` \|", (ROOT / "docs/notes.md").read_text(), re.M)
    )


@pytest.mark.parametrize(
    ("x", "code"),
    [([1.0, -1.0], "nan-source"), (np.int8([100, 100]), "integer-wrap"), ([1.0], None)],
)
def test_a_programs_page_has_the_same_notes_on_values(x, code):
    """It looks only at the lines whose values, which it has anyway, could be at fault."""
    from tensorlab.display.model.listing_data import ListingModel

    first = "y[i] = x[i] + 1" if code == "integer-wrap" else "y[i] = log(x[i])"
    e = tl.explain(f"{first}\nz = y[i] * x[i]", np.asarray(x))
    drawn = ListingModel(e.operation).data()["notes"]
    assert ["".join(text for text, _ in x["message"]) for x in drawn] == [
        x.message for x in e.notes
    ]
    assert [note.code for note in e.notes] == [code] * bool(code)
