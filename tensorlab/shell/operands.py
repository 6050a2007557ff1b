"""Turn a Request into an Operation, with operands from the user's variables."""

import ast
import builtins
import re
from collections.abc import Container, Mapping, Sequence
from numbers import Number
from typing import Any

from tensorlab.backends.unwrap import is_a
from tensorlab.core.errors import TensorlabError, listing
from tensorlab.core.syntax import parse_python
from tensorlab.explain.operation import Operation, Options, understand
from tensorlab.notation.parse import readings
from tensorlab.notation.request import Request, is_shape
from tensorlab.notation.shapes import parse_shape
from tensorlab.tensor.tensor import Tensor

# Evaluating these runs none of the user's functions, so it is safe while a line is being typed.
_HARMLESS = re.compile(r"(\w+)(?:\.T|\.mT|\.real|\.imag|\[[\d\s:,.-]*\])*")
_LOOSE_PATTERNS = re.compile(r"([a-z]{1,6}(?:(?: ?[-,;=>] ?| )[a-z]{1,6})+)((?: \d+x[\dx]+)*)")


class NeedsEnter(Exception):
    """An operand is code, which does not run until its line is entered."""


def operation_of(request: Request, variables: Mapping[str, Any], typing: bool = False) -> Operation:
    if not request.operands and (lesson := unpunctuated(request.spec, ())):
        raise lesson
    options = Options.of(request.options)
    sources = request.operands or _formula_names(request.spec, variables)
    names = [source if source.isidentifier() else None for source in sources]
    if request.pasted and not all(_defined(source, variables) for source in sources):
        return with_made_up_operands(request.spec, options, names)
    operands = [_operand(source, variables, typing) for source in sources]
    return understand(request.spec, operands, options, names)


def with_made_up_operands(spec: str, options: Options, names: Sequence[str | None]) -> Operation:
    made_up = understand(spec, (), options)
    if not any(names) or len(names) != len(made_up.operands) or "=>" in spec:
        return made_up
    return understand(spec, made_up.operands, made_up.options, names)


def unpunctuated(line: str, variables: Container[str]) -> TensorlabError | None:
    """For `ij jk ik` or `ij,jk=ik`: patterns, with something else where commas or the arrow go."""
    found = _LOOSE_PATTERNS.fullmatch(line)
    if not found or re.fullmatch(r"\w+(, ?\w+)*", found[1]) or re.search(r"\w \w+,", line):
        return None
    *operands, last = patterns = re.findall(r"\w+", found[1])
    english = any(len(x) > 2 and len(set(x)) < len(x) for x in patterns)
    python = hasattr(builtins, patterns[0]) or re.match(r"\w+ ?=", line)
    if english or python or any(x in variables for x in patterns):
        return None
    error = TensorlabError("A spec has commas between its operands, and -> before its result.")
    if set(last) <= set("".join(operands)):
        error.suggestions.append(f"{','.join(operands)}->{last}")
    if len(patterns) == 2 and set(last) & set(operands[0]) and len(line) <= len("bij bjk"):
        once = (x for x in "".join(patterns) if line.count(x) == 1)
        error.suggestions.append(f"{','.join(patterns)}->{''.join(once)}")
    error.suggestions = [spec + found[2] for spec in error.suggestions]
    return error if error.suggestions else None


def _formula_names(spec: str, variables: Mapping[str, Any]) -> tuple[str, ...]:
    """A formula's operands are the variables that it names, unless none of them exists."""
    if "[" not in spec:
        return ()
    names = readings(spec)[0].names
    found = [name for name in names if _is_operand(variables.get(name))]
    if found and (missing := [name for name in names if name not in found]):
        raise TensorlabError(
            f"You have {listing(found)}, but no array {listing(missing, 'or')}. Define it, "
            "or give every operand after the formula, each as a variable or a shape such as 2x3."
        )
    return tuple(found)


def _is_operand(value: object) -> bool:
    """A formula may well name `In`, which in IPython is the list of lines entered."""
    if isinstance(value, list | tuple):
        return not any(isinstance(item, str) for item in value[:1])
    return hasattr(value, "shape") or isinstance(value, Number)


def _is_at_hand(value: object) -> bool:
    """Whether it is an array in memory, a shape or a number, and so costs nothing to look at."""
    in_memory = isinstance(value, Tensor | Number | tuple) or hasattr(type(value), "__dlpack__")
    return in_memory or is_a(value, "dask.array", "Array")  # which explaining never computes


def _defined(source: str, variables: Mapping[str, Any]) -> bool:
    try:
        nodes = ast.walk(parse_python(source, "eval"))
    except SyntaxError:
        return False
    return all(node.id in variables for node in nodes if isinstance(node, ast.Name))


def _operand(source: str, variables: Mapping[str, Any], typing: bool) -> Any:
    if is_shape(source) and not source.startswith("[["):
        return parse_shape(source)
    if source.isidentifier() and source not in variables:
        raise TensorlabError(
            f"There is no variable {source}. An operand is an array, or a shape such as 2x3."
        )
    harmless = _HARMLESS.fullmatch(source)
    if typing and not (harmless and _is_at_hand(variables.get(harmless[1]))):
        raise NeedsEnter(source)
    try:
        return eval(source, dict(variables))  # the user's own Python, typed at their own prompt
    except SyntaxError:
        raise TensorlabError(f"{source} is neither a shape, such as 2x3, nor Python.") from None
    except Exception as error:
        raise TensorlabError(f"{source} failed with {type(error).__name__}: {error}") from error
