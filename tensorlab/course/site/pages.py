"""The pages of a live site: the playground, and the lessons with their labs and exercises marked.

Each page is whole without its script, which is widgets/site/site.js.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from nbformat import NotebookNode

from tensorlab.common.errors import count
from tensorlab.course import website
from tensorlab.course.cards.feedback import EXERCISE, TICKS
from tensorlab.course.website import INDEX, Notebook
from tensorlab.display.html.assets import script, styles, to_json
from tensorlab.display.html.markup import Html, joined, tag
from tensorlab.display.live.lab import LAB_STYLES
from tensorlab.display.live.page_lab import PageLab
from tensorlab.explore.lab_changes import with_example
from tensorlab.explore.lab_link import link_to
from tensorlab.explore.lab_state import State

COURSE, PYTHON, MANUAL = "course", "python", "manual"  # the folders of a site
LINK = "tensorlab_link"  # in the metadata of a lab's saved picture

PASTED_NUMPY = """import numpy as np

x = np.array([[1.0, 2, 0], [0, 1, 3], [2, 4, 1], [1, 1, 0]])
centred = x - x.mean(axis=0)
covariance = centred.T @ centred / 3"""
OPENING = State("ij,jk->ik")
STARTERS = {
    "Matrix product": OPENING,
    "Convolution": with_example(State(), "Image convolution"),
    "Attention": with_example(State(pane=""), "Causal attention"),
    "A gradient": State("bi,oi->bo", pane="gradient", gradient=1),
    "A mistake": State("bi,io->bo", "2x3  5x3"),
    "Pasted NumPy": State(PASTED_NUMPY, pane=""),
    "On a GPU": State("ij,jk->ik", "64x64  64x64", pane="gpu"),
}
NEEDS_A_SERVER = tag(
    "span",
    "This page was opened as a file, or without scripts, so its pictures are saved ones. Editing a "
    "lab and checking an answer need a web server. Run ",
    tag("code", "python -m http.server"),
    " in the site's top folder, and open the address that it gives.",
    class_="unless-alive",
)
IS_ALIVE = tag(
    "span",
    "The cells have been run for you. You can edit the labs and answer the exercises right here.",
    class_="if-alive",
)
PROGRESS_FILE = tag("div", class_="progress-file if-alive")
# A row and a column, and the cell that they make.
LOGO = (
    "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 20 20'>"
    "<rect y='13' width='11.5' height='7' rx='2' fill='#1f83c9'/>"
    "<rect x='13' width='7' height='11.5' rx='2' fill='#17a072'/>"
    "<rect x='13' y='13' width='7' height='7' rx='2' fill='#ffc83d'/></svg>"
)


@dataclass(frozen=True)
class Site:
    lessons: Sequence[Notebook]
    runtime: Mapping[str, bytes]
    has_manual: bool

    def pages(self) -> dict[str, str]:
        """By their paths in the site."""
        added = " ".join(x.added for x in self.lessons)
        contents = website.contents(self.lessons, _score) + PROGRESS_FILE
        pages = {
            INDEX: self._page("tensorlab playground", _playground(), "Playground"),
            f"{COURSE}/{INDEX}": self._page("Lessons", contents, "Course", added),
        }
        for x in self.lessons:
            for cell in x.cells:
                for output in cell.get("outputs", ()):
                    _mark(output, "alone" if "\n" not in cell.source.strip() else None)
            end = PROGRESS_FILE * bool(_exercises(x))
            main = website.lesson(x, self.lessons, NEEDS_A_SERVER + IS_ALIVE, end)
            pages[f"{COURSE}/{x.page}"] = self._page(x.opening[0], main, "Course", x.added)
        return pages

    def _page(self, title: str, main: str, part: str, added: str = "") -> str:
        top = "" if part == "Playground" else "../"
        parts = {"Playground": INDEX, "Course": f"{COURSE}/{INDEX}"}
        parts |= {"Manual": f"{MANUAL}/{INDEX}"} if self.has_manual else {}
        links = (
            tag("a", name, href=top + path, aria_current="true" if name == part else None)
            for name, path in parts.items()
        )
        home = tag("a", Html(LOGO), "tensorlab", href=top + INDEX, class_="brand")
        version = hashlib.sha256(b"".join(self.runtime.values())).hexdigest()[:12]
        arguments = [f"{top}{PYTHON}/worker.js?v={version}", styles(*LAB_STYLES), added]
        start = f"\n{script('site/site.js')}.start(...{to_json(arguments)});\n"
        icon = f'<link rel="icon" href="data:image/svg+xml,{quote(LOGO)}">\n'
        head = f"{icon}<style>{styles('site')}</style>\n"
        bar = tag("header", home, links, class_="site")
        return website.page(title, main, head, bar, tag("script", Html(start)))


def _playground() -> Html:
    starters = (tag("a", name, href=f"#{link_to(state)}") for name, state in STARTERS.items())
    return tag(
        "div",
        tag("h1", "See what an einsum does"),
        tag(
            "p",
            "Type a spec or a program, or paste NumPy. Point at a cell to see what makes it.",
            class_="lead",
        ),
        tag("aside", NEEDS_A_SERVER),
        tag(
            "div",
            tag("div", starters, class_="starters", role="group", aria_label="Things to try"),
            tag("button", "Copy link", class_="share"),
            class_="toolbar if-alive",
        ),
        _lab(link_to(OPENING)),
        tag(
            "p",
            "This is tensorlab itself, running in your browser. Nothing that you type is sent "
            "anywhere. Run uses plain Python or a simulated GPU. The CPU and GPU code that you see "
            "runs at full speed once tensorlab is installed.",
            class_="small-print",
        ),
        class_="playground",
    )


def _lab(link: str) -> Html:
    """With its traits, so that it can be drawn and typed in before Python has started."""
    lab = PageLab(link)
    traits = Html(to_json(lab.take_traits()))
    data = tag("script", traits, type="application/json", class_="traits")
    return tag("div", lab._saved(), data, class_="lab")


def _mark(output: NotebookNode, role: str | None) -> None:
    """The role "alone" says that its cell does nothing but show it."""
    about, html = output.get("metadata", {}), Html(output.get("data", {}).get("text/html", ""))
    if LINK in about:
        output.data["text/html"] = _lab(about[LINK])
    elif EXERCISE in about:
        output.data["text/html"] = tag(
            "div", html, class_=role, data_exercise=to_json(about[EXERCISE])
        )
    elif TICKS in about:
        output.data["text/html"] = tag("div", html, class_=role, data_ticks=to_json(about[TICKS]))


def _exercises(notebook: Notebook) -> list[tuple[str, str]]:
    """The lesson and the name of each."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    found = (output.get("metadata", {}).get(EXERCISE) for output in outputs)
    return [*dict.fromkeys((x["lesson"], x["name"]) for x in found if x)]


def _score(notebook: Notebook) -> Html:
    if not (exercises := _exercises(notebook)):
        return joined()
    text = count(len(exercises), "exercise")
    return tag("div", text, class_="score", data_score=to_json(exercises))
