"""The value of each kind of expression. A test that differs from turn to turn gives a `where`."""

from __future__ import annotations

import ast
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from tensorlab.call.lifted import Place
from tensorlab.lift import primitives, views
from tensorlab.lift.python import syntax
from tensorlab.lift.python.memory import current
from tensorlab.lift.python.numpy.copying import end_to_end, side_by_side
from tensorlab.lift.python.scopes import Scope, guarded, is_regular, merged, needs_python
from tensorlab.lift.python.sweeps import item_of
from tensorlab.lift.python.traced import (
    Traced,
    holds_traced,
    is_traced,
    wrapped,
)
from tensorlab.lift.source import refusal
from tensorlab.lift.terms import BOOL, Array

_OPERATORS: dict[type, str] = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv"}
_OPERATORS |= {ast.FloorDiv: "floordiv", ast.Mod: "mod", ast.MatMult: "matmul", ast.BitOr: "or"}
_OPERATORS |= {ast.BitAnd: "and", ast.BitXor: "xor", ast.LShift: "lshift", ast.RShift: "rshift"}
_OPERATORS |= {ast.Pow: "pow", ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert", ast.Eq: "eq"}
_OPERATORS |= {ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_TESTS: dict[type, Callable[[Any, Any], bool]] = {ast.Is: operator.is_, ast.IsNot: operator.is_not}
_TESTS |= {ast.In: lambda x, y: x in y, ast.NotIn: lambda x, y: x not in y}


def operator_of(sign: ast.AST, prefix: str = "") -> Callable[..., object]:
    return _TESTS.get(type(sign)) or getattr(operator, f"__{prefix}{_OPERATORS[type(sign)]}__")


class Expressions(ABC):
    """Of one running function."""

    def __init__(self, file: str, scope: Scope) -> None:
        self.file, self.scope = file, scope

    def _at(self, node: ast.expr | ast.stmt) -> None:
        current().recording.place = Place(self.file, node.lineno)

    @abstractmethod
    def _function(self, node: syntax.Definition) -> object:
        """This and the next two run statements, which is interpreter.py's part."""

    @abstractmethod
    def _comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Any: ...

    @abstractmethod
    def _call(self, function: Any, node: ast.Call) -> object: ...

    def value(self, node: ast.expr) -> Any:
        self._at(node)
        value = self._value(node)
        if (
            type(value) is np.ndarray
            and is_traced(value := wrapped(value))
            and not value.memory.name
        ):
            value.call(ast.unparse(node).removeprefix("self."))
        return value

    def _value(self, node: ast.expr) -> object:
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                try:
                    found = self.scope[name]
                except KeyError:
                    raise refusal(f"There is no variable {name}.") from None
                if isinstance(found, Iterator) and current().nesting:
                    raise needs_python(f"{name} gives other items each time that it is used.")
                return found
            case ast.Attribute(whole, name):
                owner = self.value(whole)
                if (library := current().library) and is_traced(owner):
                    return library.attribute(owner, name)
                return getattr(owner, name)
            case ast.Subscript(whole, key):
                return self._applied(node, self._item, whole, key)
            case ast.Slice(lower, upper, step):
                return slice(*(x and self.value(x) for x in (lower, upper, step)))
            case ast.Tuple(parts):
                return tuple(self._spread(parts))
            case ast.List(parts):
                return self._spread(parts)
            case ast.BinOp(left, sign, right):
                return self._applied(node, operator_of(sign), left, right)
            case ast.UnaryOp(ast.Not(), operand):
                test = self._test(operand)
                return (
                    not test
                    if isinstance(test, bool)
                    else Traced(primitives.logical_not(test), True)
                )
            case ast.UnaryOp(sign, operand):
                return self._applied(node, operator_of(sign), operand)
            case ast.Compare(left, [sign], [right]):
                return self._applied(node, operator_of(sign), left, right)
            case ast.Compare(left, signs, others):
                pairs = (
                    ast.Compare(x, [sign], [y])
                    for x, sign, y in zip([left, *others], signs, others, strict=False)
                )
                return self._joined(False, [ast.copy_location(x, node) for x in pairs])
            case ast.BoolOp(sign, parts):
                return self._joined(isinstance(sign, ast.Or), parts)
            case ast.IfExp(condition, yes, no):
                if isinstance(test := self._test(condition), bool):
                    return self.value(yes if test else no)
                return self._either(test, partial(self.value, yes), partial(self.value, no))
            case ast.Call(function):
                return self._call(self.value(function), node)
            case ast.Lambda():
                return self._function(node)
            case ast.ListComp():
                return self._comprehension(node)
            case ast.GeneratorExp():
                return (item for lazily in [node] for item in self._comprehension(lazily))
            case ast.NamedExpr(target, expression):
                raise refusal(
                    f"Give {target.id} its value, {ast.unparse(expression)}, on a line of its own."
                )
        return self._by_python(ast.Assign([ast.Name("value", ast.Store())], node))["value"]

    def _applied(self, node: ast.expr, function: Callable[..., object], *parts: ast.expr) -> object:
        values = [self.value(part) for part in parts]
        self._at(node)
        return function(*values)

    def _item(self, whole: Any, key: object) -> object:
        moves = is_traced(key) and not key.ndim and not key.known
        if moves and isinstance(whole, list | tuple) and is_regular(whole):
            return item_of(whole, key)
        if (whole is np.c_ or whole is np.r_) and type(key) is tuple and holds_traced(key):
            return Traced(side_by_side(key) if whole is np.c_ else end_to_end(key))
        return whole[key]

    def _spread(self, parts: Iterable[ast.expr]) -> list[object]:
        each = (
            self.value(x.value) if isinstance(x, ast.Starred) else [self.value(x)] for x in parts
        )
        return [wrapped(item) for items in each for item in items]

    def _joined(self, stops_at: bool, parts: Sequence[ast.expr]) -> object:
        """`or` stops at True, and `and` at False."""
        first, rest = self.value(parts[0]), partial(self._joined, stops_at, parts[1:])
        if not parts[1:]:
            return first
        if isinstance(test := self._test(ast.copy_location(ast.Constant(first), parts[0])), bool):
            return first if test == stops_at else rest()
        own = Traced(primitives.constant(stops_at, BOOL), True) if first.dtype == BOOL else first
        return (
            self._either(test, lambda: own, rest)
            if stops_at
            else self._either(test, rest, lambda: own)
        )

    def _keywords(self, node: ast.Call) -> dict[str, object]:
        each = (
            {x.arg: self.value(x.value)} if x.arg else self.value(x.value) for x in node.keywords
        )
        return {name: value for named in each for name, value in named.items()}

    def _test(self, node: ast.expr) -> bool | Array:
        """A truth value, or else one that differs from turn to turn or depends on the arguments."""
        value = self.value(node)
        if not is_traced(value) or value.known or value.size != 1:
            return bool(value)
        return views.cast(views.reshape(value.array, ()), BOOL)

    def _either(self, test: Array, yes: Callable[[], object], no: Callable[[], object]) -> object:
        with guarded(test):
            one = yes()
        with guarded(primitives.logical_not(test)):
            other = no()
        if (value := merged(test, one, other)) is None:
            raise needs_python("The two choices here are not arrays of one shape.")
        return value

    def _by_python(self, node: ast.stmt) -> dict[str, Any]:
        """The variables that the statement makes."""
        if current().nesting and not isinstance(node, ast.Import | ast.ImportFrom):
            raise needs_python("This cannot be lifted inside a loop or a branch.")
        read, made = {}, dict[str, Any]()
        for name in syntax.names_in([node], ast.Load):
            with suppress(KeyError):
                read[name] = self.scope[name]
        exec(
            compile(ast.fix_missing_locations(ast.Module([node], [])), self.file, "exec"),
            read,
            made,
        )
        return made
