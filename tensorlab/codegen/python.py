"""The python backend: the loops as a person would write them, run by the interpreter."""

import itertools
import platform
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tensorlab.codegen.job import Job
from tensorlab.codegen.source import (
    MAX_NESTED_LOOPS,
    Lines,
    PendingGuards,
    define,
    fold_into,
    guard_text,
    literal,
    state_of,
    store,
    type_name,
    with_safe_names,
)
from tensorlab.ir.dtypes import widest, working
from tensorlab.ir.expression import Access, Const, Expr, expr_text
from tensorlab.ir.nest import Loop, Nest
from tensorlab.transforms.gather import gather

RESERVED = ("einsum", "itertools", "object")


def status() -> tuple[bool, str]:
    return True, f"Python {platform.python_version()}"


def build(job: Job) -> Callable[..., Any]:
    job.require_host("python")
    loops = define(source(job), "einsum", itertools=itertools)
    dtypes = [buffer.dtype for buffer in job.program.inputs]

    def run(*arrays: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # integers wrap and floats overflow, as in compiled code
            return loops(*map(np.asarray, arrays, dtypes))

    return run


def source(job: Job) -> str:
    nests = (_runnable(nest, job.program.stages[:n]) for n, nest in enumerate(job.program.stages))
    program = with_safe_names(replace(job.program, stages=tuple(nests)), RESERVED)
    result, code = program.result, Lines()
    computed_as = widest if job.wide or job.accumulates else working
    code.open(f"def einsum({', '.join(buffer.name for buffer in program.inputs)})")
    for buffer in program.inputs:
        if (wide := computed_as(buffer.dtype)) != buffer.dtype:
            code.add(f"{buffer.name} = {buffer.name}.astype({type_name(wide)})  # for accuracy")
    made = set()
    for nest in program.stages:
        buffer = nest.result.buffer
        if len(program.stages) > 1:
            code.add(*[""] * (len(code.lines) > 1), f"# {nest}")
        if buffer not in made:
            order = ', order="F"' if buffer == result and job.order == "F" else ""
            wide = computed_as(buffer.dtype)
            dtype = "" if wide == np.float64 else f", {type_name(wide)}"
            code.add(f"{buffer.name} = np.zeros({buffer.shape}{dtype}{order})")
            made.add(buffer)
        with code.scope():
            _write_nest(code, nest)
    returned = (
        x.name if computed_as(x.dtype) == x.dtype else f"{x.name}.astype({type_name(x.dtype)})"
        for x in program.results
    )
    code.add(f"return {', '.join(returned)}")
    return str(code)


def _runnable(nest: Nest, earlier: Sequence[Nest]) -> Nest:
    """Only a sum can be taken into cells that start at zero. All else goes one cell at a time."""
    overwrites = not nest.accumulate and any(x.result.buffer == nest.result.buffer for x in earlier)
    if nest.reducer.name == "sum" and not overwrites:
        return nest
    nest = gather(nest)
    return replace(nest, loops=nest.kept + nest.summed)


def _write_nest(code: Lines, nest: Nest) -> None:
    cell, term = _leaf(nest.result), expr_text(nest.body, _leaf)
    guards = PendingGuards(nest)
    cell_by_cell = nest.one_to_one and nest.loops == nest.kept + nest.summed
    if nest.reducer.name == "sum" and not cell_by_cell:
        each_term = None if nest.reducer.rounds else nest.reducer.finish
        with code.scope():
            _open_loops(code, nest, nest.loops, guards)
            store(
                code,
                replace(nest, accumulate=True, reducer=replace(nest.reducer, finish=each_term)),
                cell,
                term,
            )
        if nest.reducer.finish is not each_term:  # only a whole total can be rounded
            code.open(_one_loop(nest.kept))
            code.open_if(guard_text(guard, nest) for guard in PendingGuards(nest).after(nest.kept))
            store(code, nest, cell, cell)
        return
    _open_loops(code, nest, nest.kept, guards)
    if nest.summed or not nest.reducer.scalar:
        state = state_of(nest, nest.dtype)
        code.add(*(f"{x} = {_leaf(y)}" for x, y in nest.reducer.start(nest.dtype).items()))
        with code.scope():
            _open_loops(code, nest, nest.summed, guards)
            fold_into(code, nest, state, lambda x: expr_text(x, _leaf))
        term = expr_text(nest.reducer.unfinished.value(state), _leaf)
    store(code, nest, cell, term)


def _open_loops(code: Lines, nest: Nest, loops: Sequence[Loop], guards: PendingGuards) -> None:
    if len(nest.loops) > MAX_NESTED_LOOPS and len(loops) > 1:
        code.open(_one_loop(loops))
    else:
        for loop in loops:
            code.open(f"for {loop.label} in range({loop.size})")
            code.open_if(guard_text(guard, nest) for guard in guards.after([loop]))
    code.open_if(guard_text(guard, nest) for guard in guards.after(loops))


def _one_loop(loops: Sequence[Loop]) -> str:
    labels = ", ".join(label for label, _ in loops)
    ranges = ", ".join(f"range({size})" for _, size in loops)
    return f"for {labels} in {ranges if len(loops) == 1 else f'itertools.product({ranges})'}"


def _leaf(leaf: Expr) -> str:
    if isinstance(leaf, Access):
        return f"{leaf.buffer.name}[{', '.join(map(str, leaf.axes)) or '()'}]"
    return literal(leaf.value) if isinstance(leaf, Const) else str(leaf)
