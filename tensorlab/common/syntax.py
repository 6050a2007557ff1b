"""Reading Python: as it is pasted, and on any thread."""

import ast
import re
import textwrap
from typing import Any

# A name can have accents and vowel signs, as x̂ does, and `\w` leaves those out.
IN_NAME = r"[\w\u0300-\u1fff\u20d0-\u20ff]"
NAME = rf"[^\W\d]{IN_NAME}*"
_PROMPT = re.compile(r"\s*(?:>>>|\.\.\.:?|In \[\d*\]:)(?: |$)")


def python_of(text: str) -> str:
    """Without prompts, the answers to them, and IPython's magics."""
    lines = text.expandtabs(4).splitlines()
    if any(line.lstrip().startswith((">>>", "In [")) for line in lines):
        lines = [line[found.end() :] if (found := _PROMPT.match(line)) else "" for line in lines]
    return textwrap.dedent("\n".join(re.sub(r"^\s*%%?[a-z].*", "", line) for line in lines))


def names_in(code: str) -> list[str]:
    """Each as often as it occurs, and without attributes."""
    return re.findall(rf"(?<!{IN_NAME}|\.){NAME}", code)


def parse_python(source: str, mode: str = "exec") -> Any:
    """`ast.parse`, which in early releases of Python 3.11 and 3.12 can fail just because another
    thread was parsing too."""
    while True:
        try:
            return ast.parse(source, mode=mode)
        except SystemError as error:
            if "recursion depth mismatch" not in str(error):
                raise
