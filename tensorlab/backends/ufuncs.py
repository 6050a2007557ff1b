"""An elementwise nest that calls exp, tanh or their kin, run by NumPy on one block at a time.

A compiled loop calls the maths library once for each cell. NumPy has vector forms of those
functions, which are several times faster, and this path needs no compile either.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from tensorlab.backends.flat import flat_nests
from tensorlab.backends.host import Step, on_host
from tensorlab.backends.job import Job
from tensorlab.backends.source import Lines, define, safe_nest, typed
from tensorlab.backends.threads import THREADS_PAY_FROM, share
from tensorlab.core.expr import Access, Const, Expr, expr_text, leaves, operators_in
from tensorlab.core.index import Index
from tensorlab.core.operators import OPERATORS
from tensorlab.core.tiling import ceil_div

BLOCK = 1 << 16  # cells; the temporaries stay in the second-level cache
CELL_CYCLES = 2  # for each operator, at the least
RESERVED = ("kernel", "first", "last", "block", "cells", "slice")


def applies(job: Job) -> bool:
    nest, *others = job.program.nests
    operators = [OPERATORS[name] for name in operators_in(nest.body)]
    if others or not any(operator.library for operator in operators) or nest.dtype.kind not in "fc":
        return False
    on_arrays = not any(x.scalar_only for x in operators) and not (nest.finish or nest.guards)
    counts = any(isinstance(leaf, Index) for leaf in leaves(nest.body))
    if not on_arrays or counts or nest.summed or not nest.covers_result:
        return False
    if any(buffer.dtype == np.float16 for buffer in nest.buffers):  # it computes in float32
        return False
    (flat,) = flat_nests(job)
    in_step = all(read.axes in (flat.result.axes, (Index(),)) for read in flat.reads)
    return len(flat.loops) == 1 and in_step


def source(job: Job) -> str:
    nest = safe_nest(flat_nests(job)[0], RESERVED)
    text, result, code = expr_text(nest.body, _leaf), _leaf(nest.result), Lines()
    code.add("# Not compiled: this calls NumPy's own ufuncs, which use vector instructions.")
    code.open(f"def kernel({', '.join(buffer.name for buffer in nest.buffers)}, first, last)")
    name, *inner = operators_in(nest.body)
    if not inner and isinstance(getattr(np, name, None), np.ufunc):
        code.add(f"cells = slice(first * {BLOCK}, last * {BLOCK})")
        code.add(f"np.{name}({', '.join(map(_leaf, leaves(nest.body)))}, out={result})")
    else:
        code.open("for block in range(first, last)")
        code.add(f"cells = slice(block * {BLOCK}, (block + 1) * {BLOCK})", f"{result} = {text}")
    return str(code)


def build(job: Job) -> Callable[..., Any]:
    (nest,) = flat_nests(job)
    kernel = np.errstate(all="ignore")(define(source(job), "kernel"))
    blocks = ceil_div(nest.terms, BLOCK)
    cycles = nest.terms * CELL_CYCLES * len(list(operators_in(nest.body)))

    def launch(*buffers: np.ndarray) -> None:
        if cycles < THREADS_PAY_FROM:
            kernel(*buffers, 0, blocks)
        else:
            share(lambda first, last: kernel(*buffers, first, last), blocks, cycles)

    return on_host(job, [Step(launch, nest.buffers)])


def _leaf(leaf: Expr) -> str:
    if isinstance(leaf, Const):
        return typed(leaf.value, leaf.dtype)
    assert isinstance(leaf, Access)
    return f"{leaf.buffer.name}[{'cells' if leaf.labels else 0}]"
