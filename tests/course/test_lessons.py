"""Each lesson runs once, in a new kernel with no network, and is then read as an exported page.

A code cell's metadata can list under "shows" the text that the prose around it relies on.
"""

import json
import re
from pathlib import Path

import pytest
from playwright.sync_api import expect

import tensorlab as tl
from tensorlab.shell.jupyter import course

each_lesson = pytest.mark.parametrize("path", course(), ids=lambda path: path.stem)


def cells_of(path, kind):
    cells = json.loads(path.read_bytes())["cells"]
    return [x | {"source": "".join(x["source"])} for x in cells if x["cell_type"] == kind]


def test_the_lessons_are_numbered_from_one_to_fourteen():
    titles = [cells_of(path, "markdown")[0]["source"] for path in course()]
    assert [title.split()[1] for title in titles] == [f"{n}." for n in range(1, 15)]


@each_lesson
def test_it_is_committed_without_outputs(path):
    assert "widgets" not in json.loads(path.read_bytes())["metadata"]
    assert not any(x["outputs"] or x["execution_count"] for x in cells_of(path, "code"))


@each_lesson
def test_it_sets_all_its_exercises_unanswered_and_its_links_lead_somewhere(path):
    code, prose = ("\n".join(x["source"] for x in cells_of(path, k)) for k in ("code", "markdown"))
    wanted = [(exercise.name, "") for exercise in tl.exercises.lesson(int(path.name[:2]))]
    assert re.findall(r'exercises\.check\("(.*)", "(.*)"\)', code) == wanted
    links = re.findall(r"\]\((?!http)(.*?)\)", re.sub("`.*?`", "", prose))
    assert set(links) <= {path.name for path in course()}


@pytest.mark.notebooks
@each_lesson
def test_it_runs_offline_and_its_page_is_true_and_alive(path, export, visit, peer, tmp_path):
    peer("sklearn")
    status, said = export(tmp_path, path)
    assert status == 0, said
    exported = tmp_path / f"{path.stem}.html"
    assert 'class="output stderr"' not in exported.read_text(encoding="utf-8")

    page = visit(exported)
    assert page.locator(".reveal").count() > 0
    page.locator(".reveal").evaluate_all("all => all.forEach(folded => folded.open = true)")
    for cell in cells_of(path, "code"):
        outputs = page.locator(f'section[id="{cell["id"]}"] .outputs')
        for text in cell["metadata"].get("shows", []):
            expect(outputs).to_contain_text(text)

    pictures = page.locator("[data-tensorlab]:not([data-saved] > :first-child)")  # no stand-ins
    assert page.locator(".card").count() == pictures.count() > 0
    for stepper in page.locator(".stepper").all():
        before = stepper.locator(".point").inner_text()
        stepper.get_by_role("button", name="Step back").click()
        expect(stepper.locator(".point")).not_to_have_text(before)


@pytest.mark.notebooks
def test_the_lecture_on_attention_runs_and_its_page_is_alive(export, visit, tmp_path):
    path = Path(__file__).parents[2] / "examples" / "attention-lecture.ipynb"
    status, said = export(tmp_path, path)
    assert status == 0, said
    page = visit(tmp_path / f"{path.stem}.html")
    expect(page.locator(".output.stderr, merror")).to_have_count(0)
    expect(page.locator(".card")).to_have_count(4)
    for cell in cells_of(path, "code"):
        for text in cell["metadata"].get("shows", []):
            expect(page.locator(f'section[id="{cell["id"]}"] .outputs')).to_contain_text(text)
