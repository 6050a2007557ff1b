"""Versions, usable backends, and how to get the others."""

import platform
from collections.abc import Iterator

from rich.text import Text

from tensorlab.display.terminal.screen import Block, Pen, quiet
from tensorlab.runtime.registry import BACKENDS, backend
from tensorlab.runtime.toolchain import lacking, version
from tensorlab.shell.session import Session

PACKAGES = ("numpy", "numba", "numba-cuda", "opt-einsum", "ipython", "anywidget", "jupyterlab")


def doctor(session: Session) -> None:
    session.draw(_report, {name: backend(name).status() for name in BACKENDS})


def _report(pen: Pen, statuses: dict[str, tuple[bool, str]]) -> Iterator[Block]:
    system = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    yield [Text.assemble((f"tensorlab {version('tensorlab') or ''}", "bold"), "  ", quiet(system))]
    lines = [quiet("backend  usable")]
    for name, (usable, detail) in statuses.items():
        verdict = Text("yes     ", "good") if usable else Text("no      ", "warning")
        lines += pen.wrap(detail, Text.assemble(f"{name:<9}", verdict))
    yield lines
    rows = ((package, version(package) or quiet("not installed")) for package in PACKAGES)
    yield pen.table(("package", "version"), rows)
    if lacking("numba"):
        yield pen.wrap(
            "Without Numba, everything is explained, and small work runs on the python backend. "
            "PyPI has no Numba for some computers, such as Intel Macs: see docs/install.md."
        )
    if version("jupyterlab") is None:
        yield pen.wrap('For JupyterLab, run `make lab` or `pip install ".[lab]"` in your clone.')
