"""The browser code and the notebooks reach a user, and their copies stay theirs."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from tensorlab.shell.jupyter import copy_notebooks, launch

ROOT = Path(__file__).parents[2]
FROM_THE_WHEEL = """
import pathlib, tensorlab as tl
from tensorlab.shell.jupyter import copy_notebooks
print(tl.__file__, "attachShadow" in tl.explain("i->").to_html(), end=" ")
copy_notebooks(pathlib.Path("own"))
"""


def test_a_wheel_has_all_that_the_workbench_needs(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    env = os.environ | {"PYTHONPATH": str(site)}
    printed = subprocess.check_output(
        [sys.executable, "-c", FROM_THE_WHEEL], cwd=tmp_path, env=env, text=True
    )
    assert printed.startswith(str(site)) and " True " in printed
    copies = sorted(path.name for path in (tmp_path / "own").iterdir())
    assert copies == sorted(path.name for path in ROOT.glob("notebooks/*.ipynb"))


def test_edits_are_kept_and_a_deleted_notebook_comes_back(tmp_path):
    copy = copy_notebooks(tmp_path)[0]
    original = copy.read_bytes()
    copy.write_text("my notes")
    copy_notebooks(tmp_path)
    assert copy.read_text() == "my notes"
    copy.unlink()
    copy_notebooks(tmp_path)
    assert copy.read_bytes() == original


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (file := tmp_path / "file").touch()
    with pytest.raises(ValueError, match=r"Cannot put the notebooks in .*file|not installed"):
        launch(file, [])
