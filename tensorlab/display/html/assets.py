"""The files that ship beside the Python code: the browser modules and the notebooks."""

import functools
import hashlib
import json
import re
from pathlib import Path
from typing import Any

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
    joined: dict[Path, str] = {}

    def include(path: Path) -> str:
        """The name of the constant that holds the module's exports."""
        name = "$" + re.sub(r"\W", "_", str(path.relative_to(root)))
        if path not in joined:
            text = _IMPORT.sub(
                lambda found: f"const {found[1]} = {include((path.parent / found[2]).resolve())};",
                _without_comments(path),
            )
            exports, body = ", ".join(_EXPORT.findall(text)), re.sub(r"(?m)^export ", "", text)
            joined[path] = f"const {name} = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();"
        return name

    last = include(root / entry)
    return "\n".join(['(() => {\n"use strict";', *joined.values(), f"return {last};\n}})()"])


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


def to_json(data: Any) -> str:
    """JSON that is safe inside a script element, whatever its strings hold."""
    text = json.dumps(data, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    return text.replace("<", "\\u003c").encode(errors="backslashreplace").decode()


def embedded(entry: str, css: str, data: Any, static: str) -> str:
    """An element that shows `static` until the entry module's `mount` takes it over."""
    code, arguments = script(entry), f"{to_json(css)}, {_parsed(data)}"
    key = hashlib.sha256((code + arguments).encode()).hexdigest()[:16]
    hosts = f"document.querySelectorAll('[data-tensorlab=\"{key}\"]')"
    return (
        f'<div class="tensorlab" data-tensorlab="{key}">{static}</div>\n'
        f"<script>\nfor (const host of {hosts}) if (!host.shadowRoot)\n"
        f"{code}.mount(host, {arguments});\n</script>"
    )


def _parsed(data: Any) -> str:
    """JavaScript that gives the data. As a bare literal, a key `__proto__` would be lost."""
    quoted = to_json(data).replace("\\", "\\\\").replace("'", "\\'")
    return f"JSON.parse('{quoted}')"
