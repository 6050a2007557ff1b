"""What kernels have in common, so that one compile serves many.

A kernel's machine code does not depend on the names of its variables, nor on the numbers that it
takes as arguments. A CPU kernel is written with its sizes as arguments. A GPU kernel has them in
its source, where the compiler can make use of them, and a Template turns into arguments only those
that change.
"""

import ast
import functools
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tensorlab.common.syntax import parse_python

MAX_LOADED = 512  # kernels; a plan also keeps its own
NO_LIMIT = 2**63 - 1
# Any other function may need to know an argument when it is compiled, as an array does its size.
TAKE_ANY_NUMBER = {"range", "min", "max", "at", "divmod", "divmod32", "checked"}
TYPED = {f"np.{name}": name for name in ("float32", "float64", "int32")}

Place = tuple[object, ...]  # of a number, and the same in all the sources that have one outline


@functools.lru_cache(maxsize=MAX_LOADED)
def anonymous(source: str) -> str:
    """The source with its variables numbered, so that `ij->i` and `ab->a` share machine code."""
    numbers: dict[str, str] = {}
    nodes = list(ast.walk(tree := parse_python(source)))
    for node in nodes:
        if isinstance(node, ast.arg):
            node.arg = numbers.setdefault(node.arg, f"v{len(numbers)}")
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            numbers.setdefault(node.id, f"v{len(numbers)}")
    for node in nodes:
        if isinstance(node, ast.Name):
            node.id = numbers.get(node.id, node.id)
    return ast.unparse(tree)


class Number(NamedTuple):
    node: ast.expr
    value: float
    dtype: str
    limit: bool = False  # it is the n of `if x < n` or `min(x, n)`


class Template:
    """A source, taken apart into its numbers and the outline that is left without them.

    Limits are no part of the outline. They come and go as sizes do or do not fill the last tile,
    and a source that lacks one means the same as a source in which it is out of reach.
    """

    def __init__(self, nodes: Sequence[ast.AST | str]) -> None:
        self.numbers: dict[Place, Number] = {}
        self._words: list[str] = []
        self._read(nodes)
        self.outline = " ".join(self._words)

    @staticmethod
    def of(module: ast.Module) -> "Template":
        """The kernel is the last thing in its source. Nothing before it can take an argument."""
        return Template([*map(ast.unparse, module.body[:-1]), module.body[-1]])

    def values_for(self, other: "Template") -> dict[Place, float] | None:
        """The values of this one's numbers at which it means the same as the other, if any do."""
        shared = [place for place in self.numbers if place in other.numbers]
        if self.outline != other.outline or shared != list(other.numbers):
            return None
        ours = {place: NO_LIMIT if x.limit else x.value for place, x in self.numbers.items()}
        return ours | {place: x.value for place, x in other.numbers.items()}

    def changed(self, values: Mapping[Place, float]) -> set[Place]:
        """The places at which these values differ from the source's own. -0.0 is not 0.0."""
        return {x for x, own in self.numbers.items() if repr(values[x]) != repr(own.value)}

    def _read(self, node: object, fixed: bool = False) -> None:
        match node:
            case list() | tuple():
                for item in node:
                    self._read(item, fixed)
            case ast.If():
                self._read_if(node)
            case ast.Call(ast.Name("min"), [value, ast.Constant(int()) as limit]) if not fixed:
                start = len(self._words)
                self._read(value)
                self._add_limit((start, len(self._words), "min"), limit)
            case ast.expr() if not fixed and (number := _as_number(node)):
                self._words.append(number.dtype)
                self.numbers[len(self._words),] = number
            case ast.AST():
                self._words.append(type(node).__name__)
                for field, part in ast.iter_fields(node):
                    for item in part if isinstance(part, list) else [part]:
                        self._read(item, fixed or _is_fixed(node, field, item))
                    self._words.append(",")
            case _:
                self._words.append(repr(node))

    def _read_if(self, node: ast.If) -> None:
        both = isinstance(node.test, ast.BoolOp) and isinstance(node.test.op, ast.And)
        tests = node.test.values if both and isinstance(node.test, ast.BoolOp) else [node.test]
        limits, others = list[tuple[ast.expr, ast.expr]](), list[ast.expr]()
        for test in tests:
            match test:
                case ast.Compare(left, [ast.Lt()], [ast.Constant(int()) as n]) if _is_index(left):
                    limits.append((left, n))
                case _:
                    others.append(test)
        start = len(self._words)
        self._read(["if", others, ":", node.body, ":", node.orelse, ";"] if others else node.body)
        for left, limit in limits:
            own = Template([left, *([] if others else node.orelse)])
            place = self._add_limit((start, len(self._words), bool(others), own.outline), limit)
            self.numbers.update({(place, inner): x for inner, x in own.numbers.items()})

    def _add_limit(self, place: Place, limit: ast.expr) -> Place:
        while place in self.numbers:
            place = (place, "again")
        self.numbers[place] = Number(limit, ast.literal_eval(limit), "int64", limit=True)
        return place


def with_arguments(
    source: str, places: Collection[Place]
) -> tuple[ast.Module, ast.FunctionDef, dict[Place, tuple[ast.expr, str]]]:
    """The source, and its kernel, which has one more argument for the number at each place.

    For each of those in turn there is also the node that now reads it, and its dtype.
    """
    module = parse_python(source)
    function, numbers = module.body[-1], Template.of(module).numbers
    reads: dict[Place, tuple[ast.expr, str]] = {}
    for place in (place for place in numbers if place in places):
        name, dtype = f"__number{len(reads)}", numbers[place].dtype
        function.args.args.append(ast.arg(name))
        # From a narrow argument, the compiler learns that a multiplication can be narrow too.
        read = f"np.int64({name})" if dtype == "uint32" else name
        reads[place] = parse_python(read, "eval").body, dtype
    new: dict[ast.AST, ast.AST] = {numbers[place].node: x for place, (x, _) in reads.items()}

    class Replacing(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            return new.get(node) or self.generic_visit(node)

    Replacing().visit(function)
    return module, function, reads


def _as_number(node: ast.expr) -> Number | None:
    match node:
        case ast.Constant(value) if type(value) is int and value <= NO_LIMIT:
            return Number(node, value, "uint32" if value < 2**32 else "int64")
        case ast.Call(ast.Attribute(), [ast.Constant(int(x) | float(x))]):
            sign = 1
        case ast.Call(ast.Attribute(), [ast.UnaryOp(ast.USub(), ast.Constant(int(x) | float(x)))]):
            sign = -1
        case _:
            return None
    dtype = TYPED.get(ast.unparse(node.func))
    return Number(node, sign * x, dtype) if dtype else None


def _is_fixed(parent: ast.AST, field: str, node: object) -> bool:
    """Whether the numbers in this part of a node give the kernel its shape, and are no sizes."""
    bare = isinstance(node, ast.Constant | ast.Tuple)
    match parent:
        case ast.Call(function):
            name = ast.unparse(function)
            return name.endswith(".array") or (bare and name not in TAKE_ANY_NUMBER)
        case ast.For(body=[*_, ast.Expr(ast.Call(ast.Name("unroll")))]):
            return field == "iter"
        case ast.BinOp(op=ast.FloorDiv() | ast.Mod() | ast.Pow()):
            return bare and field == "right"
    return bare and isinstance(parent, ast.Subscript)


def _is_index(node: ast.expr) -> bool:
    """Whether it can be worked out anywhere, because it reads no memory."""
    return not any(isinstance(part, ast.Subscript | ast.Call) for part in ast.walk(node))
