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
    guard_text,
    literal,
    reduce_into,
    start_value,
    store,
    type_name,
    with_safe_names,
)
from tensorlab.ir.dtypes import widest, working
from tensorlab.ir.expression import Access, Const, Expr, expr_text
from tensorlab.ir.nest import Loop, Nest
from tensorlab.ir.program import Program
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
    # A max cannot be taken into cells that start at zero, so it visits one cell at a time.
    nests = (nest if nest.reduce == "sum" else gather(nest) for nest in job.program.stages)
    program = with_safe_names(Program(job.program.inputs, tuple(nests)), RESERVED)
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
    widened = computed_as(result.dtype) != result.dtype
    narrow = f".astype({type_name(result.dtype)})" if widened else ""
    code.add(f"return {result.name}{narrow}")
    return str(code)


def _write_nest(code: Lines, nest: Nest) -> None:
    cell, term = _leaf(nest.result), expr_text(nest.body, _leaf)
    guards = PendingGuards(nest)
    cell_by_cell = nest.one_to_one and nest.loops == nest.kept + nest.summed
    if nest.reduce == "sum" and not cell_by_cell:
        each_term = None if nest.rounds else nest.finish
        with code.scope():
            _open_loops(code, nest, nest.loops, guards)
            store(code, replace(nest, accumulate=True, finish=each_term), cell, term)
        if nest.finish is not each_term:  # only a whole total can be rounded
            code.open(_one_loop(nest.kept))
            code.open_if(guard_text(guard, nest) for guard in PendingGuards(nest).after(nest.kept))
            store(code, nest, cell, cell)
        return
    _open_loops(code, nest, nest.kept, guards)
    if nest.summed:
        code.add(f"total = {literal(start_value(nest))}")
        with code.scope():
            _open_loops(code, nest, nest.summed, guards)
            reduce_into(code, nest, "total", term)
    store(code, nest, cell, "total" if nest.summed else term)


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
