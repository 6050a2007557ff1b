"""Write the reference of `tl.ops`: python -m tensorlab.tensor.reference docs/operators.md"""

import inspect
import sys
from collections.abc import Callable
from pathlib import Path

from tensorlab.ir.operators import OPERATORS
from tensorlab.tensor.namespace import FAMILIES

INTRODUCTION = """\
# Operators

Every function of `tl.ops`. Each takes Tensors, arrays, lists or numbers, and gives a Tensor. Where
NumPy has the name, it has NumPy's meaning. [Tensors](tensors.md) covers views, gradients, shapes
and speed. This page is generated from the code:

    python -m tensorlab.tensor.reference docs/operators.md
"""
NOTES = {
    "Elementwise": """\
Operands broadcast. The gradient is given for each argument in turn: `r` is the result and `g` its
cotangent. For complex numbers, the arguments and `r` stand for their conjugates there.

Operators that need an order, such as `maximum`, `less`, `relu` and `floor`, refuse complex numbers,
and so do `hypot`, `arctan2`, `erf` and `dawsn`. Those that need a sign, such as `subtract`, `abs`
and `power`, refuse bool.""",
    "Reductions": """\
`mean`, `l2norm`, `clip_by_norm`, `softmax` and `log_softmax` take integers as float64, and compute
float16 in float32. If a sum on the way overflows, or its squares underflow, it is taken again of
scaled cells. So `l2norm([3e200, 4e200])` is 5e200, and its gradient is [0.6, 0.8].""",
    "Windows": """\
Data is (N, spatial..., C) and a kernel is (window..., Cin, Cout). `stride`, `dilation`, `window`
and `size` are one number, or one for each spatial axis. With size n, stride s and span
k = dilation·(window − 1) + 1:

| Size of the result | `"same"` | `"valid"` |
|---|---|---|
| Convolution and pooling | ceil(n/s), with the smaller half of the padding in front | ceil((n − k + 1)/s); k > n is an error |
| Transposed convolution | n·s, cut from the middle | n·s + max(k − s, 0) |""",  # noqa: E501
}
ORDER = (
    "Elementwise",
    "Reductions",
    "Products",
    "BLAS forms",
    "Windows",
    "Views",
    "Picking cells",
    "Joining and repeating",
    "Making and moving",
    "Not nests",
)


def reference() -> str:
    parts = [INTRODUCTION]
    for family in sorted(FAMILIES, key=ORDER.index):
        parts += [f"## {family}\n", *([f"{NOTES[family]}\n"] if family in NOTES else [])]
        heads = ["Call", "Result", *["Gradient"] * (family == "Elementwise")]
        rows = [
            [f"`{name}{_signature(function)}`", inspect.getdoc(function) or "", _gradient(name)]
            for name, function in FAMILIES[family].items()
        ]
        lines = (heads, ["---"] * len(heads), *(row[: len(heads)] for row in rows))
        parts.append("".join(f"| {' | '.join(cells)} |\n" for cells in lines))
    return "\n".join(parts)


def _signature(function: Callable[..., object]) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = inspect.Signature([x.replace(annotation=x.empty) for x in parameters])
    return str(bare).replace(", /", "").replace("<class 'float'>", "float")


def _gradient(name: str) -> str:
    if name not in OPERATORS:
        return "by the chain rule"
    row = OPERATORS[name]
    text = ", ".join(f"`{x}`" if x else "0" for x in row.derivatives) or "0"
    return text + "".join(f"; if complex, `{x}`" for x in row.complex_derivatives)


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(reference(), encoding="utf-8")
