"""Decide whether a line is Python, a command or a spec. An assignment is always Python."""

import ast
import builtins
import io
import keyword
import re
import textwrap
import warnings
from collections.abc import Callable, Container, Iterator

from tensorlab.core.syntax import parse_python
from tensorlab.notation.calls import pasted_call
from tensorlab.notation.text import MAX_LENGTH, clean
from tensorlab.shell.commands import COMMANDS

_INVISIBLE = "\ufeff\u200b\u2060"
_STRING_OR_COMMENT = re.compile(r"""'[^']*'?|"[^"]*"?|(#.*)""")
_ONLY_PYTHON = re.compile(r"[%!?#@]|(async\s+)?def\s+\w+\s*[(\[]|.*('''|\"\"\")")
_ARROW = re.compile(r"- ?>|=>|^\w+ ?(\[[^\]]*\])? ?:=")
_QUOTED_SPEC = re.compile(r"'[^'{}]*(->|=>|\] ?:?=)[^'{}]*('[ ,]|'?$)")
_NO_ARROW = re.compile(r"[\w.]+(, ?[\w.]*)+( [^=]*)?|[^\W\d][\w.]* \(?\d[\dxX*, ]*\)?")
_CLAUSE = re.compile(r"(else|finally)\s*:|(elif|except)\b")
_CLAUSE_OR_INDENT = re.compile(rf"\s|{_CLAUSE.pattern}")


def command_line(line: str, variables: Container[str]) -> str | None:
    """The line as a command, with `einsum` put before a bare spec. None if it is Python."""
    line = line.strip().lstrip(_INVISIBLE).strip()
    if not line or "\n" in line or len(line) > MAX_LENGTH - 2 or _ONLY_PYTHON.match(line):
        return None
    line = _STRING_OR_COMMENT.sub(lambda found: "" if found[1] else found[0], line).rstrip()
    statement, first = _statement(line), line.split()[0]
    if statement is not None and not isinstance(statement, ast.Expr | ast.Return):
        return None
    plain = clean(f"({line})")[1:-1]  # the parentheses keep any quotes
    arrow = _ARROW.search(_STRING_OR_COMMENT.sub("''", plain))
    command = COMMANDS.get(first.lower())
    assigns = re.match(r"\S+ [-+*/]?=(?!>)", plain)
    if command and not (statement and first in variables) and not assigns:
        # `time batch -> batch` is a spec whose first label happens to be a command.
        return line if command.name in ("einsum", "answer") or not arrow else f"einsum {line}"
    if _QUOTED_SPEC.match(plain) or _is_pasted_call(line):
        is_spec = True
    elif statement is None:
        is_spec = bool(arrow or (_NO_ARROW.fullmatch(plain) and not keyword.iskeyword(first)))
    else:
        is_spec = _is_new_names(statement, variables)
    return f"einsum {line}" if is_spec else None


def cells(script: str, is_complete: Callable[[str], bool]) -> Iterator[tuple[int, str]]:
    """The script's statements with their line numbers. Each is run before the next is read."""
    lines = textwrap.dedent(io.StringIO(script, newline=None).read()).split("\n")
    start = 0
    while start < len(lines):
        stop = start + 1
        if lines[start].strip():
            more = _CLAUSE if is_complete(lines[start]) else _CLAUSE_OR_INDENT
            while stop < len(lines) and (
                more.match(_next_code(lines, stop))
                or not is_complete("\n".join(lines[start:stop]) + "\n\n")
            ):
                stop += 1
            yield start + 1, "\n".join(lines[start:stop])
        start = stop


def _next_code(lines: list[str], position: int) -> str:
    following = (lines[n] for n in range(position, len(lines)))
    return next((line for line in following if line.strip() and line[0] != "#"), "")


def _statement(line: str) -> ast.stmt | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return parse_python(line).body[-1]
    except (SyntaxError, ValueError, IndexError, RecursionError, MemoryError):
        return None


def _is_pasted_call(line: str) -> bool:
    """A call of another library's einsum. tensorlab's own is Python, and gives its result."""
    return not re.match(r"(tl|tensorlab)\.", line) and pasted_call(line) is not None


def _is_new_names(statement: ast.Expr | ast.Return, variables: Container[str]) -> bool:
    """`ij,jk` is also a tuple, but not of anything that exists."""
    items = statement.value.elts if isinstance(statement.value, ast.Tuple) else []
    return bool(items) and all(
        isinstance(x, ast.Name) and x.id not in variables and not hasattr(builtins, x.id)
        for x in items
    )
