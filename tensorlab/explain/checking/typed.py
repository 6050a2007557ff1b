"""Numbers as people type them: `48`, `2*3*4`, `1,024`, `2^10`, `1/16`, `[[1 2] [3 4]]`."""

import ast
import operator
import re
import warnings
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from tensorlab.core.errors import TensorlabError
from tensorlab.core.syntax import parse_python
from tensorlab.notation.shapes import parse_shape
from tensorlab.notation.text import clean

Numbers = Fraction | tuple["Numbers", ...]

MOST_BITS = 1000  # of a power
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.UAdd: operator.pos,
    ast.USub: operator.neg,
}
_REWRITES = (
    (r"(?:np\.|numpy\.|torch\.)?(?:array|tensor|Size)(?=\()", ""),
    (r"(?<=[\d)]) ?[xX] ?(?=[\d(])", "*"),
    (r"\^", "**"),
    (r" ?million\b", "*10**6"),
    (r" ?billion\b", "*10**9"),
)


def read_number(text: str, unit: str = "") -> Fraction:
    text = _bare(text)
    if unit:
        text = re.sub(rf"(?i) ?{re.escape(unit.removesuffix('s'))}s?$", "", text)
    text = re.sub(
        r"(?<![\d.,])[1-9]\d{0,2}([, ]\d{3})+\b", lambda x: re.sub("[, ]", "", x[0]), text
    )
    if not isinstance(number := _evaluated(text), Fraction):
        raise TensorlabError("Give one number. A decimal point is a dot, as in 0.5.")
    return number


def read_numbers(text: str) -> Numbers:
    """A list, or a list of lists, with commas or as NumPy prints it."""
    text = _bare(text)
    if "," not in text:
        text = re.sub(r"(?<=[\d.\])]) (?=-?[\d.]|[\[(])", ",", text)
    return _evaluated(text)


def read_whole_numbers(text: str) -> tuple[int, ...]:
    """A shape, strides or a position. With no commas, `2x3` is two numbers and not a product."""
    try:
        return parse_shape(_bare(text))
    except TensorlabError:
        numbers = read_numbers(text)
    row = numbers if isinstance(numbers, tuple) else (numbers,)
    whole = tuple(int(x) for x in row if isinstance(x, Fraction) and x.denominator == 1)
    if len(whole) != len(row):
        raise TensorlabError("Give one whole number for each axis, as in (2, 3).")
    return whole


def _bare(text: str) -> str:
    """Without the `y.shape =` before it, or the full stop after it."""
    return re.sub(r"^[^\W\d][\w. ]*[=:] ?|(?<=[\w)\]])\.$", "", clean(text))


def _evaluated(text: str) -> Numbers:
    source = text
    for pattern, plain in _REWRITES:
        source = re.sub(pattern, plain, source)
    try:
        with warnings.catch_warnings(action="ignore"):
            return _value(parse_python(source, "eval").body)
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError, MemoryError):
        raise TensorlabError("That is not a number, or arithmetic on numbers.") from None


def _value(node: ast.expr) -> Numbers:
    if isinstance(node, ast.Tuple | ast.List):
        return tuple(map(_value, node.elts))
    return _number(node)


def _number(node: ast.expr) -> Fraction:
    match node:
        case ast.Constant(int() | float() as number):
            return Fraction(str(number))
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return _OPERATORS[type(sign)](_number(operand))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return Fraction(_OPERATORS[type(sign)](_number(left), _number(right)))
        case ast.BinOp(left, ast.Pow(), right):
            base, power = _number(left), _number(right)
            bits = (base.numerator * base.denominator).bit_length()
            if power.denominator == 1 and abs(power) * bits <= MOST_BITS:
                return base ** int(power)
    raise ValueError("not arithmetic")
