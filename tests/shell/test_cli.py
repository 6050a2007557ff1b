"""`tensorlab explain`, `run`, `doctor` and `lab`, on real files."""

import json
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from tensorlab.shell.cli import main
from tensorlab.shell.jupyter import course

A, B = np.arange(6.0).reshape(2, 3), np.arange(12, dtype=np.int32).reshape(3, 4)
makes_links = pytest.mark.skipif(sys.platform == "win32", reason="that needs special rights")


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


PROGRAM = "\n# Größe\nh[i,k] = w[i,j] * x[j,k]\ny[k] = relu(h[i,k] - 30) * s[i]\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_program_comes_as_text_or_from_a_file(tensorlab, tmp_path, encoding):
    (tmp_path / "p.tl").write_text(PROGRAM, encoding, newline="\r\n")
    np.savez("all.npz", spare=B, s=A[:, 1], x=B)
    for program in "p.tl", PROGRAM:
        assert tensorlab("run", program, "all.npz", "w=a.npy", "-o", "y.npy").status == 0
        np.testing.assert_array_equal(np.load("y.npy"), A[:, 1] @ np.maximum(A @ B - 30, 0))
        assert "Größe" in json.loads(tensorlab("explain", program, "--json").out)["spec"]
        assert "range(4)" in tensorlab("code", program, "both.npz", "2").out
    assert tensorlab("explain", "p.tl", "--html", "p.html").status == 0
    assert "no array s. 4 y[k] =" in tensorlab("run", "p.tl", "both.npz", "b.npy").err
    assert "is an input" in tensorlab("explain", "p.tl", "--show", "save p.tl").err


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (PROGRAM.replace("* s", "@ s").encode(), "4 y[k] = relu(h[i,k] - 30) @ s[i] ^"),
        (PROGRAM.encode("latin-1"), "Line 2 of p.tl is not UTF-8"),
        (b"# nothing", "no line"),
    ],
)
def test_a_mistake_in_a_file_says_where(tensorlab, tmp_path, content, cause):
    (tmp_path / "p.tl").write_bytes(content)
    done = tensorlab("explain", "p.tl")
    assert done.status == 1 and cause in done.err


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


def test_run_writes_an_archive(tensorlab):
    assert (
        "Ran on cpu"
        in tensorlab("run", "file[i] = a[i,j]", "a.npy", "-o", "r.npz", "--backend", "cpu").err
    )
    assert (np.load("r.npz")["file"] == A.sum(1)).all()


@pytest.mark.parametrize(
    ("spec", "files", "expected"),
    [
        ("C[i,k]=A[i,j]*B[j,k]", "x A", lambda A, B, x: A @ x),
        ("C[i,k]=A[i,j]*B[j,k]", "B x", lambda A, B, x: x @ B),
        ("C[i,k]=A[i,j]*B[j,k]", "B x A", lambda A, B, x: A @ B),
        ("C[i,k]=A[i,j]*B[j,k]", "A A", lambda A, B, x: A @ A),
        ("C[i,l]=P[i,j]*Q[j,k]*A[k,l]", "A x B", lambda A, B, x: x @ B @ A),
        ("C[i,l]=A[i,j]*Q[j,k]*A[k,l]", "x A", lambda A, B, x: A @ x @ A),
        ("np.einsum('ij,jk->ik', B, A)", "A B", lambda A, B, x: B @ A),
        ("np.einsum('ij,jk->ik', A, A)", "A A", lambda A, B, x: A @ A),
        ("np.einsum('ij,jk->ik', A, A)", "A x", lambda A, B, x: A @ x),
        ("ij,jk->ik", "B A", lambda A, B, x: B @ A),
    ],
)
def test_a_file_goes_to_the_operand_of_its_name(tensorlab, tmp_path, spec, files, expected):
    arrays = dict(zip("ABx", np.random.default_rng(0).integers(0, 99, (3, 2, 2)), strict=True))
    (tmp_path / "in").mkdir()
    for name, array in arrays.items():
        np.save(f"in/{name}.npy", array)
    done = tensorlab("run", spec, *(f"in/{name}.npy" for name in files.split()), "-o", "r.npy")
    assert done.status == 0, done.err
    assert (np.load("r.npy") == expected(**arrays)).all()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("run ij->ji a.npy -o a.npy", "is an input"),
        ("run ij,jk->ik both.npz -o both.npz", "is an input"),
        ("run ij->ji both.npz:w -o both.npz", "is an input"),
        ("run ij->ji a.npy -o soft.npy", "the same file as the input a.npy"),
        ("run ij->ji soft.npy -o a.npy", "the same file as the input soft.npy"),
        ("run ij->ji a.npy -o hard", "the same file as the input a.npy"),
        ("run ij->ji a.npy -o notes", "other than a NumPy array"),
        ("run ij->ji a.npy -o letter.npz", "other than a NumPy archive"),
        ("run ij->ji a.npy -o r.csv", "not a .csv file"),
        ("explain ij->ji --html a.npy", "not a .npy file"),
        ("explain ij->ji --html new.pdf", "not a .pdf file"),
        ("explain ij->ji a.npy --html hard", "same file as the input"),
        ("explain ij->ji --html soft.html", "other than a web page"),
        ("explain ij->ji --show=html\tnotes", "other than a web page"),
    ],
)
@makes_links
def test_no_input_and_no_file_of_another_kind_is_replaced(tensorlab, tmp_path, command, cause):
    (tmp_path / "notes").write_text("precious")
    (tmp_path / "hard").hardlink_to("a.npy")
    (tmp_path / "letter.docx").write_bytes(b"PK, as every zip file begins")
    links = {"soft.npy": "a.npy", "soft.html": "a.npy", "letter.npz": "letter.docx"}
    for link, target in links.items():
        (tmp_path / link).symlink_to(target)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = tensorlab(*command.split(" "))
    assert done.status == 1 and cause in done.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_earlier_output_or_an_empty_file_is_replaced(tensorlab, tmp_path):
    (tmp_path / "p.html").touch()
    for spec in "ij->ji", "ij->i":
        tensorlab("explain", spec, "--html", "p.html")
        tensorlab("run", spec, "a.npy", "-o", "r.npz")
        tensorlab("run", spec, "a.npy", "-o", "rate0.5")
    assert "<title>ij-&gt;i<" in (tmp_path / "p.html").read_text(encoding="utf-8")
    assert np.load("r.npz")["B"].tolist() == np.load("rate0.5").tolist() == [3, 12]


@contextmanager
def full_disk():
    """No file grows beyond 150 bytes."""
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (150, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


@pytest.mark.parametrize(
    "command",
    ["run ij->ji a.npy -o b.npy", "run ij->ji a.npy -o both.npz", "explain ij->ji --html p.html"],
)
def test_a_full_disk_is_reported_and_changes_no_file(tensorlab, tmp_path, command):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with full_disk():
        done = tensorlab(*command.split())
    assert done.status == 1 and "too large" in done.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_full_disk_leaves_no_half_of_a_notebook(tensorlab, tmp_path):
    shipped = {path.name: path.read_bytes() for path in course()}
    with full_disk():
        done = tensorlab("course", "mine")
    assert done.status == 1 and "too large" in done.err
    assert not list((tmp_path / "mine").iterdir())
    tensorlab("course", "mine")
    assert {path.name: path.read_bytes() for path in (tmp_path / "mine").iterdir()} == shipped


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


@makes_links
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
