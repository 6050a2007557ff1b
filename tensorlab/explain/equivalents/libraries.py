"""What NumPy and PyTorch each call the same thing, and scalar expressions on whole arrays."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from tensorlab.ir.expression import Const, Expr, Op, dtype_of
from tensorlab.ir.index import Index
from tensorlab.ir.operators import CASTS

# Names that the code itself uses.
RESERVED = (
    *("np", "torch", "scipy", "math", "sliding_window_view"),
    *("cell", "total", "term", "inside", "best", "wins"),
)


@dataclass(frozen=True)
class Library:
    """Apart from the first five, the fields are format strings."""

    module: str
    axis: str  # the keyword of a reduction
    axes: str  # the keyword of tensordot
    permute: str
    special: str  # the module that has logsumexp
    convert: str
    extreme: str  # the method for a max or a min
    points: str
    copy: str  # into dense memory of its own
    add_at: str  # of a tensor, a tuple of positions and values

    def dtype(self, dtype: np.dtype) -> str:
        return "object" if dtype.kind == "O" else f"{self.module}.{dtype.name}"

    def cast(self, code: str, dtype: np.dtype) -> str:
        return self.convert.format(code, self.dtype(dtype))


NUMPY = Library(
    module="np",
    axis="axis",
    axes="axes",
    permute="transpose",
    special="scipy.special",
    convert="{}.astype({})",
    extreme="{}",
    points="np.indices({shape}).reshape({loops}, {terms})",
    copy='np.array({}, order="C")',
    add_at="np.add.at({}, {}, {})",
)
TORCH = Library(
    module="torch",
    axis="dim",
    axes="dims",
    permute="permute",
    special="torch",
    convert="{}.to({})",
    extreme="a{}",
    points="torch.ones({shape}).nonzero().T",
    copy="{}.contiguous().clone()",
    add_at="{}.index_put_({}, {}, accumulate=True)",
)


# Whatever is in none of these tables is a function of both libraries, under its own name.
COMPARISON, LOGIC, SUM, PRODUCT, SIGN, POWER, ATOM = range(7)  # how tightly each binds
_INFIX = {
    **{"add": ("+", SUM), "subtract": ("-", SUM), "power": ("**", POWER)},
    **{"multiply": ("*", PRODUCT), "divide": ("/", PRODUCT)},
    **{"equal": ("==", COMPARISON), "not_equal": ("!=", COMPARISON)},
    **{"less": ("<", COMPARISON), "less_equal": ("<=", COMPARISON)},
    **{"greater": (">", COMPARISON), "greater_equal": (">=", COMPARISON)},
}
_ON_TRUTH = {"add": ("|", LOGIC), "multiply": ("&", LOGIC)}
_ON_POSITIONS = {"floor_divide": ("//", PRODUCT), "remainder": ("%", PRODUCT)}
_OF_MATH = r"\b(?:sqrt|exp|log|log2|log10|sin|cos|pi)\b"
_IN_BOTH = {
    "conj": "{0}.conj()",
    "real": "{0}.real",
    "fma": "({0} * {1} + {2})",
    "beats_max": "(({0} > {1}) | (({0} != {0}) & ({1} == {1})))",
    "beats_min": "(({0} < {1}) | (({0} != {0}) & ({1} == {1})))",
}
_IN_ONE = {
    ("np", "detach"): "{0}",
    ("torch", "detach"): "{0}.detach()",
    ("np", "relu"): "np.maximum({0}, 0)",
    ("np", "sigmoid"): "(1 / (1 + np.exp(-{0})))",
    ("np", "erf"): "scipy.special.erf({0})",
    ("np", "dawsn"): "scipy.special.dawsn({0})",
    ("torch", "dawsn"): "torch.as_tensor(scipy.special.dawsn({0}.numpy()))",
    ("torch", "rint"): "torch.round({0})",
}


def array_code(
    expr: Expr, library: Library, leaf: Callable[[Expr], str], atom: bool = False
) -> str:
    """`leaf` writes what is neither an operator nor a constant, with any parentheses it needs."""
    return _within(ATOM if atom else COMPARISON, *_code(expr, library, leaf))


def _within(least: int, text: str, level: int) -> str:
    return f"({text})" if level < least else text if least > COMPARISON else _bare(text)


def _bare(text: str) -> str:
    """Without the parentheses, if one pair holds all of it."""
    depths = list(accumulate((x == "(") - (x == ")") for x in text))
    return text[1:-1] if text.startswith("(") and 0 not in depths[:-1] else text


def _code(expr: Expr, library: Library, leaf: Callable[[Expr], str]) -> tuple[str, int]:
    if isinstance(expr, Const):
        text = _written(expr) or re.sub(r"\b(?=inf|nan)", f"{library.module}.", repr(expr.value))
        return text, SIGN if text.startswith("-") else ATOM
    if not isinstance(expr, Op):
        return leaf(expr), ATOM
    name, args = expr.name, [_code(arg, library, leaf) for arg in expr.args]
    constant, truth = [isinstance(x, Const) for x in expr.args], dtype_of(expr.args[-1]).kind == "b"
    positions = isinstance(expr.args[0], Index)
    infix = (_INFIX | (_ON_TRUTH if truth else _ON_POSITIONS if positions else {})).get(name)
    # Python's numbers take the dtype of an array beside them, and PyTorch's functions take none.
    beside = not all(constant[name == "where" :]) and (infix or name == "where" or library is NUMPY)
    for position, arg in enumerate(expr.args):
        if constant[position] and not beside:
            dtype = library.dtype(dtype_of(arg))
            args[position] = f"{library.module}.asarray({args[position][0]}, dtype={dtype})", ATOM
    atoms, plain = ([_within(least, *arg) for arg in args] for least in (ATOM, COMPARISON))
    if name == "equal" and truth and expr.args[1] == Const(False, np.dtype(bool)):
        return f"~{atoms[0]}", SIGN
    if infix:
        sign, level = infix
        first = _within(level + (level not in (SUM, PRODUCT)), *args[0])
        return f" {sign} ".join([first, *(_within(level + 1, *x) for x in args[1:])]), level
    if name == "negative":
        return f"-{_within(POWER, *args[0])}", SIGN
    if name in CASTS:
        return library.cast(atoms[0], np.dtype(name)), ATOM
    if name == "where" and dtype_of(expr.args[0]).kind != "b":
        plain[0] = f"{atoms[0]} != 0"
    if template := _IN_ONE.get((library.module, name), _IN_BOTH.get(name)):
        return template.format(*(plain if re.match(r"[\w.]+\(\{0}[,)]", template) else atoms)), ATOM
    return f"{library.module}.{name}({', '.join(plain)})", ATOM


def _written(constant: Const) -> str | None:
    """`sqrt(size(d))` as `math.sqrt(64)`, if it holds nothing but arithmetic."""
    if constant.written is None or not np.isfinite(constant.value):
        return None
    text, sizes = constant.written.text, dict(constant.written.sizes)
    text = re.sub(r"size\(([^)]+)\)", lambda x: str(sizes.get(x[1], x[0])), text)
    rest = re.sub(rf"{_OF_MATH}|\b(?:0|[1-9][0-9]*)(?:\.[0-9]*)?(?:e-?[0-9]+)?\b", "", text)
    return None if rest.strip("+-*/%() ") else re.sub(_OF_MATH, r"math.\g<0>", text)
