"""Runs the user's function from its syntax tree, so that a loop over a range can become a label.

It also sees each variable's name, each line, and calls such as `np.zeros` that take no array.
"""

from __future__ import annotations

import ast
import builtins
import math
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from copy import copy
from dataclasses import dataclass
from functools import partial
from types import FunctionType, GeneratorType, MethodType
from typing import Any

from tensorlab.common.errors import TensorlabError
from tensorlab.lift import primitives
from tensorlab.lift.python import syntax
from tensorlab.lift.python.assignments import Assignments
from tensorlab.lift.python.calls import REDUCING, native_call
from tensorlab.lift.python.loops import Loop, Unroll, loops_of
from tensorlab.lift.python.memory import current
from tensorlab.lift.python.scopes import Scope, guarded, is_regular, merged, needs_python
from tensorlab.lift.python.sweeps import SWEEPS, Sweep, sweep_of
from tensorlab.lift.python.traced import (
    Traced,
    array_of,
    arrays_in,
    listed,
    wrapped,
)
from tensorlab.lift.restoring import MOST_NESTED
from tensorlab.lift.source import is_users, refusal

MOST_UNROLLED = 128  # turns, of loops that cannot be labels
RESULT = "<result>"  # the variable that gathers a comprehension


@dataclass(frozen=True)
class Jump:
    kind: type  # ast.Return, ast.Break or ast.Continue
    value: object = None


@dataclass(frozen=True)
class Closure:
    """A function that is run from its tree."""

    node: syntax.Definition
    file: str
    outer: Scope | Mapping[str, object]
    defaults: tuple[object, ...] | None
    keyword_defaults: dict[str, object] | None

    def __call__(self, /, *args: object, **named: object) -> object:
        frame, recording = Frame(self.file, Scope(self.outer)), current().recording
        for name, value in self._parameters(args, named).items():
            frame.scope.assign(name, value)
        caller, body = recording.place, self.node.body
        if isinstance(body, list):
            jump = frame.block([*body, ast.copy_location(ast.Return(), body[-1])])
        else:
            jump = Jump(ast.Return, frame.value(body))
        recording.place = caller or recording.place
        return jump and jump.value

    def _parameters(self, args: Sequence[object], named: Mapping[str, object]) -> dict[str, object]:
        """Python matches them, in a function with the same parameters."""
        bare = copy(own := self.node.args)
        bare.defaults, bare.kw_defaults = [], [None] * len(own.kwonlyargs)
        tree = ast.Expression(ast.Lambda(bare, ast.parse("locals()", mode="eval").body))
        stub = eval(compile(ast.fix_missing_locations(tree), self.file, "eval"), {})
        stub.__defaults__, stub.__kwdefaults__ = self.defaults, self.keyword_defaults
        stub.__qualname__ = getattr(self.node, "name", "<lambda>")
        return stub(*args, **named)


def call(function: Any, args: Sequence[object], named: Mapping[str, object]) -> object:
    """The user's own functions are followed into their source, if that is at hand."""
    function = getattr(function, "py_func", function)  # as Numba's decorators keep it
    if isinstance(function, partial):
        return call(function.func, (*function.args, *args), function.keywords | dict(named))
    if isinstance(function, MethodType) and _closure(function.__func__):
        return call(function.__func__, (function.__self__, *args), named)
    if callable(function) and _closure(method := type(function).__call__):
        return call(method, (function, *args), named)
    if closure := _closure(function):
        return closure(*args, **named)
    args = [_closure(x) or x for x in args]
    return wrapped(
        native_call(function, args, {name: _closure(x) or x for name, x in named.items()})
    )


def _closure(function: object) -> Closure | None:
    if type(function) is Closure:
        return function
    if type(function) is not FunctionType or not is_users(function.__globals__, function.__code__):
        return None
    if (node := syntax.definition_of(function)) is None:
        return None
    code, cells = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # it has no value yet
            cells[name] = cell.cell_contents
    outer = ChainMap(cells, function.__globals__, vars(builtins))
    return Closure(node, code.co_filename, outer, function.__defaults__, function.__kwdefaults__)


class Frame(Assignments):
    # Statements.

    def block(self, statements: Sequence[ast.stmt]) -> Jump | None:
        for n, node in enumerate(statements):
            if isinstance(node, ast.If) and syntax.jumps(node):
                return self._if(node, statements[n + 1 :])
            if jump := self._statement(node):
                return jump
        return None

    def _statement(self, node: ast.stmt) -> Jump | None:
        self._at(node)
        match node:
            case ast.Assign([target], value) if self._gathers(target, value):
                pass
            case ast.Assign(targets, value):
                made = self.value(value)
                for target in targets:
                    self._assign(target, made, isinstance(value, ast.List) and not targets[1:])
            case ast.AnnAssign(target, _, value):
                steps = [ast.Assign([target], value)] if value else []
                return self.block([ast.copy_location(x, node) for x in steps])
            case ast.AugAssign():
                self._update(node)
            case ast.Expr(ast.Call(ast.Name("print"), shown)):
                for step in filter(self._may_change_things, syntax.outermost_calls(shown)):
                    with suppress(TensorlabError):
                        self.value(step)
            case ast.Pass():
                pass
            case ast.Delete(targets) if all(isinstance(x, ast.Name) for x in targets):
                pass
            case ast.Expr() if (found := syntax.appending(node)) and self._appended(*found):
                pass
            case ast.Expr(value):
                self.value(value)
            case ast.Assert(test):
                current().may_raise += 1
                with suppress(TensorlabError, Unroll):  # what it says of values cannot be checked
                    assert self.value(test), ast.unparse(test)
            case ast.Return(value):
                return Jump(ast.Return, value and self.value(value))
            case ast.Break() | ast.Continue():
                return Jump(type(node))
            case ast.If():
                return self._if(node, [])
            case ast.For():
                return self._for(node)
            case ast.While(test, body, orelse):
                while self._is_true(test):
                    if (jump := self._turn(body)).kind is not ast.Continue:
                        return jump if jump.kind is ast.Return else None
                return self.block(orelse)
            case ast.With(items, body) if not current().library:
                with ExitStack() as stack:
                    for item in items:
                        entered = stack.enter_context(self.value(item.context_expr))
                        if item.optional_vars:
                            self._assign(item.optional_vars, entered)
                    return self.block(body)
                raise refusal("This `with` hides an error, so its statements cannot be lifted.")
            case ast.Try(body, handlers, orelse, last) if not any(map(syntax.jumps, body)):
                before = current().may_raise
                self.block(body)  # an error ends lifting anyway
                if handlers and current().may_raise > before:
                    self._at(node)
                    raise needs_python("Whether this `try` fails depends on the values. Use `if`.")
                leaving = self.block(orelse)
                return self.block(last) or leaving
            case ast.FunctionDef(name, decorator_list=decorators):
                function: object = self._function(node)
                for decorator in map(self.value, reversed(decorators)):
                    if not str(getattr(decorator, "__module__", "")).startswith("numba"):
                        function = call(decorator, [function], {})
                self.scope.assign(name, function)
            case ast.Import() | ast.ImportFrom() | ast.Raise() | ast.ClassDef():
                for name, made in self._by_python(node).items():
                    self.scope.assign(name, made)
            case _:
                raise refusal(
                    f"A statement of this kind, {type(node).__name__.lower()}, cannot be lifted."
                )
        return None

    def _may_change_things(self, node: ast.Call) -> bool:
        """What is only printed is left out, but `print(step(w))` takes the step."""
        if not isinstance(node.func, ast.Name) and not syntax.root_name(node.func):
            return False
        with suppress(TensorlabError, AttributeError):
            function = self.value(node.func)
            own = _closure(getattr(function, "__func__", function))
            return bool(own) or type(getattr(function, "__self__", None)) in (list, dict)
        return False

    def _function(self, node: syntax.Definition) -> Closure:
        own = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        named = {x.arg: self.value(default) for x, default in own if default}
        return Closure(
            node, self.file, self.scope, tuple(map(self.value, node.args.defaults)), named
        )

    def _call(self, function: Any, node: ast.Call) -> object:
        match node:
            case ast.Call(_, [ast.ListComp() | ast.GeneratorExp() as items], []):
                how, start = next((y for x, y in REDUCING.items() if x is function), ("", None))
                if how and (items.generators[1:] or items.generators[0].ifs or current().nesting):
                    return self._comprehension(items, how, start)
                args = [self._comprehension(items)]
            case _:
                args = self._spread(node.args)
        args = [list(x) if type(x) is GeneratorType and function is not next else x for x in args]
        named = self._keywords(node)
        self._at(node)
        return call(function, args, named)

    # Branches.

    def _is_true(self, node: ast.expr) -> bool:
        return bool(self.value(node))

    def _if(self, node: ast.If, rest: Sequence[ast.stmt]) -> Jump | None:
        """Both branches run if need be, each with the statements that it may jump past."""
        self._at(node)
        if not loops_of(current().nesting):
            return self.block([*(node.body if self._is_true(node.test) else node.orelse), *rest])
        if (found := syntax.contest(node)) and self._contested(*found):
            return None
        if isinstance(test := self._test(node.test), bool):
            return self.block([*(node.body if test else node.orelse), *rest])
        before = dict(self.scope.bindings)
        with guarded(test):
            one = self.block([*node.body, *rest])
        yes, self.scope.bindings = self.scope.bindings, dict(before)
        with guarded(primitives.logical_not(test)):
            other = self.block([*node.orelse, *rest])
        self._at(node)
        self.scope.branched(test, before, yes)
        kinds = {jump and jump.kind for jump in (one, other)}
        if kinds in ({None}, {ast.Continue}):
            return one
        if one and other and kinds == {ast.Return}:
            value = merged(test, one.value, other.value)
            if value is not None or one.value is other.value:
                return Jump(ast.Return, one.value if value is None else value)
        raise needs_python("This leaves the loop on some turn. Index notation takes every turn.")

    # Loops.

    def _for(self, node: ast.For) -> Jump | None:
        items = self._items(node.iter)
        self._at(node)
        if (sweep := sweep_of(items)) and 0 not in sweep.sizes:
            loops = list(map(Loop, _labels(node.target, sweep), sweep.sizes))
            try:
                self._as_labels(node, sweep, loops)
                return self.block(node.orelse)
            except Unroll as unroll:
                if unroll.loop not in loops:
                    raise
                if current().unrolled * math.prod(sweep.sizes) > MOST_UNROLLED:
                    raise unroll.error from None
        outside = current().unrolled
        current().unrolled *= math.prod(sweep.sizes) if sweep else 1
        try:
            for item in items:
                self._assign(node.target, wrapped(item))
                if (jump := self._turn(node.body)).kind is not ast.Continue:
                    return jump if jump.kind is ast.Return else None
        finally:
            current().unrolled = outside
        return self.block(node.orelse)

    def _turn(self, body: Sequence[ast.stmt]) -> Jump:
        jump = self.block([*body, ast.copy_location(ast.Continue(), body[-1])])
        assert jump is not None
        return jump

    def _items(self, node: ast.expr) -> Any:
        """`range`, `zip` and their like give a Sweep here, if they can."""
        if not isinstance(node, ast.Call) or any(isinstance(x, ast.Starred) for x in node.args):
            return self.value(node)
        function = self.value(node.func)
        function = range if getattr(function, "__name__", "") == "prange" else function
        if not isinstance(function, type) or function not in SWEEPS:
            return self._call(function, node)
        args, named = [self._items(x) for x in node.args], self._keywords(node)
        self._at(node)
        return SWEEPS[function](*args, **named) or function(*args, **named)

    def _as_labels(self, node: ast.For, sweep: Sweep, loops: list[Loop]) -> None:
        """A list of numbers that is written to is an array meanwhile."""
        lists = self._lists_written(node, loops[0])
        for name, items in lists.items():
            self.scope.bindings[name].value = cells = Traced(array_of(items))
            cells.memory.widens, cells.memory.nesting = True, self.scope.bindings[name].nesting
            cells.call(name)
        stored, updated = syntax.assigned([node.target, *node.body])
        stored |= {x for x in syntax.written_through(node.body) if self.scope.holds_blanks(x)}
        arrays = {name: self.scope.bindings[name].value for name in lists}
        try:
            with ExitStack() as stack:
                for loop in loops:
                    stack.enter_context(self.scope.looping(loop, stored, updated))
                turn = [loop.atom.position for loop in loops]
                if sweep.test:
                    stack.enter_context(guarded(sweep.test(turn)))
                self._assign(node.target, sweep.item(turn))
                if self._turn(node.body).kind is not ast.Continue:
                    raise needs_python("This leaves the loop. Index notation takes every turn.")
        finally:
            for name, items in lists.items():
                self.scope.bindings[name].value = items
        for name, items in lists.items():
            _refill(
                items, listed(array_of(arrays[name]), items[0], self.scope.bindings[name].nesting)
            )

    def _lists_written(self, node: ast.For, loop: Loop) -> dict[str, list[Any]]:
        """Those that no other variable holds, and whose rows are not one list many times over."""
        bindings, found = self.scope.bindings, {}
        for name in syntax.written_through(node.body) - set.union(*syntax.assigned(node.body)):
            items = bindings[name].value if name in bindings else None
            if type(items) is not list or not is_regular(items):
                continue
            if arrays_in(items):  # each may have other names, or be in the list twice
                raise Unroll(loop, refusal(f"{name} is a list of arrays. Stack them into one."))
            own, since = _lists_in(items), current().since(bindings[name].nesting)
            others = (n for x in bindings.keys() - {name} for n in _lists_in(bindings[x].value))
            if len(set(own)) == len(own) and set(own).isdisjoint(others) and not loops_of(since):
                found[name] = items
        return found

    def _comprehension(
        self, node: ast.ListComp | ast.GeneratorExp, how: str = "", start: object = None
    ) -> Any:
        """As the loops that it stands for, which append to a list or else accumulate."""
        frame, result = Frame(self.file, Scope(self.scope)), ast.Name(RESULT, ast.Load())
        frame.scope.assign(RESULT, start if how else [], own_list=True)
        body: ast.stmt = ast.Expr(ast.Call(ast.Attribute(result, "append"), [node.elt], []))
        if how:
            signs = {name: sign for sign, name in syntax.GATHERING.items()}
            best = ast.Attribute(ast.Constant(builtins), how[:3])  # type: ignore[arg-type]
            step: ast.expr = ast.Call(best, [result, node.elt], [])
            step = ast.BinOp(result, signs[how](), node.elt) if how in signs else step
            body = ast.Assign([ast.Name(RESULT, ast.Store())], step)
        for part in reversed(node.generators):
            for test in reversed(part.ifs):
                body = ast.If(test, [body], [])
            body = ast.For(part.target, part.iter, [body], [])
        frame.block([ast.fix_missing_locations(ast.copy_location(body, node))])
        return frame.scope[RESULT]


def _labels(target: ast.expr, sweep: Sweep) -> list[str]:
    """The loop variables. One that holds a row is no name for its position."""
    count, found = len(sweep.sizes), (x for x in ast.walk(target) if isinstance(x, ast.Name))
    names = [x.id for x in sorted(found, key=lambda x: (x.lineno, x.col_offset))] * sweep.named
    return [x.strip("_") for x in names[:count]] if len(names) >= count else [""] * count


def _lists_in(items: object, depth: int = MOST_NESTED) -> list[int]:
    if not depth or not (type(items) is list or type(items) is tuple or type(items) is dict):
        return []
    inside = items.values() if isinstance(items, dict) else items
    return [id(items), *(n for x in inside for n in _lists_in(x, depth - 1))]


def _refill(items: list[Any], new: Sequence[Any]) -> None:
    for n, item in enumerate(new):
        if type(item) is list:
            _refill(items[n], item)
        else:
            items[n] = item
