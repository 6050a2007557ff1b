"""Wrap browser code and its data into HTML that needs nothing else."""

import hashlib
import html
import json
from typing import Any

from tensorlab.display.assets import script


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


def document(title: str, body: str, head: str = "") -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f"<title>{html.escape(title, quote=False)}</title>\n{head}"
        f'<body style="max-width: 1120px; margin: 16px auto; padding: 0 12px">\n{body}\n</body>\n'
        "</html>\n"
    )
