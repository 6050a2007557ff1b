"""Any label, and any name of a tensor, means only itself.

Code that differs only in the names of its variables computes the same. So each operation is
written again under the worst names there are, among them those that its own code uses, and all of
its code must come out the same once the variables are numbered.
"""

import ast
import keyword
import random
import re

import numpy as np
import pytest

import tensorlab as tl

LOOK_ALIKES = [
    "ﬁ",
    "fi",
    "ｆｉ",
    "K",
    "\u212a",
    "é",
    "e\u0301",
    "ſ",
    "s",
    "ℌ",
    "H",
    "𝐢",
    "ª",
    "ｎｐ",
]
LOOK_ALIKES += [
    "ｆｏｒ",
    "x²",
    "x2",
    "x½",
    "ⸯ",
    "ͺ",
    "ﷺ",
    "µ",
    "μ",
    "\u1100\u1161",
    "가",
    "ªͺ",
    "a__",
]
PYTHON = [*keyword.kwlist, "__debug__", "__x", "x__x", "__class__", "int", "float", "type", "slice"]
OWN = ["T1", "T2", "dA", "dB", "dC", "best", "first", "conj_B", "i2", "i_", "ij", "x", "A0"]
CASES = [
    ("C[i,k] = A[i,j] * B[j,k]", {"i": 70, "j": 300, "k": 90}, {}),
    ("C[i,k] = A[i,j] * B[j,k]", {"i": 3, "j": 4, "k": 5}, {"dtype": "f4", "casting": "unsafe"}),
    ("C[i,k] = A[i,j] * B[j,k]", {"i": 70, "j": 30, "k": 90}, {"reduce": "max", "combine": "add"}),
    ("C[i,l] = A[i,j] * B[j,k] * D[k,l]", {"i": 7, "j": 30, "k": 9, "l": 11}, {}),
    ("C[k,j,i] = A[i,j,k]", {"i": 70, "j": 30, "k": 90}, {}),
    ("C[j] = A[i,j,k]", {"i": 7000, "j": 3, "k": 900}, {"dtype": "f4", "casting": "unsafe"}),
    ("C[i,j] = A[i,j,k,l] * A[i,j,k,l]", {"i": 700, "j": 30, "k": 3, "l": 2}, {}),
    ("C[] = A[i,j] * B[j,i]", {"i": 2000, "j": 3000}, {}),
    ("C[2*i+k,j] = A[i,j] * B[k]", {"i": 41, "j": 3, "k": 5}, {"reduce": "max"}),
    ("C[i] = A[i,j,k]", {"i": 100, "j": 30_000, "k": 30_000}, {}),
    ("C[(i j),k,k] = A[j,i,k]", {"i": 4, "j": 3, "k": 5}, {}),
    ("i=+k, j; k, j, l => i, l", {"i": 4000, "j": 32, "k": 3, "l": 64}, {}),
]


def listings(e):
    """All the code that an explanation and its gradient show."""
    for shown in e, e.grad(0):
        yield from (shown.code(backend) for backend in ("python", "cpu", "cuda", "cudasim"))
        yield from shown.equivalents.values()


def numbered(listing):
    """Each function by itself, since they share no variables. Python's parser does the reading."""
    tree = ast.parse(listing)
    parts = [x for x in tree.body if isinstance(x, ast.FunctionDef)] or [tree]
    for part in parts:
        numbers = {}
        for node in ast.walk(part):
            if field := {ast.Name: "id", ast.arg: "arg"}.get(type(node)):
                setattr(node, field, f"v{numbers.setdefault(getattr(node, field), len(numbers))}")
    return list(map(ast.unparse, parts))


def renamed(case, names):
    spec, sizes, options = case
    spec = re.sub("[A-Za-z]", lambda letter: names.get(letter[0], letter[0]), spec)
    return tl.explain(spec, sizes={names.get(x, x): n for x, n in sizes.items()}, **options)


def check_renamings(case, rng, times):
    letters, plain = sorted({*re.findall("[A-Za-z]", case[0])}), list(listings(renamed(case, {})))
    used = {x.id for code in plain for x in ast.walk(ast.parse(code)) if isinstance(x, ast.Name)}
    for _ in range(times):
        pool = rng.choice([used, used, used, LOOK_ALIKES, PYTHON, OWN])
        pool, some = sorted({*pool} - {*letters, "_"}), rng.sample(letters, len(letters) // 2 + 1)
        names = dict(zip(some, rng.sample(pool, len(some)), strict=True))
        for code, expected in zip(listings(renamed(case, names)), plain, strict=True):
            assert numbered(code) == numbered(expected), (names, code)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].replace(" ", ""))
def test_all_code_is_the_same_under_any_names(case):
    check_renamings(case, random.Random(str(case)), 8)


@pytest.mark.parametrize("backend", ["python", "cpu", "cudasim"])
@pytest.mark.parametrize(
    "names",
    [
        "ﬁ fi ｆｉ K \u212a ſ",
        "é e\u0301 x² x2 ｎｐ np",
        "len divmod maximum at kernel range",
        "lambda None __debug__ dC C v0",
        "i j k i j k",
    ],
)
def test_values_and_gradients_on_every_backend(backend, names):
    i, j, k, left, right, result = names.split()
    a, b, g = (np.arange(m * n * 1.0).reshape(m, n) for m, n in [(2, 3), (3, 4), (2, 4)])
    e = tl.explain(f"{result}[{i},{k}] = {left}[{i},{j}] * {right}[{j},{k}]", a, b)
    assert e.sizes == {i: 2, j: 3, k: 4}
    np.testing.assert_array_equal(e.run(backend), a @ b)
    np.testing.assert_array_equal(e.grad(right, g).run(backend), a.T @ g)
    for spec in e.spellings.values():
        np.testing.assert_array_equal(tl.einsum(spec, a, b, backend=backend), a @ b)
    assert all(name in repr(e) for name in names.split())


ACCENTED = {"k": "k\u0304", "d": "कि", "S": "S\u0302", "m": "m\u0303", "V": "मान"}


@pytest.mark.parametrize(
    "text",
    [
        "S[q,k] = Q[q,d] * K[k,d] / sqrt(size(d)); P[q,k] = softmax[k](where(k <= q, S[q,k], -inf))"
        "; O[q,e] = P[q,k] * V[k,e]",
        "m[k] = mean[d](V[k,d]); S[k,d] = V[k,d] - m[k]; y[d,k] = S[k,d] / size(k) + S[k,d]**2",
    ],
    ids=["attention", "centred"],
)
def test_an_accent_is_part_of_its_name_in_a_program(text):
    accented = re.sub(r"\b[A-Za-z]\b", lambda name: ACCENTED.get(name[0], name[0]), text)
    operands = np.random.default_rng(0).normal(size=(3 if "Q" in text else 1, 200, 40))
    plain, e = tl.explain(text, *operands), tl.explain(accented, *operands)
    for code, expected in zip(listings(e), listings(plain), strict=True):
        assert numbered(code) == numbered(expected)
    np.testing.assert_array_equal(e.run("cpu"), plain.run("cpu"))
