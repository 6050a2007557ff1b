"""Functions that NumPy and PyTorch both have, and that are a few primitives each."""

import math
from collections.abc import Callable, Sequence

from tensorlab.lift.primitives import elementwise as op
from tensorlab.lift.primitives import reduce
from tensorlab.lift.terms import BOOL, Array
from tensorlab.lift.views import cast, expand


def truncated(x: Array) -> Array:
    if x.dtype.kind != "f":
        return x
    return op("where", op("less", x, 0), op("ceil", x), op("floor", x))


def _log1p(x: Array) -> Array:
    """Kahan's formula, which keeps the digits of a small x."""
    near = op("multiply", op("arctanh", op("divide", x, op("add", x, 2))), 2)
    return op("where", op("less", op("abs", x), 0.5), near, op("log", op("add", x, 1)))


def rounded(x: Array, decimals: int = 0) -> Array:
    if x.dtype.kind in "iu" and decimals >= 0:
        return x
    scale = 10.0**decimals
    return cast(op("divide", op("rint", op("multiply", x, scale)), scale), x.dtype)


def fmod(x: Array, y: Array) -> Array:
    """The remainder that has the sign of x."""
    size = op("abs", y)
    below = op("negative", op("remainder", op("negative", x), size))
    return op("where", op("less", x, 0), below, op("remainder", x, size))


def imaginary(z: Array) -> Array:
    return op("real", op("multiply", z, -1j))


def variance(array: Array, axes: Sequence[int], lost: float = 0) -> tuple[Array, Array, Array]:
    """The mean, the array less that, and the variance, which all keep their axes."""
    mean = reduce("mean", array, axes, keepdims=True)
    centred, number = op("subtract", array, mean), math.prod(array.shape[n] for n in axes)
    centred.role = "centred"
    squares = op("power", op("abs", centred) if array.dtype.kind == "c" else centred, 2)
    spread = reduce("sum" if lost else "mean", squares, axes, keepdims=True)
    spread = op("divide", spread, max(number - lost, 0)) if lost else spread
    spread.role = "variance"
    return mean, centred, spread


def norm(array: Array, order: float, axes: Sequence[int], keepdims: bool = False) -> Array:
    size = array if order == 2 and array.dtype.kind != "c" else op("abs", array)
    if order == 0:
        return cast(reduce("sum", cast(size, BOOL), axes, keepdims), size.dtype)
    if math.isinf(order):
        return reduce("max" if order > 0 else "min", size, axes, keepdims)
    total = reduce("sum", op("power", size, order), axes, keepdims)
    made = op("sqrt", total) if order == 2 else op("power", total, 1 / order)
    made.role = "norm"
    return made


def distances(x: Array, y: Array, order: float) -> Array:
    """From each row of the one to each row of the other."""
    return norm(op("subtract", expand(x, -2), expand(y, -3)), order, [-1])


# Each of these gives the dtype that it takes.
FORMULAS: dict[str, Callable[[Array], Array]] = {
    "reciprocal": lambda x: op("divide", 1, x),
    "exp2": lambda x: op("power", 2.0, x),
    "expm1": lambda x: op("multiply", op("tanh", op("divide", x, 2)), op("add", op("exp", x), 1)),
    "log1p": _log1p,
    "trunc": truncated,
}
TESTS: dict[str, Callable[[Array], Array]] = {
    "isnan": lambda x: op("not_equal", x, x),
    "isinf": lambda x: op("equal", op("abs", x), math.inf),
}
