"""Every example in the README, the manual and the docstrings gives the output that it shows.

A page is read from the top, with `np` and `tl` imported. A comment on the line before a fenced
block can excuse it, as `<!-- not run: REASON -->`, or give a line to enter at the REPL first, as
`<!-- after: LINE -->`.
"""

import ast
import doctest
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tensorlab as tl
from tensorlab.shell.commands import TABLE

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(
    r"^(?:<!-- (?P<note>[^\n]*) -->\n+)?```(?P<kind>\w*)\n(?P<text>.*?)^```$",
    re.MULTILINE | re.DOTALL,
)
DOCUMENTED = ast.Module | ast.ClassDef | ast.FunctionDef
# What a page or a style sheet makes the browser fetch.
LOADS = r"""(?:\bsrc=|<link [^>]*href=|url\(|@import )["']?+(?!data:|#)([^"')?#]+)"""
# The real REPL, which goes on after an error as it does at its prompt.
REPLAY = """
from tensorlab.shell.repl import Repl, repl

def replay(shell, script):
    for line in script.splitlines():
        shell.run_cell(line, store_history=True)
        print(end="\\f", flush=True)

Repl.run_script = replay
repl()
"""


def blocks(page):
    """Each one's kind, its text and the comment before it."""
    for found in BLOCK.finditer(page.read_text(encoding="utf-8")):
        text, note = found["text"], found["note"] or ""
        kind = "doctest" if ">>> " in text else "repl" if "tl> " in text else found["kind"]
        if not note.startswith("not run: "):
            yield kind, text, note


def pages_with(*kinds):
    pages = [page for page in PAGES if any(kind in kinds for kind, _, _ in blocks(page))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def python(tmp_path):
    def run(*arguments, typed=""):
        settings = {"IPYTHONDIR": str(tmp_path), "PYTHONIOENCODING": "utf-8", "COLUMNS": "80"}
        done = subprocess.run(
            [sys.executable, *arguments],
            input=typed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            env=os.environ | settings | {"NO_COLOR": "1"},
            cwd=tmp_path,
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


@pages_with("doctest", "python")
@pytest.mark.filterwarnings("error::tensorlab.TensorlabWarning")
def test_python(page, peer, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names, runner = {"np": np, "tl": tl}, doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for kind, text, _ in blocks(page):
        if kind in ("doctest", "python"):
            for module in re.findall(r"\bimport (torch|jax|dask|pandas|einops|sklearn)", text):
                peer(module)
        if kind == "python":
            exec(text, names)
        elif kind == "doctest":
            text = re.sub(r"(?m)^$(?=\n[^>])", "<BLANKLINE>", text)
            test = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
            failed, tried = runner.run(test, clear_globs=False)
            assert (failed, tried > 0) == (0, True)
            names = test.globs


@pytest.mark.filterwarnings("error::tensorlab.TensorlabWarning")
def test_docstrings():
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS)
    for path in (ROOT / "tensorlab").rglob("*.py"):
        if ">>> " in (source := path.read_text(encoding="utf-8")):
            holders = (x for x in ast.walk(ast.parse(source)) if isinstance(x, DOCUMENTED))
            for text in filter(None, map(ast.get_docstring, holders)):
                names = {"np": np, "tl": tl}
                runner.run(doctest.DocTestParser().get_doctest(text, names, path.name, None, 0))
    assert (runner.failures, runner.tries > 0) == (0, True)


@pages_with("repl")
def test_repl(page, python):
    exchanges = []
    for kind, text, note in blocks(page):
        if kind == "repl":
            exchanges += [(note.removeprefix("after: "), "...")] if note else []
            exchanges += [x.partition("\n")[::2] for x in re.split(r"(?m)^tl> ", text)[1:]]
    screens = python("-c", REPLAY, typed="\n".join(line for line, _ in exchanges)).split("\f")
    for (line, wanted), screen in zip(exchanges, screens[:-1], strict=True):
        wanted, screen = (re.sub(r"(?m) +$", "", x).strip("\n") for x in (wanted, screen))
        same = doctest.OutputChecker().check_output(wanted, screen, doctest.ELLIPSIS)
        assert same, f"tl> {line}\n{screen}"


@pages_with("sh", "ipython")
def test_commands_and_magics(page, python, tmp_path):
    for kind, text, _ in blocks(page):
        if kind == "ipython":
            script = tmp_path / "cell.ipy"
            script.write_text(f"import numpy as np, tensorlab as tl\n{text}", encoding="utf-8")
            python("-m", "IPython", script)
        elif kind == "sh":
            for command in re.findall(r"(?m)^tensorlab .*?(?= \| |$)", text):
                python("-m", *shlex.split(command, comments=True))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", re.sub("`.*?`", "", prose)
    ):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]


def test_the_files_that_the_manual_names_exist():
    folders = "tensorlab", "widgets", "tests", "docs", "examples"
    files = "".join(f"{x.as_posix()}\n" for y in folders for x in (ROOT / y).rglob("*"))
    text = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    assert [x for x in re.findall(r"`([\w/]+\.(?:py|js))`", text) if f"/{x}\n" not in files] == []


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text(encoding="utf-8")))
    assert listed == {page.name for page in PAGES[1:]} - {"index.md"}


def test_the_site_builds_whole_and_stands_alone(python, tmp_path):
    """With -W, a broken link or a page that no menu lists is an error."""
    python("-m", "sphinx", "-W", "-q", "-d", "doctrees", ROOT / "docs", "site")
    site = tmp_path / "site"
    for file in [*site.rglob("*.html"), *site.rglob("*.css")]:
        loaded = re.findall(LOADS, file.read_text(encoding="utf-8"))
        assert [x for x in loaded if not (file.parent / x).is_file() or x.startswith("/")] == []
    reference = "".join(x.read_text(encoding="utf-8") for x in site.glob("reference/*.html"))
    folders = {"tl.fixed": tl.fixed, "tl.tt": tl.tt, "tl.exercises": tl.exercises}
    public = {f"tl.{x}": getattr(tl, x) for x in dir(tl) if x != "load_ipython_extension"}
    public |= {f"{at}.{x}": getattr(f, x) for at, f in folders.items() for x in f.__all__}
    assert [x for x, y in public.items() if callable(y) and f'id="{x}"' not in reference] == []
    assert [x for x in tl.ops.__all__ if f">{x}(" not in reference] == []
    assert [x.name for x in TABLE if f'"pre">{x.name}<' not in reference] == []
