"""Piped input, through a real process."""

import os
import subprocess
import sys

import pytest

SCRIPT = '''\
# Python and specs side by side
a = np.arange(6).reshape(
    2, 3
)
def total(x) -> int:
    s = x.sum()

# a comment at the margin
    return int(s)
if total(a) > 99:
    print("large")
else:
    print("small")
for n in range(2): print(n)
text = """
ij->i
help"""
ij->j a  # column sums
run
print(_.tolist(), text.split())
try:
    1 / 0
except ZeroDivisionError:
    print("last")'''


@pytest.fixture
def piped(tmp_path):
    def run(script, **settings):
        done = subprocess.run(
            [sys.executable, "-m", "tensorlab"],
            input=script if isinstance(script, bytes) else script.encode(),
            capture_output=True,
            env=os.environ | {"IPYTHONDIR": str(tmp_path), "PYTHONIOENCODING": "utf-8"} | settings,
        )
        out = done.stdout.decode().replace(os.linesep, "\n")
        return done.returncode, out, " ".join(done.stderr.decode().split())

    return run


def test_a_script_prints_no_prompts_whichever_editor_saved_it(piped):
    status, out, err = piped("\ufeff" + SCRIPT.replace("\n", "\r\n").replace("->j", "→j"))
    assert (status, err) == (0, "")
    assert out.startswith("small\n0\n1\n")
    assert "B[j] = a[i,j]" in out
    assert out.endswith("array([3, 5, 7])\n[3, 5, 7] ['ij->i', 'help']\nlast\n")
    assert not any(mark in out for mark in ("tl>", "In [", "Out[", "\x1b"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("bi,io->bo 2x3 5x3", "bi,io->bo ^ ^ Did you mean bi,oi->bo"),
        ("ij,jk=ik", "Did you mean ij,jk->ik"),
        ("gard A", "Did you mean grad?"),
        ("x = (1,", "SyntaxError"),
        ("%nothing", "not found"),
        ("np.ones(2) @ np.ones(3)", "ValueError"),
    ],
)
def test_a_mistake_stops_the_script_with_its_line_and_no_traceback(piped, line, cause):
    status, out, err = piped(f"print('before')\n\n{line}\nprint('after')\n")
    assert (status, out.strip()) == (1, "before")
    assert err.startswith("error on line 3: ")
    assert cause in err
    assert "Traceback" not in err


@pytest.mark.parametrize(("line", "status"), [("exit", 0), ("raise SystemExit(3)", 3)])
def test_a_script_can_leave_early(piped, line, status):
    assert piped(f"{line}\nprint('after')") == (status, "", "")


def test_a_script_that_is_not_utf8_is_refused(piped):
    status, _, err = piped("x = 1\nij->i 2×3".encode("cp1252"))
    assert status == 1
    assert "Line 2 of the script is not UTF-8" in err


def test_an_output_that_lacks_the_symbols_still_works(piped):
    status, out, _ = piped("i,i->", PYTHONIOENCODING="ascii")
    assert status == 0
    assert "Dot product" in out


def test_a_reader_that_stops_early_ends_the_script_quietly(tmp_path):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    env = os.environ | {"IPYTHONDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-m", "tensorlab"], env=env, **pipes) as script:
        script.stdout.close()  # as `head` does
        script.stdin.write(b"ij,jk->ik\ngrad\n")
        script.stdin.close()
        assert script.stderr.read() == b""
