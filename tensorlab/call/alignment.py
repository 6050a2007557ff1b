"""An einsum pairs cells by position. pandas and xarray would have paired them by name."""

from collections.abc import Iterator, Sequence
from typing import Any

from tensorlab.ir.program import Program
from tensorlab.runtime.interop import is_a, is_pandas


def misaligned(program: Program, operands: Sequence[object]) -> Iterator[str]:
    """A message for each label along which two tables have some of the same names, out of step."""
    tables = {b: axes for b, x in zip(program.inputs, operands, strict=True) if (axes := _axes(x))}
    first: dict[tuple[int, str], tuple[str, Any]] = {}  # a label belongs to its stage
    reads = ((n, read) for n, nest in enumerate(program.stages) for read in nest.reads)
    for stage, read in reads:
        for axis, names in zip(read.axes, tables.get(read.buffer, ()), strict=False):
            if names is None:
                continue
            owner, earlier = first.setdefault((stage, str(axis)), (read.buffer.name, names))
            if axis.plain and not names.equals(earlier) and not set(names).isdisjoint(earlier):
                yield (
                    f"{owner} and {read.buffer.name} have different labels along {axis}, "
                    "and an einsum pairs cells by position. Put them in one order with .reindex(), "
                    "or pass .to_numpy() if positions are what you mean."
                )


def _axes(operand: Any) -> list[Any]:
    """For each axis, the pandas Index that names its cells, or None."""
    if is_a(operand, "xarray", "DataArray"):
        return [operand.indexes.get(dim) for dim in operand.dims]
    return operand.axes if is_pandas(operand) else []
