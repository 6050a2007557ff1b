"""What an installer makes of our requirements, on Colab and on computers that Numba leaves out."""

import re
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
NEEDED = {x.name: x for x in map(Requirement, PROJECT["dependencies"])}
WHEELS = {  # how a wheel's name ends, by sys.platform and platform.machine()
    ("linux", "x86_64"): "manylinux.*x86_64",
    ("linux", "aarch64"): "manylinux.*aarch64",
    ("linux", "armv7l"): "linux.*armv7l",
    ("darwin", "arm64"): "macosx.*arm64",
    ("darwin", "x86_64"): "macosx.*x86_64",
    ("win32", "AMD64"): "win_amd64",
    ("win32", "ARM64"): "win_arm64",
}


def test_only_numba_replaces_what_colab_has():
    pins = dict(re.findall(r"(?m)^(\S+)==(\S+)", Path(__file__).with_name("colab.txt").read_text()))
    assert [x for x in NEEDED if pins[x] not in NEEDED[x].specifier] == ["numba"]


@pytest.mark.parametrize(("system", "machine"), WHEELS)
def test_numba_is_asked_for_only_where_it_has_a_wheel(system, machine):
    locked = (ROOT / "uv.lock").read_text("utf-8")
    for minor in range(11, 17):
        here = {"sys_platform": system, "platform_machine": machine, "python_version": f"3.{minor}"}
        wheel = re.search(rf"/numba-[\d.]+-cp3{minor}-cp3{minor}-{WHEELS[system, machine]}", locked)
        assert NEEDED["numba"].marker.evaluate(here) == bool(wheel), here
