"""What NumPy and PyTorch each call the same thing, and scalar expressions on whole arrays."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tensorlab.ir.expression import Const, Expr, Op, dtype_of
from tensorlab.ir.operators import CASTS

# Names that the code itself uses.
RESERVED = (
    *("np", "torch", "scipy", "sliding_window_view"),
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
)


# Whatever is in none of these tables is a function of both libraries, under its own name.
_INFIX = {
    **{"add": "+", "multiply": "*", "subtract": "-", "divide": "/", "power": "**"},
    **{"equal": "==", "not_equal": "!="},
    **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="},
}
_IN_BOTH = {
    "conj": "{0}.conj()",
    "real": "{0}.real",
    "negative": "(-{0})",
    "fma": "({0} * {1} + {2})",
    "beats_max": "(({0} > {1}) | (({0} != {0}) & ({1} == {1})))",
    "beats_min": "(({0} < {1}) | (({0} != {0}) & ({1} == {1})))",
}
_IN_ONE = {
    ("np", "relu"): "np.maximum({0}, 0)",
    ("np", "sigmoid"): "(1 / (1 + np.exp(-{0})))",
    ("np", "erf"): "scipy.special.erf({0})",
    ("np", "dawsn"): "scipy.special.dawsn({0})",
    ("torch", "dawsn"): "torch.as_tensor(scipy.special.dawsn({0}.numpy()))",
    ("torch", "rint"): "torch.round({0})",
    **{("torch", name): f"{{0}}.to(torch.{name})" for name in CASTS},
}


def array_code(
    expr: Expr, library: Library, leaf: Callable[[Expr], str], atom: bool = False
) -> str:
    """`leaf` writes what is neither an operator nor a constant, with any parentheses it needs."""
    if isinstance(expr, Const):
        text = repr(expr.value).replace("inf", "np.inf").replace("nan", "np.nan")
        text = text.replace("np.", f"{library.module}.")
        return f"({text})" if atom and text.startswith("-") else text
    if not isinstance(expr, Op):
        return leaf(expr)
    name, template = expr.name, _IN_ONE.get((library.module, expr.name), _IN_BOTH.get(expr.name))
    args = [array_code(x, library, leaf, atom=bool(template) or name in _INFIX) for x in expr.args]
    constant = [isinstance(arg, Const) for arg in expr.args]
    takes_numbers = (name in _INFIX and not all(constant)) or (
        name == "where" and sum(constant) < 2
    )
    if library is TORCH and not takes_numbers:
        for position, arg in enumerate(expr.args):
            if constant[position]:
                dtype = library.dtype(dtype_of(arg))
                args[position] = f"torch.tensor({args[position]}, dtype={dtype})"
    if name == "where" and dtype_of(expr.args[0]).kind != "b":
        args[0] = f"({args[0]}) != 0"
    if name in _INFIX:
        text = f" {_INFIX[name]} ".join(args)
        return f"({text})" if atom else text
    return template.format(*args) if template else f"{library.module}.{name}({', '.join(args)})"
