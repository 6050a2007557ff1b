"""Python's own parser, for use on any thread."""

import ast
from typing import Any


def parse_python(source: str, mode: str = "exec") -> Any:
    """`ast.parse`, which in early releases of Python 3.11 and 3.12 can fail just because another
    thread was parsing too."""
    while True:
        try:
            return ast.parse(source, mode=mode)
        except SystemError as error:
            if "recursion depth mismatch" not in str(error):
                raise
