"""Pasted code becomes a function and its arguments.

The statements that only make data, such as `A = np.random.rand(3, 4)`, are run as they are, and
their arrays are the arguments. The others are the function's body.
"""

from __future__ import annotations

import ast
import builtins
import hashlib
import linecache
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tensorlab.call.lifted import Place
from tensorlab.call.stand_ins import Example
from tensorlab.common.errors import TensorlabError
from tensorlab.common.syntax import python_of
from tensorlab.lift.python import syntax
from tensorlab.lift.python.made_up import made_up
from tensorlab.lift.source import refusal

# What pasted code uses without importing it.
MODULES = {"np": "numpy", "numpy": "numpy", "torch": "torch", "F": "torch.nn.functional"}
MODULES |= {"nn": "torch.nn", "math": "math", "itertools": "itertools", "einops": "einops"}
_REPORTS = re.compile(r"print|assert|allclose|array_equal|testing|plt\.|timeit")
_LAST, _ZEROS = "last_array_", "zeros_"  # what the added statements call


@dataclass(frozen=True)
class Pasted:
    function: Callable[..., object]
    arguments: dict[str, object]
    made_up: dict[str, object]  # sizes and shapes, for the names that nothing defines


def pasted(text: str, variables: Mapping[str, object], file: str = "") -> Pasted:
    """This runs the code's imports and the statements that make its data."""
    code = python_of(text)
    file = file or f"<code {hashlib.sha256(code.encode()).hexdigest()[:6]}>"
    linecache.cache[file] = (len(code), None, code.splitlines(True), file)
    try:
        statements = _with_a_result(list(_top_level(ast.parse(code, file).body)))
    except (SyntaxError, ValueError, RecursionError) as error:
        place = Place(file, getattr(error, "lineno", None) or 1)
        raise refusal(f"This is not Python: {getattr(error, 'msg', error)}.", place) from None
    script = _Script(file, statements, {"xrange": range, **variables, "__name__": "__main__"})
    for n, statement in enumerate(statements):
        script.take(statement, statements[n + 1 :])
    return Pasted(script.function(), script.arguments, script.made_up)


def _top_level(statements: Sequence[ast.stmt]) -> Iterator[ast.stmt]:
    for node in statements:
        if isinstance(node, ast.If) and "__name__" in syntax.names_in([node.test]):
            yield from _top_level(node.body)
        else:
            yield node


def _with_a_result(statements: list[ast.stmt]) -> list[ast.stmt]:
    """Printing and checking are left out. A function that is defined last is called."""
    kept: list[ast.stmt] = []
    for node in statements:
        match node:
            case ast.Expr(ast.Call(ast.Name("print"), [*_, shown])) if _computes(shown):
                kept.append(ast.copy_location(ast.Expr(shown), node))
            case ast.Expr(value) if not _computes(value):
                pass
            case ast.Assert():
                pass
            case _:
                kept.append(node)
    working = [x for x in kept if not isinstance(x, ast.Import | ast.ImportFrom)]
    if not working:
        raise TensorlabError("There is no code here that computes anything.")
    last = next((x for x in reversed(working) if isinstance(x, ast.FunctionDef)), None)
    if last and last.name not in syntax.names_in(working):
        needed = last.args.args[: len(last.args.args) - len(last.args.defaults)]
        call = ast.parse(f"{last.name}({', '.join(x.arg for x in needed)})").body[0]
        kept.append(ast.increment_lineno(call, last.lineno - 1))
    return kept


def _computes(node: ast.expr) -> bool:
    """Whether it can be a result, and does more than look at one."""
    while isinstance(node, ast.Call) and getattr(node.func, "attr", "") in ("all", "any", "format"):
        node = node.args[0] if node.args else node.func.value  # type: ignore[attr-defined]
    looks = isinstance(node, ast.Constant | ast.JoinedStr | ast.Compare)
    return not looks and not re.search(
        rf"{_REPORTS.pattern}|^['\"]|\.(shape|size\(\))$", ast.unparse(node)
    )


class _Script:
    def __init__(self, file: str, statements: list[ast.stmt], variables: dict[str, Any]) -> None:
        self.file, self.variables = file, variables
        self.body: list[ast.stmt] = []
        self.arguments: dict[str, object] = {}
        self.definitions = {x.name: x for x in statements if isinstance(x, ast.FunctionDef)}
        self.own: set[str] = set()  # what the body assigns
        self.used: set[str] = set()  # and reads
        self.statements = statements
        self.made_up: dict[str, object] = {}

    def take(self, node: ast.stmt, later: Sequence[ast.stmt]) -> None:
        if isinstance(node, ast.Import | ast.ImportFrom | ast.ClassDef | ast.FunctionDef):
            self._import(set(syntax.read_first([node])), node)
            self._run(node)
            self.body += [node] * isinstance(node, ast.FunctionDef)
            return
        reads, stores = set(self._reads(node)), set.union(*syntax.assigned([node]))
        self._define(reads, node)
        data = reads & self.own or any(map(self._is_data, reads))
        plain = isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr) and (later or self.own)
        if plain and not data and stores.isdisjoint(self.own | self.used):
            self._run(node)
            changed = set.union(*syntax.assigned(later), syntax.written_through(later))
            if all(_holds_data(self.variables[x], node) for x in stores & changed):
                return
        for name in (x for x in self._reads(node) if x not in self.own):
            value = self.variables.get(name)
            if self._is_data(name) or name in stores | syntax.written_through([node]):
                self.arguments.setdefault(name, value)
        if isinstance(node, ast.Expr) and not isinstance(node.value, ast.Name):
            node = ast.copy_location(ast.Assign([ast.Name("_", ast.Store())], node.value), node)
        self.body.append(node)
        self.own |= stores | {"_"}
        self.used |= reads

    def _is_data(self, name: str) -> bool:
        """A list of whole numbers is data if a loop goes through it, and else a shape or axes."""
        if type(value := self.variables.get(name)) is not list or _is_data(value):
            return _is_data(value)
        nodes = [x for statement in self.statements for x in ast.walk(statement)]
        swept = [x.iter for x in nodes if isinstance(x, ast.For | ast.comprehension)]
        picks = (x for x in nodes if isinstance(x, ast.Subscript) and syntax.names_in([x.slice]))
        direct = [x for x in swept if "range" not in ast.unparse(x)]
        return name in (*map(syntax.root_name, picks), *syntax.names_in(direct))

    def _reads(self, node: ast.stmt) -> list[str]:
        """With all that the functions read which it calls."""
        found = list(syntax.read_first([node]))
        for name in found:
            inside = syntax.read_first([self.definitions[name]]) if name in self.definitions else ()
            found += (x for x in inside if x not in found)
        return found

    def _import(self, reads: set[str], node: ast.stmt) -> None:
        nodes = (x for statement in self.statements for x in ast.walk(statement))
        dotted = {getattr(x.value, "id", "") for x in nodes if isinstance(x, ast.Attribute)}
        for name in (reads & dotted & MODULES.keys()) - self.own - self.variables.keys():
            self._run(ast.copy_location(ast.Import([ast.alias(MODULES[name], name)]), node))

    def _define(self, reads: set[str], node: ast.stmt) -> None:
        """What nothing defines is imported, or else made up."""
        self._import(reads, node)
        missing = {x for x in reads - self.own - self.variables.keys() if not hasattr(builtins, x)}
        if missing:
            known = {x: y for x, y in self.variables.items() if x not in self.own}
            found = made_up(missing, self.statements, known, Place(self.file, node.lineno))
            self.made_up |= found
            written = syntax.written_through(self.statements) | syntax.assigned(self.statements)[1]
            for name, value in found.items():
                if isinstance(value, tuple) and name in written:
                    start = f"{name} = {_ZEROS}({value})" if value else f"{name} = 0"
                    self.body += ast.increment_lineno(ast.parse(start), node.lineno - 1).body
                    self.own.add(name)
                elif isinstance(value, tuple):
                    self.variables[name] = Example(value, np.dtype(float))
                else:
                    self.variables[name] = value

    def _run(self, node: ast.stmt) -> None:
        try:
            module = ast.fix_missing_locations(ast.Module([node], []))
            exec(compile(module, self.file, "exec"), self.variables)
        except Exception as error:
            message = f"{type(error).__name__}: {error}"
            raise refusal(message, Place(self.file, node.lineno)) from error

    def function(self) -> Callable[..., object]:
        """It returns the last array that the body makes or writes to."""
        last = self.body[-1] if self.body else self.statements[-1]
        names = ", ".join(dict.fromkeys(_results(self.body)))
        head = f"def pasted({', '.join(self.arguments)}): return {_LAST}({names})"
        tree = ast.increment_lineno(ast.parse(head), last.lineno - 1)
        definition = tree.body[0]
        assert isinstance(definition, ast.FunctionDef)
        definition.body[:0] = self.body
        self.variables |= {_LAST: _last_array, _ZEROS: np.zeros}
        self._run(definition)
        syntax.ASSEMBLED[function := self.variables.pop("pasted")] = definition
        return function


def _results(body: Sequence[ast.stmt]) -> Iterator[str]:
    """Latest first. What a loop only uses on the way is none."""
    for node in reversed(body):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Name):
            yield node.value.id
        lasting = set(syntax.read_first([node])) if isinstance(node, ast.For | ast.While) else None
        changes = [
            x
            for x in syntax.own_nodes([node])
            if isinstance(x, ast.stmt) and not hasattr(x, "body")
        ]
        for step in reversed(changes):
            names = set.union(*syntax.assigned([step]), syntax.written_through([step]))
            yield from (
                x
                for x in syntax.names_in([step])
                if x in names and (lasting is None or x in lasting)
            )


def _last_array(*values: object) -> object:
    return next((x for x in values if _is_data(x) or isinstance(x, list)), None)


def _is_data(value: object) -> bool:
    if isinstance(value, list | tuple) and value:
        return isinstance(value[0], list | float) or _is_data(value[0])
    return hasattr(value, "shape") and not (
        callable(value) or isinstance(value, np.integer | type(np))
    )


def _holds_data(value: Any, node: ast.stmt) -> bool:
    """Whether an array that is changed later starts with values of its own."""
    if (
        not _is_data(value)
        or isinstance(value, Example)
        or re.search("empty|ndarray", ast.unparse(node))
    ):
        return False
    cells = np.array(value.tolist() if hasattr(value, "detach") else value)
    return bool(cells.size and (cells != cells.flat[0]).any())
