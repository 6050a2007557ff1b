"""The same operation in NumPy and in PyTorch, without einsum."""

from dataclasses import replace

import numpy as np

from tensorlab.call.operation import Operation
from tensorlab.codegen.source import with_safe_names
from tensorlab.common.phrases import is_number
from tensorlab.explain.equivalents.libraries import NUMPY, RESERVED, TORCH, Library, array_code
from tensorlab.explain.equivalents.scatter import scattered
from tensorlab.explain.equivalents.whole_arrays import whole_arrays
from tensorlab.ir.expression import Access, Const, Op
from tensorlab.ir.index import Index
from tensorlab.ir.nest import Nest
from tensorlab.ir.program import Program


def equivalents(operation: Operation) -> dict[str, str]:
    """Lines of Python, keyed by "numpy" and "torch", that assign the result to its name.

    They use the operands' names, and expect `np` or `torch` to be imported.
    """
    if operation.program.rounds:
        return dict.fromkeys(("numpy", "torch"), "# This library has no fixed-point rounding.")
    program = with_safe_names(operation.job.program, RESERVED)
    return {"numpy": _code(operation, program, NUMPY), "torch": _code(operation, program, TORCH)}


def _code(operation: Operation, program: Program, library: Library) -> str:
    converted = {
        buffer: replace(buffer, name=library.cast(buffer.name, buffer.dtype))
        for buffer, operand in zip(program.inputs, operation.operands, strict=True)
        if operand.dtype.name != buffer.dtype.name
    }
    for old, buffer, x in zip(
        operation.program.inputs, program.inputs, operation.operands, strict=True
    ):
        if is_number(old.name) and isinstance(x, np.ndarray) and not x.shape:
            value = array_code(Const(x.item(), x.dtype), library, str)
            number = f"{library.module}.asarray({value}, dtype={library.dtype(buffer.dtype)})"
            converted[buffer] = replace(buffer, name=number)
    nests = program.map_buffers(lambda buffer: converted.get(buffer, buffer)).stages
    whole = [_named(nest, library) or whole_arrays(nest, library) for nest in nests]
    # What whole arrays give may be a view, which a later nest must not scatter into.
    in_place = {nest.result.buffer for nest, code in zip(nests, whole, strict=True) if not code}
    lines, made = list[str](), set()
    for nest, code in zip(nests, whole, strict=True):
        buffer = nest.result.buffer
        lines += scattered(nest, library, buffer not in made) if buffer in in_place else code or []
        made.add(buffer)
    if any("scipy.special." in line for line in lines):
        lines.insert(0, "import scipy.special")
    if any("sliding_window_view(" in line for line in lines):
        lines.insert(0, "from numpy.lib.stride_tricks import sliding_window_view")
    return "\n".join(lines)


def _named(nest: Nest, library: Library) -> list[str] | None:
    """The two scatters that have a function of their own."""
    if (
        nest.reducer.name != "sum"
        or nest.accumulate
        or nest.reducer.finish
        or nest.guards
        or nest.lookups
        or not nest.terms
    ):
        return None
    loops = [Index.of(label) for label in nest.sizes]
    if [read.axes for read in nest.reads] != [(loop,) for loop in loops]:
        return None
    if [read.buffer.shape for read in nest.reads] != [(size,) for size in nest.sizes.values()]:
        return None
    call, result = f"({', '.join(read.buffer.name for read in nest.reads)})", nest.result
    if isinstance(nest.body, Access) and result.axes == (*loops, *loops):
        square = result.buffer.size == nest.terms**2
        return [f"{result.buffer.name} = {library.module}.diag{call}"] if square else None
    product = len(loops) == 2 and nest.body == Op("multiply", nest.reads)
    if library is NUMPY and product and result.axes == (Index.sum(loops),):
        full = result.buffer.size == sum(nest.sizes.values()) - 1
        return [f"{result.buffer.name} = np.convolve{call}"] if full else None
    return None
