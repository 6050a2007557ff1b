"""What the golden files hold: generated code and every kind of display, through public names.

`python -m tests.golden.outputs FOLDER` writes them. It is a process of its own, which poses as one
fixed machine, since tuned code is cached.
"""

import ast
import json
import pprint
import re
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np

import tensorlab as tl
from tests.golden.machine import pose_as_one_machine


def like(*shape, dtype="float32"):
    """Dense, and never written to, so it takes no memory."""
    return np.zeros(shape, dtype)


def product():
    return tl.explain("ij,jk->ik", (2, 3), (3, 2))


def window():
    return tl.explain("y[o] = x[2*o+k] * w[k]", (7,), (3,))


def chain():
    return tl.explain("ij,jk,k->i", (4, 5), (5, 6), (6,))


ATTENTION = (
    "S[q,k] = Q[q,d] * K[k,d] / sqrt(size(d)); "
    "P[q,k] = softmax[k](where(k <= q, S[q,k], -inf)); O[q,e] = P[q,k] * V[k,e]"
)


def attention():
    return tl.explain(ATTENTION, (4, 3), (4, 3), (4, 2))


def small_program():
    return tl.explain("# Shares\ny[i] = where(i > 0, x[i], 0)\nz = y[i] / 2", np.array([1.0, 3.0]))


def receptive_field():
    ring = np.hypot(*np.mgrid[-9:10, -9:10]).round() == 6
    text = "Y[i,j] = X[i+p,j+q] * W[p,q]; Z[i,j] = max[u,v](Y[2*i+u,2*j+v]) for u < 2, v < 2"
    return tl.explain(text, ring * 1.0, np.ones((4, 4)))


def fixed_product():
    a = tl.fixed.quantize([[1.3, -2.6, 0.4], [5.1, 7.5, -3.0]], tl.fixed.Format(8, 4))
    w = tl.fixed.quantize([0.9, 0.7, -0.3], tl.fixed.WEIGHTS)
    narrow = tl.fixed.Format(14, 8)
    return tl.explain(tl.fixed.einsum("ij,j->i", a, w, result=a.format, accumulator=narrow))


def rounding():
    return tl.explain(tl.fixed.quantize([0.3, -9.0, 7.97], tl.fixed.Format(8, 4, "wrap")))


def graph():
    x = tl.tensor(np.arange(6.0).reshape(2, 3), name="x")
    w = tl.tensor(np.array([1.0, -2.0, 1.0]), requires_grad=True, name="w")
    y = tl.einsum("bi,i->b", x, w)
    return tl.explain(tl.einsum("b,b->", y, y))


def strides():
    return tl.strides(np.arange(12, dtype=np.int64).reshape(3, 4))[::-1, 1::2].T


KERNELS = {
    "packed-product": lambda: tl.explain("ij,jk->ik", like(500, 300), like(300, 700)),
    "long-sum-product": lambda: tl.explain("ji,jk->ik", like(40_000, 48), like(40_000, 32)),
    "small-batches": lambda: tl.explain("bij,bjk->bik", like(9000, 3, 3), like(9000, 3, 3)),
    "transpose": lambda: tl.explain("ij->ji", like(600, 500), order="C"),
    "row-maxima": lambda: tl.explain("ij->i", like(300, 1000, dtype="int32"), reduce="max"),
    "long-dot": lambda: tl.explain("i,i->", like(4_000_000), like(4_000_000)),
    "padded-window": lambda: tl.explain("2*o=+k; k => o", like(200_000), like(5)),
    "scatter": lambda: tl.explain("i,k->2*i+k", like(41), like(5)),
    "diagonal": lambda: tl.explain("i->ii", like(7, dtype="complex64")),
    "mixed-and-strided": lambda: tl.explain(
        "ij,j->i", like(200, 600, dtype="float16")[::-1, ::2], like(300, dtype="int8")
    ),
    "pairwise-steps": chain,
    "gradient-of-max": lambda: tl.explain("ij->i", like(4, 5), reduce="max").grad(),
    "fixed-point": fixed_product,
}
SCREENS = {
    "product": [
        "ij,jk->ik 2x3 3x4",
        *("sizes", "cell 1 2", "step 2", "memory", "grad", "grad B", "words", "threads"),
    ],
    "window": ["2*o=+k; k => o 8 3", "grad A"],
    "chain": ["ij,jk,k->i 40x50 50x60 60", "cost"],
    "program": [ATTENTION, "cell P 1 0", "grad", "cost", "tile P 2 0"],
    "warning-and-error": ["ij,jk->ik 2x1 3x4", "ij,jk->ik 2x3 4x3"],  # an error ends a script
}


def code(explain):
    explanation = explain()
    parts = (f"#### {name}\n{explanation.code(name)}" for name in ("python", "cpu", "cuda"))
    return "\n\n".join(parts)


def cuda_ladder():
    explanation = tl.explain("ij,jk->ik", like(100, 70), like(70, 90))
    rungs = "cell", "coalesced", "shared", "registers"
    return "\n\n".join(f"#### {rung}\n{explanation.code('cuda', rung)}" for rung in rungs)


def screens(lines):
    """What the REPL shows for each line, after the line itself."""
    script = "".join(f"print({'tl> ' + line!r})\n{line}\n" for line in lines)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    command = [sys.executable, "-u", "-m", "tests.golden.machine"]
    return subprocess.run(command, input=script, encoding="utf-8", **pipes).stdout


def text(make):
    return repr(make())


def page(make):
    """The HTML that shows without scripts, and the data that the scripts get. Not their code."""
    html = make().to_html()
    static = re.sub(r'(?s)<(script|style)\b.*?</\1>| data-tensorlab="\w+"', "", html)
    quoted = re.findall(r"JSON\.parse\(('(?:[^'\\]|\\.)*')\)", html)
    assert bool(quoted) == ("<script" in html), (
        "The page has scripts, and their data was not found."
    )
    data = [
        json.loads(ast.literal_eval(x), parse_float=lambda n: round(float(n), 6)) for x in quoted
    ]
    blocks = re.sub(r"(?=<(div|p|tr|pre|table|svg|details)\b)", "\n", static)
    return f"{blocks}\n#### data\n{pprint.pformat(data, width=160, compact=True)}"


def figure(make, kind):
    """Its size, and each text with its place and size, all in points."""
    from matplotlib.text import Text

    drawn = make().figure(kind)
    width, height = drawn.get_size_inches() * 72
    lines = [f"{width:.1f} by {height:.1f}"]
    for label in (x for axes in drawn.axes for x in axes.get_children() if isinstance(x, Text)):
        if label.get_text():
            x, y = label.get_transform().transform(label.get_position()) * 72 / drawn.dpi
            lines.append(f"{x:7.1f} {height - y:7.1f} {label.get_size():5.1f}  {label.get_text()}")
    return "\n".join(lines)


VIEWS = {"fixed-point": fixed_product, "rounding": rounding, "graph": graph, "strides": strides}
FIGURES = {"cells": product, "memory": product, "gradient": window, "diagram": chain}
OUTPUTS = {
    **{f"code/{name}": partial(code, make) for name, make in KERNELS.items()},
    "code/cuda-ladder": cuda_ladder,
    **{f"terminal/{name}": partial(screens, lines) for name, lines in SCREENS.items()},
    **{f"terminal/{name}": partial(text, make) for name, make in VIEWS.items()},
    "terminal/heat-maps": partial(text, receptive_field),
    "figure/tile": partial(figure, attention, "tile"),
    "figure/program": partial(figure, attention, "cells"),
    **{
        f"page/{name}": partial(page, make) for name, make in VIEWS.items() if make != fixed_product
    },
    "page/product": partial(page, product),
    "page/program": partial(page, small_program),
    "page/window": partial(page, window),
    **{f"figure/{kind}": partial(figure, make, kind) for kind, make in FIGURES.items()},
}


if __name__ == "__main__":
    pose_as_one_machine()
    for name, output in OUTPUTS.items():
        path = Path(sys.argv[1], f"{name}.txt")
        path.parent.mkdir(exist_ok=True)
        lines = (line.rstrip() for line in output().splitlines())
        path.write_text("\n".join(lines) + "\n", encoding="utf-8")
