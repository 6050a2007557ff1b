"""Decide whether a line is Python, a command or a spec. Python that can run has first claim."""

import ast
import builtins
import io
import keyword
import re
import textwrap
from collections.abc import Callable, Container, Iterator, Mapping

from tensorlab.common.syntax import IN_NAME, NAME, names_in
from tensorlab.explore.gallery import named_operation
from tensorlab.explore.typed_line import is_operand
from tensorlab.notation.calls import pasted_call, without_comments
from tensorlab.notation.expressions import parsed
from tensorlab.notation.formula import from_subscripts
from tensorlab.notation.program.syntax import OVER_LABELS
from tensorlab.notation.request import parses
from tensorlab.notation.text import MAX_LENGTH, clean
from tensorlab.shell.code_commands import opens_a_block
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
_WRITES = re.compile(rf"(?:pad\()?{NAME}\s*(?:\[[^=]*\]\)?)?\s*[-+]?(:?)=(?![=>])")
_INDEXED = re.compile(rf"(?<!{IN_NAME}|\.)({NAME})\s*(?=\[([^\]]*)\])")
_REDUCTION = re.compile(rf"(?<![\w.'\"])({'|'.join(OVER_LABELS)})\[(?:{IN_NAME}|[, .])*\]\(")
_TAKES_PYTHON = re.compile(r"\s*(lift|compare|find)(?=\s|$)(?! *[-+*/]?=)")
_GOES_ON = re.compile(r"\s*[-+*/&|<>]|\s+for\b")


def command_line(line: str, variables: Container[str], chained: Container[str] = ()) -> str | None:
    """The line as a command, with `einsum` put before a bare spec. None if it is Python.

    `chained` are the names that earlier lines of a program have written.
    """
    if (found := _TAKES_PYTHON.match(line)) and found[1] not in variables:
        return line.strip(" ")
    if is_program_text(line, variables, chained):
        text = textwrap.dedent(line.lstrip(_INVISIBLE)).strip()
        return "einsum " + (text if "\n" in text else without_comments(text).rstrip())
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
    if hasattr(builtins, first) and isinstance(getattr(statement, "value", None), ast.Call):
        return None  # such as open ("notes.txt")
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


def is_program_text(text: str, variables: Container[str], chained: Container[str] = ()) -> bool:
    """Whether it writes a tensor with `:=`, or with `=` and names that Python does not know."""
    code = without_comments(textwrap.dedent(text[:MAX_LENGTH].lstrip(_INVISIBLE))).strip()
    writes = _WRITES.match(code)
    if not writes or re.search(r"- ?>|=>|→", code) or pasted_call(code):
        return False
    if "\n" in code and not (parses(code) or _is_one_line(code)):
        return False
    if writes[1] or any(x not in variables for x in _REDUCTION.findall(code)):
        return True
    first = code.partition("\n")[0] if parsed(code.partition("\n")[0], "exec") else code
    statement = parsed(first, "exec")
    missing = {*undefined(statement, variables)} if statement else {*names_in(first)}
    missing = {x for x in missing if x not in variables and not keyword.iskeyword(x)}
    if any(name in chained for name in missing) and parses(code):
        return True
    indexed = _INDEXED.findall(first)
    known = variables if isinstance(variables, Mapping) else {}
    if any(name in known and not _is_tensor(known[name]) for name, _ in indexed[:1]):
        return False  # such as a slip in d[key] = 1
    labels = [not missing.isdisjoint(names_in(inside)) for _, inside in indexed]
    on_left = "[" in writes[0] and labels[:1] == [True] and not re.search("['\"]", writes[0])
    return on_left or (any(labels) and parses(code))


def _is_tensor(value: object) -> bool:
    return is_operand(value) and not isinstance(value, list | tuple)


def _is_one_line(code: str) -> bool:
    """Whether each of its line ends is inside brackets or beside an operator."""
    rows = code.split("\n")
    ends = range(1, len(rows))
    return all(is_unfinished("\n".join(rows[:n])) or _GOES_ON.match(rows[n]) for n in ends)


def is_unfinished(program: str) -> bool:
    """Whether a program's last line goes on in the next."""
    code = without_comments(program).rstrip()
    return _is_open(code) or code.endswith(tuple("+-*/&|="))


def cells(
    script: str,
    is_complete: Callable[[str], bool],
    is_program: Callable[[str], bool],
    blocks: bool = False,
) -> Iterator[tuple[int, str]]:
    """The script's statements with their line numbers. Each is run before the next is read.

    With `blocks`, a program's lines stay together, with their comments.
    """
    lines = textwrap.dedent(io.StringIO(script, newline=None).read()).split("\n")
    start = 0
    while start < len(lines):
        stop = start + 1
        if opens_a_block(lines[start]) and is_complete(lines[start]):
            ends = (n for n in range(stop, len(lines)) if _is_next_command(lines[n - 1 : n + 1]))
            stop = next(ends, len(lines))
            yield start + 1, "\n".join(lines[start:stop])
        elif program := _program_rows(lines, start, is_program, blocks):
            stop = start + program
            yield start + 1, "\n".join(lines[start:stop])
        elif lines[start].strip():
            more = _CLAUSE if is_complete(lines[start]) else _CLAUSE_OR_INDENT
            while stop < len(lines) and (
                more.match(_next_code(lines, stop))
                or not is_complete("\n".join(lines[start:stop]) + "\n\n")
            ):
                stop += 1
            yield start + 1, "\n".join(lines[start:stop])
        start = stop


def _is_next_command(lines: list[str]) -> bool:
    """Code to lift can have empty lines, so it ends only at one that a command follows."""
    before, line = lines
    entered = command_line(line, ()) if line[:1].strip() and not before.strip() else None
    return bool(entered) and line.split()[0] in COMMANDS


def _program_rows(
    lines: list[str], start: int, is_program: Callable[[str], bool], blocks: bool
) -> int:
    """How many rows from here on are one line of a program, or with `blocks`, several."""
    stop, written = start, set[str]()
    while blocks or stop == start:
        first = stop
        while blocks and first < len(lines) and not without_comments(lines[first]).strip():
            first += 1
        if first == len(lines):
            break
        end = first + 1
        while end < len(lines) and (
            is_unfinished("\n".join(lines[first:end])) or _GOES_ON.match(lines[end])
        ):
            end += 1
        text = "\n".join(lines[first:end])
        follows = not written.isdisjoint(names_in(text.partition("=")[2]))
        if not (is_program(text) or (follows and _WRITES.match(text) and parses(text))):
            break
        if not parses(text):  # it has operands after it, or a mistake, so it is entered alone
            return (end if first == start else stop) - start
        stop = end
        written.update(names_in(text)[:1])
    return stop - start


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
