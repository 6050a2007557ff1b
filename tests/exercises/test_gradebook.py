"""The files that a class hands in become one table."""

import csv
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import tensorlab as tl
from tensorlab import exercises as ex
from tensorlab.shell.cli import app

SAMPLE = Path(__file__).with_name("progress-v1.json")
WEEK_2 = """
from tensorlab import exercises as ex
ex.add(ex.WriteSpec("scale-columns", "", "ij,j->ij"), lesson="Week 2")
"""


@pytest.fixture
def handed_in(tmp_path, progress_file):
    (folder := tmp_path / "class" / "ada").mkdir(parents=True)
    ex.check("diagonal", "ii->i")
    shutil.move(progress_file, folder / "progress.json")
    shutil.copy(SAMPLE, folder.with_name("=ben.json"))
    folder.with_name("cy.json").write_text(SAMPLE.read_text().replace("ab->a", "ab->b"))
    folder.with_name("di.json").write_text("{")
    return folder.parent


def test_every_answer_is_marked_again_and_no_file_changes(handed_in, progress_file):
    before = {x: x.read_bytes() for x in handed_in.rglob("*") if x.is_file()}
    table = ex.gradebook(handed_in)
    assert {x.name: x.solved and {*x.solved} for x in table.students} == {
        "=ben": {"row-totals", "by-hand", "cheapest-order"},
        "ada": {"diagonal"},
        "cy": {"by-hand", "cheapest-order"},
        "di": None,
    }
    lines = [" ".join(line.split()) for line in repr(table).splitlines()]
    assert lines[:6] == [
        *("lesson 1 8 all", "=ben 2 1 3", "ada 1 0 1", "cy 1 1 2", "di ? ? ?", "out of 6 6 12")
    ]
    assert "not right: row-totals" in table._repr_html_() and "damaged" in repr(table)
    assert before == {x: x.read_bytes() for x in handed_in.rglob("*") if x.is_file()}
    assert not progress_file.exists() and not ex.get("row-totals").solved


def test_the_command_writes_a_column_for_each_exercise(handed_in, tmp_path):
    (own := tmp_path / "week2.py").write_text(WEEK_2)
    command = ["gradebook", str(handed_in), "--exercises", str(own), "-o", f"{tmp_path}/marks.csv"]
    for _ in range(2):
        assert CliRunner().invoke(app, command).exit_code == 0
    with (tmp_path / "marks.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [(x["student"], x["solved"], x["scale-columns"]) for x in csv.DictReader(file)]
    assert rows == [("'=ben", "4", "1"), ("ada", "1", "0"), ("cy", "3", "1"), ("di", "", "")]
    (tmp_path / "marks.csv").write_text("name,exam\n")
    assert "not replaced" in str(CliRunner().invoke(app, command).exception)


def solved_by(*places):
    return {x.name: x.solved and len(x.solved) for x in ex.gradebook(*places).students}


@pytest.mark.parametrize("zipped", [False, True])
def test_nobody_is_lost_or_listed_twice_in_a_download_from_a_course_website(handed_in, zipped):
    three, one = SAMPLE.read_text(), (handed_in / "ada" / "progress.json").read_text()
    own_zip = Path(shutil.make_archive(handed_in / "gu", "zip", handed_in / "ada"))
    files = {
        "bo/progress (1).json": three.encode(),
        "cy/progress.json": three.replace("ab->a", "ab->b").encode(),
        "cy/progress copy 2.json": three.encode(),
        "cy/progress-1.json": one.encode(),
        "cy/progress.json.lock": b"",
        "di/lesson.ipynb": b"{}",
        "éd/progress.json.txt": three.encode("utf-16"),
        "fa/PROGRESS.JSON": one.encode("utf-8-sig"),
        "fa/progress-damaged-1.json": b"{",
        "gu.zip": own_zip.read_bytes(),
        "ha.zip": b"cut short",
        "__MACOSX/bo/progress.json": b"",
    }
    place = handed_in.with_name("download")
    for name, content in files.items():
        (place / name).parent.mkdir(parents=True, exist_ok=True)
        (place / name).write_bytes(content)
    place = shutil.make_archive(place, "zip", place) if zipped else place
    assert solved_by(place) == {"bo": 3, "cy": 4, "di": None, "fa": 1, "gu": 1, "éd": 3}
    said = " ".join(repr(ex.gradebook(place)).split())
    assert "di: There is no progress file" in said and "ha.zip" in said and "not right" not in said


def test_unnamed_files_with_no_folder_of_their_own_stay_apart(handed_in):
    folder = handed_in / "ada"
    assert solved_by(folder) == {"ada": 1}
    shutil.copy(SAMPLE, folder / "progress (1).json")
    assert solved_by(folder) == {"progress": 1, "progress (1)": 3}


def test_a_missing_file_or_an_empty_folder_is_an_error(tmp_path):
    with pytest.raises(tl.TensorlabError, match="no file or folder"):
        ex.gradebook(tmp_path / "nowhere")
    with pytest.raises(tl.TensorlabError, match="Give the progress files"):
        ex.gradebook(tmp_path)
