"""The syntax tree of the user's function, and the patterns that lifting looks for in it."""

from __future__ import annotations

import ast
import dis
import linecache
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from weakref import WeakKeyDictionary

Definition = ast.FunctionDef | ast.Lambda
Steps = list[tuple[str, ast.expr]]
# The trees of functions that were put together from pasted code.
ASSEMBLED: WeakKeyDictionary[FunctionType, Definition] = WeakKeyDictionary()
GATHERING = {ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply"}
GATHERING |= {ast.BitOr: "bitwise_or", ast.BitAnd: "bitwise_and"}
_EXTREMES = {"max": "maximum", "min": "minimum", "maximum": "maximum", "minimum": "minimum"}
_LEFT_TO_PYTHON = ast.Yield | ast.YieldFrom | ast.Await | ast.Global | ast.Nonlocal


def definition_of(function: FunctionType) -> Definition | None:
    """None if the source is not at hand, has changed, or is of a kind that Python must run."""
    code = function.__code__
    if function in ASSEMBLED:
        return ASSEMBLED[function]
    if "__class__" in code.co_freevars:
        return None
    return _definition(code, "".join(linecache.getlines(code.co_filename, function.__globals__)))


@lru_cache(256)
def _definition(code: CodeType, source: str) -> Definition | None:
    try:
        nodes = [x for x in ast.walk(ast.parse(source)) if isinstance(x, Definition)]
    except SyntaxError:
        return None
    for node in nodes:
        first = [*getattr(node, "decorator_list", ()), node][0].lineno
        if first == code.co_firstlineno and not any(
            isinstance(x, _LEFT_TO_PYTHON) for x in ast.walk(node)
        ):
            statement = (
                ast.copy_location(ast.Expr(node), node) if isinstance(node, ast.Lambda) else node
            )
            module = compile(ast.Module([statement], []), code.co_filename, "exec")
            if list(_meaning([x for x in module.co_consts if isinstance(x, CodeType)][-1])) == list(
                _meaning(code)
            ):
                return node
    return None


def _meaning(code: CodeType) -> Iterator[str]:
    """Its names, numbers and operators, which do not depend on the code around it."""
    for step in dis.get_instructions(code):
        if isinstance(step.argval, CodeType):
            yield from _meaning(step.argval)
        elif step.opname.startswith(("LOAD", "STORE", "BINARY", "COMPARE", "UNARY")):
            yield from [repr(step.argval)] * (step.opname != "LOAD_CLOSURE")


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Those that are not inside a function or a comprehension."""
    for node in nodes:
        yield node
        if not isinstance(node, Definition | ast.comprehension):
            yield from own_nodes(ast.iter_child_nodes(node))


def names_in(nodes: Iterable[ast.AST], context: type = ast.expr_context) -> list[str]:
    found = (x for node in nodes for x in ast.walk(node) if isinstance(x, ast.Name))
    return [x.id for x in found if isinstance(x.ctx, context)]


def assigned(body: Iterable[ast.AST]) -> tuple[set[str], set[str]]:
    """The variables that get a new value or item, and those that only get `+=` and its like."""
    nodes = list(own_nodes(body))
    updated = {
        x.target for x in nodes if isinstance(x, ast.AugAssign) and isinstance(x.target, ast.Name)
    }
    stored = {
        x.id
        for x in nodes
        if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store) and x not in updated
    }
    stored |= {found[0] for x in nodes if (found := appending(x))}
    return stored, {x.id for x in updated} - stored


def written_through(body: Iterable[ast.AST]) -> set[str]:
    """The variables whose cells are written to, as C's are in `C[i][j] = 0`."""
    found = set()
    for node in own_nodes(body):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            found.add(root_name(node))
    return found - {""}


def root_name(node: ast.expr) -> str:
    while isinstance(node, ast.Subscript | ast.Attribute):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""


def appending(node: ast.AST) -> tuple[str, ast.expr] | None:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [item], [])):
            return name, item
    return None


def jumps(node: ast.stmt) -> bool:
    """Whether the statements after it may be left out."""
    if isinstance(node, ast.For | ast.While):
        return any(isinstance(x, ast.Return) for x in own_nodes([node]))
    inside = (x for x in ast.iter_child_nodes(node) if isinstance(x, ast.stmt))
    own = isinstance(node, ast.Return | ast.Continue | ast.Break | ast.Raise)
    return own or (not isinstance(node, ast.FunctionDef) and any(map(jumps, inside)))


def outermost_calls(nodes: Iterable[ast.AST]) -> Iterator[ast.Call]:
    for node in nodes:
        if isinstance(node, ast.Call):
            yield node
        elif isinstance(node, ast.JoinedStr | ast.FormattedValue | ast.BinOp):
            yield from outermost_calls(ast.iter_child_nodes(node))


def same(one: ast.expr, other: ast.expr) -> bool:
    return ast.unparse(one) == ast.unparse(other)


def accumulation(target: ast.expr, value: ast.expr) -> Steps:
    """The operators and terms, if the value is the target's old one and those, as in `s + x`."""
    match value:
        case ast.BinOp(left, sign, right) if type(sign) in GATHERING:
            how = GATHERING[type(sign)]
            if same(left, target):
                return [(how, right)]
            if same(right, target) and how != "subtract":
                return [(how, left)]
            inner = accumulation(target, left)
            if inner and (inner[0][0] == how or {inner[0][0], how} == {"add", "subtract"}):
                return [*inner, (how, right)]
        case ast.Call(ast.Name(name) | ast.Attribute(_, name), [one, other], []) if (
            name in _EXTREMES
        ):
            if same(one, target) or same(other, target):
                return [(_EXTREMES[name], other if same(one, target) else one)]
    return []


def _one_by_one(node: ast.stmt) -> list[ast.stmt]:
    match node:
        case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if len(targets) == len(values):
            pairs = zip(targets, values, strict=True)
            return [ast.copy_location(ast.Assign([x], value), node) for x, value in pairs]
    return [node]


def contest(node: ast.If) -> tuple[str, ast.Assign, list[ast.Assign]] | None:
    """In `if x > best: best = x; where = i`, the operator, the first statement and the others."""
    match node:
        case ast.If(
            ast.Compare(left, [ast.Gt() | ast.GtE() | ast.Lt() | ast.LtE() as sign], [right]),
            body,
            [],
        ):
            body = [step for x in body for step in _one_by_one(x)]
            steps = [x for x in body if isinstance(x, ast.Assign) and len(x.targets) == 1]
            if len(steps) < len(body) or (steps[1:] and isinstance(sign, ast.GtE | ast.LtE)):
                return None
            for step in steps:
                others = [x for x in steps if x is not step]
                if not all(isinstance(x.targets[0], ast.Name) for x in others):
                    continue
                for new, old, flipped in (left, right, False), (right, left, True):
                    if same(step.targets[0], old) and same(step.value, new):
                        larger = isinstance(sign, ast.Gt | ast.GtE) != flipped
                        return "maximum" if larger else "minimum", step, others
    return None


def read_first(statements: Iterable[ast.AST], assigned: set[str] | None = None) -> Iterator[str]:
    """The variables that are read before the statements have assigned them."""
    assigned = set() if assigned is None else assigned
    for node in statements:
        match node:
            case ast.Name(name, ast.Store()):
                assigned.add(name)
            case ast.Name(name) if name not in assigned:
                yield name
            case ast.AugAssign(ast.Name(name), _, value):
                yield from read_first([ast.Name(name, ast.Load()), value], assigned)
            case ast.Assign(targets, value):
                yield from read_first([value, *targets], assigned)
            case ast.For(target, items, body, orelse):
                yield from read_first([items, target, *body, *orelse], assigned)
            case ast.comprehension(target, items, tests):
                yield from read_first([items, target, *tests], assigned)
            case ast.FunctionDef() | ast.Lambda():
                own = {x.arg for x in ast.walk(node.args) if isinstance(x, ast.arg)}
                body = [*node.body] if isinstance(node.body, list) else [ast.Expr(node.body)]
                yield from read_first([*node.args.defaults, *body], assigned | own)
                assigned.add(getattr(node, "name", ""))
            case ast.alias(name, other):
                assigned.add(other or name.partition(".")[0])
            case ast.ListComp() | ast.GeneratorExp() | ast.SetComp() | ast.DictComp():
                parts = [x for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
                yield from read_first([*node.generators, *parts], set(assigned))
            case _:
                yield from read_first(ast.iter_child_nodes(node), assigned)
