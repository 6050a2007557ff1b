"""`tensorlab course`, and `tensorlab export` on a lecturer's own notebooks."""

import os
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect

import tensorlab as tl
from tensorlab.shell.jupyter import course
from tests.workbench.looking import button, cell, grid, lit

pytestmark = pytest.mark.notebooks


@pytest.fixture
def notebook(tmp_path, peer):
    """Writes one. A cell that begins with `#` or `>` is Markdown."""
    nbformat = peer("nbformat")

    def write(name, *sources):
        cells = [
            (nbformat.v4.new_markdown_cell if x[0] in "#>" else nbformat.v4.new_code_cell)(x)
            for x in sources
        ]
        kernel = {"name": "someone-elses", "display_name": "Another computer's"}
        nbformat.write(
            nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), tmp_path / name
        )
        return tmp_path / name

    return write


def test_the_course_is_copied_without_starting_jupyter(tmp_path):
    command = [sys.executable, "-m", "tensorlab", "course", tmp_path / "new" / "mine"]
    copies = subprocess.check_output(command, text=True).splitlines()
    assert copies == [str(tmp_path / "new" / "mine" / path.name) for path in course()]
    assert sorted(map(str, tmp_path.glob("new/mine/*"))) == copies


def test_pages_link_fold_and_stay_interactive(export, notebook, visit, tmp_path):
    (tmp_path / "beside.txt").write_text("<b>café</b>", encoding="utf-8")
    first = notebook(
        "week 1.ipynb",
        "# One & <i>only</i>\n\nWhy so?\n\nThen [go on](two.ipynb).",
        "import tensorlab as tl; print(open('beside.txt', encoding='utf-8').read())",
        "> **Predict.** Which cells?",
        "tl.lab('ij,jk->ik', pane='gradient', gradient=1)",
        "tl.lab('ij,jk->ik', (2, 3), (5, 4))",
        "tl.images([[0, 1]])",
    )
    second = notebook("two.ipynb", "6 * 7")
    (site := tmp_path / "site").mkdir()
    (site / "two.html").write_text('<meta name="generator" content="tensorlab export">Last year')
    status, said = export(site, first, second)
    assert status == 0 and said.endswith(f"Open {site / 'index.html'}")
    assert '"outputs": []' in second.read_text()

    page = visit(site / "index.html")
    expect(page.locator("main")).to_contain_text("Why so?")
    page.get_by_role("link", name="One & <i>only</i>").click()
    expect(page.locator(".output pre")).to_contain_text(["<b>café</b>", "3 in A but 5 in B"])
    assert page.locator("img").evaluate("image => image.naturalWidth") > 0
    expect(page.locator(".card")).to_be_hidden()
    page.get_by_text("Show the result").click()
    expect(button(page, "B")).to_have_attribute("aria-pressed", "true")
    cell(grid(page, "C"), 0, 3).hover()
    assert lit(grid(page, "B")) == {(0, 3), (1, 3), (2, 3)}
    page.get_by_role("link", name="go on").click()
    expect(page.locator(".output")).to_have_text("42")


def test_latex_is_drawn_and_hidden_code_stays_folded(export, notebook, visit, tmp_path, peer):
    path = notebook("maths.ipynb", r"# Sums $\sum_j A_{ij}$, $i<b$ and $x^$", "secret = 7; secret")
    lesson = (nbformat := peer("nbformat")).read(path, 4)
    lesson.cells[1].metadata["jupyter"] = {"source_hidden": True}
    lesson.cells.append(nbformat.v4.new_code_cell("8", metadata={"tags": ["remove-cell"]}))
    nbformat.write(lesson, path)
    assert export(tmp_path, path)[0] == 0

    page = visit(tmp_path / "maths.html")
    expect(page.locator("math")).to_have_text(["∑jAij", "i<b"])
    expect(page.locator("h1 code")).to_have_text("x^")
    expect(page.locator(".output")).to_have_text("7")
    expect(code := page.get_by_text("secret").first).to_be_hidden()
    page.get_by_text("Show the code").click()
    expect(code).to_be_visible()


def test_equations_and_links_are_as_in_jupyterlab(export, notebook, visit, tmp_path):
    first = notebook(
        "week1.ipynb",
        "# One\n\n" + r"$\newcommand{\R}{\mathbb{R}} \newcommand{\norm}[1]{\|#1\|}$",
        "## Lines\n\n" + r"$$\begin{aligned} a &= b \\ c &= d \end{aligned}$$",
        "## More\n\n" + r"\begin{eqnarray} e &=& f \\ g &=& h \end{eqnarray} $$p \\ q$$",
        "## Named\n\n" + r"$$\norm{x} \in \R \label{in} \tag{7}$$ By $\eqref{in}$.",
        "## Links\n\n[up](#Lines) [next](./week%202.ipynb#Größe-&-more) [web](https://a.b/week1.ipynb)",
    )
    second = notebook(
        "week 2.ipynb", "# Two", "## Größe & `more`\n\n<a href='week1.ipynb'>back</a>"
    )
    assert export(tmp_path / "site", first, second)[0] == 0

    page = visit(tmp_path / "site" / "week1.html")
    expect(page.locator("math")).to_have_text(["", "a=bc=d", "e=fg=h", "pq", "‖x‖∈ℝ(7)", "(7)"])
    for upper, lower in ("ac", "eg", "pq"):
        above, below = (page.locator(f"mi:text-is('{x}')").bounding_box() for x in (upper, lower))
        assert above["y"] + above["height"] <= below["y"]
    expect(page.get_by_role("link", name="web")).to_have_attribute(
        "href", "https://a.b/week1.ipynb"
    )
    for link, heading in (("up", "Lines"), ("next", "Größe & more")):
        page.get_by_role("link", name=link, exact=True).click()
        expect(page.locator(":target")).to_have_text(heading)
    page.get_by_role("link", name="back").click()
    expect(page.locator("h1")).to_have_text("One")


def test_the_users_progress_is_neither_shown_nor_changed(export, notebook, tmp_path, progress_file):
    tl.exercises.check("diagonal", "ii->i")
    before = progress_file.read_bytes()
    code = "from tensorlab import exercises as ex; ex.check('row-totals', 'ij->i'); ex.progress(1)"
    assert export(tmp_path, notebook("one.ipynb", code))[0] == 0
    page = (tmp_path / "one.html").read_text(encoding="utf-8")
    assert "✓ row-totals" in page and "○ diagonal" in page
    assert progress_file.read_bytes() == before


def test_a_cell_that_fails_is_quoted_and_nothing_is_written(export, notebook, tmp_path):
    """It fails for want of a network, so this also shows that the lessons are given none."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        code = f"import socket; socket.socket().connect({listener.getsockname()})"
        status, said = export(tmp_path, notebook("good.ipynb", "1"), notebook("bad.ipynb", code))
    assert status == 1
    assert "bad.ipynb did not run" in said and "This kernel has no network" in said
    assert not list(tmp_path.glob("*.html"))


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_ends_it_quietly(export, notebook, tmp_path):
    code = "import os, signal, time; os.kill(os.getppid(), signal.SIGINT); time.sleep(60)"
    status, said = export(tmp_path, notebook("slow.ipynb", code))
    assert (status, said) == (130, "Running slow.ipynb")


def test_a_page_of_your_own_is_never_replaced(export, notebook, tmp_path):
    (mine := tmp_path / "index.html").write_text("My home page")
    status, said = export(tmp_path, notebook("one.ipynb", "1"))
    assert (status, mine.read_text()) == (1, "My home page")
    assert "is not an exported page" in said


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("absent.ipynb", None, "absent.ipynb: No such file"),
        ("script.py", "print(1)", "script.py is not a notebook"),
        ("list.json", "[1]", "list.json is not a notebook"),
        ("Index.ipynb", "{}", "Two pages would be called index.html"),
    ],
)
def test_bad_input_is_named(name, text, cause, tmp_path, peer):
    peer("math_core")
    from tensorlab.course.export import export

    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=cause):
        export(tmp_path / "site", [tmp_path / name])
