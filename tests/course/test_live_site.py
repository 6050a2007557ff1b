"""`tensorlab export --live`, visited as a student would. The site is built once, and served under
a path, with every other host blocked."""

import json
import os
import re
import shutil
import subprocess
import sys
from urllib.parse import urlencode

import pytest
from filelock import FileLock
from playwright.sync_api import expect

import tensorlab as tl
from tensorlab.course import syllabus
from tensorlab.shell.jupyter import course
from tests.course.serving import served
from tests.workbench.browsing import keep_offline
from tests.workbench.looking import button, cell, grid, lit, open_tab

pytestmark = pytest.mark.notebooks
PATIENCE = {"timeout": 120_000}  # for Python to start, on a busy computer
LESSON = """
import numpy as np, tensorlab as tl
from tensorlab import exercises as ex
ex.add(ex.WriteSpec("flip", "Transpose it.", "ij->ji", hints=["Swap."]), lesson="Week 1")
ex.add(ex.PredictValue("pi", "?", code="import scipy.constants as c; y = int(c.pi)"), lesson=1)
ex.add(type("OwnKind", (ex.PredictValue,), {"__module__": "__main__"})("six", "?", 6), lesson=1)

tl.lab("ij->i", np.array([[10, 20], [3, 4]]).T, pane="")

ex.check("flip", "")

ex.check("row-totals", "")

ex.check("pi", "")

ex.progress("Week 1")
"""
PROGRAM = "S[i,k] = A[i,j] * B[j,k]\nP[i,k] = softmax[k](S[i,k])"
ENDLESS = "import itertools\nx = np.zeros(sum(0 for _ in itertools.count()))\ny = x + 1"
# To ask the page's Python about exercises that are not on the page.
KEEP_WORKER = """() => {
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (request) {
        post.call(window.worker = this, request);
    };
}"""
# While this page's Python is checking the next answer.
ANOTHER_TAB_SAVES = """() => {
    const post = Worker.prototype.postMessage, key = "tensorlab progress";
    Worker.prototype.postMessage = function (request) {
        post.call(this, request);
        if (request[1] !== "check") return;
        localStorage[key] = localStorage[key].replace('"lessons": {', '$& "Week 2": {},');
        Worker.prototype.postMessage = post;
    };
}"""
# The next so many requests that hold this text reach Python as something that it cannot survive.
CRASH = """([text, times]) => {
    const post = Worker.prototype.postMessage;
    Worker.prototype.postMessage = function (request) {
        post.call(this, JSON.stringify(request).includes(text) && times-- > 0 ? null : request);
    };
}"""
GRADE = """which => new Promise(done => {
    worker.addEventListener("message", ({ data }) => done(data), { once: true });
    worker.postMessage(["grade", "check", [which, which.solution], "", ""]);
})"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory, peer, missing):
    """The workers of one run share it."""
    if not (shutil.which("npm") and shutil.which("node")):
        missing("There is no Node.js.")
    nbformat, own = peer("nbformat"), tmp_path_factory.getbasetemp()
    root = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "host"
    site, lesson = root / "some one" / "site", root / "week1.ipynb"
    with FileLock(f"{root}.lock"):
        if not (site / "index.html").exists():
            root.mkdir(exist_ok=True)
            cells = map(nbformat.v4.new_code_cell, LESSON.split("\n\n"))
            nbformat.write(nbformat.v4.new_notebook(cells=[*cells]), lesson)
            command = [sys.executable, "-m", "tensorlab", "export", "--live", site, lesson]
            done = subprocess.run(command, capture_output=True, text=True)
            if "Cannot fetch" in done.stderr:
                missing(done.stderr)
            assert done.returncode == 0, done.stderr
    return site


@pytest.fixture(scope="module")
def host(folder):
    with served(folder.parents[1]) as (address, sent):
        yield f"{address}some%20one/site/", sent


@pytest.fixture(scope="module")
def profiles(browser, host):
    """Two pages that share nothing. A script error, or a request outside the site, is a fault."""
    site, faults = host[0], []
    pages = [browser.new_page(viewport={"width": x, "height": 900}) for x in (1200, 390)]
    for page in pages:
        keep_offline(page, but=site)
        page.set_default_timeout(PATIENCE["timeout"])
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        page.on(
            "request", lambda x: x.url.startswith((site, "blob:", "data:")) or faults.append(x.url)
        )
    yield *pages, faults
    for page in pages:
        page.close()


@pytest.fixture
def desk(profiles):
    yield profiles[0]
    assert not profiles[2]


@pytest.fixture
def phone(profiles):
    yield profiles[1]
    assert not profiles[2]


def spec_box(page):
    return page.get_by_label("Spec", exact=True)


def says(locator, text):
    expect(locator).to_contain_text(text, **PATIENCE)


def test_a_typed_program_goes_by_its_link_to_a_phone(desk, phone, host):
    site, sent = host
    desk.goto(site)
    says(desk.locator(".picture"), "4×3 + 5×7 + 6×11 = 113")
    spec_box(desk).fill(PROGRAM)
    says(desk.locator(".picture"), "2 lines make P from A and B")
    assert sum(sent.values()) < 15e6
    button(desk, "Run").click()
    says(desk.locator(".timing"), re.compile("Ran on python in [1-9].*The result matches"))
    for tab, text in (("Tuned CPU code", "def "), ("GPU threads", "cuda.")):
        says(pane := open_tab(desk, tab).first, text)
    button(desk, "The whole program").click()
    says(pane, "def kernel(A, B, P)")
    says(open_tab(desk, "Gradient").first, "dA[")
    desk.wait_for_function("location.hash.includes('pane=gradient')")

    phone.goto(desk.evaluate("location.href"))
    expect(spec_box(phone)).to_have_value(PROGRAM)
    says(phone.get_by_role("tabpanel", name="Gradient").first, "dA[")
    assert grid(phone, "P", "").text_content() == grid(desk, "P", "").text_content()
    assert phone.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_mistake_is_repaired_and_numpy_is_lifted(desk, host):
    desk.goto(f"{host[0]}#v=9&spec=ij")
    says(desk.get_by_role("alert"), "from a newer tensorlab")
    spec_box(desk).focus()
    desk.evaluate("location.hash = 'v=1&spec=ij-%3Eji&pane=grad'")
    says(desk.get_by_role("alert"), "This link is damaged")
    desk.wait_for_timeout(1000)  # for any answer that would sweep it away
    expect(desk.get_by_role("alert")).to_be_visible()
    desk.get_by_role("link", name="A mistake").click()
    desk.get_by_role("button", name="bi,oi->bo").click()
    says(desk.locator(".picture"), "Matrix product with a transpose")
    desk.get_by_role("link", name="Pasted NumPy").click()
    desk.get_by_role("button", name="Run it and lift it").click()
    expect(spec_box(desk)).to_have_value(re.compile(r"covariance\[\w,\w\] ="), **PATIENCE)
    says(grid(desk, "covariance", ""), "0.67")  # the variance of 1, 0, 2, 1


def test_back_undoes_an_example_and_a_refusal_stays_in_sight(desk, host):
    desk.goto(f"{host[0]}#{urlencode({'v': 1, 'spec': PROGRAM})}")
    says(desk.get_by_role("tabpanel").first, "def ")
    desk.get_by_label("Examples").select_option("Trace")
    desk.wait_for_function("location.hash.includes('spec=ii')")
    desk.evaluate("history.back()")
    expect(spec_box(desk)).to_have_value(PROGRAM)
    says(desk.get_by_role("tabpanel").first, "Line 2")

    desk.get_by_label("Size of j").fill("2.5")
    says(desk.get_by_role("tabpanel").first, "def ")  # which arrives while the size is half typed
    desk.get_by_label("Size of j").press("Enter")
    says(desk.get_by_role("alert"), "not '2.5'")
    says(desk.get_by_role("tabpanel").first, "def ")  # which the picture has asked for again
    expect(desk.get_by_role("alert")).to_be_visible()


def test_one_crash_goes_unnoticed_and_a_second_is_reported(desk, host):
    desk.goto(f"{host[0]}#v=1&spec=ij-%3Eji")
    says(desk.locator(".picture"), "Transpose")
    desk.evaluate(CRASH, ["i,i->", 1])
    spec_box(desk).fill("i,i->")
    says(desk.locator(".picture"), "Dot product")
    desk.evaluate(CRASH, ["i,j->ij", 2])
    spec_box(desk).fill("i,j->ij")
    says(desk.get_by_role("alert"), "Python crashed")
    expect(spec_box(desk)).to_have_value("i,j->ij")
    spec_box(desk).fill("ii->")
    says(desk.locator(".picture"), "Trace")


def test_a_links_python_waits_to_be_asked_and_can_be_stopped(phone, host):
    phone.goto(f"{host[0]}#{urlencode({'v': 1, 'spec': ENDLESS})}")
    says(phone.get_by_role("alert"), "runs only when you ask")  # so it has not run
    phone.get_by_label("Backend").select_option("cudasim")
    phone.get_by_role("button", name="Run it and lift it").click()
    button(phone, "Stop").click()
    expect(spec_box(phone)).to_have_value(ENDLESS)
    spec_box(phone).fill("ii->")
    says(phone.locator(".picture"), "Trace")
    expect(phone.get_by_label("Backend")).to_have_value("cudasim")


def test_a_lab_is_edited_and_an_exercise_stays_solved(desk, host):
    desk.goto(f"{host[0]}course/week1.html")
    spec_box(desk).fill("ij->j")
    expect(desk.locator(".stage figure").last.locator("td[data-at]")).to_have_text(
        ["30", "7"], **PATIENCE
    )

    card, answer = desk.locator("[data-exercise]").first, desk.get_by_label("Answer to flip")
    for text, verdict in (("ij->ij", "Not yet"), ("<b>x", "<b>x"), ("rc->cr", "✓ Right")):
        answer.fill(text)
        answer.press("Enter")
        says(card, verdict)
    says(desk.locator("[data-ticks]"), "✓ flip")
    desk.get_by_label("Answer to pi").fill("3")
    desk.get_by_label("Answer to pi").press("Enter")
    says(desk.locator("[data-exercise]").last, "cannot be checked in a browser")

    desk.reload()
    card.scroll_into_view_if_needed()
    says(card, "✓ Right")
    expect(answer).to_have_value("rc->cr")

    desk.evaluate(ANOTHER_TAB_SAVES)
    answer.fill("uv->vu")
    answer.press("Enter")
    says(card, "✓ Right uv->vu")
    lessons = json.loads(desk.evaluate("localStorage['tensorlab progress']"))["lessons"]
    assert (lessons["Week 1"]["flip"]["answer"], lessons["Week 2"]) == ("uv->vu", {})


@pytest.mark.only_in("chromium")
def test_progress_moves_both_ways_and_the_course_can_be_solved(desk, host, progress_file):
    assert tl.exercises.check("row-totals", "ab->a")
    if not desk.url.endswith("week1.html"):
        desk.goto(f"{host[0]}course/week1.html")
    desk.evaluate(KEEP_WORKER)
    picker, message = desk.locator("input[type=file]"), desk.locator(".progress-file")
    picker.set_input_files(__file__)
    says(message, "That file is not a progress file")
    picker.set_input_files(progress_file)
    says(message, "Loaded 1 answer")
    desk.get_by_label("Answer to flip").fill("xy->yx")
    button(desk, "Check").first.click()
    says(desk.locator("[data-exercise]").first, "✓ Right xy->yx")
    with desk.expect_download() as download:
        button(desk, "Download progress").click()
    tl.exercises.reset()
    tl.exercises.merge(download.value.path())
    assert tl.exercises.get("row-totals").solved
    assert json.loads(progress_file.read_bytes())["lessons"]["Week 1"]["flip"]["answer"] == "xy->yx"

    # Predictions run NumPy, whose integers are narrower here. Of the rest, one a lesson will do.
    predictions = [x for x in syllabus.everything() if not isinstance(x, tl.exercises.WriteSpec)]
    for x in dict.fromkeys([*predictions, *(lesson[-1] for lesson in syllabus.LESSONS.values())]):
        reply = desk.evaluate(GRADE, {"lesson": x.lesson, "name": x.name, "solution": x.solution})
        assert "✓ Right" in reply.get("value", [""])[0], (x.name, reply)


def test_from_a_memory_stick_the_pictures_work_and_the_page_says_what_does_not(visit, folder):
    for path, first, lights in (("index.html", (0, 0), 3), ("course/week1.html", (0,), 2)):
        page = visit(folder / path)
        expect(page.get_by_text("need a web server")).to_be_visible()
        expect(page.locator("textarea, button.share:visible")).to_have_count(0)
        figures = page.locator(".stage figure")
        cell(figures.last, *first).hover()
        assert len(lit(figures.first)) == lights


def test_a_folder_of_your_own_is_never_replaced(tmp_path, peer):
    peer("math_core")
    from tensorlab.course.export import export

    (mine := tmp_path / "python" / "worker.js").parent.mkdir()
    mine.write_text("mine")
    with pytest.raises(tl.TensorlabError, match="not from an export"):
        export(tmp_path, course()[:1], live=True)
    assert sorted(tmp_path.rglob("*")) == [mine.parent, mine] and mine.read_text() == "mine"


def test_a_download_with_another_checksum_is_refused(tmp_path, monkeypatch):
    from tensorlab.course.site.downloads import Download, fetched

    monkeypatch.setenv("TENSORLAB_CACHE", str(tmp_path))
    forged = Download("a.tgz", "0" * 64, (sys.executable, "-c", "open('a.tgz', 'w').close()"))
    with pytest.raises(tl.TensorlabError, match="wrong checksum"):
        fetched(forged)
    assert not any(tmp_path.iterdir())
