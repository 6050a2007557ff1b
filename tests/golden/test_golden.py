"""Generated code and displays are as they were. `pytest tests/golden --refresh` updates them."""

import difflib
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.golden.outputs import OUTPUTS

EXPECTED = Path(__file__).with_name("expected")


@pytest.fixture(scope="module")
def fresh(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("golden")
    command = [sys.executable, "-m", "tests.golden.outputs", folder]
    subprocess.run(command, cwd=request.config.rootpath, check=True)
    if request.config.getoption("--refresh"):
        shutil.rmtree(EXPECTED, ignore_errors=True)
        shutil.copytree(folder, EXPECTED)
    return folder


@pytest.mark.parametrize("name", OUTPUTS)
def test_it_is_unchanged(fresh, name):
    old, new = ((folder / f"{name}.txt").read_text("utf-8") for folder in (EXPECTED, fresh))
    if old != new:
        diff = difflib.unified_diff(old.splitlines(), new.splitlines(), "was", "is", lineterm="")
        pytest.fail("\n".join([*diff, "If that is meant: pytest tests/golden --refresh"]), False)


def test_every_golden_file_is_checked(fresh):
    names = {path.relative_to(EXPECTED).as_posix() for path in EXPECTED.rglob("*.txt")}
    assert names == {f"{name}.txt" for name in OUTPUTS}
