"""`tensorlab explain`, `run`, `doctor` and `lab`, on real files."""

import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from tensorlab.shell.cli import main

A, B = np.arange(6.0).reshape(2, 3), np.arange(12, dtype=np.int32).reshape(3, 4)


@pytest.fixture
def tensorlab(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", A)
    np.save("b.npy", B)
    np.savez("both.npz", w=A, x=B)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["tensorlab", *arguments])
        with pytest.raises(SystemExit) as left:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=left.value.code, out=out, err=" ".join(err.split()))

    return call


def test_explain_takes_shapes_files_and_settings(tensorlab):
    assert (
        "C[i,k] = max(a[i,j] * B[j,k])"
        in tensorlab("explain", "ij,jk->ik", "a.npy", "3×5", "reduce=max").out
    )
    assert "q[i,j]" in tensorlab("explain", "torch.einsum('ij->i', q)").out
    assert "(2, 3)" in tensorlab("explain", "ij->ji", "3", "x", "2").out


def test_json_is_all_that_is_printed_and_html_goes_to_its_file(tensorlab, tmp_path):
    done = tensorlab(
        "explain", "“ij,jk→ik”", "torch.Size([2, 3])", "3x4", "--json", "--html", "p.html"
    )
    facts = json.loads(done.out)
    assert (facts["spec"], facts["shape"], facts["flops"]) == ("ij,jk->ik", [2, 4], 48)
    assert "<html" in (tmp_path / "p.html").read_text(encoding="utf-8")


def test_show_runs_the_repls_commands(tensorlab):
    shown = tensorlab("explain", "ij,jk->ik", "-s", "order j i k", "--show", "grad").out
    assert "outermost first: j i k" in shown
    assert "dA[i,j] = dC[i,k] * B[j,k]" in shown


@pytest.mark.parametrize(
    "arguments",
    [
        ("ij,jk->ik", "a.npy", "b.npy"),
        ("ij,jk->ik", "both.npz"),
        ("jk,ij->ik", "both.npz:x", "both.npz:w"),
        ("y[i,k] = x[j,k] * w[i,j]", "both.npz"),
    ],
)
def test_run_saves_the_result(tensorlab, arguments):
    done = tensorlab("run", *arguments, "-o", "result")
    assert (done.status, done.out) == (0, "")
    assert "Ran on python" in done.err
    assert (np.load("result") == A @ B).all()


def test_run_writes_an_archive_or_over_its_own_input(tensorlab):
    assert (
        "Ran on cpu"
        in tensorlab("run", "file[i] = a[i,j]", "a.npy", "-o", "r.npz", "--backend", "cpu").err
    )
    assert (np.load("r.npz")["file"] == A.sum(1)).all()
    tensorlab("run", "ij->ji", "a.npy", "-o", "a.npy")
    assert (np.load("a.npy") == A.T).all()


def test_run_prints_every_value_in_full(tensorlab):
    np.save("v.npy", values := np.random.default_rng(0).random(2000))
    printed = tensorlab("run", "i->i", "v.npy").out.strip("[]\n").split()
    assert list(map(float, printed)) == list(values)


def test_run_warns_of_a_likely_mistake(tensorlab):
    np.save("column.npy", np.ones((2, 1)))
    done = tensorlab("run", "ij,jk->ik", "column.npy", "b.npy")
    assert done.status == 0
    assert "warning: column has size 1 along j" in done.err


class Trap:
    def __reduce__(self):
        return open, ("unpickled", "w")


@pytest.mark.parametrize(
    ("operand", "cause"),
    [
        ("b.npy", "size"),
        ("absent.npy", "No such file"),
        ("objects.npy", "Python objects"),
        ("objects.npz", "Python objects"),
        ("pickle.npy", "not a whole"),
        ("short.npy", "not a whole"),
        ("short.npz", "not a whole"),
        ("empty.npy", "not a whole"),
        ("words.npy", "needs numbers"),
        ("both.npz:z", "It has w and x"),
        ("2x3", "needs values"),
        (".", "Cannot read"),
    ],
)
def test_a_failed_run_names_the_cause_and_keeps_the_old_output(tensorlab, tmp_path, operand, cause):
    trap = np.array([Trap()])
    np.save("objects.npy", trap)
    np.savez("objects.npz", trap)
    trap.dump("pickle.npy")
    np.save("words.npy", np.full((2, 3), "a"))
    (tmp_path / "short.npy").write_bytes((tmp_path / "a.npy").read_bytes()[:-8])
    (tmp_path / "short.npz").write_bytes((tmp_path / "both.npz").read_bytes()[:-30])
    (tmp_path / "empty.npy").touch()
    (tmp_path / "out.npy").write_text("precious")
    done = tensorlab("run", "ij,ij->i", "a.npy", operand, "-o", "out.npy")
    assert done.status == 1
    assert cause in done.err
    assert (tmp_path / "out.npy").read_text() == "precious"
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_write_that_stops_halfway_keeps_the_old_output(tensorlab, tmp_path, monkeypatch, failure):
    def save(file, *args, **kwargs):
        file.write(b"half")
        raise failure

    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    monkeypatch.setattr(np, "save", save)
    assert tensorlab("run", "ij->i", "a.npy", "-o", "b.npy").status != 0
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_output_goes_through_a_link_and_keeps_its_permissions(tensorlab, tmp_path):
    (tmp_path / "link.npy").symlink_to("b.npy")
    (tmp_path / "b.npy").chmod(0o600)
    tensorlab("run", "ij->i", "a.npy", "-o", "link.npy")
    assert (np.load("b.npy") == A.sum(1)).all()
    assert (tmp_path / "b.npy").stat().st_mode & 0o777 == 0o600


def test_a_spec_that_the_users_shell_cut_short(tensorlab):
    assert "Put it in quotes" in tensorlab("explain", "ij,jk-").err


def test_doctor_reports_each_backend(tensorlab):
    done = tensorlab("doctor")
    verdicts = dict(line.split()[:2] for line in done.out.splitlines() if line[:1].strip())
    assert (done.status, verdicts["python"], verdicts["cpu"]) == (0, "yes", "yes")
    assert {verdicts["cuda"], verdicts["cudasim"]} <= {"yes", "no"}
    assert verdicts["numpy"] == np.__version__


def test_lab_hands_over_its_arguments_and_status(tensorlab, monkeypatch):
    calls = []
    monkeypatch.setattr("tensorlab.shell.jupyter.launch", lambda *given: calls.append(given) or 3)
    assert tensorlab("lab", "--no-browser", "--folder", "mine", "--port=9000").status == 3
    assert [(str(folder), extra) for folder, extra in calls] == [
        ("mine", ["--no-browser", "--port=9000"])
    ]
