"""The python backend: the loops as a person would write them, run by the interpreter."""

import itertools
import platform
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tensorlab.codegen import loop_nests
from tensorlab.codegen.job import HostRun, Job
from tensorlab.codegen.printer import Printer
from tensorlab.codegen.source import Lines, define, type_name, with_safe_names
from tensorlab.codegen.statements import Block
from tensorlab.ir.dtypes import widest, working
from tensorlab.ir.expression import Access
from tensorlab.ir.nest import Lookup, Loops, Nest
from tensorlab.ir.positions import position, source_of
from tensorlab.transforms.gather import gather

RESERVED = ("einsum", "itertools", "object", "position")


def status() -> tuple[bool, str]:
    return True, f"Python {platform.python_version()}"


def build(job: Job) -> HostRun:
    job.require_host("python")
    loops = define(source(job), "einsum", itertools=itertools, position=position)
    dtypes = [buffer.dtype for buffer in job.program.inputs]

    def run(*arrays: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):  # integers wrap and floats overflow, as in compiled code
            return loops(*map(np.asarray, arrays, dtypes))

    return run


def source(job: Job) -> str:
    nests = (_runnable(*pair) for pair in job.program.with_earlier_writers())
    program = with_safe_names(replace(job.program, stages=tuple(nests)), RESERVED)
    result, code = program.result, Lines()
    computed_as = widest if job.wide or job.accumulates else working
    code.open(f"def einsum({', '.join(buffer.name for buffer in program.inputs)})")
    for buffer in program.inputs:
        if (wide := computed_as(buffer.dtype)) != buffer.dtype:
            code.add(f"{buffer.name} = {buffer.name}.astype({type_name(wide)})  # for accuracy")
    made = set()
    for nest, as_given in zip(program.stages, job.program.stages, strict=True):
        buffer = nest.result.buffer
        if len(program.stages) > 1:
            code.add(*[""] * (len(code.lines) > 1), f"# {nest}")
        if first := buffer not in made:
            order = ', order="F"' if buffer == result and job.order == "F" else ""
            wide = computed_as(buffer.dtype)
            dtype = "" if wide == np.float64 else f", {type_name(wide)}"
            code.add(f"{buffer.name} = np.zeros({buffer.shape}{dtype}{order})")
            made.add(buffer)
        printer = _PythonPrinter(nest, list(map(source_of, as_given.lookups)))
        printer.emit(_lowered(nest, first))
        code.add(*printer.lines)
    returned = (
        x.name if computed_as(x.dtype) == x.dtype else f"{x.name}.astype({type_name(x.dtype)})"
        for x in program.results
    )
    code.add(f"return {', '.join(returned)}")
    return str(code)


def _runnable(nest: Nest, earlier: Sequence[Nest]) -> Nest:
    """Only a sum can be taken into cells that start at zero. All else goes one cell at a time."""
    overwrites = not nest.accumulate and bool(earlier)
    if nest.reducer.name == "sum" and not overwrites:
        return nest
    return gather(nest).cell_by_cell()


def _lowered(nest: Nest, first: bool) -> Block:
    """The loops in the order in which they are written. With `first`, the result holds zeros."""
    reducer = nest.reducer
    if nest.scatters:
        block = loop_nests.in_place(nest, (), nest.loops)
    elif reducer.name != "sum" or (nest.one_to_one and nest.loops == nest.kept + nest.summed):
        block = loop_nests.over(nest, (), nest.kept, loop_nests.one_cell(nest, nest.dtype))
    else:
        term = reducer.value((nest.body,))  # the real part of a sum is the sum of the real parts
        adding = replace(nest, body=term, accumulate=nest.accumulate or first)
        block = loop_nests.in_place(adding, (), nest.loops)
    return loop_nests.at_point(nest, (), block)


class _PythonPrinter(Printer):
    compiled = False

    def __init__(self, nest: Nest, sources: Sequence[str]) -> None:
        super().__init__(nest)
        self.sources = dict(zip(nest.lookups, sources, strict=True))

    def cell(self, access: Access) -> str:
        return f"{access.buffer.name}[{', '.join(map(str, access.axes)) or '()'}]"

    def open_joined(self, loops: Loops) -> None:
        ranges = ", ".join(f"range({size})" for _, size in loops)
        self.open(f"for {', '.join(label for label, _ in loops)} in itertools.product({ranges})")

    def look_up(self, lookup: Lookup) -> None:
        value, (low, high) = self.text(lookup.value), lookup.bounds(self.nest.sizes)
        if self.nest.terms and (lookup.table or low < 0 or high >= lookup.size):
            value = f"position({value}, {lookup.size}, {self.sources[lookup]!r})"
        self.add(f"{lookup.label} = {value}")
