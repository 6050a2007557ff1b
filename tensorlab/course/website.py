"""Notebooks that have been run, as web pages. nbconvert's own templates load scripts from afar."""

import base64
import re
from collections.abc import Callable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

from bs4 import BeautifulSoup
from math_core import LatexError, LatexToMathML
from nbconvert.filters import ansi2html
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from tensorlab.display.html.assets import styles
from tensorlab.display.html.markup import document
from tensorlab.display.live.in_notebook import STAND_IN

MARK = '<meta name="generator" content="tensorlab export">'
INDEX = "index.html"
PREDICT = "**Predict.**"  # the output of the code cell after this is folded away
ALREADY_RUN = (
    "This notebook has been run for you, and its pictures respond to the pointer. "
    "To change a cell or have an answer checked, open the notebook itself."
)
IMAGES = ("image/svg+xml", "image/png", "image/jpeg")
# What JupyterLab's MathJax accepts, in the stricter LaTeX of math-core.
MATHJAX_DIALECT = {
    r"\\(?:re)?newcommand\*?\s*\{?(\\[a-zA-Z]+)\}?": r"\\def\1{}\\renewcommand{\1}",
    r"\\DeclareMathOperator(\*?)\s*\{?(\\\w+)\}?\s*(\{.*?\})": r"\\def\2{\\operatorname\1\3}",
    r"\\(begin|end)\{split\}": r"\\\1{aligned}",
    r"\\begin\{eqnarray\*?\}": r"\\begin{darray}{rcl}",
    r"\\end\{eqnarray\*?\}": r"\\end{darray}",
    r"\\[mh]box\b": r"\\text",
    r"(\\text\{[^{}$]*)\$(.*?)\$": r"\1}\2\\text{",
    r"\\ref\b": r"\\eqref",
}
MATHJAX_MACROS = {"substack": r"\begin{subarray}{c}#1\end{subarray}"}


class Notebook(NamedTuple):
    path: Path
    cells: Sequence[NotebookNode]
    added: str = ""  # the exercises that it added, for a live page

    @property
    def page(self) -> str:
        return f"{self.path.stem}.html"

    @property
    def opening(self) -> tuple[str, str]:
        """The first heading, and the paragraph after it."""
        texts = (cell.source for cell in self.cells if cell.cell_type == "markdown")
        text = next((text for text in texts if text.startswith("# ")), f"# {self.page}")
        title, _, rest = text[2:].partition("\n")
        return title, rest.strip().partition("\n\n")[0]

    @property
    def link(self) -> str:
        return f'<a href="{quote(self.page)}">{escape(self.opening[0])}</a>'


def plain_pages(notebooks: Sequence[Notebook]) -> dict[str, str]:
    """By file name. Each needs no other file."""
    pages = {x.page: page(x.opening[0], lesson(x, notebooks, ALREADY_RUN)) for x in notebooks}
    return pages | {INDEX: page("Lessons", contents(notebooks))}


def contents(notebooks: Sequence[Notebook], foot: Callable[[Notebook], str] = lambda _: "") -> str:
    entries = (
        f"<li><h3>{x.link}</h3>{_Prose(x, notebooks).html(x.opening[1])}{foot(x)}</li>"
        for x in notebooks
    )
    return f'<h1>Lessons</h1><ul class="lessons">{"".join(entries)}</ul>'


def lesson(notebook: Notebook, notebooks: Sequence[Notebook], notice: str, end: str = "") -> str:
    prose, parts, asked = _Prose(notebook, notebooks), [], False
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            text = prose.html(cell.source, cell.get("attachments"))
            parts.append(f'<div class="prose">{text}</div>')
        elif cell.cell_type == "code" and cell.source.strip():
            parts.append(_code_cell(cell, prose, folded=asked))
        asked = cell.cell_type == "markdown" and PREDICT in cell.source
    place = notebooks.index(notebook)
    before = f"← {notebooks[place - 1].link}" if place else ""
    after = f"{notebooks[place + 1].link} →" if notebooks[place + 1 :] else ""
    links = (before, f'<a href="{INDEX}">Lessons</a>', after)
    nav = f"<nav>{''.join(f'<span>{link}</span>' for link in links)}</nav>"
    return "\n".join([nav, f"<aside>{notice}</aside>", *parts, end, nav])


def page(title: str, main: str, head: str = "", before: str = "", after: str = "") -> str:
    head = f"{MARK}\n<style>{styles('lesson')}</style>\n{head}"
    return document(title, f"{before}<main>\n{main}\n</main>{after}", head)


class _Prose(IPythonRenderer):
    """The Markdown of one notebook. Its macros and equation numbers go on from cell to cell.

    LaTeX becomes MathML, which browsers draw with no script and no download.
    """

    def __init__(self, notebook: Notebook, notebooks: Sequence[Notebook]) -> None:
        super().__init__(escape=False, exclude_anchor_links=True)
        self.notebook = notebook
        self.pages = {other.path.resolve(): other.page for other in notebooks}
        self.latex = LatexToMathML(
            macros=MATHJAX_MACROS, global_group=True, allow_unreliable_rendering=True
        )

    def html(self, markdown: str, attachments: Mapping[str, dict[str, str]] | None = None) -> str:
        """With headings named as JupyterLab names them, and links to notebooks led to pages."""
        self.attachments = dict(attachments or {})
        soup = BeautifulSoup(MarkdownWithMath(renderer=self).render(markdown), "html.parser")
        for heading in soup.select(":is(h1, h2, h3, h4, h5, h6):not([id])"):
            heading["id"] = heading.text.replace(" ", "-")
        for link in soup.select("a[href*='.ipynb']:not([href*='//'])"):
            address = urlsplit(str(link["href"]))
            target = self.notebook.path.parent / unquote(address.path)
            if page := self.pages.get(target.resolve()):
                link["href"] = address._replace(path=quote(page)).geturl()
        return str(soup)

    def inline_math(self, body: str) -> str:
        return self._mathml(body, displayed=False)

    def block_math(self, body: str) -> str:
        return self._mathml(body, displayed=True)

    def latex_environment(self, name: str, body: str) -> str:
        return self.block_math(rf"\begin{{{name}}}{body}\end{{{name}}}")

    def _mathml(self, source: str, displayed: bool) -> str:
        """What cannot be drawn is shown as it was written."""
        latex = source
        for dialect, strict in MATHJAX_DIALECT.items():
            latex = re.sub(dialect, strict, latex)
        if displayed and not re.search(r"\\begin\{(equation|align|gather|multline)\*?\}", latex):
            # Only an environment can hold a label, a tag or several lines.
            marks = "".join(re.findall(mark := r"\\(?:label|tag\*?)\{.*?\}", latex))
            latex = re.sub(rf"{mark}|\\nonumber|\\notag", "", latex)
            if "\\\\" in re.sub(r"(?s)\\begin.*\\end", "", latex):
                latex = rf"\begin{{gathered}}{latex}\end{{gathered}}"
            if marks:
                latex = rf"\begin{{equation*}}{latex}{marks}\end{{equation*}}"
        try:
            return self.latex.convert_with_global_state(latex, displaystyle=displayed)
        except LatexError:
            return f"<code>{escape(source)}</code>"


def _code_cell(cell: NotebookNode, prose: _Prose, folded: bool) -> str:
    if "remove-cell" in cell.metadata.get("tags", ()):
        return ""
    source = highlight(cell.source, PythonLexer(), HtmlFormatter())
    if cell.metadata.get("jupyter", {}).get("source_hidden"):
        source = _fold("Show the code", source)
    shown = (output for output in cell.outputs if STAND_IN not in output.get("metadata", {}))
    outputs = "".join(_output(output, prose) for output in shown)
    if folded and outputs:
        outputs = _fold("Show the result", outputs)
    name = escape(cell.get("id", ""))
    return f'<section id="{name}">{source}<div class="outputs">{outputs}</div></section>'


def _fold(title: str, body: str) -> str:
    return f'<details class="reveal"><summary>{title}</summary>{body}</details>'


def _output(output: NotebookNode, prose: _Prose) -> str:
    data = output.get("data", {})
    if "text/html" in data:
        shown = data["text/html"]
    elif marked_up := data.get("text/markdown") or data.get("text/latex"):
        shown = prose.html(marked_up)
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
