"""Every scalar operation has a sentence and LaTeX, and on floats array code."""

from dataclasses import replace

import numpy as np
import pytest
from matplotlib.mathtext import MathTextParser

import tensorlab as tl
from tensorlab.ir.expression import Const, Op, dtype_of
from tensorlab.ir.operators import OPERATORS
from tensorlab.ir.program import Program

IN_BODIES = {name: row for name, row in OPERATORS.items() if not name.startswith("beats")}
RNG = np.random.default_rng(0)
ARRAYS = [RNG.uniform(-2, 2, shape) for shape in ((3, 4), (4,), (3,))]


def applied(name, result, constant):
    """The operation on broadcast operands, of which the last can be a constant."""
    arity = OPERATORS[name].arity
    operation = tl.explain(f"ij,j,i->{result}", *ARRAYS).operation
    args = list(operation.nest.reads[:arity])
    if constant and arity > 1:
        args[-1] = Const(-2.0, np.dtype(float))
    body = Op(name, tuple(args))
    cell = operation.nest.result
    cell = replace(cell, buffer=replace(cell.buffer, dtype=dtype_of(body)))
    program = Program(operation.program.inputs, (replace(operation.nest, body=body, result=cell),))
    return tl.Explanation(replace(operation, program=program, binding=None))


@pytest.mark.parametrize("name", [name for name, row in IN_BODIES.items() if "f" in row.takes])
def test_it_agrees_with_the_loops(name, run, peer):
    if name in ("dawsn", "erf"):
        peer("scipy")
    for result, constant in ("ji", False), ("ij", True), ("iij", False), ("iij", True):
        explanation = applied(name, result, constant)
        np.testing.assert_allclose(run(explanation), explanation.run("python"), strict=True)


@pytest.mark.parametrize("name", IN_BODIES)
def test_it_can_be_read(name):
    explanation = applied(name, "ij", constant=True)
    MathTextParser("path").parse(f"${explanation.latex}$")
    assert "to get D[i,j]" in explanation.words
