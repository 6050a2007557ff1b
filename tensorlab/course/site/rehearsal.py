"""Runs in Pyodide while a site is built, and does what a visitor will.

That shows that it all works, and leaves bytecode for just those modules that a visit imports.
"""

import json
import os
import py_compile
import sys
from pathlib import Path

from tensorlab.course import syllabus
from tensorlab.course.site.worker import serve
from tensorlab.display.live.page_lab import PageLab
from tensorlab.display.model.panes import PANES


def rehearse(unzipped_stdlib: str) -> None:
    lab = PageLab("spec=ij,jk,kl->il")
    for pane in PANES:
        lab.pane = pane
    lab.receive({}, {"id": 0, "action": "run", "args": []}, lambda news: None)
    lab.spec = "ij,jk->il 2x3 4x5"
    lab.spec = "import numpy as np\nx = np.random.rand(2, 3)\ny = np.exp(x) @ x.T"
    lab.lift()
    lab.example("Causal attention")
    lab._backward("Q")
    lab._fusion("")

    exercise = next(syllabus.everything())
    which = {"lesson": exercise.lesson, "name": exercise.name, "solution": exercise.solution}
    for answer in ("ij->", exercise.solution):
        serve(json.dumps(["grade", "check", [which, answer], "", ""]), _expect_value)

    zipped = os.path.dirname(json.__path__[0])  # modules from a zip file leave no bytecode
    for module in list(sys.modules.values()):
        if (file := getattr(module, "__file__", None) or "").startswith(zipped + "/"):
            source = Path(unzipped_stdlib, Path(file).relative_to(zipped))
            py_compile.compile(str(source), dfile=file, doraise=True)


def _expect_value(reply: str) -> None:
    assert "value" in json.loads(reply), reply
