"""An einsum pairs cells by position. pandas would have paired them by name."""

from collections.abc import Iterator, Sequence
from typing import Any

from tensorlab.backends.unwrap import is_pandas
from tensorlab.core.nest import Program


def misaligned(program: Program, operands: Sequence[Any]) -> Iterator[str]:
    """A message for each label along which two tables have some of the same names, out of step."""
    tables = {b: x for b, x in zip(program.inputs, operands, strict=True) if is_pandas(x)}
    first: dict[str, tuple[str, Any]] = {}
    for read in (read for read in program.nests[-1].reads if read.buffer in tables):
        for axis, names in zip(read.axes, tables[read.buffer].axes, strict=True):
            owner, earlier = first.setdefault(str(axis), (read.buffer.name, names))
            if axis.plain and not names.equals(earlier) and not set(names).isdisjoint(earlier):
                yield (
                    f"{owner} and {read.buffer.name} have different pandas labels along {axis}, "
                    "and an einsum pairs cells by position. Put them in one order with .reindex(), "
                    "or pass .to_numpy() if positions are what you mean."
                )
