"""Lines at the prompt chain, on real variables and on made-up operands."""

import random

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.shell.lines import command_line

W, X = np.arange(6.0).reshape(2, 3), np.array([1.0, -2, 4])


@pytest.fixture
def enter(user):
    return user(W=W.copy(), x=X.copy())


def shown(enter):
    enter("einsum")
    return enter.value


def inputs(enter):
    return [x.name for x in shown(enter).operation.program.inputs]


def test_lines_assign_and_the_gradient_sees_them_all(enter):
    enter("y[i] := W[i,j] * x[j]")
    enter("y[i] +:= 1")
    enter("loss := y[i] * y[i]")
    y = W @ X + 1
    assert enter.session.variables["loss"] == y @ y
    enter("grad x run")
    np.testing.assert_array_equal(enter.value, 2 * y @ W)


def test_names_can_have_accents_and_vowel_signs(enter):
    enter("x\u0302[k\u0304] = x[k\u0304] - mean[i](x[i])")
    enter("मान[i] = 2 * x\u0302[i]")
    assert "x\u0302[1] = " in enter("cell x\u0302 1")
    enter("run")
    np.testing.assert_array_equal(enter.value, 2 * (X - X.mean()))


def test_a_line_with_a_plain_sign_follows_the_variables_and_assigns_nothing(enter):
    enter("y[i] = W[i,j] * x[j]")
    enter("z[i] = y[i] + 1")
    enter.session.variables["x"] = 3 * X
    assert "Python has changed x" in enter("run")
    np.testing.assert_array_equal(enter.value, 3 * W @ X + 1)
    assert enter.session.variables.keys() == {"W", "x"}


def test_a_changed_variable_is_never_shown_stale(enter):
    variables = enter.session.variables
    enter("y[i] := W[i,j] * x[j]")
    enter("z[i] := 2 * y[i]")
    variables["x"] = 3 * X
    assert inputs(enter) == ["W", "x_old"]
    variables["W"][0] = 9
    assert inputs(enter) == ["y"]
    np.testing.assert_array_equal(shown(enter).run(), 2 * W @ X)
    variables["y"][0] = 5
    assert shown(enter).run()[0] == 10


@pytest.mark.parametrize("seed", range(6))
def test_any_mix_with_python_means_what_assignments_would(user, seed):
    draw, start = random.Random(seed), {"a": X, "b": X + 1, "c": X * X}
    enter, model = user(**{name: x.copy() for name, x in start.items()}), dict(start)
    variables = enter.session.variables
    for step in range(14):
        (p, q, r), kind = draw.choices("abc", k=3), draw.random()
        if kind < 0.15:
            variables[p], model[p] = X + step, X + step
        elif kind < 0.3:
            variables[p][0] += 1
            model[p] = model[p] + [1, 0, 0]
        else:
            sign = draw.choice([":=", "+:="])
            enter(f"{p}[i] {sign} {q}[i] - {r}[i] / 2")
            model[p] = model[q] - model[r] / 2 + (model[p] if sign == "+:=" else 0)
            np.testing.assert_array_equal(enter.value.run(), model[p])
        assert all(variables[name].tolist() == x.tolist() for name, x in model.items())
        if enter.session.current:
            e = shown(enter)
            written = {line.name for line in e.operation.listing.lines}
            for buffer, x in zip(e.operation.program.inputs, e.operation.arrays(), strict=True):
                if buffer.name in model.keys() - written:
                    np.testing.assert_array_equal(x, model[buffer.name])


def test_made_up_lines_keep_their_shapes(user):
    enter = user()
    enter("Q[t,d] := X[t,m] * Wq[m,d] 7x5 5x3")
    enter("K[t,d] := X[t,m] * Wk[m,d]")
    enter("S[t,s] := Q[t,d] * K[s,d]")
    assert [x.shape for x in enter.value.operands] == [(7, 5), (5, 3), (5, 3)]
    enter("sizes t=9")
    enter("T[t,(s h)] := S[t,s] + h h=2")
    enter("U[t,n] := T[t,n] + bias[n]")
    assert enter.value.shape == (9, 18) and not enter.session.variables
    with pytest.raises(tl.TensorlabError, match="sizes 9 and 18"):
        enter("trace := U[t,t]")
    enter("forget")
    enter("trace := U[t,t]")


def test_an_example_or_a_shape_hides_no_variable(user):
    enter = user(W=W, A=W, x=X)
    for line in (
        "examples message",
        "y[i] := W[i,j] * x[j] 5x6 6",
        "z[i] := (W[i,j] + A[i,j]) * x[j]",
    ):
        enter(line)
    assert enter.session.variables["z"].tolist() == (2 * W @ X).tolist()


def test_what_is_assigned_is_what_is_shown(enter):
    for line in "m[i] := x[i] > 0", "n := m[i]", "r[i] := i  for i < 3":
        enter(line)
        assert np.array_equal(enter.value.run(), enter.session.variables[line[0]])


def test_a_line_that_fails_changes_nothing(enter):
    enter("y[i] := W[i,j] * x[j]")
    for wrong in (
        "y[i] := 3 * x[i]; z[i] := y[i] + W[i,0]",
        "y[i] := x[i] + typo[i]",
        "n[i] +:= x[i]",
    ):
        with pytest.raises(tl.TensorlabError):
            enter(wrong)
    enter("z[i] := -y[i]")
    assert enter.session.variables["z"].tolist() == (-W @ X).tolist() and inputs(enter) == [
        "W",
        "x",
    ]


def test_a_line_opens_and_closes(enter):
    enter("y[i] = W[i,j] * x[j]; z[i] = y[i]**2; loss = z[i]")
    for line, wanted in [("z", (W @ X) ** 2), ("1", W @ X), ("dy", 2 * W @ X)]:
        enter(f"open {line}")
        enter("run")
        np.testing.assert_array_equal(enter.value, wanted)
    enter.session.variables["W"] = 2 * W
    enter("run")
    np.testing.assert_array_equal(enter.value, 4 * W @ X)
    enter.session.variables["W"] = W
    enter("back")
    assert "y[1] =" in enter("cell y[1]") and "dy[0] =" in enter("cell dy 0")
    assert shown(enter).run() == ((W @ X) ** 2).sum()


def test_a_saved_chain_runs_and_replaces_no_other_kind_of_file(enter, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    enter("y[i] := W[i,j] * x[j]")
    enter("z[(i r)] := y[i] + r r=2")
    for _ in range(2):
        enter("save z.tl")
    wanted = np.add.outer(W @ X, [0, 1]).ravel().tolist()
    assert tl.einsum((tmp_path / "z.tl").read_text(), W, X).tolist() == wanted
    enter("forget")
    enter("load z.tl")
    assert enter.value.run().tolist() == wanted
    for name, text in {"notes.txt": "n = 3", "lesson.tl": "y[i] := x[i]\ngrad", "f.py": ""}.items():
        (tmp_path / name).write_text(text)
        with pytest.raises(tl.TensorlabError):
            enter(f"save {name}")
        assert (tmp_path / name).read_text() == text


@pytest.mark.parametrize(
    ("line", "is_program"),
    [
        ("y[i] = W[i,j]*x[j] + b[i]", True),
        ("y[i] = np.exp(x[i])", True),
        ("loss = mean[i](x[i])", True),
        ("x[n] = softmax[n](x[n])", True),
        ("twice = 2 * chained", True),
        ("x[n] := 2 * x[n]", True),
        ("x[n] = 2 * x[n]", False),
        ("x[0] = typo", False),
        ("y = a*b", False),
        ("table[key] = 1", False),
        ("y = [x[i] for i in range(3)]", False),
        ("y = x[i].sum()", False),
        ("open ('f')", False),
    ],
)
def test_python_has_the_first_claim(line, is_program):
    entered = command_line(line, {"x": X, "n": 0, "table": {}, "np": np}, {"chained"})
    assert entered == (f"einsum {line}" if is_program else None)
