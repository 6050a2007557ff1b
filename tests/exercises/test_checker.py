"""The checker of specs against NumPy, on drawn answers and on every answer of a kind."""

import itertools
import math
import random

import numpy as np
import pytest

from tensorlab.course.exercises import WriteSpec

NAMES = "PQR"


def drawn_solution(draw):
    """Patterns, the tensor that each reads, and the result."""
    patterns = [
        "".join(draw.choices("ijkl", k=draw.randint(1, 3))) for _ in range(draw.randint(1, 3))
    ]
    names = list(NAMES[: len(patterns)])
    if len(patterns[0]) == len(patterns[-1]) and draw.random() < 0.5:
        names[-1] = names[0]
    used = sorted(set("".join(patterns)))
    return patterns, names, "".join(draw.sample(used, draw.randint(0, len(used))))


def drawn_answer(draw, patterns, result):
    """Up to two slips, some of which change nothing, and then other letters."""
    patterns = list(patterns)
    for _ in range(draw.choice([0, 1, 1, 1, 2])):
        n, slip = draw.randrange(len(patterns)), draw.randrange(5)
        if slip == 0:
            patterns[n] = "".join(draw.sample(patterns[n], len(patterns[n])))
        elif slip == 1:
            patterns[n] = patterns[n].replace(draw.choice(patterns[n]), draw.choice("ijklm"), 1)
        elif slip == 2:
            patterns[0], patterns[-1] = patterns[-1], patterns[0]
        elif slip == 3:
            result = "".join(draw.sample(result, len(result)))
        else:
            result = "".join(dict.fromkeys(result[draw.randrange(2) :] + draw.choice(patterns[n])))
    result = "".join(label for label in result if label in "".join(patterns))
    renamed = str.maketrans("ijklm", "".join(draw.sample("abcdijkxyzIJ", 5)))
    return [pattern.translate(renamed) for pattern in patterns], result.translate(renamed)


def spelled(draw, patterns, names, result):
    def words(pattern):
        return " ".join(f"{x}_axis" if pattern[1:] else f"({x}_axis)" for x in pattern)

    factors = [f"{name}[{','.join(x)}]" for name, x in zip(names, patterns, strict=True)]
    letters = f"{','.join(patterns)}->{result}"
    return draw.choice(
        [
            letters,
            f" “{' , '.join(patterns)} → {result}” ",
            f"{', '.join(map(words, patterns))} -> {words(result)}",
            f"out[{', '.join(result)}] = {' * '.join(draw.sample(factors, len(factors)))}",
            f"np.einsum('{letters}', {', '.join(names)})",
        ]
    )


def by_numpy(patterns, result, arrays):
    try:
        return np.einsum(f"{','.join(patterns)}->{result}", *arrays)
    except ValueError:
        return None


def fewest_cells_that_differ(patterns, names, result, theirs):
    """Over every size from 1 to 3, on large random integers. None if they never differ."""
    labels, rng, cells = sorted(set("".join(patterns))), np.random.default_rng(0), []
    for sizes in itertools.product((1, 2, 3), repeat=len(labels)):
        shapes = {
            (x, tuple(sizes[labels.index(i)] for i in p))
            for x, p in zip(names, patterns, strict=True)
        }
        if len(shapes) == len(set(names)):
            arrays = {name: rng.integers(1, 10**5, shape) for name, shape in sorted(shapes)}
            operands = [arrays[name] for name in names]
            wanted = by_numpy(patterns, result, operands)
            if not np.array_equal(wanted, by_numpy(*theirs, operands)):
                cells.append(wanted.size + sum(array.size for array in arrays.values()))
    return min(cells, default=None)


def test_drawn_answers_get_numpys_verdict_and_a_smallest_counterexample():
    draw, rights = random.Random(0), []
    for _ in range(150):
        patterns, names, result = drawn_solution(draw)
        exercise = WriteSpec("drawn", "", f"{','.join(patterns)}->{result}", names=" ".join(names))
        theirs = drawn_answer(draw, patterns, result)
        text = spelled(draw, theirs[0], names, theirs[1])
        feedback, context = exercise.check(text), (exercise.spec, names, text)
        fewest = fewest_cells_that_differ(patterns, names, result, theirs)
        assert feedback.right == (fewest is None), context
        rights.append(feedback.right)
        if fewest is not None:
            shown = feedback.verdict.counterexample.wanted
            arrays = dict(zip(dict.fromkeys(names), shown.operands, strict=True))
            operands = [arrays[name] for name in names]
            wanted = by_numpy(patterns, result, operands)
            assert not np.array_equal(wanted, by_numpy(*theirs, operands)), context
            assert wanted.size + sum(x.size for x in arrays.values()) == fewest, context
            assert feedback.misconception.code not in ("other-terms", "unproved"), context
            assert repr(feedback) and feedback._repr_html_()
    assert 40 < sum(rights) < 110


def slid(stride, dilation, offset, x, w):
    reach = dilation * np.arange(len(w)) + offset
    return [x[start + reach] @ w for start in range(0, len(x) - reach[-1], stride)]


def test_every_window_against_every_other():
    """Many of them agree on short signals, on filters of one cell, or in shape alone."""
    kinds = list(itertools.product((1, 2, 3), (1, 2), (0, 1)))
    x, w = np.random.default_rng(0).integers(1, 99, (2, 40))
    for ours, theirs in itertools.product(kinds, repeat=2):
        exercise = WriteSpec("window", "", "y[i] = x[{}*i + {}*k + {}] * w[k]".format(*ours))
        same = slid(*ours, x, w[:3]) == slid(*theirs, x, w[:3])
        assert exercise.check("z[p] = w[q] * x[{2} + q*{1} + {0}*p]".format(*theirs)).right == same


def test_every_regrouping_against_every_other():
    """Of a tensor whose middle axis is split in two, and may be joined again."""

    def regrouped(order, cut, x):
        moved = x.reshape(len(x), 2, -1).transpose(order)
        return moved.reshape(math.prod(moved.shape[:cut]), -1)

    def spec(labels, order, cut):
        moved = [labels[n] for n in order]
        a, b, c = labels
        return f"{a} ({b} {c}) -> ({' '.join(moved[:cut])}) ({' '.join(moved[cut:])}) {b}=2"

    kinds = list(itertools.product(itertools.permutations(range(3)), (1, 2)))
    x = np.arange(30).reshape(3, 10)
    for ours, theirs in itertools.product(kinds, repeat=2):
        same = np.array_equal(regrouped(*ours, x), regrouped(*theirs, x))
        assert WriteSpec("groups", "", spec("thd", *ours)).check(spec("xyz", *theirs)).right == same


@pytest.mark.parametrize(
    ("solution", "answer", "agree_on"),
    [
        ("ij->ji", "ij->ij", "1 by 1"),
        ("ij,jk->ik", "ij,lk->ik", "a summed axis of size 1"),
        ("ij,ij->", "ij,ji->", "symmetric matrices"),
        ("ij->i", "y[i] = A[i,0]", "one column"),
        ("ij->", "ii->", "1 by 1"),
        ("i,j->ij", "i,i->ii", "one cell"),
        ("(h d) -> h d h=2", "(a b) -> a b b=2", "4 cells"),
        ("...ij->...ji", "bij->bji", "three axes"),
        ("...ij->...ji", "i...j->j...i", "two axes"),
        ("y[i] = A[i,0]", "y[i] = A[i,3*j]", "up to 3 columns"),
        ("y[i] = A[i,0]", "y[i] = A[i,999999999999999999*j]", "any array that fits in memory"),
        ("s = A[0,0]", "s = A[500*j,500*j]", "all but large arrays"),
        ("2*i+k->i k=2", "(i p) -> i", "even lengths"),
        ("o=+k; k => o", "o<+k; k => o", "filters of one cell"),
        ("ij,jk->ik reduce=min combine=add", "ij,jk->ik reduce=max combine=add", "one term"),
        ("ij->i", "ij->i reduce=max", "one column"),
        ("b|i->o => b|o->i", "b|i->o => b|i->o", "1 by 1"),
    ],
)
def test_an_answer_that_agrees_only_on_some_inputs_is_wrong(solution, answer, agree_on):
    assert WriteSpec("near", "", solution).check(answer).verdict.status == "wrong"


@pytest.mark.parametrize(
    ("solution", "answer"),
    [
        ("ij->ji", "ji"),
        ("ij->ji", "ij->ji reduce=max combine=add"),
        ("ij->i", "i...->i"),
        ("ij->i", "i (a b) -> i a=1"),
        ("ij->ij", "a b -> (a 1) b"),
        ("ij,jk->ik", "...j,jk"),
        ("ij,jk->ik", "j->i; k->j => k->i"),
        ("ij,jk->ik", "jk,ij->ik B A"),
        ("i j, 1 j -> i j", "ab,ab->ab"),
        ("t (h d) -> t (h d) h=2", "ab->ab"),
        ("(i p) -> i p=2", "2*a+b->a"),
        ("(x p) (y q) (z r) -> x y z p=2 q=3 r=4", "(a b) (c d) (e f) -> a c e"),
        ("o=+k; k => o", "p=+w; w => p"),
        ("...ij->...ji", "... row col -> ... col row"),
        ("..b..|i->o => ..b..|o->i", "...|x->y => ...|y->x"),
    ],
)
def test_another_way_to_say_it_is_right(solution, answer):
    assert WriteSpec("same", "", solution).check(answer).right
