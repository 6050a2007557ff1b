"""What a Python expression in a typed line stands for, as far as that shows without running it."""

import ast
import inspect
import math
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping
from numbers import Number

import numpy as np

from tensorlab.common.syntax import parse_python

Variables = Mapping[str, object]
MOST_CELLS = 1_000_000  # of an array that is built from text; a larger one stays a shape

_ARITHMETIC: dict[type, Callable[..., object]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_VIEWS = ("T", "mT", "real", "imag", "shape", "ndim")
_LIBRARIES = ("np", "numpy", "jnp", "torch", "tl")
_FILLED = {"ones": np.ones, "zeros": np.zeros}
_ANY_VALUES = ("empty", "rand", "randn", "random", "standard_normal")


class Unknown(Exception):
    """The expression needs a variable that does not exist, or code to be run.

    If it is known to fail, as `np.ones(-1)` is, the one argument says why.
    """


def parsed(source: str, mode: str = "eval") -> ast.AST | None:
    """The syntax tree, or None if the text is not Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree: ast.AST = parse_python(source, mode)
        ast.unparse(tree)  # which cannot go as deep as the parser can
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    return tree.body if isinstance(tree, ast.Expression) else tree


def free_names(node: ast.AST) -> list[str]:
    """The variables that must exist for the code to run."""
    own = {
        name.id
        for part in ast.walk(node)
        if isinstance(part, ast.comprehension | ast.NamedExpr)
        for name in _names(part.target)
    }
    updated = [part.target for part in ast.walk(node) if isinstance(part, ast.AugAssign)]
    read = (name.id for name in _names(node) if isinstance(name.ctx, ast.Load) or name in updated)
    return [name for name in dict.fromkeys(read) if name not in own]


def is_array(value: object) -> bool:
    return hasattr(type(value), "shape") and hasattr(type(value), "dtype")


def value_of(node: ast.AST | None, variables: Variables) -> object:
    """Literals, variables, their attributes and slices, and arrays such as `np.ones((2, 3))`.

    An array whose values the text does not say, such as `torch.randn(2, 3)`, gives its shape.
    """
    try:
        return _value(node, variables)
    except (ValueError, IndexError, ArithmeticError) as error:
        raise Unknown(str(error)) from None
    except (TypeError, KeyError, AttributeError, RuntimeError):
        raise Unknown from None


def _names(node: ast.AST) -> Iterator[ast.Name]:
    if isinstance(node, ast.Name):
        yield node
    elif not isinstance(node, ast.Lambda):  # whose body does not run yet
        for child in ast.iter_child_nodes(node):
            yield from _names(child)


def _value(node: ast.AST | None, variables: Variables) -> object:
    def value(part: ast.AST | None) -> object:
        return _value(part, variables)

    match node:
        case ast.Constant(constant):
            return constant
        case ast.Name(name):
            return variables[name]
        case ast.List(items):
            return list(map(value, items))
        case ast.Tuple(items):
            return tuple(map(value, items))
        case ast.Dict(keys, items):
            return dict(zip(map(value, keys), map(value, items), strict=True))
        case ast.Slice(start, stop, step):
            return slice(*(part and value(part) for part in (start, stop, step)))
        case ast.UnaryOp(sign, operand):
            return _arithmetic(sign, value(operand))
        case ast.BinOp(ast.Constant(int(base)), ast.Pow(), ast.Constant(int(power))) if power < 64:
            return base**power
        case ast.BinOp(left, sign, right):
            return _arithmetic(sign, value(left), value(right))
        case ast.Attribute(owner, name):
            return _attribute(value(owner), name)
        case ast.Subscript(owner, key):
            return _item(value(owner), value(key))
        case ast.Call(ast.Attribute(owner, name), arguments, keywords):
            options = {word.arg: ast.unparse(word.value) for word in keywords}
            dtype = options["dtype"].strip("'").split(".")[-1] if "dtype" in options else None
            if ast.unparse(owner).split(".")[0] in _LIBRARIES:
                return _built(name, list(map(value, arguments)), dtype)
            return _method(value(owner), name, list(map(value, arguments)))
    raise Unknown


def _arithmetic(sign: ast.AST, *numbers: object) -> object:
    if not all(isinstance(number, Number) for number in numbers):
        raise Unknown
    return _ARITHMETIC[type(sign)](*numbers)


def _attribute(owner: object, name: str) -> object:
    """A view of an array, or a value that the object stores. A property would run code."""
    if is_array(owner) and name in _VIEWS:
        return getattr(owner, name)
    found = inspect.getattr_static(owner, name)
    if name.startswith("__") or hasattr(type(found), "__get__"):
        raise Unknown
    return found


def _item(owner: object, key: object) -> object:
    parts = key if isinstance(key, tuple) else (key,)
    basic = all(isinstance(x, int | str | slice | None) or x is ... for x in parts)
    if not basic or not (is_array(owner) or isinstance(owner, tuple | list | dict)):
        raise Unknown
    return operator.getitem(owner, key)  # type: ignore[call-overload]


def _method(owner: object, name: str, arguments: list[object]) -> object:
    if not is_array(owner) or name not in ("reshape", "transpose", "permute", "size"):
        raise Unknown
    return getattr(owner, name)(*arguments)


def _built(function: str, arguments: list[object], dtype: str | None) -> object:
    """The array that NumPy's function of this name makes."""
    if np.dtype(dtype).kind not in "biufc":
        raise Unknown
    if function in ("array", "asarray", "tensor"):
        return np.array(arguments[0], dtype)
    listed = arguments[0] if isinstance(arguments[0], tuple | list) else arguments
    shape = tuple(map(operator.index, listed))  # type: ignore[arg-type]
    if function == "arange" and len(range(*shape)) <= MOST_CELLS:
        return np.array(range(*shape), dtype or int)
    if function == "eye" and len(shape) <= 2:
        shape = (shape[0], shape[-1])
        return np.eye(*shape, dtype=dtype or float) if math.prod(shape) <= MOST_CELLS else shape
    if function in _FILLED and math.prod(shape) <= MOST_CELLS:
        return _FILLED[function](shape, dtype)
    if function in (*_FILLED, *_ANY_VALUES, "Size"):
        return shape
    raise Unknown
