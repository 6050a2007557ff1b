"""The browser modules and style sheets, joined with their data into HTML that needs no more."""

import functools
import hashlib
import json
import re
from pathlib import Path

from tensorlab.display.html.markup import Html, joined, tag
from tensorlab.display.model.colouring import ON_DARK, ON_LIGHT

PACKAGE = Path(__file__).resolve().parents[2]
WORKBENCH_STYLES = ("base", "workbench", "cells", "memory", "panes", "gpu")

_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";', re.MULTILINE)
_EXPORT = re.compile(r"^export (?:function|class|const) (\w+)", re.MULTILINE)


def folder(name: str) -> Path:
    """A wheel has `widgets` and `notebooks` inside the package, and a checkout beside it."""
    return PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name


@functools.cache
def script(entry: str) -> str:
    """A module and all that it imports, as one expression whose value is its exports.

    Neither an inline script nor anywidget can follow a relative import. Each module becomes a
    function call, so its own names stay private.
    """
    root = folder("widgets")
    modules: dict[Path, str] = {}

    def include(path: Path) -> str:
        """The name of the constant that holds the module's exports."""
        name = "$" + re.sub(r"\W", "_", str(path.relative_to(root)))
        if path not in modules:
            text = _IMPORT.sub(
                lambda found: f"const {found[1]} = {include((path.parent / found[2]).resolve())};",
                _without_comments(path),
            )
            exports, body = ", ".join(_EXPORT.findall(text)), re.sub(r"(?m)^export ", "", text)
            modules[path] = f"const {name} = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();"
        return name

    last = include(root / entry)
    return "\n".join(['(() => {\n"use strict";', *modules.values(), f"return {last};\n}})()"])


@functools.cache
def styles(*names: str) -> str:
    """Style sheets from widgets/styles, and a class for each colour of the palette."""
    sheets = [_without_comments(folder("widgets") / "styles" / f"{name}.css") for name in names]
    pairs = enumerate(zip(ON_LIGHT, ON_DARK, strict=True))
    palette = [f".c{n}{{color:light-dark({light},{dark})}}" for n, (light, dark) in pairs]
    return " ".join([*sheets, *palette]).replace("\n", " ")


def _without_comments(path: Path) -> str:
    """And without indentation. No string in these files spans lines or looks like a comment."""
    text = re.sub(r"(?s)/\*.*?\*/", "", path.read_text(encoding="utf-8"))
    lines = (line.strip() for line in text.splitlines())
    return "\n".join(line for line in lines if line and not line.startswith("//"))


def to_json(data: object) -> str:
    """JSON that is safe inside a script element, whatever its strings hold."""
    text = json.dumps(data, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return text.replace("<", "\\u003c").encode(errors="backslashreplace").decode()


def embedded(entry: str, css: str, data: object, static: Html) -> Html:
    """An element that shows `static` until the entry module's `mount` takes it over."""
    code, arguments = script(entry), f"{to_json(css)}, {_parsed(data)}"
    key = hashlib.sha256((code + arguments).encode()).hexdigest()[:16]
    hosts = f"document.querySelectorAll('[data-tensorlab=\"{key}\"]')"
    mount = f"for (const host of {hosts}) if (!host.shadowRoot)\n{code}.mount(host, {arguments});"
    host = tag("div", static, class_="tensorlab", data_tensorlab=key)
    return joined(host, "\n", tag("script", Html(f"\n{mount}\n")))


def _parsed(data: object) -> str:
    """JavaScript that gives the data. As a bare literal, a key `__proto__` would be lost."""
    quoted = to_json(data).replace("\\", "\\\\").replace("'", "\\'")
    return f"JSON.parse('{quoted}')"
