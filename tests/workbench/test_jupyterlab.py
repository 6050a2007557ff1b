"""The widgets in a real JupyterLab, started as `tensorlab lab` starts it."""

import re
import time
import urllib.error
import urllib.request
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

import tensorlab as tl
from tests.workbench.browsing import command, in_kernel, open_notebook, switch_to, write_notebook
from tests.workbench.looking import addresses, button, cell, grid, lit, now, open_tab

nbformat = pytest.importorskip("nbformat")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def page(browser, server):
    """The one page of all these tests, because JupyterLab takes seconds to load."""
    write_notebook(server, "test.ipynb", "import numpy as np, tensorlab as tl", "")
    page = open_notebook(browser, server, "test.ipynb")
    command(page, "notebook:run-cell-and-select-next")
    yield page
    page.close()


@pytest.fixture
def notebook(page):
    if page.evaluate("jupyterapp.shell.currentWidget.context.path") != "test.ipynb":
        switch_to(page, "test.ipynb")
    return page


@pytest.fixture
def run(notebook):
    """Runs code in the notebook's second cell, and gives the card that it displays."""
    faults = []

    def run(source):
        notebook.evaluate(
            """source => {
                const { content } = jupyterapp.shell.currentWidget;
                content.activeCellIndex = 1;
                content.activeCell.model.sharedModel.setSource(source);
            }""",
            source,
        )
        notebook.mouse.move(0, 0)
        command(notebook, "notebook:run-cell")
        expect(card := notebook.locator(".card")).to_be_visible()
        return card

    notebook.on("pageerror", record := lambda error: faults.append(error.stack or error.message))
    yield run
    notebook.remove_listener("pageerror", record)
    assert not [x for x in faults if "ResizeObserver loop" not in x]  # a notice, and no error


def spec_box(card):
    return card.get_by_role("textbox", name="Spec")


def values(figure):
    return figure.locator("td[data-at]")


def edit(card, name, at, text, key="Enter"):
    cell(grid(card, name), *at).click()
    grid(card, name).press("Enter")
    card.get_by_label("New value").fill(text)
    card.get_by_label("New value").press(key)


def wait_until_saved(page, server, name, text):
    deadline = time.monotonic() + 30
    while text not in (Path(server["root_dir"]) / name).read_text(encoding="utf-8"):
        assert time.monotonic() < deadline, f"{name} was not saved with {text}"
        page.wait_for_timeout(50)


@pytest.mark.one_browser
def test_the_server_is_on_loopback_and_wants_its_token(server):
    assert urlsplit(server["url"]).hostname in ("localhost", "127.0.0.1")
    with pytest.raises(urllib.error.HTTPError, match="403"):
        urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"{server['url']}api/contents"
        )


def test_type_hover_and_step(run, notebook):
    card = run("lab = tl.lab(); lab")
    spec_box(card).clear()
    spec_box(card).press_sequentially("ab,cb->ca", delay=15)  # a, b and c are also shortcuts
    expect(grid(card, "C")).to_contain_text("C[c, a]")  # which no half-typed spec draws
    expect(spec_box(card)).to_be_focused()
    expect(card.locator(".mirror .c1")).to_have_text(["b", "b"])
    expect(notebook.locator(".jp-Cell")).to_have_count(2)

    cell(grid(card, "C"), 3, 0).click()
    assert lit(grid(card, "B")) == {(3, 0), (3, 1), (3, 2)}
    assert (addresses(card, "B", "lit"), addresses(card, "B", "now")) == ([9, 10, 11], [10])
    button(card, "Step forward").click()
    assert (now(grid(card, "A")), addresses(card, "B", "now")) == ((0, 2), [11])
    expect(card.locator(".line.now")).to_have_text("total += A[a, b] * B[c, b]")
    expect(card.locator(".line.lit")).to_have_text("C[c, a] = total")

    grid(card, "C").press("ArrowUp")
    expect(grid(card, "C")).to_be_focused()
    assert now(grid(card, "C")) == (2, 0)


def test_an_error_keeps_the_text_and_the_picture_and_offers_a_repair(run):
    card = run("tl.lab('bi,oi->bo', np.ones((2, 3)), np.ones((5, 3)))")
    spec_box(card).fill("bi,io->bo")
    expect(card.get_by_role("alert")).to_contain_text("5")
    expect(spec_box(card)).to_have_value("bi,io->bo")
    expect(card.locator(".stale .stage figure")).to_have_count(3)
    button(card, "Use bi,oi->bo").click()
    expect(spec_box(card)).to_have_value("bi,oi->bo")
    expect(card.locator(".stale, .problem")).to_have_count(0)


def test_a_program_is_typed_line_by_line_and_repaired(run, notebook):
    card = run("lab = tl.lab('ij->i', np.arange(6.0).reshape(2, 3), pane=''); lab")
    box, rows, keys = spec_box(card), card.locator(".editor .row"), notebook.keyboard
    box.press("Enter")
    expect(box).to_have_value("ij->i")
    box.fill("m[i] = max[j](A[i,j])")
    keys.press("Enter")
    keys.insert_text("Y[i,j] = A[j,i] - m[i]")
    expect(rows.last.locator(".fault").first).to_be_visible()
    expect(rows.first.locator(".fault")).to_have_count(0)
    expect(card.locator(".stale .stage")).to_have_count(1)
    button(card, "Use Y[i,j] = A[i,j] - m[i]").click()
    expect(values(grid(card, "Y"))).to_have_text(["-2", "-1", "0"] * 2)
    expect(rows.locator(".beside > :first-child")).to_have_text(["2", "2 × 3"])
    expect(rows.last.locator(".c1")).to_contain_text(["j", "j"])
    keys.press("Control+z")
    expect(box).to_have_value(re.compile(r"A\[j,i\] - m"))
    keys.press("Control+Shift+z")
    expect(card.locator(".stale, .problem")).to_have_count(0)

    edit(card, "A", (0, 0), "9")
    expect(values(grid(card, "m"))).to_have_text(["9", "5"])
    box.press("Control+End")
    keys.press("Enter")
    keys.insert_text("z[j] = Y[i,j] #")
    expect(values(grid(card, "z"))).to_have_text(["-2", "-9", "-7"])
    expect(grid(card, "A").locator(".edited")).to_have_text("9")
    assert box.evaluate("box => box.scrollHeight <= box.clientHeight")

    keys.press("Shift+Enter")
    expect(card.locator(".timing")).to_contain_text("The result matches")
    expect(rows).to_have_count(3)
    rows.first.locator(".place").click()
    expect(card.locator(".way-back")).to_contain_text("Line 1")
    button(card, "← Back to the program").click()
    expect(open_tab(card, "Gradient")).to_contain_text("dY[i,j] = dz[j]")
    card.get_by_label("Size of j").fill("4")
    card.get_by_label("Size of j").press("Enter")
    expect(rows.locator(".beside > :first-child")).to_have_text(["2", "2 × 4", "4"])
    assert in_kernel(notebook, "lab.pane, lab.cell") == "('gradient', ['A', 0, 0])"
    in_kernel(notebook, "setattr(lab, 'cell', ['Y', 1, 3])")
    expect(card.locator(".editor .current")).to_contain_text("Y[i,j] = A")
    assert now(grid(card, "Y")) == (1, 3)


@pytest.mark.only_in("chromium")
def test_an_answer_from_python_leaves_a_half_composed_character_alone(run, notebook):
    card = run("tl.lab('y[i] = A[i,j]', np.ones((2, 3)), pane='')")
    composer = notebook.context.new_cdp_session(notebook)
    spec_box(card).fill("z[j] = A[i,j] #")
    composer.send("Input.imeSetComposition", {"text": "わ", "selectionStart": 1, "selectionEnd": 1})
    expect(values(grid(card, "z"))).to_have_text(["2"] * 3)  # the answer came meanwhile
    composer.send("Input.insertText", {"text": "和"})
    expect(spec_box(card)).to_have_value("z[j] = A[i,j] #和")


@pytest.mark.one_browser
def test_a_lab_that_starts_with_a_mistake_recovers(run):
    card = run("tl.lab('ij,jk->ik', (2, 3), (5, 4))")
    button(card, "Use made-up shapes").click()
    expect(grid(card, "C")).to_contain_text("2 × 4")
    card.get_by_role("textbox", name="shapes").fill("3x2 2x5")
    card.get_by_role("textbox", name="shapes").press("Enter")
    expect(grid(card, "C")).to_contain_text("3 × 5")


def test_sizes_values_layout_and_loop_order_can_be_edited(run):
    card = run("tl.lab('ij->i')")
    card.get_by_label("Size of j").fill("2")
    card.get_by_label("Size of j").press("Enter")
    expect(values(grid(card, "B"))).to_have_text(["3", "7"])

    for text, result in ("oops", "7"), ("10", "14"):
        edit(card, "A", (1, 0), text)
        expect(card.get_by_role("alert")).to_have_count(1 if text == "oops" else 0)
        expect(values(grid(card, "B"))).to_have_text(["3", result])

    card.get_by_label("Layout of A").select_option("column-major")
    expect(card.locator('.buffer[data-name="A"] .slot')).to_have_text(["1", "10", "2", "4"])
    card.locator(".movable").last.click()
    expect(card.locator(".line", has_text="for")).to_contain_text(["for j", "for i"])
    card.locator(".movable").first.press("ArrowRight")
    expect(card.locator(".line", has_text="for")).to_contain_text(["for i", "for j"])


@pytest.mark.only_in("chromium")
def test_a_loop_is_dragged_and_a_cell_opens_at_a_double_click(run):
    card = run("tl.lab('ij->i')")
    card.locator(".movable").last.drag_to(card.locator(".movable").first, steps=5)
    expect(card.locator(".line", has_text="for")).to_contain_text(["for j", "for i"])
    cell(grid(card, "A"), 1, 0).dblclick()
    expect(card.get_by_label("New value")).to_have_value("4")


@pytest.mark.one_browser
def test_a_lab_can_begin_with_no_pane_or_with_any(run):
    card = run("tl.lab('ij->i', pane='')")
    expect(card.get_by_role("tabpanel")).to_have_count(0)
    expect(open_tab(card, "Gradient")).to_contain_text("They agree")
    card = run("tl.lab('ij,jk->ik', loop_order=['k', 'j', 'i'], pane='loops')")
    expect(card.locator(".line", has_text="for")).to_contain_text(["for k", "for j", "for i"])


@pytest.mark.one_browser
def test_the_gallery_and_run(run):
    card = run("tl.lab()")
    card.get_by_label("Examples").select_option("Trace")
    expect(spec_box(card)).to_have_value("ii->")
    card.get_by_label("Backend").select_option("python")
    button(card, "Run").click()
    expect(card.locator(".timing")).to_have_text(re.compile(r"Ran on python in .*s; NumPy took"))
    expect(open_tab(card, "Diagram and cost").locator(".bars").last).to_contain_text("NumPy")


@pytest.mark.one_browser
def test_the_window_moves_and_costly_rungs_are_traced_on_demand(run):
    card = run("tl.lab('ij,jk->ik', (256, 256), (256, 256), dtype='float32')")
    card.get_by_label("First i shown").fill("200")
    card.get_by_label("First i shown").press("Enter")
    expect(grid(card, "C").locator("th[scope=row]").first).to_have_text("200")
    pane = open_tab(card, "GPU threads")
    button(pane, "shared").click()
    expect(pane.locator(".code")).to_contain_text("cuda.shared.array")
    expect(pane.locator(".access", has_text="shared").first).to_contain_text("at the banks")


@pytest.mark.one_browser
def test_a_leftover_size_gives_the_error_of_a_fresh_lab(run):
    card = run("tl.lab()")
    card.get_by_label("Size of k").fill("5")
    card.get_by_label("Size of k").press("Enter")
    expect(grid(card, "C")).to_contain_text("2 × 5")
    spec_box(card).fill("ij,jl->ik")
    expect(card.get_by_role("alert")).to_contain_text("k is in the result but in no operand")


@pytest.mark.one_browser
def test_a_pasted_call_is_repaired_and_changed_with_the_controls(run):
    card = run("tl.lab(pane='')")
    spec_box(card).fill('y = reduce(x, "row (head d) -> rwo head", "max", head=3)')
    button(card, "Use row (head d) -> row head").press("Enter")
    expect(grid(card, "y")).to_contain_text("2 × 3")
    expect(spec_box(card)).to_be_focused()
    expect(card.get_by_label("reduce", exact=True)).to_have_value("max")
    card.get_by_label("reduce", exact=True).select_option("min")
    expect(values(grid(card, "y")).first).to_have_text("1")
    card.get_by_label("Size of head").fill("2")
    card.get_by_label("Size of head").press("Enter")
    expect(grid(card, "y")).to_contain_text("2 × 2")
    expect(spec_box(card)).to_have_value("row (head d) -> row head")


@pytest.mark.one_browser
def test_edits_follow_their_array_and_can_be_reset(run, notebook):
    card = run(
        "a, b = np.broadcast_to([1, 2], (2, 2)), np.array([[0, 10], [1, 0]])\n"
        "lab = tl.lab('ij,jk->ik', a, b, pane=''); lab"
    )
    edit(card, "a", (0, 0), "7")
    spec_box(card).fill('np.einsum("jk,ij->ik", b, a)')
    expect(grid(card, "a").locator(".edited")).to_have_text(["7", "7"])
    expect(values(grid(card, "C"))).to_have_text(["2", "70", "2", "70"])
    assert in_kernel(notebook, "lab.explanation.run().tolist()") == "[[2, 70], [2, 70]]"
    button(card, "Reset 1 edited cell").click()
    expect(values(grid(card, "C"))).to_have_text(["2", "10", "2", "10"])

    card.get_by_label("Examples").select_option("Transpose")
    expect(grid(card, "B")).to_contain_text("4 × 3")
    edit(card, "A", (0, 0), "50")
    expect(card.locator(".edited")).to_have_count(1)
    card.get_by_label("Examples").select_option("Row sums")
    expect(values(grid(card, "B"))).to_have_text(["10", "26", "42"])


def test_an_error_that_asks_for_a_size_has_a_field_for_it(run):
    card = run("tl.lab('(y r) (x c) -> y x', (4, 6), pane='')")
    for label, size in ("r", "2"), ("c", "3"):
        card.get_by_role("alert").get_by_label(f"Size of {label}").fill(size)
        card.get_by_role("alert").get_by_label(f"Size of {label}").press("Enter")
    expect(values(grid(card, "B"))).to_have_text(["30", "48", "102", "120"])
    expect(card.get_by_label("Size of c")).to_be_focused()


def test_an_answer_from_python_never_disturbs_typing(run, notebook):
    card = run("lab = tl.lab(pane=''); lab")
    card.get_by_label("Size of i").fill("5")
    notebook.keyboard.press("Tab")
    expect(grid(card, "C")).to_contain_text("5 × 4")
    notebook.keyboard.type("4")
    in_kernel(notebook, "setattr(lab, 'reduce', 'max')")  # in the middle of a number
    expect(card.get_by_label("reduce", exact=True)).to_have_value("max")
    notebook.keyboard.type("0\n")
    expect(grid(card, "A")).to_contain_text("5 × 40")


@pytest.mark.one_browser
def test_run_times_and_checks_what_was_just_typed_in_the_order_shown(run, notebook):
    card = run("lab = tl.lab(backend='python'); lab")
    spec_box(card).clear()
    notebook.keyboard.type("ab,bc->ca")
    notebook.keyboard.press("Shift+Enter")
    expect(card.locator(".timing")).to_contain_text("The result matches np.einsum")
    card.locator(".movable").first.press("ArrowRight")
    expect(card.locator(".timing")).to_have_count(0)
    assert in_kernel(notebook, "lab.explanation.memory.loop_order") == "('a', 'c', 'b')"
    button(card, "Reset the loop order").click()
    expect(card.locator(".line", has_text="for")).to_contain_text(["for c", "for a", "for b"])


@pytest.mark.one_browser
def test_traits_go_both_ways(run, notebook):
    card = run("lab = tl.lab(); lab")
    in_kernel(notebook, "setattr(lab, 'cursor', {'i': 0, 'j': 2, 'k': 1})")
    expect(card.locator(".point")).to_have_text("i=0 k=1 j=2")
    button(card, "Step forward").click()
    spec_box(card).fill("ij,jk->ki")
    expect(grid(card, "C")).to_contain_text("C[k, i]")
    assert in_kernel(notebook, "lab.spec, lab.cursor['k']") == "('ij,jk->ki', 2)"


def test_the_strides_widget(run, notebook):
    card = run("view = tl.strides(np.arange(12).reshape(3, 4)).widget(); view")
    card.get_by_role("slider", name="size of j").fill("2")
    card.get_by_label("Arguments").fill("-1")
    button(card, "reshape").click()
    expect(card.locator(".words")).to_contain_text("Axes 0 and 1 could not merge")
    expect(card.locator(".slot")).to_have_text(["0", "1", "4", "5", "8", "9"])
    button(card, "Undo").click()
    expect(card.locator("figcaption")).to_contain_text("shape (3, 2), strides (4, 1)")
    assert in_kernel(notebook, "view.shape") == "[3, 2]"


def test_an_explanation_is_alive_and_follows_the_theme(run, notebook):
    card = run("tl.explain('ij,jk->ik')")
    grid(card, "C").click()
    grid(card, "C").press("ArrowDown")
    expect(grid(card, "C")).to_be_focused()
    assert now(grid(card, "C"))[0] == 1
    expect(card).to_have_css("background-color", "rgb(255, 255, 255)")
    command(notebook, "apputils:change-theme", theme="JupyterLab Dark")
    expect(card).to_have_css("background-color", "rgb(23, 25, 29)")


@pytest.mark.one_browser
def test_a_lab_says_when_its_kernel_is_silent_or_gone(run, notebook, tmp_path):
    card = run(
        "import os, time\n"
        "def busy(_):\n"
        f"    while not os.listdir({str(tmp_path)!r}): time.sleep(0.05)\n"
        "lab = tl.lab(); lab.observe(busy, 'spec'); lab"
    )
    spec_box(card).fill("ij,jk->ki")
    expect(card.get_by_role("alert")).to_contain_text("The kernel has not answered")
    (tmp_path / "go on").touch()
    expect(grid(card, "C")).to_contain_text("C[k, i]")
    expect(card.locator(".problem, .stale")).to_have_count(0)

    notebook.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    spec_box(card).fill("ii->")
    expect(card.get_by_role("alert")).to_contain_text("The kernel has gone")
    expect(card.locator(".stale .stage")).to_have_count(1)
    run("import numpy as np, tensorlab as tl; tl.lab()")
    expect(card.locator(".problem, .stale")).to_have_count(0)


@pytest.mark.one_browser
def test_the_cost_tab_asks_for_the_kernels_and_follows_the_switch(run):
    lines = "m[i] = max[j](x[i,j])\ny[i,j] = x[i,j] - m[i]"
    card = run(f"tl.lab({lines!r}, (3, 2), backend='cpu', pane='diagram')")
    expect(card.locator(".fusion")).to_contain_text("It runs fused")
    expect(grid(card, "m")).to_contain_text("never stored")
    card.get_by_role("checkbox", name="fuse").click()
    expect(card.locator(".fusion")).to_contain_text("because of fuse=False")


@pytest.mark.one_browser
def test_pasted_loops_wait_for_their_button(run):
    card = run("ran = []; lab = tl.lab(); lab")
    box = spec_box(card)
    box.fill("ran.append(1)\nfor i in range(n):\n    for j in range(m):")
    box.press("Enter")
    box.press_sequentially("        y[i] += W[i, j] * x[j] / len(ran)")
    lift = card.get_by_role("button", name="Run it and lift it")
    expect(card.get_by_role("alert")).to_contain_text("only when you ask")
    lift.click()
    expect(box).to_have_value("y[i] = W[i,j] * x[j]")  # so it has run once
    expect(card).to_contain_text('np.einsum("ij,j->i", W, x)')
    box.press("Control+z")
    expect(lift).to_be_visible()
    box.fill("for i in range(1, 9):\n    y[i] = y[i - 1] + x[i]")
    lift.click()
    expect(card).to_contain_text("carries y")


def test_an_untrusted_notebook_is_readable_and_comes_alive_once_trusted(page, server):
    write_notebook(server, "saved.ipynb", "", saved_html=tl.explain("ij->ji")._repr_html_())
    switch_to(page, "saved.ipynb", kernel=False)
    output = page.locator(".jp-OutputArea-output")
    expect(output.locator("table").last.locator("td")).to_have_text([*"142536"])
    expect(output).not_to_contain_text("attachShadow")
    expect(page.locator(".card")).to_have_count(0)
    page.evaluate("void jupyterapp.commands.execute('notebook:trust')")
    page.get_by_role("dialog").get_by_role("button", name="Trust").last.click()
    button(page, "Step back").click()
    assert now(grid(page, "B")) == (1, 0)


def test_a_notebook_reopens_on_what_the_user_left(page, server, show):
    write_notebook(server, "left.ipynb", "import tensorlab as tl; tl.lab()")
    switch_to(page, "left.ipynb")
    command(page, "notebook:run-all-cells")
    spec_box(page).fill("ab->ba")
    expect(grid(page, "B")).to_contain_text("B[b, a]")
    edit(page, "A", (0, 1), "4321", key="Control+s")
    wait_until_saved(page, server, "left.ipynb", "4321")
    expect(page.locator(".card")).to_have_count(1)

    switch_to(page, "left.ipynb")  # with the same kernel
    expect(open_tab(page, "Gradient")).to_contain_text("They agree")
    edit(page, "A", (1, 2), "8765")
    expect(page.locator(".stage .edited")).to_have_count(2)
    command(page, "docmanager:save")
    wait_until_saved(page, server, "left.ipynb", "8765")
    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")

    switch_to(page, "left.ipynb")
    expect(page.get_by_text("model not found")).to_be_hidden()
    outputs = nbformat.read(Path(server["root_dir"]) / "left.ipynb", 4).cells[0].outputs
    for shown in page, show("".join(output.data["text/html"] for output in outputs)):
        expect(shown.get_by_text("This is a saved picture")).to_be_visible()
        expect(shown.locator(".card .spec").first).to_have_text("ab->ba")
        expect(shown.locator(".stage .edited")).to_have_text(["4321", "8765"])
        expect(shown.get_by_role("tabpanel", name="Gradient")).to_be_visible()
        expect(shown.get_by_text("tl.lab('ab->ba', edits=")).to_be_visible()
        button(shown, "Step back").click()
        assert now(grid(shown, "B")) == (2, 0)


@pytest.mark.one_browser
def test_a_lesson_opens_with_its_answers_folded(page):
    switch_to(page, "01-einsum-is-loops.ipynb", kernel=False)
    answer = page.locator("details").get_by_text("one multiplication for each turn")
    expect(page.locator("summary", has_text="Answer").first).to_be_visible()
    expect(answer).to_be_hidden()
    page.locator("summary", has_text="Answer").first.click()
    expect(answer).to_be_visible()


@pytest.mark.one_browser
def test_exercises_work_even_where_the_notebook_is_not_trusted(page, server):
    saved = tl.exercises.check("matrix-vector", "ij,k->i")._repr_html_()
    cells = (
        "",
        'import tensorlab as tl\ntl.exercises.check("gemv-t", "ab,a->b")',
        "tl.exercises.progress(4)",
        'tl.exercises.Choose("price", "Pens cost $2 and $3.", [5, 6], 5)',
        'from IPython.display import HTML\nHTML("<p>$x^2$</p>")',
    )
    write_notebook(server, "exercises.ipynb", *cells, saved_html=saved)
    switch_to(page, "exercises.ipynb")
    page.get_by_text("Hint 1").click()
    page.get_by_text("multiplied cell by cell").wait_for()
    marked = page.locator(".tensorlab-exercise span").get_by_text("45", exact=True)
    assert "226, 150, 20" in marked.evaluate("cell => getComputedStyle(cell).backgroundColor")
    command(page, "notebook:run-all-cells")
    page.get_by_text("✓ Right").wait_for()
    page.get_by_text("1 of 6 solved").wait_for()
    page.locator("p mjx-container").wait_for()
    assert page.locator(".tensorlab-exercise mjx-container").count() == 0
    assert "Pens cost $2 and $3." in page.locator(".tensorlab-exercise").last.inner_text()
