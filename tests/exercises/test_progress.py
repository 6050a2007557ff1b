"""What has been solved lasts, and nothing that goes wrong with its file loses anything."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tensorlab import exercises as ex
from tensorlab.course import syllabus

SAMPLE = Path(__file__).with_name("progress-v1.json")
# It waits for a line, so that all of them save at once.
STUDENT = """
import sys
from tensorlab import exercises as ex

names = [f"{sys.argv[1]}-{n}" for n in range(25)]
ex.add(*(ex.PredictValue(name, "", 1) for name in names), lesson="Drill")
print(flush=True)
input()
assert not any([ex.check(name, 1).notice for name in names])
"""


def solved():
    return {exercise.name for exercise in syllabus.everything() if exercise.solved}


def saved(path):
    return {name for lesson in json.loads(path.read_text())["lessons"].values() for name in lesson}


def words(shown):
    return " ".join(repr(shown).split())


@pytest.fixture
def holding(progress_file):
    def hold(content):
        progress_file.parent.mkdir(exist_ok=True)
        progress_file.write_bytes(content)
        return progress_file

    return hold


def test_it_outlasts_python_and_reaches_the_repl(tmp_path):
    for exercise in ex.lesson(1)[:4]:
        exercise.check(exercise.solution)
    ex.check("diagonal", "ii->")
    screen = subprocess.check_output(
        [sys.executable, "-m", "tensorlab"],
        input="exercises 1\nexercise\nanswer ii->i\n",
        env=os.environ | {"IPYTHONDIR": str(tmp_path), "PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
    )
    assert "4 of 6 solved" in screen and "Take the diagonal" in screen
    assert "5 of 6 solved" in repr(ex.progress(1))
    assert "✓ solved" in repr(ex.check("diagonal"))


def test_processes_that_save_at_once_lose_nothing(progress_file):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    students = [subprocess.Popen([sys.executable, "-c", STUDENT, x], **pipes) for x in "abcd"]
    for student in students:
        student.stdout.readline()
    for student in students:
        student.stdin.write(b"\n")
        student.stdin.flush()
    for student in students:
        student.communicate()
    assert [student.returncode for student in students] == [0] * 4
    assert saved(progress_file) == {f"{x}-{n}" for x in "abcd" for n in range(25)}


def test_version_1_is_read_and_written_back_whole(holding):
    path = holding(SAMPLE.read_bytes())
    assert solved() == {"row-totals", "by-hand", "cheapest-order"}
    ex.check("diagonal", "ii->i")
    written = json.loads(path.read_text())
    assert written["lessons"]["Einsum is loops"].pop("diagonal").keys() == {"answer", "time"}
    assert written == json.loads(SAMPLE.read_text())
    ex.add(ex.WriteSpec("scale-columns", "", "ij,j->ij"), lesson="Week 2")
    assert "scale-columns" in solved()


def test_an_exercise_that_has_changed_is_not_solved():
    ex.add(ex.PredictValue("quiz", "", 1))
    ex.check("quiz", 1)
    ex.add(ex.PredictValue("quiz", "In better words.", 1))
    assert solved() == {"quiz"}
    ex.add(ex.PredictValue("quiz", "", 2))
    assert not solved()


def test_looking_and_wrong_answers_write_nothing(progress_file):
    ex.progress(), ex.check("diagonal"), ex.check("diagonal", "ii->"), ex.solution("diagonal")
    ex.add(ex.PredictValue("quiz", "", 1))
    assert ex.PredictValue("in-no-lesson", "", 1).check(1).right
    assert not progress_file.parent.exists()


def test_one_lesson_or_all_can_be_reset(holding, user):
    path = holding(SAMPLE.read_bytes())
    assert "0 of 6 solved" in user()("exercises reset 1")
    assert saved(path) == {"cheapest-order", "scale-columns"}
    ex.reset()
    assert not saved(path) and not solved()


@pytest.mark.parametrize(
    "damage",
    [
        b"",
        b"\xff\xfe\x00",
        b"[" * 10**5,
        b"[1]",
        b'{"version": 1}',
        SAMPLE.read_bytes()[:200],
        SAMPLE.read_bytes().replace(b'"ab->a"', b"7"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_set_aside(damage, holding):
    for time in (1, 2):
        path = holding(damage)
        assert "is damaged" in words(ex.progress()) and not solved()
        assert "set aside" in words(ex.check("diagonal", "ii->i"))
        assert saved(path) == {"diagonal"}
        assert [x.read_bytes() for x in path.parent.glob("*damaged*")] == [damage] * time


def test_a_newer_file_is_left_alone(holding):
    path = holding(newer := b'{"version": 2, "anything": []}')
    assert "newer tensorlab" in words(ex.check("diagonal", "ii->i"))
    assert solved() == {"diagonal"}
    assert "newer tensorlab" in words(ex.reset())
    assert path.read_bytes() == newer and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("obstacle", ["a file for its folder", "a folder for it", "a full disk"])
def test_if_it_cannot_be_written_only_the_saving_is_lost(obstacle, progress_file, monkeypatch):
    def no_room(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        if obstacle == "a file for its folder":
            progress_file.parent.touch()
        elif obstacle == "a folder for it":
            progress_file.mkdir(parents=True)
        else:
            patch.setattr(os, "fsync", no_room)
        feedback = ex.check("diagonal", "ii->i")
        assert feedback.right and "not being saved" in feedback._repr_html_()
        assert solved() == {"diagonal"} and "saved" in words(ex.progress(1))
    (shutil.rmtree if progress_file.parent.is_dir() else os.remove)(progress_file.parent)
    assert not ex.check("row-totals", "ij->i").notice
    assert saved(progress_file) == {"diagonal", "row-totals"}


def test_another_file_is_merged_and_the_later_answer_stays(progress_file, tmp_path):
    assert ex.check("diagonal", "aa->a") and ex.check("row-totals", "ab->a")
    theirs = {
        "diagonal": {"answer": "bb->b", "time": "2000-01-01T00:00:00+00:00"},
        "row-totals": {"answer": "rc->r", "time": "3000-01-01T00:00:00+00:00"},
        "matrix-vector": {"answer": "ij,j->i"},
    }
    content = json.loads(progress_file.read_bytes()) | {"lessons": {"Einsum is loops": theirs}}
    (other := tmp_path / "other.json").write_text(json.dumps(content))
    ex.merge(other)
    saved = json.loads(before := progress_file.read_bytes())["lessons"]["Einsum is loops"]
    assert [x["answer"] for x in saved.values()] == ["aa->a", "rc->r", "ij,j->i"]

    for path, cause in ((tmp_path / "absent", "Cannot read"), (__file__, "not a progress file")):
        with pytest.raises(ValueError, match=cause):
            ex.merge(path)
    assert progress_file.read_bytes() == before
