"""Sphinx's settings for the manual. `make site` builds it with the rest of the site."""

import re
import sys
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

import tensorlab as tl

sys.path.append(str(Path(__file__).parent))
from pictures import PICTURES
from reference import tables

# The reference calls everything what users call it.
sys.modules |= {"tl": tl, "tl.fixed": tl.fixed, "tl.tt": tl.tt, "tl.exercises": tl.exercises}

project = html_title = "tensorlab"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_copybutton"]
smartquotes_action = "D"  # dashes only, because quotes and dots are often code
highlight_language = "none"

myst_heading_anchors = 3
myst_enable_extensions = ["deflist", "substitution"]
myst_substitutions = {
    "operators": {family: tables.operators(family) for family in tables.FAMILIES},
    "repl_commands": tables.repl_commands(),
    "command_line": tables.command_line(),
}

default_role = "literal"  # `x` is code in a docstring, as it is in Markdown
autodoc_typehints = "none"
autodoc_member_order = "bysource"
autodoc_preserve_defaults = True
napoleon_use_ivar = True
toc_object_entries_show_parents = "hide"

html_theme = "furo"
templates_path = ["theme/templates"]
SIDEBAR = ["brand", "search", "scroll-start", "site", "navigation", "scroll-end"]
html_sidebars = {"**": [f"sidebar/{part}.html" for part in SIDEBAR]}
html_static_path = ["theme/static"]
html_css_files = ["manual.css"]
html_favicon = "theme/static/icon.svg"
html_theme_options = {
    "light_css_variables": {"color-brand-primary": "#0072b2", "color-brand-content": "#0072b2"},
    "dark_css_variables": {"color-brand-primary": "#5cb3e8", "color-brand-content": "#5cb3e8"},
}
html_copy_source = html_show_copyright = False
copybutton_prompt_text = r">>> |\.\.\. |tl> "
copybutton_prompt_is_regexp = True


def link_public_names(app: Sphinx, page: nodes.document) -> None:
    """Make code such as `tl.einsum` or `e.grad("A")` a link to its entry in the reference."""
    for code in list(page.findall(nodes.literal)):
        found = re.fullmatch(r"(tl|e)\.([\w.]+)(\(.*\))?", code.astext())
        if found and isinstance(code.parent, nodes.paragraph):
            target = f"{'tl' if found[1] == 'tl' else 'tl.Explanation'}.{found[2]}"
            link = pending_xref(refdomain="py", reftype="obj", reftarget=target)
            code.replace_self(link)
            link += code


def make_pictures_live(app: Sphinx, page: nodes.document) -> None:
    """Put the workbench itself in the place of its screenshot."""
    for image in list(page.findall(nodes.image)):
        if picture := PICTURES.get(Path(image["uri"]).name):
            image.parent.replace_self(nodes.raw("", picture._repr_html_(), format="html"))


def keep_colons(app: Sphinx, kind: str, *details: Any) -> None:
    """Napoleon takes all before a property's first colon for its type, so give it an empty one."""
    if kind == "property" and (lines := details[-1]):
        lines[0] = f": {lines[0]}"


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", keep_colons, priority=100)
    app.connect("doctree-read", make_pictures_live, priority=100)  # before images are copied
    app.connect("doctree-read", link_public_names)
