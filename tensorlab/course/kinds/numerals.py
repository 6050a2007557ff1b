"""Numbers as people type them: `48`, `2*3*4`, `1,024`, `2^10`, `1/16`, `[[1 2] [3 4]]`."""

import ast
import operator
import re
import warnings
from collections.abc import Callable
from fractions import Fraction

from tensorlab.common.errors import TensorlabError
from tensorlab.common.syntax import parse_python
from tensorlab.notation.shapes import parse_shape
from tensorlab.notation.text import clean

Numbers = Fraction | tuple["Numbers", ...]

MOST_BITS = 1000  # of a power
_OPERATORS: dict[type, Callable[..., Fraction | int]] = {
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
)
_POWERS = {r"(?<=\d)k| ?thousand": 3, r"(?<=\d)M| ?million": 6, " ?billion": 9}
_LABEL = re.compile(r"([^\W\d]\w*) ?[=:] ?|([^\W\d]\w+) (?=-?\d)")  # i=7, or row 7
# Words after a number that would change it, and so cannot be passed over. They lack any final s.
_MEMORY = {"bit", "byte"}
_SCALE = re.compile(
    r"([kmgt]|kilo|mega|giga|tera)(i?b|bit|byte|flop)?|hundred|trillion|dozen|percent"
    r"|squared|cubed|half|halve|third|quarter|point|plu|minu|or|not"
)


def read_number(text: str, unit: str = "") -> Fraction:
    text = _bare(text, unit)
    text = re.sub(
        r"(?<![\d.,])[1-9]\d{0,2}([, ]\d{3})+\b", lambda x: re.sub("[, ]", "", x[0]), text
    )
    if not isinstance(number := _evaluated(text), Fraction):
        raise TensorlabError("Give one number. A decimal point is a dot, as in 0.5.")
    return number


def read_numbers(text: str, unit: str = "", task: str = "") -> Numbers:
    """A list, or a list of lists: with commas, as NumPy prints it, as a cell, or with names."""
    text = _bare(_unlabelled(clean(text), task), unit)
    if cell := re.fullmatch(r"[^\W\d]\w* ?(\[.*\])", text):
        text = cell[1].replace("][", ",")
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


def _unlabelled(text: str, task: str) -> str:
    """`k=44, i=7` is `[7, 44]` if the task has `[i, k]`. Otherwise the order is as typed."""
    inside = text[1:-1] if text[:1] + text[-1:] in ("()", "[]") else text
    items = re.split(r" ?[,;] ?| and |(?<=\d) (?=[^\W\d]\w* ?=)", inside)
    labels = [found for item in items if (found := _LABEL.match(item))]
    values = {found[1] or found[2]: found.string[found.end() :] for found in labels}
    if len(values) != len(items) or len(items) == 1:
        return text
    lists = (re.findall(r"\w+", names) for names in re.findall(r"\w+(?:, ?\w+)+", task))
    order = next((names for names in lists if sorted(names) == sorted(values)), list(values))
    return f"[{', '.join(values[name] for name in order)}]"


def _bare(text: str, unit: str = "") -> str:
    """Without the `y.shape =` before it, or what it counts and the full stop after it."""
    name = r"^[(\[]?[^\W\d][\w., \[\])]*[=:] ?"
    text = re.sub(rf"{name}|(?<=[\w)\]])\.$", "", clean(text))
    if unit == "bytes":
        text = re.sub(r"(?<=\d) ?([kKMG])(i?)B\b", _in_bytes, text)
    for word, power in _POWERS.items():
        text = re.sub(rf"(?:{word})\b", f"*10**{power}", text)
    if unit:
        text = re.sub(rf"(?i)(?<![a-z]) ?{re.escape(unit.removesuffix('s'))}s?$", "", text)
    if not (after := re.search(r"(?<=[\d.)\]])(?: [^\W\d]+)+$", text)):
        return text
    words, ours = (
        {word.removesuffix("s") for word in re.sub(r"\bB\b", "byte", said).lower().split()}
        for said in (after[0], unit)
    )
    other_memory = (words | ours) & _MEMORY and ours and not words & ours
    if other_memory or any(map(_SCALE.fullmatch, words - ours)):
        raise TensorlabError(f"That is not a number of {unit}." if unit else "Use digits alone.")
    return text[: after.start()]


def _in_bytes(size: re.Match[str]) -> str:
    """`MB` is `*1000**2`, and `MiB` is `*1024**2`."""
    return f"*{1024 if size[2] else 1000}**{' KMG'.index(size[1].upper())}"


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
            return Fraction(_OPERATORS[type(sign)](_number(operand)))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return Fraction(_OPERATORS[type(sign)](_number(left), _number(right)))
        case ast.BinOp(left, ast.Pow(), right):
            base, power = _number(left), _number(right)
            bits = (base.numerator * base.denominator).bit_length()
            if power.denominator == 1 and abs(power) * bits <= MOST_BITS:
                return base ** int(power)
    raise ValueError("not arithmetic")
