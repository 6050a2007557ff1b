"""Answers as people type them, and what is said to the wrong ones."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tensorlab as tl
from tensorlab.course import exercises as ex
from tensorlab.course import syllabus
from tensorlab.course.exercises import check

RIGHT = {
    "matrix-vector": [
        *("ab,b->a", "IJ, J -> I", "ij,j", "'ij,j->i'", "ｉj，j→ｉ", "i j, j -> i", "j,ij->i x A"),
        *("row col, col -> row", "y[i] = x[j] * A[i,j]", "y[i] += A[i, j] * v[j]", "ij;j=>i"),
        *(
            "C[i] := a[i,j]*b[j]",
            'y = torch.einsum("ij,j->i", A, x)',
            "np.einsum(A, [0,1], x, [1])",
        ),
    ],
    "syrk": [
        "abc,abd->cd",
        "abc,abd->dc",
        "G[i,j] = X[m,n,j] * X[m,n,i]",
        "C[i,j] = A[k,l,i] * B[k,l,j]",
    ],
    "grad-weights": ["ab,ac->bc", "dW[o,i] = X[b,i] * dY[b,o]", "dW[o,i] = G[b,o] * X[b,i]"],
    "grad-sum": ["ab->bca", "dA[i,j,k] = dY[k,i]"],
    "max-pool": [
        *("(n k) -> n reduce=max", "(n k) -> n k=2 reduce='max'", "y[i] = x[2*i+j] reduce=max"),
        *("einops.reduce(x, '(n k) -> n', 'max', k=2)", "(n k) -> n sizes={'k': 2}, reduce=max"),
        "(h a) -> h, sizes={'a': 2}, reduce='max'",
    ],
    "split-heads": ["token (head feature) -> head token feature", "t (n e) -> n t e n=2"],
    "conv-channels": ["nci+aj+b,dcab->ndij", "Y[n,f,i,j] = K[f,c,a,b] * X[n,c,a+i,b+j]"],
    "result-shape": [
        *((4, 5), [4, 5], np.array([4, 5]), "(4, 5)", "4x5", "4 × 5", "4,5", "4 5", "[4,5]"),
        *("torch.Size([4, 5])", "y.shape = (4, 5)", "（４，５）", "(4, 5).", "(2*2, 5)"),
    ],
    "conv-shape": [6, "6", "(6,)", "(6)", "(20 - 4) // 3 + 1"],
    "network-shape": ["(10, 7*7*16)", "10 x 784", "(10, 7x7x16)"],
    "three-shapes": ["error", "Error", "an error", "ValueError", ValueError, "it fails."],
    "every-other": [(14, -1), "14 -1", "14, −1", "[14,-1]", "strides: (2*7, -1)"],
    "by-hand": [[13, 24], np.array([13.0, 24.0]), "[13 24]", "13, 24", "array([13., 24.])"],
    "count-flops": [
        60000,
        6e4,
        np.int64(60000),
        "60,000",
        "60 000 flops",
        "2×5×10×20×30",
        "6*10^4",
        "60k",
        "60 thousand operations",
    ],
    "intermediate": ["2 million", "2,000,000 cells", "2*1000**2", "2_000_000", "2 * 1,000 * 1,000"],
    "thread-cell": [
        *("C[7, 44]", "C[7][44]", "i=7, k=44", "k=44, i=7", "i = 7 and k = 44", "i=7 k=44"),
        *("(i, k) = (7, 44)", "i, k = 7, 44", "[i=7, k=44]", "row 7, column 44", "i: 7; k: 44."),
    ],
    "transactions": ["12 transactions", "12 sectors.", "12 memory transactions", "n = 12"],
    "shared-loads": ["64 loads per thread", "64 loads each", "2*512/16 reads"],
    "unfused-bytes": ["16 MB", "16MB", "4 * 4 MB", "16,000 kB", "15625 KiB"],
    "inner-stride": ["120 bytes", "120 bytes apart", "120bytes", "120 B"],
    "train-size": ["240 parameters"],
    "fixed-overflow": [-6.25, "-25/4", "−6.25", "9.75 - 16"],
    "cheapest-order": ["b", "B", "b)", "(b)", "A(BC)", "a (b c)", "A @ (B @ C)", "b) A(BC)"],
    "flatten-it": ["c", "x[:,:3].reshape(-1)"],
    "loop-order": ["i", "I", 1],
}
WRONG = [
    ("matrix-vector", "ji,j->i", "transposed-operand"),
    ("matrix-vector", "ab,a->b", "transposed-operand"),
    ("matrix-vector", "ij,i->j", "swapped-labels"),
    ("matrix-vector", "ij,k->i", "unpaired"),
    ("matrix-vector", "ij,i->i", "tied"),
    ("matrix-vector", "ii,i->i", "diagonal"),
    ("matrix-vector", "ij,j->", "summed"),
    ("matrix-vector", "ij,j->ij", "not-summed"),
    ("matrix-vector", "j,ij->i", "operand-order"),
    ("matrix-vector", "i,i->i", "rank"),
    ("matrix-vector", "y[i] = A[i,j]", "factors"),
    ("matrix-vector", "ij,j->i combine=add", "combination"),
    ("row-totals", "ab->b", "foreseen"),
    ("row-dots", "ab,cb->a", "unchanged"),
    ("from-loops", "qp,rq->pr", "result-order"),
    ("from-loops", "qp,rq", "no-arrow"),
    ("any-batch", "bij->bji", "fixed-rank"),
    ("any-batch", "...ii->...ji", "diagonal"),
    ("chain-rows", "b|jk->o; b|i->jk => boi", "result-rows"),
    ("grad-weights", "bi,oi->bo", "forward"),
    ("grad-weights", "bi,bo->oi", "operand-order"),
    ("grad-weights", "bo,bi->io", "result-order"),
    ("grad-sum", "ki->ik", "result-rank"),
    ("grad-sum", "ki->ijk j=3", "fixed-size"),
    ("max-pool", "(i p) -> i p=3 reduce=max", "wrong-size"),
    ("max-pool", "(i p) -> i i=2 reduce=max", "fixed-size"),
    ("split-heads", "t (h d) -> h t d h=4", "wrong-size"),
    ("column-and-row", (4, 4), "size"),
    ("grad-diagonal", "i,i->ij", "result-diagonal"),
    ("grad-sum", "ki->iik", "result-diagonal"),
    ("row-totals", "i (a b) -> i", "split-axis"),
    ("max-pool", "(iu p) -> i p=2 reduce=max", "other-terms"),
    ("sliding-window", "is,k->is", "whole-axis"),
    ("sliding-window", "2*i+k s, k -> i s", "window"),
    ("max-pool", "(i p) -> i", "reduction"),
    ("max-pool", "(p i) -> i reduce=max", "group-order"),
    ("split-heads", "t (d h) -> h t d", "group-order"),
    ("result-shape", (5, 4), "axis-order"),
    ("result-shape", (4, 5, 2), "extra-axis"),
    ("result-shape", (4, 5, 1), "size-one"),
    ("result-shape", 4, "lost-axis"),
    ("result-shape", "scalar", "lost-axis"),
    ("result-shape", "error", "runs"),
    ("three-shapes", (6, 6, 5), "fails"),
    ("conv-shape", 5, "off-by-one"),
    ("fresh-strides", (160, 40, 8), "bytes"),
    ("fresh-strides", (3, 4, 5), "shape"),
    ("fresh-strides", (1, 3, 12), "column-major"),
    ("fresh-strides", (5, 1), "rank"),
    ("moved-axes", (6, 3, 1), "fresh"),
    ("every-other", (14, 1), "sign"),
    ("stretched-strides", (6, 3, 3, 1), "stretched"),
    ("by-hand", [24, 13], "order"),
    ("thread-cell", "k=7, i=44", "order"),
    ("by-hand", [[13, 24]], "shape"),
    ("by-hand", "[13, [24]]", "shape"),
    ("count-flops", "30,000", "foreseen"),
    ("count-flops", 120000, "factor"),
    ("count-flops", "60000.0000000001", "value"),
    ("fixed-overflow", 6.25, "sign"),
    ("cheapest-order", "(A @ B) @ C", "foreseen"),
]
UNREAD = [
    ("matrix-vector", "A @ x", "array code"),
    ("matrix-vector", "y = np.dot(A, x)", "array code"),
    ("row-totals", "A.sum(axis=1)", "array code"),
    ("row-totals", "[17 12]", "Give the spec"),
    ("stride-or-dilation", "2t+3u,u->t", "write 2*t"),
    ("stride-or-dilation", "y[t] = x[2*t+3u] * k[u]", "write 3*u"),
    ("matrix-vector", "ij j i", "Did you mean ij,j->i"),
    ("matrix-vector", "ij,j->i)", "Did you mean ij,j->i"),
    ("matrix-vector", "ij->i", "it is given 2: A and x"),
    ("matrix-vector", "np.einsum('ji,j->i', A.T, x)", "A.T is not an operand"),
    ("matrix-vector", "ij,j->i dtype=bool", "but not dtype"),
    ("matrix-vector", "ij," * 700, "at most 2000"),
    ("grad-weights", "dW[o,i] = Y[b,o] * X[b,i]", "Y is not an operand"),
    ("max-pool", "(i p) -> i reduce=mean", "reduce is sum, max"),
    ("max-pool", "tl.einsum('(i p) -> i', x, sizes=2)", "sizes maps labels"),
    ("three-shapes", "no error", "not a number"),
    ("result-shape", "(4, 5.5)", "whole number"),
    ("count-flops", "9**9**9**9", "not a number"),
    ("count-flops", "print(60000)", "not a number"),
    ("inner-stride", "120 bits", "not a number"),
    ("inner-stride", "120 cells", "not a number of bytes"),
    ("transactions", "12 bytes", "not a number of sectors"),
    ("count-flops", "60000 kFLOPs", "not a number of FLOPs"),
    ("transactions", "12 and a half", "not a number"),
    ("transactions", "12 or 13", "not a number"),
    ("fixed-overflow", "-6,25", "is a dot"),
    ("cheapest-order", "ABC", "not one of the choices"),
]


@pytest.mark.parametrize(("name", "answer"), [(name, x) for name in RIGHT for x in RIGHT[name]])
def test_right(name, answer):
    assert check(name, answer).right, check(name, answer)


@pytest.mark.parametrize(("name", "answer", "code"), WRONG)
def test_wrong_for_a_named_reason(name, answer, code):
    feedback = check(name, answer)
    assert (bool(feedback), feedback.misconception.code) == (False, code), feedback


@pytest.mark.parametrize(("name", "answer", "said"), UNREAD)
def test_unreadable(name, answer, said):
    feedback = check(name, answer)
    assert feedback.verdict.status == "unread"
    assert said in " ".join(repr(feedback).split())


def test_the_operand_with_too_many_labels_is_named():
    said = check("matrix-vector", "ij,jk->ik").misconception.message
    assert said.startswith("`x` has 1 axis, and `jk` stands for 2.")


def test_an_answer_given_as_python_arguments():
    assert check("result-shape", 4, 5).right
    assert check("max-pool", "(n k) -> n", reduce="max", sizes={"k": 2}).right
    assert "answer alone" in repr(check("row-totals", "ij->i", np.ones((2, 3))))


def test_a_prediction_is_shown_the_cell_that_it_gets_wrong():
    assert (
        "memory holds 1 there, but `y[0, 0, 1]` is 5"
        in check("moved-axes", 6, 3, 1).verdict.counterexample
    )
    assert (
        "memory holds 14 there, but `y[0, 1]` is 12"
        in check("every-other", 14, 1).verdict.counterexample
    )
    assert "`y` has a cell `y[0, 4]`" in check("result-shape", 4, 4).verdict.counterexample


PIECES = [*"ijkAx ,,;|()[]+*=<-.'20", "->", "=>", "...", "y[i]", " k=0", " k=999999999", "1e999"]


@settings(max_examples=200)
@given(
    st.sampled_from([x.name for x in syllabus.everything()]),
    st.lists(st.sampled_from(PIECES), max_size=9).map("".join) | st.text(max_size=6),
)
def test_no_answer_raises(name, text):
    feedback = check(name, text)
    assert repr(feedback).replace("\n", "").isprintable()
    assert feedback._repr_html_().count("<div") == feedback._repr_html_().count("</div>")


def test_checking_needs_no_compiler():
    code = (
        "import sys\n"
        "from tensorlab.course import syllabus\n"
        "for x in syllabus.everything():\n"
        "    for answer in ('', x.solution, *dict(x.foreseen())): x.check(answer)._repr_html_()\n"
        "assert 'numba' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_a_lecturer_adds_and_replaces_exercises():
    ex.add(ex.WriteSpec("mine", "Sum it.", "ij->j"), lesson="Week 2")
    ex.add(
        ex.WriteSpec("Mine", "Sum it.", "ij->"),
        ex.PredictValue("third", "", 1 / 3),
        lesson="Week 2",
    )
    assert [x.name for x in ex.lesson(15)] == ["Mine", "third"]
    assert check("mine", "ab->").right and check("third", "1/3").right
    assert not check("third", 0.333).right
    assert "2 of 2 solved" in repr(ex.progress("week 2"))


def test_a_namesake_leaves_the_course_whole(user):
    own = ex.get("diagonal")
    ex.add(ex.WriteSpec("diagonal", "The trace.", "ii->"), lesson="Week 2")
    assert own in ex.lesson(1) and len(ex.lesson(1)) == 6
    assert check("diagonal", "ii->").right and not own.solved
    assert "square matrix" in user()("exercise 1/diagonal")
    assert check("1/diagonal", "ii->i").right and own.solved
    with pytest.raises(tl.TensorlabError, match="has its own diagonal"):
        ex.add(ex.WriteSpec("diagonal", "", "ii->"), lesson=1)


@pytest.mark.parametrize(
    ("given", "right", "wrong"),
    [
        ({"value": 0.1 + 0.2 - 0.3}, [0, "0.0"], [0.1, 1e-9]),
        ({"code": "y = np.sin(np.pi * np.arange(2))"}, [[0, 0]], [[0, 1]]),
        ({"code": "y = np.float32([1, 2, 4]).mean()"}, ["7/3", 2.33333], [2.33, 2]),
        ({"code": "y = np.float32([0.1, 0.7]) * 3"}, [[0.3, 2.1]], [[0.3, 2.11]]),
        ({"value": np.float32(10**6)}, [10**6], [10**6 + 1]),
        ({"value": 1e-20}, [1e-20], [0, 2e-20]),
        ({"value": Fraction(1, 2**52)}, ["2^-52"], [0]),
    ],
)
def test_a_float_is_right_up_to_its_rounding(given, right, wrong):
    ex.add(ex.PredictValue("float", "", **given))
    assert all(check("float", answer).right for answer in right)
    assert {check("float", answer).verdict.status for answer in wrong} == {"wrong"}


@pytest.mark.parametrize(
    "choices",
    [[4, 2, 1], [0.5, 1.5], ["None", "0"], [None, True], ["...", "?"], ["n", 1, 2], [(2, 3), (3,)]],
)
def test_any_value_can_be_a_choice(choices):
    for right in choices:
        ex.add(exercise := ex.Choose("pick", "", choices, right))
        wanted = [choice is right for choice in choices]
        for answers in (choices, map(str, choices), exercise.marks):
            statuses = [check("pick", answer).verdict.status for answer in answers]
            assert statuses == ["right" if is_so else "wrong" for is_so in wanted]
    assert check("pick").verdict is None


@pytest.mark.parametrize("made", ["x.T + 1", "x[:, [0, 2]]", "np.asfortranarray(x).T.copy('F')"])
def test_a_copy_is_not_called_a_view(made):
    ex.add(exercise := ex.PredictStrides("copy", "", code=f"x = np.ones((2, 3)); y = {made}"))
    feedback = check("copy", exercise.y.shape[1], 1)
    assert feedback.misconception.code == "fresh" and "view" not in repr(feedback)


@pytest.mark.parametrize("bug", ["ijj->i", "ij j->i", "ij,j>i", "ij,,j->i", "ij,j->k"])
def test_a_bug_can_be_that_the_spec_does_not_run(bug):
    ex.add(ex.FindBug("comma", "Mend it.", "ij,j->i", bug=bug))
    assert "it fails" in repr(check("comma")).lower()
    assert check("comma", bug).misconception.code == "unchanged"
    assert "ij,j->i" not in repr(check("comma")) + repr(check("comma", bug))
    assert check("comma", "ij,k->i").misconception.code == "unpaired"
    assert check("comma", "ab,b->a").right


@pytest.mark.parametrize(
    ("exercise", "said"),
    [
        (ex.WriteSpec("bad", "", "ij->k"), "in no operand"),
        (ex.WriteSpec("bad", "", "ij,j->i", names="A -> y"), "2 operands"),
        (ex.WriteSpec("bad", "", "ij->i", mistakes={"ab->a": ""}), "but is right"),
        (ex.FindBug("bad", "", "ij->i", bug="ji->j"), "but is right"),
        (ex.WriteGradient("bad", "", "ij->i", of="W"), "no operand 'W'"),
        (ex.WriteGradient("bad", "", "ij->i reduce=max", of="A"), "No spec can say"),
        (ex.WriteGradient("bad", "", "i,i->", of="x", names="x x"), "read twice"),
        (ex.Choose("bad", "", ["view", "copy"], "neither"), "not one of the choices"),
    ],
)
def test_an_unsound_exercise_is_refused(exercise, said):
    with pytest.raises(tl.TensorlabError, match=said):
        ex.add(exercise)
    with pytest.raises(tl.TensorlabError, match="no exercise"):
        ex.get("bad")
