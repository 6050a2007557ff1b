"""Decide whether a line is Python, a command or a spec. Python that can run has first claim."""

import ast
import builtins
import io
import keyword
import re
import textwrap
from collections.abc import Callable, Container, Iterator

from tensorlab.explore.gallery import named_operation
from tensorlab.notation.calls import pasted_call, without_comments
from tensorlab.notation.expressions import parsed
from tensorlab.notation.formula import from_subscripts
from tensorlab.notation.text import MAX_LENGTH, clean
from tensorlab.shell.commands import COMMANDS
from tensorlab.shell.prompt_lines import undefined

_INVISIBLE = "\ufeff\u200b\u2060"
_STRING = re.compile(r"'[^']*'?")
_ONLY_PYTHON = re.compile(r"[%!?#@]|(async\s+)?def\s+\w+\s*[(\[]|.*('''|\"\"\")")
_ARROW = re.compile(r"- ?>|=>|^\w+ ?(\[[^\]]*\])? ?:=")
_QUOTED_SPEC = re.compile(r"'[^'{}]*(->|=>|\] ?:?=)[^'{}]*('[ ,]|'?$)")
_NO_ARROW = re.compile(r"[\w.]+(, ?[\w.]*)+(-| [^=]*)?|[^\W\d][\w.]* \(?\d[\dxX*, ]*\)?")
_OUR_CALL = re.compile(r"\b(tl|tensorlab)\.\w+\(")
_BLOCK = re.compile(r"(if|elif|else|for|while|with|try|except|finally|class|async|match)\b[^=]")
_SIMPLE = ast.Expr | ast.Assign | ast.AugAssign | ast.AnnAssign
_CLAUSE = re.compile(r"(else|finally)\s*:|(elif|except)\b")
_CLAUSE_OR_INDENT = re.compile(rf"\s|{_CLAUSE.pattern}")


def command_line(line: str, variables: Container[str]) -> str | None:
    """The line as a command, with `einsum` put before a bare spec. None if it is Python."""
    line = line.strip().lstrip(_INVISIBLE).strip()
    if not line or len(line) > MAX_LENGTH - 2 or _ONLY_PYTHON.match(line):
        return None
    line = without_comments(line).rstrip()
    statement, first = _statement(line), line.split()[0]
    command = COMMANDS.get(first.lower())
    if (statement or not command) and _is_to_explain(line, statement, variables):
        return f"einsum {line}"
    if "\n" in line or not isinstance(statement, ast.Expr | ast.Return | None):
        return None
    plain = clean(f"({line})")[1:-1]  # the parentheses keep any quotes
    arrow = _ARROW.search(_STRING.sub("''", plain))
    assigns = re.match(r"\S+ [-+*/]?=(?!>)", plain)
    if command and not (statement and first in variables) and not assigns:
        # `time batch -> batch` is a spec whose first label happens to be a command.
        return line if command.name in ("einsum", "answer") or not arrow else f"einsum {line}"
    if _QUOTED_SPEC.match(plain):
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
    module = parsed(line, "exec")
    return module.body[-1] if isinstance(module, ast.Module) and module.body else None


def _is_to_explain(line: str, statement: ast.stmt | None, variables: Container[str]) -> bool:
    """Another library's call on its own, or a line that says an operation and cannot run here."""
    runs = isinstance(statement, _SIMPLE) and not undefined(statement, variables)
    if call := pasted_call(line):
        if _is_open(line) or _OUR_CALL.search(line) or _BLOCK.match(line):
            return False  # more lines will follow, or it is tensorlab's own and gives a result
        if isinstance(module := parsed(line, "exec"), ast.Module) and module.body[1:]:
            return False
        return not runs or not (call.around or call.result)
    if runs or "\n" in line:
        return False
    return bool(
        from_subscripts(line) or (named_operation(line) and line.split()[0] not in variables)
    )


def _is_open(line: str) -> bool:
    """Whether Python would wait for another line."""
    code = _STRING.sub("", line.replace('"', "'"))
    return code.endswith("\\") or sum(map(code.count, "([{")) > sum(map(code.count, ")]}"))


def _is_new_names(statement: ast.Expr | ast.Return, variables: Container[str]) -> bool:
    """`ij,jk` is also a tuple, but not of anything that exists."""
    items = statement.value.elts if isinstance(statement.value, ast.Tuple) else []
    return bool(items) and all(
        isinstance(x, ast.Name) and x.id not in variables and not hasattr(builtins, x.id)
        for x in items
    )
