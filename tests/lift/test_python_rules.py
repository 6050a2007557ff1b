"""Where Python's own rules are not an array's, lifted code keeps them, or says that it cannot."""

import numpy as np
import pytest

import tensorlab as tl
from tests.lift.python_code import check, function, values

A, x = values(3, 4), values(4)
BYTES = np.uint8([[200, 100, 250, 3], [255, 1, 128, 77], [9, 199, 201, 254]])
LABELS = np.array([2, -100, 0])
KEPT = {
    "a chain of bytes": "y = x * 0\nfor i in range(3):\n  y = y - U[i] - U[i]",
    "a chain of truths": "y = 0\nfor i in range(3):\n  y = y + (A[i, 0] < 9) + (A[i, 1] < 9)",
    "a total that widens": "y = 0\nfor i in range(3):\n  y += U[i, 0]\n  y += A[i, 0]",
    "a total with two names": "y = t = x * 0\nfor i in range(3):\n  t += A[i]\n  t = t + 1",
    "a choice beyond a byte": "y = [U[0, i] if i % 2 else 300 for i in range(4)]",
    "a factorial": "p = 1\nfor i in range(1, 26):\n  p *= i\ny = x * 1e25 / p",
    "a large power": "y = sum(x[0] * i**9 for i in range(200))",
    "bits": "y = [x[i ^ 1] * (1 << i) for i in range(4)]",
    "a negative divisor": "y = [x[i // -2] * (i % -3) for i in range(4)]",
    "a list times a number": "y = [x[0] * len([1, 2] * i) for i in range(3)]",
    "pairs of two dtypes": "pairs = [(3 - i, x[i]) for i in range(4)]\ny = x[pairs[0][0]]",
    "one array twice in a list": "y = x * 1\nr = [y, y]\nfor i in range(2):\n  r[i] += 1",
    "views in a list": "y = A * 1\nr = [y[0], y[1]]\nfor i in range(2):\n  r[i][0] = 5",
    "an item that is replaced": "y, r = x * 0, [x * 1, x * 2]\nfor i in range(2):\n"
    "  old = r[i]\n  r[i] = old * 2\n  y += old",
    "a list in a dict": "y, r = x * 0, [0.0, 0.0]\nd = {'r': r}\nfor i in range(2):\n"
    "  r[i] = x[i]\n  y[i] = d['r'][i]",
    "a short last batch": "y = np.concatenate([A[i : i + 2] @ x for i in range(0, 3, 2)])",
    "a slice that ends at -1": "y = [x[i : i - 1].sum() for i in range(4)]",
    "an ignored label": "y = 0\nfor i in range(3):\n  if L[i] != -100:\n    y += A[i, L[i]]",
    "types": "y = [x[i] * isinstance(i, int) + isinstance(x[0], float) for i in range(4)]",
    "an array's type": "y = x * (type(x) is np.ndarray) + hasattr(x[0], '__len__')",
    "a property": "class C:\n  twice = property(lambda c: c.w * 2)\nc = C()\nc.w = x\ny = c.twice",
    "a step that is printed": "def step(w):\n  w *= 2\ny = x * 1\nprint(step(y))",
}


@pytest.mark.parametrize("name", KEPT)
def test_the_rule_is_kept(name):
    f = function("A, x, U, L", f"{KEPT[name]}\nreturn y")
    check(f, A, x, BYTES, LABELS, same_dtype=False)


@pytest.mark.parametrize(
    ("body", "cause", "line"),
    [
        ("try:\n  x = x * math.sqrt(x[0])\nexcept ValueError:\n  pass", "depends on the values", 2),
        ("import contextlib\nwith contextlib.suppress(Exception):\n  int(str(x))", "hides", 4),
        ("x = x[x > 0]", "How many cells a mask picks", 2),
        ("x = np.add(x, 1, where=x > 0, out=None)", "no out", 2),
        ("x = x[np.arange(5)]", "size 4", 2),
    ],
)
def test_a_refusal_has_the_cause_and_the_line(body, cause, line):
    with pytest.raises(tl.TensorlabError, match=f"(?s){cause}.*line {line}"):
        tl.lift(function("x", f"{body}\nreturn x"), x)


@pytest.mark.parametrize(
    "body",
    [
        "y = max(x)",
        "y = [max(0, cell) for cell in x]",
        "y = min(x[i] for i in range(4) if i)",
        "y = 0.0\nfor cell in x:\n  if cell > y:\n    y = cell",
    ],
)
def test_pythons_max_gets_a_warning_only_where_there_is_a_nan(body):
    f = function("x", f"{body}\nreturn y")
    assert not [note for note in tl.lift(f, x).notes if note.warns]
    notes = tl.lift(f, np.array([1, 2, np.nan, 3])).notes
    assert {note.code for note in notes if note.warns} == {"nan-differs"}


def test_random_numbers_get_a_warning_at_their_line():
    (note,) = tl.lift("y = x\ny = y * (np.random.rand(*x.shape) > 0.5)", x=x).notes
    assert note.message.startswith("Line 2: These random numbers were drawn once")


def test_the_users_dict_is_put_back():
    cache = {"calls": 0}

    def layer(x):
        cache["input"], cache["calls"] = x, 1
        return cache["input"] * 2

    assert tl.lift(layer, x).spec == "y[i] = 2 * x[i]" and cache == {"calls": 0}


def test_each_opaque_step_runs_once(monkeypatch):
    def sorted_often(x):
        for _ in range(6):
            x = np.sort(x) - np.sort(-x)
        return x

    from tensorlab.lift import program

    e, runs, computed = tl.lift(sorted_often, x), [], program.computed
    monkeypatch.setattr(program, "computed", lambda x: runs.append(x) or computed(x))
    np.testing.assert_allclose(e.run("python"), sorted_often(x))
    assert len(runs) <= 12
