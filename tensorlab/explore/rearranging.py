"""The rearrangements of the strides view, by name, with arguments given as values or as text."""

import ast
import contextlib
from collections.abc import Callable
from types import EllipsisType
from typing import Any

import numpy as np

from tensorlab.common.errors import TensorlabError
from tensorlab.common.syntax import parse_python
from tensorlab.explore.strided import Strided

SCALAR = "NumPy gives one cell as a scalar, which holds its own value."


def _transpose(view: Strided, axes: tuple[int, ...]) -> Strided:
    return view.viewed(lambda x: x.transpose(axes or None), "The strides trade places.")


def _flip(view: Strided, axes: tuple[int, ...]) -> Strided:
    verdict = "A flipped axis has a negative stride, and the offset moves to its far end."
    if not view.shape and not axes:
        return view.copy((), SCALAR)
    return view.viewed(lambda x: np.flip(x, axes or None), verdict)


def _broadcast(view: Strided, shape: tuple[int, ...]) -> Strided:
    verdict = "An axis that repeats has stride 0, so its cells share one address."
    return view.viewed(lambda x: np.broadcast_to(x, shape), verdict)


def _slice(view: Strided, key: tuple[Any, ...]) -> Strided:
    basic = int | np.integer | slice | EllipsisType | None
    if any(isinstance(part, bool) or not isinstance(part, basic) for part in key):
        raise TensorlabError("Lists and masks always copy. Use integers, slices and None.")
    whole = key if ... in key else (*key, ...)  # so that NumPy gives a view and never reads a cell
    part = view.viewed(lambda x: x[whole], "A start moves the offset, and a step scales a stride.")
    return part if part.shape or ... in key else part.copy((), SCALAR)


REARRANGEMENTS: dict[str, Callable[[Strided, Any], Strided]] = {
    "transpose": _transpose,
    "slice": _slice,
    "flip": _flip,
    "broadcast_to": _broadcast,
    "reshape": Strided.reshaped,
    "as_strided": lambda view, arguments: view.restrided(*arguments),
}

Steps = tuple[tuple[str, Strided], ...]  # each view, after the code that made it


def rearranged(steps: Steps, name: str, arguments: tuple[object, ...]) -> Steps:
    arguments = tuple(map(_plain, arguments))
    listed = ", ".join(map(_argument_text, arguments))
    code, view = f"[{listed or '()'}]" if name == "slice" else f".{name}({listed})", steps[-1][1]
    try:
        return (*steps, (code, REARRANGEMENTS[name](view, arguments)))
    except TensorlabError:
        raise
    except (ValueError, IndexError, TypeError, OverflowError) as error:
        raise TensorlabError(f"{code} does not fit shape {view.shape}: {error}") from None


def _plain(argument: object) -> object:
    """With Python's integers for NumPy's, which overflow and which JSON cannot hold."""
    if isinstance(argument, tuple):
        return tuple(map(_plain, argument))
    return int(argument) if isinstance(argument, np.integer) else argument


def parse_arguments(text: str) -> tuple[object, ...]:
    """`1, 0` or `::2, 1:`, with or without the brackets round them. Nothing is run."""

    def value(node: ast.expr | None) -> object:
        if isinstance(node, ast.Slice):
            return slice(value(node.lower), value(node.upper), value(node.step))
        return node and ast.literal_eval(node)

    for code in (f"x{text}", f"x[{text.strip() or '()'}]"):
        with contextlib.suppress(SyntaxError, ValueError, TypeError):
            match parse_python(code, "eval").body:
                case ast.Subscript(ast.Name("x"), key):
                    return tuple(map(value, key.elts if isinstance(key, ast.Tuple) else [key]))
    raise TensorlabError(f"Cannot read {text!r}. Write numbers or slices: 1, 0 or ::2.")


def _argument_text(argument: object) -> str:
    if not isinstance(argument, slice):
        return "..." if argument is ... else str(argument)
    parts = ("" if n is None else str(n) for n in (argument.start, argument.stop, argument.step))
    return ":".join(parts).removesuffix(":")
