"""A call pasted from a program, such as `torch.einsum("ij,jk->ik", a, b)`. Nothing in it is run."""

import ast
import re
import warnings
from dataclasses import dataclass, field
from typing import Any

from tensorlab.core.errors import TensorlabError
from tensorlab.core.syntax import parse_python
from tensorlab.notation.sublists import from_sublists
from tensorlab.notation.text import MAX_LENGTH

FUNCTIONS = ("einsum", "contract", "einsum_path", "contract_path", "rearrange", "reduce", "repeat")
_EINOPS_ONLY = FUNCTIONS[-3:]
_PLAIN = str.maketrans("‘’“”，（）\u00a0\u3000", "''\"\",()  ", "\ufeff\u200b")


@dataclass(frozen=True)
class PastedCall:
    spec: str
    operand_sources: tuple[str, ...]  # Python expressions; none if the call unpacks a list
    options: dict[str, Any] = field(default_factory=dict)  # sizes, reduce and combine, if literal
    result: str | None = None  # the target, if the text is an assignment: `y = einsum(...)`


def pasted_call(text: str) -> PastedCall | None:
    """The call, if the text is one einsum with a literal spec, perhaps assigned or returned."""
    statement = _statement(text)
    if not isinstance(statement, ast.Expr | ast.Assign | ast.Return):
        return None
    call = statement.value
    if not isinstance(call, ast.Call):
        return None
    function = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if function not in FUNCTIONS or not call.args:
        return None
    keywords = {word.arg: _literal(word.value) for word in call.keywords if word.arg}
    strings = [n for n, arg in enumerate(call.args) if isinstance(_literal(arg), str)]
    options = {x: keywords[x] for x in ("sizes", "reduce", "combine") if keywords.get(x)}
    if strings and strings[0] > 0:  # einops puts the pattern after the operands
        spec, operands = as_words(_literal(call.args[strings[0]])), call.args[: strings[0]]
        reductions = [*(_literal(call.args[n]) for n in strings[1:]), keywords.get("reduction")]
        if "->" not in spec or reductions[0] not in (None, "sum", "max", "min"):
            return None
        sizes = {label: size for label, size in keywords.items() if type(size) is int}
        options = {x: v for x, v in (("sizes", sizes), ("reduce", reductions[0])) if v}
    elif function in _EINOPS_ONLY:
        return None
    elif strings:
        spec, operands = _literal(call.args[0]), call.args[1:]
        if len(operands) == 1 and isinstance(operands[0], ast.List | ast.Tuple):
            packed = _literal(operands[0]) is None  # PyTorch takes its operands as one list too
            operands = operands[0].elts if packed else operands
    elif sublists := _from_sublists(call.args):
        spec, operands = sublists
    else:
        return None
    unpacked = any(isinstance(operand, ast.Starred) for operand in operands)
    sources = () if unpacked else tuple(map(ast.unparse, operands))
    result = ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else None
    return PastedCall(spec, sources, options, result)


def as_words(pattern: str) -> str:
    """An einops pattern, with a word in parentheses if it could otherwise be read as letters."""
    if "(" in pattern or ("..." not in pattern and re.search(r"\w\s+\w", pattern)):
        return pattern
    return re.sub(r"\w\w+", r"(\g<0>)", pattern, count=1)


def _statement(text: str) -> ast.stmt | None:
    if len(text) > MAX_LENGTH or not any(function in text for function in FUNCTIONS):
        return None
    source = text.translate(_PLAIN).strip().removeprefix(">>>").strip()
    try:
        with warnings.catch_warnings(action="ignore"):
            (statement,) = parse_python(source).body
        ast.unparse(statement)  # which cannot go as deep as the parser can
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return statement


def _literal(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return None


def _from_sublists(args: list[ast.expr]) -> tuple[str, list[ast.expr]] | None:
    values = [_literal(arg) if n % 2 or n == len(args) - 1 else arg for n, arg in enumerate(args)]
    try:
        spec, operands = from_sublists(values)
    except TensorlabError:
        return None
    return spec, list(operands)
