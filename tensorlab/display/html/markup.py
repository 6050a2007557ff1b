"""Build HTML. Text is always escaped, so only what `tag` has made can be markup."""

from collections.abc import Iterable
from html import escape
from typing import TypeAlias

LONGEST_TITLE = 200  # characters


class Html(str):
    """Markup. An f-string or a `+` makes plain text of it again, so combine with `joined`."""


Content: TypeAlias = "str | int | Iterable[Content] | None"


def joined(*parts: Content) -> Html:
    """The parts one after another. None is left out."""
    return Html("".join(map(_markup, parts)))


def tag(name: str, /, *children: Content, **attributes: str | None) -> Html:
    """`tag("p", "a < b", class_="note", data_at="3")`. An attribute that is None is left out."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{escape(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Html(f"<{name}{written}>{joined(*children)}</{name}>")


def _markup(part: Content) -> str:
    if isinstance(part, Html):
        return part
    if isinstance(part, str | int):
        return escape(str(part))
    return joined(*part or ())


def document(title: str, body: str, head: str = "") -> str:
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        '<meta name="color-scheme" content="light dark">\n'
        f"<title>{escape(title[:LONGEST_TITLE], quote=False)}</title>\n{head}"
        f'<body style="max-width: 1120px; margin: 16px auto; padding: 0 12px">\n{body}\n</body>\n'
        "</html>\n"
    )
