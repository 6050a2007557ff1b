"""Notebooks that have been run, as web pages. nbconvert's own templates load scripts from afar."""

import base64
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple
from urllib.parse import quote

from latex2mathml.converter import convert
from nbconvert.filters import ansi2html
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from tensorlab.render.assets import folder
from tensorlab.render.embed import document
from tensorlab.render.live.widget import STAND_IN

MARK = '<meta name="generator" content="tensorlab export">'
PREDICT = "**Predict.**"  # the output of the code cell after this is folded away
ALREADY_RUN = (
    "This notebook has been run for you, and its pictures respond to the pointer. "
    "To change a cell or have an answer checked, open the notebook itself."
)
IMAGES = ("image/svg+xml", "image/png", "image/jpeg")


class Lesson(NamedTuple):
    file: str
    notebook: Any

    @property
    def opening(self) -> tuple[str, str]:
        """The first heading, and the paragraph after it."""
        texts = (cell.source for cell in self.notebook.cells if cell.cell_type == "markdown")
        text = next((text for text in texts if text.startswith("# ")), f"# {self.file}")
        title, _, rest = text[2:].partition("\n")
        return title, rest.strip().partition("\n\n")[0]

    @property
    def link(self) -> str:
        return f'<a href="{quote(self.file)}">{escape(self.opening[0])}</a>'


def index_page(lessons: Sequence[Lesson]) -> str:
    entries = (f"<h3>{lesson.link}</h3>{_markdown(lesson.opening[1])}" for lesson in lessons)
    return _page("Lessons", f"<h1>Lessons</h1>{''.join(entries)}")


def lesson_page(lesson: Lesson, lessons: Sequence[Lesson], index: str) -> str:
    parts, asked = [], False
    for cell in lesson.notebook.cells:
        if cell.cell_type == "markdown":
            text = _markdown(cell.source, cell.get("attachments"))
            for other in lessons:
                link = f'href="{quote(other.file.removesuffix(".html"))}'
                text = text.replace(f"{link}.ipynb", f"{link}.html")
            parts.append(f'<div class="prose">{text}</div>')
        elif cell.cell_type == "code" and cell.source.strip():
            parts.append(_code_cell(cell, folded=asked))
        asked = cell.cell_type == "markdown" and PREDICT in cell.source
    place = [other.file for other in lessons].index(lesson.file)
    before = f"← {lessons[place - 1].link}" if place else ""
    after = f"{lessons[place + 1].link} →" if lessons[place + 1 :] else ""
    links = (before, f'<a href="{index}">Lessons</a>', after)
    nav = f"<nav>{''.join(f'<span>{link}</span>' for link in links)}</nav>"
    return _page(lesson.opening[0], "\n".join([nav, f"<aside>{ALREADY_RUN}</aside>", *parts, nav]))


def _page(title: str, body: str) -> str:
    css = (folder("widgets") / "styles" / "lesson.css").read_text(encoding="utf-8")
    return document(title, f"<main>\n{body}\n</main>", head=f"{MARK}\n<style>{css}</style>\n")


class _Renderer(IPythonRenderer):
    """LaTeX becomes MathML, which browsers draw with no script and no download."""

    def inline_math(self, body: str) -> str:
        return _mathml(body, "inline")

    def block_math(self, body: str) -> str:
        return _mathml(body, "block")

    def latex_environment(self, name: str, body: str) -> str:
        return _mathml(rf"\begin{{{name}}}{body}\end{{{name}}}", "block")


def _mathml(latex: str, display: str) -> str:
    try:
        return convert(latex, display=display)
    except Exception:  # its errors have no other base class
        return f"<code>{escape(latex)}</code>"


def _markdown(text: str, attachments: Any = None) -> str:
    renderer = _Renderer(escape=False, attachments=attachments, exclude_anchor_links=True)
    return MarkdownWithMath(renderer=renderer).render(text)


def _code_cell(cell: Any, folded: bool) -> str:
    source = highlight(cell.source, PythonLexer(), HtmlFormatter())
    if cell.metadata.get("jupyter", {}).get("source_hidden"):
        source = _fold("Show the code", source)
    outputs = "".join(_output(x) for x in cell.outputs if STAND_IN not in x.get("metadata", {}))
    if folded and outputs:
        outputs = _fold("Show the result", outputs)
    name = escape(cell.get("id", ""))
    return f'<section id="{name}">{source}<div class="outputs">{outputs}</div></section>'


def _fold(title: str, body: str) -> str:
    return f'<details class="reveal"><summary>{title}</summary>{body}</details>'


def _output(output: Any) -> str:
    data = output.get("data", {})
    if "text/html" in data:
        shown = data["text/html"]
    elif marked_up := data.get("text/markdown") or data.get("text/latex"):
        shown = _markdown(marked_up)
    elif kind := next((kind for kind in IMAGES if kind in data), None):
        encoded = base64.b64encode(data[kind].encode()).decode() if "xml" in kind else data[kind]
        alt = escape(data.get("text/plain", ""))
        shown = f'<img src="data:{kind};base64,{escape(encoded)}" alt="{alt}">'
    else:
        text = (
            output.get("text") or data.get("text/plain") or "\n".join(output.get("traceback", []))
        )
        shown = f"<pre>{ansi2html(text)}</pre>"
    return f'<div class="output {output.get("name", "")}">{shown}</div>'
